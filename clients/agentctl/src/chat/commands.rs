//! The slash commands that a frontend has to carry out itself. Any other goes to the daemon.

use agentd_protocol::{method::*, *};
use anyhow::{Result, ensure};

use super::{
    Chat,
    keys::Action,
    list::Item,
    menu,
    pump::Ended,
    table::{Command, all_commands},
};
use crate::{
    session::{self, cli::SessionCommand},
    setup::show,
    show::{Row, Style, row, span},
};

const SHELL_HELP: &str =
    "!COMMAND runs a command and shows the model its output; !!COMMAND keeps that from the model.";

impl Chat<'_> {
    /// `prompt` is the whole line, for the daemon or for a command that sends its argument.
    pub(super) async fn command(
        &mut self,
        name: &str,
        argument: &str,
        prompt: PromptParams,
    ) -> Result<()> {
        let Some(command) = Command::named(name, self.client, &self.scope()).await else {
            return self.send(prompt).await;
        };
        let with_argument = PromptParams { text: argument.into(), ..prompt.clone() };
        match command {
            Command::Quit => Err(Ended(None))?,
            Command::Help => self.help().await,
            Command::Follow => {
                self.send(PromptParams { delivery: Delivery::FollowUp, ..with_argument }).await
            }
            Command::Dequeue => self.dequeue().await,
            Command::Abort => self.abort(self.standing.session_id.clone()).await,
            Command::Tree => self.tree(argument).await,
            Command::Undo => self.travel::<SessionUndo>(MoveKind::Undo, argument).await,
            Command::Redo => self.travel::<SessionRedo>(MoveKind::Redo, argument).await,
            Command::Fork => self.fork(argument).await,
            Command::Clone => self.go_on_in_copy(argument).await,
            Command::Resume => self.resume(argument).await,
            Command::New => self.begin().await,
            Command::Model if argument.is_empty() => self.pick_model().await,
            Command::Mode if argument.is_empty() => {
                let current = self.standing.setup.as_ref().map(|setup| setup.mode.to_string());
                self.pick_argument("mode", "Mode", menu::modes(), current).await
            }
            Command::Model | Command::Mode => self.send(prompt).await,
            Command::Context => {
                let breakdown = self.client.call::<ContextShow>(&self.scope()).await?;
                self.step_aside()?;
                show::context(&breakdown, false)
            }
            Command::Export => self.export(argument).await,
            Command::Share => self.share().await,
            Command::Inbox => self.go_home().await,
            Command::Worktree => self.worktree_command(with_argument).await,
            Command::Attempts => self.attempts_command(with_argument).await,
            Command::Changes => self.review(self.standing.session_id.clone()).await,
            Command::Land => self.land_command(argument).await,
            Command::Continue => self.continue_command().await,
            Command::Output => self.show_output().await,
        }
    }

    async fn dequeue(&mut self) -> Result<()> {
        let session = SessionParams { session_id: self.standing.session_id.clone() };
        let prompts = self.client.call::<QueueClear>(&session).await?.prompts;
        for prompt in prompts.into_iter().rev().filter(|prompt| prompt.sender.is_none()) {
            self.hand_back(HandedBack {
                text: prompt.command.or(Some(prompt.text)),
                images: prompt.images,
            });
        }
        Ok(())
    }

    async fn pick_model(&mut self) -> Result<()> {
        let models = menu::models(self.client, &self.scope()).await?;
        ensure!(
            !models.is_empty(),
            "no model is usable; `agentctl models --all` says what each lacks"
        );
        let current = self.standing.setup.as_ref().map(|setup| setup.model.clone());
        self.pick_argument("model", "Model", models, current).await
    }

    async fn pick_argument(
        &mut self,
        command: &str,
        title: &str,
        items: Vec<Item>,
        current: Option<String>,
    ) -> Result<()> {
        let first = items.iter().position(|item| Some(&item.label) == current.as_ref());
        let Some(at) = self.pick(title, items.clone(), "", first.unwrap_or(0)).await? else {
            return Ok(());
        };
        self.send(PromptParams {
            text: format!("/{command} {}", items[at].label),
            ..Default::default()
        })
        .await
    }

    async fn share(&mut self) -> Result<()> {
        self.step_aside()?;
        let session = self.standing.session_id.clone();
        let client = self.client;
        let confirm = async |question: &str| {
            let is_confirmed = self.confirm(question).await?;
            self.step_aside()?;
            Ok(is_confirmed)
        };
        session::share(client, session, confirm).await.map(drop)
    }

    async fn export(&mut self, file: &str) -> Result<()> {
        let session = self.standing.session_id.clone();
        let name =
            if file.is_empty() { format!("agentd-session-{session}.html") } else { file.into() };
        let out = paths::expand_home(&name);
        if out.exists() && !self.confirm(&format!("replace {name}?")).await? {
            return Ok(());
        }
        self.step_aside()?;
        let export =
            SessionCommand::Export { session, out, format: None, redact: false, force: true };
        session::carry_out(self.client, export).await?;
        self.transcript.say(Style::Cyan, &format!("saved as {name}"));
        Ok(())
    }

    async fn help(&mut self) -> Result<()> {
        let line = |name: String, about: &str| {
            Row::from(vec![span(Style::Normal, format!("{name:<32} ")), span(Style::Dim, about)])
        };
        let mut rows = Vec::new();
        for command in all_commands(self.client, &self.scope()).await? {
            let SlashCommand { name, description, argument_hint, .. } = command;
            rows.push(line(format!("/{name} {}", argument_hint.unwrap_or_default()), &description));
        }
        rows.push(Row::default());
        rows.extend(self.preferences.help().map(|(keys, about)| line(keys, about)));
        rows.push(line(self.preferences.key_of(Action::Up), "Recall what you have sent"));
        rows.extend([Row::default(), row(Style::Dim, SHELL_HELP)]);
        self.transcript.add_apart(rows);
        Ok(())
    }

    /// For a report that other commands share, and that prints by itself.
    fn step_aside(&mut self) -> Result<()> {
        self.screen.print(self.transcript.take());
        Ok(self.screen.step_aside()?)
    }
}
