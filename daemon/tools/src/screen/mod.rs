//! What a program's output would leave on a terminal: a line that is redrawn counts once.
//!
//! A terminal emulator would wrap long lines, which breaks a secret in two and turns tabs into
//! spaces. Here a line has any length, and text that is never redrawn stays byte for byte.

mod escapes;

use std::{borrow::Cow, ops::Range};

use agentd_secrets::Secrets;
use memchr::{memchr, memchr_iter, memrchr, memrchr_iter};
use serde::{Deserialize, Serialize};

use self::escapes::{Action, Parser};

/// A longer line is not redrawn. What would redraw it starts the next line.
const MAX_LINE_BYTES: usize = 2048;
/// How far from the end the cursor can go up.
const MAX_REACH_BYTES: usize = 32 * 1024;

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Screen {
    text: Vec<u8>,
    cursor: usize,
    /// How many columns the cursor is past the end of its line.
    overhang: usize,
    /// The cursor has left a line that cannot be redrawn, so the next text starts a new one.
    has_left_line: bool,
    /// What has been written over since the cursor last moved, and where that began.
    covered: Option<(usize, Vec<u8>)>,
    /// The text before this has not changed since [`Self::take_changed`].
    unchanged: usize,
    /// Whether any text has been written over with other text.
    is_overwritten: bool,
    parser: Parser,
    #[serde(skip)]
    pub secrets: Secrets,
}

/// For output that is all there.
pub(crate) fn plain(raw: &[u8]) -> String {
    let mut screen = Screen::default();
    screen.push(raw);
    screen.finish();
    readable(screen.text())
}

/// Without the control characters that show nothing.
pub(crate) fn readable(text: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(text).replace('\0', "\u{fffd}");
    text.retain(|character| !character.is_ascii_control() || "\n\t".contains(character));
    text
}

