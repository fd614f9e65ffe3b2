//! Which program takes over, what happens if it cannot, and `agentctl daemon restart` and `stop`.

use std::{fs, io::Write, os::unix::net::UnixListener, process::Stdio};

use super::*;
use crate::support::files::*;

use agentd_protocol::Object;

const AGENTD: &str = env!("CARGO_BIN_EXE_agentd");

fn blocked_run(world: World) -> (Frontend, Value, Process, World) {
    let world = world.settings(json!({ "permissions": { "ask": ["bash"] } }));
    world.model.push([Reply::bash("echo x >> log"), Reply::text("done")]);
    let daemon = world.serve();
    let mut frontend = world.session_with(json!({ "name": "mine" }));
    frontend.prompt("go");
    let request = frontend.asked();
    (frontend, request, daemon, world)
}

#[track_caller]
fn assert_goes_on(world: &World, frontend: &mut Frontend, request: &Value) {
    frontend.respond(request, json!({ "optionId": "allow" }));
    assert_eq!(
        (&frontend.next("run_end")["text"], world.read("log")),
        (&json!("done"), "x\n".into())
    );
}

#[test]
fn the_daemon_goes_on_if_the_new_program_does_not_come_up() {
    let late = format!(
        "[ -e ~/tried ] && echo 'it broke late' >&2 && exit 1; touch ~/tried; exec {AGENTD} \"$@\""
    );
    let world = World::new([])
        .program("failing", "echo 'libfoo.so is missing' >&2; exit 127")
        .program("silent", "exit 0")
        .program("another", "echo 'some other program, which talks'; cat >/dev/null")
        .program("late", &late);
    let (mut frontend, request, _daemon, world) = blocked_run(world);
    for (name, why) in [
        ("missing", "No such file"),
        ("failing", "libfoo.so is missing"),
        ("silent", "exit status: 0"),
        ("another", "it is not agentd"),
        ("late", "it broke late"),
    ] {
        let program = world.root.join("bin").join(name);
        let (kind, message) = frontend.refused("daemon/restart", json!({ "program": program }));
        assert_eq!(kind, "failed");
        assert_has(&message, &[name, why, "the daemon goes on"]);
    }
    assert_goes_on(&world, &mut frontend, &request);
}

#[test]
fn a_relay_that_is_killed_at_the_exec_takes_nothing_along() {
    let killing = format!(
        "if [ $1 = relay ]; then echo $$ > ~/relay; else kill -9 $(cat ~/relay); fi; exec {AGENTD} \"$@\""
    );
    let (mut frontend, request, _daemon, world) =
        blocked_run(World::new([]).program("killing", &killing));
    // More than the relay's socket holds.
    let large = json!({ "env": { "LARGE": "large ".repeat(200_000) } });
    let mut other = world.connect();
    other.call("initialize", large);
    other.create(json!({ "cwd": world.project, "noSession": true }));
    frontend.call("daemon/restart", json!({ "program": world.root.join("bin/killing") }));
    assert_goes_on(&world, &mut frontend, &request);
}

