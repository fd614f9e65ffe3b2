//! A dialog stays open through a restart, and the request that a frontend has for it still counts.

use super::*;

/// Restarts twice under the next dialog, answers it, and returns all of the run's events.
#[track_caller]
fn answer_after_restarts(world: &World, frontend: &mut Frontend, answer: Value) -> Vec<Value> {
    let request = frontend.asked();
    restart(world);
    restart(world);
    let snapshot = world.connect().attach(&frontend.id, json!({ "dialogs": false }));
    assert_eq!(
        (&snapshot["status"], &snapshot["dialogs"]),
        (&json!("blocked"), &json!([request["params"]]))
    );
    frontend.respond(&request, answer);
    let events = frontend.until("run_end");
    assert_eq!(
        (of_type(&events, "dialog_open").len(), of_type(&events, "dialog_close").len()),
        (1, 1)
    );
    assert_eq!(of_type(&events, "tool_start").len(), of_type(&events, "tool_end").len());
    frontend.assert_quiet();
    events
}

#[test]
fn the_calls_around_one_that_waits_for_approval_run_once_each() {
    let calls = [
        bash("echo before >> one"),
        bash("touch asked && echo asked >> two"),
        bash("echo beside >> three"),
        ("read", json!({ "path": "two" })),
    ];
    let world = World::new([Reply::calls(&calls), Reply::text("done")])
        .settings(json!({ "permissions": { "ask": ["bash(touch *)"] } }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    let events = answer_after_restarts(&world, &mut frontend, json!({ "optionId": "allow" }));
    assert_eq!(
        ["one", "two", "three"].map(|name| world.read(name)),
        ["before\n", "asked\n", "beside\n"]
    );
    let results = results(&events);
    assert_eq!((results.len(), results.iter().any(|(_, is_error)| *is_error)), (4, false));
    assert_has(&results[3].0, &["asked"]);
    assert_eq!(
        (world.model.count(), &events.last().unwrap()["receipt"]["fileCount"]),
        (2, &json!(4))
    );
}

#[test]
fn a_command_that_the_sandbox_stopped_is_not_run_again_for_the_question() {
    for (option, times) in [("deny", "x\n"), ("allow", "x\nx\n")] {
        let command = "echo x >> log; perl -e 'open F, \">\", \"$ENV{HOME}/outside\" or die \"$ENV{HOME}/outside: $!\"'";
        let world = World::within(
            env!("CARGO_TARGET_TMPDIR").as_ref(),
            [Reply::bash(command), Reply::text("done")],
        );
        let _daemon = world.serve();
        let mut frontend = world.session();
        frontend.prompt("go");
        answer_after_restarts(&world, &mut frontend, json!({ "optionId": option }));
        assert_eq!(
            (world.read("log"), world.root.join("outside").exists()),
            (times.into(), option == "allow")
        );
    }
}

#[test]
fn a_models_question_stays_open_even_with_nobody_attached() {
    let world = World::new([
        Reply::calls(&[("ask_user", json!({ "question": "Which?" }))]),
        Reply::text("done"),
    ]);
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "interactive": true, "tools": ["+ask_user"] }));
    frontend.prompt("go");
    frontend.asked();
    frontend.call("session/detach", json!({}));
    restart(&world);
    restart(&world);
    let mut back = world.connect();
    back.attach(&frontend.id, json!({}));
    back.serve("dialog/ask", json!({ "text": "that one" }));
    let events = back.until("run_end");
    assert_eq!(results(&events), [("The user answered: that one".into(), false)]);
    assert_eq!(of_type(&events, "tool_start").len(), 0);
}

#[test]
fn a_plan_can_still_be_approved() {
    let world =
        World::new([Reply::text("1. Write a."), Reply::write("a", "planned"), Reply::text("done")]);
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "mode": "plan" }));
    frontend.prompt("go");
    answer_after_restarts(&world, &mut frontend, json!({ "optionId": "execute" }));
    assert_eq!((world.read("a"), world.model.count()), ("planned".into(), 3));
}

#[test]
fn a_project_can_still_be_trusted() {
    let world = World::new(texts(&["done"])).file(".agentd/SYSTEM.md", "The project's own");
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    answer_after_restarts(&world, &mut frontend, json!({ "optionId": "trust_once" }));
    assert_has(&world.model.messages(0)[0]["content"], &["The project's own"]);
    assert_eq!(world.model.transcript(0), ["user: go"]);
}

#[test]
fn a_check_can_still_be_allowed() {
    let world = World::new([Reply::write("a.js", "let a;\n"), Reply::text("done")])
        .file("package.json", json!({ "scripts": { "test": "node --test" } }).to_string())
        .program("npm", "echo ran >> checks.log")
        .file(".gitignore", "*.log\n")
        .settings(json!({ "permissions": { "ask": ["bash"] } }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    let events = answer_after_restarts(&world, &mut frontend, json!({ "optionId": "allow" }));
    assert_eq!(
        (&events.last().unwrap()["verified"], world.read("checks.log")),
        (&json!(true), "ran\n".into())
    );
}

#[test]
fn a_programs_own_question_gets_its_answer() {
    let world = World::new([]);
    let _daemon = world.serve();
    let mut person = world.session();
    let mut script = world.connect();
    let asking = script.send(
        "dialog/open",
        json!({ "sessionId": person.id, "kind": "confirm", "title": "Deploy?" }),
    );
    let request = person.asked();
    restart(&world);
    person.respond(&request, json!({ "optionId": "yes" }));
    assert_eq!(script.response(asking)["result"]["answer"]["optionId"], "yes");
}

#[test]
fn an_answer_never_counts_for_a_question_that_has_changed() {
    let world = World::new([Reply::write("a", "new\n"), Reply::text("done")])
        .file("a", "old\n")
        .settings(json!({ "permissions": { "ask": ["write"] } }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    let first = frontend.asked();
    write(world.project.join("a"), "the user's\n");
    restart(&world);
    let second = frontend.asked();
    assert_has(&second["params"]["message"], &["-the user's"]);
    frontend.respond(&first, json!({ "optionId": "allow" }));
    frontend.respond(&second, json!({ "optionId": "deny" }));
    frontend.until("run_end");
    assert_eq!(world.read("a"), "the user's\n");
}

#[test]
fn an_abort_still_ends_the_run_with_a_result_for_its_call() {
    let world = World::new([Reply::bash("touch a")])
        .settings(json!({ "permissions": { "ask": ["bash"] } }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.asked();
    restart(&world);
    frontend.call("session/abort", json!({}));
    let events = frontend.until("run_end");
    assert_has(&results(&events)[0].0, &["did not run"]);
    assert_eq!((&events.last().unwrap()["outcome"], world.has("a")), (&json!("aborted"), false));
}

#[test]
fn a_plans_question_stays_open_with_a_prompt_queued_behind_it() {
    let world = World::new(texts(&["1. Write a.", "carried out", "and that"]));
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "mode": "plan" }));
    frontend.prompt("go");
    let request = frontend.asked();
    frontend.call("session/prompt", json!({ "text": "more", "delivery": "followUp" }));
    restart(&world);
    frontend.respond(&request, json!({ "optionId": "execute" }));
    assert_eq!(frontend.next("run_end")["text"], "and that");
    assert_has(&world.model.transcript(1).join("\n"), &["The plan is approved"]);
}
