//! Slash commands: prompt templates, and the built-in ones.

use std::process::Stdio;

use crate::support::*;

#[test]
fn a_template_takes_its_arguments_in_one_pass() {
    let cases = [
        ("$1|$2|$3", "a 'b c'", "a|b c|"),
        ("$@ / $ARGUMENTS", "\"x  y\"  z", "x  y z / x  y z"),
        ("$1 $2", "don't 'open", "don't 'open"),
        ("${1:-one} ${2:-two} ${@:-all}", "a", "a two a"),
        ("${@:-all} ${ARGUMENTS:-x}", "", "all x"),
        ("${@:2} | ${@:2:1} | ${@:9}.", "a b c", "b c | b | ."),
        ("$1 $2", "$2 $@", "$2 $@"),
        ("$HOME ${x} $ ${ $0 $1", "é", "$HOME ${x} $ ${ $0 é"),
        ("Under $5.00:", "the bug", "Under .00:\n\nthe bug"),
        (r"\$5.00 \$HOME $1", "a", r"$5.00 \$HOME a"),
        ("No placeholder.", "kept  too", "No placeholder.\n\nkept  too"),
    ];
    let world = World::new(cases.map(|_| Reply::text("ok")));
    let _daemon = world.serve();
    let mut frontend = world.session();
    for (template, arguments, expected) in cases {
        write(world.home.join("prompts/t.md"), format!("---\ndescription: d\n---\n{template}\n"));
        let typed = format!("/t {arguments}");
        let events = frontend.run(&typed);
        let prompt = messages(&events, "user")[0];
        assert_eq!(
            (&prompt["content"][0]["text"], &prompt["command"]),
            (&json!(expected), &json!(typed))
        );
    }
}

#[test]
fn piped_text_goes_ahead_of_a_command_and_is_never_one_itself() {
    let world = World::new(texts(&["a", "b"])).home_file("prompts/review.md", "Review for $1.");
    for arguments in [&["run", "/review", "speed"][..], &["run"]] {
        let mut run = Process::spawn(world.agentctl(arguments).stdin(Stdio::piped()));
        run.feed("/model nope\n");
        assert_eq!(run.finish().code, Some(0));
    }
    assert_eq!(
        [world.model.transcript(0), world.model.transcript(1)],
        [["user: /model nope\n\nReview for speed."], ["user: /model nope"]]
    );
}

#[test]
fn a_misspelt_or_broken_command_is_refused_and_a_path_is_plain_text() {
    let world = World::new(texts(&["a", "b", "c"]))
        .home_file("prompts/review.md", "x")
        .home_file("prompts/broken.md", "---\ndescription: x\n");
    let _daemon = world.serve();
    let mut frontend = world.session();
    assert_has(
        &frontend.refused("session/prompt", json!({ "text": "/reveiw it" })).1,
        &["Did you mean /review?"],
    );
    assert_has(
        &frontend.refused("session/prompt", json!({ "text": "/broken" })).1,
        &["broken.md:1", "no closing"],
    );
    assert_has(
        &frontend.refused("session/prompt", json!({ "text": "/thinking hard" })).1,
        &["xhigh"],
    );
    for plain in ["/usr/bin/env is odd", "/tmp is full", " /login fails"] {
        assert_eq!(messages(&frontend.run(plain), "user")[0]["content"][0]["text"], plain);
    }
}

#[test]
fn every_frontend_is_given_the_same_list_and_a_built_in_command_is_a_run_with_no_turns() {
    let world = World::new([Reply::text("the summary")])
        .settings(json!({ "compaction": { "keepRecentTokens": 1 } }))
        .home_file("prompts/fix.md", "---\nargument-hint: [file] [why]\n---\nFix it well.")
        .home_file("prompts/model.md", "never used");
    let _daemon = world.serve();
    let mut frontend = world.connect();
    frontend.open(
        craft(
            &world,
            [said("user", "a"), said("assistant", "b"), said("user", "c"), said("assistant", "d")],
        )
        .to_str(),
    );
    let listed = frontend.call("commands/list", json!({}))["commands"].as_array().unwrap().clone();
    let names: Vec<_> = listed.iter().map(|command| text(&command["name"])).collect();
    assert_eq!(
        names,
        [
            "help", "model", "thinking", "profile", "mode", "tools", "verify", "compact", "name",
            "reload", "undo", "redo", "diff", "review", "label", "queue", "session", "fix"
        ]
    );
    assert_eq!(
        (&listed[17]["argumentHint"], &listed[17]["description"]),
        (&json!("[file] [why]"), &json!("Fix it well."))
    );
    assert_has(&world.ctl(&["run", "/help"]).stdout, &["/fix [file]", "/compact"]);

    let mut answer = |command: &str| {
        let end = frontend.run(command).pop().unwrap();
        assert_eq!((&end["outcome"], &end["turns"]), (&json!("done"), &json!(0)));
        text(&end["text"])
    };
    assert_eq!(
        answer("/model other"),
        "model mock/other, thinking off, mode default, sandbox workspace"
    );
    assert_has(&answer("/reload"), &["/model is shadowed by the built-in command"]);
    answer("/name the name");
    answer("/compact keep the port");
    assert_has(&world.model.summary_request(0), &["keep the port"]);
    assert_eq!(world.report(&["session", "stats", "the name"])["compactions"], 1);
}

#[test]
fn any_frontend_can_show_label_undo_and_redo_a_sessions_work() {
    let world =
        World::new([Reply::write("a.txt", "new\n"), Reply::text("done")]).file("a.txt", "old\n");
    let _daemon = world.serve();
    let mut frontend = world.session();
    let mut end = |command: &str| frontend.run(command).pop().unwrap();
    assert_has(&end("/undo")["error"], &["nothing to undo"]);
    assert_eq!(end("/diff")["text"], "the session has changed no files");
    end("change it");
    assert_has(&text(&end("/diff")["text"]), &["-old\n+new\n"]);
    assert_has(&end("/session")["text"], &["1 prompts · 2 replies · 1 tool calls"]);
    assert_eq!(end("/queue")["text"], "nothing is queued");
    end("/label good");
    assert_has(&end("/undo")["text"], &["written  a.txt", "taken back: change it"]);
    assert_eq!(world.read("a.txt"), "old\n");
    assert_eq!(end("/redo")["outcome"], "done");
    assert_eq!(world.read("a.txt"), "new\n");
    assert_eq!(
        frontend.call("session/goto", json!({ "entry": "good" }))["entryId"],
        frontend.entry("done")
    );
    assert_has(
        &frontend.refused("session/prompt", json!({ "text": "/undo all" })).1,
        &["only --force"],
    );
}

#[test]
fn beside_a_run_a_command_that_reads_is_answered_and_one_that_moves_is_refused() {
    let (held, gate) = Reply::stream().say("a").gate();
    let world =
        World::new([held.finish("stop"), Reply::text("b")]).home_file("prompts/fix.md", "Fix $1.");
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.prompt("/fix it");
    assert_has(&frontend.refused("session/prompt", json!({ "text": "/fxi it" })).1, &["/fix?"]);
    assert_eq!(frontend.prompt("/queue")["output"], "queued: /fix it");
    let stats = json!({ "promptId": frontend.prompt("/session")["promptId"] });
    assert_has(&frontend.call("prompt/wait", stats)["text"], &["1 prompts"]);
    assert_eq!(frontend.refused("session/prompt", json!({ "text": "/undo" })).0, "busy");
    drop(gate);
    frontend.until("run_end");
    assert_eq!(world.model.transcript(1), ["user: go", "assistant: a", "user: Fix it."]);
}
