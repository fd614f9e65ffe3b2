//! A list that typing narrows and arrows walk, as menus and pickers have it.

use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{AtomKind, CaseMatching, Normalization, Pattern},
};
use unicode_width::UnicodeWidthStr;

use super::screen::Size;
use crate::show::{Row, Style, padded, row, span};

#[derive(Clone, Default)]
pub struct Item {
    pub label: String,
    pub detail: String,
}

#[derive(Default)]
pub struct List {
    pub items: Vec<Item>,
    /// The places of those that fit, the best first.
    fitting: Vec<usize>,
    /// A place in `fitting`.
    cursor: usize,
    /// Each item is shown with its number, and that number finds it.
    is_numbered: bool,
}

impl Item {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into() }
    }
}

impl List {
    pub fn new(items: Vec<Item>, is_numbered: bool) -> Self {
        Self { fitting: (0..items.len()).collect(), items, cursor: 0, is_numbered }
    }

    /// Keeps the items in which `text_of` has each word's letters in order.
    pub fn search(&mut self, words: &str, text_of: impl Fn(&Item) -> String) {
        let pattern =
            Pattern::new(words, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let mut matcher = Matcher::new(Config::DEFAULT);
        let mut letters = Vec::new();
        let mut scored = Vec::new();
        for (at, item) in self.items.iter().enumerate() {
            if let Some(score) =
                pattern.score(Utf32Str::new(&text_of(item), &mut letters), &mut matcher)
            {
                scored.push((
                    !item.label.eq_ignore_ascii_case(words),
                    std::cmp::Reverse(score),
                    at,
                ));
            }
        }
        scored.sort_unstable();
        self.keep(scored.into_iter().map(|(.., at)| at).collect(), words);
    }

    /// Keeps the items that start so.
    pub fn narrow(&mut self, start: &str) {
        let start = start.trim().to_lowercase();
        let fits = |at: &usize| self.items[*at].label.to_lowercase().starts_with(&start);
        self.keep((0..self.items.len()).filter(fits).collect(), &start);
    }

    pub fn is_empty(&self) -> bool {
        self.fitting.is_empty()
    }

    /// A place in `items`.
    pub fn chosen(&self) -> Option<usize> {
        self.fitting.get(self.cursor).copied()
    }

    pub fn choose(&mut self, at: usize) {
        self.cursor = self.fitting.iter().position(|&fitting| fitting == at).unwrap_or(0);
    }

    /// A single step goes round at the ends.
    pub fn step(&mut self, by: isize) {
        let count = self.fitting.len().max(1) as isize;
        let to = self.cursor as isize + by;
        self.cursor =
            if by.abs() == 1 { to.rem_euclid(count) } else { to.clamp(0, count - 1) } as usize;
    }

    pub fn rows(&self, Size { width, height }: Size) -> Vec<Row> {
        let shown =
            if self.fitting.len() > height { height.saturating_sub(1).max(1) } else { height };
        let first =
            self.cursor.saturating_sub(shown / 2).min(self.fitting.len().saturating_sub(shown));
        let widest = self.fitting.iter().map(|&at| self.items[at].label.width()).max();
        let has_details = self.items.iter().any(|item| !item.detail.is_empty());
        let column = widest.unwrap_or(0).min(if has_details { width * 3 / 5 } else { width });
        let digits = self.items.len().to_string().len();
        let mut rows = Vec::new();
        for (place, &at) in self.fitting.iter().enumerate().skip(first).take(shown) {
            let Item { label, detail } = &self.items[at];
            let (mark, style) =
                if place == self.cursor { ("› ", Style::Chosen) } else { ("  ", Style::Normal) };
            let mut line = row(style, mark);
            if self.is_numbered {
                line.push_span(span(Style::Dim, format!("{:>digits$}  ", at + 1)));
            }
            if detail.is_empty() {
                line.push_span(span(style, label));
            } else {
                line.extend(padded(&row(style, label), column));
                line.push_span(span(Style::Dim, format!("  {detail}")));
            }
            rows.push(line);
        }
        if self.fitting.len() > shown {
            rows.push(row(Style::Dim, format!("  {} of {}", self.cursor + 1, self.fitting.len())));
        }
        rows
    }

    fn keep(&mut self, fitting: Vec<usize>, typed: &str) {
        self.fitting = fitting;
        self.cursor = 0;
        if let Ok(number) = typed.trim().parse::<usize>()
            && self.is_numbered
            && (1..=self.items.len()).contains(&number)
        {
            self.fitting.retain(|&at| at != number - 1);
            self.fitting.insert(0, number - 1);
        }
    }
}
