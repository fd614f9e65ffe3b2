//! Carries out the built-in slash commands.
//!
//! In an idle session each is a run with no turns, so a frontend needs to know nothing of them.

use std::sync::Arc;

use agentd_protocol::*;

use super::{Handle, Session, runs::new_id};
use crate::{
    blocking,
    config::{commands, split},
};

impl Handle {
    /// `None` if the prompt is no built-in command.
    pub(super) async fn built_in(&self, prompt: &PromptParams) -> Option<Result<Accepted, Error>> {
        let (name, argument) = commands::parse(&prompt.text)?;
        let server = name.strip_prefix("mcp:").filter(|server| !server.contains(':'));
        server
            .map(drop)
            .or_else(|| commands::built_in().find(|command| command.name == name).map(drop))?;
        if prompt.joined() != prompt.text || !prompt.images.is_empty() {
            return Some(Err(Error::new(
                ErrorKind::InvalidParams,
                format!("/{name} takes no files or images"),
            )));
        }
        let argument = (!argument.is_empty()).then(|| argument.to_owned());
        Some(match name {
            "verify" => self.verify().await,
            "compact" => self.compact_as_run(argument).await,
            _ => match self.at_once(name, argument).await {
                Ok(output) => self.call(|session| Ok(session.answer_command(output))).await,
                Err(error) => Err(error),
            },
        })
    }

    async fn at_once(&self, name: &str, argument: Option<String>) -> Result<String, Error> {
        let invalid =
            |problem: String| Error::new(ErrorKind::InvalidParams, format!("/{name}: {problem}"));
        let mut options = SessionOptions::default();
        match name {
            "help" => return self.help().await,
            "reload" => return self.reload().await,
            "name" => {
                let new = argument.ok_or_else(|| invalid("give the new name".into()))?;
                return self
                    .call(move |session| {
                        session.rename(&new).map(|_| format!("the session is named {new}"))
                    })
                    .await;
            }
            "tools" => return self.tools(argument).await,
            _ if name.starts_with("mcp:") => {
                let listed = self.mcp_server(name).await?.prompts().await.map_err(invalid)?;
                return Ok(if listed.is_empty() {
                    "it has no prompts".into()
                } else {
                    listed.join("\n")
                });
            }
            "model" => options.model = argument,
            "profile" => options.profile = argument,
            "mode" => {
                let mode = argument.map(|mode| mode.parse::<Mode>()).transpose();
                options.mode = mode.map_err(|error| invalid(error.to_string()))?;
            }
            _ => {
                let level = argument.map(|level| level.parse::<ThinkingLevel>()).transpose();
                options.thinking = level.map_err(|error| invalid(error.to_string()))?;
            }
        }
        Ok(self.configure(options).await?.to_string())
    }

    /// The text of an MCP server's prompt, if the command is `/mcp:SERVER:PROMPT`.
    pub(super) async fn mcp_prompt(&self, text: &str) -> Result<Option<String>, Error> {
        let Some((name, arguments)) = commands::parse(text) else { return Ok(None) };
        let Some((_, prompt)) = name.strip_prefix("mcp:").and_then(|rest| rest.split_once(':'))
        else {
            return Ok(None);
        };
        let arguments = split(arguments).into_iter().map(Into::into).collect();
        let text = self.mcp_server(name).await?.prompt(prompt, arguments).await;
        let text = text.and_then(|text| {
            if text.trim().is_empty() { Err("its text is empty".into()) } else { Ok(text) }
        });
        text.map(Some).map_err(|problem| {
            Error::new(ErrorKind::InvalidParams, format!("cannot use /{name}: {problem}"))
        })
    }

    async fn mcp_server(&self, command: &str) -> Result<Arc<agentd_mcp::Server>, Error> {
        let (basis, name) = (
            self.call(Session::basis).await?,
            command.split(':').nth(1).unwrap_or_default().to_owned(),
        );
        blocking(move || {
            basis.kit(&mut basis.config())?;
            let missing =
                format!("there is no MCP server {name:?}; `agentctl mcp list` shows them");
            basis.live.servers.find(&name).ok_or(Error::new(ErrorKind::NotFound, missing))
        })
        .await
    }

    async fn tools(&self, changes: Option<String>) -> Result<String, Error> {
        let signed = |name: &str| {
            if name.starts_with(['+', '-']) { name.into() } else { format!("+{name}") }
        };
        let tools = changes.map(|changes| {
            changes.replace(',', " ").split_whitespace().map(signed).collect::<Vec<_>>()
        });
        let Setup { tools, groups, .. } = self
            .configure(SessionOptions {
                tools: tools.filter(|all| !all.is_empty()),
                ..SessionOptions::default()
            })
            .await?;
        let line = |ToolGroup { name, summary, active }| {
            format!("\n{} {name:<16} {summary}", if active { "on " } else { "off" })
        };
        Ok(format!(
            "tools: {}{}",
            tools.join(", "),
            groups.into_iter().map(line).collect::<String>()
        ))
    }

    async fn help(&self) -> Result<String, Error> {
        let basis = self.call(Session::basis).await?;
        let all = blocking(move || Ok(basis.commands(&mut basis.config()).list())).await?;
        let line = |SlashCommand { name, description, argument_hint, .. }| {
            format!(
                "{:<28} {description}",
                format!("/{name} {}", Option::unwrap_or_default(argument_hint))
            )
        };
        Ok(all.into_iter().map(line).collect::<Vec<_>>().join("\n"))
    }

    /// Every run reads the files anyway. This shows the outcome without one.
    async fn reload(&self) -> Result<String, Error> {
        self.call(Session::reload_extensions).await?;
        let basis = self.call(Session::basis).await?;
        let assembled = blocking(move || {
            let mut config = basis.config();
            config.commands();
            basis.assemble(config, Default::default())
        });
        let problems = assembled
            .await?
            .problems
            .into_iter()
            .filter(|problem| problem.status != FindingStatus::Ok)
            .map(|problem| format!("\n{problem}"));
        Ok(["the configuration is read, and holds from the next run on".into()]
            .into_iter()
            .chain(problems)
            .collect())
    }

    async fn verify(&self) -> Result<Accepted, Error> {
        self.errand(|basis, run| async move {
            let checker = blocking(move || Ok(basis.kit(&mut basis.config())?.checker)).await?;
            Ok(checker.on_demand(&run).await?)
        })
        .await
    }

    async fn compact_as_run(&self, instructions: Option<String>) -> Result<Accepted, Error> {
        let params = CompactParams { instructions, ..CompactParams::default() };
        let handle = self.clone();
        self.errand(|basis, run| async move {
            if handle.compact_in(basis, &run, params).await? == Compacted::Nothing {
                run.notice(Level::Info, "nothing is old enough to compact".into());
            }
            Ok(())
        })
        .await
    }
}

impl Session {
    fn answer_command(&mut self, output: String) -> Accepted {
        let notice = Event::Notice { level: Level::Info, message: output.clone() };
        let run_id = if self.runs.is_active() { String::new() } else { new_id() };
        if self.runs.is_active() {
            self.emit(notice);
        } else {
            let end = RunEnd { run_id: run_id.clone(), text: output.clone(), ..RunEnd::default() };
            let events =
                [Event::RunStart { run_id: run_id.clone() }, notice, Event::RunEnd(Box::new(end))];
            events.into_iter().for_each(|event| self.emit(event));
        }
        Accepted { prompt_id: String::new(), run_id, queued: false, output: Some(output) }
    }
}
