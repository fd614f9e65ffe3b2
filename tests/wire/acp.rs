//! `agentd acp`, driven in raw JSON. `tests/interop/acp` does it with ACP's own clients.

use crate::support::*;

struct Editor {
    wire: Frontend,
    process: Process,
    /// The response to `session/new`.
    session: Value,
}

impl Editor {
    fn connect(world: &World, abilities: Value) -> Self {
        let (mut wire, process) = world.stdio(&mut world.agentd(&["acp"]));
        wire.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": abilities }));
        Self { wire, process, session: Value::Null }
    }

    fn start(world: &World, abilities: Value) -> Self {
        let mut editor = Self::connect(world, abilities);
        editor.session =
            editor.wire.call("session/new", json!({ "cwd": world.project, "mcpServers": [] }));
        editor.wire.id = text(&editor.session["sessionId"]);
        editor
    }

    fn prompt(&mut self, words: &str) -> u64 {
        self.wire.send("session/prompt", json!({ "prompt": [{ "type": "text", "text": words }] }))
    }

    /// The updates that came ahead of a response, but for lists of commands, and the response.
    fn until(&mut self, request: u64) -> (Vec<Value>, Value) {
        let mut updates = Vec::new();
        loop {
            let mut message = self.wire.message();
            match message["method"].as_str() {
                None if message["id"] == request => return (updates, message),
                Some("session/update")
                    if message["params"]["update"]["availableCommands"].is_array() => {}
                _ => updates.push(message["params"]["update"].take()),
            }
        }
    }

    fn run(&mut self, words: &str) -> (Vec<Value>, Value) {
        let request = self.prompt(words);
        self.until(request)
    }

    fn choose(&mut self, option: &str) -> Value {
        self.wire.serve(
            "session/request_permission",
            json!({ "outcome": { "outcome": "selected", "optionId": option } }),
        )
    }
}

fn of_kind<'a>(updates: &'a [Value], kind: &str) -> Vec<&'a Value> {
    updates.iter().filter(|update| update["sessionUpdate"] == kind).collect()
}

fn said(updates: &[Value], kind: &str) -> String {
    of_kind(updates, kind).iter().map(|update| text(&update["content"]["text"])).collect()
}

fn kinds(request: &Value) -> Vec<String> {
    let options = request["options"].as_array().unwrap();
    options
        .iter()
        .map(|option| format!("{}={}", text(&option["optionId"]), text(&option["kind"])))
        .collect()
}

#[test]
fn a_run_shows_its_text_calls_and_diffs_and_loading_shows_them_again() {
    let edit = json!({ "path": "a", "edits": [{ "oldText": "two", "newText": "2" }] });
    let answer = Reply::stream()
        .delta(json!({ "reasoning_content": "hm" }))
        .say("do")
        .say("ne")
        .finish("stop")
        .usage(90, 10);
    let world =
        World::new([Reply::calls(&[("edit", edit)]), Reply::bash("echo '```'; false"), answer])
            .file("a", "one\ntwo\n");
    let mut editor = Editor::start(&world, json!({}));
    let (live, mut response) = editor.run("go");
    assert_eq!(response["result"]["_meta"]["agentd"]["receipt"].take()["files"][0]["path"], "a");
    assert_eq!(
        response["result"],
        json!({ "stopReason": "end_turn", "_meta": { "agentd": { "outcome": "done", "verified": false, "receipt": null } } })
    );
    assert_has(&json!(of_kind(&live, "tool_call_update")), &["files changed: a", "no check ran"]);
    assert_eq!(
        of_kind(&live, "usage_update")[0],
        &json!({ "sessionUpdate": "usage_update", "used": 100, "size": 128_000 })
    );
    assert_eq!(said(&live, "user_message_chunk"), "");

    let mut second = Editor::connect(&world, json!({}));
    let load = second.wire.send(
        "session/load",
        json!({ "sessionId": editor.wire.id, "cwd": world.project, "mcpServers": [] }),
    );
    let (replayed, _) = second.until(load);
    assert_eq!(said(&replayed, "user_message_chunk"), "go");
    let path = world.project.join("a");
    for updates in [&live, &replayed] {
        assert_eq!(
            [said(updates, "agent_thought_chunk"), said(updates, "agent_message_chunk")],
            ["hm", "done"]
        );
        let calls = of_kind(updates, "tool_call");
        assert_eq!(
            [&calls[0]["kind"], &calls[1]["kind"], &calls[0]["title"]],
            ["edit", "execute", "edit a"]
        );
        assert_ne!(calls[0]["toolCallId"], calls[1]["toolCallId"]);
        let last = |call: &Value| {
            updates.iter().rfind(|update| update["toolCallId"] == call["toolCallId"]).unwrap()
        };
        assert_eq!(
            last(calls[0])["content"],
            json!([{ "type": "diff", "path": path, "oldText": "one\ntwo\n", "newText": "one\n2\n" }])
        );
        assert_eq!(last(calls[0])["locations"], json!([{ "path": path, "line": 2 }]));
        assert_eq!([&last(calls[0])["status"], &last(calls[1])["status"]], ["completed", "failed"]);
        assert!(text(&last(calls[1])["content"][0]["content"]["text"]).starts_with("````\n```\n"));
    }
}