impl Screen {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, ..Self::default() }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn push(&mut self, raw: &[u8]) {
        let mut parser = self.parser;
        parser.parse(raw, |action| self.act(action));
        self.parser = parser;
    }

    /// Once nothing more will come. Erased lines below the cursor go.
    pub fn finish(&mut self) {
        self.end_overwriting();
        while self.text[self.cursor..].ends_with(b"\n\n") || &self.text[self.cursor..] == b"\n" {
            let is_on_text = self.cursor > 0 && self.text[self.cursor - 1] != b'\n';
            if is_on_text && self.text.len() == self.cursor + 1 {
                break;
            }
            self.text.pop();
        }
    }

    pub fn is_overwritten(&self) -> bool {
        self.is_overwritten
    }

    pub fn has_changed(&self) -> bool {
        self.unchanged < self.text.len()
    }

    /// The part that is new or redrawn since the last call, short of an unfinished character.
    pub fn take_changed(&mut self) -> Range<usize> {
        self.end_overwriting();
        let tail = &self.text[self.text.len().saturating_sub(3)..];
        let last = tail.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let is_unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
        let end = self.text.len() - if is_unfinished { last.len() } else { 0 };
        let start = std::mem::replace(&mut self.unchanged, end);
        start.min(end)..end
    }

    /// Lets go of the start of the text, which has to be out of the cursor's reach.
    pub fn forget(&mut self, bytes: usize) {
        self.end_overwriting();
        self.text.drain(..bytes);
        self.cursor = self.cursor.saturating_sub(bytes);
        self.unchanged = self.unchanged.saturating_sub(bytes);
    }

    fn act(&mut self, action: Action) {
        if !matches!(action, Action::Text(_)) {
            self.end_overwriting();
        }
        match (action, self.line()) {
            (Action::Text(text), _) => self.write(text),
            (Action::Column(column), Some(line)) => self.move_to(line, column),
            (Action::Left(count), Some(line)) => {
                self.move_to(line.clone(), self.column(&line).saturating_sub(count));
            }
            (Action::Right(count), Some(line)) => {
                self.move_to(line.clone(), self.column(&line).saturating_add(count));
            }
            (Action::Up(count), Some(line)) => self.move_up(&line, count),
            (Action::Down(count), Some(line)) => self.move_down(&line, count),
            (Action::EraseRight, Some(line)) => self.replace(self.cursor..line.end, b""),
            (Action::EraseBelow, Some(_)) => self.replace(self.cursor..self.text.len(), b""),
            (Action::EraseLine, Some(line)) => {
                self.overhang = self.column(&line);
                self.replace(line, b"");
            }
            (Action::EraseLeft, Some(line)) => {
                let column = self.column(&line);
                let width = width(&self.text[line.clone()]);
                self.move_to(line.clone(), 0);
                self.overwrite(&b" ".repeat(width.min(column + 1)));
                self.end_overwriting();
                self.move_to(self.line_from(line.start), column);
            }
            (Action::Elsewhere, _) | (Action::Column(_), None) => self.has_left_line = true,
            (_, None) => {}
        }
    }

    fn write(&mut self, mut text: &[u8]) {
        if std::mem::take(&mut self.has_left_line) && !text.starts_with(b"\n") {
            self.leave_line();
        }
        while self.cursor < self.text.len() || self.overhang > 0 {
            let Some(feed) = memchr(b'\n', text) else { return self.overwrite(text) };
            self.overwrite(&text[..feed]);
            self.end_overwriting();
            let end = self.line_from(self.cursor).end;
            if end == self.text.len() {
                self.text.push(b'\n');
            }
            self.cursor = end + 1;
            self.overhang = 0;
            text = &text[feed + 1..];
        }
        self.text.extend_from_slice(text);
        self.cursor = self.text.len();
    }

    /// `text` has no line feed.
    fn overwrite(&mut self, text: &[u8]) {
        if text.is_empty() {
            return;
        }
        let mut text = Cow::from(text);
        if self.overhang > 0 {
            text = [&b" ".repeat(std::mem::take(&mut self.overhang)), &*text].concat().into();
        }
        let rest = self.line_from(self.cursor);
        let end = self.cursor + offset_of(&self.text[rest], width(&text));
        let (_, covered) = self.covered.get_or_insert((self.cursor, Vec::new()));
        covered.extend_from_slice(&self.text[self.cursor..end]);
        self.is_overwritten |= !text.starts_with(&self.text[self.cursor..end]);
        self.replace(self.cursor..end, &text);
    }

    /// A short text over a long one leaves the end of that. If that was the end of a secret, masking
    /// would not know it, so the rest of a line that had one goes too.
    fn end_overwriting(&mut self) {
        let Some((start, covered)) = self.covered.take() else { return };
        let Some(line) = self.line() else { return };
        let rest = &self.text[self.cursor..line.end];
        if rest.trim_ascii().is_empty() || covered == self.text[start..self.cursor] {
            return;
        }
        let before = [&self.text[line.start..start], &covered, rest].concat();
        if self.secrets.is_in(&String::from_utf8_lossy(&before)) {
            self.replace(self.cursor..line.end, b"");
        }
    }

    /// Leaves the cursor after the new text.
    fn replace(&mut self, place: Range<usize>, text: &[u8]) {
        self.cursor = place.start + text.len();
        if self.text[place.clone()] == *text {
            return;
        }
        if place.start < self.unchanged {
            self.unchanged = memrchr(b'\n', &self.text[..place.start]).map_or(0, |feed| feed + 1);
        }
        self.text.splice(place, text.iter().copied());
    }

    fn move_to(&mut self, line: Range<usize>, column: usize) {
        let column = column.min(MAX_LINE_BYTES);
        let offset = offset_of(&self.text[line.clone()], column);
        self.cursor = line.start + offset;
        self.overhang = column - width(&self.text[line.start..self.cursor]);
    }

    fn move_up(&mut self, line: &Range<usize>, count: usize) {
        let limit = self.text.len().saturating_sub(MAX_REACH_BYTES).min(line.start);
        let feeds = memrchr_iter(b'\n', &self.text[limit..line.start]);
        let starts = feeds.map(|feed| limit + feed + 1).chain((limit == 0).then_some(0));
        let start = starts.take(count.saturating_add(1)).last().unwrap_or(line.start);
        self.move_to(self.line_from(start), self.column(line));
    }

    fn move_down(&mut self, line: &Range<usize>, count: usize) {
        let feed = memchr_iter(b'\n', &self.text[line.end..]).take(count).last();
        let start = feed.map_or(line.start, |feed| line.end + feed + 1);
        self.move_to(self.line_from(start), self.column(line));
    }

    /// Goes on below all that is there.
    fn leave_line(&mut self) {
        if self.text.last().is_some_and(|&last| last != b'\n') {
            self.text.push(b'\n');
        }
        self.cursor = self.text.len();
        self.overhang = 0;
    }

    /// The cursor's, without its line feed. `None` if it is too long to redraw.
    fn line(&self) -> Option<Range<usize>> {
        let limit = self.cursor.saturating_sub(MAX_LINE_BYTES + 1);
        let start = memrchr(b'\n', &self.text[limit..self.cursor]).map_or(0, |at| limit + at + 1);
        let line = start..self.line_from(self.cursor).end;
        (line.len() <= MAX_LINE_BYTES).then_some(line)
    }

    fn line_from(&self, start: usize) -> Range<usize> {
        start..memchr(b'\n', &self.text[start..]).map_or(self.text.len(), |feed| start + feed)
    }

    fn column(&self, line: &Range<usize>) -> usize {
        width(&self.text[line.start..self.cursor]) + self.overhang
    }
}

/// Each character counts as one column.
fn width(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| starts_character(byte)).count()
}

fn offset_of(line: &[u8], column: usize) -> usize {
    let mut starts = line.iter().enumerate().filter(|&(_, &byte)| starts_character(byte));
    starts.nth(column).map_or(line.len(), |(offset, _)| offset)
}

fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}
