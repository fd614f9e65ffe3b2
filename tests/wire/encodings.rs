//! `read`, `edit` and `write` agree on a file's encoding, byte-order mark and line endings.

use std::fs;
#[cfg(target_os = "linux")]
use std::io::Write;

use crate::support::*;

/// "// 日本語のコメントです。" in Shift_JIS.
const JAPANESE: &[u8] =
    b"// \x93\xfa\x96\x7b\x8c\xea\x82\xcc\x83\x52\x83\x81\x83\x93\x83\x67\x82\xc5\x82\xb7\x81\x42";

fn read() -> (&'static str, Value) {
    ("read", json!({ "path": "f" }))
}

fn edit(old: &str, new: &str) -> (&'static str, Value) {
    ("edit", json!({ "path": "f", "edits": [{ "oldText": old, "newText": new }] }))
}

fn write(content: &str) -> (&'static str, Value) {
    ("write", json!({ "path": "f", "content": content }))
}

/// The file after these calls, and the text of their results.
fn after(before: &[u8], calls: &[(&str, Value)]) -> (Vec<u8>, Vec<String>) {
    let ran = run_calls(calls, |world| world.file("f", before));
    let results = ran.results().into_iter().map(|(text, _)| text).collect();
    (fs::read(ran.world.project.join("f")).unwrap(), results)
}

fn latin(text: &str) -> Vec<u8> {
    text.chars().map(|letter| u8::try_from(letter).unwrap()).collect()
}

fn cyrillic(text: &str) -> Vec<u8> {
    let byte = |letter: char| match letter {
        'А'..='я' => (letter as u32 - 'А' as u32) as u8 + 0xc0,
        _ => u8::try_from(letter).unwrap(),
    };
    text.chars().map(byte).collect()
}

fn marked_utf8(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").into()
}

