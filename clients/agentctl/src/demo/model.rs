//! The demo's stand-in for a model: a chat-completions server on loopback that plays a script.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

const MAX_REQUEST_BYTES: u64 = 4 << 20;
/// Slow enough to see that the text is streamed.
const WORD_PAUSE: Duration = Duration::from_millis(15);

/// Serves until the process ends, and returns the base URL.
pub fn serve() -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/v1", listener.local_addr()?);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let _ = reply(stream);
        }
    });
    Ok(url)
}

/// What to say and call next, given the results so far. It claims nothing that they do not show.
fn script(results: &[&str]) -> (&'static str, Option<(&'static str, Value)>) {
    let test = ("bash", json!({ "command": "bash test.sh" }));
    let edits = json!([{ "oldText": "$1 - $2", "newText": "$1 - $1 * $2 / 100" }]);
    match results {
        [] => ("First I will run the test to see how it fails.", Some(test)),
        [_] => (
            "The price is too high. Let me read the code.",
            Some(("read", json!({ "path": "price.sh" }))),
        ),
        [_, _] => (
            "It subtracts the percentage as if it were cents.",
            Some(("edit", json!({ "path": "price.sh", "edits": edits }))),
        ),
        [_, _, edit] if edit.contains("denied") => {
            ("The edit was denied, so the test still fails.", None)
        }
        [_, _, _] => ("Now the test again.", Some(test)),
        [.., test] if test.contains("ok: ") => (
            "Fixed: `discounted` now takes off a percentage of the price, and the test passes.",
            None,
        ),
        _ => ("The test still fails.", None),
    }
}

fn reply(mut stream: TcpStream) -> io::Result<()> {
    stream.set_read_timeout(Some(Duration::from_secs(5)))?;
    let mut reader = BufReader::new((&stream).take(MAX_REQUEST_BYTES));
    reader.by_ref().lines().map_while(Result::ok).find(String::is_empty);
    let request: Option<Value> =
        serde_json::Deserializer::from_reader(reader).into_iter().next().transpose()?;
    let request = request.unwrap_or_default();
    let messages = request["messages"].as_array().into_iter().flatten();
    let results: Vec<_> =
        messages.filter(|m| m["role"] == "tool").filter_map(|m| m["content"].as_str()).collect();
    let (text, call) = script(&results);

    stream.write_all(
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n",
    )?;
    let mut send = |choice: Value| {
        stream.write_all(format!("data: {}\n\n", json!({ "choices": [choice] })).as_bytes())
    };
    for word in text.split_inclusive(' ') {
        send(json!({ "delta": { "content": word } }))?;
        thread::sleep(WORD_PAUSE);
    }
    let calls = call.map(|(name, arguments)| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        json!([{ "index": 0, "id": format!("call_{}", results.len()), "function": function }])
    });
    send(json!({ "delta": { "tool_calls": calls }, "finish_reason": "stop" }))
}
