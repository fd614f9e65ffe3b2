//! `apply_patch`: who gets it, and that it keeps the promises of `edit` and `write`.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
};

use crate::support::{files::disk, *};

fn arguments(sections: &str) -> Value {
    json!({ "input": format!("*** Begin Patch\n{sections}\n*** End Patch") })
}

fn patch(sections: &str) -> Reply {
    Reply::calls(&[("apply_patch", arguments(sections))])
}

/// Its default model was trained on patches, and `other` was not.
fn world(script: impl IntoIterator<Item = Reply>) -> World {
    let models =
        json!([{ "id": "small", "compat": { "usesApplyPatch": true } }, { "id": "other" }]);
    World::new(script).provider(json!({ "models": models }))
}

fn patching(patches: &[&str]) -> World {
    world(patches.iter().map(|sections| patch(sections)).chain([Reply::text("done")]))
}

const EVERY_ACTION: &str = "*** Update File: a\n-one\n+1\n*** Add File: new/b\n+two\n*** Delete File: c\n\
                            *** Update File: d\n*** Move to: moved/e\n-four\n+4";

fn with_files(world: World) -> World {
    world.file("a", "one\n").file("c", "three\n").file("d", "four\n")
}

#[test]
fn one_patch_updates_adds_deletes_and_moves_as_one_step_that_undo_takes_back() {
    let world = with_files(patching(&[EVERY_ACTION]));
    fs::set_permissions(world.project.join("d"), fs::Permissions::from_mode(0o751)).unwrap();
    let before = disk(&world.project);
    let ran = world.run();
    let said = "Updated a.\nAdded new/b.\nDeleted c.\nMoved d to moved/e.";
    assert_eq!(ran.results(), [(said.into(), false)]);
    let world = &ran.world;
    assert_eq!(["a", "new/b", "moved/e"].map(|name| world.read(name)), ["1\n", "two\n", "4\n"]);
    assert_eq!(fs::read_dir(&world.project).unwrap().count(), 3);
    assert_eq!(world.project.join("moved/e").metadata().unwrap().mode() & 0o777, 0o751);
    assert_eq!(
        messages(&ran.events, "toolResult")[0]["details"]["diff"],
        "Updated a.\n-1 one\n+1 1\nAdded new/b.\n+1 two\nDeleted c.\n-1 three\nMoved d to moved/e.\n-1 four\n+1 4"
    );
    assert_has(
        &world.ctl(&["diff", &ran.frontend.id]).stdout,
        &["-one\n+1", "+two", "-three", "b/moved/e"],
    );
    world.ctl(&["session", "undo", &ran.frontend.id]);
    assert_eq!(disk(&world.project), before);
}

#[test]
fn nothing_changes_if_a_hunk_misses_or_a_late_write_fails() {
    let world = with_files(patching(&[
        &format!("{EVERY_ACTION}\n*** Update File: x\n-1\n+2\n@@\n-3\n*** Delete File: gone"),
        &format!("{EVERY_ACTION}\n*** Add File: x/below\n+1"),
        "*** Update File: a\n*** Move to: c",
        "*** Delete File: a\n*** Update File: ./a\n-one",
    ]));
    let world = world.file("x", "1\n2\n");
    let before = disk(&world.project);
    let ran = world.run();
    let results = ran.results();
    assert_has(
        &results[0].0,
        &[
            "x: hunk 2 was not found: no line is \"3\"",
            "gone: no such file",
            "No file was changed.",
        ],
    );
    assert_has(&results[1].0, &["x/below: ", "as they were"]);
    assert_has(&results[2].0, &["the path to move it to exists"]);
    assert_has(&results[3].0, &["two sections for one file"]);
    assert!(results.iter().all(|(_, is_error)| *is_error));
    assert_eq!(disk(&ran.world.project), before);
    assert_eq!(ran.world.ctl(&["diff", &ran.frontend.id]).stdout, "");
}

