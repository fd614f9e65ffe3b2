//! The slash commands that a frontend has to carry out itself. Any other goes to the daemon.

use agentd_protocol::{method::*, *};
use anyhow::{Context, Result};

use super::{Chat, Next};
use crate::{
    render::Style,
    session::{
        self,
        cli::{Chosen, SessionCommand},
    },
    setup::show,
};

/// Name, arguments and description.
pub const OWN: [(&str, &str, &str); 17] = [
    ("follow", "TEXT", "Queue a prompt for when the run would otherwise end"),
    ("queue", "", "List the prompts that wait"),
    ("dequeue", "", "Take them back, to edit"),
    ("abort", "", "Stop the run"),
    ("tree", "[WORDS]", "Go to another point of the conversation"),
    ("undo", "[--force]", "Take back the last run, with its changes to files"),
    ("redo", "[--force]", "Take back the last undo"),
    ("label", "NAME", "Label the latest message"),
    ("fork", "[WORDS]", "Start a new session from an earlier prompt"),
    ("clone", "[NAME]", "Go on in a copy of this session"),
    ("resume", "[WORDS]", "Go to another session of this folder"),
    ("new", "", "Start an empty session"),
    ("session", "", "Show messages, tokens and cost"),
    ("context", "", "Show what fills the context"),
    ("export", "[FILE]", "Save the session as .html or .jsonl"),
    ("share", "", "Upload a redacted copy as a secret gist, after asking"),
    ("quit", "", "Leave. The work goes on"),
];

const KEYS: &str = "\
Enter sends, and steers a run that is going on. Alt-Enter, or \\ and Enter, starts another line.
Tab completes commands and @files. Up and Ctrl-R go through the history.
Escape or Ctrl-C stops the run; when idle, Ctrl-C clears the line. Ctrl-D leaves.
!COMMAND runs a command and shows the model its output; !!COMMAND keeps that from the model.";

