//! A task's commit or stash holds that task's changes, and nobody else's.

use std::fs;

use agentd_protocol::socket::digest;

use crate::support::{files::sh, jobs::*, *};

type Call = (&'static str, Value);

fn blocked(id: &str) -> Call {
    ("mark_task", json!({ "id": id, "status": "blocked", "reason": "no" }))
}

/// A session with one reply for each command.
fn working(commands: &[&str], ending: Call) -> Vec<Reply> {
    commands.iter().map(|command| Reply::bash(command)).chain(session(&[ending])).collect()
}

/// The tasks have no checks. `a` and `b` are committed with the lines 1 to 9, as is what `setup` makes.
fn repository(tasks: usize, setup: &str) -> World {
    let task = |n| json!({ "id": format!("t{n}"), "description": format!("do t{n}") });
    let job = json!({ "goal": "work", "tasks": (1..=tasks).map(task).collect::<Vec<_>>() });
    let world = World::new([]).in_git();
    sh(&world, &format!("seq 9 > a; seq 9 > b; {setup}\n git add -A; git commit -qm base"));
    world.job(job)
}

fn run(world: &World) -> Finished {
    world.run_job(&["--commit", "--on-ask", "allow", "--max-sessions", "20"])
}

#[track_caller]
fn finish(world: &World) {
    let finished = run(world);
    assert_eq!(finished.code, Some(0), "{finished:?}");
}

/// The job's first session runs the commands and marks nothing. Then the job stops.
#[track_caller]
fn begin(world: &World, commands: &[&str]) {
    world.model.push(commands.iter().map(|command| Reply::bash(command)));
    world.model.push([Reply::text("later")]);
    let stopped = world.run_job(&["--commit", "--on-ask", "allow", "--max-sessions", "1"]);
    assert_eq!(stopped.code, Some(3), "{stopped:?}");
}

/// The files and the lines that a diff changes.
fn changes(world: &World, command: &str) -> String {
    let script =
        format!("git {command} -U0 --no-renames | sed -n 's/^diff.* b.//p; /^[-+][^-+]/p'");
    sh(world, &script).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn commit(world: &World, revision: &str) -> String {
    changes(world, &format!("show --format= {revision}"))
}

fn status(world: &World) -> String {
    world.git(&["status", "--porcelain", "-uall", "--", ":/", ":!job.json"])
}

fn warnings(world: &World) -> String {
    world.job_status()["warnings"].to_string()
}

#[test]
fn the_users_edits_stay_out_and_what_they_staged_stays_staged() {
    let world = repository(1, "echo .env > .gitignore");
    begin(&world, &["sed -i s/1/first/ a; echo K=1 > .env; echo out > ../out; echo >> job.json"]);
    sh(&world, "sed -i s/5/staged/ a b; git add b; echo mine > notes");
    sh(
        &world,
        "id=$(git show :a | sed s/5/staged/ | git hash-object -w --stdin)
                git update-index --cacheinfo 100644,$id,a; sed -i s/7/unstaged/ a",
    );
    world.model.push(working(&["sed -i s/3/second/ a; echo new > c"], mark("t1", "done")));
    finish(&world);
    assert_eq!(commit(&world, "HEAD"), "a -1 +first -3 +second c +new");
    assert_eq!(changes(&world, "diff --cached"), "a -5 +staged b -5 +staged");
    assert_eq!(changes(&world, "diff"), "a -7 +unstaged");
    assert_eq!(status(&world), "MM a\nM  b\n?? notes\n");
    assert_has(&warnings(&world), &["not known to be a finished task's: a, b, notes\""]);
}

#[test]
fn a_users_edit_of_the_tasks_own_line_stays_theirs() {
    for is_committed in [false, true] {
        let world = repository(1, "");
        begin(&world, &["sed -i s/1/task/ a"]);
        sh(&world, "sed -i s/task/mine/ a");
        if is_committed {
            sh(&world, "git commit -qam mine");
        }
        world.model.push(working(&["sed -i s/9/last/ a"], mark("t1", "done")));
        finish(&world);
        let expected = match is_committed {
            true => ["a -9 +last", ""],
            false => ["a -1 +task -9 +last", "a -task +mine"],
        };
        assert_eq!([commit(&world, "HEAD"), changes(&world, "diff HEAD")], expected);
    }
}

#[test]
fn a_blocked_tasks_stash_takes_its_changes_alone_and_pops() {
    let world = repository(1, "echo .env > .gitignore; mkdir old; echo old > old/f");
    begin(&world, &["sed -i s/1/first/ a; mkdir -p d/e; echo half > d/e/f; echo K=1 > .env"]);
    sh(&world, "sed -i s/5/mine/ a b; git add b; echo mine > notes");
    world.model.push(working(&["rm -r old; git add d"], blocked("t1")));
    assert_has(&run(&world).stdout, &["1 blocked", "git stash list"]);
    assert_eq!(changes(&world, "stash show"), "a -1 +first d/e/f +half old/f -old");
    assert_eq!(changes(&world, "diff HEAD"), "a -5 +mine b -5 +mine");
    assert_eq!(status(&world), " M a\nM  b\n?? notes\n");
    assert_eq!((world.has("d"), world.has(".env")), (false, true));

    sh(&world, "git commit -qam mine; git stash pop");
    assert_eq!(changes(&world, "diff HEAD"), "a -1 +first d/e/f +half old/f -old");
}

#[test]
fn a_retried_task_leaves_the_half_done_work_of_a_paused_one_alone() {
    let world = repository(2, "");
    let (held, _gate) = Reply::stream().gate();
    world.model.push(session(&[blocked("t1")]));
    world.model.push([Reply::bash("sed -i s/9/half/ a; echo half > c"), held]);
    let _daemon = world.serve();
    world.ctl(&["job", "run", "job.json", "--commit", "--detach"]);
    world.model.request(3);
    world.ctl(&["job", "pause"]);

    world.model.push(working(&["sed -i s/1/retried/ a"], mark("t1", "done")));
    world.model.push(working(&["echo whole >> c"], mark("t2", "done")));
    let finished = world.ctl(&["job", "resume", "--retry"]);
    assert_eq!(finished.code, Some(0), "{finished:?}");
    assert_eq!(commit(&world, "HEAD~"), "a -1 +retried");
    assert_eq!(commit(&world, "HEAD"), "a -9 +half c +half +whole");
    assert_eq!([status(&world), warnings(&world)], ["", "null"]);
}

#[test]
fn a_command_that_a_crash_cut_short_counts_but_not_what_changed_afterwards() {
    let script = "sed -i s/1/task/ $1; touch ../written; exec sleep 600";
    let world = repository(1, "").with_writable_home().file("../work", script);
    world.model.push([Reply::bash("sh ../work a")]);
    let daemon = world.serve();
    world.ctl(&["job", "run", "job.json", "--commit", "--on-ask", "allow", "--detach"]);
    eventually("the command has written", || world.has("../written"));
    daemon.crash();
    sh(&world, "echo mine >> b; echo K=1 > .env");

    world.model.push(working(&["echo new > c"], mark("t1", "done")));
    let _daemon = world.serve();
    eventually("the job is done", || world.job_status()["status"] == "done");
    assert_eq!(commit(&world, "HEAD"), "a -1 +task c +new");
    assert_eq!(status(&world), " M b\n?? .env\n");
    assert_has(&warnings(&world), &["someone else may have done it", "working tree: .env, b\""]);
}

#[test]
fn a_crash_just_after_the_commit_makes_no_second_one() {
    let world = repository(1, "")
        .program("post-commit", "touch ../committed; exec sleep 600")
        .with_writable_home();
    begin(&world, &["sed -i s/1/task/ a; echo new > c"]);
    sh(&world, "sed -i s/5/mine/ a; git config core.hooksPath ../bin");
    world.model.push(session(&[mark("t1", "done")]));
    let daemon = world.serve();
    world.ctl(&["job", "resume", "--max-sessions", "9", "--detach"]);
    eventually("the commit is made", || world.has("../committed"));
    daemon.crash();

    let _daemon = world.serve();
    eventually("the job is done", || world.job_status()["status"] == "done");
    assert_eq!(world.git(&["log", "--format=%s"]), "do t1\nbase\nstart\n");
    assert_eq!(world.job_status()["tasks"][0]["commit"], world.git(&["rev-parse", "HEAD"]).trim());
    assert_eq!([status(&world), changes(&world, "diff")], [" M a\n", "a -5 +mine"]);
}

#[test]
fn changes_that_cannot_be_separated_pause_the_job_until_the_user_commits_them() {
    for is_done in [true, false] {
        let world = repository(1, "");
        begin(&world, &["echo new > c"]);
        sh(&world, "sed -i s/5/mine/ a; echo mine > notes");
        let ending = if is_done { mark("t1", "done") } else { blocked("t1") };
        world.model.push(working(&["sed -i s/mine/both/ a notes"], ending));
        for _ in 0..2 {
            let said = ["paused: ", "cannot be told apart", "in a, notes:", "commit those files"];
            assert_has(&run(&world).stdout, &said);
            assert_eq!(status(&world), " M a\n?? c\n?? notes\n");
        }
        sh(&world, "git add notes; git commit -qm mine notes; git checkout a");
        run(&world);
        let kept = if is_done { commit(&world, "HEAD") } else { changes(&world, "stash show") };
        assert_eq!([kept, status(&world), world.read("notes")], ["c +new", "", "both\n"]);
    }
}

#[test]
fn a_stash_that_would_cost_the_user_a_line_waits_and_is_made_once() {
    let world = repository(1, "");
    begin(&world, &["sed -i s/1/task/ a b"]);
    sh(&world, "sed -i s/task/mine/ a");
    world.model.push(session(&[blocked("t1")]));
    assert_has(&run(&world).stdout, &["paused: ", "other uncommitted ones in a:"]);
    assert_eq!(changes(&world, "diff"), "a -1 +mine b -1 +task");
    sh(&world, "git commit -qm mine a");
    assert_has(&run(&world).stdout, &["1 blocked", "git stash list"]);
    assert_eq!((status(&world), world.git(&["stash", "list"]).lines().count()), ("".into(), 1));
}

#[test]
fn a_model_may_stage_and_commit_by_itself() {
    let commands = [
        "sed -i s/1/early/ a b; git commit -qam early",
        "sed -i s/early/staged/ a; echo x > gone; git add a gone",
        "sed -i s/staged/late/ a; sed -i s/early/1/ b; rm gone",
    ];
    for is_done in [true, false] {
        let world = repository(1, "");
        let ending = if is_done { mark("t1", "done") } else { blocked("t1") };
        world.model.push(working(&commands, ending));
        run(&world);
        let kept = if is_done { commit(&world, "HEAD") } else { changes(&world, "stash show") };
        assert_eq!([kept, status(&world)], ["a -early +late b -early +1", ""]);
    }
}

#[test]
fn the_first_part_of_a_split_task_takes_the_work_that_it_builds_on() {
    let world = repository(1, "");
    let split = ("mark_task", json!({ "id": "t1", "status": "split", "parts": ["one", "two"] }));
    world.model.push(working(&["echo draft > c; echo draft > d"], split));
    world.model.push(working(&["echo one > c"], mark("t1.1", "done")));
    world.model.push(working(&["echo two > c"], mark("t1.2", "done")));
    world.model.push(working(&["echo whole > d"], mark("t1", "done")));
    finish(&world);
    assert_eq!(
        ["HEAD~2", "HEAD~", "HEAD"].map(|revision| commit(&world, revision)),
        ["c +one d +draft", "c -one +two", "d -draft +whole"]
    );
}

#[test]
fn every_kind_of_file_is_committed_as_git_add_would_and_stashed_too() {
    let work = r#"chmod +x a; rm b; ln -s nowhere link; rm was-link; echo f > was-link
        rm was-file; mkdir was-file; echo f > was-file/f; rm -r was-folder; echo f > was-folder
        for name in ' a b' '-x' ':(top)*' 'q"\' "$(printf 'l\nf')" "$(printf '\377')"; do
            echo odd > "./$name"
        done
        echo more >> tracked.log; echo no > other.log; : > empty
        mkdir many; for n in $(seq 3000); do echo $n > many/a-rather-long-name-for-a-plain-file-$n; done"#;
    let setup = "ln -s a was-link; echo f > was-file; mkdir was-folder; echo f > was-folder/f
        echo log > tracked.log; git add tracked.log; echo '*.log' > .gitignore";
    let plain = repository(1, setup);
    let expected = sh(&plain, &format!("{work}; rm job.json; git add -A; git write-tree"));
    for (ending, revision) in [(mark("t1", "done"), "HEAD"), (blocked("t1"), "stash")] {
        let world = repository(1, setup).file("../work", work);
        world.model.push(working(&["sh ../work"], ending));
        let finished = run(&world);
        assert_eq!(status(&world), "", "{finished:?}");
        assert_eq!(world.git(&["rev-parse", &format!("{revision}^{{tree}}")]), expected);
    }
}

#[test]
fn line_endings_and_filters_apply_and_git_stays_in_the_sandbox() {
    let world = repository(
        1,
        r#"printf '*.txt text\n*.up filter=up\n' > .gitattributes
        echo 'touch ../escaped 2>/dev/null; tr a-z A-Z' > upper; git config filter.up.clean 'sh upper'
        seq 9 | sed 's/$/\r/' > dos.txt; seq 9 | sed s/^/x/ > f.up"#,
    );
    let world = world.program("pre-commit", "touch ../escaped 2>/dev/null; touch .git/hooked");
    sh(&world, "git config core.hooksPath ../bin; rm ../escaped");
    world.model.push([Reply::bash("sed -i s/1/task/ dos.txt f.up"), Reply::text("later")]);
    world.run_job(&["--commit", "--sandbox", "workspace", "--max-sessions", "1"]);
    sh(&world, "sed -i s/5/mine/ dos.txt f.up");
    world.model.push(session(&[mark("t1", "done")]));
    finish(&world);
    assert_eq!((world.has("../escaped"), world.has(".git/hooked")), (false, true));
    assert_eq!(commit(&world, "HEAD"), "dos.txt -1 +task f.up -X1 +XTASK");
    assert_eq!(world.git(&["show", "HEAD:dos.txt"]), "task\n2\n3\n4\n5\n6\n7\n8\n9\n");
    assert_eq!(changes(&world, "diff"), "dos.txt -5 +mine f.up -X5 +XMINE");
}

#[test]
fn a_file_too_large_for_the_ledger_is_committed_but_never_removed() {
    let world = repository(3, "").settings(json!({ "checkpoints": { "maxFileBytes": 100 } }));
    world.model.push(working(&["seq 500 > big", "seq 500 >> big"], mark("t1", "done")));
    world.model.push(working(&["seq 500 > huge; echo half > c"], blocked("t2")));
    world.model.push(working(&["echo more >> big"], mark("t3", "done")));
    assert_has(&run(&world).stdout, &["t3 is done but not committed", "ones in big:"]);
    assert_eq!(world.git(&["show", "HEAD:big"]).lines().count(), 1000);
    assert_eq!([changes(&world, "stash show"), status(&world)], ["c +half", " M big\n?? huge\n"]);
    assert_has(&warnings(&world), &["finished task's: huge\""]);
}

#[test]
fn a_job_in_a_subfolder_keeps_a_ledger_whatever_the_settings_say() {
    let world = repository(1, "mkdir sub; touch sub/f");
    let world = world.settings(json!({ "checkpoints": { "enabled": false } }));
    world.model.push(working(&["echo new > c; sed -i s/1/task/ ../a"], mark("t1", "done")));
    let mut command = world.agentctl(&["job", "run", "../job.json", "--commit", "--standalone"]);
    let output = command.current_dir(world.project.join("sub")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(commit(&world, "HEAD"), "a -1 +task sub/c +new");
}

#[test]
fn a_task_that_the_first_release_began_is_committed_whole() {
    let world = repository(1, "echo before > f");
    begin(&world, &[]);
    // The session of the fixture, up to the end of its run, takes the place of the job's own.
    let session_id = text(&world.job_status()["tasks"][0]["sessionId"]);
    let path = text(&world.report(&["session", "list"])[0]["path"]);
    let mut lines = stored(&adopt(&world, "checkpoints-v1.jsonl"));
    lines[0]["id"] = session_id.into();
    write(path.into(), lines[..10].iter().map(|line| format!("{line}\n")).collect::<String>());
    let store = world.home.join(format!("checkpoints/v1/{:016x}", digest(&world.project)));
    let import = format!(
        "export GIT_DIR='{0}'; git init -q --bare '{0}'; git fast-import --quiet < '{1}'",
        store.display(),
        fixture("checkpoints-v1.fast-import").display()
    );
    sh(&world, &import);
    let job_id = text(&world.job_status()["jobId"]);
    let progress = world.home.join("jobs").join(job_id).join("progress.json");
    let mut job: Value = serde_json::from_slice(&fs::read(&progress).unwrap()).unwrap();
    for key in ["uncommitted", "head"] {
        job.as_object_mut().unwrap().remove(key).unwrap();
    }
    write(progress, job.to_string());
    sh(&world, "echo after > f; echo mine >> b");

    world.model.push(working(&["echo more >> f"], mark("t1", "done")));
    finish(&world);
    assert_eq!([commit(&world, "HEAD"), status(&world)], ["f -before +after +more", " M b\n"]);
}

#[test]
fn a_move_or_a_copy_takes_nobodys_uncommitted_work_into_the_commit() {
    for (command, file) in [
        ("mv sub lib", "lib/notes"),
        ("mv b c", "c"),
        ("cp b c; echo more >> c", "c"),
        ("git mv b c", "c"),
    ] {
        let world = repository(1, "mkdir sub; echo s > sub/s");
        begin(&world, &[]);
        sh(&world, "echo mine >> b; echo private > sub/notes");
        let commands: Vec<_> = command.split("; ").collect();
        world.model.push(working(&commands, mark("t1", "done")));
        let paused = run(&world);
        assert_has(&paused.stdout, &["cannot be told apart", &format!(" in {file}:")]);
        assert_eq!(world.git(&["log", "--format=%s", "-1"]).trim(), "base");
    }
}

#[test]
fn a_move_or_a_copy_of_what_is_committed_or_the_tasks_own_is_committed() {
    let world = repository(1, "");
    let commands = ["echo task >> a", "mv a c", "mv c d", "cp b e", "echo new > f", "cp f g"];
    world.model.push(working(&commands, mark("t1", "done")));
    finish(&world);
    assert_eq!(
        (sh(&world, "git ls-files | xargs"), status(&world)),
        ("b d e f g\n".into(), "".into())
    );
}

#[test]
fn a_new_file_that_may_hold_secrets_is_never_committed() {
    let world = repository(1, "echo .env > .gitignore; echo K=1 > .env");
    world.model.push(working(
        &["cp .env copy", "echo K=2 > .env.local", "echo 1 > plain"],
        mark("t1", "done"),
    ));
    finish(&world);
    assert_eq!(commit(&world, "HEAD"), "plain +1");
    assert_has(&warnings(&world), &["may hold secrets", ".env.local, copy"]);
}

#[test]
fn work_that_the_task_or_the_user_threw_away_is_named() {
    let world = repository(1, "seq 9 > c");
    begin(&world, &["echo task >> c"]);
    sh(&world, "echo mine >> b; echo private > notes; git checkout c");
    world.model.push(working(&["git checkout -- b", "rm notes a"], mark("t1", "done")));
    finish(&world);
    assert_has(
        &warnings(&world),
        &["not its own from b, notes;", "what t1 changed in c has since"],
    );
}

#[test]
fn a_switch_of_branch_during_a_hook_pauses_the_job() {
    let world = repository(1, "")
        .program("pre-commit", "git branch hotfix; git symbolic-ref HEAD refs/heads/hotfix");
    let branch = sh(&world, "git config core.hooksPath ../bin; git branch --show-current");
    world.model.push(working(&["echo 1 > new"], mark("t1", "done")));
    assert_has(&run(&world).stdout, &["another branch was checked out", "cherry-pick"]);
    sh(&world, &format!("git switch -q {}; git cherry-pick hotfix", branch.trim()));
    finish(&world);
    assert_eq!((commit(&world, "HEAD"), status(&world)), ("new +1".into(), "".into()));
}
