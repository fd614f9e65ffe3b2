//! The built-in catalog, and choosing a model by a pattern.

use std::fs;

use crate::support::{apis::*, *};

fn bare() -> World {
    let world = World::new([]);
    fs::remove_file(world.home.join("models.json")).unwrap();
    world
}

fn current(world: &World, variables: &[(&str, &str)], arguments: &[&str]) -> Value {
    let finished = world.ctl_with(variables, &[&["models", "--json"], arguments].concat());
    serde_json::from_str::<Value>(&finished.stdout).unwrap()["current"].take()
}

#[test]
fn the_usable_models_are_those_of_the_whole_list_that_have_no_problem() {
    let bedrock = vec![("AWS_BEARER_TOKEN_BEDROCK", "key"), ("AWS_REGION", "us-east-1")];
    for (variables, providers) in [
        (vec![], "mock"),
        (vec![("OPENAI_API_KEY", "key")], "mock openai"),
        (vec![("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")], "mock anthropic"),
        (vec![("ANTHROPIC_BASE_URL", "https://api.anthropic.com")], "mock"),
        (bedrock, "mock amazon-bedrock"),
    ] {
        let world = World::new([]);
        let mut command = world.agentd(&["stdio", "--standalone"]);
        let (mut frontend, _daemon) = world.stdio(command.envs(variables.iter().copied()));
        let mut list = |params| frontend.call("models/list", params)["models"].as_array().cloned();
        let mut all = list(json!({})).unwrap();
        all.retain(|model| model["problem"].is_null());
        assert_eq!(list(json!({ "usable": true })).unwrap(), all, "{variables:?}");
        all.dedup_by_key(|model| model["provider"].clone());
        let named: Vec<_> = all.iter().map(|model| model["provider"].as_str().unwrap()).collect();
        assert_eq!(named.join(" "), providers);
    }
}

#[test]
fn any_one_key_in_the_environment_gives_a_model_with_a_price() {
    let world = bare();
    let all = world.report(&["models", "--all"]);
    for provider in
        ["anthropic", "openai", "google", "deepseek", "openrouter", "groq", "xai", "mistral"]
    {
        let variable = format!("{}_API_KEY", provider.replace("google", "gemini").to_uppercase());
        let chosen = text(&current(&world, &[(&variable, "k")], &[]));
        let is_it = |model: &&Value| {
            chosen == format!("{provider}/{}", text(&model["id"])) && model["provider"] == provider
        };
        let model = all["models"].as_array().unwrap().iter().find(is_it).unwrap();
        assert!(model["prices"]["output"].as_f64() > Some(0.0), "{model}");
        assert_has(&model["problem"], &[&variable, &format!("auth set {provider}")]);
    }
    assert_has(
        &world.ctl_with(&[], &["run", "go"]).stderr,
        &["no model is configured", "ANTHROPIC_API_KEY"],
    );
}

#[test]
fn a_vendor_with_a_key_is_not_hidden_by_a_routers_id_that_starts_with_its_name() {
    let world = bare();
    let wanted = ["--model", "deepseek/deepseek-v4-flash"];
    assert_eq!(current(&world, &[("DEEPSEEK_API_KEY", "k")], &wanted), wanted[1]);
    assert_eq!(
        current(&world, &[("OPENROUTER_API_KEY", "k")], &wanted),
        "openrouter/deepseek/deepseek-v4-flash"
    );
}

#[test]
fn every_model_of_the_catalog_is_read() {
    let file = fs::read(fixture("../../daemon/llm/catalog/models.json")).unwrap();
    let file: Value = serde_json::from_slice(&file).unwrap();
    let count: usize = file["providers"]
        .as_object()
        .unwrap()
        .values()
        .map(|models| models.as_object().unwrap().len())
        .sum();
    let all = bare().report(&["models", "--all"]);
    assert_eq!(all["models"].as_array().unwrap().len(), count);
    assert_has(&all["catalog"], &[&text(&file["source"]), &text(&file["date"])]);
}

