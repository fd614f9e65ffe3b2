//! Our events as Pi's. A run of ours is one of Pi's from `agent_start` to `agent_settled`.

use std::collections::{HashMap, HashSet};

use agentd_protocol::{json::to_value, text::extend_preview, *};
use serde_json::{Value, json};

use super::{
    dialogs::{notify, status},
    records::{record, without_nulls},
    reply::{Piece, Streamed},
};

#[derive(Default)]
pub struct Events {
    /// The id of the one going on.
    pub run: Option<String>,
    pub is_waiting_to_retry: bool,
    pub compacting: Option<CompactionReason>,
    /// Those of commands that were answered as `handled`.
    pub silent_runs: HashSet<String>,
    /// That of an extension's command, for as long as it has come to no turn.
    pub command_run: Option<String>,
    /// Whether the latest `queue_update` had any prompt.
    has_queue: bool,
    /// The ids of the `bash` commands under way.
    pub shells: Vec<Option<Value>>,
    /// The messages since `agent_start`.
    messages: Option<Vec<Value>>,
    turn: Option<Turn>,
    reply: Streamed,
    /// Those that have no result yet.
    calls: HashMap<String, Call>,
    retries: u32,
    /// The latest `compaction` entry.
    compaction: Value,
}

#[derive(Default)]
struct Turn {
    reply: Option<Value>,
    results: Vec<Value>,
}

struct Call {
    /// What each of its events has.
    fields: Value,
    has_started: bool,
    preview: String,
}

impl Events {
    /// Carries on from a snapshot, at the start or after events were missed.
    pub fn restart(&mut self, snapshot: &Snapshot, out: &mut Vec<Value>) {
        self.end_run(false, out);
        (self.compacting, self.has_queue) = (None, !snapshot.queue.is_empty());
        out.extend(snapshot.badges.iter().map(|(key, text)| status(key, Some(text))));
        out.extend(snapshot.session.warnings.iter().map(|warning| notify(Level::Warning, warning)));
        if let Some(Progress { run_id, reply, .. }) = snapshot.run.clone() {
            self.translate(Event::RunStart { run_id }, out);
            let pieces = [(Piece::Thinking, reply.thinking), (Piece::Text, reply.text)];
            for (piece, text) in pieces {
                if !text.is_empty() {
                    self.delta(piece, json!({}), text, out);
                }
            }
        }
    }

    pub fn is_busy(&self) -> bool {
        self.run.is_some() || self.compacting.is_some()
    }

    pub fn translate(&mut self, event: Event, out: &mut Vec<Value>) {
        match event {
            Event::RunStart { run_id } if self.silent_runs.remove(&run_id) => {}
            Event::RunStart { run_id } => {
                self.run = Some(run_id);
                if self.run != self.command_run {
                    self.begin(out);
                }
            }
            Event::TurnStart { .. } => drop(self.turn(out)),
            Event::TextDelta { text } => self.delta(Piece::Text, json!({}), text, out),
            Event::ThinkingDelta { text } => self.delta(Piece::Thinking, json!({}), text, out),
            Event::ToolCallDelta { index, call_id, name, text } => self.delta(
                Piece::Call(index),
                json!({ "id": call_id, "toolName": name }),
                text,
                out,
            ),
            Event::Entry { entry } => self.entry(&entry, out),
            Event::ToolStart { call_id, .. } => self.start_call(&call_id, out),
            Event::ToolOutput { call_id, text } => self.output(&call_id, text, out),
            Event::TurnEnd { .. } => self.end_turn(out),
            Event::Retry(Retry { attempt, max_attempts, delay_ms, error }) => {
                let kind = if self.compacting.is_some() {
                    "summarization_retry_scheduled"
                } else {
                    "auto_retry_start"
                };
                if self.compacting.is_none() {
                    self.end(true, out);
                    (self.retries, self.is_waiting_to_retry) = (attempt, true);
                }
                out.push(json!({ "type": kind, "attempt": attempt, "maxAttempts": max_attempts, "delayMs": delay_ms, "errorMessage": error }));
            }
            Event::RunEnd(end) => self.finish(*end, out),
            Event::CompactionStart { reason } => {
                self.compacting = Some(reason);
                out.push(json!({ "type": "compaction_start", "reason": reason }));
            }
            Event::CompactionEnd { outcome, error, aborted } => {
                let (reason, result) = (
                    self.compacting.take(),
                    outcome.and_then(|outcome| self.compaction_result(&outcome)),
                );
                let will_retry = reason == Some(CompactionReason::Overflow) && error.is_none();
                let error = if aborted { None } else { error };
                out.push(without_nulls(json!({ "type": "compaction_end", "reason": reason, "result": result, "aborted": aborted, "willRetry": will_retry, "errorMessage": error })));
            }
            Event::Queue { prompts } => {
                if std::mem::replace(&mut self.has_queue, !prompts.is_empty()) || self.has_queue {
                    out.push(record("queue_update", queues(&prompts)));
                }
            }
            Event::Badge(Badge { key, text }) => out.push(status(&key, text.as_deref())),
            Event::Fallback { from, to, error } => {
                out.push(notify(Level::Warning, &format!("{error}; {to} takes over from {from}")))
            }
            // The others are in the receipt. This one says why the run goes on.
            Event::VerifyEnd(Verification {
                result: CheckResult::Failed,
                command: Some(command),
                ..
            }) => out.push(notify(Level::Warning, &format!("the check failed: {command}"))),
            Event::Notice { level, message } => out.push(notify(level, &message)),
            Event::BranchChanged { .. } => {
                out.push(notify(Level::Warning, "the session moved to another point of its tree"))
            }
            Event::ToolEnd { .. }
            | Event::VerifyStart { .. }
            | Event::VerifyEnd(_)
            | Event::DialogOpen { .. }
            | Event::DialogClose { .. }
            | Event::Status { .. }
            | Event::ExtensionsChanged
            | Event::Quit
            | Event::Deleted
            | Event::Shell { .. }
            | Event::Other(_) => {}
        }
    }

