//! A session's entries and events as `session/update` notifications. It only sends.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use agent_client_protocol_schema::v1::{
    self as acp, ContentChunk, SessionUpdate, ToolCallStatus, ToolCallUpdateFields as Fields,
    ToolKind,
};
use agentd_protocol::{peer::Peer, text::extend_preview, *};

use super::calls::{self, fenced};

/// What our own steps go by, beside the ids of calls.
const VERIFY: &str = "verify";
const NOTICE: &str = "notice";
const COMPACTION: &str = "compaction";

pub struct Transcript {
    editor: Peer,
    pub session_id: String,
    pub cwd: PathBuf,
    takes_notices: bool,
    /// By the id that events use.
    open: HashMap<String, Open>,
    /// Some providers repeat their ids from one reply to the next.
    used: HashSet<String>,
    /// Whether the reply under way has been shown in pieces.
    has_streamed: bool,
}

pub struct Open {
    /// As the editor knows it.
    pub id: String,
    pub call: ToolCall,
    preview: String,
}

impl Transcript {
    pub fn new(editor: Peer, session_id: String, cwd: PathBuf, takes_notices: bool) -> Self {
        Self {
            editor,
            session_id,
            cwd,
            takes_notices,
            open: HashMap::new(),
            used: HashSet::new(),
            has_streamed: false,
        }
    }

    pub fn replay(&mut self, History { entries, has_older }: &History) {
        if *has_older {
            self.notice(Level::Info, "earlier messages are not shown");
        }
        for entry in entries {
            self.entry(entry);
        }
    }

    pub fn event(&mut self, event: Event) {
        match event {
            Event::TextDelta { text } => self.piece(SessionUpdate::AgentMessageChunk, text),
            Event::ThinkingDelta { text } => self.piece(SessionUpdate::AgentThoughtChunk, text),
            Event::Entry { entry } => self.entry(&entry),
            Event::ToolStart { call_id, name, arguments } => {
                let call = ToolCall { id: call_id.clone(), name, arguments, ..ToolCall::default() };
                if !self.open.contains_key(&call_id) {
                    self.begin(&call);
                }
                // A dialog has had its own title and content there.
                let acp::ToolCall { title, content, .. } = calls::describe("", &call, &self.cwd);
                self.change(
                    &call_id,
                    Fields::new().status(ToolCallStatus::InProgress).title(title).content(content),
                );
            }
            Event::ToolOutput { call_id, text } => {
                let Some(Open { preview, .. }) = self.open.get_mut(&call_id) else { return };
                extend_preview(preview, &text);
                let content = vec![fenced(preview).into()];
                self.change(&call_id, Fields::new().content(content));
            }
            Event::VerifyStart { command } => {
                self.begin_step(VERIFY, format!("Check: {command}"), ToolKind::Execute)
            }
            // What did not run is in the receipt.
            Event::VerifyEnd(Verification { result, detail, .. }) => {
                self.end_step(VERIFY, result != CheckResult::Failed, detail);
            }
            Event::CompactionStart { .. } => {
                self.begin_step(COMPACTION, "Compact the conversation".into(), ToolKind::Think)
            }
            Event::CompactionEnd { outcome, error, .. } => {
                let summary = outcome.and_then(|outcome| match *outcome {
                    Compacted::Summarized(draft) | Compacted::Preview(draft) => Some(draft.summary),
                    Compacted::Nothing | Compacted::Masked { .. } => None,
                });
                self.end_step(COMPACTION, error.is_none(), error.or(summary));
            }
            Event::Retry(Retry { attempt, max_attempts, delay_ms, error }) => {
                self.notice(
                    Level::Warning,
                    &format!(
                        "{error}; retrying {attempt}/{max_attempts} in {} s",
                        delay_ms as f64 / 1000.0
                    ),
                );
            }
            Event::Fallback { from, to, error } => {
                self.notice(Level::Warning, &format!("{error}; {to} takes over from {from}"))
            }
            Event::BranchChanged { .. } => self.notice(
                Level::Warning,
                "the session moved to another point of its tree; load it again to see that branch",
            ),
            Event::Notice { level, message } => self.notice(level, &message),
            Event::RunEnd(_) => self.abandon_calls(),
            Event::RunStart { .. }
            | Event::TurnStart { .. }
            | Event::ToolCallDelta { .. }
            | Event::ToolEnd { .. }
            | Event::TurnEnd { .. }
            | Event::Queue { .. }
            | Event::DialogOpen { .. }
            | Event::DialogClose { .. }
            | Event::Status { .. }
            | Event::Shell { .. }
            | Event::Badge(_)
            | Event::ExtensionsChanged
            | Event::Quit
            | Event::Deleted
            | Event::Other(_) => {}
        }
    }

    /// An editor with no place for notices gets each as a step, so that the messages stay the model's own.
    pub fn notice(&mut self, level: Level, message: &str) {
        let severity = match level {
            _ if !self.takes_notices => {
                self.begin_step(NOTICE, message.into(), ToolKind::Other);
                let is_long = calls::one_line(message) != message;
                return self.end_step(
                    NOTICE,
                    level != Level::Error,
                    is_long.then(|| message.into()),
                );
            }
            Level::Info => acp::NoticeSeverity::Info,
            Level::Warning => acp::NoticeSeverity::Warning,
            Level::Error => acp::NoticeSeverity::Error,
        };
        let (title, rest) = message
            .split_once('\n')
            .map_or((message, None), |(first, rest)| (first, Some(rest.to_owned())));
        self.send(SessionUpdate::Notice(acp::Notice::new(severity, title).description(rest)));
    }

