//! The `read`, `edit` and `write` tools.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

fn edit(path: &str, edits: &[(&str, &str)]) -> (&'static str, Value) {
    let edits: Vec<_> =
        edits.iter().map(|(old, new)| json!({ "oldText": old, "newText": new })).collect();
    ("edit", json!({ "path": path, "edits": edits }))
}

fn edited(content: impl AsRef<[u8]>, edits: &[(&str, &str)]) -> (Vec<u8>, (String, bool)) {
    let ran = run_calls(&[edit("f", edits)], |world| world.file("f", content));
    (fs::read(ran.world.project.join("f")).unwrap(), ran.results().remove(0))
}

#[test]
fn an_edit_keeps_the_bom_and_each_lines_own_ending() {
    for (before, old, new, after) in [
        ("\u{feff}a\r\nb\r\nc\nd\r\n", "a\nb", "a\nB", "\u{feff}a\r\nB\r\nc\nd\r\n"),
        ("a\r\nb\nc\r\nd", "a\nb\nc\n", "A\nb\nc\nnew\n", "A\r\nb\nc\r\nnew\r\nd"),
        ("a\r\nb\r\n", "a", "a\nx", "a\r\nx\r\nb\r\n"),
        ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
    ] {
        assert_eq!(String::from_utf8(edited(before, &[(old, new)]).0).unwrap(), after);
    }
}

#[test]
fn bytes_that_are_not_utf8_survive_an_edit() {
    assert_eq!(edited(b"caf\xe9\nx = 1\n", &[("1", "2")]).0, b"caf\xe9\nx = 2\n");
}

#[test]
fn a_loose_match_changes_only_its_own_line() {
    let before = "keep ‘a’  \nsay “hi”  \nnext\nsay “bye”  \n";
    let (after, _) = edited(before, &[("keep 'a'\nsay \"hi\"\n", "keep 'a'\nsay \"yo\"\n")]);
    assert_eq!(String::from_utf8(after).unwrap(), "keep ‘a’  \nsay \"yo\"\nnext\nsay “bye”  \n");
}

#[test]
fn one_bad_edit_leaves_the_file_unchanged_and_says_why() {
    let before = "one\ntwo\nsame\n4\n5\n6\n7\n8\nsame\naaa\n";
    for (old, why) in [
        ("absent", &["edit 2", "not found", "Read the file again", "whitespace"][..]),
        ("", &["edit 2", "empty"]),
        ("same", &["edit 2", "lines 3, 9"]),
        ("aa", &["edit 2", "more than once"]),
        ("ONE", &["edit 2", "not found"]),
        ("ne\ntw", &["edits 1 and 2 overlap"]),
    ] {
        let (after, (message, is_error)) = edited(before, &[("one", "ONE"), (old, "x")]);
        assert!(is_error && after == before.as_bytes());
        assert_has(&message, why);
    }
}

#[test]
fn all_edits_match_the_original_text() {
    assert_eq!(edited("a b\n", &[("b", "a"), ("a", "b")]).0, b"b a\n");
}

#[test]
fn odd_shapes_of_edits_are_accepted() {
    let one = |n: u32| json!({ "oldText": format!("<{n}>"), "newText": format!("{n}") });
    let calls = [
        json!({ "path": "f", "edits": json!([one(1)]).to_string() }),
        json!({ "path": "f", "edits": one(2) }),
        json!({ "path": "f", "edits": [{ "oldText": "<3>", "newText": "3", "why": null }], "extra": null }),
        json!({ "path": "@f", "oldText": "<4>", "newText": "4" }),
    ];
    let ran =
        run_calls(&calls.map(|call| ("edit", call)), |world| world.file("f", "<1>\n<2><3><4>"));
    assert_eq!(ran.world.read("f"), "1\n234");
    let details = &messages(&ran.events, "toolResult")[0]["details"];
    assert_eq!(
        (&details["firstChangedLine"], &details["diff"]),
        (&json!(1), &json!("-1 <1>\n+1 1\n 2 <2><3><4>"))
    );
    assert_has(&details["patch"], &["--- f\n+++ f\n@@ -1,2 +1,2 @@\n-<1>\n+1\n"]);
}

#[test]
fn changes_to_one_file_run_in_order_and_results_are_stored_in_call_order() {
    let calls = [
        ("bash", json!({ "command": "until [ -e second ]; do sleep 0.01; done; echo last" })),
        ("bash", json!({ "command": "touch second" })),
        (
            "write",
            json!({ "path": "sub/a.txt", "content": "one\n".to_owned() + &"x".repeat(2 << 20) }),
        ),
        edit("./sub/../sub/a.txt", &[("one", "two")]),
        ("read", json!({ "path": "sub/a.txt", "limit": 1 })),
    ];
    let ran = run_calls(&calls, |world| world);
    assert!(ran.results()[4].0.starts_with("two\n"));
    let ids: Vec<_> = messages(&ran.events, "toolResult")
        .iter()
        .map(|result| text(&result["toolCallId"]))
        .collect();
    assert_eq!(ids, ["c0", "c1", "c2", "c3", "c4"]);
}

