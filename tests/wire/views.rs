//! What the daemon gives a frontend that shows a whole team, so that the frontend can stay thin.

use crate::support::{
    files::*,
    jobs::{job_of, mark},
    team::*,
    *,
};

/// Each item of the whole inbox as `reason name`.
fn board(frontend: &mut Frontend) -> Vec<String> {
    let items = frontend.call("inbox/list", json!({ "all": true }))["items"].take();
    let line = |item: &Value| format!("{} {}", text(&item["reason"]), text(&item["name"]));
    items.as_array().unwrap().iter().map(line).collect()
}

fn changed_item(frontend: &mut Frontend, is_wanted: impl Fn(&Value) -> bool) -> Value {
    let is_it = |m: &Value| m["method"] == "inbox/changed" && is_wanted(&m["params"]["item"]);
    frontend.take(is_it)["params"]["item"].take()
}

#[test]
fn work_that_was_seen_stays_on_the_board_until_it_lands_or_is_dismissed() {
    let world = repository();
    for name in ["one", "two"] {
        world.agent(name, &format!("do: touch {name}.txt"));
    }
    world.agent("idle", "a question");
    let mut frontend = world.connect();
    frontend.call("inbox/clear", json!({}));
    assert_eq!(board(&mut frontend), ["unlanded two", "unlanded one"]);
    assert_eq!(world.inbox(), [""; 0]);
    let item = frontend.call("inbox/list", json!({ "all": true }))["items"][1].take();
    assert_eq!(item["receipt"]["files"][0]["path"], "one.txt");

    let unlanded = |name: &str| json_of(&world, &["review", "show", name])["worktree"].take();
    assert_eq!(unlanded("one"), json!({ "name": "one", "target": "main", "unlanded": true }));
    world.succeeds(&["land", "one"]);
    frontend.call("inbox/clear", json!({ "session": "two", "all": true }));
    assert_eq!(board(&mut frontend), [""; 0]);
    assert_eq!([&unlanded("one")["unlanded"], &unlanded("two")["unlanded"]], [false, true]);
    world.succeeds(&["land", "one", "--undo"]);
    assert_eq!(board(&mut frontend), ["unlanded one"]);
    world.succeeds(&["worktrees", "remove", "one"]);
    assert_eq!(board(&mut frontend), [""; 0]);
}

#[test]
fn a_watcher_sees_each_step_and_answers_each_dialog_without_attaching() {
    let risky = |folder: &str| ("bash", json!({ "command": format!("rm -rf {folder}") }));
    let world = World::new([
        Reply::bash(&pause("go")),
        Reply::calls(&[risky("a"), risky("b")]),
        Reply::text("over"),
    ]);
    let world = world.file("a/x", "").file("b/x", "");
    let _daemon = world.serve();
    let mut all = world.connect();
    let mut plain = world.connect();
    all.call("inbox/watch", json!({ "all": true }));
    plain.call("inbox/watch", json!({}));
    world.succeeds(&["run", "--detach", "--on-ask", "wait", "tidy up"]);

    let item = changed_item(&mut all, |item| item["doing"].is_string());
    assert_eq!([&item["reason"], &item["name"]], ["working", "tidy up"]);
    assert!(text(&item["doing"]).starts_with("bash "), "{item}");
    release(&world, "go");
    assert_eq!(changed_item(&mut plain, |_| true)["reason"], "blocked");
    let mut answered = Value::Null;
    for _ in 0..2 {
        let is_new = |item: &Value| item["dialog"].is_object() && item["dialog"] != answered;
        answered = changed_item(&mut all, is_new)["dialog"].take();
        let is_about_a = text(&answered["message"]).contains("rm -rf a");
        let option = if is_about_a { "allow" } else { "deny" };
        let (session, dialog) = (&answered["sessionId"], &answered["dialogId"]);
        all.call(
            "dialog/answer",
            json!({ "sessionId": session, "dialogId": dialog, "optionId": option }),
        );
    }
    let item =
        changed_item(&mut all, |item| item["reason"] == "finished" && item["status"] == "idle");
    assert_eq!((item.get("dialog"), world.has("a"), world.has("b")), (None, false, true));
}

