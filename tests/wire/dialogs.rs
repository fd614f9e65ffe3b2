//! Dialogs, and their first user: the `permissions` setting.

use crate::support::*;

fn asking(
    script: impl IntoIterator<Item = Reply>,
    permissions: Value,
) -> (Frontend, Process, World) {
    let world = World::new(script).settings(json!({ "permissions": permissions }));
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    (frontend, daemon, world)
}

fn logging() -> [Reply; 2] {
    [Reply::bash("echo x >> log"), Reply::text("done")]
}

fn rejection(frontend: &mut Frontend) -> Value {
    frontend.take(|message| message["method"] == "dialog/rejected")["params"]["error"]["data"]["kind"].take()
}

#[test]
fn a_dialog_waits_for_later_frontends_and_the_first_answer_wins() {
    let (mut first, _daemon, world) = asking(logging(), json!({ "ask": ["bash"] }));
    let (id, dialog) = (first.id.clone(), first.asked()["params"].take());
    let options = dialog["options"].as_array().unwrap().iter().map(|option| text(&option["id"]));
    assert_eq!(options.collect::<Vec<_>>(), ["allow", "allow_always", "deny", "allow_project"]);
    assert_eq!((&dialog["kind"], &dialog["message"]), (&json!("confirm"), &json!("echo x >> log")));
    drop(first);

    let [mut allower, mut denier, mut viewer] = [true, true, false].map(|dialogs| {
        let mut frontend = world.connect();
        let snapshot = frontend.attach(&id, json!({ "dialogs": dialogs }));
        assert_eq!(
            (&snapshot["status"], &snapshot["dialogs"]),
            (&json!("blocked"), &json!([dialog]))
        );
        frontend
    });
    let (to_allow, to_deny) = (allower.asked(), denier.asked());
    assert_eq!((&to_allow["params"], &to_deny["params"]), (&dialog, &dialog));
    allower.respond(&to_allow, json!({ "optionId": "allow" }));
    for frontend in [&mut allower, &mut denier, &mut viewer] {
        let answer = json!({ "optionId": "allow" });
        let close = json!({ "type": "dialog_close", "dialogId": dialog["dialogId"], "reason": "answered", "answer": answer });
        assert_eq!(
            frontend.until("dialog_close"),
            [json!({ "type": "status", "status": "working" }), close]
        );
    }
    denier.respond(&to_deny, json!({ "optionId": "deny" }));
    assert_eq!(rejection(&mut denier), "dialog_closed");
    let late = json!({ "dialogId": dialog["dialogId"], "optionId": "deny" });
    assert_eq!(denier.refused("dialog/answer", late).0, "dialog_closed");
    assert_eq!(
        (&viewer.next("run_end")["outcome"], world.read("log")),
        (&json!("done"), "x\n".into())
    );
    viewer.assert_quiet();
}

#[test]
fn an_answer_that_is_no_option_id_grants_nothing_and_leaves_the_dialog_open() {
    let (mut frontend, _daemon, world) = asking(logging(), json!({ "ask": ["*"] }));
    let ask = frontend.asked();
    frontend.respond(&ask, json!({ "optionId": "Allow" }));
    assert_eq!(rejection(&mut frontend), "invalid_params");
    let dialog_id = &ask["params"]["dialogId"];
    assert_eq!(
        frontend.refused("dialog/answer", json!({ "dialogId": dialog_id, "text": "allow" })).0,
        "invalid_params"
    );

    frontend.call(
        "dialog/answer",
        json!({ "dialogId": dialog_id, "optionId": "deny", "text": "use tee" }),
    );
    let end = frontend.next("run_end");
    assert_eq!((&end["denied"][0]["tool"], world.has("log")), (&json!("bash"), false));
    assert_has(&world.model.transcript(1)[2], &["denied", "use tee"]);
}

#[test]
fn silence_never_grants() {
    let (mut frontend, _daemon, world) =
        asking(logging(), json!({ "ask": ["bash"], "timeoutMs": 50 }));
    assert_eq!(frontend.next("dialog_close")["reason"], "timed_out");
    assert_has(&frontend.next("run_end")["denied"][0]["reason"], &["nobody answered"]);
    assert!(!world.has("log"));
}

