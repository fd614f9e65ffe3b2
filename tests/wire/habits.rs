//! What models bring from other harnesses works where its meaning is plain, and only there.

use crate::support::{files::*, stage::Stage, *};

fn texts_of(ran: &Ran) -> Vec<String> {
    ran.results().into_iter().map(|(text, _)| text).collect()
}

#[test]
fn other_names_and_shapes_do_what_ours_do() {
    let raw = "[{\"old_str\":\"three\",\"new_str\":\"3\n\t\\\"q\\\\\"}]";
    let calls = [
        ("write", json!({ "file_path": "f", "contents": "one one two three\n", "append": false })),
        (
            "edit",
            json!({ "file_path": "f", "old_string": "one", "new_string": "1", "replace_all": "true" }),
        ),
        (
            "edit",
            json!({ "filePath": "f", "path": "f", "edits": { "oldString": "two", "new_text": "2" } }),
        ),
        ("edit", json!({ "path": "f", "edits": raw })),
        (
            "read",
            json!({ "target_file": "f", "start_line": "2", "end_line": 2, "line_numbers": true }),
        ),
        ("bash", json!({ "cmd": "echo a", "description": "Say a", "run_in_background": false })),
        ("bash", json!({ "command": ["bash", "-lc", "echo b"] })),
        (
            "search_content",
            json!({ "query": "Q", "-i": true, "output_mode": "files_with_matches" }),
        ),
        ("enable_tools", json!({ "groups": " [\"git\"]" })),
    ];
    let ran = run_calls(&calls, |world| world.settings(json!({ "defaultTools": ["+search"] })));
    assert!(ran.results().iter().all(|(_, is_error)| !is_error), "{:?}", ran.results());
    assert_eq!(ran.world.read("f"), "1 1 2 3\n\t\"q\\\n");
    assert_eq!(texts_of(&ran)[4..8], ["2\t\t\"q\\\n", "a\n", "b\n", "f\n"]);
    assert!(!ran.world.model.request(0).body.contains("file_path"));
}

#[test]
fn what_is_not_plain_is_refused() {
    let touch = |more: Value| {
        let mut arguments = json!({ "command": "touch x" });
        agentd_protocol::json::merge(&mut arguments, more);
        ("bash", arguments)
    };
    let cases = [
        (touch(json!({ "cmd": "touch y" })), "`cmd` means `command`, which has another value"),
        (touch(json!({ "workdir": "sub" })), "unknown argument `workdir`"),
        (touch(json!({ "run_in_background": true })), "unknown argument `run_in_background`"),
        (touch(json!({ "timeout": 5, "timeout_ms": 9000 })), "given twice"),
        (touch(json!({ "command": ["touch", "x"] })), "command: invalid type"),
        (("write", json!({ "file": "x", "file_path": "y", "content": "" })), "another value"),
        (("read", json!({ "path": "x", "limit": 3, "end_line": 9 })), "end_line"),
        (("git", json!({ "action": "log", "ref": "--output=x" })), "with no options"),
        (("remember", json!({ "fact": "a", "description": "b" })), "`description`"),
    ];
    let ran = run_calls(&cases.clone().map(|(call, _)| call), |world| {
        world.settings(json!({ "defaultTools": ["+git", "+memory"] }))
    });
    for (result, (_, why)) in texts_of(&ran).iter().zip(cases) {
        assert_has(result, &["Wrong arguments", why]);
    }
    assert_eq!(listing(&ran.world), "");
}

#[test]
fn rules_hold_under_other_names() {
    let rules = json!({ "permissions": { "deny": ["bash(touch)", "read(private)"] } });
    let calls =
        [("bash", json!({ "cmd": "touch x" })), ("read", json!({ "file_path": "private" }))];
    let ran = run_calls(&calls, |world| world.file("private", "").settings(rules));
    assert_has(&texts_of(&ran)[0], &["forbidden by the rule bash(touch)"]);
    assert_has(&texts_of(&ran)[1], &["forbidden by the rule read(private)"]);
}

