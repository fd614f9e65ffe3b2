//! Holds a call to the parameters that its tool declares. Knows no particular tool.

use serde_json::Value;

use crate::{Object, text::clip};

/// How much of the unknown names is quoted back.
const MAX_QUOTED_BYTES: usize = 200;

/// Refuses arguments that the `properties` of a JSON Schema do not name, at any depth. One that is
/// null asks for nothing, and passes.
pub fn refuse_unknown(properties: &Value, arguments: &Object) -> Result<(), String> {
    check_object(properties, arguments, "")
}

/// `place` is the way to a nested object, as in `edits[0]`.
fn check_object(properties: &Value, given: &Object, place: &str) -> Result<(), String> {
    let Some(known) = properties.as_object() else { return Ok(()) };
    let prefix = if place.is_empty() { String::new() } else { format!("{place}.") };
    let mut unknown = Vec::new();
    for (name, value) in given {
        match known.get(name) {
            Some(schema) => check_value(schema, value, &format!("{prefix}{name}"))?,
            None if value.is_null() => {}
            None => unknown.push(format!("`{prefix}{name}`")),
        }
    }
    if unknown.is_empty() {
        return Ok(());
    }
    let taker = if place.is_empty() { "It" } else { place };
    let names: Vec<_> = known.keys().map(String::as_str).collect();
    Err(format!(
        "unknown argument {}, so nothing was done. {taker} takes only: {}.",
        clip(&unknown.join(", "), MAX_QUOTED_BYTES),
        names.join(", ")
    ))
}

fn check_value(schema: &Value, value: &Value, place: &str) -> Result<(), String> {
    if let Some(members) = value.as_object() {
        return check_object(&schema["properties"], members, place);
    }
    for (number, item) in value.as_array().into_iter().flatten().enumerate() {
        check_value(&schema["items"], item, &format!("{place}[{number}]"))?;
    }
    Ok(())
}
