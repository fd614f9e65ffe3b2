//! The dialogs that wait for this user. Only what was chosen or typed after one appeared can answer it.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use agentd_protocol::{Answer, AnswerParams, Dialog, DialogKind};

use crate::{
    dialogs::{LATE, STALE, chosen, is_bare_answer},
    show::{Row, Style, row, span, wrap},
    terminal::one_line,
};

/// A key that comes sooner was meant for whatever was there before.
const ARMED_AFTER: Duration = Duration::from_millis(300);
const SHOWN_OPTIONS: usize = 9;
const TITLE_CHARS: usize = 300;

#[derive(Default)]
pub struct Questions {
    /// The first is the one in view.
    open: VecDeque<Dialog>,
    /// From when keys count for it. Its options are shown only then.
    shown: Option<Instant>,
    /// Nothing is chosen at first, so that a stray Enter grants nothing.
    chosen: Option<usize>,
    closed_elsewhere: Option<Instant>,
}

/// What a line that the user has sent is to the dialogs.
pub enum Reply {
    Answer(AnswerParams),
    /// It is dropped, for this reason.
    Stale(&'static str),
    /// It is neither that nor a prompt.
    NoAnswer,
    /// It is a prompt or a command.
    NotForUs,
}

impl Questions {
    pub fn front(&self) -> Option<&Dialog> {
        self.open.front()
    }

    pub fn add(&mut self, dialog: Dialog) {
        if self.open.iter().all(|known| known.dialog_id != dialog.dialog_id) {
            self.open.push_back(dialog);
        }
    }

    /// The dialog that has come into view, once.
    pub fn newly_shown(&mut self) -> Option<&Dialog> {
        if self.shown.is_some() || self.open.is_empty() {
            return None;
        }
        // Whoever was about to answer the last one needs a moment to see that this is another.
        let noticed = self.closed_elsewhere.map(|closed| closed + STALE);
        self.shown = noticed.max(Some(Instant::now() + ARMED_AFTER));
        self.open.front()
    }

    /// The text that the one in view starts with, once.
    pub fn take_prefill(&mut self) -> Option<String> {
        if self.is_armed() { self.open.front_mut()?.question.prefill.take() } else { None }
    }

    /// Says whether it was the one in view.
    pub fn remove(&mut self, dialog_id: &str) -> bool {
        let at = self.open.iter().position(|dialog| dialog.dialog_id == dialog_id);
        self.open.retain(|dialog| dialog.dialog_id != dialog_id);
        if at == Some(0) {
            self.shown = None;
            self.chosen = None;
        }
        at == Some(0)
    }

    /// The same for one that this user has not answered.
    pub fn close(&mut self, dialog_id: &str) -> bool {
        let was_in_view = self.remove(dialog_id);
        if was_in_view {
            self.closed_elsewhere = Some(Instant::now());
        }
        was_in_view
    }

    /// Whether a line that was `begun` then can have been meant for the one in view.
    pub fn was_shown_by(&self, begun: Option<Instant>) -> bool {
        self.shown.is_some_and(|shown| begun.is_none_or(|begun| shown <= begun))
    }

    pub fn has_options(&self) -> bool {
        self.front().is_some_and(|dialog| dialog.question.kind.has_options())
    }

    /// Up from the first option, or from none, chooses none. It is also the key that recalls a prompt.
    pub fn choose_next(&mut self, is_down: bool) {
        let count = self.front().map_or(0, |dialog| dialog.question.options.len());
        if count > 0 && self.is_armed() {
            self.chosen = match is_down {
                true => Some(self.chosen.map_or(0, |at| (at + 1).min(count - 1))),
                false => self.chosen.and_then(|at| at.checked_sub(1)),
            };
        }
    }

    fn is_armed(&self) -> bool {
        self.shown.is_some_and(|shown| shown <= Instant::now())
    }

