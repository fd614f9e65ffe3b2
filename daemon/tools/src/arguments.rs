//! Declaring a tool's parameters, and reading them as models really send them.

use agentd_protocol::{Object, ToolDefinition, json::to_value};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned, de::Error};
use serde_json::{Value, json};

pub(crate) fn definition(
    name: &str,
    description: &str,
    required: &[&str],
    properties: Value,
) -> ToolDefinition {
    ToolDefinition {
        name: name.into(),
        description: description.into(),
        parameters: json!({ "type": "object", "properties": properties, "required": required }),
        other: Object::new(),
    }
}

pub(crate) fn parse<T: DeserializeOwned>(arguments: &Object) -> Result<T, String> {
    serde_path_to_error::deserialize(arguments).map_err(|error| error.to_string())
}

/// The arguments as `T` writes them.
pub(crate) fn normalise<T: DeserializeOwned + Serialize>(
    arguments: &Object,
) -> Result<Object, String> {
    match to_value(&parse::<T>(arguments)?) {
        Value::Object(normal) => Ok(normal),
        _ => Ok(arguments.clone()),
    }
}

/// A string argument that has been validated.
pub(crate) fn text<'a>(arguments: &'a Object, name: &str) -> &'a str {
    arguments.get(name).and_then(Value::as_str).unwrap_or_default()
}

/// For `deserialize_with`: a number, or a string that holds one.
pub(crate) fn number<'de, D: Deserializer<'de>>(value: D) -> Result<Option<f64>, D::Error> {
    let number = match Value::deserialize(value)? {
        Value::Null => return Ok(None),
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    };
    number.filter(|n| n.is_finite()).map(Some).ok_or_else(|| D::Error::custom("must be a number"))
}

/// As [`number`], for a whole number that is not negative.
pub(crate) fn count<'de, D: Deserializer<'de>>(value: D) -> Result<Option<usize>, D::Error> {
    match number(value)? {
        Some(n) if n < 0.0 || n.fract() != 0.0 => {
            Err(D::Error::custom("must be a whole number from 1"))
        }
        whole => Ok(whole.map(|n| n as usize)),
    }
}
