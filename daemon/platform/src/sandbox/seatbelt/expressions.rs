//! Paths and names as Seatbelt's regular expressions. Those match bytes, always mind case, and know
//! only the plainest syntax.

use std::{collections::BTreeSet, path::Path};

use unicode_normalization::UnicodeNormalization;

/// After a path, it takes in all that is below.
pub const AND_BELOW: &str = "(/|$)";
pub const ANY_FOLDERS: &str = "(/[^/]+)*";
const BEYOND_ASCII: &str = "[^ -~]+";
/// Each is what some character beyond ASCII folds to, such as `ﬁ`, `ß`, `ſ` or the kelvin sign.
const FOLDED_TO: [&str; 9] = ["ffi", "ffl", "ff", "fi", "fl", "ss", "st", "s", "k"];

/// From the start. The root is empty, so that a slash can follow.
pub fn folder(path: &Path) -> String {
    format!("^{}", literal(path.to_string_lossy().trim_end_matches('/')))
}

/// A name in which `*` stands for anything.
pub fn wildcard(name: &str, ignores_case: bool) -> String {
    let pieces: Vec<_> = name.split('*').map(|piece| self::name(piece, ignores_case)).collect();
    pieces.join("[^/]*")
}

pub fn name(name: &str, ignores_case: bool) -> String {
    if ignores_case { in_any_spelling(&name.nfc().collect::<String>()) } else { literal(name) }
}

fn literal(text: &str) -> String {
    let mut expression = String::new();
    for letter in text.chars() {
        if r"\.+*?()|[]{}^$".contains(letter) {
            expression.push('\\');
        }
        expression.push(letter);
    }
    expression
}

/// It may match a little more than the volume takes for the same name.
fn in_any_spelling(name: &str) -> String {
    let mut expression = String::new();
    let mut rest = name;
    while let Some(letter) = rest.chars().next() {
        let starts_with =
            |run: &str| rest.get(..run.len()).is_some_and(|it| it.eq_ignore_ascii_case(run));
        if let Some(run) = FOLDED_TO.into_iter().find(|run| starts_with(run)) {
            // Any of its letters may be part of such a character, and then has no bytes of its own.
            for (at, letter) in run.chars().enumerate() {
                let optional = if at == 0 { "" } else { "?" };
                expression += &format!("({}|{BEYOND_ASCII}){optional}", in_any_case(letter));
            }
            rest = &rest[run.len()..];
        } else {
            expression += &in_any_case(letter);
            rest = &rest[letter.len_utf8()..];
        }
    }
    expression
}

/// Composed or not.
fn in_any_case(letter: char) -> String {
    if letter.is_ascii_alphabetic() {
        return format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase());
    }
    let mut forms = BTreeSet::new();
    for cased in
        [letter.to_string(), letter.to_lowercase().collect(), letter.to_uppercase().collect()]
    {
        forms.insert(literal(&cased.nfd().collect::<String>()));
        forms.insert(literal(&cased));
    }
    match &Vec::from_iter(forms)[..] {
        [only] => only.clone(),
        several => format!("({})", several.join("|")),
    }
}
