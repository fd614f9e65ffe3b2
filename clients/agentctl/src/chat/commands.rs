//! The slash commands that a frontend has to carry out itself. Any other goes to the daemon.

use agentd_protocol::{method::*, *};
use anyhow::{Result, ensure};

use super::{
    Chat, Next,
    table::{Command, all_commands},
};
use crate::{
    render::Style,
    session::{self, cli::SessionCommand},
    setup::show,
};

const KEYS: &str = "\
Enter sends, and steers a run that is going on. Alt-Enter, or \\ and Enter, starts another line.
Tab completes commands and @files. Up and Ctrl-R go through the history.
Escape or Ctrl-C stops the run; when idle, Ctrl-C clears the line. Ctrl-D leaves.
!COMMAND runs a command and shows the model its output; !!COMMAND keeps that from the model.";

impl Chat<'_> {
    /// Whatever is no command of ours is a prompt.
    pub(super) async fn command(&mut self, line: &str) -> Result<Next> {
        let (name, argument) = line
            .split_once(char::is_whitespace)
            .map_or((line, ""), |(name, rest)| (name, rest.trim()));
        let Some(command) = name.strip_prefix('/').and_then(Command::named) else {
            self.prompt(line, Delivery::Steer).await?;
            return Ok(Next::Stay);
        };
        match command {
            Command::Quit => return Ok(Next::Leave),
            Command::Help => self.help().await?,
            Command::Follow => self.prompt(argument, Delivery::FollowUp).await?,
            Command::Dequeue => self.dequeue().await?,
            Command::Abort => self.abort().await?,
            Command::Tree => self.tree(argument).await?,
            Command::Undo => self.travel::<SessionUndo>(name, argument).await?,
            Command::Redo => self.travel::<SessionRedo>(name, argument).await?,
            Command::Fork => self.fork(argument).await?,
            Command::Clone => self.go_on_in_copy(argument).await?,
            Command::Resume => self.resume(argument).await?,
            Command::New => self.begin().await?,
            Command::Model if argument.is_empty() => self.pick_model().await?,
            Command::Mode if argument.is_empty() => self.pick_mode().await?,
            Command::Model | Command::Mode => self.prompt(line, Delivery::Steer).await?,
            Command::Context => {
                show::context(&self.client.call::<ContextShow>(&self.scope()).await?, false)?
            }
            Command::Export => self.export(argument).await?,
            Command::Share => self.share().await?,
        }
        Ok(Next::Stay)
    }

    async fn dequeue(&mut self) -> Result<()> {
        let prompts = self.client.call::<QueueClear>(&self.standing.session).await?.prompts;
        let texts = prompts.into_iter().map(|prompt| prompt.command.unwrap_or(prompt.text));
        self.line.draft = texts.collect::<Vec<_>>().join("\n");
        Ok(())
    }

    /// The daemon has these commands too, but cannot put the prompt back on the input line.
    async fn travel<M>(&mut self, name: &str, flag: &str) -> Result<()>
    where
        M: Method<Params = UndoParams, Result = Moved>,
    {
        ensure!(matches!(flag, "" | "--force"), "{name} takes only --force");
        let session_id = self.standing.session.session_id.clone();
        let params = UndoParams { session_id, force: !flag.is_empty(), as_of: None };
        let moved = self.call_asking::<M>(&params).await?;
        self.arrive(moved)
    }

    async fn share(&mut self) -> Result<()> {
        let session = self.standing.session.session_id.clone();
        session::share(self.client, session, async |question| self.confirm(question).await).await?;
        Ok(())
    }

    async fn export(&mut self, file: &str) -> Result<()> {
        let session = self.standing.session.session_id.clone();
        let name =
            if file.is_empty() { format!("agentd-session-{session}.html") } else { file.into() };
        let out = paths::expand_home(&name);
        if out.exists() && !self.confirm(&format!("replace {name}?")).await? {
            return Ok(());
        }
        session::carry_out(self.client, SessionCommand::Export { session, out, redact: false })
            .await?;
        Ok(self.screen.line(Style::Cyan, &format!("saved as {name}"))?)
    }

    async fn help(&mut self) -> Result<()> {
        let commands = all_commands(self.client, &self.scope()).await?;
        for SlashCommand { name, description, argument_hint, .. } in commands {
            self.screen.line(
                Style::Normal,
                &format!(
                    "{:<26} {description}",
                    format!("/{name} {}", argument_hint.unwrap_or_default())
                ),
            )?;
        }
        Ok(self.screen.line(Style::Dim, KEYS)?)
    }
}
