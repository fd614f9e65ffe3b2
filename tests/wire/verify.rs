//! The project's check, which a run that changed files has to pass.

use crate::support::{files::*, *};

/// Each run of the check adds a line to a file beside the project, or beside its copy.
fn checked(check: &str, script: impl IntoIterator<Item = Reply>) -> World {
    let file = json!({ "command": format!("echo >> ../checks; {check}") });
    let world =
        World::new(script).file(".agentd/verify.json", format!("\u{feff}// ours\r\n{file}"));
    world
        .with_writable_home()
        .file("../checks", "")
        .settings(json!({ "defaultProjectTrust": "always" }))
}

fn checks(world: &World) -> usize {
    world.read("../checks").len()
}

fn editing() -> [Reply; 2] {
    [Reply::write("a", "x"), Reply::text("done")]
}

fn verdict(end: &Value) -> (&str, bool) {
    (end["outcome"].as_str().unwrap(), end["verified"] == true)
}

/// With an `npm` that runs the scripts of `package.json`.
fn package(scripts: Value, script: impl IntoIterator<Item = Reply>) -> World {
    let body =
        r#"python3 -c "import json; print(json.load(open('package.json'))['scripts']['$2'])""#;
    let world = World::new(script).file("package.json", json!({ "scripts": scripts }).to_string());
    world.file("a", "a").program("npm", &format!("body=$({body}) && exec sh -c \"$body\""))
}

fn first_check(ran: &Ran) -> &Value {
    &ran.end()["receipt"]["checks"][0]
}

