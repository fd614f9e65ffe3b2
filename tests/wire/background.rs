//! Commands that go on beside the agent, and wake it when they end.

use crate::support::*;

/// It ends once the test makes the file `go`.
const WAITING: &str = "echo $$ > pid; echo begun; until [ -f ../go ]; do sleep 0.01; done";

fn start(arguments: Value, rest: impl IntoIterator<Item = Reply>) -> (Frontend, Process, World) {
    let world = World::new(
        [Reply::calls(&[("background", arguments)]), Reply::text("started")]
            .into_iter()
            .chain(rest),
    );
    let daemon = world.serve();
    let mut frontend = world.session_with(json!({ "tools": ["+background"] }));
    frontend.prompt("go");
    eventually("the command starts", || world.has("pid"));
    (frontend, daemon, world)
}

#[test]
fn no_request_is_made_while_it_runs_and_its_end_starts_one_turn_with_bounded_output() {
    let command = format!("{WAITING}; seq 100000; exit 3");
    let (mut frontend, _daemon, world) =
        start(json!({ "command": command }), texts(&["meanwhile", "seen"]));
    assert_has(&frontend.next("notice")["message"], &["waiting for a background command"]);
    frontend.prompt("a question");
    frontend.next("notice");
    assert_eq!(world.model.count(), 3);
    write(world.root.join("go"), "");
    assert_eq!((&frontend.next("run_end")["text"], world.model.count()), (&json!("seen"), 4));
    let report = world.model.transcript(3).pop().unwrap();
    assert_has(
        &report,
        &["user: Background task 1", "Exit status 3", "100000\n", "The whole output is in"],
    );
    assert!(report.len() < 9000);
}

#[test]
fn a_server_lets_the_run_end_and_wakes_the_agent_if_it_dies() {
    let (mut frontend, _daemon, world) =
        start(json!({ "command": WAITING, "server": true }), [Reply::text("woken")]);
    assert_eq!(frontend.next("run_end")["text"], "started");
    frontend.call("session/detach", json!({}));
    write(world.root.join("go"), "");
    assert_has(world.model.transcript(2).last().unwrap(), &["has ended. Exit status 0", "begun"]);
    eventually("the answer is stored", || {
        stored(&frontend.path).iter().any(|entry| entry.to_string().contains("woken"))
    });
    assert_eq!(world.model.count(), 3);
}

#[test]
fn its_output_can_be_read_and_stopping_it_wakes_nobody() {
    let (mut frontend, _daemon, world) = start(json!({ "command": WAITING, "server": true }), []);
    frontend.next("run_end");
    let mut check = |arguments: Value| {
        world.model.push([Reply::calls(&[("background_task", arguments)]), Reply::text("ok")]);
        results(&frontend.run("look")).remove(0).0
    };
    eventually("there is output", || check(json!({ "id": 1 })).ends_with("begun\n"));
    assert_has(&check(json!({ "id": "1" })), &["nothing new"]);
    assert_has(&check(json!({})), &["1: echo"]);
    assert_has(&check(json!({ "id": 1, "stop": true })), &["Stopped"]);
    assert_has(&check(json!({ "id": 7 })), &["no task 7"]);
    assert!(
        !is_running(&world.read("pid"))
            && !world
                .model
                .request(world.model.count() - 1)
                .body
                .contains(r#""user","content":"Background"#)
    );
}

#[test]
fn an_abort_ends_what_is_waited_for_and_a_shutdown_ends_servers() {
    let (mut frontend, _daemon, world) = start(json!({ "command": WAITING }), []);
    frontend.next("notice");
    frontend.call("session/abort", json!({}));
    assert_eq!(frontend.next("run_end")["outcome"], "aborted");
    eventually("the command ends", || !is_running(&world.read("pid")));

    let (mut frontend, daemon, world) = start(json!({ "command": WAITING, "server": true }), []);
    frontend.next("run_end");
    daemon.signal(Signal::TERM);
    daemon.finish();
    assert!(!is_running(&world.read("pid")) && world.model.count() == 2);
}

#[test]
fn what_it_changes_after_its_call_is_verified() {
    let start = Reply::calls(&[("background", json!({ "command": "sleep 0.2; touch a" }))]);
    let world = World::new([start].into_iter().chain(texts(&["a", "b"])))
        .home_file("verify.json", r#"{"command":"test -f a"}"#);
    assert_has(
        &world.ctl_with(&[], &["run", "--tools", "+background", "go"]).stderr,
        &["· verified"],
    );
}

#[test]
fn a_server_that_keeps_dying_wakes_the_agent_only_within_the_prompts_limits() {
    for (limit, runs) in [(Value::Null, 4), (json!(4), 2)] {
        let restart = || {
            Reply::calls(&[(
                "background",
                json!({ "command": "until rm die; do sleep 0.01; done", "server": true }),
            )])
        };
        let world = World::new(
            (0..runs).flat_map(|_| [restart(), Reply::text("up")]).chain([Reply::text("told")]),
        );
        let _daemon = world.serve();
        let mut frontend = world.session_with(json!({ "tools": ["+background"] }));
        frontend.call("session/prompt", json!({ "text": "go", "maxTurns": limit }));
        for _ in 0..runs {
            assert_eq!(frontend.next("run_end")["text"], "up");
            write(world.project.join("die"), "");
        }
        // A session is unloaded only once it has no command left and no run.
        frontend.call("session/detach", json!({}));
        eventually("it is unloaded", || {
            frontend.call("daemon/status", json!({}))["sessions"] == json!([])
        });
        assert_eq!(world.model.count(), runs * 2);
    }
}

#[test]
fn a_line_that_is_redrawn_is_read_as_it_stands() {
    let command = format!(r"printf 'part %d\r' $(seq 5000); echo; {WAITING}");
    let (mut frontend, _daemon, world) = start(json!({ "command": command, "server": true }), []);
    frontend.next("run_end");
    let mut seen = String::new();
    eventually("all is read", || {
        world
            .model
            .push([Reply::calls(&[("background_task", json!({ "id": 1 }))]), Reply::text("ok")]);
        seen += &results(&frontend.run("look")).remove(0).0;
        seen.ends_with("begun\n")
    });
    assert!(seen.contains("\npart 5000\n") && !seen.contains('\r'), "{seen}");
}
