//! Native extensions, played by the tests. `tests/interop` has the libraries' and Pi's.

use crate::support::{stage::*, *};

#[test]
fn hooks_come_in_the_order_of_a_run_and_only_those_subscribed_to() {
    let order = [
        "sessionStart",
        "input",
        "beforeRun",
        "turnStart",
        "context",
        "providerHeaders",
        "providerRequest",
        "providerResponse",
        "toolCall",
        "toolResult",
        "turnEnd",
    ];
    let mut stage = Stage::hooked(
        [Reply::bash("true"), Reply::text("a"), Reply::text("b")],
        &[&order[..], &["beforeSettle", "runEnd"]].concat(),
    );
    stage.user.prompt("go");
    for name in order.iter().chain(&order[3..8]).chain(&["turnEnd", "beforeSettle", "runEnd"]) {
        let request = stage.extension.message();
        assert_eq!(request["method"], format!("hook/{name}"));
        stage.extension.respond(&request, Value::Null);
    }
    let events = stage.user.until("run_end");
    assert_eq!((&events.last().unwrap()["text"], notices(&events)), (&json!("a"), vec![]));

    stage.extension.call("extension/register", json!({}));
    stage.user.run("again");
    stage.extension.assert_quiet();
}

#[test]
fn input_is_changed_or_handled_at_the_opening_and_in_mid_run() {
    let (reply, gate) = Reply::stream().say("a").gate();
    let mut stage = Stage::hooked([reply.finish("stop"), Reply::text("b")], &["input"]);
    stage.user.prompt("ping");
    assert_eq!(
        stage.hook("input", json!({ "handled": true })),
        json!({ "text": "ping", "images": [], "fromExtension": false })
    );
    let end = stage.user.next("run_end");
    assert_eq!(
        (&end["outcome"], &end["turns"], stage.world.model.count()),
        (&json!("done"), &json!(0), 0)
    );

    stage.user.prompt("one");
    stage.hook("input", json!({ "text": "ONE" }));
    stage.user.until("text_delta");
    stage.user.prompt("drop me");
    stage.user.prompt("two");
    drop(gate);
    assert_eq!(stage.hook("input", json!({ "handled": true }))["delivery"], "followUp");
    stage.hook("input", json!({ "text": "TWO" }));
    stage.user.until("run_end");
    assert_eq!(stage.world.model.transcript(1), ["user: ONE", "assistant: a", "user: TWO"]);
    assert_eq!(stage.user.call("queue/list", json!({}))["prompts"], json!([]));
}

#[test]
fn a_change_of_the_prompt_is_stored_once_and_holds_only_while_it_is_repeated() {
    let mut stage = Stage::hooked(texts(&["a", "b", "c", "d"]), &["beforeRun"]);
    let mut stored = Vec::new();
    for _ in 0..2 {
        stage.user.prompt("go");
        let request = stage.request("hook/beforeRun");
        let longer = format!("{}\n\nSpeak softly.", text(&request["params"]["systemPrompt"]));
        stage.extension.respond(
            &request,
            json!({ "systemPrompt": longer, "messages": [{ "text": "a hint" }] }),
        );
        stored.push(messages(&stage.user.until("run_end"), "system").len());
    }
    assert_eq!(stored, [1, 0]);
    assert_eq!(stage.system(1).matches("Speak softly.").count(), 1);
    assert_eq!(stage.world.model.transcript(0), ["user: go", "user: a hint"]);
    for answer in
        [json!({ "systemPrompt": "Only this.", "sections": { "more": "And this." } }), json!({})]
    {
        stage.user.prompt("go");
        stage.hook("beforeRun", answer);
        stage.user.until("run_end");
    }
    assert_eq!(stage.system(2), "Only this.\n\nAnd this.");
    assert_eq!(stage.system(3), stage.system(0).replace("\n\nSpeak softly.", ""));
}

