//! Finds each hunk's place in a file's text, and the lines that it changes. Knows no disk and no
//! encoding.

use std::{cell::LazyCell, ops::Range};

use agentd_protocol::{
    encoding::{Splice, with_endings_of},
    text::{clip, plain_character},
};
use memchr::memmem::Finder;

use super::syntax::{Hunk, Line, QUOTED_BYTES};

/// How many places an ambiguous hunk is told of.
const LISTED_MATCHES: usize = 5;

/// The changes that the hunks make to `text`, in its order. An error quotes only what `quotable` gives,
/// which has the same lines.
pub(super) fn splices(
    text: &str,
    hunks: &[Hunk],
    quotable: impl Fn() -> Option<String>,
) -> Result<Vec<Splice>, String> {
    let exact = Lines::new(text, false);
    let loose = LazyCell::new(|| Lines::new(text, true));
    let file = File::new(text);
    let mut changes = Vec::new();
    let mut reached = 0;
    for (number, hunk) in (1..).zip(hunks) {
        let locate = |from| match exact.locate(hunk, from) {
            Err(Miss::Anchor(_) | Miss::Lines { .. }) => loose.locate(hunk, from),
            found => found,
        };
        let found = match locate(reached) {
            // The hunks may be out of order.
            Err(Miss::Anchor(_) | Miss::Lines { .. }) if reached > 0 => locate(0),
            found => found,
        };
        let start = found.map_err(|miss| {
            let shown = quotable();
            format!(
                "hunk {number} {}",
                explain(miss, hunk, &loose, shown.as_deref().map(File::new).as_ref())
            )
        })?;
        reached = start + hunk.old_lines().len();
        changes.extend(changed_lines(hunk, start).into_iter().map(|change| (number, change)));
    }
    changes.sort_by_key(|(_, change)| (change.lines.start, change.lines.end));

    let mut joined = Vec::<Change>::new();
    let mut previous = 0;
    for (number, mut change) in changes {
        change.lines = change.lines.start.min(file.count())..change.lines.end.min(file.count());
        match joined.last_mut() {
            Some(last) if change.lines.start < last.lines.end => {
                return Err(format!("hunks {previous} and {number} overlap. Merge them into one."));
            }
            Some(last) if change.lines.start == last.lines.end => {
                last.lines.end = change.lines.end;
                last.text.push_str(&change.text);
            }
            _ => joined.push(change),
        }
        previous = number;
    }
    Ok(joined.into_iter().map(|change| file.splice(change)).collect())
}

/// New lines for some old ones, which are counted from 0.
struct Change {
    lines: Range<usize>,
    text: String,
}

enum Miss<'a> {
    Anchor(&'a str),
    /// The hunk's lines are nowhere from this line on.
    Lines {
        from: usize,
    },
    /// They are there, but not at the end.
    End,
    Ambiguous(Vec<usize>),
}

/// A text as it is, by lines.
struct File<'a> {
    text: &'a str,
    /// Where each line starts, and then where the text ends.
    starts: Vec<usize>,
}

/// A text without the differences that do not count, with a line feed on both sides of each line.
/// After a final line feed comes an empty line, as models often quote one there.
struct Lines {
    is_loose: bool,
    text: String,
    /// Where the line feed ahead of each line is.
    feeds: Vec<usize>,
}

impl<'a> File<'a> {
    fn new(text: &'a str) -> Self {
        let mut starts = vec![0];
        for line in text.split_inclusive('\n') {
            starts.push(starts[starts.len() - 1] + line.len());
        }
        Self { text, starts }
    }

    fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// With its ending.
    fn line(&self, number: usize) -> Option<&str> {
        Some(&self.text[*self.starts.get(number)?..*self.starts.get(number + 1)?])
    }

    /// New lines take the local line ending, and a file with no final one stays without.
    fn splice(&self, Change { lines, mut text }: Change) -> Splice {
        let mut range = self.starts[lines.start]..self.starts[lines.end];
        let is_at_open_end =
            range.end == self.text.len() && !self.text.is_empty() && !self.text.ends_with('\n');
        if is_at_open_end && text.is_empty() {
            let kept = &self.text[..range.start];
            range.start =
                kept.strip_suffix("\r\n").or(kept.strip_suffix('\n')).unwrap_or(kept).len();
        } else if is_at_open_end && text.pop().is_some() && range.is_empty() {
            text.insert(0, '\n');
        }
        let mut nearby = (0..=lines.start).rev().filter_map(|number| self.line(number));
        let model = nearby.find(|line| line.ends_with('\n')).unwrap_or_default();
        Splice { range, text: with_endings_of(model, &text).into_owned() }
    }
}

