//! What a frontend lends to a session: tools, an editor's buffers, and configuration.

use crate::support::*;

fn weather() -> Value {
    let parameters = json!({ "type": "object", "properties": { "city": { "type": "string" } }, "required": ["city"] });
    json!({ "name": "weather", "description": "Today's", "parameters": parameters })
}

fn forecast() -> Reply {
    Reply::calls(&[("weather", json!({ "city": "Oslo" }))])
}

fn lender(world: &World, frontend: &Frontend, tool: Value) -> Frontend {
    let mut lender = world.connect();
    lender.id.clone_from(&frontend.id);
    lender.call("tools/register", json!({ "tools": [tool] }));
    lender
}

fn edit(old: &str, new: &str) -> Reply {
    Reply::calls(&[("edit", json!({ "path": "a", "edits": [{ "oldText": old, "newText": new }] }))])
}

fn editor(world: &World, buffers: &str) -> Frontend {
    let mut editor = world.session();
    editor.attach(&editor.id.clone(), json!({ "buffers": buffers }));
    editor
}

#[test]
fn a_frontends_tool_is_offered_checked_and_called_with_no_dialog() {
    let wrong = Reply::calls(&[("weather", json!({ "city": [7] }))]);
    let world = World::new([wrong, forecast(), forecast(), forecast(), Reply::text("done")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.call("tools/register", json!({ "tools": [weather()] }));
    frontend.prompt("go");
    let call = frontend.serve("tool/call", json!({ "text": "rain", "details": { "mm": 3 } }));
    assert_eq!(
        call,
        json!({ "sessionId": frontend.id, "callId": "c0", "name": "weather", "arguments": { "city": "Oslo" } })
    );
    frontend.fail("tool/call", "no data");
    frontend.serve("tool/call", json!({ "text": "x\n".repeat(5000) }));
    let events = frontend.until("run_end");
    let results = results(&events);
    assert_has(&results[0].0, &["Wrong arguments for weather", "/city", "want string"]);
    assert_eq!(results[1..3], [("rain".into(), false), ("no data".into(), true)]);
    assert_has(&results[3].0, &["Cut to the first", "All of it is in"]);
    assert_eq!(messages(&events, "toolResult")[1]["details"], json!({ "mm": 3 }));
    assert_eq!(
        world.model.body(0)["tools"].as_array().unwrap().last().unwrap()["function"],
        weather()
    );
}

#[test]
fn a_call_fails_once_when_its_frontend_vanishes_and_the_run_goes_on_without_the_tool() {
    let world = World::new([forecast(), forecast(), Reply::text("done")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    let mut lender = lender(&world, &frontend, weather());
    frontend.prompt("go");
    lender.take(|message| message["method"] == "tool/call");
    drop(lender);
    let events = frontend.until("run_end");
    assert_has(&results(&events)[0].0, &["left during this call", "outcome is unknown"]);
    assert!(results(&events).iter().all(|(text, is_error)| *is_error && text.contains("left")));
    assert_eq!(events.last().unwrap()["outcome"], "done");
    world.model.push([Reply::text("again")]);
    frontend.run("more");
    assert!(!world.model.tools(3).contains(&"weather".into()));
}

#[test]
fn a_timeout_and_an_abort_each_cancel_the_call() {
    let world = World::new([forecast(), Reply::text("done"), forecast()]);
    let _daemon = world.serve();
    let (mut frontend, mut hasty) = (world.session(), weather());
    hasty["timeoutMs"] = 20.into();
    let mut lender = lender(&world, &frontend, hasty);
    assert_has(&results(&frontend.run("go"))[0].0, &["time limit of 20ms"]);
    lender.call("tools/register", json!({ "tools": [weather()] }));
    frontend.prompt("again");
    let kinds = [(); 3].map(|()| lender.message()["method"].take());
    assert_eq!(kinds, ["tool/call", "tool/cancel", "tool/call"]);
    frontend.call("session/abort", json!({}));
    assert_eq!(lender.message()["params"], json!({ "sessionId": frontend.id, "callId": "c0" }));
    assert_eq!(frontend.next("run_end")["outcome"], "aborted");
}

#[test]
fn rules_and_modes_hold_for_a_frontends_tools_and_such_a_rule_stops_no_other_session() {
    let world =
        World::new([forecast(), Reply::text("done"), Reply::text("plan"), Reply::text("hi")]);
    let world = world.settings(json!({ "permissions": { "ask": ["weather"] } }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.call(
        "tools/register",
        json!({ "tools": [weather(), { "name": "clock", "description": "", "readOnly": true }] }),
    );
    frontend.prompt("go");
    assert_has(&frontend.choose("deny")["title"], &["Allow weather?"]);
    assert_eq!(notices(&frontend.until("run_end")), [] as [String; 0]);
    frontend.call("session/configure", json!({ "mode": "teacher" }));
    frontend.run("teach");
    assert_eq!(
        ["clock", "weather"].map(|tool| world.model.tools(2).contains(&tool.into())),
        [true, false]
    );
    let events = world.session().run("hi");
    assert_has(&notices(&events)[0], &["\"weather\" names no tool"]);
    assert_eq!(events.last().unwrap()["outcome"], "done");
}

#[test]
fn tools_that_could_not_work_are_refused_and_the_earlier_ones_stay() {
    let world = World::new([Reply::text("hi")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.call("tools/register", json!({ "tools": [weather()] }));
    let tool = |name: &str, parameters| json!({ "name": name, "description": "", "parameters": parameters });
    let elsewhere = format!("file://{}/models.json", world.home.display());
    for (tools, said) in [
        (json!([tool("bash", json!({}))]), "taken"),
        (json!([tool("mcp__s__x", json!({}))]), "taken"),
        (json!([weather(), weather()]), "taken"),
        (json!([tool("two words", json!({}))]), "letters"),
        (json!([tool("x", json!({ "type": "string" }))]), "`object`"),
        (json!([tool("x", json!({ "required": 1 }))]), "cannot be used"),
        (json!([tool("x", json!({ "$ref": elsewhere }))]), "nothing is fetched"),
        ((0..129).map(|number| tool(&format!("t{number}"), json!({}))).collect(), "at most 128"),
    ] {
        assert_has(&frontend.refused("tools/register", json!({ "tools": tools })).1, &[said]);
    }
    frontend.run("hi");
    assert_eq!(world.model.tools(0).last().unwrap(), "weather");
}

#[test]
fn unsaved_text_is_read_and_edited_and_reaches_the_disk_in_the_files_own_form() {
    let read = Reply::calls(&[("read", json!({ "path": "a" }))]);
    let world =
        World::new([read, edit("one", "ONE"), Reply::text("done")]).file("a", "\u{feff}one\r\n");
    let _daemon = world.serve();
    let mut editor = editor(&world, "readWrite");
    editor.prompt("go");
    let asked = [(); 2].map(|()| editor.serve("buffer/read", json!({ "text": "one\nunsaved\n" })));
    assert_eq!(asked[0]["path"], json!(world.project.join("a")));
    let change = editor.serve("buffer/write", json!({}));
    assert_has(&results(&editor.until("run_end"))[0].0, &["unsaved"]);
    assert_eq!([text(&change["text"]), world.read("a")], ["\u{feff}ONE\r\nunsaved\r\n"; 2]);
}

#[test]
fn what_the_editor_saves_stands_and_what_it_refuses_is_not_written() {
    let world = World::new([edit("one", "two"), edit("two", "three"), Reply::text("done")])
        .file("a", "one\n");
    let _daemon = world.serve();
    let mut editor = editor(&world, "readWrite");
    editor.prompt("go");
    editor.serve("buffer/read", json!({ "text": "one\n" }));
    let request = editor.take(|message| message["method"] == "buffer/write");
    write(world.project.join("a"), "two // formatted\n");
    editor.respond(&request, json!({}));
    editor.serve("buffer/read", json!({ "text": "two // formatted\ntyped\n" }));
    editor.fail("buffer/write", "rejected");
    assert_eq!(
        results(&editor.until("run_end"))[1],
        ("a: the editor refused the change: rejected".into(), true)
    );
    assert_eq!(world.read("a"), "two // formatted\n");
}

#[test]
fn a_buffer_that_missed_a_commands_change_or_cannot_be_read_is_left_alone() {
    let script = [
        Reply::bash("sleep 0.02; echo added >> a"),
        edit("one", "two"),
        edit("two", "three"),
        Reply::text("done"),
    ];
    let world = World::new(script).file("a", "one\n");
    let _daemon = world.serve();
    let mut editor = editor(&world, "readWrite");
    editor.prompt("go");
    editor.serve("buffer/read", json!({ "text": "one" }));
    editor.fail("buffer/read", "busy");
    editor.until("run_end");
    editor.assert_quiet();
    assert_eq!(world.read("a"), "three\nadded\n");
}

#[test]
fn a_write_needs_the_unsaved_text_read_first_and_outlasts_an_autosave_of_it() {
    let read = Reply::calls(&[("read", json!({ "path": "a" }))]);
    let world = World::new([
        Reply::write("a", "new\n"),
        read,
        Reply::write("a", "new\n"),
        Reply::text("done"),
    ])
    .file("a", "one\n");
    let _daemon = world.serve();
    let (mut editor, mut later) = (editor(&world, "readWrite"), world.connect());
    later.attach(&editor.id, json!({ "buffers": "readWrite" }));
    editor.prompt("go");
    for _ in 0..3 {
        editor.serve("buffer/read", json!({ "text": "one\ntyped\n" }));
    }
    let request = editor.take(|message| message["method"] == "buffer/write");
    write(world.project.join("a"), "one\ntyped\n");
    editor.respond(&request, json!({}));
    assert_has(
        &results(&editor.until("run_end"))[0].0,
        &["unsaved changes that you have not seen"],
    );
    assert_eq!(world.read("a"), "new\n");
}

#[test]
fn a_schema_that_takes_endless_time_or_stack_harms_nothing() {
    let chain = |length: usize, copies: usize| {
        let link = |at: usize| {
            (
                format!("d{at}"),
                json!({ "allOf": vec![json!({ "$ref": format!("#/$defs/d{}", at + 1) }); copies] }),
            )
        };
        let links: Value =
            (0..length).map(link).chain([(format!("d{length}"), json!({}))]).collect();
        json!({ "$defs": links, "$ref": "#/$defs/d0" })
    };
    let world = World::new([Reply::text("{}"), forecast()]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.call("session/prompt", json!({ "text": "go", "outputSchema": chain(300, 1) }));
    assert_eq!(frontend.next("run_end")["output"], json!({}));
    frontend.call(
        "tools/register",
        json!({ "tools": [{ "name": "weather", "description": "", "parameters": chain(60, 2) }] }),
    );
    frontend.prompt("go");
    frontend.until("tool_start");
    frontend.call("session/abort", json!({}));
    assert_has(&results(&frontend.until("run_end"))[0].0, &["did not run"]);
}

#[test]
fn the_disk_is_used_for_what_is_not_the_projects_text_and_once_the_editor_has_left() {
    let reads = ["../outside", "latin", "a.png"].map(|path| ("read", json!({ "path": path })));
    let world = World::new([Reply::calls(&reads), edit("one", "two"), Reply::text("done")]);
    let world = world
        .file("a", "one\n")
        .file("../outside", "x")
        .file("latin", b"caf\xe9")
        .file("a.png", png(2, 2));
    let _daemon = world.serve();
    let (mut editor, mut watcher) = (editor(&world, "readWrite"), world.connect());
    watcher.attach(&editor.id, json!({}));
    watcher.prompt("go");
    assert_eq!(
        editor.serve("buffer/read", json!({ "text": "one\nunsaved\n" }))["path"],
        json!(world.project.join("a"))
    );
    editor.take(|message| message["method"] == "buffer/write");
    drop(editor);
    assert!(results(&watcher.until("run_end")).iter().all(|(_, is_error)| !is_error));
    assert_eq!(world.read("a"), "two\nunsaved\n");
}

#[test]
fn a_write_records_what_it_replaced_unless_that_was_secret() {
    let world = World::new([
        Reply::write("a", "new\n"),
        Reply::write(".env", "A=2\n"),
        Reply::text("done"),
    ]);
    let world = world.file("a", "old\n").file(".env", "A=hidden\n");
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.call("session/prompt", json!({ "text": "go", "onAsk": "allow" }));
    let events = frontend.until("run_end");
    assert_has(&messages(&events, "toolResult")[0]["details"]["patch"], &["-old\n+new"]);
    assert_eq!(world.read(".env"), "A=2\n");
    assert!(!json!(events).to_string().contains("hidden"));
}

#[test]
fn overrides_hold_for_one_session_are_never_stored_and_refuse_a_slip() {
    let skill = |name: &str| format!("---\nname: {name}\ndescription: About {name}\n---\nDo it.");
    let world =
        World::new([Reply::bash("echo sk-for-this-session"), Reply::text("a"), Reply::text("b")]);
    let world = world
        .file("AGENTS.md", "House rules")
        .home_file("skills/usual/SKILL.md", skill("usual"))
        .file("own/SKILL.md", skill("own"));
    let _daemon = world.serve();
    let overrides = json!({
        "settings": { "skills": ["own"] }, "keys": { "mock": "sk-for-this-session" },
        "systemPrompt": "You are terse.", "without": ["skills", "contextFiles"],
    });
    let mut frontend = world.session_with(json!({ "overrides": overrides }));
    assert!(results(&frontend.run("go"))[0].0.starts_with("[redacted]\n"));
    world.session().run("go");
    let has = |request, words| text(&world.model.messages(request)[0]["content"]).contains(words);
    let words = ["You are terse.", "About own", "About usual", "House rules"];
    assert_eq!(
        [0, 2].map(|request| words.map(|words| has(request, words))),
        [[true, true, false, false], [false, false, true, true]]
    );
    assert_eq!(world.model.request(0).headers["authorization"], "Bearer sk-for-this-session");
    assert!(!world.model.request(2).headers.contains_key("authorization"));
    for (overrides, said) in [
        (json!({ "settings": { "retyr": {} } }), "did you mean `retry`"),
        (json!({ "settings": { "retry": { "enabled": 1 } } }), "settings.retry.enabled"),
        (json!({ "mcpServers": { "s": {} } }), "mcpServers.s"),
        (json!({ "setings": {} }), "unknown field"),
    ] {
        assert_has(
            &frontend.refused("session/configure", json!({ "overrides": overrides })).1,
            &[said],
        );
    }
}
