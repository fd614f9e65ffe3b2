//! The inbox as the home screen shows it: every project's sessions, by what each needs.

use std::collections::HashMap;

use agentd_protocol::{
    text::{counted, name_some},
    *,
};
use unicode_width::UnicodeWidthStr;

use super::{
    screen::Size,
    status::{packed, spinner},
    transcript::progress,
};
use crate::{
    session::age,
    show::{Row, Style, events, fit, padded, row, span, wrap},
    terminal::one_line,
    word,
};

const NAME_COLUMNS: usize = 32;
const PROJECT_COLUMNS: usize = 16;
/// In a narrower terminal, a row has neither the project nor the age.
const WIDE: usize = 70;
const LINE_CHARS: usize = 300;
/// How much the chosen item shows of its dialog, of its last words, and in all.
const QUOTED_ROWS: usize = 3;
const DETAIL_ROWS: usize = 10;

#[derive(Default)]
pub struct Board {
    items: Vec<InboxItem>,
    /// The id of the session that the keys act on. With none, they go to the editor.
    chosen: Option<String>,
}

impl Board {
    pub fn reset(&mut self, items: Vec<InboxItem>) {
        self.items = items;
        // The daemon knows the other side of a conflict by its worktree, and the user by its row here.
        let names: HashMap<_, _> =
            self.items.iter().map(|it| (it.session_id.clone(), it.name.clone())).collect();
        for other in self.items.iter_mut().flat_map(|item| &mut item.conflicts) {
            if let Some(name) = names.get(&other.session_id) {
                other.name = one_line(name, NAME_COLUMNS);
            }
        }
        // Those that work keep their places, whatever they do.
        self.items.sort_by_cached_key(|item| {
            let updated = if item.reason == InboxReason::Working { 0 } else { item.updated };
            (item.reason, std::cmp::Reverse(updated), item.session_id.clone())
        });
        // A key that was meant for an item that has gone must not act on its neighbour.
        if self.place().is_none() {
            self.let_go();
        }
    }

    /// Goes on to the next item, if this one is chosen and is about to be dismissed.
    pub fn step_off(&mut self, session_id: &str) {
        if self.chosen().is_some_and(|it| it.session_id == session_id && it.status == Status::Idle)
        {
            self.step(self.place() != Some(self.items.len() - 1));
        }
    }

    /// Returns what to call the user for, if the session has just blocked or ended.
    pub fn change(&mut self, InboxChange { session_id, item }: InboxChange) -> Option<String> {
        let earlier = self
            .item(&session_id)
            .map(|it| (it.reason, it.dialog.as_ref().map(|it| &it.dialog_id)));
        let news = item.as_ref().filter(|item| {
            needs_user(item)
                && earlier != Some((item.reason, item.dialog.as_ref().map(|it| &it.dialog_id)))
        });
        let news = news.map(|item| format!("{}: {}", item.name, summary(item)));
        let others = self.items.iter().filter(|known| known.session_id != session_id);
        self.reset(others.cloned().chain(item).collect());
        news
    }

    pub fn item(&self, session_id: &str) -> Option<&InboxItem> {
        self.items.iter().find(|item| item.session_id == session_id)
    }

    pub fn chosen(&self) -> Option<&InboxItem> {
        self.items.get(self.place()?)
    }

    pub fn let_go(&mut self) {
        self.chosen = None;
    }

    /// Up from the first item lets go.
    pub fn step(&mut self, is_down: bool) {
        let to = match self.place() {
            Some(at) if is_down => Some((at + 1).min(self.items.len() - 1)),
            Some(at) => at.checked_sub(1),
            None => is_down.then_some(0),
        };
        self.chosen = to.and_then(|at| self.items.get(at)).map(|item| item.session_id.clone());
    }

    pub fn is_anyone_working(&self) -> bool {
        self.items.iter().any(|item| item.status != Status::Idle)
    }

    /// How many sessions beside this one need the user.
    pub fn count_needing(&self, beside: &str) -> usize {
        self.items.iter().filter(|item| needs_user(item) && item.session_id != beside).count()
    }

    pub fn rows(&self, Size { width, height }: Size) -> Vec<Row> {
        if self.items.is_empty() {
            let empty =
                "  The inbox is empty. Agents that work, wait for you or have finished show here.";
            return wrap(&row(Style::Dim, empty), width, 2);
        }
        let hints = packed(self.hints(), width);
        let mut rows = Vec::new();
        let mut in_view = 0..0;
        for (at, item) in self.items.iter().enumerate() {
            if at == 0 || heading(self.items[at - 1].reason) != heading(item.reason) {
                if at > 0 {
                    rows.push(Row::default());
                }
                rows.push(row(Style::Bold, format!("  {}", heading(item.reason))));
            }
            rows.push(self.line(item, width));
            if self.place() == Some(at) {
                let start = rows.len().saturating_sub(2);
                rows.extend(details(item, width));
                in_view = start..rows.len();
            }
        }
        let room = height.saturating_sub(hints.len() + 1).max(2);
        rows.drain(..in_view.end.saturating_sub(room).min(in_view.start));
        let has_more = rows.len() > room;
        rows.truncate(room);
        rows.push(row(Style::Dim, if has_more { "  ↓ more" } else { "" }));
        rows.extend(hints);
        rows
    }

    fn place(&self) -> Option<usize> {
        self.items.iter().position(|item| Some(&item.session_id) == self.chosen.as_ref())
    }

