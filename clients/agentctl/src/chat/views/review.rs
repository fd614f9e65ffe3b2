//! A session's changes as the review shows them: one file at a time, with a cursor on a line. It calls nothing.

use std::cell::Cell;

use agentd_protocol::{
    text::{counted, one_name},
    *,
};

use super::page::moved;
use crate::{
    chat::screen::Size,
    show::{
        Highlighter, Row, Style,
        diff::{self, DiffLine},
        padded, row, span, wrap,
    },
};

/// A terminal that is this wide has the list of files beside the diff.
const WIDE: usize = 90;
const LIST_COLUMNS: usize = 30;
const MAX_HIGHLIGHTED_LINES: usize = 1000;

pub struct Sheet {
    pub review: Review,
    is_coloured: bool,
    /// The changed files, and then any other that has a comment.
    paths: Vec<String>,
    file: usize,
    lines: Vec<Line>,
    cursor: usize,
    top: Cell<usize>,
}

pub struct Line {
    pub kind: Kind,
    rows: Vec<Row>,
    /// How far its rows are indented where they wrap.
    hanging: usize,
}

pub enum Kind {
    /// With the id of its hunk.
    Code(String, DiffLine),
    Comment(Comment),
    Remark,
}

impl Sheet {
    pub fn new(review: Review, is_coloured: bool) -> Self {
        let mut paths: Vec<_> = review.files.iter().map(|file| file.path.clone()).collect();
        for Comment { path, .. } in &review.comments {
            if !paths.contains(path) {
                paths.push(path.clone());
            }
        }
        let mut sheet = Self {
            review,
            is_coloured,
            paths,
            file: 0,
            lines: Vec::new(),
            cursor: 0,
            top: 0.into(),
        };
        sheet.open(0);
        sheet
    }

    /// The cursor stays where it was, as far as that is still there.
    pub fn renew(&mut self, review: Review) {
        let mut new = Self::new(review, self.is_coloured);
        match new.paths.iter().position(|path| Some(&**path) == self.path()) {
            Some(file) => {
                new.open(file);
                new.cursor = moved(self.cursor, 0, new.lines.len());
                new.top = self.top.clone();
            }
            None => new.open(moved(self.file, 0, new.paths.len())),
        }
        *self = new;
    }

    pub fn path(&self) -> Option<&str> {
        self.paths.get(self.file).map(String::as_str)
    }

    pub fn chosen(&self) -> Option<&Kind> {
        self.lines.get(self.cursor).map(|line| &line.kind)
    }

    pub fn count_unsent(&self) -> usize {
        self.review.comments.iter().filter(|comment| !comment.sent).count()
    }

    pub fn scroll(&mut self, by: isize) {
        self.cursor = moved(self.cursor, by, self.lines.len());
    }

    pub fn turn(&mut self, by: isize) {
        let file = moved(self.file, by, self.paths.len());
        if file != self.file {
            self.open(file);
        }
    }

    /// To the first changed line of the next hunk, or of the one before, in whichever file that is.
    pub fn jump(&mut self, is_forward: bool) {
        let starts = self.hunk_starts();
        let found = match is_forward {
            true => starts.into_iter().find(|&at| at > self.cursor),
            false => starts.into_iter().rfind(|&at| at < self.cursor),
        };
        match found {
            Some(at) => self.cursor = at,
            None => self.turn(if is_forward { 1 } else { -1 }),
        }
    }

    /// As in "3 files · 1 comment to send".
    pub fn summary(&self) -> String {
        let mut parts = vec![counted(self.review.files.len(), "file")];
        if let count @ 1.. = self.count_unsent() {
            parts.push(format!("{} to send", counted(count, "comment")));
        }
        if let Some(ReviewedWorktree { target: Some(target), unlanded: true, .. }) =
            &self.review.worktree
        {
            parts.push(format!("to land on {target}"));
        }
        parts.join(" · ")
    }

