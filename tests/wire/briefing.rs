//! What the model is told unasked: its surroundings, a subfolder's instructions, and others' changes.

use crate::support::{files::*, *};

fn described(world: World) -> World {
    world.settings(json!({ "describeEnvironment": true }))
}

fn read(path: &str) -> Reply {
    Reply::calls(&[("read", json!({ "path": path }))])
}

fn times(world: &World, request: usize, words: &str) -> usize {
    world.model.transcript(request).join("\n").matches(words).count()
}

#[test]
fn the_first_prompt_comes_with_the_surroundings_and_the_prefix_never_moves() {
    let script = [Reply::bash("touch later"), Reply::text("one"), Reply::text("two")];
    let world = World::new(script).file("go.mod", "").file("src/a.go", "").program("go", "true");
    let world = described(committed(world)).file("src/a.go", "x").file("new\n<file>", "");
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.run("go");
    frontend.run("more");

    let first = world.model.transcript(0);
    assert_eq!((first.len(), &*first[1]), (2, "user: go"));
    let date =
        format!("user: <environment>\nDate: {}. Platform: linux", sh(&world, "date +%F").trim());
    assert_has(
        &first[0],
        &[
            &date,
            "\nGit branch: main\nUncommitted: M src/a.go, ?? \"new\\n&lt;file>\"\n",
            "In the working folder: go.mod, new\\n&lt;file>, src/\n",
            "sandbox",
            "`go vet ./...`, `go test ./...`\n</environment>",
        ],
    );
    assert!(!text(&world.model.messages(0)[0]["content"]).contains("Date"));
    for request in 1..3 {
        let earlier = world.model.messages(request - 1);
        assert_eq!(world.model.messages(request)[..earlier.len()], earlier);
    }
    assert_eq!(times(&world, 2, "<environment>"), 1);
}

#[test]
fn looking_at_the_repository_runs_none_of_its_programs_and_a_model_with_no_tools_is_told_nothing() {
    let world = described(committed(World::new(texts(&["a", "b"])).file("a", "a")));
    sh(&world, "echo '* filter=x' > .gitattributes; git config filter.x.clean 'touch ran; cat'");
    sh(&world, "git config core.fsmonitor 'touch ran'; echo b > a");
    world.ctl_with(&[], &["run", "go"]);
    assert_eq!((times(&world, 0, "Git branch: main"), world.has("ran")), (1, false));
    world.ctl_with(&[], &["run", "--tools", "", "go"]);
    assert_eq!(world.model.transcript(1), ["user: go"]);
}

#[test]
fn a_subfolders_instructions_come_once_with_the_first_file_that_is_touched_there() {
    let script = [
        read("top"),
        read("tests/unit/t.py"),
        read("tests/t.py"),
        Reply::bash("cat docs/d.md"),
        Reply::text("done"),
        read("tests/t.py"),
        Reply::text("again"),
    ];
    let files = [
        ("top", ""),
        ("tests/AGENTS.md", "Outer rule."),
        ("tests/t.py", ""),
        ("tests/unit/CLAUDE.md", "Inner rule."),
        ("tests/unit/t.py", ""),
        ("docs/AGENTS.md", "Docs rule."),
        ("docs/d.md", ""),
    ];
    let world = files.iter().fold(World::new(script), |world, (name, text)| world.file(name, text));
    world.ctl_with(&[], &["run", "go"]);
    world.ctl_with(&[], &["run", "-c", "more"]);
    assert_eq!(times(&world, 1, "rule."), 0);
    let sent = world.model.transcript(2);
    assert_has(&sent[sent.len() - 2], &["user: ", "tests/AGENTS.md", "Outer rule."]);
    assert_has(&sent[sent.len() - 1], &["Inner rule."]);
    assert_eq!([3, 4, 6].map(|request| times(&world, request, "rule.")), [2, 3, 3]);
}

