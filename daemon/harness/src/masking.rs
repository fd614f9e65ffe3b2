//! Keeps provider keys out of events, the session file and saved output when a tool prints one, as `env` does.

use std::path::PathBuf;

use agentd_agent::{Hook, Output, Run};
use agentd_llm::Secrets;
use agentd_platform::blocking;
use agentd_protocol::{BashExecution, Block, ToolCall};
use async_trait::async_trait;
use serde_json::Value;

pub struct Masking(pub Secrets);

impl Masking {
    /// For a command that the user ran, which passes no hook.
    pub async fn mask_execution(&self, execution: &mut BashExecution) {
        self.0.mask(&mut execution.command);
        self.0.mask(&mut execution.output);
        if let Some(path) = &execution.full_output_path {
            self.mask_file(path.into()).await;
        }
    }

    pub(crate) async fn mask_file(&self, path: PathBuf) {
        let secrets = self.0.clone();
        let _ = blocking(move || {
            secrets.mask_file(&path);
            Ok(())
        })
        .await;
    }
}

#[async_trait]
impl Hook for Masking {
    fn before_output(&self, text: &mut String) {
        self.0.mask_piece(text);
    }

    async fn after_tool(&self, _: &Run, _: &ToolCall, output: &mut Output) {
        for block in &mut output.content {
            if let Block::Text { text, .. } = block
                && self.0.mask(text) > 0
            {
                text.push_str("\n[A provider's key is shown as [redacted]. Do not write that over the real one.]");
            }
        }
        if let Some(path) =
            output.details.as_ref().and_then(|details| details["fullOutputPath"].as_str())
        {
            self.mask_file(path.into()).await;
        }
        let mut details = Vec::from_iter(&mut output.details);
        while let Some(value) = details.pop() {
            match value {
                Value::String(text) => _ = self.0.mask(text),
                Value::Array(items) => details.extend(items),
                Value::Object(fields) => details.extend(fields.values_mut()),
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
    }
}
