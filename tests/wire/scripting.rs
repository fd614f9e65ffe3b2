//! For CI: JSON that fits a schema, and runs that nobody follows.

use crate::support::*;

const SCHEMA: &str = "\u{feff}// what the job reads\r\n{ \"type\": \"object\", \"required\": [\"count\"],\r\n\"properties\": { \"count\": { \"type\": \"integer\" } } }\r\n";

fn structured(replies: &[&str]) -> (World, Finished) {
    let world = World::new(texts(replies)).file("s.json", SCHEMA);
    let finished = world.ctl(&["run", "--output-schema", "s.json", "count"]);
    (world, finished)
}

fn detach(world: &World, flags: &[&str]) -> String {
    let finished = world.ctl(&[&["run", "--detach", "go"], flags].concat());
    assert_eq!(finished.code, Some(0), "{finished:?}");
    finished.stdout.trim().into()
}

#[test]
fn an_answer_is_repaired_until_it_fits_and_only_the_json_is_printed() {
    let (world, finished) =
        structured(&["three", r#"{"count":"3"}"#, "Here:\n```json\n{ \"count\": 3 }\n```\n"]);
    assert_eq!((finished.code, &*finished.stdout), (Some(0), "{\"count\":3}\n"));
    let sent = world.model.transcript(2).join("\n");
    assert_has(
        &sent,
        &[
            "must fit this JSON Schema",
            "\"required\":[\"count\"]",
            "it is not JSON",
            "/count",
            "want integer",
        ],
    );
    assert!(!world.model.messages(0)[0].to_string().contains("Schema"));
}

#[test]
fn an_answer_that_never_fits_fails_with_nothing_on_standard_output() {
    let two_blocks = "```\n{\"count\":1}\n```\nor\n```\n{\"count\":2}\n```";
    let (world, finished) = structured(&["{\"count\":1} and so on", two_blocks, "{}"]);
    assert_eq!((finished.code, &*finished.stdout, world.model.count()), (Some(1), "", 3));
    assert_has(&finished.stderr, &["after 3 tries", "count"]);
}

#[test]
fn wait_prints_no_unchecked_reply_and_a_later_command_changes_no_outcome() {
    let world = World::new(texts(&["not json"])).file("s.json", SCHEMA);
    let id = detach(&world, &["--output-schema", "s.json", "--max-turns", "1"]);
    for _ in 0..2 {
        let finished = world.ctl(&["wait", &id]);
        assert_eq!((finished.code, &*finished.stdout), (Some(3), ""));
        assert_eq!(world.ctl(&["run", "--session", &id, "/compact"]).code, Some(0));
    }
}

#[test]
fn null_is_an_answer_and_a_value_too_deep_to_pass_on_is_not() {
    let world =
        World::new(texts(&[&("[".repeat(126) + &"]".repeat(126)), "null"])).file("s.json", "{}");
    let finished = world.ctl(&["run", "--output-schema", "s.json", "go"]);
    assert_eq!((finished.code, &*finished.stdout), (Some(0), "null\n"));
}

#[test]
fn an_unusable_schema_is_wrong_usage_and_costs_no_request() {
    let world = World::new([])
        .file("list", "[]")
        .file("bad", r#"{"type":"text"}"#)
        .file("cut", "{")
        .file("empty", "");
    for (file, said) in [
        ("none", "cannot read none"),
        ("list", "one object"),
        ("cut", "one object"),
        ("empty", "one object"),
        ("bad", "/type"),
    ] {
        let finished = world.ctl(&["run", "--output-schema", file, "go"]);
        assert_eq!(finished.code, Some(2), "{finished:?}");
        assert_has(&finished.stderr, &[said]);
    }
    assert_eq!(world.model.count(), 0);
}

#[test]
fn wait_gives_a_detached_runs_outcome_while_it_works_and_after_a_restart() {
    let (reply, gate) = Reply::stream().gate();
    let world = World::new([reply.say("{\"count\": 1}").finish("stop")]).file("s.json", SCHEMA);
    let id = detach(&world, &["--output-schema", "s.json"]);
    let impatient = world.ctl(&["wait", &id, "--timeout", "0"]);
    assert_eq!((impatient.code, &*impatient.stdout), (Some(3), ""));
    assert_has(
        &world.ctl(&["run", "--session", &id, "--output-schema", "s.json", "x"]).stderr,
        &["is working"],
    );
    let waiting = Process::spawn(&mut world.agentctl(&["wait", &id]));
    drop(gate);
    let live = waiting.finish();
    world.ctl(&["daemon", "stop"]);
    for finished in [live, world.ctl(&["wait", &id])] {
        assert_eq!(
            (finished.code, &*finished.stdout),
            (Some(0), "{\"count\":1}\n"),
            "{finished:?}"
        );
    }
}

#[test]
fn on_a_terminal_wait_shows_the_whole_answer_once() {
    let (reply, gate) = Reply::stream().say("forty").gate();
    let world = World::new([reply.say("-two").finish("stop")]);
    let id = detach(&world, &[]);
    let (following, _keyboard) = on_terminal(world.agentctl(&["wait", &id]));
    following.wait_for("forty");
    drop(gate);
    let live = following.finish();
    let (afterwards, _keyboard) = on_terminal(world.agentctl(&["wait", &id]));
    for shown in [live.stdout, afterwards.finish().stdout] {
        assert_eq!(["forty", "-two"].map(|part| shown.matches(part).count()), [1, 1], "{shown}");
    }
}

#[test]
fn a_detached_run_answers_by_its_policy_and_wait_exits_as_run_would() {
    let remove = || Reply::bash("rm -rf old");
    let world = World::new([remove(), Reply::text("refused"), remove(), Reply::text("over")])
        .file("old/a", "");
    let end = world.ctl(&["wait", "--json", &detach(&world, &[])]).stdout;
    assert_eq!(serde_json::from_str::<Value>(&end).unwrap()["denied"][0]["tool"], "bash");
    assert!(world.has("old"));
    let limited = world.ctl(&["wait", &detach(&world, &["--on-ask", "allow", "--max-turns", "1"])]);
    assert_eq!((limited.code, world.has("old")), (Some(3), false));
    assert_eq!(world.ctl(&["run", "--detach", "--standalone", "go"]).code, Some(2));
}

#[test]
fn wait_never_reports_a_crashed_run_or_an_older_one_as_done() {
    let (stalled, _gate) = Reply::stream().gate();
    let world = World::new([Reply::text("first"), stalled]);
    let daemon = world.serve();
    let id = detach(&world, &[]);
    assert_eq!(world.ctl(&["wait", &id]).stdout, "first\n");
    detach(&world, &["--session", &id]);
    daemon.crash();
    let finished = world.ctl(&["wait", &id]);
    assert_eq!((finished.code, &*finished.stdout), (Some(1), ""));
    assert_has(&finished.stderr, &["is not known"]);
}

#[test]
fn a_stored_outcome_opens() {
    let world = World::new([]);
    let finished = world.ctl(&["wait", adopt(&world, "outcome-v1.jsonl").to_str().unwrap()]);
    assert_eq!((finished.code, &*finished.stdout), (Some(0), "{\"count\":3}\n"));
}

#[test]
fn a_chosen_id_is_used_once_and_cannot_name_another_folder() {
    let world = World::new([Reply::text("hi")]);
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "id": "build-7" }));
    assert_eq!(frontend.id, "build-7");
    for id in ["build-7", "../x", ""] {
        assert_eq!(
            frontend.refused("session/create", json!({ "cwd": world.project, "id": id })).0,
            "invalid_params"
        );
    }
}
