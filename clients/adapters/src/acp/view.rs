//! The task for one session that the editor has open. It keeps that session's updates in order, and
//! knows which prompts and dialogs the editor is waiting on.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use agent_client_protocol_schema::v1::{self as acp, SessionUpdate};
use agentd_client::Incoming;
use agentd_protocol::{method::*, *};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use super::{
    Adapter, dialogs,
    options::Menu,
    prompts::{Asker, Unanswered},
    transcript::Transcript,
};

/// Deltas that have piled up are sent as one, up to this size.
const MERGED_BYTES: usize = 64 * 1024;

pub enum Note {
    Daemon(Box<Incoming>),
    Prompt(Box<PromptParams>, Asker),
    Chosen(Box<Menu>),
    Notice(Level, String),
    Cancel,
    Close(oneshot::Sender<()>),
    /// The session is being loaded again, and the next view takes over.
    Yield(oneshot::Sender<Unanswered>),
}

pub struct View {
    adapter: Arc<Adapter>,
    pub transcript: Transcript,
    menu: Menu,
    /// Events up to this one are in the snapshot.
    seq: u64,
    pub prompts: Unanswered,
    /// The editor's request for each open dialog.
    asked: HashMap<String, u64>,
    /// Whether the model has been asked in this run. If not, the run is a command.
    has_turns: bool,
    /// Whether the latest prompt to start this run or to enter it is the editor's.
    is_own_work: bool,
    /// The whole session's, once it is known.
    spent: Option<Usage>,
    context_tokens: u64,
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
            prompts: Unanswered::default(),
            asked: HashMap::new(),
            has_turns: snapshot.run.is_some(),
            is_own_work: false,
            spent: is_new.then(Usage::default),
            context_tokens: 0,
        }
    }

    pub async fn run(mut self, snapshot: Snapshot, mut notes: mpsc::Receiver<Note>) {
        for warning in &snapshot.session.warnings {
            self.transcript.notice(Level::Warning, warning);
        }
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
                Note::Prompt(prompt, asker) => self.prompt(*prompt, asker).await,
                Note::Chosen(menu) => self.show_menu(*menu),
                Note::Notice(level, text) => self.transcript.notice(level, &text),
                Note::Cancel => self.cancel().await,
                Note::Yield(heir) => {
                    self.withdraw_all();
                    return drop(heir.send(self.prompts));
                }
                Note::Close(_until_dropped) => return self.close().await,
            }
        }
    }

    async fn prompt(&mut self, prompt: PromptParams, asker: Asker) {
        let daemon = &self.adapter.daemon;
        match daemon.call::<SessionPrompt>(&prompt).await {
            Ok(Accepted { prompt_id, .. }) => {
                self.prompts.add(prompt_id.clone(), asker);
                daemon.wait(WaitParams { session_id: prompt.session_id, prompt_id });
            }
            Err(error) => drop(asker.send(Err(error))),
        }
    }

    async fn cancel(&mut self) {
        self.prompts.mark_cancelled();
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
        if !self.prompts.is_empty() {
            self.cancel().await;
        }
        self.withdraw_all();
        self.transcript.abandon_calls();
        self.prompts.answer_all_as_cancelled();
    }

    async fn take(&mut self, incoming: Incoming) {
        match incoming {
            Incoming::Event(event) if event.seq > self.seq => self.event(event.event).await,
            // Editors answer permissions by policy too, and only a person may grant trust.
            Incoming::Dialog(dialog, responder)
                if dialog.question.is_about_trust() && !self.adapter.takes_forms() =>
            {
                let is_ours = self.prompts.opened(&dialog);
                if is_ours {
                    responder.answer(dialog.question.answer_by(Policy::Deny));
                }
            }
            Incoming::Dialog(dialog, responder) => {
                let id = dialog.dialog_id.clone();
                let is_ours = self.prompts.opened(&dialog);
                let request = dialogs::ask(
                    &self.adapter.editor,
                    &mut self.transcript,
                    dialog,
                    responder,
                    self.adapter.takes_forms(),
                    is_ours,
                );
                let earlier = self.asked.insert(id, request);
                self.withdraw(earlier);
            }
            Incoming::Restarted(_) => {
                self.withdraw_all();
                self.transcript.abandon_calls();
                self.transcript.notice(
                    Level::Warning,
                    "some events were missed; load the session again to see them",
                );
                self.spent = None;
            }
            Incoming::PromptEnded(prompt, end) => self.prompts.answer(&prompt.prompt_id, end),
            Incoming::Lost(_, error) => {
                self.transcript.notice(Level::Error, &error.message);
                self.prompts = Unanswered::default();
            }
            _ => {}
        }
    }

    async fn event(&mut self, event: Event) {
        match &event {
            Event::Entry { entry } => {
                if let Some(Message::User(UserMessage { prompt_id: Some(id), .. })) =
                    entry.message()
                {
                    self.is_own_work = self.prompts.has(id);
                    // The editor shows its own prompts itself.
                    if self.is_own_work {
                        return;
                    }
                }
                self.observe(entry).await;
            }
            Event::ExtensionsChanged => self.offer_commands(),
            Event::RunStart { .. } => {
                self.has_turns = false;
                self.is_own_work = !self.prompts.is_empty();
            }
            Event::TurnStart { .. } => self.has_turns = true,
            Event::Notice { level: Level::Info, message }
                if !self.has_turns && !self.prompts.is_empty() =>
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
            self.prompts.note_reply(reply.stop_reason == StopReason::Length);
            if reply.usage.total() > 0 {
                self.context_tokens = reply.usage.total();
                self.show_usage();
            }
        }
    }

    async fn finish(&mut self, end: &RunEnd) {
        self.transcript.abandon_calls();
        if let Some((level, text)) = end.receipt.as_ref().map(phrases::receipt_notice) {
            self.transcript.notice(level, &text);
        }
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
        // The editor's own prompt fails with this error.
        let is_told =
            end.outcome == Outcome::Aborted || end.outcome == Outcome::Failed && self.is_own_work;
        if !is_told && let Some(error) = &end.error {
            self.transcript.notice(Level::Error, error);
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
        if self.context_tokens == 0 {
            return;
        }
        let Some(setup) = &self.menu.setup else {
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
        for request in std::mem::take(&mut self.asked).into_values() {
            self.withdraw(Some(request));
        }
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
