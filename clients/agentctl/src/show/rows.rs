//! A row of styled text. Whatever leaves through here has its control characters spelt out.

use crossterm::style::ContentStyle;
use ratatui_core::{
    style::{self, Color, Modifier},
    text::{Line, Span},
};
use ratatui_crossterm::IntoCrossterm;
use unicode_width::UnicodeWidthChar;

use crate::terminal::visible;

pub type Row = Line<'static>;

/// Only the terminal's own palette is used, so that light and dark themes both work.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Normal,
    Bold,
    Dim,
    Red,
    Green,
    Yellow,
    Cyan,
    /// What a list or a menu points at.
    Chosen,
}

impl From<Style> for style::Style {
    fn from(style: Style) -> Self {
        let plain = Self::new();
        match style {
            Style::Normal => plain,
            Style::Bold => plain.add_modifier(Modifier::BOLD),
            Style::Dim => plain.add_modifier(Modifier::DIM),
            Style::Red => plain.fg(Color::Red),
            Style::Green => plain.fg(Color::Green),
            Style::Yellow => plain.fg(Color::Yellow),
            Style::Cyan => plain.fg(Color::Cyan),
            Style::Chosen => plain.fg(Color::Cyan).add_modifier(Modifier::BOLD),
        }
    }
}

pub fn span(style: Style, text: impl Into<String>) -> Span<'static> {
    Span::styled(text.into(), style)
}

pub fn row(style: Style, text: impl Into<String>) -> Row {
    span(style, text).into()
}

/// One for each line of the text.
pub fn rows(style: Style, text: &str) -> Vec<Row> {
    text.split('\n').map(|line| row(style, line.trim_end_matches('\r'))).collect()
}

/// The row as a terminal is to be sent it, with no line feed.
pub fn paint(row: &Row, is_coloured: bool) -> String {
    let mut painted = String::new();
    for span in &row.spans {
        let text = visible(&span.content);
        if is_coloured && !text.is_empty() {
            let style: ContentStyle = span.style.into_crossterm();
            painted.push_str(&style.apply(text).to_string());
        } else {
            painted.push_str(&text);
        }
    }
    painted
}

/// As much as fits in `width` columns, with an ellipsis for the rest.
pub fn fit(row: &Row, width: usize) -> Row {
    let mut cells = Vec::new();
    let mut used = 0;
    for cell in cells_of(row) {
        if used + width_of(&cell) > width {
            while used + 1 > width
                && let Some(last) = cells.pop()
            {
                used -= width_of(&last);
            }
            if width > 0 {
                cells.push(('…', cell.1));
            }
            break;
        }
        used += width_of(&cell);
        cells.push(cell);
    }
    joined(&cells)
}

/// Exactly `width` columns, for setting rows side by side.
pub fn padded(row: &Row, width: usize) -> Row {
    let mut row = fit(row, width);
    row.push_span(" ".repeat(width.saturating_sub(row.width())));
    row
}

/// Breaks after a space where one is near. Rows after the first are indented by `hanging`.
pub fn wrap(row: &Row, width: usize, hanging: usize) -> Vec<Row> {
    let hanging = hanging.min(width / 2);
    let mut done = Vec::new();
    let mut cells: Vec<Cell> = Vec::new();
    let mut used = 0;
    for cell in cells_of(row) {
        if used + width_of(&cell) > width && cells.len() > hanging {
            let space = cells.iter().rposition(|(character, _)| *character == ' ');
            let end = space.filter(|&at| at > hanging.max(cells.len() / 2));
            let rest = cells.split_off(end.map_or(cells.len(), |at| at + 1));
            done.push(joined(&cells));
            cells = [vec![(' ', style::Style::new()); hanging], rest].concat();
            used = cells.iter().map(width_of).sum();
        }
        used += width_of(&cell);
        cells.push(cell);
    }
    done.push(joined(&cells));
    done
}

type Cell = (char, style::Style);

fn cells_of(row: &Row) -> impl Iterator<Item = Cell> {
    row.spans.iter().flat_map(|span| {
        let text = visible(&span.content).replace('\t', "    ").replace('\n', " ");
        text.chars().map(|character| (character, span.style)).collect::<Vec<_>>()
    })
}

fn width_of((character, _): &Cell) -> usize {
    character.width().unwrap_or(0)
}

fn joined(cells: &[Cell]) -> Row {
    let runs = cells.chunk_by(|one, next| one.1 == next.1);
    runs.map(|run| Span::styled(String::from_iter(run.iter().map(|cell| cell.0)), run[0].1))
        .collect()
}