#[test]
fn the_request_is_changed_for_once_and_the_key_is_never_shown() {
    let world = World::new(texts(&["a"]))
        .provider(json!({ "apiKey": "sk-very-secret-key", "headers": { "x-old": "1" } }));
    let mut stage = Stage::new(
        world,
        json!({ "hooks": ["context", "providerHeaders", "providerRequest", "providerResponse"] }),
    );
    stage.user.prompt("go");
    stage.hook("context", json!({ "messages": [{ "role": "user", "content": "instead" }] }));
    let shown = stage.hook(
        "providerHeaders",
        json!({ "headers": { "x-new": "2", "x-old": null, "bad name": "3" } }),
    );
    assert_eq!(shown, json!({ "model": "mock/small", "headers": { "x-old": "1" } }));
    let mut request = stage.request("hook/providerRequest");
    request["params"]["payload"]["seed"] = 7.into();
    stage.extension.respond(&request, request["params"].clone());
    assert_eq!(stage.hook("providerResponse", json!({}))["status"], 200);
    let events = stage.user.until("run_end");
    assert_has(&notices(&events).concat(), &["\"bad name\""]);
    assert_eq!(messages(&events, "user")[0]["content"][0]["text"], "go");
    let headers = stage.world.model.request(0).headers;
    assert_eq!(
        (&*headers["x-new"], headers.get("x-old"), &*headers["authorization"]),
        ("2", None, "Bearer sk-very-secret-key")
    );
    assert_eq!(
        (&stage.world.model.body(0)["seed"], stage.world.model.transcript(0)),
        (&json!(7), vec!["user: instead".to_owned()])
    );
}

#[test]
fn a_call_is_blocked_or_changed_and_the_gate_judges_what_it_becomes() {
    let script = (0..6).map(|_| Reply::bash("touch ran")).chain([Reply::text("done")]);
    let world = World::new(script)
        .settings(json!({ "permissions": { "deny": ["bash(touch forbidden)"] } }));
    let mut stage = Stage::new(world, json!({ "hooks": ["toolCall", "toolResult"] }));
    stage.user.prompt("go");
    stage.hook("toolCall", json!({ "block": "not today" }));
    stage.hook("toolCall", json!({ "arguments": { "command": "touch forbidden" } }));
    stage.hook("toolCall", json!({ "arguments": { "nonsense": 1 } }));
    stage.extension.fail("hook/toolCall", "it broke");
    stage.hook("toolCall", json!({ "block": 5 }));
    stage.hook("toolCall", json!({ "arguments": { "command": "echo changed" } }));
    let result = stage.hook(
        "toolResult",
        json!({ "content": [{ "type": "text", "text": "patched" }], "isError": true }),
    );
    assert_has(&result["content"], &["changed"]);
    let events = stage.user.until("run_end");
    let said =
        ["not today", "denied", "failed to check it", "it broke", "unreadable result", "patched"];
    results(&events).iter().zip(said).for_each(|((text, _), part)| assert_has(text, &[part]));
    assert!(results(&events).iter().all(|(_, is_error)| *is_error));
    assert_eq!(
        (stage.world.has("ran"), stage.world.has("forbidden"), notices(&events).len()),
        (false, false, 3)
    );
}

#[test]
fn a_tool_shows_output_may_end_the_run_and_can_be_switched_off() {
    let tools = json!({ "tools": [{ "name": "finish", "description": "d" }, { "name": "no good", "description": "d" }] });
    let mut stage =
        Stage::new(World::new([Reply::calls(&[("finish", json!({}))]), Reply::text("a")]), tools);
    stage.user.prompt("go");
    let call = stage.request("tool/call");
    stage.extension.call("extension/output", json!({ "callId": "c0", "text": "almost" }));
    assert_eq!(stage.user.next("tool_output")["text"], "almost");
    stage.extension.respond(&call, json!({ "text": "over", "isFinal": true }));
    assert_eq!(stage.user.next("run_end")["turns"], 1);
    assert_eq!(stage.world.model.tools(0).last().unwrap(), "finish");

    stage.extension.call("extension/tools", json!({ "tools": ["read", "grep", "unheard-of"] }));
    assert_eq!(
        stage.extension.call("extension/state", json!({}))["setup"]["tools"],
        json!(["read", "search_content"])
    );
    stage.user.run("again");
    assert_eq!(stage.world.model.tools(1), ["read", "search_content"]);
}