#[test]
fn encodings_endings_and_links_are_kept_and_deleting_a_link_spares_its_file() {
    let world = patching(&[
        "*** Update File: link\n-b\n+é\n*** Delete File: other\n*** Update File: hard\n-1\n+2",
        "*** Update File: link\n-é\n+漢",
    ]);
    let latin = b"caf\xe9 cr\xe8me br\xfbl\xe9e \xe0 la fran\xe7aise\r\n";
    let world = world.file("real", [&latin[..], b"b\r\nc"].concat()).file("twin", "1\n");
    symlink("real", world.project.join("link")).unwrap();
    symlink("twin", world.project.join("other")).unwrap();
    fs::hard_link(world.project.join("twin"), world.project.join("hard")).unwrap();
    let ran = world.run();
    let project = &ran.world.project;
    assert_eq!(fs::read(project.join("real")).unwrap(), [&latin[..], b"\xe9\r\nc"].concat());
    assert_eq!(
        (project.join("link").is_symlink(), project.join("other").is_symlink()),
        (true, false)
    );
    assert_eq!(ran.world.read("twin"), "2\n");
    assert_has(&ran.results()[1].0, &["windows-1252", "cannot hold"]);
    ran.world.ctl(&["session", "undo", &ran.frontend.id]);
    assert_eq!(fs::read_link(project.join("other")).unwrap().to_str(), Some("twin"));
}

#[test]
fn a_file_that_changed_since_it_was_read_is_not_replaced_or_deleted_and_an_unread_one_is_reported()
{
    let reads = Reply::calls(&[("read", json!({ "path": "a" })), ("read", json!({ "path": "c" }))]);
    let world = with_files(world([reads, Reply::text("read")]));
    let mut ran = world.run();
    write(ran.world.project.join("a"), "mine\n");
    write(ran.world.project.join("c"), "ours\n");
    let both = "*** Add File: a\n+new\n*** Delete File: c";
    ran.world.model.push([
        patch(both),
        patch(both),
        patch("*** Add File: d\n+new"),
        Reply::text("done"),
    ]);
    let events = ran.frontend.run("on");
    let results = results(&events);
    assert_has(
        &results[0].0,
        &["a has changed since", "+mine", "c has changed since", "+ours", "No file was changed"],
    );
    assert_eq!(results[1], ("Replaced a.\nDeleted c.".into(), false));
    assert_has(&results[2].0, &["which you had not read. It held:\nfour"]);
    assert_eq!(notices(&events), ["the write to d replaced 5 bytes that the model had not read"]);
}

#[test]
fn an_editors_buffer_is_patched_and_its_refusal_takes_the_other_files_back() {
    let sections = "*** Update File: a\n-typed\n+1\n*** Delete File: c";
    let world = with_files(patching(&[sections, sections]));
    let _daemon = world.serve();
    let mut editor = world.session();
    editor.attach(&editor.id.clone(), json!({ "buffers": "readWrite" }));
    editor.prompt("go");
    editor.serve("buffer/read", json!({ "text": "one\ntyped\n" }));
    editor.serve("buffer/read", json!({ "text": "three\n" }));
    editor.fail("buffer/write", "no");
    editor.serve("buffer/read", json!({ "text": "one\ntyped\n" }));
    assert_eq!(["a", "c"].map(|name| world.read(name)), ["one\n", "three\n"]);
    editor.serve("buffer/read", json!({ "text": "three\n" }));
    assert_eq!(editor.serve("buffer/write", json!({}))["text"], "one\n1\n");
    assert_has(&results(&editor.until("run_end"))[0].0, &["the editor refused"]);
    assert_eq!((world.read("a"), world.has("c")), ("one\n1\n".into(), false));
}

#[test]
fn each_file_is_judged_by_the_rules_for_paths_and_for_edit_and_write() {
    let update = "*** Update File: a\n-one\n+1";
    for (rules, sections, is_denied) in [
        (json!({ "deny": ["write(c)"] }), EVERY_ACTION, true),
        (json!({ "deny": ["edit(moved/e)"] }), EVERY_ACTION, true),
        (json!({ "deny": ["read(d)"] }), "*** Update File: d\n*** Move to: e", true),
        (json!({ "deny": ["edit"], "allow": ["write(a)", "apply_patch"] }), update, true),
        (json!({ "deny": ["apply_patch"] }), update, true),
        (json!({ "deny": ["write"] }), "*** Delete File: c", true),
        (json!({ "deny": ["write"] }), update, false),
        (json!({ "deny": ["*"], "allow": ["edit"] }), update, false),
    ] {
        let world = with_files(patching(&[sections])).settings(json!({ "permissions": rules }));
        let before = disk(&world.project);
        let ran = world.run();
        assert_eq!(ran.results()[0].0.contains("is forbidden by the rule"), is_denied, "{rules}");
        assert_eq!(disk(&ran.world.project) == before, is_denied, "{rules}");
    }
}

