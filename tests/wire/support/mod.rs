//! A scratch home and project, with a daemon, a scripted model and frontends.

pub mod apis;
mod extension;
pub mod files;
mod frontend;
mod in_process;
pub mod jobs;
mod mcp;
mod model;
mod process;
mod site;
pub mod stage;
pub mod team;
pub mod terminal;

use std::{
    fs,
    os::unix::{fs::PermissionsExt, net::UnixStream, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

pub use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::{extension::*, frontend::*, mcp::*, model::*, process::*, site::*};

/// Nothing is timed against this. It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// How a program reports that the sandbox has refused it a file.
pub const REFUSED: &str =
    if cfg!(target_os = "macos") { "Operation not permitted" } else { "Permission denied" };

pub struct World {
    pub model: Model,
    pub home: PathBuf,
    pub project: PathBuf,
    pub root: PathBuf,
    /// Who runs the product, if not we.
    user: Option<u32>,
    _scratch: TempDir,
}

/// A finished run, and what is left to look at.
pub struct Ran {
    pub events: Vec<Value>,
    pub frontend: Frontend,
    pub daemon: Process,
    pub world: World,
}

impl World {
    pub fn new(script: impl IntoIterator<Item = Reply>) -> Self {
        Self::within(&std::env::temp_dir(), script)
    }

    pub fn within(folder: &Path, script: impl IntoIterator<Item = Reply>) -> Self {
        let scratch = tempfile::tempdir_in(folder).unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (home, project) = (root.join("home"), root.join("project"));
        [&home, &project].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let world = Self {
            model: Model::serve(script),
            home,
            project,
            root,
            user: None,
            _scratch: scratch,
        };
        world.provider(json!({})).settings(json!({}))
    }

    /// Has an ordinary user run the product, from copies that they can reach. It needs root.
    pub fn of_another_user(mut self) -> Self {
        fs::create_dir_all(self.root.join("bin")).unwrap();
        for program in [env!("CARGO_BIN_EXE_agentd"), env!("CARGO_BIN_EXE_agentctl")] {
            let copy = self.root.join("bin").join(Path::new(program).file_name().unwrap());
            fs::hard_link(program, &copy).or_else(|_| fs::copy(program, &copy).map(drop)).unwrap();
        }
        self.user = Some(65534);
        self
    }

    /// As on a kernel that refuses it its namespaces.
    pub fn without_bubblewrap(self) -> Self {
        self.program("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    }

    /// For tests whose commands leave their signs beside the project, where no ledger sees them.
    pub fn with_writable_home(self) -> Self {
        self.settings(json!({ "sandbox": { "writable": ["~"] } }))
    }

    /// Writes `models.json`, with these fields laid over the provider `mock`.
    pub fn provider(self, fields: Value) -> Self {
        let mut provider = json!({
            "baseUrl": self.model.url,
            "api": "openai-completions",
            "models": [{ "id": "small" }, { "id": "other" }],
        });
        agentd_protocol::json::merge(&mut provider, fields);
        write(
            self.home.join("models.json"),
            json!({ "providers": { "mock": provider } }).to_string(),
        );
        self
    }

    /// Adds to `settings.json`. Retries wait for next to no time unless these say otherwise, and
    /// no note on the environment goes ahead of the prompt.
    pub fn settings(self, fields: Value) -> Self {
        let earlier = fs::read(self.home.join("settings.json"))
            .map(|json| serde_json::from_slice(&json).unwrap());
        let mut settings = earlier
            .unwrap_or(json!({ "retry": { "baseDelayMs": 1 }, "describeEnvironment": false }));
        agentd_protocol::json::merge(&mut settings, fields);
        write(self.home.join("settings.json"), settings.to_string());
        self
    }

    /// As [`Self::provider`], with one model that speaks this API, thinks and sees images.
    pub fn speaking(self, api: &str, mut model: Value) -> Self {
        model["id"] = "small".into();
        self.provider(
            json!({ "api": api, "reasoning": true, "input": ["text", "image"], "models": [model] }),
        )
    }

    pub fn home_file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        write(self.home.join(name), content);
        self
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        write(self.project.join(name), content);
        self
    }

    /// A program that commands find ahead of any other of its name.
    pub fn program(self, name: &str, script: &str) -> Self {
        let path = self.root.join("bin").join(name);
        write(path.clone(), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.project.join(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.project.join(name).exists()
    }

    pub fn socket(&self) -> PathBuf {
        self.home.join("agentd.sock")
    }

    pub fn agentd(&self, arguments: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_agentd"), arguments)
    }

    pub fn agentctl(&self, arguments: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_agentctl"), arguments)
    }

    /// Runs `agentctl` to its end.
    pub fn ctl(&self, arguments: &[&str]) -> Finished {
        Process::spawn(&mut self.agentctl(arguments)).finish()
    }

    /// The same with a private daemon and these variables.
    pub fn ctl_with(&self, variables: &[(&str, &str)], arguments: &[&str]) -> Finished {
        let mut command = self.agentctl(arguments);
        Process::spawn(command.arg("--standalone").envs(variables.iter().copied())).finish()
    }

    /// What a command prints with `--json`.
    #[track_caller]
    pub fn report(&self, arguments: &[&str]) -> Value {
        let finished = self.ctl_with(&[], &[arguments, &["--json"]].concat());
        serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"))
    }

    pub fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        if let Some(user) = self.user {
            let copy = self.root.join("bin").join(program.as_ref().file_name().unwrap());
            if copy.exists() {
                command = Command::new(copy);
            }
            let mut giving = Command::new("find");
            giving.arg(&self.root).args(["!", "-path", "*/bin/agent*", "-exec", "chown", "-h"]);
            giving
                .args([&format!("{user}:{user}"), "{}", "+"])
                .stderr(Stdio::null())
                .status()
                .unwrap();
            command.uid(user).gid(user);
        }
        command.args(arguments).current_dir(&self.project).env_clear();
        let path = format!("{}/bin:{}", self.root.display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("HOME", &self.root);
        command.env("AGENTD_HOME", &self.home);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn serve(&self) -> Process {
        self.serve_as(&mut self.agentd(&["serve"]))
    }

    pub fn serve_as(&self, command: &mut Command) -> Process {
        let daemon = Process::spawn(command.current_dir(&self.root));
        daemon.wait_for("listening");
        daemon
    }

    pub fn connect(&self) -> Frontend {
        Frontend::new(UnixStream::connect(self.socket()).unwrap())
    }

    /// A frontend that is attached to a new session, and takes dialogs.
    pub fn session(&self) -> Frontend {
        self.session_with(json!({}))
    }

    pub fn session_with(&self, mut options: Value) -> Frontend {
        let mut frontend = self.connect();
        options["cwd"] = json!(self.project);
        frontend.create(options);
        frontend
    }

    /// A frontend on the standard input and output of `command`.
    pub fn stdio(&self, command: &mut Command) -> (Frontend, Process) {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let end = || std::os::fd::OwnedFd::from(theirs.try_clone().unwrap());
        let process = Process::spawn(command.stdin(end()).stdout(end()));
        command.stdin(Stdio::null()).stdout(Stdio::null());
        (Frontend::new(ours), process)
    }

    /// Prompts a new session once.
    pub fn run(self) -> Ran {
        let daemon = self.serve();
        let mut frontend = self.session();
        Ran { events: frontend.run("go"), frontend, daemon, world: self }
    }
}

impl Drop for World {
    /// Ends a daemon that `agentctl` started on demand in this world's home.
    fn drop(&mut self) {
        if self.home.join("daemon.log").exists() {
            let _ = self.agentctl(&["daemon", "stop"]).current_dir(&self.root).output();
        }
    }
}

impl Ran {
    pub fn end(&self) -> &Value {
        self.events.last().unwrap()
    }

    pub fn results(&self) -> Vec<(String, bool)> {
        results(&self.events)
    }

    /// The `messages` of a request to the model, counted from 0.
    pub fn sent(&self, request: usize) -> Vec<Value> {
        self.world.model.messages(request)
    }
}

/// Runs these calls as one reply, in a world that `prepare` has set up.
pub fn run_calls(calls: &[(&str, Value)], prepare: impl FnOnce(World) -> World) -> Ran {
    prepare(World::new([Reply::calls(calls), Reply::text("done")])).run()
}

pub fn write(path: PathBuf, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// The lines of a session file that are JSON.
pub fn stored(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap();
    text.split('\n').filter_map(|line| serde_json::from_str(line).ok()).collect()
}

pub fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::GrayImage::new(width, height).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

/// For what sends no event, such as a file appearing.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Asserts that a string, or a JSON string, holds each of `parts`.
#[track_caller]
pub fn assert_has(text: &(impl ToString + ?Sized), parts: &[&str]) {
    let text = text.to_string();
    let text = serde_json::from_str::<String>(&text).unwrap_or(text);
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

#[track_caller]
pub fn assert_one_chain(entries: &[Value]) {
    let parents: Vec<_> = entries[1..].iter().map(|entry| &entry["parentId"]).collect();
    let ids = entries[1..entries.len() - 1].iter().map(|entry| &entry["id"]);
    assert_eq!(parents, [&Value::Null].into_iter().chain(ids).collect::<Vec<_>>());
}

pub fn texts(replies: &[&str]) -> Vec<Reply> {
    replies.iter().map(|text| Reply::text(text)).collect()
}

/// A copy of a fixture that belongs to the world's project.
pub fn adopt(world: &World, name: &str) -> PathBuf {
    let path = world.root.join("adopted.jsonl");
    let text = fs::read_to_string(fixture(name)).unwrap();
    write(path.clone(), text.replacen("/srv/shop", world.project.to_str().unwrap(), 1));
    path
}

/// A session file in the project with these entries as one chain, numbered `e0`, `e1` and so on.
pub fn craft(world: &World, entries: impl IntoIterator<Item = Value>) -> PathBuf {
    let header = json!({ "type": "session", "version": 3, "id": "crafted", "timestamp": "2026-01-01T00:00:00.000Z", "cwd": world.project });
    let lines = entries.into_iter().enumerate().map(|(number, fields)| {
        let parent = number.checked_sub(1).map(|parent| format!("e{parent}"));
        let mut entry = json!({ "id": format!("e{number}"), "parentId": parent, "timestamp": header["timestamp"] });
        agentd_protocol::json::merge(&mut entry, fields);
        format!("{entry}\n")
    });
    let path = world.home.join("sessions/any/crafted.jsonl");
    write(path.clone(), format!("{header}\n{}", lines.collect::<String>()));
    path
}

/// A message entry for [`craft`].
pub fn said(role: &str, text: &str) -> Value {
    json!({ "type": "message", "message": { "role": role, "content": [{ "type": "text", "text": text }], "provider": "mock", "model": "small" } })
}

/// Text of about this many tokens, which starts with `name`.
pub fn sized(name: &str, tokens: usize) -> String {
    format!("{name} {}", "word".repeat(tokens))
}

/// A world whose model has this window, and keeps this many tokens when it compacts.
pub fn cramped(window: u64, keep: u64, script: impl IntoIterator<Item = Reply>) -> World {
    let models =
        json!({ "models": [{ "id": "small", "contextWindow": window }, { "id": "other" }] });
    World::new(script)
        .provider(models)
        .settings(json!({ "compaction": { "keepRecentTokens": keep } }))
}
