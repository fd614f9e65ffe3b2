//! One argument of a command, of which parts may be unknown.

use std::{fmt, path::Path};

use agentd_protocol::text::shell_quoted;

/// Stands for text that is known only when the line runs. No real argument can hold it.
pub(crate) const HOLE: char = '\0';

/// One argument, with quotes removed.
#[derive(Clone, Default, PartialEq)]
pub struct Word {
    pub(crate) text: String,
    pub(crate) is_glob: bool,
}

impl Word {
    pub fn known(&self) -> Option<&str> {
        (!self.text.contains(HOLE)).then_some(&self.text)
    }

    pub(crate) fn hole() -> Self {
        HOLE.to_string().into()
    }

    /// Whether it could turn out to be anything, an option too.
    pub(crate) fn is_open(&self) -> bool {
        self.text.trim_start_matches('-').starts_with(HOLE)
            || self.text.starts_with('-') && !self.text.contains('=') && self.text.contains(HOLE)
    }

    pub(crate) fn with_text(&self, text: &str) -> Self {
        Self { text: text.into(), is_glob: self.is_glob }
    }
}

impl<T: AsRef<Path>> From<T> for Word {
    fn from(text: T) -> Self {
        Self { text: text.as_ref().to_string_lossy().into(), is_glob: false }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let text = self.text.replace(HOLE, "…");
        let is_special = |c: char| {
            c.is_whitespace() || "'\"\\;&|<>()".contains(c) || !self.is_glob && "*?".contains(c)
        };
        if text.is_empty() || text.contains(is_special) {
            out.write_str(&shell_quoted(&text))
        } else {
            out.write_str(&text)
        }
    }
}

/// The program's own name, however it was reached.
pub(crate) fn program_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(crate) fn joined(words: &[Word]) -> Word {
    words.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ").into()
}