    /// `begun` is when the line got its first character.
    pub fn reply(&mut self, line: &str, begun: Option<Instant>) -> Reply {
        let closed = self.closed_elsewhere.take();
        let was_for_another = closed.is_some_and(|closed| {
            begun.is_some_and(|begun| begun < closed)
                || self.open.is_empty() && closed.elapsed() < LATE
        });
        if was_for_another && is_bare_answer(line) {
            return Reply::Stale("that came after its dialog had closed, and was not used");
        }
        let Some(Dialog { session_id, dialog_id, question, .. }) = self.open.front() else {
            return Reply::NotForUs;
        };
        let is_older = !self.was_shown_by(begun);
        if is_older && chosen(question, line).is_some_and(|answer| answer.text.is_none()) {
            return Reply::Stale("that was typed before the question came, and was not used");
        }
        let is_command = line.starts_with(['/', '!']);
        let with_text = |option: Option<&str>| Answer {
            option_id: option.map(Into::into),
            text: Some(line.into()),
            ..Answer::default()
        };
        let named = if is_older { None } else { chosen(question, line) };
        let answer = match question.kind {
            DialogKind::Input | DialogKind::Editor if is_older || line == "/abort" => {
                return Reply::NotForUs;
            }
            DialogKind::Input | DialogKind::Editor if line.is_empty() && !self.is_armed() => {
                return Reply::NoAnswer;
            }
            DialogKind::Input | DialogKind::Editor => with_text(None),
            _ if is_command => return Reply::NotForUs,
            _ if line.trim().is_empty() => {
                let Some(option) = self.chosen.and_then(|at| question.options.get(at)) else {
                    return Reply::NoAnswer;
                };
                Answer { option_id: Some(option.id.clone()), ..Answer::default() }
            }
            _ if let Some(answer) = named => answer,
            // As steering, a correction would reach the model only after the plan had been approved.
            _ if question.options.iter().any(|it| it.id == "revise") => with_text(Some("revise")),
            _ if is_older => return Reply::NotForUs,
            _ if question.options.iter().any(|it| it.id == "other") => with_text(Some("other")),
            _ => return Reply::NoAnswer,
        };
        let (session_id, dialog_id) = (session_id.clone(), dialog_id.clone());
        Reply::Answer(AnswerParams { session_id, dialog_id, answer })
    }

    /// What the editor says while it is empty.
    pub fn placeholder(&self) -> Option<&'static str> {
        let question = &self.front().filter(|_| self.is_armed())?.question;
        let has = |id| question.options.iter().any(|option| option.id == id);
        Some(match question.kind {
            DialogKind::Input | DialogKind::Editor => "Type your answer",
            _ if has("revise") => "↓ or a number, then Enter. Or say what to revise",
            _ if has("other") => "↓ or a number, then Enter. Or answer in your own words",
            _ if has("deny") => "↓ or a number, then Enter. `n` and words tell the model why not",
            _ => "↓ or a number, then Enter",
        })
    }

    pub fn rows(&self, width: usize) -> Vec<Row> {
        let Some(Dialog { question, .. }) = self.front().filter(|_| self.is_armed()) else {
            return Vec::new();
        };
        let mut heading = "waiting for your answer".to_owned();
        if self.open.len() > 1 {
            heading.push_str(&format!(", 1 of {}", self.open.len()));
        }
        let title = span(Style::Dim, format!(" · {}", one_line(&question.title, TITLE_CHARS)));
        let mut rows = vec![Row::from(vec![span(Style::Yellow, heading), title])];
        let first = self.chosen.unwrap_or(0).saturating_sub(SHOWN_OPTIONS - 1);
        for (at, option) in question.options.iter().enumerate().skip(first).take(SHOWN_OPTIONS) {
            let (mark, style) =
                if self.chosen == Some(at) { ('›', Style::Chosen) } else { (' ', Style::Normal) };
            rows.extend(wrap(
                &row(style, format!("{mark} [{}] {}", at + 1, option.label)),
                width,
                6,
            ));
        }
        if let more @ 1.. = question.options.len().saturating_sub(first + SHOWN_OPTIONS) {
            rows.push(row(Style::Dim, format!("  {more} more below")));
        }
        rows
    }
}
