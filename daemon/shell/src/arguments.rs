//! A command's arguments as the program would read them, whatever their order and grouping.

use std::{collections::HashMap, sync::LazyLock};

use crate::Word;

/// For each program, the options that take a value. `>` marks one whose value is a path that is
/// written, and `$` one whose value is a command line.
static OPTIONS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let rows = include_str!("options.txt").lines().filter_map(|line| line.split_once(':'));
    rows.flat_map(|(names, text)| names.split(", ").map(|name| (name, text.trim()))).collect()
});

pub(crate) struct Arguments {
    program: String,
    /// As `-f` or `--force`, each with its value if it has one.
    options: Vec<(String, Option<Word>)>,
    operands: Vec<Word>,
    /// The operands that come straight after an option, and so may be its value.
    doubtful: Vec<usize>,
}

impl Arguments {
    pub fn parse(program: &str, words: &[Word]) -> Self {
        Self::read(program, words, false)
    }

    /// For a program whose options end at its first operand, as a wrapper's do.
    pub fn leading(program: &str, words: &[Word]) -> Self {
        Self::read(program, words, true)
    }

    /// Whether it has any of these options. A long one may be cut short, as most programs allow.
    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(given, _)| is_among(given, names))
    }

    pub fn values(&self, names: &str) -> Vec<Word> {
        let given = self.options.iter().filter(|(given, _)| is_among(given, names));
        given.filter_map(|(_, value)| value.clone()).collect()
    }

    /// The values of the options that have this mark in the table.
    pub fn marked(&self, mark: char) -> Vec<Word> {
        let names = valued_options(&self.program).split(' ');
        names
            .filter_map(|name| name.strip_prefix(mark))
            .flat_map(|name| self.values(name))
            .collect()
    }

    pub fn options(&self) -> &[(String, Option<Word>)] {
        &self.options
    }

    pub fn operands(&self) -> &[Word] {
        &self.operands
    }

    pub fn may_be_value(&self, operand: usize) -> bool {
        self.doubtful.contains(&operand)
    }

    fn read(program: &str, words: &[Word], stops: bool) -> Self {
        let valued = valued_options(program).replace(['>', '$'], "");
        let is_valued = |name: &str| valued.split(' ').any(|known| known == name);
        let mut found = Self {
            program: program.into(),
            options: Vec::new(),
            operands: Vec::new(),
            doubtful: Vec::new(),
        };
        let mut words = words.iter();
        let mut follows_option = false;
        while let Some(word) = words.next() {
            let text = &*word.text;
            if text == "--" {
                found.options.push((text.into(), None));
                break;
            }
            if !text.starts_with('-') || text == "-" || word.is_open() {
                if follows_option {
                    found.doubtful.push(found.operands.len());
                }
                found.operands.push(word.clone());
                if stops {
                    break;
                } else {
                    follows_option = false
                }
                continue;
            }
            // These have long options with one dash.
            if text.starts_with("--") || listed("find terraform tofu", program) || is_valued(text) {
                let (name, value) = text
                    .split_once('=')
                    .map_or((text, None), |(name, value)| (name, Some(word.with_text(value))));
                found.options.push((
                    name.into(),
                    value.or_else(|| is_valued(name).then(|| words.next())?.cloned()),
                ));
            } else {
                for (at, letter) in text.char_indices().skip(1) {
                    let name = format!("-{letter}");
                    let rest = &text[at + letter.len_utf8()..];
                    let takes = is_valued(&name);
                    let attached = (takes && !rest.is_empty()).then(|| word.with_text(rest));
                    found
                        .options
                        .push((name, attached.or_else(|| takes.then(|| words.next())?.cloned())));
                    if takes {
                        break;
                    }
                }
            }
            follows_option = found.options.last().is_some_and(|(_, value)| value.is_none());
        }
        found.operands.extend(words.cloned());
        found
    }
}

fn valued_options(program: &str) -> &'static str {
    OPTIONS.get(program).copied().unwrap_or_default()
}

/// Whether a list that is parted by spaces has a word.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

fn is_among(given: &str, names: &str) -> bool {
    let is_long = given.len() > 2 && given.starts_with("--");
    names.split(' ').any(|name| name == given || is_long && name.starts_with(given))
}
