//! A tool call in a line.

use serde_json::Value;

use crate::{Object, patch, subject_of, text::counted};

/// The tool's name and what the call is about, with no JSON. It may have several lines, as a command does.
pub fn call_heading(name: &str, arguments: &Object) -> String {
    let text = |key: &str| arguments.get(key).and_then(Value::as_str).unwrap_or_default();
    let after = |word: &str, key: &str| match text(key) {
        "" => String::new(),
        value => format!("{word} {value}"),
    };
    let flag = |key: &str| match arguments.get(key) {
        Some(Value::Bool(true)) => format!("--{key}"),
        _ => String::new(),
    };
    let parts: Vec<String> = match name {
        "read" => vec![subject_of(arguments).unwrap_or_default().into(), line_range(arguments)],
        "search_content" | "grep" => {
            vec![format!("/{}/", text("pattern")), after("in", "path"), after("of", "glob")]
        }
        "search_files" | "find" => vec![text("pattern").into(), after("in", "path")],
        "git" => vec![
            text("action").into(),
            flag("staged"),
            flag("stat"),
            text("revision").into(),
            after("--", "path"),
        ],
        "run_tests" => vec![text("path").into(), after("matching", "filter")],
        "data_query" => vec![text("path").into(), text("query").into()],
        "apply_patch" => vec![patch::paths(arguments).join(", ")],
        "subagent" => match arguments.get("tasks").and_then(Value::as_array).map(Vec::as_slice) {
            Some([Value::String(task)]) => vec![task.clone()],
            Some(tasks) => vec![counted(tasks.len(), "task")],
            None => vec![plainly(arguments)],
        },
        "ask_user" => vec![text("question").into()],
        "remember" => vec![text("fact").into()],
        // The list follows, as its entry.
        "plan" => Vec::new(),
        _ => vec![subject_of(arguments).map_or_else(|| plainly(arguments), Into::into)],
    };
    let parts = parts.iter().map(String::as_str).filter(|part| !part.is_empty());
    [name].into_iter().chain(parts).collect::<Vec<_>>().join(" ")
}

fn line_range(arguments: &Object) -> String {
    let number = |key: &str| arguments.get(key).and_then(Value::as_u64);
    match (number("offset"), number("limit")) {
        (None, None) => String::new(),
        (Some(first), None) => format!("from line {first}"),
        (first, Some(count)) => {
            let first = first.unwrap_or(1);
            format!("lines {first}-{}", first.saturating_add(count.saturating_sub(1)))
        }
    }
}

/// A lone value, or else each with its name.
fn plainly(arguments: &Object) -> String {
    match arguments.values().next() {
        Some(only) if arguments.len() == 1 => in_words(only),
        _ => members(arguments),
    }
}

fn members(object: &Object) -> String {
    let named = object.iter().map(|(key, value)| format!("{key}: {}", in_words(value)));
    named.collect::<Vec<_>>().join(", ")
}

fn in_words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(in_words).collect::<Vec<_>>().join(", "),
        Value::Object(object) => format!("({})", members(object)),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}