#[test]
fn links_and_modes_survive_writing_and_editing() {
    let write = |path: &str, content: &str| ("write", json!({ "path": path, "content": content }));
    let calls = [
        write("link.sh", "one"),
        edit("link.sh", &[("one", "two")]),
        write("dangling", "d"),
        write("hard", "h"),
    ];
    let ran = run_calls(&calls, |world| {
        let world = world.file("real.sh", "old").file("twin", "old");
        let at = |name| world.project.join(name);
        fs::set_permissions(at("real.sh"), fs::Permissions::from_mode(0o755)).unwrap();
        symlink("real.sh", at("link.sh")).unwrap();
        symlink("new/target", at("dangling")).unwrap();
        fs::hard_link(at("twin"), at("hard")).unwrap();
        world
    });
    let at = |name| ran.world.project.join(name);
    assert!(at("link.sh").is_symlink() && at("dangling").is_symlink());
    assert_eq!(
        ["real.sh", "new/target", "twin"].map(|name| ran.world.read(name)),
        ["two", "d", "h"]
    );
    assert_eq!(fs::metadata(at("real.sh")).unwrap().permissions().mode() & 0o777, 0o755);
    assert_eq!(fs::read_dir(&ran.world.project).unwrap().count(), 6);
}

#[test]
#[cfg(target_os = "linux")]
fn a_page_of_a_huge_file_takes_flat_memory() {
    let ran =
        run_calls(&[("read", json!({ "path": "big", "offset": "10", "limit": 5 }))], |world| {
            let world = world.file("big", (1..5000).map(|n| format!("{n}\n")).collect::<String>());
            fs::File::options()
                .write(true)
                .open(world.project.join("big"))
                .unwrap()
                .set_len(2 << 30)
                .unwrap();
            world
        });
    assert_eq!(
        ran.results(),
        [("10\n11\n12\n13\n14\n\n[Lines 10-14. Continue with offset=15.]".into(), false)]
    );
    assert!(ran.daemon.peak_memory() < 32);
}

#[test]
fn what_cannot_be_read_says_why() {
    let read = |path: &str| ("read", json!({ "path": path }));
    let calls = [
        ("read", json!({ "path": "f", "offset": 4 })),
        read("none"),
        read("."),
        read("/dev/zero"),
        read("bin"),
    ];
    let ran = run_calls(&calls, |world| world.file("f", "a\nb\nc").file("bin", b"\x7fELF\0\0"));
    let reasons =
        ["the file has 3 lines", "no such file", "a folder", "not a regular file", "binary"];
    assert_eq!(ran.results().len(), reasons.len());
    for ((message, is_error), reason) in ran.results().iter().zip(reasons) {
        assert!(*is_error && message.contains(reason), "{message}");
    }
}

#[test]
fn one_endless_line_is_cut_with_the_way_to_the_rest() {
    let ran = run_calls(&[("read", json!({ "path": "f" }))], |world| {
        world.file("f", "é".repeat(500_000))
    });
    let (output, _) = &ran.results()[0];
    assert_eq!(output.lines().next().unwrap(), "é".repeat(25_600));
    assert_has(output, &["cut after 51200 bytes", "tail -c +51201"]);
}

#[test]
fn an_image_is_scaled_and_follows_the_results_or_is_left_out_for_a_text_model() {
    let calls = [("read", json!({ "path": "wide" })), ("bash", json!({ "command": "true" }))];
    let seeing = json!({ "models": [{ "id": "small", "input": ["text", "image"] }] });
    let ran = run_calls(&calls, |world| world.provider(seeing).file("wide", png(4000, 20)));
    let sent = ran.sent(1);
    assert_eq!(
        sent[3..].iter().map(|m| text(&m["role"])).collect::<Vec<_>>(),
        ["tool", "tool", "user"]
    );
    let url = text(&sent[5]["content"][1]["image_url"]["url"]);
    let bytes =
        BASE64_STANDARD.decode(url.strip_prefix("data:image/png;base64,").unwrap()).unwrap();
    assert_eq!(image::load_from_memory(&bytes).unwrap().width(), 2000);

    let ran = run_calls(&calls, |world| world.file("wide", png(4, 4)));
    assert_eq!(ran.sent(1).len(), 5);
    assert_has(&ran.sent(1)[3]["content"], &["text only"]);
}
