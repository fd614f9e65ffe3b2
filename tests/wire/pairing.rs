//! Pairing devices with the web UI. `tests/interop/web` has the page's part.

use std::{
    fs,
    io::{self, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
};

use tokio_tungstenite::tungstenite::{self, ClientRequestBuilder, WebSocket};

use crate::support::{files::json_of, *};

/// That of the device in `devices-v1.json`.
const STORED_CREDENTIAL: &str =
    "agentd-device-b390ce37b2a04b919603d9e5bf7f1d16d7b21a18fae740a3af3db4fc893ff653";

/// Switches the web UI on, and returns its address.
fn listen(world: &World, flags: &[&str]) -> String {
    let link = world.ctl(&[&["web"], flags].concat());
    link.stdout.split('/').nth(2).unwrap_or_else(|| panic!("{link:?}")).into()
}

fn new_code(world: &World) -> String {
    text(&json_of(world, &["web", "pair"])["code"])
}

/// The status and the body. `line` is the method and the path.
fn request(address: &str, line: &str, headers: &str, body: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(address).unwrap();
    let length = body.len();
    let head = format!("Host: {address}\r\nConnection: close\r\nContent-Length: {length}");
    stream
        .write_all(format!("{line} HTTP/1.1\r\n{headers}{head}\r\n\r\n{body}").as_bytes())
        .unwrap();
    let response = io::read_to_string(stream).unwrap();
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
}

/// The credential, or the status of the refusal.
fn redeem(address: &str, code: &str, name: &str) -> Result<String, u16> {
    let asking = json!({ "code": code, "name": name }).to_string();
    match request(address, "POST /app/device", "", &asking) {
        (200, body) => Ok(text(&serde_json::from_str::<Value>(&body).unwrap()["credential"])),
        (status, _) => Err(status),
    }
}

/// A socket that has answered a request, or `None` if it was turned away.
fn connect(address: &str, credential: &str) -> Option<WebSocket<TcpStream>> {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let request = ClientRequestBuilder::new(format!("ws://{address}/rpc").parse().unwrap());
    let request = request.with_sub_protocol("agentd").with_sub_protocol(credential);
    let (mut socket, _) = tungstenite::client(request, stream).ok()?;
    assert!(status(&mut socket)["pid"].is_number());
    Some(socket)
}

fn status(socket: &mut WebSocket<TcpStream>) -> Value {
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "daemon/status", "params": {} });
    socket.send(request.to_string().into()).unwrap();
    serde_json::from_slice::<Value>(&socket.read().unwrap().into_data()).unwrap()["result"].take()
}

