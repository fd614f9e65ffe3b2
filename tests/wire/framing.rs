//! JSON-RPC itself: lines, ids, batches, errors, and the schemas that describe it all.

use std::{fs, path::Path};

use crate::support::*;

fn request(id: Value, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn status(id: Value) -> Value {
    request(id, "daemon/status", json!({}))
}

#[test]
fn only_a_line_feed_ends_a_message() {
    let world = World::new([Reply::text("a\u{2028}b\u{2029}…")]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.write(format!("\u{feff}{}\r\n\r\n\n{}\n", status(json!("a")), status(json!("b"))));
    assert_eq!([frontend.message()["id"].take(), frontend.message()["id"].take()], ["a", "b"]);

    let prompt = request(
        json!("p"),
        "session/prompt",
        json!({ "sessionId": frontend.id, "text": "x\u{2028}y LONE \\ud83d 😀" }),
    );
    frontend.write(
        prompt.to_string().replace("LONE", "\\ud83d").replace('😀', "\\ud83d\\ude00") + "\n",
    );
    let mut output = String::new();
    while !output.contains("run_end") {
        output += &frontend.line();
    }
    assert!(output.contains(r"a\u2028b\u2029…") && !output.contains(['\u{2028}', '\u{2029}']));
    assert_eq!(world.model.transcript(0), ["user: x\u{2028}y \u{fffd} \\ud83d 😀"]);
}

#[test]
fn a_long_line_in_pieces_is_served_and_one_past_the_limit_is_refused() {
    let world = World::new([]);
    let _daemon = world.serve();
    let mut frontend = world.connect();
    for (megabytes, id, code) in [(20, json!(1), Value::Null), (33, Value::Null, json!(-32007))] {
        let line = format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"initialize","params":{{"x":"{}"}}}}"#,
            "x".repeat(megabytes << 20)
        );
        (line + "\n").as_bytes().chunks(4096).for_each(|piece| frontend.write(piece));
        let reply = frontend.message();
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &code));
    }
    frontend.write(format!("{}\n", status(json!("after"))));
    assert_eq!(frontend.message()["id"], "after");
}