#[test]
fn a_replaced_tool_is_judged_as_the_built_in_one_and_gives_way_where_commands_are_confined() {
    let script =
        [Reply::bash("git push --force"), Reply::bash("ls"), Reply::text("a"), Reply::text("b")];
    let mut stage = Stage::new(
        World::new(script),
        json!({ "tools": [{ "name": "bash", "description": "Mine" }] }),
    );
    stage.user.prompt("go");
    assert_has(&stage.user.choose("deny"), &["git push --force"]);
    assert_eq!(
        stage.extension.serve("tool/call", json!({ "text": "theirs" }))["arguments"]["command"],
        "ls"
    );
    assert_eq!(results(&stage.user.until("run_end"))[1].0, "theirs");
    stage.user.call("session/configure", json!({ "sandbox": "workspace" }));
    stage.user.run("again");
    let is_mine =
        |request| stage.world.model.body(request)["tools"][1]["function"]["description"] == "Mine";
    assert_eq!((is_mine(0), is_mine(3)), (true, false));
}

#[test]
fn a_replaced_tool_does_not_run_if_commands_were_confined_while_its_call_waited() {
    let mut stage = Stage::new(
        World::new([Reply::bash("sh build.sh"), Reply::text("a")]),
        json!({ "tools": [{ "name": "bash", "description": "Mine" }] }),
    );
    stage.user.call("session/configure", json!({ "mode": "ask" }));
    stage.user.prompt("go");
    let dialog = stage.user.asked();
    stage.user.call("session/configure", json!({ "mode": "plan" }));
    stage.user.respond(&dialog, json!({ "optionId": "allow" }));
    assert_has(&stage.world.model.transcript(1)[2], &["confines commands", "did not run"]);
    stage.extension.assert_quiet();
}

#[test]
fn a_subagent_cannot_get_round_its_parents_hooks() {
    let delegate = Reply::calls(&[("subagent", json!({ "agent": "worker", "tasks": ["do it"] }))]);
    let world =
        World::new([delegate, Reply::bash("touch ran"), Reply::text("child"), Reply::text("root")]);
    let mut stage = Stage::new(
        world.settings(json!({ "defaultTools": ["+subagents"] })),
        json!({ "hooks": ["toolCall", "runEnd"] }),
    );
    stage.user.prompt("go");
    assert_eq!(stage.hook("toolCall", json!({}))["bySubagent"], false);
    assert_eq!(stage.hook("toolCall", json!({ "block": "no" }))["bySubagent"], true);
    assert_eq!(stage.hook("runEnd", json!({}))["text"], "root");
    assert!(!stage.world.has("ran"));
}

#[test]
fn a_command_is_a_run_that_answers_what_it_sends_and_in_mid_run_it_does_not_wait() {
    let (reply, gate) = Reply::stream().say("a").gate();
    let mut stage = Stage::new(World::new([reply.finish("stop")]), command("mine"));
    assert_has(
        &stage.user.call("commands/list", json!({})),
        &["\"name\":\"mine\"", "\"fromExtension\":true"],
    );
    stage.user.prompt("/mine one two");
    assert_eq!(
        stage.extension.serve("command/run", json!({ "text": "said" }))["arguments"],
        "one two"
    );
    assert_eq!(stage.user.next("run_end")["text"], "said");
    stage.user.prompt("/mine");
    stage.extension.fail("command/run", "no luck");
    assert_eq!(stage.user.next("run_end")["error"], "/mine failed: no luck");

    let run = stage.user.prompt("/mine")["runId"].take();
    let call = stage.request("command/run");
    assert_eq!(stage.extension.call("extension/state", json!({}))["isIdle"], true);
    stage.extension.call(
        "extension/send",
        json!({ "text": "a note", "customType": "mine", "whenIdle": "store" }),
    );
    assert_eq!(
        stage.extension.call("extension/send", json!({ "text": "/not a command" }))["runId"],
        run
    );
    stage.extension.respond(&call, json!({}));
    stage.user.until("text_delta");
    assert_eq!(stage.world.model.transcript(0), ["user: a note", "user: /not a command"]);
    assert_eq!(stage.user.prompt("/mine")["runId"], "");
    stage.extension.serve("command/run", json!({ "text": "beside" }));
    assert_eq!(stage.user.next("notice")["message"], "beside");
    drop(gate);
    assert_eq!(stage.user.next("run_end")["runId"], run);
}

