//! What a call of a tool gives back.

use std::{path::PathBuf, time::Duration};

use agentd_protocol::{Block, Content, EntryBody, Message, Object, ToolCall, ToolResult, now_ms};
use serde::{Deserialize, Serialize};
use serde_json::Value;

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
