//! Waiting for the user, while the daemon's news is taken in and the screen is kept current.

use std::time::Duration;

use agentd_client::{Client, Incoming, LinkState};
use agentd_protocol::{method::*, *};
use anyhow::Result;
use crossterm::event::{self, KeyCode, KeyEvent, KeyEventKind};
use futures_util::{
    FutureExt, StreamExt,
    future::{LocalBoxFuture, OptionFuture},
    stream::FuturesUnordered,
};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
    time::{Instant, sleep_until},
};

use super::{
    Chat, SHOWN_ENTRIES,
    editor::Draft,
    keys::Action,
    list::List,
    screen::{Picture, Size},
    status::{SPIN_MS, Stale},
};
use crate::{
    dialogs::how_it_closed,
    link,
    phrases::summary,
    show::{Row, Style, events},
};

const FRAME: Duration = Duration::from_millis(16);
/// Other daemons' sessions change with no word, and a new connection watches nothing.
const INBOX_REFRESH: Duration = Duration::from_secs(30);

pub struct Pump<'a> {
    /// The calls whose replies nobody waits for.
    pub background: FuturesUnordered<LocalBoxFuture<'a, Done>>,
    /// The menu's entries.
    pub lookup: Option<LocalBoxFuture<'a, List>>,
    pub link: watch::Receiver<LinkState>,
    /// How often the link has dropped or come back.
    pub link_changes: u64,
    pub interrupt: Signal,
    terminate: Signal,
    hang_up: Signal,
    drawn: Instant,
    has_changed: bool,
    inbox_fetched: Instant,
}

pub enum Input {
    /// With what it is bound to.
    Key(KeyEvent, Option<Action>),
    Paste(String),
    /// The session with this id has begun or ended some work.
    Changed(String),
}

/// What a call in the background has brought.
pub enum Done {
    /// For the session with this id.
    Setup(String, Option<Setup>),
    Totals(String, Box<Stats>),
    Inbox(Vec<InboxItem>),
    Say(Vec<Row>),
    /// The same, about the session with this id, and with what to call the user for.
    Landing(String, Vec<Row>, String),
    Nothing,
}

/// The chat is over. With a text, that is why it could not go on.
#[derive(Debug, thiserror::Error)]
#[error("the chat has ended")]
pub struct Ended(pub Option<String>);

impl Pump<'_> {
    pub fn new(client: &Client) -> Result<Self> {
        Ok(Self {
            background: FuturesUnordered::new(),
            lookup: None,
            link: client.link_state(),
            link_changes: 0,
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hang_up: signal(SignalKind::hangup())?,
            drawn: Instant::now() - FRAME,
            has_changed: true,
            inbox_fetched: Instant::now(),
        })
    }
}

impl<'a> Chat<'a> {
    /// Shows `picture` until there is something for the caller. Dropping the future loses nothing.
    pub(super) async fn input(
        &mut self,
        picture: impl Fn(&Self, Size) -> Picture,
    ) -> Result<Input> {
        self.pump.has_changed = true;
        loop {
            self.show_next_question();
            let pause = if self.pump.has_changed {
                FRAME
            } else if self.standing.is_busy()
                || self.home.is_some() && self.board.is_anyone_working()
            {
                Duration::from_millis(SPIN_MS)
            } else {
                INBOX_REFRESH
            };
            let pump = &mut self.pump;
            let input = tokio::select! {
                biased;
                _ = pump.terminate.recv() => Err(Ended(None))?,
                _ = pump.hang_up.recv() => Err(Ended(None))?,
                _ = pump.interrupt.recv() => Some(Input::Key(KeyCode::Null.into(), Some(Action::Clear))),
                event = self.screen.event() => match event.ok_or(Ended(None))? {
                    event::Event::Key(key) if key.kind != KeyEventKind::Release => {
                        Some(Input::Key(key, self.preferences.action(key)))
                    }
                    event::Event::Paste(text) => Some(Input::Paste(text)),
                    _ => None,
                },
                Some(list) = OptionFuture::from(pump.lookup.as_mut()) => {
                    pump.lookup = None;
                    self.menu.fill(list);
                    None
                }
                state = link::change(&mut pump.link) => {
                    self.link_changed(state);
                    // The caller may have prompts that have waited.
                    Some(Input::Changed(self.standing.session_id.clone()))
                }
                Some(done) = pump.background.next() => self.finish(done),
                () = sleep_until(pump.drawn + pause) => {
                    self.draw(&picture).map_err(|error| Ended(Some(error.to_string())))?;
                    continue;
                }
                incoming = self.client.next() => self.take(incoming)?,
            };
            self.pump.has_changed = true;
            if let Some(input) = input {
                return Ok(input);
            }
        }
    }

    pub(super) fn in_background(&mut self, work: impl Future<Output = Done> + 'a) {
        self.pump.background.push(work.boxed_local());
    }

    pub(super) fn watch_inbox(&mut self) {
        let client = self.client;
        self.pump.inbox_fetched = Instant::now();
        self.in_background(async move {
            let watching = client.call::<InboxWatch>(&InboxParams { all: true }).await;
            watching.map_or(Done::Nothing, |inbox| Done::Inbox(inbox.items))
        });
    }

    pub(super) fn fetch_totals(&mut self) {
        let client = self.client;
        let selector = self.selector();
        self.in_background(async move {
            let stats = client.call::<SessionStats>(&selector).await;
            stats.map_or(Done::Nothing, |stats| Done::Totals(selector.session, stats.into()))
        });
    }

    fn fetch_setup(&mut self) {
        let client = self.client;
        let id = self.standing.session_id.clone();
        self.in_background(async move { Done::Setup(id.clone(), setup_of(client, id).await) });
    }

