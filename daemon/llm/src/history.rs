//! The one point where a session's messages become a conversation that any provider accepts.
//!
//! Knows no wire format. The result has three roles, no failed reply, and exactly one result for
//! each call, straight after it.

use std::borrow::Cow;

use agentd_protocol::{AssistantMessage, BashExecution, Content, Message, ToolCall, ToolResult};

pub(crate) enum Item<'a> {
    User(Cow<'a, Content>),
    /// A reply, and its calls in order with their results.
    Reply(&'a AssistantMessage, Vec<(&'a ToolCall, Option<&'a ToolResult>)>),
}

/// Stands in for a result that the session lacks.
pub(crate) const NO_RESULT: &str = "No result was recorded for this call.";

pub(crate) fn conversation<'a>(messages: &[&'a Message]) -> Vec<Item<'a>> {
    let mut items = Vec::with_capacity(messages.len());
    let mut last_reply = None;
    let made_up = |text: String| Item::User(Cow::Owned(Content::Plain(text)));
    for &message in messages {
        match message {
            Message::User(user) => items.push(Item::User(Cow::Borrowed(&user.content))),
            Message::Custom(custom) => items.push(Item::User(Cow::Borrowed(&custom.content))),
            Message::Assistant(reply) if !reply.failed() => {
                last_reply = Some(items.len());
                let calls = reply.content.tool_calls().map(|call| (call, None));
                items.push(Item::Reply(reply, calls.collect()));
            }
            Message::ToolResult(result) => {
                if let Some(Item::Reply(_, calls)) = last_reply.map(|at| &mut items[at]) {
                    let mut open = calls.iter_mut().filter(|(_, slot)| slot.is_none());
                    if let Some((_, slot)) = open.find(|(call, _)| call.id == result.tool_call_id) {
                        *slot = Some(result);
                    }
                }
            }
            Message::BashExecution(run) if run.exclude_from_context != Some(true) => {
                items.push(made_up(shell_run(run)));
            }
            Message::CompactionSummary(earlier) => items.push(made_up(format!(
                "The start of this conversation was replaced by a summary:\n\n<summary>\n{}\n</summary>",
                earlier.summary
            ))),
            Message::BranchSummary(left) => items.push(made_up(format!(
                "Another approach was tried from here and then left. In short:\n\n<summary>\n{}\n</summary>",
                left.summary
            ))),
            Message::Assistant(_)
            | Message::BashExecution(_)
            | Message::System(_)
            | Message::Other(_) => {}
        }
    }
    items
}

fn shell_run(run: &BashExecution) -> String {
    let mut text = format!("I ran `{}`:\n```\n{}\n```", run.command, run.output.trim_end());
    match (run.cancelled, run.exit_code) {
        (true, _) => text.push_str("\nI stopped it before it finished."),
        (false, Some(code)) if code != 0 => text.push_str(&format!("\nIt exited with {code}.")),
        (false, _) => {}
    }
    if let Some(path) = run.full_output_path.as_ref().filter(|_| run.truncated) {
        text.push_str(&format!("\nThat is the end of the output. All of it is in {path}."));
    }
    text
}
