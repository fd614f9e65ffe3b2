//! `bash`: one command in a new shell, in the session's folder and environment.

mod blame;
mod capture;
mod ran;
mod running;
mod shell;

use std::{os::unix::process::ExitStatusExt, sync::Arc, time::Duration};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_protocol::{BashExecution, Object, ToolDefinition, now_ms};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use self::running::Show;
pub(crate) use self::{
    capture::{Capture, CarriedCapture},
    ran::{Ending, Ran},
    running::{CarriedRunning, Running},
    shell::UNATTENDED,
};
use crate::{Terms, Workspace, arguments, timeout};

/// Linux takes no longer argument or variable.
pub const MAX_COMMAND_BYTES: usize = 128_000;

pub(crate) struct Bash {
    pub workspace: Arc<Workspace>,
    pub is_for_model: bool,
}

#[derive(Serialize, Deserialize)]
struct Arguments {
    command: String,
    #[serde(
        default,
        deserialize_with = "timeout::seconds",
        skip_serializing_if = "Option::is_none"
    )]
    timeout: Option<f64>,
    /// The gate reads it.
    #[serde(default, deserialize_with = "reason", skip_serializing_if = "Option::is_none")]
    outside: Option<String>,
}

#[async_trait]
impl Tool for Bash {
    fn name(&self) -> &str {
        "bash"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Run a shell command in the working folder, also to list, search, move or delete files. \
             Each has a new bash, with no input or terminal. \
             Returns the last 2000 lines or 50 KB of its output.",
            &["command"],
            self.workspace.with_outside(json!({
                "command": { "type": "string" },
                "timeout": { "type": "number", "description": "Seconds, default 600" },
            })),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Runs
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        if self.is_for_model {
            prepare::<Arguments>(self, arguments)
        } else {
            prepare_command::<Arguments>(self, arguments)
        }
    }

    fn preview(&self, arguments: &Object) -> String {
        arguments::text(arguments, "command").into()
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let mut output = self.execute(&call).await.unwrap_or_else(Output::error);
        timeout::remark(call.arguments, &mut output);
        output
    }
}

impl Bash {
    async fn execute(&self, call: &Call<'_>) -> Result<Output, String> {
        let Arguments { command, timeout, .. } = arguments::parse(call.arguments)?;
        let timeout = Duration::from_secs_f64(timeout.unwrap_or(timeout::DEFAULT_SECONDS));
        let show = |text| call.show(text);
        let terms = self.workspace.warden.terms(call.id);
        let ran = self.workspace.execute(&command, terms, timeout, &call.run.cancel, &show).await?;
        let failure = ran.ending.failure();
        let notes =
            ran.sandbox_note().into_iter().chain(failure.iter().map(|it| format!("[{it}]")));
        let mut text = ran.text.clone();
        for note in notes {
            text.push_str(if text.is_empty() || text.ends_with('\n') { "" } else { "\n" });
            text.push_str(&note);
        }
        Ok(Output {
            // Git may have stopped between two steps, from where the same line would do something else.
            blocked: if ran.git_note().is_some() { None } else { ran.blocked() },
            details: ran
                .saved
                .map(|path| json!({ "fullOutputPath": path, "omittedLines": ran.omitted_lines })),
            is_error: failure.is_some(),
            ..Output::text(text)
        })
    }
}

impl Workspace {
    /// Runs a command that the user typed, under the same rules as the model's.
    pub async fn user_command(
        &self,
        command: String,
        limit: Option<Duration>,
        cancel: &CancellationToken,
        show: Show<'_>,
    ) -> Result<BashExecution, String> {
        let timeout =
            Duration::from_secs_f64(timeout::MAX_SECONDS).min(limit.unwrap_or(Duration::MAX));
        let ran = self.execute(&command, self.warden.terms(""), timeout, cancel, show).await?;
        let note = if ran.blocked().is_some() { ran.sandbox_note() } else { None };
        let Ran { text: mut output, saved: full_output_path, ending, .. } = ran;
        output.extend(note);
        let exit_code = match ending {
            Ending::Exited(status) => status
                .ok()
                .and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal))),
            Ending::TimedOut(_) | Ending::Aborted => None,
        };
        Ok(BashExecution {
            command,
            output,
            exit_code,
            cancelled: exit_code.is_none(),
            truncated: full_output_path.is_some(),
            full_output_path,
            timestamp: now_ms(),
            ..BashExecution::default()
        })
    }

    /// The parameters of a tool that runs a command, with the one that asks to leave the sandbox.
    pub(crate) fn with_outside(&self, mut parameters: Value) -> Value {
        if self.warden.has_sandbox() {
            let description = "Why it must run outside the sandbox, as for logins. Asks the user";
            parameters["outside"] = json!({ "type": "string", "description": description });
        }
        parameters
    }

    pub(crate) async fn execute(
        &self,
        command: &str,
        terms: Terms,
        timeout: Duration,
        cancel: &CancellationToken,
        show: Show<'_>,
    ) -> Result<Ran, String> {
        let (group, pipe) = self.spawn(command, &terms).await?;
        let capture = Mutex::new(Capture::new(self));
        let mut running = Running::new(group, pipe, &terms, timeout);
        let ending = running.watch(&capture, cancel, Some(show)).await;
        Ok(running.finish(ending, &capture, Some(show)).await)
    }
}

/// For a tool with a `command` and a `timeout`, when the model calls it.
pub(crate) fn prepare<T: DeserializeOwned + Serialize>(
    tool: &dyn Tool,
    given: Object,
) -> Result<Object, String> {
    timeout::prepare(given, |given| prepare_command::<T>(tool, given))
}

fn prepare_command<T: DeserializeOwned + Serialize>(
    tool: &dyn Tool,
    given: Object,
) -> Result<Object, String> {
    let mut given = arguments::understand(tool, given)?;
    // Of lists, only this one is plain. Any other may be a command's words, or several commands.
    if let Some(Value::Array(words)) = given.get("command")
        && let [shell, option, line] = &words[..]
        && (shell == "bash" || shell == "sh")
        && (option == "-c" || option == "-lc")
    {
        given.insert("command".into(), line.clone());
    }
    if arguments::text(&given, "command").len() > MAX_COMMAND_BYTES {
        return Err(format!(
            "command: over {MAX_COMMAND_BYTES} bytes. Write a script and run that"
        ));
    }
    arguments::parse::<T>(&given).map(|parsed| arguments::object(&parsed))
}

/// Models also send `true`, `false` and an empty text.
pub(crate) fn reason<'de, D: serde::Deserializer<'de>>(
    value: D,
) -> Result<Option<String>, D::Error> {
    Ok(match Value::deserialize(value)? {
        Value::Bool(true) => Some("no reason given".into()),
        Value::String(text) if !matches!(text.trim(), "" | "false" | "no" | "none") => Some(text),
        _ => None,
    })
}
