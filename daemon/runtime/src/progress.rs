//! Folds a run's events into what a frontend that attaches now would have seen of it.

use agentd_protocol::{
    Event, Message, PartialCall, PartialReply, Progress, RunningShell, RunningTool, SHELL_CALL,
    text::extend_preview,
};

pub fn observe(run: &mut Option<Progress>, event: &Event) {
    match (event, &mut *run) {
        (Event::RunStart { run_id }, _) => {
            *run = Some(Progress { run_id: run_id.clone(), ..Progress::default() });
        }
        (Event::RunEnd(_), _) => *run = None,
        (_, Some(progress)) => advance(progress, event),
        (_, None) => {}
    }
}

pub fn observe_shell(shell: &mut Option<RunningShell>, event: &Event) {
    match (event, &mut *shell) {
        (Event::Shell { commands }, _) if commands.is_empty() => *shell = None,
        (Event::Shell { commands }, _) => {
            shell.get_or_insert_default().commands.clone_from(commands)
        }
        (Event::ToolOutput { call_id, text }, Some(running)) if call_id == SHELL_CALL => {
            extend_preview(&mut running.output, text)
        }
        _ => {}
    }
}

fn advance(progress: &mut Progress, event: &Event) {
    let Progress { turn, reply, tools, retry, .. } = progress;
    match event {
        Event::TurnStart { turn: number } => *turn = *number,
        Event::TextDelta { text } => reply.text.push_str(text),
        Event::ThinkingDelta { text } => reply.thinking.push_str(text),
        Event::ToolCallDelta { index, name, text, .. } => {
            if reply.tool_calls.len() <= *index {
                reply.tool_calls.resize_with(index + 1, PartialCall::default);
            }
            reply.tool_calls[*index].name.clone_from(name);
            reply.tool_calls[*index].text.push_str(text);
        }
        Event::Entry { entry } if matches!(entry.message(), Some(Message::Assistant(_))) => {
            *reply = PartialReply::default();
            *retry = None;
        }
        Event::ToolStart { call_id, name, arguments } => tools.push(RunningTool {
            call_id: call_id.clone(),
            name: name.clone(),
            arguments: arguments.clone(),
            output: String::new(),
        }),
        Event::ToolOutput { call_id, text } => {
            if let Some(RunningTool { output, .. }) =
                tools.iter_mut().find(|t| t.call_id == *call_id)
            {
                extend_preview(output, text);
            }
        }
        Event::ToolEnd { call_id, .. } => tools.retain(|tool| tool.call_id != *call_id),
        Event::Retry(waiting) => *retry = Some(waiting.clone()),
        Event::RunStart { .. }
        | Event::Entry { .. }
        | Event::VerifyStart { .. }
        | Event::VerifyEnd(_)
        | Event::Fallback { .. }
        | Event::TurnEnd { .. }
        | Event::RunEnd(_)
        | Event::CompactionStart { .. }
        | Event::CompactionEnd { .. }
        | Event::BranchChanged { .. }
        | Event::Queue { .. }
        | Event::DialogOpen { .. }
        | Event::DialogClose { .. }
        | Event::Notice { .. }
        | Event::Status { .. }
        | Event::Shell { .. }
        | Event::Badge(_)
        | Event::ExtensionsChanged
        | Event::Quit
        | Event::Deleted
        | Event::Other(_) => {}
    }
}
