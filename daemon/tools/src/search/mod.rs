//! `search_files` and `search_content`, on the libraries that ripgrep is made of.

mod content;
mod walk;

use std::{path::PathBuf, sync::Arc};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_platform::blocking;
use agentd_protocol::{Object, ToolDefinition, json::is_default};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::walk::{Found, Search};
use crate::{
    MAX_LINES, Workspace,
    arguments::{self, count, flag, optional},
};

const DEFAULT_LIMIT: usize = 100;
/// All that comes before a page is held while the search runs.
const MAX_OFFSET: usize = 100_000;

pub(crate) struct Files(pub Arc<Workspace>);
pub(crate) struct Content(pub Arc<Workspace>);

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Arguments {
    pattern: Option<String>,
    #[serde(deserialize_with = "optional")]
    path: Option<String>,
    #[serde(deserialize_with = "optional")]
    glob: Option<String>,
    mode: Option<Mode>,
    #[serde(deserialize_with = "flag", skip_serializing_if = "is_default")]
    ignore_case: bool,
    #[serde(deserialize_with = "flag", skip_serializing_if = "is_default")]
    literal: bool,
    #[serde(deserialize_with = "count")]
    context: Option<usize>,
    #[serde(deserialize_with = "count")]
    limit: Option<usize>,
    #[serde(deserialize_with = "count")]
    offset: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Content,
    #[serde(alias = "files_with_matches")]
    Files,
    Count,
}

#[async_trait]
impl Tool for Files {
    fn name(&self) -> &str {
        "search_files"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "List the files below a folder whose names fit a glob, in order, leaving out what git \
             ignores. With no pattern, list the folder itself.",
            &[],
            json!({
                "pattern": { "type": "string", "description": "Such as *.rs or src/**/test_*" },
                "path": { "type": "string" },
                "limit": { "type": "number", "description": "Default 100" },
                "offset": { "type": "number" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        arguments::normalise::<Arguments>(self, &arguments)
    }

    async fn run(&self, call: Call<'_>) -> Output {
        search(&self.0, call, |search, Arguments { pattern, .. }| {
            let glob = pattern.as_deref().filter(|glob| !glob.is_empty());
            let is_listing = glob.is_none();
            search.walk(glob, is_listing, || {
                |entry: &ignore::DirEntry, shown: &str| {
                    if entry.file_type()?.is_dir() {
                        is_listing.then(|| Found::line(format!("{shown}/")))
                    } else {
                        Some(Found::line(shown.into()))
                    }
                }
            })
        })
        .await
    }
}

#[async_trait]
impl Tool for Content {
    fn name(&self) -> &str {
        "search_content"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Search the lines of text files for a regular expression, leaving out what git ignores. \
             Returns path:line:text, or with mode only the files or each file's count.",
            &["pattern"],
            json!({
                "pattern": { "type": "string" },
                "path": { "type": "string", "description": "A file or folder" },
                "glob": { "type": "string", "description": "Only such files, as *.{ts,tsx}" },
                "mode": { "type": "string", "enum": ["content", "files", "count"] },
                "ignoreCase": { "type": "boolean" },
                "literal": { "type": "boolean" },
                "context": { "type": "number", "description": "Lines around each match" },
                "limit": { "type": "number", "description": "Lines, default 100" },
                "offset": { "type": "number" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        let arguments = arguments::normalise::<Arguments>(self, &arguments)?;
        if arguments::text(&arguments, "pattern").is_empty() {
            return Err("pattern: must be a text to search for".into());
        }
        Ok(arguments)
    }

    fn files(&self, arguments: &Object) -> Vec<PathBuf> {
        let path = self.0.real_path(arguments);
        if path.is_file() { vec![path] } else { Vec::new() }
    }

    async fn run(&self, call: Call<'_>) -> Output {
        search(&self.0, call, content::search).await
    }
}

async fn search(
    workspace: &Arc<Workspace>,
    call: Call<'_>,
    work: fn(&Search, &Arguments) -> Result<String, String>,
) -> Output {
    let workspace = workspace.clone();
    let given = call.arguments.clone();
    let cancel = call.run.cancel.clone();
    let attempt = move || {
        let arguments: Arguments = arguments::parse(&given)?;
        let offset = arguments.offset.unwrap_or(0);
        if offset > MAX_OFFSET {
            return Err(format!("offset: at most {MAX_OFFSET}. Narrow the search."));
        }
        let limit =
            arguments.limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LIMIT).min(MAX_LINES);
        work(
            &Search { root: workspace.real_path(&given), workspace, offset, limit, cancel },
            &arguments,
        )
    };
    let output = blocking(move || Ok(attempt().map_or_else(Output::error, Output::text))).await;
    output.unwrap_or_else(|crash| Output::error(crash.message))
}
