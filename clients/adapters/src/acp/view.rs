//! The task for one session that the editor has open. It keeps that session's updates in order, and
//! knows which runs and dialogs the editor is waiting on.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use agent_client_protocol_schema::v1::{self as acp, SessionUpdate};
use agentd_client::Incoming;
use agentd_protocol::{method::*, *};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use super::{Adapter, Reply, dialogs, options::Menu, transcript::Transcript};

/// Deltas that have piled up are sent as one, up to this size.
const MERGED_BYTES: usize = 64 * 1024;

pub enum Note {
    Daemon(Box<Incoming>),
    Prompt(Box<PromptParams>, oneshot::Sender<Reply<acp::PromptResponse>>),
    Chosen(Box<Menu>),
    Cancel,
    Close(oneshot::Sender<()>),
    /// The session is being loaded again, and the next view takes over.
    Yield(oneshot::Sender<Vec<Waiter>>),
}

pub struct View {
    adapter: Arc<Adapter>,
    pub transcript: Transcript,
    menu: Menu,
    /// Events up to this one are in the snapshot.
    seq: u64,
    pub waiters: Vec<Waiter>,
    /// The editor's request for each open dialog.
    asked: HashMap<String, u64>,
    /// Whether the model has been asked in this run. If not, the run is a command.
    has_turns: bool,
    was_cut: bool,
    /// The whole session's, once it is known.
    spent: Option<Usage>,
    context_tokens: u64,
}

pub struct Waiter {
    run_id: String,
    /// Until it is delivered. The editor shows its own prompts itself.
    prompt: Option<Box<PromptParams>>,
    is_cancelled: bool,
    done: oneshot::Sender<Reply<acp::PromptResponse>>,
}

impl View {
    pub fn new(adapter: Arc<Adapter>, snapshot: &Snapshot, cwd: PathBuf, menu: Menu) -> Self {
        let takes_notices = adapter
            .abilities
            .lock()
            .session
            .as_ref()
            .is_some_and(|session| session.notices.is_some());
        let is_new = snapshot.history.entries.is_empty() && !snapshot.history.has_older;
        Self {
            transcript: Transcript::new(
                adapter.editor.clone(),
                snapshot.session.session_id.clone(),
                cwd,
                takes_notices,
            ),
            adapter,
            menu,
            seq: snapshot.seq,
            waiters: Vec::new(),
            asked: HashMap::new(),
            has_turns: snapshot.run.is_some(),
            was_cut: false,
            spent: is_new.then(Usage::default),
            context_tokens: 0,
        }
    }

    pub async fn run(mut self, snapshot: Snapshot, mut notes: mpsc::Receiver<Note>) {
        snapshot
            .session
            .warnings
            .iter()
            .for_each(|warning| self.transcript.notice(Level::Warning, warning));
        snapshot.last_run.iter().for_each(|end| self.answer(end));
        if let Some(Progress { reply, .. }) = snapshot.run {
            self.transcript.event(Event::ThinkingDelta { text: reply.thinking });
            self.transcript.event(Event::TextDelta { text: reply.text });
        }
        self.offer_commands();
        let mut ahead = None;
        while let Some(mut note) = if ahead.is_some() { ahead.take() } else { notes.recv().await } {
            while let Some(text) =
                text_of(&mut note).filter(|text| text.len() < MERGED_BYTES && ahead.is_none())
                && let Ok(mut next) = notes.try_recv()
            {
                match text_of(&mut next) {
                    Some(more) => text.push_str(more),
                    None => ahead = Some(next),
                }
            }
            match note {
                Note::Daemon(incoming) => self.take(*incoming).await,
                Note::Prompt(prompt, done) => self.prompt(prompt, done).await,
                Note::Chosen(menu) => self.show_menu(*menu),
                Note::Cancel => self.cancel().await,
                Note::Yield(heir) => {
                    self.withdraw_all();
                    return drop(heir.send(self.waiters));
                }
                Note::Close(_until_dropped) => return self.close().await,
            }
        }
    }

    async fn prompt(
        &mut self,
        prompt: Box<PromptParams>,
        done: oneshot::Sender<Reply<acp::PromptResponse>>,
    ) {
        match self.adapter.daemon.call::<SessionPrompt>(&prompt).await {
            // A command beside someone else's run. Its output has yet to be shown, as a notice.
            Ok(accepted) if accepted.run_id.is_empty() => {
                drop(done.send(Ok(acp::PromptResponse::new(acp::StopReason::EndTurn))))
            }
            Ok(Accepted { run_id, .. }) => self.waiters.push(Waiter {
                run_id,
                prompt: Some(prompt),
                is_cancelled: false,
                done,
            }),
            Err(error) => drop(done.send(Err(error))),
        }
    }