#[test]
fn one_dialog_shows_every_diff_and_later_calls_on_its_files_wait_for_it() {
    let calls = [("apply_patch", arguments(EVERY_ACTION)), ("read", json!({ "path": "moved/e" }))];
    let world = with_files(world([Reply::calls(&calls), Reply::text("done")]));
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "mode": "ask" }));
    frontend.prompt("go");
    let dialog = frontend.choose("allow");
    assert_has(&dialog["title"], &["Allow apply_patch?"]);
    assert_has(
        &dialog["message"],
        &["/a\n@@\n-one\n+1", "+two", "Delete /", "-three", "/moved/e\n@@\n-four\n+4"],
    );
    assert_has(&results(&frontend.until("run_end"))[1].0, &["4"]);
    assert_eq!(world.read("moved/e"), "4\n");
}

#[test]
fn a_mask_is_not_written_into_a_file_that_lacks_it() {
    let mask = "[redacted:TOKEN]";
    let kept = format!("*** Update File: notes\n {mask}\n+more");
    let world = patching(&[&format!("{kept}\n*** Add File: b\n+{mask}"), &kept]);
    let ran = world.file("notes", format!("{mask}\n")).run();
    assert_has(&ran.results()[0].0, &["only stands in for a secret"]);
    assert_eq!((ran.world.read("notes"), ran.world.has("b")), (format!("{mask}\nmore\n"), false));
}

#[test]
fn it_takes_the_place_of_edit_for_as_long_as_the_model_the_tools_and_the_mode_allow() {
    let world = world(texts(&["1", "2", "3", "4", "5"]));
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "interactive": true }));
    frontend.run("go");
    let first = world.model.body(0);
    let tokens =
        (text(&first["messages"][0]["content"]).len() + first["tools"].to_string().len()) / 4;
    assert!(tokens < 1000, "{tokens}");
    for change in [
        json!({ "model": "mock/other" }),
        json!({ "model": "mock/small", "mode": "teacher" }),
        json!({ "mode": "default" }),
        json!({ "tools": ["-apply_patch"], "model": "mock/other" }),
    ] {
        frontend.call("session/configure", change);
        frontend.run("go");
    }
    let editing = |request| {
        let tools = world.model.tools(request).into_iter();
        tools.filter(|name| name == "edit" || name == "apply_patch").collect::<String>()
    };
    assert_eq!([0, 1, 2, 3, 4].map(editing), ["apply_patch", "edit", "", "apply_patch", ""]);
}

#[test]
fn without_write_it_only_updates() {
    let world = with_files(patching(&["*** Delete File: c", "*** Update File: a\n-one\n+1"]));
    let _daemon = world.serve();
    let events = world.session_with(json!({ "tools": ["edit"] })).run("go");
    assert_eq!(world.model.tools(0), ["apply_patch"]);
    assert_has(&results(&events)[0].0, &["switched write off"]);
    assert_eq!(["a", "c"].map(|name| world.read(name)), ["1\n", "three\n"]);
}

#[test]
fn a_worker_has_it_too_and_a_summary_lists_its_files() {
    let task = Reply::calls(&[("subagent", json!({ "tasks": ["do"], "agent": "worker" }))]);
    let script =
        [Reply::enable("subagents"), task, patch("*** Add File: child\n+1"), Reply::text("did")];
    let world =
        with_files(world(script)).settings(json!({ "compaction": { "keepRecentTokens": 1 } }));
    world.model.push([
        patch(EVERY_ACTION),
        Reply::text("done"),
        Reply::text("more"),
        Reply::text("summary"),
    ]);
    let mut ran = world.run();
    assert_eq!(ran.world.read("child"), "1\n");
    ran.frontend.run("next");
    ran.frontend.call("session/compact", json!({}));
    let summary =
        stored(&ran.frontend.path).into_iter().find(|entry| entry["type"] == "compaction");
    assert_eq!(
        summary.unwrap()["details"]["modifiedFiles"],
        json!(["a", "c", "d", "moved/e", "new/b"])
    );
}

