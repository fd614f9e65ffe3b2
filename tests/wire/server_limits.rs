//! The limits that servers tell when they are asked.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use crate::support::*;

fn window(world: &World, arguments: &[&str]) -> Value {
    world.ctl(&[&["run"], arguments, &["go"]].concat());
    let report = world.ctl(&[&["config", "--json"], arguments].concat());
    serde_json::from_str::<Value>(&report.stdout).unwrap()["setup"]["contextWindow"].clone()
}

#[test]
fn the_lists_of_vllm_llama_cpp_and_lm_studio_give_the_window_that_is_served() {
    let list = |entry: Value| ("/v1/models", json!({ "data": [entry] }));
    let studio = || list(json!({ "id": "m", "owned_by": "organization_owner" }));
    let servers = [
        (vec![list(json!({ "id": "m", "owned_by": "vllm", "max_model_len": 20001 }))], 20001),
        (
            vec![list(
                json!({ "id": "x.gguf", "owned_by": "llamacpp", "meta": { "n_ctx": 20002, "n_ctx_train": 99999 } }),
            )],
            20002,
        ),
        (
            vec![
                list(
                    json!({ "id": "m", "owned_by": "llamacpp", "meta": { "n_ctx_train": 99999 } }),
                ),
                ("/props", json!({ "default_generation_settings": { "n_ctx": 20003 } })),
            ],
            20003,
        ),
        (
            vec![
                studio(),
                (
                    "/api/v1/models",
                    json!({ "models": [{ "key": "m", "max_context_length": 99999, "loaded_instances": [{ "config": { "context_length": 20004 } }] }] }),
                ),
            ],
            20004,
        ),
        (
            vec![
                studio(),
                (
                    "/api/v0/models",
                    json!({ "data": [{ "id": "m", "loaded_context_length": 20005 }] }),
                ),
            ],
            20005,
        ),
        (vec![list(json!({ "id": "another", "max_model_len": 20006 }))], 128_000),
    ];
    let world = World::without_models();
    for (pages, expected) in servers {
        let site = Site::serve(move |request| {
            match pages.iter().find(|(path, _)| *path == request.target) {
                Some((_, page)) => Reply::json(200, page.clone()),
                None if request.method == "GET" => {
                    Reply::json(200, json!({ "error": "Unexpected endpoint" }))
                }
                None => Reply::text("fine"),
            }
        });
        assert_eq!(
            window(&world, &["--base-url", &format!("{}/v1", site.url), "--model", "m"]),
            expected
        );
    }
}

#[test]
fn openrouter_is_asked_once_about_a_model_that_is_not_listed() {
    let site = Site::serve(|request| match &*request.method {
        "GET" => Reply::json(
            200,
            json!({ "data": [{ "id": "new/model", "context_length": 1_000_000,
            "top_provider": { "context_length": 262_144, "max_completion_tokens": 8192 } }] }),
        ),
        _ => Reply::text("fine"),
    });
    let world = World::without_models();
    let _daemon = world.serve_as(
        world.agentd(&["serve"]).envs(site.variables(&world)).env("OPENROUTER_API_KEY", "key-1"),
    );
    let mut frontend = world.session_with(json!({ "model": "openrouter/new/model" }));
    let events = [frontend.run("go"), frontend.run("again")].concat();
    assert_eq!(frontend.call("session/configure", json!({}))["contextWindow"], 262_144);
    assert_eq!(
        (site.requests("openrouter.ai/api/v1/models").len(), notices(&events).len()),
        (1, 0)
    );
    assert_eq!(site.requests("completions")[0].json()["max_tokens"], 8192);
}

#[test]
fn ollamas_context_wins_over_the_files_and_no_prompt_is_sent_to_be_cut() {
    let context = Arc::new(AtomicU64::new(4096));
    let served = context.clone();
    let site = Site::serve(move |request| match &*request.target {
        "/api/version" => Reply::json(200, json!({ "version": "0.24.0" })),
        "/api/show" => Reply::json(200, json!({ "capabilities": ["completion", "tools"] })),
        "/api/generate" => Reply::json(200, json!({ "done": true })),
        "/api/ps" => Reply::json(
            200,
            json!({ "models": [{ "model": "m:latest", "context_length": served.load(Relaxed) }] }),
        ),
        _ => Reply::text("fine"),
    });
    let models =
        json!({ "providers": { "ollama": { "models": [{ "id": "m", "contextWindow": 65536 }] } } });
    let world = World::new([]).home_file("models.json", models.to_string());
    let host = site.url.replace("http://127.0.0.1", "0.0.0.0");
    let _daemon = world.serve_as(world.agentd(&["serve"]).env("OLLAMA_HOST", host));
    let mut frontend = world.session();
    assert_has(
        &notices(&frontend.run("go")).concat(),
        &["window of 4096 tokens", "OLLAMA_CONTEXT_LENGTH"],
    );

    let mut frontend = world.session();
    let refused = frontend.run(&sized("task", 5000));
    assert_has(&refused.last().unwrap()["error"], &["too long", "OLLAMA_CONTEXT_LENGTH"]);
    assert_eq!(site.requests("completions").len(), 1);

    context.store(32768, Relaxed);
    assert_eq!(frontend.run("go on").last().unwrap()["text"], "fine");
    assert_has(&site.requests("completions")[1].body, &["task word"]);
}

#[test]
fn the_catalog_has_the_newest_models_and_compacts_before_openais_price_doubles() {
    let models = World::without_models().report(&["models", "--all"]);
    let window = |id: &str| {
        let mut models = models["models"].as_array().unwrap().iter();
        models.find(|model| model["id"] == id).map(|model| model["contextWindow"].clone())
    };
    let windows = ["claude-opus-5-6", "claude-sonnet-5-6", "gpt-6.3-astra"].map(window);
    assert_eq!(windows, [1_000_000, 1_000_000, 272_000].map(|tokens| Some(json!(tokens))));
}
