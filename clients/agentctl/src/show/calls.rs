//! A tool call and its result, as each tool's reads best.

use agentd_protocol::{
    AssistantMessage, Object, ToolResult,
    phrases::call_heading,
    subject_of,
    text::{counted, read_text},
};
use serde_json::Value;

use super::{
    code::Highlighter,
    diff::{self, FilePatch},
    rows::{Row, Style, fit, row, rows, span},
};
use crate::terminal::one_line;

const HEADING_CHARS: usize = 160;
const SURELY_IN_VIEW: usize = 60;
const BRIEF_COLUMNS: usize = 160;
/// How many lines of a result are shown unasked, of a diff, and of a new file.
pub const BRIEF_LINES: usize = 6;
const BRIEF_DIFF_LINES: usize = 60;
const BRIEF_FILE_LINES: usize = 20;
/// How much is shown of a result that is opened, and how much of that is highlighted.
const MAX_WHOLE_BYTES: u64 = 4 << 20;
const MAX_HIGHLIGHTED_LINES: usize = 2000;

#[derive(Clone)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Object,
}

/// What a result has to show.
enum Body {
    Patch(Vec<FilePatch>),
    /// Its end matters most, as with a command.
    Output(String),
    /// Its start does.
    Text(String),
    /// A file that was read.
    Source(String),
    Nothing,
}

impl Call {
    /// None of a reply that has failed will run.
    pub fn all_of(reply: &AssistantMessage) -> Vec<Self> {
        if reply.failed() {
            return Vec::new();
        }
        let calls = reply.content.tool_calls();
        calls
            .map(|it| Self {
                id: it.id.clone(),
                name: it.name.clone(),
                arguments: it.arguments.clone(),
            })
            .collect()
    }

    /// For a result whose call is not among the entries that were fetched.
    pub fn of(result: &ToolResult) -> Self {
        let ToolResult { tool_call_id, tool_name, .. } = result.clone();
        Self { id: tool_call_id, name: tool_name, arguments: Object::new() }
    }

    pub fn title(&self) -> String {
        call_heading(&self.name, &self.arguments)
    }

    /// All of a title that its heading cuts short, and a gap. Otherwise nothing.
    pub fn whole_title(&self) -> Vec<Row> {
        let title = self.title();
        if title.chars().count() < SURELY_IN_VIEW && !title.contains('\n') {
            return Vec::new();
        }
        rows(Style::Cyan, &format!("{title}\n"))
    }

    /// `mark` is the style of its bullet.
    pub fn heading(&self, mark: Style) -> Row {
        let title = one_line(&self.title(), HEADING_CHARS);
        let (name, about) = title.split_at(title.find(' ').unwrap_or(title.len()));
        vec![span(mark, "● "), span(Style::Bold, name), span(Style::Normal, about)].into()
    }

    /// A few rows under the heading. `hint` follows the count of what they leave out.
    pub fn brief(&self, result: &ToolResult, hint: &str, is_coloured: bool) -> Vec<Row> {
        let more =
            |count: usize| row(Style::Dim, format!("… {}{hint}", counted(count, "more line")));
        let rows = match self.body(result, result.content.text().into()) {
            Body::Patch(files) => {
                let limit =
                    if self.is_new_file(result) { BRIEF_FILE_LINES } else { BRIEF_DIFF_LINES };
                let named = !matches!(&*self.name, "edit" | "write");
                let (mut rows, left_out) = diff::rows(&files, named, limit, is_coloured);
                if left_out > 0 {
                    rows.push(more(left_out));
                }
                rows
            }
            Body::Output(text) => {
                let style = if result.is_error { Style::Red } else { Style::Dim };
                // The daemon has put one line in place of those that it has cut.
                let cut = detail(result, "omittedLines").as_u64().unwrap_or(0) as usize;
                let text =
                    if cut > 0 { text.split_once('\n').unwrap_or_default().1 } else { &text };
                tail(style, text, cut, hint)
            }
            Body::Text(text) => {
                let mut lines = text.lines().map(|line| row(Style::Dim, line));
                let mut rows: Vec<_> = lines.by_ref().take(BRIEF_LINES).collect();
                if let count @ 1.. = lines.count() {
                    rows.push(more(count));
                }
                rows
            }
            Body::Source(text) => vec![row(Style::Dim, counted(text.lines().count(), "line"))],
            Body::Nothing => Vec::new(),
        };
        rows.iter().map(under).collect()
    }

