//! The live rows at the end of the terminal's own text, redrawn in place.
//!
//! ratatui's inline viewport has one height, breaks printed lines at the edge and clears the screen
//! when that narrows. These rows grow and shrink, and what is printed above them is left to the terminal.

use std::fmt::Write;

use crossterm::{
    Command,
    cursor::{Hide, MoveToColumn, MoveUp, Show},
    terminal::{
        BeginSynchronizedUpdate, Clear, ClearType, DisableLineWrap, EnableLineWrap,
        EndSynchronizedUpdate,
    },
};

#[derive(Default)]
pub struct Inline {
    /// Each as it was sent, with its width.
    drawn: Vec<(String, usize)>,
    /// Its row among those, and its column.
    cursor: (usize, usize),
    size: (usize, usize),
}

impl Inline {
    /// What prints the lines `above`, and then shows `rows`, which fit the `size`.
    pub fn draw(
        &mut self,
        above: &[String],
        rows: Vec<(String, usize)>,
        cursor: Option<(usize, usize)>,
        size: (usize, usize),
    ) -> String {
        let mut out = String::new();
        let place = cursor.unwrap_or_default();
        let is_in_place = above.is_empty() && size == self.size;
        if is_in_place && rows == self.drawn && place == self.cursor {
            return out;
        }
        put(&mut out, BeginSynchronizedUpdate);
        put(&mut out, Hide);
        if is_in_place {
            up(&mut out, self.cursor.0);
        } else {
            out.push_str(&self.erase(size.0));
        }
        for line in above {
            let _ = write!(out, "{line}\r\n");
        }
        // Terminals disagree on the width of some characters, and a row that wrapped would shift the rest.
        put(&mut out, DisableLineWrap);
        let height = rows.len().max(self.drawn.len());
        for at in 0..height {
            out.push_str(if at == 0 { "\r" } else { "\r\n" });
            if rows.get(at) != self.drawn.get(at) {
                put(&mut out, Clear(ClearType::UntilNewLine));
                out.push_str(rows.get(at).map_or("", |(painted, _)| painted));
            }
        }
        put(&mut out, EnableLineWrap);
        up(&mut out, height.saturating_sub(place.0 + 1));
        put(&mut out, MoveToColumn(place.1 as u16));
        if cursor.is_some() {
            put(&mut out, Show);
        }
        put(&mut out, EndSynchronizedUpdate);
        *self = Self { drawn: rows, cursor: place, size };
        out
    }

    /// What removes the rows, and leaves the cursor where they began. If the terminal is now
    /// narrower, it has broken them to fit its `columns`.
    pub fn erase(&mut self, columns: usize) -> String {
        let mut out = String::new();
        let Self { drawn, cursor: (row, column), .. } = std::mem::take(self);
        if drawn.is_empty() {
            return out;
        }
        let above = drawn.iter().take(row).map(|(_, width)| width.div_ceil(columns).max(1));
        up(&mut out, above.sum::<usize>() + column / columns);
        // tmux takes a clearing from the very top for one of the screen, and keeps a copy in its history.
        put(&mut out, MoveToColumn(1));
        put(&mut out, Clear(ClearType::FromCursorDown));
        out.push('\r');
        put(&mut out, Clear(ClearType::UntilNewLine));
        out
    }
}

fn put(out: &mut String, command: impl Command) {
    let _ = command.write_ansi(out);
}

/// To a terminal, a count of 0 means 1.
fn up(out: &mut String, rows: usize) {
    if rows > 0 {
        put(out, MoveUp(rows as u16));
    }
}
