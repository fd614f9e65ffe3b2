//! `write`: a whole file.

use std::{
    borrow::Cow,
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::{Call, Effect, FileChange, FileUse, Output, Run, Tool};
use agentd_protocol::{
    Level, Object, ToolDefinition,
    encoding::{self, Form, Unencodable},
    text::clip,
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::TextDiff;

use crate::{
    Sight, Workspace,
    arguments::{self, text},
    edit::{DIFF_PATIENCE, details},
    editor::{MAX_FILE_BYTES, Target},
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

/// What is at a path whose file is about to be replaced or deleted, and what the model knows of it.
pub(crate) struct Existing {
    old: Option<Replaced>,
    sight: Sight,
    may_show: bool,
    is_unreadable: bool,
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
             To change part of a file, edit it.",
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
        format!("{}\n{}", path.display(), preview(&path, text(arguments, "content")))
    }

    fn files(&self, arguments: &Object) -> Vec<PathBuf> {
        vec![self.0.real_path(arguments)]
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let run = call.run;
        let path = text(call.arguments, "path");
        let output = self.0.with_file(call, write).await;
        if let Some(details) = &output.details {
            warn_of_unseen(run, path, details);
        }
        output
    }
}

fn write(file: &Target, Arguments { path, content }: Arguments) -> Result<Output, String> {
    let _lock = file.lock()?;
    let old = Existing::find(file)?;
    if let Some(refusal) = old.refusal(&path) {
        return Ok(refusal);
    }
    let bytes = old.encode(&content).map_err(|why| format!("{why} The file is unchanged."))?;
    let said = format!("Wrote {} bytes to {path}.", bytes.len());
    let after = file.replace(bytes)?;
    Ok(old.report(said, &path, &content, after))
}

/// The diff of a file that is to get this content, for a person who is asked to allow that.
pub(crate) fn preview(path: &Path, content: &str) -> String {
    let old = Replaced::read(|| files::open(path)).ok();
    let old = old.and_then(|old| old.text).unwrap_or_default();
    let new = encoding::with_endings_of(&old, content);
    let lines = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&*old, &*new);
    lines.unified_diff().missing_newline_hint(false).to_string().trim_end().into()
}

/// Tells the user if the write with these `details` has replaced what the model had not read.
pub(crate) fn warn_of_unseen(run: &Run, path: &str, details: &Value) {
    if let Some(size) = details[UNSEEN].as_u64() {
        let warning =
            format!("the write to {path} replaced {size} bytes that the model had not read");
        run.root().notice(Level::Warning, warning);
    }
}

impl Existing {
    /// The caller holds the file's lock.
    pub fn find(file: &Target) -> Result<Self, String> {
        if file.has_unseen_work() {
            return Err(
                "the user's editor has unsaved changes that you have not seen. Read the file first."
                    .into(),
            );
        }
        let old = Replaced::read(|| file.open()).ok();
        Ok(Self {
            sight: if old.is_some() { file.sight() } else { Sight::Never },
            may_show: file.may_show(),
            is_unreadable: old.is_none() && file.exists(),
            old,
        })
    }

    /// The call's result, if the file has changed since the model last saw it.
    pub fn refusal(&self, path: &str) -> Option<Output> {
        let (Some(old), Sight::Outdated(seen)) = (&self.old, &self.sight) else { return None };
        let seen = if self.may_show { seen.as_deref() } else { None };
        Some(refusal(path, seen, old))
    }

    /// Whether there is a file whose [`Self::bytes`] are not known.
    pub fn is_opaque(&self) -> bool {
        self.is_unreadable || self.old.as_ref().is_some_and(|old| old.bytes.is_none())
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        self.old.as_ref()?.bytes.as_deref()
    }

    /// All of its text, if a diff may have that.
    pub fn shown_text(&self) -> Option<&str> {
        if self.may_show { self.old.as_ref()?.whole_text() } else { None }
    }

    /// New content, in the encoding and with the line endings of the old.
    pub fn encode(&self, content: &str) -> Result<Vec<u8>, Unencodable> {
        self.old.as_ref().map_or(Form::UTF_8, |old| old.form).encode(&self.with_endings(content))
    }

    /// The result of replacing it with `content`, after which it held `after`. Its text starts with `said`.
    pub fn report(self, mut said: String, path: &str, content: &str, after: Vec<u8>) -> Output {
        let new = self.with_endings(content);
        if new != content {
            let ending = if new.contains("\r\n") { "CRLF" } else { "LF" };
            said.push_str(&format!(" It keeps its {ending} line endings."));
        }
        let mut details = self.shown_text().map(|old| details(path, old, &new));
        let Some(old) = self.old else {
            let change = (!self.is_unreadable).then_some(FileChange { before: None, after });
            let file_use = Some(FileUse::Written { is_whole: true, change });
            return Output { file_use, ..Output::text(said) };
        };
        if !matches!(self.sight, Sight::Whole) && old.size > 0 {
            said.push_str(&old.describe(&self.sight, self.may_show));
            details.get_or_insert(json!({}))[UNSEEN] = old.size.into();
        }
        let change = old.bytes.map(|before| FileChange { before: Some(before), after });
        let file_use = Some(FileUse::Written { is_whole: true, change });
        Output { details, file_use, ..Output::text(said) }
    }

    fn with_endings<'a>(&self, content: &'a str) -> Cow<'a, str> {
        let old = self.old.as_ref().and_then(|old| old.text.as_deref());
        encoding::with_endings_of(old.unwrap_or_default(), content)
    }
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
        "\nKeep that change: edit the file, or write again with it included."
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
