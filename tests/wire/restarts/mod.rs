//! `daemon/restart`: the daemon becomes the installed program, and nothing that it was doing is lost.

mod commands;
mod dialogs;
mod programs;
mod runs;

use crate::support::*;

/// Returns once the new program serves.
#[track_caller]
fn restart(world: &World) {
    world.connect().call("daemon/restart", json!({}));
}

/// Asks for a restart, and returns once that is waiting for something with these words.
#[track_caller]
fn begin_restart(world: &World, obstacle: &str) -> (Frontend, u64) {
    let mut restarter = world.connect();
    let request = restarter.send("daemon/restart", json!({}));
    eventually("the restart waits", || {
        restarter.call("daemon/status", json!({}))["restartWaitsFor"].to_string().contains(obstacle)
    });
    (restarter, request)
}

#[track_caller]
fn end_restart((mut restarter, request): (Frontend, u64)) {
    assert_eq!(restarter.response(request)["result"]["outdated"], false);
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command }))
}

fn restarts_of(daemon: &Process) -> usize {
    daemon.said().matches(" restarted ").count()
}
