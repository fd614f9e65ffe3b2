//! Proxies and certificates, which are each session's own.

use std::{
    io::{Read, Write},
    net::TcpListener,
    sync::Arc,
};

use crate::support::*;

/// Answers every request over TLS, with a certificate of its own making. Returns that and its URL.
fn private_server() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let key = made.signing_key.serialize_der().try_into().unwrap();
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    );
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key);
    let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://localhost:{}/v1", listener.local_addr().unwrap().port());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = rustls::StreamOwned::new(
                rustls::ServerConnection::new(config.clone()).unwrap(),
                socket,
            );
            let body = "data: {\"choices\":[{\"delta\":{\"content\":\"secure\"},\"finish_reason\":\"stop\"}]}\n\n";
            let reply = format!(
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
            let _ = stream
                .read(&mut [0])
                .and_then(|_| stream.write_all(reply.as_bytes()))
                .and_then(|()| stream.read_to_end(&mut Vec::new()));
        }
    });
    (made.cert.pem(), url)
}

#[test]
fn a_server_is_trusted_only_by_a_session_that_has_its_certificate() {
    let (certificate, url) = private_server();
    let world = World::new([]).provider(json!({ "baseUrl": url })).file("ca.pem", certificate);
    let refused = world.ctl(&["run", "go"]);
    assert_has(&refused.stderr, &["certificate", "SSL_CERT_FILE"]);
    assert!(!refused.stderr.contains("retrying"));
    let with = |file: &str| {
        Process::spawn(
            world.agentctl(&["run", "go"]).env("SSL_CERT_FILE", world.project.join(file)),
        )
        .finish()
    };
    assert_eq!(with("ca.pem").stdout, "secure\n");
    assert_has(&with("none.pem").stderr, &["cannot read SSL_CERT_FILE"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_systems_certificates_still_hold_for_a_daemon_that_was_started_with_one_more() {
    let (certificate, url) = private_server();
    let (another, _) = private_server();
    let world = World::new([]).provider(json!({ "baseUrl": url }));
    let world = world.file("system/ca.pem", certificate).file("another.pem", another);
    let world = world
        .file("system/bad.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    let mut run = world.command("bwrap", &["--dev-bind", "/", "/", "--ro-bind", "system"]);
    run.args(["/etc/ssl/certs", env!("CARGO_BIN_EXE_agentctl"), "run", "--standalone", "go"]);
    run.env("SSL_CERT_FILE", world.project.join("another.pem"));
    assert_eq!(Process::spawn(&mut run).finish().stdout, "secure\n");
}

#[test]
fn the_sessions_proxy_is_used_but_not_for_loopback_or_an_excepted_host() {
    let (proxy, world) = (Model::serve(texts(&["a", "b"])), World::new(texts(&["c", "d"])));
    let address = proxy.url.replace("http://", "http://me:pw@").replace("/v1", "");
    let _daemon = world.serve();
    let run = |url: &str, variables: &[(&str, &str)]| {
        let mut command = world.agentctl(&["run", "--base-url", url, "--model", "m", "go"]);
        Process::spawn(command.envs(variables.iter().copied())).finish().stdout
    };
    // The same listener, by an address that is not the usual name of loopback.
    let elsewhere = world.model.url.replace("127.0.0.1", "[::ffff:127.0.0.1]");
    assert_eq!(run(&elsewhere, &[("HTTP_PROXY", &address)]), "a\n");
    assert!(
        proxy.request(0).target.starts_with("http://[")
            && proxy.request(0).headers["proxy-authorization"] == "Basic bWU6cHc="
    );
    assert_eq!(run(&world.model.url, &[("http_proxy", &address)]), "c\n");
    assert_eq!(run(&elsewhere, &[("ALL_PROXY", &address), ("NO_PROXY", "::ffff:7f00:1")]), "d\n");
    write(world.home.join("settings.json"), json!({ "httpProxy": address }).to_string());
    assert_eq!(run(&elsewhere, &[]), "b\n");
}
