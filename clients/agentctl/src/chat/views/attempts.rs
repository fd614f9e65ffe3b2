//! The attempts at one prompt, side by side, and taking another in place of the winner.

use agentd_protocol::{method::SessionAttempts, text::counted, *};
use anyhow::{Context, Result, ensure};

use super::page::{Key, moved, page};
use crate::{
    chat::{Chat, pump::Input, screen::Size},
    show::{Row, Style, diff, padded, row, rows, span, wrap},
    word,
};

const NARROWEST_COLUMN: usize = 36;
const MAX_DIFF_ROWS: usize = 1000;
const GAP: &str = " │ ";

/// What one attempt shows: two rows that stay in view, and the rest.
struct Column {
    name: String,
    verdict: Row,
    body: Vec<Row>,
}

impl Chat<'_> {
    pub(in crate::chat) async fn compare_attempts(&mut self) -> Result<()> {
        let attempts = self.client.call::<SessionAttempts>(&self.selector()).await?.attempts;
        ensure!(
            !attempts.is_empty(),
            "this conversation has had no attempts; /attempts 3 PROMPT makes some"
        );
        self.screen.enter_full()?;
        let taken = self.choose_attempt(&attempts).await;
        self.screen.leave_full()?;
        let Some(at) = taken? else { return Ok(()) };
        let entry =
            attempts[at].attempt.entry_id.clone().context("that attempt has done nothing")?;
        self.go_with_files(entry).await
    }

    async fn choose_attempt(&mut self, attempts: &[ReviewedAttempt]) -> Result<Option<usize>> {
        let column = |(number, attempt)| Column::of(number, attempt, self.screen.is_coloured);
        let columns: Vec<_> = (1..).zip(attempts).map(column).collect();
        let longest = columns.iter().map(|column| column.body.len()).max().unwrap_or(0);
        let applied = attempts.iter().position(|it| it.attempt.applied);
        let mut chosen = applied.unwrap_or(0);
        let mut top = 0;
        loop {
            let picture = |chat: &Self, size: Size| {
                let mut heading = row(Style::Bold, counted(columns.len(), "attempt"));
                if fitting(size.width) < columns.len() {
                    heading
                        .push_span(span(Style::Dim, format!("  {} in view", fitting(size.width))));
                }
                let hints = ["←→ chooses", "↑↓ scrolls", "Enter takes the chosen one", "q closes"];
                page(heading, chat.blocked_remark(), &hints, size, |room| {
                    side_by_side(&columns, chosen, top, room)
                })
            };
            let Input::Key(key, action) = self.input(picture).await? else { continue };
            match Key::of(key, action, self.screen.size()) {
                Key::Close => return Ok(None),
                Key::Enter => return Ok((applied != Some(chosen)).then_some(chosen)),
                Key::Turn(by) => chosen = moved(chosen, by, columns.len()),
                Key::Scroll(by) => top = moved(top, by, longest),
                Key::Letter(_) | Key::Other => {}
            }
        }
    }
}

impl Column {
    fn of(number: usize, reviewed: &ReviewedAttempt, is_coloured: bool) -> Self {
        let ReviewedAttempt { attempt, text, patch, truncated } = reviewed;
        let mut verdict = match attempt.outcome {
            Outcome::Done if attempt.verified => row(Style::Green, "✓ verified"),
            Outcome::Done => row(Style::Yellow, "not verified"),
            Outcome::Unverified => row(Style::Red, "✗ the check fails"),
            outcome => row(Style::Red, format!("✗ {}", word(&outcome))),
        };
        verdict.push_span(span(Style::Dim, format!(" · {}", counted(attempt.file_count, "file"))));
        if attempt.applied {
            verdict.push_span(span(Style::Cyan, " · applied"));
        }
        let mut body =
            attempt.error.as_deref().map(|error| rows(Style::Red, error)).unwrap_or_default();
        body.extend(rows(Style::Normal, text.trim()));
        body.push(Row::default());
        let (changes, left_out) = diff::rows(&diff::parse(patch), true, MAX_DIFF_ROWS, is_coloured);
        body.extend(changes);
        if left_out > 0 || *truncated {
            body.push(row(Style::Yellow, "The rest is too long to show here."));
        }
        Self { name: format!("{number}  {}", attempt.model), verdict, body }
    }
}

fn fitting(width: usize) -> usize {
    let gap = GAP.chars().count();
    ((width + gap) / (NARROWEST_COLUMN + gap)).max(1)
}

/// As many columns as fit, the chosen one among them.
fn side_by_side(
    columns: &[Column],
    chosen: usize,
    top: usize,
    Size { width, height }: Size,
) -> Vec<Row> {
    let gap = GAP.chars().count();
    let count = fitting(width).min(columns.len());
    let each = (width + gap) / count - gap;
    let mut all = vec![Row::default(); height];
    let first = (chosen + 1).saturating_sub(count);
    for (at, Column { name, verdict, body }) in columns.iter().enumerate().skip(first).take(count) {
        let name = if at == chosen {
            row(Style::Chosen, format!("› {name}"))
        } else {
            row(Style::Bold, format!("  {name}"))
        };
        let body = body.iter().skip(top).flat_map(|line| wrap(line, each, 0));
        let mut cells = [name, verdict.clone(), Row::default()].into_iter().chain(body);
        for line in &mut all {
            if at > first {
                line.push_span(span(Style::Dim, GAP));
            }
            line.extend(padded(&cells.next().unwrap_or_default(), each));
        }
    }
    all
}
