//! The daemon's life: starting once, who may connect, versions, and shutting down.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::{fs::PermissionsExt, net::UnixListener, process::CommandExt},
};

use crate::support::*;

const LONG_CALL: &str = "echo $$ > pid; echo up; sleep 300";

fn pid(finished: Finished) -> Value {
    serde_json::from_str::<Value>(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"))["pid"].take()
}

#[test]
fn ten_racing_clients_start_one_daemon_even_over_a_stale_socket() {
    let world = World::new([]);
    world.serve().crash();
    assert!(world.socket().exists());
    let racers = [(); 10].map(|()| Process::spawn(&mut world.agentctl(&["call", "initialize"])));
    let pids = racers.map(|racer| pid(racer.finish()));
    assert!(pids.iter().all(|pid| *pid == pids[0]), "{pids:?}");
    let log = world.ctl(&["daemon", "logs"]).stdout;
    assert!(log.lines().count() == 1 && log.contains("listening"), "{log}");

    let second = Process::spawn(&mut world.agentd(&["serve"])).finish();
    assert_eq!((second.code, second.stdout.as_str()), (Some(1), ""));
    assert_has(&second.stderr, &["already running"]);
    assert_eq!(pid(world.ctl(&["status", "--json"])), pids[0]);
}

#[test]
fn start_and_stop_can_be_repeated_and_status_starts_nothing() {
    let world = World::new([]);
    assert_has(&world.ctl(&["status"]).stdout, &["not running"]);
    assert_eq!(world.ctl(&["daemon", "start"]).stdout, world.ctl(&["daemon", "start"]).stdout);
    assert_eq!(fs::metadata(world.socket()).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(world.ctl(&["daemon", "stop"]).stdout, "agentd has stopped\n");
    assert!(!world.socket().exists());
    assert_eq!(world.ctl(&["daemon", "stop"]).stdout, "agentd is not running\n");
}

#[test]
fn a_home_too_deep_for_a_socket_still_works_and_a_file_in_the_way_is_kept() {
    let mut world = World::new([]);
    write(world.socket(), "precious");
    assert_has(&world.ctl(&["daemon", "start"]).stderr, &["did not start", "is not a socket"]);
    assert_eq!(fs::read_to_string(world.socket()).unwrap(), "precious");

    world.home = world.root.join("deep".repeat(40));
    assert_eq!(pid(world.ctl(&["call", "initialize"])), pid(world.ctl(&["status", "--json"])));
}

#[test]
fn the_empty_file_that_bubblewrap_leaves_in_place_of_the_socket_keeps_no_daemon_from_starting() {
    let world = World::new([]);
    write(world.socket(), "");
    assert_eq!(pid(world.ctl(&["call", "initialize"])), pid(world.ctl(&["status", "--json"])));
}

#[test]
#[ignore = "needs root, to be another user"]
fn another_user_is_refused_even_when_the_socket_is_open_to_all() {
    let world = World::new([]);
    let daemon = world.serve();
    let program = world.root.join("agentctl");
    fs::copy(env!("CARGO_BIN_EXE_agentctl"), &program).unwrap();
    for path in [&world.root, &world.home, &world.socket()] {
        fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
    }
    let finished =
        Process::spawn(world.command(program, &["status"]).uid(65534).gid(65534)).finish();
    assert_has(&finished.stderr, &["belongs to another user"]);
    daemon.wait_for("refused a connection");
}

#[test]
fn a_client_says_so_when_the_daemon_is_of_another_version() {
    let world = World::new([]);
    let listener = UnixListener::bind(world.socket()).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            for line in BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok) {
                let id = serde_json::from_str::<Value>(&line).unwrap()["id"].take();
                let result =
                    json!({ "protocolVersion": 1, "version": "0.0.7", "pid": 1, "sessions": [] });
                writeln!(stream, "{}", json!({ "jsonrpc": "2.0", "id": id, "result": result }))
                    .unwrap();
            }
        }
    });
    for mut command in [world.agentctl(&["status"]), world.agentd(&["stdio"])] {
        let stderr = Process::spawn(&mut command).finish().stderr;
        assert_has(&stderr, &["0.0.7", env!("CARGO_PKG_VERSION"), "agentctl daemon restart"]);
    }
}

