//! A run neither stops short nor goes round in circles.

use crate::support::*;

fn cut(text: &str) -> Reply {
    Reply::stream().say(text).finish("length")
}

fn empty() -> Reply {
    Reply::stream().finish("stop")
}

fn ending(ran: &Ran) -> (&str, &str, usize) {
    let end = ran.end();
    (end["outcome"].as_str().unwrap(), end["text"].as_str().unwrap(), ran.world.model.count())
}

/// What the model was told last before a request.
fn told(ran: &Ran, request: usize) -> String {
    ran.world.model.transcript(request).pop().unwrap()
}

#[test]
fn a_cut_reply_goes_on_with_its_work_and_its_pieces_are_one_answer() {
    let script = [cut("First I will"), Reply::write("a", "x"), cut("It is do"), cut("ne, and")];
    let ran = World::new(script.into_iter().chain([Reply::text(" well.")])).run();
    assert_eq!((ending(&ran), &*ran.world.read("a")), (("done", "It is done, and well.", 5), "x"));
    assert_has(&told(&ran, 1), &["user: ", "cut off"]);
}

#[test]
fn the_third_cut_in_a_row_is_a_limit_that_keeps_the_text() {
    let ran = World::new(["a", "b", "c", "d"].map(cut)).run();
    assert_eq!(ending(&ran), ("limit", "abc", 3));
    assert_has(&ran.end()["error"], &["output limit", "maxTokens"]);
}

#[test]
fn an_empty_reply_is_asked_for_again_and_then_fails_the_run() {
    let ran = World::new([Reply::bash("true"), empty(), Reply::text("here")]).run();
    assert_eq!(ending(&ran), ("done", "here", 3));
    assert_has(&told(&ran, 2), &["user: ", "was empty"]);

    let thinking = Reply::stream().delta(json!({ "reasoning_content": "hm" })).finish("stop");
    let ran = World::new([empty(), Reply::text(" \n"), thinking, Reply::text("late")]).run();
    assert_eq!(ending(&ran), ("failed", "", 3));
    assert_has(&ran.end()["error"], &["empty reply", "3 tries"]);
}

#[test]
fn a_call_written_as_text_never_runs_and_is_never_the_answer() {
    let tagged = "<tool_call>\n<function=bash>\n<parameter=command>\ntouch made\n</parameter>\n</function>\n</tool_call>";
    let bare = r#"{"name": "bash", "arguments": {"command": "touch made"}}"#;
    let ran = World::new(texts(&[tagged, bare, tagged])).run();
    assert_eq!((ending(&ran), ran.world.has("made")), (("failed", "", 3), false));
    assert_has(&ran.end()["error"], &["tool call as text", "server"]);
    assert_has(&told(&ran, 2), &["not a tool call, so nothing ran"]);

    let script =
        [Reply::text(bare), Reply::bash("touch made"), Reply::text(bare), Reply::text(bare)];
    let ran = World::new(script.into_iter().chain([Reply::text("made")])).run();
    assert_eq!((ending(&ran), ran.world.has("made")), (("done", "made", 5), true));
}

#[test]
fn json_that_a_schema_asks_for_is_no_call() {
    let answer = r#"{"name": "bash", "arguments": {"drops": "<tool_call>{} blocks"}}"#;
    let world = World::new([Reply::text(answer)]).file("schema.json", r#"{"type": "object"}"#);
    let finished = world.ctl_with(&[], &["run", "--output-schema", "schema.json", "go"]);
    assert_eq!((finished.code, world.model.count()), (Some(0), 1), "{finished:?}");
}

#[test]
fn the_same_call_is_pointed_out_and_then_stops_the_run_even_if_its_time_varies() {
    let again =
        |_| Reply::bash("seq 3000; n=$(date +%N); echo failed in 0.${n}s, 0.$n s, duration_ms $n");
    let ran = World::new((0..20).map(again)).run();
    assert_eq!(ending(&ran), ("failed", "", 8));
    assert_has(&ran.end()["error"], &["kept repeating its `bash` call"]);
    assert!(told(&ran, 3).starts_with("tool: "));
    assert_has(&told(&ran, 4), &["user: You are repeating"]);
}

#[test]
fn a_cycle_of_edits_that_undo_each_other_is_a_loop_too() {
    let turn = |number: usize| Reply::bash(["echo a > f", "echo b > f", "cat f"][number % 3]);
    let ran = World::new((0..40).map(turn)).run();
    assert_eq!(ending(&ran), ("failed", "", 12));
}

#[test]
fn a_poll_that_moves_a_step_that_changes_files_and_a_wait_are_no_loop() {
    for command in ["date +%N", "echo line >> log", "sleep 0; echo pending"] {
        let script = (0..12).map(|_| Reply::bash(command)).chain([Reply::text("over")]);
        let ran = World::new(script).run();
        assert_eq!(ending(&ran), ("done", "over", 13), "{command}");
        assert!(!notices(&ran.events).concat().contains("repeats"), "{command}");
    }
}

#[test]
fn a_model_that_heeds_the_remark_goes_on() {
    let same = |_| Reply::bash("echo same");
    let script = (0..5).map(same).chain([Reply::bash("echo other")]).chain((0..3).map(same));
    let ran = World::new(script.chain([Reply::text("over")])).run();
    assert_eq!(ending(&ran), ("done", "over", 10));
}

#[test]
fn an_answer_about_a_file_that_was_never_opened_is_sent_back_once() {
    let requests = |prompt: &str, flags: &[&str]| {
        let world = World::new(texts(&["It looks fine.", "It does."])).file("calc.py", "");
        assert_eq!(world.ctl_with(&[], &[&["run", prompt], flags].concat()).code, Some(0));
        if world.model.count() == 2 {
            assert_has(world.model.transcript(1).last().unwrap(), &["you have not seen calc.py"]);
        }
        world.model.count()
    };
    assert_eq!(requests("Fix `calc.py`.", &[]), 2);
    assert_eq!(requests("What is a calc.rs for?", &[]), 1);
    assert_eq!(requests("Explain calc.py", &["@calc.py"]), 1);
    assert_eq!(requests("Fix calc.py", &["--tools", ""]), 1);
}