#[test]
fn a_command_may_compact_and_a_hook_may_write_the_summary_or_call_it_off() {
    let mut registration = command("shrink");
    registration["hooks"] = json!(["beforeCompaction"]);
    let mut stage = Stage::new(cramped(100_000, 100, texts(&["a", "b", "c"])), registration);
    ["first", "second"].iter().for_each(|name| drop(stage.user.run(&sized(name, 300))));
    let refused = stage.user.send("session/compact", json!({}));
    stage.hook("beforeCompaction", json!({ "cancel": true }));
    assert_has(&stage.user.response(refused)["error"], &["cancelled"]);
    stage.user.until("compaction_end");

    stage.user.prompt("/shrink");
    let call = stage.request("command/run");
    stage.extension.send("session/compact", json!({ "instructions": "briefly" }));
    stage.extension.respond(&call, json!({}));
    let told = stage.hook("beforeCompaction", json!({ "summary": "Its own words." }));
    assert_has(&told, &["\"reason\":\"manual\"", "briefly", "first"]);
    assert_eq!(of_type(&stage.user.until("run_end"), "compaction_end").len(), 1);
    stage.user.run("third");
    assert_has(&stage.world.model.transcript(2)[0], &["Its own words."]);
}

#[test]
fn moves_forks_switches_and_models_are_put_to_the_hooks() {
    let mut stage = Stage::hooked(
        texts(&["a", "b"]),
        &["beforeMove", "afterMove", "beforeFork", "beforeLeave", "modelSelect"],
    );
    ["one", "two"].iter().for_each(|prompt| drop(stage.user.run(prompt)));
    let entry = stage.user.entry("two");
    for (method, hook) in [
        ("session/goto", "beforeMove"),
        ("session/fork", "beforeFork"),
        ("session/clone", "beforeFork"),
        ("session/leave", "beforeLeave"),
    ] {
        let request = stage.user.send(method, json!({ "entry": entry }));
        stage.hook(hook, json!({ "cancel": true }));
        assert_eq!(stage.user.response(request)["error"]["data"]["kind"], "cancelled", "{method}");
    }
    let request = stage.user.send("session/goto", json!({ "entry": entry, "summarize": true }));
    let proposed = stage.hook("beforeMove", json!({ "summary": "It went nowhere." }));
    assert_eq!(stage.hook("afterMove", json!({})), proposed);
    assert_eq!(stage.user.response(request)["result"]["summary"], "It went nowhere.");

    stage.extension.call("session/configure", json!({ "model": "other" }));
    assert_eq!(
        stage.hook("modelSelect", json!({})),
        json!({ "model": "mock/other", "thinking": "off", "previousModel": "mock/small", "previousThinking": "off" })
    );
    assert_eq!(stage.world.model.count(), 2);
}

#[test]
fn it_stores_entries_sets_badges_asks_models_and_keeps_a_run_going() {
    let world = World::new([Reply::text("aside").usage(10, 5), Reply::text("a"), Reply::text("b")])
        .provider(json!({ "apiKey": "sk-very-secret-key" }));
    let mut stage = Stage::new(world, json!({ "hooks": ["beforeSettle"] }));
    let asked = json!({ "messages": [{ "role": "user", "content": "hm?" }] });
    assert_eq!(stage.extension.call("extension/complete", asked)["content"][0]["text"], "aside");
    assert_eq!(stage.user.call("session/stats", json!({}))["usage"]["input"], 10);
    stage.extension.call(
        "extension/store",
        json!({ "customType": "mine", "data": ["sk-very-secret-key", 1] }),
    );
    assert_eq!(
        stage.extension.call("session/log", json!({ "from": 1 }))["entries"][0]["data"],
        json!(["[redacted]", 1])
    );
    let forged = json!({ "customType": "agentd.permission", "data": {} });
    assert_eq!(stage.extension.refused("extension/store", forged).0, "invalid_params");
    assert_has(
        &stage.user.refused("extension/badge", json!({ "key": "k" })).1,
        &["only an extension"],
    );
    stage.extension.call("extension/badge", json!({ "key": "k", "text": "two\nlines" }));
    assert_eq!(
        stage.world.connect().attach(&stage.user.id, json!({}))["badges"],
        json!({ "k": "two lines" })
    );

    stage.extension.call("extension/send", json!({ "text": "wake up" }));
    stage.hook("beforeSettle", json!({ "messages": [{ "text": "and more" }] }));
    stage.extension.call("extension/quit", json!({}));
    stage.hook("beforeSettle", json!({}));
    assert_eq!(stage.user.next("run_end")["text"], "b");
    stage.user.next("quit");
    assert_eq!(
        stage.world.model.transcript(2),
        ["user: wake up", "assistant: a", "user: and more"]
    );
}

