//! The session's tree: reading it, moving in it, labels, the user's shell, and other programs' files.

use std::{fs, io::Write};

use crate::support::*;

/// Two prompts, and then a second try at the latter.
fn branched() -> Ran {
    let mut ran =
        World::new([Reply::bash("echo out"), Reply::text("a"), Reply::text("b"), Reply::text("c")])
            .run();
    ran.frontend.run("first try");
    ran.frontend.operate("session/goto", json!({ "entry": ran.frontend.entry("first try") }));
    ran.frontend.run("second try");
    ran
}

/// JavaScript has one kind of number.
fn as_floats(value: Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.into_iter().map(as_floats).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, member)| (key, as_floats(member))).collect()
        }
        other => other,
    }
}

#[test]
fn the_context_of_each_of_pis_sessions_is_the_one_pi_builds() {
    let world = World::new([]);
    for name in ["01-tools", "02-tree", "03-compaction", "04-retry", "05-state", "06-clone"] {
        let printed = world
            .ctl(&[
                "session",
                "context",
                "--standalone",
                fixture(&format!("pi/{name}.jsonl")).to_str().unwrap(),
            ])
            .stdout;
        let expected = fs::read_to_string(fixture(&format!("pi/{name}.context.json"))).unwrap();
        let [printed, expected] =
            [printed, expected].map(|json| as_floats(serde_json::from_str(&json).unwrap()));
        assert_eq!(printed, expected, "{name}");
    }
}

#[test]
fn the_tree_is_drawn_with_its_branches_labels_filters_and_search() {
    let Ran { frontend, world, .. } = &branched();
    world.ctl(&["session", "label", ".", &frontend.entry("b"), "dead end"]);
    let tree = |arguments: &[&str]| {
        let drawn = world.ctl(&[&["session", "tree"], arguments].concat()).stdout;
        drawn.lines().map(|line| format!("{}{}", &line[..1], &line[11..])).collect::<Vec<_>>()
    };
    let whole = [
        "* user: go",
        "* assistant: ● bash echo out",
        "* toolResult: out",
        "* assistant: a",
        "  ├─ user: first try",
        "  │  [dead end] assistant: b",
        "* └─ user: second try",
        "*    assistant: c",
    ];
    assert_eq!(tree(&[]), whole);
    assert_eq!(tree(&["--filter", "no-tools"]), [&whole[..2], &whole[3..]].concat());
    assert_eq!(tree(&["--filter", "user"]), [whole[0], whole[4], whole[6]]);
    assert_eq!(tree(&["--filter", "labelled"]), ["  [dead end] assistant: b"]);
    assert_eq!(tree(&["--search", "TRY second"]), ["* user: second try"]);
    assert_eq!(tree(&["--filter", "all"]).len(), stored(&frontend.path).len() - 1);
    world.ctl(&["session", "label", ".", "dead end"]);
    assert_eq!(tree(&["--filter", "labelled"]), [""; 0]);
}

#[test]
fn going_to_a_prompt_hands_it_back_and_going_elsewhere_continues_after_it() {
    let Ran { mut frontend, daemon, world, .. } = branched();
    assert_eq!(world.model.transcript(3)[3..], ["assistant: a", "user: second try"]);
    let (moved, events) =
        frontend.operate("session/goto", json!({ "entry": frontend.entry("go") }));
    assert_eq!(
        (&moved["text"], &of_type(&events, "branch_changed")[0]["leafId"]),
        (&json!("go"), &moved["entryId"])
    );
    let (moved, _) = frontend.operate("session/goto", json!({ "entry": frontend.entry("b") }));
    let leaf = moved["leafId"].as_str().unwrap();
    assert_eq!(moved, json!({ "entryId": frontend.entry("b"), "leafId": leaf }));
    assert_eq!(frontend.refused("session/goto", json!({ "entry": "nope" })).0, "not_found");

    // The move alone, with nothing after it, survives.
    daemon.crash();
    world.model.push(texts(&["d"]));
    world.ctl(&["run", "-c", "third"]);
    assert_eq!(world.model.transcript(4)[4..], ["user: first try", "assistant: b", "user: third"]);
}