    async fn cancel(&mut self) {
        self.waiters.iter_mut().for_each(|waiter| waiter.is_cancelled = true);
        let params = AbortParams { session_id: self.transcript.session_id.clone(), only: None };
        for prompt in
            self.adapter.daemon.call::<SessionAbort>(&params).await.unwrap_or_default().prompts
        {
            self.transcript.notice(
                Level::Warning,
                &format!("not sent: {}", prompt.command.unwrap_or(prompt.text)),
            );
        }
    }

    /// Only the editor's own work is stopped.
    async fn close(&mut self) {
        if !self.waiters.is_empty() {
            self.cancel().await;
        }
        self.withdraw_all();
        self.transcript.abandon_calls();
        for waiter in self.waiters.drain(..) {
            let _ = waiter.done.send(Ok(acp::PromptResponse::new(acp::StopReason::Cancelled)));
        }
    }

    async fn take(&mut self, incoming: Incoming) {
        match incoming {
            Incoming::Event(event) if event.seq > self.seq => self.event(event.event).await,
            // Editors answer permissions by policy too, and only a person may grant trust.
            Incoming::Dialog(dialog, responder)
                if dialog.question.is_about_trust() && !self.adapter.takes_forms() =>
            {
                (!self.waiters.is_empty())
                    .then(|| responder.answer(dialog.question.answer_by(Policy::Deny)));
            }
            Incoming::Dialog(dialog, responder) => {
                let (id, Adapter { editor, .. }) = (dialog.dialog_id.clone(), &*self.adapter);
                let request = dialogs::ask(
                    editor,
                    &mut self.transcript,
                    dialog,
                    responder,
                    self.adapter.takes_forms(),
                    !self.waiters.is_empty(),
                );
                let earlier = self.asked.insert(id, request);
                self.withdraw(earlier);
            }
            Incoming::Restarted(snapshot) => {
                self.withdraw_all();
                self.transcript.abandon_calls();
                self.transcript.notice(
                    Level::Warning,
                    "some events were missed; load the session again to see them",
                );
                self.spent = None;
                snapshot.last_run.iter().for_each(|end| self.answer(end));
                self.waiters.retain(|waiter| {
                    snapshot.run.as_ref().is_some_and(|run| run.run_id == waiter.run_id)
                });
            }
            Incoming::Lost(_, error) => {
                self.transcript.notice(Level::Error, &error.message);
                self.waiters.clear();
            }
            _ => {}
        }
    }

    async fn event(&mut self, event: Event) {
        match &event {
            Event::Entry { entry } if self.is_own_prompt(entry) => return,
            Event::Entry { entry } => self.observe(entry).await,
            Event::ExtensionsChanged => self.offer_commands(),
            Event::RunStart { .. } => self.has_turns = false,
            Event::TurnStart { .. } => self.has_turns = true,
            Event::Notice { level: Level::Info, message }
                if !self.has_turns && !self.waiters.is_empty() =>
            {
                return self.transcript.say(message);
            }
            Event::CompactionEnd { outcome: Some(outcome), .. } => {
                if let Compacted::Summarized(Draft { tokens_after, .. })
                | Compacted::Masked { tokens_after, .. } = **outcome
                {
                    self.context_tokens = tokens_after;
                }
            }
            Event::DialogClose { dialog_id, resolution } => {
                let request = self.asked.remove(dialog_id);
                self.withdraw(request);
                let is_answered =
                    matches!(resolution, Resolution::Answered { answer } if !answer.cancelled);
                self.transcript.end_step(dialog_id, is_answered, None);
            }
            Event::RunEnd(end) => return self.finish(end).await,
            _ => {}
        }
        self.transcript.event(event);
    }

    fn is_own_prompt(&mut self, entry: &Entry) -> bool {
        let Some(Message::User(user)) = entry.message() else { return false };
        let is_it = |own: &mut Box<PromptParams>| {
            user.command.as_ref() == Some(&own.text) || user.content.text() == own.joined()
        };
        self.waiters.iter_mut().any(|waiter| waiter.prompt.take_if(is_it).is_some())
    }

    async fn observe(&mut self, entry: &Entry) {
        let setup = self.menu.setup.as_ref();
        let is_change = match &entry.body {
            EntryBody::ModelChange { provider, model_id } => {
                setup.is_none_or(|setup| setup.model != format!("{provider}/{model_id}"))
            }
            EntryBody::ThinkingLevelChange { thinking_level } => {
                setup.is_none_or(|setup| setup.thinking != *thinking_level)
            }
            _ => entry.custom_data("agentd.mode").is_some(),
        };
        if is_change
            && let Ok(menu) = Menu::fetch(
                &self.adapter.daemon,
                &self.transcript.session_id,
                SessionOptions::default(),
            )
            .await
        {
            self.show_menu(menu);
        }
        if let Some(Message::Assistant(reply)) = entry.message() {
            self.was_cut = reply.stop_reason == StopReason::Length;
            if reply.usage.total() > 0 {
                self.context_tokens = reply.usage.total();
                self.show_usage();
            }
        }
    }

