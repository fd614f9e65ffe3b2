//! Finds the keys in a file that nothing reads, by the file's schema.

use agentd_llm::{ModelsFile, UNSUPPORTED_FLAGS};
use agentd_protocol::{Finding, FindingStatus, Topic, text::nearest};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

use crate::settings::Settings;

/// Pi's keys for its own screen, transports and accounts, one to a line. They are no mistake.
const PI_ONLY: &str = include_str!("pi_only.txt");
/// Passing over a slip in one of these would allow more than was meant.
const GUARDS: [&str; 4] = ["permissions", "budget", "sandbox", "command"];
const MAX_REPORTED: usize = 100;

/// Each with the way to it.
pub(super) fn unused<T: JsonSchema>(topic: Topic, file: &Value) -> Vec<(Vec<String>, Finding)> {
    // A login of another type has keys of its own.
    if topic == Topic::Auth {
        return Vec::new();
    }
    let (root, mut found) = (published_schema::<T>(), Vec::new());
    walk(&root, &root, file, &mut Vec::new(), &mut |steps, value, known| {
        let (key, name) = (steps.join("."), steps.last().map_or("", String::as_str));
        let is_flag = key.contains(".compat.") && UNSUPPORTED_FLAGS.contains(&name);
        let (status, message) = match nearest(name, known.iter().copied()) {
            _ if name == "$schema" || is_flag && value == false => return,
            _ if is_flag => {
                (FindingStatus::Warning, format!("`{key}` is not supported, and has no effect"))
            }
            _ if PI_ONLY
                .lines()
                .any(|theirs| theirs == key || theirs.strip_prefix("*.") == Some(name)) =>
            {
                (FindingStatus::Skipped, format!("`{key}` is Pi's, and has no effect here"))
            }
            Some(meant) if GUARDS.contains(&meant) => (
                FindingStatus::Error,
                format!("`{key}` is not known, and looks like a slip for `{meant}`"),
            ),
            Some(meant) => {
                (FindingStatus::Warning, format!("`{key}` is not known; did you mean `{meant}`?"))
            }
            None => (FindingStatus::Warning, format!("`{key}` is not known, and has no effect")),
        };
        found.push((steps.to_vec(), Finding::new(status, topic, message)));
    });
    found.truncate(MAX_REPORTED);
    found
}

pub fn schema<T: JsonSchema>() -> Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<T>().to_value()
}

/// The two large schemas are read in a fraction of the time that it takes to derive them.
fn published_schema<T: JsonSchema>() -> Value {
    let text = if T::schema_id() == Settings::schema_id() {
        include_str!("../../../schemas/settings.schema.json")
    } else if T::schema_id() == ModelsFile::schema_id() {
        include_str!("../../../schemas/models.schema.json")
    } else {
        return schema::<T>();
    };
    serde_json::from_str(text).expect("a test keeps the published schemas current")
}

fn walk(
    root: &Value,
    schema: &Value,
    value: &Value,
    steps: &mut Vec<String>,
    report: &mut impl FnMut(&[String], &Value, &[&str]),
) {
    let referred = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
    let branches =
        ["allOf", "anyOf"].into_iter().filter_map(|word| schema[word].as_array()).flatten();
    for inner in referred.into_iter().chain(branches) {
        walk(root, inner, value, steps, report);
    }

    let items = value.as_array().into_iter().flatten().enumerate();
    let items = items.map(|(at, item)| (at.to_string(), item, Some(&schema["items"])));
    let fields = value.as_object().into_iter().flatten().map(|(name, field)| {
        let inner = schema["properties"].get(name).or(schema.get("additionalProperties"));
        (name.clone(), field, inner)
    });
    for (step, child, inner) in items.chain(fields) {
        steps.push(step);
        match (inner, schema["properties"].as_object()) {
            (Some(inner @ Value::Object(_)), _) => walk(root, inner, child, steps, report),
            (None, Some(known)) => {
                report(steps, child, &known.keys().map(String::as_str).collect::<Vec<_>>())
            }
            _ => {}
        }
        steps.pop();
    }
}
