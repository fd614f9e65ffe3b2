//! The variables that put a gateway in a vendor's place, and keys that change while a session is open.

use crate::support::{apis::*, *};

/// It is the gateway at its own address, and every vendor at theirs. It has no Responses API.
fn gateway() -> Site {
    Site::serve(|request| match request.target.rsplit('/').next().unwrap() {
        "messages" => message_text("fine"),
        "completions" => Reply::text("fine"),
        _ => Reply::status(404, "", &[]),
    })
}

fn keys_sent(site: &Site) -> Vec<String> {
    let describe = |request: &Request| {
        let place = if request.address().starts_with("127.") { "gateway" } else { "vendor" };
        format!("{place} {}{}", request.header("x-api-key"), request.header("authorization"))
    };
    site.requests("/messages").iter().map(describe).collect()
}

#[test]
fn anthropics_variables_name_the_server_and_its_key_and_neither_key_crosses_over() {
    let site = gateway();
    let world = World::without_models();
    let run = |variables: &[(&str, &str)], model: &str| {
        let variables = [variables, &[("ANTHROPIC_BASE_URL", &*site.url)]].concat();
        site.ctl(&world, &variables, &["run", "--model", model, "go"])
    };
    run(&[("ANTHROPIC_AUTH_TOKEN", "token-1"), ("ANTHROPIC_API_KEY", "key-1")], "sonnet");
    write(world.home.join("auth.json"), r#"{"anthropic":{"type":"api_key","key":"stored-1"}}"#);
    run(&[("ANTHROPIC_API_KEY", "key-1")], "sonnet");
    run(&[], "sonnet");
    assert_eq!(keys_sent(&site), ["gateway Bearer token-1", "gateway key-1", "gateway "]);
    let other_vendor =
        [("ANTHROPIC_BASE_URL", "https://openrouter.ai/api"), ("ANTHROPIC_AUTH_TOKEN", "token-2")];
    site.ctl(&world, &other_vendor, &["run", "go"]);
    assert_eq!(keys_sent(&site)[3], "vendor Bearer token-2");

    let direct = json!({ "baseUrl": "https://api.anthropic.com", "api": MESSAGES, "models": [{ "id": "m" }] });
    write(world.home.join("models.json"), json!({ "providers": { "direct": direct } }).to_string());
    assert_has(&run(&[("ANTHROPIC_API_KEY", "key-1")], "direct/m").stderr, &["it has no key"]);
    assert_eq!(keys_sent(&site).len(), 4);

    let own = json!({ "baseUrl": format!("{}/team", site.url), "apiKey": "configured-1" });
    write(world.home.join("models.json"), json!({ "providers": { "anthropic": own } }).to_string());
    write(world.home.join("auth.json"), "{}");
    run(&[], "sonnet");
    assert_eq!(keys_sent(&site)[4], "gateway configured-1");
}

#[test]
fn a_gateway_in_openais_place_may_have_only_chat_completions() {
    let site = gateway();
    let url = format!("{}/v1", site.url);
    let variables = [("OPENAI_BASE_URL", &*url), ("OPENAI_API_KEY", "key-1")];
    let finished = site.ctl(&World::without_models(), &variables, &["run", "go"]);
    assert_eq!(finished.stdout, "fine\n");
    assert_has(&finished.stderr, &["has no Responses API"]);
    let targets: Vec<_> = site.requests("").into_iter().map(|request| request.address()).collect();
    assert_eq!(
        targets,
        ["responses", "chat/completions"].map(|path| format!("{}/{path}", &url[7..]))
    );
}

#[test]
fn the_key_of_whoever_prompts_reaches_an_open_session_unless_it_is_for_another_server() {
    let site = gateway();
    let world = World::without_models();
    let _daemon = world.serve();
    let environment = |key: &str, base_url: &str| {
        let mut env = json!({ "ANTHROPIC_API_KEY": key, "ANTHROPIC_BASE_URL": base_url });
        for (name, value) in site.variables(&world) {
            env[name] = value.into();
        }
        env
    };
    let connect = |key: &str, base_url: &str| {
        let mut frontend = world.connect();
        frontend.call("initialize", json!({ "env": environment(key, base_url) }));
        frontend
    };
    let prompt_from = |key: &str, base_url: &str, session: &Value| {
        let mut frontend = connect(key, base_url);
        frontend.attach(&text(&session["sessionId"]), json!({}));
        frontend.run("go");
    };
    let mut first = connect("", "");
    let session = first.create(json!({ "cwd": world.project }));
    let mut stranger = connect("key-0", &site.url);
    stranger.attach(&text(&session["sessionId"]), json!({}));
    assert_eq!(stranger.refused("session/prompt", json!({ "text": "go" })).0, "no_model");
    prompt_from("key-1", "", &session);
    prompt_from("key-2", "", &session);
    prompt_from("", "", &session);
    prompt_from("key-3", &site.url, &session);
    let own = first.create(json!({ "cwd": world.project, "env": environment("own-1", "") }));
    prompt_from("key-4", "", &own);
    assert_eq!(
        keys_sent(&site),
        ["key-1", "key-2", "key-2", "key-2", "own-1"].map(|key| format!("vendor {key}"))
    );
}

#[test]
fn a_variable_that_a_key_refers_to_is_renewed_too() {
    let world = World::new(texts(&["a"])).provider(json!({ "apiKey": "$WORK_KEY" }));
    let _daemon = world.serve_as(world.agentd(&["serve"]).env("WORK_KEY", "old-1"));
    let first = world.session();
    let mut second = world.connect();
    second.call("initialize", json!({ "env": { "WORK_KEY": "new-1" } }));
    second.attach(&first.id, json!({}));
    second.run("go");
    assert_eq!(world.model.request(0).header("authorization"), "Bearer new-1");
}
