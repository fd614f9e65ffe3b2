//! Which calls ask, how their questions come, and what leaves the sandbox.

use crate::support::{files::*, *};

fn verdicts(world: &World, flags: &[&str], lines: &[&str]) -> Vec<String> {
    let verdict = |line: &&str| {
        {
            let arguments = [&["permissions", "check", line], flags].concat();
            // Only the daemon that has a session loaded knows all that it has made.
            let finished = if world.socket().exists() {
                world.ctl(&arguments)
            } else {
                world.ctl_with(&[], &arguments)
            };
            finished.stdout.lines().next().unwrap_or(&finished.stderr).to_owned()
        }
    };
    lines.iter().map(verdict).collect()
}

#[track_caller]
fn expect(world: &World, flags: &[&str], verdict: &str, lines: &[&str]) {
    let found = lines.iter().zip(verdicts(world, flags, lines));
    let wrong: Vec<_> = found.filter(|(_, found)| found != verdict).collect();
    assert!(wrong.is_empty(), "not {verdict}: {wrong:?}");
}

/// Its script writes in the project, and then beside it.
fn escaping(script: impl IntoIterator<Item = Reply>) -> World {
    World::new(script).file("install", "set -e; echo x >> log; echo x > ../installed")
}

fn outside(command: &str) -> Reply {
    Reply::calls(&[("bash", json!({ "command": command, "outside": "it installs" }))])
}

#[test]
fn deleting_a_cache_does_not_ask() {
    let world =
        World::new([]).file("src/a.py", "").file("target/CACHEDIR.TAG", "").file("build/a", "");
    sh(
        &world,
        "mkdir -p node_modules/x; truncate -s 20M node_modules/x/big; ln -s ../src node_modules/own",
    );
    expect(
        &world,
        &[],
        "allow",
        &[
            "rm -f a.pyc",
            "rm -rf .pytest_cache src/__pycache__ .mypy_cache",
            "rm -rf node_modules && npm ci",
            "rm -rf node_modules/x0; echo $?",
            "rm -rf target/debug",
            "rm -f src/*.pyc",
            "find . -name '*.pyc' -delete",
            "find . -type d -name __pycache__ -exec rm -rf {} +",
            "d=$(mktemp -d); echo x > $d/x; rm -rf \"$d\"",
            "cc -o t t.c && ./t; rm -f t",
            "d=$(mktemp -d) && cp src/a.py \"$d\" && rm -rf \"$d\"",
        ],
    );
    expect(
        &world,
        &[],
        "ask",
        &[
            "rm -rf build",
            "rm -rf .pytest_cache src",
            "rm -rf __pycache__/../src",
            "rm -rf node_modules/own/",
            "rm -rf node_modules/*/",
            "rm -f node_modules/own/a.py",
            "rm -rf ../node_modules",
            "rm -rf \"$X\"/__pycache__",
            "mv src __pycache__ && rm -rf __pycache__",
            "find . -name '*.pyc' -o -name '*.py' -delete",
            "find . ! -name '*.pyc' -delete",
            "find . -name __pycache__ -exec rm -rf {}/.. \\;",
            "cat src/a.py; rm -f src/a.py",
        ],
    );
    let committed =
        committed(World::new([]).file("node_modules/x/patched.js", "").file("a/b.pyc", ""));
    expect(&committed, &[], "ask", &["rm -rf node_modules", "find . -name '*.pyc' -delete"]);
    expect(&world, &["--mode", "ask"], "ask", &["rm -f a.pyc"]);
    expect(&world, &["--mode", "plan"], "deny", &["rm -f a.pyc"]);
}

#[test]
fn deleting_what_the_session_made_does_not_ask_unless_someone_has_touched_it() {
    let temp = tempfile::tempdir().unwrap();
    let scratch = temp.path().with_extension("made");
    let make = format!(
        "mkdir -p out/deep mixed dist {0}; echo 1 | tee out/deep/a mixed/a dist/a {0}/a edited; mv old moved; sed -i s/1/2/ yours data/yours; ln -s a out/deep/link; {1}",
        scratch.display(),
        pause("made")
    );
    let world =
        World::new([Reply::write("note", "x"), Reply::bash("bash make"), Reply::text("done")]);
    let world = committed(
        world
            .file("make", make)
            .file(".gitignore", "dist\ndata")
            .file("data/yours", "1")
            .file("old", "old")
            .file("yours", "1"),
    );
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("tool_output");
    sh(&world, "mkdir data/theirs; echo 1 > data/theirs/db");
    release(&world, "made");
    frontend.next("run_end");
    sh(&world, "echo mine | tee mixed/b later >> edited");
    let session = ["--session", &frontend.id];
    expect(
        &world,
        &session,
        "allow",
        &[
            "rm -f note",
            "rm -rf out dist missing",
            "rm -f out/deep/*",
            &format!("rm -rf {}", scratch.display()),
        ],
    );
    expect(
        &world,
        &session,
        "ask",
        &[
            "rm -rf mixed",
            "rm -f edited",
            "rm -f later",
            "rm -f moved",
            "rm -f yours",
            "rm -f data/yours",
            "rm -rf data/theirs",
            "rm -rf out make",
        ],
    );
    expect(&world, &[], "ask", &["rm -f note", "rm -rf dist"]);
    std::fs::remove_dir_all(scratch).unwrap();
}

