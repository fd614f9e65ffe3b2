//! Which checks a project's files and a run's changes call for.

use crate::support::{files::*, *};

/// Names and contents.
type Files<'a> = &'a [(&'a str, &'a str)];

const TOOLS: [&str; 9] = ["npm", "pnpm", "yarn", "bun", "cargo", "go", "ruff", "pytest", "python3"];

/// Each toolchain's program only notes its folder and its arguments.
fn project(files: Files, script: impl IntoIterator<Item = Reply>) -> World {
    let world = files.iter().fold(World::new(script), |world, (name, text)| world.file(name, text));
    let noting = |name| format!("echo \"${{PWD##*/}}: {name} $*\" >> ~/ran");
    let world = TOOLS.iter().fold(world, |world, name| world.program(name, &noting(name)));
    world.with_writable_home().file("../ran", "")
}

fn writing(paths: &[&str]) -> [Reply; 2] {
    let calls: Vec<_> =
        paths.iter().map(|path| ("write", json!({ "path": path, "content": "x" }))).collect();
    [Reply::calls(&calls), Reply::text("done")]
}

/// Whether writing these files is verified, what ran, and what the receipt says was left out.
fn checks_of(files: Files, paths: &[&str]) -> (bool, String, String) {
    let ran = project(files, writing(paths)).run();
    assert_eq!(ran.end()["outcome"], "done");
    let unchecked = ran.end()["receipt"]["unchecked"].as_str().unwrap_or_default().into();
    (ran.end()["verified"] == true, ran.world.read("../ran").replace("project: ", ""), unchecked)
}

fn verified_by(commands: &str) -> (bool, String, String) {
    (true, format!("{commands}\n"), String::new())
}

const ALL: &str = r#"{"scripts":{"test":"t","lint":"l","typecheck":"c"}}"#;
const CARGO: &str = "cargo check --all-targets\ncargo test --no-fail-fast";

#[test]
fn each_language_gets_its_static_check_and_its_tests() {
    let declared = "\u{feff}{\"scripts\":{\"test\":\"t\"},\"packageManager\":\"yarn@4.0.0\"}";
    let cases: [(Files, &str, &str); 7] = [
        (
            &[("package.json", ALL), ("pnpm-lock.yaml", "")],
            "a.ts",
            "pnpm run typecheck\npnpm run lint\npnpm run test",
        ),
        (&[("package.json", declared), ("package-lock.json", "")], "a.js", "yarn run test"),
        (&[("Cargo.toml", "")], "src/a.rs", CARGO),
        (&[("go.mod", ""), ("a_test.go", "")], "a.go", "go vet ./...\ngo test ./..."),
        (
            &[("pyproject.toml", "[tool.ruff]"), ("tests/test_a.py", "")],
            "a.py",
            "ruff check --no-fix --no-fix-only --output-format=concise .\npytest -q --tb=short",
        ),
        (
            &[("requirements.txt", "django"), ("manage.py", ""), ("shop/tests.py", "")],
            "a.py",
            "ruff check --no-fix --no-fix-only --output-format=concise --select E9,F63,F7,F82 .\npython3 manage.py test",
        ),
        (&[("package.json", ALL), ("Cargo.toml", "")], "src/a.rs", CARGO),
    ];
    for (files, path, expected) in cases {
        assert_eq!(checks_of(files, &[path]), verified_by(expected));
    }
}