#[test]
fn no_instructions_come_from_a_dependency_a_link_to_a_secret_or_a_denied_file() {
    let folders = ["node_modules/p", "dist", "linked", "denied", "leaky"];
    let calls = folders.map(|folder| ("bash", json!({ "command": format!("cat {folder}/f") })));
    let mut world = World::new([Reply::calls(&calls), Reply::text("done")])
        .file(".gitignore", "dist")
        .file(".env", "TOKEN=fake-s3cr3t-0123456789abcdef\n# Hidden rule.")
        .file("leaky/AGENTS.md", "Log in with fake-s3cr3t-0123456789abcdef.")
        .settings(json!({ "permissions": { "deny": ["read(denied/AGENTS.md)"] } }));
    for folder in folders {
        world = world.file(&format!("{folder}/f"), "");
    }
    for folder in ["node_modules/p", "dist", "denied"] {
        world = world.file(&format!("{folder}/AGENTS.md"), "Hidden rule.");
    }
    sh(&world, "ln -s ../.env linked/AGENTS.md");
    world.ctl_with(&[], &["run", "go"]);
    assert_eq!(["Hidden rule.", "s3cr3t", "Log in with"].map(|it| times(&world, 1, it)), [0, 0, 1]);
}

#[test]
fn the_surroundings_the_instructions_and_the_plan_survive_a_compaction() {
    let items = json!([{ "text": "port it", "status": "in_progress" }]);
    let script = [
        Reply::enable("plan"),
        Reply::calls(&[("plan", json!({ "items": items })), ("read", json!({ "path": "sub/f" }))]),
        Reply::text(&sized("earliest", 500)),
        Reply::text(&sized("second", 500)),
        Reply::text("## Goal\nA summary."),
        Reply::bash("true"),
        Reply::text("third"),
        Reply::text("fourth"),
    ];
    let world = described(cramped(100_000, 100, script))
        .file("sub/f", "")
        .file("sub/AGENTS.md", "Sub rule.");
    for arguments in [&["run", "go"][..], &["run", "-c", "b"], &["session", "compact", "."]] {
        assert_eq!(world.ctl_with(&[], arguments).code, Some(0));
    }
    world.ctl_with(&[], &["run", "-c", "c"]);
    world.ctl_with(&[], &["run", "-c", "d"]);
    assert_eq!(world.model.transcript(5).last().unwrap(), "user: c");
    for request in 5..8 {
        let counts = ["earliest", "<environment>", "Sub rule.", "[>] port it"]
            .map(|it| times(&world, request, it));
        assert_eq!(counts, [0, 1, 1, 1], "{:#?}", world.model.transcript(request));
    }
}

#[test]
fn the_model_hears_once_of_others_changes_to_files_that_it_has_seen_and_never_of_its_own() {
    let (held, gate) = Reply::stream().gate();
    let call = json!({ "index": 0, "id": "c", "function": { "name": "bash", "arguments": r#"{"command":"true"}"# } });
    let script = [
        Reply::calls(&["a", "b", "c", "d"].map(|path| ("read", json!({ "path": path })))),
        Reply::bash("sed -i s/c/mine/ c"),
        held.fragment(call).finish("tool_calls"),
        Reply::text("one"),
        Reply::text("two"),
        Reply::text("three"),
    ];
    let world = ["a", "b", "c", "d", "unseen"]
        .iter()
        .fold(World::new(script), |it, name| it.file(name, name));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    world.model.request(2);
    sh(&world, "echo theirs | tee a unseen; touch d");
    drop(gate);
    frontend.next("run_end");
    assert_has(
        world.model.transcript(3).last().unwrap(),
        &["user: Someone else has changed", "them: a. "],
    );

    sh(&world, "rm b");
    frontend.run("more");
    frontend.run("and more");
    let sent = world.model.transcript(4);
    assert_has(&sent[sent.len() - 2], &["them: b (deleted). "]);
    assert_eq!((&*sent[sent.len() - 1], times(&world, 5, "Someone else")), ("user: more", 2));
}

#[test]
fn the_tree_without_tools_leaves_out_what_only_the_model_is_told() {
    let world = described(World::new(texts(&["one"])));
    world.ctl(&["run", "go"]);
    assert_has(&session(&world, &["tree"]).stdout, &["<environment>"]);
    let nodes = json_of(&world, &["session", "tree", "--filter", "no-tools"]);
    let previews = Vec::from_iter(nodes.as_array().unwrap().iter().map(|node| &node["preview"]));
    assert_eq!(previews, ["go", "one"]);
}
