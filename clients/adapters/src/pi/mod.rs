//! Pi's RPC mode: one frontend, one session at a time, and lines of JSON that are not JSON-RPC.

mod commands;
mod dialogs;
mod events;
mod flags;
mod models;
mod records;
mod reply;
mod sessions;

use std::collections::VecDeque;

use agentd_client::{Client, Incoming, Responder};
use agentd_protocol::{
    json::{encode, repair_surrogates},
    method::{SessionAbort, SessionContext},
    peer::lines::{self, Frame},
    *,
};
use anyhow::{Result, bail};
use futures_util::{FutureExt, SinkExt, StreamExt};
use serde_json::Value;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};

pub use self::flags::{Flags, respell};
use self::{commands::Late, dialogs::Dialogs, events::Events};
use crate::{DAEMON_GONE, MAX_FRAME_BYTES, greet};

/// Output is written once this many records wait, even if there is more to translate.
const BATCH: usize = 256;
/// How many commands that others may overtake can be under way. One more is refused.
const MAX_LATE: usize = 256;
/// How many commands can wait for a switch of sessions. One more is refused.
const MAX_DEFERRED: usize = 4096;
/// More than a session can have queued.
const MAX_OWN_PROMPTS: usize = 256;

struct Adapter {
    daemon: Client,
    flags: Flags,
    /// For every session that it goes on to.
    options: SessionOptions,
    session: Opened,
    events: Events,
    dialogs: Dialogs,
    /// The latest run that this frontend started, until it ends.
    own_run: Option<String>,
    /// The ids of this frontend's latest prompts, whose dialogs its policy answers.
    own_prompts: VecDeque<String>,
    /// The `abort` commands, which are answered once the session is idle.
    aborts: Vec<Request>,
    late: mpsc::Sender<(Request, Late)>,
    /// How many of those are to come.
    owed: usize,
    /// While a switch of sessions waits for extensions: the commands that have come since.
    deferred: Option<VecDeque<(Request, Value)>>,
    must_quit: bool,
    out: Vec<Value>,
}

/// What a response repeats of its command.
#[derive(Clone)]
struct Request {
    id: Option<Value>,
    command: String,
}

/// Serves until the input ends or a signal comes. As Pi would, it then stops its own run.
pub async fn serve(daemon: Client, flags: Flags) -> Result<()> {
    greet(
        &daemon,
        InitializeParams { session_dir: flags.session_dir.clone(), ..InitializeParams::default() },
    )
    .await?;
    let options = flags.options()?;
    let (late, lates) = mpsc::channel(MAX_LATE);
    let session = sessions::first(&daemon, &flags, options.clone()).await?;
    let (events, dialogs) = Default::default();
    let mut adapter = Adapter {
        daemon,
        flags,
        options,
        session,
        events,
        dialogs,
        own_run: None,
        own_prompts: VecDeque::new(),
        aborts: Vec::new(),
        late,
        owed: 0,
        deferred: None,
        must_quit: false,
        out: Vec::new(),
    };
    let outcome = adapter.run(lates).await;
    adapter.leave().await;
    adapter.daemon.close().await;
    outcome
}

