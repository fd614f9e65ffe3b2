//! Declaring a tool's parameters, and reading them as models really send them.

mod by_schema;
mod habits;

use agentd_agent::Tool;
use agentd_protocol::{Object, ToolDefinition, json::to_value, parameters};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned, de::Error};
use serde_json::{Value, json};

pub use self::by_schema::convert;
pub(crate) use self::habits::{embedded_json, rename};

pub fn definition(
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

pub fn parse<T: DeserializeOwned>(arguments: &Object) -> Result<T, String> {
    serde_path_to_error::deserialize(arguments).map_err(|error| error.to_string())
}

/// Refuses any argument that the tool does not declare.
pub fn refuse_unknown(tool: &dyn Tool, arguments: &Object) -> Result<(), String> {
    parameters::refuse_unknown(&tool.definition().parameters["properties"], arguments)
}

/// The arguments under the names and in the shapes that the tool declares, and no others. Each
/// built-in tool's `prepare` comes through here, and must look at no value before it has.
pub fn understand(tool: &dyn Tool, mut arguments: Object) -> Result<Object, String> {
    habits::conform(tool.name(), &tool.definition().parameters["properties"], &mut arguments)?;
    refuse_unknown(tool, &arguments)?;
    Ok(arguments)
}

/// The `path` of a stored call, which has its arguments as the model sent them.
pub fn path_as_sent(arguments: &Object) -> Option<&str> {
    arguments
        .iter()
        .find(|(name, path)| path.is_string() && habits::stands_for("", name, "path"))?
        .1
        .as_str()
}

/// The arguments as `T` writes them, if the tool declares them all.
pub fn normalise<T: DeserializeOwned + Serialize>(
    tool: &dyn Tool,
    arguments: &Object,
) -> Result<Object, String> {
    parse::<T>(&understand(tool, arguments.clone())?).map(|parsed| object(&parsed))
}

pub(crate) fn object(arguments: &impl Serialize) -> Object {
    match to_value(arguments) {
        Value::Object(fields) => fields.into_iter().filter(|(_, value)| !value.is_null()).collect(),
        _ => Object::new(),
    }
}

/// A string argument that has been validated.
pub fn text<'a>(arguments: &'a Object, name: &str) -> &'a str {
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
pub fn count<'de, D: Deserializer<'de>>(value: D) -> Result<Option<usize>, D::Error> {
    match number(value)? {
        Some(n) if n < 0.0 || n.fract() != 0.0 => {
            Err(D::Error::custom("must be a whole number from 1"))
        }
        whole => Ok(whole.map(|n| n as usize)),
    }
}

/// For `deserialize_with`: a boolean, or a string that holds one.
pub fn flag<'de, D: Deserializer<'de>>(value: D) -> Result<bool, D::Error> {
    match Value::deserialize(value)? {
        Value::Null => Ok(false),
        Value::String(text) => text.to_lowercase().parse().map_err(D::Error::custom),
        other => bool::deserialize(other).map_err(D::Error::custom),
    }
}

/// For `deserialize_with`: a text, where a blank one is none.
pub fn optional<'de, D: Deserializer<'de>>(value: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(value)?.filter(|text| !text.trim().is_empty()))
}

/// For `deserialize_with`: a list, its JSON in a string, or one item alone.
pub fn list<'de, D: Deserializer<'de>, T: DeserializeOwned>(value: D) -> Result<Vec<T>, D::Error> {
    let items = match Value::deserialize(value)? {
        Value::String(json) if json.starts_with('[') => {
            embedded_json(&json).and_then(serde_json::from_value)
        }
        items @ Value::Array(_) => serde_json::from_value(items),
        single => serde_json::from_value(single).map(|item| vec![item]),
    };
    items.map_err(D::Error::custom)
}
