//! A frontend in raw JSON, which shares no code with the client library.

use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    path::PathBuf,
};

use super::{PATIENCE, Value, json};

pub struct Frontend {
    stream: BufReader<UnixStream>,
    /// Read while waiting for something else.
    unread: VecDeque<Value>,
    last_id: u64,
    pub id: String,
    pub path: PathBuf,
    /// The number of the last event taken.
    pub seq: u64,
}

impl Frontend {
    pub fn new(stream: UnixStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let stream = BufReader::new(stream);
        Self { stream, unread: VecDeque::new(), last_id: 0, id: "".into(), path: "".into(), seq: 0 }
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.stream.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub fn end_input(&mut self) {
        self.stream.get_ref().shutdown(Shutdown::Write).unwrap();
    }

    /// Empty once the daemon has closed the connection.
    #[track_caller]
    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.stream.read_line(&mut line).expect("the daemon sends a line");
        line
    }

    /// The first message that `wanted` accepts. Those before it stay unread.
    #[track_caller]
    pub fn take(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(at) = self.unread.iter().position(&wanted) {
            return self.unread.remove(at).unwrap();
        }
        loop {
            let message = serde_json::from_str(&self.line()).expect("the line is JSON");
            if wanted(&message) {
                return message;
            }
            self.unread.push_back(message);
        }
    }

    #[track_caller]
    pub fn message(&mut self) -> Value {
        self.take(|_| true)
    }

    /// Sends a request about this frontend's session, and returns its id.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if params.get("sessionId").or(params.get("session")).is_none() && !self.id.is_empty() {
            params["sessionId"] = self.id.as_str().into();
        }
        self.last_id += 1;
        let request =
            json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params });
        self.write(format!("{request}\n"));
        self.last_id
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.take(|message| message["id"] == id && message["method"].is_null())
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let mut response = self.response(id);
        assert_eq!(response["error"], Value::Null, "{method} failed");
        response["result"].take()
    }

    /// The kind and message of the error that the request must get.
    #[track_caller]
    pub fn refused(&mut self, method: &str, params: Value) -> (String, String) {
        let id = self.send(method, params);
        let response = self.response(id);
        assert!(response["error"].is_object(), "{method} succeeded: {response}");
        (text(&response["error"]["data"]["kind"]), text(&response["error"]["message"]))
    }

    pub fn create(&mut self, params: Value) -> Value {
        let id = text(&self.call("session/create", params)["sessionId"]);
        self.attach(&id, json!({}))
    }

    #[track_caller]
    pub fn open(&mut self, session: impl Into<Value>) -> Value {
        let id =
            text(&self.call("session/open", json!({ "session": session.into() }))["sessionId"]);
        self.attach(&id, json!({}))
    }

    #[track_caller]
    pub fn attach(&mut self, id: &str, mut params: Value) -> Value {
        self.id = id.into();
        params.as_object_mut().unwrap().entry("dialogs").or_insert(true.into());
        let snapshot = self.call("session/attach", params);
        (self.seq, self.path) = (
            snapshot["seq"].as_u64().unwrap(),
            snapshot["path"].as_str().unwrap_or_default().into(),
        );
        snapshot
    }

    #[track_caller]
    pub fn prompt(&mut self, text: &str) -> Value {
        self.call("session/prompt", json!({ "text": text }))
    }

    /// The next event. Every test thereby checks that numbers have no gap and no repeat.
    #[track_caller]
    pub fn event(&mut self) -> Value {
        let id = self.id.clone();
        let mut params = self
            .take(|m| m["method"] == "session/event" && m["params"]["sessionId"] == id)["params"]
            .take();
        assert_eq!(*params.get("firstSeq").unwrap_or(&params["seq"]), self.seq + 1, "{params}");
        self.seq = params["seq"].as_u64().unwrap();
        params["event"].take()
    }

    /// The events up to and including the next one of this type.
    #[track_caller]
    pub fn until(&mut self, kind: &str) -> Vec<Value> {
        let mut events = vec![self.event()];
        while events.last().unwrap()["type"] != kind {
            assert_ne!(events.last().unwrap()["type"], "run_end", "no {kind} in {events:?}");
            events.push(self.event());
        }
        events
    }

    #[track_caller]
    pub fn next(&mut self, kind: &str) -> Value {
        self.until(kind).pop().unwrap()
    }

    #[track_caller]
    pub fn run(&mut self, text: &str) -> Vec<Value> {
        self.prompt(text);
        self.until("run_end")
    }

    /// Calls a method that is no run, and returns its result with the events that it caused.
    #[track_caller]
    pub fn operate(&mut self, method: &str, params: Value) -> (Value, Vec<Value>) {
        let result = self.call(method, params);
        self.call("session/notify", json!({ "message": "so far" }));
        let mut events = vec![self.event()];
        while events.last().unwrap()["message"] != "so far" {
            events.push(self.event());
        }
        events.pop();
        (result, events)
    }

    /// The id of the latest message that starts with this text.
    #[track_caller]
    pub fn entry(&self, said: &str) -> String {
        let has = |entry: &&Value| {
            entry["message"]["role"] != "system"
                && entry["message"]["content"].to_string().contains(&format!("\"{said}"))
        };
        text(&super::stored(&self.path).iter().rfind(has).expect("an entry says that")["id"])
    }

    /// The next `dialog/ask` request.
    #[track_caller]
    pub fn asked(&mut self) -> Value {
        self.take(|message| message["method"] == "dialog/ask")
    }

    /// Answers the next dialog with this option, and returns the dialog.
    #[track_caller]
    pub fn choose(&mut self, option: &str) -> Value {
        self.serve("dialog/ask", json!({ "optionId": option }))
    }

    /// Answers the next request for this method, and returns its params.
    #[track_caller]
    pub fn serve(&mut self, method: &str, result: Value) -> Value {
        let mut request = self.take(|message| message["method"] == method);
        self.respond(&request, result);
        request["params"].take()
    }

    /// Answers it with an error.
    #[track_caller]
    pub fn fail(&mut self, method: &str, message: &str) {
        let id = self.take(|message| message["method"] == method)["id"].take();
        let error = json!({ "code": -32000, "message": message });
        self.write(format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "error": error })));
    }

    pub fn respond(&mut self, request: &Value, result: Value) {
        self.write(format!(
            "{}\n",
            json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
        ));
    }

    /// Asserts that the daemon has sent nothing that the test has not taken.
    #[track_caller]
    pub fn assert_quiet(&mut self) {
        self.call("queue/list", json!({}));
        assert_eq!(self.unread, [] as [Value; 0]);
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).into()
}

pub fn of_type<'a>(events: &'a [Value], kind: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["type"] == kind).collect()
}

/// The stored messages of one role among the events.
pub fn messages<'a>(events: &'a [Value], role: &str) -> Vec<&'a Value> {
    events.iter().map(|event| &event["entry"]["message"]).filter(|m| m["role"] == role).collect()
}

/// The text of each tool result, and whether it is an error.
pub fn results(events: &[Value]) -> Vec<(String, bool)> {
    let results = messages(events, "toolResult").into_iter();
    results.map(|result| (text(&result["content"][0]["text"]), result["isError"] == true)).collect()
}

pub fn streamed(events: &[Value]) -> String {
    of_type(events, "text_delta").iter().map(|event| text(&event["text"])).collect()
}

pub fn notices(events: &[Value]) -> Vec<String> {
    of_type(events, "notice").iter().map(|event| text(&event["message"])).collect()
}
