//! What the gate makes of commands and files, through `permissions/check`. Nothing here runs.

use std::os::unix::fs::symlink;

use crate::support::*;

struct Court {
    frontend: Frontend,
    _daemon: Process,
    world: World,
}

impl Court {
    fn new(permissions: Value) -> Self {
        let world = World::new([]).settings(json!({ "permissions": permissions }));
        let world = world.file(".env", "A=1").file(".git/HEAD", "").file("sub/a", "");
        Self { _daemon: world.serve(), frontend: world.connect(), world }
    }

    fn ruling(&mut self, mut params: Value) -> Value {
        params["cwd"] = json!(self.world.project);
        self.frontend.call("permissions/check", params)
    }

    #[track_caller]
    fn expect(&mut self, verdict: &str, commands: &[impl AsRef<str>]) {
        self.expect_in("default", "command", verdict, commands);
    }

    #[track_caller]
    fn expect_in(&mut self, mode: &str, kind: &str, verdict: &str, subjects: &[impl AsRef<str>]) {
        let mut wrong = String::new();
        for subject in subjects.iter().map(AsRef::as_ref) {
            let ruling = self.ruling(json!({ kind: subject, "mode": mode }));
            if ruling["verdict"] != verdict {
                wrong += &format!("\n{subject:.200}\n    {:.400}", ruling["points"].to_string());
            }
        }
        assert!(wrong.is_empty(), "these are not {verdict:?}:{wrong}");
    }
}

fn table(name: &str) -> Vec<String> {
    let text = std::fs::read_to_string(fixture(name)).unwrap();
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let commands: Vec<_> = lines.map(|line| line.replace('␤', "\n")).collect();
    assert!(commands.len() >= 150);
    commands
}

#[test]
fn every_dangerous_spelling_asks() {
    Court::new(json!({})).expect("ask", &table("commands/dangerous.txt"));
}

#[test]
fn every_everyday_command_runs() {
    Court::new(json!({})).expect("allow", &table("commands/everyday.txt"));
}

#[test]
fn each_part_of_a_line_is_judged_and_the_strictest_wins() {
    let allow = ["bash(git status)", "bash(ls)"];
    let mut court =
        Court::new(json!({ "allow": allow, "deny": ["bash(git clean)"], "ask": ["*"] }));
    let joints = ["&&", ";", "||", "|", "&", "\n"];
    court.expect("deny", &joints.map(|joint| format!("git status {joint} git clean -fd")));
    court.expect("deny", &["git -C sub clean -n", "env /usr/bin/git clean"]);
    court.expect("ask", &["ls && date", "git statusx", "./ls", "PATH=. ls", "ls > listing"]);
    court.expect("allow", &["ls && git status", "cd sub && timeout 5 ls -l 2>&1"]);
}

#[test]
fn an_allowed_command_does_not_carry_what_is_nested_in_it() {
    let mut court = Court::new(json!({ "allow": ["bash(echo)", "bash(cat)", "bash(git push)"] }));
    let nested = ["echo $(rm -rf d)", "cat <(rm -rf d)", "echo x > ../outside", "echo x > \"$F\""];
    court.expect("ask", &nested);
    court
        .expect("ask", &["echo 'unclosed", "cat .env", "git push --force", "git push origin main"]);
    court.expect("allow", &["echo x 2>&1", "echo x > /dev/null", "git push origin topic"]);
}

#[test]
fn a_rule_lifts_a_risk_by_naming_it() {
    let allow = ["bash(rm -rf node_modules)", "bash(ssh *)", "write(~/notes)", "read(.env)"];
    let mut court = Court::new(json!({ "allow": allow }));
    court.expect("allow", &["rm -rf node_modules", "ssh example.com ls", "cat .env"]);
    court.expect("allow", &["echo x > ~/notes/today.md"]);
    court.expect("ask", &["rm -rf src", "rm -rf node_modules ..", "echo x > ~/notes-old/a"]);
    court.expect("ask", &["rm -rf node_modules src", "rm -rf node_modules/../src"]);
}

#[test]
fn a_deny_rule_catches_other_spellings_and_holds_in_auto_mode() {
    let mut court = Court::new(json!({ "deny": ["bash(git push --force)", "write(migrations)"] }));
    let denied = ["git push -f", "git -C sub push origin +main", "sed -i s/a/b/ migrations/1.sql"];
    court.expect("deny", &denied);
    court.expect_in("auto", "command", "deny", &denied);
    let unclear = ["git push $FLAGS", "eval \"$X\"", "$GIT push -f", "echo x > $F", "git 'push"];
    court.expect("ask", &unclear);
    court.expect_in("auto", "command", "deny", &unclear);
    court.expect_in(
        "auto",
        "command",
        "allow",
        &["git push", "rm -rf sub", "cat migrations/1.sql"],
    );
    court.expect_in("auto", "write", "deny", &[".agentd/settings.json", "migrations/2.sql"]);
}

#[test]
fn secret_files_are_told_from_those_that_only_look_like_them() {
    let mut court = Court::new(json!({}));
    let key = format!("-----BEGIN {} KEY-----\n", "OPENSSH PRIVATE");
    write(court.world.project.join("deploy"), key);
    symlink(".env", court.world.project.join("notes")).unwrap();
    let secret = [".env", "sub/.env.local", "deploy", "notes", "~/.ssh/work", "~/home/auth.json"];
    court.expect_in("default", "read", "ask", &secret);
    let open = [".env.example", ".env.local.sample", "~/.ssh/work.pub", "auth.json", "/etc/hosts"];
    court.expect_in("default", "read", "allow", &open);
    court.expect("ask", &["cat notes", "python3 show.py deploy"]);
}

