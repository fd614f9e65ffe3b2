//! The command line, as people and scripts use it.

use std::{fs, io::Write, process::Stdio};

use crate::support::*;

fn asking(script: impl IntoIterator<Item = Reply>) -> World {
    World::new(script).settings(json!({ "permissions": { "ask": ["bash"] } }))
}

fn lines(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn run_prints_the_final_text_alone_and_progress_beside_it() {
    let script = [
        Reply::status(503, "busy", &[]),
        Reply::bash("echo hi"),
        Reply::text("All done.").usage(90, 9),
    ];
    let world = World::new(script);
    let finished = world.ctl(&["run", "do", "it"]);
    assert_eq!((finished.code, finished.stdout.as_str()), (Some(0), "All done.\n"));
    assert_has(
        &finished.stderr,
        &["retrying 1/3", "● bash echo hi\n  │ hi\n", "90 tokens in", "cost unknown"],
    );
    assert_has(&world.ctl(&["session", "list"]).stdout, &["idle", "do it"]);
    // The shared daemon has let go of the file.
    world.model.push([Reply::text("again")]);
    assert_eq!(world.ctl(&["run", "--standalone", "-c", "more"]).stdout, "again\n");
}

#[test]
fn piped_input_files_and_images_join_the_prompt() {
    let world =
        World::new([Reply::text("ok")]).file("a b.txt", "\u{feff}text\r\n").file("shot", png(2, 2));
    let arguments = [
        "run",
        "--standalone",
        "--base-url",
        &world.model.url,
        "--model",
        "m",
        "@a b.txt",
        "@shot",
        "@you see?",
    ];
    let mut process = Process::spawn(world.agentctl(&arguments).stdin(Stdio::piped()));
    process.feed("piped\n");
    assert_eq!(process.finish().stdout, "ok\n");
    let content = &world.model.messages(0)[1]["content"];
    assert_eq!(content[0]["text"], "piped\n\n<file path=\"a b.txt\">\ntext\n</file>\n\n@you see?");
    assert_has(&content[1]["image_url"]["url"], &["data:image/png;base64,iVBOR"]);
}

#[test]
fn the_exit_status_says_how_the_run_ended() {
    for (script, arguments, code, stdout, stderr) in [
        (vec![Reply::status(401, "no", &[])], &["go"][..], 1, "", "HTTP 401"),
        (vec![], &[], 2, "", "no prompt"),
        (vec![], &["@missing.txt"], 2, "", "cannot read missing.txt"),
        (vec![], &["--tools", "nope", "go"], 2, "", "no tool or group \"nope\""),
        (vec![], &["--max-turns", "0", "go"], 2, "", "--max-turns"),
        (vec![], &["--on-ask", "wait", "go"], 2, "", "wait forever"),
        (
            vec![Reply::bash("true"), Reply::bash("true")],
            &["--max-turns", "2", "go"],
            3,
            "",
            "limit of 2",
        ),
        (
            vec![Reply::bash("true"), Reply::text("a")],
            &["--max-turns", "2", "go"],
            0,
            "a\n",
            "done",
        ),
        (
            ["ha", "l", "f"].map(|it| Reply::stream().say(it).finish("length")).into(),
            &["go"],
            3,
            "half\n",
            "cut off",
        ),
    ] {
        let finished = World::new(script).ctl(&[&["run", "--standalone"], arguments].concat());
        assert_eq!((finished.code, finished.stdout.as_str()), (Some(code), stdout), "{finished:?}");
        assert_has(&finished.stderr, &[stderr]);
    }
}

#[test]
fn run_with_no_model_says_how_to_set_one_and_stores_nothing() {
    let world = World::new([]);
    fs::remove_file(world.home.join("models.json")).unwrap();
    let finished = world.ctl(&["run", "go"]);
    assert_has(&finished.stderr, &["no model is configured", "--base-url", "models.json"]);
    assert_eq!((finished.code, world.home.join("sessions").exists()), (Some(1), false));
}

#[test]
fn an_interrupt_aborts_the_run_and_shows_what_was_queued() {
    let world = World::new([Reply::bash("sleep 300")]);
    let run = Process::spawn(&mut world.agentctl(&["run", "go"]));
    run.wait_for("● bash");
    let id = lines(&world.ctl(&["status", "--json"]).stdout)[0]["sessions"][0]["sessionId"].take();
    world.ctl(&[
        "call",
        "session/prompt",
        &json!({ "sessionId": id, "text": "and then" }).to_string(),
    ]);
    run.signal(Signal::INT);
    let finished = run.finish();
    assert_eq!(finished.code, Some(130));
    assert_has(&finished.stderr, &["not sent: and then", "aborted"]);
}

#[test]
fn with_no_terminal_dialogs_are_denied_unless_a_flag_allows_them() {
    for (arguments, ran) in [(&[][..], false), (&["--on-ask", "allow"], true)] {
        let world = asking([Reply::bash("touch ran"), Reply::text("done")]);
        let finished = world.ctl(&[&["run", "--standalone", "--json", "go"], arguments].concat());
        let end = lines(&finished.stdout).pop().unwrap()["event"].take();
        assert_eq!(
            (&end["type"], end["denied"].is_null(), world.has("ran")),
            (&json!("run_end"), ran, ran)
        );
    }
}

#[test]
fn attach_shows_the_same_events_steers_and_answers_a_waiting_run() {
    let world = asking([Reply::bash("echo ran"), Reply::text("done")]);
    let run = Process::spawn(&mut world.agentctl(&["run", "--json", "--on-ask", "wait", "go"]));
    run.wait_for("waiting for an answer");
    assert_has(&world.ctl(&["status"]).stdout, &["blocked", "Allow bash?"]);
    let mut attach = Process::spawn(world.agentctl(&["attach", "--json"]).stdin(Stdio::piped()));
    attach.wait_for("type a number");
    attach.feed("yes but use tabs\ny\n");
    let ran = lines(&run.finish().stdout);
    attach.wait_for("run_end");
    world.model.push([Reply::text("again")]);
    attach.feed("one more\n");
    attach.wait_for("again");
    attach.signal(Signal::INT);

    let watched = lines(&attach.finish().stdout);
    let later: Vec<_> =
        ran.into_iter().filter(|line| line["seq"].as_u64() > watched[0]["seq"].as_u64()).collect();
    assert_eq!(
        (&watched[0]["event"]["type"], &watched[1..=later.len()]),
        (&json!("snapshot"), &later[..])
    );
    assert_eq!(world.model.transcript(2)[2..], ["tool: ran", "assistant: done", "user: one more"]);
}

#[test]
fn a_person_answers_on_the_terminal_and_the_models_text_cannot_control_it() {
    let world = asking([Reply::bash("echo a #\r\x1b[2Kls"), Reply::text("\x1b]0;owned\x07done")]);
    let (run, mut keyboard) = on_terminal(world.agentctl(&["run", "--standalone", "go"]));
    run.wait_for("type a number");
    keyboard.write_all(b"n use printf\n").unwrap();
    let screen = run.finish().stdout;
    assert_has(&screen, &[r"echo a #\r\u{1b}[2Kls", r"\u{1b}]0;owned"]);
    assert!(!screen.contains("\x1b]") && screen.matches("owned").count() == 1, "{screen}");
    assert_has(&world.model.transcript(1)[2], &["refused", "use printf"]);
}

#[test]
fn a_killed_frontend_leaves_its_run_going_and_a_killed_daemon_is_reported() {
    let (held, gate) = Reply::stream().say("begun").gate();
    let world = World::new([held.finish("stop"), Reply::stream().say("second").forever(":\n")]);
    let daemon = world.serve();
    let run = Process::spawn(&mut world.agentctl(&["run", "--name", "job", "go"]));
    run.wait_for("begun");
    run.crash();
    let mut frontend = world.connect();
    frontend.open("job");
    drop(gate);
    assert_eq!(frontend.next("run_end")["outcome"], "done");

    let run = Process::spawn(&mut world.agentctl(&["run", "-c", "go"]));
    run.wait_for("second");
    daemon.crash();
    let finished = run.finish();
    assert_eq!(finished.code, Some(1));
    assert_has(&finished.stderr, &["the daemon is gone", &frontend.id]);
}

#[test]
fn the_demo_plays_a_script_when_there_is_no_model_and_reports_honestly() {
    let world = World::new([]);
    fs::remove_dir_all(&world.home).unwrap();
    let fixed = world.ctl(&["demo"]);
    assert_has(&fixed.stdout, &["SCRIPTED", "FAIL: ", "ok: ", "the test passes"]);
    assert_eq!(
        (fixed.code, fixed.stdout.matches("? Allow").count(), world.home.exists()),
        (Some(0), 1, false)
    );

    let (demo, mut keyboard) = on_terminal(world.agentctl(&["demo"]));
    demo.wait_for("type a number");
    keyboard.write_all(b"3\n").unwrap();
    let denied = demo.finish();
    assert!(denied.code == Some(1) && !denied.stdout.contains("passes"), "{denied:?}");
}

#[test]
fn the_demo_uses_a_configured_model_and_does_not_take_its_word() {
    let world = World::new([Reply::text("Fixed it.")]);
    let finished = world.ctl(&["demo"]);
    assert!(finished.code == Some(1) && !finished.stdout.contains("SCRIPTED"));
    assert_has(&finished.stdout, &["Fixed it.", "still fails"]);
}

#[test]
fn runs_that_share_a_session_each_answer_and_print_only_their_own_part() {
    let world = asking([
        Reply::bash("touch a"),
        Reply::text("for a"),
        Reply::bash("touch b"),
        Reply::text("for b"),
    ]);
    let first =
        Process::spawn(&mut world.agentctl(&["run", "--name", "s", "--on-ask", "wait", "a"]));
    first.wait_for("waiting for an answer");
    let second = Process::spawn(&mut world.agentctl(&["run", "-c", "b"]));
    second.wait_for("1 queued");
    let mut person = world.connect();
    person.open("s");
    let ask = person.asked();
    person.respond(&ask, json!({ "optionId": "allow" }));
    assert_eq!([first.finish().stdout, second.finish().stdout], ["for a\n", "for b\n"]);
    assert_eq!((world.has("a"), world.has("b")), (true, false));
}

#[test]
fn queued_runs_with_the_same_text_print_their_own_answers() {
    let (held, gate) = Reply::stream().say("begun").gate();
    let world = World::new([held.finish("stop"), Reply::text("one"), Reply::text("two")]);
    let opener = Process::spawn(&mut world.agentctl(&["run", "--name", "s", "go"]));
    opener.wait_for("begun");
    let first = Process::spawn(&mut world.agentctl(&["run", "-c", "continue"]));
    first.wait_for("1 queued");
    let second = Process::spawn(&mut world.agentctl(&["run", "-c", "continue"]));
    second.wait_for("2 queued");
    drop(gate);
    let printed = [opener, first, second].map(|run| run.finish().stdout);
    assert_eq!(printed, ["begun\n", "one\n", "two\n"]);
}

#[test]
fn a_policy_does_not_approve_a_dialog_of_another_prompt_with_the_same_text() {
    let (held, gate) = Reply::stream().say("begun").gate();
    let world = asking([
        held.finish("stop"),
        Reply::bash("touch theirs"),
        Reply::text("for them"),
        Reply::bash("touch ours"),
        Reply::text("for us"),
    ]);
    let _daemon = world.serve();
    let mut person = world.session();
    person.prompt("go");
    person.next("text_delta");
    person.prompt("continue");
    let flags = ["run", "--session", &person.id, "--on-ask", "allow", "continue"];
    let run = Process::spawn(&mut world.agentctl(&flags));
    run.wait_for("2 queued");
    drop(gate);
    run.wait_for("waiting for an answer");
    person.choose("deny");
    assert_eq!(run.finish().stdout, "for us\n");
    assert_eq!((world.has("theirs"), world.has("ours")), (false, true));
}

#[test]
fn allow_leaves_a_dialog_that_it_shares_with_another_prompt_to_a_person() {
    let (held, gate) = Reply::stream().say("begun").gate();
    let world = asking([held.finish("stop"), Reply::bash("touch shared"), Reply::text("done")]);
    let run =
        Process::spawn(&mut world.agentctl(&["run", "--name", "s", "--on-ask", "allow", "go"]));
    run.wait_for("begun");
    let mut person = world.connect();
    person.open("s");
    person.call("session/prompt", json!({ "text": "also this", "delivery": "steer" }));
    drop(gate);
    run.wait_for("waiting for an answer");
    person.choose("deny");
    assert_eq!((&*run.finish().stdout, world.has("shared")), ("done\n", false));
}

#[test]
fn a_yes_that_was_typed_for_one_dialog_does_not_approve_the_next() {
    let calls = ["a", "b"].map(|name| ("bash", json!({ "command": format!("touch {name}") })));
    let world = asking([Reply::calls(&calls), Reply::text("done")]);
    let _daemon = world.serve();
    let mut other = world.session();
    other.prompt("go");
    let (attach, mut keyboard) = on_terminal(world.agentctl(&["attach", &other.id]));
    attach.wait_for("type a number");
    keyboard.write_all(b"yes").unwrap();
    attach.wait_for("yes");
    let ask = other.asked();
    other.respond(&ask, json!({ "optionId": "allow" }));
    attach.wait_for("touch b\r\n\x1b[38;5;3m  [1]");
    keyboard.write_all(b"\n/abort\n").unwrap();
    assert_eq!((&other.next("run_end")["outcome"], world.has("b")), (&json!("aborted"), false));
}

#[test]
fn a_terminal_takes_natural_answers_and_denies_once_its_input_has_ended() {
    let world = asking([
        Reply::bash("touch a"),
        Reply::bash("touch b"),
        Reply::bash("touch c"),
        Reply::text("done"),
    ]);
    let (run, mut keyboard) = on_terminal(world.agentctl(&["run", "--standalone", "go"]));
    for (file, keys) in [("a", "Always\n"), ("b", "no, keep it\n"), ("c", "\x04")] {
        run.wait_for(&format!("touch {file}\r\n\x1b[38;5;3m  [1]"));
        keyboard.write_all(keys.as_bytes()).unwrap();
    }
    assert_eq!(
        (run.finish().code, ["a", "b", "c"].map(|file| world.has(file))),
        (Some(0), [true, false, false])
    );
    assert_has(&world.model.transcript(2)[4], &["said \"keep it\""]);
}
