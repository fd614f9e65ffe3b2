//! Session files from which lines were deleted, or in which they were damaged.

use std::{fs, path::Path};

use crate::support::{apis::*, *};

const WARNING: &str = "the history on both sides was joined";

/// Deletes every line that has `word`, as `grep -v` would.
fn delete(path: &Path, word: &str) {
    let whole = fs::read_to_string(path).unwrap();
    let kept: String = whole.split_inclusive('\n').filter(|line| !line.contains(word)).collect();
    assert_ne!(kept, whole);
    fs::write(path, kept).unwrap();
}

/// Messages that the user and the model take turns at.
fn talk(texts: &[&str]) -> Vec<Value> {
    let roles = ["user", "assistant"].into_iter().cycle();
    roles.zip(texts).map(|(role, text)| said(role, text)).collect()
}

fn under(parent: &str, mut entry: Value) -> Value {
    entry["parentId"] = parent.into();
    entry
}

fn calling(text: &str) -> Value {
    let mut reply = said("assistant", text);
    let call = json!({ "type": "toolCall", "id": "c", "name": "bash", "arguments": {} });
    reply["message"]["content"].as_array_mut().unwrap().push(call);
    reply
}

fn result(text: &str) -> Value {
    let mut result = said("toolResult", text);
    result["message"]["toolCallId"] = "c".into();
    result["message"]["toolName"] = "bash".into();
    result
}

fn compaction(first_kept: &str) -> Value {
    json!({ "type": "compaction", "summary": "S", "firstKeptEntryId": first_kept, "tokensBefore": 9 })
}

fn moved(from: &str) -> Value {
    let data = json!({ "version": 1, "kind": "goto", "from": from, "files": false });
    json!({ "type": "custom", "customType": "agentd.move", "data": data })
}

/// Prompts the session with "go". The user is warned, and the file only grows.
#[track_caller]
fn go_on(world: &World, path: &Path) {
    let before = fs::read(path).unwrap();
    let finished = world.ctl(&["run", "--standalone", "--session", path.to_str().unwrap(), "go"]);
    assert_eq!(finished.code, Some(0), "{finished:?}");
    assert_has(&finished.stderr, &[WARNING]);
    assert!(fs::read(path).unwrap().starts_with(&before));
}

/// What the model is sent once the entries that say "secret" are deleted.
#[track_caller]
fn sent_without_secrets(entries: Vec<Value>) -> Vec<String> {
    let world = World::new(texts(&["ok"]));
    let path = craft(&world, entries);
    delete(&path, "secret");
    go_on(&world, &path);
    world.model.transcript(0)
}

#[test]
fn deleting_a_pasted_password_keeps_the_history_and_warns() {
    let world = World::new(texts(&["one", "two", "three"]));
    let _daemon = world.serve();
    // This frontend keeps the session loaded while its file changes.
    let mut frontend = world.session();
    frontend.run("Never touch prod");
    frontend.run("My password is hunter2");
    delete(&frontend.path, "hunter2");
    let finished = world.ctl(&["run", "-c", "Go on"]);
    assert_has(&finished.stderr, &["agentctl:", "in 1 place,", WARNING]);
    assert_eq!(
        world.model.transcript(2),
        ["user: Never touch prod", "assistant: one", "assistant: two", "user: Go on"]
    );
}

#[test]
fn several_gaps_of_several_lines_are_all_bridged() {
    let entries = talk(&["a", "b", "secret", "secret", "c", "secret", "secret", "d"]);
    assert_eq!(
        sent_without_secrets(entries),
        ["user: a", "assistant: b", "user: c", "assistant: d", "user: go"]
    );
}

#[test]
fn a_conversation_whose_first_entry_is_missing_still_starts_with_the_user() {
    assert_eq!(
        sent_without_secrets(talk(&["secret", "a"])),
        ["user: [The start of this conversation is missing.]", "assistant: a", "user: go"]
    );
}

#[test]
fn calls_and_results_stay_paired_when_either_is_missing() {
    let around = |call, result| vec![said("user", "a"), call, result, said("assistant", "b")];
    assert_eq!(
        sent_without_secrets(around(calling("secret"), result("out"))),
        ["user: a", "assistant: b", "user: go"]
    );
    let no_result = "tool: No result was recorded for this call.";
    assert_eq!(
        sent_without_secrets(around(calling("look"), result("secret"))),
        ["user: a", "assistant: look", no_result, "assistant: b", "user: go"]
    );
}