#[test]
fn a_preview_names_what_an_undo_touches_and_a_stale_undo_takes_nothing_back() {
    let script = [Reply::bash("echo new > new; echo mine > kept"), Reply::text("A")];
    let world = World::new(script.into_iter().chain(texts(&["B", "C"]))).file("kept", "old\n");
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.run("first");
    write(world.project.join("kept"), "the user's\n");
    let mut preview = frontend.call("session/preview", json!({ "move": "undo" }));
    let as_of = json!({ "asOf": preview["leafId"].take(), "force": true });
    assert_eq!(
        preview,
        json!({ "leafId": null, "text": "first", "written": ["kept"], "deleted": ["new"], "skipped": [], "clashes": ["kept"] })
    );
    assert!(world.has("new"));
    let id = frontend.send("session/undo", json!({}));
    let error = frontend.response(id)["error"].take();
    assert!(text(&error["message"]).contains("--force"), "{error}");
    assert_eq!(
        error["data"]["plain"],
        "nothing was changed, as someone else's changes clash with that in kept"
    );

    frontend.call("session/rename", json!({ "name": "bookkeeping does not count" }));
    let moved = frontend.call("session/undo", as_of.clone());
    assert_eq!((world.has("new"), world.read("kept")), (false, "old\n".into()));
    assert_eq!(
        frontend.call("session/preview", json!({ "move": "redo" }))["written"],
        json!(["kept", "new"])
    );
    frontend.run("second");
    for mut stale in [as_of, json!({ "asOf": moved["leafId"] })] {
        stale["entry"] = frontend.entry("second").into();
        assert_has(&frontend.refused("session/goto", stale.clone()).1, &["has gone on since"]);
        assert_has(&frontend.refused("session/undo", stale).1, &["has gone on since"]);
    }
    frontend.run("third");
    assert_has(&world.model.request(3).body, &["second"]);
}

#[test]
fn attempts_come_side_by_side_and_two_prompts_compare_by_what_they_led_to() {
    let world = repository();
    let prompt = "do: echo MODEL | sed s/small/BROKEN/ > new.txt";
    world.succeeds(&[
        "run",
        "--name",
        "tries",
        "--attempts",
        "2",
        "--model",
        "small,other",
        prompt,
    ]);
    let mut frontend = world.connect();
    frontend.open("tries");
    let attempts = frontend.call("session/attempts", json!({}))["attempts"].take();
    let column = |attempts: &Value, key: &str| json!([attempts[0][key], attempts[1][key]]);
    assert_eq!(column(&attempts, "applied"), json!([false, true]));
    assert_eq!(column(&attempts, "text"), json!(["over", "over"]));
    assert_has(&attempts[0]["patch"], &["+BROKEN"]);
    assert_has(&attempts[1]["patch"], &["+other"]);

    let nodes = frontend.call("session/tree", json!({ "filter": "user" }))["nodes"].take();
    let mut ends = json!({ "from": nodes[0]["id"], "to": nodes[1]["id"] });
    assert_eq!(frontend.call("session/diff", ends.clone())["patch"], "");
    ends["afterRun"] = true.into();
    assert_has(&frontend.call("session/diff", ends)["patch"], &["-BROKEN", "+other"]);

    let other = json!({ "entry": attempts[0]["entryId"], "files": true });
    assert_eq!(frontend.call("session/goto", other).get("text"), None);
    let attempts = frontend.call("session/attempts", json!({}))["attempts"].take();
    assert_eq!(column(&attempts, "applied"), json!([true, false]));
}

#[test]
fn attempts_that_cannot_begin_are_refused_in_the_reply() {
    for (world, models, why) in [
        (World::new([]), json!([]), "no git repository"),
        (repository(), json!(["nope/x"]), "nope"),
    ] {
        world.succeeds(&["daemon", "start"]);
        let prompt = json!({ "text": "go", "attempts": { "count": 2, "models": models } });
        assert_has(&world.session().refused("session/prompt", prompt).1, &[why]);
    }
}

#[test]
fn attempts_of_which_none_passes_are_in_the_inbox() {
    let world = repository();
    world.succeeds(&[
        "run",
        "--detach",
        "--name",
        "tries",
        "--attempts",
        "2",
        "do: echo BROKEN > c.txt",
    ]);
    eventually("it has failed", || world.inbox() == ["failed tries"]);
}