#[test]
fn a_crash_blocks_calls_until_it_is_back_and_is_told_to_frontends_and_the_doctor() {
    let script = [
        Reply::bash("touch ran"),
        Reply::bash("touch ran"),
        Reply::text("a"),
        Reply::bash("touch ran"),
        Reply::text("b"),
        Reply::bash("touch ran"),
        Reply::text("c"),
    ];
    let mut stage = Stage::hooked(script, &["toolCall"]);
    stage.user.prompt("go");
    stage.request("hook/toolCall");
    stage.extension.end_input();
    let events = stage.user.until("run_end");
    assert_eq!(
        (events.last().unwrap()["outcome"].as_str(), results(&events).len()),
        (Some("done"), 2)
    );
    write(stage.world.home.join("extensions/mine"), "#!/bin/sh\necho no such module >&2");
    eventually("the doctor knows", || {
        stage.world.ctl(&["doctor"]).stdout.contains("it has ended, and said: last words")
    });
    assert_has(&notices(&stage.user.run("again")).concat(), &["not loaded", "no such module"]);
    assert!(!stage.world.has("ran"));

    write(stage.world.home.join("extensions/mine"), &stage.puppet.script);
    stage.user.prompt("once more");
    let mut revived = stage.puppet.with_hooks(&["toolCall"]);
    revived.serve("hook/toolCall", json!({}));
    stage.user.until("run_end");
    assert!(stage.world.has("ran"));
}

#[test]
fn a_hang_costs_its_time_limit_three_times_at_most_and_time_in_a_dialog_does_not_count() {
    let script =
        (0..5).map(|number| Reply::bash(&format!("touch {number}"))).chain([Reply::text("a")]);
    let mut stage = Stage::new(
        World::new(script).settings(json!({ "extensionTimeoutMs": 1500 })),
        json!({ "hooks": ["toolCall"] }),
    );
    stage.user.prompt("go");
    let call = stage.request("hook/toolCall");
    let question = json!({ "kind": "confirm", "title": "Sure?", "timeoutMs": 2000 });
    assert_eq!(stage.extension.call("dialog/open", question)["reason"], "timed_out");
    stage.extension.respond(&call, json!({}));
    let hung = stage.request("hook/toolCall");
    assert_eq!(
        stage.request("hook/cancel")["params"],
        json!({ "hook": "toolCall", "requestId": hung["id"] })
    );
    let events = stage.user.until("run_end");
    assert_eq!(
        results(&events).iter().map(|(_, is_error)| *is_error).collect::<Vec<_>>(),
        [false, true, true, true, true]
    );
    assert_has(&notices(&events).concat(), &["took over 1.5s", "stopped after 3 hooks"]);
}

#[test]
fn an_abort_does_not_wait_for_a_hook_and_hands_the_prompt_back() {
    let mut stage = Stage::new(
        World::new([]).settings(json!({ "extensionTimeoutMs": 0 })),
        json!({ "hooks": ["input"] }),
    );
    stage.user.prompt("mine");
    stage.request("hook/input");
    assert_eq!(stage.user.call("session/abort", json!({}))["prompts"][0]["text"], "mine");
    assert_eq!(stage.user.next("run_end")["outcome"], "aborted");
}

#[test]
fn garbage_is_skipped_and_a_flood_or_a_silent_start_costs_only_that_extension() {
    let chatty = registering(command("chatty"))
        .replace("read -r start", "read -r start; echo hello; echo '{\"a\": 1}'");
    let world = World::new(texts(&["a"]))
        .settings(json!({ "extensionTimeoutMs": 2000 }))
        .home_file("extensions/chatty", chatty)
        .home_file("extensions/flood", "#!/bin/sh\nexec yes")
        .home_file("extensions/silent", "#!/bin/sh\nexec sleep 100")
        .home_file("extensions/odd", registering(json!({ "hooks": ["never"] })))
        .home_file("extensions/lost", "#!/no/such/program");
    let ran = world.ctl_with(&[], &["run", "go"]);
    assert_eq!((ran.code, &*ran.stdout), (Some(0), "a\n"));
    let told = [
        "use standard error: hello",
        "flooding",
        "silent: not loaded: it did not answer",
        "unknown variant `never`",
        "cannot start /no/such/program",
    ];
    assert_has(&ran.stderr, &told);
}

