//! Many frontends on one session: snapshots, numbers, resuming, and readers that fall behind.

use crate::support::*;

fn say_all(reply: Reply, words: std::ops::Range<u32>) -> Reply {
    words.fold(reply, |reply, n| reply.say(&format!("w{n} ")))
}

fn words(range: std::ops::Range<u32>) -> String {
    range.map(|n| format!("w{n} ")).collect()
}

#[test]
fn a_run_is_told_in_this_order_after_the_reply_to_its_prompt() {
    let world = World::new([Reply::bash("true"), Reply::text("done")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.send("session/prompt", json!({ "text": "go" }));
    let accepted = frontend.message()["result"].take();
    let events = frontend.until("run_end");
    let name = |event: &Value| {
        let names = [
            &event["entry"]["message"]["role"],
            &event["entry"]["type"],
            &event["status"],
            &event["type"],
        ];
        names.iter().find_map(|name| name.as_str()).unwrap().to_owned()
    };
    assert_eq!(
        events.iter().map(name).collect::<Vec<_>>().join(" "),
        "run_start working model_change thinking_level_change system user \
         turn_start tool_call_delta assistant tool_start tool_end toolResult turn_end \
         turn_start text_delta assistant turn_end custom idle run_end"
    );
    let end = events.last().unwrap();
    let prompt_id = text(&messages(&events, "user")[0]["promptId"]);
    assert_eq!(accepted, json!({ "promptId": prompt_id, "runId": end["runId"], "queued": false }));
    assert_eq!((&end["outcome"], &end["verified"]), (&json!("done"), &json!(false)));
    let announced: Vec<_> =
        of_type(&events, "entry").iter().map(|event| event["entry"].clone()).collect();
    assert_eq!(announced, stored(&frontend.path)[1..]);
}

#[test]
fn a_paused_frontend_holds_nobody_up_and_catches_up() {
    let world = World::new([say_all(Reply::stream(), 0..50_000).finish("stop")]);
    let _daemon = world.serve();
    let (mut reader, mut paused) = (world.session(), world.connect());
    paused.attach(&reader.id, json!({}));
    assert!(streamed(&reader.run("go")) == words(0..50_000));
    let late = paused.until("run_end");
    assert!(streamed(&late) == words(0..50_000));
    assert!(late.len() < 25_000, "{} events, so deltas were not merged", late.len());
}

#[test]
fn a_frontend_that_never_reads_is_dropped_and_told_why() {
    let world = World::new([]);
    let daemon = world.serve();
    let (mut reader, mut dead) = (world.session(), world.connect());
    dead.attach(&reader.id, json!({}));
    let message = "x".repeat(60_000);
    for _ in 0..300 {
        reader.call("session/notify", json!({ "message": message }));
        reader.next("notice");
    }
    let lines: Vec<_> =
        std::iter::repeat_with(|| dead.line()).take_while(|line| !line.is_empty()).collect();
    assert!(lines.len() < 100);
    assert_has(lines.last().unwrap(), &["too far behind", "afterSeq"]);
    if cfg!(target_os = "linux") {
        assert!(daemon.peak_memory() < 48, "{} MiB", daemon.peak_memory());
    }

    let snapshot = world.connect().attach(&reader.id, json!({ "afterSeq": dead.seq }));
    assert_eq!((&snapshot["resumed"], &snapshot["seq"]), (&json!(false), &json!(reader.seq)));
}

#[test]
fn a_run_outlives_its_frontend_which_resumes_with_no_gap_or_repeat() {
    let (reply, first_gate) = say_all(Reply::stream(), 0..40).gate();
    let (reply, second_gate) = say_all(reply, 40..60).gate();
    let world = World::new([say_all(reply, 60..80).finish("stop")]);
    let _daemon = world.serve();
    let mut first = world.session();
    first.prompt("go");
    let mut seen = String::new();
    while seen != words(0..40) {
        seen += &text(&first.next("text_delta")["text"]);
    }
    let (id, seq) = (first.id.clone(), first.seq);
    drop((first, first_gate));

    let (mut newcomer, mut snapshot) = (None, Value::Null);
    eventually("the reply goes on", || {
        snapshot = newcomer.insert(world.connect()).attach(&id, json!({}));
        snapshot["run"]["reply"]["text"] == words(0..60)
    });
    assert_eq!((&snapshot["status"], &snapshot["resumed"]), (&json!("working"), &json!(false)));
    assert_eq!(snapshot["entries"][3]["message"]["content"][0]["text"], "go");
    drop(second_gate);
    assert_eq!(streamed(&newcomer.take().unwrap().until("run_end")), words(60..80));

    let mut returned = world.connect();
    let snapshot = returned.attach(&id, json!({ "afterSeq": seq }));
    assert_eq!((&snapshot["resumed"], &snapshot["seq"]), (&json!(true), &json!(seq)));
    assert_eq!(streamed(&returned.until("run_end")), words(40..80));
}

#[test]
fn a_number_from_before_a_restart_or_from_the_future_gets_a_snapshot() {
    let Ran { frontend, daemon, world, .. } =
        World::new([Reply::text("a"), Reply::text("b")]).run();
    daemon.crash();
    let _daemon = world.serve();
    let mut other = world.connect();
    other.attach(&frontend.id, json!({}));
    other.run("again");
    for seq in [frontend.seq - 3, frontend.seq, 0, other.seq + 1] {
        let snapshot = world.connect().attach(&frontend.id, json!({ "afterSeq": seq }));
        assert_eq!(
            (&snapshot["resumed"], &snapshot["lastRun"]["text"]),
            (&json!(false), &json!("b"))
        );
    }
}

#[test]
fn a_snapshot_shows_a_running_tool_and_history_pages_back() {
    let world = World::new([Reply::bash("echo started; sleep 300")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("tool_output");
    let snapshot = world.connect().attach(&frontend.id, json!({ "limit": 2 }));
    assert_eq!(
        (&snapshot["run"]["tools"][0]["output"], &snapshot["hasOlder"]),
        (&json!("started\n"), &json!(true))
    );
    let older = frontend.call("session/entries", json!({ "before": snapshot["entries"][0]["id"] }));
    let all = [&older, &snapshot].map(|page| page["entries"].as_array().unwrap().clone()).concat();
    assert_eq!((&all[..], &older["hasOlder"]), (&stored(&frontend.path)[1..], &json!(false)));
}

#[test]
fn sessions_work_side_by_side_and_the_feed_reports_each() {
    let (held, gate) = Reply::stream().say("slow").gate();
    let world = World::new([held.finish("stop"), Reply::bash("true"), Reply::text("quick")])
        .settings(json!({ "permissions": { "ask": ["bash"] } }));
    let _daemon = world.serve();
    let (mut slow, mut watcher) = (world.session(), world.connect());
    slow.prompt("go");
    slow.next("text_delta");
    let state = watcher.call("daemon/watch", json!({}));
    assert_eq!(
        state["sessions"],
        json!([{ "sessionId": slow.id, "cwd": world.project, "status": "working", "loaded": true }])
    );

    let mut quick = world.session();
    quick.prompt("go");
    let ask = quick.asked();
    quick.respond(&ask, json!({ "optionId": "allow" }));
    quick.next("run_end");
    drop(gate);
    let feed = [(); 6].map(|()| watcher.message()["params"].take());
    let feed = feed.map(|s| {
        (s["sessionId"] == quick.id, text(&s["status"]) + s["waitingFor"].as_str().unwrap_or(""))
    });
    let expected = [
        (true, "idle"),
        (true, "working"),
        (true, "blockedAllow bash? `true` needs approval by the rule bash"),
        (true, "working"),
        (true, "idle"),
        (false, "idle"),
    ];
    assert_eq!(feed, expected.map(|(is_quick, status)| (is_quick, status.to_owned())));
}
