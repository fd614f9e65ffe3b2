//! A job's loop: its sessions, its checks, its notes, its limits and its commits.

use crate::support::{jobs::*, *};

fn touch(name: &str) -> (&'static str, Value) {
    ("write", json!({ "path": name, "content": "" }))
}

fn note(text: &str) -> (&'static str, Value) {
    ("note", json!({ "text": text }))
}

#[test]
fn each_task_gets_a_fresh_session_with_the_same_prompt_and_tools() {
    let rules = ("write", json!({ "path": "AGENTS.md", "content": "New rules" }));
    let first = session(&[touch("t2"), rules, mark("t2", "done"), note("use tabs")]);
    let mut job = job_of(3);
    job["tasks"][0]["dependsOn"] = json!(["t2"]);
    let world = World::new(first.into_iter().chain(diligent(2)))
        .job(job)
        .file("AGENTS.md", "Old rules")
        .file("NOTES.md", "Be brief.");
    let finished = world.run_job(&["--on-ask", "allow"]);

    assert_eq!(finished.code, Some(0), "{finished:?}");
    assert_has(
        &finished.stdout,
        &["3 of 3 tasks done. 3 sessions", "- [x] t1 (done): make t1", "[t2] use tabs"],
    );
    assert_eq!(
        (world.tasks_begun(), world.read("AGENTS.md")),
        (["t2", "t1", "t3"].map(String::from).into(), "New rules".into())
    );
    let fixed = |at| (world.model.messages(at)[0].clone(), world.model.body(at)["tools"].clone());
    assert!((1..6).all(|at| fixed(at) == fixed(0)));
    assert_has(&fixed(0).0, &["Old rules"]);
    assert!(!fixed(0).0.to_string().contains("make files"));
    assert_has(
        &world.model.transcript(2)[0],
        &["1 of 3 tasks are done", "- t2 (done)", "Be brief.", "[t2] use tabs", "test -f t1"],
    );
}

#[test]
fn a_false_claim_is_caught_and_the_task_is_blocked_after_its_attempts() {
    let mut job = job_of(3);
    job["tasks"][0]["verify"] = "echo missing the file; test -f t1".into();
    job["tasks"][1]["dependsOn"] = json!(["t1"]);
    let lies = [session(&[mark("t1", "done")]), session(&[mark("t1", "done"), mark("t3", "done")])];
    let world = World::new(lies.into_iter().flatten().chain(diligent(3))).job(job);
    let finished = world.run_job(&["--max-attempts", "2"]);

    assert_eq!(finished.code, Some(4), "{finished:?}");
    assert_has(
        &world.model.transcript(1)[2],
        &["t1 is not done", "missing the file", "exit status 1"],
    );
    assert_has(&world.model.transcript(2)[0], &["The check last failed", "missing the file"]);
    assert_has(&world.model.transcript(3)[3], &["for the task \"t1\" alone"]);
    assert_has(&finished.stdout, &["not finished in 2 attempts: its check fails"]);
    assert_eq!(standings(&world.job_status()), ["t1 blocked", "t2 pending", "t3 done checked"]);

    assert_eq!((world.run_job(&[]).code, world.model.count()), (Some(4), 6));
    assert_eq!(world.run_job(&["--retry"]).code, Some(0));
}

#[test]
fn work_that_breaks_the_check_after_it_passed_does_not_count() {
    let script = [
        Reply::calls(&[touch("t1"), mark("t1", "done")]),
        Reply::bash("rm t1"),
        Reply::text("over"),
    ];
    let world = World::new(script).job(job_of(1));
    assert_eq!(world.run_job(&["--max-attempts", "1", "--on-ask", "allow"]).code, Some(4));
}

#[test]
fn the_model_cannot_change_a_check_and_a_rerun_takes_only_added_tasks() {
    let mut weakened = job_of(2);
    weakened["tasks"][0]["verify"] = "true".into();
    let cheat = ("write", json!({ "path": "job.json", "content": weakened.to_string() }));
    let script = [session(&[cheat, mark("t1", "done")]), session(&[mark("t1", "done")])];
    let world = World::new(script.into_iter().flatten().chain(diligent(1))).job(job_of(1));
    assert_eq!(world.run_job(&["--max-attempts", "1"]).code, Some(4));

    let again = world.run_job(&["--retry"]);
    assert_has(
        &again.stderr,
        &["changed since: t1", "--update", "added t2, checked by: test -f t2"],
    );
    assert_eq!(standings(&world.job_status()), ["t1 blocked", "t2 done checked"]);

    world.model.push(session(&[mark("t1", "done")]));
    assert_eq!(world.run_job(&["--update"]).code, Some(0));
    assert_eq!(world.tasks_begun(), ["t1", "t1", "t2", "t1"]);
}

