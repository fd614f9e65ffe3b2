//! The MCP client, against scripted servers on standard input and output.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread::sleep,
    time::Duration,
};

use crate::support::*;

fn direct() -> Value {
    json!({ "exposure": "direct" })
}

fn call(tool: &str) -> Reply {
    Reply::calls(&[(&format!("mcp__s__{tool}"), json!({}))])
}

/// One run with a server `s` that is on from the start.
fn run(server: &Mcp, mut fields: Value, script: impl IntoIterator<Item = Reply>) -> Ran {
    fields["exposure"] = "direct".into();
    World::new(script.into_iter().chain([Reply::text("done")]))
        .mcp(json!({ "s": server.entry(fields) }))
        .run()
}

#[test]
fn a_server_costs_a_few_tokens_and_no_process_until_it_is_enabled_and_stays_on_after_a_restart() {
    let server = Mcp::echoing(&["find"]);
    let entry = server.entry(
        json!({ "description": "Long \"quoted\"\nwords. ".repeat(50), "exposure": "codemode" }),
    );
    let world = World::new([Reply::text("bare")]);
    world.ctl_with(&[], &["run", "go"]);
    let world = world.mcp(json!({ "s": entry, "b": entry, "c": entry, "d": entry, "a-rather-long-name-for-a-server": entry }));
    world.model.push([
        call("find"),
        Reply::enable("mcp:s"),
        call("find"),
        Reply::text("a"),
        call("find"),
        Reply::text("b"),
    ]);
    world.ctl_with(&[], &["run", "go"]);
    let growth = world.model.request(1).body.len() - world.model.request(0).body.len();
    assert!((1..=5 * 25 * 4).contains(&growth), "{growth}");
    assert_eq!(server.count("initialize"), 1);
    let sent = world.model.transcript(4);
    assert_has(&sent[2], &["not active", r#"enable_tools with groups ["mcp:s"]"#]);
    assert_eq!([&sent[4], &sent[6]], ["tool: mcp:s: You now have mcp__s__find.", "tool: find"]);

    world.ctl_with(&[], &["run", "-c", "go"]);
    assert_eq!(world.model.body(5)["tools"], world.model.body(4)["tools"]);
    assert_eq!(world.model.transcript(6).last().unwrap(), "tool: find");
}

#[test]
fn names_are_distinct_short_and_plain_and_the_server_gets_its_own() {
    let long = "x".repeat(69);
    let originals = ["docs.find", "docs_find", &long];
    let calls = Reply::depending(|request| {
        let names = request["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["function"]["name"].as_str().unwrap());
        Reply::calls(
            &names
                .filter(|name| name.starts_with("mcp__"))
                .map(|name| (name, json!({})))
                .collect::<Vec<_>>(),
        )
    });
    let ran = run(&Mcp::echoing(&originals), json!({}), [calls]);
    let cut = format!("mcp__s__{}_914824e8", "x".repeat(47));
    assert_eq!(
        ran.world.model.tools(0)[5..],
        ["mcp__s__docs_find_aeb45098", "mcp__s__docs_find", &cut]
    );
    assert_eq!(ran.results(), originals.map(|name| (name.into(), false)));
}

#[test]
fn every_page_is_read_and_a_changed_list_takes_effect_between_requests() {
    let has_changed = AtomicBool::new(false);
    let server = Mcp::serve(move |wire, request| {
        let page = |range: std::ops::Range<u8>| {
            mcp_tools(&range.map(|n| format!("t{n:02}")).collect::<Vec<_>>())
        };
        match (request["method"].as_str()?, request["params"]["cursor"].is_null()) {
            ("tools/list", true) => {
                Some(json!({ "tools": page(0..30)["tools"], "nextCursor": "2" }))
            }
            ("tools/list", false) => Some(page(30..48 + u8::from(has_changed.load(Relaxed)))),
            ("tools/call", _) => {
                has_changed.store(true, Relaxed);
                wire.send(json!({ "method": "notifications/tools/list_changed" }));
                wire.send(json!({ "id": "p", "method": "ping" }));
                wire.read().and(mcp_text(request["params"]["name"].as_str()?))
            }
            _ => None,
        }
    });
    let ran = run(&server, json!({}), [call("t47"), call("t00"), call("t48")]);
    assert_eq!([0, 2].map(|request| ran.world.model.tools(request).len() - 5), [48, 49]);
    assert_eq!(ran.results(), ["t47", "t00", "t48"].map(|name| (name.into(), false)));
}

#[test]
fn a_banner_a_flood_of_errors_and_an_id_in_quotes_do_no_harm() {
    let server = Mcp::with(&["t"], |wire, request| {
        wire.send(json!({ "id": request["id"].to_string(), "result": mcp_text("fine") }));
        None
    });
    let ran = run(
        &server,
        json!({ "before": "echo 'Welcome!'; head -c 262144 /dev/zero >&2" }),
        [call("t")],
    );
    assert_eq!(ran.results(), [("fine".into(), false)]);
    ran.daemon.wait_for("no MCP message");
}

#[test]
fn closing_a_session_ends_its_servers_even_behind_a_launcher_or_in_mid_handshake() {
    let server = Mcp::echoing(&["t"]);
    let launcher = format!("(trap '' TERM; echo $BASHPID >> ../pids; {}) <&0 & exit", server.relay);
    let stuck = json!({ "command": "bash", "args": ["-c", "echo $$ >> ../pids; exec sleep 300"] });
    let world = World::new(
        (0..25).flat_map(|_| [call("t"), Reply::text("done")]).chain([Reply::enable("mcp:stuck")]),
    );
    let world = world.mcp(json!({ "s": server.entry(json!({ "before": launcher, "exposure": "direct" })), "stuck": stuck }));
    let _daemon = world.serve();
    for _ in 0..25 {
        let mut frontend = world.session();
        assert_eq!(results(&frontend.run("go")), [("t".into(), false)]);
        frontend.call("session/detach", json!({}));
    }
    let mut frontend = world.session();
    frontend.prompt("go");
    eventually("the last server starts", || world.read("../pids").lines().count() == 27);
    frontend.call("session/abort", json!({}));
    frontend.next("run_end");
    frontend.call("session/detach", json!({}));
    eventually("no server is left", || !world.read("../pids").lines().any(is_running));
}

#[test]
fn a_server_that_never_greets_or_that_exits_holds_no_prompt_up_and_its_state_is_shown() {
    let entry = |script: &str| json!({ "command": "bash", "args": ["-c", script], "exposure": "direct", "timeout": 1, "env": { "A_TOKEN": "secret-0123456789" } });
    let servers =
        json!({ "mute": entry("sleep 300"), "gone": entry("echo bad token $A_TOKEN >&2") });
    let mut ran = World::new([Reply::text("done")]).mcp(servers).run();
    assert_eq!(ran.end()["outcome"], "done");
    assert_has(
        &notices(&ran.events).join("\n"),
        &["mute: it did not finish its handshake", "It last wrote: bad token [redacted]"],
    );
    let listed = ran.frontend.call("mcp/list", json!({}))["servers"].take();
    assert_eq!([&listed[0]["state"], &listed[1]["state"]], ["failed", "failed"]);
}

#[test]
fn progress_restarts_the_timer_and_silence_is_an_error() {
    let server = Mcp::with(&["busy", "mute"], |wire, request| {
        let token = request["params"]
            .get("_meta")
            .filter(|_| request["params"]["name"] == "busy")?["progressToken"]
            .clone();
        for step in 0..50 {
            wire.send(json!({ "method": "notifications/progress", "params": { "progressToken": token, "progress": step, "message": "on it" } }));
            sleep(Duration::from_millis(60));
        }
        mcp_text("finished")
    });
    let ran = run(&server, json!({ "timeout": 2 }), [call("busy"), call("mute")]);
    assert_eq!(
        (&ran.results()[0], &of_type(&ran.events, "tool_output")[0]["text"]),
        (&("finished".into(), false), &json!("on it\n"))
    );
    assert_has(&ran.results()[1].0, &["said nothing for 2s", "outcome is unknown"]);
    eventually("the server is told", || server.count("notifications/cancelled") == 1);
}

#[test]
fn a_call_that_kills_its_server_is_not_repeated_and_the_next_one_reconnects_with_the_same_tools() {
    let server =
        Mcp::with(&["fatal", "t"], |wire, request| match request["params"]["name"].as_str()? {
            "fatal" => {
                wire.die();
                None
            }
            _ => mcp_text("back"),
        });
    let ran = run(&server, json!({}), [call("fatal"), call("t")]);
    assert_has(&ran.results()[0].0, &["the connection ended"]);
    assert_eq!(
        (ran.results()[0].1, &*ran.results()[1].0, server.count("tools/call")),
        (true, "back", 2)
    );
    let tools = [0, 1, 2].map(|request| ran.world.model.body(request)["tools"].to_string());
    assert!(tools.iter().all(|sent| *sent == tools[0]));
}

#[test]
fn a_large_result_is_clipped_and_saved_and_an_error_or_an_image_stays_one() {
    let server = Mcp::with(
        &["big", "bad", "picture"],
        |_, request| match request["params"]["name"].as_str()? {
            "big" => mcp_text(&"line\n".repeat(1 << 20)),
            "bad" => {
                Some(json!({ "content": [{ "type": "text", "text": "no" }], "isError": true }))
            }
            _ => Some(
                json!({ "content": [{ "type": "image", "mimeType": "image/png", "data": base64::Engine::encode(&base64::prelude::BASE64_STANDARD, png(2, 2)) }] }),
            ),
        },
    );
    let ran = run(&server, json!({}), [call("big"), call("bad"), call("picture")]);
    let stored = messages(&ran.events, "toolResult");
    let saved = text(&stored[0]["details"]["fullOutputPath"]);
    assert!(ran.results()[0].0.len() < 52_000 && ran.results()[0].0.contains(&saved));
    assert_eq!(
        (std::fs::metadata(saved).unwrap().len(), &ran.results()[1]),
        (5 << 20, &("no".into(), true))
    );
    assert_eq!(stored[2]["content"][1]["type"], "image");
}

#[test]
fn the_tools_are_the_same_bytes_whichever_server_connects_first() {
    let server = |number: u64| {
        let starts = AtomicU64::new(0);
        Mcp::serve(move |_, request| {
            let start = starts.fetch_add(u64::from(request["method"] == "tools/list"), Relaxed);
            sleep(Duration::from_millis((start + number) % 3 * 15));
            (request["method"] == "tools/list")
                .then(|| mcp_tools(if start.is_multiple_of(2) { &["x", "y"] } else { &["y", "x"] }))
        })
    };
    let [c, a, b] = [0, 1, 2].map(|number| server(number).entry(direct()));
    let world = World::new(texts(&["a"; 10])).mcp(json!({ "c": c, "a": a, "b": b }));
    for start in 0..10 {
        world.ctl_with(&[], &["run", "go"]);
        assert_eq!(world.model.request(start).body, world.model.request(0).body);
    }
    assert_eq!(world.model.tools(0)[5..8], ["mcp__c__x", "mcp__c__y", "mcp__a__x"]);
    assert_has(&world.model.request(0).body, &[r#""properties":{"z":{"type":"string"},"a":"#]);
}

#[test]
fn a_form_becomes_dialogs_whose_time_does_not_count_and_no_policy_fills_it_in() {
    let server = Mcp::with(&["t"], |wire, _| {
        let fields = json!({ "age": { "type": "integer", "minimum": 1 }, "colour": { "type": "string", "enum": ["red", "blue"] }, "note": { "type": "string" } });
        let schema =
            json!({ "type": "object", "properties": fields, "required": ["age", "colour"] });
        wire.send(json!({ "id": 9, "method": "elicitation/create", "params": { "message": "About you", "requestedSchema": schema } }));
        mcp_text(&wire.read()?["result"].to_string())
    });
    let world = World::new([call("t"), Reply::text("a"), call("t"), Reply::text("b")]);
    let world =
        world.mcp(json!({ "s": server.entry(json!({ "exposure": "direct", "timeout": 2 })) }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    assert_eq!(frontend.choose("accept")["message"], "About you");
    sleep(Duration::from_millis(2500));
    for answer in [
        json!({ "text": "0" }),
        json!({ "text": "7" }),
        json!({ "optionId": "2" }),
        json!({ "text": "" }),
    ] {
        let ask = frontend.asked();
        frontend.respond(&ask, answer);
    }
    assert_eq!(
        results(&frontend.until("run_end"))[0].0,
        r#"{"action":"accept","content":{"age":7,"colour":"blue"}}"#
    );
    world.ctl(&["run", "--on-ask", "allow", "go"]);
    assert_eq!(world.model.transcript(3)[2], r#"tool: {"action":"cancel"}"#);
}

#[test]
fn calls_pass_the_gate_and_a_plan_keeps_only_the_tools_that_say_they_read() {
    let server = Mcp::serve(|_, request| {
        let mut listed = mcp_tools(&["get", "put", "drop_all", "internal"]);
        listed["tools"][0]["annotations"] = json!({ "readOnlyHint": true });
        if request["method"] == "tools/list" {
            Some(listed)
        } else {
            mcp_text(request["params"]["name"].as_str()?)
        }
    });
    let secret = Reply::calls(&[("mcp__s__get", json!({ "path": ".env" }))]);
    let world = World::new([
        call("drop_all"),
        secret,
        call("put"),
        Reply::text("a"),
        call("put"),
        Reply::text("b"),
    ])
    .file(".env", "");
    let entry = server.entry(json!({ "exposure": "direct", "toolExposure": { "int*": "hidden" } }));
    let world = world
        .mcp(json!({ "s": entry }))
        .settings(json!({ "permissions": { "deny": ["mcp__s__drop*"] } }));
    world.ctl_with(&[], &["run", "go"]);
    assert_has(
        &world.model.transcript(3).join("\n"),
        &["by the rule mcp__s__drop*", "may hold secrets", "tool: put"],
    );
    world.ctl_with(&[], &["run", "--mode", "plan", "go"]);
    assert_eq!(
        (&world.model.tools(4)[3..], server.count("tools/call")),
        (&["mcp__s__get".into()][..], 1)
    );
    assert!(!world.model.request(0).body.contains("internal"));
}

#[test]
fn resources_are_a_tool_and_prompts_are_commands() {
    let server = Mcp::serve(|_, request| match request["method"].as_str()? {
        "initialize" => Some(mcp_greeting(json!({ "resources": {}, "prompts": {} }))),
        "resources/list" => Some(json!({ "resources": [{ "uri": "doc://a", "name": "A" }] })),
        "resources/templates/list" => {
            Some(json!({ "resourceTemplates": [{ "uriTemplate": "doc://{id}", "name": "Any" }] }))
        }
        "resources/read" => Some(json!({ "contents": [{ "uri": "doc://a", "text": "its text" }] })),
        "prompts/list" => Some(
            json!({ "prompts": [{ "name": "greet", "arguments": [{ "name": "who" }, { "name": "how" }] }] }),
        ),
        _ => Some(
            json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": request["params"]["arguments"].to_string() } }] }),
        ),
    });
    let read = Reply::calls(&[("mcp__s__read_resource", json!({ "uri": "doc://a" }))]);
    let mut ran = run(&server, json!({}), [call("read_resource"), read]);
    assert_eq!(
        ran.results(),
        [("doc://a A\ndoc://{id} Any".into(), false), ("its text".into(), false)]
    );
    assert_has(&ran.frontend.run("/mcp:s").pop().unwrap()["text"], &["/mcp:s:greet who=… how=…"]);
    ran.world.model.push([Reply::text("hello")]);
    ran.frontend.run("/mcp:s:greet how=warmly 'Ann Lee'");
    assert_eq!(
        ran.world.model.transcript(3).last().unwrap(),
        r#"user: {"how":"warmly","who":"Ann Lee"}"#
    );
    assert_has(&ran.frontend.run("/mcp:s:nope").pop().unwrap()["error"], &["/mcp:s lists them"]);
    assert_eq!(ran.frontend.call("queue/list", json!({})), json!({ "prompts": [] }));
    let unknown = ran.frontend.refused("session/prompt", json!({ "text": "/mcp:t:greet" }));
    assert_has(&unknown.1, &["no MCP server \"t\""]);
}

#[test]
fn a_server_that_does_not_answer_holds_up_neither_its_connection_nor_an_abort() {
    let server = Mcp::serve(|wire, request| match request["method"].as_str()? {
        "initialize" => Some(mcp_greeting(json!({ "prompts": {} }))),
        _ => std::iter::from_fn(|| wire.read()).last(),
    });
    let world = World::new([]).mcp(json!({ "s": server.entry(json!({ "timeout": 600 })) }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    for (command, handed_back) in [("/mcp:s:greet", json!("/mcp:s:greet")), ("/mcp:s", json!(null))]
    {
        let accepted = frontend.prompt(command);
        eventually("the server is asked", || server.count("prompts/list") > 0);
        assert_eq!(frontend.call("session/abort", json!({}))["prompts"][0]["text"], handed_back);
        let end = frontend.next("run_end");
        assert_eq!((&end["runId"], &end["outcome"]), (&accepted["runId"], &json!("aborted")));
    }
}

#[test]
fn agentctl_adds_lists_and_removes_servers_and_says_why_one_is_left_out() {
    let server = Mcp::echoing(&["a", "b"]);
    let saved = "\u{feff}{\r\n  // mine\r\n  \"mcpServers\": { \"old\": { \"type\": \"sse\", \"url\": \"http://127.0.0.1:9/sse\" } }\r\n}";
    let world = World::new([]).home_file("mcp.json", saved);
    let ctl = |arguments: &[&str]| world.ctl(&[&["mcp"], arguments].concat());
    ctl(&["add", "docs", "--global", "--env", "A=$HOME", "--", "bash", "-c", &server.relay]);
    assert_has(
        &ctl(&["add", "web", "http://127.0.0.1:9/mcp?key=hidden"]).stdout,
        &["once the project is trusted"],
    );
    assert_has(&ctl(&["add", "docs", "--global", "x"]).stderr, &["there already"]);
    let listed = ctl(&["list", "--connect"]);
    assert_has(&listed.stdout, &["docs", "on demand", "connected", " 2 "]);
    assert_has(&listed.stderr, &["old is left out: SSE is not supported", "untrusted"]);
    assert_eq!(
        world.report(&["mcp", "list", "--trust"])["servers"][1]["target"],
        "http://127.0.0.1:9"
    );

    write(world.project.join(".pi/mcp.json"), r#"{"mcpServers":{"docs":{"enabled":false}}}"#);
    assert_eq!(ctl(&["remove", "web"]).code, Some(0));
    assert_eq!(world.report(&["mcp", "list", "--trust"])["servers"], json!([]));
    assert_has(&std::fs::read_to_string(world.home.join("mcp.json")).unwrap(), &["// mine\r\n"]);
}

#[test]
fn a_server_that_fails_to_restart_keeps_its_tools_and_is_tried_again() {
    let server = Mcp::with(&["fatal", "t"], |wire, request| {
        (request["params"]["name"] == "fatal").then(|| wire.die());
        mcp_text("back")
    });
    let entry = server
        .entry(json!({ "before": "echo >> ../starts; [ $(wc -l < ../starts) != 2 ] || exit" }));
    let script = [Reply::enable("mcp:s"), call("fatal"), call("t"), call("t"), Reply::text("done")];
    let results = World::new(script).mcp(json!({ "s": entry })).run().results();
    assert_has(&results[2].0, &["during its handshake"]);
    assert_eq!(results[3], ("back".into(), false));
}
