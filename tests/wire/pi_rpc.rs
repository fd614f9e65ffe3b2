//! `agentd pi-rpc`, driven in raw JSON. `tests/interop/pi` does it with Pi's own client.

use crate::support::*;

struct Pi {
    wire: Frontend,
    process: Process,
}

impl Pi {
    /// As a frontend would start Pi.
    fn start(world: &World, flags: &[&str]) -> Self {
        let (wire, process) = world.stdio(&mut world.agentd(&[&["--mode", "rpc"], flags].concat()));
        Self { wire, process }
    }

    fn send(&mut self, command: Value) {
        self.wire.write(format!("{command}\n"));
    }

    fn ask(&mut self, kind: &str, mut fields: Value) -> Value {
        fields["type"] = kind.into();
        self.send(fields);
        self.wire.take(|record| record["command"] == kind)
    }

    #[track_caller]
    fn data(&mut self, kind: &str, fields: Value) -> Value {
        let mut response = self.ask(kind, fields);
        assert_eq!(response["success"], true, "{response}");
        response["data"].take()
    }

    fn until(&mut self, kind: &str) -> Vec<Value> {
        let mut records = vec![self.wire.message()];
        while records.last().unwrap()["type"] != kind {
            records.push(self.wire.message());
        }
        records
    }

    fn run(&mut self, message: &str) -> Vec<Value> {
        assert_eq!(self.data("prompt", json!({ "message": message }))["disposition"], "started");
        self.until("agent_settled")
    }
}

fn outline(records: &[Value]) -> String {
    let word = |record: &Value| {
        text(record["assistantMessageEvent"].get("type").unwrap_or(&record["type"]))
    };
    let mut words: Vec<_> =
        records.iter().map(word).filter(|word| word != "thinking_level_changed").collect();
    words.dedup();
    words.join(" ")
}

#[test]
fn a_retry_a_refused_call_and_an_answer_come_in_pis_order() {
    let world = World::new([
        Reply::status(503, "busy", &[]),
        Reply::calls(&[("nothing", json!({ "a": 1 }))]),
        Reply::text("done"),
    ]);
    let records = Pi::start(&world, &[]).run("go");
    assert_eq!(
        outline(&records),
        "agent_start turn_start message_start message_end message_start message_end message_start message_end \
         entry_appended turn_end agent_end auto_retry_start agent_start turn_start message_start toolcall_start \
         toolcall_delta toolcall_end message_end auto_retry_end tool_execution_start tool_execution_end message_start \
         message_end turn_end turn_start message_start text_start text_delta text_end message_end turn_end agent_end extension_ui_request agent_settled"
    );
    assert_eq!(
        of_type(&records, "agent_end").iter().map(|end| &end["willRetry"]).collect::<Vec<_>>(),
        [true, false]
    );
    let updates = of_type(&records, "message_update");
    assert_eq!(
        updates[0]["assistantMessageEvent"],
        json!({ "type": "toolcall_start", "contentIndex": 0, "id": "c0", "toolName": "nothing" })
    );
    assert_eq!(
        updates.last().unwrap()["assistantMessageEvent"],
        json!({ "type": "text_end", "contentIndex": 0, "content": "done" })
    );
}

#[test]
fn bad_lines_get_errors_and_the_rest_is_answered_before_the_end() {
    let world = World::new([]);
    let mut pi = Pi::start(&world, &["--standalone"]);
    pi.wire.write("\u{feff}{oops\r\n\n[]\n{\"id\":7,\"type\":\"dance\"}\n{\"id\":\"8\",\"type\":\"prompt\"}\r\n{\"id\":9,\"type\":\"bash\",\"command\":\"echo \\ud83d\"}");
    pi.wire.end_input();
    let responses = [(); 5].map(|()| pi.wire.take(|record| record["type"] == "response"));
    let heads = responses
        .each_ref()
        .map(|response| json!([response["id"], response["command"], response["success"]]));
    assert_eq!(
        json!(heads),
        json!([
            [null, "parse", false],
            [null, "parse", false],
            [7, "dance", false],
            ["8", "prompt", false],
            [9, "bash", true]
        ])
    );
    assert_has(&responses[3]["error"], &["`message`"]);
    assert_eq!(
        responses[4]["data"],
        json!({ "output": "\u{fffd}\n", "exitCode": 0, "cancelled": false, "truncated": false })
    );
    assert_eq!(pi.process.finish().code, Some(0));
}