    fn draw(&mut self, picture: &impl Fn(&Self, Size) -> Picture) -> std::io::Result<()> {
        if self.pump.inbox_fetched.elapsed() >= INBOX_REFRESH {
            self.watch_inbox();
        }
        self.screen.print(self.transcript.take());
        self.screen.set_title(self.title())?;
        self.screen.draw(picture(self, self.screen.size()))?;
        self.pump.drawn = Instant::now();
        self.pump.has_changed = false;
        Ok(())
    }

    fn finish(&mut self, done: Done) -> Option<Input> {
        match done {
            Done::Setup(id, setup) if id == self.standing.session_id => self.standing.setup = setup,
            Done::Totals(id, stats) if id == self.standing.session_id => {
                self.standing.set_totals(*stats)
            }
            Done::Inbox(items) => self.board.reset(items),
            Done::Say(rows) => self.transcript.add(rows),
            Done::Landing(id, rows, news) => {
                self.transcript.add_apart(rows);
                self.call_user(&news);
                return Some(Input::Changed(id));
            }
            Done::Setup(..) | Done::Totals(..) | Done::Nothing => {}
        }
        None
    }

    fn take(&mut self, incoming: Option<Incoming>) -> Result<Option<Input>, Ended> {
        let id = &self.standing.session_id;
        match incoming {
            None => {
                let mut problem = link::why_gone(self.client, "the daemon is gone");
                if !self.is_unused {
                    problem.push_str(&format!(
                        ". The session is saved: continue with `agentctl chat --session {id}`"
                    ));
                }
                return Err(Ended(Some(problem)));
            }
            Some(Incoming::Event(event)) if *event.session_id == *id => {
                self.observe(event.event)?
            }
            Some(Incoming::Inbox(change)) => return Ok(self.inbox_changed(*change)),
            Some(Incoming::Restarted(snapshot)) => {
                self.transcript.say(Style::Yellow, "reconnected; some events were missed");
                self.start_from(&snapshot, self.standing.name.clone(), SHOWN_ENTRIES);
                self.fetch_setup();
                self.watch_inbox();
            }
            Some(Incoming::Lost(_, error)) => return Err(Ended(Some(error.message))),
            // Dialogs are drawn from the events, and answered with `dialog/answer`.
            Some(_) => {}
        }
        Ok(None)
    }

    fn observe(&mut self, event: Event) -> Result<(), Ended> {
        self.transcript.observe(&event);
        match self.standing.observe(&event) {
            Stale::Nothing => {}
            Stale::Setup => self.fetch_setup(),
            Stale::Totals => self.fetch_totals(),
        }
        let title = self.standing.title.as_deref().unwrap_or("agentd");
        match event {
            Event::Entry { entry }
                if entry.message().is_some()
                    || matches!(entry.body, EntryBody::SessionInfo { .. }) =>
            {
                self.is_unused = false;
                self.home = None;
            }
            Event::DialogOpen { dialog } => {
                self.call_user(&format!("{title}: {}", dialog.question.title));
                self.questions.add(*dialog);
            }
            Event::DialogClose { dialog_id, resolution } => {
                self.close_question(&dialog_id, &how_it_closed(&resolution))
            }
            Event::RunEnd(end)
                if end.outcome != Outcome::Aborted && !events::was_a_command(&end) =>
            {
                self.call_user(&format!("{title}: {}", summary(&end)))
            }
            Event::Quit => return Err(Ended(None)),
            Event::Deleted => {
                let id = &self.standing.session_id;
                let problem = format!(
                    "the session was deleted; `agentctl session restore {id}` brings it back"
                );
                return Err(Ended(Some(problem)));
            }
            _ => {}
        }
        Ok(())
    }

    fn inbox_changed(&mut self, change: InboxChange) -> Option<Input> {
        let id = change.session_id.clone();
        let is_own = id == self.standing.session_id;
        let asked = change.item.as_ref().and_then(|item| item.dialog.as_ref());
        if let Some(open) = self.questions.front().filter(|open| open.session_id == id && !is_own)
            && asked.is_none_or(|asked| asked.dialog_id != open.dialog_id)
        {
            self.close_question(&open.dialog_id.clone(), "it no longer waits for this answer");
        }
        let status = |chat: &Self| chat.board.item(&id).map(|item| item.status);
        let before = status(self);
        if let Some(news) = self.board.change(change).filter(|_| !is_own) {
            self.call_user(&news);
        }
        (status(self) != before).then_some(Input::Changed(id))
    }

    fn show_next_question(&mut self) {
        if let Some(Dialog { question, .. }) = self.questions.newly_shown() {
            self.transcript.add_apart(events::question(question));
        }
        if self.editor.is_empty()
            && let Some(prefill) = self.questions.take_prefill()
        {
            self.editor.put_back(Draft::from(prefill));
        }
        if self.questions.front().is_none()
            && let Some(draft) = self.held.take()
        {
            self.editor.put_back(draft);
        }
    }

    /// What was being typed for it must not become a prompt, or the answer to the next one.
    fn close_question(&mut self, dialog_id: &str, how: &str) {
        let is_draft_for_it = self.questions.was_shown_by(self.editor.begun());
        if self.questions.close(dialog_id) {
            self.transcript.say(Style::Yellow, &format!("  {how}"));
            if is_draft_for_it {
                self.history.keep_for_now(self.editor.take());
            }
        }
    }

    fn call_user(&self, text: &str) {
        if self.preferences.notifies {
            let _ = self.screen.call_user(text);
        }
    }
}

/// `None` if the session has no usable model.
pub async fn setup_of(client: &Client, session_id: String) -> Option<Setup> {
    let unchanged = ConfigureParams { session_id, ..Default::default() };
    client.call::<SessionConfigure>(&unchanged).await.ok()
}
