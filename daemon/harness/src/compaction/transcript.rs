//! Messages as text for a summariser to read.

use std::sync::Arc;

use agentd_protocol::{Message, json::encode, text::clip};
use agentd_session::{Placed, size};

use super::cut::is_history;

const RESULT_CHARS: usize = 2000;
const OUTLINE_LINE_CHARS: usize = 200;

/// What a summary is written from.
pub(super) struct Material<'a> {
    pub earlier: Option<&'a str>,
    pub history: &'a [Placed],
    /// What stays in the model's view.
    pub kept: &'a [Placed],
    /// What is special about this summary.
    pub note: Option<&'a str>,
    pub instructions: Option<&'a str>,
    /// May be below the model's, after an overflow.
    pub window: u64,
}

/// A paragraph for each message, without thinking and with tool traffic clipped.
pub(super) fn paragraphs(messages: &[Placed]) -> Vec<String> {
    let history = messages.iter().filter(|placed| is_history(placed));
    history.flat_map(|placed| labelled(&placed.message, RESULT_CHARS)).collect()
}

/// A line for each thing said or called, in at most `bytes`.
pub(super) fn outline(messages: &[Placed], bytes: usize) -> String {
    let said = messages
        .iter()
        .filter(|placed| is_history(placed) && !matches!(*placed.message, Message::ToolResult(_)));
    let lines = said.flat_map(|placed| labelled(&placed.message, OUTLINE_LINE_CHARS));
    let lines: Vec<_> =
        lines.map(|line| clip(&line, OUTLINE_LINE_CHARS).replace('\n', " ")).collect();
    clip(&lines.join("\n"), bytes).into()
}

/// All of the text, to check a summary against.
pub(super) fn whole(messages: &[Placed]) -> String {
    messages
        .iter()
        .flat_map(|placed| labelled(&placed.message, usize::MAX))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The tokens of the text that every provider is sent, which leaves out thinking and images.
pub(super) fn surely_sent(messages: &[Arc<Message>]) -> u64 {
    let content = messages.iter().filter_map(|message| match &**message {
        Message::User(user) => Some(&user.content),
        Message::ToolResult(result) => Some(&result.content),
        Message::Assistant(reply) if !reply.failed() => Some(&reply.content),
        _ => None,
    });
    content.map(|content| size::of_text(&content.text())).sum()
}

fn labelled(message: &Message, limit: usize) -> Vec<String> {
    let image = |content: &agentd_protocol::Content| {
        if content.images().next().is_some() { " (an image)" } else { "" }
    };
    match message {
        Message::User(user) => {
            vec![format!("[User] {}{}", user.content.text(), image(&user.content))]
        }
        Message::Assistant(reply) => {
            let text = Some(reply.content.text()).filter(|text| !text.trim().is_empty());
            let calls = reply.content.tool_calls();
            let calls = calls.map(|call| {
                format!("[Tool call] {} {}", call.name, clip(&encode(&call.arguments), limit))
            });
            text.map(|text| format!("[Assistant] {text}")).into_iter().chain(calls).collect()
        }
        Message::ToolResult(result) => {
            let label = if result.is_error { "Tool error" } else { "Tool result" };
            vec![format!(
                "[{label}] {}{}",
                clip(&result.content.text(), limit),
                image(&result.content)
            )]
        }
        Message::BashExecution(run) => {
            vec![format!("[User ran] {}\n{}", run.command, clip(&run.output, limit))]
        }
        Message::Custom(custom) => vec![format!("[Note] {}", custom.content.text())],
        Message::BranchSummary(summary) => {
            vec![format!("[Summary of another branch] {}", summary.summary)]
        }
        Message::CompactionSummary(_) | Message::System(_) | Message::Other(_) => Vec::new(),
    }
}
