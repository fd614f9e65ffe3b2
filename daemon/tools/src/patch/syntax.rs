//! Reads the text of a patch into its sections, one for each file. Knows no disk.

use agentd_protocol::{
    patch::{ADD, BEGIN, DELETE, MOVE, UPDATE},
    text::clip,
};

const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";
const MAX_BYTES: usize = 4 << 20;
const MAX_FILES: usize = 100;
const MAX_HUNKS: usize = 256;
const MAX_ANCHORS: usize = 8;
/// How much of a line an error quotes.
pub(super) const QUOTED_BYTES: usize = 200;

#[derive(Debug, PartialEq)]
pub(super) struct Section {
    pub path: String,
    pub action: Action,
}

#[derive(Debug, PartialEq)]
pub(super) enum Action {
    /// With `follows_delete`, the patch deletes what is there first.
    Add {
        content: String,
        follows_delete: bool,
    },
    Delete,
    Update {
        move_to: Option<String>,
        hunks: Vec<Hunk>,
    },
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Hunk {
    /// The texts after `@@`: lines above the change, from the outermost in.
    pub anchors: Vec<String>,
    pub lines: Vec<Line>,
    pub ends_file: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Line {
    Kept(String),
    Removed(String),
    Added(String),
}

/// A line of the patch, after its number.
type Numbered<'a> = (usize, &'a str);

pub(super) fn parse(text: &str) -> Result<Vec<Section>, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("the patch is over {} MiB. Send less at a time.", MAX_BYTES >> 20));
    }
    let lines: Vec<_> = (1..).zip(text.lines()).collect();
    let mut sections = Vec::new();
    for lines in body(&lines)?.chunk_by(|_, (_, next)| !is_header(next)) {
        if lines.iter().any(|(_, line)| !line.trim().is_empty()) {
            join(&mut sections, section(lines[0], without_blank_end(&lines[1..]))?)?;
        }
        if sections.len() > MAX_FILES {
            return Err(format!("the patch has over {MAX_FILES} files. Send fewer at a time."));
        }
    }
    if sections.is_empty() {
        return Err(format!("the patch names no file. Start one with `{UPDATE} PATH`."));
    }
    Ok(sections)
}

impl Hunk {
    /// As a patch writes it.
    pub fn text(&self) -> String {
        let mut lines: Vec<_> = self.anchors.iter().map(|anchor| format!("@@ {anchor}")).collect();
        if lines.is_empty() {
            lines.push("@@".into());
        }
        lines.extend(self.lines.iter().map(|line| match line {
            Line::Kept(text) => format!(" {text}"),
            Line::Removed(text) => format!("-{text}"),
            Line::Added(text) => format!("+{text}"),
        }));
        lines.join("\n")
    }

    /// The lines that the file must have.
    pub fn old_lines(&self) -> Vec<&str> {
        let old = self.lines.iter().filter_map(|line| match line {
            Line::Kept(text) | Line::Removed(text) => Some(text.as_str()),
            Line::Added(_) => None,
        });
        old.collect()
    }
}

