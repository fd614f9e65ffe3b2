//! Bytes that a real llama-server sent, on each of its three APIs.

use std::fs;

use crate::support::{apis::*, *};

const APIS: [(&str, &str); 3] =
    [("chat", "openai-completions"), ("responses", RESPONSES), ("messages", MESSAGES)];

fn captured(name: String) -> String {
    fs::read_to_string(fixture("llama").join(name)).unwrap()
}

#[test]
fn text_and_tool_calls_are_read_from_every_capture() {
    for (prefix, api) in APIS {
        let script = ["tool-auto", "tool-required", "tool-result", "text"]
            .map(|name| Reply::stream().raw(captured(format!("{prefix}-{name}.sse"))));
        let ran = World::new(script).provider(json!({ "api": api })).run();
        let replies = messages(&ran.events, "assistant");
        let calls: Vec<_> = replies[..3]
            .iter()
            .map(|reply| json!([reply["content"][0]["name"], reply["content"][0]["arguments"]]))
            .collect();
        assert_eq!(calls, vec![json!(["read_file", { "path": "notes.txt" }]); 3], "{api}");
        assert_eq!(ran.end()["text"], "The capital of France is Paris.", "{api}");
        assert_eq!(replies[0]["usage"]["cacheRead"], 209, "{api}");
        assert_eq!(replies[3]["usage"]["totalTokens"], 35, "{api}");
    }
}

#[test]
fn its_overflow_is_known_for_one_on_every_api() {
    for (prefix, api) in APIS {
        let refusal =
            Reply::status(400, &captured(format!("{prefix}-overflow.response.json")), &[]);
        let ran = World::new([refusal]).provider(json!({ "api": api })).run();
        assert_has(&ran.end()["error"], &["too long for the model", "8320 tokens"]);
    }
}
