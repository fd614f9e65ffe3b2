//! `agentctl context`, `config` and `doctor`.

use crate::support::*;

#[test]
fn context_shows_the_very_request_that_is_sent_next_and_what_each_part_costs() {
    let world = World::new([Reply::bash("seq 500"), Reply::text("a")])
        .file("AGENTS.md", sized("rules", 2000))
        .home_file("skills/lint/SKILL.md", "---\ndescription: Lints\n---\n");
    let before = world.report(&["context"]);
    let parts = before["parts"].as_array().unwrap();
    let named: Vec<_> = parts
        .iter()
        .map(|part| {
            format!("{} {}", text(&part["kind"]), text(&part["name"]).rsplit('/').next().unwrap())
        })
        .collect();
    assert_eq!(
        named,
        [
            "section preamble",
            "section project_context",
            "file AGENTS.md",
            "section skills",
            "skill lint",
            "section cwd",
            "tool read",
            "tool bash",
            "tool edit",
            "tool write",
            "tool enable_tools"
        ]
    );
    assert!((2000..2050).contains(&parts[2]["tokens"].as_u64().unwrap()));
    assert_eq!((world.model.count(), world.home.join("sessions").exists()), (0, false));

    world.ctl_with(&[], &["run", "go"]);
    let system = text(&world.model.messages(0)[0]["content"]);
    let shown: usize = parts
        .iter()
        .filter(|part| part["kind"] != "tool")
        .map(|part| text(&part["text"]).len())
        .sum();
    // The four sections have a blank line between them.
    assert_eq!(shown + 3 * 2, system.len());
    assert_has(
        &world.ctl_with(&[], &["context", "-c"]).stdout,
        &["history  results of bash", "history  prompts", "of the 128,000 that mock/small takes"],
    );
}

#[test]
fn the_fixed_prompt_is_under_a_thousand_tokens_and_is_shown_without_a_model() {
    let world = World::new([]).home_file("models.json", "{}");
    let shown = world.report(&["context"]);
    assert!((300..1000).contains(&shown["tokens"].as_u64().unwrap()) && shown["model"].is_null());
}

#[test]
fn config_names_the_files_that_each_value_comes_from() {
    let world = World::new([])
        .settings(json!({ "retry": { "maxRetries": 7 }, "defaultTools": ["read"], "profiles": { "cheap": { "budget": { "run": { "tokens": 5 } } } } }))
        .file(".agentd/settings.json", r#"{ "retry": { "baseDelayMs": 9 }, "defaultTools": ["+bash"] }"#);
    let report = world.report(&["config", "--trust", "--profile", "cheap"]);
    let (home, project) =
        (world.home.join("settings.json"), world.project.join(".agentd/settings.json"));
    for (key, value, sources) in [
        ("retry.maxRetries", json!(7), json!([home])),
        ("retry.baseDelayMs", json!(9), json!([project])),
        ("defaultThinkingLevel", json!("medium"), json!([])),
        ("retry.enabled", json!(true), json!([])),
        ("defaultTools", json!(["read", "+bash"]), json!([home, project])),
        ("budget.run.tokens", json!(5), json!([home])),
        ("providers.mock.models.1.id", json!("other"), json!([world.home.join("models.json")])),
    ] {
        let found = report["values"].as_array().unwrap().iter().find(|found| found["key"] == key);
        assert_eq!(found, Some(&json!({ "key": key, "value": value, "sources": sources })));
    }
}

#[test]
fn doctor_says_what_was_left_out_and_why_and_which_named_tools_are_not_active() {
    let rules = "<!-- note -->\nUse the right tool.\nUse `read`, then `write`.\nFinish with the run_tests tool, or `cargo`.\n";
    let world = World::new([])
        .home_file("settings.json", "{\n  \"defaultTools\": [\"read\", \"fetch\"],\n  \"compaction\": { \"reserveToken\": 1 }\n}")
        .home_file("extensions/mine", registering(json!({})))
        .home_file("auth.json", "{}")
        .home_file("skills/x/SKILL.md", "no front matter")
        .file("AGENTS.md", rules)
        .file("CLAUDE.md", "x")
        .file(".pi/settings.json", "{}");
    let finished = world.ctl_with(&[], &["doctor"]);
    assert_has(
        &finished.stdout,
        &[
            "agentctl 0.",
            "agentd 0.",
            "git version",
            "mock/small, thinking off, by openai-completions",
            "settings.json:3: `compaction.reserveToken` is not known; did you mean `reserveTokens`?",
            "there is no tool or group \"fetch\"",
            "extensions/mine: loaded",
            "chmod 600",
            "x/SKILL.md: left out, as it is malformed",
            "CLAUDE.md: shadowed by",
            ".pi: not loaded, as the project is untrusted",
            "AGENTS.md:3: names the tool `write`, which is not active",
            "AGENTS.md:4: names the tool `run_tests`",
        ],
    );
    assert_eq!(
        (finished.code, finished.stdout.matches("names the tool").count(), world.model.count()),
        (Some(0), 2, 0)
    );

    let broken = world.home_file("models.json", "{\n,").ctl_with(&[], &["doctor"]);
    assert_has(&broken.stdout, &["error    models", "models.json:2", "CLAUDE.md: shadowed"]);
    assert_eq!(broken.code, Some(1));
}

#[test]
fn the_probe_tries_the_system_prompt_tools_thinking_images_and_the_cache() {
    let world = World::new(texts(&["I have no instructions.", "I have no tools.", "one", "two"]));
    let world =
        world.provider(json!({ "reasoning": true, "compat": { "supportsDeveloperRole": true } }));
    let deaf = world.ctl_with(&[], &["doctor", "--probe"]);
    assert_has(
        &deaf.stdout,
        &[
            "does not seem to reach the model",
            "supportsDeveloperRole: false",
            "did not call a tool",
            "reports no usage",
            "no cache hit",
        ],
    );

    let function = json!({ "name": "echo", "arguments": r#"{"word":"sun"}"# });
    let echo = Reply::stream().delta(json!({ "reasoning_content": "sums" }));
    let echo = echo.fragment(json!({ "id": "c", "function": function })).finish("tool_calls");
    let cached = json!({ "usage": { "prompt_tokens": 5000, "prompt_cache_hit_tokens": 4900 } });
    let world = world.provider(json!({ "reasoning": true, "input": ["text", "image"] }));
    let before = world.model.count();
    world.model.push([
        Reply::depending(|request| Reply::text(&text(&request["messages"][0]["content"])[..30])),
        echo,
        Reply::text("done"),
        Reply::text("Green."),
        Reply::text("one"),
        Reply::text("two").chunk(cached),
        Reply::status(401, "bad key", &[]),
    ]);
    let hearing = world.ctl_with(&[], &["doctor", "--probe"]);
    assert_has(
        &hearing.stdout,
        &["the system prompt reaches the model", "the model calls tools", "first token after"],
    );
    assert_has(&hearing.stdout, &["takes its thinking back", "sees images", "4900 of 5000 tokens"]);
    assert_eq!(world.model.messages(before + 2)[1]["reasoning_content"], "sums");
    assert_has(&world.model.request(before + 3).body, &["data:image/png"]);
    assert_eq!(world.model.messages(before + 4)[0], world.model.messages(before + 5)[0]);
    let locked = world.ctl_with(&[], &["doctor", "--probe"]);
    assert_has(&locked.stdout, &["does not answer: HTTP 401"]);
    assert_eq!([deaf.code, hearing.code, locked.code], [Some(1), Some(0), Some(1)]);
}
