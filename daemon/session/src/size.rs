//! How many tokens a context holds: what the provider last counted, and an estimate of the rest.

use agentd_protocol::{Block, Content, Message, json::encode};

use crate::Context;

const CHARS_PER_TOKEN: usize = 4;
const IMAGE_CHARS: usize = 4800;

#[derive(Debug, Clone, Copy)]
pub struct Size {
    pub counted: u64,
    pub estimated: u64,
}

impl Size {
    pub fn total(self) -> u64 {
        self.counted.saturating_add(self.estimated)
    }

    /// Allows for a provider that counts 15% more than we estimate.
    pub fn at_most(self) -> u64 {
        self.total().saturating_add(self.estimated * 15 / 100)
    }
}

impl Context {
    pub fn size(&self) -> Size {
        let mut estimated = 0;
        for placed in self.messages[self.fresh_from..].iter().rev() {
            match &*placed.message {
                Message::Assistant(reply) if !reply.failed() && reply.usage.total() > 0 => {
                    return Size { counted: reply.usage.total(), estimated };
                }
                other => estimated += of_message(other),
            }
        }
        Size { counted: 0, estimated: self.estimate() }
    }

    /// Of everything, with the system prompt and the tools counted once.
    pub fn estimate(&self) -> u64 {
        let conversation = self.iter().filter(|message| !matches!(message, Message::System(_)));
        let system = self.system().to_message().map(Message::System);
        conversation.chain(&system).map(of_message).sum()
    }
}

pub fn of_text(text: &str) -> u64 {
    chars(text).div_ceil(CHARS_PER_TOKEN) as u64
}

/// What the model is never shown counts for nothing.
pub fn of_message(message: &Message) -> u64 {
    let length = match message {
        Message::System(system) => {
            let sections = system.sections.iter().flatten().filter_map(|(_, text)| text.as_deref());
            let tools = system.tools_added.iter().map(|tools| chars(&encode(tools)));
            sections.map(chars).chain(tools).chain(system.content.iter().map(content)).sum()
        }
        Message::User(user) => content(&user.content),
        Message::Assistant(reply) if !reply.failed() => content(&reply.content),
        Message::ToolResult(result) => content(&result.content),
        Message::Custom(custom) => content(&custom.content),
        Message::BashExecution(run) if run.exclude_from_context != Some(true) => {
            chars(&run.command) + chars(&run.output)
        }
        Message::BranchSummary(summary) | Message::CompactionSummary(summary) => {
            chars(&summary.summary)
        }
        Message::Assistant(_) | Message::BashExecution(_) | Message::Other(_) => 0,
    };
    length.div_ceil(CHARS_PER_TOKEN) as u64
}

fn content(content: &Content) -> usize {
    let block = |block: &Block| match block {
        Block::Text { text, .. } | Block::Thinking { thinking: text, .. } => chars(text),
        Block::Image(_) => IMAGE_CHARS,
        Block::ToolCall(call) => chars(&call.name) + chars(&encode(&call.arguments)),
        Block::Other(_) => 0,
    };
    match content {
        Content::Plain(text) => chars(text),
        Content::Blocks(blocks) => blocks.iter().map(block).sum(),
    }
}

/// UTF-16 code units, as Pi counts them.
fn chars(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}
