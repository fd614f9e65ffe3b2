//! Each prompt has an id, by which a frontend finds its message, its dialogs and its end.

use crate::support::*;

fn wait(frontend: &mut Frontend, accepted: &Value) -> Value {
    frontend.call("prompt/wait", json!({ "promptId": accepted["promptId"] }))
}

fn brief(end: &Value) -> (String, String) {
    (text(&end["outcome"]), text(&end["text"]))
}

fn is(outcome: &str, said: &str) -> (String, String) {
    (outcome.into(), said.into())
}

#[test]
fn prompts_with_one_text_have_their_own_messages_dialogs_and_answers() {
    let (held, gate) = Reply::stream().say("zero").gate();
    let world = World::new([
        held.finish("stop"),
        Reply::text("first"),
        Reply::bash("git push --force"),
        Reply::text("second"),
    ]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    let accepted = ["continue"; 3].map(|text| frontend.prompt(text));
    let ids = accepted.each_ref().map(|accepted| accepted["promptId"].clone());
    let early = frontend.send("prompt/wait", json!({ "promptId": ids[0] }));
    drop(gate);
    let dialog = frontend.asked();
    assert_eq!(dialog["params"]["promptIds"], json!([ids[2]]));
    frontend.respond(&dialog, json!({ "optionId": "deny" }));

    let is_end = |message: &Value| message["params"]["event"]["type"] == "run_end";
    let first_to_come = frontend.take(|message| {
        is_end(message) || message["id"] == early && message.get("result").is_some()
    });
    assert!(is_end(&first_to_come), "{first_to_come}");
    assert_eq!(brief(&frontend.response(early)["result"]), is("done", "zero"));
    let mut late = world.connect();
    late.id.clone_from(&frontend.id);
    let answers = accepted.each_ref().map(|accepted| text(&wait(&mut late, accepted)["text"]));
    assert_eq!(answers, ["zero", "first", "second"]);
    let file = stored(&frontend.path);
    let in_file: Vec<_> =
        file.iter().filter_map(|entry| entry["message"].get("promptId").cloned()).collect();
    assert_eq!(in_file, ids);
}

#[test]
fn steering_shares_the_answer_and_a_prompt_that_never_enters_has_none() {
    let (held, gate) = Reply::stream().say("draft").gate();
    let world = World::new([held.finish("stop"), Reply::text("steered")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    let first = frontend.call("session/prompt", json!({ "text": "go", "maxTurns": 2 }));
    let cleared = frontend.prompt("cleared");
    frontend.call("queue/clear", json!({}));
    let steering = frontend.call("session/prompt", json!({ "text": "so", "delivery": "steer" }));
    let left = frontend.prompt("left");
    drop(gate);
    let ends =
        [&first, &steering, &cleared, &left].map(|accepted| brief(&wait(&mut frontend, accepted)));
    assert_eq!(
        ends,
        [is("limit", "steered"), is("limit", "steered"), is("aborted", ""), is("limit", "")]
    );

    world.model.push([Reply::text("at last")]);
    frontend.prompt("next");
    assert_eq!(brief(&wait(&mut frontend, &left)), is("done", "at last"));
}

#[test]
fn prompts_that_came_during_an_operation_are_answered_one_by_one() {
    let (summary, gate) = Reply::stream().say("the summary").gate();
    let world =
        cramped(100_000, 100, texts(&["a", "b"]).into_iter().chain([summary.finish("stop")]));
    let daemon = world.serve();
    let mut frontend = world.session();
    for name in ["first", "second"] {
        frontend.run(&sized(name, 300));
    }
    world.model.push(texts(&["one", "two"]));
    frontend.prompt("/compact");
    let params = json!({ "text": "continue", "keepOutcome": true });
    let accepted = [(); 2].map(|()| frontend.call("session/prompt", params.clone()));
    drop(gate);
    let answers = |frontend: &mut Frontend| {
        accepted.each_ref().map(|accepted| text(&wait(frontend, accepted)["text"]))
    };
    assert_eq!(answers(&mut frontend), ["one", "two"]);

    daemon.crash();
    let _daemon = world.serve();
    let mut returned = world.connect();
    returned.id.clone_from(&frontend.id);
    assert_eq!(answers(&mut returned), ["one", "two"]);
}

#[test]
fn after_a_restart_a_kept_outcome_and_a_held_prompt_are_found_and_any_other_is_not() {
    let world = World::new(texts(&["lost", "kept", "both"]));
    let daemon = world.serve();
    let mut frontend = world.session();
    let lost = frontend.prompt("one");
    wait(&mut frontend, &lost);
    let kept = frontend.call("session/prompt", json!({ "text": "two", "keepOutcome": true }));
    wait(&mut frontend, &kept);
    let held = frontend.call("session/prompt", json!({ "text": "three", "hold": true }));
    daemon.crash();

    let _daemon = world.serve();
    let mut returned = world.connect();
    returned.attach(&frontend.id, json!({}));
    assert_eq!(brief(&wait(&mut returned, &kept)), is("done", "kept"));
    assert_eq!(
        returned.refused("prompt/wait", json!({ "promptId": lost["promptId"] })).0,
        "not_found"
    );
    let waiting = returned.send("prompt/wait", json!({ "promptId": held["promptId"] }));
    returned.prompt("four");
    assert_eq!(brief(&returned.response(waiting)["result"]), is("done", "both"));
}

#[test]
fn each_prompt_is_answered_by_its_own_policy_and_steering_can_only_tighten_it() {
    let none = Value::Null;
    for (first, second, delivery, expected) in [
        (json!("allow"), json!("deny"), "followUp", "denied"),
        (json!("deny"), json!("allow"), "followUp", "ran"),
        (json!("allow"), none.clone(), "followUp", "asked"),
        (json!("allow"), json!("deny"), "steer", "denied"),
        (json!("allow"), none.clone(), "steer", "ran"),
        (json!("deny"), json!("allow"), "steer", "denied"),
        (none.clone(), json!("allow"), "steer", "asked"),
    ] {
        let case = format!("{first}, then {second} as {delivery}");
        let (held, gate) = Reply::stream().say("one").gate();
        let world = World::new([held.finish("stop"), Reply::bash("touch ran"), Reply::text("two")]);
        let _daemon = world.serve();
        let mut frontend = world.session_with(json!({ "mode": "ask" }));
        frontend.call("session/prompt", json!({ "text": "a", "onAsk": first }));
        world.model.request(0);
        frontend
            .call("session/prompt", json!({ "text": "b", "onAsk": second, "delivery": delivery }));
        drop(gate);
        if expected == "asked" {
            frontend.choose("deny");
        }
        frontend.until("run_end");
        assert_eq!(world.has("ran"), expected == "ran", "{case}");
    }
}

#[test]
fn a_prompt_that_was_left_waiting_is_the_next_ones_work_unless_somebody_still_waits_for_it() {
    for is_awaited in [false, true] {
        let world = World::new([Reply::bash("git push --force"), Reply::text("both")]);
        let _daemon = world.serve();
        let mut frontend = world.session();
        let held = frontend.call("session/prompt", json!({ "text": "one", "hold": true }));
        let mut owners = Vec::new();
        if is_awaited {
            frontend.send("prompt/wait", json!({ "promptId": held["promptId"] }));
            frontend.call("queue/list", json!({}));
            owners.push(held["promptId"].clone());
        }
        owners.push(frontend.prompt("two")["promptId"].clone());
        assert_eq!(frontend.choose("deny")["promptIds"], json!(owners));
    }
}

#[test]
fn the_deny_of_a_prompt_that_was_left_waiting_holds_against_the_next_ones_allow() {
    for is_held in [false, true] {
        let (first, gate) = Reply::stream().say("one").gate();
        let world =
            World::new([first.finish("stop"), Reply::bash("touch ran"), Reply::text("two")]);
        let _daemon = world.serve();
        let mut frontend = world.session_with(json!({ "mode": "ask" }));
        let left = json!({ "text": "b", "onAsk": "deny", "hold": is_held });
        frontend.call("session/prompt", json!({ "text": "a", "maxTurns": 1 }));
        world.model.request(0);
        if !is_held {
            frontend.call("session/prompt", left.clone());
        }
        drop(gate);
        frontend.until("run_end");
        if is_held {
            frontend.call("session/prompt", left);
        }
        frontend.call("session/prompt", json!({ "text": "c", "onAsk": "allow" }));
        assert_eq!(frontend.next("run_end")["text"], "two");
        assert!(!world.has("ran"), "held: {is_held}");
    }
}