#[test]
fn an_acp_editor_sees_an_edit_with_the_diff_of_each_file() {
    let world = with_files(patching(&["*** Update File: a\n-one\n+1\n*** Delete File: c"]));
    let (mut editor, _adapter) = world.stdio(&mut world.agentd(&["acp"]));
    editor.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": {} }));
    let session = editor.call("session/new", json!({ "cwd": world.project, "mcpServers": [] }));
    editor.id = text(&session["sessionId"]);
    editor.call("session/prompt", json!({ "prompt": [{ "type": "text", "text": "go" }] }));
    let mut update = |field: &str, value: &str| {
        editor.take(|message| message["params"]["update"][field] == value)["params"]["update"]
            .take()
    };
    assert_eq!(update("title", "apply_patch a, c")["kind"], "edit");
    let diff = |name: &str, old: &str, new: &str| json!({ "type": "diff", "path": world.project.join(name), "oldText": old, "newText": new });
    assert_eq!(
        update("status", "completed")["content"],
        json!([diff("a", "one\n", "1\n"), diff("c", "three\n", "")])
    );
}

#[test]
fn the_catalog_gives_it_to_the_models_that_were_trained_on_it() {
    let world = World::new([]);
    for (model, tool) in [("openai/gpt-5.3-codex", "apply_patch"), ("openai/gpt-4o", "edit")] {
        let report = world
            .ctl_with(&[("OPENAI_API_KEY", "unused")], &["context", "--json", "--model", model]);
        let report: Value = serde_json::from_str(&report.stdout).unwrap();
        let tools =
            report["parts"].as_array().unwrap().iter().filter(|part| part["kind"] == "tool");
        assert_eq!(tools.map(|part| text(&part["name"])).nth(2).unwrap(), tool);
    }
}

#[test]
fn edit_stays_beside_an_extension_that_guards_calls() {
    let guard = registering(json!({ "hooks": ["toolCall"] }));
    let world = world(texts(&["done"])).home_file("extensions/guard", guard);
    let program = world.home.join("extensions/guard");
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(world.run().world.model.tools(0), ["read", "bash", "edit", "write", "enable_tools"]);
}

#[test]
fn a_miss_quotes_no_line_of_a_key_and_replacing_a_link_spares_its_file() {
    let line = "MIIEowIBAAKCAQEAmadeUpForThisTestOnly0123456789abcdefABCDEF012345";
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
    let miss = format!("*** Update File: k.py\n {begin}\n-wrong\n+x");
    let world = patching(&[&miss, "*** Delete File: link\n*** Add File: link\n+own"]);
    let world = world
        .file("k.py", format!("KEY = '''\n{begin}\n{line}\n{line}\n{end}\n"))
        .file("shared", "kept");
    std::os::unix::fs::symlink("shared", world.project.join("link")).unwrap();
    let finished = world.ctl_with(&[], &["run", "--on-ask", "allow", "go"]);
    assert_has(&finished.stderr, &["line 3 is \"[redacted", "this is a symbolic link"]);
    assert_eq!(
        (world.model.request(2).body.contains("MIIE"), &*world.read("shared")),
        (false, "kept")
    );
}

#[test]
fn a_hunk_changes_a_notebooks_cell_as_read_shows_it() {
    let cell =
        json!({ "cell_type": "code", "source": ["df = load()\n", "df.plot()"], "outputs": [] });
    let world = patching(&["*** Update File: n.ipynb\n@@ df = load()\n+df.head()"]);
    let ran = world.file("n.ipynb", format!("{:#}", json!({ "cells": [cell] }))).run();
    let notebook: Value = serde_json::from_str(&ran.world.read("n.ipynb")).unwrap();
    assert_eq!(
        notebook["cells"][0]["source"],
        json!(["df = load()\n", "df.head()\n", "df.plot()"])
    );
}