#[test]
fn a_timeout_that_is_plainly_milliseconds_is_taken_so_and_the_result_says_it() {
    let cases = [
        ("bash", json!({ "timeout": 120_000 }), 120.0, true),
        ("bash", json!({ "timeout": "30000" }), 30.0, true),
        ("bash", json!({ "timeout_ms": 3000 }), 3.0, true),
        ("bash", json!({ "timeout": 3000 }), 3000.0, false),
        ("bash", json!({ "timeout": 18_000 }), 18_000.0, false),
        ("background", json!({ "timeout": 45_000 }), 45.0, true),
        ("run_tests", json!({ "timeout": 600_000 }), 600.0, true),
    ];
    for (tool, mut arguments, seconds, is_remarked) in cases {
        if tool != "run_tests" {
            arguments["command"] = "true".into();
        }
        let script = [Reply::calls(&[(tool, arguments)]), Reply::text("a"), Reply::text("b")];
        let world = World::new(script).file("go.mod", "").program("go", "true");
        let ran = world.settings(json!({ "defaultTools": ["+tests", "+background"] })).run();
        let started = of_type(&ran.events, "tool_start")[0];
        assert_eq!(started["arguments"]["timeout"].as_f64(), Some(seconds));
        let remark = format!("taken as milliseconds: {seconds} s");
        assert_eq!(texts_of(&ran)[0].contains(&remark), is_remarked, "{:?}", ran.results());
    }
}

#[test]
fn a_timeout_is_read_once_though_an_extension_changes_the_call() {
    let call = ("bash", json!({ "command": "true", "timeout": 5_000_000 }));
    let world = World::new([Reply::calls(&[call]), Reply::text("done")]);
    let mut stage = Stage::new(world, json!({ "hooks": ["toolCall"] }));
    stage.user.prompt("go");
    let asked = stage.extension.take(|message| message["method"] == "hook/toolCall");
    let mut arguments = asked["params"]["arguments"].clone();
    arguments["command"] = "echo changed".into();
    stage.extension.respond(&asked, json!({ "arguments": arguments }));
    assert_has(&results(&stage.user.until("run_end"))[0].0, &["changed", "milliseconds: 5000 s"]);
}

#[test]
fn the_timeout_of_the_projects_check_stays_in_seconds() {
    let check = json!({ "command": "echo it fails; false", "timeoutMs": 30_000_000 });
    let script = [Reply::write("f", "")].into_iter().chain(texts(&["done"; 5]));
    let ran = World::new(script).home_file("verify.json", check.to_string()).run();
    let told = ran.world.model.transcript(2).pop().unwrap();
    assert!(told.contains("it fails") && !told.contains("milliseconds"), "{told}");
}

#[test]
fn replacing_all_touches_no_look_alike_character_no_secret_and_no_notebooks_output() {
    let all = |old: &str| json!({ "oldText": old, "newText": "new", "replaceAll": true });
    let output = json!({ "output_type": "stream", "text": "df is big" });
    let cell = json!({ "cell_type": "code", "source": "df", "outputs": [output] });
    let files = [
        ("a", "ls -la".to_owned(), json!([all("\u{2014}")])),
        ("b", "MODE = test\nKEY = sk_test_0123456789abcdef".into(), json!([all("test")])),
        (
            "c.ipynb",
            json!({ "cells": [cell] }).to_string(),
            json!([all("df"), { "oldText": "big", "newText": "x" }]),
        ),
    ];
    let calls =
        files.clone().map(|(path, _, edits)| ("edit", json!({ "path": path, "edits": edits })));
    let ran = run_calls(&calls, |world| {
        let world = world.file(".env", "API_KEY=sk_test_0123456789abcdef");
        files.iter().fold(world, |world, (path, text, _)| world.file(path, text))
    });
    for ((path, text, _), (result, is_error)) in files.iter().zip(ran.results()) {
        assert_eq!((&ran.world.read(path), is_error), (text, true), "{result}");
    }
}

#[test]
fn an_edit_never_lands_in_a_file_whose_name_only_looks_like_its_own() {
    let edit = ("edit", json!({ "path": "it's", "oldText": "a", "newText": "b" }));
    let calls = [edit.clone(), ("write", json!({ "path": "it's", "content": "a" })), edit];
    let ran = run_calls(&calls, |world| world.file("it\u{2019}s", "a"));
    assert_has(&ran.results()[0].0, &[r#"It looks like "it\u2019s""#]);
    assert_eq!(["it's", "it\u{2019}s"].map(|name| ran.world.read(name)), ["b", "a"]);
}
