//! The receipt that each run ends with, and the list that the model keeps with `plan`.

use crate::support::{files::*, *};

#[test]
fn a_claim_with_no_call_behind_it_is_contradicted() {
    let world = World::new(texts(&["I edited a.py, and all tests pass."; 2]));
    let finished = world.ctl_with(&[], &["run", "go"]);
    assert_has(&finished.stderr, &["no files changed, no commands run, no check\n"]);
    let receipt = json!({
        "files": [], "fileCount": 0, "commands": [], "commandCount": 0, "checks": [],
        "unchecked": "no files changed",
    });
    assert_eq!(world.run().end()["receipt"], receipt);
}

#[test]
fn a_receipt_has_the_files_the_commands_and_the_checks_and_is_stored() {
    let script = [
        edit("a", "old", "new"),
        Reply::bash("mv b c; touch gone"),
        Reply::bash("rm gone; false"),
        Reply::bash("denied"),
        Reply::text("done"),
    ];
    let world = World::new(script).file("a", "old").file("b", "b");
    let world = world.home_file("verify.json", r#"{"command": "test -f c"}"#);
    let ran = world.settings(json!({ "permissions": { "deny": ["bash(denied)"] } })).run();
    let mut receipt = json!({
        "files": [
            { "path": "a", "change": "modified" },
            { "path": "b", "change": "deleted" },
            { "path": "c", "change": "added" },
        ],
        "fileCount": 3,
        "commands": [
            { "command": "mv b c; touch gone", "failed": false },
            { "command": "rm gone; false", "failed": true },
        ],
        "commandCount": 2,
        "checks": [{ "command": "test -f c", "kind": "configured", "result": "passed" }],
    });
    assert_eq!(ran.end()["receipt"], receipt);
    receipt["version"] = 1.into();
    let stored = of_type(&ran.events, "entry").pop().unwrap();
    assert_eq!(
        (&stored["entry"]["customType"], &stored["entry"]["data"]),
        (&json!("agentd.receipt"), &receipt)
    );
}

#[test]
fn the_terminal_shows_it_also_for_a_run_that_failed_and_a_name_stays_text() {
    let world = World::new([Reply::write("a\n\u{1b}[2Jb", "x"), Reply::bash("false")]);
    let finished = world.ctl_with(&[], &["run", "go"]);
    assert_eq!(finished.code, Some(1));
    assert_has(
        &finished.stderr,
        &[
            "files changed: a\\n",
            "[2Jb (new)\ncommands run: `false` (failed)\n",
            "no check ran: the run ended before its changes were checked; the session's next run does it",
        ],
    );
    assert!(!finished.stderr.contains('\u{1b}'));
}

#[test]
fn it_says_why_no_check_ran() {
    let why = |world: World, path: &str| {
        world.model.push([Reply::write(path, "x"), Reply::text("done")]);
        text(&world.file(".gitignore", "dist").run().end()["receipt"]["unchecked"])
    };
    assert_has(&why(World::new([]), "a"), &["the project has none"]);
    assert_has(&why(World::new([]), "dist/a"), &["only files that are ignored"]);
    let off = World::new([]).home_file("verify.json", r#"{"enabled": false}"#);
    assert_has(&why(off, "a"), &["switches it off"]);
}

#[test]
fn a_subagents_files_and_commands_are_in_its_parents_receipt() {
    let script = [
        Reply::enable("subagents"),
        Reply::calls(&[("subagent", json!({ "tasks": [{ "agent": "general", "task": "t" }] }))]),
        Reply::bash("touch made"),
        Reply::text("made"),
        Reply::text("done"),
    ];
    let ran = World::new(script).run();
    let receipt = &ran.end()["receipt"];
    assert_eq!(receipt["files"], json!([{ "path": "made", "change": "added" }]));
    assert_eq!(receipt["commands"], json!([{ "command": "touch made", "failed": false }]));
}

#[test]
fn existing_tests_that_were_changed_or_removed_are_named_and_new_ones_are_not() {
    let tests = "def test_a():\n    assert 1\n\ndef test_b():\n    assert 2\n\ndef test_c():\n    assert 3\n";
    let later =
        "def test_a():\n    assert 1\n\ndef test_b():\n    pass\n\ndef test_d():\n    assert 4\n";
    let script = [
        Reply::write("tests/test_x.py", later),
        Reply::bash(
            "rm tests/test_y.py; echo 'def test_e(): pass' | tee -a tests/test_z.py tests/test_new.py",
        ),
        Reply::text("done"),
    ];
    let world = ["x", "y", "z"].iter().fold(World::new(script), |world, name| {
        world.file(&format!("tests/test_{name}.py"), tests)
    });
    let finished = world.ctl_with(&[], &["run", "go"]);
    let named =
        "tests/test_x.py: test_b, tests/test_x.py: test_c (removed), tests/test_y.py (removed)";
    assert_has(&finished.stderr, &[&format!("existing tests changed: {named}\n")]);
}

#[test]
fn a_plan_is_stored_for_frontends_and_a_wrong_one_is_refused() {
    let items = json!([{ "text": "read", "status": "completed" }, { "text": "fix", "status": "in_progress" }, { "text": "test", "status": "pending" }]);
    let script = [
        Reply::enable("plan"),
        Reply::calls(&[
            ("plan", json!({ "items": items })),
            ("plan", json!({ "items": [{ "text": " ", "status": "pending" }] })),
        ]),
        Reply::text("done"),
    ];
    let world = World::new(script);
    let finished = world.ctl_with(&[], &["run", "--mode", "plan", "go"]);
    assert_has(
        &finished.stderr,
        &["  [x] read\n  [>] fix\n  [ ] test\n", "each with a text of 1 to 300 bytes"],
    );
    assert_has(&world.model.transcript(2).join("\n"), &["tool: 1 of 3 done."]);
}

#[test]
fn waiting_shows_it_once_whenever_the_run_ends_and_so_does_attaching_later() {
    let (held, gate) = Reply::stream().say("done").gate();
    let world = World::new([Reply::write("a", "x"), held.finish("stop")]);
    let _daemon = world.serve();
    let id = world.ctl(&["run", "--detach", "go"]).stdout;
    world.model.request(1);
    let waiting = Process::spawn(&mut world.agentctl(&["wait", id.trim()]));
    drop(gate);
    for finished in [waiting.finish(), world.ctl(&["wait", id.trim()])] {
        assert_eq!(finished.stderr.matches("files changed: a (new)").count(), 1, "{finished:?}");
    }
    let attached = Process::spawn(&mut world.agentctl(&["attach", id.trim()]));
    eventually("the receipt", || {
        (attached.printed() + &attached.said()).contains("files changed: a")
    });
}

#[test]
fn a_jobs_report_names_the_tests_that_a_task_changed() {
    let work = ("bash", json!({ "command": "rm test_a.py; touch t1" }));
    let world = World::new(jobs::session(&[work, jobs::mark("t1", "done")])).file("test_a.py", "x");
    let finished = world.job(jobs::job_of(1)).run_job(&[]);
    assert_has(
        &(finished.stdout + &finished.stderr),
        &["t1 changed existing tests: test_a.py (removed)"],
    );
}

#[test]
fn a_stored_session_of_version_1_still_has_its_receipt_its_plan_and_its_debt() {
    let world = World::new([Reply::text("done")]).file("sub/a.txt", "done");
    let world = world.home_file("verify.json", r#"{"command": "grep -q done sub/a.txt"}"#);
    let path = adopt(&world, "receipt-v1.jsonl");
    let entries: Vec<agentd_protocol::Entry> =
        stored(&path).into_iter().skip(1).map(|it| serde_json::from_value(it).unwrap()).collect();
    let receipt = entries.iter().find_map(|entry| entry.receipt()).unwrap();
    let plan = entries.iter().find_map(|entry| entry.checklist()).unwrap();
    assert_eq!((&*receipt.files[0].path, &*plan.items[0].text), ("sub/a.txt", "Finish a.txt"));

    let session = path.to_str().unwrap();
    let finished =
        world.ctl_with(&[], &["run", "--session", session, "--model", "mock/small", "go on"]);
    assert_has(&finished.stderr, &["· verified"]);
    assert_has(&world.model.transcript(0).join("\n"), &["<environment>", "Indent with tabs."]);
}
