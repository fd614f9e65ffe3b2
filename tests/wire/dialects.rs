//! What servers that speak one API say differently, and arguments that models send in the wrong type.

use crate::support::{apis::*, *};

fn failed_response(code: &str, message: &str) -> Reply {
    Reply::chunks([
        json!({ "type": "response.failed", "response": { "error": { "code": code, "message": message } } }),
    ])
}

#[test]
fn a_wait_that_is_only_in_the_message_is_kept_and_slow_down_passes() {
    let cases = [
        ("rate_limit_exceeded", "Rate limit reached. Please try again in 11.054s. Visit …", 11_054),
        ("rate_limit_exceeded", "Please try again in 243ms.", 243),
        ("rate_limit_exceeded", "Please try again in 1m26.4s.", 86_400),
        ("rate_limit_exceeded", "Rate limit is exceeded. Try again in 17 seconds.", 17_000),
        ("slow_down", "Slow down.", 1),
    ];
    let world = World::new([])
        .speaking(RESPONSES, json!({}))
        .settings(json!({ "retry": { "maxDelayMs": 0 } }));
    let _daemon = world.serve();
    for (code, message, delay_ms) in cases {
        world.model.push([failed_response(code, message)]);
        let mut frontend = world.session();
        frontend.prompt("go");
        assert_eq!(frontend.next("retry")["delayMs"], delay_ms, "{message}");
        frontend.call("session/abort", json!({}));
    }
}

#[test]
fn an_apis_keep_alive_events_stretch_the_idle_limit_and_a_gateways_comments_do_not() {
    let cases = [
        (RESPONSES, "data: {\"type\":\"keepalive\",\"sequence_number\":4}\n\n", "6s"),
        (MESSAGES, "event: ping\ndata: {\"type\": \"ping\"}\n\n", "6s"),
        (RESPONSES, ": still here\n\n", "500ms"),
    ];
    std::thread::scope(|threads| {
        for (api, event, limit) in cases {
            threads.spawn(move || {
                let settings = json!({ "httpIdleTimeoutMs": 500, "retry": { "enabled": false } });
                let world = World::new([Reply::stream().forever(event)]).speaking(api, json!({}));
                assert_has(
                    &world.settings(settings).run().end()["error"],
                    &[&format!("no progress for {limit}")],
                );
            });
        }
    });
}

#[test]
fn gemini_is_asked_again_when_it_answers_a_result_with_nothing() {
    let call = candidate(
        &[json!({ "functionCall": { "name": "bash", "args": { "command": "true" } } })],
        "STOP",
    );
    let script = [call, candidate(&[], "STOP"), candidate_text("fine")];
    assert_eq!(World::new(script).speaking(GEMINI, json!({})).run().end()["text"], "fine");
}

#[test]
fn a_leading_think_block_is_thinking_wherever_the_pieces_end() {
    let cases = [
        ("\n<think>a < b</think>\n\nUse <think>.", "a < b", "Use <think>."),
        ("<thin> ice", "", "<thin> ice"),
        ("<thi", "", "<thi"),
    ];
    let world = World::new([]);
    let _daemon = world.serve();
    for (content, thinking, answer) in cases {
        for size in [1, 3, 100] {
            let pieces =
                content.as_bytes().chunks(size).map(|piece| std::str::from_utf8(piece).unwrap());
            world.model.push([pieces.fold(Reply::stream(), Reply::say).finish("stop")]);
            let events = world.session().run("go");
            let blocks = &messages(&events, "assistant")[0]["content"];
            assert_eq!(blocks[0]["thinking"].as_str().unwrap_or_default(), thinking);
            assert_eq!(
                (text(&events.last().unwrap()["text"]), streamed(&events)),
                (answer.into(), answer.into())
            );
        }
    }
    let mut ran = World::new(texts(&["<think>why</think>so", "ok"])).run();
    ran.frontend.run("more");
    assert_eq!(ran.sent(1)[2]["content"], "<think>why</think>\n\nso");
}

#[test]
fn a_calls_extra_content_goes_back_and_another_models_call_gets_a_stand_in() {
    let signed = json!({ "google": { "thought_signature": "c2ln" } });
    let function = json!({ "name": "bash", "arguments": r#"{"command":"true"}"# });
    let call = Reply::stream()
        .fragment(json!({ "id": "c", "function": function, "extra_content": signed }));
    let refusal = json!([{ "error": { "code": 400, "message": "Function call is missing a thought_signature in functionCall parts." } }]);
    let mut ran = World::new([
        call.finish("stop"),
        Reply::text("a"),
        Reply::json(400, refusal),
        Reply::text("b"),
    ])
    .run();
    ran.frontend.call("session/configure", json!({ "model": "mock/other" }));
    assert_eq!(ran.frontend.run("more").last().unwrap()["text"], "b");
    let sent =
        [1, 2, 3].map(|request| ran.sent(request)[2]["tool_calls"][0]["extra_content"].clone());
    assert_eq!(
        sent,
        [
            signed,
            Value::Null,
            json!({ "google": { "thought_signature": "skip_thought_signature_validator" } })
        ]
    );
}

#[test]
fn a_servers_tool_gets_its_arguments_in_the_types_of_its_schema() {
    let properties = json!({
        "n": { "type": "number" }, "on": { "type": "boolean" }, "name": { "type": "string" },
        "either": { "type": ["string", "number"] }, "any": {}, "huge": { "type": "integer" },
        "tags": { "type": "array", "items": { "type": "integer" } }, "to": { "$ref": "#/$defs/to" },
        "maybe": { "anyOf": [{ "type": "integer" }, { "type": "null" }] }, "unset": { "type": "string" },
        "wrong": { "type": "number" }, "ring": { "$ref": "#/properties/ring" },
    });
    let to = json!({ "type": "object", "properties": { "id": { "type": "integer" } } });
    let schema = json!({ "type": "object", "properties": properties, "$defs": { "to": to } });
    let mcp = Mcp::mirroring(json!([{ "name": "t", "inputSchema": schema }]));
    let kept = json!({ "either": "1", "any": "2", "huge": "123456789012345678901234", "wrong": "many", "ring": "3" });
    let mut sent = json!({ "n": "1.5", "on": "true", "name": 7, "tags": "[\"1\"]", "to": "{\"id\":\"2\"}", "maybe": "3", "unset": null });
    let mut wanted =
        json!({ "n": 1.5, "on": true, "name": "7", "tags": [1], "to": { "id": 2 }, "maybe": 3 });
    for arguments in [&mut sent, &mut wanted] {
        arguments.as_object_mut().unwrap().extend(kept.as_object().unwrap().clone());
    }
    let ran = run_calls(&[("mcp__s__t", sent)], |world| {
        world.mcp(json!({ "s": mcp.entry(json!({ "exposure": "direct" })) }))
    });
    assert_eq!(ran.results()[0].0, wanted.to_string());
}
