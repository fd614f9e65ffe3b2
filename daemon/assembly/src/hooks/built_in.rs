//! Carries out the built-in slash commands.
//!
//! In an idle session each is a run with no turns, so a frontend needs to know nothing of them. One
//! that may take a while goes on after the reply, so it holds no connection up.

use std::{str::FromStr, sync::Arc};

use agentd_agent::Run;
use agentd_config::BuiltIn;
use agentd_harness::verify::check_project;
use agentd_platform::blocking;
use agentd_protocol::{text::command_in, *};
use agentd_runtime::RunOptions;
use async_trait::async_trait;

use crate::{
    agent::{self, AgentParts},
    methods::{
        changes, compaction,
        configure::configure,
        mcp, moves, naming,
        reviewer::{self, Subject},
        stored, worktrees,
    },
    running_extensions,
    session::{Session, WeakSession},
};

/// How far back `/label` looks for a message.
const LABEL_LOOK_BACK: usize = 200;

pub struct BuiltInCommands(pub WeakSession);

enum Command {
    BuiltIn(BuiltIn),
    /// `/mcp:SERVER`, which lists a server's prompts.
    McpServer(String),
}

/// What was typed after a command's name.
struct Argument<'a> {
    command: &'a str,
    text: &'a str,
}

#[async_trait]
impl agentd_runtime::SessionHook for BuiltInCommands {
    async fn command(&self, prompt: &PromptParams) -> Option<Result<Accepted, Error>> {
        let (name, text) = command_in(&prompt.text)?;
        let command = match name.strip_prefix("mcp:") {
            Some(server) if !server.contains(':') => Command::McpServer(server.into()),
            _ => Command::BuiltIn(BuiltIn::named(name)?),
        };
        if matches!(command, Command::BuiltIn(BuiltIn::Review)) && self.has_own(name).await {
            return None;
        }
        if prompt.joined() != prompt.text || !prompt.images.is_empty() {
            return Some(Err(Error::new(
                ErrorKind::InvalidParams,
                format!("/{name} takes no files or images"),
            )));
        }
        let argument = Argument { command: name, text };
        Some(match (self.0.get(), command) {
            (Err(gone), _) => Err(gone),
            (Ok(session), Command::BuiltIn(command)) => {
                carry_out(session, command, argument, prompt).await
            }
            (Ok(session), Command::McpServer(server)) => list_mcp_prompts(session, server).await,
        })
    }
}

impl BuiltInCommands {
    /// Whether the user has a command of that name, or may have once the project is trusted.
    async fn has_own(&self, name: &str) -> bool {
        let name = name.to_owned();
        let look = async {
            let session = self.0.get()?;
            if session.handle.is_idle().await? {
                let _ = running_extensions::update(&session).await;
            }
            let scope = session.scope().await?;
            blocking(move || {
                let mut config = scope.config();
                let undecided = config.project.undecided.iter().flat_map(|it| &it.contents);
                let may_come =
                    undecided.into_iter().any(|it| it.join(format!("{name}.md")).exists());
                Ok(may_come || scope.commands(&mut config).has_own(&name))
            })
            .await
        };
        look.await.unwrap_or(false)
    }
}

