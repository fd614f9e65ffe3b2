//! Running a team from the inbox: starting, answering, reviewing and landing.

use crate::support::{team::*, terminal::*, *};

/// Moves the inbox's cursor to a session, from the editor.
#[track_caller]
pub fn choose(chat: &mut Terminal, name: &str) {
    chat.keys(ESC).shows("↓ chooses a session");
    let chosen = |text: String| text.lines().find(|line| line.starts_with('›')).map(String::from);
    let mut row = None;
    while !row
        .as_ref()
        .is_some_and(|row: &String| row.splitn(3, ' ').nth(2).unwrap().starts_with(name))
    {
        let before = row.clone();
        chat.keys(DOWN);
        eventually("the cursor moves", || {
            row = chosen(chat.text());
            row.is_some() && row != before
        });
    }
}

#[test]
fn three_agents_go_from_prompt_to_landed_with_a_question_a_comment_and_a_conflict() {
    let world = repository().file("b.txt", "the user's own work\n").file("notes.txt", "mine\n");
    let mut chat = Terminal::chat(&world, &[]);
    chat.shows("The inbox is empty");
    chat.enter("!cat .env").shows("TOKEN=");
    chat.keys("\x14").shows("── Inbox");
    chat.enter("/worktree --name early do: sed -i 2s/.*/early/ a.txt").shows("verified · 1 file");
    let mend = "mend: sed -i '/^[<=>|]/d; /^line 2.$/d' a.txt";
    chat.enter(&format!("/worktree --name late do: sed -i 2s/.*/late/ a.txt\n{mend}"));
    chat.shows("would conflict with early in a.txt");
    chat.keys(SHIFT_TAB).shows("[in a worktree]");
    chat.enter("do: rm -rf uses; mkdir uses; echo old > uses/new").shows("Waiting for you");

    choose(&mut chat, "do: rm");
    chat.enter("").shows("[3] Deny");
    chat.enter("y").shows("verified · 2 files");

    choose(&mut chat, "early");
    chat.keys("c").shows("▌ 2   - line 2.");
    chat.keys("jc").shows("Comment on a.txt:2");
    chat.enter("too short").shows("┃ too short");
    chat.keys("s").enter("do: sed -i 2s/.*/earlier/ a.txt").shows("sent 1 comment to early");
    eventually("the agent has answered", || {
        world.inbox().contains(&"finished early".into())
            || world.inbox().contains(&"conflict early".into())
    });
    assert_has(&world.sent_to_model(), &["too short"]);

    for name in ["early", "late", "do: rm"] {
        eventually("all are idle", || {
            let all = world.connect().call("inbox/list", json!({ "all": true }));
            all["items"].as_array().unwrap().iter().all(|item| item["status"] == "idle")
        });
        chat.hides("Working");
        choose(&mut chat, name);
        let landed = chat.text().matches(": landed on main").count();
        chat.keys("l").shows("on main?");
        chat.enter("y");
        eventually("it has landed", || chat.text().matches(": landed on main").count() > landed);
    }
    chat.shows("The inbox is empty");
    assert_has(&world.sent_to_model(), &["could not land"]);
    assert_has(&world.read("a.txt"), &["earlier\n", "late\n"]);
    assert_eq!((world.history().len(), world.has("uses/new")), (4, true));
    assert_eq!(world.git(&["status", "--short"]), " M b.txt\n?? notes.txt\n");
    assert!(!(chat.leave() + &world.sent_to_model()).contains("t0ps3cr3t"));
    world.assert_every_commit_passes();
}

#[test]
fn a_hunk_is_rejected_and_brought_back_in_a_narrow_terminal() {
    let world = repository();
    let prompt = "do: sed -i '2s/.*/early/; 18s/.*/late/' a.txt; touch c.txt";
    let mut chat = Terminal::of(world.agentctl(&["chat", "--worktree", "fix", prompt]), 40, 16);
    chat.shows("verified");
    let file = || read(world.worktree_folder("fix").join("a.txt"));
    chat.keys("\x0cn").shows("▌ 18    - line 18.");
    chat.keys("x").shows("Reject this hunk of a.txt?");
    chat.enter("y").shows("Rejected this hunk");
    assert!(file().contains("early") && !file().contains("late"));
    chat.keys("un").shows("18 + late");
    assert!(file().contains("late"));
    chat.keys("q").enter("/land Mend both ends").shows("landed on main");
    assert_eq!(world.history()[0], "Mend both ends");
    chat.enter("/land --undo").shows("taken off main");
}

#[test]
fn attempts_are_side_by_side_and_another_can_be_taken() {
    let world = repository();
    let prompt = "do: echo MODEL | sed s/small/BROKEN/ > new.txt";
    world.succeeds(&[
        "run",
        "--detach",
        "--name",
        "tries",
        "--attempts",
        "2",
        "--model",
        "small,other",
        prompt,
    ]);
    let mut chat = Terminal::chat(&world, &[]);
    chat.shows("verified · 1 file");
    choose(&mut chat, "tries");
    chat.enter("").shows("── tries");
    let shown = chat.enter("/attempts").shows("2 attempts");
    let is_pair =
        |left: &str, right: &str| shown.lines().any(|it| it.contains(left) && it.contains(right));
    assert!(is_pair("the check fails", "verified · 1 file · applied"), "{shown}");
    assert!(is_pair("│", "+ other") && is_pair("+ BROKEN", "│"), "{shown}");
    chat.keys(LEFT).enter("").shows("writes   new.txt");
    chat.enter("y").shows("1 file written");
    assert_eq!(world.read("new.txt"), "BROKEN\n");
}

#[test]
fn a_refused_start_keeps_its_prompt_and_leaves_no_session() {
    let world = World::new([]);
    let mut chat = Terminal::chat(&world, &[]);
    for _ in ["in a worktree", "with attempts"] {
        let refusals = chat.text().matches("no git repository").count();
        chat.keys(SHIFT_TAB).keys("\x15").enter("my long task");
        eventually("it is refused", || chat.text().matches("no git repository").count() > refusals);
        chat.edits("> my long task");
    }
    eventually("only the chat's own session is loaded", || {
        world.connect().call("daemon/status", json!({}))["sessions"].as_array().unwrap().len() == 1
    });
}

#[test]
fn another_session_calls_for_the_user_and_no_sentence_in_the_list_answers_it() {
    let world = World::new([Reply::text("mine"), Reply::bash("rm -rf old"), Reply::text("over")]);
    let world = world.file("old/a", "");
    let mut chat = Terminal::chat(&world, &[]);
    chat.ask("hello");
    world.succeeds(&["run", "--detach", "--on-ask", "wait", "--name", "risky", "go"]);
    chat.shows("1 other session needs you");
    chat.process.wait_for("agentd;risky: Allow bash?");
    chat.keys("\x14").shows("Waiting for you");
    choose(&mut chat, "risky");
    chat.keys("1 more").edits("> 1 more");

    choose(&mut chat, "risky");
    chat.enter("").enter("").shows("[3] Deny");
    let mut other = world.connect();
    other.open("risky");
    other.choose("deny");
    chat.shows("it no longer waits for this answer");
    chat.edits("> 1 more");
    assert!(world.has("old"));
}
