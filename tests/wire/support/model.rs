//! A model server on loopback that plays a script and records what it is sent.

use std::{
    collections::{HashMap, VecDeque},
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::{Arc, Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use super::{Value, eventually, json, text};

pub struct Model {
    pub url: String,
    script: Arc<Mutex<VecDeque<Reply>>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone)]
pub struct Request {
    pub method: String,
    /// As in the request line, query included.
    pub target: String,
    pub headers: HashMap<String, String>,
    pub body: String,
    pub at: Instant,
}

pub struct Reply(Vec<Step>);

enum Step {
    Send(Vec<u8>),
    Trickle(Vec<u8>),
    Wait(mpsc::Receiver<()>),
    /// Sends these bytes again and again until the client hangs up.
    Repeat(&'static str),
    /// Stands for a whole reply, which is made from the request's body.
    Depend(fn(&Value) -> Reply),
}

/// Holds a reply back until it is dropped.
pub type Gate = mpsc::Sender<()>;

impl Model {
    pub fn serve(script: impl IntoIterator<Item = Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let model = Self {
            url,
            script: Arc::new(Mutex::new(script.into_iter().collect())),
            requests: Arc::default(),
        };
        let (script, requests) = (model.script.clone(), model.requests.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Ok(request) = read(&mut stream) else { continue };
                let _ = stream.set_nodelay(true);
                // A script is about replies, and this server has no list of its models' limits.
                if request.method == "GET" && request.target.ends_with("/models") {
                    let _ = Reply::status(404, "", &[]).play("", &mut stream);
                    continue;
                }
                requests.lock().unwrap().push(request.clone());
                let reply = script.lock().unwrap().pop_front();
                let reply = reply.unwrap_or_else(|| Reply::status(400, "the script is over", &[]));
                thread::spawn(move || reply.play(&request.body, &mut stream));
            }
        });
        model
    }

    pub fn push(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script.lock().unwrap().extend(replies);
    }

    pub fn count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    #[track_caller]
    pub fn request(&self, number: usize) -> Request {
        eventually("the model gets the request", || self.count() > number);
        self.requests.lock().unwrap()[number].clone()
    }

    #[track_caller]
    pub fn body(&self, number: usize) -> Value {
        serde_json::from_str(&self.request(number).body).unwrap()
    }

    #[track_caller]
    pub fn messages(&self, number: usize) -> Vec<Value> {
        self.body(number)["messages"].as_array().unwrap().clone()
    }

    /// The names of the tools that a request offers.
    #[track_caller]
    pub fn tools(&self, number: usize) -> Vec<String> {
        let tools = self.body(number)["tools"].as_array().cloned().unwrap_or_default();
        tools.iter().map(|tool| text(&tool["function"]["name"])).collect()
    }

    /// The prompt of a request that must be one for a summary.
    #[track_caller]
    pub fn summary_request(&self, number: usize) -> String {
        let body = self.body(number);
        assert_eq!((&body["tools"], body["messages"].as_array().unwrap().len()), (&Value::Null, 2));
        text(&body["messages"][1]["content"])
    }

    /// A request after its system prompt, as `role: content` lines.
    #[track_caller]
    pub fn transcript(&self, number: usize) -> Vec<String> {
        let line = |m: &Value| {
            format!("{}: {}", text(&m["role"]), text(&m["content"])).trim_end().to_owned()
        };
        self.messages(number)[1..].iter().map(line).collect()
    }
}

impl Reply {
    /// The head of an event stream, with nothing in it yet.
    pub fn stream() -> Self {
        Self(vec![])
            .raw("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")
    }

    /// Closes the connection without a word.
    pub fn hang_up() -> Self {
        Self(vec![])
    }