#[test]
fn an_abort_is_answered_once_idle_and_leaves_the_queue_and_the_users_command() {
    let (stalled, _gate) = Reply::stream().say("so").gate();
    let world = World::new([stalled]);
    let mut pi = Pi::start(&world, &[]);
    assert_eq!(pi.data("follow_up", json!({ "message": "held" }))["disposition"], "queued");
    assert_eq!(pi.data("clear_queue", json!({})), json!({ "steering": [], "followUp": ["held"] }));
    pi.data("prompt", json!({ "message": "go" }));
    pi.until("message_update");
    assert_has(&pi.ask("prompt", json!({ "message": "more" }))["error"], &["streamingBehavior"]);
    pi.data("prompt", json!({ "message": "more", "streamingBehavior": "steer" }));
    pi.send(json!({ "id": "b", "type": "bash", "command": "echo begun; sleep 600" }));
    assert_eq!(pi.until("bash_execution_update").pop().unwrap()["id"], "b");
    pi.send(json!({ "type": "abort" }));
    let records = pi.until("response");
    assert_eq!(records[records.len() - 2], json!({ "type": "agent_settled", "aborted": true }));
    let state = pi.data("get_state", json!({}));
    assert_eq!(json!([state["isStreaming"], state["pendingMessageCount"]]), json!([false, 1]));
    pi.data("abort_bash", json!({}));
    assert_eq!(pi.wire.take(|record| record["command"] == "bash")["data"]["cancelled"], true);
}

#[test]
fn dialogs_are_extension_ui_and_a_policy_stands_in_for_a_frontend_with_none() {
    let remove = || [Reply::bash("rm -rf old"), Reply::text("done")];
    let world = World::new([remove(), remove(), remove()].into_iter().flatten())
        .file("old/a", "")
        .file(".pi/settings.json", "{}");
    assert_has(&json!(Pi::start(&world, &["--on-ask", "deny"]).run("go")), &["was denied"]);
    let mut pi = Pi::start(&world, &[]);
    for (mut answer, is_kept) in [
        (json!({ "value": "Allow", "cancelled": true }), true),
        (json!({ "value": "Allow" }), false),
    ] {
        pi.data("prompt", json!({ "message": "go" }));
        let asked = pi.wire.take(|record| record["method"] == "select");
        assert_eq!(
            asked["options"],
            json!([
                "Allow",
                "Always for this command",
                "Deny",
                "Always in this project for this command"
            ])
        );
        (answer["type"], answer["id"]) = ("extension_ui_response".into(), asked["id"].clone());
        pi.send(answer);
        pi.until("agent_settled");
        assert_eq!(world.has("old"), is_kept);
    }
}

#[test]
fn a_policy_answers_for_its_own_prompt_in_the_run_of_another_frontend() {
    let world = World::new([
        Reply::bash("rm -rf theirs"),
        Reply::text("for them"),
        Reply::bash("rm -rf ours"),
        Reply::text("for us"),
    ])
    .file("theirs/a", "")
    .file("ours/a", "");
    let mut pi = Pi::start(&world, &["--session-id", "shared", "--on-ask", "allow"]);
    pi.data("get_state", json!({}));
    let mut person = world.connect();
    person.open("shared");
    person.prompt("continue");
    let ask = person.asked();
    pi.data("follow_up", json!({ "message": "continue" }));
    person.respond(&ask, json!({ "optionId": "deny" }));
    pi.until("agent_settled");
    assert_eq!((world.has("theirs"), world.has("ours")), (true, false));
}

#[test]
fn steering_a_persons_prompt_does_not_approve_its_work() {
    let (held, gate) = Reply::stream().say("begun").gate();
    let world = World::new([held.finish("stop"), Reply::bash("rm -rf old"), Reply::text("done")])
        .file("old/a", "");
    let mut pi = Pi::start(&world, &["--session-id", "shared", "--on-ask", "allow"]);
    pi.data("get_state", json!({}));
    let mut person = world.connect();
    person.open("shared");
    person.prompt("go");
    person.until("text_delta");
    pi.data("steer", json!({ "message": "tidy up" }));
    drop(gate);
    let ask = person.asked();
    // Its reply comes after the dialog on the adapter's connection.
    pi.data("get_messages", json!({}));
    person.respond(&ask, json!({ "optionId": "deny" }));
    pi.until("agent_settled");
    assert!(world.has("old"));
}

