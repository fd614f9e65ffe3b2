//! Brings the arguments of another program's tool into the types that its schema asks for.

use agentd_protocol::Object;
use serde_json::Value;

const MAX_DEPTH: usize = 32;
/// How many schemas one value is held against, however the references branch.
const MAX_ALTERNATIVES: usize = 64;

/// A value changes only if the schema does not take it as it is, and does take what it spells.
pub fn convert(schema: &Value, mut arguments: Object) -> Object {
    convert_members(schema, &alternatives(schema, vec![schema]), &mut arguments, 0);
    arguments
}

fn convert_members(root: &Value, schemas: &[&Value], members: &mut Object, depth: usize) {
    members.retain(|name, value| {
        let own = schemas.iter().filter_map(|schema| {
            schema["properties"]
                .get(name)
                .or(schema.get("additionalProperties").filter(|it| it.is_object()))
        });
        let own = alternatives(root, own.collect());
        let is_required = |schema: &&Value| {
            schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name))
        };
        // Some models send `null` for whatever they mean to leave out.
        if value.is_null() && !takes(&own, value) {
            return schemas.iter().any(is_required);
        }
        convert_value(root, &own, value, depth + 1);
        true
    });
}

fn convert_value(root: &Value, schemas: &[&Value], value: &mut Value, depth: usize) {
    if depth > MAX_DEPTH {
        return;
    }
    if !takes(schemas, value)
        && let Some(meant) = other_reading(value).filter(|meant| takes(schemas, meant))
    {
        *value = meant;
    }
    match value {
        Value::Object(members) => convert_members(root, schemas, members, depth),
        Value::Array(items) => {
            let own =
                schemas.iter().filter_map(|schema| schema.get("items").filter(|it| it.is_object()));
            let own = alternatives(root, own.collect());
            for item in items {
                convert_value(root, &own, item, depth + 1);
            }
        }
        _ => {}
    }
}

fn other_reading(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) => {
            let meant: Value = serde_json::from_str(text).ok()?;
            let has_lost_digits = meant.is_f64() && !text.contains(['.', 'e', 'E']);
            if has_lost_digits { None } else { Some(meant) }
        }
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        _ => None,
    }
}

/// A schema that names no type takes anything, unless it only leads to others.
fn takes(schemas: &[&Value], value: &Value) -> bool {
    let is_of = |kind: &Value| match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(number) => {
            kind == "number"
                || kind == "integer" && number.as_f64().is_some_and(|it| it.fract() == 0.0)
        }
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    };
    let takes_it = |schema: &&Value| match (&schema["type"], schema["enum"].as_array()) {
        _ if value.is_null() && schema["nullable"] == true => true,
        (Value::Null, Some(choices)) => choices.contains(value),
        (Value::Null, None) => {
            ["$ref", "allOf", "anyOf", "oneOf"].iter().all(|it| schema.get(it).is_none())
        }
        (Value::Array(kinds), _) => kinds.iter().any(is_of),
        (kind, _) => is_of(kind),
    };
    schemas.is_empty() || schemas.iter().any(takes_it)
}

/// These schemas, and all that they refer to or offer as choices.
fn alternatives<'a>(root: &'a Value, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
    let mut at = 0;
    while at < schemas.len().min(MAX_ALTERNATIVES) {
        let schema = schemas[at];
        if let Some(reference) = schema["$ref"].as_str() {
            let referred = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
            schemas.push(referred.unwrap_or(&Value::Bool(true)));
        }
        for word in ["allOf", "anyOf", "oneOf"] {
            schemas.extend(schema[word].as_array().into_iter().flatten());
        }
        at += 1;
    }
    schemas
}
