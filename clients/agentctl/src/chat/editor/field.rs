//! A field of text with the user's keys, in which a long paste or an image is one label.

use std::{ops::Range, time::Instant};

use agentd_protocol::Image;
use anyhow::{Result, ensure};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui_core::{buffer::Buffer, layout::Rect, widgets::Widget};
use ratatui_textarea::{CursorMove, TextArea, WrapMode};
use unicode_width::UnicodeWidthStr;

use super::{
    draft::{Content, Draft, Fold, places},
    vi::{Effect, Vi, line_around},
};
use crate::{
    chat::{
        keys::Action,
        screen::{Picture, Size},
    },
    input::MAX_BYTES,
    show::{Row, Style, span},
};

/// A paste that is longer is folded.
const FOLD_LINES: usize = 10;
const FOLD_BYTES: usize = 1000;
/// A longer text stays folded, and is edited only in the user's own editor.
const MAX_OPEN_BYTES: usize = 50_000;
const MAX_UNDOS: usize = 100;
const LEAD: &str = "> ";

pub struct Editor {
    area: TextArea<'static>,
    folds: Vec<Fold>,
    vi: Option<Vi>,
    /// Earlier texts, each with its cursor.
    undos: Vec<(String, usize)>,
    /// Whether the last key typed a letter, so that a word is one step to undo.
    is_in_word: bool,
    /// When the text got its first character.
    begun: Option<Instant>,
}

/// What a key has left for the editor's owner to do.
#[derive(PartialEq)]
pub enum Edge {
    /// It was to move up from the first row.
    Top,
    Bottom,
}

impl Editor {
    pub fn new(uses_vi: bool) -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_max_histories(0);
        let vi = uses_vi.then(Vi::default);
        Self { area, folds: Vec::new(), vi, undos: Vec::new(), is_in_word: false, begun: None }
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn before_cursor(&self) -> String {
        self.text().chars().take(self.cursor()).collect()
    }

    pub fn begun(&self) -> Option<Instant> {
        self.begun
    }

    pub fn is_in_normal_mode(&self) -> bool {
        self.vi.as_ref().is_some_and(|vi| vi.is_in_normal_mode)
    }

    pub fn has_paste(&self) -> bool {
        places(&self.folds, &self.text())
            .iter()
            .any(|(_, it)| matches!(it.content, Content::Text(_)))
    }

    /// Empties the field.
    pub fn take(&mut self) -> Draft {
        let draft = Draft { text: self.text(), folds: std::mem::take(&mut self.folds) };
        *self = Self::new(self.vi.is_some());
        draft
    }

    /// Puts a draft ahead of whatever has been typed since, so that neither is lost.
    pub fn put_back(&mut self, draft: Draft) {
        let later = self.take();
        self.add(draft);
        if !later.text.is_empty() && !self.is_empty() {
            self.insert("\n");
        }
        self.add(later);
    }

    pub fn insert(&mut self, text: &str) {
        self.replace_before_cursor(0, text);
    }

    pub fn replace_before_cursor(&mut self, characters: usize, text: &str) {
        let end = self.cursor();
        let start = end.saturating_sub(characters);
        self.replace(start..end, text, start + text.chars().count());
    }

    /// In place of all of it. Labels that the new text has keep their meaning.
    pub fn set_text(&mut self, text: &str) {
        self.replace(0..self.text().chars().count(), "", 0);
        if text.len() > MAX_OPEN_BYTES {
            self.fold(Content::Text(text.into()));
        } else {
            self.insert(text);
        }
    }

    pub fn paste(&mut self, text: &str) -> Result<()> {
        let limit = MAX_BYTES >> 20;
        ensure!(
            text.len() as u64 <= MAX_BYTES,
            "that paste is over {limit} MiB; let the agent read a file"
        );
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if text.len() > FOLD_BYTES || text.lines().count() > FOLD_LINES {
            self.fold(Content::Text(text));
        } else {
            self.insert(&text);
        }
        Ok(())
    }

    pub fn attach(&mut self, image: Image) {
        self.fold(Content::Image(image));
    }

    /// Opens the paste that is nearest before the cursor, or else the first. False if it is too long for that.
    pub fn unfold(&mut self) -> bool {
        let text = self.text();
        let mut pastes = places(&self.folds, &text);
        pastes.retain(|(_, fold)| matches!(fold.content, Content::Text(_)));
        let before = pastes.iter().rfind(|(range, _)| range.start <= self.cursor());
        if let Some((range, Fold { content: Content::Text(pasted), .. })) =
            before.or(pastes.first())
            && text.len() + pasted.len() <= MAX_OPEN_BYTES
        {
            let (range, pasted) = (range.clone(), pasted.clone());
            self.replace(range.clone(), &pasted, range.start);
            return true;
        }
        false
    }