impl Lines {
    /// CRLF always reads as LF. Loose lines also lose trailing blanks, and have typographic quotes,
    /// dashes and spaces as ASCII.
    fn new(original: &str, is_loose: bool) -> Self {
        let mut text = String::with_capacity(original.len() + 2);
        let mut feeds = Vec::new();
        for line in original.split('\n') {
            feeds.push(text.len());
            text.push('\n');
            if is_loose {
                text.extend(line.trim_end().chars().map(plain_character));
            } else {
                text.push_str(line.strip_suffix('\r').unwrap_or(line));
            }
        }
        text.push('\n');
        Self { is_loose, text, feeds }
    }

    /// The line at which the hunk starts, at `from` or later.
    fn locate<'a>(&self, hunk: &'a Hunk, mut from: usize) -> Result<usize, Miss<'a>> {
        let mut below_anchor = None;
        for anchor in &hunk.anchors {
            from = self.anchor(anchor, below_anchor.unwrap_or(from)).ok_or(Miss::Anchor(anchor))?;
            below_anchor = Some(from + 1);
        }
        let old = hunk.old_lines();
        if old.is_empty() {
            let is_appended = hunk.ends_file || below_anchor.is_none();
            return Ok(if is_appended { self.feeds.len() } else { from + 1 });
        }
        if hunk.ends_file {
            let last = self.feeds.len() - usize::from(self.text.ends_with("\n\n"));
            let at_end = self.find(&old, from.max(last.saturating_sub(old.len()))).next();
            return at_end.ok_or_else(|| match self.find(&old, from).next() {
                Some(_) => Miss::End,
                None => Miss::Lines { from },
            });
        }
        // A hunk may quote its anchor as its first line, but otherwise lies below it.
        let places: Vec<_> = self.find(&old, from).take(LISTED_MATCHES).collect();
        match places[..] {
            [] => Err(Miss::Lines { from }),
            [only] => Ok(only),
            [first, ..] if below_anchor.is_some() => Ok(first),
            _ => Err(Miss::Ambiguous(places)),
        }
    }

    /// The first line that is the anchor but for its indentation, or else the first that holds it.
    fn anchor(&self, anchor: &str, from: usize) -> Option<usize> {
        let wanted = Self::new(anchor, self.is_loose).text;
        let wanted = wanted.trim();
        let rest = self.text.get(self.feeds.get(from)? + 1..)?;
        let whole = rest.lines().position(|line| line.trim() == wanted);
        Some(from + whole.or_else(|| rest.lines().position(|line| line.contains(wanted)))?)
    }

    /// Each line from `from` on at which these whole lines start.
    fn find(&self, lines: &[&str], from: usize) -> impl Iterator<Item = usize> {
        let finder = Finder::new(&Self::new(&lines.join("\n"), self.is_loose).text).into_owned();
        let next = move |from: usize| {
            let start = *self.feeds.get(from)?;
            let found = start + finder.find(&self.text.as_bytes()[start..])?;
            self.feeds.binary_search(&found).ok()
        };
        std::iter::successors(next(from), move |&line| next(line + 1))
    }
}

/// Lines that the hunk only quotes are left alone.
fn changed_lines(hunk: &Hunk, start: usize) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut at = start;
    for line in &hunk.lines {
        match line {
            Line::Kept(_) => at += 1,
            Line::Removed(_) => {
                changes.push(Change { lines: at..at + 1, text: String::new() });
                at += 1;
            }
            Line::Added(text) => changes.push(Change { lines: at..at, text: format!("{text}\n") }),
        }
    }
    changes
}

