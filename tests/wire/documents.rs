//! `read` and `edit` beyond plain text and exact matches: numbers, near misses, PDFs, notebooks and
//! names that only look alike.

use crate::support::{files::*, *};

const TOKEN: &str = "q7Zp2Lk9Xw4Rt8Vb3Nm6Hs1D";
const KEY_LINE: &str = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtz";

fn read(path: &str) -> (&'static str, Value) {
    ("read", json!({ "path": path }))
}

fn replace(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit", json!({ "path": path, "oldText": old, "newText": new }))
}

fn said_by(calls: &[(&str, Value)], prepare: impl FnOnce(World) -> World) -> Vec<String> {
    run_calls(calls, prepare).results().into_iter().map(|(text, _)| text).collect()
}

fn with_key(after: &str) -> String {
    format!(
        "A key:\n-----BEGIN PRIVATE KEY-----\n{KEY_LINE}\n{KEY_LINE}\n-----END PRIVATE KEY-----\n{after}"
    )
}

/// A file with these objects, numbered from 1.
fn pdf_of(objects: &[String]) -> String {
    let mut file = "%PDF-1.4\n".to_owned();
    let size = objects.len() + 1;
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len())
}

/// A page for each content stream. The form `/Self` draws itself.
fn pdf(pages: &[&str]) -> String {
    let stream = |more: &str, text: &str| {
        format!("<<{more}/Length {}>>\nstream\n{text}\nendstream", text.len())
    };
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 5 + 2 * page)).collect();
    let resources = "/Resources<</Font<</F 3 0 R>>/XObject<</Self 4 0 R>>>>";
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".into(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}/MediaBox[0 0 600 800]>>", pages.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".into(),
        stream("/Subtype/Form", "/Self Do"),
    ];
    for page in pages {
        let contents = objects.len() + 2;
        objects.push(format!("<</Type/Page/Parent 2 0 R{resources}/Contents {contents} 0 R>>"));
        objects.push(stream("", page));
    }
    pdf_of(&objects)
}

const NOTEBOOK: &str = r##"{
 "cells": [
  {"cell_type": "markdown", "source": "# Caf\u00e9"},
  {
   "cell_type": "code",
   "outputs": [
    {"output_type": "stream", "text": ["10%\r", "rate = 1\n"]},
    {"output_type": "display_data", "data": {"image/png": "AAAA"}},
    {"output_type": "error", "traceback": ["\u001b[31mValueError\u001b[0m: no"]}
   ],
   "source": [
    "rate = 1\n",
    "print(\"a\")"
   ]
  }
 ],
 "metadata": {"lr": 1e-05}, "nbformat": 4
}
"##;

#[test]
fn lines_are_numbered_on_request_within_the_limit_and_secrets_stay_masked() {
    let numbered_read = |path: &str, offset: u32| {
        ("read", json!({ "path": path, "offset": offset, "lineNumbers": true }))
    };
    let calls = [numbered_read("f", 2), numbered_read("wide", 1), numbered_read("notes", 1)];
    let said = said_by(&calls, |world| {
        let wide = format!("{}\n", "x".repeat(30)).repeat(3000);
        world.file("f", numbered(3)).file("wide", wide).file("notes", with_key("after\n"))
    });
    assert_eq!(said[0], "2\tline 2.\n3\tline 3.\n");
    assert!(said[1].len() < 51_300, "{}", said[1].len());
    assert!(
        said[1].ends_with(
            "1452\txxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\n\n[Lines 1-1452. Continue with offset=1453.]"
        ),
        "{}",
        &said[1][51_000..]
    );
    assert!(said[2].contains("\n6\tafter\n") && !said[2].contains(KEY_LINE), "{}", said[2]);
}

#[test]
fn a_missed_edit_shows_the_nearest_lines() {
    let code =
        format!("{}fn total(items) {{\n\tsum(items) * RATE\n}}\n{}", numbered(40), numbered(9));
    let long = numbered(100).replace("line 70.", "line seventy.");
    let calls = [
        replace("f", "fn total(items) {\n    sum(items) * rate\n}", "x"),
        replace("f", "nothing of the kind", "x"),
        replace("long", &long, "x"),
        replace("wide", "needle in it!", "x"),
    ];
    let said = said_by(&calls, |world| {
        let wide = format!("needle in it {}", "é".repeat(9000));
        world.file("f", code).file("long", numbered(100)).file("wide", wide)
    });
    assert!(
        said[0].ends_with(":\n41\tfn total(items) {\n42\t\tsum(items) * RATE\n43\t}"),
        "{}",
        said[0]
    );
    assert!(said[1].ends_with("The file is unchanged."), "{}", said[1]);
    assert!(said[2].contains("\n70\tline 70.") && said[2].lines().count() == 22, "{}", said[2]);
    assert!(said[3].ends_with('…') && said[3].len() < 600, "{}", said[3]);
}

