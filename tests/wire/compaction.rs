//! When a session is compacted, where it is cut, and what can go wrong meanwhile.

use crate::support::*;

/// A session of messages `m1`, `m2`… of 100 tokens each, of which a compaction keeps the last four.
pub fn long_session(
    count: usize,
    script: impl IntoIterator<Item = Reply>,
) -> (Frontend, Process, World) {
    let world = cramped(100_000, 400, script);
    let role = |number: usize| if number % 2 == 1 { "user" } else { "assistant" };
    craft(&world, (1..=count).map(|number| said(role(number), &sized(&format!("m{number}"), 100))));
    let daemon = world.serve();
    let mut frontend = world.connect();
    frontend.open("crafted");
    (frontend, daemon, world)
}

fn compactions(frontend: &Frontend) -> Vec<Value> {
    of_type(&stored(&frontend.path), "compaction").into_iter().cloned().collect()
}

/// Which of `m1` to `m20` appear in a text.
fn numbers(text: &str) -> Vec<usize> {
    (1..=20).filter(|number| text.contains(&format!("m{number} "))).collect()
}

#[test]
fn a_cut_inside_a_run_keeps_call_with_result_and_the_prompt_reaches_the_summariser() {
    let rounds = (0..30).map(|round| Reply::bash(&format!("echo round{round}; printf %0800d 0")));
    let script = rounds.chain(texts(&["done", "The summary.", "next"]));
    let Ran { mut frontend, daemon: _daemon, world, .. } = cramped(100_000, 300, script).run();
    let (result, events) =
        frontend.operate("session/compact", json!({ "instructions": "keep the port number" }));
    assert_has(
        &world.model.summary_request(31),
        &["[User] go", "keep the port number", "in the middle of the work", "round28"],
    );
    assert_eq!(
        (&result["result"], &of_type(&events, "compaction_end")[0]["outcome"]),
        (&json!("summarized"), &result)
    );

    frontend.run("more");
    let sent = world.model.transcript(32);
    assert_has(&sent[0], &["<summary>\nThe summary.", "<message>go</message>"]);
    assert_eq!(
        sent[1..].iter().map(|line| &line[..line.len().min(13)]).collect::<Vec<_>>(),
        ["assistant:", "tool: round29", "assistant: do", "user: more"]
    );
}

#[test]
fn a_result_that_passes_the_threshold_is_compacted_before_the_next_request() {
    let script = [
        Reply::text(&sized("early", 3000)).usage(700, 3000),
        Reply::bash("printf %06000d 0").usage(5000, 10),
        Reply::text("The summary.").usage(3000, 5),
        Reply::text("done").usage(2000, 1),
    ];
    let mut ran = cramped(8000, 500, script).run();
    let events = ran.frontend.run("now the tool");
    assert_has(&ran.world.model.summary_request(2), &["early"]);
    assert!(!ran.world.model.request(3).body.contains("early"));
    let end = events.last().unwrap();
    assert_eq!(
        (&end["text"], &end["turns"], &end["usage"]["input"]),
        (&json!("done"), &json!(2), &json!(10_000))
    );
    assert_eq!(
        of_type(&events, "compaction_start"),
        [&json!({ "type": "compaction_start", "reason": "threshold" })]
    );
}

