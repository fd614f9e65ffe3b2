//! Steering, follow-ups and aborts.

use crate::support::*;

const WAIT: &str = "until [ -e go ]; do sleep 0.01; done";

fn texts(prompts: &Value) -> Vec<String> {
    prompts["prompts"].as_array().unwrap().iter().map(|prompt| text(&prompt["text"])).collect()
}

fn steer(frontend: &mut Frontend, text: &str) -> Value {
    frontend.call("session/prompt", json!({ "text": text, "delivery": "steer" }))
}

/// A session in the middle of its first reply.
fn streaming(later: &[&str], settings: Value) -> (Frontend, Gate, Process, World) {
    let (held, gate) = Reply::stream().say("first").gate();
    let script =
        [held.finish("stop")].into_iter().chain(later.iter().map(|text| Reply::text(text)));
    let world = World::new(script).settings(settings);
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("text_delta");
    (frontend, gate, daemon, world)
}

#[test]
fn two_prompts_at_once_start_one_run() {
    let (held, gate) = Reply::stream().gate();
    let world = World::new([held.say("a").finish("stop"), Reply::text("b")]);
    let _daemon = world.serve();
    let (mut one, mut two) = (world.session(), world.connect());
    two.attach(&one.id, json!({}));
    let ids = [&mut one, &mut two]
        .map(|frontend| frontend.send("session/prompt", json!({ "text": "go" })));
    let (first, second) =
        (one.response(ids[0])["result"].take(), two.response(ids[1])["result"].take());
    assert!(first["runId"] == second["runId"] && first["queued"] != second["queued"]);
    drop(gate);
    for frontend in [&mut one, &mut two] {
        assert_eq!(frontend.next("run_end")["text"], "b");
        frontend.assert_quiet();
    }
    assert_eq!(world.model.transcript(1), ["user: go", "assistant: a", "user: go"]);
}

