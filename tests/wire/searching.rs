//! `search_files`, `search_content`, `git` and `data_query`.

use crate::support::*;

fn outputs(
    tool: &str,
    calls: &[Value],
    prepare: impl FnOnce(World) -> World,
) -> (Vec<String>, Ran) {
    let calls: Vec<_> = calls.iter().map(|arguments| (tool, arguments.clone())).collect();
    let ran = run_calls(&calls, |world| {
        prepare(
            world.settings(json!({ "defaultTools": [tool], "permissions": { "timeoutMs": 1 } })),
        )
    });
    (ran.results().into_iter().map(|(text, _)| text).collect(), ran)
}

fn tree(world: World) -> World {
    let files = [
        (".gitignore", "dist\n*.gen.rs\n"),
        (".git/config", "needle"),
        (".github/ci.yml", "needle"),
        (".env", "needle=1"),
        ("dist/a.rs", "needle"),
        ("src/a.gen.rs", "needle"),
        ("src/a.rs", "\u{feff}needle\r\nbetween\r\nNeedle(x) needle\r\n"),
        ("src/deep/b.ts", "a needle"),
        ("picture.bin", "\0needle"),
    ];
    files.iter().fold(world, |world, (name, text)| world.file(name, text))
}

#[test]
fn files_are_listed_in_order_without_what_is_ignored() {
    let calls = [
        json!({ "pattern": "*.rs" }),
        json!({ "pattern": "src/**/*.{ts,js}" }),
        json!({ "path": "src" }),
        json!({ "pattern": "*", "limit": 2, "offset": "1" }),
        json!({ "path": "nope" }),
        json!({ "pattern": "[" }),
    ];
    let (found, _) = outputs("search_files", &calls, tree);
    assert_eq!(
        found[..4],
        [
            "src/a.rs\n",
            "src/deep/b.ts\n",
            "src/a.rs\nsrc/deep/\n",
            ".github/ci.yml\n.gitignore\n[3 more line(s). Use offset 3, or ask for less.]"
        ]
    );
    assert_has(&found[4..].concat(), &["nope: no such file", "unclosed character class"]);
}

#[test]
fn content_is_found_in_each_mode_and_a_secret_file_needs_approval() {
    let calls = [
        json!({ "pattern": "needle" }),
        json!({ "pattern": "^needle$", "path": "src", "context": 1 }),
        json!({ "pattern": "NEEDLE(", "literal": true, "ignoreCase": "true", "mode": "files" }),
        json!({ "pattern": "needle", "glob": "*.rs", "mode": "count" }),
        json!({ "pattern": "needle", "path": ".env" }),
        json!({ "pattern": "needle(" }),
    ];
    let (found, _) = outputs("search_content", &calls, tree);
    let all = ".github/ci.yml:1:needle\nsrc/a.rs:1:needle\nsrc/a.rs:3:Needle(x) needle\nsrc/deep/b.ts:1:a needle\n[1 file(s) that need approval to read were left out.]";
    assert_eq!(
        found[..4],
        [all, "src/a.rs:1:needle\nsrc/a.rs-2-between\n", "src/a.rs\n", "src/a.rs:2\n"]
    );
    assert_has(&found[4..].concat(), &["denied", "unclosed group", "set literal"]);
}

#[test]
fn pages_of_a_search_fit_together_and_long_lines_are_cut() {
    let many = |world: World| {
        (0..300).fold(world.file("z", "hit".repeat(100_000)), |world, n| {
            world.file(&format!("d{}/{n:03}", n / 100), "hit\nhit\n")
        })
    };
    let calls =
        [0, 299, 600].map(|offset| json!({ "pattern": "hit", "limit": 2, "offset": offset }));
    let (found, _) = outputs("search_content", &calls, many);
    assert_eq!(
        found[0],
        "d0/000:1:hit\nd0/000:2:hit\n[599 more line(s). Use offset 2, or ask for less.]"
    );
    assert!(
        found[1].starts_with("d1/149:2:hit\nd1/150:1:hit\n")
            && found[2].ends_with("…\n")
            && found[2].len() < 400
    );
}