#[test]
fn a_bad_summary_changes_nothing_and_a_passing_failure_is_retried() {
    let quota =
        json!({ "error": { "code": "insufficient_quota", "message": "Pay up" } }).to_string();
    for (reply, why) in [
        (Reply::stream().say("half").finish("length").usage(50, 5), "cut off"),
        (Reply::text(" "), "wrote no summary"),
        (Reply::bash("true"), "wrote no summary"),
        (Reply::status(429, &quota, &[]), "Pay up"),
    ] {
        let (mut frontend, _daemon, world) = long_session(8, [reply]);
        let before = frontend.call("session/context", json!({}));
        assert_has(&frontend.refused("session/compact", json!({})).1, &[why]);
        assert_has(&frontend.next("compaction_end")["error"], &[why]);
        assert_eq!(
            (
                frontend.call("session/context", json!({})),
                compactions(&frontend),
                world.model.count()
            ),
            (before, vec![], 1)
        );
        let spent = frontend.call("session/stats", json!({}))["usage"]["input"].take();
        assert_eq!(spent, if why == "cut off" { 50 } else { 0 });
    }
    let (mut frontend, _daemon, world) =
        long_session(8, [Reply::status(503, "", &[]), Reply::text("S")]);
    let (_, events) = frontend.operate("session/compact", json!({}));
    assert_eq!((of_type(&events, "retry").len(), compactions(&frontend).len()), (1, 1));
    assert_eq!(
        (&world.model.body(1)["max_tokens"], world.model.summary_request(1)),
        (&json!(16_384), world.model.summary_request(0))
    );
}

#[test]
fn a_second_compaction_builds_on_the_first_and_sees_only_the_active_branch() {
    let file_call = |name: &str, path: &str| {
        let call =
            json!({ "type": "toolCall", "id": path, "name": name, "arguments": { "path": path } });
        json!({ "type": "message", "message": { "role": "assistant", "content": [call], "provider": "mock", "model": "small" } })
    };
    let m =
        |number: usize| said(["assistant", "user"][number % 2], &sized(&format!("m{number}"), 100));
    let world = cramped(100_000, 400, texts(&["SECOND", "next"])).file("AGENTS.md", "House rule.");
    let mut failed = said("assistant", "failed attempt");
    failed["message"]["stopReason"] = "error".into();
    let mut back = m(10);
    back["parentId"] = "e11".into();
    let details = json!({ "readFiles": ["a", "b"], "modifiedFiles": ["c"] });
    let first = json!({ "type": "compaction", "summary": "FIRST\n\n<read-files>\na\n</read-files>", "firstKeptEntryId": "e4", "details": details });
    let entries = (1..=8).map(m).chain([
        first,
        file_call("edit", "b"),
        file_call("read", "d"),
        m(9),
        said("assistant", "abandoned"),
        back,
        failed,
    ]);
    craft(&world, entries.chain((11..=14).map(m)));
    let _daemon = world.serve();
    let mut frontend = world.connect();
    frontend.open("crafted");
    frontend.operate("session/compact", json!({}));

    let request = world.model.summary_request(0);
    let (summarised, outline) = request.split_once("<still-in-view>").unwrap();
    assert!(summarised.starts_with("<earlier-summary>\nFIRST\n</earlier-summary>"));
    assert_eq!((numbers(summarised), numbers(outline)), ((5..=10).collect(), (11..=14).collect()));
    assert!(!request.contains("abandoned") && !request.contains("failed attempt"));
    assert_eq!(
        compactions(&frontend)[1]["details"],
        json!({ "readFiles": ["a", "d"], "modifiedFiles": ["b", "c"] })
    );
    frontend.run("go");
    assert_has(&world.model.messages(1)[0]["content"], &["House rule."]);
    assert_has(
        &world.model.transcript(1)[0],
        &["SECOND", "<read-files>\na\nd\n</read-files>\n\n<modified-files>\nb\nc\n"],
    );
}

#[test]
fn usage_from_before_a_compaction_does_not_trigger_another() {
    let script = [
        Reply::text(&sized("a", 900)),
        Reply::text(&sized("b", 900)).usage(190_000, 1),
        Reply::text("S"),
        Reply::text("c"),
    ];
    let mut ran = cramped(200_000, 500, script).run();
    ran.frontend.run("two");
    assert_eq!(compactions(&ran.frontend).len(), 1);
    assert_eq!(ran.frontend.run("three").last().unwrap()["text"], "c");
    assert_eq!((compactions(&ran.frontend).len(), ran.world.model.count()), (1, 4));
}

