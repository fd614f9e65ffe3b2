//! No write replaces what the model has not seen without saying so, and none is lost to another.

use crate::support::{files::*, *};

fn read(arguments: Value) -> Reply {
    Reply::calls(&[("read", arguments)])
}

/// Runs these replies in a daemon of its own, and returns the last call's result.
fn last_result(world: &World, flags: &[&str], replies: impl IntoIterator<Item = Reply>) -> String {
    world.model.push(replies.into_iter().chain(texts(&["done"])));
    world.ctl_with(&[], &[&["run"], flags, &["go"]].concat());
    let sent = world.model.messages(world.model.count() - 1);
    text(&sent.last().unwrap()["content"])
}

#[test]
fn a_write_over_a_newer_change_is_refused_with_the_difference() {
    let whole = || read(json!({ "path": "f" }));
    let page = || read(json!({ "path": "f", "limit": 1 }));
    let firsts = [whole(), page(), Reply::write("f", &numbered(9)), edit("f", "line 1.", "one")];
    for (first, between) in
        firsts.into_iter().zip([page(), edit("f", "line 2.", "two"), page(), page()])
    {
        let world = World::new([]).file("f", numbered(9));
        last_result(&world, &[], [first]);
        sh(&world, "echo mine >> f");
        let refusal = last_result(&world, &["-c"], [between, Reply::write("f", "agent\n")]);
        assert_has(&refusal, &["f has changed since you last saw it", "+mine"]);
        assert!(world.read("f").ends_with("mine\n"));

        last_result(&world, &["-c"], [Reply::write("f", "agent\nmine\n")]);
        assert_eq!(world.read("f"), "agent\nmine\n");
    }
}

#[test]
fn a_read_or_a_refusal_in_the_same_reply_has_not_been_seen_yet() {
    let world = World::new([]).file("f", "one\n");
    last_result(&world, &[], [read(json!({ "path": "f" }))]);
    sh(&world, "echo mine >> f");
    let write = ("write", json!({ "path": "f", "content": "agent\n" }));
    last_result(
        &world,
        &["-c"],
        [Reply::calls(&[("read", json!({ "path": "f" })), write.clone(), write])],
    );
    assert_eq!(world.read("f"), "one\nmine\n");
}

#[test]
fn what_the_model_saw_outlasts_a_compaction_and_follows_the_branch() {
    let world = cramped(100_000, 1, []).file("f", "one\n");
    last_result(&world, &[], [read(json!({ "path": "f" }))]);
    last_result(&world, &["-c"], [Reply::write("f", "two\n")]);
    session(&world, &["undo", "--standalone"]);
    assert_eq!(last_result(&world, &["-c"], [Reply::write("f", "three\n")]), "Wrote 6 bytes to f.");
    write(world.root.join("summary"), "Summary.");
    session(&world, &["compact", "--standalone", "--summary-file", "../summary"]);
    sh(&world, "echo mine >> f");
    assert_has(&last_result(&world, &["-c"], [Reply::write("f", "four\n")]), &["+mine"]);
}

#[test]
fn a_difference_that_cannot_be_shown_has_to_be_read() {
    for (name, change) in [("f", "seq 5000 >> f"), (".env", "echo K=hunter2 >> .env")] {
        let world = World::new([]).file(name, "one\n");
        let allowed = ["-c", "--on-ask", "allow"];
        last_result(&world, &allowed[1..], [read(json!({ "path": name }))]);
        sh(&world, change);
        for _ in 0..2 {
            let refusal = last_result(&world, &allowed, [Reply::write(name, "agent\n")]);
            assert!(refusal.contains("Read the file again") && !refusal.contains("hunter2"));
        }
        last_result(
            &world,
            &allowed,
            [read(json!({ "path": name })), Reply::write(name, "agent\n")],
        );
        assert_eq!(world.read(name), "agent\n");
    }
}

#[test]
fn replacing_a_file_that_was_never_seen_says_what_it_was() {
    let cases: [(&str, Vec<u8>, &str); 5] = [
        ("f", "precious\n".into(), "a file of 9 bytes, which you had not read. It held:\nprecious"),
        (
            "f",
            b"a\xe7\xe3o e cora\xe7\xe3o".into(),
            "a windows-1252 file of 14 bytes, which you had not read. It held:\nação e coração",
        ),
        ("f", b"\0\x01".into(), "a binary file of 2 bytes, which you had not read."),
        (
            "f",
            "long\n".repeat(400_000).into(),
            "a file of 2000000 bytes, which you had not read. It began:\nlong",
        ),
        (".env", "K=hunter2".into(), "a file of 9 bytes, which you had not read."),
    ];
    for (name, old, said) in cases {
        let world = World::new([Reply::write(name, "x"), Reply::text("done")]).file(name, &old);
        let ran = world.ctl(&["run", "--json", "--on-ask", "allow", "go"]).stdout;
        assert_has(
            &world.model.messages(1).last().unwrap()["content"],
            &[&format!("That replaced {said}")],
        );
        assert!(
            ran.contains(&format!(r#""replacedUnseenBytes":{}"#, old.len()))
                && !ran.contains("hunter2")
        );
        session(&world, &["undo"]);
        assert!(std::fs::read(world.project.join(name)).unwrap() == old);
    }
}

#[test]
fn a_person_at_the_terminal_is_told_of_a_file_that_was_replaced_unseen() {
    let world = World::new([Reply::write("f", "x"), Reply::text("done")]).file("f", "\0\0");
    assert_has(
        &world.ctl(&["run", "go"]).stderr,
        &["replaced 2 bytes that the model had not read"],
    );
}

#[test]
fn calls_that_can_conflict_keep_the_order_asked() {
    let calls = [
        ("bash", json!({ "command": "sleep 0.1; mv f g" })),
        ("write", json!({ "path": "f", "content": "new" })),
        ("bash", json!({ "command": "sleep 0.1; cp f h" })),
        ("read", json!({ "path": "h" })),
    ];
    let ran = run_calls(&calls, |world| world.file("f", "old"));
    assert_eq!((listing(&ran.world), &*ran.results()[3].0), ("f=new g=old h=new".into(), "new"));
}

#[test]
fn two_daemons_that_edit_one_file_lose_no_edit() {
    let edits = |first: usize| {
        let edit = |number| {
            let edits = json!([{ "oldText": format!("line {number}."), "newText": "X" }]);
            ("edit", json!({ "path": "f", "edits": edits }))
        };
        Reply::calls(&(first..=200).step_by(2).map(edit).collect::<Vec<_>>())
    };
    let world = World::new([]).file("f", numbered(200));
    // Each has a home of its own, and so nothing in common but the file.
    let others = [1, 2].map(|first| World::new([edits(first), Reply::text("done")]));
    let runs = others.each_ref().map(|other| {
        Process::spawn(other.agentctl(&["run", "--standalone", "go"]).current_dir(&world.project))
    });
    assert_eq!(runs.map(|run| run.finish().code), [Some(0); 2]);
    assert_eq!(world.read("f"), "X\n".repeat(200));
}