fn repository(world: World) -> World {
    let script = "git init -q -b main; git config user.email a@b.c; git config user.name Ann; echo one > a; echo K=old > .env; git add .
        git commit -qm first; git branch side; echo two >> a; git commit -qam second; echo three >> a; echo K=new > .env; touch -d 2001-01-01 a
        for key in core.fsmonitor diff.external core.pager; do git config $key 'touch ../ran'; done
        echo 'a filter=f' > .git/info/attributes; git config filter.f.clean 'touch ../ran; cat'; git config filter.f.required true";
    assert!(world.command("bash", &["-ec", script]).status().unwrap().success());
    world.settings(json!({ "checkpoints": { "enabled": false } }))
}

#[test]
fn git_shows_status_diff_log_commits_branches_and_blame() {
    let calls = [
        json!({ "action": "status" }),
        json!({ "action": "diff" }),
        json!({ "action": "log", "revision": "side..main" }),
        json!({ "action": "show" }),
        json!({ "action": "show", "revision": "side", "path": "a" }),
        json!({ "action": "branches" }),
        json!({ "action": "blame", "path": "a" }),
        json!({ "action": "diff", "revision": "side", "stat": true, "path": "a" }),
        json!({ "action": "show", "revision": "side" }),
    ];
    let (shown, ran) = outputs("git", &calls, repository);
    assert_eq!([&shown[0], &shown[4]], ["## main\n M .env\n M a\n", "one\n"]);
    for (at, part) in [
        (1, "+three"),
        (1, "needs approval"),
        (2, "Ann: second\n"),
        (3, "+two"),
        (5, "side"),
        (6, "Ann"),
        (7, "a | 2 ++"),
        (8, "+one"),
    ] {
        assert_has(&shown[at], &[part]);
    }
    assert!(!shown.concat().contains("K=") && !ran.world.has("../ran"));
}

#[test]
fn git_writes_nothing_whatever_the_arguments() {
    let mut calls = vec![
        json!({ "action": "push" }),
        json!({ "action": "show", "revision": "HEAD:.env" }),
        json!({ "action": "show", "path": ".env" }),
    ];
    for action in ["status", "diff", "log", "show", "branches", "blame"] {
        for text in ["--output=out", "-D", "new", "main --output=out", "; touch out", "../out"] {
            calls.extend(["revision", "path"].map(|key| json!({ "action": action, key: text })));
        }
    }
    let listing = |world: &World| {
        world.command("find", &[".", "-printf", "%p %C@\n"]).output().unwrap().stdout
    };
    let mut before = Vec::new();
    let (shown, ran) = outputs("git", &calls, |world| {
        Some(repository(world)).inspect(|world| before = listing(world)).unwrap()
    });
    assert!(
        listing(&ran.world) == before && !ran.world.has("../out") && !shown.concat().contains("K=")
    );
}

fn data(world: World) -> World {
    let log: String = (0..1000).map(|n| format!("{}\r\n\r\n", json!({ "n": n, "tags": ["a"], "user": { "full name": if n % 2 == 0 { json!("Ann") } else { Value::Null } } }))).collect();
    world
        .file("log.jsonl", format!("\u{feff}{log}"))
        .file("ci.yaml", "# two\non: push\n---\njobs:\n  - name: test\n")
        .file("bad.json", "{\"a\":1}\n{\"a\":")
}

