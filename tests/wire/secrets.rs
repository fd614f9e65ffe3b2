//! Secrets are masked wherever text goes, with no sandbox to help, and their masks are never written back.

use crate::{
    compaction::long_session,
    support::{files::*, *},
};

const PASSWORD: &str = "Tr0ub4dor&3x";
const KEY: &str = "9f8e7d6c5b4a39281706f5e4d3c2b1a0";

fn world(script: impl IntoIterator<Item = Reply>) -> World {
    let world = World::new(script).settings(json!({ "sandbox": { "default": "off" } }));
    world.file(".env", format!("DEBUG=true\nDB_PASSWORD='{PASSWORD}'\nSIGNING={KEY}\n"))
}

fn calls(commands: &[&str]) -> Vec<Reply> {
    commands.iter().map(|line| Reply::bash(line)).chain(texts(&["done"])).collect()
}

/// Runs, and returns what the model was sent last. No event and no file of our home has a secret.
#[track_caller]
fn run(world: &World, flags: &[&str], secrets: &[&str]) -> Vec<String> {
    let finished = world.ctl_with(&[], &[&["run", "--json", "--on-ask", "allow"], flags].concat());
    assert_eq!(finished.code, Some(0), "{finished:?}");
    let last = world.model.count() - 1;
    let kept = sh(world, "cat ../home/sessions/*/* ../home/output/* 2>/dev/null || true");
    for text in [finished.stdout, finished.stderr, kept, world.model.body(last).to_string()] {
        for secret in secrets {
            assert!(!text.contains(secret), "{secret} is in {text:.3000}");
        }
    }
    let results = world.model.transcript(last).into_iter();
    let without_note =
        |line: String| Some(line.strip_prefix("tool: ")?.split("\n[Secrets").next()?.trim().into());
    results.filter_map(without_note).collect()
}

#[test]
fn a_program_gets_the_values_and_the_model_does_not_however_they_are_printed() {
    let world = world(calls(&[
        "cat .env",
        ". ./.env; echo ${#DB_PASSWORD} connecting with $DB_PASSWORD; echo ${SIGNING:0:20}",
        "base64 .env",
        "mv .env elsewhere; cat elsewhere; seq 3000",
        ". ./elsewhere; printf ${SIGNING:0:9}; sleep 0.3; echo ${SIGNING:9}",
    ]));
    let results = run(&world, &["go"], &[PASSWORD, &KEY[..9], &KEY[20..]]);
    assert_eq!(
        results[0],
        "DEBUG=true\nDB_PASSWORD='[redacted:DB_PASSWORD]'\nSIGNING=[redacted:SIGNING]"
    );
    assert_eq!(results[1], "12 connecting with [redacted:DB_PASSWORD]\n[redacted:SIGNING]");
    assert_eq!(results[2].trim_end_matches('='), "[redacted:DB_PASSWORD]");
    assert_has(&sh(&world, "head -3 ../home/output/*"), &["DEBUG=true", "SIGNING=****"]);
}

#[test]
fn secrets_are_found_deep_in_the_project_in_the_home_and_as_soon_as_they_are_made() {
    let world = world(calls(&[
        "grep -rh TOKEN services",
        "sed -n 3p ~/.aws/cred* | cut -d' ' -f3",
        "echo NEW_SECRET=$(echo made-just-now | md5sum | head -c 20) > .env.local; cut -d= -f2 .env.l*",
    ]));
    let world = world.file("services/api/config/.env.production", "TOKEN=deep-d0wn!");
    let world = world.file(
        "../.aws/credentials",
        "[default]\nregion = eu-west-1\naws_secret_access_key = abc/DEF+123\n",
    );
    assert_eq!(
        run(&world, &["go"], &["deep-d0wn!", "abc/DEF+123"]),
        ["TOKEN=[redacted:TOKEN]", "[redacted:aws_secret_access_key]", "[redacted:NEW_SECRET]"]
    );
}

#[test]
fn a_secret_deep_in_the_project_is_masked_before_any_tool_has_run() {
    let world = world(texts(&["done"])).file("services/api/.env", "TOKEN=deep-d0wn!");
    let world = world.file("AGENTS.md", "Use deep-d0wn! here.").file("app.log", "sent deep-d0wn!");
    run(&world, &["why is deep-d0wn! refused?", "@app.log"], &["deep-d0wn!"]);
    assert_has(
        &world.model.body(0).to_string(),
        &["why is [redacted:TOKEN] refused?", "Use [redacted:TOKEN] here", "sent [redacted:TOKEN]"],
    );
}