    pub fn rows(&self, size: Size) -> Vec<Row> {
        let Some(path) = self.path() else {
            return vec![row(Style::Dim, "  The session has changed no file.")];
        };
        let has_list = size.width >= WIDE && self.paths.len() > 1;
        let width = if has_list { size.width - LIST_COLUMNS - 1 } else { size.width };
        let place = format!("  {}  {} of {}", self.counts(path), self.file + 1, self.paths.len());
        let mut rows = vec![Row::from(vec![
            span(Style::Bold, format!("  {}", one_name(path))),
            span(Style::Dim, place),
        ])];
        rows.extend(self.diff(Size { width, height: size.height.saturating_sub(1).max(1) }));
        if !has_list {
            return rows;
        }
        rows.resize(size.height, Row::default());
        let first = self
            .file
            .saturating_sub(size.height / 2)
            .min(self.paths.len().saturating_sub(size.height));
        let beside = |(at, diff): (usize, Row)| {
            let mut line = padded(&self.entry(first + at), LIST_COLUMNS);
            line.push_span(span(Style::Dim, "│"));
            line.extend(diff);
            line
        };
        rows.into_iter().enumerate().map(beside).collect()
    }

    fn open(&mut self, file: usize) {
        self.file = file;
        self.lines = self.path().map(|path| self.lines_of(path)).unwrap_or_default();
        self.cursor = self.hunk_starts().first().copied().unwrap_or(0);
        self.top.set(0);
    }

    fn hunks(&self, path: &str) -> Vec<(&str, Vec<DiffLine>)> {
        let hunks =
            self.review.files.iter().filter(|file| file.path == path).flat_map(|file| &file.hunks);
        hunks
            .map(|Hunk { id, old_start, new_start, lines }| {
                (&**id, diff::numbered(*old_start, *new_start, lines.iter().map(String::as_str)))
            })
            .collect()
    }

    fn has_conflict(&self, path: &str) -> bool {
        self.review.worktree.iter().flat_map(|it| &it.conflicts).any(|file| file == path)
    }

    /// As in "+3 -1", or "deleted".
    fn counts(&self, path: &str) -> String {
        let hunks = self.hunks(path);
        match self.review.files.iter().find(|file| file.path == path).map(|file| file.change) {
            _ if self.has_conflict(path) => "conflict".into(),
            Some(ChangeKind::Deleted) => "deleted".into(),
            Some(ChangeKind::Added) => "new".into(),
            Some(ChangeKind::Modified) if !hunks.is_empty() => {
                diff::counts(hunks.iter().flat_map(|(_, lines)| lines))
            }
            Some(ChangeKind::Modified) | None => String::new(),
        }
    }

    /// A comment goes under its line, or at the top if the diff does not have that.
    fn lines_of(&self, path: &str) -> Vec<Line> {
        let hunks = self.hunks(path);
        let all = || hunks.iter().flat_map(|(_, lines)| lines);
        let digits = diff::digits(all());
        let is_coloured = self.is_coloured && all().count() <= MAX_HIGHLIGHTED_LINES;
        let mut comments: Vec<_> =
            self.review.comments.iter().filter(|it| it.path == path).collect();
        let mut lines = Vec::new();
        if self.has_conflict(path) {
            let warning =
                "The file still has a landing's conflict markers, which are not shown here.";
            lines.push(Line { rows: vec![row(Style::Red, warning)], ..Line::remark("") });
        }
        for (id, hunk) in &hunks {
            if !lines.is_empty() {
                lines.push(Line::remark(&format!("{:>1$}", "⋮", 2 * digits + 1)));
            }
            let mut highlighter = Highlighter::for_file(path, is_coloured);
            for line in hunk {
                let rows = vec![diff::line_row(line, digits, &mut highlighter)];
                lines.push(Line {
                    kind: Kind::Code((*id).into(), line.clone()),
                    rows,
                    hanging: 2 * digits + 4,
                });
                let is_on_it = |it: &mut &Comment| {
                    !it.outdated
                        && it.branch.is_none()
                        && Some(it.line) == if it.old { line.old } else { line.new }
                };
                lines.extend(comments.extract_if(.., is_on_it).map(|it| Line::comment(it, true)));
            }
        }
        if hunks.is_empty() && self.review.files.iter().any(|file| file.path == path) {
            lines.push(Line::remark("Not shown: the file is empty, binary, secret or too large."));
        }
        lines.splice(..0, comments.into_iter().map(|it| Line::comment(it, false)));
        lines
    }

