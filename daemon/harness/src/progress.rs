//! `progress/current.md`: the task in hand, which each new session of a project is given.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::{Call, Effect, Hook, Output, Run, Stop, Tool};
use agentd_platform::{blocking, resolve};
use agentd_protocol::{
    Error, ErrorKind, Level, Message, Object, ToolDefinition, disk,
    text::{clip, read_text},
};
use agentd_tools::arguments::{self, optional};
use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

const CUSTOM_TYPE: &str = "agentd.progress";
const EMPTY: &str = "# No task in hand\n";
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_SHOWN_BYTES: usize = 16 * 1024;
const MAX_TEXT_BYTES: usize = 4000;

#[derive(Clone)]
pub struct Progress {
    pub project: PathBuf,
    pub secrets: agentd_secrets::Secrets,
}

#[derive(Serialize, Deserialize)]
struct Step {
    action: Action,
    text: String,
    #[serde(default, deserialize_with = "optional")]
    issue: Option<String>,
    #[serde(default, deserialize_with = "optional")]
    plan: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Start,
    Log,
    Close,
}

impl Progress {
    fn path(&self, name: &str) -> io::Result<PathBuf> {
        let real = resolve(&self.project.join("progress").join(name));
        let is_in_place = real == resolve(&self.project).join("progress").join(name);
        // A link in a repository that was just cloned could lead to any file.
        if is_in_place {
            Ok(real)
        } else {
            Err(io::Error::other(format!("progress/{name} is behind a link")))
        }
    }

    /// `None` if no task is in hand.
    fn current(&self) -> io::Result<Option<String>> {
        let path = self.path("current.md")?;
        if !path.is_file() {
            return Ok(None);
        }
        let (text, is_whole) = read_text(&path, MAX_FILE_BYTES)?;
        if !is_whole {
            return Err(io::Error::other("progress/current.md is over 1 MiB; shorten it"));
        }
        Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty() && text != EMPTY.trim()))
    }

    fn take(&self, Step { action, text, issue, plan }: Step) -> io::Result<&'static str> {
        let path = self.path("current.md")?;
        let now = Timestamp::now().strftime("%F %R UTC");
        fs::create_dir_all(self.project.join("progress"))?;
        // Several sessions may share the project.
        let folder = File::open(self.project.join("progress"))?;
        folder.lock()?;
        let line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        match (action, self.current()?) {
            (Action::Start, None) => {
                let issue =
                    issue.map(|issue| format!("- Issue: {}\n", line(&issue))).unwrap_or_default();
                let plan =
                    plan.map(|plan| format!("## Plan\n\n{}\n\n", plan.trim())).unwrap_or_default();
                replace(
                    &path,
                    &format!("# {}\n\n{issue}- Started: {now}\n\n{plan}## Log\n", line(&text)),
                )
                .map(|()| "Started.")
            }
            (Action::Log, Some(old)) => {
                let gap = if old.ends_with("## Log") { "\n\n" } else { "\n" };
                replace(&path, &format!("{old}{gap}- {now}: {}\n", line(&text))).map(|()| "Logged.")
            }
            (Action::Close, Some(old)) => {
                let title = old.lines().next().unwrap_or_default().trim_start_matches(['#', ' ']);
                let facts = old
                    .lines()
                    .filter(|line| line.starts_with("- Issue:") || line.starts_with("- Started:"));
                let facts: String = facts.take(2).map(|line| format!("{line}\n")).collect();
                let mut history =
                    File::options().create(true).append(true).open(self.path("history.md")?)?;
                history.write_all(
                    format!("## {title}\n\n{facts}- Closed: {now}\n\n{}\n\n", text.trim())
                        .as_bytes(),
                )?;
                history.sync_all()?;
                replace(&path, EMPTY).map(|()| "Closed. The summary is in progress/history.md.")
            }
            (Action::Start, Some(_)) => Err(io::Error::other(
                "a task is in hand; read progress/current.md, and close that first",
            )),
            (Action::Log | Action::Close, None) => {
                Err(io::Error::other("no task is in hand; start one first"))
            }
        }
    }
}

#[async_trait]
impl Hook for Progress {
    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        vec![Arc::new(self.clone())]
    }

    /// As a message, since the system prompt holds no state.
    async fn before_run(&self, run: &Run) -> Result<(), Stop> {
        let is_known = |message: &Message| match message {
            Message::Custom(custom) => custom.custom_type == CUSTOM_TYPE,
            Message::Assistant(reply) => !reply.failed(),
            _ => false,
        };
        if run.host.context().await?.iter().any(is_known) {
            return Ok(());
        }
        let progress = self.clone();
        match blocking(move || progress.current().map_err(failed)).await {
            Ok(Some(mut text)) => {
                self.secrets.mask(&mut text);
                let text = clip(&text, MAX_SHOWN_BYTES);
                let text = format!(
                    "The project's task in hand, from progress/current.md:\n\n<progress>\n{text}\n</progress>"
                );
                run.host.append(vec![crate::message(CUSTOM_TYPE, text)]).await?;
            }
            Ok(None) => {}
            Err(error) => {
                run.notice(Level::Warning, format!("the task in hand is left out: {error}"))
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Tool for Progress {
    fn name(&self) -> &str {
        "progress"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Keep the record of the task in hand, which later sessions start from. `start` a task that takes \
             several steps, `log` each decision or finished step, and `close` it once it is done.",
            &["action", "text"],
            json!({
                "action": { "type": "string", "enum": ["start", "log", "close"] },
                "text": { "type": "string", "description": "The task's title, the line to log, or the summary" },
                "issue": { "type": "string", "description": "For `start`: its number or link" },
                "plan": { "type": "string", "description": "For `start`" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        let arguments = arguments::normalise::<Step>(self, &arguments)?;
        let size: usize = arguments.values().filter_map(|value| value.as_str()).map(str::len).sum();
        if arguments::text(&arguments, "text").trim().is_empty() || size > MAX_TEXT_BYTES {
            Err(format!(
                "text: must say something, in at most {MAX_TEXT_BYTES} bytes with the rest"
            ))
        } else {
            Ok(arguments)
        }
    }

    fn files(&self, _: &Object) -> Vec<PathBuf> {
        Vec::from_iter(self.path("current.md"))
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let progress = self.clone();
        let step = arguments::parse(call.arguments);
        let taken = blocking(move || {
            step.map_err(io::Error::other).and_then(|step| progress.take(step)).map_err(failed)
        });
        taken.await.map_or_else(|error| Output::error(error.message), Output::text)
    }
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    disk::replace(path, disk::USUAL_MODE, text)
}

fn failed(error: io::Error) -> Error {
    Error::new(ErrorKind::Failed, error)
}
