//! Typing to a background command on a terminal, which gives no more than a pipe would.

use crate::support::{files::*, *};

fn start(command: &str) -> Reply {
    Reply::calls(&[("background", json!({ "command": command, "terminal": true }))])
}

fn input(text: &str) -> (&'static str, Value) {
    ("background_input", json!({ "id": 1, "text": text }))
}

fn typing(text: &str) -> Reply {
    Reply::calls(&[input(text)])
}

fn stop() -> Reply {
    Reply::calls(&[("background_task", json!({ "id": 1, "stop": true }))])
}

fn until_exists(name: &str) -> Reply {
    Reply::bash(&format!("until [ -e {name} ]; do sleep 0.01; done"))
}

fn world_with(script: impl IntoIterator<Item = Reply>) -> World {
    World::new(script.into_iter().chain(texts(&["done", "seen", "seen"])))
        .settings(json!({ "defaultTools": ["+background"] }))
}

fn last_request(world: &World) -> String {
    world.model.transcript(world.model.count() - 1).join("\n")
}

/// Has a whole conversation with a command, and says whether that could write in the home. The
/// tests of the sandbox call it too, with a world that has no script yet.
pub fn converse(world: &World, sandbox: &str) -> bool {
    let command = "tty -s && test -e $(tty) && printf 'Name? ' > /dev/tty; touch asked; read name; \
                   echo \"hello $name\" > /dev/stderr; echo x > ~/outside; \
                   trap 'echo interrupted; exit 7' INT; touch ready; while :; do sleep 0.01; done";
    let interrupt = Reply::calls(&[("background_input", json!({ "id": 1, "keys": "ctrl-c" }))]);
    let script =
        [start(command), until_exists("asked"), typing("Ada\n"), until_exists("ready"), interrupt];
    world.model.push(script.into_iter().chain(texts(&["done", "seen"])));
    let flags = ["--tools", "+background", "--mode", "auto", "--sandbox", sandbox];
    world.ctl_with(&[], &[&["run", "go"], &flags[..]].concat());
    assert_has(&last_request(world), &["Name? Ada\nhello Ada\n", "interrupted", "Exit status 7"]);
    world.root.join("outside").exists()
}

#[test]
fn a_prompt_is_answered_and_a_key_interrupts() {
    assert!(converse(&World::new([]), "off"));
}

#[test]
fn an_open_shell_is_not_typed_to_however_it_was_started() {
    for command in [
        "PS1='$(touch ready)' bash --norc -eo pipefail",
        "./launch",
        "PS1='$(touch ready)' bash --norc",
    ] {
        let script = [start(command), until_exists("ready"), typing("rm -rf work\n"), stop()];
        let world = world_with(script).file("work/f", "");
        sh(
            &world,
            "printf '#!/bin/sh\\nPS1=\\047$(touch ready)\\047 bash --norc\\n' > launch; chmod +x launch",
        );
        world.ctl_with(&[], &["run", "--mode", "auto", "go"]);
        assert_has(&last_request(&world), &["a shell is open on the terminal of task 1"]);
        assert!(world.has("work/f"));
    }
}

#[test]
fn typing_is_judged_as_the_command_with_that_input() {
    let cases = [
        ("read first; bash", "\ngit push\n", "known only when it runs"),
        ("perl", "rmtree('work');\n", "has code that deletes folders"),
        ("cat", "[redacted:TOKEN]\n", "only stands in for a secret"),
    ];
    for (command, text, why) in cases {
        let world = world_with([start(command), typing(text), stop()]);
        world.ctl_with(&[], &["run", "--on-ask", "deny", "go"]);
        assert_has(&last_request(&world), &["This call was denied", why]);
    }
}

#[test]
fn a_mode_that_was_chosen_since_the_start_holds_for_typing() {
    let (held, gate) = Reply::stream().gate();
    let call = json!({ "index": 0, "id": "t", "function": { "name": "background_input", "arguments": input("x\n").1.to_string() } });
    let held = held.fragment(call).finish("tool_calls");
    let world = world_with([start("./save"), held, stop()]);
    sh(&world, "printf '#!/bin/sh\\necho ready; read line; touch saved\\n' > save; chmod +x save");
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    eventually("the model is asked again", || world.model.count() == 2);
    frontend.call("session/configure", json!({ "mode": "plan" }));
    drop(gate);
    assert_has(&world.model.transcript(2).join("\n"), &["another sandbox than this mode"]);
    assert!(!world.has("saved"));
}

#[test]
fn what_typing_changes_can_be_undone() {
    let command = "perl -e '$| = 1; print qq(ready\\n); unlink scalar(<STDIN>) =~ s/\\n//r'";
    let world = world_with([start(command), typing("f\n")]).file("f", "mine");
    world.ctl(&["run", "go"]);
    assert!(!world.has("f"));
    session(&world, &["undo"]);
    assert_eq!(world.read("f"), "mine");
}

#[test]
fn a_program_left_waiting_is_pointed_out_once_and_then_stopped() {
    let ran = world_with([start("echo $$ > pid; echo 'Sure?'; read answer")]).run();
    assert_has(ran.world.model.transcript(2).last().unwrap(), &["may be waiting for input"]);
    assert_has(ran.world.model.transcript(3).last().unwrap(), &["has ended. Stopped"]);
    assert_eq!((&ran.end()["outcome"], ran.world.model.count()), (&json!("done"), 4));
    assert!(!is_running(&ran.world.read("pid")));
}

#[test]
fn wrong_uses_are_refused_with_the_way_forward() {
    let background = |arguments: Value| ("background", arguments);
    let to = |arguments: Value| ("background_input", arguments);
    let calls = [
        (
            background(json!({ "command": "cat", "terminal": true, "server": true })),
            "cannot be a server",
        ),
        (
            background(json!({ "command": "cat", "terminal": true, "outside": "why" })),
            "cannot leave",
        ),
        (to(json!({ "id": 2, "text": "a" })), "has no terminal"),
        (to(json!({ "id": 3, "text": "a" })), "no task 3"),
        (to(json!({ "id": 1, "keys": ["f13"] })), "no key \"f13\""),
        (to(json!({ "id": 1, "command": "ls" })), "unknown argument `command`"),
        (input(&"a".repeat(4001)), "over 4000 bytes"),
        (input("first\n"), "first"),
        (input("second\n"), "an earlier call of this reply"),
    ];
    let server = Reply::calls(&[background(json!({ "command": "sleep 300", "server": true }))]);
    let wrong = Reply::calls(&calls.clone().map(|(call, _)| call));
    let ran = world_with([start("echo ready; cat"), server, wrong, stop()]).run();
    for ((said, _), (_, expected)) in ran.results()[2..].iter().zip(calls) {
        assert_has(said, &[expected]);
    }
}