#[test]
fn they_end_with_their_session_which_they_do_not_keep_loaded_and_start_again_on_reload() {
    let hooks = ["sessionStart", "sessionEnd"];
    let mut stage = Stage::hooked(texts(&["a"]), &hooks);
    assert_eq!(stage.hook("sessionStart", json!({})), json!({ "isReload": false }));
    stage.user.run("go");
    stage.user.run("/reload");
    assert_eq!(stage.hook("sessionEnd", json!({})), json!({ "isReload": true }));
    assert_eq!(stage.extension.line(), "");
    stage.extension = stage.puppet.with_hooks(&hooks);
    assert_eq!(stage.hook("sessionStart", json!({})), json!({ "isReload": true }));

    stage.extension.attach(&stage.user.id, json!({}));
    stage.user.call("session/detach", json!({}));
    let last = stage.request("hook/sessionEnd");
    stage.extension.call("session/rename", json!({ "name": "last word" }));
    stage.extension.respond(&last, json!({}));
    eventually("it is unloaded", || {
        stage.user.call("daemon/status", json!({}))["sessions"] == json!([])
    });
    assert_eq!(stage.user.call("session/list", json!({}))["sessions"][0]["name"], "last word");
}

#[test]
fn one_that_is_still_starting_when_its_session_is_left_or_deleted_ends_too() {
    for farewell in ["session/detach", "session/delete"] {
        let puppet = Puppet::new();
        let world = World::new([]).home_file("extensions/mine", &puppet.script);
        let (_daemon, mut user) = (world.serve(), world.session());
        let mut extension = puppet.connected();
        let start = extension.take(|message| message["method"] == "extension/start");
        user.call(farewell, json!({}));
        extension.respond(&start, json!({}));
        assert_eq!(extension.line(), "", "{farewell}");
    }
}

#[test]
fn a_command_keeps_its_own_end_and_its_dialog_is_not_the_runs() {
    let (reply, gate) = Reply::stream().say("answer").gate();
    let mut stage = Stage::new(World::new([reply.finish("stop")]), command("mine"));
    let opening = stage.user.prompt("/mine");
    let call = stage.request("command/run");
    let joined = stage.user.prompt("a question");
    stage.extension.respond(&call, json!({ "text": "first" }));
    stage.user.until("text_delta");

    let beside = stage.user.prompt("/mine");
    let call = stage.request("command/run");
    stage.extension.send("dialog/open", json!({ "kind": "confirm", "title": "Sure?" }));
    assert_eq!(stage.user.choose("yes")["promptIds"], json!([beside["promptId"]]));

    stage.user.prompt("/mine");
    stage.request("command/run");
    stage.extension.send("dialog/open", json!({ "kind": "confirm", "title": "For which?" }));
    assert_eq!(stage.user.choose("yes").get("promptIds"), None);
    stage.extension.respond(&call, json!({ "text": "second" }));
    drop(gate);
    let said = [opening, joined, beside].map(|accepted| {
        text(&stage.user.call("prompt/wait", json!({ "promptId": accepted["promptId"] }))["text"])
    });
    assert_eq!(said, ["first", "answer", "second"]);
}

#[test]
fn a_projects_own_need_trust_which_only_another_can_give() {
    let world =
        World::new(texts(&["a"])).file(".agentd/extensions/theirs", registering(command("theirs")));
    assert_has(&world.ctl_with(&[], &["extensions"]).stderr, &["untrusted"]);
    assert_has(
        &world.ctl_with(&[], &["extensions", "--trust"]).stdout,
        &["theirs (native)\n  commands  theirs"],
    );
    let mut stage = Stage::new(world, json!({ "hooks": ["projectTrust"] }));
    stage.user.prompt("go");
    assert_eq!(
        stage.hook("projectTrust", json!({ "trusted": true }))["folder"],
        json!(stage.world.project)
    );
    assert!(of_type(&stage.user.until("run_end"), "dialog_open").is_empty());
    assert_has(&stage.user.call("commands/list", json!({})), &["theirs"]);
    assert!(!stage.world.home.join("trust.json").exists());
}