#[test]
fn steering_enters_after_the_results_and_a_follow_up_when_the_run_would_end() {
    let calls =
        ["a", "b"].map(|name| ("bash", json!({ "command": format!("{WAIT}; echo {name}") })));
    let world = World::new([
        Reply::calls(&calls),
        Reply::bash("echo c"),
        Reply::text("one"),
        Reply::text("two"),
    ]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("tool_start");
    frontend.prompt("later");
    steer(&mut frontend, "now");
    assert_eq!(texts(&frontend.call("queue/list", json!({}))), ["later", "now"]);
    write(world.project.join("go"), "");
    let events = frontend.until("run_end");
    let expected = "user: go|assistant:|tool: a|tool: b|user: now|assistant:|tool: c|assistant: one|user: later";
    assert_eq!(world.model.transcript(3).join("|"), expected);
    let queues: Vec<_> =
        of_type(&events, "queue").into_iter().map(|queue| texts(queue).join(",")).collect();
    assert_eq!(queues, ["later", "later,now", "later", ""]);
}

#[test]
fn prompts_enter_one_at_a_time_unless_the_mode_is_all() {
    for (settings, expected) in [
        (json!({}), "user: a|assistant: x|user: b"),
        (json!({ "steeringMode": "all" }), "user: a|user: b"),
    ] {
        let (mut frontend, gate, _daemon, world) = streaming(&["x", "y"], settings);
        steer(&mut frontend, "a");
        steer(&mut frontend, "b");
        drop(gate);
        frontend.next("run_end");
        assert_eq!(world.model.transcript(world.model.count() - 1)[2..].join("|"), expected);
    }
}

#[test]
fn a_cleared_queue_is_handed_back_and_never_sent() {
    let (mut frontend, gate, _daemon, world) = streaming(&[], json!({}));
    (0..100).for_each(|n| drop(frontend.prompt(&n.to_string())));
    assert_eq!(frontend.refused("session/prompt", json!({ "text": "more" })).0, "limit");
    assert_eq!(texts(&frontend.call("queue/clear", json!({}))).len(), 100);
    drop(gate);
    assert_eq!((&frontend.next("run_end")["outcome"], world.model.count()), (&json!("done"), 1));
}

#[test]
fn an_abort_in_mid_reply_hands_back_the_queue_and_a_prompt_right_after_gets_its_own_run() {
    let (mut frontend, _gate, _daemon, world) = streaming(&["fresh"], json!({}));
    let queued = frontend.prompt("queued");
    let (abort, prompt) = (
        frontend.send("session/abort", json!({})),
        frontend.send("session/prompt", json!({ "text": "new" })),
    );
    assert_eq!(texts(&frontend.response(abort)["result"]), ["queued"]);
    let events = frontend.until("run_end");
    let (partial, end) = (messages(&events, "assistant")[0], events.last().unwrap());
    assert_eq!(
        (&partial["stopReason"], &partial["content"][0]["text"]),
        (&json!("aborted"), &json!("first"))
    );
    assert_eq!((&end["outcome"], &end["runId"]), (&json!("aborted"), &queued["runId"]));

    let end = frontend.next("run_end");
    assert_eq!(
        (&end["text"], &end["runId"]),
        (&json!("fresh"), &frontend.response(prompt)["result"]["runId"])
    );
    assert_eq!(world.model.transcript(1), ["user: go", "user: new"]);
}

#[test]
fn a_prompt_sent_while_an_aborted_tool_is_still_dying_is_not_lost() {
    let stubborn = ("bash", json!({ "command": "trap '' TERM; echo up; sleep 300" }));
    let write = |content: &str| ("write", json!({ "path": "f", "content": content }));
    let world =
        World::new([Reply::calls(&[stubborn, write("a"), write("b")]), Reply::text("fresh")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    let first = frontend.prompt("go");
    frontend.next("tool_output");
    frontend.call("session/abort", json!({}));
    let second = frontend.prompt("new");
    assert_ne!(first["runId"], second["runId"]);
    assert_eq!(results(&frontend.until("run_end")).len(), 3);
    let end = frontend.next("run_end");
    assert_eq!((&end["runId"], &end["text"]), (&second["runId"], &json!("fresh")));
}

#[test]
fn the_queue_survives_a_crash_starts_no_run_and_goes_ahead_of_the_next_prompt() {
    let (mut frontend, _gate, daemon, world) = streaming(&["done"], json!({}));
    frontend.prompt("cleared");
    frontend.call("queue/clear", json!({}));
    frontend.prompt("a");
    steer(&mut frontend, "b");
    daemon.crash();

    let _daemon = world.serve();
    let mut returned = world.connect();
    let snapshot = returned.attach(&frontend.id, json!({}));
    assert_eq!(
        (&snapshot["status"], texts(&json!({ "prompts": snapshot["queue"] }))),
        (&json!("idle"), vec!["a".into(), "b".into()])
    );
    returned.run("c");
    assert_eq!(world.model.transcript(1), ["user: go", "user: a", "user: b", "user: c"]);
    assert_eq!(texts(&returned.call("queue/list", json!({}))), [""; 0]);
}

#[test]
fn aborting_an_idle_session_does_nothing_and_an_empty_prompt_is_refused() {
    let world = World::new([]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    assert_eq!(frontend.call("session/abort", json!({})), json!({ "prompts": [] }));
    assert_eq!(frontend.refused("session/prompt", json!({ "text": " \n" })).0, "invalid_params");
    let images = json!([{ "data": "AAAA", "mimeType": "image/png" }]);
    assert_has(
        &frontend.refused("session/prompt", json!({ "text": "x", "images": images })).1,
        &["image 1"],
    );
    frontend.assert_quiet();
    assert!(!frontend.path.exists());
}

#[test]
fn a_turn_limit_leaves_waiting_prompts_in_the_queue() {
    let (held, gate) = Reply::stream().say("first").gate();
    let world = World::new([held.finish("stop")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.call("session/prompt", json!({ "text": "go", "maxTurns": 1 }));
    frontend.prompt("later");
    drop(gate);
    assert_eq!(frontend.next("run_end")["outcome"], "limit");
    assert_eq!(texts(&frontend.call("queue/list", json!({}))), ["later"]);
}
