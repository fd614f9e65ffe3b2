//! A provider's own web search: how each API is asked for it, and what its reply holds.

use agentd_protocol::{AssistantMessage, Block};
use serde_json::{Value, json};

use crate::{Model, api::Api};

/// The provider charges for each.
const MAX_SEARCHES: u32 = 3;
/// The type of the block in which a Responses reply keeps a source.
pub(crate) const CITATION: &str = "url_citation";

/// What the replies to a [`Model::searching`] request have said so far.
#[derive(Default)]
pub struct SearchFindings {
    pub answer: String,
    /// Each has a `url` of its own, and a `title`.
    pub sources: Vec<Value>,
    /// The provider's code for a search that has failed.
    pub error: Option<String>,
}

impl SearchFindings {
    pub fn add(&mut self, reply: &AssistantMessage) {
        for block in reply.content.blocks() {
            let block = match block {
                Block::Other(block) => Value::Object(block.clone()),
                // A sentence comes in several blocks where a part of it has a source.
                Block::Text { text, .. } => {
                    self.answer.push_str(text);
                    continue;
                }
                Block::Thinking { .. } | Block::ToolCall(_) | Block::Image(_) => continue,
            };
            let sources = match block["type"].as_str() {
                Some("web_search_tool_result") => {
                    block["content"].as_array().cloned().unwrap_or_default()
                }
                Some(CITATION) => vec![block.clone()],
                _ => continue,
            };
            if let Some(code) = block["content"]["error_code"].as_str() {
                self.error = Some(code.into());
            }
            for source in sources {
                if self.sources.iter().all(|known| known["url"] != source["url"]) {
                    self.sources.push(source);
                }
            }
        }
    }
}

impl Model {
    /// The same model with its provider's search tool, if it has one.
    pub fn searching(&self) -> Option<Self> {
        let can_search = self.traits.compat.supports_web_search && tool(self.api).is_some();
        can_search.then(|| Self { searches: true, ..self.clone() })
    }

    /// For the `tools` of a request.
    pub(crate) fn search_tool(&self) -> Option<Value> {
        if self.searches { tool(self.api) } else { None }
    }
}

fn tool(api: Api) -> Option<Value> {
    match api {
        Api::Anthropic => Some(
            json!({ "type": "web_search_20250305", "name": "web_search", "max_uses": MAX_SEARCHES }),
        ),
        Api::Responses => Some(json!({ "type": "web_search" })),
        Api::Chat | Api::Gemini => None,
    }
}
