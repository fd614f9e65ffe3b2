//! `background`, `background_task` and `background_input`: commands that go on while the agent does
//! something else.

mod input;
mod tasks;

use std::{sync::Arc, time::Duration};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_protocol::{Object, ToolDefinition, json::is_default};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use self::input::Input;
pub use self::tasks::{CarriedTasks, Ended, Tasks};
use self::tasks::{Kind, NewTask};
use crate::{
    Workspace,
    arguments::{self, count, flag},
    bash::{self, reason},
    timeout,
};

/// How long the start of a command on a terminal waits for what it shows first.
const FIRST_LOOK: Duration = Duration::from_secs(3);
const STAYS_INSIDE: &str = "a command on a terminal cannot leave the sandbox, as all that is typed to \
                            it would too. Run it without a terminal";

pub(crate) struct Start(pub Arc<Workspace>, pub Arc<Tasks>);
pub(crate) struct Check(pub Arc<Tasks>);

#[derive(Serialize, Deserialize)]
struct Starting {
    command: String,
    #[serde(default, deserialize_with = "flag")]
    server: bool,
    #[serde(default, deserialize_with = "flag", skip_serializing_if = "is_default")]
    terminal: bool,
    #[serde(default, deserialize_with = "timeout::seconds")]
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
                "terminal": { "type": "boolean", "description": "For a prompt, REPL or debugger that you will type to" },
                "timeout": { "type": "number", "description": "Seconds, default 600 unless a server" },
            })),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Starts
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        let prepared = bash::prepare::<Starting>(self, arguments)?;
        let Starting { server, terminal, outside, .. } = arguments::parse(&prepared)?;
        // The ledger does not follow a server, so it would miss what typing makes one change.
        if terminal && server {
            return Err("terminal: a command on a terminal ends with your run, so it cannot be a \
                        server. Leave out one of the two"
                .into());
        }
        if terminal && outside.is_some() {
            return Err(format!("outside: {STAYS_INSIDE}"));
        }
        Ok(prepared)
    }

    fn preview(&self, arguments: &Object) -> String {
        arguments::text(arguments, "command").into()
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let mut output = self.start(&call).await.unwrap_or_else(Output::error);
        timeout::remark(call.arguments, &mut output);
        output
    }
}

impl Start {
    async fn start(&self, call: &Call<'_>) -> Result<Output, String> {
        let Self(workspace, tasks) = self;
        let Starting { command, server, terminal, timeout, .. } = arguments::parse(call.arguments)?;
        let terms = workspace.warden.terms(call.id);
        if terminal && terms.confinement.is_none() && workspace.warden.has_sandbox() {
            return Err(format!("Nothing was started: {STAYS_INSIDE}."));
        }
        let (kind, usual) = match (server, terminal) {
            (true, _) => (Kind::Server, timeout::MAX_SECONDS),
            (_, true) => (Kind::Terminal, timeout::DEFAULT_SECONDS),
            _ => (Kind::Plain, timeout::DEFAULT_SECONDS),
        };
        let timeout = Duration::from_secs_f64(timeout.unwrap_or(usual));
        let id = tasks.start(workspace, call.id, NewTask { command, kind, timeout, terms })?;
        if !terminal {
            return Ok(Output::text(format!("Started as task {id}.")));
        }
        call.run.cancel.run_until_cancelled(tasks.until_answered(id, FIRST_LOOK)).await;
        let mut output = tasks.look(id);
        output.append(&format!(
            "\n[Started as task {id}. Type to it with background_input, and stop it when you are done.]"
        ));
        Ok(output)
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
            let list = self.0.list();
            return Output::text(if list.is_empty() { "No task is running." } else { &list });
        };
        if stop {
            self.0.stop(id).await;
        }
        self.0.look(id)
    }
}