#[test]
fn a_push_asks_if_it_goes_to_the_default_branch() {
    let world = committed(World::new([]).file("a", ""));
    sh(
        &world,
        "git branch -M develop; git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/develop",
    );
    let present =
        ["git push", "git push -u origin HEAD", "git push origin \"$(git branch --show-current)\""];
    expect(&world, &[], "ask", &present);
    expect(
        &world,
        &[],
        "allow",
        &["git checkout -b fix && git push -u origin HEAD", "git push --tags", "git push -n"],
    );
    sh(&world, "git switch -qc topic");
    expect(&world, &[], "allow", &present);
    expect(
        &world,
        &[],
        "ask",
        &[
            "git push origin develop",
            "git push origin topic:refs/heads/develop",
            "git switch develop && git merge topic && git push",
            "git push --all",
            "git checkout - && git push origin HEAD",
        ],
    );
}

#[test]
fn a_replys_questions_come_together_and_what_does_not_depend_on_them_goes_ahead() {
    let bash = |command| ("bash", json!({ "command": command }));
    let world = World::new([
        Reply::calls(&[
            bash("rm -rf a"),
            bash("rm -rf b"),
            bash("touch free"),
            ("read", json!({ "path": "c" })),
            ("read", json!({ "path": "a/f" })),
            bash("ls b"),
        ]),
        Reply::text("done"),
    ]);
    let world = world.file("a/f", "1").file("b/f", "2").file("c", "3");
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    let [first, second] = [frontend.asked(), frontend.asked()];
    let started = [(); 2].map(|()| frontend.next("tool_start")["arguments"].take());
    assert_eq!(started, [json!({ "command": "touch free" }), json!({ "path": "c" })]);
    frontend.respond(&second, json!({ "optionId": "deny" }));
    frontend.respond(&first, json!({ "optionId": "allow" }));
    frontend.next("run_end");
    let results = &world.model.transcript(1)[2..];
    assert_has(&results[1], &["refused"]);
    assert_has(&results[4], &["no such file"]);
    assert_eq!([&results[3], &results[5]], ["tool: 3", "tool: f"]);
}

#[test]
fn always_for_the_project_covers_a_prefix_settles_open_questions_and_can_be_revoked() {
    let merge = |number| ("bash", json!({ "command": format!("gh pr merge {number} | tail -1") }));
    let world = World::new([Reply::calls(&[merge(1), merge(2)]), Reply::text("done")]);
    let world = committed(world.file("a", "").program("gh", "echo $3 >> ../merged"));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    let [first, _] = [frontend.asked(), frontend.asked()];
    assert_has(
        &first["params"]["title"],
        &["outside the sandbox? `gh pr merge 1` changes what others depend on"],
    );
    assert_eq!(
        first["params"]["options"][3]["label"],
        "Always in this project for `gh pr merge …` that changes what others depend on"
    );
    frontend.respond(&first, json!({ "optionId": "allow_project" }));
    frontend.next("run_end");
    assert_eq!(sh(&world, "sort ../merged"), "1\n2\n");

    world
        .model
        .push([Reply::bash("gh pr merge 3"), Reply::bash("gh pr merge 4; bash ../bin/gh - - 5")]);
    world.model.push(texts(&["done"]));
    world.ctl(&["run", "go"]);
    assert_eq!(sh(&world, "sort ../merged"), "1\n2\n3\n");
    expect(
        &world,
        &[],
        "ask",
        &["gh repo delete x", "cd /usr && gh pr merge 1", "PATH=. gh pr merge 1"],
    );

    let listed = world.report(&["permissions", "list"])["approvals"].take();
    let ids: Vec<_> =
        listed.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect();
    assert_has(
        &world.ctl(&["permissions", "list"]).stdout,
        &["project  outside  gh pr merge …", ids[0]],
    );
    assert_has(&world.ctl(&["permissions", "revoke", "nope"]).stderr, &["no approval \"nope\""]);
    let of_bash = listed.as_array().unwrap().iter().find(|it| it["tool"] == "bash").unwrap();
    world.ctl(&["permissions", "revoke", &text(&of_bash["id"])]);
    assert_eq!(world.report(&["permissions", "list"])["approvals"], json!([]));
    expect(&world, &[], "ask", &["gh pr merge 3"]);
}

