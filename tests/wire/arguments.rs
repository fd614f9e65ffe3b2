//! An argument that a built-in tool does not know is refused, never dropped.

use crate::support::{jobs::*, *};

#[test]
fn a_write_that_asks_to_append_is_refused_and_told_what_the_tool_takes() {
    let call = ("write", json!({ "path": "log", "content": "tuesday\n", "append": true }));
    let ran = run_calls(&[call], |world| world.file("log", "monday\n"));
    let refusal = "Wrong arguments for write: unknown argument `append`, so nothing was done. \
                   It takes only: path, content.";
    assert_eq!(ran.results(), [(refusal.into(), true)]);
    assert_eq!(ran.world.read("log"), "monday\n");
}

/// The calls are made from the request, so a tool that is added later is covered too.
#[test]
fn every_built_in_tool_refuses_an_unknown_argument() {
    let call_each = |request: &Value| {
        let mut calls = Vec::new();
        for tool in request["tools"].as_array().unwrap() {
            let name = tool["function"]["name"].as_str().unwrap();
            let mut arguments = json!({ "surprise": 1 });
            match name {
                "edit" => arguments["edits"] = json!([{ "oldText": "a", "newText": "b" }]),
                "search_content" => arguments["pattern"] = "a".into(),
                _ => {}
            }
            calls.push((name, arguments));
        }
        Reply::calls(&calls)
    };
    let groups = ["search", "git", "tests", "data", "background", "memory", "subagents"];
    let enable = Reply::calls(&[("enable_tools", json!({ "groups": groups }))]);
    let world = World::new([enable, Reply::depending(call_each), Reply::text("done")])
        .settings(json!({ "progress": true }));
    let compaction = json!({ "type": "compaction", "summary": "S", "firstKeptEntryId": "e0", "tokensBefore": 9 });
    let path = craft(&world, [said("user", "old"), compaction]);
    let _daemon = world.serve();
    let mut frontend = world.connect();
    let opened = frontend.call("session/open", json!({ "session": path, "interactive": true }));
    frontend.attach(&text(&opened["sessionId"]), json!({ "dialogs": true }));
    let refusals = results(&frontend.run("go")).split_off(1);

    let tools = world.model.tools(1);
    assert_has(&tools.join(" "), &["ask_user", "recall", "progress", "subagent", "remember"]);
    assert_eq!(refusals.len(), tools.len());
    for (tool, (refusal, _)) in tools.iter().zip(&refusals) {
        assert_has(refusal, &[&format!("for {tool}: unknown argument `surprise`")]);
    }
}

#[test]
fn an_unknown_argument_is_found_in_every_shape_of_an_edit() {
    let all = json!({ "oldText": "a", "newText": "b", "regex": true });
    let plain = json!({ "oldText": "a", "newText": "b" });
    let nested =
        "`edits[0].regex`, so nothing was done. edits[0] takes only: oldText, newText, replaceAll.";
    let cases = [
        (json!({ "path": "f", "edits": [all] }), nested),
        (json!({ "path": "f", "edits": all }), nested),
        (json!({ "path": "f", "edits": json!([all]).to_string() }), nested),
        (json!({ "path": "f", "oldText": "a", "newText": "b", "all": 1, "n": 2 }), "`all`, `n`"),
        (json!({ "path": "f", "edits": [plain], "newText": "c" }), "`newText`"),
    ];
    let calls = cases.clone().map(|(arguments, _)| ("edit", arguments));
    let ran = run_calls(&calls, |world| world.file("f", "a"));
    for (number, (_, named)) in cases.iter().enumerate() {
        assert_has(&ran.results()[number].0, &[named]);
    }
    assert_eq!(ran.world.read("f"), "a");
}

#[test]
fn an_unknown_argument_that_is_null_asks_for_nothing() {
    let edits = json!([{ "oldText": "a", "newText": "b", "regex": null }]);
    let calls = [
        ("write", json!({ "path": "f", "content": "a", "append": null })),
        ("edit", json!({ "path": "f", "edits": edits, "oldText": null, "newText": null })),
    ];
    assert_eq!(run_calls(&calls, |world| world).world.read("f"), "b");
}

#[test]
fn a_subagent_takes_one_task_by_that_name() {
    let call = Reply::calls(&[("subagent", json!({ "task": "look" }))]);
    let script = [Reply::enable("subagents"), call, Reply::text("found"), Reply::text("done")];
    assert_has(&World::new(script).run().results()[1].0, &["found"]);
}

#[test]
fn the_description_of_an_option_is_shown_and_any_other_member_is_refused() {
    let ask = |option: Value| {
        Reply::calls(&[("ask_user", json!({ "question": "Which?", "options": [option] }))])
    };
    let world = World::new([
        ask(json!({ "label": "red", "default": true })),
        ask(json!({ "label": "red", "description": "warm" })),
        Reply::text("done"),
    ]);
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "interactive": true }));
    frontend.prompt("go");
    assert_eq!(frontend.choose("1")["options"][0]["label"], "red: warm");
    assert_has(&world.model.transcript(1)[2], &["`default`", "label, description"]);
}

#[test]
fn the_tools_of_a_job_refuse_an_unknown_argument() {
    let calls = [
        ("mark_task", json!({ "id": "t1", "status": "blocked", "reason": "r", "retry": true })),
        ("note", json!({ "text": "use tabs", "forTask": "t2" })),
        ("write", json!({ "path": "t1", "content": "" })),
        mark("t1", "done"),
    ];
    let world = World::new(session(&calls)).job(job_of(1));
    let finished = world.run_job(&["--on-ask", "allow"]);
    assert_eq!(standings(&world.job_status()), ["t1 done checked"]);
    assert!(!finished.stdout.contains("use tabs"));
    let sent = world.model.transcript(1);
    assert_has(&sent[2], &["`retry`", "id, status, reason, parts"]);
    assert_has(&sent[3], &["`forTask`", "takes only: text."]);
}