    fn line(&self, item: &InboxItem, width: usize) -> Row {
        let is_chosen = self.chosen.as_ref() == Some(&item.session_id);
        let style = if is_chosen { Style::Chosen } else { Style::Normal };
        let (mark, tone) = mark(item);
        let mut line = row(style, if is_chosen { "› " } else { "  " });
        line.push_span(span(tone, format!("{mark} ")));
        let names = self.items.iter().map(|item| item.name.width()).max().unwrap_or(0);
        line.extend(padded(&row(style, &item.name), names.min(NAME_COLUMNS).min(width * 2 / 5)));
        let mut end = String::new();
        if width >= WIDE {
            let projects = self.items.iter().map(|item| project(item).width()).max().unwrap_or(0);
            line.extend(padded(
                &row(Style::Dim, format!("  {}", project(item))),
                projects.min(PROJECT_COLUMNS) + 2,
            ));
            if item.status == Status::Idle {
                end = format!("  {}", age(item.updated));
            }
        }
        let tone = if matches!(tone, Style::Yellow | Style::Red) { tone } else { Style::Dim };
        line.push_span(span(tone, format!("  {}", summary(item))));
        let mut line = padded(&line, width.saturating_sub(end.len()));
        line.push_span(span(Style::Dim, end));
        line
    }

    fn hints(&self) -> Vec<&'static str> {
        let Some(item) = self.chosen() else { return vec!["↓ chooses a session"] };
        let mut hints = match item.dialog {
            Some(_) => vec!["Enter answers", "o opens", "c changes"],
            None => vec!["Enter opens", "c changes"],
        };
        if item.reason == InboxReason::Interrupted {
            hints.insert(0, "g goes on");
        }
        if item.status != Status::Idle {
            hints.push("s stops");
        } else if item.unlanded {
            hints.extend(["l lands", "x dismisses"]);
        } else {
            hints.push("x dismisses");
        }
        hints.push("Esc goes back");
        hints
    }
}

fn needs_user(item: &InboxItem) -> bool {
    !matches!(item.reason, InboxReason::Unlanded | InboxReason::Working)
}

fn heading(reason: InboxReason) -> &'static str {
    match reason {
        InboxReason::Blocked => "Waiting for you",
        InboxReason::Interrupted | InboxReason::Failed => "Failed",
        InboxReason::Conflict => "Would conflict",
        InboxReason::Finished => "Finished",
        InboxReason::Unlanded => "Not landed yet",
        InboxReason::Working => "Working",
    }
}

fn mark(item: &InboxItem) -> (char, Style) {
    match item.reason {
        InboxReason::Blocked => ('?', Style::Yellow),
        InboxReason::Conflict => ('!', Style::Yellow),
        _ if item.status != Status::Idle => (spinner(), Style::Cyan),
        _ if item.outcome.is_some_and(|outcome| outcome != Outcome::Done) => ('✗', Style::Red),
        _ if item.verified => ('✓', Style::Green),
        _ => ('·', Style::Normal),
    }
}

fn project(item: &InboxItem) -> String {
    item.project.file_name().unwrap_or(item.project.as_os_str()).to_string_lossy().into()
}

fn summary(item: &InboxItem) -> String {
    let line = match (&item.waiting_for, item.conflicts.first(), &item.error) {
        (Some(question), ..) => question.clone(),
        (_, Some(other), _) if item.reason == InboxReason::Conflict => conflict(other),
        _ if item.status != Status::Idle => {
            let doing = item.doing.as_deref().unwrap_or("working");
            match item.checklist.as_ref().filter(|plan| !plan.items.is_empty()) {
                Some(plan) => format!("{} done · {doing}", progress(plan)),
                None => doing.into(),
            }
        }
        (.., Some(error)) => error.clone(),
        _ => {
            let files = item.receipt.as_ref().map_or(0, |receipt| receipt.file_count);
            match (item.outcome, item.verified) {
                (Some(outcome), _) if outcome != Outcome::Done => word(&outcome),
                _ if files == 0 && !item.unlanded => "done · no files changed".into(),
                (_, true) => format!("verified · {}", counted(files, "file")),
                (_, false) if files == 0 => "not verified".into(),
                (_, false) => format!("not verified · {}", counted(files, "file")),
            }
        }
    };
    one_line(&line, LINE_CHARS)
}

fn conflict(SessionConflict { name, files, .. }: &SessionConflict) -> String {
    format!("would conflict with {name} in {}", name_some(files))
}

/// What the chosen item shows under its row.
fn details(item: &InboxItem, width: usize) -> Vec<Row> {
    let room = width.saturating_sub(6);
    let quoted = |style, text: &str| {
        let lines = text.lines().filter(|line| !line.trim().is_empty()).take(QUOTED_ROWS + 1);
        let mut rows: Vec<_> = lines.flat_map(|line| wrap(&row(style, line), room, 0)).collect();
        if rows.len() > QUOTED_ROWS {
            rows.splice(QUOTED_ROWS.., [row(Style::Dim, "…")]);
        }
        rows
    };
    let mut rows = Vec::new();
    if let Some(message) = item.dialog.as_ref().and_then(|dialog| dialog.question.message.as_ref())
    {
        rows.extend(quoted(Style::Normal, message));
    }
    rows.extend(quoted(Style::Red, item.error.as_deref().unwrap_or_default()));
    rows.extend(item.conflicts.iter().map(|other| row(Style::Yellow, conflict(other))));
    rows.extend(quoted(Style::Normal, &item.text));
    rows.extend(item.receipt.iter().flat_map(events::receipt));
    rows.extend(item.checklist.iter().flat_map(events::checklist));
    if rows.len() > DETAIL_ROWS {
        rows.splice(DETAIL_ROWS.., [row(Style::Dim, "…")]);
    }
    let indented = |line: &Row| {
        let mut whole = row(Style::Dim, "    │ ");
        whole.extend(fit(line, room));
        whole
    };
    rows.iter().map(indented).collect()
}