#[test]
fn a_pattern_takes_the_newest_match_and_an_exact_id_wins() {
    let ids = [
        "big-4-9",
        "big-4-10",
        "big-4-10-lite",
        "bigger-9",
        "q:8b",
        "odd:high",
        "org/x",
        "big-2512",
        "g-2-flash-lite",
        "g-2-pro-preview",
        "via/groq-1",
    ];
    let world = World::new([]).provider(json!({ "models": ids.map(|id| json!({ "id": id })) }));
    for (wanted, chosen) in [
        ("mock/big", "mock/big-4-10"),
        ("BIG:high", "mock/big-4-10"),
        ("big-4-9", "mock/big-4-9"),
        ("mock/big*", "mock/bigger-9"),
        ("q:8b", "mock/q:8b"),
        ("odd:high", "mock/odd:high"),
        ("org/x:low", "mock/org/x"),
        ("mock/big-5", "mock/big-5"),
        ("mock", "mock/big-4-9"),
        ("mock/g-2-flash", "mock/g-2-flash"),
        ("mock/g-2-pro", "mock/g-2-pro-preview"),
        ("ollama/mistral", "ollama/mistral"),
    ] {
        assert_eq!(current(&world, &[], &["--model", wanted]), chosen);
    }
    assert_has(&current(&world, &[("GROQ_API_KEY", "k")], &["--model", "groq"]), &["groq/openai/"]);
    assert_has(
        &world.ctl_with(&[], &["run", "--model", "biger-9", "go"]).stderr,
        &["Did you mean bigger-9?"],
    );
}

#[test]
fn a_built_in_provider_that_is_patched_keeps_its_api_key_and_prices() {
    let world = World::new([message_text("ok"), message_text("ok")]);
    let models = json!({ "providers": { "anthropic": { "baseUrl": world.model.url } } });
    let world = world.home_file("models.json", models.to_string());
    let key = [("ANTHROPIC_API_KEY", "k")];
    let finished = world.ctl_with(&key, &["run", "--model", "anthropic/opus:high", "go"]);
    let body = world.model.body(0);
    assert_has(&body["model"], &["claude-opus-"]);
    assert_eq!(
        (&body["output_config"]["effort"], &*world.model.request(0).headers["x-api-key"]),
        (&json!("high"), "k")
    );
    assert_has(&finished.stderr, &["anthropic/opus:high is anthropic/claude-opus-", "· $0.000"]);
    assert_eq!(body["thinking"]["block_binding"]["prefix_mismatch_behavior"], "drop_block");

    let unlisted = world.ctl_with(&key, &["run", "--model", "anthropic/claude-new", "go"]);
    assert_has(&unlisted.stderr, &["not in the catalog", "cost unknown"]);
}

#[test]
fn a_name_that_looks_like_a_vendors_does_not_take_its_key_to_another_server() {
    let world = World::new([response_text("ok")]);
    let arguments = [
        "run",
        "--base-url",
        &world.model.url,
        "--api",
        RESPONSES,
        "--model",
        "openai/gpt-4o",
        "go",
    ];
    assert_eq!(world.ctl_with(&[("OPENAI_API_KEY", "k")], &arguments).stdout, "ok\n");
    assert_eq!(
        (&world.model.body(0)["model"], world.model.request(0).headers.get("authorization")),
        (&json!("openai/gpt-4o"), None)
    );
}

#[test]
fn a_flag_that_is_not_supported_is_reported_and_an_unusable_model_spoils_no_other() {
    let compat = json!({ "zaiToolStream": true, "supportsToolSearch": false, "supportsDevloperRole": false });
    let models = json!([{ "id": "odd", "compat": { "thinkingFormat": "ant-ling" } }, { "id": "far", "api": "google-vertex" }, { "id": "small" }]);
    let ran =
        World::new(texts(&["ok"])).provider(json!({ "compat": compat, "models": models })).run();
    let said = notices(&ran.events);
    assert_has(&said[0], &["models.json:1", "zaiToolStream` is not supported"]);
    assert_has(&said[1], &["did you mean `supportsDeveloperRole`"]);
    assert_eq!((said.len(), &ran.world.model.body(0)["model"]), (2, &json!("small")));
    assert_has(
        &ran.world.ctl(&["models", "--all", "mock"]).stdout,
        &["\"ant-ling\" is not supported", "\"google-vertex\" is not supported", "unknown"],
    );
}
