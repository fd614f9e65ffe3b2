//! `agentctl chat`: a conversation in the terminal's own scrollback. Leaving stops nothing.

mod commands;
mod completion;
mod first_model;
mod line;
mod moves;
mod pickers;
mod status;
mod table;

use std::{
    collections::HashSet,
    io::{self, IsTerminal},
};

use agentd_client::{Client, Incoming};
use agentd_protocol::{method::*, socket::Location, *};
use anyhow::{Result, bail};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};

use self::{
    line::{Line, Typed},
    status::Standing,
};
use crate::{
    Exit, Target, Usage,
    cli::ChatArguments,
    dialogs::{Dialogs, is_bare_answer},
    input,
    render::{Renderer, Style},
    run,
    terminal::{self, note},
};

const SHOWN_ENTRIES: usize = 40;
/// How many of the user's own commands may run at once.
const MAX_SHELLS: usize = 64;

struct Chat<'a> {
    client: &'a Client,
    arguments: ChatArguments,
    line: Line,
    screen: Renderer,
    dialogs: Dialogs,
    standing: Standing,
    /// The ids of prompts that are on the screen as typed, and have yet to come back as entries.
    echoed: HashSet<String>,
    /// Whether the session was started here and has no entry.
    is_unused: bool,
    shell_ended: mpsc::Sender<Option<Error>>,
}

enum Next {
    Stay,
    Leave,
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
    let history = Location::from_env()?.home.join("history");
    let farewell = target.with(async |client| {
        let start = &arguments.start;
        if start.session.is_none() && !start.latest {
            first_model::offer_set_up(target, client, start.choices.options()).await?;
        }
        let (opened, is_new) = run::open(client, &arguments.start, true).await?;
        let line = Line::new((!arguments.start.no_session).then_some(history))?;
        let screen = Renderer::rich(line.above());
        let (shell_ended, shells) = mpsc::channel(MAX_SHELLS);
        let mut chat = Chat {
            client,
            arguments,
            line,
            screen,
            dialogs: Dialogs::new(None),
            standing: Standing::default(),
            echoed: HashSet::new(),
            is_unused: false,
            shell_ended,
        };
        chat.screen.line(
            Style::Dim,
            "/help lists commands and keys. Ctrl-D leaves, and the work goes on.",
        )?;
        chat.enter(opened.session_id, SHOWN_ENTRIES, is_new).await?;
        if chat.arguments.resume {
            chat.resume("").await.or_else(|error| chat.complain(&error))?;
        }
        if let Some(prompt) = first {
            chat.send(prompt, false).await.or_else(|error| chat.complain(&error))?;
        }
        chat.converse(shells).await?;
        let farewell = chat.farewell(target.standalone);
        chat.leave().await;
        Ok(farewell)
    });
    farewell.await?.inspect(|farewell| note(farewell));
    Ok(Exit::Done)
}

