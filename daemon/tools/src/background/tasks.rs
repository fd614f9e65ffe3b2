//! `background` and `background_task`: commands that go on while the agent does something else.
//!
//! They belong to the session, and not to a run.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_protocol::{Object, ToolDefinition, text::clip};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{
    Terms, Workspace,
    arguments::{self, count, flag},
    bash::{self, DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS, reason, timeout},
};

const MAX_RUNNING: usize = 16;
const MAX_KEPT: usize = 64;
const MAX_SHOWN_BYTES: usize = 8000;

#[derive(Default)]
pub struct Tasks {
    all: Mutex<Vec<Task>>,
    changed: Notify,
    /// Called whenever a task has ended.
    pub on_end: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

struct Task {
    id: usize,
    /// The call that started it.
    call_id: String,
    command: String,
    is_server: bool,
    stop: CancellationToken,
    /// The end of what it has printed since the model last looked.
    unread: String,
    ended: Option<Ended>,
    is_reported: bool,
}

#[derive(Clone)]
pub struct Ended {
    pub report: String,
    /// The file with the whole output.
    pub saved: Option<String>,
}

pub(crate) struct Start(pub Arc<Workspace>, pub Arc<Tasks>);
pub(crate) struct Check(pub Arc<Tasks>);

#[derive(Serialize, Deserialize)]
struct Starting {
    command: String,
    #[serde(default, deserialize_with = "flag")]
    server: bool,
    #[serde(default, deserialize_with = "timeout")]
    timeout: Option<f64>,
    /// The gate reads it.
    #[serde(default, deserialize_with = "reason", skip_serializing_if = "Option::is_none")]
    outside: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Checking {
    #[serde(default, deserialize_with = "count")]
    id: Option<usize>,
    #[serde(default, deserialize_with = "flag")]
    stop: bool,
}

impl Tasks {
    pub fn any_running(&self) -> bool {
        self.all.lock().iter().any(|task| task.ended.is_none())
    }

    pub fn is_running(&self, call_id: &str) -> bool {
        self.all.lock().iter().any(|task| task.call_id == call_id && task.ended.is_none())
    }

    /// Whether one is running that will end by itself.
    pub fn any_awaited(&self) -> bool {
        self.all
            .lock()
            .iter()
            .any(|task| task.ended.is_none() && !task.is_server && !task.is_reported)
    }

    /// Whether one has ended, and the model has not been told.
    pub fn has_news(&self) -> bool {
        self.all.lock().iter().any(|task| task.ended.is_some() && !task.is_reported)
    }

    pub fn take_news(&self) -> Vec<Ended> {
        let mut all = self.all.lock();
        all.iter_mut().filter(|task| !task.is_reported).filter_map(Task::report).collect()
    }

    pub async fn until(&self, holds: impl Fn(&Self) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(self) {
                return;
            }
            changed.await;
        }
    }

    /// What is stopped is no news.
    pub fn stop_all(&self, servers_too: bool) {
        for task in self
            .all
            .lock()
            .iter_mut()
            .filter(|task| task.ended.is_none() && (servers_too || !task.is_server))
        {
            task.is_reported = true;
            task.stop.cancel();
        }
    }

    fn with<T>(&self, id: usize, work: impl FnOnce(&mut Task) -> T) -> Option<T> {
        self.all.lock().iter_mut().find(|task| task.id == id).map(work)
    }

    fn add(
        &self,
        call_id: &str,
        Starting { command, server, .. }: &Starting,
    ) -> Result<(usize, CancellationToken), String> {
        let mut all = self.all.lock();
        if all.iter().filter(|task| task.ended.is_none()).count() == MAX_RUNNING {
            return Err(format!("{MAX_RUNNING} tasks are running. Stop one first."));
        }
        let id = all.last().map_or(1, |last| last.id + 1);
        let stop = CancellationToken::new();
        all.retain(|task| task.ended.is_none() || !task.is_reported || id - task.id < MAX_KEPT);
        let command = clip(command, 200).into_owned();
        all.push(Task {
            id,
            call_id: call_id.into(),
            command,
            is_server: *server,
            stop: stop.clone(),
            unread: String::new(),
            ended: None,
            is_reported: false,
        });
        Ok((id, stop))
    }

