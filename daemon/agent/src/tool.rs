//! What the loop knows of a tool.

use std::{path::PathBuf, sync::Arc, time::Duration};

use agentd_protocol::{
    Block, Content, EntryBody, Event, Message, Object, ToolCall, ToolDefinition, ToolResult, now_ms,
};
use async_trait::async_trait;
use serde_json::Value;

use crate::{Context, Hook, Run};

#[async_trait]
pub trait Tool: Send + Sync {
    fn name(&self) -> &str;

    fn definition(&self) -> ToolDefinition;

    fn effect(&self) -> Effect;

    /// A tool that is of no use yet costs no tokens.
    fn is_offered(&self, _context: &Context) -> bool {
        true
    }

    /// Validates arguments, and brings the odd shapes that models send into the declared one.
    /// Hooks and the other methods see the result.
    fn prepare(&self, arguments: Object) -> Result<Object, String>;

    /// What the call would do, for a person who is asked to allow it.
    fn preview(&self, arguments: &Object) -> String {
        format!("{:#}", Value::Object(arguments.clone()))
    }

    /// The real file that the call touches. Calls on one file run in the order asked.
    fn file(&self, _arguments: &Object) -> Option<PathBuf> {
        None
    }

    /// Must return promptly once the run is aborted.
    async fn run(&self, call: Call<'_>) -> Output;
}

/// What a tool's calls can do, for the hooks that hold them back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    Writes,
    /// Whatever its `command` does.
    Runs,
    /// The same, and it goes on after the call.
    Starts,
    /// Whatever the calls of other agents do, each of which is held back where it is made.
    Delegates,
    /// It only talks to the user.
    Asks,
}

pub struct Call<'a> {
    pub id: &'a str,
    pub arguments: &'a Object,
    pub run: &'a Run,
    pub(crate) hooks: &'a [Arc<dyn Hook>],
}

#[derive(Debug, Default)]
pub struct Output {
    pub content: Vec<Block>,
    /// For frontends. The model does not see it.
    pub details: Option<Value>,
    pub is_error: bool,
    /// If all results of a turn are, the model is not asked again.
    pub is_final: bool,
}

impl Call<'_> {
    /// Shows frontends some of the output while the call runs.
    pub fn show(&self, mut text: String) {
        self.hooks.iter().for_each(|hook| hook.before_output(&mut text));
        self.run.host.emit(Event::ToolOutput { call_id: self.id.into(), text });
    }
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Block::text(text)], ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }

    pub(crate) fn into_entry(self, call: &ToolCall, took: Option<Duration>) -> EntryBody {
        Message::ToolResult(ToolResult {
            tool_call_id: call.id.clone(),
            tool_name: call.name.clone(),
            content: Content::Blocks(self.content),
            details: self.details,
            is_error: self.is_error,
            duration_ms: took.map(|took| took.as_millis() as u64),
            timestamp: now_ms(),
            other: Object::new(),
        })
        .into()
    }
}