#[test]
fn a_prefix_covers_no_other_risk_and_a_sessions_approval_can_be_revoked() {
    let world = World::new([
        Reply::bash("git push origin main"),
        Reply::bash("rm -rf d"),
        Reply::text("done"),
    ]);
    let world = committed(world.file("d/f", ""));
    sh(&world, "for name in origin upstream; do git remote add $name ../missing; done");
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.choose("allow_project");
    frontend.choose("allow_always");
    frontend.next("run_end");
    let session = ["--session", &frontend.id];
    expect(&world, &session, "allow", &["git push upstream main", "rm -rf d"]);
    expect(
        &world,
        &session,
        "ask",
        &["git push -f origin main", "git push ./bare main", "rm -rf d e"],
    );
    let listed = world.report(&[&["permissions", "list"], &session[..]].concat());
    assert_eq!(listed["approvals"][0]["subject"], "rm -rf d");
    world.ctl(&[
        "permissions",
        "revoke",
        "--session",
        &frontend.id,
        &text(&listed["approvals"][0]["id"]),
    ]);
    expect(&world, &session, "ask", &["rm -rf d"]);
}

#[test]
fn a_stored_approval_still_holds() {
    let world = World::new([]);
    let stored = std::fs::read_to_string(fixture("approval-v1.json")).unwrap();
    let folder = agentd_protocol::socket::digest(&world.project);
    let content = stored.replace("/srv/shop", world.project.to_str().unwrap());
    let world = world.home_file(&format!("approvals/{folder:016x}/2b8c862b.json"), content);
    expect(&world, &["--sandbox", "off"], "allow", &["gh pr merge 7"]);
}

