//! What the loop knows of a tool.

use std::path::PathBuf;

use agentd_protocol::{Event, Object, ToolDefinition};
use async_trait::async_trait;
use serde_json::Value;

use crate::{Context, Output, Run};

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

impl Call<'_> {
    /// Shows frontends some of the output while the call runs.
    pub fn show(&self, mut text: String) {
        (self.before_output)(&mut text);
        self.run.host.emit(Event::ToolOutput { call_id: self.id.into(), text });
    }
}
