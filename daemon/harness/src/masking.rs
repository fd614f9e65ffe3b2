//! Keeps provider keys out of the session file when a tool prints one, as `env` does.

use agentd_agent::{Hook, Output, Run};
use agentd_llm::Secrets;
use agentd_protocol::{Block, ToolCall};
use async_trait::async_trait;
use serde_json::Value;

pub struct Masking(pub Secrets);

#[async_trait]
impl Hook for Masking {
    async fn after_tool(&self, _: &Run, _: &ToolCall, output: &mut Output) {
        for block in &mut output.content {
            if let Block::Text { text, .. } = block {
                self.0.mask(text);
            }
        }
        let mut details = Vec::from_iter(&mut output.details);
        while let Some(value) = details.pop() {
            match value {
                Value::String(text) => self.0.mask(text),
                Value::Array(items) => details.extend(items),
                Value::Object(fields) => details.extend(fields.values_mut()),
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
    }
}
