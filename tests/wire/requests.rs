//! What the model is sent.

use crate::support::*;

fn reasoning_model(compat: Value) -> Value {
    json!({ "compat": compat, "models": [{ "id": "small", "reasoning": true }, { "id": "other" }] })
}

fn true_call() -> Value {
    json!({ "index": 0, "id": "a", "function": { "name": "bash", "arguments": r#"{"command":"true"}"# } })
}

#[test]
fn reasoning_goes_back_unchanged_even_after_a_restart() {
    let thinking =
        Reply::stream().delta(json!({ "reasoning_content": " hm\n" })).fragment(true_call());
    let world = World::new([
        Reply::text("theirs"),
        thinking.finish("tool_calls"),
        Reply::text("b"),
        Reply::text("c"),
    ])
    .provider(reasoning_model(json!({ "requiresReasoningContentOnAssistantMessages": true })));
    for model in ["other", "small", "small"] {
        assert_eq!(world.ctl(&["run", "--standalone", "-c", "--model", model, "go"]).code, Some(0));
    }
    let replies =
        world.model.messages(3).into_iter().filter(|message| message["role"] == "assistant");
    assert_eq!(
        replies.map(|reply| text(&reply["reasoning_content"])).collect::<Vec<_>>(),
        ["", " hm\n", ""]
    );
}

#[test]
fn another_model_is_not_sent_the_thinking() {
    let thinking = Reply::stream().delta(json!({ "reasoning": "private" })).say("a").finish("stop");
    let world = World::new([thinking, Reply::text("b")]);
    for model in ["small", "other"] {
        world.ctl(&["run", "--standalone", "-c", "--model", model, "go"]);
    }
    assert_eq!(world.model.messages(1)[2], json!({ "role": "assistant", "content": "a" }));
}

#[test]
fn reasoning_details_are_replayed_in_order_with_pieces_joined() {
    let piece =
        |index: u32, text: &str| json!({ "type": "reasoning.text", "index": index, "text": text });
    let signed = json!({ "type": "reasoning.text", "index": 1, "text": "c", "signature": "s+/=" });
    let encrypted = json!({ "type": "reasoning.encrypted", "id": "a", "data": "e+/=" });
    let details = [piece(0, "a"), piece(0, "b"), signed.clone(), encrypted.clone()].into_iter();
    let reply = details.fold(Reply::stream(), |reply, detail| {
        reply.delta(json!({ "reasoning_details": [detail] }))
    });
    let ran =
        World::new([reply.fragment(true_call()).finish("tool_calls"), Reply::text("done")]).run();
    assert_eq!(ran.sent(1)[2]["reasoning_details"], json!([piece(0, "ab"), signed, encrypted]));
    assert_eq!(messages(&ran.events, "assistant")[0]["content"][0]["thinking"], "abc");
}

#[test]
fn an_unknown_server_gets_the_plainest_request() {
    let world = World::new([Reply::bash("true"), Reply::stream().finish("stop"), Reply::text("b")]);
    let server = ["run", "--standalone", "--base-url", &world.model.url, "--model", "any/name"];
    world.ctl(&[&server[..], &["--max-turns", "2", "one"]].concat());
    world.ctl(&[&server[..], &["-c", "--tools", "", "two"]].concat());

    let mut body = world.model.body(2);
    body["messages"][0]["content"].take();
    assert_has(&body["messages"][4]["content"].take(), &["was empty"]);
    let function = json!({ "name": "bash", "arguments": r#"{"command":"true"}"# });
    let messages = json!([
        { "role": "system", "content": null },
        { "role": "user", "content": "one" },
        { "role": "assistant", "content": "", "tool_calls": [{ "id": "c0", "type": "function", "function": function }] },
        { "role": "tool", "tool_call_id": "c0", "content": "(no output)" },
        { "role": "user", "content": null },
        { "role": "user", "content": "two" },
    ]);
    let options = json!({ "include_usage": true });
    assert_eq!(
        body,
        json!({ "model": "any/name", "stream": true, "stream_options": options, "messages": messages })
    );
    assert!(!world.model.request(0).body.contains("strict"));
    assert!(!world.model.request(0).headers.contains_key("authorization"));
}

#[test]
fn each_vendor_gets_its_own_limit_field_role_and_thinking_switch() {
    for (provider, role, expected) in [
        (
            "openai",
            "developer",
            json!({ "store": false, "max_completion_tokens": 99, "reasoning_effort": "high" }),
        ),
        (
            "deepseek",
            "system",
            json!({ "max_tokens": 99, "thinking": { "type": "enabled" }, "reasoning_effort": "high" }),
        ),
        ("groq", "system", json!({ "max_completion_tokens": 99, "reasoning_effort": "high" })),
        ("openrouter", "system", json!({ "max_tokens": 99, "reasoning": { "effort": "high" } })),
    ] {
        let world = World::new([Reply::text("x")]);
        let patch = json!({ "baseUrl": world.model.url, "api": "openai-completions", "models": [{ "id": "m", "reasoning": true, "maxTokens": 99 }] });
        write(
            world.home.join("models.json"),
            json!({ "providers": { provider: patch } }).to_string(),
        );
        world.ctl(&["run", "--standalone", "--thinking", "high", "go"]);
        let mut body = world.model.body(0);
        assert_eq!(body["messages"][0]["role"], role);
        let common = ["model", "stream", "stream_options", "tools", "messages", "prompt_cache_key"];
        body.as_object_mut().unwrap().retain(|key, _| !common.contains(&key.as_str()));
        assert_eq!(body, expected, "{provider}");
    }
}

#[test]
fn strict_is_sent_only_on_opt_in() {
    let ran = World::new([Reply::text("x")])
        .provider(json!({ "compat": { "supportsStrictMode": true } }))
        .run();
    assert_eq!(ran.world.model.body(0)["tools"][0]["function"]["strict"], false);
}

#[test]
fn each_request_is_a_prefix_of_the_next_across_a_restart_a_new_day_and_a_new_frontend() {
    let call = Reply::calls(&[("bash", json!({ "timeout": 0.1e2, "command": "echo é" }))]);
    let world = World::new([call, Reply::text("a"), Reply::text("b"), Reply::text("c")])
        .file("AGENTS.md", "Rule.");
    // These zones are 26 hours apart, so their dates always differ.
    let daemon = world.serve_as(world.agentd(&["serve"]).env("TZ", "AAA+12"));
    let mut first = world.session();
    first.run("one");
    drop(daemon);
    let _daemon = world.serve_as(world.agentd(&["serve"]).env("TZ", "BBB-14"));
    let (mut second, mut third) = (world.connect(), world.connect());
    second.open(first.id.as_str());
    second.run("two");
    third.open(first.id.as_str());
    third.run("three");

    for number in 0..3 {
        let [earlier, later] = [number, number + 1].map(|n| world.model.request(n).body);
        assert!(later.starts_with(earlier.strip_suffix("]}").unwrap()), "{earlier}\n{later}");
    }
    let prompt =
        text(&world.model.messages(0)[0]["content"]).replace(world.root.to_str().unwrap(), "");
    assert!(!prompt.contains(|c: char| c.is_ascii_digit()), "{prompt}");
    assert_eq!(stored(&first.path).iter().filter(|e| e["message"]["role"] == "system").count(), 1);
}

#[test]
fn a_change_of_instructions_or_tools_is_recorded_as_a_diff() {
    let mut ran = World::new([Reply::text("a"), Reply::text("b")]).run();
    write(ran.world.project.join("AGENTS.md"), "New rule.");
    ran.frontend.call("session/open", json!({ "session": ran.frontend.id, "tools": ["-write"] }));
    let events = ran.frontend.run("again");
    let diff = messages(&events, "system")[0];
    assert_eq!(
        diff["sections"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["project_context"]
    );
    assert_eq!(
        (&diff["toolsAdded"], &diff["toolsRemoved"]),
        (&Value::Null, &json!([{ "name": "write" }]))
    );
    assert_has(&ran.sent(1)[0]["content"], &["You are a coding agent", "New rule."]);
    assert_eq!(ran.world.model.body(1)["tools"].as_array().unwrap().len(), 4);
}

#[test]
fn the_fixed_prompt_stays_under_a_thousand_tokens() {
    let body = World::new([Reply::text("a")]).run().world.model.body(0);
    let bytes = text(&body["messages"][0]["content"]).len() + body["tools"].to_string().len();
    assert!(bytes / 4 < 1000, "{bytes} bytes");
}

#[test]
fn a_garbled_name_and_a_long_id_go_back_in_a_form_that_strict_servers_take() {
    let call = json!({ "id": "x".repeat(84), "function": { "name": "functions.bash<|x|>", "arguments": "{}" } });
    let ran =
        World::new([Reply::stream().fragment(call).finish("tool_calls"), Reply::text("done")])
            .run();
    let (call, result) = (&ran.sent(1)[2]["tool_calls"][0], &ran.sent(1)[3]);
    assert_eq!(
        (&call["function"]["name"], &call["id"]),
        (&json!("functions_bash__x__"), &result["tool_call_id"])
    );
    assert!(text(&call["id"]).len() <= 40);
}
