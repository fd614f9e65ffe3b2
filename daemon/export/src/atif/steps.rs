//! From the entries of one branch to ATIF's steps. Knows no other session.

use agentd_protocol::{
    AssistantMessage, BashExecution, Block, Content, Entry, EntryBody, Message, Object,
    Replacement, SystemMessage, ThinkingLevel, ToolCall, ToolDefinition, ToolResult, Usage,
    json::to_value,
};
use agentd_session::SystemState;
use serde_json::{Value, json};

use super::{
    format::{Call, Metrics, Observation, Observed, Source, Step, SubagentReference},
    images::Images,
};

/// A branch as far as it has been read.
#[derive(Default)]
pub(super) struct Branch {
    /// They have no numbers yet.
    pub steps: Vec<Step>,
    /// Every tool that the model was offered at some point, as it was last defined.
    pub tools: Vec<ToolDefinition>,
    /// All that the branch has spent, also on summaries and through subagents.
    pub usage: Usage,
    /// Whether there has been a system prompt or a reply.
    has_opened: bool,
    system: SystemState,
    thinking: Option<ThinkingLevel>,
    /// The step of the last reply that did not fail, to which results belong.
    last_reply: Option<usize>,
}

impl Branch {
    pub fn add(&mut self, entry: &Entry, images: &mut Images) {
        if let Some(usage) = entry.body.usage() {
            self.usage += &usage;
        }
        let is_opening = !self.has_opened;
        let Some(mut step) = self.step_of(&entry.body, images) else { return };
        step.timestamp.clone_from(&entry.timestamp);
        step.extra.insert("entry_id".into(), entry.id.as_str().into());
        if step.source != Source::Agent
            && let Some(metrics) = entry.body.usage().as_ref().and_then(Metrics::of)
        {
            step.extra.insert("metrics".into(), to_value(&metrics));
        }

        // We store the first prompt ahead of the system prompt, which the model reads first.
        if is_opening
            && matches!(entry.message(), Some(Message::System(_)))
            && let Some(first) = self.steps.first()
        {
            step.timestamp.clone_from(&first.timestamp);
            self.steps.insert(0, step);
        } else {
            self.steps.push(step);
        }
    }

    fn step_of(&mut self, body: &EntryBody, images: &mut Images) -> Option<Step> {
        match body {
            EntryBody::Message { message } => self.step_of_message(message, images),
            EntryBody::CustomMessage { custom_type, content, .. } => {
                Some(note(custom_type, content, images))
            }
            EntryBody::Compaction { summary, first_kept_entry_id, tokens_before, .. } => {
                let mut step = compaction(summary);
                step.extra.insert("first_kept_entry_id".into(), json!(first_kept_entry_id));
                step.extra.insert("tokens_before".into(), json!(tokens_before));
                Some(step)
            }
            EntryBody::BranchSummary { summary, .. } => branch_summary(summary),
            EntryBody::ContextEdit { target_id, replacement } => {
                self.edit(target_id, replacement.as_ref(), images)
            }
            EntryBody::ThinkingLevelChange { thinking_level } => {
                self.thinking = Some(*thinking_level);
                None
            }
            EntryBody::ModelChange { .. }
            | EntryBody::Custom { .. }
            | EntryBody::Usage { .. }
            | EntryBody::Label { .. }
            | EntryBody::SessionInfo { .. }
            | EntryBody::Other(_) => None,
        }
    }

    fn step_of_message(&mut self, message: &Message, images: &mut Images) -> Option<Step> {
        match message {
            Message::System(change) => self.change_system(change),
            Message::User(user) => {
                let message = images.body_of(&user.content);
                let mut step = Step { source: Source::User, message, ..Step::default() };
                if let Some(command) = &user.command {
                    step.extra.insert("command".into(), json!(command));
                }
                Some(step)
            }
            Message::Assistant(reply) => Some(self.reply(reply, images)),
            Message::ToolResult(result) => {
                self.observe(result, images);
                None
            }
            Message::BashExecution(run) => shell_command(run),
            Message::Custom(custom) => Some(note(&custom.custom_type, &custom.content, images)),
            Message::CompactionSummary(earlier) => Some(compaction(&earlier.summary)),
            Message::BranchSummary(left) => branch_summary(&left.summary),
            Message::Other(_) => None,
        }
    }

    /// The step has the whole new prompt, and the names of the tools from here on.
    fn change_system(&mut self, change: &SystemMessage) -> Option<Step> {
        self.has_opened = true;
        let before = self.system.clone();
        self.system.apply(change);
        for added in change.tools_added.iter().flatten() {
            match self.tools.iter_mut().find(|tool| tool.name == added.name) {
                Some(known) => known.clone_from(added),
                None => self.tools.push(added.clone()),
            }
        }
        let prompt = self.system.prompt();
        let message = if prompt != before.prompt() {
            prompt.as_str()
        } else if self.system.tools != before.tools {
            "The tools have changed."
        } else {
            return None;
        };
        let names: Vec<_> = self.system.tools.iter().map(|tool| &tool.name).collect();
        Some(Step {
            message: message.into(),
            extra: member("tools", json!(names)),
            ..Step::default()
        })
    }

