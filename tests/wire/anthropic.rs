//! Anthropic's Messages API.

use agentd_llm::{Catalog, Choice, Client};
use agentd_protocol::{ThinkingLevel, ToolDefinition};

use crate::support::{apis::*, *};

fn claude(script: impl IntoIterator<Item = Reply>) -> World {
    World::new(script).speaking(MESSAGES, json!({ "apiKey": "k" }))
}

#[test]
fn signed_and_redacted_thinking_go_back_intact_and_unsigned_thinking_does_not() {
    let kept = [
        json!({ "type": "thinking", "thinking": "", "signature": "c2ln" }),
        json!({ "type": "redacted_thinking", "data": "ZGF0YQ==" }),
        tool_use("toolu_1", "true"),
    ];
    let unsigned = json!({ "type": "thinking", "thinking": "never signed" });
    let ran =
        claude([message(&[&[unsigned], &kept[..]].concat(), "tool_use"), message_text("ok")]).run();
    assert_eq!(ran.sent(1)[1], json!({ "role": "assistant", "content": kept }));
    assert_eq!(of_type(&ran.events, "thinking_delta")[0]["text"], "never signed");
    let Request { target, headers, .. } = ran.world.model.request(0);
    assert_eq!(
        [&target, &headers["x-api-key"], &headers["anthropic-version"]],
        ["/v1/messages", "k", "2023-06-01"]
    );
}

#[test]
fn a_reply_counts_only_with_its_last_event_and_keeps_the_first_events_usage() {
    let usage = json!({ "input_tokens": 500, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 20 });
    let hello = || {
        Reply::chunks([
            json!({ "type": "message_start", "message": { "usage": usage } }),
            json!({ "type": "content_block_start", "index": 0, "content_block": text_block("He") }),
            json!({ "type": "done" }),
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": "llo" } }),
            json!({ "type": "message_delta", "delta": {}, "usage": { "output_tokens": 7 } }),
            json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
        ])
    };
    let error = json!({ "type": "error", "error": { "type": "api_error", "message": "Internal" } });
    let ran =
        claude([hello(), hello().chunk(error), hello().chunk(json!({ "type": "message_stop" }))])
            .run();
    let last = messages(&ran.events, "assistant")[2];
    assert_eq!((of_type(&ran.events, "retry").len(), &ran.end()["text"]), (2, &json!("Hello")));
    assert_eq!(
        ["input", "cacheRead", "cacheWrite", "output"].map(|name| &last["usage"][name]),
        [500, 30, 20, 7]
    );
}

#[test]
fn results_open_the_next_message_and_a_failed_ones_image_and_a_notice_follow_them() {
    let world = claude([message_text("ok")]);
    let image = json!({ "type": "image", "data": "aW1n", "mimeType": "image/png" });
    let call = |id| json!({ "type": "toolCall", "id": id, "name": "read", "arguments": {} });
    let result = |id, failed: bool| json!({ "type": "message", "message": { "role": "toolResult", "toolCallId": id, "isError": failed, "content": [text_block(id), image] } });
    let mut reply = said("assistant", "");
    reply["message"]["content"] = json!([call("a"), call("b")]);
    let notice = json!({ "type": "custom_message", "customType": "note", "content": "a notice" });
    let path =
        craft(&world, [said("user", "look"), reply, result("a", false), notice, result("b", true)]);
    world.ctl_with(&[], &["run", "--session", path.to_str().unwrap(), "next"]);

    let sent = world.model.messages(0);
    let image = json!({ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "aW1n" } });
    assert_eq!(
        sent[2]["content"].as_array().unwrap()[..5],
        [
            json!({ "type": "tool_result", "tool_use_id": "a", "content": [text_block("a"), image], "is_error": false }),
            json!({ "type": "tool_result", "tool_use_id": "b", "content": [text_block("b")], "is_error": true }),
            text_block("The images from those results:"),
            image,
            text_block("a notice"),
        ]
    );
}