impl Chat<'_> {
    /// Whatever is no command is a prompt.
    pub(super) async fn command(&mut self, line: &str) -> Result<Next> {
        let (name, argument) = line
            .split_once(char::is_whitespace)
            .map_or((line, ""), |(name, rest)| (name, rest.trim()));
        let (client, session) = (self.client, self.standing.session.clone());
        let selector = Selector { session: session.session_id.clone() };
        let on = || Chosen { session: session.session_id.clone() };
        match (name.strip_prefix('/').unwrap_or_default(), argument) {
            ("quit" | "exit" | "detach", _) => return Ok(Next::Leave),
            ("help", _) => self.help().await?,
            ("follow", text) => self.prompt(text, Delivery::FollowUp).await?,
            ("queue", _) => match client.call::<QueueList>(&session).await? {
                waiting if waiting.prompts.is_empty() => {
                    self.screen.line(Style::Dim, "nothing is queued")?
                }
                waiting => self.screen.prompts("queued", &waiting)?,
            },
            ("dequeue", _) => {
                let prompts = client.call::<QueueClear>(&session).await?.prompts.into_iter();
                self.line.draft = prompts
                    .map(|prompt| prompt.command.unwrap_or(prompt.text))
                    .collect::<Vec<_>>()
                    .join("\n");
            }
            ("abort", _) => self.abort().await?,
            ("tree", words) => self.tree(words).await?,
            ("undo" | "redo", flag @ ("" | "--force")) => {
                let params = UndoParams { session_id: session.session_id, force: !flag.is_empty() };
                let moved = match name {
                    "/undo" => self.call_asking::<SessionUndo>(&params).await?,
                    _ => self.call_asking::<SessionRedo>(&params).await?,
                };
                self.arrive(moved)?;
            }
            ("undo" | "redo", _) => anyhow::bail!("{name} takes only --force"),
            ("label", label) => self.label(label).await?,
            ("fork", words) => self.fork(words).await?,
            ("clone", name) => {
                let name = (!name.is_empty()).then(|| name.into());
                let copy =
                    self.call_asking::<SessionClone>(&CloneParams { selector, name }).await?;
                self.go_on_in(copy.session_id, "a copy").await?;
            }
            ("resume", words) => self.resume(words).await?,
            ("new", _) => self.begin().await?,
            ("model", "") => self.pick_model().await?,
            ("mode", "") => self.pick_mode().await?,
            ("session", _) => drop(session::carry_out(client, SessionCommand::Stats(on())).await?),
            ("context", _) => {
                show::context(&client.call::<ContextShow>(&self.scope()).await?, false)?
            }
            ("export", file) => self.export(file).await?,
            ("share", _) => drop(
                session::share(client, on().session, async |question| self.confirm(question).await)
                    .await?,
            ),
            _ => self.prompt(line, Delivery::Steer).await?,
        }
        Ok(Next::Stay)
    }

    /// Ours hide any of the daemon's that have the same name.
    pub(super) async fn all_commands(&self) -> Result<Vec<SlashCommand>> {
        let own = OWN.map(|(name, hint, about)| SlashCommand {
            name: name.into(),
            description: about.into(),
            argument_hint: Some(hint.into()),
            path: None,
            from_extension: false,
        });
        let mut all = self.client.call::<CommandsList>(&self.scope()).await?.commands;
        all.retain(|command| OWN.iter().all(|(name, ..)| *name != command.name));
        all.splice(..0, own);
        Ok(all)
    }

    pub(super) fn scope(&self) -> Scope {
        Scope { session: Some(self.standing.session.session_id.clone()), ..Scope::default() }
    }

    pub(super) async fn prompt(&mut self, text: &str, delivery: Delivery) -> Result<()> {
        self.send(PromptParams { text: text.into(), delivery, ..Default::default() }, true).await
    }

    pub(super) async fn go_on_in(&mut self, session_id: String, what: &str) -> Result<()> {
        self.screen.line(Style::Cyan, &format!("now in {what}, {session_id}"))?;
        self.enter(session_id, 0, false).await
    }

    /// The prompt that was taken back is offered for editing.
    pub(super) fn arrive(
        &mut self,
        Moved { handed_back, summary, files, .. }: Moved,
    ) -> Result<()> {
        summary.iter().try_for_each(|summary| {
            self.screen
                .line(Style::Dim, &format!("the model is told of the other branch:\n{summary}"))
        })?;
        self.screen.line(
            Style::Cyan,
            &files.as_ref().map_or("the files were left as they are".into(), phrases::restoration),
        )?;
        self.hand_back(handed_back)
    }

    pub(super) fn hand_back(&mut self, HandedBack { text, images }: HandedBack) -> Result<()> {
        if !images.is_empty() {
            self.screen.line(Style::Yellow, "that prompt's images are not sent again")?;
        }
        self.line.draft = text.unwrap_or_default();
        Ok(())
    }

    /// With what this session has come to use, so that a new one is never less guarded.
    async fn begin(&mut self) -> Result<()> {
        self.ask_to_leave(None).await?;
        let mut options =
            SessionOptions { interactive: true, ..self.arguments.start.choices.options() };
        self.standing.read_setup(self.client).await;
        if let Some(Setup { model, thinking, mode, sandbox, .. }) = self.standing.setup.clone() {
            (options.thinking, options.mode, options.sandbox) =
                (Some(thinking), Some(mode), Some(sandbox));
            options.model = if options.base_url.is_some() { options.model } else { Some(model) };
        }
        let (cwd, no_session) = (self.standing.cwd.clone(), self.arguments.start.no_session);
        let new = self
            .client
            .call::<SessionCreate>(&CreateParams { cwd, no_session, options, ..Default::default() })
            .await?;
        self.screen.line(Style::Cyan, "now in a new session")?;
        self.enter(new.session_id, 0, true).await
    }

    async fn export(&mut self, file: &str) -> Result<()> {
        let session = self.standing.session.session_id.clone();
        let name =
            if file.is_empty() { format!("agentd-session-{session}.html") } else { file.into() };
        let in_home =
            name.strip_prefix("~/").and_then(|below| Some(std::env::home_dir()?.join(below)));
        let out = in_home.unwrap_or((&name).into());
        if out.exists() && !self.confirm(&format!("replace {name}?")).await? {
            return Ok(());
        }
        session::carry_out(self.client, SessionCommand::Export { session, out, redact: false })
            .await?;
        Ok(self.screen.line(Style::Cyan, &format!("saved as {name}"))?)
    }

    async fn label(&mut self, label: &str) -> Result<()> {
        anyhow::ensure!(!label.is_empty(), "give the label, as in /label before-refactor");
        let session_id = self.standing.session.session_id.clone();
        let entries = self
            .client
            .call::<SessionEntries>(&EntriesParams {
                session_id: session_id.clone(),
                ..Default::default()
            })
            .await?
            .entries;
        let entry = entries
            .iter()
            .rfind(|entry| entry.message().is_some())
            .context("there is no message to label yet")?
            .id
            .clone();
        self.client
            .call::<SessionLabel>(&LabelParams { session_id, entry, label: label.into() })
            .await?;
        Ok(self.screen.line(Style::Cyan, &format!("labelled; `/tree {label}` finds it"))?)
    }

    async fn help(&mut self) -> Result<()> {
        for SlashCommand { name, description, argument_hint, .. } in self.all_commands().await? {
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