fn explain(miss: Miss, hunk: &Hunk, loose: &Lines, quotable: Option<&File>) -> String {
    let quote =
        |line: &str| format!("{:?}", clip(line.trim_end_matches(['\r', '\n']), QUOTED_BYTES));
    let from = match miss {
        Miss::Anchor(anchor) => {
            return format!(
                "has `@@` with {}, and the file has no such line there. Copy a line from above the change, or leave `@@` bare.",
                quote(anchor)
            );
        }
        Miss::End => {
            return "is marked `*** End of File`, but its lines are not the last ones.".into();
        }
        Miss::Ambiguous(places) => {
            let lines: Vec<_> = places.iter().map(|line| (line + 1).to_string()).collect();
            return format!(
                "matches more than once (lines {}). Add unchanged lines, or put a line from above it after `@@`.",
                lines.join(", ")
            );
        }
        Miss::Lines { from } => from,
    };
    let old = hunk.old_lines();
    let place_of = |count: usize| loose.find(&old[..count], from).next();
    let counts: Vec<_> = (1..old.len()).collect();
    let matching = counts.partition_point(|&count| place_of(count).is_some());
    let wanted = quote(old[matching]);
    let why = match place_of(matching) {
        Some(start) if matching > 0 => {
            let next = start + matching;
            let found = match quotable.map(|file| file.line(next)) {
                Some(Some(line)) => format!("line {} is {}", next + 1, quote(line)),
                Some(None) => "the file ends".into(),
                None => format!("line {} differs", next + 1),
            };
            format!(
                "its first {matching} line(s) match from line {}, but then {found} where the hunk has {wanted}",
                start + 1
            )
        }
        _ if from > 0 => format!("no line from {} on is {wanted}", from + 1),
        _ => format!("no line is {wanted}"),
    };
    format!("was not found: {why}. Read the file again and copy whole lines, indentation included.")
}

#[cfg(test)]
mod tests {
    use agentd_protocol::encoding::Form;

    use super::*;
    use crate::patch::syntax::{Action, parse};

    fn patched(text: &str, hunks: &str) -> Result<String, String> {
        let patch = format!("*** Begin Patch\n*** Update File: a\n{hunks}\n*** End Patch");
        let Action::Update { hunks, .. } = parse(&patch)?.remove(0).action else { panic!() };
        let bytes =
            Form::UTF_8.splice(text.as_bytes(), &splices(text, &hunks, || Some(text.into()))?);
        Ok(String::from_utf8(bytes.unwrap()).unwrap())
    }

    #[test]
    fn hunks_change_their_own_lines_and_nothing_else() {
        let twice = "class A\n  def f\n    1\nclass B\n  def f\n    1\n";
        for (text, hunks, wanted) in [
            ("a\nb\nc\n", " a\n-b\n+B\n c", "a\nB\nc\n"),
            ("a\r\nb", "-b", "a"),
            ("ab\nb\n", "-b\n+B", "ab\nB\n"),
            ("a\nb\nc\n", "-c\n+C\n@@\n-a\n+A", "A\nb\nC\n"),
            ("a\nb\nc\n", "-a\n+A\n b\n@@\n b\n-c", "A\nb\n"),
            ("a\nb\n", "+1\n-a\n+2\n-b\n+3", "1\n2\n3\n"),
            ("x\na\nx\n", " a\n+b\n@@\n-x", "x\na\nb\n"),
            (
                twice,
                "@@ class B\n@@ def f\n-    1\n+    2",
                "class A\n  def f\n    1\nclass B\n  def f\n    2\n",
            ),
            (
                twice,
                "@@ class A\n class A\n+  x",
                "class A\n  x\n  def f\n    1\nclass B\n  def f\n    1\n",
            ),
            ("fn f(a) {\n}\n", "@@ fn f\n+  1", "fn f(a) {\n  1\n}\n"),
            ("x\nx\n", "-x\n+y\n*** End of File", "x\ny\n"),
            ("a\n", "+b", "a\nb\n"),
            ("a\n", " a\n \n+b", "a\nb\n"),
            ("", "+a", "a\n"),
            ("a", " a\n+b\n+c", "a\nb\nc"),
            ("a\r\nb", "-b\n+B\n+C", "a\r\nB\r\nC"),
            ("a\nb\r\nc\r\n", "-a\n+A\n b\n+x", "A\nb\r\nx\r\nc\r\n"),
            ("“a” \nb\n", " \"a\"\n-b\n+B", "“a” \nB\n"),
        ] {
            assert_eq!(patched(text, hunks).as_deref(), Ok(wanted), "{hunks}");
        }
    }

    #[test]
    fn a_miss_says_which_hunk_and_why() {
        for (hunks, why) in [
            ("-a\n@@\n-z", "hunk 2 was not found: no line is \"z\"."),
            (
                " a\n x\n-b",
                "match from line 1, but then line 3 is \"  b\" where the hunk has \"b\"",
            ),
            ("-x", "hunk 1 matches more than once (lines 2, 4)."),
            ("@@ z\n-x", "hunk 1 has `@@` with \"z\""),
            ("@@ b\n-a", "no line from 3 on is \"a\""),
            ("-a\n*** End of File", "not the last ones"),
            ("-a\n@@\n-a\n+b", "hunks 1 and 2 overlap"),
        ] {
            let error = patched("a\nx\n  b\nx\n", hunks).unwrap_err();
            assert!(error.contains(why), "{error}");
        }
    }
}
