//! The text that stands in for a secret.

use std::ops::Range;

use memchr::memmem;

/// For a provider's key, which has no name of its own.
pub const PLAIN: &str = "[redacted]";
const OPENING: &str = "[redacted:";
const MAX_NAME_BYTES: usize = 64;

pub(crate) fn of(name: Option<&str>) -> String {
    match name {
        Some(name) => format!("{OPENING}{name}]"),
        None => PLAIN.into(),
    }
}

/// Each placeholder in a text that has a name.
pub fn named_in(text: &str) -> impl Iterator<Item = &str> {
    places_in(text.as_bytes()).map(|place| &text[place]).filter(|found| *found != PLAIN)
}

/// Of those with a name, and of the plain one.
pub(crate) fn places_in(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let named = memmem::find_iter(text, OPENING).filter_map(|start| {
        let rest = &text[start + OPENING.len()..];
        let length = rest.iter().take(MAX_NAME_BYTES).take_while(|&&it| is_in_name(it)).count();
        let is_closed = length > 0 && rest[length..].starts_with(b"]");
        is_closed.then_some(start..start + OPENING.len() + length + 1)
    });
    named.chain(memmem::find_iter(text, PLAIN).map(|start| start..start + PLAIN.len()))
}

/// A name as a placeholder may have it.
pub(crate) fn name_from(text: &str) -> String {
    let last =
        text.rsplit(|it: char| !it.is_ascii() || !is_in_name(it as u8)).next().unwrap_or_default();
    if last.is_empty() { "secret".into() } else { last[..last.len().min(MAX_NAME_BYTES)].into() }
}

pub(crate) fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}
