//! What the loop knows of a tool.

use std::{path::PathBuf, time::Duration};

use agentd_protocol::{
    Block, Content, EntryBody, Event, Message, Object, ToolCall, ToolDefinition, ToolResult, now_ms,
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Context, Run};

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

    /// The real files or folders that the call touches. With none, it may touch any.
    fn files(&self, _arguments: &Object) -> Vec<PathBuf> {
        Vec::new()
    }

    /// For a tool that does the work of `edit` and `write` on several files: the calls of those
    /// that this call amounts to. Whatever holds them back holds it back.
    fn file_writes(&self, _arguments: &Object) -> Vec<FileWrite> {
        Vec::new()
    }

    /// Where the call sends its arguments, if they leave this machine.
    fn destination(&self, _arguments: &Object) -> Option<Destination> {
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

pub enum Destination {
    Url(String),
    /// A web search. With no `provider`, it goes only to a service that the user has configured.
    Search {
        provider: Option<String>,
    },
}

/// One file's share of a call that writes several.
pub struct FileWrite {
    /// `edit` or `write`.
    pub tool: &'static str,
    /// The path as the call wrote it.
    pub named: String,
    pub real: PathBuf,
    /// All the text that the call has for this file.
    pub text: String,
}

pub struct Call<'a> {
    pub id: &'a str,
    pub arguments: &'a Object,
    pub run: &'a Run,
    /// Has the hooks see what is about to be shown.
    pub(crate) before_output: &'a (dyn Fn(&mut String) + Sync),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Output {
    pub content: Vec<Block>,
    /// For frontends. The model does not see it.
    pub details: Option<Value>,
    pub is_error: bool,
    /// If all results of a turn are, the model is not asked again.
    pub is_final: bool,
    /// For hooks: what a file tool did with its file.
    #[serde(skip)]
    pub file_use: Option<FileUse>,
    /// For hooks: the same from a tool that has several files, by their real paths.
    #[serde(skip)]
    pub file_uses: Vec<(PathBuf, FileUse)>,
    /// For hooks: the command failed because its sandbox did not let it do this.
    pub blocked: Option<String>,
    /// They are stored in one write with the result, just ahead of it.
    pub entries: Vec<EntryBody>,
}

#[derive(Debug, Clone)]
pub enum FileUse {
    Shown {
        is_whole: bool,
    },
    /// It has changed since the model last saw it, and was left alone.
    Refused {
        is_difference_shown: bool,
    },
    /// With `is_whole`, all of the new content is the model's. `change` is missing for a huge file.
    Written {
        is_whole: bool,
        change: Option<FileChange>,
    },
    /// It was deleted, or moved away. `before` is missing for a link and for a huge file.
    Removed {
        before: Option<Vec<u8>>,
    },
}

#[derive(Debug, Clone)]
pub struct FileChange {
    /// `None` for a new file.
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
}

impl Call<'_> {
    /// Shows frontends some of the output while the call runs.
    pub fn show(&self, mut text: String) {
        (self.before_output)(&mut text);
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

    /// Adds to the last of its text.
    pub fn append(&mut self, more: &str) {
        match self.content.last_mut() {
            Some(Block::Text { text, .. }) if text.is_empty() => text.push_str(more.trim_start()),
            Some(Block::Text { text, .. }) => text.push_str(more),
            _ => self.content.push(Block::text(more.trim_start())),
        }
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
