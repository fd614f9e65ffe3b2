//! Stays attached to a session: shows its events, handles its dialogs, and resumes after a drop.

use agentd_client::{Client, Incoming};
use agentd_protocol::{
    method::{SessionAbort, SessionAttach, SessionDetach},
    *,
};
use anyhow::{Context, Result};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::mpsc,
};

use crate::{
    Target,
    cli::OnAsk,
    dialogs::Dialogs,
    ownership::Ownership,
    render::{Renderer, Style},
    terminal,
};

pub struct Follower<'a> {
    pub client: &'a mut Client,
    pub screen: Renderer,
    pub session: SessionParams,
    /// Set once we have prompted.
    pub ownership: Option<Ownership>,
    target: &'a Target,
    policy: Option<OnAsk>,
    seq: u64,
    dialogs: Dialogs,
    /// Not read until it is needed, so that what is typed ahead is left for the shell.
    keyboard: Option<mpsc::Receiver<String>>,
    interrupts: Signal,
}

/// What the command that follows has to decide on.
pub enum Happening {
    RunEnded(Box<RunEnd>),
    /// Events were missed, and this is the session now.
    Restarted(Box<Snapshot>),
    /// A line that answers no dialog.
    Typed(String),
    InputEnded,
    Interrupted,
}

impl<'a> Follower<'a> {
    /// With no `policy`, a person answers the dialogs.
    pub fn new(
        client: &'a mut Client,
        target: &'a Target,
        session_id: String,
        screen: Renderer,
        policy: Option<OnAsk>,
    ) -> Result<Self> {
        Ok(Self {
            client,
            screen,
            session: SessionParams { session_id },
            ownership: None,
            policy,
            target,
            seq: 0,
            dialogs: Dialogs::new(policy),
            keyboard: None,
            interrupts: signal(SignalKind::interrupt())?,
        })
    }

    /// Asks for the last `limit` entries, or for the events missed if there has been an attach.
    pub async fn attach(&mut self, limit: usize) -> Result<Snapshot> {
        let session_id = self.session.session_id.clone();
        let after_seq = (self.seq > 0).then_some(self.seq);
        let params = AttachParams { session_id, after_seq, dialogs: true, limit: Some(limit) };
        let snapshot = self.client.call::<SessionAttach>(&params).await?;
        self.seq = snapshot.seq;
        snapshot.session.warnings.iter().for_each(|warning| terminal::note(warning));
        Ok(snapshot)
    }

    pub fn read_keyboard(&mut self) {
        self.keyboard = Some(terminal::lines());
    }

    /// Lets the daemon unload the session at once if nobody else needs it.
    pub async fn detach(self) {
        let _ = self.client.call::<SessionDetach>(&self.session).await;
    }

    pub async fn abort(&mut self) -> Result<()> {
        let returned = self.client.call::<SessionAbort>(&self.session).await?;
        self.show_prompts("not sent", &returned)
    }

    pub fn show_prompts(&mut self, label: &str, Prompts { prompts }: &Prompts) -> Result<()> {
        for prompt in prompts {
            self.screen.line(Style::Yellow, &format!("{label}: {}", prompt.text))?;
        }
        Ok(())
    }

    pub async fn next(&mut self) -> Result<Happening> {
        loop {
            let typed = async { Some(self.keyboard.as_mut()?.recv().await) };
            let happening = tokio::select! {
                biased;
                _ = self.interrupts.recv() => Some(Happening::Interrupted),
                incoming = self.client.next() => match incoming {
                    Some(incoming) => self.take(incoming)?,
                    None => self.resume().await?,
                },
                Some(line) = typed => self.take_line(line)?,
            };
            if let Some(happening) = happening {
                return Ok(happening);
            }
        }
    }

    fn take(&mut self, incoming: Incoming) -> Result<Option<Happening>> {
        match incoming {
            Incoming::Event(event) => {
                self.seq = event.seq;
                let is_own_prompt =
                    self.ownership.as_mut().is_some_and(|own| own.observe(&event.event));
                self.screen.event(&event, is_own_prompt)?;
                match event.event {
                    Event::RunEnd(end) => return Ok(Some(Happening::RunEnded(end))),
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
                let is_ours = self.ownership.as_ref().is_some_and(Ownership::is_ours);
                self.dialogs.asked(dialog, responder, is_ours, &mut self.screen)?;
            }
            Incoming::Rejected(rejection) => {
                self.screen.line(Style::Yellow, &rejection.error.message)?
            }
            _ => {}
        }
        Ok(None)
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

    /// It never starts a daemon: one that was stopped should stay so.
    async fn resume(&mut self) -> Result<Option<Happening>> {
        let id = &self.session.session_id;
        let gone = format!(
            "the daemon is gone. The session is saved: continue with `agentctl run --session {id}`"
        );
        let client = if self.target.standalone { None } else { Client::running().await? };
        *self.client = client.context(gone.clone())?;
        self.target.greet(self.client).await.context(gone.clone())?;
        self.dialogs.forget();
        let snapshot = self.attach(0).await.context(gone)?;
        if snapshot.resumed {
            return Ok(None);
        }
        self.screen.line(Style::Yellow, "reconnected; some events were missed")?;
        self.screen.snapshot(&snapshot)?;
        self.ownership.iter_mut().for_each(Ownership::assume);
        Ok(Some(Happening::Restarted(Box::new(snapshot))))
    }
}
