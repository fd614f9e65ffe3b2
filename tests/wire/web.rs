//! The web UI's listener, and what it added to the protocol. `tests/interop/web` has the page.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use tokio_tungstenite::tungstenite::{self, WebSocket};

use crate::support::*;

struct Link {
    address: String,
    token: String,
}

impl Link {
    fn of(printed: &str) -> Self {
        let (address, token) =
            printed.trim().strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { address: address.into(), token: token.into() }
    }

    fn start(world: &World, flags: &[&str]) -> Self {
        Self::of(&world.ctl(&[&["web", "0"], flags].concat()).stdout)
    }

    /// The response's head, for a request that asks for a WebSocket.
    fn head(&self, target: &str, headers: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
        write!(stream, "GET {target} HTTP/1.1\r\n{headers}\r\n{upgrade}\r\n\r\n").unwrap();
        let (mut head, mut byte) = (String::new(), [0]);
        while !head.ends_with("\r\n\r\n") {
            stream.read_exact(&mut byte).unwrap();
            head.push(byte[0].into());
        }
        head
    }

    fn socket(&self) -> WebSocket<TcpStream> {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        tungstenite::client(format!("ws://{}/rpc?token={}", self.address, self.token), stream)
            .unwrap()
            .0
    }
}

fn call(socket: &mut WebSocket<TcpStream>, method: &str, params: Value) -> Value {
    socket
        .send(
            json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
                .to_string()
                .into(),
        )
        .unwrap();
    serde_json::from_slice::<Value>(&socket.read().unwrap().into_data()).unwrap()["result"].take()
}

#[test]
fn every_request_needs_the_token_a_known_host_and_no_foreign_origin() {
    let world = World::new([]);
    let link = Link::start(&world, &["--host", "box.example"]);
    let (own, good) = (format!("Host: {}", link.address), format!("?token={}", link.token));
    let cases = [
        ("", own.clone(), 401),
        ("?token=", own.clone(), 401),
        (&good[..good.len() - 1], own.clone(), 401),
        (&good, format!("{own}\r\nOrigin: https://elsewhere.example"), 403),
        (&good, format!("{own}\r\nOrigin: http://127.0.0.1:1"), 403),
        (&good, format!("{own}\r\nOrigin: null"), 403),
        (&good, "Host: rebound.example\r\nOrigin: http://rebound.example".into(), 403),
        (&good, "Host: localhost.rebound.example".into(), 403),
        (&good, "Accept: */*".into(), 403),
        (&good, format!("{own}\r\nOrigin: http://{}", link.address), 0),
        (&good, "Host: localhost:9000\r\nOrigin: http://localhost:9000".into(), 0),
        (&good, "Host: [::1]:9000".into(), 0),
        (&good, "Host: box.example\r\nOrigin: https://box.example".into(), 0),
        ("", format!("{own}\r\nAuthorization: Bearer {}", link.token), 0),
    ];
    for (query, headers, refusal) in cases {
        for (path, success) in [("/", 200), ("/app.js", 200), ("/rpc", 101)] {
            let head = link.head(&format!("{path}{query}"), &headers);
            assert_eq!(
                head[9..12],
                if refusal == 0 { success } else { refusal }.to_string(),
                "{path}{query} {headers}"
            );
            assert_has(&head, &["default-src 'none'", "frame-ancestors 'none'", "no-referrer"]);
        }
    }
    assert!(!world.ctl(&["daemon", "logs"]).stdout.contains(&link.token));
}

#[test]
fn a_browsers_session_gets_the_folder_and_environment_of_whoever_asked_for_the_link() {
    let world = World::new([Reply::bash("echo $FLAVOUR"), Reply::text("done")]);
    let _daemon = world.serve();
    let link = Link::of(
        &Process::spawn(world.agentctl(&["web", "0"]).env("FLAVOUR", "mint")).finish().stdout,
    );
    let mut socket = link.socket();
    let session = call(&mut socket, "session/create", json!({ "cwd": "." }));
    assert_eq!(session["cwd"], json!(world.project));
    let mut frontend = world.connect();
    frontend.attach(&text(&session["sessionId"]), json!({}));
    call(&mut socket, "session/prompt", json!({ "sessionId": frontend.id, "text": "go" }));
    assert_eq!(results(&frontend.until("run_end"))[0].0, "mint\n");
}

#[test]
fn the_link_stays_until_it_is_stopped_which_closes_its_sockets_and_frees_the_port() {
    let world = World::new([]);
    let link = Link::start(&world, &[]);
    assert!(link.address.starts_with("127.0.0.1:"));
    assert_eq!(Link::of(&world.ctl(&["web"]).stdout).token, link.token);
    assert_has(&world.ctl(&["web", "1"]).stderr, &["on already", "--stop"]);
    assert_has(&world.ctl(&["web", "somewhere"]).stderr, &["is no address"]);
    let mut socket = link.socket();
    world.ctl(&["web", "--stop"]);
    assert!(socket.read().is_ok_and(|message| message.is_close()));
    let next = Link::of(&world.ctl(&["web", &link.address]).stdout);
    assert!(
        link.head(&format!("/?token={}", link.token), "Host: localhost")
            .starts_with("HTTP/1.1 401")
    );
    assert_eq!(call(&mut next.socket(), "initialize", json!({}))["protocolVersion"], 1);
}

#[test]
fn idle_connections_lock_nobody_out_and_do_not_hold_up_a_shutdown() {
    let world = World::new([]);
    let daemon = world.serve_as(&mut world.agentd(&["serve", "--web", "localhost:0"]));
    let link = Link::of(&world.ctl(&["web"]).stdout);
    let mut first = link.socket();
    let _idle: Vec<_> = (0..200).map(|_| TcpStream::connect(&link.address).unwrap()).collect();
    for socket in [&mut link.socket(), &mut first] {
        assert_eq!(call(socket, "initialize", json!({}))["protocolVersion"], 1);
    }
    daemon.signal(Signal::TERM);
    let finished = daemon.finish();
    assert_eq!((finished.code, Link::of(&finished.stdout).token), (Some(0), link.token.clone()));
    assert!(!finished.stderr.contains(&link.token));
}

#[test]
fn paths_are_completed_by_name_then_by_letters_and_ignored_ones_are_not() {
    let files = [
        "src/cart.rs",
        "src/shop/uncart.rs",
        "docs/c-a-r-t.md",
        "target/cart.o",
        ".git/cart",
        "../beside/x",
    ];
    let world = files
        .iter()
        .fold(World::new([]), |world, name| world.file(name, ""))
        .file(".gitignore", "target\n");
    let _daemon = world.serve();
    let mut frontend = world.session();
    let mut complete = |query: &str, folders| {
        frontend.call("files/complete", json!({ "query": query, "folders": folders }))["paths"]
            .take()
    };
    assert_eq!(
        complete("Cart", false),
        json!(["src/cart.rs", "src/shop/uncart.rs", "docs/c-a-r-t.md"])
    );
    assert_eq!(complete("", false), json!(["docs/", "src/", ".gitignore"]));
    assert_eq!(complete("src/", false), json!(["src/cart.rs", "src/shop/"]));
    assert_eq!(complete("shop/un", false), json!(["src/shop/uncart.rs"]));
    assert_eq!(complete("~/bes", true), json!(["~/beside/"]));
    assert_eq!(complete("../nowhere/", false), json!([]));
}
