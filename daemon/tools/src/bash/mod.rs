//! `bash`: one command in a new shell, in the session's folder and environment.

mod capture;
mod plain;

use std::{
    io,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::Arc,
    time::Duration,
};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_protocol::{BashExecution, Object, ToolDefinition, now_ms};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe,
    process::Command,
    time::{self, Instant},
};
use tokio_util::sync::CancellationToken;

use self::capture::Capture;
pub(crate) use self::plain::plain;
use crate::{Workspace, arguments};
use agentd_platform::ProcessGroup;

pub(crate) const DEFAULT_TIMEOUT_SECONDS: f64 = 600.0;
pub(crate) const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;
/// Linux takes no longer argument.
pub const MAX_COMMAND_BYTES: usize = 128_000;
/// How long output is still read once the shell is gone, since a child may keep the pipe open.
const DRAIN: Duration = Duration::from_millis(200);
const PREVIEW_INTERVAL: Duration = Duration::from_millis(100);

/// Nobody is there to page, edit or type a password.
pub(crate) const UNATTENDED: [(&str, &str); 9] = [
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("AI_AGENT", "agentd"),
];

pub(crate) struct Bash(pub Arc<Workspace>);

#[derive(Serialize, Deserialize)]
struct Arguments {
    command: String,
    #[serde(default, deserialize_with = "timeout", skip_serializing_if = "Option::is_none")]
    timeout: Option<f64>,
}

/// Receives a preview of the output now and then.
type Show<'a> = &'a (dyn Fn(String) + Send + Sync);

pub(crate) enum Ending {
    Exited(io::Result<ExitStatus>),
    TimedOut(Duration),
    Aborted,
}

