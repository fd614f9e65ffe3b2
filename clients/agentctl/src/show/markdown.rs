//! Markdown for a terminal, as it streams. What is written is never taken back, so it works a line
//! at a time, and a long line a row at a time.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui_core::{
    style::{Color, Modifier, Style},
    text::Span,
};
use unicode_width::UnicodeWidthStr;

use super::{code::Highlighter, rows::Row};
use crate::terminal::visible;

/// A line whose markup is still open at this length is written as it is.
const MAX_LINE_BYTES: usize = 8 * 1024;
const MAX_TABLE_ROWS: usize = 200;
const MAX_COLUMNS: usize = 100;
const MAX_INDENT: usize = 20;
const BOLD: Style = Style::new().add_modifier(Modifier::BOLD);
const DIM: Style = Style::new().add_modifier(Modifier::DIM);
const ITALIC: Style = Style::new().add_modifier(Modifier::ITALIC);
const STRUCK: Style = Style::new().add_modifier(Modifier::CROSSED_OUT);
const CYAN: Style = Style::new().fg(Color::Cyan);

pub struct Markdown {
    is_coloured: bool,
    /// For all of it, as with thinking.
    is_dim: bool,
    /// The terminal's width.
    pub columns: usize,
    line: String,
    /// How many of that line's words have been written.
    written: usize,
    /// Its length when that was last looked at.
    looked_at: usize,
    /// The one that opened the code block.
    fence: Option<String>,
    highlighter: Highlighter,
    table: Vec<String>,
}

/// Text with no space in it, unless that is within code.
type Word = Row;

impl Markdown {
    pub fn new(is_coloured: bool, is_dim: bool, columns: usize) -> Self {
        Self {
            is_coloured,
            is_dim,
            columns,
            line: String::new(),
            written: 0,
            looked_at: 0,
            fence: None,
            highlighter: Highlighter::default(),
            table: Vec::new(),
        }
    }

    /// Returns the rows that are now certain.
    pub fn push(&mut self, text: &str) -> Vec<Row> {
        let mut out = Vec::new();
        for piece in text.split_inclusive('\n') {
            self.line.push_str(piece);
            if piece.ends_with('\n')
                || self.line.len() > MAX_LINE_BYTES && self.fence.is_none() && piece.contains(' ')
            {
                self.end_line(&mut out);
            }
        }
        let text = block(&self.line, self.is_coloured).2;
        let is_prose = self.fence.is_none()
            && self.table.is_empty()
            && !text.starts_with(['|', '~'])
            && !text.starts_with("```")
            && !is_verbatim(&self.line);
        let is_closed = ["`", "**"].iter().all(|mark| text.matches(mark).count().is_multiple_of(2))
            && text.rfind('[') <= text.rfind(']')
            && text.rfind("](") <= text.rfind(')');
        if is_prose && is_closed && self.line.len() >= self.looked_at + 20 {
            self.looked_at = self.line.len();
            self.prose(&visible(&self.line), false, &mut out);
        }
        out
    }

    /// The rest, as it would read if the text ended here.
    pub fn pending(&self) -> Vec<Row> {
        let rest = Self {
            line: self.line.clone(),
            fence: self.fence.clone(),
            highlighter: Highlighter::default(),
            table: self.table.clone(),
            ..*self
        };
        rest.finish()
    }

    pub fn finish(mut self) -> Vec<Row> {
        let mut out = Vec::new();
        if !self.line.is_empty() {
            self.end_line(&mut out);
        }
        self.end_table(&mut out);
        out
    }