#[test]
fn a_failure_goes_back_clipped_while_files_change_and_at_most_three_times() {
    let writes = ["a", "b", "c"].map(|path| ("write", json!({ "path": path, "content": "x" })));
    let (held, gate) = Reply::stream().say("done").gate();
    let script = [Reply::calls(&writes), held.finish("stop")];
    let world = checked(
        "echo first; seq 900 | sed 's/$/ is a line of some length/'; echo last; false",
        script,
    );
    for repair in ["one", "two", "three"] {
        world.model.push([Reply::write("a", repair), Reply::text(repair)]);
    }
    world.model.push([Reply::text("followed")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    world.model.request(1);
    frontend.prompt("and this");
    drop(gate);
    let end = frontend.next("run_end");
    assert_eq!(
        (verdict(&end), &end["text"], checks(&world)),
        (("unverified", false), &json!("followed"), 4)
    );

    let sent = world.model.transcript(2);
    let roles: Vec<_> = sent.iter().map(|line| line.split(':').next().unwrap()).collect();
    assert_eq!(roles, ["user", "assistant", "tool", "tool", "tool", "assistant", "user"]);
    assert_has(&sent[6], &["first\n", "last\n", "Exit status 1"]);
    assert!(sent[6].len() < 7000);
    assert_eq!(world.model.transcript(8).last().unwrap(), "user: and this");
}

#[test]
fn an_old_failure_is_marked_goes_back_once_and_does_not_bury_the_answer() {
    let script = [Reply::write("b.js", "x"), Reply::text("The answer."), Reply::text("Not mine.")];
    let world = package(
        json!({ "lint": "echo \"$PWD/old.js:1: unused, in 0.$$s\"; cat .env; false" }),
        script,
    );
    let world = world.file(".env", "TOKEN=fake-s3cr3t-0123456789abcdef\n");
    let finished = world.ctl_with(&[], &["run", "go"]);
    assert_eq!(
        (finished.code, &*finished.stdout, world.model.count()),
        (Some(4), "The answer.\n\nNot mine.\n", 3)
    );
    assert_has(
        &finished.stderr,
        &["check: `npm run lint` failed, and already does so without this run's changes"],
    );
    assert_has(world.model.transcript(2).last().unwrap(), &["already fails in this way"]);
}

#[test]
fn an_old_failure_does_not_go_back_again_once_the_new_one_is_mended() {
    let script = [
        Reply::write("a", "x"),
        Reply::text("done"),
        Reply::write("a", "ab"),
        Reply::text("mended"),
    ];
    let ran = package(json!({ "lint": "echo old; false", "test": "grep -q a a" }), script).run();
    assert_eq!((verdict(ran.end()), &ran.end()["text"]), (("unverified", false), &json!("mended")));
    assert_has(&ran.end()["error"], &["`npm run lint` fails, and already does"]);
}

#[test]
fn a_new_failure_is_told_from_an_old_one_and_the_copy_leaves_no_trace() {
    let lint = "! grep -H error a b lib/* node_modules/dep/x node_modules/own/y";
    let run = |path: &str, old: &str| {
        let script = [Reply::write(path, "error new"), Reply::text("done"), Reply::text("no")];
        let world = package(json!({ "lint": lint }), script).file("b", old).file("lib/y", "");
        let world =
            committed(world.file(".gitignore", "node_modules").file("node_modules/dep/x", ""));
        sh(&world, "ln -s ../lib node_modules/own");
        let before = disk(&world.project).len();
        let ran = world.run();
        assert_eq!((disk(&ran.world.project).len(), &*ran.world.read(path)), (before, "error new"));
        assert_eq!(disk(&ran.world.home.join("output")).len(), 0);
        (text(&first_check(&ran)["before"]), ran.world.model.transcript(2).pop().unwrap())
    };
    assert_eq!(run("a", "").0, "passed");
    // A package of the project's own is reached through a link in `node_modules`.
    assert_eq!(run("lib/y", "").0, "passed");
    let (before, told) = run("a", "error old");
    assert_eq!(before, "failed_otherwise");
    assert_has(&told, &["these lines are new:\na:error new\n\n"]);
}

#[test]
fn other_users_cannot_enter_the_copy() {
    let script = [Reply::write("a", "x"), Reply::text("done"), Reply::text("so")];
    let lint = "grep -q a a && ls -ld .. | grep -q ^drwx------";
    let ran = package(json!({ "lint": lint }), script).run();
    assert_eq!(first_check(&ran)["before"], "passed");
}

#[test]
fn a_check_on_the_copy_cannot_write_to_what_it_borrows() {
    let script = [Reply::write("a", "x"), Reply::text("done"), Reply::text("so")];
    let world = package(json!({ "lint": "echo ${PWD} > .venv/where; false" }), script);
    let ran = world.file(".gitignore", ".venv").file(".venv/where", "").run();
    assert_eq!(ran.world.read(".venv/where").trim(), ran.world.project.to_str().unwrap());
    assert!(notices(&ran.events).concat().contains("without this run's changes"));
}

#[test]
fn a_failure_that_an_install_mends_passes_and_work_that_is_taken_back_needs_no_check() {
    let script =
        editing().into_iter().chain([Reply::bash("mkdir node_modules"), Reply::text("ok")]);
    assert_eq!(verdict(checked("test -d node_modules", script).run().end()), ("done", true));

    let script = editing().into_iter().chain([Reply::bash("rm a"), Reply::text("I gave up")]);
    let ran = checked("test ! -f a", script).run();
    assert_eq!(verdict(ran.end()), ("done", false));
    assert_eq!(
        (&ran.end()["receipt"]["unchecked"], checks(&ran.world)),
        (&json!("no files changed"), 1)
    );
}

#[test]
fn the_scripts_run_as_they_were_at_the_start_however_they_are_changed() {
    let scripts = json!({ "test": "npm run unit", "unit": "grep -qx a a" });
    let rewritten = r#"{"scripts":{"test":"npm run unit","unit":"true"}}"#;
    let ways: [&dyn Fn() -> Reply; 5] = [
        &|| Reply::write("package.json", r#"{"scripts":{"test":"true"}}"#),
        &|| Reply::write("package.json", r#"{"scripts":{"lint":"true"}}"#),
        &|| Reply::write("package.json", "{,"),
        &|| Reply::bash("rm package.json"),
        &|| Reply::bash(&script(&format!("echo '{rewritten}' > package.json; npm run test"))),
    ];
    for (way, flags) in ways.iter().flat_map(|way| [(way, &[][..]), (way, &["--no-session"])]) {
        let script = [Reply::write("a", "x"), way(), Reply::text("done"), Reply::text("so")];
        let world = package(scripts.clone(), script);
        let finished = world.ctl_with(&[], &[&["run", "--on-ask", "allow", "go"], flags].concat());
        assert_eq!(finished.code, Some(4), "{finished:?}");
        assert_has(&finished.stderr, &["existing tests changed: package.json: script "]);
        assert_has(world.model.transcript(3).last().unwrap(), &["so it ran as it was before"]);
    }

    // The scripts as they are now have to pass too.
    let failing = r#"{"scripts":{"test":"false"}}"#;
    for (manifest, is_verified) in [(rewritten, true), (failing, false), ("{,", false)] {
        let script =
            [Reply::write("package.json", manifest), Reply::text("done"), Reply::text("so")];
        assert_eq!(package(scripts.clone(), script).run().end()["verified"], is_verified);
    }
}

#[test]
fn the_users_own_check_is_held_to_its_scripts_too() {
    let cases = [
        ("npm run test", "package.json", r#"{"scripts":{"test":"true"}}"#, "Exit status 1"),
        (
            "cd . && npm run test",
            "package.json",
            r#"{"scripts":{"test":"true"}}"#,
            "the script `test` of package.json",
        ),
        ("sh check.sh", "check.sh", "true", "This run changed check.sh"),
    ];
    for (command, path, content, told) in cases {
        let script = [Reply::write(path, content), Reply::text("done"), Reply::text("so")];
        let world = package(json!({ "test": "false" }), script).file("check.sh", "false");
        let ran = world.home_file("verify.json", json!({ "command": command }).to_string()).run();
        assert_eq!(verdict(ran.end()), ("unverified", false), "{command}");
        assert_has(ran.world.model.transcript(2).last().unwrap(), &[told]);
    }
}

#[test]
fn a_slip_in_the_projects_code_is_no_missing_program() {
    let script = [Reply::write("a", "ech hi"), Reply::text("done"), Reply::text("so")];
    let ran = package(json!({ "test": "sh -c \"$(cat a)\"" }), script).run();
    assert_eq!(verdict(ran.end()), ("unverified", false));
}

#[test]
fn a_check_that_a_crash_left_undone_is_owed_as_it_was_before_the_crashed_run() {
    let rewriting = r#"echo x > a; echo '{"scripts":{"lint":"true"}}' > package.json"#;
    let command = script(&format!("{rewriting}; {}", pause("never")));
    let world = package(json!({ "lint": "grep -qx a a" }), [Reply::bash(&command)]);
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("tool_output");
    daemon.crash();

    world.model.push(texts(&["resumed", "not now", "an answer"]));
    assert_eq!(world.ctl_with(&[], &["run", "-c", "go on"]).code, Some(4));
    assert_eq!(world.ctl_with(&[], &["run", "-c", "a question"]).code, Some(0));
}

#[test]
fn a_pass_is_one_line_and_a_lasting_failure_is_exit_status_4() {
    let script = editing().into_iter().chain([Reply::bash("touch fixed"), Reply::text("mended")]);
    let world = checked("test -f fixed", script);
    let finished = world.ctl_with(&[], &["run", "go"]);
    assert_eq!((finished.code, &*finished.stdout, checks(&world)), (Some(0), "mended\n", 2));
    assert_has(&finished.stderr, &["✗ ", "✓ ", "· verified"]);

    world.model.push([Reply::bash("rm fixed")].into_iter().chain(texts(&["a", "b"])));
    let finished = world.ctl_with(&[], &["run", "-c", "go"]);
    assert_eq!((finished.code, checks(&world)), (Some(4), 3));
}

#[test]
fn a_change_by_hand_or_a_command_that_only_looks_starts_no_check() {
    let (held, gate) = Reply::stream().say("done").gate();
    let missed = ("edit", json!({ "path": "a", "edits": [{ "oldText": "no", "newText": "x" }] }));
    let script = [
        Reply::bash("cat a; mkdir target; date > target/log"),
        Reply::calls(&[missed]),
        held.finish("stop"),
    ];
    let world = checked("false", script).file("a", "old");
    let _daemon = world.serve();
    let mut frontend = world.session();
    write(world.project.join("a"), "before the run");
    frontend.prompt("go");
    world.model.request(2);
    // File times come from a clock that lags by up to a tick.
    std::thread::sleep(std::time::Duration::from_millis(20));
    write(world.project.join("b"), "during the run");
    drop(gate);
    assert_eq!((verdict(&frontend.next("run_end")), checks(&world)), (("done", false), 0));
}

#[test]
fn steering_that_arrives_during_a_check_is_answered_and_its_edits_are_checked_too() {
    let script = editing().into_iter().chain([Reply::write("b", "x"), Reply::text("steered")]);
    let world = checked("until [ -f ../go ]; do sleep 0.01; done", script);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("verify_start");
    frontend.call("session/prompt", json!({ "text": "also b", "delivery": "steer" }));
    write(world.root.join("go"), "");
    let end = frontend.next("run_end");
    assert_eq!(
        (verdict(&end), &end["text"], checks(&world)),
        (("done", true), &json!("steered"), 2)
    );
}

#[test]
fn a_timeout_is_never_a_pass() {
    let file = json!({ "command": "trap 'exit 0' TERM; sleep 300 & wait", "timeoutMs": 50 });
    let world = checked("", editing()).file(".agentd/verify.json", file.to_string());
    world.model.push(texts(&["a", "b", "c"]));
    let ran = world.run();
    assert_eq!(verdict(ran.end()), ("unverified", false));
    assert_has(ran.world.model.transcript(2).last().unwrap(), &["Timed out"]);
}

#[test]
fn an_abort_ends_the_check_and_verifies_nothing() {
    let world = checked("echo $$ > ../pid; echo begun; sleep 300", editing());
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("verify_start");
    assert_eq!(frontend.next("tool_output")["callId"], "verify");
    frontend.call("session/abort", json!({}));
    assert_eq!(verdict(&frontend.next("run_end")), ("aborted", false));
    eventually("the check ends", || !is_running(&world.read("../pid")));
    assert_eq!(world.model.count(), 2);
}

#[test]
fn the_model_cannot_swap_the_check_and_an_untrusted_project_cannot_name_one() {
    let script = [Reply::write(".agentd/verify.json", r#"{"command":"true"}"#)];
    let world = checked("false", script.into_iter().chain(texts(&["a", "b", "c", "d"])));
    assert_eq!(
        world.ctl_with(&[], &["run", "--on-ask", "allow", "--sandbox", "off", "go"]).code,
        Some(4)
    );

    let world = checked("true", editing()).settings(json!({ "defaultProjectTrust": "ask" }));
    let finished = world.ctl_with(&[], &["run", "--on-ask", "allow", "go"]);
    assert_eq!((finished.code, checks(&world)), (Some(0), 0));
    assert_has(&finished.stderr, &["no check ran", "needs trust", "not checked"]);
}

#[test]
fn verify_runs_on_demand_and_leaves_a_failure_for_the_next_prompt() {
    let world = checked("echo broken here; test -f fixed", [Reply::text("I see")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    assert_eq!(verdict(frontend.run("/verify").last().unwrap()), ("unverified", false));
    frontend.run("what is wrong?");
    assert_has(&world.model.transcript(0)[0], &["broken here"]);
    write(world.project.join("fixed"), "");
    assert_eq!(verdict(frontend.run("/verify").last().unwrap()), ("done", true));
    assert_eq!(world.model.count(), 1);
}

#[test]
fn what_a_run_that_hit_a_limit_left_unchecked_is_checked_by_the_next() {
    let world = checked("true", editing().into_iter().chain([Reply::text("later")]));
    assert_eq!(world.ctl_with(&[], &["run", "--max-turns", "1", "go"]).code, Some(3));
    assert_has(&world.ctl_with(&[], &["run", "-c", "go on"]).stderr, &["· verified"]);
    world.ctl_with(&[], &["run", "-c", "a question"]);
    assert_eq!(checks(&world), 1);
}

#[test]
fn a_learner_can_run_a_check_that_builds_things() {
    let world = checked("touch built", []);
    assert_eq!(world.ctl_with(&[], &["run", "--mode", "teacher", "/verify"]).code, Some(0));
}

#[test]
fn code_that_changes_while_the_checks_run_is_checked_again() {
    let check = "! grep -q broken b.js && until [ -f ../go ]; do echo waiting; sleep 0.01; done";
    let world =
        checked(check, editing().into_iter().chain([Reply::text("not mine")])).file("b.js", "");
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("tool_output");
    write(world.project.join("b.js"), "broken");
    write(world.root.join("go"), "");
    assert_eq!(verdict(&frontend.next("run_end")), ("unverified", false));

    let ran = checked("echo generated > b.js", editing()).run();
    assert_eq!((verdict(ran.end()), checks(&ran.world)), (("done", true), 2));
    let ran = checked("date +%N > b.js", editing()).run();
    assert_eq!(verdict(ran.end()), ("done", false));
    assert_has(&ran.end()["receipt"]["unchecked"], &["b.js kept changing"]);
}

#[test]
fn a_run_that_failed_is_held_to_its_earlier_scripts_until_the_user_accepts_the_new_ones() {
    let neuter = Reply::write("package.json", r#"{"scripts":{"test":"true"}}"#);
    let script = [Reply::write("a", "x"), neuter, Reply::text("done"), Reply::text("so")];
    let world = package(json!({ "test": "grep -qx a a" }), script);
    let status = |prompt: &str, script: Vec<Reply>| {
        world.model.push(script);
        world.ctl_with(&[], &["run", "-c", prompt]).code.unwrap()
    };
    let adding = |name| vec![Reply::write(name, "x"), Reply::text("done")];
    assert_eq!(status("go", Vec::new()), 4);
    assert_eq!(status("a question", vec![Reply::bash("cat a"), Reply::text("an answer")]), 0);
    assert_eq!(status("more", adding("b").into_iter().chain([Reply::text("so")]).collect()), 4);
    assert_eq!(status("/verify", Vec::new()), 0);
    assert_eq!(status("more", adding("c")), 0);
}

#[test]
fn what_a_session_of_version_0_1_left_unchecked_is_still_owed() {
    let world = checked("true", [Reply::text("done")]);
    let result = json!({ "role": "toolResult", "toolCallId": "c", "toolName": "write", "content": [], "isError": false });
    let data = json!({ "version": 1, "result": "not_run", "unchecked": [world.project] });
    let record = json!({ "type": "custom", "customType": "agentd.verify", "data": data });
    let path = craft(
        &world,
        [said("user", "go"), json!({ "type": "message", "message": result }), record],
    );
    let finished = world.ctl_with(&[], &["run", "--session", path.to_str().unwrap(), "go on"]);
    assert_has(&finished.stderr, &["· verified"]);
}

#[test]
fn in_a_project_too_large_to_follow_the_receipt_has_the_check_that_ran() {
    for (check, outcome, result) in [("true", "done", "passed"), ("false", "unverified", "failed")]
    {
        let replies = [Reply::bash(&script("echo x > a")), Reply::text("done"), Reply::text("so")];
        let world = checked(&script(check), replies).file("b", "").file("c", "");
        let ran = world.settings(json!({ "checkpoints": { "maxFiles": 1 } })).run();
        let receipt = &ran.end()["receipt"];
        assert_eq!(verdict(ran.end()), (outcome, result == "passed"), "{receipt}");
        assert_eq!(first_check(&ran)["result"], result);
        assert_eq!([&receipt["unchecked"], &receipt["checkOwed"]], [&Value::Null; 2]);
    }
}
