//! Stays attached to a session: shows its events, handles its dialogs, and resumes after a drop.

use std::cell::LazyCell;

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
    render::{Renderer, Style},
    terminal,
};

pub struct Follower<'a> {
    pub client: &'a mut Client,
    pub screen: Renderer,
    pub session: SessionParams,
    pub status: Status,
    target: Target,
    seq: u64,
    dialogs: Dialogs,
    /// Read from the first wait on, so that a follower which fails early leaves the input alone.
    keyboard: Option<LazyCell<mpsc::Receiver<String>>>,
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
    /// With no `policy`, a person answers the dialogs and standard input is read.
    pub fn new(
        client: &'a mut Client,
        target: Target,
        session_id: String,
        screen: Renderer,
        policy: Option<OnAsk>,
    ) -> Result<Self> {
        Ok(Self {
            client,
            screen,
            session: SessionParams { session_id },
            status: Status::Idle,
            target,
            seq: 0,
            dialogs: Dialogs::new(policy),
            keyboard: policy.is_none().then(|| LazyCell::new(terminal::lines as _)),
            interrupts: signal(SignalKind::interrupt())?,
        })
    }

    /// Asks for the last `limit` entries, or for the events missed if there has been an attach.
    pub async fn attach(&mut self, limit: usize) -> Result<Snapshot> {
        let session_id = self.session.session_id.clone();
        let after_seq = (self.seq > 0).then_some(self.seq);
        let params = AttachParams { session_id, after_seq, dialogs: true, limit: Some(limit) };
        let snapshot = self.client.call::<SessionAttach>(&params).await?;
        (self.seq, self.status) = (snapshot.seq, snapshot.status);
        snapshot.session.warnings.iter().for_each(|warning| terminal::note(warning));
        Ok(snapshot)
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
                self.screen.event(&event)?;
                match event.event {
                    Event::RunEnd(end) => return Ok(Some(Happening::RunEnded(end))),
                    Event::Status { status } => self.status = status,
                    Event::DialogClose { dialog_id, resolution } => {
                        self.dialogs.closed(&dialog_id, &resolution, &mut self.screen)?;
                    }
                    _ => {}
                }
            }
            Incoming::Dialog(dialog, responder) => {
                self.dialogs.asked(dialog, responder, &mut self.screen)?
            }
            Incoming::Rejected(rejection) => {
                self.screen.line(Style::Yellow, &rejection.error.message)?
            }
            _ => {}
        }
        Ok(None)
    }

    fn take_line(&mut self, line: Option<String>) -> Result<Option<Happening>> {
        match line {
            None => {
                self.keyboard = None;
                Ok(Some(Happening::InputEnded))
            }
            Some(line) if self.dialogs.is_asking() && line != "/abort" => {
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
        let client = if self.target == Target::Shared { Client::running().await? } else { None };
        *self.client = client.context(gone.clone())?;
        self.dialogs.forget();
        let snapshot = self.attach(0).await.context(gone)?;
        if snapshot.resumed {
            return Ok(None);
        }
        self.screen.line(Style::Yellow, "reconnected; some events were missed")?;
        self.screen.snapshot(&snapshot)?;
        Ok(Some(Happening::Restarted(Box::new(snapshot))))
    }
}