#[test]
fn they_are_found_as_people_save_them_and_one_that_is_named_has_to_load() {
    let saved = format!("\u{feff}{}", registering(command("windows")).replacen('\n', "\r\n", 1));
    let world = World::new(texts(&["a", "b"]))
        .settings(json!({ "extensions": ["../elsewhere/tool", "!*skipped"] }))
        .home_file(
            "extensions/folder/index.sh",
            registering(
                json!({ "flags": [{ "name": "loud" }], "commands": [{ "name": "windows" }] }),
            ),
        )
        .home_file("extensions/skipped", registering(command("skipped")))
        .home_file("extensions/README.md", "not one")
        .home_file("../elsewhere/tool", saved)
        .file(".pi/extensions/helper.sh", "#!/bin/sh\ntouch started")
        .file("broken", "#!/bin/sh\nexit 1")
        .file("notes.txt", "x");
    let listed = world.report(&["extensions", "--trust", "--flag", "loud", "--flag", "typo=1"]);
    let names: Vec<_> = listed["extensions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| {
            (text(&one["path"]).replace(world.root.to_str().unwrap(), ""), one["error"].clone())
        })
        .collect();
    assert_eq!(
        names,
        [
            ("/elsewhere/tool".into(), Value::Null),
            ("/home/extensions/folder/index.sh".into(), Value::Null)
        ]
    );
    assert_has(
        &listed["findings"],
        &["/windows is shadowed", "no extension has the flag \\\"typo\\\""],
    );
    assert!(!listed["findings"].to_string().contains("loud") && !world.has("started"));
    assert_eq!(world.report(&["extensions", "--no-extensions"])["extensions"], json!([]));

    for (named, said) in
        [("missing", "no such file"), ("notes.txt", "not an extension"), ("broken", "did not load")]
    {
        let ran = world.ctl_with(&[], &["run", "-e", named, "go"]);
        assert_eq!((ran.code, world.model.count()), (Some(1), 0), "{named}");
        assert_has(&ran.stderr, &[said]);
    }
}

#[test]
fn pis_kind_says_what_to_install_and_installs_nothing_unasked() {
    let npm = "echo \"$@\" >> \"$HOME/npm.log\"; d=node_modules/@earendil-works/pi-coding-agent; mkdir -p $d; echo {} > $d/package.json";
    let world = World::new(texts(&["a", "b", "c"]))
        .home_file("extensions/theirs.ts", "")
        .program("node", "echo v20.1.0")
        .program("npm", npm);
    assert_has(
        &world.ctl_with(&[], &["extensions"]).stdout,
        &["need Node 22.19 or later", "v20.1.0"],
    );
    let host = registering(command("hosted"))
        .replace("#!/bin/sh", "[ $1 = --version ] && exec echo v24.0.0");
    let world = world.program("node", &host);
    assert_has(
        &world.ctl_with(&[], &["run", "--on-ask", "allow", "go"]).stderr,
        &["agentctl extensions setup"],
    );
    assert!(!world.root.join("npm.log").exists());

    let (_daemon, mut user) = (world.serve(), world.session());
    user.prompt("go");
    assert_has(&user.choose("yes"), &["pi-coding-agent 1.10.0"]);
    user.until("run_end");
    assert_has(&user.call("commands/list", json!({})), &["hosted"]);
    assert_has(
        &std::fs::read_to_string(world.root.join("npm.log")).unwrap(),
        &["--ignore-scripts", "pi-coding-agent@1.10.0"],
    );
}

#[test]
fn an_abort_ends_a_command_that_has_outlasted_the_run() {
    let (held, gate) = Reply::stream().say("first").gate();
    let mut stage = Stage::new(World::new([held.finish("stop")]), command("mine"));
    stage.user.prompt("go");
    stage.user.until("text_delta");
    let beside = stage.user.prompt("/mine");
    stage.request("command/run");
    drop(gate);
    stage.user.until("run_end");
    stage.user.call("session/abort", json!({}));
    let end = stage.user.call("prompt/wait", json!({ "promptId": beside["promptId"] }));
    assert_eq!(end["outcome"], "aborted");
}
