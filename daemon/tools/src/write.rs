//! `write`: a whole file.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::{Call, Output, Tool};
use agentd_protocol::{Object, ToolDefinition};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Workspace,
    arguments::{self, text},
    files,
};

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

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        arguments::normalise::<Arguments>(&arguments)
    }

    fn preview(&self, arguments: &Object) -> String {
        let lines = text(arguments, "content").lines().map(|line| format!("\n+ {line}"));
        self.0.real_path(arguments).display().to_string() + &lines.collect::<String>()
    }

    fn file(&self, arguments: &Object) -> Option<PathBuf> {
        Some(self.0.real_path(arguments))
    }

    async fn run(&self, call: Call<'_>) -> Output {
        self.0.with_file(call, write).await
    }
}

fn write(real: &Path, Arguments { path, content }: Arguments) -> Result<Output, String> {
    let _lock = files::lock(real);
    files::replace(real, content.as_bytes())?;
    Ok(Output::text(format!("Wrote {} bytes to {path}.", content.len())))
}
