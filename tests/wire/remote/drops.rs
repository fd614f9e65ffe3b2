//! A link that drops, at the moments that matter.

use std::io::Write;

use super::*;
use crate::support::terminal::*;

/// A run on `box` whose reply has begun, and goes on when the gate is dropped.
fn in_mid_reply(variables: &[(&str, &str)]) -> (World, World, Process, Gate) {
    let (reply, gate) = Reply::stream().say("first half, ").gate();
    let (near, far) = pair([reply.say("second half").finish("stop")]);
    let run =
        Process::spawn(near.agentctl(&on_box(&["run", "go"])).envs(variables.iter().copied()));
    run.wait_for("first half");
    (near, far, run, gate)
}

#[test]
fn a_prompt_whose_reply_is_lost_runs_once() {
    let (near, far) = pair(texts(&["the answer", "a second run"]));
    write(far.root.join("drop-at"), r#""queued":"#);
    let ran = near.succeeds(&on_box(&["run", "go"]));
    assert_has(&ran.stderr, &["has dropped", "for up to 600 s", "the link is back"]);
    assert_eq!((&*ran.stdout, ran.stderr.matches("the answer").count()), ("the answer\n", 1));
    assert_eq!(far.model.count(), 1);
    let log = fs::read_to_string(near.root.join("ssh.log")).unwrap();
    let may_ask = Vec::from_iter(log.lines().map(|line| !line.contains("BatchMode=yes")));
    assert_eq!(may_ask, [true, false]);
}

#[test]
fn a_call_that_may_have_changed_something_is_not_sent_again() {
    let (near, far) = pair(texts(&["one"]));
    near.succeeds(&on_box(&["run", "go"]));
    write(far.root.join("drop-at"), "exitCode");
    let said = near.fails(1, &on_box(&["session", "shell", ".", "echo ran >> count"]));
    assert_has(&said, &["may have been carried out"]);
    assert_eq!(far.read("count"), "ran\n");
}

#[test]
fn an_open_dialog_can_be_answered_after_a_drop() {
    let (near, far) = pair([Reply::write("a.txt", "new"), Reply::text("written")]);
    let (mut run, mut keyboard) =
        on_terminal(near.agentctl(&on_box(&["run", "--mode", "ask", "go"])));
    run.wait_for("type a number");
    unplug(&far);
    run.wait_for("has dropped");
    // This answer has nowhere to go.
    keyboard.write_all(b"n\n").unwrap();
    run.wait_for("\nn\r\n");
    mend(&far);
    eventually("it is asked again", || run.printed().matches("type a number").count() == 2);
    keyboard.write_all(b"y\n").unwrap();
    assert_eq!(run.exit_code(), Some(0));
    assert_eq!(far.read("a.txt"), "new");
}

#[test]
fn a_run_that_ends_and_is_unloaded_meanwhile_still_gives_its_text_and_status() {
    let (_near, far, run, gate) = in_mid_reply(&[]);
    unplug(&far);
    drop(gate);
    eventually("the run has ended", || !far.succeeds(&["status"]).stdout.contains("working"));
    far.succeeds(&["daemon", "stop"]);
    let _daemon = far.serve();
    mend(&far);
    let ran = run.finish();
    assert_eq!((ran.code, &*ran.stdout), (Some(0), "first half, second half\n"), "{ran:?}");
    assert_has(&ran.stderr, &["some events were missed", "second half"]);
}

#[test]
fn a_reconnection_does_not_start_a_daemon_that_was_stopped() {
    let (_near, far, run, _gate) = in_mid_reply(&[]);
    unplug(&far);
    far.succeeds(&["daemon", "stop"]);
    mend(&far);
    let ran = run.finish();
    assert_eq!(ran.code, Some(1));
    assert_has(
        &ran.stderr,
        &["the daemon on box is gone", "`agentctl --remote box:project continue"],
    );
    assert_has(&far.succeeds(&["status"]).stdout, &["not running"]);
}

#[test]
fn the_far_run_goes_on_when_the_client_gives_up_or_is_interrupted() {
    let (near, far, run, gate) = in_mid_reply(&[("AGENTD_RECONNECT_SECONDS", "1")]);
    unplug(&far);
    let ran = run.finish();
    assert_eq!(ran.code, Some(1));
    assert_has(&ran.stderr, &["did not come back in 1 s", "unreachable", "box:project wait"]);

    mend(&far);
    let second = Process::spawn(&mut near.agentctl(&on_box(&["run", "-c", "and then"])));
    second.wait_for("and then");
    unplug(&far);
    second.wait_for("has dropped");
    second.signal(Signal::INT);
    assert_eq!(second.finish().code, Some(130));

    mend(&far);
    far.model.push(texts(&["the end"]));
    drop(gate);
    assert_eq!(near.succeeds(&on_box(&["wait"])).stdout, "the end\n");
}

#[test]
fn the_chat_keeps_a_prompt_until_the_link_is_back() {
    let (near, far) = pair(texts(&["first answer", "second answer"]));
    write(far.root.join("drop-at"), r#""queued":"#);
    let mut chat = Terminal::chat(&near, &on_box(&["--model", "small"]));
    chat.shows("on box");
    assert_has(&chat.ask("one"), &["the link is back", "first answer"]);
    unplug(&far);
    chat.until("the link drops again", |text| text.matches("has dropped").count() == 2);
    chat.enter("two").shows("once the link is back");
    mend(&far);
    chat.shows("second answer");
    assert_eq!(prompts(&far, 1), ["one", "two"]);
    chat.hides("Type to steer");
    assert_has(&chat.leave(), &["`agentctl --remote box:project chat --session"]);
    assert_no_daemon_was_started(&near);
}