/// The lines between the two markers. What lies around them, such as a shell's here-document, is
/// passed over, unless that would lose a change.
fn body<'a>(lines: &'a [Numbered<'a>]) -> Result<&'a [Numbered<'a>], String> {
    let begin = lines.iter().position(|(_, line)| line.trim() == BEGIN);
    let begin = begin.ok_or(format!("the patch must start with the line `{BEGIN}`."))?;
    let end = lines.iter().rposition(|(_, line)| line.trim() == END).filter(|&end| end > begin);
    let end = end.ok_or(format!("the patch must end with the line `{END}`."))?;
    match lines[..begin].iter().chain(&lines[end..]).find(|(_, line)| is_header(line)) {
        Some(&stray) => Err(wrong(stray, &format!("must be between `{BEGIN}` and `{END}`"))),
        None => Ok(&lines[begin + 1..end]),
    }
}

fn is_header(line: &str) -> bool {
    [ADD, DELETE, UPDATE].iter().any(|marker| line.starts_with(marker))
}

/// An empty line counts as an empty line of the file, but at the end it only sets parts apart.
fn without_blank_end<'a>(mut lines: &'a [Numbered<'a>]) -> &'a [Numbered<'a>] {
    while let [rest @ .., (_, "")] = lines {
        lines = rest;
    }
    lines
}

fn section(header: Numbered, lines: &[Numbered]) -> Result<Section, String> {
    if let Some(path) = path_after(ADD, header)? {
        let mut content = String::new();
        for &(number, line) in lines {
            let text = if line.is_empty() { Some("") } else { line.strip_prefix('+') };
            let text = text.ok_or_else(|| {
                wrong((number, line), "must start with `+`, as it is in a new file")
            })?;
            content.extend([text, "\n"]);
        }
        return Ok(Section { path, action: Action::Add { content, follows_delete: false } });
    }
    if let Some(path) = path_after(DELETE, header)? {
        return match lines.first() {
            Some(&line) => {
                Err(wrong(line, &format!("cannot follow `{DELETE}`, which takes no lines")))
            }
            None => Ok(Section { path, action: Action::Delete }),
        };
    }
    let Some(path) = path_after(UPDATE, header)? else {
        return Err(wrong(header, &format!("must start with `{ADD}`, `{UPDATE}` or `{DELETE}`")));
    };
    let move_to = match lines.first() {
        Some(&first) => path_after(MOVE, first)?,
        None => None,
    };
    let hunks = hunks(if move_to.is_some() { &lines[1..] } else { lines })?;
    if hunks.is_empty() && move_to.is_none() {
        return Err(wrong(header, "must be followed by the lines to change"));
    }
    Ok(Section { path, action: Action::Update { move_to, hunks } })
}

fn path_after(marker: &str, (number, line): Numbered) -> Result<Option<String>, String> {
    match line.strip_prefix(marker).map(str::trim) {
        Some("") => Err(wrong((number, line), "must name a file")),
        path => Ok(path.map(Into::into)),
    }
}

fn hunks(lines: &[Numbered]) -> Result<Vec<Hunk>, String> {
    let mut hunks = Vec::new();
    let mut hunk = Hunk::default();
    for lines in lines.chunk_by(|_, (_, next)| !next.starts_with("@@")) {
        for &(number, line) in without_blank_end(lines) {
            match line.split_at_checked(1).unwrap_or((if line.is_empty() { " " } else { line }, ""))
            {
                _ if hunk.ends_file => {
                    return Err(wrong((number, line), &format!("cannot follow `{END_OF_FILE}`")));
                }
                (" ", text) => hunk.lines.push(Line::Kept(text.into())),
                ("-", text) => hunk.lines.push(Line::Removed(text.into())),
                ("+", text) => hunk.lines.push(Line::Added(text.into())),
                _ if line.starts_with("@@") => hunk.anchors.extend(anchor(&line[2..])),
                _ if line.trim_end() == END_OF_FILE => hunk.ends_file = true,
                _ => {
                    return Err(wrong((number, line), "must start with a space, `-`, `+` or `@@`"));
                }
            }
        }
        if hunk.anchors.len() > MAX_ANCHORS {
            return Err(wrong(lines[0], &format!("makes over {MAX_ANCHORS} `@@` lines in a row")));
        }
        if !hunk.lines.is_empty() {
            hunks.push(std::mem::take(&mut hunk));
        }
    }
    Ok(hunks)
}

/// A unified diff has line numbers there, which say nothing here.
fn anchor(text: &str) -> Option<String> {
    let text = text.trim();
    let is_numbers = |range: &str| {
        range.starts_with('-') && range.chars().all(|it| it.is_ascii_digit() || "-+, ".contains(it))
    };
    let is_unified = text.split_once("@@").is_some_and(|(range, _)| is_numbers(range));
    if text.is_empty() || text == "@@" || is_unified { None } else { Some(text.into()) }
}

/// Models update one file in two sections, and replace one by deleting and adding it.
fn join(sections: &mut Vec<Section>, Section { path, action }: Section) -> Result<(), String> {
    let earlier = sections.iter_mut().find(|earlier| earlier.path == path);
    match (earlier.map(|earlier| &mut earlier.action), action) {
        (Some(earlier @ Action::Delete), Action::Add { content, .. }) => {
            *earlier = Action::Add { content, follows_delete: true };
        }
        (
            Some(Action::Update { move_to: None, hunks }),
            Action::Update { move_to: None, hunks: more },
        ) => hunks.extend(more),
        (_, action) => sections.push(Section { path, action }),
    }
    for Section { path, action } in sections {
        if matches!(action, Action::Update { hunks, .. } if hunks.len() > MAX_HUNKS) {
            return Err(format!("{path} has over {MAX_HUNKS} hunks. Send fewer at a time."));
        }
    }
    Ok(())
}

fn wrong((number, line): Numbered, problem: &str) -> String {
    format!("line {number} of the patch, {:?}, {problem}.", clip(line, QUOTED_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(body: &str) -> Result<Vec<Section>, String> {
        parse(&format!("{BEGIN}\n{body}\n{END}"))
    }

    #[test]
    fn the_habits_of_shells_and_unified_diffs_are_understood() {
        let plain = wrapped(
            "*** Update File: a\n@@\n x\n \n-y\n+z\n@@ fn f\n+w\n*** Delete File: b\n*** Add File: b\n+1\n+\n+2",
        );
        let odd = "apply_patch <<'EOF'\r\n*** Begin Patch\r\n\r\n*** Update File: a \r\n@@ -1,3 +1,3 @@ impl\r\n x\r\n\r\n-y\r\n+z\r\n\r\n\
                   *** Delete File: b\n*** Update File: a\n@@ fn f\n+w\n*** Add File: b\n+1\n\n+2\n\n*** End Patch\nEOF\n";
        assert_eq!(parse(odd).unwrap(), plain.unwrap());
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (body, fault) in [
            ("", "names no file"),
            ("--- a/x", "line 2 of the patch, \"--- a/x\", must start with `*** Add File:`"),
            ("*** Add File:", "must name a file"),
            ("*** Add File: a\n+1\n2", "line 4 of the patch, \"2\", must start with `+`"),
            ("*** Delete File: a\n-1", "takes no lines"),
            ("*** Update File: a\n@@ f", "must be followed by the lines"),
            ("*** Update File: a\n-1\né", "\"é\", must start with a space"),
            ("*** Update File: a\n-1\n*** End of File\n+2", "cannot follow `*** End of File`"),
            (&format!("*** Update File: a{}", "\n@@\n+1".repeat(257)), "over 256 hunks"),
            (&"*** Delete File: a\n".repeat(101), "over 100 files"),
        ] {
            let error = wrapped(body).unwrap_err();
            assert!(error.contains(fault), "{error}");
        }
        assert!(parse("*** Begin Patch\n*** Delete File: a").unwrap_err().contains("must end"));
        let late = "*** Begin Patch\n*** Delete File: a\n*** End Patch\n*** Delete File: b";
        assert!(parse(late).unwrap_err().contains("must be between"));
    }
}