    /// A command's answer.
    pub fn say(&self, text: &str) {
        self.send(SessionUpdate::AgentMessageChunk(ContentChunk::new(
            format!("{}\n", fenced(text)).into(),
        )));
    }

    pub fn open(&self, call_id: &str) -> Option<&Open> {
        self.open.get(call_id)
    }

    /// Shows something that is no call of the model's as one.
    pub fn begin_step(&mut self, key: &str, title: String, kind: ToolKind) {
        let id = self.admit(ToolCall { id: key.into(), ..ToolCall::default() });
        self.send(SessionUpdate::ToolCall(
            acp::ToolCall::new(id, calls::one_line(&title))
                .kind(kind)
                .status(ToolCallStatus::InProgress),
        ));
    }

    pub fn end_step(&mut self, key: &str, succeeded: bool, text: Option<String>) {
        self.change(
            key,
            Fields::new()
                .status(calls::status(succeeded))
                .content(text.map(|text| vec![fenced(&text).into()])),
        );
        self.open.remove(key);
    }

    pub fn change(&self, key: &str, fields: Fields) {
        if let Some(open) = self.open.get(key) {
            self.send(SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(
                open.id.clone(),
                fields,
            )));
        }
    }

    pub fn abandon_calls(&mut self) {
        let keys: Vec<_> = self.open.keys().cloned().collect();
        for key in &keys {
            self.end_step(key, false, None);
        }
    }

    pub fn send(&self, update: SessionUpdate) {
        self.editor.notify_named(
            "session/update",
            &acp::SessionNotification::new(self.session_id.clone(), update),
        );
    }

    fn entry(&mut self, entry: &Entry) {
        match (&entry.body, entry.message()) {
            (EntryBody::SessionInfo { name: Some(name) }, _) if !name.is_empty() => {
                self.send(SessionUpdate::SessionInfoUpdate(
                    acp::SessionInfoUpdate::new().title(name.clone()),
                ));
            }
            (_, Some(Message::User(UserMessage { content, command, .. }))) => {
                let text = Some(command.clone().unwrap_or_else(|| content.text().into()))
                    .filter(|text| !text.is_empty());
                let images = content.images().map(|image| {
                    acp::ContentBlock::Image(acp::ImageContent::new(&image.data, &image.mime_type))
                });
                let blocks = text.map(Into::into).into_iter().chain(images);
                for block in blocks {
                    self.send(SessionUpdate::UserMessageChunk(ContentChunk::new(block)));
                }
            }
            _ if let Some(list) = entry.checklist() => self.send(SessionUpdate::Plan(plan(list))),
            (_, Some(Message::Assistant(reply))) => self.reply(reply),
            (_, Some(Message::ToolResult(result))) => {
                if let Some(open) = self.open.get(&result.tool_call_id) {
                    let fields = calls::ending(&open.call, result, &self.cwd);
                    self.change(&result.tool_call_id, fields);
                }
                self.open.remove(&result.tool_call_id);
            }
            (_, Some(Message::BashExecution(ran))) => {
                self.begin_step(&entry.id, format!("! {}", ran.command), ToolKind::Execute);
                self.end_step(&entry.id, ran.exit_code == Some(0), Some(ran.output.clone()));
            }
            _ => {}
        }
    }

    fn reply(&mut self, reply: &AssistantMessage) {
        if !self.has_streamed && reply.stop_reason != StopReason::Error {
            for block in reply.content.blocks() {
                if let Block::Thinking { thinking, .. } = block {
                    self.piece(SessionUpdate::AgentThoughtChunk, thinking.clone());
                }
            }
            self.piece(SessionUpdate::AgentMessageChunk, reply.content.text().into());
        }
        self.has_streamed = false;
        if !reply.failed() {
            for call in reply.content.tool_calls() {
                self.begin(call);
            }
        }
    }

    fn piece(&mut self, kind: fn(ContentChunk) -> SessionUpdate, text: String) {
        if !text.is_empty() {
            self.has_streamed = true;
            self.send(kind(ContentChunk::new(text.into())));
        }
    }

    fn begin(&mut self, call: &ToolCall) {
        let id = self.admit(call.clone());
        self.send(SessionUpdate::ToolCall(calls::describe(&id, call, &self.cwd)));
    }

    fn admit(&mut self, call: ToolCall) -> String {
        let mut id = call.id.clone();
        while !self.used.insert(id.clone()) {
            id = format!("{}-{}", call.id, self.used.len() + id.len());
        }
        self.open.insert(call.id.clone(), Open { id: id.clone(), call, preview: String::new() });
        id
    }
}

fn plan(Checklist { items }: Checklist) -> acp::Plan {
    let entry = |ChecklistItem { text, status }| {
        let status = match status {
            ItemStatus::Pending => acp::PlanEntryStatus::Pending,
            ItemStatus::InProgress => acp::PlanEntryStatus::InProgress,
            ItemStatus::Completed => acp::PlanEntryStatus::Completed,
        };
        acp::PlanEntry::new(text, acp::PlanEntryPriority::Medium, status)
    };
    acp::Plan::new(items.into_iter().map(entry).collect())
}