#[test]
fn a_branch_that_is_left_can_be_summarised_and_a_failed_summary_moves_nothing() {
    let Ran { mut frontend, daemon: _daemon, world, .. } = branched();
    world.model.push([
        Reply::status(401, "no", &[]),
        Reply::text("Tried it twice."),
        Reply::text("d"),
    ]);
    let params = json!({ "entry": frontend.entry("b"), "instructions": "say why it failed" });
    let before = stored(&frontend.path);
    assert_has(&frontend.refused("session/goto", params.clone()).1, &["HTTP 401"]);
    assert_eq!(stored(&frontend.path), before);

    let (_, events) = frontend.operate("session/goto", params);
    let request = world.model.summary_request(5);
    assert_has(&request, &["[User] second try\n\n[Assistant] c", "say why it failed"]);
    assert!(!request.contains("first try") && !request.contains("echo out"));
    let entry = &of_type(&events, "entry")[0]["entry"];
    assert_eq!(
        (&entry["type"], text(&entry["parentId"]), &entry["fromId"]),
        (&json!("branch_summary"), frontend.entry("b"), &before.last().unwrap()["id"])
    );
    frontend.run("third");
    assert_has(&world.model.transcript(6)[6], &["<summary>\nTried it twice.\n</summary>"]);
}

#[test]
fn the_users_commands_are_shown_to_the_model_or_kept_from_it() {
    let world = World::new(texts(&["a", "b"]));
    world.ctl(&["run", "go"]);
    let shown = world.ctl(&["session", "shell", ".", "echo seen; exit 3"]);
    assert_eq!((shown.code, shown.stdout.as_str()), (Some(1), "seen\n"));
    let mut attach =
        Process::spawn(world.agentctl(&["attach"]).stdin(std::process::Stdio::piped()));
    attach.feed("!!echo un''seen\n");
    attach.wait_for("│ unseen");
    attach.feed("next\n");
    assert_eq!(
        world.model.transcript(1)[2..],
        ["user: I ran `echo seen; exit 3`:\n```\nseen\n```\nIt exited with 3.", "user: next"]
    );
}