    async fn finish(&mut self, end: &RunEnd) {
        self.transcript.abandon_calls();
        match &mut self.spent {
            Some(spent) => *spent += &end.usage,
            None => {
                let session = Selector { session: self.transcript.session_id.clone() };
                self.spent = self
                    .adapter
                    .daemon
                    .call::<SessionStats>(&session)
                    .await
                    .ok()
                    .map(|stats| stats.usage);
            }
        }
        self.show_usage();
        if !self.has_turns {
            self.offer_commands();
        }
        let is_awaited = self.waiters.iter().any(|waiter| waiter.run_id == end.run_id);
        let is_told =
            end.outcome == Outcome::Aborted || end.outcome == Outcome::Failed && is_awaited;
        end.error
            .iter()
            .filter(|_| !is_told)
            .for_each(|error| self.transcript.notice(Level::Error, error));
        self.answer(end);
    }

    fn answer(&mut self, end: &RunEnd) {
        for waiter in self.waiters.extract_if(.., |waiter| waiter.run_id == end.run_id) {
            let reason = match end.outcome {
                _ if waiter.is_cancelled => Ok(acp::StopReason::Cancelled),
                Outcome::Aborted => Ok(acp::StopReason::Cancelled),
                Outcome::Done | Outcome::Unverified => Ok(acp::StopReason::EndTurn),
                Outcome::Limit if self.was_cut => Ok(acp::StopReason::MaxTokens),
                Outcome::Limit => Ok(acp::StopReason::MaxTurnRequests),
                Outcome::Failed => {
                    Err(Error::new(ErrorKind::Failed, end.error.as_deref().unwrap_or_default()))
                }
            };
            let meta = Object::from_iter([(
                "agentd".into(),
                json!({ "outcome": end.outcome, "verified": end.verified }),
            )]);
            let _ =
                waiter.done.send(reason.map(|reason| acp::PromptResponse::new(reason).meta(meta)));
        }
    }

    fn show_menu(&mut self, menu: Menu) {
        let mode = |menu: &Menu| menu.setup.as_ref().map(|setup| setup.mode);
        if let Some(new) = mode(&menu).filter(|&new| Some(new) != mode(&self.menu)) {
            self.transcript.send(SessionUpdate::CurrentModeUpdate(acp::CurrentModeUpdate::new(
                new.to_string(),
            )));
        }
        if menu != self.menu {
            self.transcript.send(SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(
                menu.options(),
            )));
        }
        self.menu = menu;
    }

    /// A cost that is not known is left out, and never shown as zero.
    fn show_usage(&self) {
        let Some(setup) = self.menu.setup.as_ref().filter(|_| self.context_tokens > 0) else {
            return;
        };
        let cost = self.spent.as_ref().filter(|spent| spent.total() > 0 && !spent.cost.unknown);
        let usage = acp::UsageUpdate::new(self.context_tokens, setup.context_window);
        self.transcript.send(SessionUpdate::UsageUpdate(
            usage.cost(cost.map(|spent| acp::Cost::new(spent.cost.total, "USD"))),
        ));
    }

    /// A prompt need not wait for them.
    fn offer_commands(&self) {
        let (id, editor) = (self.transcript.session_id.clone(), self.adapter.editor.clone());
        let describe = |SlashCommand { name, description, argument_hint, .. }| {
            let hint = argument_hint.map(acp::UnstructuredCommandInput::new);
            acp::AvailableCommand::new(name, description)
                .input(hint.map(acp::AvailableCommandInput::Unstructured))
        };
        self.adapter.daemon.start::<CommandsList>(
            &Scope { session: Some(id.clone()), ..Scope::default() },
            move |listed| {
                let Ok(Commands { commands }) = listed else { return };
                let update =
                    acp::AvailableCommandsUpdate::new(commands.into_iter().map(describe).collect());
                editor.notify_named(
                    "session/update",
                    &acp::SessionNotification::new(
                        id,
                        SessionUpdate::AvailableCommandsUpdate(update),
                    ),
                );
            },
        );
    }

    fn withdraw(&self, request: Option<u64>) {
        if let Some(id) = request.filter(|&id| self.adapter.editor.is_pending(id)) {
            self.adapter.editor.notify_named("$/cancel_request", &json!({ "requestId": id }));
        }
    }

    fn withdraw_all(&mut self) {
        std::mem::take(&mut self.asked)
            .into_values()
            .for_each(|request| self.withdraw(Some(request)));
    }
}

fn text_of(note: &mut Note) -> Option<&mut String> {
    let Note::Daemon(incoming) = note else { return None };
    let Incoming::Event(SessionEvent { event: Event::TextDelta { text }, .. }) = &mut **incoming
    else {
        return None;
    };
    Some(text)
}