#[test]
#[cfg(target_os = "linux")]
fn the_state_does_not_stay_open_and_passes_a_limit_on_the_size_of_files() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let (mut frontend, request, daemon, world) = blocked_run(World::new([]));
    let limit = |current| {
        prlimit(Some(daemon.pid()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap()
    };
    for size in [Some(100), None] {
        limit(size);
        restart(&world);
        let input = fs::read_link(format!("/proc/{}/fd/0", daemon.pid().as_raw_pid()));
        assert_eq!(input.unwrap().to_str(), Some("/dev/null"));
    }
    assert_goes_on(&world, &mut frontend, &request);
}

#[test]
fn settings_that_would_fail_a_run_refuse_the_restart() {
    let (mut frontend, request, daemon, world) = blocked_run(World::new([]));
    write(world.home.join("settings.json"), "{ \"permissions\": ");
    let finished = world.ctl(&["daemon", "restart"]);
    assert_eq!((finished.code, restarts_of(&daemon)), (Some(1), 0));
    assert_has(&finished.stderr, &["settings.json", "the daemon goes on"]);
    assert_goes_on(&world, &mut frontend, &request);
}

#[test]
fn a_client_that_meets_a_daemon_from_before_an_upgrade_offers_the_restart() {
    let installed = format!("echo \"$1\" >> ~/started; exec {AGENTD} \"$@\"");
    let (mut frontend, request, daemon, world) =
        blocked_run(World::new([]).program("installed", &installed));
    frontend.call("daemon/restart", json!({ "program": world.root.join("bin/installed") }));
    assert_eq!(fs::read_to_string(world.root.join("started")).unwrap(), "relay\nrelay\nserve\n");
    assert_eq!(world.ctl(&["status"]).stderr, "");

    let world = world.program("installed", &format!("{installed} # upgraded"));
    assert_has(&world.ctl(&["status"]).stderr, &["`agentctl daemon restart`"]);
    let new = json_of(&world, &["daemon", "restart"]);
    assert_eq!((&new["pid"], &new["outdated"]), (&json!(daemon.pid().as_raw_pid()), &json!(false)));
    assert_eq!(world.ctl(&["status"]).stderr, "");
    assert_goes_on(&world, &mut frontend, &request);
}

#[test]
fn a_daemon_that_cannot_hand_over_is_replaced_once_it_is_idle() {
    let world = World::new([]);
    let listener = UnixListener::bind(world.socket()).unwrap();
    let restarting = Process::spawn(&mut world.agentctl(&["daemon", "restart"]));
    let mut old = Frontend::new(listener.accept().unwrap().0);
    drop(listener);
    let request = old.message();
    let unknown =
        json!({ "code": -32601, "message": "no method", "data": { "kind": "method_not_found" } });
    old.write(format!("{}\n", json!({ "jsonrpc": "2.0", "id": request["id"], "error": unknown })));
    let state = |status: &str| {
        let session = json!({ "sessionId": "s1", "cwd": "/", "status": status, "loaded": true });
        json!({ "protocolVersion": 1, "version": "0.1.0", "pid": 1, "sessions": [session] })
    };
    for (method, status) in
        [("daemon/status", "working"), ("daemon/status", "idle"), ("daemon/shutdown", "idle")]
    {
        let request = old.message();
        assert_eq!(request["method"], method);
        old.respond(&request, state(status));
    }
    drop(old);
    let finished = restarting.finish();
    assert_has(&finished.stderr, &["too old", "waiting for s1"]);
    assert_has(&finished.stdout, &["is running"]);
    assert_eq!(world.connect().call("daemon/status", json!({}))["outdated"], false);
}

#[test]
fn a_private_daemon_and_a_batch_refuse_it() {
    let world = World::new([]);
    assert_has(&world.ctl_with(&[], &["call", "daemon/restart"]).stderr, &["a private daemon"]);
    let _daemon = world.serve();
    let mut frontend = world.connect();
    frontend.write("[{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"daemon/restart\"}]\n");
    assert_has(&frontend.message()[0]["error"]["message"], &["not in a batch"]);
}

#[test]
fn a_stop_says_what_is_working_and_on_a_terminal_asks_first() {
    let (mut frontend, _request, _daemon, world) = blocked_run(World::new([]));
    let (asking, mut keyboard) = on_terminal(world.agentctl(&["daemon", "stop"]));
    asking.wait_for("[y/N]");
    keyboard.write_all(b"\n").unwrap();
    let declined = asking.finish();
    assert_eq!(declined.code, Some(1));
    assert_has(
        &declined.stdout,
        &[&frontend.id, "blocked", "mine", "daemon restart", "left running"],
    );

    let stopped = world.ctl(&["daemon", "stop"]);
    assert_eq!((stopped.code, &*stopped.stdout), (Some(0), "agentd has stopped\n"));
    assert_has(&stopped.stderr, &[&frontend.id]);
    assert_eq!(frontend.next("run_end")["outcome"], "aborted");
}

/// `RECORD=1` writes the fixture anew, as a new format has to.
#[test]
fn a_state_of_the_first_format_is_taken_up() {
    let world = World::new([]).settings(json!({ "permissions": { "ask": ["bash(touch *)"] } }));
    let root = world.root.to_str().unwrap().to_owned();
    if std::env::var_os("RECORD").is_some() {
        return record_state(world, &root);
    }
    let state = fs::read_to_string(fixture("restart-v1.json")).unwrap().replace("/ROOT", &root);
    write(world.root.join("state.json"), &state);
    write(world.project.join("one"), "before\n");
    world.model.push([Reply::text("done")]);
    let mut command = world.agentd(&["serve", "--take-over=0"]);
    let daemon = world.serve_as(
        command.stdin(Stdio::from(fs::File::open(world.root.join("state.json")).unwrap())),
    );

    let state: Value = serde_json::from_str(&state).unwrap();
    let mut frontend = world.connect();
    frontend.attach(&text(&state["sessions"]["loaded"][0]["session"]["id"]), json!({}));
    frontend.choose("allow");
    let events = frontend.until("run_end");
    let end = events.last().unwrap();
    assert_eq!(
        (&end["outcome"], &end["turns"], &end["receipt"]["fileCount"]),
        (&json!("done"), &json!(2), &json!(2)),
        "{}",
        daemon.said()
    );
    assert_eq!(
        (world.read("one"), world.has("two"), results(&events).len()),
        ("before\n".into(), true, 2)
    );
}

/// Without what is bound to one process: its open files, and so its connections.
fn record_state(world: World, root: &str) {
    let keeping = format!(
        "[ $1 = relay ] && {{ tee ~/state | {AGENTD} relay; exit; }}; exec {AGENTD} \"$@\""
    );
    let world = world.program("keeping", &keeping);
    world.model.push([Reply::calls(&[bash("touch two"), bash("echo before >> one")])]);
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "noSession": true }));
    frontend.call("session/prompt", json!({ "text": "go", "maxTurns": 5 }));
    frontend.asked();
    frontend.call("daemon/restart", json!({ "program": world.root.join("bin/keeping") }));
    let state = fs::read_to_string(world.root.join("state")).unwrap().replace(root, "/ROOT");
    let mut state: Object = serde_json::from_str(&state).unwrap();
    state.retain(|name, _| ["format", "program", "sessions"].contains(&&**name));
    write(fixture("restart-v1.json"), format!("{}\n", Value::Object(state)));
}