    async fn drive(
        self: Arc<Self>,
        workspace: Arc<Workspace>,
        id: usize,
        stop: CancellationToken,
        starting: Starting,
        terms: Terms,
    ) {
        let usual = if starting.server { MAX_TIMEOUT_SECONDS } else { DEFAULT_TIMEOUT_SECONDS };
        let timeout = Duration::from_secs_f64(starting.timeout.unwrap_or(usual));
        let keep = |text: String| {
            self.with(id, |Task { unread, .. }| {
                unread.push_str(&text);
                unread.drain(
                    ..unread.ceil_char_boundary(unread.len().saturating_sub(MAX_SHOWN_BYTES)),
                );
            });
        };
        let (how, output, saved) =
            match workspace.execute(&starting.command, terms, timeout, &stop, &keep).await {
                Ok(ran) if stop.is_cancelled() => ("Stopped".into(), ran.text, ran.saved),
                Ok(ran) => {
                    let how = ran.ending.failure().unwrap_or("Exit status 0".into());
                    let note = ran.sandbox_note().unwrap_or_default();
                    (how, ran.text + &note, ran.saved)
                }
                Err(problem) => (problem, String::new(), None),
            };
        let is_cut = output.len() > MAX_SHOWN_BYTES;
        let saved = saved.or_else(|| {
            Some(is_cut.then(|| workspace.save(&output))?.ok()?.to_string_lossy().into())
        });
        let rest = saved
            .as_ref()
            .map(|path| format!("\nThe whole output is in {path}"))
            .unwrap_or_default();
        self.with(id, |task| {
            let output = clip(output.trim_end(), MAX_SHOWN_BYTES);
            let report = format!("Background task {id}, `{}`, has ended. {how}.\n<output>\n{output}\n</output>{rest}", task.command);
            (task.ended, task.unread) = (Some(Ended { report, saved }), String::new());
        });
        self.changed.notify_waiters();
        if let Some(tell) = self.on_end.get() {
            tell();
        }
    }
}

impl Task {
    fn report(&mut self) -> Option<Ended> {
        let ended = self.ended.clone()?;
        self.is_reported = true;
        Some(ended)
    }
}

#[async_trait]
impl Tool for Start {
    fn name(&self) -> &str {
        "background"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Start a bash command and return at once. You are sent its result when it ends, so \
             never poll or sleep: do other work, or end your reply to wait for it.",
            &["command"],
            self.0.with_outside(json!({
                "command": { "type": "string" },
                "server": { "type": "boolean", "description": "It runs until stopped, so is not waited for" },
                "timeout": { "type": "number", "description": "Seconds, default 600 unless a server" },
            })),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Starts
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        bash::fits(&arguments).and_then(|()| arguments::normalise::<Starting>(self, &arguments))
    }

    fn preview(&self, arguments: &Object) -> String {
        arguments::text(arguments, "command").into()
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let started = arguments::parse(call.arguments).and_then(|starting| {
            let (id, stop) = self.1.add(call.id, &starting)?;
            let terms = self.0.warden.terms(call.id);
            tokio::spawn(self.1.clone().drive(self.0.clone(), id, stop, starting, terms));
            Ok(format!("Started as task {id}."))
        });
        started.map_or_else(Output::error, Output::text)
    }
}

#[async_trait]
impl Tool for Check {
    fn name(&self) -> &str {
        "background_task"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Read a background task's new output, or stop it. With no id, list the running ones.",
            &[],
            json!({ "id": { "type": "number" }, "stop": { "type": "boolean" } }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        arguments::normalise::<Checking>(self, &arguments)
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let Ok(Checking { id: Some(id), stop }) = arguments::parse(call.arguments) else {
            let all = self.0.all.lock();
            let running = all.iter().filter(|task| task.ended.is_none());
            let list: String =
                running.map(|task| format!("{}: {}\n", task.id, task.command)).collect();
            return Output::text(if list.is_empty() { "No task is running." } else { &list });
        };
        if stop {
            self.0.with(id, |task| task.stop.cancel());
            self.0.until(|tasks| tasks.with(id, |task| task.ended.is_some()) != Some(false)).await;
        }
        let found = self.0.with(id, |task| match task.report() {
            Some(Ended { report, saved }) => Output {
                details: saved.map(|path| json!({ "fullOutputPath": path })),
                ..Output::text(report)
            },
            None if task.unread.is_empty() => {
                Output::text("It is running, and has printed nothing new.")
            }
            None => Output::text(format!(
                "It is running. Of what it has printed since you looked, at most the last {MAX_SHOWN_BYTES} bytes follow. You get all of it when it ends.\n{}",
                std::mem::take(&mut task.unread)
            )),
        });
        found.unwrap_or_else(|| {
            Output::error(format!("There is no task {id}. Tasks end when the daemon does."))
        })
    }
}