#[test]
fn prompts_instructions_checks_and_background_commands_are_masked_too() {
    let world =
        world([Reply::calls(&[("background", json!({ "command": "cat .env; touch made" }))])]);
    let mending = |request: &Value| {
        let last = request["messages"].as_array().unwrap().last().unwrap().to_string();
        if last.contains("failed") { Reply::bash("true") } else { Reply::text("done") }
    };
    world.model.push((0..6).map(|_| Reply::depending(mending)));
    let world = world.file("AGENTS.md", format!("Log in with {PASSWORD}."));
    let world = world
        .home_file("verify.json", r#"{"command":"cat .env; [ -e second ] || ! touch second"}"#);
    run(
        &world,
        &["--tools", "+background", &format!("why does {KEY} fail?"), "@.env"],
        &[PASSWORD, KEY],
    );
    assert_has(
        &world.model.body(world.model.count() - 1).to_string(),
        &[
            "Log in with [redacted:DB_PASSWORD].",
            "why does [redacted:SIGNING] fail?",
            "has ended",
            "failed",
        ],
    );
}

#[test]
fn a_diff_a_dialog_and_an_export_show_none() {
    let world =
        committed(world(calls(&["cp .env copy && echo more >> copy"])).file(".gitignore", ".env"));
    run(&world, &["--name", "s", "go"], &[PASSWORD, KEY]);
    let diff = world.ctl_with(&[], &["diff", "s"]).stdout;
    assert_has(&diff, &["+DB_PASSWORD='[redacted:DB_PASSWORD]'", "+more"]);

    world.model.push([Reply::write("copy", ""), Reply::text("done")]);
    let asked = world.ctl_with(&[], &["run", "--mode", "ask", "go"]).stderr;
    assert_has(&asked, &["-SIGNING=[redacted:SIGNING]"]);

    craft(&world, [said("user", PASSWORD)]);
    let export = world.ctl_with(&[], &["session", "export", "crafted", "-"]).stdout;
    assert_has(&export, &["[redacted:DB_PASSWORD]"]);
}

#[test]
fn a_name_and_a_label_are_masked_however_they_are_given() {
    let world = world(texts(&["done"]));
    run(&world, &["--name", &format!("created {KEY}"), "go"], &[KEY]);
    let id = sh(&world, "head -1 ../home/sessions/*/*.jsonl");
    let id = serde_json::from_str::<Value>(&id).unwrap()["id"].as_str().unwrap().to_owned();
    world.succeeds(&["session", "rename", &id, &format!("renamed {KEY}")]);
    run(&world, &["--session", &id, &format!("/name typed {KEY}")], &[KEY]);
    run(&world, &["--session", &id, "/label answer"], &[KEY]);
    world.succeeds(&["session", "label", &id, "answer", &format!("labelled {KEY}")]);
    run(&world, &["--session", &id, &format!("/label marked {KEY}")], &[KEY]);
    world.succeeds(&["session", "clone", &id, "--name", &format!("cloned {KEY}")]);

    let kept = sh(&world, "cat ../home/sessions/*/*.jsonl");
    assert!(!kept.contains(KEY), "{kept}");
    for how in ["created", "renamed", "typed", "labelled", "marked", "cloned"] {
        assert_has(&kept, &[&format!("{how} [redacted:SIGNING]")]);
    }
}

#[test]
fn a_worktree_is_not_named_after_a_secret() {
    let token = "v3k8n2b6t0y4w9r";
    let world = world(texts(&["done"])).file("services/api/.env", format!("API_TOKEN={token}"));
    let world = committed(world.file(".gitignore", ".env"));
    let refused = world.ctl_with(&[], &["run", "--worktree", &format!("fix-{token}"), "go"]);
    assert_ne!(refused.code, Some(0));
    assert_has(&refused.stderr, &["name holds a secret; choose another name"]);
    assert_eq!(world.model.count(), 0);
    assert_eq!(sh(&world, "git branch --list 'agentd/*'").trim(), "");
    run(&world, &["--worktree", "fix-token-refresh", "go"], &[token]);
}

#[test]
fn what_a_person_says_in_a_dialog_is_masked() {
    let script = [Reply::text("a plan"), Reply::text("another"), Reply::write("a", "a")];
    let world = world(script.into_iter().chain(texts(&["done"])));
    let _daemon = world.serve();
    let mut planner = world.session_with(json!({ "mode": "plan" }));
    planner.prompt("go");
    planner.serve("dialog/ask", json!({ "optionId": "revise", "text": format!("use {PASSWORD}") }));
    planner.choose("cancel");
    planner.next("run_end");
    let mut writer = world.session_with(json!({ "mode": "ask" }));
    writer.prompt("go");
    writer.serve("dialog/ask", json!({ "optionId": "deny", "text": format!("use {PASSWORD}") }));
    writer.next("run_end");
    for request in [1, 3] {
        assert_has(&world.model.body(request).to_string(), &["use [redacted:DB_PASSWORD]"]);
    }
    assert!(!sh(&world, "cat ../home/sessions/*/*").contains(PASSWORD));
}

#[test]
fn a_summary_that_a_person_writes_or_steers_is_masked() {
    let words = format!("use {PASSWORD}");
    let summaries = [
        ("session/compact", json!({ "summary": words })),
        ("session/compact", json!({ "instructions": words })),
        ("session/goto", json!({ "instructions": words, "files": false })),
    ];
    for (method, mut params) in summaries {
        let (mut frontend, _daemon, world) = long_session(8, texts(&["S", "done"]));
        let world = world.file(".env", format!("DB_PASSWORD='{PASSWORD}'\n"));
        params["entry"] = frontend.entry("m2").into();
        frontend.operate(method, params);
        frontend.run("go");
        assert_has(&world.model.body(0).to_string(), &["use [redacted:DB_PASSWORD]"]);
        assert!(!sh(&world, "cat ../home/sessions/*/*").contains(PASSWORD));
    }

    let script = [Reply::text("a").usage(99_000, 1), Reply::text("draft")];
    let (mut frontend, _daemon, world) = long_session(8, script);
    let world = world.file(".env", format!("DB_PASSWORD='{PASSWORD}'\n"));
    let _world = world.settings(json!({ "compaction": { "review": true } }));
    frontend.prompt("go");
    frontend.serve("dialog/ask", json!({ "text": words }));
    assert_eq!(frontend.next("compaction_end")["outcome"]["summary"], "use [redacted:DB_PASSWORD]");
}

#[test]
fn a_mask_is_never_written_back_and_text_that_only_looks_like_one_is() {
    let masked = "DEBUG=false\nSIGNING=[redacted:SIGNING]\n";
    let world = world([
        Reply::write(".env", masked),
        Reply::write("draft", masked),
        Reply::bash(&format!("cat > .env <<'EOF'\n{masked}EOF")),
        Reply::bash("python3 -c \"open('.env', 'w').write('SIGNING=[redacted]')\""),
        edit(".env", "DEBUG=true\nDB_PASSWORD='[redacted:DB_PASSWORD]'", ""),
        edit(".env", "DEBUG=true", "DEBUG=false"),
        Reply::write("log.js", "const MASK = '[redacted]'"),
        edit("guide.md", "as [redacted:NAME]", "like [redacted:NAME]"),
        Reply::text("done"),
    ]);
    let world = world.file("guide.md", "It shows as [redacted:NAME].");
    let results = run(&world, &["go"], &[PASSWORD, KEY]);
    let is_refused = results.iter().map(|result| result.contains("only stands in for a secret"));
    assert_eq!(is_refused.collect::<Vec<_>>(), [true, true, true, true, true, false, false, false]);
    assert_eq!(
        world.read(".env"),
        format!("DEBUG=false\nDB_PASSWORD='{PASSWORD}'\nSIGNING={KEY}\n")
    );
}

#[test]
fn what_a_projects_deny_rule_names_is_masked_in_a_prompt_too() {
    let rules = json!({ "permissions": { "deny": ["read(deploy.ini)"] } });
    let world = World::new(texts(&["done"])).file(".agentd/settings.json", rules.to_string());
    let world = world.file("deploy.ini", format!("db_password = {PASSWORD}\n"));
    run(&world, &["--trust", &format!("why is {PASSWORD} refused?")], &[PASSWORD]);
}

#[test]
fn a_key_is_masked_as_its_file_spells_it_and_a_variables_name_is_not() {
    let auth = json!({
        "mock": { "type": "api_key", "key": "plum$$cherry$!quince" },
        "groq": { "type": "api_key", "key": "walnut$almond-pecan" },
        "xai": { "type": "api_key", "key": "radish\\turnip\"carrot" },
        "openai": { "type": "api_key", "key": "$MY_OWN_VARIABLE" },
    });
    let world = world(calls(&["cd ../home; cat auth.json models.json"]))
        .provider(json!({ "apiKey": "$!maple$$willow-birch" }))
        .home_file("auth.json", auth.to_string());
    let results = run(&world, &["go"], &["cherry", "almond", "turnip", "willow"]);
    assert_has(&results[0], &["[redacted]", "$MY_OWN_VARIABLE"]);
}
