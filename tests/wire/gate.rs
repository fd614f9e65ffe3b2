//! The gate in a run: what is stopped, what the dialog shows, and what is remembered.

use std::os::unix::fs::symlink;

use crate::support::*;

const KEY: &str = "sk-test-0123456789abcdefghij";

fn decisions(frontend: &Frontend) -> Vec<Value> {
    let entries = stored(&frontend.path).into_iter();
    let decisions = entries.filter(|entry| entry["customType"] == "agentd.decision");
    decisions.map(|entry| json!([entry["data"]["allowed"], entry["data"]["by"]])).collect()
}

#[test]
fn paths_are_resolved_before_they_are_judged_for_every_file_tool() {
    let paths = ["sub/../.env", "alias", "../project-old/a", "out/new", "out/deeper/new"];
    let calls = paths.iter().flat_map(|path| {
        let edits = json!([{ "oldText": "old", "newText": "new" }]);
        [
            ("read", json!({ "path": path })),
            ("write", json!({ "path": path, "content": "new" })),
            ("edit", json!({ "path": path, "edits": edits })),
        ]
    });
    let rules = json!({ "deny": ["path(.env)"], "ask": ["read(../project-old)"] });
    let world = World::new([Reply::calls(&calls.collect::<Vec<_>>()), Reply::text("done")]);
    let world = world.settings(json!({ "permissions": rules })).file("sub/x", "");
    let world = world.file(".env", "old").file("../project-old/a", "old");
    symlink(".env", world.project.join("alias")).unwrap();
    symlink("../project-old", world.project.join("out")).unwrap();

    let end = world.ctl_with(&[], &["run", "--json", "go"]).stdout;
    let end: Value = serde_json::from_str(end.lines().last().unwrap()).unwrap();
    assert_eq!(end["event"]["denied"].as_array().unwrap().len(), 15, "{end}");
    assert_eq!([world.read(".env"), world.read("../project-old/a")], ["old", "old"]);
    assert!(!world.has("out/new") && !world.has("out/deeper"));
}

