//! What the full-screen views have in common: a heading, a body, hints, and keys that move.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::{
    chat::{
        keys::Action,
        screen::{Picture, Size},
        status::packed,
    },
    show::{Row, Style, row},
};

/// What a key means in any view.
#[derive(PartialEq)]
pub enum Key {
    Close,
    /// By this many rows.
    Scroll(isize),
    /// To the one before, or after.
    Turn(isize),
    Enter,
    Letter(char),
    Other,
}

impl Key {
    pub fn of(key: KeyEvent, action: Option<Action>, Size { height, .. }: Size) -> Self {
        let page = height.saturating_sub(6).max(1) as isize;
        let is_plain = !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        match (action, key.code) {
            (Some(Action::Stop | Action::Clear | Action::Leave), _) | (_, KeyCode::Esc) => {
                Self::Close
            }
            (Some(Action::Up), _) => Self::Scroll(-1),
            (Some(Action::Down), _) => Self::Scroll(1),
            (Some(Action::Left), _) | (_, KeyCode::BackTab) => Self::Turn(-1),
            (Some(Action::Right), _) | (_, KeyCode::Tab) => Self::Turn(1),
            _ if !is_plain => Self::Other,
            (_, KeyCode::Char('q')) => Self::Close,
            (_, KeyCode::Char('k')) => Self::Scroll(-1),
            (_, KeyCode::Char('j')) => Self::Scroll(1),
            (_, KeyCode::PageUp | KeyCode::Char('b')) => Self::Scroll(-page),
            (_, KeyCode::PageDown | KeyCode::Char(' ')) => Self::Scroll(page),
            (_, KeyCode::Home | KeyCode::Char('g')) => Self::Scroll(isize::MIN),
            (_, KeyCode::End | KeyCode::Char('G')) => Self::Scroll(isize::MAX),
            (_, KeyCode::Enter) => Self::Enter,
            (_, KeyCode::Char(letter)) => Self::Letter(letter),
            _ => Self::Other,
        }
    }
}

/// `body` is given the room that is left, and `remarks` go above the hints.
pub fn page(
    heading: Row,
    remarks: Vec<Row>,
    hints: &[&str],
    size: Size,
    body: impl FnOnce(Size) -> Vec<Row>,
) -> Picture {
    let rule = row(Style::Dim, "─".repeat(size.width));
    let foot = [vec![rule.clone()], remarks, packed(hints, size.width)].concat();
    let height = size.height.saturating_sub(foot.len() + 2).max(1);
    let mut body = body(Size { height, ..size });
    body.resize(height, Row::default());
    Picture { rows: [vec![heading, rule], body, foot].concat(), cursor: None, is_full: true }
}

/// A place among `count`, moved and kept within them.
pub fn moved(at: usize, by: isize, count: usize) -> usize {
    at.saturating_add_signed(by).min(count.saturating_sub(1))
}
