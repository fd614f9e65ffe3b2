//! A tool's parameters in the shape that providers insist on: a plain object at the root.

use std::borrow::Cow;

use serde_json::{Value, json};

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