    fn reply(&mut self, reply: &AssistantMessage, images: &mut Images) -> Step {
        self.has_opened = true;
        if !reply.failed() {
            self.last_reply = Some(self.steps.len());
        }
        let mut thoughts = Vec::new();
        for block in reply.content.blocks() {
            if let Block::Thinking { thinking, .. } = block
                && !thinking.is_empty()
            {
                thoughts.push(thinking.as_str());
            }
        }
        let mut extra = member("stop_reason", json!(reply.stop_reason));
        if let Some(error) = &reply.error_message {
            extra.insert("error".into(), json!(error));
        }
        Step {
            source: Source::Agent,
            model_name: Some(format!("{}/{}", reply.provider, reply.model)),
            reasoning_effort: reply.thinking_level.or(self.thinking),
            message: images.body_of(&reply.content),
            reasoning_content: thoughts.join("\n\n"),
            tool_calls: reply.content.tool_calls().map(call).collect(),
            metrics: Metrics::of(&reply.usage),
            llm_call_count: Some(1),
            extra,
            ..Step::default()
        }
    }

    /// A result whose call is missing is left out, as it is from the model's requests.
    fn observe(&mut self, result: &ToolResult, images: &mut Images) {
        let Some(step) = self.last_reply.map(|at| &mut self.steps[at]) else { return };
        if step.tool_calls.iter().all(|call| call.tool_call_id != result.tool_call_id) {
            return;
        }
        step.observation.results.push(Observed {
            source_call_id: Some(result.tool_call_id.clone()),
            content: images.body_of(&result.content),
            subagent_trajectory_ref: subagents(result),
            extra: if result.is_error { member("is_error", json!(true)) } else { Object::new() },
        });
    }

    /// Earlier steps keep what they were, and a step of its own says what the model sees from here on.
    fn edit(
        &self,
        target_id: &str,
        replacement: Option<&Replacement>,
        images: &mut Images,
    ) -> Option<Step> {
        let extra = member("edited_entry_id", json!(target_id));
        if let Some(Replacement { content }) = replacement {
            return Some(Step {
                message: "An earlier message was replaced in the model's context.".into(),
                observation: Observation::of(images.body_of(content)),
                extra,
                ..Step::default()
            });
        }
        // Every retry hides the reply that failed, whose step says enough.
        let hides_failure = self.steps.last().is_some_and(|last| {
            last.extra["entry_id"] == target_id && last.extra.contains_key("error")
        });
        if hides_failure {
            return None;
        }
        let message = "An earlier message was removed from the model's context.".into();
        Some(Step { message, extra, ..Step::default() })
    }
}

/// What agentd or an extension has told the model.
fn note(custom_type: &str, content: &Content, images: &mut Images) -> Step {
    let extra = member("custom_type", json!(custom_type));
    Step { message: images.body_of(content), extra, ..Step::default() }
}

fn compaction(summary: &str) -> Step {
    Step {
        message: "The start of the conversation was replaced by a summary.".into(),
        observation: Observation::of(summary.into()),
        extra: member("context_management", json!({ "type": "compaction", "boundary": "replace" })),
        ..Step::default()
    }
}

fn branch_summary(summary: &str) -> Option<Step> {
    if summary.is_empty() {
        return None;
    }
    Some(Step {
        message: "Another branch was tried from here, and left.".into(),
        observation: Observation::of(summary.into()),
        ..Step::default()
    })
}

/// A command that the user kept from the model is no part of the model's trajectory.
fn shell_command(run: &BashExecution) -> Option<Step> {
    if run.exclude_from_context == Some(true) {
        return None;
    }
    Some(Step {
        source: Source::User,
        message: format!("!{}", run.command).as_str().into(),
        observation: Observation::of(run.output.as_str().into()),
        extra: member("exit_code", json!(run.exit_code)),
        ..Step::default()
    })
}

fn call(stored: &ToolCall) -> Call {
    let mut extra = Object::new();
    if let Some(sent) = &stored.invalid_arguments {
        extra.insert("invalid_arguments".into(), json!(sent));
    }
    Call {
        tool_call_id: stored.id.clone(),
        function_name: stored.name.clone(),
        arguments: stored.arguments.clone(),
        extra,
    }
}

/// The sessions that a `subagent` call has started. A task that could not start has none.
fn subagents(result: &ToolResult) -> Vec<SubagentReference> {
    if result.tool_name != "subagent" {
        return Vec::new();
    }
    let listed = result.details.as_ref().and_then(|details| details["subagents"].as_array());
    let reference = |subagent: &Value| {
        let id = subagent["sessionId"].as_str()?;
        let extra = json!({ "agent": subagent["agent"], "outcome": subagent["outcome"] });
        Some(SubagentReference { trajectory_id: id.into(), session_id: id.into(), extra })
    };
    listed.into_iter().flatten().filter_map(reference).collect()
}

fn member(name: &str, value: Value) -> Object {
    Object::from_iter([(name.into(), value)])
}
