//! The whole output of the latest calls, and of those that are running.

use std::cell::{Cell, RefCell};

use anyhow::{Result, ensure};

use super::page::{Key, moved, page};
use crate::{
    chat::{Chat, keys::Action, pump::Input, screen::Size},
    show::{Row, Style, calls::plain, row, span, wrap},
};

/// One call. Its place counts the finished calls first, and then those that run.
struct Sheet {
    place: usize,
    /// The result's rows for a width, once it has one.
    wrapped: RefCell<Option<(usize, Vec<Row>)>>,
    /// The first row in view. `usize::MAX` keeps the end in view.
    top: Cell<usize>,
    /// The `top` that shows the end, as last drawn.
    last_top: Cell<usize>,
}

impl Chat<'_> {
    pub(in crate::chat) async fn show_output(&mut self) -> Result<()> {
        ensure!(self.count_calls() > 0, "no tool has run yet");
        self.screen.enter_full()?;
        let outcome = self.leaf_through().await;
        self.screen.leave_full()?;
        outcome
    }

    async fn leaf_through(&mut self) -> Result<()> {
        let mut sheet = self.sheet(self.count_calls() - 1);
        loop {
            let picture = |chat: &Self, size| {
                let hints = ["↑↓ scrolls", "←→ other calls", "g top", "G end", "q closes"];
                page(sheet.heading(chat), chat.blocked_remark(), &hints, size, |room| {
                    sheet.rows(chat, room)
                })
            };
            let Input::Key(key, action) = self.input(picture).await? else { continue };
            match Key::of(key, action, self.screen.size()) {
                Key::Close => return Ok(()),
                _ if action == Some(Action::Expand) => return Ok(()),
                Key::Turn(by) => sheet = self.sheet(moved(sheet.place, by, self.count_calls())),
                Key::Scroll(by) => {
                    let last = sheet.last_top.get();
                    let top = sheet.top.get().min(last).saturating_add_signed(by);
                    sheet.top.set(if top >= last && by > 0 { usize::MAX } else { top });
                }
                Key::Enter | Key::Letter(_) | Key::Other => {}
            }
        }
    }

    /// A view hides the session's question, so it has to tell of it.
    pub(super) fn blocked_remark(&self) -> Vec<Row> {
        let remark = |_| row(Style::Yellow, "  The session waits for your answer; q goes to it");
        self.questions.front().map(remark).into_iter().collect()
    }

    fn count_calls(&self) -> usize {
        self.transcript.results.len() + self.transcript.running.len()
    }

    fn sheet(&self, place: usize) -> Sheet {
        let top = if place < self.transcript.results.len() { 0 } else { usize::MAX };
        Sheet { place, wrapped: RefCell::default(), top: top.into(), last_top: usize::MAX.into() }
    }
}

impl Sheet {
    fn heading(&self, chat: &Chat) -> Row {
        let results = &chat.transcript.results;
        let mut heading = row(
            Style::Dim,
            format!("{} of {}  ", self.place + 1, chat.count_calls().max(self.place + 1)),
        );
        match results.get(self.place) {
            Some((call, result)) => heading.extend(call.heading(if result.is_error {
                Style::Red
            } else {
                Style::Green
            })),
            None => match chat.transcript.running.get(self.place - results.len()) {
                Some(running) => heading.extend(running.heading.clone()),
                None => heading.push_span(span(Style::Dim, "it has ended")),
            },
        }
        heading
    }

    fn rows(&self, chat: &Chat, Size { width, height }: Size) -> Vec<Row> {
        let wrapped =
            |rows: Vec<Row>| rows.iter().flat_map(|row| wrap(row, width, 0)).collect::<Vec<_>>();
        let in_view = |all: &[Row]| {
            self.last_top.set(all.len().saturating_sub(height));
            all.iter().skip(self.top.get().min(self.last_top.get())).take(height).cloned().collect()
        };
        let results = &chat.transcript.results;
        let Some((call, result)) = results.get(self.place) else {
            let running = chat.transcript.running.get(self.place - results.len());
            return in_view(&wrapped(plain(running.map_or("", |running| &running.output))));
        };
        let mut kept = self.wrapped.borrow_mut();
        kept.take_if(|(for_width, _)| *for_width != width);
        let (_, all) = kept.get_or_insert_with(|| {
            let mut rows = call.whole_title();
            rows.extend(call.whole(result, chat.screen.is_coloured));
            (width, wrapped(rows))
        });
        in_view(all)
    }
}