    fn end_line(&mut self, out: &mut Vec<Row>) {
        let line = visible(std::mem::take(&mut self.line).trim_end_matches(['\r', '\n']));
        // A fence may open on the line of a list's item.
        let bare = if self.fence.is_some() {
            line.trim_start_matches([' ', '>']).trim()
        } else {
            block(&line, false).2.trim_end()
        };
        let marks =
            ['`', '~'].map(|mark| &bare[..bare.len() - bare.trim_start_matches(mark).len()]);
        let fence =
            marks.into_iter().find(|marks| marks.len() >= 3 && !bare[marks.len()..].contains('`'));
        if self.fence.is_none()
            && line.trim_start().starts_with('|')
            && self.table.len() < MAX_TABLE_ROWS
        {
            return self.table.push(line);
        }
        self.end_table(out);
        match (&self.fence, fence) {
            (Some(open), Some(close)) if close.starts_with(&**open) && close == bare => {
                self.fence = None;
                self.rule(&line, out);
            }
            // With no margin, so that it can be copied as it is.
            (Some(_), _) => match self.highlighter.line(&line) {
                Some(spans) => out.push(spans.into()),
                None => out.push(self.paint(&line, &[]).into()),
            },
            (None, Some(open)) => {
                let language = bare[open.len()..].split([' ', ',']).find(|word| !word.is_empty());
                let is_coloured = self.is_coloured && !self.is_dim;
                self.highlighter =
                    Highlighter::for_language(language.unwrap_or_default(), is_coloured);
                self.fence = Some(open.into());
                self.rule(&line, out);
            }
            (None, None)
                if line.len() >= 3
                    && ['-', '*', '_'].iter().any(|&mark| line.chars().all(|c| c == mark)) =>
            {
                self.rule(&"─".repeat(self.width().min(40)), out)
            }
            (None, None) if is_verbatim(&line) => out.push(self.paint(&line, &[]).into()),
            (None, None) => self.prose(&line, true, out),
        }
        (self.written, self.looked_at) = (0, 0);
    }

    fn rule(&self, line: &str, out: &mut Vec<Row>) {
        out.push(self.paint(line, &[DIM]).into());
    }

    /// Writes the rows that are full, and the last one too if the line `is_whole`.
    fn prose(&mut self, line: &str, is_whole: bool, out: &mut Vec<Row>) {
        let (margin, hanging, text, is_heading) = block(line, self.is_coloured);
        let words = self.words(text, is_heading);
        // The last word may still grow, or turn out to be markup.
        let words = words
            .get(self.written..words.len().saturating_sub(usize::from(!is_whole)))
            .unwrap_or_default();
        let room = self.width().saturating_sub(margin.width());
        let mut row = Vec::new();
        let mut used = 0;
        for word in words.iter().map(Some).chain(is_whole.then_some(None)) {
            let is_full = word.is_none_or(|word| !row.is_empty() && used + word.width() > room);
            if is_full && (self.written == 0 || !row.is_empty()) {
                let lead = if self.written == 0 { &margin } else { &hanging };
                let mut whole = Row::from(self.paint(lead, &[]));
                whole.extend(spaced(&row));
                out.push(whole);
                self.written += row.len();
                used = 0;
                row.clear();
            }
            if let Some(word) = word {
                used += word.width() + 1;
                row.push(word.clone());
            }
        }
    }