impl Adapter {
    async fn run(&mut self, mut lates: mpsc::Receiver<(Request, Late)>) -> Result<()> {
        self.enter().await?;
        let (mut input, mut output) =
            (lines::read(stdio::input(), MAX_FRAME_BYTES), lines::write(stdio::output()));
        let (mut terminate, mut interrupt, mut hang_up) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
            signal(SignalKind::hangup())?,
        );
        let mut has_input = true;
        loop {
            while self.out.len() < BATCH
                && let Some(Some(incoming)) = self.daemon.next().now_or_never()
            {
                self.take(incoming)?;
            }
            for record in self.out.drain(..) {
                output.feed(encode(&record).into()).await?;
            }
            output.flush().await?;
            // Nobody is left to answer an extension's question.
            if !has_input && self.deferred.is_some() {
                self.dialogs.cancel_all();
            }
            if (!has_input || self.must_quit) && self.owed == 0 && self.aborts.is_empty() {
                return Ok(());
            }
            tokio::select! {
                biased;
                _ = terminate.recv() => return Ok(()),
                _ = interrupt.recv() => return Ok(()),
                _ = hang_up.recv() => return Ok(()),
                frame = input.next(), if has_input => match frame {
                    Some(Ok(frame)) => self.obey(frame).await,
                    _ => has_input = false,
                },
                incoming = self.daemon.next() => match incoming {
                    Some(incoming) => self.take(incoming)?,
                    None => bail!(DAEMON_GONE),
                },
                Some((request, late)) = lates.recv() => {
                    self.owed -= 1;
                    let waited = self.deferred.take_if(|_| matches!(late, Late::Switch(_)));
                    let data = self.conclude(late).await;
                    self.respond(request, data);
                    for (request, command) in waited.into_iter().flatten() {
                        self.dispatch(request, command).await;
                    }
                }
            }
        }
    }

    async fn obey(&mut self, frame: Frame) {
        let parsed = match &frame {
            Frame::Message(line) => {
                let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
                if line.is_empty() {
                    return;
                }
                serde_json::from_slice::<Object>(&repair_surrogates(line)).map_err(|error| {
                    format!("not a JSON object ({error}); send one command on each line")
                })
            }
            Frame::TooLarge(limit) => {
                Err(format!("a command over {} MiB was skipped; send less", limit >> 20))
            }
        };
        let command = match parsed {
            Ok(command) => Value::Object(command),
            Err(problem) => {
                return self
                    .respond(Request { id: None, command: "parse".into() }, Err(invalid(problem)));
            }
        };
        let request = Request {
            id: command.get("id").cloned(),
            command: command["type"].as_str().unwrap_or_default().into(),
        };
        if request.command == "extension_ui_response" {
            return self.dialogs.answer(&command);
        }
        self.dispatch(request, command).await;
    }

    async fn dispatch(&mut self, request: Request, command: Value) {
        if let Some(deferred) = &mut self.deferred
            && !(request.command == "abort" && deferred.is_empty())
        {
            if deferred.len() == MAX_DEFERRED {
                return self.respond(request, Err(too_many()));
            }
            return deferred.push_back((request, command));
        }
        match self.carry_out(&request, command).await.transpose() {
            Some(data) => self.respond(request, data),
            None => self.release_aborts(),
        }
    }

    fn take(&mut self, incoming: Incoming) -> Result<()> {
        match incoming {
            Incoming::Event(SessionEvent { session_id, event, .. })
                if *session_id == self.session.session_id =>
            {
                match &event {
                    Event::RunEnd(end) => drop(self.own_run.take_if(|own| *own == end.run_id)),
                    Event::Quit => self.must_quit = true,
                    Event::DialogClose { dialog_id, .. } => {
                        self.out.extend(self.dialogs.closed(dialog_id))
                    }
                    _ => {}
                }
                self.events.translate(event, &mut self.out);
            }
            Incoming::Dialog(dialog, responder) if dialog.session_id == self.session.session_id => {
                self.ask(dialog, responder)
            }
            Incoming::Restarted(snapshot) => {
                self.own_run
                    .take_if(|own| snapshot.run.as_ref().is_none_or(|run| run.run_id != *own));
                self.events.restart(&snapshot, &mut self.out);
            }
            Incoming::Lost(_, error) => bail!("the session is lost: {error}"),
            _ => {}
        }
        self.release_aborts();
        Ok(())
    }

    /// Pi never asks its RPC frontends about trust, so most would leave that question open for ever.
    fn ask(&mut self, dialog: Dialog, responder: Responder) {
        let Dialog { prompt_ids, question, .. } = &dialog;
        let for_trust = question.is_about_trust().then_some(Policy::Deny);
        let Some(policy) = self.flags.on_ask.or(for_trust) else {
            return self.out.extend(self.dialogs.ask(dialog, responder));
        };
        // What extensions ask before we leave the session belongs to no prompt and to no call.
        let is_about_our_switch =
            self.deferred.is_some() && prompt_ids.is_empty() && question.call_id.is_none();
        if is_about_our_switch || dialog.falls_under(policy, |id| self.own_prompts.contains(id)) {
            responder.answer(question.answer_by(policy));
        }
    }

    fn release_aborts(&mut self) {
        if self.own_run.is_none() && !self.events.is_busy() {
            for request in std::mem::take(&mut self.aborts) {
                self.respond(request, Ok(None));
            }
        }
    }

    fn respond(&mut self, Request { id, command }: Request, data: Result<Option<Value>, Error>) {
        let mut response = Object::from_iter(id.map(|id| ("id".into(), id)));
        response.extend([
            ("type".into(), "response".into()),
            ("command".into(), command.into()),
            ("success".into(), data.is_ok().into()),
        ]);
        response.extend(data.map_or_else(
            |error| Some(("error".into(), error.message.into())),
            |data| Some(("data".into(), data?)),
        ));
        self.out.push(response.into());
    }

    fn is_streaming(&self) -> bool {
        self.own_run.is_some() || self.events.run.is_some()
    }

    fn scope(&self) -> Scope {
        Scope { session: Some(self.session.session_id.clone()), ..Scope::default() }
    }

    async fn messages(&self) -> Result<Vec<Value>, Error> {
        Ok(self.daemon.call::<SessionContext>(&self.selector()).await?.messages)
    }

    fn selector(&self) -> Selector {
        Selector { session: self.session.session_id.clone() }
    }

    async fn abort(&self, only: Work) -> Result<(), Error> {
        let params = AbortParams { session_id: self.session.session_id.clone(), only: Some(only) };
        self.daemon.call::<SessionAbort>(&params).await.map(drop)
    }

    /// Other frontends' work goes on.
    async fn leave(&mut self) {
        if self.own_run.take().is_some() {
            let _ = self.abort(Work::Run).await;
        }
        if !self.events.shells.is_empty() {
            let _ = self.abort(Work::Shell).await;
        }
        let _ = self.daemon.detach(&self.session.session_id).await;
    }
}

fn invalid(problem: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidParams, problem)
}

fn too_many() -> Error {
    Error::new(ErrorKind::Limit, "too many commands are unanswered; wait for some")
}
