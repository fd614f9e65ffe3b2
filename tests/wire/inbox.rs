//! Who waits, who has failed, whose work is unseen, and who is about to conflict.

use crate::support::{files::*, team::*, *};

fn start(world: &World, name: &str, prompt: &str) {
    world.succeeds(&["run", "--detach", "--name", name, prompt]);
}

fn until_inbox_is(world: &World, items: &[&str]) {
    eventually(&format!("the inbox is {items:?}"), || world.inbox() == items);
}

#[test]
fn it_tells_runs_apart_with_their_receipts_and_survives_a_restart() {
    let world = repository();
    world.agent("good", "do: touch new.txt");
    world.fails(4, &["run", "-w", "bad", "do: echo BROKEN > c.txt"]);
    world.succeeds(&["daemon", "stop"]);

    assert_eq!(world.inbox(), ["failed bad", "finished good"]);
    let items = json_of(&world, &["inbox"]);
    assert_eq!([&items[0]["outcome"], &items[1]["outcome"]], ["unverified", "done"]);
    assert_eq!([&items[1]["status"], &items[1]["worktree"]], ["idle", "good"]);
    assert_eq!(
        (&items[1]["verified"], &items[1]["project"]),
        (&json!(true), &json!(world.project))
    );
    assert_eq!(items[1]["receipt"]["files"][0]["path"], "new.txt");
    assert_has(
        &world.succeeds(&["inbox"]).stdout,
        &["good · verified", "new.txt", "agentctl land"],
    );
    assert_has(&session(&world, &["list"]).stdout, &["unverified  [bad]", "done        [good]"]);
}

#[test]
fn an_item_clears_when_it_is_seen_landed_cleared_or_deleted() {
    let world = repository();
    for name in ["seen", "landed", "cleared", "deleted", "left"] {
        world.agent(name, &format!("do: touch {name}.txt"));
    }
    world.connect().open("seen");
    world.succeeds(&["land", "landed"]);
    world.succeeds(&["inbox", "clear", "cleared"]);
    session(&world, &["delete", "deleted"]);
    assert_eq!(world.inbox(), ["finished left"]);
    assert_eq!(json_of(&world, &["inbox", "clear"]), json!([]));
}

#[test]
fn a_run_that_someone_watched_is_no_news_and_status_still_says_how_it_ended() {
    let world = World::new([Reply::status(400, "no such model", &[])]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.run("go");
    assert_eq!(world.inbox(), [""; 0]);
    assert_has(&world.succeeds(&["status"]).stdout, &["idle      failed"]);
}

#[test]
fn the_feed_follows_a_session_from_blocked_to_finished_to_seen() {
    let world = repository();
    let _daemon = world.serve();
    let mut watcher = world.connect();
    assert_eq!(watcher.call("inbox/watch", json!({})), json!({ "items": [] }));
    let mut change = || watcher.take(|it| it["method"] == "inbox/changed")["params"]["item"].take();
    let flags = ["--mode", "ask", "--on-ask", "wait", "--name", "asks"];
    let id =
        world.succeeds(&[&["run", "--detach", "do: touch new.txt"], &flags[..]].concat()).stdout;

    let blocked = change();
    assert_eq!(
        [&blocked["reason"], &blocked["status"], &blocked["name"]],
        ["blocked", "blocked", "asks"]
    );
    assert!(blocked["waitingFor"].is_string());
    world.succeeds(&["inbox", "clear"]);
    assert_eq!(world.inbox(), ["blocked asks"]);

    let mut answerer = world.connect();
    answerer.attach(id.trim(), json!({ "unattended": true }));
    answerer.choose("deny");
    assert_eq!(change(), Value::Null);
    assert_eq!(change()["reason"], "finished");
    world.connect().open("asks");
    assert_eq!(change(), Value::Null);
}

#[test]
fn a_run_that_a_crash_cut_short_is_there_until_the_session_goes_on() {
    let world = repository();
    let daemon = world.serve();
    start(&world, "cut", &format!("do: {}", pause("never")));
    world.model.request(0);
    assert_eq!(world.inbox(), [""; 0]);
    daemon.crash();
    assert_eq!(world.inbox(), ["interrupted cut"]);
    world.fails(2, &["run", "--detach", "--session", "cut", "/nosuch"]);
    assert_eq!(world.inbox(), ["interrupted cut"]);
    world.succeeds(&["run", "--detach", "--session", "cut", "go on"]);
    until_inbox_is(&world, &["finished cut"]);
}

#[test]
fn two_agents_that_change_the_same_lines_hear_of_it_while_they_work_and_so_does_the_inbox() {
    let world = repository();
    world.agent("one", "do: sed -i '1s/.*/one/' a.txt b.txt");
    world.agent("apart", "do: sed -i '20s/.*/apart/' a.txt; sed -i '1s/.*/one/' b.txt");
    assert!(!world.sent_to_model().contains("Another agent"));
    world.succeeds(&["inbox", "clear"]);

    let asked = world.model.count();
    world.agent("two", "do: sed -i '1s/.*/two/' a.txt");
    let warned = world.model.transcript(asked + 1).pop().unwrap();
    assert_has(&warned, &["Another agent (\"one\")", "a.txt"]);
    assert_eq!(world.inbox(), ["conflict two", "conflict one"]);
    assert_has(&world.succeeds(&["inbox"]).stdout, &["would conflict with two in a.txt"]);

    world.succeeds(&["run", "--session", "one", "go on"]);
    let told = world.model.request(world.model.count() - 1).body;
    assert_eq!(told.matches("Another agent (\\\"two\\\")").count(), 1);
}

#[test]
fn a_conflict_that_is_gone_leaves_both_items_and_a_winning_attempt_can_make_one() {
    let world = repository();
    world.agent("one", "do: sed -i '1s/.*/one/' a.txt");
    world.succeeds(&["run", "-w", "two", "--attempts", "2", "do: sed -i '1s/.*/two/' a.txt"]);
    assert_eq!(world.inbox(), ["conflict two", "conflict one"]);
    world.succeeds(&["review", "reject", "two", "a.txt"]);
    assert_eq!(world.inbox(), ["finished two", "finished one"]);
    assert_eq!(json_of(&world, &["inbox"])[1]["conflicts"], Value::Null);
}

#[test]
fn a_failing_check_stays_on_record_through_a_question_and_goes_with_one_that_passes() {
    let world = repository();
    world.fails(4, &["run", "-w", "bad", "do: echo BROKEN > c.txt"]);
    world.succeeds(&["run", "--detach", "--session", "bad", "what happened?"]);
    eventually("it has answered", || world.succeeds(&["status"]).stdout.contains("idle"));
    until_inbox_is(&world, &["failed bad"]);
    assert_eq!(json_of(&world, &["inbox"])[0]["receipt"]["files"][0]["path"], "c.txt");

    write(world.worktree_folder("bad").join("c.txt"), "mended");
    world.succeeds(&["run", "--detach", "--session", "bad", "/verify"]);
    until_inbox_is(&world, &["finished bad"]);
    write(world.worktree_folder("bad").join("c.txt"), "BROKEN");
    world.succeeds(&["run", "--detach", "--session", "bad", "/verify"]);
    until_inbox_is(&world, &["failed bad"]);
}
