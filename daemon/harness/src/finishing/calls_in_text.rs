//! Recognises a tool call that a model wrote into its text, or that its server failed to parse.

use serde_json::Value;

/// How chat templates open a call.
const OPENINGS: [&str; 14] = [
    "<tool_call",
    "<tool_use",
    "<tool_code",
    "<toolcall",
    "<function=",
    "<function_call",
    "<invoke name=",
    "<minimax:tool_call",
    "<|tool_call",
    "<|python_tag|>",
    "<|channel|>commentary",
    "<｜tool▁call",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
];
const NAME_KEYS: [&str; 4] = ["name", "tool", "tool_name", "function"];
const ARGUMENT_KEYS: [&str; 5] = ["arguments", "parameters", "args", "input", "tool_input"];
/// How many places are tried as the start of the JSON that ends a reply.
const MAX_STARTS: usize = 20;

/// `tools` has the names of those on offer. Whatever is marked as code is only shown, unless that is
/// all that the reply has.
pub(super) fn has_tagged_call(text: &str, tools: &[&str]) -> bool {
    if tools.is_empty() {
        return false;
    }
    let mut prose: String = text.split("```").step_by(2).collect();
    if prose.trim().is_empty() {
        prose = text.replace("```", "");
    }
    let prose: String = prose.split('`').step_by(2).collect();
    let starts_a_line =
        |at: usize| prose[..at].rsplit('\n').next().is_none_or(|start| start.trim().is_empty());
    let is_followed_by_arguments = |at: usize| {
        let rest = prose[at + 1..].trim_start_matches(|it| it != '>' && it != ']');
        rest.get(1..).is_some_and(|rest| rest.trim_start().starts_with(['{', '[', '<']))
    };
    let opens_call = |opening: &&str| {
        let mut places = prose.match_indices(opening).map(|(at, _)| at);
        places.any(|at| starts_a_line(at) || is_followed_by_arguments(at))
    };
    let is_tag = |tool: &&str| {
        prose.find(&format!("<{tool}>")).is_some_and(starts_a_line)
            && prose.contains(&format!("</{tool}>"))
    };
    OPENINGS.iter().any(opens_call) || tools.iter().any(is_tag)
}

/// Whether the last thing in the text, in a code block or not, is JSON that calls one of the tools.
pub(super) fn ends_in_json_call(text: &str, tools: &[&str]) -> bool {
    let text = text.trim_end().trim_end_matches("```").trim_end();
    let openings = text.match_indices(['{', '[']).map(|(at, _)| at);
    let follows_prose = |&at: &usize| {
        at == 0
            || text[..at].ends_with('\n')
            || text[..at].ends_with(": ") && !text[..at].ends_with("\": ")
    };
    let starts: Vec<_> = openings.filter(follows_prose).collect();
    let mut values = starts
        .iter()
        .rev()
        .take(MAX_STARTS)
        .filter_map(|&at| serde_json::from_str(&text[at..]).ok());
    values.any(|value| is_call(&value, tools))
}

fn is_call(value: &Value, tools: &[&str]) -> bool {
    if let Some(calls) = value.as_array().or(value["tool_calls"].as_array()) {
        return calls.iter().any(|call| is_call(call, tools));
    }
    let names_tool = |key: &&str| value[key].as_str().is_some_and(|name| tools.contains(&name));
    let has_arguments = |key: &&str| value.get(key).is_some();
    // A tool's definition has a name and parameters too.
    let is_definition = value.get("description").is_some();
    NAME_KEYS.iter().any(names_tool) && ARGUMENT_KEYS.iter().any(has_arguments) && !is_definition
        || value["function"].is_object() && is_call(&value["function"], tools)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_taken_for_a_call(text: &str) -> bool {
        has_tagged_call(text, &["bash", "read"]) || ends_in_json_call(text, &["bash", "read"])
    }

    #[test]
    fn calls_in_tags_and_as_json_are_recognised() {
        for text in [
            "<tool_call>\n<function=bash>\n<parameter=command>\nls\n</parameter>\n</function>",
            r#"I will look. <tool_call>{"name": "made_up", "arguments": {"#,
            "Let me see.\n<function_calls>\n<invoke name=\"read\">",
            r#"[TOOL_CALLS][{"name": "bash"}]"#,
            "Now:\n  <bash>ls</bash>",
            "```xml\n<tool_call>{}</tool_call>\n```",
            r#"{"name": "bash", "arguments": {"command": "ls"}}"#,
            r#"I call: {"tool": "read", "args": {"path": "a"}}"#,
            "First this:\n```json\n{\n  \"name\": \"bash\",\n  \"parameters\": {}\n}\n```\n",
            r#"{"tool_calls": [{"function": {"name": "bash", "arguments": "{}"}}]}"#,
        ] {
            assert!(is_taken_for_a_call(text), "{text}");
        }
    }

    #[test]
    fn an_answer_that_speaks_of_calls_or_is_other_json_is_none() {
        for text in [
            "The parser looks for `<tool_call>{` in the stream.",
            "The parser looks for a <tool_call> tag in the stream.",
            "It sends:\n```\n<tool_call>{}</tool_call>\n```\nwhich we now parse.",
            "```json\n{\"name\": \"bash\", \"arguments\": {}}\n```\nThat is the format.",
            r#"{"name": "shop", "arguments": ["--port"]}"#,
            r#"{"name": "bash", "version": "5.2"}"#,
            r#"{"name": "read", "description": "Reads a file", "parameters": {}}"#,
            "Use <read> for that.",
        ] {
            assert!(!is_taken_for_a_call(text), "{text}");
        }
    }
}