    pub fn draft(&self) -> Draft {
        Draft { text: self.text(), folds: self.folds.clone() }
    }

    /// Says whether vi had a use for the key.
    pub fn escape(&mut self) -> bool {
        let Some(vi) = &mut self.vi else { return false };
        if std::mem::replace(&mut vi.is_in_normal_mode, true) {
            return vi.cancel();
        }
        let at = self.cursor();
        let line = line_around(&self.letters(), at);
        self.move_to(at.saturating_sub(1).max(line.start), at);
        true
    }

    /// `action` is what the key is bound to.
    pub fn key(&mut self, key: KeyEvent, action: Option<Action>) -> Option<Edge> {
        let is_plain = !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        match (action, key.code) {
            (Some(Action::Up), _) => return self.move_by_row(CursorMove::Up, Edge::Top),
            (Some(Action::Down), _) => return self.move_by_row(CursorMove::Down, Edge::Bottom),
            (Some(Action::Left), _) => self.go(CursorMove::Back),
            (Some(Action::Right), _) => self.go(CursorMove::Forward),
            (Some(Action::WordLeft), _) => self.go(CursorMove::WordBack),
            (Some(Action::WordRight), _) => self.go(CursorMove::WordForward),
            (Some(Action::LineStart), _) => self.go(CursorMove::Head),
            (Some(Action::LineEnd), _) => self.go(CursorMove::End),
            (Some(Action::DeleteBack), _) => self.delete(TextArea::delete_char),
            (Some(Action::DeleteWord), _) => self.delete(TextArea::delete_word),
            (Some(Action::DeleteNextWord), _) => self.delete(TextArea::delete_next_word),
            (Some(Action::DeleteToStart), _) => self.delete(TextArea::delete_line_by_head),
            (Some(Action::DeleteToEnd), _) => self.delete(TextArea::delete_line_by_end),
            (Some(Action::Leave), _) | (None, KeyCode::Delete) => {
                self.delete(TextArea::delete_next_char)
            }
            (Some(Action::Yank), _) => self.insert(&self.area.yank_text()),
            (Some(Action::Undo), _) => self.undo(),
            (Some(Action::Newline), _) | (None, KeyCode::Enter) => self.insert("\n"),
            (None, KeyCode::Char(letter)) if is_plain && self.is_in_normal_mode() => {
                return self.command(letter);
            }
            (None, KeyCode::Char(letter)) if is_plain => self.type_letter(letter),
            _ => {}
        }
        None
    }

    /// As many rows as the text needs, up to the height.
    pub fn picture(&self, placeholder: &str, Size { width, height }: Size) -> Picture {
        let lead = if self.is_in_normal_mode() { ": " } else { LEAD };
        let area = Rect::new(0, 0, (width - LEAD.len()) as u16, height.max(1) as u16);
        let mut buffer = Buffer::empty(area);
        self.area.render(area, &mut buffer);
        let top = usize::from(self.area.scroll_offset().0);
        let start_of = |row: usize| self.area.screen_to_data(top + row, 0);
        let mut rows = Vec::new();
        for (at, cells) in buffer.content.chunks(area.width.into()).enumerate() {
            if at > 0 && start_of(at) == start_of(at - 1) {
                break;
            }
            let mut text = String::new();
            let mut column = 0;
            while let Some(cell) = cells.get(column) {
                text.push_str(cell.symbol());
                column += cell.symbol().width().max(1);
            }
            let lead = match at {
                0 if top == 0 => lead,
                0 => "↑ ",
                _ if at + 1 == height && start_of(height) != start_of(at) => "↓ ",
                _ => "  ",
            };
            let mut row = Row::from(span(Style::Chosen, lead));
            row.extend(self.with_labels(text.trim_end()));
            rows.push(row);
        }
        if self.is_empty() {
            rows[0].push_span(span(Style::Dim, placeholder));
        }
        let cursor = self.area.screen_cursor();
        let cursor = (cursor.row.saturating_sub(top).min(rows.len() - 1), LEAD.len() + cursor.col);
        Picture { rows, cursor: Some(cursor), is_full: false }
    }

    fn with_labels(&self, text: &str) -> Row {
        let letters: Vec<char> = text.chars().collect();
        let mut row = Row::default();
        let mut done = 0;
        for (range, fold) in places(&self.folds, text) {
            row.push_span(String::from_iter(&letters[done..range.start]));
            row.push_span(span(Style::Cyan, &fold.label));
            done = range.end;
        }
        row.push_span(String::from_iter(&letters[done..]));
        row
    }