    pub fn compaction_result(&self, outcome: &Compacted) -> Option<Value> {
        let Compacted::Summarized(Draft { tokens_after, .. }) = outcome else { return None };
        let stored = ["summary", "firstKeptEntryId", "tokensBefore", "usage", "details"]
            .map(|key| (key, self.compaction[key].clone()));
        Some(without_nulls(
            stored.into_iter().chain([("estimatedTokensAfter", json!(tokens_after))]).collect(),
        ))
    }

    pub fn end_run(&mut self, aborted: bool, out: &mut Vec<Value>) {
        self.end(false, out);
        (self.reply, self.calls, self.is_waiting_to_retry) = Default::default();
        let has_begun = self.run.take().is_some_and(|run| Some(run) != self.command_run);
        if has_begun {
            out.push(json!({ "type": "agent_settled", "aborted": aborted }));
        }
    }

    /// A frontend learns of a failure from the last message. Any other stop has to be told.
    fn finish(&mut self, RunEnd { outcome, error, receipt, .. }: RunEnd, out: &mut Vec<Value>) {
        let is_told =
            self.messages.iter().flatten().last().is_some_and(|last| last["stopReason"] == "error")
                || outcome == Outcome::Aborted;
        self.end(false, out);
        if let Some((level, text)) = receipt.as_ref().map(phrases::receipt_notice) {
            out.push(notify(level, &text));
        }
        if !is_told && let Some(error) = &error {
            out.push(notify(Level::Error, error));
        }
        self.end_retries(error, out);
        self.end_run(outcome == Outcome::Aborted, out);
    }

    fn entry(&mut self, entry: &Entry, out: &mut Vec<Value>) {
        match &entry.body {
            _ if let Some(list) = entry.checklist() => out.push(notify(Level::Info, &phrases::checklist(&list).join("\n"))),
            EntryBody::Message { message } if self.run.is_some() && !matches!(**message, Message::BashExecution(_)) => self.message(message, out),
            EntryBody::CustomMessage { custom_type, content, display, details } if self.run.is_some() => {
                let (custom_type, content, display, details) = (custom_type.clone(), content.clone(), *display, details.clone());
                self.message(&Message::Custom(CustomMessage { custom_type, content, display, details, timestamp: now_ms(), other: Object::new() }), out);
            }
            EntryBody::Compaction { .. } => self.compaction = to_value(entry),
            EntryBody::SessionInfo { name } => out.push(without_nulls(json!({ "type": "session_info_changed", "name": name.as_ref().filter(|name| !name.is_empty()) }))),
            EntryBody::ThinkingLevelChange { thinking_level } => out.push(json!({ "type": "thinking_level_changed", "level": thinking_level })),
            EntryBody::Custom { custom_type, .. } if custom_type.starts_with("agentd.") => {}
            EntryBody::Custom { .. } | EntryBody::Usage { .. } | EntryBody::ContextEdit { .. } => out.push(json!({ "type": "entry_appended", "entry": entry })),
            _ => {}
        }
    }

