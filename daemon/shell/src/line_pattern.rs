//! Patterns for the text of a line, which can name what no single command is, such as a pipe.

use agentd_protocol::text::wildcard;

/// Words and operators that follow each other anywhere in a line. `*` stands for any text.
#[derive(Clone)]
pub struct LinePattern(String);

impl LinePattern {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let words = spaced(text.strip_suffix(":*").unwrap_or(text));
        if words.is_empty() { Err("it has no text") } else { Ok(Self(format!("* {words} *"))) }
    }

    pub fn is_in(&self, line: &str) -> bool {
        wildcard(&self.0, &format!(" {} ", spaced(line)))
    }
}

/// With no quotes, and one space between any two words or operators.
fn spaced(text: &str) -> String {
    let mut apart = String::new();
    for character in text.chars() {
        match character {
            '"' | '\'' => {}
            '|' | '&' | ';' | '<' | '>' | '(' | ')' | '`' => apart.extend([' ', character, ' ']),
            _ => apart.push(character),
        }
    }
    apart.split_whitespace().collect::<Vec<_>>().join(" ")
}