#[test]
fn the_nearest_lines_neither_show_a_secret_nor_tell_how_close_a_guess_is() {
    let calls = [
        replace("f", &format!("{}!", &TOKEN[..14]), "x"),
        replace("f", "zzzzzzzzzzzzzz!", "x"),
        replace("f", &format!("{}!", &KEY_LINE[..30]), "x"),
        replace("f", "connect(server, 8081, \"", "x"),
        replace("binary", "some words here!", "x"),
    ];
    let said = said_by(&calls, |world| {
        let code = with_key(&format!("{TOKEN}\nconnect(server, 8080, \"{TOKEN}\")\n"));
        let world = world.file(".env", format!("API_TOKEN={TOKEN}\n")).file("f", code);
        world.file("binary", "\0\0\nsome words here\n")
    });
    assert_eq!([&said[0], &said[2]], [&said[1], &said[1]]);
    assert_has(&said[3], &["\n7\tconnect(server, 8080, \"[redacted:API_TOKEN]\")"]);
    assert!(said[4].ends_with("The file is unchanged."), "{}", said[4]);

    let world =
        World::new([Reply::calls(&[replace(".env", "PORT=8081", "")]), Reply::text("done")]);
    let world = world.file(".env", "PORT=8080\n");
    world.ctl_with(&[], &["run", "--on-ask", "allow", "go"]);
    assert!(world.model.transcript(1).pop().unwrap().ends_with("The file is unchanged."));
}

#[test]
fn an_edit_can_replace_all_within_limits() {
    let all = |old: &str, new: &str| json!({ "oldText": old, "newText": new, "replaceAll": true });
    let edits = |path: &str, edits: Value| ("edit", json!({ "path": path, "edits": edits }));
    let calls = [
        edits("f", json!([all("aa", "b\nc"), { "oldText": "end", "newText": "aa" }])),
        edits("f", json!([all("c", "d"), { "oldText": "cb", "newText": "" }])),
        edits("f", json!([all("absent", "")])),
        edits("many", json!([all("a", "b")])),
    ];
    let ran = run_calls(&calls, |world| {
        world.file("f", "aaaaa\r\nend\r\n").file("many", "a".repeat(10_001))
    });
    assert_eq!(ran.world.read("f"), "b\r\ncb\r\nca\r\naa\r\n");
    let expected = ["Made 2 edit(s) in f, in 3 place(s).", "overlap", "not found", "10000 places"];
    for ((said, _), expected) in ran.results().iter().zip(expected) {
        assert_has(said, &[expected]);
    }
}

#[test]
fn a_pdf_is_read_as_text_a_page_of_lines_at_a_time() {
    let first = "BT /F 12 Tf 50 700 Td (Hello there) Tj 0 -14 Td (second line) Tj ET";
    let file =
        pdf(&[first, "", "BT /Absent 12 Tf (x) Tj ET", "BT /F 12 Tf 50 700 Td (last) Tj ET"]);
    let calls = [read("a.pdf"), ("read", json!({ "path": "a.pdf", "offset": 2, "limit": 2 }))];
    let said = said_by(&calls, |world| world.file("a.pdf", file));
    assert_has(
        &said[0],
        &[
            "[Page 1 of 4]\nHello there\nsecond line\n[Page 2 of 4]\n[It has no text",
            "[Page 3 of 4]\n[Its text cannot be read",
            "[Page 4 of 4]\nlast\n",
        ],
    );
    assert_eq!(said[1], "Hello there\nsecond line\n\n[Lines 2-3. Continue with offset=4.]");
}

