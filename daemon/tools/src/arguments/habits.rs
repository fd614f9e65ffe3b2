//! The names and shapes that models bring from other harnesses. Only those with one plain meaning
//! are put right here. The rest is left as it came, to be refused.

use agentd_protocol::Object;
use serde_json::Value;

/// A parameter of any tool, and its other names. Case and underscores never count.
const COMMON_NAMES: [(&str, &[&str]); 4] = [
    ("path", &["file_path", "file", "filename", "absolute_path", "target_file", "notebook_path"]),
    ("command", &["cmd"]),
    ("oldText", &["old_string", "old_str"]),
    ("newText", &["new_string", "new_str"]),
];

/// The same for one tool.
const OWN_NAMES: [(&str, &str, &[&str]); 22] = [
    ("read", "offset", &["start_line"]),
    ("write", "content", &["contents", "file_text", "text"]),
    ("search_files", "pattern", &["glob", "glob_pattern"]),
    ("search_files", "path", &["directory", "dir_path"]),
    ("search_content", "pattern", &["query", "regex"]),
    ("search_content", "path", &["directory", "dir_path"]),
    ("search_content", "glob", &["include"]),
    ("search_content", "mode", &["output_mode"]),
    ("search_content", "ignoreCase", &["-i", "case_insensitive"]),
    ("search_content", "context", &["-C", "context_lines"]),
    ("search_content", "limit", &["head_limit", "max_results"]),
    ("git", "revision", &["ref", "rev", "commit"]),
    ("git", "staged", &["cached"]),
    ("data_query", "query", &["filter", "expression"]),
    ("background_task", "id", &["task_id"]),
    ("background_input", "id", &["task_id"]),
    ("background_input", "text", &["input", "chars"]),
    ("background", "terminal", &["tty", "pty"]),
    ("enable_tools", "groups", &["group"]),
    ("subagent", "tasks", &["prompt"]),
    ("subagent", "agent", &["subagent_type"]),
    ("ask_user", "options", &["choices"]),
];

/// These only tell a reader why the call is made.
const REMARKS: [&str; 2] = ["description", "explanation"];
/// The tools that keep no text of the model's, so that a remark cannot be meant for keeping.
const TAKE_REMARKS: [&str; 12] = [
    "apply_patch",
    "read",
    "bash",
    "edit",
    "write",
    "search_files",
    "search_content",
    "git",
    "run_tests",
    "data_query",
    "background",
    "subagent",
];

/// Flags that a tool lacks, with the value that asks for what it does anyway.
const IDLE_FLAGS: [(&str, &str, bool); 6] = [
    ("bash", "run_in_background", false),
    ("bash", "is_background", false),
    ("background", "run_in_background", true),
    ("write", "append", false),
    ("search_content", "-n", true),
    ("search_content", "multiline", false),
];

/// Brings arguments as close to the `properties` of the tool's JSON Schema as is plain.
pub(super) fn conform(tool: &str, properties: &Value, given: &mut Object) -> Result<(), String> {
    let Some(declared) = properties.as_object() else { return Ok(()) };
    given.retain(|name, value| declared.contains_key(name) || !is_idle(tool, name, value));
    rename(tool, declared.keys().map(String::as_str), given)?;
    for (name, value) in given {
        if let Some(schema) = declared.get(name) {
            conform_value(tool, schema, value).map_err(|problem| format!("{name}: {problem}"))?;
        }
    }
    Ok(())
}

/// Gives each of these parameters its own name.
pub(crate) fn rename<'a>(
    tool: &str,
    parameters: impl IntoIterator<Item = &'a str>,
    given: &mut Object,
) -> Result<(), String> {
    let parameters: Vec<_> = parameters.into_iter().collect();
    let is_foreign = |name: &&String| !parameters.contains(&name.as_str());
    let foreign: Vec<_> = given.keys().filter(is_foreign).cloned().collect();
    for name in foreign {
        let Some(&meant) = parameters.iter().find(|meant| stands_for(tool, &name, meant)) else {
            continue;
        };
        let value = given.shift_remove(&name).unwrap_or_default();
        match given.get(meant) {
            _ if value.is_null() => {}
            Some(other) if !other.is_null() && *other != value => {
                return Err(format!(
                    "`{name}` means `{meant}`, which has another value, so nothing was done. \
                     Give only `{meant}`."
                ));
            }
            _ => drop(given.insert(meant.into(), value)),
        }
    }
    Ok(())
}

/// JSON as models write it into a string, where line breaks and tabs often go unescaped.
pub(crate) fn embedded_json(text: &str) -> serde_json::Result<Value> {
    let mut escaped = String::with_capacity(text.len());
    let mut is_in_string = false;
    let mut follows_backslash = false;
    for character in text.chars() {
        if is_in_string && !follows_backslash && character < ' ' {
            escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            escaped.push(character);
        }
        if character == '"' && !follows_backslash {
            is_in_string = !is_in_string;
        }
        follows_backslash = character == '\\' && !follows_backslash;
    }
    serde_json::from_str(&escaped)
}

fn conform_value(tool: &str, schema: &Value, value: &mut Value) -> Result<(), String> {
    let is_list = schema["type"] == "array";
    if (is_list || schema["type"] == "object")
        && let Some(text) = value.as_str()
        && let Ok(parsed) = embedded_json(text)
        && (parsed.is_array() || parsed.is_object() && schema["items"]["type"] != "string")
    {
        *value = parsed;
    }
    let item = if is_list { &schema["items"] } else { schema };
    match value {
        Value::Object(members) => conform(tool, &item["properties"], members),
        Value::Array(items) if is_list => {
            items.iter_mut().try_for_each(|value| conform_value(tool, item, value))
        }
        _ => Ok(()),
    }
}

pub(super) fn stands_for(tool: &str, name: &str, parameter: &str) -> bool {
    let common = COMMON_NAMES.iter().filter(|(meant, _)| *meant == parameter);
    let own = OWN_NAMES.iter().filter(|(owner, meant, _)| *owner == tool && *meant == parameter);
    let others = common.flat_map(|(_, names)| *names).chain(own.flat_map(|(.., names)| *names));
    let name = folded(name);
    others.chain([&parameter]).any(|other| folded(other) == name)
}

fn is_idle(tool: &str, name: &str, value: &Value) -> bool {
    match value {
        Value::String(_) => REMARKS.contains(&name) && TAKE_REMARKS.contains(&tool),
        Value::Bool(flag) => IDLE_FLAGS.contains(&(tool, name, *flag)),
        _ => false,
    }
}

/// An option such as `-C` keeps its case, as `-c` is another.
fn folded(name: &str) -> String {
    if name.starts_with('-') { name.into() } else { name.replace('_', "").to_lowercase() }
}
