//! `recall`: the model's way back to the entries that compaction took out of its view.

use std::collections::HashMap;

use agentd_agent::{Call, Context, Effect, Log, Output, Tool};
use agentd_platform::blocking;
use agentd_protocol::{Entry, EntryBody, Error, Message, Object, ToolDefinition};
use agentd_session::{Placed, kind_of, messages_of, text_of};
use agentd_tools::arguments;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::cut::is_history;

const MASKED: &str = "[Old output was removed to save room.";
const PAGE_BYTES: usize = 16_000;
const PAGE_MATCHES: usize = 20;
/// On each side of a match.
const EXCERPT_BYTES: usize = 120;

pub struct Recall;

struct Original {
    id: String,
    kind: String,
    text: String,
}

/// What stands in for a masked tool result.
pub(super) fn placeholder(entry_id: &str) -> String {
    format!("{MASKED} `recall` with id {entry_id} reads it.]")
}

#[async_trait]
impl Tool for Recall {
    fn name(&self) -> &str {
        "recall"
    }

    fn definition(&self) -> ToolDefinition {
        let properties = json!({
            "query": { "type": "string", "description": "Words that must all appear" },
            "id": { "type": "string", "description": "An entry to read" },
            "offset": { "type": "number", "description": "Where to continue" },
        });
        ToolDefinition {
            name: self.name().into(),
            description:
                "Search or read the original messages and tool output of this conversation, \
                          including what a summary replaced. Use it when you need exact details."
                    .into(),
            parameters: json!({ "type": "object", "properties": properties }),
            other: Object::new(),
        }
    }

    fn is_offered(&self, context: &Context) -> bool {
        let is_masked = |message: &Message| matches!(message, Message::ToolResult(r) if r.content.text().starts_with(MASKED));
        context.compaction.is_some() || context.iter().any(is_masked)
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        let mut arguments = arguments::understand(self, arguments)?;
        let is_text = |value: &Value| value.as_str().is_some_and(|text| !text.trim().is_empty());
        arguments.retain(|name, value| {
            name == "offset" || matches!(name.as_str(), "id" | "query") && is_text(value)
        });
        let has_subject = arguments.contains_key("id") || arguments.contains_key("query");
        if has_subject { Ok(arguments) } else { Err("give `query` or `id`, as a string".into()) }
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let arguments = json!(call.arguments);
        let recalled = async {
            let log = call.run.host.log().await?;
            blocking(move || Ok(recall(&originals(&log)?, &arguments))).await
        };
        recalled.await.unwrap_or_else(|error: Error| Output::error(error.message))
    }
}

fn recall(originals: &[Original], arguments: &Value) -> Output {
    let offset = &arguments["offset"];
    let offset = offset.as_f64().or_else(|| offset.as_str()?.parse().ok()).unwrap_or(0.0) as usize;
    let Some(id) = arguments["id"].as_str() else {
        return Output::text(search(
            originals,
            arguments["query"].as_str().unwrap_or_default(),
            offset,
        ));
    };
    let Some(Original { text, .. }) = originals.iter().find(|original| original.id == id.trim())
    else {
        return Output::error("This conversation has no such entry. Search with `query`.");
    };
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(offset.saturating_add(PAGE_BYTES));
    let more =
        if end < text.len() { format!("\n[Continue with offset={end}.]") } else { String::new() };
    Output::text(format!("{}{more}", &text[start..end]))
}

fn search(originals: &[Original], query: &str, offset: usize) -> String {
    // ASCII case only, which keeps every offset valid in the original.
    let query = query.to_ascii_lowercase();
    let mut matches = originals.iter().filter_map(|Original { id, kind, text }| {
        let lower = text.to_ascii_lowercase();
        let at = *query
            .split_whitespace()
            .map(|word| lower.find(word))
            .collect::<Option<Vec<_>>>()?
            .first()?;
        let excerpt = &text[text.floor_char_boundary(at.saturating_sub(EXCERPT_BYTES))
            ..text.floor_char_boundary(at + EXCERPT_BYTES)];
        Some(format!("{id} {kind}: {}", excerpt.replace('\n', " ")))
    });
    let mut lines: Vec<_> = matches.by_ref().skip(offset).take(PAGE_MATCHES).collect();
    lines.push(match (lines.len(), matches.next()) {
        (0, _) => "No entry has all of those words. Try fewer.".into(),
        (_, None) => "[Read one in full with its id.]".into(),
        (shown, Some(_)) => format!("[Continue with offset={}.]", offset + shown),
    });
    lines.join("\n")
}

/// The active branch, oldest first. What someone else hid or rewrote stays so: only our own
/// masks are looked behind. Earlier recalls would only repeat the rest.
fn originals(log: &Log) -> Result<Vec<Original>, Error> {
    let mut edits = HashMap::new();
    let mut originals = Vec::new();
    for entry in log.ancestry(log.leaf()) {
        let entry = entry?;
        if let EntryBody::ContextEdit { target_id, replacement } = &entry.body {
            let text = replacement.as_ref().map(|edit| edit.content.text().into_owned());
            if !text.as_ref().is_some_and(|text| text.starts_with(MASKED)) {
                edits.entry(target_id.clone()).or_insert(text);
            }
        } else if is_recalled(&entry) {
            let text = edits.remove(&entry.id).unwrap_or_else(|| Some(text_of(&entry)));
            originals.extend(text.map(|text| Original {
                kind: kind_of(&entry),
                id: entry.id,
                text,
            }));
        }
    }
    originals.reverse();
    Ok(originals)
}

fn is_recalled(entry: &Entry) -> bool {
    let is_recall = match entry.message() {
        Some(Message::ToolResult(result)) => result.tool_name == Recall.name(),
        Some(Message::Assistant(reply)) => {
            reply.content.tool_calls().any(|call| call.name == Recall.name())
        }
        _ => false,
    };
    !is_recall
        && messages_of(entry)
            .into_iter()
            .any(|message| is_history(&Placed { entry_id: "".into(), message }))
}
