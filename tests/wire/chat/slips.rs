//! Keys and text that come at the wrong moment, or that only look like a command.

use rustix::process::Signal;

use super::inbox::choose;
use crate::support::{files::*, team::*, terminal::*, *};

#[test]
fn a_paste_that_starts_with_a_bang_stays_a_prompt_however_it_comes_back() {
    let world = World::new(texts(&["a", "b", "c", "d"]));
    let log = "! Undefined control sequence.\ntouch ran";
    let mut chat = Terminal::chat(&world, &[]);
    chat.paste(log).ask("");
    chat.keys(UP).ask("");
    chat.enter("/undo").edits("  touch ran").ask("");
    chat.leave();
    Terminal::chat(&world, &[]).keys(UP).ask("");
    for request in 0..4 {
        assert_eq!(prompts(&world, request).last().unwrap(), log);
    }
    assert!(!world.has("ran"));
}

#[test]
fn a_yes_that_was_about_to_go_to_one_dialog_does_not_grant_the_next() {
    let calls =
        Vec::from_iter((0..10).map(|at| ("bash", json!({ "command": format!("touch {at}") }))));
    let world = World::new([Reply::calls(&calls)]);
    let mut chat = Terminal::chat(&world, &["chat", "--name", "asks", "--mode", "ask", "go"]);
    chat.shows("1 of 10");
    let mut other = world.connect();
    other.open("asks");
    // On a busy machine the word can come so late that it rightly counts, and is tried again.
    for left in (2..10).rev() {
        other.choose("deny");
        chat.until("it has closed", |text| text.matches("answered elsewhere").count() == 10 - left);
        if !chat.keys("yes").shows("> yes").contains("waiting for your answer") {
            break;
        }
        chat.keys("\x15").hides("> yes");
    }
    chat.shows("waiting for your answer");
    chat.enter("").shows("typed before the question came");
    assert!((0..10).all(|at| !world.has(&at.to_string())));
}

#[test]
fn a_dialogs_text_waits_for_the_draft_and_a_half_typed_secret_is_not_stored() {
    let world = World::new(texts(&["a"]));
    let mut chat = Terminal::chat(&world, &["chat", "--name", "asks", "go"]);
    chat.shows("1 turn");
    chat.keys("  my draft").edits(">   my draft");
    let mut other = world.connect();
    other.open("asks");
    other.send("dialog/open", json!({ "kind": "input", "title": "Token?", "prefill": "pre" }));
    chat.shows("waiting for your answer");
    chat.keys("\x15").edits("> pre");
    chat.keys("\x01").paste("!hunter2").edits("> !hunter2pre");
    chat.process.signal(Signal::HUP);
    chat.process.exit_code();
    assert!(!world.home.join("history").exists());
}

#[test]
fn a_cleared_draft_comes_back_even_if_it_starts_with_a_space() {
    let world = World::new([]);
    let mut chat = Terminal::chat(&world, &[]);
    chat.keys("  indented").edits(">   indented").keys("\x03").hides("indented");
    chat.keys(UP).edits(">   indented");
}

#[test]
fn what_was_saved_in_an_editor_that_then_fails_is_kept() {
    let world = World::new([]).program("my-editor", r#"echo my essay > "$1"; exit 1"#);
    let mut command = world.agentctl(&[]);
    command.env("EDITOR", "my-editor").env("TMPDIR", &world.root);
    let mut chat = Terminal::of(command, 200, 30);
    let shown = chat.keys("\x07").shows(".md");
    let path = shown.split_whitespace().find(|word| word.ends_with(".md")).unwrap();
    assert_eq!(read(path.into()), "my essay\n");
}

#[test]
fn a_daemon_that_is_stuck_does_not_trap_the_terminal() {
    let world = World::new([]);
    let daemon = world.serve();
    let mut chat = Terminal::chat(&world, &[]);
    chat.shows("The inbox is empty");
    daemon.signal(Signal::STOP);
    chat.enter("my prompt").keys("\x03");
    let code = chat.process.exit_code();
    daemon.signal(Signal::CONT);
    assert_eq!(code, Some(1));
    chat.shows("the daemon had not answered");
    assert_has(&read(world.home.join("history")), &["my prompt"]);
}

#[test]
fn a_session_that_was_only_looked_at_gives_the_next_agent_none_of_its_freedom() {
    let world = repository();
    world.succeeds(&[
        "run",
        "--detach",
        "--name",
        "free",
        "--mode",
        "auto",
        "--sandbox",
        "off",
        "hi",
    ]);
    let mut chat = Terminal::chat(&world, &[]);
    chat.enter("/mode ask").shows("ask mode");
    chat.shows("no files changed");
    choose(&mut chat, "free");
    chat.enter("").shows("auto mode · no sandbox");
    chat.keys("\x14").shows("── Inbox");
    chat.enter("/worktree --name next hi").shows("started in a worktree");
    let mut other = world.connect();
    other.open("next");
    let setup = other.call("session/configure", json!({}));
    assert_eq!((&setup["mode"], &setup["sandboxIsDefault"]), (&json!("ask"), &json!(true)));
}

#[test]
fn a_key_for_an_item_that_has_gone_does_not_act_on_its_neighbour() {
    let world = repository();
    world.agent("work", "do: touch new.txt");
    world.succeeds(&["run", "--detach", "--name", "talk", "hi"]);
    let mut chat = Terminal::chat(&world, &[]);
    chat.shows("no files changed");
    choose(&mut chat, "talk");
    world.succeeds(&["inbox", "clear", "talk"]);
    chat.hides("talk");
    chat.keys("x").edits("> x").keys("\x15");
    choose(&mut chat, "work");
    chat.keys("x").shows("Its work has not landed");
    chat.enter("y").shows("The inbox is empty");
}

#[test]
fn a_comment_is_not_stored_on_a_line_that_has_changed_meanwhile() {
    let world = repository();
    let mut chat = Terminal::chat(&world, &["chat", "-w", "fix", "do: echo one > new.txt"]);
    chat.shows("verified");
    chat.keys("\x0c").shows("+ one");
    chat.keys("c").shows("Comment on new.txt:1");
    world.succeeds(&["run", "--session", "fix", "do: sed -i '1i zero' new.txt"]);
    chat.enter("why one?").shows("has changed since you saw it");
    chat.shows("+ zero");
    chat.keys("Gc").shows("Comment on new.txt:2");
    chat.enter("").shows("┃ why one?");
}

#[test]
fn a_review_says_that_a_file_still_has_a_conflict() {
    let world = repository();
    for name in ["one", "two"] {
        world.agent(name, &format!("do: sed -i 2s/.*/{name}/ a.txt"));
    }
    world.succeeds(&["land", "one"]);
    world.fails(1, &["land", "two", "--no-repair"]);
    assert_eq!(json_of(&world, &["inbox"])[0]["receipt"]["checks"], json!([]));
    let mut chat = Terminal::chat(&world, &["chat", "--session", "two"]);
    chat.keys("\x0c").shows("still has a landing's conflict markers");
}
