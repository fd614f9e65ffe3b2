//! Where each key goes: to the inbox's list, the menu, a question's options, or the editor.

use std::path::Path;

use agentd_protocol::{method::Method, paths::expand_home, *};
use anyhow::{Result, ensure};
use crossterm::event::KeyEvent;
use futures_util::FutureExt;
use rustix::process::{Signal, kill_current_process_group};
use tokio::signal::unix::{SignalKind, signal};

use super::{
    Chat, StartMode,
    editor::{Draft, Edge, escaped, outside, read_image},
    keys::Action,
    menu::{Kind, Query},
    pump::{Ended, Input},
};
use crate::terminal::visible;

impl Chat<'_> {
    /// Waits for one thing from the user, and carries it out.
    pub(super) async fn take_turn(&mut self) -> Result<()> {
        if !self.is_link_down()
            && let Some((draft, delivery)) = self.deferred.pop_front()
        {
            return self.submit(draft, delivery).await;
        }
        let input = self.input(Self::picture).await?;
        if let Input::Key(key, action) = input
            && self.is_in_list()
            && !self.is_link_down()
            && self.list_key(key, action).await?
        {
            return Ok(());
        }
        let outcome = match self.compose(input).await? {
            Some(Action::SearchHistory) => self.search_history().await,
            Some(action) if self.is_link_down() => self.act_without_link(action),
            Some(Action::Send) => self.send_draft(Delivery::Steer).await,
            Some(Action::FollowUp) => self.send_draft(Delivery::FollowUp).await,
            Some(Action::Inbox) => self.go_home().await,
            Some(Action::Changes) => self.review(self.standing.session_id.clone()).await,
            Some(Action::Expand) => self.show_output().await,
            _ => Ok(()),
        };
        self.follow_text();
        outcome
    }

    /// For a call that may take a while, or that extensions have a say in. Meanwhile questions can be
    /// answered, and whatever else is sent waits for its end.
    pub(super) async fn call_asking<M: Method>(&mut self, params: &M::Params) -> Result<M::Result> {
        let client = self.client;
        let mut call = std::pin::pin!(client.call::<M>(params));
        loop {
            let input = tokio::select! {
                biased;
                result = &mut call => return Ok(result?),
                input = self.input(Self::picture) => input?,
            };
            let delivery = match self.compose(input).await {
                Ok(Some(action)) if self.is_link_down() => {
                    if let Err(error) = self.act_without_link(action) {
                        self.complain(&error);
                    }
                    continue;
                }
                Ok(Some(Action::Send)) => Delivery::Steer,
                Ok(Some(Action::FollowUp)) => Delivery::FollowUp,
                Ok(_) => continue,
                Err(error) if error.is::<Ended>() => return Err(error),
                Err(error) => {
                    self.complain(&error);
                    continue;
                }
            };
            if let Some(draft) = self.offer_to_questions(delivery).await {
                self.deferred.push_back((draft, delivery));
            }
        }
    }

    /// Deals with all that concerns the draft. Returns any action that is left for the caller.
    async fn compose(&mut self, input: Input) -> Result<Option<Action>> {
        let (key, action) = match input {
            Input::Key(key, action) => (key, action),
            Input::Paste(text) => return self.paste(&text).map(|()| None),
            Input::Changed(_) => return Ok(None),
        };
        let was_after_backslash = std::mem::take(&mut self.is_after_backslash);
        match action {
            Some(Action::Complete) => self.complete().await?,
            Some(Action::Send) if self.menu.is_current && self.menu.takes_enter() => {
                self.complete().await?
            }
            // The shell needs its backslash.
            Some(Action::Send) if was_after_backslash && !self.editor.text().starts_with('!') => {
                self.editor.replace_before_cursor(1, "\n")
            }
            Some(Action::Up | Action::Down) if self.menu.is_open() => {
                self.menu.list.step(if action == Some(Action::Up) { -1 } else { 1 });
                self.menu.is_entered = true;
            }
            Some(Action::Up | Action::Down)
                if self.questions.has_options() && self.editor.is_empty() =>
            {
                self.questions.choose_next(action == Some(Action::Down))
            }
            Some(Action::Stop) if self.menu.is_open() => self.menu.is_dismissed = true,
            Some(Action::Stop) if self.editor.escape() => {}
            Some(Action::Stop | Action::Clear) => self.stop(action == Some(Action::Clear)).await?,
            Some(Action::Leave) if self.editor.is_empty() => Err(Ended(None))?,
            Some(Action::Expand) if self.editor.has_paste() => {
                let key = self.preferences.key_of(Action::ExternalEditor);
                ensure!(
                    self.editor.unfold(),
                    "that paste is too long to open here; {key} opens it in your editor"
                );
            }
            Some(Action::ExternalEditor) => self.edit_outside().await?,
            Some(Action::PasteImage) => {
                self.editor.attach(tokio::task::spawn_blocking(outside::clipboard_image).await??)
            }
            Some(Action::StartMode) => self.home = self.home.map(StartMode::next),
            Some(Action::Suspend) => self.suspend()?,
            Some(
                Action::Send
                | Action::FollowUp
                | Action::Inbox
                | Action::Changes
                | Action::Expand
                | Action::SearchHistory,
            ) => return Ok(action),
            _ => self.edit(key, action),
        }
        self.follow_text();
        Ok(None)
    }

    fn edit(&mut self, key: KeyEvent, action: Option<Action>) {
        let before = self.editor.text();
        match self.editor.key(key, action) {
            Some(Edge::Top) => self.recall(true),
            Some(Edge::Bottom) if self.history.is_being_walked() => self.recall(false),
            Some(Edge::Bottom) if self.home.is_some() && self.questions.front().is_none() => {
                self.board.step(true)
            }
            Some(Edge::Bottom) => {}
            None if self.editor.text() == before => {}
            None => {
                self.history.stop_walking();
                self.is_after_backslash = key.code.is_char('\\');
            }
        }
    }

    /// Only an empty editor, or one that holds an entry as it was, takes another.
    fn recall(&mut self, is_older: bool) {
        if !self.editor.is_empty() && !self.history.is_being_walked() {
            return;
        }
        let entry = if is_older { self.history.older() } else { self.history.newer() };
        if entry.is_none() && is_older {
            return;
        }
        self.editor.take();
        self.editor.put_back(entry.cloned().unwrap_or_default());
        // A menu would take the next arrow.
        self.follow_text();
        self.menu.is_dismissed = true;
    }

    /// A terminal pastes the path of a file that is dropped on it.
    fn paste(&mut self, text: &str) -> Result<()> {
        self.board.let_go();
        self.history.stop_walking();
        self.is_after_backslash = false;
        let path = text.trim().trim_matches(['\'', '"']).replace("\\ ", " ");
        let path = Path::new(path.strip_prefix("file://").unwrap_or(&path));
        let is_in_prompt = path.is_absolute() && !self.editor.text().starts_with(['!', '/']);
        let is_answer = self.questions.front().is_some() && !self.questions.has_options();
        let starts_line = !is_answer && self.editor.before_cursor().is_empty();
        match if is_in_prompt { read_image(path)? } else { None } {
            Some(image) => self.editor.attach(image),
            None if starts_line => self.editor.paste(&escaped(text.into()))?,
            None => self.editor.paste(text)?,
        }
        self.follow_text();
        self.menu.is_dismissed = true;
        Ok(())
    }

    /// Has the menu ask for whatever is before the cursor.
    pub(super) fn follow_text(&mut self) {
        let query = Query::at_end_of(&self.editor.before_cursor());
        if self.menu.follow(query.filter(|_| !self.editor.is_in_normal_mode())) {
            self.look_up();
        } else if self.menu.query.is_none() {
            self.pump.lookup = None;
        }
    }

    fn look_up(&mut self) {
        let look_up =
            |query: Query| query.look_up(self.client, self.scope(), self.standing.setup.clone());
        self.pump.lookup = self.menu.query.clone().map(|query| look_up(query).boxed_local());
    }

    /// Replaces the word before the cursor, and nothing after it.
    async fn complete(&mut self) -> Result<()> {
        let Some(Query { kind, word }) = self.menu.query.clone() else { return Ok(()) };
        let was_dismissed = std::mem::take(&mut self.menu.is_dismissed);
        if !self.menu.is_current {
            self.ensure_link()?;
            self.look_up();
            if let Some(lookup) = self.pump.lookup.take() {
                self.menu.fill(lookup.await);
            }
        }
        let is_choice_unseen = was_dismissed && self.menu.list.items.len() > 1;
        let Some(chosen) = self.menu.chosen().filter(|_| !is_choice_unseen) else { return Ok(()) };
        let chosen = chosen.to_owned();
        // A path with a space could not be told from the words around it.
        if let Some(path) =
            chosen.strip_prefix('@').filter(|path| path.contains(char::is_whitespace))
            && self.client.far_folder().is_none()
            && let Some(image) = read_image(&self.standing.cwd.join(expand_home(path)))?
        {
            self.editor.replace_before_cursor(word.chars().count(), "");
            self.editor.attach(image);
            return Ok(());
        }
        let is_folder = matches!(kind, Kind::File | Kind::Path) && chosen.ends_with('/');
        let text = visible(&chosen).replace('\n', "\\n") + if is_folder { "" } else { " " };
        self.editor.replace_before_cursor(word.chars().count(), &text);
        Ok(())
    }

    /// The draft stays, unless there is nothing to stop and the key `clears`.
    async fn stop(&mut self, clears: bool) -> Result<()> {
        let others = self.questions.front().filter(|it| it.session_id != self.standing.session_id);
        if let Some(dialog_id) = others.map(|dialog| dialog.dialog_id.clone()) {
            self.questions.remove(&dialog_id);
        } else if self.standing.is_busy() {
            self.ensure_link()?;
            return self.abort(self.standing.session_id.clone()).await;
        } else if !clears {
            return Ok(());
        }
        self.history.keep_for_now(self.editor.take());
        Ok(())
    }

    async fn edit_outside(&mut self) -> Result<()> {
        self.screen.release()?;
        let edited = outside::edit(&self.editor.draft().defused().unfolded()).await;
        // A Ctrl-C meanwhile was the editor's.
        self.pump.interrupt = signal(SignalKind::interrupt())?;
        self.screen.acquire()?;
        self.editor.set_text(&edited?);
        Ok(())
    }

    fn suspend(&mut self) -> Result<()> {
        self.screen.release()?;
        let stopped = kill_current_process_group(Signal::TSTP);
        self.screen.acquire()?;
        Ok(stopped?)
    }

    /// Puts a prompt that was taken back into the editor.
    pub(super) fn hand_back(&mut self, HandedBack { text, images }: HandedBack) {
        self.editor.put_back(Draft::of(text.unwrap_or_default(), images));
    }
}

impl StartMode {
    fn next(self) -> Self {
        match self {
            Self::Here => Self::Worktree,
            Self::Worktree => Self::Attempts,
            Self::Attempts => Self::Here,
        }
    }
}