#[test]
fn each_level_is_asked_for_as_the_model_takes_it_and_never_with_a_temperature() {
    let adaptive = json!({ "forceAdaptiveThinking": true, "bindsThinking": true });
    let bound = json!({ "type": "adaptive", "display": "summarized", "block_binding": { "prefix_mismatch_behavior": "drop_block" } });
    for (level, compat, thinking, effort, temperature, beta) in [
        ("off", json!({}), json!({ "type": "disabled" }), None, Some(0.5), "mine"),
        (
            "low",
            json!({}),
            json!({ "type": "enabled", "budget_tokens": 2048 }),
            None,
            None,
            "mine,interleaved-thinking-2025-05-14",
        ),
        (
            "high",
            json!({}),
            json!({ "type": "enabled", "budget_tokens": 15_360 }),
            None,
            None,
            "mine,interleaved-thinking-2025-05-14",
        ),
        (
            "minimal",
            adaptive,
            bound,
            Some("low"),
            None,
            "mine,thinking-binding-controls-2026-08-01",
        ),
    ] {
        let model = json!({ "compat": compat, "samplingParams": { "temperature": 0.5 }, "headers": { "anthropic-beta": "mine" } });
        let world = World::new([message_text("ok")]).speaking(MESSAGES, model);
        world.ctl_with(&[], &["run", "--thinking", level, "go"]);
        let body = world.model.body(0);
        assert_eq!(
            (
                &body["thinking"],
                body["output_config"]["effort"].as_str(),
                body["temperature"].as_f64()
            ),
            (&thinking, effort, temperature)
        );
        assert_eq!(world.model.request(0).headers["anthropic-beta"], beta);
    }
}

/// No built-in tool has such a schema, so this goes to the provider's client directly.
#[tokio::test]
async fn alternatives_at_a_schemas_root_become_one_object_that_keeps_its_definitions() {
    let server = Model::serve([message_text("ok")]);
    let catalog = Catalog::default();
    let choice = Choice { base_url: Some(&server.url), api: Some(MESSAGES), ..Choice::named("m") };
    let definitions = json!({ "Id": { "type": "string" }, "ByName": { "properties": { "name": { "type": "string" } } } });
    let by_id = json!({ "properties": { "id": { "$ref": "#/$defs/Id" } }, "required": ["id"] });
    let parameters =
        json!({ "anyOf": [by_id, { "$ref": "#/$defs/ByName" }], "$defs": definitions });
    let request = agentd_llm::Request {
        taps: &[],
        encoded: None,
        model: &catalog.choose(choice).unwrap(),
        system: "",
        tools: &[ToolDefinition { name: "find".into(), parameters, ..Default::default() }],
        messages: Vec::new(),
        thinking: ThinkingLevel::Off,
        input_tokens: 0,
        cache_key: None,
        idle_timeout: None,
    };
    Client::default().stream(&request, &drop, &tokio_util::sync::CancellationToken::new()).await;
    assert_eq!(
        server.body(0)["tools"][0]["input_schema"],
        json!({ "type": "object", "$defs": definitions, "properties": { "id": { "$ref": "#/$defs/Id" }, "name": { "type": "string" } } })
    );
}

#[test]
fn a_refusal_ends_the_run_with_its_explanation() {
    let delta = json!({ "stop_reason": "refusal", "stop_details": { "type": "refusal", "explanation": "it could do harm" } });
    let ran = claude([Reply::chunks([
        json!({ "type": "message_delta", "delta": delta }),
        json!({ "type": "message_stop" }),
    ])])
    .run();
    assert_has(&ran.end()["error"], &["refused: it could do harm"]);
    assert_eq!((&ran.end()["outcome"], ran.world.model.count()), (&json!("failed"), 1));
}

#[test]
fn a_paused_reply_is_sent_back_as_it_is_and_goes_on_up_to_a_limit() {
    let blocks = [
        text_block("Searching."),
        json!({ "type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": { "query": "q" } }),
    ];
    let mut ran = claude([message(&blocks, "pause_turn"), message_text("Found.")]).run();
    assert_eq!(ran.sent(1).last().unwrap(), &json!({ "role": "assistant", "content": blocks }));
    assert_eq!((&ran.end()["text"], &ran.end()["turns"]), (&json!("Searching.Found."), &json!(1)));

    ran.world.model.push((0..20).map(|_| message(&blocks, "pause_turn")));
    assert_eq!(
        (&ran.frontend.run("again").pop().unwrap()["outcome"], ran.world.model.count()),
        (&json!("limit"), 13)
    );
}

#[test]
fn thinking_that_the_provider_no_longer_takes_is_left_out_and_the_run_goes_on() {
    let thought = json!({ "type": "thinking", "thinking": "t", "signature": "old" });
    let refusal = Reply::status(
        400,
        r#"{"error":{"message":"Invalid `signature` in `thinking` block"}}"#,
        &[],
    );
    let ran = claude([
        message(&[thought, tool_use("a", "true")], "tool_use"),
        refusal,
        message_text("ok"),
    ])
    .run();
    assert_eq!(
        (&ran.sent(2)[1]["content"], &ran.end()["outcome"]),
        (&json!([tool_use("a", "true")]), &json!("done"))
    );
    assert_has(&notices(&ran.events)[0], &["earlier thinking"]);
}
