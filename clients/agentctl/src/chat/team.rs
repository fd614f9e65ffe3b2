//! Running several agents: going to the inbox, acting on its items, starting agents and landing their work.

use agentd_cli::far_side::aim_hints;
use agentd_protocol::{method::*, *};
use anyhow::{Context, Result, bail, ensure};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{
    Chat, StartMode,
    keys::Action,
    pump::{Done, Ended},
};
use crate::{
    continuing,
    land::{self, Described},
    show::{Style, row, rows},
    terminal::one_line,
};

const TITLE_CHARS: usize = 60;

pub enum LandingKind {
    /// With the commit's message, if the user has given one.
    Merge(Option<String>),
    PullRequest,
    Undo,
}

impl Chat<'_> {
    /// The session that was open goes on, and is in the list if it works or has work to land.
    pub(super) async fn go_home(&mut self) -> Result<()> {
        if self.home.is_none() {
            ensure!(
                self.is_unused || !self.arguments.start.no_session,
                "this session is not stored, so it would end; /new leaves it"
            );
            self.begin_in(self.folder.clone(), self.home_options.clone()).await?;
            self.transcript.add_apart(vec![row(Style::Chosen, "── Inbox")]);
        }
        self.home.get_or_insert(StartMode::Here);
        self.watch_inbox();
        Ok(())
    }

    pub(super) fn is_in_list(&self) -> bool {
        self.home.is_some() && self.board.chosen().is_some() && self.questions.front().is_none()
    }

    /// Says whether the list had a use for the key. Any other goes back to the editor.
    pub(super) async fn list_key(&mut self, key: KeyEvent, action: Option<Action>) -> Result<bool> {
        let Some(item) = self.board.chosen().cloned() else { return Ok(false) };
        let InboxItem { session_id, name, dialog, .. } = item;
        let letter = key.code.as_char().filter(|_| key.modifiers == KeyModifiers::NONE);
        match (action, letter) {
            (Some(Action::Up), _) | (_, Some('k')) => self.board.step(false),
            (Some(Action::Down), _) | (_, Some('j')) => self.board.step(true),
            (Some(Action::Stop | Action::Clear), _) => self.board.let_go(),
            _ if key.code == KeyCode::Enter
                && let Some(dialog) = dialog =>
            {
                self.held = Some(self.editor.take());
                self.transcript.add_apart(vec![row(
                    Style::Bold,
                    format!("{} asks:", one_line(&name, TITLE_CHARS)),
                )]);
                self.questions.add(dialog);
            }
            _ if key.code == KeyCode::Enter || letter == Some('o') => {
                self.open(
                    OpenParams { session: session_id, keep_env: true, ..Default::default() },
                    &name,
                )
                .await?
            }
            (Some(Action::Changes), _) | (_, Some('c')) => self.review(session_id).await?,
            (_, Some('l')) => _ = self.offer_to_land(session_id, &name).await?,
            (_, Some('s')) if item.status != Status::Idle => {
                if self.confirm(&format!("Stop {}?", one_line(&name, TITLE_CHARS))).await? {
                    self.abort(session_id).await?;
                }
            }
            (_, Some('g')) if item.reason == InboxReason::Interrupted => {
                self.continue_beside(session_id, &name).await?
            }
            (_, Some('x')) => {
                let question = format!(
                    "Dismiss {}? Its work has not landed. That stays in its worktree, and /resume finds it.",
                    one_line(&name, TITLE_CHARS)
                );
                if !item.unlanded || self.confirm(&question).await? {
                    self.board.step_off(&session_id);
                    let params = ClearParams { session: Some(session_id), all: true };
                    self.client.call::<InboxClear>(&params).await?;
                }
            }
            _ => {
                self.board.let_go();
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `/continue`: this session's run, or in the inbox every one that is interrupted.
    pub(super) async fn continue_command(&mut self) -> Result<()> {
        if self.home.is_none() {
            let prompt = self.standing.continuation.clone();
            return self.send(prompt.context("no crash has interrupted this session")?).await;
        }
        let items = continuing::interrupted(self.client).await?;
        ensure!(!items.is_empty(), "the inbox has no interrupted session");
        for InboxItem { session_id, name, .. } in items {
            match self.continue_beside(session_id, &name).await {
                Err(error) if !error.is::<Ended>() => self.complain(&error),
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn continue_beside(&mut self, session_id: String, name: &str) -> Result<()> {
        let prompt = continuing::prompt_for(self.client, session_id, <_>::default()).await?;
        self.call_asking::<SessionPrompt>(&prompt).await?;
        self.transcript.say(Style::Cyan, &format!("continuing {}", one_line(name, TITLE_CHARS)));
        Ok(())
    }

    /// `/worktree [--name NAME] [--with-changes] PROMPT`
    pub(super) async fn worktree_command(&mut self, mut prompt: PromptParams) -> Result<()> {
        let mut name = None;
        let mut with_changes = false;
        let mut rest = prompt.text.as_str();
        loop {
            match first_word(rest) {
                ("--with-changes", after) => (with_changes, rest) = (true, after),
                ("--name", after) => {
                    let (word, after) = first_word(after);
                    (name, rest) = (Some(word.to_owned()), after);
                }
                ("", _) => bail!(
                    "give the new agent's prompt, as in /worktree --name login Fix the redirect"
                ),
                (flag, _) if flag.starts_with("--") => {
                    bail!("/worktree takes --name NAME and --with-changes, and no {flag}")
                }
                _ => break,
            }
        }
        prompt.text = rest.into();
        self.start_in_worktree(name, with_changes, prompt).await
    }

    /// `/attempts [N PROMPT]`
    pub(super) async fn attempts_command(&mut self, prompt: PromptParams) -> Result<()> {
        if prompt.text.is_empty() {
            return self.compare_attempts().await;
        }
        let (count, text) = first_word(&prompt.text);
        let count = count
            .parse()
            .ok()
            .context("give a number first, as in /attempts 3 Speed up the parser")?;
        let attempts = Some(AttemptParams { count, ..Default::default() });
        self.send(PromptParams { text: text.into(), attempts, ..prompt.clone() }).await
    }

    pub(super) async fn start_in_worktree(
        &mut self,
        name: Option<String>,
        with_changes: bool,
        prompt: PromptParams,
    ) -> Result<()> {
        let worktree = Some(name.map_or(WorktreeChoice::Wanted(true), WorktreeChoice::Named));
        self.start_beside(CreateParams { worktree, with_changes, ..Default::default() }, prompt)
            .await
    }

    pub(super) async fn start_attempts(
        &mut self,
        count: usize,
        prompt: PromptParams,
    ) -> Result<()> {
        let attempts = Some(AttemptParams { count, ..Default::default() });
        self.start_beside(CreateParams::default(), PromptParams { attempts, ..prompt }).await
    }

    /// `/land [--pr | --undo | MESSAGE]`
    pub(super) async fn land_command(&mut self, argument: &str) -> Result<()> {
        let kind = match argument {
            "" => LandingKind::Merge(None),
            "--pr" => LandingKind::PullRequest,
            "--undo" => LandingKind::Undo,
            _ if argument.starts_with('-') => {
                bail!("/land takes --pr, --undo or the commit's message")
            }
            message => LandingKind::Merge(Some(message.into())),
        };
        let title = self.standing.title.clone().unwrap_or("this session".into());
        self.land(self.standing.session_id.clone(), &title, kind);
        Ok(())
    }

    /// Says whether a landing has begun.
    pub(super) async fn offer_to_land(&mut self, session_id: String, name: &str) -> Result<bool> {
        let review =
            self.client.call::<ReviewShow>(&Selector { session: session_id.clone() }).await?;
        let worktree = review
            .worktree
            .context("that session works in your own folder, so it has nothing to land")?;
        let target = worktree.target.as_deref().unwrap_or("its branch");
        let mut about =
            vec![row(Style::Yellow, format!("Land {} on {target}?", one_line(name, TITLE_CHARS)))];
        about.push(row(
            Style::Dim,
            "It is merged and checked first. A conflict or a failing check goes back to the agent.",
        ));
        if let count @ 1.. = review.comments.iter().filter(|comment| !comment.sent).count() {
            about.push(row(
                Style::Red,
                format!("The agent has not been sent {}.", text::counted(count, "comment")),
            ));
        }
        let kind = match self.choose(&about, &["No", "Yes", "Open a pull request instead"]).await? {
            Some(1) => LandingKind::Merge(None),
            Some(2) => LandingKind::PullRequest,
            _ => return Ok(false),
        };
        self.land(session_id, name, kind);
        Ok(true)
    }

    /// The chat goes on meanwhile, and says how it has ended.
    fn land(&mut self, session_id: String, name: &str, kind: LandingKind) {
        let client = self.client;
        let name = one_line(name, TITLE_CHARS);
        let id = session_id.clone();
        let landing = async move {
            let open =
                OpenParams { session: session_id.clone(), keep_env: true, ..Default::default() };
            client.call::<SessionOpen>(&open).await?;
            let (message, pr) = match kind {
                LandingKind::Merge(message) => (message, false),
                LandingKind::PullRequest => (None, true),
                LandingKind::Undo => {
                    return client
                        .call::<SessionUnland>(&UnlandParams { session_id, ..Default::default() })
                        .await;
                }
            };
            client
                .call::<SessionLand>(&LandParams { session_id, message, pr, ..Default::default() })
                .await
        };
        self.in_background(async move {
            let (style, text) = match landing.await.map(|landing| land::describe(&landing)) {
                Ok(Ok(Described { line, left_out: None })) => (Style::Green, line),
                Ok(Ok(Described { line, left_out: Some(rest) })) => {
                    (Style::Yellow, format!("{line}\n{rest}"))
                }
                Ok(Err(problem)) => (Style::Red, problem),
                Err(error) => (Style::Red, error.message),
            };
            let news = aim_hints(&format!("{name}: {text}"));
            Done::Landing(id, rows(style, &news), news)
        });
    }

    /// Starts a session that the user does not go on to. It reports to the inbox.
    async fn start_beside(&mut self, params: CreateParams, prompt: PromptParams) -> Result<()> {
        ensure!(
            !self.arguments.start.no_session,
            "with --no-session, no other session can be started"
        );
        self.ensure_images_are_seen(&prompt)?;
        let cwd = self
            .board
            .item(&self.standing.session_id)
            .map_or(&self.standing.cwd, |own| &own.project);
        let params =
            CreateParams { cwd: cwd.clone(), options: self.inherited_options().await, ..params };
        let session_id = self.call_asking::<SessionCreate>(&params).await?.session_id;
        let prompt = PromptParams { session_id: session_id.clone(), keep_outcome: true, ..prompt };
        if let Err(refusal) = self.call_asking::<SessionPrompt>(&prompt).await {
            if refusal.downcast_ref::<Error>().is_some_and(|error| !error.is(ErrorKind::Storage)) {
                let _ = self.client.call::<SessionDelete>(&Selector { session: session_id }).await;
            }
            return Err(refusal);
        }
        let how = if params.worktree.is_some() { "in a worktree" } else { "with attempts" };
        self.transcript.say(
            Style::Cyan,
            &format!("started {how}: {}", one_line(&prompt.joined(), TITLE_CHARS)),
        );
        Ok(())
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}