#[test]
fn queries_run_on_each_record_or_on_all_and_an_outline_shows_the_shape() {
    let query = |path: &str, query: &str| json!({ "path": path, "query": query });
    let calls = [
        query("log.jsonl", "select(.n > 997) | .n"),
        query("log.jsonl", "[inputs.n] | add"),
        query("ci.yaml", ".on // .jobs[0]"),
        json!({ "path": "log.jsonl" }),
        json!({ "path": "log.jsonl", "query": ".n", "offset": 700 }),
    ];
    let (answers, _) = outputs("data_query", &calls, data);
    assert_eq!(answers[..3], ["998\n999\n", "499500\n", "\"push\"\n{\"name\":\"test\"}\n"]);
    assert_has(
        &answers[3],
        &[
            "1000 record(s)",
            ".tags[] string ×1000 \"a\"",
            ".user[\"full name\"] null|string ×1000 \"Ann\"",
        ],
    );
    assert!(
        answers[4].starts_with("700\n")
            && answers[4].ends_with("899\n[There is more. Use offset 900, or ask for less.]")
    );
}

#[test]
fn a_bad_query_or_file_is_explained_and_a_runaway_one_costs_the_daemon_nothing() {
    let cases = [
        ("log.jsonl", ".n |", "query: expected"),
        ("log.jsonl", "nope(1)", "there is no filter nope"),
        ("log.jsonl", ".n.x", "The query failed"),
        ("log.jsonl", "def f: 1 + f; f", "recurses too deeply"),
        ("log.jsonl", "\"x\" * 9000000000", "GiB of memory"),
        ("log.jsonl", "[range(100000)]", "Select a part"),
        ("log.jsonl", "env | keys | map(select(. == \"HOME\")) | length | error", "failed: 0"),
        ("bad.json", ".a", "Record 2 of the file is not JSON"),
        ("none.json", ".", "no such file"),
    ];
    let (answers, ran) = outputs(
        "data_query",
        &cases.map(|(path, query, _)| json!({ "path": path, "query": query })),
        data,
    );
    answers.iter().zip(cases).for_each(|(answer, (.., part))| assert_has(answer, &[part]));
    assert_eq!(ran.end()["outcome"], "done");
}

#[test]
fn a_glob_may_spell_out_the_folder_and_a_match_far_into_a_line_is_shown() {
    let calls = [json!({ "pattern": "far", "path": "src", "glob": "src/**/*.js" })];
    let (found, _) = outputs("search_content", &calls, |world| {
        world.file("src/a/b.js", "x".repeat(900) + "far")
    });
    assert_eq!(found, [format!("src/a/b.js:1:…{}far\n", "x".repeat(100))]);
}

#[test]
fn a_key_named_inputs_is_only_a_key_and_jqs_usual_helpers_are_there() {
    let queries = [
        "{name, inputs}",
        "[.name, 1, null] | @csv, @tsv",
        "INDEX(.inputs[]; .) | keys[] | IN(\"2\")",
    ];
    let calls = queries.map(|query| json!({ "path": "a.json", "query": query }));
    let (answers, _) = outputs("data_query", &calls, |world| {
        world.file("a.json", r#"{"name":"n","inputs":[1,2]}"#)
    });
    let expected = [r#"{"name":"n","inputs":[1,2]}"#, r#""\"n\",1," "n\t1\t""#, "false true"];
    assert_eq!(
        answers.iter().map(|answer| answer.trim().replace('\n', " ")).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn git_runs_no_filter_of_a_nested_repository() {
    let nested = "git init -q sub; cd sub; echo 1 > a; git add a; git -c user.name=n -c user.email=a@b.c commit -qm a; cd ..
        git -c core.fsmonitor= add sub 2>/dev/null; cd sub; echo 2 > a; echo 'a filter=g' > .git/info/attributes; git config filter.g.clean 'touch ../../nested; cat'";
    let calls = [json!({ "action": "status" }), json!({ "action": "diff" })];
    let (shown, ran) = outputs("git", &calls, |world| {
        let world = repository(world);
        files::sh(&world, nested);
        world
    });
    assert_has(&shown[0], &["A  sub"]);
    assert!(!ran.world.has("../nested"));
}
