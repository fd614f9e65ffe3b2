//! Sign in with ChatGPT, against a stand-in that keeps OpenAI's rules, and the ways to a first model.

use std::{
    collections::HashMap,
    io::Write,
    os::unix::fs::PermissionsExt,
    process::Stdio,
    sync::{Arc, Mutex},
};

use aws_lc_rs::{digest, rand::SystemRandom, rsa, signature};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use crate::support::{apis::*, *};

const CLIENT: &str = "oaiapp_1";

#[derive(Default)]
struct Account {
    /// The parameters of the page that the user has agreed to.
    page: HashMap<String, String>,
    /// Only the tokens of the last issue work.
    issues: u32,
    /// Laid over the claims of the ID token.
    claims: Value,
    is_revoked: bool,
}

struct OpenAi {
    site: Site,
    account: Arc<Mutex<Account>>,
}

impl OpenAi {
    fn serve() -> Self {
        let account = Arc::new(Mutex::new(Account { claims: json!({}), ..Account::default() }));
        let shared = account.clone();
        let key = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap();
        let site = Site::serve(move |request| answer(request, &mut shared.lock().unwrap(), &key));
        Self { site, account }
    }

    /// The user agrees on the page. Returns the address that the browser is sent to.
    fn agree(&self, page: &str) -> String {
        assert!(page.starts_with("https://auth.openai.com/api/accounts/authorize?"), "{page}");
        let page = query_of(page);
        let address =
            format!("{}?code=c&client_id={CLIENT}&state={}", page["redirect_uri"], page["state"]);
        self.account.lock().unwrap().page = page;
        address
    }

    fn daemon(&self, world: &World) -> Process {
        world.serve_as(
            world
                .agentd(&["serve"])
                .envs(self.site.variables(world))
                .env("OPENAI_API_KEY", "billed-1"),
        )
    }

    /// Returns the reply to `login/wait`.
    fn log_in(&self, frontend: &mut Frontend) -> Value {
        let started = frontend.call("auth/login", json!({ "provider": "openai" }));
        assert_has(&browse(&self.agree(&text(&started["url"]))), &["200 OK"]);
        let waiting = frontend.send("login/wait", json!({ "loginId": started["loginId"] }));
        frontend.response(waiting)
    }
}

