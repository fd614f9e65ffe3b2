//! Highlighting code a line at a time. The grammars are loaded when the first line needs them.

use std::{path::Path, sync::LazyLock};

use ratatui_core::{
    style::{Color, Style},
    text::Span,
};
use syntect::{
    easy::HighlightLines,
    highlighting::{self, Theme},
    parsing::SyntaxSet,
};
use two_face::theme::EmbeddedThemeName;

/// A longer line, as of a minified file, would hold the screen up.
const MAX_LINE_BYTES: usize = 500;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
static THEME: LazyLock<Theme> =
    LazyLock::new(|| two_face::theme::extra().get(EmbeddedThemeName::Ansi).clone());

/// The default highlights nothing.
#[derive(Default)]
pub struct Highlighter(Option<HighlightLines<'static>>);

impl Highlighter {
    /// By a name such as `rust`, or an extension such as `rs`.
    pub fn for_language(name: &str, is_coloured: bool) -> Self {
        if !is_coloured || matches!(name, "" | "txt" | "text") {
            return Self(None);
        }
        let grammar = GRAMMARS.find_syntax_by_token(name);
        Self(grammar.map(|grammar| HighlightLines::new(grammar, &THEME)))
    }

    pub fn for_file(path: &str, is_coloured: bool) -> Self {
        let path = Path::new(path);
        let name = path.extension().or(path.file_name()).unwrap_or_default();
        Self::for_language(&name.to_string_lossy(), is_coloured)
    }

    /// `None` if the line is not highlighted.
    pub fn line(&mut self, text: &str) -> Option<Vec<Span<'static>>> {
        if text.len() > MAX_LINE_BYTES {
            return None;
        }
        let line = format!("{text}\n");
        let pieces = self.0.as_mut()?.highlight_line(&line, &GRAMMARS).ok()?;
        let span = |(style, piece): (highlighting::Style, &str)| {
            Span::styled(piece.trim_end_matches('\n').to_owned(), in_palette(style.foreground))
        };
        Some(pieces.into_iter().map(span).collect())
    }
}

/// The theme marks a number of the terminal's palette by an alpha of 0.
fn in_palette(colour: highlighting::Color) -> Style {
    if colour.a == 0 { Style::new().fg(Color::Indexed(colour.r)) } else { Style::new() }
}
