//! Comments on a session's changes, rejecting some of them, and `/review`.

use crate::support::{files::*, team::*, *};

const TWO_HUNKS: &str = "do: sed -i '2s/.*/early/; 18s/.*/late/' a.txt; echo new > new.txt";

/// Each as `path:line text`, with a mark for one that is outdated.
fn comments(world: &World, session: &str) -> Vec<String> {
    let review = json_of(world, &["review", "show", session]);
    let line = |it: &Value| {
        let mark = if it["outdated"] == true { " (outdated)" } else { "" };
        format!("{}:{} {}{mark}", text(&it["path"]), it["line"], text(&it["text"]))
    };
    review["comments"].as_array().unwrap().iter().map(line).collect()
}

fn verdict(path: &str, line: usize) -> Reply {
    let comments = [json!({ "path": path, "line": line, "text": "this is wrong" })];
    Reply::text(&json!({ "summary": "One fault.", "comments": comments }).to_string())
}

#[test]
fn comments_are_stored_follow_their_lines_and_go_to_the_agent_as_one_prompt() {
    let world = repository();
    world.agent("fix", TWO_HUNKS);
    for (place, words) in
        [("a.txt:2", "why early?"), ("a.txt:18", "/why late?"), ("new.txt:1", "no")]
    {
        world.succeeds(&["review", "comment", "fix", place, words]);
    }
    let id = text(&json_of(&world, &["review", "show", "fix"])["comments"][2]["id"]);
    world.succeeds(&["review", "remove", "fix", &id]);
    world.succeeds(&["daemon", "stop"]);
    world.succeeds(&[
        "run",
        "--session",
        "fix",
        "do: sed -i '2s/.*/other/; 5a more\\nand more' a.txt",
    ]);
    assert!(!world.sent_to_model().contains("why early?"));
    assert_eq!(comments(&world, "fix"), ["a.txt:2 why early? (outdated)", "a.txt:20 /why late?"]);

    let asked = world.model.count();
    world.succeeds(&["review", "send", "fix", "Be brief."]);
    let prompt = words_of(world.model.messages(asked).last().unwrap());
    assert_has(&prompt, &["why early?", "a.txt:20", "/why late?", "Be brief."]);
    assert_eq!(world.model.count(), asked + 1);
    assert_has(&world.fails(1, &["review", "send", "fix"]), &["comment"]);
}

#[test]
fn a_comment_needs_a_line_that_exists_and_quotes_no_secret() {
    let world = ready(project(obedient()).file(".worktreeinclude", ".env"));
    world.agent("fix", TWO_HUNKS);
    for place in ["a.txt:21", "a.txt:0", "none.txt:1", "../../x:1", "/etc/passwd:1"] {
        let refused = world.ctl(&["review", "comment", "fix", place, "look"]);
        assert!(matches!(refused.code, Some(1 | 2)), "{place}: {refused:?}");
    }
    assert_eq!(comments(&world, "fix"), [""; 0]);

    world.succeeds(&["review", "comment", "fix", ".env:1", "look"]);
    world.succeeds(&["review", "send", "fix"]);
    let file = text(&json_of(&world, &["session", "list"])[0]["path"]);
    assert!(!(world.sent_to_model() + &read(file.into())).contains("t0ps3cr3t"));
}

#[test]
fn a_rejection_that_is_recovered_is_the_sessions_change_again() {
    let world = repository();
    world.succeeds(&["run", "--name", "fix", TWO_HUNKS]);
    let files = || json_of(&world, &["review", "show", "fix"])["files"].take();
    let before = files();
    for paths in [&[][..], &["new.txt"]] {
        let restore = text(&json_of(&world, &["review", "reject", "fix", "new.txt"])["savedAs"]);
        assert_ne!(files(), before);
        session(&world, &[&["recover", "fix", &restore], paths].concat());
        assert_eq!(files(), before);
    }
    world.succeeds(&["run", "--session", "fix", "go on"]);
    assert_has(&world.sent_to_model(), &["changes to new.txt back after all"]);
}