    fn hunk_starts(&self) -> Vec<usize> {
        let mut starts = Vec::new();
        let mut last = None;
        for (at, line) in self.lines.iter().enumerate() {
            if let Kind::Code(hunk, DiffLine { old, new, .. }) = &line.kind
                && (old.is_none() || new.is_none())
                && last.replace(hunk) != Some(hunk)
            {
                starts.push(at);
            }
        }
        starts
    }

    /// It scrolls just enough to keep the cursor's line, and a few after it, in view.
    fn diff(&self, Size { width, height }: Size) -> Vec<Row> {
        let rows_of = |at: usize| {
            let Line { rows, hanging, .. } = &self.lines[at];
            let wrapped = rows.iter().flat_map(|line| wrap(line, width - 2, *hanging)).take(height);
            let marked = |part: Row| {
                let mut line = row(Style::Chosen, if at == self.cursor { "▌ " } else { "  " });
                line.extend(part);
                line
            };
            wrapped.map(marked).collect::<Vec<_>>()
        };
        let margin = height / 4;
        let end = self.lines.len().min(self.cursor + margin + 1);
        let mut used = 0;
        let fitting = (0..end).rev().take_while(|&at| {
            used += rows_of(at).len();
            used <= height
        });
        let lowest = fitting.last().unwrap_or(self.cursor).min(self.cursor);
        self.top.set(self.top.get().min(self.cursor.saturating_sub(margin)).max(lowest));
        (self.top.get()..self.lines.len()).flat_map(rows_of).take(height).collect()
    }

    /// A row of the list of files.
    fn entry(&self, at: usize) -> Row {
        let Some(path) = self.paths.get(at) else { return Row::default() };
        let (mark, style) =
            if at == self.file { ("› ", Style::Chosen) } else { ("  ", Style::Normal) };
        let has_comment = self.review.comments.iter().any(|it| it.path == *path && !it.sent);
        let about = format!(" {}{} ", if has_comment { "* " } else { "" }, self.counts(path));
        // The end of a path tells more than its start.
        let room = LIST_COLUMNS.saturating_sub(about.len() + 2).max(2);
        let name = one_name(path);
        let name = match name.chars().count().saturating_sub(room) {
            0 => name,
            excess => format!("…{}", String::from_iter(name.chars().skip(excess + 1))),
        };
        let mut line = padded(&row(style, format!("{mark}{name}")), room + 2);
        line.push_span(span(Style::Dim, about));
        line
    }
}

impl Line {
    fn remark(text: &str) -> Self {
        Self { kind: Kind::Remark, rows: vec![row(Style::Dim, text)], hanging: 0 }
    }

    fn comment(comment: &Comment, is_under_its_line: bool) -> Self {
        let mut about = vec![
            if comment.author == CommentAuthor::User { "you" } else { "the reviewer" }.to_owned(),
        ];
        if !is_under_its_line {
            about.push(format!("on line {}: {}", comment.line, comment.quote.trim()));
        }
        if comment.outdated {
            about.push("that line has changed since".into());
        }
        about.push(if comment.sent { "sent" } else { "not sent yet" }.into());
        let style = if comment.sent { Style::Dim } else { Style::Yellow };
        let mut rows =
            vec![Row::from(vec![span(style, "  ┃ "), span(Style::Dim, about.join(" · "))])];
        rows.extend(comment.text.lines().map(|line| row(style, format!("  ┃ {line}"))));
        Self { kind: Kind::Comment(comment.clone()), rows, hanging: 4 }
    }
}
