//! `agentctl chat`: the inbox, and a conversation in the terminal's own scrollback. Leaving stops nothing.
//!
//! [`Chat`] owns the parts, each of which has a module: the screen, the editor, the transcript, the
//! questions, the board. Whatever waits for the user does so in [`Chat::input`], which keeps them current.

mod board;
mod commands;
mod composer;
mod editor;
mod first_model;
mod keys;
mod layout;
mod list;
mod menu;
mod moves;
mod outage;
mod pickers;
mod pump;
mod questions;
mod screen;
mod sending;
mod status;
mod table;
mod team;
mod transcript;
mod views;

use std::{
    collections::VecDeque,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    time::Duration,
};

use agentd_client::Client;
use agentd_protocol::{method::*, socket::Location, *};
use anyhow::{Result, bail};
use tokio::time::timeout;

use self::{
    board::Board,
    editor::{Draft, Editor, History},
    keys::{Action, Preferences},
    menu::Menu,
    pump::{Ended, Pump},
    questions::Questions,
    screen::Screen,
    status::Standing,
    transcript::Transcript,
};
use crate::{
    Exit, Target, Usage, attach,
    cli::ChatArguments,
    input, run, session,
    show::Style,
    terminal::{self, note},
};

const SHOWN_ENTRIES: usize = 40;
const END_OF_TYPING: Duration = Duration::from_secs(2);
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);
const GIVEN_UP: &str =
    "the daemon had not answered; it may still take what you sent, which is also in the history";

struct Chat<'a> {
    client: &'a Client,
    arguments: ChatArguments,
    preferences: Preferences,
    screen: Screen,
    pump: Pump<'a>,
    editor: Editor,
    history: History,
    menu: Menu,
    transcript: Transcript,
    standing: Standing,
    questions: Questions,
    board: Board,
    /// Where the chat was started, and so where the inbox starts sessions.
    folder: PathBuf,
    /// Set while the inbox is in view. The open session is then an unused one in `folder`.
    home: Option<StartMode>,
    /// What the inbox starts sessions with. A session that is opened from it has no say in that.
    home_options: SessionOptions,
    /// Whether the session was started here and has no entry.
    is_unused: bool,
    /// The draft that has made way for another session's question.
    held: Option<Draft>,
    /// What was sent while the chat waited for the daemon.
    deferred: VecDeque<(Draft, Delivery)>,
    /// Whether the last key typed a backslash.
    is_after_backslash: bool,
}

/// What a prompt in the inbox starts.
#[derive(Clone, Copy, PartialEq)]
enum StartMode {
    Here,
    Worktree,
    Attempts,
}

pub async fn chat(target: &Target, mut arguments: ChatArguments) -> Result<Exit> {
    if !terminal::is_attended() || !io::stdout().is_terminal() {
        bail!(Usage(
            "chat needs a terminal; use `agentctl run` in a script, or see `agentctl --help`"
                .into()
        ));
    }
    arguments.start.hand_over_prompt(&mut arguments.prompt);
    let first = (!arguments.prompt.is_empty())
        .then(|| input::gather(&arguments.prompt, None))
        .transpose()?;
    let home = Location::from_env()?.home;
    let target = &Target { is_quiet: !terminal::is_dumb(), ..target.clone() };
    let chatting = target.with(async |client| {
        let start = &arguments.start;
        if start.session.is_none() && !start.latest {
            first_model::offer_set_up(target, client, start.choices.options()).await?;
        }
        let (opened, is_new) = run::open(client, &arguments.start, true).await?;
        if terminal::is_dumb() {
            return attach::converse_by_lines(client, opened.session_id, first).await;
        }
        let mut chat = Chat::new(client, arguments, &home)?;
        let keyboard = chat.screen.keyboard.clone();
        let ending = tokio::select! {
            biased;
            ending = chat.converse(opened.session_id, is_new, first) => ending,
            Ok(()) = keyboard.given_up() => Ended(Some(GIVEN_UP.into())),
        };
        let is_cut_short = ending.0.is_some() && !chat.editor.is_empty();
        let has_unsent = !chat.deferred.is_empty();
        if is_cut_short {
            chat.hear_out().await;
        }
        let farewell = chat.farewell(target.standalone);
        chat.close().await;
        match ending {
            Ended(Some(problem)) if is_cut_short || has_unsent => {
                bail!("{problem}. In the next chat, ↑ brings your draft back")
            }
            Ended(Some(problem)) => bail!(problem),
            Ended(None) if has_unsent => {
                note("a prompt was not sent; in the next chat, ↑ brings it back")
            }
            Ended(None) => farewell.iter().for_each(|farewell| note(farewell)),
        }
        Ok(Exit::Done)
    });
    chatting.await
}

impl<'a> Chat<'a> {
    fn new(client: &'a Client, arguments: ChatArguments, home: &Path) -> Result<Self> {
        let (preferences, problem) = Preferences::load(home)?;
        let folder = session::here()?;
        let screen = Screen::new()?;
        let hint = format!(" ({} opens)", preferences.key_of(Action::Expand));
        let mut transcript = Transcript::new(screen.is_coloured, hint);
        if let Some(problem) = problem {
            transcript.say(Style::Yellow, &format!("{problem:#}"));
        }
        let history = if arguments.start.no_session { None } else { Some(home.join("history")) };
        Ok(Self {
            client,
            home_options: SessionOptions { interactive: true, ..arguments.start.choices.options() },
            arguments,
            pump: Pump::new(client)?,
            editor: Editor::new(preferences.uses_vi),
            history: History::load(history),
            menu: Menu::default(),
            standing: Standing::default(),
            questions: Questions::default(),
            board: Board::default(),
            home: None,
            is_unused: false,
            held: None,
            deferred: VecDeque::new(),
            is_after_backslash: false,
            preferences,
            screen,
            transcript,
            folder,
        })
    }