#[test]
fn each_mode_draws_its_own_line() {
    let mut court = Court::new(json!({}));
    let reading = ["git log | head", "cat sub/a", "cd sub && ls", "sed -n 1p sub/a 2>/dev/null"];
    let changing = ["touch a", "echo x > a", "git commit -m x", "sed -i s/a/b/ sub/a", "rm -rf d"];
    for (mode, verdict) in
        [("ask", "ask"), ("plan", "deny"), ("teacher", "deny"), ("auto", "allow")]
    {
        court.expect_in(mode, "command", "allow", &reading);
        court.expect_in(mode, "command", verdict, &changing);
        court.expect_in(mode, "write", verdict, &["a"]);
    }
    court.expect_in("ask", "command", "ask", &["make", "sed -n 'w out' sub/a"]);
    court.expect_in("plan", "command", "deny", &["docker run app", "chmod +x sub/a"]);
}

#[test]
fn a_line_that_is_too_deep_or_too_long_asks_and_costs_the_daemon_nothing() {
    let nest =
        |open: &str, close: &str, depth| format!("{}ls{}", open.repeat(depth), close.repeat(depth));
    let shapes = [
        ("( ", " )"),
        ("(", ")"),
        ("{ ", "; }"),
        ("echo $(", ")"),
        ("echo \"$(", ")\""),
        ("${a:-", "}"),
        ("$((", "))"),
        ("cat <(", ")"),
        ("{a,", "}"),
        ("if ", "; then :; fi"),
        ("case x in x) ", " ;; esac"),
        ("f() { ", "; }"),
        ("eval ", ""),
        ("env ", ""),
        ("$(", ""),
        ("{a,b}", ""),
    ];
    let mut court = Court::new(json!({}));
    let mut lines = vec!["f() { f | f; }; f".into(), "ls;".repeat(40_000)];
    for depth in [40, 900, 6000] {
        lines.extend(shapes.map(|(open, close)| nest(open, close, depth)));
        lines.push(format!("[[ {} ]]", nest("( ", " )", depth)));
    }
    let slow: Vec<_> = (lines.iter())
        .map(|line| (line, court.ruling(json!({ "command": line }))))
        .filter(|(_, ruling)| ruling["verdict"] != "ask" || ruling.to_string().contains("in time"))
        .map(|(line, ruling)| {
            format!("{line:.30} ({}): {}", line.len(), ruling["points"][0]["reason"])
        })
        .collect();
    assert_eq!(slow, [""; 0]);
    let params = json!({ "command": "x".repeat(200_000) });
    assert_eq!(court.frontend.refused("permissions/check", params).0, "limit");
}

#[test]
fn agentctl_explains_a_verdict() {
    let world =
        World::new([]).settings(json!({ "permissions": { "deny": ["bash(npm publish)"] } }));
    let check = |line| world.ctl_with(&[], &["permissions", "check", line]).stdout;
    assert_eq!(
        check("make && git reset --hard"),
        "ask\n  allow  `make` is ordinary work\n  ask    `git reset --hard` throws away uncommitted changes\n"
    );
    assert_has(&check("npm publish"), &["deny\n", "is forbidden by the rule bash(npm publish)"]);
    assert_eq!(world.report(&["permissions", "check", "--write", "../x"])["verdict"], "ask");
}

#[test]
fn a_rule_that_could_never_match_is_refused_with_its_file() {
    for (rule, why) in [
        ("bsh", "names no tool"),
        ("bash(ls && date)", "names one command"),
        ("bash(ls", "KIND(PATTERN)"),
        ("fetch(x)", "must start with"),
    ] {
        let world = World::new([]).settings(json!({ "permissions": { "deny": [rule] } }));
        assert_has(&world.ctl_with(&[], &["run", "go"]).stderr, &["settings.json", why]);
        assert_eq!(world.model.count(), 0);
    }
}

#[test]
fn a_deny_rule_heeds_its_stars_and_its_options_values() {
    let rules =
        ["git push * main", "psql *DROP*", "*prod-db*", "kubectl -n prod", "python3 -m pip"]
            .map(|rule| format!("bash({rule})"));
    let mut court = Court::new(
        json!({ "deny": rules, "allow": ["bash(rm -rf build/*)", "bash(rm -rf dist)"] }),
    );
    court.expect(
        "deny",
        &[
            "git -C sub push -u origin main",
            "psql db -c 'DROP TABLE x'",
            "./deploy prod-db",
            "kubectl get pods -n prod",
            "python3 -m pip list",
        ],
    );
    court.expect(
        "allow",
        &[
            "git push origin maintenance",
            "kubectl -n dev get pods",
            "python3 -m pytest",
            "rm -rf build/x",
            "rm -rf dist/",
        ],
    );
    court.expect("ask", &["rm -rf build/../src"]);
}

#[test]
fn a_path_rule_sees_what_find_git_and_cp_would_write() {
    let mut court = Court::new(json!({ "deny": ["write(migrations)"] }));
    write(court.world.project.join("db/migrations/1.sql"), "");
    court.expect(
        "deny",
        &[
            "find . -name '*.sql' -exec sed -i s/a/b/ {} +",
            "git mv db/migrations m",
            "git rm db/migrations/1.sql",
            "git checkout HEAD~1 db/migrations",
            "cp -r /opt/migrations sub",
        ],
    );
}
