//! The text that stands in for a secret.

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
    text.match_indices(OPENING).filter_map(|(start, _)| {
        let rest = &text[start + OPENING.len()..];
        let length = rest.bytes().take(MAX_NAME_BYTES).take_while(|&byte| is_in_name(byte)).count();
        let is_closed = length > 0 && rest[length..].starts_with(']');
        is_closed.then(|| &text[start..=start + OPENING.len() + length])
    })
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
