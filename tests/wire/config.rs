//! `models.json`, `settings.json`, keys and `AGENTS.md`.

use std::fs;

use crate::support::*;

const KEY: &str = "sk-test-0123456789abcdef";

fn run(world: &World, arguments: &[&str]) -> Finished {
    Process::spawn(
        world.agentctl(&[&["run", "--standalone"], arguments, &["go"]].concat()).env("MY_KEY", KEY),
    )
    .finish()
}

#[test]
fn files_with_a_bom_crlf_comments_or_utf16_read_like_clean_ones() {
    let world = World::new([Reply::text("a")]).file("AGENTS.md", "\u{feff}One.\r\nTwo.\r\n");
    let models = fs::read_to_string(world.home.join("models.json")).unwrap();
    write(world.home.join("models.json"), format!("\u{feff}// mine\r\n\r\n{models} /* end */\r\n"));
    let settings =
        "\u{feff}{\r\n \"defaultModel\": \"other\", // this one\r\n \"theme\": \"dark\",\r\n}";
    write(
        world.home.join("settings.json"),
        settings.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    run(&world, &[]);
    assert_eq!(world.model.body(0)["model"], "other");
    assert_has(&world.model.messages(0)[0]["content"], &[">\nOne.\nTwo.\n</file>"]);
}

#[test]
fn a_broken_file_is_named_with_its_fault_and_nothing_is_sent() {
    for (name, content, fault) in [
        ("settings.json", "{\n  \"retry\": {,}\n}", "json:2: "),
        ("settings.json", "{\"retry\":{},\n\"retry\":{}}", "json:2: `retry` is there twice"),
        ("settings.json", r#"{"permission":{"deny":["bash"]}}"#, "a slip for `permissions`"),
        ("settings.json", "[]", "one JSON object"),
        ("settings.json", &"[".repeat(100_000), "json:1: "),
        ("settings.json", r#"{"retry":{"maxRetries":"3"}}"#, "retry.maxRetries"),
        ("settings.json", r#"{"permissions":{"dney":["bash"]}}"#, "unknown field `dney`"),
        ("models.json", r#"{"providers":{"p":{"models":[{}]}}}"#, "missing field `id`"),
        (
            "models.json",
            r#"{"providers":{"p":{"models":[{"id":"m","maxTokens":-1}]}}}"#,
            "maxTokens",
        ),
    ] {
        let world = World::new([]);
        write(world.home.join(name), content);
        let finished = run(&world, &[]);
        assert_has(&finished.stderr, &[name, fault]);
        assert_eq!((finished.code, world.model.count()), (Some(1), 0));
    }
}

#[test]
fn a_permission_rule_that_could_never_match_is_refused() {
    let world = World::new([]).settings(json!({ "permissions": { "deny": ["Bash"] } }));
    assert_has(&run(&world, &[]).stderr, &["\"Bash\" names no tool"]);
}

#[test]
fn a_model_that_cannot_be_used_says_why() {
    for (provider, arguments, why) in [
        (json!({}), &["--model", "nope"][..], "mock/small"),
        (json!({}), &["--base-url", "http://127.0.0.1:1"], "needs --model"),
        (json!({}), &["--base-url", "localhost:80", "--model", "m"], "base URL"),
        (json!({ "apiKey": "$UNSET" }), &[], "needs $UNSET"),
        (json!({ "api": "pigeon" }), &[], "\"pigeon\" is not supported"),
        (json!({ "headers": { "x-a": "b\r\nx-evil: 1" } }), &[], "HTTP does not allow"),
    ] {
        assert_has(&run(&World::new([]).provider(provider), arguments).stderr, &[why]);
    }
}

#[test]
fn the_key_is_sent_and_reaches_no_file_or_log() {
    let echo = Reply::status(401, &format!("bad key {KEY}"), &[]);
    let world = World::new([Reply::bash("echo $MY_KEY; seq 3000; echo $MY_KEY"), echo])
        .provider(json!({ "apiKey": "${MY_KEY}", "headers": { "x-team": "a$$b" } }))
        .settings(json!({ "passKeys": ["MY_KEY"] }));
    let mut command = world.agentctl(&["run", "go"]);
    let finished = Process::spawn(command.env("MY_KEY", KEY).env("AGENTD_LOG", "trace")).finish();
    let headers = world.model.request(0).headers;
    assert_eq!(
        (&headers["authorization"], &headers["x-team"]),
        (&format!("Bearer {KEY}"), &"a$b".into())
    );
    assert_has(&finished.stderr, &["│ [redacted]", "bad key [redacted]"]);
    let found = world.command("grep", &["-rl", KEY]).arg(&world.home).output().unwrap();
    assert_eq!((found.status.code(), found.stdout), (Some(1), vec![]));
}

#[test]
fn a_providers_key_does_not_follow_its_models_name_to_another_url() {
    let world =
        World::new([Reply::text("a"), Reply::text("b")]).provider(json!({ "apiKey": "$MY_KEY" }));
    let arguments =
        ["run", "--standalone", "--base-url", &world.model.url, "--model", "small", "go"];
    Process::spawn(world.agentctl(&arguments).env("MY_KEY", KEY).env("OPENAI_API_KEY", KEY))
        .finish();
    Process::spawn(world.agentctl(&arguments).env("AGENTD_API_KEY", "own")).finish();
    let sent = [0, 1].map(|number| world.model.request(number).headers.remove("authorization"));
    assert_eq!(sent, [None, Some("Bearer own".into())]);
}

#[test]
fn a_continued_session_keeps_its_model_and_tools() {
    let world = World::new([Reply::text("a"), Reply::text("b"), Reply::text("c")])
        .settings(json!({ "defaultProvider": "mock", "defaultModel": "small", "defaultTools": ["-edit", "-write"] }));
    run(&world, &["--model", "mock/other", "--tools", "read"]);
    run(&world, &["-c"]);
    run(&world, &[]);
    let chosen = [1, 2]
        .map(|n| world.model.body(n))
        .map(|b| (text(&b["model"]), b["tools"].as_array().unwrap().len()));
    assert_eq!(chosen, [("other".into(), 1), ("small".into(), 3)]);
}

#[test]
fn instructions_come_from_the_home_and_each_folder_above_in_order() {
    let mut world = World::new([Reply::text("a")])
        .file("CLAUDE.md", "<claude>")
        .file("a/AGENTS.md", "<shadowed>")
        .file("a/AGENTS.override.md", "<override>")
        .file("a/main/AGENTS.md", "<checkout>")
        .file("a/main/.git/worktrees/w/HEAD", "")
        .file("a/main/w/.git", "gitdir: ../.git/worktrees/w\n")
        .file("a/main/w/AGENTS.md", "<worktree>")
        .file("a/main/w/CLAUDE.md", "<shadowed>")
        .file("a/main/w/below/AGENTS.md", "<below>");
    write(world.home.join("AGENTS.md"), "<home>");
    world.project.push("a/main/w");
    run(&world, &[]);
    let prompt = text(&world.model.messages(0)[0]["content"]);
    let lines: Vec<_> = prompt.lines().collect();
    let bodies = lines.windows(2).filter(|pair| {
        pair[0].contains(world.root.to_str().unwrap()) && pair[0].starts_with("<file")
    });
    assert_eq!(
        bodies.map(|pair| pair[1]).collect::<Vec<_>>(),
        ["<home>", "<claude>", "<override>", "<worktree>"]
    );
}

#[test]
fn pis_folder_is_a_lower_layer_that_is_not_written() {
    let world = World::new([Reply::text("a")]);
    let pi = world.root.join(".pi/agent");
    write(pi.join("models.json"), fs::read(world.home.join("models.json")).unwrap());
    write(pi.join("settings.json"), r#"{"defaultModel":"small","defaultTools":["read"]}"#);
    write(world.root.join(".agentd/settings.json"), r#"{"defaultModel":"other"}"#);
    Process::spawn(world.agentctl(&["run", "--standalone", "go"]).env_remove("AGENTD_HOME"))
        .finish();
    let body = world.model.body(0);
    assert_eq!((&body["model"], body["tools"].as_array().unwrap().len()), (&json!("other"), 1));
    assert_eq!(
        (fs::read_dir(pi).unwrap().count(), world.root.join(".agentd/sessions").exists()),
        (2, true)
    );
}

#[test]
fn a_refused_choice_is_not_kept_and_an_onlooker_does_not_replace_the_environment() {
    let world = World::new(texts(&["a", "b", "c"]));
    let server = ["run", "--base-url", &world.model.url, "--model", "m", "go"];
    Process::spawn(world.agentctl(&server).env("AGENTD_API_KEY", KEY)).finish();
    let mut attach =
        Process::spawn(world.agentctl(&["attach"]).stdin(std::process::Stdio::piped()));
    attach.feed("from an onlooker\n");
    assert_eq!(world.model.request(1).headers["authorization"], format!("Bearer {KEY}"));
    attach.wait_for("done");

    assert_eq!(world.ctl(&["run", "-c", "--tools", "raed", "go"]).code, Some(2));
    assert_eq!(world.ctl(&["run", "-c", "--model", "typo", "go"]).code, Some(1));
    assert_eq!(
        (world.ctl(&["run", "-c", "go"]).stdout, &world.model.body(2)["model"]),
        ("c\n".into(), &json!("m"))
    );
}

#[test]
fn a_conversation_with_a_named_server_does_not_drift_to_the_default_one() {
    let world = World::new(texts(&["a"]));
    run(&world, &["--base-url", &world.model.url, "--model", "private", "--thinking", "high"]);
    assert_eq!(world.model.body(0)["reasoning_effort"], "high");
    assert_has(&run(&world, &["-c"]).stderr, &["private", "--base-url", "give it again"]);
    assert_eq!(world.model.count(), 1);
}

#[test]
fn an_unlisted_model_that_refuses_images_gets_the_request_without_them() {
    let world =
        World::new([Reply::status(500, "image input is not supported", &[]), Reply::text("ok")])
            .file("shot", png(2, 2));
    let finished = run(&world, &["--base-url", &world.model.url, "--model", "m", "@shot"]);
    assert_has(&finished.stderr, &["takes no images"]);
    assert_has(&world.model.transcript(1)[0], &["go", "text only"]);
}