async fn carry_out(
    session: Session,
    command: BuiltIn,
    argument: Argument<'_>,
    prompt: &PromptParams,
) -> Result<Accepted, Error> {
    let handle = session.handle.clone();
    let unchanged = SessionOptions::default;
    let choose = async |options| Ok::<_, Error>(configure(&session, options).await?.to_string());
    let output = match command {
        BuiltIn::Help => help(&session).await?,
        BuiltIn::Model => {
            choose(SessionOptions { model: argument.optional(), ..unchanged() }).await?
        }
        BuiltIn::Thinking => {
            choose(SessionOptions { thinking: argument.parsed()?, ..unchanged() }).await?
        }
        BuiltIn::Profile => {
            choose(SessionOptions { profile: argument.optional(), ..unchanged() }).await?
        }
        BuiltIn::Mode => choose(SessionOptions { mode: argument.parsed()?, ..unchanged() }).await?,
        BuiltIn::Tools => tools(&session, argument.text).await?,
        BuiltIn::Name => {
            let name = naming::rename(&session, argument.required("give the new name")?).await?;
            format!("the session is named {name}")
        }
        BuiltIn::Reload => reload(&session).await?,
        BuiltIn::Label => {
            label(&session, argument.required("give the label, as in /label before-refactor")?)
                .await?
        }
        BuiltIn::Queue => queue(handle.queue().await?),
        BuiltIn::Verify => return handle.command_as_run(|run| verify(session, run)).await,
        BuiltIn::Compact => {
            let instructions = argument.optional();
            return handle.command_as_run(|run| compact(session, run, instructions)).await;
        }
        BuiltIn::Undo | BuiltIn::Redo => {
            let force = argument.flag("--force")?;
            return handle.command_as_run(move |run| take_back(session, run, command, force)).await;
        }
        BuiltIn::Diff => {
            let last_run = argument.flag("--last-run")?;
            return handle.command_that_reads(diff(session, last_run)).await;
        }
        BuiltIn::Review => {
            let subject = Subject::of(argument.text);
            let subject = subject.ok_or_else(|| {
                argument.invalid("it takes BRANCH, --against BRANCH or --uncommitted")
            })?;
            let options = RunOptions::of(prompt);
            return handle
                .prompt_as_run(options.clone(), |run| {
                    reviewer::review(session, run, options, subject)
                })
                .await;
        }
        BuiltIn::Session => return handle.command_that_reads(stats(session)).await,
    };
    handle.answer_command(output).await
}

impl Argument<'_> {
    fn optional(&self) -> Option<String> {
        if self.text.is_empty() { None } else { Some(self.text.into()) }
    }

    fn required(&self, advice: &str) -> Result<String, Error> {
        self.optional().ok_or_else(|| self.invalid(advice))
    }

    fn parsed<T: FromStr<Err: ToString>>(&self) -> Result<Option<T>, Error> {
        let parsed = self.optional().map(|text| text.parse::<T>()).transpose();
        parsed.map_err(|error| self.invalid(&error.to_string()))
    }

    /// For a command that takes nothing else.
    fn flag(&self, flag: &str) -> Result<bool, Error> {
        if !self.text.is_empty() && self.text != flag {
            return Err(self.invalid(&format!("it takes only {flag}")));
        }
        Ok(self.text == flag)
    }

    fn invalid(&self, problem: &str) -> Error {
        Error::new(ErrorKind::InvalidParams, format!("/{}: {problem}", self.command))
    }
}

async fn help(session: &Session) -> Result<String, Error> {
    let scope = session.scope().await?;
    let all = blocking(move || Ok(scope.commands(&mut scope.config()).list())).await?;
    let line = |SlashCommand { name, description, argument_hint, .. }| {
        let usage = format!("/{name} {}", Option::unwrap_or_default(argument_hint));
        format!("{usage:<28} {description}")
    };
    Ok(all.into_iter().map(line).collect::<Vec<_>>().join("\n"))
}

async fn tools(session: &Session, changes: &str) -> Result<String, Error> {
    let signed =
        |name: &str| if name.starts_with(['+', '-']) { name.into() } else { format!("+{name}") };
    let changes: Vec<_> = changes.replace(',', " ").split_whitespace().map(signed).collect();
    let tools = if changes.is_empty() { None } else { Some(changes) };
    let setup = configure(session, SessionOptions { tools, ..SessionOptions::default() }).await?;
    let mut lines = vec![format!("tools: {}", setup.tools.join(", "))];
    for ToolGroup { name, summary, active } in setup.groups {
        lines.push(format!("{} {name:<16} {summary}", if active { "on " } else { "off" }));
    }
    Ok(lines.join("\n"))
}