#[test]
fn a_prompts_links_resources_and_images_reach_the_model() {
    use base64::prelude::*;
    let world = World::new([Reply::text("seen")]).speaking("openai-completions", json!({}));
    let mut editor = Editor::start(&world, json!({}));
    let blocks = json!([
        { "type": "text", "text": "compare " },
        { "type": "resource_link", "name": "a b.rs", "uri": "file:///srv/a%20b.rs#L3:9" },
        { "type": "text", "text": "with" },
        { "type": "resource", "resource": { "uri": "file:///srv/c.rs", "text": "fn c() {}" } },
        { "type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(png(2, 2)) },
    ]);
    editor.wire.call("session/prompt", json!({ "prompt": blocks }));
    let sent = &world.model.messages(0)[1]["content"];
    assert_eq!(
        sent[0]["text"],
        "<file path=\"/srv/c.rs\">\nfn c() {}\n</file>\n\ncompare @/srv/a b.rs#L3:9 with @/srv/c.rs"
    );
    assert_eq!(sent[1]["type"], "image_url");
    let sound = json!([{ "type": "audio", "mimeType": "audio/wav", "data": "" }]);
    assert_eq!(
        editor.wire.refused("session/prompt", json!({ "prompt": sound })).0,
        "invalid_params"
    );
}

#[test]
fn a_session_outlives_its_editor_and_another_frontend_takes_over_its_dialog() {
    let world = World::new([Reply::bash("rm -rf old"), Reply::text("gone")]).file("old/a", "");
    let mut editor = Editor::start(&world, json!({}));
    editor.prompt("go");
    let asked = editor.wire.take(|message| message["method"] == "session/request_permission");
    assert_eq!(
        kinds(&asked["params"]),
        [
            "allow=allow_once",
            "allow_always=allow_always",
            "deny=reject_once",
            "allow_project=allow_always"
        ]
    );
    editor.wire.end_input();
    assert_eq!(editor.process.finish().code, Some(0));
    let mut frontend = world.connect();
    assert_eq!(frontend.attach(&editor.wire.id, json!({}))["status"], "blocked");
    frontend.choose("allow");
    assert_eq!((&frontend.next("run_end")["text"], world.has("old")), (&json!("gone"), false));
}

#[test]
fn what_another_frontend_does_shows_in_the_editor_and_withdraws_its_question() {
    let world = World::new([Reply::bash("rm -rf old"), Reply::text("kept")]);
    let (mut editor, mut frontend) = (Editor::start(&world, json!({})), world.connect());
    frontend.attach(&editor.wire.id, json!({}));
    frontend.prompt("from elsewhere");
    let asked = editor.wire.take(|message| message["method"] == "session/request_permission");
    frontend.choose("deny");
    assert_eq!(
        editor.wire.take(|message| message["method"] == "$/cancel_request")["params"]["requestId"],
        asked["id"]
    );
    frontend.until("run_end");
    frontend.call("session/configure", json!({ "mode": "plan" }));
    let mut update = |kind: &str| {
        editor.wire.take(|message| message["params"]["update"]["sessionUpdate"] == kind)["params"]["update"].take()
    };
    assert_eq!(update("user_message_chunk")["content"]["text"], "from elsewhere");
    assert_eq!(update("current_mode_update")["currentModeId"], "plan");
}

#[test]
fn no_answer_an_unknown_option_and_an_editor_that_cannot_ask_all_refuse_and_go_on() {
    let remove = || Reply::bash("rm -rf old");
    let world = World::new([remove(), remove(), remove(), Reply::text("kept")]).file("old/a", "");
    let mut editor = Editor::start(&world, json!({}));
    let request = editor.prompt("go");
    editor.wire.serve(
        "session/request_permission",
        json!({ "outcome": { "outcome": "cancelled", "optionId": "allow" } }),
    );
    editor.choose("Allow");
    editor.wire.fail("session/request_permission", "unknown method");
    assert_eq!(
        (&editor.until(request).1["result"]["stopReason"], world.has("old")),
        (&json!("end_turn"), true)
    );
}

#[test]
fn prompts_with_the_same_text_that_share_a_run_get_their_own_answers() {
    let (held, gate) = Reply::stream().say("begun").gate();
    let refusal = Reply::status(400, r#"{"error":{"message":"no such thing"}}"#, &[]);
    let world = World::new([held.finish("stop"), Reply::text("one"), refusal]);
    let mut editor = Editor::start(&world, json!({}));
    let mut frontend = world.connect();
    frontend.attach(&editor.wire.id, json!({}));
    frontend.prompt("go");
    frontend.next("text_delta");
    let [first, second] = [(); 2].map(|()| {
        let request = editor.prompt("continue");
        frontend.next("queue");
        request
    });
    drop(gate);
    assert_eq!(editor.wire.response(first)["result"]["stopReason"], "end_turn");
    assert_has(&editor.wire.response(second)["error"]["message"], &["no such thing"]);
}

#[test]
fn an_editor_that_cannot_ask_does_not_refuse_for_another_prompt_with_the_same_text() {
    let (held, gate) = Reply::stream().say("begun").gate();
    let world = World::new([
        held.finish("stop"),
        Reply::bash("rm -rf theirs"),
        Reply::text("for them"),
        Reply::bash("rm -rf ours"),
        Reply::text("for us"),
    ])
    .file("theirs/a", "")
    .file("ours/a", "");
    let mut editor = Editor::start(&world, json!({}));
    let mut frontend = world.connect();
    frontend.attach(&editor.wire.id, json!({}));
    frontend.prompt("go");
    frontend.next("text_delta");
    frontend.prompt("continue");
    frontend.next("queue");
    let request = editor.prompt("continue");
    frontend.next("queue");
    drop(gate);
    editor.wire.fail("session/request_permission", "unknown method");
    // A refusal would reach the daemon ahead of this.
    editor.wire.call("session/list", json!({}));
    frontend.choose("allow");
    editor.wire.fail("session/request_permission", "unknown method");
    let (updates, response) = editor.until(request);
    assert_eq!(response["result"]["stopReason"], "end_turn");
    assert_eq!((world.has("theirs"), world.has("ours")), (false, true));
    let shown: Vec<_> =
        updates.iter().filter_map(|update| update["content"]["text"].as_str()).collect();
    assert_eq!(shown, ["go", "begun", "continue", "for them", "for us"]);
}

#[test]
fn text_is_asked_for_in_a_form_or_else_can_be_skipped() {
    let asks = Reply::calls(&[("ask_user", json!({ "question": "Which port?" }))]);
    let world = World::new([asks, Reply::text("ok"), Reply::text("a plan")]);
    let mut editor = Editor::start(&world, json!({ "elicitation": { "form": {} } }));
    let request = editor.prompt("go");
    let form = editor
        .wire
        .serve("elicitation/create", json!({ "action": "accept", "content": { "text": "8080" } }));
    editor.until(request);
    assert_eq!(form["message"], "Which port?");
    assert_has(&world.model.transcript(1).join("\n"), &["The user answered: 8080"]);

    let mut plain = Editor::start(&world, json!({}));
    plain.wire.call("session/set_mode", json!({ "modeId": "plan" }));
    let request = plain.prompt("plan it");
    assert_eq!(
        kinds(&plain.choose("revise")),
        ["execute=allow_once", "revise=reject_once", "cancel=reject_once"]
    );
    assert_has(&plain.choose("agentd.skip")["toolCall"]["content"], &["agentctl attach"]);
    assert_eq!(plain.until(request).1["result"]["stopReason"], "end_turn");
}

#[test]
fn each_way_that_a_run_ends_has_its_answer() {
    let (stalled, _gate) = Reply::stream().say("partial").gate();
    let cut = || Reply::stream().say("long").finish("length");
    let world = World::new([
        stalled,
        Reply::status(400, r#"{"error":{"message":"no such thing"}}"#, &[]),
        cut(),
        cut(),
        cut(),
    ]);
    let mut editor = Editor::start(&world, json!({}));
    let request = editor.prompt("go");
    editor.wire.take(|message| message["params"]["update"]["content"]["text"] == "partial");
    editor.wire.write(format!("{}\n", json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": editor.wire.id } })));
    assert_eq!(editor.until(request).1["result"]["stopReason"], "cancelled");
    let failed = editor.run("again").1;
    assert_eq!(failed["error"]["code"], -32603);
    assert_has(&failed["error"]["message"], &["no such thing"]);
    assert_eq!(editor.run("more").1["result"]["stopReason"], "max_tokens");
    let unknown = editor.wire.send(
        "session/load",
        json!({ "sessionId": "nope", "cwd": world.project, "mcpServers": [] }),
    );
    assert_eq!(editor.until(unknown).1["error"]["code"], -32002);
}

#[test]
fn pickers_and_commands_change_the_session_and_follow_each_other() {
    let world = World::new([Reply::text("hi")]).home_file("prompts/review.md", "Review $1");
    let mut editor = Editor::start(&world, json!({}));
    let offered = editor.wire.message()["params"]["update"]["availableCommands"].take();
    assert_has(&offered, &["\"compact\"", "\"review\""]);
    let models = json!([{ "value": "mock/small", "name": "mock/small" }, { "value": "mock/other", "name": "mock/other" }]);
    assert_eq!(editor.session["configOptions"][1]["options"], models);
    let chosen = editor
        .wire
        .call("session/set_config_option", json!({ "configId": "model", "value": "mock/other" }));
    assert_eq!(chosen["configOptions"][1]["currentValue"], "mock/other");
    assert_eq!(said(&editor.run("/review x").0, "user_message_chunk"), "");
    assert_eq!(
        (&world.model.body(0)["model"], &*world.model.transcript(0).pop().unwrap()),
        (&json!("other"), "user: Review x")
    );
    let (updates, _) = editor.run("/mode ask");
    assert_eq!(of_kind(&updates, "current_mode_update")[0]["currentModeId"], "ask");
    assert_has(&said(&updates, "agent_message_chunk"), &["mode ask"]);
    assert_has(
        &editor.wire.refused("session/set_mode", json!({ "modeId": "yolo" })).1,
        &["teacher"],
    );
}

#[test]
fn with_no_model_a_session_opens_and_its_prompt_says_what_to_do() {
    let world = World::new([]).home_file("models.json", "{}");
    let mut editor = Editor::start(&world, json!({}));
    assert_has(&editor.run("hi").1["error"]["message"], &["API_KEY"]);
}

#[test]
fn an_editors_mcp_server_is_on_at_once_with_its_values_taken_literally_and_never_stored() {
    let server = Mcp::echoing(&["find"]);
    let world =
        World::new([Reply::calls(&[("mcp__My_Tools__find", json!({}))]), Reply::text("done")]);
    let mut editor = Editor::connect(&world, json!({}));
    let script = format!("printf %s \"$TOKEN\" > ../token; {}", server.relay);
    let servers = json!([
        { "name": "My Tools!", "command": "bash", "args": ["-c", script], "env": [{ "name": "TOKEN", "value": "!echo $HOME" }] },
        { "type": "sse", "name": "old", "url": "http://127.0.0.1:1/", "headers": [] },
    ]);
    editor.wire.id = text(
        &editor.wire.call("session/new", json!({ "cwd": world.project, "mcpServers": servers }))["sessionId"],
    );
    let (updates, _) = editor.run("go");
    assert_eq!(
        of_kind(&updates, "tool_call_update").last().unwrap()["status"],
        "completed",
        "{updates:?}"
    );
    assert_has(&of_kind(&updates, "tool_call")[0]["title"], &["\"old\" is left out"]);
    assert_eq!(said(&updates, "agent_message_chunk"), "done");
    assert_eq!(world.read("../token"), "!echo $HOME");
    assert!(!world.ctl(&["session", "export", &editor.wire.id, "-"]).stdout.contains("echo $HOME"));
}

#[test]
fn trust_is_asked_only_in_a_form_which_no_policy_for_permissions_fills_in() {
    let world = World::new(texts(&["a", "b"])).file(".agentd/SYSTEM.md", "The project's own");
    let (updates, _) = Editor::start(&world, json!({})).run("go");
    assert_has(&of_kind(&updates, "tool_call")[0], &["agentctl trust"]);
    let mut editor = Editor::start(&world, json!({ "elicitation": { "form": {} } }));
    let request = editor.prompt("go");
    editor.wire.serve(
        "elicitation/create",
        json!({ "action": "accept", "content": { "text": "trust_once" } }),
    );
    editor.until(request);
    let is_loaded = [0, 1]
        .map(|request| world.model.messages(request)[0].to_string().contains("The project's own"));
    assert_eq!(is_loaded, [false, true]);
}

#[test]
fn paths_are_spelt_as_the_editor_does_and_a_prompt_outlasts_loading_its_session_again() {
    let (answer, gate) = Reply::stream().gate();
    let world = World::new([
        Reply::calls(&[("read", json!({ "path": "a" }))]),
        answer.say("done").finish("stop"),
    ])
    .file("a", "");
    let link = world.root.join("link");
    std::os::unix::fs::symlink(&world.project, &link).unwrap();
    let mut editor = Editor::connect(&world, json!({ "fs": { "readTextFile": true } }));
    let place = json!({ "cwd": link, "mcpServers": [] });
    editor.wire.id = text(&editor.wire.call("session/new", place.clone())["sessionId"]);
    let request = editor.prompt("go");
    assert_eq!(
        editor.wire.serve("fs/read_text_file", json!({ "content": "x" }))["path"],
        json!(link.join("a"))
    );
    editor.wire.call("session/load", place);
    drop(gate);
    assert_eq!(editor.until(request).1["result"]["stopReason"], "end_turn");
}