#[test]
fn a_damaged_pdf_or_one_that_never_ends_costs_only_its_call() {
    let ran = run_calls(&[read("cut.pdf"), read("loop.pdf"), read("f")], |world| {
        world
            .file("cut.pdf", "%PDF-1.4\n1 0 obj")
            .file("loop.pdf", pdf(&["/Self Do"]))
            .file("f", "a")
    });
    let results = ran.results();
    for (said, is_error) in &results[..2] {
        assert!(*is_error && said.contains("pdftotext"), "{said}");
    }
    assert_eq!((&results[2], &ran.end()["outcome"]), (&("a".into(), false), &json!("done")));
}

#[test]
fn a_notebook_is_read_as_cells_with_bounded_outputs() {
    let loud = NOTEBOOK.replace("10%\\r", &"noise\\n".repeat(5000));
    let said = said_by(&[read("a.ipynb"), read("loud.ipynb"), read("bad.ipynb")], |world| {
        world.file("a.ipynb", NOTEBOOK).file("loud.ipynb", loud).file("bad.ipynb", "{\"cells\": [")
    });
    let shown = "[Cell 1: markdown]\n# Café\n[Cell 2: code]\nrate = 1\nprint(\"a\")\n[Output]\nrate = 1\n\
                 [image/png left out]\nValueError: no\n\n\
                 [A notebook. An edit matches the cells' source as it is shown here.]";
    assert_eq!(said[0], shown);
    assert!(said[1].len() < 2300 && said[1].contains("ValueError"), "{}", said[1]);
    assert_eq!(said[2], "{\"cells\": [");
}

#[test]
fn a_notebook_is_edited_as_it_is_shown_and_all_else_in_it_stays() {
    let edited = |old: &str, new: &str| {
        let ran =
            run_calls(&[replace("a.ipynb", old, new)], |world| world.file("a.ipynb", NOTEBOOK));
        (ran.world.read("a.ipynb"), ran.results().remove(0).0)
    };
    let lines = r#""rate = 2\n",
    "print(\"b\")\n",
    "done()"
   ]"#;
    let start = NOTEBOOK.rfind("\"rate = 1").unwrap();
    let end = NOTEBOOK.rfind("\n  }").unwrap();
    assert_eq!(
        edited("rate = 1\nprint(\"a\")\n", "rate = 2\nprint(\"b\")\ndone()\n").0,
        [&NOTEBOOK[..start], lines, &NOTEBOOK[end..]].concat()
    );
    assert_eq!(edited("Café", "\"Tea\"").0, NOTEBOOK.replace("Caf\\u00e9", "\\\"Tea\\\""));
    assert_eq!(edited("\n# Café\n", "").0, NOTEBOOK.replace("# Caf\\u00e9", ""));
    assert_eq!(edited("\"lr\": 1e-05", "\"lr\": 1").0, NOTEBOOK.replace("1e-05", "1"));
    for (old, why) in
        [("\"nbformat\":", "break the notebook"), ("print(\"aa\")", "\n5\tprint(\"a\")")]
    {
        let (after, said) = edited(old, "");
        assert_eq!(after, NOTEBOOK);
        assert_has(&said, &[why]);
    }
}

#[test]
fn a_name_that_only_looks_the_same_is_found_unless_several_do() {
    let calls = [
        read("Shot 3.00\u{202f}p.m..txt"),
        replace("cafe\u{301}/Shot 9.15\u{202f}AM.txt", "loose", "found"),
        read("caf\u{e9}/Shot 9.15 AM.txt"),
        read("a b"),
        read("c d"),
    ];
    let said = said_by(&calls, |world| {
        let world = world.file("Shot 3.00\u{202f}p.m..txt", "exact");
        let world = world.file("cafe\u{301}/Shot 9.15\u{202f}AM.txt", "loose");
        world.file("a\u{a0}b", "").file("a\u{202f}b", "").file("c d", "own").file("c\u{a0}d", "")
    });
    assert!(said[0].starts_with("exact"));
    assert_eq!(said[2], "found\n[The exact path is \"cafe\\u0301/Shot 9.15\\u202fAM.txt\".]");
    assert_has(&said[3], &["several", r#""a\u00a0b", "a\u202fb""#]);
    assert_eq!(said[4], "own");
}

#[test]
fn the_gate_judges_the_file_that_is_found() {
    let rules = json!({ "permissions": { "deny": ["read(my\u{a0}diary)"] } });
    let said =
        said_by(&[read("my diary")], |world| world.file("my\u{a0}diary", "x").settings(rules));
    assert_has(&said[0], &["denied", "forbidden by the rule"]);
}
