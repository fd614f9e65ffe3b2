//! JSON as other programs really write it. Knows no particular message.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};

/// Replaces each `\uXXXX` escape that is half of a surrogate pair with `\ufffd`.
///
/// JavaScript writes these when a string is cut inside an emoji, and a Rust string cannot hold
/// them. The length never changes, so offsets into the input stay valid.
pub fn repair_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    let unit_at = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut repaired = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        at += match unit_at(at) {
            Some(0xd800..=0xdbff) if matches!(unit_at(at + 6), Some(0xdc00..=0xdfff)) => 12,
            Some(0xd800..=0xdfff) => {
                repaired.to_mut()[at..at + 6].copy_from_slice(b"\\ufffd");
                6
            }
            _ => 2,
        };
    }
    repaired
}

/// Encodes one of our own types. None has a map with non-string keys, the only way this can fail.
pub fn encode(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our types have string keys only")
}

/// As [`encode`], to a tree.
pub fn to_value(value: &impl serde::Serialize) -> serde_json::Value {
    serde_json::to_value(value).expect("our types have string keys only")
}

/// For `deserialize_with`: `null` reads as the type's default.
pub fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// For `skip_serializing_if`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Lays `upper` over `lower`: objects merge key by key, and anything else is replaced.
pub fn merge(lower: &mut serde_json::Value, upper: serde_json::Value) {
    use serde_json::Value::{Null, Object};
    match (lower, upper) {
        (Object(lower), Object(upper)) => {
            for (key, value) in upper {
                merge(lower.entry(key).or_insert(Null), value);
            }
        }
        (lower, upper) => *lower = upper,
    }
}

/// For `deserialize_with`: tells a member that is `null` from one that is absent.
pub(crate) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    value: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}
