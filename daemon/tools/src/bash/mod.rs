//! `bash`: one command in a new shell, in the session's folder and environment.

mod blame;
mod capture;
mod shell;

use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus, sync::Arc, time::Duration};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_platform::{ProcessGroup, Refusal};
use agentd_protocol::{BashExecution, Object, ToolDefinition, now_ms};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe,
    time::{self, Instant},
};
use tokio_util::sync::CancellationToken;

pub(crate) use self::{capture::Capture, shell::UNATTENDED};
use crate::{Terms, Workspace, arguments, timeout};

/// Linux takes no longer argument or variable.
pub const MAX_COMMAND_BYTES: usize = 128_000;
/// How long output is still read once the shell is gone, since a child may keep the pipe open.
const DRAIN: Duration = Duration::from_millis(200);
const PREVIEW_INTERVAL: Duration = Duration::from_millis(100);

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

/// A command that has started.
pub(crate) struct Running {
    pub group: ProcessGroup,
    pub pipe: pipe::Receiver,
    pub terms: Terms,
}

/// A command that has ended.
pub(crate) struct Ran {
    /// The end of its output.
    pub text: String,
    /// The file with all of it.
    pub saved: Option<String>,
    /// How many lines came before `text`.
    omitted_lines: usize,
    pub ending: Ending,
    /// What the sandbox did not let it do, if its output complains of that.
    pub cause: Option<String>,
    /// Whether the sandbox has undone a checkout of which it refused a part.
    took_back_checkout: bool,
    may_ask_to_leave: bool,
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

impl Ran {
    /// For the model, which would otherwise try to mend permissions that are not the cause.
    pub fn sandbox_note(&self) -> Option<String> {
        let cause = self.cause.as_ref()?;
        let advice = if self.may_ask_to_leave {
            "If it has to, run it with `outside` set to the reason, and the user is asked"
        } else {
            "Do not try to get round that"
        };
        let of_git = self.git_note().unwrap_or_default();
        Some(format!(
            "[The command ran in a sandbox, which did not let it {cause}.{of_git} {advice}.]"
        ))
    }

    /// What a refused file has left of git's work, if git was at work.
    fn git_note(&self) -> Option<&'static str> {
        if self.took_back_checkout {
            return Some(
                " The other files of that step are as they were before it, unless someone else has changed them. \
                 Git's earlier steps stand, so look at `git status` and `git stash list` first. \
                 Finish or abort what is under way, and restore what was stashed. \
                 A cherry-pick or `am` that goes on leaves out the refused commit, so apply that one first.",
            );
        }
        if has_left_a_stale_file(&self.text) {
            return Some(
                " Git has left that file as it was, so it shows as changed: do not commit it, and have `git restore` mend it outside.",
            );
        }
        None
    }

    /// The cause, if the command failed for it.
    pub fn blocked(&self) -> Option<String> {
        let has_failed = matches!(&self.ending, Ending::Exited(Ok(status)) if !status.success());
        if has_failed { self.cause.clone() } else { None }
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
        Ok(Running { group, pipe, terms }.finish(&capture, timeout, cancel, Some(show)).await)
    }
}

impl Running {
    pub async fn finish(
        self,
        capture: &Mutex<Capture>,
        timeout: Duration,
        cancel: &CancellationToken,
        show: Option<Show<'_>>,
    ) -> Ran {
        let Self { mut group, mut pipe, terms } = self;
        let reading = async {
            follow(&mut pipe, capture, show).await;
            std::future::pending().await
        };
        let ending = tokio::select! {
            status = group.wait() => Ending::Exited(status),
            () = time::sleep(timeout) => Ending::TimedOut(timeout),
            () = cancel.cancelled() => Ending::Aborted,
            never = reading => never,
        };
        let refusals = group.refusals().to_vec();
        let survivors = match ending {
            Ending::Exited(_) => Some(group),
            Ending::TimedOut(_) | Ending::Aborted => {
                group.end().await;
                None
            }
        };
        let is_closed = time::timeout(DRAIN, follow(&mut pipe, capture, show)).await.is_ok();
        if let Some(group) = survivors {
            group.leave((!is_closed).then_some(pipe));
        }
        let (text, saved, omitted_lines) = capture.lock().finish();
        let has_failed = ending.failure().is_some() || has_left_a_stale_file(&text);
        let policy = terms.confinement.map(|confinement| confinement.policy());
        Ran {
            cause: policy.and_then(|policy| {
                blame::cause(&policy, &refusals, &text, has_failed, !terms.is_check)
            }),
            saved: saved.map(|path| path.to_string_lossy().into()),
            took_back_checkout: refusals.iter().any(|it| matches!(it, Refusal::Checkout(_))),
            may_ask_to_leave: terms.may_ask_to_leave,
            text,
            omitted_lines,
            ending,
        }
    }
}

/// With no supervisor to take its step back, git goes on past a file that it cannot replace, and
/// may even succeed. A later commit would take the old file back in.
fn has_left_a_stale_file(output: &str) -> bool {
    output.contains("error: unable to unlink") || output.contains("error: unable to create file")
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

/// Reads until every writer has closed the pipe, showing frontends the output now and then.
async fn follow(pipe: &mut pipe::Receiver, capture: &Mutex<Capture>, show: Option<Show<'_>>) {
    let mut chunk = Vec::with_capacity(64 * 1024);
    let mut preview_at = None;
    loop {
        tokio::select! {
            biased;
            () = time::sleep_until(preview_at.unwrap_or_else(Instant::now)), if preview_at.is_some() => {
                preview_at = None;
                let preview = capture.lock().preview();
                if let Some((show, text)) = show.zip(preview) {
                    show(text);
                }
            }
            read = pipe.read_buf(&mut chunk) => {
                if read.unwrap_or(0) == 0 {
                    return;
                }
                capture.lock().push(&chunk);
                chunk.clear();
                if show.is_some() {
                    preview_at.get_or_insert_with(|| Instant::now() + PREVIEW_INTERVAL);
                }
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
