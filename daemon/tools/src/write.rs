//! `write`: a whole file.

use std::{io::Read, path::PathBuf, sync::Arc};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_protocol::{Object, ToolDefinition};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use similar::TextDiff;

use crate::{
    Workspace,
    arguments::{self, text},
    edit::{DIFF_PATIENCE, details},
    editor::Target,
    files,
};

/// Of the file that a write would replace.
const MAX_COMPARED_BYTES: u64 = 1 << 20;

pub(crate) struct Write(pub Arc<Workspace>);

#[derive(Serialize, Deserialize)]
struct Arguments {
    path: String,
    content: String,
}

#[async_trait]
impl Tool for Write {
    fn name(&self) -> &str {
        "write"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Create a file, with any missing folders, or replace all of one. \
             To change part of a file, use edit.",
            &["path", "content"],
            json!({ "path": { "type": "string" }, "content": { "type": "string" } }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        arguments::normalise::<Arguments>(&arguments)
    }

    fn preview(&self, arguments: &Object) -> String {
        let (path, mut old) = (self.0.real_path(arguments), Vec::new());
        let _ = files::open(&path).map(|file| file.take(MAX_COMPARED_BYTES).read_to_end(&mut old));
        let old = String::from_utf8_lossy(&old);
        let lines = TextDiff::configure()
            .timeout(DIFF_PATIENCE)
            .diff_lines(&*old, text(arguments, "content"));
        format!(
            "{}\n{}",
            path.display(),
            lines.unified_diff().missing_newline_hint(false).to_string().trim_end()
        )
    }

    fn file(&self, arguments: &Object) -> Option<PathBuf> {
        Some(self.0.real_path(arguments))
    }

    async fn run(&self, call: Call<'_>) -> Output {
        self.0.with_file(call, write).await
    }
}

fn write(file: &Target, Arguments { path, content }: Arguments) -> Result<Output, String> {
    if file.has_unseen_work() {
        return Err(
            "the user's editor has unsaved changes that you have not seen. Read the file first."
                .into(),
        );
    }
    let _lock = file.lock();
    let mut old = String::new();
    let read = file
        .open()
        .ok()
        .and_then(|file| file.take(MAX_COMPARED_BYTES).read_to_string(&mut old).ok());
    file.replace(content.as_bytes())?;
    let is_compared =
        read.is_some_and(|length| (length as u64) < MAX_COMPARED_BYTES) && file.may_show();
    Ok(Output {
        details: is_compared.then(|| details(&path, &old, &content)),
        ..Output::text(format!("Wrote {} bytes to {path}.", content.len()))
    })
}