#[async_trait]
impl Tool for Bash {
    fn name(&self) -> &str {
        "bash"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Run a command in a new bash shell in the working folder, with no input or terminal. \
             Returns the last 2000 lines or 50 KB of its output.",
            &["command"],
            json!({
                "command": { "type": "string" },
                "timeout": { "type": "number", "description": "Seconds, default 600" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Runs
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        fits(&arguments)?;
        arguments::normalise::<Arguments>(self, &arguments)
    }

    fn preview(&self, arguments: &Object) -> String {
        arguments::text(arguments, "command").into()
    }

    async fn run(&self, call: Call<'_>) -> Output {
        self.execute(call).await.unwrap_or_else(Output::error)
    }
}

impl Bash {
    async fn execute(&self, call: Call<'_>) -> Result<Output, String> {
        let Arguments { command, timeout } = arguments::parse(call.arguments)?;
        let timeout = Duration::from_secs_f64(timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS));
        let show = |text| call.show(text);
        let (mut text, saved, ending) =
            self.0.execute(&command, timeout, &call.run.cancel, &show).await?;
        let failure = ending.failure();
        if let Some(failure) = &failure {
            let is_refused =
                ["Permission denied", "EACCES"].iter().any(|words| text.contains(words));
            let confinement = is_refused.then(&*self.0.confinement).flatten();
            text.push_str(if text.is_empty() || text.ends_with('\n') { "" } else { "\n" });
            text.extend(confinement.map(|confinement| confinement.explanation()));
            text.push_str(&format!("[{failure}]"));
        }
        let details = saved.map(|path| json!({ "fullOutputPath": path }));
        Ok(Output { details, is_error: failure.is_some(), ..Output::text(text) })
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
            Duration::from_secs_f64(MAX_TIMEOUT_SECONDS).min(limit.unwrap_or(Duration::MAX));
        let (output, full_output_path, ending) =
            self.execute(&command, timeout, cancel, show).await?;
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

    /// The end of the output, the file with all of it, and how the command ended.
    pub(crate) async fn execute(
        &self,
        command: &str,
        timeout: Duration,
        cancel: &CancellationToken,
        show: Show<'_>,
    ) -> Result<(String, Option<String>, Ending), String> {
        let (mut group, mut pipe) = self.spawn(command)?;
        let mut capture = Capture::new(&self.output_folder);
        let reading = async {
            follow(&mut pipe, &mut capture, show).await;
            std::future::pending().await
        };
        let ending = tokio::select! {
            status = group.wait() => Ending::Exited(status),
            () = time::sleep(timeout) => Ending::TimedOut(timeout),
            () = cancel.cancelled() => Ending::Aborted,
            never = reading => never,
        };
        let survivors = match ending {
            Ending::Exited(_) => Some(group),
            Ending::TimedOut(_) | Ending::Aborted => {
                group.end().await;
                None
            }
        };
        let is_closed = time::timeout(DRAIN, follow(&mut pipe, &mut capture, show)).await.is_ok();
        if let Some(group) = survivors {
            group.leave((!is_closed).then_some(pipe));
        }
        let (text, saved) = capture.finish();
        Ok((text, saved.map(|path| path.to_string_lossy().into()), ending))
    }

    fn spawn(&self, line: &str) -> Result<(ProcessGroup, pipe::Receiver), String> {
        let Workspace { cwd, env, shell_prefix, processes, .. } = self;
        let shell = self.shell();
        let mut command = Command::new(&shell);
        let line = shell_prefix.as_ref().map_or(line.into(), |prefix| format!("{prefix}\n{line}"));
        command.arg("-c").arg(line).current_dir(cwd);
        command.env_clear().envs(env.iter()).envs(UNATTENDED).env("PWD", cwd);
        let started = match (self.confinement)() {
            Some(confinement) => {
                command.env("TMPDIR", &confinement.temp);
                confinement.around(|| processes.spawn(command))
            }
            None => processes.spawn(command),
        };
        started.map_err(|error| {
            if cwd.is_dir() {
                format!("Cannot start the shell {}: {error}", shell.display())
            } else {
                format!("The working folder {} is gone.", cwd.display())
            }
        })
    }

    /// A frontend may send an environment with no `PATH`, so the usual places count too.
    fn shell(&self) -> PathBuf {
        let Workspace { shell, env, .. } = self;
        let folders = env.get("PATH").into_iter().flat_map(|path| path.split(':'));
        let folders =
            folders.chain(["/bin", "/usr/bin"]).map(Path::new).filter(|f| f.is_absolute());
        let found = || folders.map(|folder| folder.join("bash")).find(|bash| bash.is_file());
        shell.as_ref().map(PathBuf::from).or_else(found).unwrap_or("bash".into())
    }
}

pub(crate) fn fits(arguments: &Object) -> Result<(), String> {
    match arguments::text(arguments, "command").len() {
        ..=MAX_COMMAND_BYTES => Ok(()),
        _ => Err(format!("command: over {MAX_COMMAND_BYTES} bytes. Write a script and run that")),
    }
}

/// Reads until every writer has closed the pipe, showing frontends the output now and then.
async fn follow(pipe: &mut pipe::Receiver, capture: &mut Capture<'_>, show: Show<'_>) {
    let mut chunk = Vec::with_capacity(64 * 1024);
    let mut preview_at = None;
    loop {
        tokio::select! {
            biased;
            () = time::sleep_until(preview_at.unwrap_or_else(Instant::now)), if preview_at.is_some() => {
                preview_at = None;
                if let Some(text) = capture.preview() {
                    show(text);
                }
            }
            read = pipe.read_buf(&mut chunk) => {
                if read.unwrap_or(0) == 0 {
                    return;
                }
                capture.push(&chunk);
                chunk.clear();
                preview_at.get_or_insert_with(|| Instant::now() + PREVIEW_INTERVAL);
            }
        }
    }
}

impl Ending {
    pub(crate) fn failure(&self) -> Option<String> {
        match self {
            Self::Exited(Ok(status)) => match status.code() {
                Some(0) => None,
                Some(code) => Some(format!("Exit status {code}")),
                None => Some(format!("Killed by signal {}", status.signal().unwrap_or_default())),
            },
            Self::Exited(Err(error)) => Some(format!("Lost track of the command: {error}")),
            Self::TimedOut(limit) => Some(format!("Timed out after {limit:?} and was ended")),
            Self::Aborted => Some("The run was aborted, and the command was ended".into()),
        }
    }
}

pub(crate) fn timeout<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Option<f64>, D::Error> {
    match arguments::number(value)? {
        Some(seconds) if seconds <= 0.0 || seconds > MAX_TIMEOUT_SECONDS => {
            Err(serde::de::Error::custom(format!(
                "must be seconds, above 0 and at most {MAX_TIMEOUT_SECONDS}"
            )))
        }
        seconds => Ok(seconds),
    }
}