#[test]
fn an_abort_withdraws_the_dialog_and_every_call_gets_a_result() {
    let calls = ["a", "b", "c"].map(|name| ("bash", json!({ "command": format!("touch {name}") })));
    let (mut frontend, _daemon, world) =
        asking([Reply::calls(&calls), Reply::text("ok")], json!({ "ask": ["bash"] }));
    let ask = frontend.asked();
    frontend.send("session/abort", json!({}));
    frontend.respond(&ask, json!({ "optionId": "allow" }));
    assert_eq!(rejection(&mut frontend), "dialog_closed");
    let events = frontend.until("run_end");
    assert_eq!(of_type(&events, "dialog_close")[0]["reason"], "withdrawn");
    assert_eq!(
        (&events.last().unwrap()["outcome"], results(&events).len()),
        (&json!("aborted"), 3)
    );
    assert_eq!(std::fs::read_dir(&world.project).unwrap().count(), 0);

    frontend.run("again");
    let sent = world.model.messages(1);
    assert_eq!(
        sent[3..].iter().map(|m| m["tool_call_id"].clone()).collect::<Value>(),
        json!(["c0", "c1", "c2", null])
    );
}

#[test]
fn always_holds_for_that_command_only_and_not_when_a_policy_said_it() {
    let script = ["echo a", "echo a", "echo a", "echo b"]
        .map(Reply::bash)
        .into_iter()
        .chain([Reply::text("done")]);
    let (mut frontend, _daemon, _world) = asking(script, json!({ "ask": ["bash"] }));
    for (command, automatic) in [("echo a", true), ("echo a", false), ("echo b", false)] {
        let ask = frontend.asked();
        assert_eq!(ask["params"]["message"], command);
        frontend.respond(&ask, json!({ "optionId": "allow_always", "automatic": automatic }));
    }
    let outputs: Vec<_> =
        results(&frontend.until("run_end")).into_iter().map(|(output, _)| output).collect();
    assert_eq!(outputs, ["a\n", "a\n", "a\n", "b\n"]);
}

#[test]
fn a_tools_own_rule_beats_the_wildcard() {
    let calls =
        [("read", json!({ "path": "f" })), ("write", json!({ "path": "f", "content": "new" }))];
    let rules = json!({ "permissions": { "deny": ["*"], "allow": ["read"] } });
    let ran = run_calls(&calls, |world| world.settings(rules).file("f", "old"));
    assert_eq!((ran.results()[0].clone(), ran.results()[1].1), (("old".into(), false), true));
    assert_eq!(ran.world.read("f"), "old");
}

#[test]
fn every_kind_of_dialog_reaches_other_frontends_and_returns_its_answer() {
    let world = World::new([]);
    let _daemon = world.serve();
    let (mut person, mut script) = (world.session(), world.connect());
    script.id = person.id.clone();
    let options = json!([{ "id": "a", "label": "A" }]);
    for (question, answer) in [
        (json!({ "kind": "confirm", "title": "t" }), json!({ "optionId": "yes" })),
        (json!({ "kind": "select", "title": "t", "options": options }), json!({ "optionId": "a" })),
        (json!({ "kind": "input", "title": "t" }), json!({ "cancelled": true })),
        (json!({ "kind": "editor", "title": "t", "prefill": "p" }), json!({ "text": "one\ntwo" })),
    ] {
        let id = script.send("dialog/open", question.clone());
        let ask = person.asked();
        assert_eq!(
            (&ask["params"]["kind"], &ask["params"]["prefill"]),
            (&question["kind"], &question["prefill"])
        );
        assert_eq!(script.call("daemon/status", json!({}))["sessions"][0]["status"], "blocked");
        person.respond(&ask, answer.clone());
        assert_eq!(
            script.response(id)["result"],
            json!({ "reason": "answered", "answer": answer })
        );
    }
    assert_eq!(
        script.refused("dialog/open", json!({ "kind": "select", "title": "t" })).0,
        "invalid_params"
    );
    script.call("session/notify", json!({ "message": "hello", "level": "warning" }));
    assert_eq!(
        person.next("notice"),
        json!({ "type": "notice", "level": "warning", "message": "hello" })
    );
}

#[test]
fn a_dialog_is_withdrawn_when_the_frontend_that_opened_it_leaves() {
    let world = World::new([]);
    let _daemon = world.serve();
    let (mut person, mut script) = (world.session(), world.connect());
    script.send("dialog/open", json!({ "sessionId": person.id, "kind": "confirm", "title": "t" }));
    person.asked();
    drop(script);
    assert_eq!(person.next("dialog_close")["reason"], "withdrawn");
}