#[test]
fn a_code_pairs_once_and_revoking_cuts_off_that_device_alone() {
    let world = World::new([]);
    let address = listen(&world, &["0"]);
    let code = new_code(&world);
    assert_eq!(redeem(&address, "0000-0000-0000-0000", "guess"), Err(401));
    let typed = code.to_lowercase().replace('-', " ");
    let phone = redeem(&address, &typed, "my\n\x1b phone").unwrap();
    assert_eq!(redeem(&address, &code, "again"), Err(401));
    let tablet = redeem(&address, &new_code(&world), "tablet").unwrap();

    let listed = json_of(&world, &["web", "devices"]);
    assert_eq!([&listed[0]["name"], &listed[1]["name"]], ["my phone", "tablet"]);
    let file = world.home.join("devices.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let kept = fs::read_to_string(file).unwrap() + &world.ctl(&["daemon", "logs"]).stdout;
    assert!(!kept.contains(&phone[20..]) && !kept.contains(&code));

    let mut on_phone = connect(&address, &phone).unwrap();
    let mut on_tablet = connect(&address, &tablet).unwrap();
    let unused = new_code(&world);
    assert_has(&world.ctl(&["web", "revoke", "watch"]).stderr, &["no paired device", "devices"]);
    assert_has(&world.ctl(&["web", "revoke", "my phone"]).stdout, &["revoked", "my phone"]);
    assert!(on_phone.read().is_ok_and(|message| message.is_close()));
    assert!(connect(&address, &phone).is_none());
    assert_eq!(redeem(&address, &unused, "back"), Err(401));
    assert!(status(&mut on_tablet).is_object());

    assert_eq!(json_of(&world, &["web", "revoke", "--all"]), json!([listed[1]]));
    world.ctl(&["daemon", "stop"]);
    world.ctl(&["daemon", "start"]);
    assert!(TcpStream::connect(&address).is_err(), "it listens with no device paired");
}

#[test]
fn the_app_has_no_token_in_it_and_a_device_cannot_fetch_the_page_that_has() {
    let world = World::new([]);
    let address = listen(&world, &["0"]);
    let (status, page) = request(&address, "GET /app/", "", "");
    assert_eq!((status, page.contains("token")), (200, false));
    let foreign = "Origin: https://elsewhere.example\r\n";
    let code = new_code(&world);
    let asking = json!({ "code": code }).to_string();
    assert_eq!(request(&address, "POST /app/device", foreign, &asking).0, 403);
    assert_eq!(request(&address, "POST /app/device", "", "code").0, 400);

    let credential = redeem(&address, &code, "").unwrap();
    let bearer = format!("Authorization: Bearer {credential}\r\n");
    assert_eq!(request(&address, "GET /app/device", &bearer, "").0, 200);
    assert_eq!(request(&address, "GET /app/device", "", "").0, 401);
    assert_eq!(request(&address, "GET /", &bearer, "").0, 401);
}

#[test]
fn the_next_daemon_listens_for_a_paired_device_unless_the_web_ui_was_stopped() {
    let world = World::new([]);
    let address = listen(&world, &["0", "--host", "box.example"]);
    let phone = redeem(&address, &new_code(&world), "phone").unwrap();
    world.ctl(&["daemon", "stop"]);
    world.ctl(&["daemon", "start"]);
    assert_eq!(status(&mut connect(&address, &phone).unwrap())["cwd"], json!(world.project));

    world.ctl(&["daemon", "stop"]);
    world.ctl(&["web", "--stop"]);
    world.ctl(&["daemon", "stop"]);
    world.ctl(&["daemon", "start"]);
    assert!(TcpStream::connect(&address).is_err());
    assert_eq!(listen(&world, &[]), address);
    assert!(connect(&address, &phone).is_some());
    assert_has(&json_of(&world, &["web", "pair"])["url"], &["https://box.example/app/#pair="]);
}

#[test]
fn a_file_of_version_1_still_admits_its_device_and_a_broken_one_admits_none() {
    let stored = fs::read_to_string(fixture("devices-v1.json")).unwrap().replace(":7433", ":0");
    let world = World::new([]).home_file("devices.json", &stored);
    let address = listen(&world, &[]);
    assert!(connect(&address, STORED_CREDENTIAL).is_some());

    write(world.home.join("devices.json"), stored.replace("\"version\": 1", "\"version\": 2"));
    assert!(connect(&address, STORED_CREDENTIAL).is_none());
    assert_has(&world.ctl(&["web", "devices"]).stderr, &["devices.json", "newer", "delete it"]);
}

#[test]
fn the_qr_code_is_shown_on_a_terminal_and_for_an_address_that_a_phone_can_reach() {
    let world = World::new([]);
    let shown = |arguments: &[&str]| {
        let (process, _terminal) = on_terminal(world.agentctl(arguments));
        process.wait_for("?token=");
        process.printed()
    };
    let local = shown(&["web", "0"]);
    assert_has(&local, &["a phone cannot reach", "--host NAME"]);
    assert!(!local.contains('█'));
    world.ctl(&["web", "--stop"]);
    assert_has(&world.ctl(&["web", "0", "--host", "a/b"]).stderr, &["is no host"]);

    let proxied = shown(&["web", "0", "--host", "https://box.example:8443"]);
    assert_has(&proxied, &["█", "https://box.example:8443/app/ ", "10 minutes"]);
    let piped = world.ctl(&["web"]);
    assert_eq!((piped.stdout.lines().count(), &*piped.stderr), (1, ""));
}

#[test]
fn the_model_can_neither_read_nor_write_the_devices() {
    for sandbox in ["workspace", "off"] {
        let stored = fs::read_to_string(fixture("devices-v1.json")).unwrap();
        let world = World::new([]).home_file("devices.json", &stored);
        let path = world.home.join("devices.json");
        let command = format!("cat {0}; echo {{}} > {0}", path.display());
        let calls = [
            ("read", json!({ "path": path })),
            ("write", json!({ "path": path, "content": "{}" })),
            ("bash", json!({ "command": command })),
        ];
        world.model.push([Reply::calls(&calls), Reply::text("done")]);
        world.ctl_with(&[], &["run", "--sandbox", sandbox, "go"]);
        assert!(!world.model.request(1).body.contains("iPhone"), "{sandbox}");
        assert_eq!(fs::read_to_string(path).unwrap(), stored, "{sandbox}");
    }
}

#[test]
fn a_restart_keeps_open_pages_the_link_and_unused_codes_and_a_device_can_still_be_revoked() {
    let world = World::new([]);
    let link = world.ctl(&["web", "0"]).stdout;
    let address = listen(&world, &[]);
    let phone = redeem(&address, &new_code(&world), "phone").unwrap();
    let mut between_frames = connect(&address, &phone).unwrap();
    let mut in_a_frame = connect(&address, &phone).unwrap();
    in_a_frame.get_mut().write_all(&[0x81, 0x85, 0, 0]).unwrap();
    let unused = new_code(&world);
    for _ in 0..2 {
        assert_eq!(world.ctl(&["daemon", "restart"]).code, Some(0));
        assert!(status(&mut between_frames)["pid"].is_number());
    }
    assert!(in_a_frame.read().is_err());
    assert_eq!(world.ctl(&["web"]).stdout, link);
    assert!(redeem(&address, &unused, "tablet").is_ok());
    world.ctl(&["web", "revoke", "phone"]);
    assert!(between_frames.read().is_ok_and(|message| message.is_close()));
}