/// Every run reads the files anyway. This shows the outcome without one.
async fn reload(session: &Session) -> Result<String, Error> {
    running_extensions::reload(session).await?;
    let scope = session.scope().await?;
    let problems = blocking(move || {
        let mut config = scope.config();
        config.commands();
        scope.note_extensions(&mut config);
        let model = agent::build(&scope, &mut config)?.agent.selection.model();
        Ok(config.take_problems_of_run(&model.provider))
    });
    let mut lines = vec!["the configuration is read, and holds from the next run on".to_owned()];
    for problem in problems.await? {
        if problem.status != FindingStatus::Ok {
            lines.push(problem.to_string());
        }
    }
    Ok(lines.join("\n"))
}

async fn label(session: &Session, label: String) -> Result<String, Error> {
    let entries = session.handle.history(None, Some(LABEL_LOOK_BACK)).await?.entries;
    let Some(latest) = entries.iter().rfind(|entry| entry.message().is_some()) else {
        return Err(Error::new(ErrorKind::NotFound, "there is no message to label yet"));
    };
    let label = naming::label(session, latest.id.clone(), label).await?;
    Ok(format!("labelled the latest message {label}"))
}

fn queue(prompts: Vec<QueuedPrompt>) -> String {
    if prompts.is_empty() {
        return "nothing is queued".into();
    }
    let line = |prompt: QueuedPrompt| format!("queued: {}", prompt.command.unwrap_or(prompt.text));
    prompts.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

async fn verify(session: Session, run: Arc<Run>) -> Result<(), Error> {
    let _lock = worktrees::enter(&session).await?;
    let scope = session.scope().await?;
    let checker =
        blocking(move || Ok(AgentParts::new(&scope, &mut scope.config())?.checker)).await?;
    Ok(check_project(checker, &run).await?)
}

async fn compact(
    session: Session,
    run: Arc<Run>,
    instructions: Option<String>,
) -> Result<(), Error> {
    let params = CompactParams { instructions, ..CompactParams::default() };
    if compaction::compact_in(&session, &run, params).await? == Compacted::Nothing {
        run.notice(Level::Info, "nothing is old enough to compact".into());
    }
    Ok(())
}

async fn take_back(
    session: Session,
    run: Arc<Run>,
    command: BuiltIn,
    force: bool,
) -> Result<(), Error> {
    let moved = if command == BuiltIn::Undo {
        moves::undo_in(&session, &run, force).await?
    } else {
        moves::redo_in(&session, &run, force).await?
    };
    let mut output = phrases::files_of_move(moved.files.as_ref());
    if let Some(prompt) = moved.handed_back.text {
        output.push_str(&format!("\nthe prompt that was taken back: {prompt}"));
    }
    run.notice(Level::Info, output.clone());
    run.tally().text = output;
    Ok(())
}

async fn diff(session: Session, last_run: bool) -> Result<String, Error> {
    let scope = session.scope().await?;
    let (log, _) = session.handle.log_and_options().await?;
    let changes = blocking(move || changes::of(&log, &scope, last_run)).await?;
    let mut parts = phrases::remarks_on(&changes, last_run);
    if !changes.patch.is_empty() {
        parts.push(changes.patch);
    }
    Ok(parts.join("\n"))
}

async fn stats(session: Session) -> Result<String, Error> {
    let scope = session.scope().await?;
    let (mut log, _) = session.handle.log_and_options().await?;
    blocking(move || Ok(phrases::stats(&stored::stats_of(&mut log, &scope)?))).await
}

async fn list_mcp_prompts(session: Session, name: String) -> Result<Accepted, Error> {
    let server = mcp::server(&session, name.clone()).await?;
    let listing = async move {
        match server.prompts().await {
            Ok(prompts) if prompts.is_empty() => Ok("it has no prompts".into()),
            Ok(prompts) => Ok(prompts.join("\n")),
            Err(problem) => Err(Error::new(ErrorKind::Failed, format!("/mcp:{name}: {problem}"))),
        }
    };
    session.handle.command_that_reads(listing).await
}
