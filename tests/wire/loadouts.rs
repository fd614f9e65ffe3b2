//! Groups of tools: what they cost, who switches them on, and how long that holds.

use crate::support::*;

const USUAL: [&str; 5] = ["read", "bash", "edit", "write", "enable_tools"];

fn extra(world: &World, request: usize) -> Vec<String> {
    world.model.tools(request).into_iter().filter(|name| !USUAL.contains(&&**name)).collect()
}

#[test]
fn the_first_request_is_under_1000_tokens_with_every_group_one_call_away() {
    let groups = ["search", "git", "tests", "data", "background", "memory", "subagents"];
    let world = World::new([
        Reply::calls(&[("enable_tools", json!({ "groups": groups }))]),
        Reply::text("done"),
    ]);
    let _daemon = world.serve();
    world.session_with(json!({ "interactive": true })).run("go");
    let (first, second) = (world.model.body(0), world.model.body(1));
    let tokens =
        (text(&first["messages"][0]["content"]).len() + first["tools"].to_string().len()) / 4;
    assert!(tokens < 1000, "{tokens}");
    assert_eq!(
        extra(&world, 1).join(" "),
        "ask_user search_files search_content git run_tests data_query background background_task background_input search_memory remember subagent"
    );
    assert_eq!(second["tools"].as_array().unwrap()[..6], first["tools"].as_array().unwrap()[..]);
    assert_eq!(second["messages"][0], first["messages"][0]);
}

#[test]
fn enabling_is_a_diff_that_holds_on_its_branch_and_after_a_restart() {
    let status = Reply::calls(&[("git", json!({ "action": "status" }))]);
    let world = World::new([
        Reply::text("first"),
        status,
        Reply::enable("gitt"),
        Reply::enable("git"),
        Reply::text("second"),
    ]);
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.run("one");
    let events = frontend.run("two");
    assert_has(
        &results(&events)[0].0,
        &[r#"git is not active. Call enable_tools with groups ["git"]"#],
    );
    assert_has(&results(&events)[1].0, &["no such group", "\"git\""]);
    let diff = messages(&events, "system")[0];
    assert_eq!(
        (&diff["toolsAdded"][0]["name"], diff["toolsAdded"].get(1), diff.get("toolsRemoved")),
        (&json!("git"), None, None)
    );
    daemon.crash();

    world.model.push(texts(&["third", "other"]));
    world.ctl_with(&[], &["run", "-c", "three"]);
    world.ctl_with(&[], &["session", "goto", ".", &frontend.entry("first")]);
    world.ctl_with(&[], &["run", "-c", "elsewhere"]);
    assert_eq!((extra(&world, 5), extra(&world, 6)), (vec!["git".into()], vec![]));
}

#[test]
fn the_user_switches_groups_on_and_off_and_pis_names_select_ours() {
    let world =
        World::new([Reply::text("a"), Reply::enable("git"), Reply::text("b"), Reply::text("c")]);
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "tools": ["+git"] }));
    assert_has(&frontend.run("/tools data -git").pop().unwrap()["text"], &["on  data", "off git"]);
    assert_has(
        &frontend.refused("session/prompt", json!({ "text": "/tools nope" })).1,
        &["no tool or group"],
    );
    for prompt in ["one", "two", "three"] {
        frontend.run(prompt);
    }
    assert_eq!(
        [extra(&world, 0).join(" "), extra(&world, 3).join(" ")],
        ["data_query", "data_query git"]
    );

    let world =
        World::new(texts(&["a", "b"])).settings(json!({ "defaultTools": ["read", "grep"] }));
    world.ctl_with(&[], &["run", "go"]);
    world.ctl_with(&[], &["run", "--tools", "find,ls", "go"]);
    assert_eq!(
        [world.model.tools(0).join(" "), world.model.tools(1).join(" ")],
        ["read search_content", "search_files"]
    );
}

#[test]
fn no_group_is_a_way_round_the_limits_on_bash() {
    let start = || Reply::calls(&[("background", json!({ "command": "touch a" }))]);
    let world = World::new([Reply::enable("background"), start(), Reply::text("a")]);
    world.ctl_with(&[], &["run", "--tools", "-bash", "go"]);
    assert!(!world.model.request(0).body.contains("background"));
    for rule in ["bash", "bash(touch)"] {
        let world = World::new([start(), Reply::text("a")])
            .settings(json!({ "permissions": { "deny": [rule] } }));
        world.ctl_with(&[], &["run", "--tools", "+background", "go"]);
        assert_has(&world.model.transcript(1)[2], &["forbidden", rule]);
    }
    assert!(!world.has("a"));
}

#[test]
fn where_the_api_allows_it_a_late_tool_is_declared_in_place_and_the_prefix_stays() {
    for (api, flag, list, late) in [
        (
            "anthropic-messages",
            "supportsMidConvoToolChanges",
            "messages",
            "/content/0/tool/definition/name",
        ),
        ("openai-responses", "supportsAdditionalTools", "input", "/tools/0/name"),
    ] {
        let world = World::new([Reply::enable("git"), Reply::text("a")]);
        world.ctl_with(&[], &["run", "go"]);
        let world = world.speaking(api, json!({ "compat": { flag: true } }));
        world.ctl_with(&[], &["run", "-c", "again"]);
        world.ctl_with(&[], &["run", "fresh"]);
        let (grown, fresh) = (world.model.body(2), world.model.body(3));
        assert_eq!(grown["tools"], fresh["tools"]);
        let items = grown[list].as_array().unwrap();
        let at = items
            .iter()
            .position(|item| item.pointer(late).is_some_and(|name| name == "git"))
            .unwrap();
        assert_has(&items[at - 1].to_string(), &["You now have git"]);
        assert_eq!(items[at + 1]["role"], "assistant");
    }
}

#[test]
fn taking_bash_away_takes_the_groups_that_run_commands_along() {
    let world = World::new(texts(&["a", "b"]));
    world.ctl_with(&[], &["run", "--tools", "+background,+tests,+git", "go"]);
    world.ctl_with(&[], &["run", "-c", "--tools", "-bash", "go"]);
    assert_eq!(extra(&world, 1), ["git"]);
}
