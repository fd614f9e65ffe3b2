//! Whole sessions: forks, clones, where they are kept, the trash and statistics.

use std::{fs, path::PathBuf};

use crate::support::*;

fn listed(world: &World, arguments: &[&str]) -> Vec<String> {
    let printed = world.ctl(&[&["session", "list", "--json"], arguments].concat()).stdout;
    serde_json::from_str::<Vec<Value>>(&printed)
        .unwrap()
        .iter()
        .map(|session| text(&session["preview"]))
        .collect()
}

#[test]
fn a_clone_whose_compaction_starts_at_a_label_builds_the_same_context() {
    let world = World::new(texts(&["ok"]));
    let label = json!({ "type": "label", "targetId": "e1", "label": "mark" });
    let compaction = json!({ "type": "compaction", "summary": "S", "firstKeptEntryId": "e2", "tokensBefore": 9 });
    let source = craft(
        &world,
        [
            said("user", "old"),
            said("assistant", "older"),
            label,
            said("user", "kept"),
            compaction,
            said("assistant", "new"),
        ],
    );
    let before = fs::read(&source).unwrap();
    let _daemon = world.serve();
    let mut frontend = world.connect();
    let copy = frontend.call("session/clone", json!({ "session": source }));
    let context = |frontend: &mut Frontend, session: &Value| {
        frontend.call("session/context", json!({ "session": session }))
    };
    assert_eq!(context(&mut frontend, &copy["path"]), context(&mut frontend, &json!(source)));

    frontend.open(copy["sessionId"].clone());
    frontend.run("go");
    let file = stored(&frontend.path);
    assert_one_chain(&file);
    assert_eq!((of_type(&file, "session").len(), &file[0]["parentSession"]), (1, &json!(source)));
    assert_eq!(
        (&file[4]["firstKeptEntryId"], &file[6]["label"], &file[6]["targetId"]),
        (&json!("e3"), &json!("mark"), &json!("e1"))
    );
    assert_eq!(
        (
            fs::read(&source).unwrap(),
            fs::read_dir(frontend.path.parent().unwrap()).unwrap().count()
        ),
        (before, 1)
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_copy_that_cannot_be_written_whole_does_not_appear() {
    let Ran { mut frontend, daemon, world: _world, .. } = World::new(texts(&["a"])).run();
    let limit = rustix::process::Rlimit { current: Some(500), maximum: None };
    rustix::process::prlimit(Some(daemon.pid()), rustix::process::Resource::Fsize, limit).unwrap();
    assert_has(&frontend.refused("session/clone", json!({})).1, &["cannot write"]);
    assert_eq!(fs::read_dir(frontend.path.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn a_fork_ends_before_its_prompt_and_takes_neither_queue_nor_permissions_nor_name() {
    let world = World::new([]);
    let _daemon = world.serve();
    let mut frontend = world.connect();
    frontend.open(json!(adopt(&world, "session-v3.jsonl")));
    assert_eq!(
        frontend.refused("session/fork", json!({ "entry": frontend.entry("first") })).0,
        "invalid_params"
    );
    let fork = frontend.call("session/fork", json!({ "entry": frontend.entry("steered") }));
    assert_eq!(fork["text"], "steered");
    let file = stored(&PathBuf::from(text(&fork["path"])));
    assert_one_chain(&file);
    let kinds: Vec<_> =
        file[1..].iter().map(|e| text(e["message"].get("role").unwrap_or(&e["type"]))).collect();
    assert_eq!(
        kinds,
        ["model_change", "thinking_level_change", "system", "user", "assistant", "toolResult"]
    );
}

#[test]
fn the_fork_flag_copies_every_branch_into_this_folder_even_from_version_1() {
    let world = World::new(texts(&["a", "b"]));
    for name in ["pi/02-tree.jsonl", "session-v1.jsonl"] {
        let source = fixture(name);
        let (source, before) = (source.to_str().unwrap(), fs::read(&source).unwrap());
        assert_eq!(world.ctl(&["run", "--fork", source, "go"]).code, Some(0));
        let tree =
            |session| world.ctl(&["session", "tree", session]).stdout.replace(['*', ' '], "");
        let copied = tree(".");
        assert!(tree(source).lines().all(|line| copied.contains(line)), "{copied}");
        assert_eq!(fs::read(source).unwrap(), before);
    }
    assert_eq!(
        world.model.transcript(1)[1..],
        ["user: kept", "assistant: answer", "user: from a hook", "user: go"]
    );
}

#[test]
fn no_session_leaves_nothing_on_disk() {
    let world = World::new([Reply::bash("echo hi"), Reply::text("done")]);
    assert_eq!(world.ctl(&["run", "--standalone", "--no-session", "go"]).stdout, "done\n");
    assert_eq!(world.model.transcript(1)[2], "tool: hi");
    fs::remove_dir(world.home.join("processes")).expect("it is empty after an orderly end");
    assert_eq!(fs::read_dir(&world.home).unwrap().count(), 2);
}

#[test]
fn a_session_folder_comes_from_the_flag_or_else_the_setting() {
    let world = World::new(texts(&["a", "b", "c"])).settings(json!({ "sessionDir": "set" }));
    world.ctl(&["run", "by setting"]);
    world.ctl(&["run", "--session-dir", "../flag", "by flag"]);
    world.ctl(&["daemon", "stop"]);
    world.ctl(&["run", "--session-dir", "../flag", "-c", "again"]);
    assert_eq!(world.model.transcript(2)[0], "user: by flag");
    assert_eq!(
        [listed(&world, &[]), listed(&world, &["--session-dir", "../flag"])],
        [["by setting"], ["by flag"]]
    );
    assert_eq!(
        [world.project.join("set"), world.root.join("flag")]
            .map(|f| fs::read_dir(f).unwrap().count()),
        [1, 1]
    );
}

#[test]
fn sessions_are_named_listed_deleted_and_brought_back() {
    let world = World::new(texts(&["a", "b", "c", "d"]));
    world.ctl(&["run", "one"]);
    world.ctl(&["session", "rename", ".", " my\nname "]);
    world.ctl(&["run", "two"]);
    Process::spawn(world.agentctl(&["run", "elsewhere"]).current_dir(&world.root)).finish();
    assert_eq!(listed(&world, &["--all"]), ["elsewhere", "two", "one"]);
    assert_eq!(listed(&world, &["--named"]), ["one"]);

    assert_has(&world.ctl(&["session", "delete", "my name"]).stdout, &["session restore"]);
    assert_eq!([listed(&world, &[]), listed(&world, &["--trash"])], [["two"], ["one"]]);
    assert_has(&world.ctl(&["run", "--session", "my name", "go"]).stderr, &["no session matches"]);
    world.ctl(&["session", "restore", "my name"]);
    world.ctl(&["run", "--session", "my name", "back"]);
    assert_eq!(world.model.transcript(3), ["user: one", "assistant: a", "user: back"]);
}

#[test]
fn a_working_session_cannot_be_deleted() {
    let (held, _gate) = Reply::stream().gate();
    let world = World::new([held]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    assert_eq!(frontend.refused("session/delete", json!({})).0, "busy");
}

#[test]
fn statistics_add_up_messages_tokens_and_cost() {
    let cached =
        json!({ "usage": { "prompt_tokens": 300, "completion_tokens": 20, "cached_tokens": 100 } });
    let prices = json!({ "input": 1000, "output": 10_000, "cacheRead": 0 });
    let world = World::new([Reply::bash("true").usage(100, 10), Reply::text("done").chunk(cached)])
        .provider(json!({ "models": [{ "id": "small", "contextWindow": 3200, "cost": prices }] }));
    world.ctl(&["run", "go"]);
    let printed = world.ctl(&["session", "stats"]).stdout;
    let expected = [
        "messages  1 prompts · 2 replies · 1 tool calls · 0 compactions",
        "usage     400 tokens in (25% cached), 30 out · $0.6000",
        "context   320 of 3200 (10%) tokens",
    ];
    assert_eq!(printed.lines().skip(1).collect::<Vec<_>>(), expected);
}
