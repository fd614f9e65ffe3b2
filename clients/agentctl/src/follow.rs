//! Stays attached to a session: shows its events, and handles its dialogs.

use std::pin::pin;

use agentd_client::{Client, Incoming};
use agentd_protocol::{
    method::{Method, SessionAbort, SessionPrompt},
    *,
};
use anyhow::{Result, bail};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::mpsc,
};

use crate::{dialogs::Dialogs, flags::OnAsk, link, render::Renderer, show::Style, terminal};

pub struct Follower<'a> {
    pub client: &'a Client,
    pub screen: Renderer,
    pub session: SessionParams,
    pub status: Status,
    /// Nobody reads along, so what ends meanwhile stays in the inbox. It counts from the next attach.
    pub is_unattended: bool,
    /// Set once we have prompted.
    own: Option<Accepted>,
    /// Whether the run that took our prompt has ended. What the session does next is not shown.
    is_past_own_run: bool,
    /// Whether a reconnection could not resume.
    has_missed_events: bool,
    policy: Option<OnAsk>,
    dialogs: Dialogs,
    /// Not read until it is needed, so that what is typed ahead is left for the shell.
    keyboard: Option<mpsc::Receiver<String>>,
    interrupts: Signal,
}

/// What the command that follows has to decide on.
pub enum Happening {
    RunEnded(Box<RunEnd>),
    /// The end of a run as it concerns our own prompt.
    PromptEnded(Box<RunEnd>),
    /// After a run, its end comes next.
    Idle,
    /// Events were missed, and the session has been shown anew.
    Restarted,
    /// A line that answers no dialog.
    Typed(String),
    InputEnded,
    /// An extension asks frontends to end.
    Quit,
    Interrupted,
}

impl<'a> Follower<'a> {
    /// With no `policy`, a person answers the dialogs.
    pub fn new(
        client: &'a Client,
        session_id: String,
        screen: Renderer,
        policy: Option<OnAsk>,
    ) -> Result<Self> {
        link::leave_at_unheard_interrupt(client)?;
        Ok(Self {
            client,
            screen,
            session: SessionParams { session_id },
            is_unattended: false,
            own: None,
            is_past_own_run: false,
            has_missed_events: false,
            policy,
            status: Status::Idle,
            dialogs: Dialogs::new(policy),
            keyboard: None,
            interrupts: signal(SignalKind::interrupt())?,
        })
    }

    /// Asks for the last `limit` entries.
    pub async fn attach(&mut self, limit: usize) -> Result<Snapshot> {
        let session_id = self.session.session_id.clone();
        let params = AttachParams {
            session_id,
            dialogs: true,
            unattended: self.is_unattended,
            limit: Some(limit),
            ..Default::default()
        };
        let snapshot = self.client.attach(params).await?;
        self.status = snapshot.status;
        for warning in &snapshot.session.warnings {
            terminal::note(warning);
        }
        Ok(snapshot)
    }

    /// Its end comes as [`Happening::PromptEnded`].
    pub async fn prompt(&mut self, prompt: PromptParams) -> Result<Accepted> {
        let session_id = self.session.session_id.clone();
        let prompt = PromptParams { session_id, ..prompt };
        let accepted = self.client.call::<SessionPrompt>(&prompt).await?;
        self.adopt(accepted.clone());
        Ok(accepted)
    }

    /// The same for a prompt that another method has made.
    pub fn adopt(&mut self, accepted: Accepted) {
        let session_id = self.session.session_id.clone();
        self.client.wait(WaitParams { session_id, prompt_id: accepted.prompt_id.clone() });
        self.dialogs.own_prompt = Some(accepted.prompt_id.clone());
        self.own = Some(accepted);
    }

    /// Shows the session's events until a call on it returns. Ctrl-C aborts the session's work.
    pub async fn call<M: Method>(&mut self, params: &M::Params) -> Result<M::Result> {
        let client = self.client;
        let mut call = pin!(client.call::<M>(params));
        loop {
            tokio::select! {
                biased;
                happening = self.next() => match happening? {
                    Happening::Interrupted => self.abort().await?,
                    Happening::InputEnded => self.deny_from_now_on()?,
                    _ => {}
                },
                result = &mut call => return Ok(result?),
            }
        }
    }

    pub fn read_keyboard(&mut self) {
        self.keyboard = Some(terminal::lines());
    }

