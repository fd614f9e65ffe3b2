//! How a tool call looks in the editor: its title, its kind, its files and its diffs.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{self as acp, ToolCallContent, ToolKind};
use agentd_protocol::{Object, ToolCall, ToolResult, patch, paths, text::clip};
use serde_json::Value;

const MAX_TITLE_BYTES: usize = 200;

pub fn describe(id: &str, call: &ToolCall, cwd: &Path) -> acp::ToolCall {
    let ToolCall { name, arguments, .. } = call;
    let kind = match &**name {
        "read" | "git" | "data_query" => ToolKind::Read,
        "edit" | "write" | patch::TOOL => ToolKind::Edit,
        "search_files" | "search_content" | "web_search" => ToolKind::Search,
        "web_fetch" => ToolKind::Fetch,
        _ if name == "run_tests"
            || arguments.contains_key("command") && !name.starts_with("mcp__") =>
        {
            ToolKind::Execute
        }
        _ => ToolKind::Other,
    };
    let about = ["command", "pattern", "path", "question", "task", "query", "url"]
        .iter()
        .find_map(|key| arguments.get(*key)?.as_str());
    let patched = patch::paths(arguments);
    let title = match (&**name, about) {
        (patch::TOOL, _) => one_line(&format!("{name} {}", patched.join(", "))),
        ("bash", Some(command)) => one_line(command),
        (_, Some(about)) => one_line(&format!("{name} {about}")),
        (_, None) => name.clone(),
    };
    let line = if name == "read" { arguments.get("offset").and_then(Value::as_u64) } else { None };
    let place = file(arguments, cwd)
        .map(|path| acp::ToolCallLocation::new(path).line(line.map(|line| line as u32)));
    let patched = patched.iter().map(|path| acp::ToolCallLocation::new(absolute(path, cwd)));
    acp::ToolCall::new(id.to_owned(), title)
        .name(name.clone())
        .kind(kind)
        .locations(place.into_iter().chain(patched).collect::<Vec<_>>())
        .content(proposed(call, cwd))
        .raw_input(Value::Object(arguments.clone()))
}

pub fn ending(call: &ToolCall, result: &ToolResult, cwd: &Path) -> acp::ToolCallUpdateFields {
    let details = result.details.as_ref().unwrap_or(&Value::Null);
    let path = if result.is_error { None } else { file(&call.arguments, cwd) };
    let diffs = match (&*call.name, &path, details["patch"].as_str()) {
        ("edit" | "write", Some(path), Some(patch)) => hunks(path, patch),
        (patch::TOOL, ..) => patched_files(details, cwd),
        ("edit", Some(_), None) => proposed(call, cwd),
        ("write", Some(path), None) if details.is_null() => {
            vec![
                acp::Diff::new(
                    path,
                    call.arguments.get("content").and_then(Value::as_str).unwrap_or_default(),
                )
                .into(),
            ]
        }
        _ => Vec::new(),
    };
    let images = result.content.images().map(|image| {
        acp::ContentBlock::Image(acp::ImageContent::new(&image.data, &image.mime_type)).into()
    });
    let content = if diffs.is_empty() {
        [fenced(&result.content.text()).into()].into_iter().chain(images).collect()
    } else {
        diffs
    };
    let changed = path.zip(details["firstChangedLine"].as_u64());
    acp::ToolCallUpdateFields::new().status(status(!result.is_error)).content(content).locations(
        changed.map(|(path, line)| vec![acp::ToolCallLocation::new(path).line(line as u32)]),
    )
}

pub fn status(succeeded: bool) -> acp::ToolCallStatus {
    if succeeded { acp::ToolCallStatus::Completed } else { acp::ToolCallStatus::Failed }
}

/// Editors show content as Markdown. In a fence that it cannot close, output stays text.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

pub fn one_line(text: &str) -> String {
    clip(&text.split_whitespace().collect::<Vec<_>>().join(" "), MAX_TITLE_BYTES).into()
}

/// The replacements of an `edit` that has not run yet.
pub fn proposed(call: &ToolCall, cwd: &Path) -> Vec<ToolCallContent> {
    if call.name != "edit" {
        return Vec::new();
    }
    let Some(path) = file(&call.arguments, cwd) else {
        return Vec::new();
    };
    let edits = call.arguments.get("edits").and_then(Value::as_array).into_iter().flatten();
    let diff = |edit: &Value| {
        Some(
            acp::Diff::new(&path, edit["newText"].as_str()?)
                .old_text(edit["oldText"].as_str()?)
                .into(),
        )
    };
    edits.filter_map(diff).collect()
}

fn file(arguments: &Object, cwd: &Path) -> Option<PathBuf> {
    Some(absolute(arguments.get("path")?.as_str()?, cwd))
}

fn absolute(named: &str, cwd: &Path) -> PathBuf {
    cwd.join(paths::expand_home(named)).components().collect()
}

/// The diffs of an `apply_patch` that has run.
fn patched_files(details: &Value, cwd: &Path) -> Vec<ToolCallContent> {
    let diffs = |file: &Value| {
        let path = file["movedTo"].as_str().or(file["path"].as_str())?;
        Some(hunks(&absolute(path, cwd), file["patch"].as_str()?))
    };
    details["files"].as_array().into_iter().flatten().filter_map(diffs).flatten().collect()
}

/// ACP has no patches, so each hunk becomes its text before and after.
fn hunks(path: &Path, patch: &str) -> Vec<ToolCallContent> {
    let hunk = |hunk: &str| {
        let side = |other: char| -> String {
            let lines = hunk.split('\n').skip(1).filter(|line| !line.starts_with([other, '\\']));
            lines.filter_map(|line| line.get(1..)).flat_map(|line| [line, "\n"]).collect()
        };
        acp::Diff::new(path, side('-')).old_text(side('+')).into()
    };
    patch.split("\n@@ ").skip(1).map(hunk).collect()
}