#[test]
fn the_dialog_shows_the_command_or_the_diff_and_why_and_each_decision_is_recorded() {
    let script = [
        Reply::bash("ls && rm -rf d"),
        Reply::write("../outside", "new\n"),
        Reply::bash("ls"),
        Reply::bash("git push"),
        Reply::text("done"),
    ];
    let world = World::new(script).file("d/f", "").file("../outside", "old\n");
    let world = world.settings(json!({ "permissions": { "deny": ["bash(git push)"] } }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    let dialog = frontend.choose("allow");
    assert_has(&dialog["title"], &["`rm -rf d` deletes folders"]);
    assert_eq!(dialog["message"], "ls && rm -rf d");
    let dialog = frontend.choose("deny");
    assert_has(&dialog["title"], &["is outside the project"]);
    assert_has(&dialog["message"], &["-old", "+new"]);

    assert_has(&frontend.next("run_end")["denied"][1]["reason"], &["the rule bash(git push)"]);
    assert_eq!((world.has("d"), world.read("../outside")), (false, "old\n".into()));
    let expected = [json!([true, "user"]), json!([false, "user"]), json!([false, "gate"])];
    assert_eq!(decisions(&frontend), expected);
}

#[test]
fn the_dialog_for_writing_over_a_secret_file_does_not_show_what_is_in_it() {
    let world = World::new([Reply::write(".env", "A=1\nB=2\n")]).file(".env", "A=1\nB=hidden\n");
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    let message = text(&frontend.choose("deny")["message"]);
    assert!(message.ends_with("+B=2") && !message.contains("hidden") && !message.contains("A=1"));
}

#[test]
fn always_covers_the_inner_command_alone_and_outlasts_a_restart() {
    let lines = ["nice -n 5 make", "make", "nice -n 5 make install", "nice -n 5 date"];
    let world = World::new([Reply::bash(lines[0]), Reply::text("done")]).program("make", "true");
    let world = world.settings(json!({ "permissions": { "ask": ["bash"] } }));
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.choose("allow_always");
    frontend.next("run_end");
    daemon.crash();

    let check = |line| world.report(&["permissions", "check", "--session", &frontend.id, line]);
    assert_eq!(lines.map(|line| check(line)["verdict"].take()), ["allow", "allow", "ask", "ask"]);
}

#[test]
fn a_projects_rules_add_to_the_homes_and_cannot_lift_them() {
    let project = json!({ "permissions": { "allow": ["bash(git push)", "bash(rm -rf dist)"], "deny": ["bash(make)"] } });
    let world = World::new([]).settings(json!({ "permissions": { "deny": ["bash(git push)"] } }));
    let world = world.file(".agentd/settings.json", project.to_string());
    let verdicts = |flags: &[&str]| {
        ["git push", "rm -rf dist", "make"].map(|line| {
            world.report(&[&["permissions", "check", line], flags].concat())["verdict"].take()
        })
    };
    assert_eq!(verdicts(&["--trust"]), ["deny", "allow", "deny"]);
    assert_eq!(verdicts(&[]), ["deny", "ask", "allow"]);
}

#[test]
fn with_nobody_to_ask_a_risky_call_is_denied_and_listed() {
    let world = World::new([Reply::bash("rm -rf d"), Reply::text("done")]).file("d/f", "");
    let finished = world.ctl_with(&[], &["run", "go"]);
    assert_eq!((finished.code, world.has("d")), (Some(0), true));
    assert_has(&finished.stderr, &["1 call denied"]);
    assert_has(&world.model.transcript(1)[2], &["deletes folders", "nobody is there"]);
}

#[test]
fn a_ci_run_that_waits_is_unblocked_from_a_second_client() {
    let world = World::new([Reply::bash("rm -rf d"), Reply::text("done")]).file("d/f", "");
    let _daemon = world.serve();
    let run =
        Process::spawn(&mut world.agentctl(&["run", "--name", "ci", "--on-ask", "wait", "go"]));
    run.wait_for("waiting for an answer");
    assert_has(&world.ctl(&["status"]).stdout, &["blocked", "`rm -rf d` deletes folders"]);
    let mut person = world.connect();
    person.open("ci");
    person.choose("allow");
    let finished = run.finish();
    assert_eq!((finished.code, &*finished.stdout, world.has("d")), (Some(0), "done\n", false));
}

#[test]
fn commands_get_no_providers_key_unless_it_is_passed_and_never_show_one() {
    let show = "echo [$OPENAI_API_KEY] [$ALIAS] [$GROQ_API_KEY] [$OTHER]; cat copy; sleep 0.5";
    let world = World::new([Reply::bash(show), Reply::text("done")]).file("copy", KEY);
    let world = world.settings(json!({ "passKeys": ["GROQ_API_KEY"] }));
    let passed = KEY.replace("test", "groq");
    let env =
        [("OPENAI_API_KEY", KEY), ("ALIAS", KEY), ("GROQ_API_KEY", &passed), ("OTHER", "kept")];
    let events = world.ctl_with(&env, &["run", "--json", "--model", "mock/small", "go"]).stdout;
    assert_has(&world.model.transcript(1)[2], &["[] [] [[redacted]] [kept]\n[redacted]"]);
    assert_has(&events, &["tool_output"]);
    assert!(!events.contains("0123456789"), "{events}");
}

#[test]
fn a_stored_session_keeps_its_mode_its_sandbox_and_its_grants() {
    let world = World::new([]);
    let path = adopt(&world, "guards-v1.jsonl");
    let _daemon = world.serve();
    let mut frontend = world.connect();
    frontend.open(path.to_str().unwrap());
    assert_has(&frontend.prompt("/mode")["output"], &["mode ask, sandbox workspace"]);
    let check = |command| json!({ "session": frontend.id, "command": command });
    let verdicts = [check("make"), check("make install")]
        .map(|params| frontend.call("permissions/check", params)["verdict"].take());
    assert_eq!(verdicts, ["allow", "ask"]);
    let context = world.ctl(&["session", "context", &frontend.id]).stdout;
    assert_has(&context, &["The plan is approved", "The project's check"]);
}
