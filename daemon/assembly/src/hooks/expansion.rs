//! Puts the text that a command stands for in its place: a template's, a skill's or an MCP server's.

use agentd_agent::Run;
use agentd_platform::blocking;
use agentd_protocol::{text::command_in, *};
use agentd_runtime::{Input, RunOptions};
use async_trait::async_trait;

use crate::{methods::mcp, session::WeakSession};

/// For `/NAME` and `/skill:NAME`. It refuses any command that no earlier hook has taken.
pub struct Templates(pub WeakSession);

/// For `/mcp:SERVER:PROMPT`.
pub struct McpPrompts(pub WeakSession);

/// A prompt that still ends in the command that was typed.
struct Unexpanded<'a> {
    /// Its attachments.
    lead: &'a str,
    name: &'a str,
    arguments: &'a str,
}

#[async_trait]
impl agentd_runtime::SessionHook for Templates {
    /// A slip is refused at once, and not when the prompt's turn comes.
    async fn check(
        &self,
        prompt: &mut QueuedPrompt,
        _: &RunOptions,
        will_wait: bool,
    ) -> Result<(), Error> {
        let Some(command) = Unexpanded::of(prompt) else { return Ok(()) };
        let is_extensions = self.0.resources.programs.extensions.owner_of(command.name).is_some();
        if !will_wait || is_extensions || command.of_mcp().is_some() {
            return Ok(());
        }
        let scope = self.0.get()?.scope().await?;
        let prompt = prompt.clone();
        blocking(move || {
            let mut config = scope.config();
            let may_gain_commands = !scope.view.activity.has_agent()
                && (config.project.undecided.is_some() || scope.has_extensions(&mut config));
            if !may_gain_commands {
                scope.commands(&mut config).expand(prompt, scope.cwd())?;
            }
            Ok(())
        })
        .await
    }

    async fn input(&self, _: &Run, prompt: &mut QueuedPrompt, _: bool) -> Result<Input, Error> {
        if Unexpanded::of(prompt).is_some() {
            let scope = self.0.get()?.scope().await?;
            let typed = prompt.clone();
            let expand = move || scope.commands(&mut scope.config()).expand(typed, scope.cwd());
            let expanded = blocking(expand).await?;
            *prompt = expanded.prompt;
            self.0.resources.inlined.lock().extend(expanded.inlined);
        }
        Ok(Input::Deliver)
    }

    /// An earlier run may have ended before its first turn.
    async fn before_open(&self, _: &Run) -> Result<(), Error> {
        self.0.resources.inlined.lock().clear();
        Ok(())
    }
}

#[async_trait]
impl agentd_runtime::SessionHook for McpPrompts {
    async fn check(
        &self,
        prompt: &mut QueuedPrompt,
        _: &RunOptions,
        will_wait: bool,
    ) -> Result<(), Error> {
        if will_wait
            && let Some((server, _)) = Unexpanded::of(prompt).and_then(|command| command.of_mcp())
        {
            mcp::server(&self.0.get()?, server.into()).await?;
        }
        Ok(())
    }

    async fn input(&self, _: &Run, prompt: &mut QueuedPrompt, _: bool) -> Result<Input, Error> {
        let Some(command) = Unexpanded::of(prompt) else { return Ok(Input::Deliver) };
        let Some((server, name)) = command.of_mcp() else { return Ok(Input::Deliver) };
        let session = self.0.get()?;
        let server = mcp::server(&session, server.into()).await?;
        session.handle.rehearse_first_prompt().await?;
        session.handle.store_first_prompt().await?;
        let arguments =
            agentd_config::split(command.arguments).into_iter().map(Into::into).collect();
        let refusal = |problem: &str| {
            Error::new(ErrorKind::InvalidParams, format!("cannot use /{}: {problem}", command.name))
        };
        let text = server.prompt(name, arguments).await.map_err(|problem| refusal(&problem))?;
        if text.trim().is_empty() {
            return Err(refusal("its text is empty"));
        }
        prompt.text = format!("{}{text}", command.lead);
        Ok(Input::Deliver)
    }
}

impl<'a> Unexpanded<'a> {
    fn of(prompt: &'a QueuedPrompt) -> Option<Self> {
        let typed = prompt.command.as_deref()?;
        let (name, arguments) = command_in(typed)?;
        Some(Self { lead: prompt.text.strip_suffix(typed)?, name, arguments })
    }

    /// The names of the server and of its prompt.
    fn of_mcp(&self) -> Option<(&'a str, &'a str)> {
        self.name.strip_prefix("mcp:")?.split_once(':')
    }
}
