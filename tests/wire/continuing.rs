//! `agentctl continue`, and the same in the chat.

use crate::support::{files::*, team::*, terminal::*, *};

/// Sessions with these names, whose daemon has died while each ran a command that counts its starts.
fn crashed(names: &[&str], before_the_crash: impl FnOnce(&World)) -> World {
    let world = World::new(obedient()).with_writable_home();
    let daemon = world.serve();
    for name in names {
        let prompt = format!("do: echo started >> {name}; {}", pause("never"));
        world.succeeds(&["run", "--detach", "--mode", "auto", "--name", name, &prompt]);
        eventually("the command runs", || world.has(name));
    }
    before_the_crash(&world);
    daemon.crash();
    world
}

#[test]
fn the_command_that_the_inbox_names_continues_a_run_with_its_queue_and_mode_and_repeats_no_call() {
    let world = crashed(&["cut"], |world| {
        world.succeeds(&["run", "--detach", "--session", "cut", "do: echo once >> queued"]);
    });
    let inbox = world.succeeds(&["inbox"]).stdout;
    let next = inbox.lines().find_map(|line| line.strip_prefix("  next: agentctl ")).unwrap();
    assert!(next.starts_with("continue "), "{inbox}");
    assert_eq!(world.succeeds(&Vec::from_iter(next.split(' '))).stdout, "over\n");

    assert_eq!([world.read("cut"), world.read("queued")], ["started\n", "once\n"]);
    assert_has(&world.sent_to_model(), &["its outcome is unknown", "cut short by a crash"]);
    let mut frontend = world.connect();
    frontend.open("cut");
    assert_eq!(frontend.call("session/configure", json!({}))["mode"], "auto");
    assert_eq!(world.inbox(), [""; 0]);
    assert_has(&world.fails(1, &["continue", "cut"]), &["no crash has", "agentctl run --session"]);
}

#[test]
fn with_no_session_it_continues_them_all_once() {
    let world = crashed(&["one", "two"], |_| {});
    assert_has(&world.succeeds(&["inbox"]).stdout, &["`agentctl continue` continues all 2"]);
    assert_eq!(world.succeeds(&["continue"]).stdout.lines().count(), 2);
    eventually("both have finished", || {
        let mut items = world.inbox();
        items.sort();
        items == ["finished one", "finished two"]
    });
    assert_eq!(world.succeeds(&["continue", "--json"]).stdout, "[]\n");
    assert_eq!(world.model.count(), 4);
}

#[test]
fn the_chat_continues_an_item_by_a_key_and_the_open_session_by_a_command() {
    let world = crashed(&["one", "two"], |_| {});
    let mut chat = Terminal::chat(&world, &["chat", "--session", "one"]);
    chat.shows("/continue or a new prompt");
    assert_has(&chat.ask("/continue"), &["over"]);
    chat.enter("/continue").shows("no crash has interrupted this session");
    chat.keys("\x14").shows("↓ chooses a session");
    chat.keys(DOWN).shows("g goes on");
    chat.keys("g").shows("continuing two");
    chat.shows("Finished");
    assert_eq!(world.model.count(), 4);
}

#[test]
fn the_receipt_names_what_was_changed_before_the_crash() {
    let script = [Reply::write("early", "x"), Reply::bash(&pause("never")), Reply::text("over")];
    let world = World::new(script).with_writable_home();
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.until("tool_output");
    daemon.crash();
    assert_has(&world.succeeds(&["continue", &frontend.id]).stderr, &["files changed: early"]);
}