fn little_endian(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn big_endian(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn note(encoding: &str) -> String {
    format!("\n[Not UTF-8: read as {encoding}, which edit and write keep.]")
}

#[test]
fn each_form_is_read_as_text_and_kept_by_edit_and_write() {
    type Save = fn(&str) -> Vec<u8>;
    let forms: [(Save, _, _, _); 5] = [
        (marked_utf8, String::new(), "ação 🦀", "日本"),
        (little_endian, note("UTF-16LE"), "ação 🦀", "日本 🦀"),
        (big_endian, note("UTF-16BE"), "ação 🦀", "日本 🦀"),
        (latin, note("windows-1252"), "ação", "função"),
        (cyrillic, note("windows-1251"), "это комментарий", "другие слова"),
    ];
    for (save, note, old, new) in forms {
        let text = format!("// {old}\r\nn := 1;\r\n");
        let (edited, results) = after(&save(&text), &[read(), edit(old, &format!("{old}\n{new}"))]);
        assert_eq!(results[0], format!("{text}{note}"));
        assert_eq!(edited, save(&format!("// {old}\r\n{new}\r\nn := 1;\r\n")));

        let (written, _) = after(&save(&text), &[write(&format!("{new}\nend\n"))]);
        assert_eq!(written, save(&format!("{new}\r\nend\r\n")));
    }
}

#[test]
fn a_write_takes_the_files_line_endings_and_says_so() {
    for (before, content, expected, said) in [
        ("a\r\nb\r\n", "x\r\ny\n", "x\r\ny\r\n", "6 bytes to f. It keeps its CRLF line endings."),
        ("a\nb\n", "x\r\ny\r\n", "x\ny\n", "4 bytes to f. It keeps its LF line endings."),
        ("a\nb\r\nc\r\n", "x\n", "x\r\n", "3 bytes to f. It keeps its CRLF line endings."),
        ("a\nb\r\nc\r\n", "a\nB\r\n", "a\nB\r\n", "5 bytes to f."),
        ("a", "x\r\ny\n", "x\r\ny\n", "5 bytes to f."),
        ("\u{feff}a\n", "\u{feff}x\n", "\u{feff}x\n", "5 bytes to f."),
        ("\0\r\n", "x\n", "x\n", "2 bytes to f."),
    ] {
        let (written, results) = after(before.as_bytes(), &[write(content)]);
        assert_eq!(written, expected.as_bytes());
        assert_eq!(results[0].lines().next(), Some(&*format!("Wrote {said}")));
    }
}

#[test]
fn the_patch_of_a_write_has_only_the_lines_that_changed() {
    let before = little_endian("é\r\nold\r\n");
    let ran = run_calls(&[write("é\nnew\n")], |world| world.file("f", before));
    assert_eq!(messages(&ran.events, "toolResult")[0]["details"]["diff"], " 1 é\n-2 old\n+2 new");
}

#[test]
fn bytes_outside_an_edit_stay_even_if_they_do_not_decode_or_would_encode_otherwise() {
    let much_utf8 = "naïve café\n".repeat(500);
    let lone_surrogate = [little_endian("a"), vec![0x00, 0xd8]].concat();
    // Shift_JIS has two codes for ≒, and an encoder gives the other.
    let doubled = [JAPANESE, b"\x87\x90\n"].concat();
    for (start, old, new, end) in [
        (b"na\xc3\xafve \xff\r\n\x81\n".to_vec(), &b"1"[..], &b"2"[..], &b"\xe9\r\n"[..]),
        ([much_utf8.as_bytes(), b"\xe2\x82\xe9"].concat(), b"1", b"2", b"\xff\n\xc3"),
        (lone_surrogate, b"1\0", b"2\0", b"\x00\xdc\n\0x"),
        (doubled, b"1", b"2", b"\n"),
    ] {
        let (edited, _) = after(&[&start, old, end].concat(), &[edit("1", "2")]);
        assert_eq!(edited, [&start, new, end].concat());
    }
}

#[test]
fn text_that_the_encoding_cannot_hold_is_refused_with_a_way_out() {
    // An encoder would put a backslash for the yen sign.
    for (before, new, why) in [
        (latin("// ação"), "é → ok", ["'→' (U+2192)", "iconv -f windows-1252 -t UTF-8"]),
        (JAPANESE.into(), "日本 ¥5", ["'¥' (U+00A5)", "iconv -f Shift_JIS -t UTF-8"]),
    ] {
        let (bytes, results) = after(&before, &[edit("//", new), write(new)]);
        assert_eq!(bytes, before);
        assert_has(&results[0], &why);
        assert_eq!(results[0], results[1]);
    }
}

#[test]
fn the_tools_agree_when_the_first_accent_is_far_into_the_file() {
    let start = format!("{}\n", "x".repeat(99)).repeat(30_000);
    let before = latin(&format!("top\n{start}// ação\n"));
    let last_line = ("read", json!({ "path": "f", "offset": 30_002 }));
    let (edited, results) = after(&before, &[last_line, edit("top", "função")]);
    assert_eq!(results[0], format!("// ação\n{}", note("windows-1252")));
    assert!(edited == latin(&format!("função\n{start}// ação\n")));
    assert_eq!(after(&before, &[write("função\n")]).0, latin("função\n"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_page_of_a_huge_file_in_another_encoding_takes_flat_memory() {
    let lines = "// ação\n".repeat(1000);
    for (start, name) in [(latin(&lines), "windows-1252"), (little_endian(&lines), "UTF-16LE")] {
        let page = ("read", json!({ "path": "f", "offset": 999, "limit": 1 }));
        let ran = run_calls(&[page], |world| {
            let mut file = fs::File::create(world.project.join("f")).unwrap();
            file.write_all(&start).unwrap();
            file.set_len(2 << 30).unwrap();
            world
        });
        let expected = "// ação\n\n[Lines 999-999. Continue with offset=1000.]";
        assert_eq!(ran.results(), [(format!("{expected}{}", note(name)), false)]);
        assert!(ran.daemon.peak_memory() < 32);
    }
}

#[test]
fn instructions_are_decoded_as_the_tools_decode_them() {
    let rule = "Отвечай всегда на русском языке";
    let ran = World::new(texts(&["ok"])).file("AGENTS.md", cyrillic(rule)).run();
    assert_has(&ran.sent(0)[0]["content"], &[rule]);
}
