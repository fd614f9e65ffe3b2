//! An MCP server that a test scripts. The daemon starts a shell that relays its pipes to a port here.

use std::{
    io::{BufRead, BufReader, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use super::{Value, World, json};

pub struct Mcp {
    /// Shell commands that become the server.
    pub relay: String,
    received: Arc<Mutex<Vec<Value>>>,
}

pub struct Wire(BufReader<TcpStream>);

impl Mcp {
    /// `answer` gives the result of a request. With `None`, the usual one is sent if there is one.
    pub fn serve(
        answer: impl Fn(&mut Wire, &Value) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
        let relay = format!(
            "exec 3<>/dev/tcp/127.0.0.1/{}; cat <&0 >&3 & exec cat <&3",
            listener.local_addr().unwrap().port()
        );
        let mcp = Self { relay, received: Arc::default() };
        let received = mcp.received.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (mut wire, answer, received) =
                    (Wire(BufReader::new(stream)), answer.clone(), received.clone());
                thread::spawn(move || {
                    while let Some(request) = wire.read() {
                        received.lock().unwrap().push(request.clone());
                        let result = request
                            .get("id")
                            .and_then(|_| answer(&mut wire, &request).or(usual(&request)));
                        result.into_iter().for_each(|result| {
                            wire.send(json!({ "id": request["id"], "result": result }))
                        });
                    }
                });
            }
        });
        mcp
    }

    /// One with these tools, whose calls `call` answers.
    pub fn with(
        tools: &[&str],
        call: impl Fn(&mut Wire, &Value) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        Self::listing(mcp_tools(tools), call)
    }

    /// Its tools, which have schemas of their own, return their arguments.
    pub fn mirroring(tools: Value) -> Self {
        Self::listing(json!({ "tools": tools }), |_, request| {
            mcp_text(&request["params"]["arguments"].to_string())
        })
    }

    fn listing(
        listed: Value,
        call: impl Fn(&mut Wire, &Value) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        Self::serve(move |wire, request| match request["method"].as_str()? {
            "tools/list" => Some(listed.clone()),
            "tools/call" => call(wire, request),
            _ => None,
        })
    }

    /// Each tool returns its own name.
    pub fn echoing(tools: &[&str]) -> Self {
        Self::with(tools, |_, request| mcp_text(request["params"]["name"].as_str()?))
    }

    pub fn entry(&self, mut fields: Value) -> Value {
        let before = fields.as_object_mut().unwrap().remove("before").unwrap_or("".into());
        fields["command"] = "bash".into();
        fields["args"] = json!(["-c", format!("{}\n{}", before.as_str().unwrap(), self.relay)]);
        fields
    }

    pub fn count(&self, method: &str) -> usize {
        self.received.lock().unwrap().iter().filter(|message| message["method"] == method).count()
    }
}

impl Wire {
    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let _ = writeln!(self.0.get_mut(), "{message}");
    }

    pub fn read(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    pub fn die(&mut self) {
        let _ = self.0.get_ref().shutdown(Shutdown::Both);
    }
}

impl World {
    pub fn mcp(self, servers: Value) -> Self {
        self.home_file("mcp.json", json!({ "mcpServers": servers }).to_string())
    }
}

pub fn mcp_tools(names: &[impl AsRef<str>]) -> Value {
    let schema = json!({ "type": "object", "properties": { "z": { "type": "string" }, "a": { "type": "string" } } });
    json!({ "tools": names.iter().map(|name| json!({ "name": name.as_ref(), "inputSchema": schema })).collect::<Value>() })
}

pub fn mcp_text(text: &str) -> Option<Value> {
    Some(json!({ "content": [{ "type": "text", "text": text }] }))
}

pub fn mcp_greeting(capabilities: Value) -> Value {
    json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": { "name": "mock", "version": "1" } })
}

fn usual(request: &Value) -> Option<Value> {
    (request["method"] == "initialize")
        .then(|| mcp_greeting(json!({ "tools": { "listChanged": true } })))
}