#[test]
fn a_command_that_ends_in_mid_turn_waits_for_the_turns_results() {
    let world =
        World::new([Reply::bash("until [ -e go ]; do sleep 0.01; done"), Reply::text("done")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("tool_start");
    assert_eq!(frontend.call("session/shell", json!({ "command": "echo mine" }))["held"], true);
    write(world.project.join("go"), "");
    frontend.next("run_end");
    let roles: Vec<_> = stored(&frontend.path)
        .iter()
        .filter_map(|e| e["message"]["role"].as_str().map(String::from))
        .collect();
    assert_eq!(roles, ["system", "user", "assistant", "toolResult", "bashExecution", "assistant"]);

    let id = frontend.send("session/shell", json!({ "command": "echo up; sleep 300" }));
    frontend.next("tool_output");
    frontend.call("session/abort", json!({}));
    assert_eq!(frontend.response(id)["result"]["execution"]["cancelled"], true);
}

#[test]
fn old_versions_are_read_as_they_are_and_migrated_with_the_original_kept() {
    for version in [1, 2] {
        let world = World::new(texts(&["ok"]));
        let path = adopt(&world, &format!("session-v{version}.jsonl"));
        let (original, name) = (fs::read(&path).unwrap(), path.to_str().unwrap());
        let look = |what| world.ctl(&["session", what, "--standalone", "--json", name]).stdout;
        let (context, tree) = (look("context"), look("tree"));
        let roles = serde_json::from_str::<Vec<Value>>(&context)
            .unwrap()
            .into_iter()
            .map(|m| text(&m["role"]));
        assert_eq!(roles.collect::<Vec<_>>(), ["compactionSummary", "user", "assistant", "custom"]);
        assert_eq!(fs::read(&path).unwrap(), original);

        world.ctl(&["session", "rename", "--standalone", name, "old"]);
        assert_eq!(
            (look("context"), look("tree"), &stored(&path)[0]["version"]),
            (context, tree, &json!(3))
        );
        assert_eq!(fs::read(format!("{name}.v{version}.bak")).unwrap(), original);
        assert_one_chain(&stored(&path));
        world.ctl(&["run", "--standalone", "--session", name, "go"]);
        assert_eq!(
            world.model.transcript(0)[1..],
            ["user: kept", "assistant: answer", "user: from a hook", "user: go"]
        );
    }
}

#[test]
fn another_programs_append_or_rewrite_is_noticed_and_continued_from() {
    let Ran { mut frontend, daemon: _daemon, world, .. } =
        World::new(texts(&["a", "b", "c"])).run();
    let mut theirs = said("user", "from elsewhere");
    agentd_protocol::json::merge(
        &mut theirs,
        json!({ "id": "theirs", "parentId": frontend.entry("a") }),
    );
    writeln!(fs::File::options().append(true).open(&frontend.path).unwrap(), "{theirs}").unwrap();
    let events = frontend.run("two");
    assert_has(&events[0]["message"], &["another program"]);
    assert_eq!(events[1], json!({ "type": "branch_changed", "leafId": "theirs" }));

    let edited = world.root.join("edited");
    write(
        edited.clone(),
        fs::read_to_string(&frontend.path).unwrap().replace("elsewhere", "an editor"),
    );
    fs::rename(edited, &frontend.path).unwrap();
    frontend.run("three");
    assert_eq!(
        world.model.transcript(2)[2..],
        ["user: from an editor", "user: two", "assistant: b", "user: three"]
    );
    assert_one_chain(&stored(&frontend.path));

    fs::remove_file(&frontend.path).unwrap();
    assert_has(
        &frontend.refused("session/prompt", json!({ "text": "four" })).1,
        &["moved or deleted"],
    );
}

#[test]
fn a_run_keeps_its_branch_and_says_so_when_another_program_appends_meanwhile() {
    let append = r#"echo '{"type":"custom","customType":"x","id":"theirs","parentId":null}' >> "$AGENTD_HOME"/sessions/*/*.jsonl"#;
    let world =
        World::new([Reply::bash("bash append"), Reply::text("done")]).file("append", append);
    let ran = world.settings(json!({ "sandbox": { "default": "off" } })).run();
    assert_has(&of_type(&ran.events, "notice")[0]["message"], &["now another branch"]);
    assert_eq!(ran.world.model.transcript(1), ["user: go", "assistant:", "tool: (no output)"]);
}

#[test]
fn a_chain_of_150_000_entries_loads_pages_and_is_found_by_its_header() {
    let world = World::new([]).settings(json!({ "compaction": { "enabled": false } }));
    let filler = (0..149_998).map(|_| json!({ "type": "custom", "customType": "x" }));
    craft(
        &world,
        [said("user", "first")].into_iter().chain(filler).chain([said("assistant", "last")]),
    );
    // Reading this one to its end would take a terabyte.
    let endless = world.home.join("sessions/any/endless.jsonl");
    write(endless.clone(), "{\"type\":\"session\",\"version\":3,\"id\":\"other\"}\n");
    fs::File::options().write(true).open(endless).unwrap().set_len(1 << 40).unwrap();

    let daemon = world.serve();
    let mut frontend = world.connect();
    assert_eq!(frontend.open("craft")["hasOlder"], true);
    assert_eq!(
        frontend.call("session/context", json!({}))["messages"].as_array().unwrap().len(),
        2
    );
    let page = frontend.call("session/tree", json!({ "filter": "all", "cursor": "149999" }));
    assert_eq!((&page["nodes"][0]["preview"], &page["nextCursor"]), (&json!("last"), &Value::Null));
    daemon.signal(Signal::TERM);
    assert_eq!(daemon.finish().code, Some(0));
}

#[test]
fn a_cycle_in_a_damaged_file_is_walked_once() {
    let world = World::new([]);
    let mut first = said("user", "a");
    first["parentId"] = "e1".into();
    let path = craft(&world, [first, said("assistant", "b")]);
    let context = world.ctl(&["session", "context", "--standalone", path.to_str().unwrap()]).stdout;
    assert_eq!(serde_json::from_str::<Vec<Value>>(&context).unwrap().len(), 2);
}
