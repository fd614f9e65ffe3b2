//! Telling dashboards and the user's own command what each session is doing.

use crate::support::*;

fn blocking() -> World {
    World::new([Reply::bash("rm -rf '$(touch owned)'"), Reply::text("done")])
}

#[test]
fn watching_prints_each_change_with_what_it_waits_for() {
    let world = blocking();
    let daemon = world.serve();
    let mut frontend = world.session();
    let watch = Process::spawn(&mut world.agentctl(&["status", "--watch", "--json"]));
    watch.wait_for("idle");
    frontend.prompt("go");
    watch.wait_for("blocked");
    frontend.choose("deny");
    frontend.next("run_end");
    daemon.signal(Signal::TERM);
    let lines = watch.finish().stdout;
    let states: Vec<Value> =
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let statuses: Vec<_> = states.iter().take(5).map(|state| &state["status"]).collect();
    assert_eq!(statuses, ["idle", "working", "blocked", "working", "idle"]);
    assert_has(&states[2]["waitingFor"], &["rm -rf"]);
}

#[test]
fn the_status_command_hears_of_each_change_in_order_and_gets_text_as_text() {
    let line = r#"cd "$AGENTD_CWD"; echo "$AGENTD_SESSION_NAME $AGENTD_STATUS $AGENTD_WAITING_FOR" >> heard"#;
    let world = blocking().settings(json!({ "statusCommand": line }));
    world.ctl_with(&[], &["run", "--name", "ci", "go"]);
    let heard = world.read("heard");
    let statuses: Vec<_> = heard.lines().map(|line| line.split(' ').nth(1).unwrap()).collect();
    assert_eq!(statuses, ["working", "blocked", "working", "idle"]);
    assert_has(&heard, &["ci blocked Allow bash? `rm -rf '$(touch owned)'`"]);
    assert!(!world.has("owned"));
}

#[test]
fn a_status_command_that_fails_is_reported() {
    let world = blocking().settings(json!({ "statusCommand": "exit 7" }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    assert_has(&frontend.next("notice")["message"], &["statusCommand", "7"]);
}