    fn words(&self, text: &str, is_heading: bool) -> Vec<Word> {
        let mut words = vec![Word::default()];
        let mut styles = Vec::from_iter(is_heading.then_some(BOLD));
        let mut targets = Vec::new();
        let mut add = |text: &str, styles: &[Style], is_code: bool| {
            for (at, part) in text.split(|c| matches!(c, ' ' | '\t') && !is_code).enumerate() {
                if at > 0 {
                    words.push(Word::default());
                }
                if let Some(word) = words.last_mut() {
                    word.push_span(self.paint(part, styles));
                }
            }
        };
        // The word in front keeps the rest from being read as a block.
        let text = format!("x {text}");
        for (event, range) in
            Parser::new_ext(&text, Options::ENABLE_STRIKETHROUGH).into_offset_iter()
        {
            match event {
                // An entity may stand for a control character.
                Event::Text(text) | Event::InlineHtml(text) => {
                    add(&visible(&text.replace('\n', " ")), &styles, false)
                }
                Event::Code(code) if self.is_coloured => {
                    add(&code, &[&styles[..], &[CYAN]].concat(), true)
                }
                Event::Code(_) => add(&text[range], &styles, true),
                Event::Start(Tag::Strong) | Event::End(TagEnd::Strong)
                    if is_literal(&text, &range) =>
                {
                    add(&text[range][..2], &styles, false)
                }
                Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis)
                    if is_literal(&text, &range) =>
                {
                    add(&text[range][..1], &styles, false)
                }
                Event::Start(Tag::Strong) => styles.push(BOLD),
                Event::Start(Tag::Emphasis) => styles.push(ITALIC),
                Event::Start(Tag::Strikethrough) => styles.push(STRUCK),
                Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough) => {
                    styles.truncate(styles.len().saturating_sub(1))
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    let is_autolink = text[range].starts_with('<');
                    targets.push(if is_autolink { None } else { Some(dest_url) })
                }
                Event::End(TagEnd::Link | TagEnd::Image) => {
                    if let Some(target) = targets.pop().flatten() {
                        add(&format!(" ({})", visible(&target)), &[DIM], false);
                    }
                }
                _ => {}
            }
        }
        words.into_iter().skip(1).filter(|word| word.width() > 0).collect()
    }

    fn end_table(&mut self, out: &mut Vec<Row>) {
        let lines = std::mem::take(&mut self.table);
        let is_ruler =
            |line: &String| line.contains('-') && line.chars().all(|c| "|-: ".contains(c));
        if !lines.get(1).is_some_and(is_ruler) || lines[0].matches('|').count() < 2 {
            for line in &lines {
                out.push(self.paint(line, &[]).into());
            }
            return;
        }
        let cells = |(at, line): (usize, &String)| -> Vec<Word> {
            let line = line.trim().replace("\\|", "\0");
            let inner = line[1..].strip_suffix('|').unwrap_or(&line[1..]);
            let cell = |text: &str| spaced(&self.words(&text.replace('\0', "|"), at == 0));
            inner.split('|').map(cell).collect()
        };
        let rows: Vec<_> = lines.iter().enumerate().filter(|(at, _)| *at != 1).map(cells).collect();
        let widest = |column: usize| {
            rows.iter().filter_map(|row| Some(row.get(column)?.width())).max().unwrap_or(0)
        };
        let widths: Vec<_> =
            (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(widest).collect();
        let fits = widths.iter().map(|width| width + 3).sum::<usize>() <= self.columns;
        for cells in &rows {
            let mut row = Row::default();
            for (at, (cell, width)) in cells.iter().zip(&widths).enumerate() {
                row.extend(cell.clone());
                if at + 1 < cells.len() {
                    row.push_span(" ".repeat(if fits { width - cell.width() } else { 0 }));
                    row.push_span(self.paint(" │ ", &[DIM]));
                }
            }
            out.push(row);
        }
    }

    fn paint(&self, text: &str, styles: &[Style]) -> Span<'static> {
        let base = if self.is_dim { DIM } else { Style::new() };
        Span::styled(text.to_owned(), styles.iter().fold(base, |all, style| all.patch(*style)))
    }

    fn width(&self) -> usize {
        self.columns.min(MAX_COLUMNS)
    }
}

fn spaced(words: &[Word]) -> Row {
    let mut row = Row::default();
    for (at, word) in words.iter().enumerate() {
        if at > 0 {
            row.push_span(" ");
        }
        row.extend(word.clone());
    }
    row
}

/// What goes in front of a line's first row and of its others, its text, and whether it is a heading.
fn block(line: &str, is_coloured: bool) -> (String, String, &str, bool) {
    let text = line.trim_start();
    let indent = " ".repeat((line.len() - text.len()).min(MAX_INDENT));
    let (mark, rest) = text.split_once(' ').unwrap_or((text, ""));
    let is_number =
        mark.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u16>().is_ok());
    match mark {
        "-" | "*" | "+" => (format!("{indent}• "), format!("{indent}  "), rest, false),
        ">" => (format!("{indent}│ "), format!("{indent}│ "), rest, false),
        _ if is_number => {
            (format!("{indent}{mark} "), " ".repeat(indent.len() + mark.len() + 1), rest, false)
        }
        _ if is_coloured
            && (1..=6).contains(&mark.len())
            && mark.bytes().all(|byte| byte == b'#') =>
        {
            (String::new(), String::new(), rest, true)
        }
        _ => (indent.clone(), indent, text, false),
    }
}

/// Indented code, or the output of a program.
fn is_verbatim(line: &str) -> bool {
    (line.starts_with("    ") || line.starts_with('\t')) && block(line, false).0.trim().is_empty()
}

/// Markdown would have emphasis in `2*3*4`, `src/*.rs,lib/*.rs` and `__init__.py`.
fn is_literal(text: &str, emphasis: &Range<usize>) -> bool {
    let (before, whole) = (&text[..emphasis.start], &text[emphasis.clone()]);
    before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/')
        || whole.starts_with("__") && !whole.contains(' ')
}