impl Chat<'_> {
    async fn converse(&mut self, mut shells: mpsc::Receiver<Option<Error>>) -> Result<()> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        loop {
            self.line.show_status(self.standing.footer(), self.standing.is_busy());
            let typed = tokio::select! {
                biased;
                _ = interrupt.recv() => Typed::Stop,
                typed = self.line.next(true) => typed,
                incoming = self.client.next() => {
                    if let Some(Incoming::Event(SessionEvent { event: Event::Quit, .. })) = incoming {
                        return Ok(());
                    }
                    self.take(incoming).await?;
                    continue;
                }
                Some(error) = shells.recv() => {
                    self.standing.shells = self.standing.shells.saturating_sub(1);
                    self.standing.read_totals(self.client).await;
                    error.iter().try_for_each(|error| self.screen.line(Style::Red, &error.message))?;
                    continue;
                }
            };
            match self.obey(typed).await {
                Ok(Next::Stay) => {}
                Ok(Next::Leave) => return Ok(()),
                Err(error) => self.complain(&error)?,
            }
        }
    }

    async fn obey(&mut self, typed: Typed) -> Result<Next> {
        let (line, begun) = match typed {
            Typed::Line(line, begun) => (line, begun),
            Typed::Ended => return Ok(Next::Leave),
            Typed::Stop | Typed::Cleared if self.standing.is_busy() => {
                return self.abort().await.map(|()| Next::Stay);
            }
            Typed::Stop | Typed::Cleared => return Ok(Next::Stay),
            Typed::Tab(before, reply) => {
                if let Some(word) = self.complete(&before).await? {
                    let _ = reply.send(word);
                }
                return Ok(Next::Stay);
            }
        };
        let is_command = line.starts_with(['/', '!']) && !self.dialogs.takes_text();
        let is_older = !self.dialogs.was_shown_by(begun);
        match line.strip_prefix('!') {
            _ if is_older && is_bare_answer(&line) => self.screen.line(
                Style::Yellow,
                "  that was typed before the question came, and was not used",
            )?,
            _ if self.dialogs.wants(&line) && !is_command && !is_older => {
                self.dialogs.typed(&line, &mut self.screen)?
            }
            _ if line.trim().is_empty() => {}
            Some(command) => self.shell(command)?,
            None => return self.command(&line).await,
        }
        Ok(Next::Stay)
    }

    async fn take(&mut self, incoming: Option<Incoming>) -> Result<()> {
        let id = &self.standing.session.session_id;
        match incoming {
            None => bail!(
                "the daemon is gone. The session is saved: continue with `agentctl chat --session {id}`"
            ),
            Some(Incoming::Event(event)) if *event.session_id == *id => self.show(&event).await?,
            Some(Incoming::Dialog(dialog, responder)) if dialog.session_id == *id => {
                self.dialogs.asked(dialog, responder, &mut self.screen)?
            }
            Some(Incoming::Rejected(rejection)) => {
                self.screen.line(Style::Yellow, &rejection.error.message)?
            }
            Some(Incoming::Restarted(snapshot)) => {
                self.screen.line(Style::Yellow, "reconnected; some events were missed")?;
                self.start_from(&snapshot).await?;
            }
            Some(Incoming::Lost(_, error)) => return Err(error.into()),
            Some(_) => {}
        }
        Ok(())
    }

    async fn show(&mut self, event: &SessionEvent) -> Result<()> {
        let mut is_echoed = false;
        match &event.event {
            Event::Entry { entry } => {
                self.is_unused &= entry.message().is_none()
                    && !matches!(entry.body, EntryBody::SessionInfo { .. });
                if let Some(Message::User(UserMessage { prompt_id: Some(id), .. })) =
                    entry.message()
                {
                    is_echoed = self.echoed.remove(id);
                }
            }
            Event::DialogClose { dialog_id, resolution } => {
                self.dialogs.closed(dialog_id, resolution, &mut self.screen)?
            }
            Event::RunEnd(end) if end.outcome != Outcome::Aborted => {
                end.error.iter().try_for_each(|error| self.screen.line(Style::Red, error))?
            }
            Event::Deleted => bail!(
                "the session was deleted; `agentctl session restore {}` brings it back",
                event.session_id
            ),
            _ => {}
        }
        self.screen.event(event, is_echoed)?;
        self.standing.observe(self.client, &event.event).await;
        Ok(())
    }

    /// For a call that extensions have a say in. Meanwhile only their dialogs are answered.
    async fn call_asking<M: Method>(&mut self, params: &M::Params) -> Result<M::Result> {
        let (client, (reply, mut replied)) = (self.client, tokio::sync::oneshot::channel());
        client.start::<M>(params, |result| drop(reply.send(result)));
        let mut interrupt = signal(SignalKind::interrupt())?;
        loop {
            tokio::select! {
                biased;
                result = &mut replied => return Ok(result??),
                _ = interrupt.recv() => self.abort().await?,
                incoming = client.next() => self.take(incoming).await?,
                typed = self.line.next(true), if self.standing.status == Status::Blocked => match typed {
                    Typed::Line(line, _) => self.dialogs.typed(&line, &mut self.screen)?,
                    Typed::Tab(..) => {}
                    Typed::Ended | Typed::Stop | Typed::Cleared => self.abort().await?,
                },
            }
        }
    }

    /// To another session, or else to a new one.
    async fn ask_to_leave(&mut self, to: Option<String>) -> Result<()> {
        let session_id = self.standing.session.session_id.clone();
        self.call_asking::<SessionLeave>(&LeaveParams { session_id, to }).await.map(drop)
    }

    /// Goes on to a session that is loaded, and shows its last `shown` entries.
    async fn enter(&mut self, session_id: String, shown: usize, is_new: bool) -> Result<()> {
        if session_id == self.standing.session.session_id {
            return Ok(());
        }
        let snapshot = self
            .client
            .attach(AttachParams {
                session_id,
                dialogs: true,
                limit: Some(shown),
                ..Default::default()
            })
            .await?;
        self.leave().await;
        self.is_unused = is_new;
        snapshot
            .session
            .warnings
            .iter()
            .try_for_each(|warning| self.screen.line(Style::Yellow, warning))?;
        self.start_from(&snapshot).await
    }

    async fn start_from(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.dialogs.forget();
        self.echoed.clear();
        self.standing = Standing::of(self.client, snapshot).await;
        Ok(self.screen.snapshot(snapshot)?)
    }

    /// A session that was never used would otherwise wait a day for its first prompt.
    async fn leave(&mut self) {
        let session = self.standing.session.session_id.clone();
        if self.is_unused && !self.standing.is_busy() {
            let _ = self.client.call::<SessionDelete>(&Selector { session: session.clone() }).await;
        }
        let _ = self.client.detach(&session).await;
    }

    fn farewell(&self, is_standalone: bool) -> Option<String> {
        let way_back =
            format!("`agentctl chat --session {}` comes back", self.standing.session.session_id);
        match (self.standing.is_busy(), is_standalone) {
            (true, false) => Some(format!("the work goes on; {way_back}")),
            _ if self.is_unused || self.arguments.start.no_session => None,
            (true, true) => {
                Some(format!("the run has stopped with its private daemon; {way_back}"))
            }
            (false, _) => Some(way_back),
        }
    }

    fn scope(&self) -> Scope {
        Scope { session: Some(self.standing.session.session_id.clone()), ..Scope::default() }
    }

    async fn prompt(&mut self, text: &str, delivery: Delivery) -> Result<()> {
        self.send(PromptParams { text: text.into(), delivery, ..Default::default() }, true).await
    }

    /// A prompt that has to wait is shown again when it is delivered.
    async fn send(&mut self, prompt: PromptParams, is_on_screen: bool) -> Result<()> {
        let prompt =
            PromptParams { session_id: self.standing.session.session_id.clone(), ..prompt };
        let accepted = self.client.call::<SessionPrompt>(&prompt).await?;
        if accepted.output.is_none() {
            self.is_unused = false;
            self.standing.status = self.standing.status.max(Status::Working);
            if is_on_screen && !accepted.queued {
                self.echoed.insert(accepted.prompt_id);
            }
        }
        Ok(())
    }

    /// Its output and its entry come as events.
    fn shell(&mut self, command: &str) -> Result<()> {
        let (command, hidden) =
            command.strip_prefix('!').map_or((command, false), |rest| (rest, true));
        let params = ShellParams {
            session_id: self.standing.session.session_id.clone(),
            command: command.into(),
            hidden,
            ..Default::default()
        };
        let Ok(ended) = self.shell_ended.clone().try_reserve_owned() else {
            bail!(
                "{MAX_SHELLS} commands are running already; wait for one, or stop them with Ctrl-C"
            );
        };
        self.standing.shells += 1;
        self.client.start::<SessionShell>(&params, move |ran| drop(ended.send(ran.err())));
        Ok(())
    }

    async fn abort(&mut self) -> Result<()> {
        let params =
            AbortParams { session_id: self.standing.session.session_id.clone(), only: None };
        let returned = self.client.call::<SessionAbort>(&params).await?;
        Ok(self.screen.prompts("not sent", &returned)?)
    }

    fn complain(&mut self, error: &anyhow::Error) -> Result<()> {
        Ok(self.screen.line(Style::Red, &format!("{error:#}"))?)
    }
}