#[test]
fn a_policy_does_not_answer_for_others_while_it_waits_to_leave() {
    let puppet = Puppet::new();
    let world = World::new([Reply::bash("rm -rf old"), Reply::text("done")])
        .file("old/a", "")
        .home_file("extensions/mine", &puppet.script);
    let mut pi = Pi::start(&world, &["--session-id", "shared", "--on-ask", "allow"]);
    let mut extension = puppet.launched(json!({ "hooks": ["beforeLeave"] })).0;
    pi.data("get_commands", json!({}));
    pi.send(json!({ "type": "new_session" }));
    let leaving = extension.take(|message| message["method"] == "hook/beforeLeave");
    let mut person = world.connect();
    person.open("shared");
    person.prompt("go");
    let ask = person.asked();
    extension.respond(&leaving, json!({ "cancel": true }));
    pi.wire.take(|record| record["command"] == "new_session");
    person.respond(&ask, json!({ "optionId": "deny" }));
    person.until("run_end");
    assert!(world.has("old"));
}

#[test]
fn leaving_stops_its_own_run_and_the_session_is_an_ordinary_one() {
    let (stalled, _gate) = Reply::stream().say("so").gate();
    let world = World::new([stalled, Reply::text("again")]);
    let mut pi = Pi::start(&world, &["--session-id", "mine"]);
    pi.data("prompt", json!({ "message": "/no-command here" }));
    pi.until("message_update");
    let mut watcher = world.connect();
    watcher.attach("mine", json!({}));
    pi.process.signal(Signal::TERM);
    assert_eq!(watcher.next("run_end")["outcome"], "aborted");
    Pi::start(&world, &["--session-id", "mine"]).run("more");
    assert_eq!(world.model.transcript(1)[0], "user: /no-command here");
}

#[test]
fn pis_flags_shape_the_request() {
    let world = World::new(texts(&["a", "b"]))
        .file("AGENTS.md", "House rules")
        .file("extra.txt", "\u{feff}Be brief.\r\n")
        .file("t/fix.md", "Fix $1");
    let flags = "--provider mock --model other --api-key sk-from-the-flag -nc -ne --offline -xt write,edit --append-system-prompt extra.txt --prompt-template t -n Mine --no-session";
    let mut pi = Pi::start(&world, &flags.split(' ').collect::<Vec<_>>());
    pi.run("/fix it");
    let state = pi.data("get_state", json!({}));
    assert_eq!(
        json!([state["model"]["id"], state["sessionName"], state["sessionFile"]]),
        json!(["other", "Mine", null])
    );
    let system = text(&world.model.messages(0)[0]["content"]);
    assert!(
        system.contains("<addendum>\nBe brief.\n") && !system.contains("House rules"),
        "{system}"
    );
    assert_eq!(world.model.transcript(0), ["user: Fix it"]);
    assert_eq!(world.model.tools(0), ["read", "bash", "enable_tools"]);
    assert_eq!(world.model.request(0).headers["authorization"], "Bearer sk-from-the-flag");
    assert_eq!(pi.data("prompt", json!({ "message": "/mode ask" }))["disposition"], "handled");
    assert_has(&pi.ask("clone", json!({}))["error"], &["--no-session"]);
    Pi::start(&world, &["-nt"]).run("go");
    assert_eq!(world.model.body(1)["tools"], Value::Null);
}

#[test]
fn the_deepest_tree_is_returned_and_a_deeper_one_is_refused() {
    let world = World::new([]);
    let path = craft(&world, (0..2000).map(|_| said("user", "hi")));
    let mut pi = Pi::start(&world, &["--session", path.to_str().unwrap()]);
    pi.send(json!({ "type": "get_tree" }));
    assert_eq!(pi.wire.line().matches("\"children\"").count(), 2000);
    pi.data("set_session_name", json!({ "name": "one more" }));
    assert_has(&pi.ask("get_tree", json!({}))["error"], &["use get_entries"]);
}

#[test]
fn a_session_file_that_does_not_exist_yet_is_made_and_then_continued() {
    let world = World::new(texts(&["a", "b"]));
    for prompt in ["first", "second"] {
        Pi::start(&world, &["--session", "kept/mine.jsonl"]).run(prompt);
    }
    assert_eq!(world.model.transcript(1), ["user: first", "assistant: a", "user: second"]);
    assert_has(&world.read("kept/mine.jsonl"), &["second"]);
}

#[test]
fn an_export_replaces_an_earlier_one_and_no_other_file() {
    let world = World::new([Reply::text("first answer"), Reply::text("second answer")])
        .file("notes.html", "My notes");
    let mut pi = Pi::start(&world, &[]);
    for answer in ["first answer", "second answer"] {
        pi.run("go");
        pi.data("export_html", json!({ "outputPath": "out.html" }));
        assert_has(&world.read("out.html"), &[answer]);
    }
    let refused = pi.ask("export_html", json!({ "outputPath": "notes.html" }));
    assert_has(&text(&refused["error"]), &["notes.html exists"]);
    assert_eq!(world.read("notes.html"), "My notes");
}
