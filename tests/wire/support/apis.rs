//! Replies in the formats of the Messages, Responses and Gemini APIs.

use super::{Reply, Value, json};

pub const MESSAGES: &str = "anthropic-messages";
pub const RESPONSES: &str = "openai-responses";
pub const GEMINI: &str = "google-generative-ai";

/// Each block starts empty and is filled by deltas, as Anthropic streams it.
pub fn message(blocks: &[Value], stop_reason: &str) -> Reply {
    let mut events =
        vec![json!({ "type": "message_start", "message": { "usage": { "input_tokens": 10 } } })];
    for (index, block) in blocks.iter().enumerate() {
        let (mut start, mut deltas) = (block.clone(), Vec::new());
        for field in
            ["text", "thinking", "signature"].into_iter().filter(|field| block[field].is_string())
        {
            start[field] = "".into();
            deltas.push(json!({ "type": format!("{field}_delta"), field: block[field] }));
        }
        if block["input"].is_object() {
            start["input"] = json!({});
            deltas.push(
                json!({ "type": "input_json_delta", "partial_json": block["input"].to_string() }),
            );
        }
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": start }));
        events.extend(
            deltas.iter().map(
                |delta| json!({ "type": "content_block_delta", "index": index, "delta": delta }),
            ),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    events.push(json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": { "output_tokens": 5 } }));
    Reply::chunks(events).chunk(json!({ "type": "message_stop" }))
}

pub fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

pub fn tool_use(id: &str, command: &str) -> Value {
    json!({ "type": "tool_use", "id": id, "name": "bash", "input": { "command": command } })
}

pub fn message_text(text: &str) -> Reply {
    message(&[text_block(text)], "end_turn")
}

/// The items of a response, which still lacks its last event.
pub fn items(items: &[Value]) -> Reply {
    let events = items.iter().enumerate().flat_map(|(index, item)| {
        ["added", "done"].map(|step| json!({ "type": format!("response.output_item.{step}"), "output_index": index, "item": item }))
    });
    Reply::chunks(events)
}

pub fn response(output: &[Value]) -> Reply {
    items(output).chunk(json!({ "type": "response.completed", "response": { "status": "completed", "output": output } }))
}

pub fn response_text(text: &str) -> Reply {
    response(&[
        json!({ "type": "message", "id": "msg_1", "content": [{ "type": "output_text", "text": text }] }),
    ])
}

pub fn function_call(call_id: &str, id: &str) -> Value {
    json!({ "type": "function_call", "id": id, "call_id": call_id, "name": "bash", "arguments": r#"{"command":"touch ran"}"# })
}

/// One chunk for each part.
pub fn candidate(parts: &[Value], finish_reason: &str) -> Reply {
    let chunks = parts
        .iter()
        .map(|part| json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] }));
    Reply::chunks(chunks).chunk(json!({ "candidates": [{ "finishReason": finish_reason }] }))
}

pub fn candidate_text(text: &str) -> Reply {
    candidate(&[json!({ "text": text })], "STOP")
}