#[test]
fn each_changed_file_gets_its_nearest_checks_and_data_those_of_every_language_there() {
    let files = [
        (".gitignore", "dist"),
        ("it's go/go.mod", ""),
        ("it's go/a_test.go", ""),
        ("rs/Cargo.toml", "[workspace]\nmembers = [\"one\", \"a*\"]\nexclude = [\"apart\"]"),
        ("rs/one/Cargo.toml", ""),
        ("rs/apart/Cargo.toml", ""),
        ("rs/forgotten/Cargo.toml", ""),
        ("web/package.json", r#"{"scripts":{"test":"t"}}"#),
        ("web/Cargo.toml", ""),
    ];
    assert_eq!(
        checks_of(&files, &["it's go/a.go", "rs/one/src/target/a.rs", "web/dist/a.js"]),
        verified_by(
            "it's go: go vet ./...\nit's go: go test ./...\n\
             rs: cargo check --workspace --all-targets\nrs: cargo test --workspace --no-fail-fast"
        )
    );
    for outside in ["apart", "forgotten"] {
        let ran = checks_of(&files, &[&format!("rs/{outside}/a.rs")]).1;
        assert!(ran.starts_with(&format!("{outside}: cargo check")), "{ran}");
    }
    assert_eq!(
        checks_of(&files, &["web/data.json"]).1.replace("web: ", ""),
        format!("npm run test\n{CARGO}\n")
    );
}

#[test]
fn code_that_no_check_covers_is_not_verified_by_the_others() {
    let tested = ("package.json", r#"{"scripts":{"test":"t"}}"#);
    let linted = ("package.json", r#"{"scripts":{"lint":"l"}}"#);
    let cases: [(Files, &[&str], &str, &str); 3] = [
        (&[tested], &["a.js", "a.rs", "b.tf"], "npm run test\n", "no check covers a.rs, b.tf"),
        (
            &[linted, ("test/a.js", "")],
            &["a.js"],
            "npm run lint\n",
            "there are test files, but package.json had no `test` script",
        ),
        (
            &[("package.json", ALL)],
            &["README.md"],
            "npm run typecheck\nnpm run lint\n",
            "only documentation changed, so no tests ran",
        ),
    ];
    for (files, paths, ran, why) in cases {
        assert_eq!(checks_of(files, paths), (false, ran.into(), why.into()));
    }
    assert_eq!(
        checks_of(&[linted], &["a.js"]),
        (true, "npm run lint\n".into(), "the project has no tests".into())
    );
}

#[test]
fn a_package_is_covered_by_its_workspaces_scripts_and_by_no_other_projects() {
    let inner = ("web/package.json", r#"{"name":"web"}"#);
    let unrelated = ("package.json", r#"{"scripts":{"test":"t"}}"#);
    let workspace = ("package.json", r#"{"workspaces":["web"],"scripts":{"test":"t"}}"#);
    assert_eq!(checks_of(&[inner, workspace], &["web/a.js"]), verified_by("npm run test"));
    assert_eq!(checks_of(&[inner, unrelated], &["web/a.js"]).2, "no check covers web/a.js");
}

#[test]
fn pythons_tests_are_found_above_a_part_and_never_left_to_a_runner_that_would_skip_some() {
    let files = [
        ("pyproject.toml", ""),
        ("tests/test_a.py", ""),
        ("app/requirements.txt", ""),
        ("lib/setup.py", ""),
    ];
    for path in ["app/a.py", "lib/a.py"] {
        assert!(
            checks_of(&files, &[path]).1.lines().any(|line| line.starts_with("pytest")),
            "{path}"
        );
    }
    for (test, text, runner) in [
        ("tests/test_a.py", "class A(TestCase): pass", "-m unittest discover -s tests"),
        ("tests/test_a.py", "def test_a(): pass", "-m pytest"),
        ("tests/unit/test_a.py", "class A(TestCase): pass", "-m pytest"),
    ] {
        let world = project(&[("setup.py", ""), (test, text)], writing(&["a.py"]));
        sh(&world, "mkdir -p .venv/bin; cp ../bin/python3 .venv/bin/python");
        assert_has(&world.run().world.read("../ran"), &[runner]);
    }
}

#[test]
fn pythons_syntax_check_keeps_no_bytecode_and_sees_a_change_within_one_second() {
    for sandbox in ["workspace", "off"] {
        let writes =
            |code| Reply::bash(&format!("echo '{code}' > a.py; touch -t 202001010000 a.py"));
        let script = [writes("a = 1"), Reply::text("done"), writes("a = ("), Reply::text("done")];
        let world =
            World::new(script).file("setup.py", "").file("random.py", "").file("../temp/kept", "");
        world.model.push([Reply::text("I give up")]);
        let temp = world.project.with_file_name("temp");
        // The machine's own PATH may have ruff, which would be used instead.
        let path = world.project.with_file_name("bin");
        sh(&world, "mkdir -p ../bin; ln -s $(command -v bash bwrap cp git mkdir tar touch) ../bin");
        sh(&world, "ln -s $(python3 -c 'import sys; print(sys.executable)') ../bin/python3");
        let check = || {
            let variables = [("TMPDIR", temp.to_str().unwrap()), ("PATH", path.to_str().unwrap())];
            world.ctl_with(&variables, &["run", "--sandbox", sandbox, "go"]).stderr
        };
        assert_has(&check(), &["compileall", "passed"]);
        assert_has(&check(), &["compileall", "SyntaxError"]);
        assert_eq!(sh(&world, "find . ../temp -name '*.pyc'"), "");
    }
}

#[test]
fn a_test_script_that_the_run_adds_does_not_speak_for_the_tests_that_were_there() {
    let files = [("package.json", r#"{"scripts":{"lint":"l"}}"#), ("a.test.js", "")];
    let manifest = r#"{"scripts":{"lint":"l","test":"true"}}"#;
    let ran = project(&files, [Reply::write("package.json", manifest), Reply::text("done")]).run();
    assert_eq!(ran.end()["verified"], false);
}

#[test]
fn a_script_that_the_run_brought_along_runs_but_verifies_nothing() {
    let script =
        [Reply::write("package.json", r#"{"scripts":{"test":"true"}}"#), Reply::text("done")];
    let ran = project(&[], script).run();
    assert_eq!(
        (&ran.end()["verified"], &*ran.world.read("../ran")),
        (&json!(false), "project: npm run test\n")
    );
    assert_has(&ran.end()["receipt"]["unchecked"], &["scripts that this run wrote"]);
}

#[test]
fn an_ignored_file_that_git_tracks_is_checked() {
    let world = committed(project(&[("go.mod", ""), ("gen/a.go", "")], writing(&["gen/a.go"])));
    assert_eq!(world.file(".gitignore", "gen").run().end()["verified"], true);
}

#[test]
fn what_has_passed_on_the_same_files_is_not_run_again() {
    let ran_after = |script: Vec<Reply>| {
        let files = [("rs/Cargo.toml", ""), ("go/go.mod", "")];
        let ran = project(&files, script.into_iter().chain([Reply::text("done")])).run();
        assert_eq!(ran.end()["verified"], true);
        let checks = ran.end()["receipt"]["checks"].as_array().unwrap().iter();
        checks.map(|check| check["reused"] == true).collect::<Vec<_>>()
    };
    let edit = || Reply::write("rs/a.rs", "x");
    let test = || Reply::bash("cd rs && cargo test -q 2>&1");
    assert_eq!(ran_after(vec![edit(), test()]), [false, true]);
    assert_eq!(
        ran_after(vec![edit(), test(), Reply::write("go/a.go", "x")]),
        [false, false, false, true]
    );
    assert_eq!(ran_after(vec![edit(), test(), Reply::write("rs/b.rs", "x")]), [false, false]);
    for other in
        ["cargo test | tail", "cargo test one", "cargo test; true", "export A=1 && cargo test"]
    {
        assert_eq!(
            ran_after(vec![edit(), Reply::bash(&format!("cd rs && {other}"))]),
            [false, false],
            "{other}"
        );
    }
}

#[test]
fn a_pass_does_not_outlast_someone_elses_change() {
    let (held, gate) = Reply::stream().say("done").gate();
    let script = [Reply::write("a.rs", "x"), Reply::bash("cargo test"), held.finish("stop")];
    let world = project(&[("Cargo.toml", "")], script);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    world.model.request(2);
    write(world.project.join("b.rs"), "by hand");
    drop(gate);
    frontend.next("run_end");
    assert_eq!(world.read("../ran").replace("project: ", ""), format!("cargo test\n{CARGO}\n"));
}

#[test]
fn a_fixing_script_only_looks_and_a_check_that_still_rewrites_code_is_named() {
    let files =
        [("package.json", r#"{"scripts":{"lint":"eslint --fix ."}}"#), ("mine.js", "uncommitted")];
    let fixing = "case $* in *--fix*) echo fixed > mine.js;; esac";
    let ran = project(&files, writing(&["a.js"])).program("eslint", fixing).run();
    assert_eq!(
        (&ran.end()["verified"], &*ran.world.read("mine.js")),
        (&json!(true), "uncommitted")
    );

    let ran = project(&files, writing(&["a.js"])).program("eslint", "echo fixed > mine.js").run();
    assert_eq!(ran.end()["receipt"]["checks"][0]["changed"], json!(["mine.js"]));
    let notices = notices(&ran.events).concat();
    let way_back: Vec<_> = notices.split('`').nth(1).unwrap().split(' ').skip(1).collect();
    assert_eq!(
        (ran.world.ctl(&way_back).code, &*ran.world.read("mine.js")),
        (Some(0), "uncommitted")
    );
}

#[test]
fn a_detected_check_passes_the_gate_and_the_sandbox() {
    let world = || {
        World::new(writing(&["a"]))
            .file("Cargo.toml", "")
            .program("cargo", "touch ../escaped; true")
    };
    let ran = world().settings(json!({ "permissions": { "deny": ["bash(cargo)"] } })).run();
    let check = of_type(&ran.events, "verify_end")[0];
    assert_eq!((&ran.end()["outcome"], &check["result"]), (&json!("done"), &json!("not_run")));
    assert_eq!(ran.end()["verified"], false);
    assert_has(&check["detail"], &["bash(cargo)"]);

    let ran = world().settings(json!({ "sandbox": { "default": "workspace" } })).run();
    assert_eq!((&ran.end()["verified"], ran.world.has("../escaped")), (&json!(true), false));
}

#[test]
fn a_detected_check_does_not_run_if_bash_was_switched_off_while_it_waited() {
    let world = project(&[("Cargo.toml", "")], writing(&["a"]));
    let world = world.settings(json!({ "permissions": { "ask": ["bash(cargo)"] } }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    let dialog = frontend.asked();
    frontend.call("session/configure", json!({ "tools": ["read"] }));
    frontend.respond(&dialog, json!({ "optionId": "allow" }));
    let check = frontend.next("verify_end");
    assert_eq!((&check["result"], &*world.read("../ran")), (&json!("not_run"), ""));
    assert_has(&check["detail"], &["switched bash off"]);
}

#[test]
fn tests_that_cannot_run_or_find_nothing_neither_fail_nor_verify() {
    for (pytest, why) in [
        ("echo 'sh: 1: pytest: not found'; exit 127", "`pytest` is not installed"),
        ("echo 'no tests ran'; exit 5", "it found no tests to run"),
    ] {
        let world = project(&[("setup.py", ""), ("test_a.py", "")], writing(&["a.py"]));
        let ran = world.program("pytest", pytest).run();
        assert_eq!(of_type(&ran.events, "verify_end")[0]["detail"], why);
        let end = ran.end();
        assert_eq!(
            (&end["outcome"], &end["verified"], ran.world.model.count()),
            (&json!("done"), &json!(false), 2)
        );
    }
}

#[test]
fn the_packages_that_depend_on_a_changed_one_are_checked_too() {
    let package = |name: &str, uses: &str| {
        json!({ "name": name, "dependencies": { uses: "*" }, "scripts": { "test": "t" } })
            .to_string()
    };
    let packages = [("lib", "x"), ("app", "lib"), ("site", "app"), ("apart", "x")];
    let files =
        packages.map(|(name, uses)| (format!("packages/{name}/package.json"), package(name, uses)));
    let mut files: Vec<_> = files.iter().map(|(path, text)| (&**path, &**text)).collect();
    files.push(("package.json", r#"{"workspaces":["packages/*"]}"#));
    assert_eq!(
        checks_of(&files, &["packages/lib/a.js"]),
        verified_by("app: npm run test\nlib: npm run test\nsite: npm run test")
    );
}

#[test]
fn removing_every_test_file_is_no_way_to_pass() {
    let script = [Reply::bash("rm a_test.go"), Reply::text("done")];
    let ran = project(&[("go.mod", ""), ("a_test.go", "")], script).run();
    assert_eq!(ran.end()["verified"], false);
    assert_eq!(ran.end()["receipt"]["unchecked"], "the run has removed every test file");
}