    /// Until the user leaves, or the chat cannot go on.
    async fn converse(&mut self, id: String, is_new: bool, first: Option<PromptParams>) -> Ended {
        if let Err(error) = self.enter(id, SHOWN_ENTRIES, is_new).await {
            return Ended(Some(format!("{error:#}")));
        }
        let mut outcome = self.open_with(first).await;
        loop {
            match outcome.map_err(anyhow::Error::downcast::<Ended>) {
                Ok(()) => {}
                Err(Ok(ended)) => return ended,
                Err(Err(error)) => self.complain(&error),
            }
            outcome = self.take_turn().await;
        }
    }

    async fn open_with(&mut self, first: Option<PromptParams>) -> Result<()> {
        self.watch_inbox();
        if self.is_unused && self.arguments.start.worktree.is_none() && first.is_none() {
            self.home = Some(StartMode::Here);
        }
        if self.arguments.resume {
            self.resume("").await?;
        }
        match first {
            Some(prompt) => self.send(prompt).await,
            None => Ok(()),
        }
    }

    /// Goes on to a session that is loaded, and shows its last `shown` entries.
    async fn enter(&mut self, session_id: String, shown: usize, is_new: bool) -> Result<()> {
        if session_id == self.standing.session_id {
            return Ok(());
        }
        let limit = Some(SHOWN_ENTRIES);
        let params = AttachParams { session_id, dialogs: true, limit, ..Default::default() };
        let snapshot = self.client.attach(params).await?;
        self.leave().await;
        self.is_unused = is_new;
        self.home = None;
        self.board.let_go();
        let loaded = self.client.call::<DaemonStatus>(&Empty {}).await?.sessions;
        let own = loaded.into_iter().find(|it| it.session_id == snapshot.session.session_id);
        for warning in &snapshot.session.warnings {
            self.transcript.say(Style::Yellow, warning);
        }
        self.start_from(&snapshot, own.and_then(|it| it.name), shown);
        // The footer is right from its first picture.
        self.standing.setup = pump::setup_of(self.client, self.standing.session_id.clone()).await;
        Ok(())
    }

    fn start_from(&mut self, snapshot: &Snapshot, name: Option<String>, shown: usize) {
        self.standing = Standing::of(snapshot, name);
        self.transcript.start_from(snapshot, shown);
        self.questions = Questions::default();
        for dialog in &snapshot.dialogs {
            self.questions.add(dialog.clone());
        }
        self.fetch_totals();
    }

    /// A session that was never used would otherwise wait a day for its first prompt.
    async fn leave(&mut self) {
        let session = self.standing.session_id.clone();
        if self.is_unused && !self.standing.is_busy() && !self.is_link_down() {
            let _ = self.client.call::<SessionDelete>(&Selector { session: session.clone() }).await;
        }
        let _ = self.client.detach(&session).await;
    }

    /// Takes the rest of what is being typed, which the shell would otherwise run.
    async fn hear_out(&mut self) {
        while let Ok(Some(event)) = timeout(END_OF_TYPING, self.screen.event()).await {
            let Some(key) = event.as_key_press_event() else { continue };
            match self.preferences.action(key) {
                Some(Action::Send | Action::Clear | Action::Leave) => return,
                action => _ = self.editor.key(key, action),
            }
        }
    }

    /// What was being written is in the next chat's history.
    async fn close(mut self) {
        // A line that an extension has asked for may be a password.
        let asks_for_line =
            self.questions.front().is_some_and(|it| it.question.kind == DialogKind::Input);
        if asks_for_line && self.questions.was_shown_by(self.editor.begun()) {
            self.editor.take();
        }
        let unsent = self.deferred.drain(..).map(|(draft, _)| draft);
        for draft in unsent.chain(self.held.take()).chain([self.editor.take()]) {
            self.history.add(&draft);
        }
        self.screen.print(self.transcript.take());
        let _ = self.screen.release();
        let _ = timeout(TIME_TO_LEAVE, self.leave()).await;
    }

    fn farewell(&self, is_standalone: bool) -> Option<String> {
        let way_back = format!("`agentctl chat --session {}` comes back", self.standing.session_id);
        match (self.standing.is_busy(), is_standalone) {
            (true, false) => Some(format!("the work goes on; {way_back}")),
            (false, false) if self.is_unused && self.board.is_anyone_working() => {
                Some("the work goes on; `agentctl` shows the inbox again".into())
            }
            _ if self.is_unused || self.arguments.start.no_session => None,
            (true, true) => {
                Some(format!("the run has stopped with its private daemon; {way_back}"))
            }
            (false, _) => Some(way_back),
        }
    }

    fn scope(&self) -> Scope {
        Scope { session: Some(self.standing.session_id.clone()), ..Scope::default() }
    }

    fn selector(&self) -> Selector {
        Selector { session: self.standing.session_id.clone() }
    }

    fn complain(&mut self, error: &anyhow::Error) {
        self.transcript.say(Style::Red, &format!("{error:#}"));
    }
}