    /// Lets the daemon unload the session at once if nobody else needs it.
    pub async fn detach(self) {
        let _ = self.client.detach(&self.session.session_id).await;
    }

    pub async fn abort(&mut self) -> Result<()> {
        let returned = self
            .client
            .call::<SessionAbort>(&AbortParams {
                session_id: self.session.session_id.clone(),
                only: None,
            })
            .await?;
        Ok(self.screen.prompts("not sent", &returned)?)
    }

    pub async fn next(&mut self) -> Result<Happening> {
        loop {
            let typed = async { Some(self.keyboard.as_mut()?.recv().await) };
            let happening = tokio::select! {
                biased;
                _ = self.interrupts.recv() => Some(Happening::Interrupted),
                incoming = self.client.next() => match incoming {
                    Some(incoming) => self.take(incoming)?,
                    None => bail!(self.farewell()),
                },
                Some(line) = typed => self.take_line(line)?,
            };
            if let Some(happening) = happening {
                return Ok(happening);
            }
        }
    }

    fn farewell(&self) -> String {
        let id = &self.session.session_id;
        let why = link::why_gone(self.client, "the daemon is gone");
        if link::is_lost(self.client) {
            return format!(
                "{why}. The work goes on there: `agentctl wait {id}` gives its outcome"
            );
        }
        format!("{why}. The session is saved: go on with `agentctl continue {id}`")
    }

    fn take(&mut self, incoming: Incoming) -> Result<Option<Happening>> {
        match incoming {
            Incoming::Event(_) | Incoming::Dialog(..) if self.is_past_own_run => {}
            Incoming::Event(event) => {
                self.screen.event(&event, self.is_own_prompt(&event.event))?;
                match event.event {
                    Event::RunEnd(end) => {
                        self.is_past_own_run =
                            self.own.as_ref().is_some_and(|own| own.run_id == end.run_id);
                        return Ok(Some(Happening::RunEnded(end)));
                    }
                    Event::Quit => return Ok(Some(Happening::Quit)),
                    Event::Status { status } => {
                        self.status = status;
                        return Ok((status == Status::Idle).then_some(Happening::Idle));
                    }
                    Event::DialogClose { dialog_id, resolution } => {
                        self.dialogs.closed(&dialog_id, &resolution, &mut self.screen)?;
                    }
                    _ => {}
                }
            }
            Incoming::Dialog(dialog, responder) => {
                if self.policy.is_none() && self.keyboard.is_none() {
                    terminal::discard_typing();
                    self.read_keyboard();
                }
                self.dialogs.asked(dialog, responder, &mut self.screen)?;
            }
            Incoming::Restarted(snapshot) => {
                self.dialogs.forget();
                self.has_missed_events = true;
                self.status = snapshot.status;
                self.screen.line(Style::Yellow, "reconnected; some events were missed")?;
                self.screen.snapshot(&snapshot)?;
                return Ok(Some(Happening::Restarted));
            }
            Incoming::PromptEnded(_, Err(error)) if error.is(ErrorKind::NotFound) => {
                bail!(
                    "the run ended while the connection was down; `agentctl attach` shows the session"
                )
            }
            Incoming::PromptEnded(_, end) => {
                let end = end?;
                if self.has_missed_events && !self.is_past_own_run {
                    self.screen.missed_end(&end)?;
                }
                return Ok(Some(Happening::PromptEnded(end)));
            }
            Incoming::Lost(_, error) => return Err(error.into()),
            Incoming::Rejected(rejection) => {
                self.screen.line(Style::Yellow, &rejection.error.message)?
            }
            _ => {}
        }
        Ok(None)
    }

    fn is_own_prompt(&self, event: &Event) -> bool {
        if let Event::Entry { entry } = event
            && let Some(Message::User(user)) = entry.message()
            && let Some(own) = &self.own
        {
            return user.prompt_id.as_ref() == Some(&own.prompt_id);
        }
        false
    }

    pub fn deny_from_now_on(&mut self) -> Result<()> {
        Ok(self.dialogs.deny_from_now_on(&mut self.screen)?)
    }

    fn take_line(&mut self, line: Option<String>) -> Result<Option<Happening>> {
        match line {
            None => {
                self.keyboard = None;
                Ok(Some(Happening::InputEnded))
            }
            Some(line) if self.dialogs.wants(&line) => {
                Ok(self.dialogs.typed(&line, &mut self.screen).map(|()| None)?)
            }
            Some(line) => Ok(Some(Happening::Typed(line))),
        }
    }
}
