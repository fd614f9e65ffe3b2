//! Commands that run on through a restart, or through a suspension of the daemon.

use std::{fs, thread::sleep, time::Duration};

use rustix::process::Signal;

use super::*;
use crate::support::files::*;

fn background(arguments: Value) -> Reply {
    Reply::calls(&[("background", arguments)])
}

fn with_tools(sandbox: &str) -> Value {
    json!({ "tools": ["+background"], "sandbox": sandbox })
}

#[test]
fn a_background_command_keeps_its_output_its_status_and_its_changes() {
    for sandbox in ["workspace", "off"] {
        let lines = format!(
            "echo a > early; seq 100000; {}; echo b > late; echo after; exit 3",
            pause("go")
        );
        let replies = [
            background(json!({ "command": script(&lines) })),
            Reply::text("started"),
            Reply::text("seen"),
        ];
        let world = World::new(replies);
        let _daemon = world.serve();
        let mut frontend = world.session_with(with_tools(sandbox));
        frontend.prompt("go");
        assert_has(&frontend.next("notice")["message"], &["waiting for a background command"]);
        eventually("it has begun", || world.has("early"));
        restart(&world);
        restart(&world);
        release(&world, "go");

        let end = frontend.next("run_end");
        let report = world.model.transcript(2).pop().unwrap();
        assert_has(&report, &["Exit status 3", "100000\nwaiting\nafter"]);
        let whole = fs::read_to_string(report.rsplit(' ').next().unwrap()).unwrap();
        assert_eq!(whole.lines().count(), 100_002);
        assert_eq!((&end["text"], &end["receipt"]["fileCount"]), (&json!("seen"), &json!(2)));
        frontend.call("session/undo", json!({}));
        assert_eq!((world.has("early"), world.has("late")), (false, false));
    }
}

#[test]
fn a_terminal_can_still_be_typed_to() {
    let start = background(
        json!({ "command": "printf 'Name? '; read name; echo \"hello $name\"", "terminal": true }),
    );
    let typing = Reply::calls(&[("background_input", json!({ "id": 1, "text": "Ann\n" }))]);
    let world = World::new(
        [start, Reply::bash(&pause("go")), typing].into_iter().chain(texts(&["done", "seen"])),
    );
    let _daemon = world.serve();
    let mut frontend = world.session_with(with_tools("workspace"));
    frontend.prompt("go");
    world.model.request(1);
    let restarting = begin_restart(&world, "echo waiting");
    release(&world, "go");
    end_restart(restarting);
    assert_has(&results(&frontend.until("run_end"))[2].0, &["hello Ann"]);
}

#[test]
fn servers_run_on_and_still_end_with_the_daemon() {
    for sandbox in ["workspace", "off"] {
        let ticking = |name: &str| format!("while echo tick; do touch {name}; sleep 0.01; done");
        let calls = [
            (
                "background",
                json!({ "command": format!("echo $$ > server.pid; {}", ticking("server")), "server": true }),
            ),
            bash(&format!("({}) & echo $! > left.pid", ticking("left"))),
        ];
        let world = World::new([Reply::calls(&calls), Reply::text("started")]);
        let daemon = world.serve();
        let mut frontend = world.session_with(with_tools(sandbox));
        frontend.run("go");
        restart(&world);
        // Another daemon ends what it takes for the commands of one that has crashed.
        assert_eq!(world.ctl_with(&[], &["status"]).code, Some(0));
        for name in ["server", "left", "server", "left"] {
            let _ = fs::remove_file(world.project.join(name));
            eventually("it still ticks", || world.has(name));
        }
        assert_eq!(frontend.call("daemon/status", json!({}))["backgroundCommands"], 2);
        drop(daemon);
        assert_eq!(
            ["server.pid", "left.pid"].map(|name| is_running(&world.read(name))),
            [false; 2]
        );
    }
}

#[test]
fn a_suspension_is_not_counted_against_a_commands_time_limit() {
    let waiting = |name| {
        ("bash", json!({ "command": format!("{}; touch {name}", pause(name)), "timeout": 3 }))
    };
    let world =
        World::new([Reply::calls(&[waiting("during"), waiting("after")]), Reply::text("done")]);
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.until("tool_output");
    frontend.until("tool_output");
    daemon.signal(Signal::STOP);
    release(&world, "during");
    // The suspension itself is what is being tested.
    sleep(Duration::from_millis(3200));
    daemon.signal(Signal::CONT);
    frontend.until("tool_end");
    release(&world, "after");
    assert_eq!(results(&frontend.until("run_end")), vec![("waiting\n".to_owned(), false); 2]);
}