#[test]
fn a_prompt_that_is_sent_again_under_its_id_is_taken_once() {
    let world = World::new(texts(&["A", "B"]));
    let daemon = world.serve();
    let mut frontend = world.session();
    let prompt = json!({ "text": "once", "promptId": "mine-1" });
    let accepted = frontend.call("session/prompt", prompt.clone());
    assert_eq!(frontend.call("session/prompt", prompt.clone()), accepted);
    frontend.until("run_end");
    daemon.crash();

    let _daemon = world.serve();
    let mut later = world.connect();
    later.open(frontend.id.clone());
    assert_eq!(later.call("session/prompt", prompt)["promptId"], "mine-1");
    let unfit = json!({ "text": "x", "promptId": "a b" });
    assert_eq!(later.refused("session/prompt", unfit).0, "invalid_params");
    later.run("next");
    assert_eq!(world.model.request(1).body.matches("once").count(), 1);
}

#[test]
fn a_snapshot_has_the_users_running_command_and_tells_of_a_crash() {
    let (stalled, _never) = Reply::stream().say("Thinking").gate();
    let world = World::new([stalled, Reply::text("back")]);
    let daemon = world.serve();
    let mut frontend = world.session();
    let command = pause("go");
    frontend.send("session/shell", json!({ "command": command }));
    frontend.next("tool_output");
    let snapshot = world.connect().attach(&frontend.id, json!({}));
    assert_eq!(snapshot["shell"], json!({ "commands": [command], "output": "waiting\n" }));
    release(&world, "go");
    assert_eq!(frontend.next("shell")["commands"], json!([]));
    frontend.prompt("go");
    frontend.next("text_delta");
    daemon.crash();

    let _daemon = world.serve();
    let mut later = world.connect();
    assert_eq!(later.open(frontend.id.clone())["interrupted"], true);
    assert_eq!(world.connect().open(frontend.id.clone())["interrupted"], true);
    later.run("again");
    assert_eq!(world.connect().open(frontend.id.clone()).get("interrupted"), None);
}

#[test]
fn copies_get_names_of_their_own_and_a_search_covers_every_session() {
    let world = World::new(texts(&["A"]));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.run("Fix the\nlogin page");
    let copy = frontend.call("session/clone", json!({ "autoName": true }))["sessionId"].take();
    frontend.call("session/clone", json!({ "session": copy, "autoName": true }));
    let entry = frontend.entry("Fix the");
    frontend.call("session/fork", json!({ "entry": entry, "autoName": true }));
    let mut names = |search: &str| {
        let found = frontend.call("session/list", json!({ "search": search, "named": true }));
        let mut names: Vec<_> =
            found["sessions"].as_array().unwrap().iter().map(|it| text(&it["name"])).collect();
        names.sort();
        names
    };
    assert_eq!(names("COPY login"), ["Fix the login page (copy 2)", "Fix the login page (copy)"]);
    assert_eq!(names("fork"), ["Fix the login page (fork)"]);
}

#[test]
fn an_image_that_the_model_cannot_see_is_not_dropped_in_silence() {
    use base64::prelude::*;
    let models = json!({ "models": [{ "id": "small", "input": ["text"] }] });
    let world = World::new(texts(&["A"])).provider(models);
    let _daemon = world.serve();
    let mut frontend = world.session();
    assert_eq!(frontend.call("session/configure", json!({}))["images"], false);
    let image = json!({ "mimeType": "image/png", "data": BASE64_STANDARD.encode(png(2, 2)) });
    frontend.call("session/prompt", json!({ "text": "look", "images": [image] }));
    assert_has(&notices(&frontend.until("run_end")).concat(), &["mock/small reads text only"]);
}

#[test]
fn a_job_can_come_as_text_and_its_task_tells_of_a_denial() {
    let claim = mark("t1", "done");
    let risky = ("bash", json!({ "command": "rm -rf old" }));
    let world = World::new([Reply::calls(&[risky, claim]), Reply::text("over")]).file("old/a", "");
    let _daemon = world.serve();
    let mut frontend = world.connect();
    assert_has(&frontend.refused("job/save", json!({ "text": "{" })).1, &["the job"]);
    let file = frontend.call("job/save", json!({ "text": job_of(1).to_string() }))["file"].take();
    frontend.call(
        "job/run",
        json!({ "cwd": world.project, "file": file, "limits": { "attempts": 1 } }),
    );
    eventually("the job ends", || world.job_status()["status"] == "blocked");
    let job = world.job_status();
    assert_eq!(job["reason"], "1 task is blocked; --retry tries again");
    assert_eq!(job["tasks"][0]["denied"][0]["tool"], "bash");
    assert_has(&job["tasks"][0]["reason"], &["its check fails, and a call of bash was denied"]);
}