    pub fn status(status: u16, body: &str, headers: &[&str]) -> Self {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        Self(vec![]).raw(format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n{body}"))
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::status(status, &body.to_string(), &["content-type: application/json"])
    }

    pub fn depending(make: fn(&Value) -> Self) -> Self {
        Self(vec![Step::Depend(make)])
    }

    pub fn text(text: &str) -> Self {
        Self::stream().say(text).finish("stop")
    }

    pub fn bash(command: &str) -> Self {
        Self::calls(&[("bash", json!({ "command": command }))])
    }

    pub fn enable(group: &str) -> Self {
        Self::calls(&[("enable_tools", json!({ "groups": [group] }))])
    }

    pub fn write(path: &str, content: &str) -> Self {
        Self::calls(&[("write", json!({ "path": path, "content": content }))])
    }

    /// The calls get the ids `c0`, `c1` and so on.
    pub fn calls(calls: &[(&str, Value)]) -> Self {
        let add = |reply: Self, (index, (name, arguments)): (usize, &(&str, Value))| {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            reply.fragment(
                json!({ "index": index, "id": format!("c{index}"), "function": function }),
            )
        };
        calls.iter().enumerate().fold(Self::stream(), add).finish("tool_calls")
    }

    pub fn raw(mut self, bytes: impl AsRef<[u8]>) -> Self {
        match self.0.last_mut() {
            Some(Step::Send(earlier)) => earlier.extend(bytes.as_ref()),
            _ => self.0.push(Step::Send(bytes.as_ref().into())),
        }
        self
    }

    pub fn trickle(mut self, bytes: &str) -> Self {
        self.0.push(Step::Trickle(bytes.into()));
        self
    }

    pub fn forever(mut self, bytes: &'static str) -> Self {
        self.0.push(Step::Repeat(bytes));
        self
    }

    pub fn gate(mut self) -> (Self, Gate) {
        let (gate, wait) = mpsc::channel();
        self.0.push(Step::Wait(wait));
        (self, gate)
    }

    pub fn chunk(self, chunk: Value) -> Self {
        self.raw(format!("data: {chunk}\n\n"))
    }

    pub fn chunks(chunks: impl IntoIterator<Item = Value>) -> Self {
        chunks.into_iter().fold(Self::stream(), Self::chunk)
    }

    pub fn delta(self, delta: Value) -> Self {
        self.chunk(json!({ "choices": [{ "index": 0, "delta": delta }] }))
    }

    pub fn say(self, text: &str) -> Self {
        self.delta(json!({ "content": text }))
    }

    pub fn fragment(self, fragment: Value) -> Self {
        self.delta(json!({ "tool_calls": [fragment] }))
    }

    pub fn finish(self, reason: &str) -> Self {
        self.chunk(json!({ "choices": [{ "delta": {}, "finish_reason": reason }] }))
    }

    pub fn usage(self, prompt: u64, completion: u64) -> Self {
        self.chunk(json!({ "choices": [], "usage": { "prompt_tokens": prompt, "completion_tokens": completion } }))
    }

    pub(super) fn play(self, request: &str, stream: &mut dyn Write) -> io::Result<()> {
        if let [Step::Depend(make)] = self.0[..] {
            return make(&serde_json::from_str(request)?).play(request, stream);
        }
        let mut slowly = |bytes: &[u8]| {
            thread::sleep(Duration::from_millis(1));
            stream.write_all(bytes)
        };
        for step in self.0 {
            match step {
                Step::Send(bytes) => slowly(&bytes)?,
                Step::Trickle(bytes) => bytes.chunks(1).try_for_each(&mut slowly)?,
                Step::Depend(_) => unreachable!("it is a whole reply"),
                Step::Wait(gate) => drop(gate.recv()),
                Step::Repeat(bytes) => (0..60_000).try_for_each(|_| slowly(bytes.as_bytes()))?,
            }
        }
        Ok(())
    }
}

pub(super) fn read(stream: &mut dyn Read) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut head =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = head.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let [method, target] = [0, 1].map(|at| first.split(' ').nth(at).unwrap_or_default().to_owned());
    let split = |line: String| {
        line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    };
    let headers: HashMap<_, _> = head.filter_map(split).collect();
    let length = headers.get("content-length").map(|length| length.parse().unwrap());
    let mut body =
        vec![0; length.or((method != "POST").then_some(0)).ok_or(io::ErrorKind::UnexpectedEof)?];
    reader.read_exact(&mut body)?;
    Ok(Request {
        method,
        target,
        headers,
        body: String::from_utf8(body).unwrap(),
        at: Instant::now(),
    })
}