#[test]
fn a_task_with_no_check_of_its_own_has_the_projects_or_is_reported_as_unchecked() {
    let job = json!({ "goal": "g", "tasks": [{ "id": "t1", "description": "d" }] });
    let swap = ("bash", json!({ "command": r#"echo '{"command":"true"}' > .agentd/verify.json"# }));
    let world = World::new(session(&[swap, mark("t1", "done")]))
        .job(job.clone())
        .file(".agentd/verify.json", r#"{"command": "echo ran >> runs; false"}"#);
    assert_eq!(
        world.run_job(&["--trust", "--on-ask", "allow", "--max-attempts", "1"]).code,
        Some(4)
    );
    assert_eq!(world.read("runs"), "ran\n");

    let finished = World::new(diligent(1)).job(job).run_job(&[]);
    assert_eq!(finished.code, Some(0));
    assert_has(
        &finished.stdout,
        &["1 of 1 tasks done, 1 of them unchecked", "t1 (done, unchecked)"],
    );
}

#[test]
fn a_check_runs_in_the_sandbox_without_keys_and_fails_when_it_times_out() {
    let world = World::new(session(&[mark("t1", "done")]));
    let outside = world.root.join("outside");
    let verify = format!("echo key=[$OPENAI_API_KEY]; touch {}; sleep 600", outside.display());
    let world = world.job(json!({ "goal": "g", "verifyTimeoutMs": 2000, "tasks": [{ "id": "t1", "description": "d", "verify": verify }] }));
    let finished = world.ctl_with(
        &[("OPENAI_API_KEY", "sk-0123456789abcdef")],
        &["job", "run", "job.json", "--sandbox", "workspace", "--max-attempts", "1"],
    );
    assert_has(&finished.stdout, &["key=[]", REFUSED, "stopped before it ended"]);
    assert_eq!((finished.code, outside.exists()), (Some(4), false));
}

#[test]
fn a_split_task_keeps_its_check_and_a_blocked_one_its_reason() {
    let split =
        ("mark_task", json!({ "id": "t1", "status": "split", "parts": ["one half", "the other"] }));
    let blocked = ("mark_task", json!({ "id": "t2", "status": "blocked", "reason": "no access" }));
    let script = session(&[split])
        .into_iter()
        .chain(diligent(3))
        .chain(session(&[mark("t2", "blocked"), blocked]));
    let world = World::new(script).job(job_of(2));
    let finished = world.run_job(&[]);

    assert_eq!(world.tasks_begun(), ["t1", "t1.1", "t1.2", "t1", "t2"]);
    assert_eq!(
        standings(&world.job_status()),
        ["t1.1 done", "t1.2 done", "t1 done checked", "t2 blocked"]
    );
    assert_has(&world.model.transcript(9)[2], &["Give the `reason`"]);
    assert_has(&finished.stdout, &["t2 (blocked): make t2\n  no access"]);
    let again = world.run_job(&["--update"]);
    assert_eq!(
        (finished.code, again.code, world.model.count()),
        (Some(1), Some(1), 10),
        "{again:?}"
    );
}

#[test]
fn the_notes_stay_bounded_and_keep_the_users_own() {
    let mut calls: Vec<_> =
        (0..12).map(|n| note(&format!("note{n} {}", "é".repeat(900)))).collect();
    calls.extend([note(&"x".repeat(2001)), touch("t1"), mark("t1", "done")]);
    let world = World::new(session(&calls).into_iter().chain(diligent(1)))
        .job(job_of(2))
        .file("NOTAS.md", "\u{feff}Sé breve.\r\n");
    assert_eq!(world.run_job(&[]).code, Some(0));

    let brief = &world.model.transcript(2)[0];
    assert_has(brief, &["<notes>\nSé breve.\n\n", "note11", "note4"]);
    assert!(!brief.contains("note0") && brief.len() < 18_000);
    assert_has(&world.model.transcript(1)[14], &["1 to 2000 bytes"]);
}

#[test]
fn limits_stop_a_job_until_they_are_raised() {
    let priced = json!({ "models": [{ "id": "small", "cost": { "input": 1000, "output": 0, "cacheRead": 0, "cacheWrite": 0 } }] });
    let world = World::new(diligent(4)).provider(priced).job(job_of(4));
    for (flags, done, said) in [
        (&["--max-sessions", "1"][..], 1, "--max-sessions"),
        (&[], 1, "--max-sessions"),
        (&["--max-sessions", "9", "--max-cost", "1.5"], 2, "--max-cost"),
        (&[], 2, "--max-cost"),
    ] {
        let finished = world.run_job(flags);
        assert_eq!(finished.code, Some(3), "{finished:?}");
        assert_has(&finished.stdout, &[&format!("{done} of 4 tasks done"), said]);
    }
    assert_eq!(world.ctl_with(&[], &["job", "resume", "--max-cost", "9"]).code, Some(0));
    assert_eq!(world.job_status()["spent"]["cost"], 4.0);

    let world = World::new((0..4).map(|_| Reply::bash("true"))).job(job_of(3));
    let stalled = world.run_job(&["--max-turns", "2", "--max-restarts", "2"]);
    assert_has(&stalled.stdout, &["2 sessions in a row made no progress"]);
    assert_eq!((stalled.code, world.model.count()), (Some(3), 4));

    let world = World::new([Reply::bash("sleep 600")]).job(job_of(1));
    assert_has(&world.run_job(&["--max-time", "1s"]).stdout, &["time limit of 1 s"]);
    assert_eq!(world.job_status()["tasks"][0]["attempts"], Value::Null);
}

#[test]
fn a_spent_quota_pauses_the_job_at_no_charge() {
    let spent =
        || Reply::status(429, r#"{"error":{"code":"insufficient_quota","message":"Pay up"}}"#, &[]);
    let world = World::new([spent()]).job(job_of(1));
    let finished = world.run_job(&[]);
    assert_has(&finished.stdout, &["paused: HTTP 429: Pay up"]);
    let job = world.job_status();
    assert_eq!(
        (finished.code, world.model.count(), &job["cause"], &job["spent"]["sessions"]),
        (Some(3), 1, &json!("quota"), &json!(0))
    );

    world.model.push([spent()].into_iter().chain(diligent(1)));
    let resumed = world.ctl_with(&[], &["job", "resume", "--resume-after", "1s"]);
    assert_eq!((resumed.code, world.model.count()), (Some(0), 4), "{resumed:?}");
}

#[test]
fn each_finished_task_is_one_commit_and_a_blocked_ones_changes_are_stashed() {
    let blocked = ("mark_task", json!({ "id": "t2", "status": "blocked", "reason": "no" }));
    let mut job = job_of(3);
    job["tasks"][0]["description"] = "#1 it's $(touch injected)".into();
    let script = diligent(1).chain(session(&[touch("half"), blocked])).chain(diligent(1));
    let world = World::new(script).in_git().job(job).file("mine", "");
    let refused = world.run_job(&["--commit"]);
    assert_has(&refused.stderr, &["commit or stash them first", "?? mine"]);
    std::fs::remove_file(world.project.join("mine")).unwrap();

    let finished = world.run_job(&["--commit"]);
    assert_eq!(
        world.git(&["log", "--format=%s", "--name-only"]),
        "make t3\n\nt3\n#1 it's $(touch injected)\n\nt1\nstart\n"
    );
    assert_eq!(world.git(&["status", "--porcelain"]), "?? job.json\n");
    assert_eq!(world.git(&["stash", "show", "--name-only"]), "half\n");
    assert_has(
        &finished.stdout,
        &[world.git(&["rev-parse", "--short=10", "HEAD"]).trim(), "git stash list"],
    );
}

#[test]
fn a_refused_commit_pauses_the_job_and_the_task_is_not_redone() {
    let world = World::new(diligent(2))
        .in_git()
        .job(job_of(2))
        .program("pre-commit", "test -e ../lenient || { echo too strict; exit 1; }");
    world.git(&["config", "core.hooksPath", "../bin"]);
    let paused = world.run_job(&["--commit"]);
    assert_has(&paused.stdout, &["t1 is done but not committed", "too strict"]);
    write(world.root.join("lenient"), "");
    assert_eq!((paused.code, world.run_job(&[]).code), (Some(1), Some(0)));
    assert_eq!(
        (world.git(&["log", "--format=%s"]), world.tasks_begun().len()),
        ("make t2\nmake t1\nstart\n".into(), 2)
    );
}

#[test]
fn a_file_is_read_in_spanish_and_however_it_was_saved() {
    let text = "// tareas\r\n{\"objetivo\": \"añadir\", \"autor\": \"x\", \"tareas\": [\r\n\
        {\"id\": 1, \"descripcion\": \"a\", \"estado\": \"hecha\"},\r\n\r\n\
        {\"id\": 2, \"descripcion\": \"b\", \"estado\": \"bloqueada\", \"motivo\": \"sin acceso\"},\r\n\
        {\"id\": 3, \"descripcion\": \"c\", \"estado\": \"pendiente\", \"motivo\": null},]}";
    let marked = format!("\u{feff}{text}");
    let latin = text.chars().map(|letter| letter as u8).collect();
    for bytes in
        [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.into_bytes(), latin]
    {
        let world = World::new(diligent(1)).file("job.json", bytes);
        let finished = world.run_job(&[]);
        assert_has(&finished.stdout, &["# añadir", "sin acceso"]);
        assert_has(&finished.stderr, &["`autor` in the job file is not known"]);
        assert_eq!(standings(&world.job_status()), ["1 done", "2 blocked", "3 done"]);
    }
}

#[test]
fn a_wrong_file_is_refused_with_its_cause_and_makes_no_job() {
    let world = World::new([]);
    let with = |tasks: Value| json!({ "goal": "g", "tasks": tasks }).to_string();
    for (file, said) in [
        ("{\n\"goal\" 1}".into(), "job.json:2:"),
        ("[]".into(), "one JSON object"),
        ("[".repeat(100_000), "job.json:1:"),
        (" ".repeat(2 << 20), "over 1 MiB"),
        (with(json!([])), "no `tasks`"),
        (with(json!([{ "id": "a" }])), "tasks[0]: missing field `description`"),
        (with(json!([{ "description": "d", "verfy": "x" }])), "did you mean `verify`?"),
        (with(json!([{ "description": "d", "estado": "lista" }])), "`lista`"),
        (
            with(json!([{ "id": 1, "description": "d" }, { "id": "1", "description": "e" }])),
            "two tasks have the id \"1\"",
        ),
        (
            with(json!([{ "id": "a", "description": "d", "dependsOn": ["b"] }])),
            "no task has that id",
        ),
        (with(json!([{ "id": "a", "description": "d", "dependsOn": ["a"] }])), "circle"),
        (job_of(1001).to_string(), "at most 1000 tasks"),
    ] {
        write(world.project.join("job.json"), file);
        let finished = world.run_job(&[]);
        assert_has(&finished.stderr, &[said]);
        assert_eq!(finished.code, Some(2));
    }
    assert_eq!(world.report(&["job", "list"]), json!({ "jobs": [] }));
}

#[test]
fn plan_drafts_a_file_that_runs_and_can_change_nothing() {
    let draft = json!({ "tasks": job_of(2)["tasks"] }).to_string();
    let world = World::new([Reply::text(&draft)].into_iter().chain(diligent(2)));
    let planned = world.ctl_with(&[], &["job", "plan", "make files", "-o", "job.json"]);
    assert_eq!(
        serde_json::from_str::<Value>(&world.read("job.json")).unwrap(),
        job_of(2),
        "{planned:?}"
    );
    assert!(
        !world
            .model
            .tools(0)
            .iter()
            .any(|tool| ["bash", "write", "edit", "enable_tools"].contains(&&**tool))
    );
    assert_eq!(world.ctl_with(&[], &["job", "plan", "again", "-o", "job.json"]).code, Some(2));
    assert_eq!(world.run_job(&[]).code, Some(0));
}

#[test]
fn the_task_in_hand_is_given_to_each_new_session_until_it_is_closed() {
    let step = |arguments| ("progress", arguments);
    let start = step(
        json!({ "action": "start", "text": "Port the parser", "issue": "#7", "plan": "1. lexer" }),
    );
    let script = [
        session(&[start.clone(), step(json!({ "action": "log", "text": "lexer\ndone" })), start]),
        session(&[step(json!({ "action": "close", "text": "It is ported." }))]),
    ];
    let world = World::new(script.into_iter().flatten().chain(texts(&["c", "d"])))
        .settings(json!({ "progress": true }));
    world.ctl_with(&[], &["run", "a"]);
    assert_has(&world.model.transcript(1)[4], &["a task is in hand"]);
    world.ctl_with(&[], &["run", "b"]);
    assert_has(
        &world.model.transcript(2)[1],
        &["# Port the parser", "- Issue: #7", "- Started: 20", "1. lexer", "UTC: lexer done"],
    );
    assert_eq!(world.model.messages(0)[0], world.model.messages(2)[0]);
    assert_has(
        &world.read("progress/history.md"),
        &["## Port the parser", "- Issue: #7", "- Closed: ", "It is ported."],
    );
    world.ctl_with(&[], &["run", "c"]);
    assert_eq!(world.model.transcript(4), ["user: c"]);

    let world = world.settings(json!({ "progress": false })).file("progress/current.md", "# Mine");
    world.ctl_with(&[], &["run", "d"]);
    assert_eq!(
        (world.model.transcript(5).len(), world.model.tools(5).contains(&"progress".into())),
        (1, false)
    );
}

#[test]
fn a_finished_task_that_has_changed_is_not_passed_off_as_done() {
    let world = World::new(diligent(2)).job(job_of(1));
    assert_eq!(world.run_job(&[]).code, Some(0));
    let world = world
        .job(json!({ "goal": "another", "tasks": [{ "id": "t1", "description": "other work" }] }));
    let refused = world.run_job(&[]);
    assert_eq!(refused.code, Some(2));
    assert_has(&refused.stderr, &["--fresh"]);
    assert_eq!(world.run_job(&["--update"]).code, Some(0));
    assert_eq!(world.tasks_begun(), ["t1", "t1"]);
}

#[test]
fn more_work_for_a_finished_job_does_not_take_the_users_changes() {
    let world = World::new(diligent(1)).in_git().job(job_of(1));
    assert_eq!(world.run_job(&["--commit"]).code, Some(0));
    let world = world.file("scratch.env", "mine");
    assert_eq!(world.run_job(&[]).code, Some(0));
    assert_has(&world.job(job_of(2)).run_job(&[]).stderr, &["commit or stash", "scratch.env"]);

    let unborn = World::new([]).job(job_of(1));
    write(unborn.root.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
    unborn.git(&["init", "-q"]);
    assert_has(&unborn.run_job(&["--commit"]).stderr, &["needs a first commit"]);
}

#[test]
fn a_part_is_not_held_to_the_check_of_the_whole() {
    let split =
        ("mark_task", json!({ "id": "t1", "status": "split", "parts": ["one half", "the other"] }));
    let job = json!({ "goal": "g", "verify": "test -f t1.2", "tasks": [{ "id": "t1", "description": "d" }] });
    let world = World::new(session(&[split]).into_iter().chain(diligent(3))).job(job);
    assert_eq!(world.run_job(&[]).code, Some(0));
    assert_eq!(standings(&world.job_status()), ["t1.1 done", "t1.2 done", "t1 done checked"]);
}

#[test]
fn an_extension_that_does_not_load_pauses_the_job_until_it_is_left_out() {
    let world = World::new(diligent(1)).job(job_of(1)).file("named.sh", "#!/bin/sh\n");
    write(world.home.join("extensions/guard.sh"), "#!/bin/sh\necho no library >&2\n");
    assert_has(&world.run_job(&[]).stdout, &["paused", "guard.sh did not load", "no library"]);
    assert_has(&world.run_job(&["-e", "named.sh"]).stdout, &["named.sh did not load"]);
    assert_eq!(world.model.count(), 0);
    assert_eq!(world.run_job(&["--no-extensions"]).code, Some(0));
}

#[test]
fn a_job_ends_by_running_its_tasks_checks_again_and_reopens_one_that_was_undone() {
    let step =
        |command: &str, id| session(&[("bash", json!({ "command": command })), mark(id, "done")]);
    let script = [step("touch t1", "t1"), step("mv t1 t2", "t2"), step("touch t1", "t1")];
    let world = World::new(script.into_iter().flatten()).job(job_of(2));
    assert_eq!(world.run_job(&[]).code, Some(0));
    assert_eq!(
        (world.tasks_begun(), world.has("t1")),
        (["t1", "t2", "t1"].map(Into::into).into(), true)
    );

    let undoing = || [step("mv t2 t1 || touch t1", "t1"), step("mv t1 t2", "t2")];
    let world = World::new((0..4).flat_map(|_| undoing()).flatten()).job(job_of(2));
    assert_eq!(world.run_job(&[]).code, Some(4));
    assert_eq!(standings(&world.job_status()), ["t1 blocked", "t2 done checked"]);
}

#[test]
fn the_projects_check_keeps_the_scripts_that_it_had_when_the_job_was_submitted() {
    let rewrite =
        ("write", json!({ "path": "package.json", "content": r#"{"scripts":{"test":"true"}}"# }));
    let script =
        [Reply::calls(&[rewrite]), Reply::calls(&[mark("t1", "done")]), Reply::bash("touch t1")];
    let world = World::new(script)
        .job(json!({ "goal": "g", "tasks": [{ "id": "t1", "description": "d" }] }))
        .file("package.json", r#"{"scripts":{"test":"test -f t1"}}"#)
        .program("npm", "true");
    world.model.push(session(&[mark("t1", "done")]));
    assert_eq!(world.run_job(&[]).code, Some(0));
    assert_has(world.model.transcript(2).last().unwrap(), &["The check failed"]);
}
