//! Modes, and the model's own way to ask.

use crate::support::*;

const ALL: [&str; 5] = ["read", "bash", "edit", "write", "enable_tools"];

fn system(world: &World, request: usize) -> String {
    let messages = world.model.messages(request).into_iter();
    messages.filter(|m| m["role"] == "system").map(|m| text(&m["content"])).collect()
}

#[test]
fn a_plan_changes_nothing_until_it_is_executed_with_the_tools_back() {
    let world = World::new([
        Reply::write("a", "early"),
        Reply::text("1. Write a."),
        Reply::text("1. Write a, briefly."),
        Reply::write("a", "planned"),
        Reply::text("done"),
    ]);
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "mode": "plan" }));
    frontend.prompt("go");
    let dialog = frontend.choose("revise");
    let options = dialog["options"].as_array().unwrap().iter().map(|option| text(&option["id"]));
    assert_eq!(options.collect::<Vec<_>>(), ["execute", "revise", "cancel"]);
    let ask = frontend.asked();
    frontend.respond(&ask, json!({ "text": "shorter" }));
    let ask = frontend.asked();
    assert!(!world.has("a"));
    frontend.respond(&ask, json!({ "optionId": "execute" }));
    assert_eq!(
        (&frontend.next("run_end")["text"], world.read("a")),
        (&json!("done"), "planned".into())
    );

    assert_eq!(
        [world.model.tools(0).join(" "), world.model.tools(3).join(" ")],
        ["read bash enable_tools", "read bash enable_tools edit write"]
    );
    assert_has(&system(&world, 0), &["Change nothing"]);
    assert!(!system(&world, 3).contains("Change nothing"));
    assert_eq!(world.model.transcript(2).last().unwrap(), "user: shorter");
    assert_has(&frontend.prompt("/mode")["output"], &["mode default"]);
}

#[test]
fn a_plan_that_is_cancelled_or_that_no_person_sees_is_the_answer() {
    let world = World::new(texts(&["1. One.", "1. Two.", "1. Three."]));
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "mode": "plan" }));
    frontend.prompt("go");
    frontend.choose("cancel");
    assert_eq!(frontend.next("run_end")["text"], "1. One.");
    for (policy, plan) in [("deny", "1. Two.\n"), ("allow", "1. Three.\n")] {
        let finished = world.ctl(&["run", "--mode", "plan", "--on-ask", policy, "go"]);
        assert_eq!((finished.code, &*finished.stdout), (Some(0), plan));
    }
    assert_eq!(world.model.count(), 3);
}

#[test]
fn a_teacher_does_not_edit_and_a_later_mode_has_the_sessions_own_tools_again() {
    let world = World::new([Reply::bash("echo x > a"), Reply::text("Try it."), Reply::text("b")]);
    world.ctl_with(&[], &["run", "--mode", "teacher", "--tools", "read,bash,edit", "go"]);
    assert_has(&system(&world, 0), &["wants to learn"]);
    assert_has(&world.model.transcript(1)[2], &["teacher mode only reads"]);
    assert!(!world.has("a"));
    world.ctl_with(&[], &["run", "-c", "--mode", "default", "go"]);
    assert_eq!([world.model.tools(0), world.model.tools(2)], [&ALL[..2], &ALL[..3]]);
}

#[test]
fn a_switch_in_mid_run_holds_for_the_very_next_call() {
    let (held, gate) = Reply::stream().gate();
    let function = json!({ "name": "write", "arguments": r#"{"path":"a","content":"x"}"# });
    let held = held.fragment(json!({ "index": 0, "id": "c", "function": function }));
    let world = World::new([held.finish("tool_calls"), Reply::bash("ls"), Reply::text("done")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    world.model.request(0);
    assert_has(&frontend.prompt("/mode ask")["output"], &["mode ask"]);
    drop(gate);
    assert_has(&frontend.choose("deny")["title"], &["ask mode confirms"]);
    assert_eq!((&frontend.next("run_end")["outcome"], world.has("a")), (&json!("done"), false));
    assert_has(
        &frontend.refused("session/prompt", json!({ "text": "/mode yolo" })).1,
        &["teacher"],
    );
}

#[test]
fn auto_opens_no_dialog_and_deny_rules_still_hold() {
    let script = [Reply::bash("rm -rf d"), Reply::bash("touch kept/a"), Reply::text("done")];
    let world =
        World::new(script).file("d/f", "").file("kept/f", "").file(".agentd/SYSTEM.md", "x");
    let world = world.settings(json!({ "permissions": { "deny": ["write(kept)"] } }));
    let _daemon = world.serve();
    let events = world.session_with(json!({ "mode": "auto", "interactive": true })).run("go");
    assert_eq!(of_type(&events, "dialog_open"), [] as [&Value; 0]);
    assert_eq!((world.has("d"), world.has("kept/a")), (false, false));
    assert_eq!(world.model.tools(0), ALL);
}

#[test]
fn ask_user_takes_an_option_or_free_text_and_says_when_nobody_is_there() {
    let ask = |options: Value| {
        Reply::calls(&[("ask_user", json!({ "question": "Which?", "options": options }))])
    };
    let script =
        [ask(json!(["red", "blue"])), ask(json!(["red"])), ask(Value::Null), Reply::text("a")];
    let world = World::new(script.into_iter().chain([
        ask(Value::Null),
        Reply::text("b"),
        Reply::text("c"),
    ]));
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "interactive": true }));
    frontend.prompt("go");
    assert_eq!(frontend.choose("2")["title"], "Which?");
    frontend.choose("other");
    for answer in [json!({ "text": "green" }), json!({ "cancelled": true })] {
        let ask = frontend.asked();
        assert_eq!(ask["params"]["kind"], "input");
        frontend.respond(&ask, answer);
    }
    let answers = results(&frontend.until("run_end")).into_iter().map(|(answer, _)| answer);
    let expected =
        ["The user chose: blue", "The user answered: green", "The user chose not to answer."];
    assert_eq!(answers.collect::<Vec<_>>(), expected);

    frontend.attach(&frontend.id.clone(), json!({ "dialogs": false }));
    assert_has(&results(&frontend.run("again"))[0].0, &["Nobody is available"]);
    world.ctl(&["run", "a script"]);
    assert_eq!(
        (&world.model.tools(4)[4], world.model.tools(6)),
        (&"ask_user".into(), ALL.map(String::from).into())
    );
}
