//! Diffs with two columns of line numbers: before the change, and after it.

use super::{
    code::Highlighter,
    rows::{Row, Style, row, span},
};

#[derive(Clone)]
pub struct DiffLine {
    /// Absent for a line that was added.
    pub old: Option<usize>,
    /// Absent for a line that was removed.
    pub new: Option<usize>,
    pub text: String,
}

/// What a unified diff says of one file.
#[derive(Default)]
pub struct FilePatch {
    pub path: String,
    pub hunks: Vec<Vec<DiffLine>>,
}

/// Each of `lines` starts with a space, `-` or `+`.
pub fn numbered<'a>(
    mut old: usize,
    mut new: usize,
    lines: impl IntoIterator<Item = &'a str>,
) -> Vec<DiffLine> {
    let mut all = Vec::new();
    for line in lines {
        let was_there = !line.starts_with('+');
        let is_there = !line.starts_with('-');
        all.push(DiffLine {
            old: was_there.then_some(old),
            new: is_there.then_some(new),
            text: line.chars().skip(1).collect(),
        });
        old = old.saturating_add(was_there.into());
        new = new.saturating_add(is_there.into());
    }
    all
}

pub fn parse(patch: &str) -> Vec<FilePatch> {
    let mut files = Vec::<FilePatch>::new();
    let mut is_named_by_git = false;
    let mut lines = patch.lines();
    while let Some(line) = lines.next() {
        if let Some(names) = line.strip_prefix("diff --git ") {
            let path = names.rsplit_once(" b/").map_or(names, |(_, path)| path);
            files.push(FilePatch { path: path.into(), hunks: Vec::new() });
            is_named_by_git = true;
        } else if let Some(path) = line.strip_prefix("+++ ") {
            if !std::mem::take(&mut is_named_by_git) {
                files.push(FilePatch { path: path.into(), hunks: Vec::new() });
            }
        } else if let Some([(old, mut old_left), (new, mut new_left)]) = ranges(line)
            && let Some(file) = files.last_mut()
        {
            // Only the counts tell a removed `-- x` from the next file's heading.
            let mut body = Vec::new();
            while (old_left > 0 || new_left > 0)
                && let Some(line) = lines.next()
            {
                if !line.starts_with('\\') {
                    old_left = old_left.saturating_sub((!line.starts_with('+')).into());
                    new_left = new_left.saturating_sub((!line.starts_with('-')).into());
                    body.push(line);
                }
            }
            file.hunks.push(numbered(old, new, body));
        }
    }
    files
}

/// As in "+3 -1".
pub fn counts<'a>(lines: impl IntoIterator<Item = &'a DiffLine>) -> String {
    let mut added = 0;
    let mut removed = 0;
    for line in lines {
        added += usize::from(line.old.is_none());
        removed += usize::from(line.new.is_none());
    }
    format!("+{added} -{removed}")
}

/// The width of each column of numbers.
pub fn digits<'a>(lines: impl IntoIterator<Item = &'a DiffLine>) -> usize {
    let highest = lines.into_iter().filter_map(|line| line.old.max(line.new)).max();
    highest.unwrap_or(0).to_string().len()
}

/// What was added is highlighted, what was removed is red, and the rest is dim.
pub fn line_row(line: &DiffLine, digits: usize, highlighter: &mut Highlighter) -> Row {
    let (sign, style) = match (line.old, line.new) {
        (None, _) => ('+', Style::Green),
        (_, None) => ('-', Style::Red),
        _ => (' ', Style::Dim),
    };
    let [old, new] = [line.old, line.new].map(|number| number.map(|it| it.to_string()));
    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    let mut row = row(style, format!("{old:>digits$} {new:>digits$} {sign} "));
    // The lines around an addition say what it is inside of, such as a comment.
    let code = if line.new.is_some() { highlighter.line(&line.text) } else { None };
    match code {
        Some(spans) if sign == '+' => row.extend(spans),
        _ => row.push_span(span(style, &line.text)),
    }
    row
}

/// Up to `limit` rows, and how many lines of the files those leave out. Each file has a heading if
/// they are `named`.
pub fn rows(
    files: &[FilePatch],
    named: bool,
    limit: usize,
    is_coloured: bool,
) -> (Vec<Row>, usize) {
    let mut rows = Vec::new();
    let mut left_out = 0;
    for FilePatch { path, hunks } in files {
        let lines = || hunks.iter().flatten();
        if named && rows.len() < limit {
            let about = if hunks.is_empty() { "not shown".into() } else { counts(lines()) };
            rows.push(Row::from(vec![
                span(Style::Bold, path),
                span(Style::Dim, format!("  {about}")),
            ]));
        }
        let digits = digits(lines());
        for (at, hunk) in hunks.iter().enumerate() {
            if at > 0 && rows.len() < limit {
                rows.push(row(Style::Dim, format!("{:>1$}", "⋮", 2 * digits + 1)));
            }
            let shown = hunk.len().min(limit.saturating_sub(rows.len()));
            left_out += hunk.len() - shown;
            let mut highlighter = Highlighter::for_file(path, is_coloured && shown > 0);
            rows.extend(hunk[..shown].iter().map(|line| line_row(line, digits, &mut highlighter)));
        }
    }
    (rows, left_out)
}

/// The first line and the length on each side, from `@@ -1,3 +1,4 @@`.
fn ranges(heading: &str) -> Option<[(usize, usize); 2]> {
    let (old, rest) = heading.strip_prefix("@@ -")?.split_once(" +")?;
    let range = |text: &str| {
        let (start, length) = text.split_once(',').unwrap_or((text, "1"));
        Some((start.parse().ok()?, length.parse().ok()?))
    };
    Some([range(old)?, range(rest.split_once(' ')?.0)?])
}
