//! The project's check, which a run that changed files has to pass.

use crate::support::*;

/// Each run of the check adds a line to a file beside the project.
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

#[test]
fn a_failure_goes_back_clipped_three_times_and_then_the_run_is_unverified() {
    let writes = ["a", "b", "c"].map(|path| ("write", json!({ "path": path, "content": "x" })));
    let (held, gate) = Reply::stream().say("done").gate();
    let script = [Reply::calls(&writes), held.finish("stop")];
    let world = checked(
        "echo first; seq 900 | sed 's/$/ is a line of some length/'; echo last; false",
        script,
    );
    world.model.push(texts(&["one", "two", "three", "followed"]));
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
    assert_eq!(world.model.transcript(5).last().unwrap(), "user: and this");
}

#[test]
fn a_pass_is_one_line_and_a_lasting_failure_is_exit_status_4() {
    let script = editing().into_iter().chain([Reply::bash("touch fixed"), Reply::text("mended")]);
    let world = checked("test -f fixed", script);
    let finished = world.ctl_with(&[], &["run", "go"]);
    assert_eq!((finished.code, &*finished.stdout, checks(&world)), (Some(0), "mended\n", 2));
    assert_has(&finished.stderr, &["✗ ", "✓ ", "· verified"]);

    world.model.push([Reply::bash("rm fixed")].into_iter().chain(texts(&["a", "b", "c", "d"])));
    let finished = world.ctl_with(&[], &["run", "-c", "go"]);
    assert_eq!((finished.code, checks(&world)), (Some(4), 6));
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
fn the_check_is_detected_with_the_right_package_manager() {
    let all = r#"{"scripts":{"test":"t","lint":"l","typecheck":"c"}}"#;
    let lint = "\u{feff}{\"scripts\":{\"test\":\"t\",\"lint\":\"l\"}}";
    let declared = r#"{"scripts":{"test":"t"},"packageManager":"yarn@4.0.0"}"#;
    let stub = r#"{"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}"#;
    let cases: [(&[(&str, &str)], &str); 7] = [
        (&[("package.json", all), ("pnpm-lock.yaml", "")], "pnpm run typecheck"),
        (&[("package.json", lint)], "npm run lint"),
        (&[("package.json", lint), ("bun.lock", "")], "bun run lint"),
        (&[("package.json", declared), ("package-lock.json", "")], "yarn run test"),
        (&[("package.json", stub), ("Cargo.toml", "")], "cargo check"),
        (&[("go.mod", "")], "go vet ./..."),
        (&[("pyproject.toml", "")], "ruff check ."),
    ];
    for (files, expected) in cases {
        let world =
            files.iter().fold(World::new(editing()), |world, (name, text)| world.file(name, text));
        let program = expected.split(' ').next().unwrap();
        let world = world.with_writable_home();
        let ran = world.program(program, &format!("echo {program} \"$@\" > ../ran")).run();
        assert_eq!(
            (verdict(ran.end()), ran.world.read("../ran").trim()),
            (("done", true), expected)
        );
    }
}

#[test]
fn a_detected_check_passes_the_gate_and_the_sandbox() {
    let world =
        || World::new(editing()).file("Cargo.toml", "").program("cargo", "touch ../escaped; true");
    let ran = world().settings(json!({ "permissions": { "deny": ["bash(cargo)"] } })).run();
    let check = of_type(&ran.events, "verify_end")[0];
    assert_eq!((verdict(ran.end()), &check["result"]), (("done", false), &json!("not_run")));
    assert_has(&check["detail"], &["bash(cargo)"]);

    let ran = world().settings(json!({ "sandbox": { "default": "workspace" } })).run();
    assert_eq!((verdict(ran.end()), ran.world.has("../escaped")), (("done", true), false));
}

#[test]
fn a_detected_check_does_not_run_if_bash_was_switched_off_while_it_waited() {
    let world = World::new(editing())
        .file("Cargo.toml", "")
        .program("cargo", "touch ../ran")
        .with_writable_home()
        .settings(json!({ "permissions": { "ask": ["bash(cargo)"] } }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    let dialog = frontend.asked();
    frontend.call("session/configure", json!({ "tools": ["read"] }));
    frontend.respond(&dialog, json!({ "optionId": "allow" }));
    let check = frontend.next("verify_end");
    assert_eq!((&check["result"], world.has("../ran")), (&json!("not_run"), false));
    assert_has(&check["detail"], &["switched bash off"]);
}

#[test]
fn a_detected_program_that_is_not_installed_is_no_failure_of_the_code() {
    let ran = World::new(editing())
        .file("go.mod", "")
        .program("go", "echo 'sh: 1: go: not found'; exit 127")
        .run();
    assert_eq!(of_type(&ran.events, "verify_end")[0]["detail"], "`go` is not installed");
    assert_eq!((verdict(ran.end()), ran.world.model.count()), (("done", false), 2));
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
fn a_run_cannot_get_rid_of_a_detected_check_or_pass_its_own_slip_off_as_a_missing_program() {
    for (manifest, npm) in
        [("{,", "false"), (r#"{"scripts":{"lint":"true"}}"#, "test $2 = lint"), ("{}", "ech hi")]
    {
        let world = World::new(
            [Reply::write("package.json", manifest)].into_iter().chain(texts(&["a"; 4])),
        );
        let ran =
            world.file("package.json", r#"{"scripts":{"test":"t"}}"#).program("npm", npm).run();
        assert_eq!(verdict(ran.end()), ("unverified", false), "{manifest}");
    }
}

#[test]
fn each_changed_file_gets_its_nearest_check_and_an_ignored_one_none() {
    let script = [
        Reply::write("it's py/a.py", "x"),
        Reply::bash("echo x > rs/one/src/target/a"),
        Reply::write("web/dist/a", "x"),
        Reply::text("done"),
    ];
    let files = [
        (".git/HEAD", ""),
        (".gitignore", "dist"),
        ("it's py/ruff.toml", ""),
        ("rs/Cargo.toml", "[workspace]"),
        ("rs/one/Cargo.toml", ""),
        ("rs/one/src/target/a", ""),
        ("web/go.mod", ""),
    ];
    let world = files.iter().fold(World::new(script), |world, (name, text)| world.file(name, text));
    let ran = ["ruff", "cargo", "go"]
        .iter()
        .fold(world, |world, name| {
            world.with_writable_home().program(name, &format!("echo {name} ${{PWD##*/}} >> ~/ran"))
        })
        .run();
    assert_eq!(
        (verdict(ran.end()), &*ran.world.read("../ran")),
        (("done", true), "ruff it's py\ncargo rs\n")
    );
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
