//! `write`: a whole file.

use std::{
    io::{BufReader, Read},
    path::PathBuf,
    sync::Arc,
};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_protocol::{
    Object, ToolDefinition,
    encoding::{self, Form},
};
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

/// The file that a write replaces.
struct Replaced {
    form: Form,
    /// The text of its first [`MAX_COMPARED_BYTES`].
    text: String,
    is_whole: bool,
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
        arguments::normalise::<Arguments>(self, &arguments)
    }

    fn preview(&self, arguments: &Object) -> String {
        let path = self.0.real_path(arguments);
        let old = files::open(&path).ok().and_then(Replaced::read);
        let old = old.map(|old| old.text).unwrap_or_default();
        let new = encoding::with_endings_of(&old, text(arguments, "content"));
        let lines = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&*old, &*new);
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
    let old = file.open().ok().and_then(Replaced::read);
    let form = old.as_ref().map_or(Form::UTF_8, |old| old.form);
    let new = encoding::with_endings_of(old.as_ref().map_or("", |old| &old.text), &content);
    let bytes = form.encode(&new).map_err(|why| format!("{why} The file is unchanged."))?;
    file.replace(&bytes)?;

    let mut said = format!("Wrote {} bytes to {path}.", bytes.len());
    if new != content {
        let ending = if new.contains("\r\n") { "CRLF" } else { "LF" };
        said.push_str(&format!(" It keeps its {ending} line endings."));
    }
    let compared = old.filter(|old| old.is_whole && file.may_show());
    Ok(Output {
        details: compared.map(|old| details(&path, &old.text, &new)),
        ..Output::text(said)
    })
}

impl Replaced {
    /// `None` for a file that is binary or cannot be read, which has no form to keep.
    fn read(mut file: impl Read) -> Option<Self> {
        let mut start = Vec::new();
        file.by_ref().take(MAX_COMPARED_BYTES).read_to_end(&mut start).ok()?;
        if encoding::is_binary(&start) {
            return None;
        }
        let form = Form::of_stream(start.chain(BufReader::new(file))).ok()?;
        let is_whole = (start.len() as u64) < MAX_COMPARED_BYTES;
        Some(Self { form, text: form.decode(&start), is_whole })
    }
}
