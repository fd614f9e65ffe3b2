//! Patterns for the text of a line, which can name what no single command is, such as a pipe.

use agentd_protocol::text::wildcard;

/// Stands for white space between quotes, which parts no words.
const QUOTED_SPACE: char = '\u{1}';

/// Words and operators that follow each other anywhere in a line. `*` stands for any text.
#[derive(Clone)]
pub struct LinePattern(Vec<String>);

impl LinePattern {
    /// With `:*` at the end, a last word that is a path may go on.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let stem = text.strip_suffix(":*");
        let words = tokens(stem.unwrap_or(text));
        let last = words.last().ok_or("it has no text")?;
        let endings = match stem {
            None => &[""][..],
            Some(_) if last.contains('/') => &["*"],
            Some(_) => &["", "/*"],
        };
        let words = words.join(" ");
        Ok(Self(endings.iter().map(|ending| format!("* {words}{ending} *")).collect()))
    }

    pub fn is_in(&self, line: &str) -> bool {
        let line = format!(" {} ", tokens(line).join(" "));
        self.0.iter().any(|pattern| wildcard(pattern, &line))
    }
}

/// The words without their quotes, and the operators.
fn tokens(text: &str) -> Vec<String> {
    let is_in_operator = |character: char| "|&<>".contains(character);
    let mut apart = String::new();
    let mut quote = None;
    let mut previous = ' ';
    for character in text.replace("\\\n", "").chars() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some(_), _) if character.is_whitespace() => apart.push(QUOTED_SPACE),
            (Some(_), _) => apart.push(character),
            (None, '"' | '\'') if previous != '\\' => {
                if is_in_operator(previous) {
                    apart.push(' ');
                }
                quote = Some(character);
            }
            (None, ';' | '(' | ')' | '`') => apart.extend([' ', character, ' ']),
            (None, _) if is_in_operator(character) != is_in_operator(previous) => {
                apart.extend([' ', character]);
            }
            (None, _) => apart.push(character),
        }
        previous = character;
    }
    apart.split_whitespace().map(String::from).collect()
}