#[test]
fn the_stdio_bridge_shares_the_daemon_and_lends_its_folder_and_environment() {
    let world = World::new([Reply::bash("pwd; echo $FOO"), Reply::text("done")]);
    let _daemon = world.serve();
    let (mut editor, bridge) = world.stdio(world.agentd(&["stdio"]).env("FOO", "1"));
    editor.create(json!({ "cwd": "." }));
    let mut other = world.connect();
    other.attach(&editor.id, json!({}));
    let events = editor.run("go");
    assert_eq!(results(&events)[0].0, format!("{}\n1\n", world.project.display()));
    assert_eq!(other.until("run_end"), events);
    editor.end_input();
    assert_eq!(bridge.finish().code, Some(0));
}

#[test]
fn sigterm_ends_tools_tells_frontends_and_keeps_the_queue() {
    let world = World::new([Reply::bash(LONG_CALL)]);
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("tool_output");
    frontend.prompt("queued");
    daemon.signal(Signal::TERM);
    assert_eq!(frontend.next("run_end")["outcome"], "aborted");
    let finished = daemon.finish();
    assert_eq!(
        (finished.code, finished.stdout.as_str(), world.socket().exists()),
        (Some(0), "", false)
    );
    assert!(!is_running(&world.read("pid")));

    let _daemon = world.serve();
    assert_eq!(world.connect().attach(&frontend.id, json!({}))["queue"][0]["text"], "queued");
}

/// A private daemon that runs a tool, with more output queued than its frontend's socket holds.
fn backed_up(command: &str) -> (Frontend, Process, World) {
    let call = json!({ "id": "a", "function": { "name": "bash", "arguments": json!({ "command": command }).to_string() } });
    let world =
        World::new([Reply::stream().say(&"x".repeat(1 << 20)).fragment(call).finish("tool_calls")]);
    let (mut frontend, daemon) =
        world.stdio(world.agentd(&["stdio", "--standalone"]).env("AGENTD_LOG", "info"));
    frontend.create(json!({ "cwd": world.project }));
    frontend.prompt("go");
    eventually("the tool starts", || world.has("pid") && world.read("pid").ends_with('\n'));
    (frontend, daemon, world)
}

#[test]
fn end_of_input_and_sigterm_together_are_one_orderly_shutdown() {
    let (mut frontend, daemon, world) = backed_up(LONG_CALL);
    frontend.end_input();
    daemon.signal(Signal::TERM);
    let events = frontend.until("run_end");
    assert_eq!(
        (streamed(&events).len(), &events.last().unwrap()["outcome"]),
        (1 << 20, &json!("aborted"))
    );
    assert_eq!((frontend.line(), daemon.finish().code), ("".into(), Some(0)));
    assert!(!is_running(&world.read("pid")));
    assert_eq!(
        stored(&frontend.path)
            .iter()
            .filter(|entry| entry["message"]["role"] == "toolResult")
            .count(),
        1
    );
}

#[test]
fn a_second_signal_exits_at_once_and_still_kills_tools() {
    let (_frontend, daemon, world) = backed_up(&format!("trap '' TERM; {LONG_CALL}"));
    daemon.signal(Signal::TERM);
    daemon.wait_for("shutting down");
    daemon.signal(Signal::TERM);
    assert_eq!(daemon.finish().code, Some(143));
    eventually("the tool ends", || !is_running(&world.read("pid")));
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_started_on_demand_holds_nothing_that_its_starter_had_open() {
    let world = World::new([]);
    let script = format!("exec 7> held; exec {} daemon start", env!("CARGO_BIN_EXE_agentctl"));
    Process::spawn(&mut world.command("bash", &["-c", &script])).finish();
    let open = fs::read_dir(format!("/proc/{}/fd", pid(world.ctl(&["status", "--json"])))).unwrap();
    let targets: Vec<_> = open.filter_map(|fd| fs::read_link(fd.unwrap().path()).ok()).collect();
    assert!(targets.len() > 3 && !targets.contains(&world.project.join("held")), "{targets:?}");
}
