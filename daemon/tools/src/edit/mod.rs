//! `edit`: replacements in a file, all of them or none.

mod matching;

use std::{io::Read, path::PathBuf, sync::Arc, time::Duration};

use agentd_agent::{Call, Effect, FileChange, FileUse, Output, Tool};
use agentd_protocol::{Object, ToolDefinition, encoding::Form};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use self::matching::Replacement;
use crate::{MAX_BYTES, Workspace, arguments, editor::Target, files};

pub(crate) const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_EDITS: usize = 256;
/// After this, a diff is still right but no longer the shortest.
pub(crate) const DIFF_PATIENCE: Duration = Duration::from_millis(200);

pub(crate) struct Edit(pub Arc<Workspace>);

#[derive(Default, Serialize, Deserialize)]
struct Arguments {
    path: String,
    edits: Vec<Replacement>,
}

#[async_trait]
impl Tool for Edit {
    fn name(&self) -> &str {
        "edit"
    }

    fn definition(&self) -> ToolDefinition {
        let replacement = json!({
            "type": "object",
            "properties": { "oldText": { "type": "string" }, "newText": { "type": "string" } },
            "required": ["oldText", "newText"],
        });
        arguments::definition(
            self.name(),
            "Replace text in a file. Each oldText must match exactly one place in the file as it \
             was before this call, and edits must not overlap. If one fails, nothing changes.",
            &["path", "edits"],
            json!({ "path": { "type": "string" }, "edits": { "type": "array", "items": replacement } }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    fn prepare(&self, mut arguments: Object) -> Result<Object, String> {
        let edits = match arguments.shift_remove("edits").unwrap_or_default() {
            Value::String(json) => {
                serde_json::from_str(&json).map_err(|e| format!("edits: {e}"))?
            }
            edits => edits,
        };
        let mut edits = match edits {
            Value::Array(edits) => edits,
            Value::Null => Vec::new(),
            single => vec![single],
        };
        if let Some(old) = arguments.shift_remove("oldText").filter(|old| !old.is_null()) {
            edits.push(json!({ "oldText": old, "newText": arguments.shift_remove("newText") }));
        }
        if !(1..=MAX_EDITS).contains(&edits.len()) {
            return Err(format!("edits: must list from 1 to {MAX_EDITS} of {{oldText, newText}}"));
        }
        arguments.insert("edits".into(), edits.into());
        arguments::normalise::<Arguments>(self, &arguments)
    }

    fn preview(&self, arguments: &Object) -> String {
        let mut preview = self.0.real_path(arguments).display().to_string();
        for edit in arguments::parse::<Arguments>(arguments).unwrap_or_default().edits {
            preview.extend(edit.old_text.lines().map(|line| format!("\n- {line}")));
            preview.extend(edit.new_text.lines().map(|line| format!("\n+ {line}")));
        }
        preview
    }

    fn files(&self, arguments: &Object) -> Vec<PathBuf> {
        vec![self.0.real_path(arguments)]
    }

    async fn run(&self, call: Call<'_>) -> Output {
        self.0.with_file(call, edit).await
    }
}

fn edit(file: &Target, Arguments { path, edits }: Arguments) -> Result<Output, String> {
    let _lock = file.lock()?;
    let mut before = Vec::new();
    file.open()?.take(MAX_FILE_BYTES + 1).read_to_end(&mut before).map_err(files::describe)?;
    if before.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("the file is over {} MiB. Change it with bash.", MAX_FILE_BYTES >> 20));
    }
    let form = Form::of(&before);
    let old_text = form.decode(&before);
    let unchanged = |why: String| format!("{why} The file is unchanged.");
    let splices = matching::splices(&old_text, &edits).map_err(unchanged)?;
    let after = form.splice(&before, &splices).map_err(|why| unchanged(why.to_string()))?;
    if after == before {
        return Err(unchanged("the edits change nothing: each newText equals its oldText.".into()));
    }
    let after = file.replace(after)?;
    let details = details(&path, &old_text, &form.decode(&after));
    Ok(Output {
        details: Some(details),
        file_use: Some(FileUse::Written {
            is_whole: false,
            change: Some(FileChange { before: Some(before), after }),
        }),
        ..Output::text(format!("Made {} edit(s) in {path}.", edits.len()))
    })
}

/// Pi's `details`: the change with line numbers, and as a patch.
pub(crate) fn details(path: &str, before: &str, after: &str) -> Value {
    let lines = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(before, after);
    let mut numbered = Vec::new();
    for change in lines.grouped_ops(3).iter().flatten().flat_map(|op| lines.iter_changes(op)) {
        let (sign, index) = match change.tag() {
            ChangeTag::Equal => (' ', change.old_index()),
            ChangeTag::Delete => ('-', change.old_index()),
            ChangeTag::Insert => ('+', change.new_index()),
        };
        let text = change.value().trim_end_matches(['\r', '\n']);
        numbered.push(format!("{sign}{} {text}", index.unwrap_or(0) + 1));
    }
    let first = lines.ops().iter().find(|op| op.tag() != similar::DiffTag::Equal);
    let mut details = json!({ "firstChangedLine": first.map(|op| op.new_range().start + 1) });
    let patch = lines.unified_diff().header(path, path).to_string();
    // One changed line of a minified file would put megabytes in the session.
    if patch.len() <= 4 * MAX_BYTES {
        details["diff"] = numbered.join("\n").into();
        details["patch"] = patch.into();
    }
    details
}