    /// All of the result, with what the daemon has cut from it if its file is still there.
    pub fn whole(&self, result: &ToolResult, is_coloured: bool) -> Vec<Row> {
        let saved = detail(result, "fullOutputPath").as_str();
        let text = match saved.and_then(|path| read_text(path.as_ref(), MAX_WHOLE_BYTES).ok()) {
            Some((text, true)) => text,
            Some((start, false)) => format!("{start}\n\n{}", result.content.text()),
            None => result.content.text().into(),
        };
        let is_coloured = is_coloured && text.lines().count() <= MAX_HIGHLIGHTED_LINES;
        match self.body(result, text) {
            Body::Patch(files) => {
                let count = files.iter().flat_map(|file| &file.hunks).flatten().count();
                diff::rows(&files, true, usize::MAX, is_coloured && count <= MAX_HIGHLIGHTED_LINES)
                    .0
            }
            Body::Source(text) => {
                let mut highlighter = Highlighter::for_file(self.path(), is_coloured);
                let line =
                    |line| highlighter.line(line).map_or(row(Style::Normal, line), Row::from);
                text.lines().map(line).collect()
            }
            Body::Output(text) | Body::Text(text) => plain(&text),
            Body::Nothing => plain(&result.content.text()),
        }
    }

    fn body(&self, result: &ToolResult, text: String) -> Body {
        if result.is_error {
            return Body::Output(text);
        }
        if let Some(patch) = detail(result, "patch").as_str().filter(|patch| !patch.is_empty()) {
            return Body::Patch(diff::parse(patch));
        }
        // Pi stores a diff that is numbered already.
        if let Some(numbered) = detail(result, "diff").as_str() {
            return Body::Text(numbered.into());
        }
        match (&*self.name, self.arguments.get("content").and_then(Value::as_str)) {
            ("write", Some(content)) if self.is_new_file(result) && !content.is_empty() => {
                let added: Vec<_> = content.lines().map(|line| format!("+{line}")).collect();
                let hunk = diff::numbered(1, 1, added.iter().map(String::as_str));
                Body::Patch(vec![FilePatch { path: self.path().into(), hunks: vec![hunk] }])
            }
            ("git", _) if text.starts_with("diff --git ") => Body::Patch(diff::parse(&text)),
            ("read", _) if result.content.images().next().is_none() => Body::Source(text),
            ("plan", _) => Body::Nothing,
            ("bash" | "background" | "background_task" | "background_input", _) => {
                Body::Output(text)
            }
            _ => Body::Text(text),
        }
    }

    fn is_new_file(&self, result: &ToolResult) -> bool {
        self.name == "write" && result.details.is_none()
    }

    fn path(&self) -> &str {
        subject_of(&self.arguments).unwrap_or_default()
    }
}

/// The last lines of a command's output. `cut` more came before `text`.
pub fn tail(style: Style, text: &str, cut: usize, hint: &str) -> Vec<Row> {
    let skipped = text.lines().count().saturating_sub(BRIEF_LINES);
    let mut rows = Vec::new();
    if let earlier @ 1.. = skipped.saturating_add(cut) {
        rows.push(row(Style::Dim, format!("… {}{hint}", counted(earlier, "earlier line"))));
    }
    rows.extend(text.lines().skip(skipped).map(|line| row(style, overwritten(line))));
    rows
}

/// A row of a result, set under its call.
pub fn under(line: &Row) -> Row {
    let mut row = row(Style::Dim, "  │ ");
    row.extend(fit(line, BRIEF_COLUMNS));
    row
}

pub fn plain(output: &str) -> Vec<Row> {
    output.lines().map(|line| row(Style::Normal, overwritten(line))).collect()
}

/// A line of output as a terminal would have left it after a progress bar.
pub fn overwritten(line: &str) -> &str {
    line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default()
}

fn detail<'a>(result: &'a ToolResult, key: &str) -> &'a Value {
    result.details.as_ref().map_or(&Value::Null, |details| &details[key])
}
