//! Splits what a program prints for a terminal into text and the controls that move or erase.
//!
//! Unlike a terminal's parser, this ends every escape sequence at a line feed, so that a stray
//! escape byte in binary output cannot swallow all that follows.

use serde::{Deserialize, Serialize};

const ESCAPE: u8 = 0x1b;
const BACKSPACE: u8 = 0x08;
const BELL: u8 = 0x07;

pub(super) enum Action<'a> {
    /// It may have line feeds.
    Text(&'a [u8]),
    /// To this column, from 0.
    Column(usize),
    Left(usize),
    Right(usize),
    Up(usize),
    Down(usize),
    /// To a place on a screen, which a log does not have.
    Elsewhere,
    EraseRight,
    EraseLeft,
    EraseLine,
    EraseBelow,
}

/// It keeps its place between two chunks.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) enum Parser {
    #[default]
    Text,
    Escape,
    /// After `ESC [`, with the number so far.
    Control(usize),
    /// The same once it has more than one number, as a colour code may.
    LongControl,
    /// After `ESC ]`, as in a title or a link.
    Command,
}

impl Parser {
    pub fn parse<'a>(&mut self, mut raw: &'a [u8], mut act: impl FnMut(Action<'a>)) {
        while let Some((&byte, rest)) = raw.split_first() {
            if byte == b'\n' {
                *self = Self::Text;
            }
            if matches!(self, Self::Text) && ![ESCAPE, BACKSPACE, b'\r'].contains(&byte) {
                let end = memchr::memchr3(ESCAPE, BACKSPACE, b'\r', raw).unwrap_or(raw.len());
                act(Action::Text(&raw[..end]));
                raw = &raw[end..];
            } else {
                *self = self.after(byte, &mut act);
                raw = rest;
            }
        }
    }

    fn after<'a>(self, byte: u8, act: &mut impl FnMut(Action<'a>)) -> Self {
        match (self, byte) {
            (_, ESCAPE) => return Self::Escape,
            (Self::Escape, b'[') => return Self::Control(0),
            (Self::Escape, b']') => return Self::Command,
            (Self::Escape, b' '..=b'/') => return self,
            (Self::Command, _) if byte != BELL => return self,
            (Self::Control(number), b'0'..=b'9') => {
                let digit = usize::from(byte - b'0');
                return Self::Control(number.saturating_mul(10).saturating_add(digit));
            }
            (Self::Control(_) | Self::LongControl, b' '..=b'?') => return Self::LongControl,
            (Self::Text, b'\r') => act(Action::Column(0)),
            (Self::Text, BACKSPACE) => act(Action::Left(1)),
            (Self::Escape, b'M') => act(Action::Up(1)),
            (Self::Control(_) | Self::LongControl, b'H' | b'f') => act(Action::Elsewhere),
            (Self::Control(number), _) => control(byte, number, act),
            _ => {}
        }
        Self::Text
    }
}

/// Clearing the whole screen is left out, as a terminal keeps that text to scroll back to.
fn control<'a>(letter: u8, number: usize, act: &mut impl FnMut(Action<'a>)) {
    let count = number.max(1);
    match (letter, number) {
        (b'A' | b'F', _) => act(Action::Up(count)),
        (b'B' | b'E', _) => act(Action::Down(count)),
        (b'C', _) => act(Action::Right(count)),
        (b'D', _) => act(Action::Left(count)),
        (b'G', _) => act(Action::Column(count - 1)),
        (b'J', 0) => act(Action::EraseBelow),
        (b'K', 0) => act(Action::EraseRight),
        (b'K', 1) => act(Action::EraseLeft),
        (b'K', 2) => act(Action::EraseLine),
        _ => {}
    }
    if matches!(letter, b'E' | b'F') {
        act(Action::Column(0));
    }
}