#[test]
fn with_no_usage_an_estimate_decides_and_unseen_output_counts_for_nothing() {
    let world =
        cramped(8000, 500, [Reply::text("a"), Reply::text(&sized("b", 6000)), Reply::text("S")]);
    let unseen = json!({ "role": "bashExecution", "command": "x", "output": "x".repeat(1 << 20), "excludeFromContext": true });
    craft(&world, [said("user", "old"), json!({ "type": "message", "message": unseen })]);
    let _daemon = world.serve();
    let mut frontend = world.connect();
    frontend.open("crafted");
    frontend.run("one");
    assert_eq!(compactions(&frontend).len(), 0);
    frontend.run("two");
    assert_eq!(compactions(&frontend).len(), 1);
    assert!(world.model.summary_request(2).len() < 2000);
}

#[test]
fn overrides_and_the_off_switch_decide_whether_it_happens() {
    for (settings, expected) in [
        (json!({}), 0),
        (json!({ "modelOverrides": { "mock/small": { "reserveTokens": 60_000 } } }), 1),
        (json!({ "modelOverrides": { "mock/other": { "reserveTokens": 60_000 } } }), 0),
        (json!({ "reserveTokens": 60_000, "enabled": false }), 0),
    ] {
        let script = [Reply::text(&sized("a", 900)).usage(50_000, 1), Reply::text("S")];
        let ran = cramped(100_000, 500, script).settings(json!({ "compaction": settings })).run();
        assert_eq!(compactions(&ran.frontend).len(), expected);
    }
}

#[test]
fn nothing_to_compact_is_a_plain_answer() {
    let world = World::new(texts(&["a"]));
    world.ctl(&["run", "go"]);
    let finished = world.ctl(&["session", "compact", "."]);
    assert_eq!(
        (finished.code, finished.stdout.as_str(), world.model.count()),
        (Some(0), "nothing to compact\n", 1)
    );
}

#[test]
fn while_a_summary_is_written_a_prompt_waits_and_moves_are_refused() {
    let (held, gate) = Reply::stream().gate();
    let (mut frontend, _daemon, world) =
        long_session(8, [held.say("S").finish("stop"), Reply::text("answer")]);
    let compact = frontend.send("session/compact", json!({}));
    frontend.next("compaction_start");
    assert_eq!(frontend.prompt("meanwhile")["queued"], true);
    assert_eq!(frontend.refused("session/compact", json!({})).0, "busy");
    assert_eq!(frontend.refused("session/goto", json!({ "entry": "e1" })).0, "busy");
    drop(gate);
    assert_eq!(frontend.response(compact)["result"]["summary"], "S");
    assert_eq!(frontend.next("run_end")["text"], "answer");
    let sent = world.model.transcript(1);
    assert_eq!((sent.len(), sent[5].as_str()), (6, "user: meanwhile"));
    frontend.assert_quiet();
}

#[test]
fn an_abort_cancels_the_summary_and_writes_no_entry() {
    let (held, _gate) = Reply::stream().say("half").gate();
    let (mut frontend, _daemon, world) = long_session(8, [held]);
    let compact = frontend.send("session/compact", json!({}));
    world.model.request(0);
    frontend.call("session/abort", json!({}));
    assert_eq!(frontend.response(compact)["error"]["data"]["kind"], "aborted");
    let end = frontend.next("compaction_end");
    assert_has(&end["error"], &["aborted"]);
    assert_eq!(end["aborted"], true);
    assert_eq!(
        (&frontend.next("status")["status"], compactions(&frontend)),
        (&json!("idle"), vec![])
    );
}

#[test]
fn a_failed_automatic_summary_is_reported_once_and_the_run_goes_on_while_it_fits() {
    let call = || Reply::bash("printf %04000d 0").usage(5500, 1);
    let ran = cramped(
        8000,
        100,
        [call(), Reply::status(401, "no", &[]), call(), Reply::text("done").usage(6500, 1)],
    )
    .run();
    assert_eq!(
        (of_type(&ran.events, "compaction_end").len(), &ran.end()["text"]),
        (1, &json!("done"))
    );
}
