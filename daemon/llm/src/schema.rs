//! A tool's parameters in the shape that providers insist on: a plain object at the root.

use std::borrow::Cow;

use agentd_protocol::{Object, socket::digest, text::clip};
use serde_json::{Value, json};

const MAX_NAME_BYTES: usize = 64;
const MAX_QUOTED_BYTES: usize = 2000;
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Alternatives at the root become one object with the properties of all. The tool still checks
/// the arguments that it gets.
pub(crate) fn plain_object(schema: &Value) -> Cow<'_, Value> {
    let is_plain = schema["type"] == "object"
        && schema["properties"].is_object()
        && COMBINATORS.iter().all(|word| schema.get(word).is_none());
    if is_plain {
        return Cow::Borrowed(schema);
    }
    let mut root = schema.as_object().cloned().unwrap_or_default();
    let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
    let mut required = schema["required"].as_array().cloned().unwrap_or_default();
    for word in COMBINATORS {
        root.shift_remove(word);
        for branch in schema[word].as_array().into_iter().flatten() {
            let referred =
                branch["$ref"].as_str().and_then(|to| schema.pointer(to.strip_prefix('#')?));
            let branch = referred.unwrap_or(branch);
            for (name, new) in branch["properties"].as_object().into_iter().flatten() {
                let known = properties.entry(name).or_insert_with(|| new.clone());
                if known != new {
                    *known = json!({ "anyOf": [known, new] });
                }
            }
            for name in branch["required"].as_array().into_iter().flatten() {
                if word == "allOf" && !required.contains(name) {
                    required.push(name.clone());
                }
            }
        }
    }
    root.insert("type".into(), "object".into());
    root.insert("properties".into(), properties.into());
    if !required.is_empty() {
        root.insert("required".into(), required.into());
    }
    Cow::Owned(root.into())
}

/// In words that every server takes. Anything but a scalar or a list of them is asked for as JSON in
/// a string, and its tool reads that back by the real schema.
pub(crate) fn simplified(schema: &Value) -> Value {
    let scalar = |schema: &Value| {
        schema["type"]
            .as_str()
            .filter(|kind| ["string", "number", "integer", "boolean"].contains(kind))
            .map(String::from)
    };
    let mut properties = Object::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let about = property["description"].as_str().unwrap_or_default();
        let quoted = property.to_string();
        let quoted = clip(&quoted, MAX_QUOTED_BYTES);
        let simple = match (scalar(property), scalar(&property["items"])) {
            (Some(kind), _) if property.get("enum").is_some() => {
                json!({ "type": kind, "description": quoted })
            }
            (Some(kind), _) => json!({ "type": kind, "description": about }),
            (None, Some(kind)) => {
                json!({ "type": "array", "items": { "type": kind }, "description": about })
            }
            (None, None) => {
                json!({ "type": "string", "description": format!("JSON that fits {quoted}") })
            }
        };
        properties.insert(name.clone(), simple);
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let required: Vec<_> = required.filter(|name| properties.contains_key(*name)).collect();
    json!({ "type": "object", "properties": properties, "required": required })
}

/// Gives the properties at the root names of up to 64 letters, digits, `_`, `.` and `-`.
pub(crate) fn rename_properties(schema: &mut Value) {
    for (name, plain) in renamed(schema) {
        if let Some(properties) = schema["properties"].as_object_mut()
            && let Some(property) = properties.shift_remove(&name)
        {
            properties.insert(plain.clone(), property);
        }
        for required in
            schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten()
        {
            if *required == name {
                *required = plain.clone().into();
            }
        }
    }
}

/// Undoes [`rename_properties`] in a call's arguments. `schema` is the real one.
pub(crate) fn restore_names(schema: &Value, arguments: &mut Object) {
    for (name, plain) in renamed(schema) {
        if let Some(value) = arguments.shift_remove(&plain) {
            arguments.insert(name, value);
        }
    }
}

/// Each name that is refused, with the one that stands for it.
fn renamed(schema: &Value) -> Vec<(String, String)> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_.-".contains(character);
    let mut pairs = Vec::<(String, String)>::new();
    for (name, _) in schema["properties"].as_object().into_iter().flatten() {
        let mut plain = name.replace(|character| !is_plain(character), "_");
        let fits = (1..=MAX_NAME_BYTES).contains(&plain.len());
        if fits && plain == *name {
            continue;
        }
        let is_taken =
            schema["properties"].get(&plain).is_some() || pairs.iter().any(|(_, it)| *it == plain);
        if !fits || is_taken {
            plain = format!("{plain:.55}_{:08x}", digest(name.as_ref()) as u32);
        }
        pairs.push((name.clone(), plain));
    }
    pairs
}
