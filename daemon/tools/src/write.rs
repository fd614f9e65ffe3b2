//! `write`: a whole file.

use std::{
    io::{self, BufReader, Read},
    path::PathBuf,
    sync::Arc,
};

use agentd_agent::{Call, Effect, FileChange, FileUse, Output, Tool};
use agentd_protocol::{
    Level, Object, ToolDefinition,
    encoding::{self, Form},
    text::clip,
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use similar::TextDiff;

use crate::{
    Sight, Workspace,
    arguments::{self, text},
    edit::{DIFF_PATIENCE, MAX_FILE_BYTES, details},
    editor::Target,
    files,
};

/// Of the file that a write would replace.
const MAX_COMPARED_BYTES: u64 = 1 << 20;

/// How much the model is shown of a change that it has missed.
const MAX_DIFFERENCE_BYTES: usize = 8000;
/// How much it is shown of a file that it has replaced unseen.
const MAX_EXCERPT_BYTES: usize = 2000;

/// The member of `details` with the size of a file that was replaced before the model had read it.
const UNSEEN: &str = "replacedUnseenBytes";

pub(crate) struct Write(pub Arc<Workspace>);

#[derive(Serialize, Deserialize)]
struct Arguments {
    path: String,
    content: String,
}

/// The file that a write replaces.
struct Replaced {
    /// A binary file has no form to keep, and counts as UTF-8.
    form: Form,
    /// The text of its first [`MAX_COMPARED_BYTES`], unless it is binary.
    text: Option<String>,
    size: u64,
    /// Unless it is over [`MAX_FILE_BYTES`].
    bytes: Option<Vec<u8>>,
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
        let old = Replaced::read(|| files::open(&path)).ok();
        let old = old.and_then(|old| old.text).unwrap_or_default();
        let new = encoding::with_endings_of(&old, text(arguments, "content"));
        let lines = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&*old, &*new);
        format!(
            "{}\n{}",
            path.display(),
            lines.unified_diff().missing_newline_hint(false).to_string().trim_end()
        )
    }

    fn files(&self, arguments: &Object) -> Vec<PathBuf> {
        vec![self.0.real_path(arguments)]
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let run = call.run;
        let path = text(call.arguments, "path");
        let output = self.0.with_file(call, write).await;
        if let Some(size) = output.details.as_ref().and_then(|details| details[UNSEEN].as_u64()) {
            let warning =
                format!("the write to {path} replaced {size} bytes that the model had not read");
            run.root().notice(Level::Warning, warning);
        }
        output
    }
}

fn write(file: &Target, Arguments { path, content }: Arguments) -> Result<Output, String> {
    if file.has_unseen_work() {
        return Err(
            "the user's editor has unsaved changes that you have not seen. Read the file first."
                .into(),
        );
    }
    let _lock = file.lock()?;
    let old = Replaced::read(|| file.open()).ok();
    let sight = if old.is_some() { file.sight() } else { Sight::Never };
    let may_show = file.may_show();
    if let (Some(old), Sight::Outdated(seen)) = (&old, &sight) {
        let seen = if may_show { seen.as_deref() } else { None };
        return Ok(refusal(&path, seen, old));
    }
    let form = old.as_ref().map_or(Form::UTF_8, |old| old.form);
    let old_text = old.as_ref().and_then(|old| old.text.as_deref());
    let new = encoding::with_endings_of(old_text.unwrap_or_default(), &content);
    let bytes = form.encode(&new).map_err(|why| format!("{why} The file is unchanged."))?;
    let mut said = format!("Wrote {} bytes to {path}.", bytes.len());
    let was_unreadable = old.is_none() && file.exists();
    let after = file.replace(bytes)?;

    if new != content {
        let ending = if new.contains("\r\n") { "CRLF" } else { "LF" };
        said.push_str(&format!(" It keeps its {ending} line endings."));
    }
    let Some(old) = old else {
        let change = (!was_unreadable).then_some(FileChange { before: None, after });
        let file_use = Some(FileUse::Written { is_whole: true, change });
        return Ok(Output { file_use, ..Output::text(said) });
    };
    let mut details = match old.whole_text() {
        Some(old) if may_show => Some(details(&path, old, &new)),
        _ => None,
    };
    if !matches!(sight, Sight::Whole) && old.size > 0 {
        said.push_str(&old.describe(&sight, may_show));
        details.get_or_insert(json!({}))[UNSEEN] = old.size.into();
    }
    let change = old.bytes.map(|before| FileChange { before: Some(before), after });
    let file_use = Some(FileUse::Written { is_whole: true, change });
    Ok(Output { details, file_use, ..Output::text(said) })
}

/// For a file that has changed since the model saw it hold `seen`.
fn refusal(path: &str, seen: Option<&[u8]>, present: &Replaced) -> Output {
    let mut said = format!("{path} has changed since you last saw it, so nothing was written.");
    let mut is_difference_shown = false;
    if let (Some(seen), Some(present)) = (seen, present.whole_text()) {
        let seen = encoding::decode(seen);
        let lines = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&*seen, present);
        let difference = lines.unified_diff().to_string();
        is_difference_shown = difference.len() <= MAX_DIFFERENCE_BYTES;
        said.push_str(&format!(
            " The change:\n{}",
            clip(&difference, MAX_DIFFERENCE_BYTES).trim_end()
        ));
    }
    said.push_str(if is_difference_shown {
        "\nKeep that change: use edit, or write again with it included."
    } else {
        "\nRead the file again, and keep what has changed."
    });
    Output { file_use: Some(FileUse::Refused { is_difference_shown }), ..Output::error(said) }
}

impl Replaced {
    fn read<F: Read>(open: impl Fn() -> Result<F, String>) -> Result<Self, String> {
        let mut file = open()?;
        let mut bytes = Vec::new();
        file.by_ref().take(MAX_FILE_BYTES).read_to_end(&mut bytes).map_err(files::describe)?;
        let rest = io::copy(&mut file, &mut io::sink()).map_err(files::describe)?;
        let size = bytes.len() as u64 + rest;
        let mut replaced = Self { form: Form::UTF_8, text: None, size, bytes: None };
        if !encoding::is_binary(&bytes) {
            replaced.form = Form::of_stream(BufReader::new(open()?)).map_err(files::describe)?;
            let start = &bytes[..bytes.len().min(MAX_COMPARED_BYTES as usize)];
            replaced.text = Some(replaced.form.decode(start));
        }
        if rest == 0 {
            replaced.bytes = Some(bytes);
        }
        Ok(replaced)
    }

    fn whole_text(&self) -> Option<&str> {
        if self.size < MAX_COMPARED_BYTES { self.text.as_deref() } else { None }
    }

    /// For a model that has not seen all of it.
    fn describe(&self, sight: &Sight, may_show: bool) -> String {
        let kind = match (&self.text, self.form.unusual_name()) {
            (None, _) => "a binary file".into(),
            (Some(_), Some(encoding)) => format!("a {encoding} file"),
            (Some(_), None) => "a file".to_owned(),
        };
        let how =
            if matches!(sight, Sight::Partly) { "had seen only in part" } else { "had not read" };
        let mut said = format!("\nThat replaced {kind} of {} bytes, which you {how}.", self.size);
        if let (Some(text), true) = (&self.text, may_show) {
            let start = &text[..text.floor_char_boundary(MAX_EXCERPT_BYTES)];
            let lead = if start.len() == text.len() { "It held" } else { "It began" };
            said.push_str(&format!(" {lead}:\n{}", start.trim_end()));
        }
        said
    }
}