#[test]
fn errors_are_typed_and_stdout_carries_protocol_lines_only() {
    let world = World::new([
        Reply::bash("echo noise; echo noise >&2; (sleep 0.3; echo late) &"),
        Reply::text("done"),
    ]);
    let (mut frontend, daemon) =
        world.stdio(world.agentd(&["stdio", "--standalone"]).env("AGENTD_LOG", "trace"));
    frontend.create(json!({ "cwd": world.project }));
    frontend.run("go");
    for (line, id, code) in [
        ("{oops".into(), json!(null), -32700),
        ("[".repeat(100_000), json!(null), -32700),
        (request(json!("7"), "nope", json!({})).to_string(), json!("7"), -32601),
        ("[]".into(), json!(null), -32600),
        ("17".into(), json!(null), -32600),
        (r#"{"id":1,"method":"initialize"}"#.into(), json!(1), -32600),
        (r#"{"jsonrpc":"2.0","id":2,"method":3}"#.into(), json!(2), -32600),
        (request(json!({}), "initialize", json!({})).to_string(), json!(null), -32600),
        (request(json!(3), "session/create", json!({ "cwd": 4 })).to_string(), json!(3), -32602),
        (request(json!(4), "session/create", json!(["/"])).to_string(), json!(4), -32602),
        (
            request(json!(5), "session/create", json!({ "cwd": "here" })).to_string(),
            json!(5),
            -32602,
        ),
        (
            request(json!(6), "session/abort", json!({ "sessionId": "x" })).to_string(),
            json!(6),
            -32001,
        ),
        (
            request(json!(8), "initialize", json!({ "protocolVersion": 9 })).to_string(),
            json!(8),
            -32008,
        ),
    ] {
        frontend.write(line.clone() + "\n");
        let reply = frontend.message();
        assert_eq!(
            (reply.get("id"), &reply["error"]["code"]),
            (Some(&id), &json!(code)),
            "{line:.80}"
        );
    }
    frontend.write(b"\"\xff\"\n");
    assert_eq!(frontend.message()["error"]["data"]["kind"], "parse");
    assert_eq!(frontend.call("initialize", json!({}))["protocolVersion"], 1);
    frontend.end_input();
    assert_eq!(frontend.line(), "");
    assert_has(&daemon.finish().stderr, &["run started"]);
}

#[test]
fn every_legal_id_comes_back_as_it_was_sent() {
    let world = World::new([]);
    let _daemon = world.serve();
    let mut frontend = world.connect();
    for id in ["-1", "1.50", "123456789012345678901234567890", "null", "\"\""] {
        frontend.write(format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"initialize\"}}\n"));
        assert_has(&frontend.line(), &[&format!("\"id\":{id},\"result\"")]);
    }
}

#[test]
fn a_batch_gets_one_list_ahead_of_its_events_and_notifications_get_nothing() {
    let world = World::new([Reply::text("done")]);
    let _daemon = world.serve();
    let mut frontend = world.connect();
    let id = frontend.call("session/create", json!({ "cwd": world.project }))["sessionId"].take();
    let notification = json!({ "jsonrpc": "2.0", "method": "nope" });
    let batch = json!([
        request(json!("a"), "session/attach", json!({ "sessionId": id })),
        notification,
        request(json!("b"), "session/prompt", json!({ "sessionId": id, "text": "go" })),
        1,
    ]);
    frontend.write(format!("{notification}\n[{notification}]\n{batch}\n"));
    let replies = frontend.message();
    assert_eq!(
        replies.as_array().unwrap().iter().map(|r| r["id"].clone()).collect::<Value>(),
        json!(["a", "b", null])
    );
    assert_eq!(frontend.message()["params"]["event"]["type"], "run_start");

    frontend.write(format!("{}\n", Value::from(vec![status(json!(1)); 257])));
    assert_has(
        &frontend.take(|message| message["error"].is_object())["error"]["message"],
        &["at most 256"],
    );
}

#[test]
fn replies_are_not_lost_at_the_end_of_input() {
    let world = World::new([]);
    for arguments in [&["stdio"][..], &["stdio", "--standalone"]] {
        let mut daemon =
            Process::spawn(world.agentd(arguments).stdin(std::process::Stdio::piped()));
        let list = request(json!("last"), "session/list", json!({}));
        daemon.feed(
            (0..50).map(|n| format!("{}\n", status(json!(n)))).collect::<String>()
                + &list.to_string(),
        );
        let Finished { code, stdout, .. } = daemon.finish();
        let ids =
            stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["id"].take());
        assert_eq!(
            ids.collect::<Vec<_>>(),
            (0..50).map(Value::from).chain([json!("last")]).collect::<Vec<_>>()
        );
        assert_eq!(code, Some(0));
    }
}

#[test]
fn the_published_schemas_are_current_and_every_listed_method_is_served() {
    let world = World::new([]);
    let _daemon = world.serve();
    let mut frontend = world.connect();
    let discovered = frontend.call("rpc.discover", json!({}));
    let protocol = ("protocol", agentd_protocol::schema::json_schema());
    let schemas = agentd_server::schemas().into_iter().chain([protocol]);
    let schemas = schemas.map(|(name, schema)| (format!("{name}.schema.json"), schema));
    let openrpc = Value::from(agentd_protocol::schema::openrpc());
    for (name, current) in schemas.chain([("openrpc.json".into(), openrpc.clone())]) {
        let (path, current) = (
            Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas").join(name),
            format!("{current:#}\n"),
        );
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            write(path.clone(), &current);
        }
        assert!(
            fs::read_to_string(path).unwrap() == current,
            "run: UPDATE_SCHEMAS=1 cargo test schemas"
        );
    }
    // After an update, the daemon has the new file only once it is built again.
    if std::env::var_os("UPDATE_SCHEMAS").is_none() {
        assert!(discovered == openrpc, "rpc.discover differs from schemas/openrpc.json");
    }
    for method in discovered["methods"].as_array().unwrap() {
        // A list for params is refused before the handler runs, so nothing is carried out.
        let id = frontend.send(&text(&method["name"]), json!([0]));
        let expected = if method["x-servedBy"] == "daemon" { -32602 } else { -32601 };
        assert_eq!(frontend.response(id)["error"]["code"], expected, "{}", method["name"]);
    }
}

#[test]
fn a_param_in_snake_case_is_refused_and_another_unknown_one_is_passed_over() {
    let world = World::new([]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    let (_, problem) = frontend.refused("session/prompt", json!({ "text": "go", "max_cost": 1 }));
    assert_has(&problem, &["camelCase", "max_cost"]);
    assert!(
        frontend.call("daemon/status", json!({ "fromLater": 1, "_meta": {} }))["sessions"]
            .is_array()
    );
}
