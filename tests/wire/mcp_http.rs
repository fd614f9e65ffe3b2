//! MCP over HTTP: redirects, logins, and the stateless revision.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::support::*;

fn result(request: &Request, result: Value) -> Reply {
    Reply::json(200, json!({ "jsonrpc": "2.0", "id": request.json()["id"], "result": result }))
}

/// A server with one tool, which returns the request's `authorization`.
fn serve_mcp(request: &Request) -> Reply {
    match request.json()["method"].as_str() {
        Some("initialize") => result(request, mcp_greeting(json!({ "tools": {} }))),
        Some("tools/list") => result(request, mcp_tools(&["t"])),
        Some("tools/call") => {
            result(request, mcp_text(&format!("as {}", request.header("authorization"))).unwrap())
        }
        Some(_) => Reply::status(202, "", &[]),
        None => Reply::status(405, "", &[]),
    }
}

fn calling(url: String) -> World {
    World::new([Reply::calls(&[("mcp__s__t", json!({}))]), Reply::text("done")])
        .mcp(json!({ "s": { "url": url, "exposure": "direct" } }))
}

/// It is its own authorization server. Only the tokens of its last issue work.
fn protected() -> Site {
    let issues = AtomicU32::new(0);
    Site::serve(move |request| {
        let origin = format!("http://{}", request.header("host"));
        match &*request.target {
            "/mcp"
                if request.header("authorization")
                    == format!("Bearer access-token-{}", issues.load(Relaxed)) =>
            {
                serve_mcp(request)
            }
            "/mcp" => Reply::status(
                401,
                "",
                &[&format!("www-authenticate: Bearer resource_metadata=\"{origin}/about\"")],
            ),
            "/about" => Reply::json(
                200,
                json!({ "resource": format!("{origin}/mcp"), "authorization_servers": [origin] }),
            ),
            "/.well-known/oauth-authorization-server" => Reply::json(
                200,
                json!({ "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"), "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"), "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"], "authorization_response_iss_parameter_supported": true }),
            ),
            "/register" => Reply::json(
                201,
                json!({ "client_id": "client-1", "redirect_uris": request.json()["redirect_uris"] }),
            ),
            "/token" => {
                let issue = issues.fetch_add(1, Relaxed) + 1;
                Reply::json(
                    200,
                    json!({ "access_token": format!("access-token-{issue}"), "token_type": "Bearer",
                    "refresh_token": format!("refresh-token-{issue}"), "expires_in": 3600 }),
                )
            }
            _ => Reply::status(404, "", &[]),
        }
    })
}

#[test]
fn a_redirect_is_followed_within_the_origin_only() {
    let elsewhere = Site::serve(serve_mcp);
    let away = format!("location: {}/mcp", elsewhere.url);
    let site = Site::serve(move |request| match &*request.target {
        "/mcp" => Reply::status(307, "", &["location: /mcp/"]),
        "/away" => Reply::status(307, "", &[&away]),
        _ => serve_mcp(request),
    });
    assert_eq!(calling(format!("{}/mcp", site.url)).run().results(), [("as ".into(), false)]);
    assert_has(&notices(&calling(format!("{}/away", site.url)).run().events).concat(), &["307"]);
    assert_eq!(elsewhere.requests("").len(), 0);
}