#[test]
fn a_command_that_the_sandbox_stopped_gets_one_dialog_and_then_runs_outside() {
    let world =
        escaping([Reply::bash("bash install"), Reply::bash("bash install"), Reply::text("done")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    let title = format!(
        "Run it again outside the sandbox? It was not allowed to write {}/installed",
        world.root.display()
    );
    assert_eq!(frontend.choose("deny")["title"], title);
    assert!(!world.has("../installed"));
    frontend.choose("allow");
    assert_eq!(frontend.next("run_end")["denied"], json!(null));
    assert!(world.has("../installed"));
    let sent = world.model.transcript(2);
    assert_has(&sent[2], &["ran in a sandbox, which did not let it write", "the user refused it"]);
    assert_has(&sent[4], &["tool: [The sandbox stopped a first try"]);
    // Both tries are in the ledger.
    assert_eq!(world.read("log"), "x\nx\nx\n");
    world.ctl(&["session", "undo"]);
    assert!(!world.has("log"));
}

#[test]
fn the_model_can_ask_ahead_and_what_the_gate_sees_coming_asks_once() {
    let script = [
        outside("bash install"),
        Reply::bash("echo x > ~/named"),
        Reply::write("../written", "x"),
        Reply::text("done"),
    ];
    let world = escaping(script);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    assert_eq!(
        frontend.choose("allow")["title"],
        "Allow bash outside the sandbox? The model says: it installs"
    );
    assert_has(
        &frontend.choose("allow")["title"],
        &["outside the sandbox?", "is outside the project"],
    );
    frontend.choose("allow");
    frontend.next("run_end");
    assert_eq!(
        ["log", "../installed", "../named", "../written"].map(|it| world.read(it)),
        ["x\n", "x\n", "x\n", "x"]
    );
}

#[test]
fn with_nobody_to_ask_or_in_auto_mode_everything_stays_inside() {
    for flags in [&["--on-ask", "deny"], &["--on-ask", "allow"], &["--mode", "auto"]] {
        let script = [
            Reply::bash("bash install"),
            outside("bash install"),
            Reply::bash("echo x > ~/installed"),
            Reply::write("../installed", "x"),
            Reply::text("done"),
        ];
        let world = escaping(script);
        assert_eq!(world.ctl_with(&[], &[&["run", "go"], &flags[..]].concat()).code, Some(0));
        assert_eq!(
            (world.read("log"), world.has("../installed")),
            ("x\nx\n".into(), false),
            "{flags:?}"
        );
        assert_has(
            &world.model.transcript(4)[4],
            &["did not let it write", "no person let it out"],
        );
    }
}

#[test]
fn a_failure_that_the_sandbox_did_not_cause_asks_nothing() {
    let script = "touch ../cache 2>/dev/null; echo 'FilePermission failed'; exit 1";
    let ran = World::new([Reply::bash("bash t"), Reply::text("done")]).file("t", script).run();
    assert_eq!(ran.results(), [("FilePermission failed\n[Exit status 1]".into(), true)]);
}

#[test]
fn a_file_tool_is_judged_again_if_a_command_has_turned_its_path_elsewhere() {
    let calls = [
        ("bash", json!({ "command": "bash link" })),
        ("write", json!({ "path": "f", "content": "x" })),
    ];
    let world =
        World::new([Reply::calls(&calls), Reply::text("done")]).file("link", "ln -s ../.bashrc f");
    world.ctl_with(&[], &["run", "--on-ask", "allow", "go"]);
    assert!(!world.has("../.bashrc"));
    assert_has(&world.model.transcript(1)[3], &["is outside the sandbox"]);
}

#[test]
fn the_users_own_allow_rules_reach_beyond_the_default_sandbox_and_no_other() {
    let rules = json!({ "permissions": { "allow": ["bash(ssh staging *)", "write(~/notes)"] } });
    let reached = |prepare: &dyn Fn(World) -> World, flags: &[&str]| {
        let script =
            [Reply::bash("ssh staging ls"), Reply::bash("echo x > ~/notes/a"), Reply::text("done")];
        let world =
            prepare(World::new(script).program("ssh", "touch ../ssh").file("../notes/old", ""));
        world.ctl_with(&[], &[&["run", "--trust", "go"], flags].concat());
        [world.has("../ssh"), world.has("../notes/a")]
    };
    assert_eq!(reached(&|world| world.settings(rules.clone()), &[]), [true; 2]);
    assert_eq!(
        reached(&|world| world.settings(rules.clone()), &["--sandbox", "workspace"]),
        [false; 2]
    );
    assert_eq!(
        reached(&|world| world.file(".agentd/settings.json", rules.to_string()), &[]),
        [false; 2]
    );
}

#[test]
fn nothing_leaves_in_the_company_of_a_command_that_may() {
    let lines = [
        "gh pr view | tail -1",
        "gh pr view; cat \"$(echo ~/.aws/config)\"",
        "gh pr view; cat < \"$(echo ~/.aws/config)\"",
        "gh pr view > \"$(echo out)\"",
        "XDG_CONFIG_HOME=. gh pr view",
        "git status -s; gh pr view",
    ];
    let world = World::new(lines.map(Reply::bash).into_iter().chain(texts(&["done"])));
    let world = world.settings(json!({ "permissions": { "allow": ["bash(gh *)"] } }));
    let world = world.program("gh", "echo x >> ../outside").file("../.aws/config", "private words");
    world.ctl_with(&[], &["run", "--on-ask", "allow", "go"]);
    assert_eq!(world.read("../outside"), "x\n");
    assert!(!world.model.body(lines.len()).to_string().contains("private words"));
}

/// The branch that it switches to differs in a protected file and in an ordinary one.
fn switching_branches(script: impl IntoIterator<Item = Reply>) -> World {
    let world = committed(World::new(script).file(".vscode/a", "1").file("b", "1"));
    sh(&world, "git switch -qc other; echo 2 | tee .vscode/a b; git commit -qam other");
    world
}

#[test]
fn a_checkout_that_was_taken_back_is_not_repeated_until_the_model_asks() {
    let line = "git checkout -q -";
    let world = switching_branches([Reply::bash(line), outside(line), Reply::text("done")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.choose("allow");
    frontend.next("run_end");
    let sent = world.model.transcript(2);
    assert_has(
        &sent[2],
        &["project/.vscode/a. The other files", "`git stash list`", "[Exit status"],
    );
    assert_eq!(sh(&world, "git status -s; cat .vscode/a b"), "11");
}

#[test]
fn a_large_file_is_put_back_too() {
    let world = switching_branches([Reply::bash("bash ../switch"), Reply::text("done")]);
    let world = world.file("../switch", "truncate -s 257M b; git checkout -qf -");
    world.ctl_with(&[], &["run", "go"]);
    assert_has(&world.model.transcript(1)[2], &["project/.vscode/a. The other files"]);
    assert_eq!(
        sh(&world, "git branch --show-current; head -1 b; stat -c %s b"),
        "other\n2\n269484032\n"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
#[cfg(target_os = "linux")]
fn with_no_supervisor_the_model_is_told_of_the_file_that_git_left_behind() {
    block_supervisor();
    let world = switching_branches([Reply::bash("git checkout -q -"), Reply::text("done")]);
    world.ctl_with(&[], &["run", "go"]);
    assert_has(
        &world.model.transcript(1)[2],
        &["'.vscode/a'", ". Git has left that file as it was"],
    );
}

#[test]
fn another_program_with_an_index_lock_keeps_what_it_wrote() {
    let index = "mkdir i; perl -e 'open L, q(>i/index.lock); open F, q(>data); open F, q(>.mcp.json); unlink q(i/index.lock)'";
    let world = World::new([Reply::bash("bash index"), Reply::text("done")]).file("index", index);
    world.ctl_with(&[], &["run", "go"]);
    assert_eq!([world.has("data"), world.has(".mcp.json")], [true, false]);
}