    fn message(&mut self, message: &Message, out: &mut Vec<Value>) {
        let whole = to_value(message);
        self.turn(out);
        if let Message::ToolResult(result) = message {
            self.end_call(result, out);
            self.turn(out).results.push(whole.clone());
        }
        match message {
            Message::Assistant(reply) => self.reply.finish(reply, out),
            _ => out.push(json!({ "type": "message_start", "message": whole })),
        }
        out.push(json!({ "type": "message_end", "message": whole }));
        if let Message::Assistant(reply) = message {
            self.turn(out).reply = Some(whole.clone());
            self.calls.extend(reply.content.tool_calls().map(
                |ToolCall { id, name, arguments, .. }| {
                    let fields = json!({ "toolCallId": id, "toolName": name, "args": arguments });
                    (id.clone(), Call { fields, has_started: false, preview: String::new() })
                },
            ));
            if !reply.failed() {
                self.end_retries(None, out);
            }
        }
        self.messages.get_or_insert_default().push(whole);
    }

    fn delta(&mut self, piece: Piece, start: Value, text: String, out: &mut Vec<Value>) {
        self.turn(out);
        self.reply.add(piece, start, text, out);
    }

    fn start_call(&mut self, id: &str, out: &mut Vec<Value>) {
        if let Some(call) = self.calls.get_mut(id).filter(|call| !call.has_started) {
            call.has_started = true;
            out.push(record("tool_execution_start", call.fields.clone()));
        }
    }

    fn output(&mut self, id: &str, text: String, out: &mut Vec<Value>) {
        if let Some(Call { fields, preview, .. }) = self.calls.get_mut(id) {
            extend_preview(preview, &text);
            let mut update = record("tool_execution_update", fields.clone());
            update["partialResult"] = json!({ "content": [Block::text(&*preview)], "details": {} });
            out.push(update);
        } else if let (Some(command), "shell") = (self.shells.last(), id) {
            // Of several at once, there is no telling whose it is.
            let command = if self.shells.len() == 1 { command.as_ref() } else { None };
            out.push(without_nulls(
                json!({ "type": "bash_execution_update", "id": command, "delta": text }),
            ));
        }
    }

    /// In Pi a call that is refused starts too.
    fn end_call(
        &mut self,
        ToolResult { tool_call_id, tool_name, content, details, is_error, duration_ms, .. }: &ToolResult,
        out: &mut Vec<Value>,
    ) {
        self.start_call(tool_call_id, out);
        self.calls.remove(tool_call_id);
        let result = without_nulls(json!({ "content": content, "details": details }));
        out.push(without_nulls(json!({ "type": "tool_execution_end", "toolCallId": tool_call_id, "toolName": tool_name, "result": result, "isError": is_error, "durationMs": duration_ms })));
    }

    fn end_retries(&mut self, error: Option<String>, out: &mut Vec<Value>) {
        if let attempt @ 1.. = std::mem::take(&mut self.retries) {
            out.push(without_nulls(json!({ "type": "auto_retry_end", "success": error.is_none(), "attempt": attempt, "finalError": error })));
        }
    }

    fn begin(&mut self, out: &mut Vec<Value>) {
        if self.messages.is_none() {
            (self.messages, self.is_waiting_to_retry) = (Some(Vec::new()), false);
            self.command_run.take_if(|run| Some(&*run) == self.run.as_ref());
            out.push(json!({ "type": "agent_start" }));
        }
    }

    /// Pi's turn begins ahead of the prompt that it answers.
    fn turn(&mut self, out: &mut Vec<Value>) -> &mut Turn {
        self.begin(out);
        self.turn.get_or_insert_with(|| {
            out.push(json!({ "type": "turn_start" }));
            Turn::default()
        })
    }

    fn end_turn(&mut self, out: &mut Vec<Value>) {
        if let Some(Turn { reply: Some(reply), results }) = self.turn.take() {
            out.push(json!({ "type": "turn_end", "message": reply, "toolResults": results }));
        }
    }

    fn end(&mut self, will_retry: bool, out: &mut Vec<Value>) {
        self.end_turn(out);
        out.extend(self.messages.take().map(|messages| json!({ "type": "agent_end", "messages": messages, "willRetry": will_retry })));
    }
}

pub fn queues(prompts: &[QueuedPrompt]) -> Value {
    let texts = |delivery| {
        prompts
            .iter()
            .filter(|prompt| prompt.delivery == delivery)
            .map(|prompt| &*prompt.text)
            .collect::<Value>()
    };
    json!({ "steering": texts(Delivery::Steer), "followUp": texts(Delivery::FollowUp) })
}
