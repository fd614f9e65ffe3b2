//! Session files: their format, damage, locks, crashes and finding them again.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

#[cfg(target_os = "linux")]
use rustix::process::{Resource, Rlimit, prlimit};

use crate::support::*;

#[test]
fn a_new_session_is_a_private_file_in_pis_layout() {
    let Ran { frontend, world, .. } = &World::new(texts(&["a"])).run();
    let file = stored(&frontend.path);
    let timestamp = text(&file[0]["timestamp"]);
    assert_eq!(
        file[0],
        json!({ "type": "session", "version": 3, "id": frontend.id, "timestamp": timestamp, "cwd": world.project })
    );
    assert_eq!(timestamp.replace(|c: char| c.is_ascii_digit(), "0"), "0000-00-00T00:00:00.000Z");
    let folder = format!("sessions/-{}--", world.project.to_str().unwrap().replace('/', "-"));
    let name = format!("{}_{}.jsonl", timestamp.replace([':', '.'], "-"), frontend.id);
    assert_eq!(frontend.path, world.home.join(folder).join(name));
    assert_eq!(fs::metadata(&frontend.path).unwrap().permissions().mode() & 0o777, 0o600);
    assert_one_chain(&file);
}

#[test]
fn pis_sessions_continue_from_their_context_and_keep_their_bytes() {
    for (name, sent, not_sent) in [
        ("01-tools", "Shipping is now 399 cents.", "after the code of a small web shop"),
        ("02-tree", "<summary>", "after the code of a small web shop"),
        ("03-compaction", "<summary>", "after the code of a small web shop"),
        ("04-retry", "(supplier list withheld)", "Acme Paper"),
        ("05-state", "head -n 2 stock.csv", "echo private"),
    ] {
        let world = World::new(texts(&["ok"]));
        let path = adopt(&world, &format!("pi/{name}.jsonl"));
        let before = fs::read(&path).unwrap();
        let finished = world.ctl(&["run", "--standalone", "--session", "../adopted.jsonl", "go"]);
        assert_eq!(finished.stdout, "ok\n", "{finished:?}");
        let body = world.model.request(0).body;
        assert!(body.contains(sent) && !body.contains(not_sent), "{name}: {body}");
        assert!(fs::read(&path).unwrap().starts_with(&before));
    }
}

#[test]
fn the_stored_fixture_opens_with_its_queue_and_its_permission() {
    let world = World::new([Reply::bash("echo kept"), Reply::text("ok")])
        .settings(json!({ "permissions": { "ask": ["bash"] } }));
    let _daemon = world.serve();
    let mut frontend = world.connect();
    assert_eq!(
        frontend.open(json!(adopt(&world, "session-v3.jsonl")))["queue"][0]["text"],
        "still queued"
    );
    assert_eq!(results(&frontend.run("go")), [("kept\n".into(), false)]);
    let expected = "user: start|assistant:|tool: kept|user: steered|assistant: first|user: still queued|user: go";
    assert_eq!(world.model.transcript(0).join("|"), expected);
}

#[test]
fn a_torn_or_unended_last_line_costs_no_whole_entry() {
    for (tail, warnings) in [("\n{\"type\":\"message\",\"id\":\"ab", 1), ("", 0)] {
        let Ran { frontend, daemon, world, .. } = World::new(texts(&["a", "b", "c"])).run();
        drop(daemon);
        write(
            frontend.path.clone(),
            fs::read_to_string(&frontend.path).unwrap().trim_end().to_owned() + tail,
        );
        for prompt in ["two", "three"] {
            let _daemon = world.serve();
            let mut returned = world.connect();
            let snapshot = returned.open(frontend.id.as_str());
            assert_eq!(snapshot["warnings"].as_array().map_or(0, Vec::len), warnings);
            returned.run(prompt);
        }
        assert_eq!(
            world.model.transcript(2).join("|"),
            "user: go|assistant: a|user: two|assistant: b|user: three"
        );
        assert_one_chain(&stored(&frontend.path));
    }
}

#[test]
fn a_file_as_windows_and_javascript_save_it_opens_like_a_clean_one() {
    let Ran { frontend, daemon, world, .. } = World::new(texts(&["LONE", "b"])).run();
    drop(daemon);
    let clean = fs::read_to_string(&frontend.path).unwrap();
    let leaf = &stored(&frontend.path).pop().unwrap()["id"];
    let foreign =
        json!({ "type": "later", "id": "zz", "parentId": leaf, "timestamp": "t", "message": "hi" });
    let saved = format!("\u{feff}\n{clean}{foreign}\n")
        .replace('\n', "\r\n\r\n")
        .replace("LONE", "\\ud83d");
    write(frontend.path.clone(), saved);

    let _daemon = world.serve();
    let mut returned = world.connect();
    let snapshot = returned.open(frontend.id.as_str());
    assert_eq!(
        (&snapshot["warnings"], snapshot["entries"].as_array().unwrap().last()),
        (&Value::Null, Some(&foreign))
    );
    returned.run("two");
    assert_eq!(world.model.transcript(1), ["user: go", "assistant: \u{fffd}", "user: two"]);
}

