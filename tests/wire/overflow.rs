//! Requests and replies that do not fit the model's window.

use crate::{compaction::long_session, support::*};

fn refusal(said: &str) -> Reply {
    Reply::status(400, &json!({ "error": { "message": said } }).to_string(), &[])
}

#[test]
fn every_wording_of_an_overflow_compacts_and_asks_again_once() {
    let wordings = [
        "Prompt Is Too Long",
        "prompt too long",
        "prompt exceeds max length",
        "exceeds the context window",
        "context_length_exceeded",
        "maximum context length is 8192 tokens",
        "exceeds model's maximum context length (8192)",
        "input token count (9) exceeds the maximum",
        "maximum prompt length is 8192",
        "reduce the length of the messages",
        "exceeds the available context size",
        "greater than the context length",
        "is longer than the model's context length",
        "exceeds the maximum allowed input length",
        "context window exceeds limit",
        "context window exceeded",
        "exceeded model token limit",
        "too large for model with",
        "range of input length should be",
        "but the configured context size is",
        "our own 77 wording",
    ];
    let others = [
        Reply::status(500, r#"{"error":{"type":"exceed_context_size_error","message":"no"}}"#, &[]),
        Reply::status(413, "", &[]),
        Reply::stream().finish("model_context_window_exceeded"),
    ];
    for overflow in wordings.map(refusal).into_iter().chain(others) {
        let (mut frontend, _daemon, world) =
            long_session(8, [overflow, Reply::text("S"), Reply::text("done")]);
        let world =
            world.settings(json!({ "compaction": { "overflowPatterns": ["OWN * wording"] } }));
        let events = frontend.run("go");
        assert_eq!(
            (&events.last().unwrap()["text"], of_type(&events, "retry").len()),
            (&json!("done"), 0),
            "{events:?}"
        );
        assert_eq!(of_type(&events, "compaction_start")[0]["reason"], "overflow");
        assert_has(&world.model.transcript(2)[0], &["<summary>"]);
    }
}

#[test]
fn a_rate_limit_and_an_empty_refusal_are_no_overflow_unless_the_provider_is_said_to_mean_that() {
    let limited = Reply::status(
        429,
        "Too many tokens, please wait before trying again. The prompt is too long",
        &[],
    );
    let (mut frontend, _daemon, world) =
        long_session(8, [limited, Reply::text("a"), Reply::status(400, "", &[])]);
    assert_eq!(frontend.run("go").last().unwrap()["text"], "a");
    assert_eq!(frontend.run("go").last().unwrap()["error"], "HTTP 400: (no details)");
    assert_eq!(world.model.count(), 3);

    let world = world.provider(json!({ "compat": { "emptyErrorIsOverflow": true } }));
    world.model.push([Reply::status(400, "", &[]), Reply::text("S"), Reply::text("b")]);
    assert_eq!(frontend.run("go").last().unwrap()["text"], "b");
}

#[test]
fn a_second_overflow_ends_the_run_and_a_huge_result_is_clipped_for_the_summary() {
    let script = [
        Reply::bash("printf %050000d 0"),
        Reply::text("a"),
        refusal("prompt is too long"),
        Reply::text("S"),
        refusal("prompt is too long"),
    ];
    let mut ran = cramped(1_000_000, 500, script).run();
    let events = ran.frontend.run("two");
    assert!(ran.world.model.summary_request(3).len() < 3000);
    assert_has(
        &events.last().unwrap()["error"],
        &["too long for the model", "did not free enough"],
    );
    assert_eq!((of_type(&events, "compaction_start").len(), ran.world.model.count()), (1, 5));
}

#[test]
fn with_nothing_old_enough_no_summary_is_asked_for() {
    let ran = World::new([refusal("prompt is too long")]).run();
    assert_has(&ran.end()["error"], &["nothing is old enough", "prompt is too long"]);
    assert_eq!(ran.world.model.count(), 1);
}

#[test]
fn a_history_larger_than_the_window_is_summarised_in_parts_that_fit() {
    let (mut frontend, _daemon, world) =
        long_session(200, (0..40).map(|part| Reply::text(&format!("after part {part}"))));
    let world = world.provider(json!({ "models": [{ "id": "small", "contextWindow": 4000 }] }));
    let (result, _) = frontend.operate("session/compact", json!({}));
    let last = world.model.count() - 1;
    assert_eq!(result["summary"], format!("after part {last}"));
    assert_has(&world.model.summary_request(last), &[&format!("after part {}", last - 1), "m196 "]);
    for request in (0..=last).map(|number| world.model.body(number)) {
        let (input, output) = (
            request["messages"].to_string().len() as u64 / 4,
            request["max_tokens"].as_u64().unwrap(),
        );
        assert!(input + output <= 4000 && output >= 1000, "{input} + {output}");
    }
    let all: String = (0..=last).map(|number| world.model.summary_request(number)).collect();
    assert!((1..=196).all(|number| all.contains(&format!("] m{number} "))));
}

#[test]
fn a_finished_answer_over_the_window_is_kept_and_followed_by_a_compaction() {
    let mut ran = cramped(
        8000,
        20_000,
        [Reply::text(&sized("a", 500)), Reply::text("answer").usage(9000, 5), Reply::text("S")],
    )
    .run();
    let events = ran.frontend.run("two");
    assert_eq!(
        (&events.last().unwrap()["text"], of_type(&events, "compaction_end").len()),
        (&json!("answer"), 1)
    );
    assert_eq!(ran.world.model.count(), 3);
}

#[test]
fn a_reply_with_no_room_is_asked_for_again_once_after_compacting() {
    let cut = |text: &str| Reply::stream().say(text).finish("length").usage(7990, 0);
    for (second, answer) in [(Reply::text("whole"), "whole"), (cut("half"), "half and the rest")] {
        let (mut frontend, _daemon, world) =
            long_session(8, [cut("lost"), Reply::text("S"), second]);
        let world = world.provider(json!({ "models": [{ "id": "small", "contextWindow": 8000 }] }));
        let going_on = |request: &Value| {
            Reply::text(if request["tools"].is_null() { "S" } else { " and the rest" })
        };
        world.model.push((0..3).map(|_| Reply::depending(going_on)));
        let end = frontend.run("go").pop().unwrap();
        assert_eq!((&end["outcome"], &end["text"]), (&json!("done"), &json!(answer)));
        assert_eq!(world.model.transcript(2).last().unwrap(), "user: go");
    }
}

#[test]
fn a_server_that_cuts_the_prompt_is_pointed_out() {
    for (counted, warnings) in [(2051, 1), (5500, 0)] {
        let world = World::new([Reply::text("a").usage(counted, 1)]);
        let _daemon = world.serve();
        let events = world.session().run(&sized("long", 7000));
        let notices = of_type(&events, "notice");
        assert_eq!(notices.len(), warnings);
        notices.iter().for_each(|notice| {
            assert_has(&notice["message"], &["cutting the prompt", "context size"])
        });
    }
}

#[test]
fn the_output_limit_leaves_room_for_the_input_counted_generously() {
    let models =
        json!({ "models": [{ "id": "small", "contextWindow": 128_000, "maxTokens": 128_000 }] });
    let world = World::new(texts(&["a"])).provider(models);
    let _daemon = world.serve();
    world.session().run(&sized("long", 25_000));
    let (input, limit) = (
        world.model.request(0).body.len() as u64 / 4,
        world.model.body(0)["max_tokens"].as_u64().unwrap(),
    );
    assert!(input * 112 / 100 + limit <= 128_000 && limit > 95_000, "{input} + {limit}");
}

#[test]
fn one_oversized_prompt_does_not_block_the_prompts_after_it() {
    let world = cramped(
        16_000,
        4000,
        [refusal("prompt is too long"), Reply::text("S"), Reply::text("done")],
    );
    let _daemon = world.serve();
    let mut frontend = world.session();
    assert_eq!(frontend.run(&sized("huge", 25_000)).last().unwrap()["outcome"], "failed");
    assert_eq!(frontend.run("hi").last().unwrap()["text"], "done");
    assert!(world.model.request(2).body.len() < 16_000);
}

#[test]
fn a_refused_summary_request_is_made_again_in_smaller_parts() {
    let script = [refusal("prompt is too long")].into_iter().chain(texts(&["S"; 9]));
    let (mut frontend, _daemon, world) = long_session(100, script);
    assert_eq!(frontend.operate("session/compact", json!({})).0["summary"], "S");
    let [first, second] = [0, 1].map(|number| world.model.summary_request(number));
    assert!(second.len() <= first.len() / 2 && second.contains("] m1 "));
}
