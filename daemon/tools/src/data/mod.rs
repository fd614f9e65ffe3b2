//! `data_query`: jq over a file that is too large to read.
//!
//! An expression can loop or use up all memory, so each runs in a process of its own: this very
//! program, which hands over to [`answer`].

mod evaluate;
mod outline;

use std::{path::PathBuf, sync::Arc};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_platform::this_program;
use agentd_protocol::{Object, ToolDefinition, json::encode};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Workspace,
    arguments::{self, count, optional},
    files,
};

pub use self::evaluate::answer;

const MAX_QUERY_BYTES: usize = 10_000;

pub(crate) struct Query(pub Arc<Workspace>);

#[derive(Serialize, Deserialize)]
struct Arguments {
    path: PathBuf,
    #[serde(default, deserialize_with = "optional")]
    query: Option<String>,
    #[serde(default, deserialize_with = "count")]
    offset: Option<usize>,
}

#[async_trait]
impl Tool for Query {
    fn name(&self) -> &str {
        "data_query"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Run a jq expression on a JSON, JSONL or YAML file of any size. It runs on each record \
             in turn; to aggregate, start from `inputs`, which is all of them. With no query, \
             returns an outline of the file's shape.",
            &["path"],
            json!({ "path": { "type": "string" }, "query": { "type": "string" }, "offset": { "type": "number" } }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        let arguments = arguments::normalise::<Arguments>(self, &arguments)?;
        if arguments::text(&arguments, "query").len() > MAX_QUERY_BYTES {
            return Err(format!("query: over {MAX_QUERY_BYTES} bytes"));
        }
        self.0.respell(arguments)
    }

    fn files(&self, arguments: &Object) -> Vec<PathBuf> {
        vec![self.0.real_path(arguments)]
    }

    async fn run(&self, call: Call<'_>) -> Output {
        self.ask(&call).await.map_or_else(Output::error, Output::text)
    }
}

impl Query {
    async fn ask(&self, call: &Call<'_>) -> Result<String, String> {
        let arguments = Arguments {
            path: self.0.real_path(call.arguments),
            ..arguments::parse(call.arguments)?
        };
        files::open(&arguments.path)
            .map_err(|problem| format!("{}: {problem}", arguments.path.display()))?;
        let mut command = this_program().map_err(|error| error.to_string())?;
        command.arg("query").arg(encode(&arguments)).env_clear();
        match self.0.capture(command, &call.run.cancel).await? {
            (text, Some(status)) if status.success() => Ok(text),
            (text, Some(status)) if status.code() == Some(1) => Err(text),
            _ => Err(format!(
                "The query needs over {} GiB of memory, or recurses too deeply. Ask for less.",
                evaluate::MAX_MEMORY_BYTES >> 30
            )),
        }
    }
}