#[test]
fn a_file_that_is_no_session_is_refused_and_left_alone() {
    let world = World::new([]).file("notes.jsonl", "{\"type\":\"note\",\"id\":\"x\"}");
    let finished = world.ctl(&["run", "--standalone", "--session", "notes.jsonl", "go"]);
    assert_eq!(
        (finished.code, world.read("notes.jsonl")),
        (Some(1), "{\"type\":\"note\",\"id\":\"x\"}".into())
    );
    assert_has(&finished.stderr, &["notes.jsonl is not a session file"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_append_is_reported_and_later_ones_continue_the_chain() {
    let long = "x".repeat(5000);
    let Ran { mut frontend, daemon, world, .. } = World::new(texts(&["a", &long, "c"])).run();
    let limit = |current| {
        prlimit(Some(daemon.pid()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap()
    };
    limit(Some(fs::metadata(&frontend.path).unwrap().len() + 1000));
    let (kind, message) = frontend.refused("session/prompt", json!({ "text": long }));
    assert!(kind == "storage" && message.contains("cannot write"), "{message}");
    frontend.assert_quiet();
    assert_has(&frontend.run("fits").last().unwrap()["error"], &["cannot write"]);

    limit(None);
    frontend.run("three");
    assert_eq!(
        world.model.transcript(2),
        ["user: go", "assistant: a", "user: fits", "user: three"]
    );
    drop(daemon);
    let _daemon = world.serve();
    assert_eq!(world.connect().open(frontend.id.as_str())["warnings"], Value::Null);
    assert_one_chain(&stored(&frontend.path));
}

#[test]
fn one_process_owns_a_session_under_any_spelling_until_it_dies() {
    let Ran { mut frontend, daemon, world, .. } = World::new(texts(&["a", "b"])).run();
    let again = ["run", "--standalone", "--session", &frontend.id.clone(), "again"];
    let refused = world.ctl(&again);
    assert_eq!(refused.code, Some(1));
    assert_has(&refused.stderr, &["open in another process"]);

    let [link, hard, copy] =
        ["link.jsonl", "hard.jsonl", "copy.jsonl"].map(|name| world.root.join(name));
    symlink(&frontend.path, &link).unwrap();
    fs::hard_link(&frontend.path, &hard).unwrap();
    fs::copy(&frontend.path, &copy).unwrap();
    for spelling in [
        json!(link),
        json!(hard),
        json!(world.project.join("../link.jsonl")),
        json!(frontend.id[..13]),
    ] {
        assert_eq!(world.connect().open(spelling)["seq"], frontend.seq);
    }
    assert_has(
        &frontend.refused("session/open", json!({ "session": copy })).1,
        &["same session id"],
    );

    daemon.crash();
    assert_eq!(world.ctl(&again).stdout, "b\n");
}

#[test]
fn an_accepted_prompt_is_on_disk_when_the_daemon_is_killed() {
    let (held, _gate) = Reply::hang_up().gate();
    let world = World::new([held]);
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("keep me");
    daemon.crash();
    assert_eq!(stored(&frontend.path).last().unwrap()["message"]["content"][0]["text"], "keep me");
}

#[test]
fn a_call_that_a_crash_interrupted_gets_a_result_and_is_not_run_again() {
    let calls = [
        ("bash", json!({ "command": "echo done" })),
        ("bash", json!({ "command": "echo x >> log; echo $$; exec sleep 60" })),
    ];
    let world = World::new([Reply::calls(&calls), Reply::text("ok")]);
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    let pid = text(&frontend.next("tool_output")["text"]).trim().parse().unwrap();
    eventually("the first result is stored", || {
        fs::read_to_string(&frontend.path).unwrap().contains("toolResult")
    });
    daemon.crash();
    let _ = rustix::process::kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL);

    let _daemon = world.serve();
    let mut returned = world.connect();
    assert_eq!(returned.open(frontend.id.as_str())["status"], "idle");
    returned.run("again");
    let sent = world.model.transcript(1);
    assert_eq!((sent.len(), &sent[2], world.read("log")), (5, &"tool: done".into(), "x\n".into()));
    assert_has(&sent[3], &["tool: ", "interrupted", "outcome is unknown"]);
}

#[test]
fn folders_with_the_same_encoded_name_keep_their_own_sessions() {
    let world =
        World::new(texts(&["a", "b", "c", "d"])).file("client/app/f", "").file("client-app/f", "");
    let run = |folder: &str, arguments: &[&str]| {
        Process::spawn(
            world.agentctl(&[&["run"], arguments].concat()).current_dir(world.project.join(folder)),
        )
        .finish()
    };
    run("client/app", &["--name", "nested/one", "nested"]);
    run("client-app", &["dashed"]);
    run("client/app", &["-c", "again"]);
    run("client-app", &["-c", "again"]);
    assert_eq!(
        [2, 3].map(|number| world.model.transcript(number).remove(0)),
        ["user: nested", "user: dashed"]
    );

    fs::remove_dir_all(world.project.join("client")).unwrap();
    let finished = run("client-app", &["--session", "nested/one", "again"]);
    assert_eq!((finished.code, world.model.count()), (Some(1), 4));
    assert_has(&finished.stderr, &["client/app no longer exists"]);
}

#[test]
fn a_folder_deleted_in_mid_run_is_not_brought_back() {
    let write = Reply::calls(&[
        ("write", json!({ "path": "f", "content": "" })),
        ("bash", json!({ "command": "pwd" })),
    ]);
    let world = World::new([Reply::bash("rmdir \"$PWD\""), write, Reply::text("done")]);
    let ran = world.settings(json!({ "sandbox": { "default": "off" } })).run();
    let gone = (format!("The working folder {} is gone.", ran.world.project.display()), true);
    assert_eq!(ran.results()[1..], [gone.clone(), gone]);
}

#[test]
fn a_session_that_is_used_between_two_pages_is_listed_once_and_leads_the_next_listing() {
    let world = World::new(texts(&["a", "b", "c", "d"]));
    let _daemon = world.serve();
    let [mut oldest, _, _] = ["one", "two", "three"].map(|prompt| {
        let mut frontend = world.session();
        frontend.run(prompt);
        frontend
    });
    let previews = |page: &Value| -> Vec<String> {
        page["sessions"].as_array().unwrap().iter().map(|each| text(&each["preview"])).collect()
    };
    let first = oldest.call("session/list", json!({ "limit": 1 }));
    oldest.run("again");
    let second = oldest.call("session/list", json!({ "cursor": first["nextCursor"] }));
    assert_eq!([previews(&first), previews(&second)].concat(), ["three", "two", "one"]);
    assert_eq!(previews(&oldest.call("session/list", json!({}))), ["one", "three", "two"]);
}

#[test]
fn listing_pages_from_the_latest_and_an_ambiguous_start_of_an_id_is_refused() {
    let world = World::new(texts(&["a", "b", "c"]));
    let _daemon = world.serve();
    let ids = ["one", "two", "three"].map(|prompt| {
        let mut frontend = world.session();
        frontend.run(prompt);
        frontend.id
    });
    let mut frontend = world.connect();
    let first = frontend.call("session/list", json!({ "limit": 2 }));
    let second = frontend.call("session/list", json!({ "cursor": first["nextCursor"] }));
    let listed =
        [&first, &second].map(|page| page["sessions"].as_array().unwrap().clone()).concat();
    assert_eq!(
        listed.iter().map(|session| text(&session["preview"])).collect::<Vec<_>>(),
        ["three", "two", "one"]
    );
    assert_eq!(second["nextCursor"], Value::Null);
    assert_has(
        &frontend.refused("session/open", json!({ "session": ids[0][..2] })).1,
        &["matches 3 sessions"],
    );
}

#[test]
fn a_file_that_is_read_in_parts_has_every_entry_and_knows_where_it_is_damaged() {
    let world = World::new([]);
    let said = |text: String| json!({ "type": "message", "message": { "role": "user", "content": text, "timestamp": 0 } });
    // The cuts fall among short lines, and inside one that is longer than a part.
    for long in [0, 5 << 20] {
        let texts = (0..4000)
            .map(|n| format!("{n} {}", "é".repeat(if n == 3000 { long / 2 } else { 600 })));
        let texts: Vec<_> = texts.collect();
        let path = craft(&world, texts.iter().cloned().map(said));
        let whole = fs::read_to_string(&path).unwrap();
        let last = whole.trim_end().rfind('\n').unwrap() + 1;
        fs::write(&path, format!("{}{{\"torn\n{}", &whole[..last], &whole[last..])).unwrap();

        let name = path.to_str().unwrap();
        let context: Vec<Value> =
            serde_json::from_str(&world.ctl(&["session", "context", name, "--standalone"]).stdout)
                .unwrap();
        assert!(
            context
                .iter()
                .map(|message| text(&message["content"]))
                .eq(texts.iter().map(String::as_str))
        );
        let opened = world.ctl(&[
            "call",
            "session/open",
            &json!({ "session": name }).to_string(),
            "--standalone",
        ]);
        assert_has(&opened.stdout, &["skipped 1 ", &format!("at byte {last};")]);
    }
}

#[test]
fn a_first_prompt_does_not_overwrite_a_file_that_has_taken_the_sessions_path() {
    let world = World::new(texts(&["hello"]));
    let _daemon = world.serve();
    let path = world.root.join("chosen/session.jsonl");
    let mut early = world.session_with(json!({ "path": path }));
    let mut late = world.session_with(json!({ "path": path }));
    early.run("mine");
    let before = stored(&path);

    let (_, message) = late.refused("session/prompt", json!({ "text": "theirs" }));
    assert_has(&message, &["session.jsonl", "exists"]);
    assert_eq!(stored(&path), before);
    assert_eq!(world.root.join("chosen").read_dir().unwrap().count(), 1);
}