fn answer(request: &Request, account: &mut Account, key: &rsa::KeyPair) -> Reply {
    let encode = |bytes: &[u8]| URL_SAFE_NO_PAD.encode(bytes);
    let form = request.form();
    match &*request.address() {
        "auth.openai.com/.well-known/jwks.json" => {
            let public =
                rsa::PublicKeyComponents::<Vec<u8>>::from(signature::KeyPair::public_key(key));
            Reply::json(
                200,
                json!({ "keys": [{ "n": encode(&public.n), "e": encode(&public.e) }] }),
            )
        }
        "auth.openai.com/api/accounts/oauth/revoke" => {
            account.is_revoked = form["token"] == format!("refresh-token-{}", account.issues);
            Reply::status(200, "", &[])
        }
        "auth.openai.com/api/accounts/oauth/token" => {
            let is_proven = match form.get("code_verifier") {
                Some(verifier) => {
                    account.is_revoked = false;
                    encode(digest::digest(&digest::SHA256, verifier.as_bytes()).as_ref())
                        == account.page["code_challenge"]
                        && form["redirect_uri"] == account.page["redirect_uri"]
                }
                None => {
                    form["refresh_token"] == format!("refresh-token-{}", account.issues)
                        && !account.is_revoked
                }
            };
            if !is_proven
                || form["client_id"] != CLIENT
                || form["resource"] != "https://api.openai.com/v1"
            {
                return Reply::json(400, json!({ "error": "invalid_grant" }));
            }
            account.issues += 1;
            let mut claims = json!({ "iss": "https://auth.openai.com", "aud": [CLIENT], "exp": 9_999_999_999_u64,
                "nonce": account.page.get("nonce"), "email": "ann@shop.test" });
            agentd_protocol::json::merge(&mut claims, account.claims.clone());
            let signed = format!(
                "{}.{}",
                encode(br#"{"alg":"RS256"}"#),
                encode(claims.to_string().as_bytes())
            );
            let mut seal = vec![0; key.public_modulus_len()];
            key.sign(
                &signature::RSA_PKCS1_SHA256,
                &SystemRandom::new(),
                signed.as_bytes(),
                &mut seal,
            )
            .unwrap();
            Reply::json(
                200,
                json!({ "access_token": format!("access-token-{}", account.issues), "expires_in": 3600,
                "refresh_token": format!("refresh-token-{}", account.issues), "scope": account.page.get("scope"),
                "id_token": format!("{signed}.{}", encode(&seal)) }),
            )
        }
        "api.openai.com/v1/responses" => {
            let token = request.header("authorization");
            let forbidden = ["max_output_tokens", "temperature", r#""role":"system""#];
            if token != format!("Bearer access-token-{}", account.issues) || account.is_revoked {
                Reply::json(401, json!({ "detail": format!("{token} is no good") }))
            } else if forbidden.iter().any(|word| request.body.contains(word)) {
                Reply::json(400, json!({ "detail": "not with a plan" }))
            } else {
                response_text("fine")
            }
        }
        _ => Reply::status(404, "", &[]),
    }
}

/// With the stored login of the fixture, whose access token has run out.
fn logged_in(openai: &OpenAi) -> World {
    openai.account.lock().unwrap().issues = 1;
    World::without_models()
        .home_file("logins/openai.json", std::fs::read(fixture("login.json")).unwrap())
}

#[test]
fn a_login_registers_once_pays_for_requests_and_ends_at_openai_too() {
    let openai = OpenAi::serve();
    let world = World::without_models();
    let _daemon = openai.daemon(&world);
    let mut frontend = world.session();
    assert_has(&openai.log_in(&mut frontend)["result"]["message"], &["ann@shop.test"]);
    let first = openai.account.lock().unwrap().page.clone();
    assert_eq!(
        [&first["client_id"], &first["agent_name_hint"]],
        ["dynamic_agent_client", "agentd"]
    );
    assert!(
        first["ext_agent_host_id"].starts_with("urn:uuid:")
            && first["redirect_uri"].starts_with("http://127.0.0.1:")
    );
    let stored = world.home.join("logins/openai.json");
    assert_eq!(stored.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let end = frontend.run("go").pop().unwrap();
    assert_eq!((&end["text"], &end["usage"]["cost"]["total"]), (&json!("fine"), &json!(0.0)));
    let body = openai.site.requests("/responses")[0].json();
    assert_eq!(
        [&body["input"][1]["type"], &body["tools"]],
        [&json!("additional_tools"), &Value::Null]
    );
    frontend.call("session/configure", json!({ "model": "openai/gpt-4.1" }));
    assert_eq!(frontend.run("go").pop().unwrap()["text"], "fine");

    openai.log_in(&mut frontend);
    let second = openai.account.lock().unwrap().page.clone();
    assert_eq!(
        [&second["client_id"], &second["ext_agent_host_id"]],
        [CLIENT, &first["ext_agent_host_id"]]
    );
    assert!(!second.contains_key("agent_name_hint"));
    frontend.call("auth/logout", json!({ "provider": "openai" }));
    assert!(openai.account.lock().unwrap().is_revoked && !stored.exists());
}

#[test]
fn a_forged_answer_or_a_token_for_another_login_stores_nothing() {
    let openai = OpenAi::serve();
    let world = World::without_models();
    let _daemon = openai.daemon(&world);
    let mut frontend = world.connect();
    let started = frontend.call("auth/login", json!({ "provider": "openai" }));
    let address = openai.agree(&text(&started["url"]));
    assert_has(&browse(&format!("{address}x")), &["400 Bad Request"]);
    let denied = json!({ "loginId": started["loginId"], "redirect": format!("{address}&error=access_denied") });
    assert_has(&frontend.refused("login/wait", denied).1, &["access_denied"]);
    for claims in [
        json!({ "nonce": "old" }),
        json!({ "aud": "other" }),
        json!({ "exp": 1 }),
        json!({ "iss": "x" }),
    ] {
        openai.account.lock().unwrap().claims = claims;
        assert_has(&openai.log_in(&mut frontend)["error"]["message"], &["ID token"]);
    }
    assert!(!world.home.join("logins/openai.json").exists());
    assert_has(
        &frontend.refused("auth/login", json!({ "provider": "anthropic" })).1,
        &["only openai"],
    );
}

#[test]
fn with_no_browser_the_address_is_pasted() {
    let openai = OpenAi::serve();
    let world = World::without_models();
    let mut command = world.agentctl(&["login", "openai", "--standalone"]);
    let mut login =
        Process::spawn(command.envs(openai.site.variables(&world)).stdin(Stdio::piped()));
    login.wait_for("Paste that address");
    let said = login.said();
    let address = openai.agree(said.lines().find(|line| line.starts_with("https:")).unwrap());
    login.feed(format!("http://127.0.0.1/?state=wrong\n{address}\n"));
    let finished = login.finish();
    assert_has(&finished.stderr, &["not the address"]);
    assert_has(&finished.stdout, &["logged in as ann@shop.test"]);
    assert_has(&world.ctl_with(&[], &["auth", "list"]).stdout, &["ChatGPT plan"]);
}

#[test]
fn daemons_that_share_a_login_renew_it_once_between_them() {
    let openai = OpenAi::serve();
    let world = logged_in(&openai);
    let variables = openai.site.variables(&world);
    let runs = [0; 4].map(|_| {
        Process::spawn(world.agentctl(&["run", "--standalone", "go"]).envs(variables.clone()))
    });
    assert_eq!(runs.map(|run| run.finish().stdout), ["fine\n"; 4]);
    assert_eq!(openai.site.requests("/oauth/token").len(), 1);
}

#[test]
fn a_login_that_has_ended_says_so_bills_no_key_and_leaks_no_token() {
    let openai = OpenAi::serve();
    let world = logged_in(&openai);
    let _daemon = openai.daemon(&world);
    let mut frontend = world.session();
    frontend.run("go");
    frontend.run("my token is access-token-2");
    assert!(!openai.site.requests("/responses")[1].body.contains("access-token-2"));
    openai.account.lock().unwrap().is_revoked = true;
    for _ in 0..2 {
        assert_has(&frontend.run("go").pop().unwrap()["error"], &["agentctl login openai"]);
    }
    assert!(
        openai
            .site
            .requests("")
            .iter()
            .all(|request| !request.header("authorization").contains("billed"))
    );

    let gateway = Site::serve(|_| response_text("fine"));
    gateway.ctl(
        &logged_in(&openai),
        &[("OPENAI_BASE_URL", &gateway.url)],
        &["run", "--model", "openai/gpt-5.5", "go"],
    );
    assert_eq!(gateway.requests("/responses")[0].header("authorization"), "");
}

#[test]
fn chat_leads_a_user_with_no_key_to_store_one() {
    let site = Site::serve(|_| message_text("fine and done"));
    let world = World::without_models();
    let mut command = world.agentctl(&["chat", "go"]);
    command.envs(site.variables(&world));
    let (chat, mut keyboard) = on_terminal(command);
    for (question, answer) in
        [("Enter to skip", "2"), ("Whose key", "1"), ("not shown", "typed-key-1")]
    {
        chat.wait_for(question);
        writeln!(keyboard, "{answer}").unwrap();
    }
    chat.wait_for("fine and done");
    assert_eq!(site.requests("api.anthropic.com")[0].header("x-api-key"), "typed-key-1");
    assert!(!chat.printed().contains("typed-key-1") && !chat.said().contains("typed-key-1"));
}

#[test]
fn an_editor_is_offered_the_login_and_told_when_it_is_needed() {
    let openai = OpenAi::serve();
    let world = World::without_models().program(
        "browser",
        "echo \"$1\" > \"$HOME/page.new\"; mv \"$HOME/page.new\" \"$HOME/page\"",
    );
    let mut command = world.agentd(&["acp", "--standalone"]);
    let (mut editor, _adapter) =
        world.stdio(command.envs(openai.site.variables(&world)).env("BROWSER", "browser"));
    let greeting = editor.call(
        "initialize",
        json!({ "protocolVersion": 1, "clientCapabilities": { "auth": { "terminal": true } } }),
    );
    assert_eq!(
        [&greeting["authMethods"][0]["id"], &greeting["authMethods"][1]["args"][0]],
        ["chatgpt", "--login"]
    );
    let new = editor.call("session/new", json!({ "cwd": world.project, "mcpServers": [] }));
    let prompt =
        json!({ "sessionId": new["sessionId"], "prompt": [{ "type": "text", "text": "go" }] });
    let refused = editor.send("session/prompt", prompt.clone());
    assert_eq!(editor.response(refused)["error"]["code"], -32000);

    let logging_in = editor.send("authenticate", json!({ "methodId": "chatgpt" }));
    eventually("the browser opens", || world.has("../page"));
    browse(&openai.agree(world.read("../page").trim()));
    assert_eq!(editor.response(logging_in)["result"], json!({}));
    assert_eq!(editor.call("session/prompt", prompt)["stopReason"], "end_turn");
}
