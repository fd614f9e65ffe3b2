//! Changing model within a session, falling back to another, and keeping caches warm.

use crate::support::{apis::*, *};

/// One model for each API, named for it, at the world's one server.
fn several(script: impl IntoIterator<Item = Reply>) -> World {
    let model =
        |id, api| json!({ "id": id, "api": api, "reasoning": true, "input": ["text", "image"] });
    let models = [
        model("claude", MESSAGES),
        model("gpt", RESPONSES),
        model("gemini", GEMINI),
        json!({ "id": "small" }),
    ];
    World::new(script).provider(json!({ "models": models }))
}

fn strings_at(value: &Value, key: &str) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| strings_at(item, key)).collect(),
        Value::Object(fields) => (fields.iter())
            .flat_map(
                |(name, field)| {
                    if name == key { vec![text(field)] } else { strings_at(field, key) }
                },
            )
            .collect(),
        _ => Vec::new(),
    }
}

#[test]
fn long_call_ids_are_rewritten_for_each_api_and_stay_distinct_and_paired() {
    let long =
        |letter: &str| function_call("call_1", &format!("fc_{letter}+/={}", "x".repeat(436)));
    let script = [
        response(&[long("A"), long("B")]),
        response_text("a"),
        message_text("b"),
        Reply::text("c"),
        message_text("d"),
    ];
    let world = several(script);
    for (model, more) in
        [("gpt", &[][..]), ("claude", &["-c"]), ("small", &["-c"]), ("claude", &["-c"])]
    {
        world.ctl_with(&[], &[&["run", "--model", model, "go"], more].concat());
    }
    let check = |calls: Vec<String>, results: Vec<String>, limit: usize| {
        let fits = |id: &String| {
            id.len() <= limit && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        assert!(
            calls == results && calls[0] != calls[1] && calls.iter().all(fits),
            "{calls:?} {results:?}"
        );
        calls
    };
    let own = world.model.body(1)["input"].clone();
    let (ids, item_ids) = (strings_at(&own, "call_id"), strings_at(&own, "id"));
    check(ids[..2].into(), ids[2..].into(), 64);
    assert!(check(item_ids.clone(), item_ids, 64).iter().all(|id| id.starts_with("fc_")));
    let sent = |request: usize, result_key, limit| {
        let messages = json!(world.model.messages(request));
        check(strings_at(&messages, "id"), strings_at(&messages, result_key), limit)
    };
    sent(3, "tool_call_id", 40);
    assert_eq!(sent(2, "tool_use_id", 64), sent(4, "tool_use_id", 64));
}

#[test]
fn thinking_stays_with_its_model_and_the_first_model_gets_everything_back() {
    let thought =
        json!({ "type": "thinking", "thinking": "private plan", "signature": "A-signature" });
    let script = [
        message(&[thought.clone(), tool_use("toolu_1", "true")], "tool_use"),
        message_text("a"),
        Reply::text("b"),
        candidate_text("c"),
        message_text("d"),
    ];
    let world = several(script).file("shot", png(2, 2));
    world.ctl_with(&[], &["run", "--model", "claude", "@shot", "look"]);
    for model in ["small", "gemini", "claude"] {
        world.ctl_with(&[], &["run", "-c", "--model", model, "go"]);
    }
    for request in [2, 3] {
        let body = world.model.request(request).body;
        assert!(!body.contains("private plan") && !body.contains("A-signature"), "{body}");
    }
    assert_has(&world.model.transcript(2)[0], &["look", "text only"]);
    assert_eq!(
        world.model.body(3)["contents"][1]["parts"],
        json!([{ "functionCall": { "name": "bash", "args": { "command": "true" } }, "thoughtSignature": "skip_thought_signature_validator" }])
    );
    assert_eq!(
        world.model.body(3)["generationConfig"]["thinkingConfig"]["thinkingLevel"],
        "MEDIUM"
    );
    let back = world.model.messages(4);
    assert_eq!(
        (&back[0]["content"][1]["type"], &back[1]["content"][0]),
        (&json!("image"), &thought)
    );
}

#[test]
fn the_cache_marker_moves_to_the_newest_result_and_does_not_pile_up() {
    let direct = (0..5)
        .map(|turn| message(&[tool_use("same_id", &format!("echo {turn}"))], "tool_use"))
        .chain([message_text("ok")]);
    let routed = World::new(
        (0..5).map(|turn| Reply::bash(&format!("echo {turn}"))).chain([Reply::text("ok")]),
    );
    let models = json!({ "providers": { "openrouter": { "baseUrl": routed.model.url } } });
    let routed = routed.home_file("models.json", models.to_string());
    for (world, model) in
        [(several(direct), "claude"), (routed, "openrouter/anthropic/claude-next")]
    {
        world.ctl_with(&[], &["run", "--model", model, "go"]);
        for request in 1..6 {
            let newest = world.model.messages(request).pop().unwrap();
            assert_eq!(newest["content"][0]["cache_control"], json!({ "type": "ephemeral" }));
            assert!(newest["role"] == "tool" || newest["content"][0]["type"] == "tool_result");
            // The other one is on the system prompt.
            assert_eq!(world.model.request(request).body.matches("cache_control").count(), 2);
        }
    }
}

#[test]
fn the_cache_key_is_stable_and_short_however_long_the_sessions_id() {
    let world = several([response_text("a"), response_text("b")]);
    let path = craft(&world, []);
    write(
        path.clone(),
        std::fs::read_to_string(&path).unwrap().replace("crafted", &"i".repeat(80)),
    );
    for request in 0..2 {
        world.ctl_with(&[], &["run", "--session", path.to_str().unwrap(), "--model", "gpt", "go"]);
        assert_eq!(world.model.body(request)["prompt_cache_key"], "i".repeat(64));
    }
}

#[test]
fn a_change_in_mid_run_holds_from_the_next_request_and_one_when_idle_survives_a_restart() {
    let (first, gate) = Reply::bash("true").gate();
    let world = several([first, message_text("a"), response_text("b")])
        .settings(json!({ "defaultModel": "small" }));
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    world.model.request(0);
    assert_eq!(
        frontend.prompt("/model claude:low")["output"],
        "model mock/claude, thinking low, mode default, sandbox workspace"
    );
    drop(gate);
    assert_eq!(frontend.next("run_end")["text"], "a");
    assert_eq!(world.model.body(1)["thinking"]["budget_tokens"], 2048);

    assert_eq!(frontend.refused("session/configure", json!({ "model": "nope" })).0, "no_model");
    let setup = frontend.call("session/configure", json!({ "model": "gpt", "thinking": "max" }));
    assert_eq!([&setup["model"], &setup["thinking"]], ["mock/gpt", "high"]);
    daemon.crash();
    world.ctl_with(&[], &["run", "-c", "go"]);
    assert_eq!(world.model.body(2)["reasoning"]["effort"], "high");
}

#[test]
fn fallbacks_take_over_in_order_and_the_next_run_tries_the_sessions_own_model_again() {
    let (down, broke) =
        (|| Reply::status(503, "down", &[]), Reply::status(429, "insufficient_quota", &[]));
    let settings = json!({ "defaultModel": "small", "fallbackModels": ["small", "openai/gpt-4o", "gpt", "claude"], "retry": { "maxRetries": 1 } });
    let script = [
        down(),
        down(),
        broke,
        down(),
        message(&[tool_use("a", "true")], "tool_use"),
        message_text("a"),
        Reply::text("b"),
    ];
    let mut ran = several(script).settings(settings).run();
    let changes: Vec<_> = of_type(&ran.events, "fallback")
        .iter()
        .map(|event| json!([event["from"], event["to"]]))
        .collect();
    assert_eq!(changes, [json!(["mock/small", "mock/gpt"]), json!(["mock/gpt", "mock/claude"])]);
    assert_has(&notices(&ran.events)[0], &["fallbackModels", "OPENAI_API_KEY"]);
    assert_eq!(ran.end()["text"], "a");

    let mut health = ran.frontend.call("models/list", json!({}))["health"].take();
    assert!(health[0].as_object_mut().unwrap().remove("firstTokenMs").unwrap().is_u64());
    assert_eq!(
        health,
        json!([{ "provider": "mock", "requests": 6, "errors": 4, "errorsInARow": 0, "lastError": "HTTP 503: down" }])
    );
    ran.daemon.crash();
    assert_eq!(ran.world.ctl_with(&[], &["run", "-c", "go"]).stdout, "b\n");
    assert_eq!(ran.world.model.body(6)["model"], "small");
}

#[test]
fn a_wrong_key_or_a_private_server_never_falls_back() {
    let world = World::new([Reply::status(401, "no", &[]), Reply::status(402, "pay", &[])])
        .settings(json!({ "fallbackModels": ["other"] }));
    assert_eq!(world.ctl_with(&[], &["run", "go"]).code, Some(1));
    assert_eq!(
        world.ctl_with(&[], &["run", "--base-url", &world.model.url, "--model", "m", "go"]).code,
        Some(1)
    );
    assert_eq!(world.model.count(), 2);
}

#[test]
fn strict_servers_get_alternating_roles_short_ids_and_thinking_as_text() {
    let compat = json!({ "requiresAlternatingRoles": true, "requiresShortToolCallIds": true, "requiresThinkingAsText": true, "openRouterRouting": { "only": ["x"] } });
    let thought = json!({ "content": [{ "type": "thinking", "thinking": [text_block("Hm.")] }, text_block("So.")] });
    let call =
        json!({ "id": "c0", "function": { "name": "bash", "arguments": { "command": "true" } } });
    let refusal = || Reply::status(400, "no", &[]);
    let script = [
        refusal(),
        Reply::stream().delta(thought).fragment(call).finish("tool_calls"),
        refusal(),
        Reply::text("ok"),
    ];
    let mut ran = World::new(script).provider(json!({ "compat": compat })).run();
    ran.frontend.run("two");
    ran.frontend.run("three");
    assert_eq!(
        ran.world.model.transcript(3),
        [
            "user: go",
            "assistant: Noted.",
            "user: two",
            "assistant: Hm.\n\nSo.",
            "tool: (no output)",
            "assistant: Noted.",
            "user: three"
        ]
    );
    assert_eq!(
        (text(&ran.sent(3)[5]["tool_call_id"]).len(), &ran.world.model.body(3)["provider"]),
        (9, &json!({ "only": ["x"] }))
    );
}

#[test]
fn every_vendors_way_of_saying_that_the_allowance_is_spent_falls_back_at_once() {
    for (status, body) in [
        (403, "reached its monthly spending limit"),
        (413, r#"{"error":{"code":"rate_limit_exceeded"}}"#),
        (400, "Your credit balance is too low"),
    ] {
        let ran = World::new([Reply::status(status, body, &[]), Reply::text("ok")])
            .settings(json!({ "fallbackModels": ["other"] }))
            .run();
        assert_eq!(
            (&ran.end()["text"], &ran.world.model.body(1)["model"]),
            (&json!("ok"), &json!("other"))
        );
    }
}

#[test]
fn thinking_that_came_as_a_part_of_the_content_goes_back_as_one() {
    let piece = |text: &str, signature: Value| json!({ "content": [{ "type": "thinking", "thinking": [text_block(text)], "signature": signature }] });
    let reply = Reply::stream()
        .delta(piece("H", Value::Null))
        .delta(piece("m.", "sig".into()))
        .say("So.")
        .finish("stop");
    let mut ran = World::new([reply, Reply::text("b")]).run();
    ran.frontend.run("again");
    assert_eq!(
        ran.sent(1)[2]["content"],
        json!([{ "type": "thinking", "signature": "sig", "thinking": [text_block("Hm.")] }, text_block("So.")])
    );
}