#[test]
fn a_rejected_hunk_or_file_is_taken_out_and_the_rest_stays_with_the_users_own_lines() {
    let world = repository();
    world.succeeds(&["run", "--name", "fix", TWO_HUNKS]);
    sh(&world, "sed -i 10s/line/user/ a.txt");
    let shown = world.succeeds(&["review", "show", "fix"]).stdout;
    assert_has(&shown, &["a.txt (modified)", "   18 -line 18.", "   18 +late", "new.txt (added)"]);
    let late = text(&json_of(&world, &["review", "show", "fix"])["files"][0]["hunks"][1]["id"]);

    world.succeeds(&["review", "reject", "fix", "a.txt", "--hunk", &late]);
    world.succeeds(&["review", "reject", "fix", "new.txt"]);
    assert_eq!(
        world.read("a.txt"),
        numbered(20).replace("line 2.", "early").replace("line 10", "user 10")
    );
    assert!(!world.has("new.txt"));
    assert_has(&world.fails(1, &["review", "reject", "fix", "a.txt", "--hunk", &late]), &["hunk"]);

    world.succeeds(&["run", "--session", "fix", "go on"]);
    assert_has(&world.model.request(world.model.count() - 1).body, &["rejected", "+late"]);
    let files = json_of(&world, &["review", "show", "fix"])["files"].take();
    assert_eq!(
        (files.as_array().unwrap().len(), files[0]["hunks"].as_array().unwrap().len()),
        (1, 1)
    );
}

#[test]
fn a_fresh_agent_that_can_only_read_comments_on_the_sessions_changes() {
    let script =
        [Reply::write("new.txt", "one\ntwo\n"), Reply::text("made"), verdict("new.txt", 2)];
    let world = ready(project(script));
    world.agent("fix", "the author's own words");
    let said = world.succeeds(&["run", "--session", "fix", "/review"]).stdout;

    assert_has(&said, &["One fault.", "new.txt:2", "this is wrong"]);
    assert_eq!(world.model.tools(2), ["read", "search_files", "search_content", "git"]);
    let asked = world.model.request(2).body;
    assert!(asked.contains("+two") && !asked.contains("the author's own words"));
    assert_eq!(comments(&world, "fix"), ["new.txt:2 this is wrong"]);
}

#[test]
fn it_also_reviews_uncommitted_work_and_a_branch_and_sees_no_secret() {
    let world = ready(project([verdict("a.txt", 21), verdict("feature.txt", 1)]));
    assert_has(&world.fails(1, &["run", "/review --uncommitted"]), &["no uncommitted work"]);
    sh(
        &world,
        "git switch -qc feature; echo feature > feature.txt; git add .; git commit -qm f; git switch -q main",
    );
    sh(&world, "cat .env >> a.txt");

    world.succeeds(&["run", "--name", "draft", "/review --uncommitted"]);
    world.succeeds(&["run", "--name", "branch", "/review feature"]);
    assert_eq!(comments(&world, "draft"), ["a.txt:21 this is wrong"]);
    assert_eq!(comments(&world, "branch"), ["feature.txt:1 this is wrong"]);
    assert_has(&world.model.request(1).body, &["+feature"]);
    assert!(!world.sent_to_model().contains("t0ps3cr3t"));
}

#[test]
fn the_reviewer_sees_no_secret_from_deep_in_the_project() {
    let world =
        project([edit("conf.txt", "old", "new"), Reply::text("done"), verdict("conf.txt", 1)])
            .file("services/deep/er/.env", "DB_PASSWORD=d33p-d0wn-s3cr3t-v4lue\n")
            .file("conf.txt", "old\nlogin d33p-d0wn-s3cr3t-v4lue\n");
    let world = ready(world);
    world.succeeds(&["run", "go"]);
    world.succeeds(&["daemon", "stop"]);
    world.succeeds(&["run", "-c", "/review"]);
    assert!(!world.sent_to_model().contains("d33p-d0wn"));
    assert_eq!(sh(&world, "grep -rl d33p-d0wn ~/home/sessions || true"), "");
}

#[test]
fn work_is_no_longer_verified_once_a_part_of_it_is_rejected() {
    let world = repository();
    world.agent("fix", TWO_HUNKS);
    assert_eq!(json_of(&world, &["inbox"])[0]["verified"], true);
    world.succeeds(&["review", "reject", "fix", "new.txt"]);
    let all = world.connect().call("inbox/list", json!({ "all": true }));
    let item = &all["items"][0];
    assert_eq!((item["verified"] == true, &item["receipt"]["checks"]), (false, &json!([])));
}

#[test]
fn a_comment_keeps_its_line_where_the_hunks_and_the_file_count_differently() {
    let world = repository();
    world.succeeds(&["run", "--name", "fix", "do: seq 3 > new.txt"]);
    write(world.project.join("new.txt"), "by hand\n1\n2\n3\n");
    let mut frontend = world.connect();
    frontend.open("fix");
    frontend.call(
        "review/comment",
        json!({ "path": "new.txt", "line": 2, "quote": "2", "text": "no" }),
    );
    assert_eq!(comments(&world, "fix"), ["new.txt:2 no"]);
    world.succeeds(&["review", "send", "fix"]);
    assert_has(&world.sent_to_model(), &["new.txt:3"]);
}
