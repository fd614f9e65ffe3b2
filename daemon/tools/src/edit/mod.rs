//! `edit`: replacements in a file, all of them or none.

mod matching;
mod nearest;

use std::{ops::Range, path::PathBuf, sync::Arc, time::Duration};

use agentd_agent::{Call, Effect, FileChange, FileUse, Output, Tool};
use agentd_protocol::{
    Object, ToolDefinition,
    encoding::{self, Form, Splice},
    json::is_default,
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use self::matching::Replacement;
use crate::{
    MAX_BYTES, Workspace, arguments,
    editor::Target,
    notebook::{NO_SOURCE, Notebook},
};

const MAX_EDITS: usize = 256;
/// After this, a diff is still right but no longer the shortest.
pub(crate) const DIFF_PATIENCE: Duration = Duration::from_millis(200);

pub(crate) struct Edit(pub Arc<Workspace>);

#[derive(Default, Serialize, Deserialize)]
struct Arguments {
    path: String,
    edits: Vec<Asked>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asked {
    old_text: String,
    new_text: String,
    #[serde(default, deserialize_with = "arguments::flag", skip_serializing_if = "is_default")]
    replace_all: bool,
}

#[async_trait]
impl Tool for Edit {
    fn name(&self) -> &str {
        "edit"
    }

    fn definition(&self) -> ToolDefinition {
        let replacement = json!({
            "type": "object",
            "properties": { "oldText": { "type": "string" }, "newText": { "type": "string" }, "replaceAll": { "type": "boolean" } },
            "required": ["oldText", "newText"],
        });
        arguments::definition(
            self.name(),
            "Replace text in a file. Each oldText must match exactly one place in the file as it \
             was before this call, unless replaceAll, and edits must not overlap. If one fails, nothing changes.",
            &["path", "edits"],
            json!({ "path": { "type": "string" }, "edits": { "type": "array", "items": replacement } }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    fn prepare(&self, mut arguments: Object) -> Result<Object, String> {
        arguments::rename(
            self.name(),
            ["edits", "oldText", "newText", "replaceAll"],
            &mut arguments,
        )?;
        let edits = match arguments.shift_remove("edits").unwrap_or_default() {
            Value::String(json) => {
                arguments::embedded_json(&json).map_err(|error| format!("edits: {error}"))?
            }
            edits => edits,
        };
        let mut edits = match edits {
            Value::Array(edits) => edits,
            Value::Null => Vec::new(),
            single => vec![single],
        };
        if let Some(old) = arguments.shift_remove("oldText").filter(|old| !old.is_null()) {
            let new = arguments.shift_remove("newText");
            let all = arguments.shift_remove("replaceAll");
            edits.push(json!({ "oldText": old, "newText": new, "replaceAll": all }));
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
            if edit.replace_all {
                preview.push_str("\nEverywhere:");
            }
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
    let edits: Vec<_> = edits
        .into_iter()
        .map(|Asked { old_text, new_text, replace_all }| Replacement {
            old_text,
            new_text,
            replace_all,
        })
        .collect();
    let _lock = file.lock()?;
    let before = file.read_whole()?;
    let form = Form::of(&before);
    let old_text = form.decode(&before);
    let unchanged = |why: String| format!("{why} The file is unchanged.");
    let notebook =
        if file.is_notebook() { Notebook::parse(&old_text, file.secrets()) } else { None };
    let cells = notebook.as_ref().filter(|notebook| !is_for_json(notebook, &old_text, &edits));
    let searched = cells.map_or(&old_text, |cells| &cells.sources);
    let splices = match splices_in(searched, cells, &edits) {
        Ok(splices) => splices,
        Err(why) if encoding::is_binary(&before) || !file.may_show() => return Err(unchanged(why)),
        Err(why) => {
            let shown = cells.map_or(&old_text, |cells| &cells.text);
            return Err(unchanged(why) + &hint(file, searched, shown, &edits).unwrap_or_default());
        }
    };
    let after = form.splice(&before, &splices).map_err(|why| unchanged(why.to_string()))?;
    if after == before {
        return Err(unchanged("the edits change nothing: each newText equals its oldText.".into()));
    }
    if edits.iter().any(|edit| edit.replace_all) && cuts_into_a_secret(file, searched, &edits) {
        return Err(unchanged(
            "one of the places is within a secret that you see masked. Add surrounding text."
                .into(),
        ));
    }
    if notebook.is_some() && Notebook::parse(&form.decode(&after), file.secrets()).is_none() {
        return Err(unchanged("the edits would break the notebook's JSON.".into()));
    }
    let mut said = format!("Made {} edit(s) in {path}", edits.len());
    if edits.iter().any(|edit| edit.replace_all) {
        let places: usize = matching::counts(searched, &edits).iter().sum();
        said.push_str(&format!(", in {places} place(s)"));
    }
    let after = file.replace(after)?;
    let details = details(&path, &old_text, &form.decode(&after));
    Ok(Output {
        details: Some(details),
        file_use: Some(FileUse::Written {
            is_whole: false,
            change: Some(FileChange { before: Some(before), after }),
        }),
        ..Output::text(said + ".")
    })
}

/// Whether the edits quote a notebook's JSON, as one that adds a cell has to, and not its sources.
fn is_for_json(notebook: &Notebook, json: &str, edits: &[Replacement]) -> bool {
    edits.iter().all(|edit| !edit.replace_all)
        && matching::counts(&notebook.sources, edits).iter().all(|&count| count == 0)
        && !matching::counts(json, edits).contains(&0)
}

/// Whether the edits find a place that the model was not shown.
fn cuts_into_a_secret(file: &Target, text: &str, edits: &[Replacement]) -> bool {
    let secrets = file.secrets().places_in(text);
    let overlaps = |place: &Range<usize>| {
        secrets.iter().any(|secret| secret.start < place.end && place.start < secret.end)
    };
    !secrets.is_empty() && matching::places(text, edits).iter().flatten().any(overlaps)
}

/// The changes to the file's text. With `cells`, what is `searched` is their sources.
fn splices_in(
    searched: &str,
    cells: Option<&Notebook>,
    edits: &[Replacement],
) -> Result<Vec<Splice>, String> {
    let splices = matching::splices(searched, edits)?;
    let Some(cells) = cells else { return Ok(splices) };
    if edits.iter().any(|edit| edit.old_text.contains(NO_SOURCE)) {
        return Err("an oldText must lie within one cell.".into());
    }
    Ok(cells.in_json(&splices))
}

/// What is most like the first edit that was not found. `shown` is the file as `read` shows it.
fn hint(file: &Target, searched: &str, shown: &str, edits: &[Replacement]) -> Option<String> {
    if shown.len() > nearest::MAX_TEXT_BYTES {
        return None;
    }
    let missed = matching::counts(searched, edits).iter().position(|&count| count == 0)?;
    // Masked first, or the choice of lines would tell how close a guess at a secret is.
    let mut shown = shown.to_owned();
    file.secrets().mask_keeping_lines(&mut shown);
    let excerpt = nearest::excerpt(&shown, &edits[missed].old_text)?;
    Some(format!(
        "\nThe lines most like edit {}, each after its number and a tab:{excerpt}",
        missed + 1
    ))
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