    /// Its labels are numbered anew.
    fn add(&mut self, Draft { text, folds }: Draft) {
        let letters: Vec<char> = text.chars().collect();
        let mut done = 0;
        for (range, fold) in places(&folds, &text) {
            self.insert(&String::from_iter(&letters[done..range.start]));
            self.fold(fold.content.clone());
            done = range.end;
        }
        match String::from_iter(&letters[done..]) {
            rest if rest.len() > MAX_OPEN_BYTES => self.fold(Content::Text(rest)),
            rest => self.insert(&rest),
        }
    }

    fn fold(&mut self, content: Content) {
        let fold = Fold::new(content, &self.folds);
        let label = fold.label.clone();
        self.folds.push(fold);
        self.insert(&label);
    }

    fn type_letter(&mut self, letter: char) {
        if !self.is_in_word {
            self.remember();
        }
        // In vi, all that is typed in one go is one step.
        self.is_in_word = self.vi.is_some() || !letter.is_whitespace();
        self.area.insert_char(letter);
        self.begun.get_or_insert_with(Instant::now);
    }

    fn command(&mut self, letter: char) -> Option<Edge> {
        let letters = self.letters();
        let at = self.cursor();
        let mut edge = None;
        match self.vi.as_mut()?.key(letter, &letters, at) {
            Effect::Nothing => self.is_in_word = false,
            Effect::Move(to) => self.move_to(to, at),
            Effect::Replace { range, text, cursor } => {
                self.replace(range, &text, cursor);
                self.is_in_word = !self.is_in_normal_mode();
            }
            Effect::Undo => self.undo(),
            Effect::Up => edge = self.move_by_row(CursorMove::Up, Edge::Top),
            Effect::Down => edge = self.move_by_row(CursorMove::Down, Edge::Bottom),
        }
        let at = self.cursor();
        let line = line_around(&self.letters(), at);
        if self.is_in_normal_mode() && at == line.end && at > line.start {
            self.move_to(at - 1, at);
        }
        edge
    }

    fn go(&mut self, motion: CursorMove) {
        let from = self.cursor();
        self.area.move_cursor(motion);
        self.move_to(self.cursor(), from);
    }

    fn move_by_row(&mut self, motion: CursorMove, edge: Edge) -> Option<Edge> {
        let row = self.area.screen_cursor().row;
        self.go(motion);
        (self.area.screen_cursor().row == row).then_some(edge)
    }

    /// The cursor never rests within a label, but passes it in the direction that it came `from`.
    fn move_to(&mut self, mut to: usize, from: usize) {
        let text = self.text();
        for (label, _) in places(&self.folds, &text) {
            if label.start < to && to < label.end {
                to = if to < from { label.start } else { label.end };
            }
        }
        let before: Vec<char> = text.chars().take(to).collect();
        let row = before.iter().filter(|&&letter| letter == '\n').count();
        let column = before.len() - line_around(&before, before.len()).start;
        let [row, column] = [row, column].map(|number| number.try_into().unwrap_or(u16::MAX));
        self.area.move_cursor(CursorMove::Jump(row, column));
        self.is_in_word = false;
    }

    /// The library says which characters go, and [`Self::replace`] widens that to whole labels.
    fn delete(&mut self, deletion: fn(&mut TextArea<'static>) -> bool) {
        let text = self.text();
        let cursor = self.cursor();
        if deletion(&mut self.area) {
            let start = self.cursor();
            let count = text.chars().count() - self.letters().len();
            self.show(&text, cursor);
            self.replace(start..start + count, "", start);
        }
    }

    fn replace(&mut self, mut range: Range<usize>, new: &str, mut cursor: usize) {
        self.remember();
        for (label, _) in places(&self.folds, &self.text()) {
            if label.start < range.end && range.start < label.end {
                range = range.start.min(label.start)..range.end.max(label.end);
                cursor = range.start
                    + if new.is_empty() { 0 } else { cursor.saturating_sub(range.start) };
            }
        }
        let mut letters = self.letters();
        letters.splice(range, new.chars());
        self.show(&String::from_iter(letters), cursor);
    }

    fn undo(&mut self) {
        if let Some((text, cursor)) = self.undos.pop() {
            self.show(&text, cursor);
        }
    }

    fn remember(&mut self) {
        self.undos.drain(..self.undos.len().saturating_sub(MAX_UNDOS - 1));
        self.undos.push((self.text(), self.cursor()));
    }

    fn show(&mut self, text: &str, cursor: usize) {
        let yanked = self.area.yank_text();
        self.area.clear();
        self.area.insert_str(text);
        self.area.set_yank_text(yanked);
        self.move_to(cursor, 0);
        self.begun = if text.is_empty() { None } else { self.begun.or(Some(Instant::now())) };
    }

    fn letters(&self) -> Vec<char> {
        self.text().chars().collect()
    }

    /// How many characters are before it.
    fn cursor(&self) -> usize {
        let at = self.area.cursor();
        self.area.lines()[..at.0].iter().map(|line| line.chars().count() + 1).sum::<usize>() + at.1
    }
}