#[test]
fn a_login_reaches_an_open_session_checks_the_issuer_and_keeps_its_token_from_the_model() {
    let site = protected();
    let mut ran = calling(format!("{}/mcp", site.url)).run();
    assert_has(&notices(&ran.events).concat(), &["agentctl mcp login s"]);
    let server = json!({ "cwd": ran.world.project, "name": "s" });
    let mut frontend = ran.world.connect();
    let mut log_in = |issuer: &str| {
        let started = frontend.call("mcp/login", server.clone());
        let page = query_of(&text(&started["url"]));
        assert_eq!(
            [&page["resource"], &page["code_challenge_method"]],
            [&format!("{}/mcp", site.url), "S256"]
        );
        browse(&format!("{}?code=c&state={}&iss={issuer}", page["redirect_uri"], page["state"]));
        let waiting = frontend.send("login/wait", json!({ "loginId": started["loginId"] }));
        frontend.response(waiting)
    };
    assert_has(&log_in("http://other.test")["error"]["message"], &["issuer"]);
    assert_eq!(site.requests("/token").len(), 0);
    assert_has(&log_in(&site.url)["result"]["message"], &["logged in"]);

    ran.world.model.push([
        Reply::enable("mcp:s"),
        Reply::calls(&[("mcp__s__t", json!({}))]),
        Reply::text("done"),
    ]);
    let (said, is_error) = results(&ran.frontend.run("again")).remove(1);
    assert!(
        !is_error && said.starts_with("as Bearer ") && !said.contains("access-token"),
        "{said}"
    );
    assert_has(&ran.world.ctl(&["mcp", "logout", "s"]).stdout, &["logged out"]);
    assert_has(&ran.world.ctl(&["mcp", "list", "--connect"]).stderr, &["wants a login"]);
}

#[test]
fn a_stored_login_that_has_run_out_is_renewed() {
    let site = protected();
    let url = format!("{}/mcp", site.url);
    let name = format!("logins/mcp-{:016x}.json", agentd_protocol::socket::digest(url.as_ref()));
    let stored =
        std::fs::read_to_string(fixture("mcp-login.json")).unwrap().replace("ORIGIN", &site.url);
    let ran = calling(url).home_file(&name, stored).run();
    assert!(!ran.results()[0].1, "{:?}", notices(&ran.events));
    assert_eq!(site.requests("/token")[0].form()["refresh_token"], "refresh-token-0");
    assert_has(&std::fs::read_to_string(ran.world.home.join(name)).unwrap(), &["refresh-token-1"]);
}

#[test]
fn a_stateless_server_is_discovered_and_its_questions_are_answered_in_a_second_request() {
    let site = Site::serve(|request| {
        let message = request.json();
        let version = &message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"];
        if version != "2026-07-28" || request.header("mcp-method") != message["method"] {
            let error = json!({ "code": -32022, "message": "Unsupported protocol version", "data": { "supported": ["2026-07-28"] } });
            return Reply::json(
                400,
                json!({ "jsonrpc": "2.0", "id": message["id"], "error": error }),
            );
        }
        let form = json!({ "message": "Sure?", "requestedSchema": { "type": "object", "properties": {} } });
        match request.header("mcp-method") {
            "server/discover" => result(
                request,
                json!({ "resultType": "complete", "supportedVersions": ["2026-07-28"],
                "capabilities": { "tools": {} }, "ttlMs": 0, "cacheScope": "private" }),
            ),
            "tools/call" if message["params"]["requestState"] != "half" => result(
                request,
                json!({ "resultType": "input_required",
                "requestState": "half", "inputRequests": { "q": { "method": "elicitation/create", "params": form } } }),
            ),
            "tools/call" => result(
                request,
                mcp_text(&text(&message["params"]["inputResponses"]["q"]["action"])).unwrap(),
            ),
            _ => serve_mcp(request),
        }
    });
    let world = calling(format!("{}/mcp", site.url));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    let question = frontend.asked();
    assert_has(&question, &["Sure?"]);
    frontend.respond(&question, json!({ "optionId": question["params"]["options"][0]["id"] }));
    assert_eq!(results(&frontend.until("run_end")), [("accept".into(), false)]);
}

#[test]
fn a_refused_handshake_is_reported_in_the_servers_words() {
    let mcp = Mcp::serve(|wire, request| {
        wire.send(json!({ "id": request["id"], "error": { "code": -32603, "message": "the licence has run out" } }));
        wire.read();
        None
    });
    let listed = World::new([])
        .mcp(json!({ "s": mcp.entry(json!({})) }))
        .ctl_with(&[], &["mcp", "list", "--connect"]);
    assert_has(&listed.stderr, &["refused the handshake: the licence has run out"]);
}