#[test]
fn roles_still_alternate_for_the_apis_that_need_it() {
    let bridged = |world: &World| {
        let path = craft(world, talk(&["a", "b", "secret", "c"]));
        delete(&path, "secret");
        go_on(world, &path);
    };
    let roles = |turns: &[Value]| turns.iter().map(|turn| text(&turn["role"])).collect::<Vec<_>>();

    let strict = json!({ "compat": { "requiresAlternatingRoles": true } });
    let world = World::new(texts(&["ok"])).provider(strict);
    bridged(&world);
    let sent = world.model.messages(0);
    assert_eq!(roles(&sent[1..]), ["user", "assistant", "user", "assistant", "user"]);

    let world = World::new([candidate(&[json!({ "text": "ok" })], "STOP")])
        .speaking(GEMINI, json!({ "apiKey": "k" }));
    bridged(&world);
    let sent = &world.model.body(0)["contents"];
    assert_eq!(roles(sent.as_array().unwrap()), ["user", "model", "user"]);
    assert_eq!(sent[1]["parts"], json!([{ "text": "b" }, { "text": "c" }]));
}

#[test]
fn a_compaction_whose_first_kept_entry_is_missing_keeps_what_follows_it() {
    for (texts, first_kept) in [
        (&["old", "secret", "old", "old", "secret", "kept"][..], "e4"),
        (&["old", "old", "secret", "secret", "secret", "kept"], "e2"),
    ] {
        let entries = [talk(texts), vec![compaction(first_kept)]].concat();
        assert_eq!(sent_without_secrets(entries)[1..], ["assistant: kept", "user: go"]);
    }
}

#[test]
fn a_gap_does_not_join_one_branch_to_another() {
    // The entry at which two branches part is missing.
    let mut entries = talk(&["a", "secret", "left", "left"]);
    entries.push(under("e1", said("user", "b")));
    assert_eq!(sent_without_secrets(entries), ["user: a", "user: b", "user: go"]);

    // The end of a branch is missing, which the session left and then came back to.
    let mut entries = talk(&["a", "b", "c", "secret"]);
    entries.extend([under("e1", moved("e3")), said("user", "left"), under("e3", moved("e5"))]);
    assert_eq!(sent_without_secrets(entries), ["user: a", "assistant: b", "user: c", "user: go"]);
}

#[test]
fn a_damaged_line_that_still_names_its_parent_is_bridged_to_that() {
    let world = World::new(texts(&["ok"]));
    let mut entries = talk(&["a", "b", "left", "left"]);
    entries.extend([under("e1", said("user", "secret")), said("user", "c")]);
    let path = craft(&world, entries);
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("secret\"", "")).unwrap();
    go_on(&world, &path);
    assert_eq!(world.model.transcript(0), ["user: a", "assistant: b", "user: c", "user: go"]);
}

#[test]
fn copies_exports_and_what_frontends_get_are_one_chain() {
    let world = World::new([]);
    let mut entries = talk(&["secret", "a", "secret", "b"]);
    entries.extend([compaction("e2"), said("user", "c")]);
    let path = craft(&world, entries);
    delete(&path, "secret");
    let _daemon = world.serve();
    let mut frontend = world.connect();

    let exported = world.root.join("exported.jsonl");
    world.ctl(&["session", "export", path.to_str().unwrap(), exported.to_str().unwrap()]);
    let clone = frontend.call("session/clone", json!({ "session": path }));
    let fork = frontend.call("session/fork", json!({ "session": path, "entry": "e5" }));
    let snapshot = frontend.open(json!(path));
    assert_has(&snapshot["warnings"], &["in 2 places, the first before entry e1"]);
    let mut shown = snapshot["entries"].as_array().unwrap().clone();
    shown.insert(0, json!("a header"));

    let file_of = |copy: &Value| stored(Path::new(&text(&copy["path"])));
    for entries in [stored(&exported), file_of(&clone), file_of(&fork), shown] {
        assert_one_chain(&entries);
        assert_eq!(
            (&entries[1]["id"], &entries[3]["firstKeptEntryId"]),
            (&json!("e1"), &json!("e3"))
        );
    }
}
