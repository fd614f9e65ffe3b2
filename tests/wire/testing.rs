//! `run_tests`. Only cargo is real here; `tests/interop` runs the others.

use crate::support::*;

fn report(arguments: Value, prepare: impl FnOnce(World) -> World) -> (String, bool) {
    let settings =
        json!({ "defaultTools": ["run_tests"], "permissions": { "deny": ["bash(go test)"] } });
    run_calls(&[("run_tests", arguments)], |world| prepare(world.settings(settings)))
        .results()
        .remove(0)
}

#[test]
fn cargo_gives_counts_and_only_the_failures() {
    let source = "#[test] fn good() {}\n#[test] fn bad() { assert_eq!(1, 2) }\n#[test] #[ignore] fn later() {}";
    let manifest =
        "[package]\nname = \"p\"\nedition = \"2021\"\n[lib]\ndoctest = false\n[workspace]";
    let cargo = format!(
        "PATH={}:$PATH exec {0}/cargo \"$@\"",
        std::path::Path::new(env!("CARGO")).parent().unwrap().display()
    );
    let project = |world: World| {
        world.file("p/Cargo.toml", manifest).file("p/src/lib.rs", source).program("cargo", &cargo)
    };
    let (text, is_error) = report(json!({ "path": "p/src" }), project);
    assert_has(&text, &["1 passed, 1 failed, 1 skipped", "left: 1", "Exit status 101"]);
    assert!(is_error && !text.contains("good") && !text.contains("Compiling"), "{text}");
    let (text, is_error) = report(json!({ "path": "p", "filter": "good" }), project);
    assert!(!is_error && text.ends_with("'good'\n1 passed, 0 failed, 0 skipped"), "{text}");
}

#[test]
fn a_script_never_watches_and_a_filter_stays_one_word() {
    let project = |world: World| {
        world.file("package.json", r#"{"scripts":{"test":"jest --watchAll --silent"}}"#).program(
            "jest",
            r#"printf '[%s]' "$CI" "$@"; echo; echo 'Tests: 1 failed, 2 passed, 3 total'; exit 1"#,
        )
    };
    assert_has(
        &report(json!({ "filter": "it's $(touch x)" }), project).0,
        &["[true][--silent][-t][it's $(touch x)]", "2 passed, 1 failed"],
    );
}

#[test]
fn the_gate_judges_the_detected_command_and_not_one_that_the_model_sends() {
    let go = |world: World| world.file("go.mod", "");
    assert_has(&report(json!({}), go).0, &["`go test -v ./...` is forbidden"]);
    assert_has(&report(json!({ "command": "true" }), go).0, &["unknown argument `command`"]);
    assert_has(&report(json!({}), |world| world).0, &["there is no Cargo.toml"]);
}

#[test]
fn a_script_that_only_runs_another_is_kept_from_watching_too() {
    let manifest = r#"{"scripts":{"test":"npm run unit","unit":"jest -w 2 --watch"}}"#;
    let project = |world: World| world.file("package.json", manifest).program("jest", "false");
    assert_has(&report(json!({ "filter": "v1.2" }), project).0, &["; jest -w 2 -t 'v1.2'\n"]);
}

#[test]
fn a_file_as_the_path_runs_its_own_tests_with_the_runner_of_its_language() {
    let go = "package p\nfunc TestMain(m *testing.M) {}\nfunc TestA(t *testing.T) {}\nfunc help() {}\nfunc TestB(t *testing.T) {}";
    let cases = [
        ("src/lib.rs", "cargo test --no-fail-fast --lib\n"),
        ("src/a/mod.rs", "cargo test --no-fail-fast --lib 'a::'\n"),
        ("tests/api.rs", "cargo test --no-fail-fast --test 'api'\n"),
        ("tests/wire/main.rs", "cargo test --no-fail-fast --test 'wire'\n"),
        ("tests/wire/a/b.rs", "cargo test --no-fail-fast --test 'wire' 'a::b::'\n"),
        ("build.rs", "not in src, tests"),
        ("p/a_test.go", "go test -v -run '^(TestA|TestB)$' './p'\n"),
        ("tests/test_a.py", "python3 -m pytest --tb=short './tests/test_a.py'\n"),
        ("tests/a.js", "; mocha -r tests/a.js --recursive '/"),
    ];
    let calls = cases.map(|(path, _)| ("run_tests", json!({ "path": path })));
    let ran = run_calls(&calls, |mut world| {
        for (path, _) in cases {
            world = world.file(path, go);
        }
        for program in ["cargo", "go", "python3", "mocha"] {
            world = world.program(program, "true");
        }
        let manifest =
            r#"{"scripts":{"test":"mocha -r tests/a.js --recursive tests 'more/*.js'"}}"#;
        let world = world.file("Cargo.toml", "").file("go.mod", "").file("package.json", manifest);
        world.settings(json!({ "defaultTools": ["run_tests"] }))
    });
    for ((said, _), (_, expected)) in ran.results().iter().zip(cases) {
        assert_has(said, &[expected]);
    }
}

#[test]
fn counts_that_cannot_be_read_are_not_taken_for_none() {
    let said = |output: &str| {
        let project = |world: World| {
            let world = world.file("package.json", r#"{"scripts":{"test":"check"}}"#);
            world.program("npm", &format!("echo '{output}'"))
        };
        report(json!({}), project).0
    };
    assert_eq!(
        said("all 7 are fine"),
        "CI=true npm run test\nThe counts could not be read from its output.\n\nall 7 are fine\n[Exit status 0]"
    );
    assert_eq!(said("  0 passing (1ms)"), "CI=true npm run test\nNo test ran.");
}
