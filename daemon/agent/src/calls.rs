//! The tool calls of one reply: admitted in order, approved together, run together unless they may conflict, and recorded in order.

use std::{
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use agentd_protocol::{AssistantMessage, Denial, Event, StopReason, ToolCall};
use futures_util::{FutureExt, StreamExt, future, stream::FuturesOrdered};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{Agent, Call, Hook, Output, Run, Stop, Tool, Verdict, order::Access, tools};

/// How long a tool may take to notice an abort before it is dropped.
const ABORT_GRACE: Duration = Duration::from_secs(5);
/// How much of unparsable arguments is quoted back to the model.
const QUOTED_CHARS: usize = 2000;
const NOT_RUN: &str = "The run was aborted, so this call did not run.";

/// The tool to run, or why none will.
type Admission = Result<Arc<dyn Tool>, String>;

impl Agent {
    /// Stores a result for every call, even when the run is aborted meanwhile. Says whether the model
    /// has to see any of them.
    pub(crate) async fn run_calls(
        &self,
        run: &Run,
        reply: &AssistantMessage,
    ) -> Result<bool, Stop> {
        let mut admitted = Vec::<(Access, CancellationToken)>::new();
        let mut running = FuturesOrdered::new();
        for mut call in reply.content.tool_calls().cloned() {
            let admission = run.unless_aborted(self.admit(run, reply, &mut call)).await;
            let admission = admission.unwrap_or_else(|_| Err(NOT_RUN.into()));
            let access = match &admission {
                Ok(tool) => {
                    let reach = self.hooks.iter().find_map(|hook| hook.reach(&call));
                    Access::of(tool.effect(), tool.files(&call.arguments), reach)
                }
                Err(_) => Access::None,
            };
            let conflicting = admitted.iter().filter(|(earlier, _)| earlier.holds_up(&access));
            let awaited: Vec<_> = conflicting.map(|(_, finished)| finished.clone()).collect();
            let finished = CancellationToken::new();
            admitted.push((access, finished.clone()));
            running.push_back(async move {
                let _finished = finished.drop_guard();
                let admission = match admission {
                    Ok(tool) => {
                        let approval = run.unless_aborted(approve(run, &self.hooks, &*tool, &call));
                        approval.await.unwrap_or_else(|_| Err(NOT_RUN.into())).map(|()| tool)
                    }
                    refused => refused,
                };
                for earlier in awaited {
                    earlier.cancelled().await;
                }
                let (mut output, took) = self.execute(run, admission, &call).await;
                let (is_final, mut entries) =
                    (output.is_final, std::mem::take(&mut output.entries));
                entries.push(output.into_entry(&call, took));
                (is_final, entries)
            });
        }

        // Storing one result must not stop the other calls from being polled. There is room for all.
        let (results, mut in_order) = mpsc::channel(admitted.len().max(1));
        let produce = running.map(move |entry| drop(results.try_send(entry))).collect::<()>();
        let store = async {
            let (mut stored, mut needs_answer) = (Ok(()), false);
            while let Some((is_final, entries)) = in_order.recv().await {
                needs_answer |= !is_final;
                stored = stored.and(run.host.append(entries).await);
            }
            stored.map(|()| needs_answer)
        };
        let needs_answer = future::join(produce, store).await.1?;
        run.unless_aborted(future::ready(needs_answer)).await
    }

    async fn admit(&self, run: &Run, reply: &AssistantMessage, call: &mut ToolCall) -> Admission {
        if reply.stop_reason == StopReason::Length {
            return Err("Your reply was cut off at the output limit, so this call did not run. \
                        Send less at a time."
                .into());
        }
        let Some(tool) = tools(&self.hooks).into_iter().find(|tool| tool.name() == call.name)
        else {
            let offered = run.host.context().await.unwrap_or_default().system().tools;
            let names: Vec<_> = offered.iter().map(|tool| &tool.name).collect();
            let advice = self.hooks.iter().find_map(|hook| hook.missing_tool(&call.name));
            return Err(advice.unwrap_or(format!(
                "There is no tool {:?}. The tools are: {names:?}.",
                call.name
            )));
        };
        if let Some(sent) = &call.invalid_arguments {
            let sent: String = sent.chars().take(QUOTED_CHARS).collect();
            return Err(format!(
                "The arguments are not a JSON object, so nothing ran. You sent:\n{sent}"
            ));
        }
        call.arguments = (tool.prepare(std::mem::take(&mut call.arguments)))
            .map_err(|problem| format!("Wrong arguments for {}: {problem}", call.name))?;
        look_at(run, &self.hooks, &*tool, call).await.map(|()| tool)
    }

    async fn execute(
        &self,
        run: &Run,
        admission: Admission,
        call: &ToolCall,
    ) -> (Output, Option<Duration>) {
        let tool = match admission {
            Ok(tool) if !run.cancel.is_cancelled() => tool,
            Ok(_) => return (Output::error(NOT_RUN), None),
            Err(reason) => return (Output::error(reason), None),
        };
        let ToolCall { id, name, arguments, .. } = call;
        let (call_id, name) = (id.clone(), name.clone());
        run.host.emit(Event::ToolStart { call_id, name, arguments: arguments.clone() });
        let started = Instant::now();
        let output = perform(run, &self.hooks, &*tool, call).await.unwrap_or_else(Output::error);
        run.host.emit(Event::ToolEnd { call_id: id.clone(), is_error: output.is_error });
        (output, Some(started.elapsed()))
    }
}

/// Puts a call to the hooks. A hook that makes a call of its own does it through this and [`perform`].
pub async fn admit(
    run: &Run,
    hooks: &[Arc<dyn Hook>],
    tool: &dyn Tool,
    call: &mut ToolCall,
) -> Result<(), String> {
    look_at(run, hooks, tool, call).await?;
    approve(run, hooks, tool, call).await
}

/// Runs a call, and has the hooks see its output. The error says why a hook stopped it from starting.
pub async fn perform(
    run: &Run,
    hooks: &[Arc<dyn Hook>],
    tool: &dyn Tool,
    call: &ToolCall,
) -> Result<Output, String> {
    let mut first = attempt(run, hooks, tool, call).await?;
    for hook in hooks {
        if hook.repeats(run, tool, call, &mut first).await {
            let mut second = attempt(run, hooks, tool, call).await.unwrap_or_else(Output::error);
            second.entries.splice(..0, first.entries);
            return Ok(second);
        }
    }
    Ok(first)
}

async fn look_at(
    run: &Run,
    hooks: &[Arc<dyn Hook>],
    tool: &dyn Tool,
    call: &mut ToolCall,
) -> Result<(), String> {
    for hook in hooks {
        let verdict = hook.before_tool(run, tool, call).await;
        heed(run, call, verdict)?;
    }
    Ok(())
}

async fn approve(
    run: &Run,
    hooks: &[Arc<dyn Hook>],
    tool: &dyn Tool,
    call: &ToolCall,
) -> Result<(), String> {
    for hook in hooks {
        heed(run, call, hook.approve(run, tool, call).await)?;
    }
    Ok(())
}

async fn attempt(
    run: &Run,
    hooks: &[Arc<dyn Hook>],
    tool: &dyn Tool,
    call: &ToolCall,
) -> Result<Output, String> {
    for (index, hook) in hooks.iter().enumerate() {
        if let Err(reason) = heed(run, call, hook.before_execute(run, tool, call).await) {
            for earlier in &hooks[..index] {
                earlier.after_denial(call).await;
            }
            return Err(reason);
        }
    }
    let ToolCall { id, arguments, .. } = call;
    let before_output = &|text: &mut String| {
        for hook in hooks {
            hook.before_output(text);
        }
    };
    let work =
        AssertUnwindSafe(tool.run(Call { id, arguments, run, before_output })).catch_unwind();
    let mut output = tokio::select! {
        output = work => output.unwrap_or_else(|_| Output::error("The tool crashed.")),
        () = run.cancel.cancelled().then(|()| tokio::time::sleep(ABORT_GRACE)) => {
            Output::error("The run was aborted during this call. Its outcome is unknown.")
        }
    };
    for hook in hooks {
        hook.after_tool(run, call, &mut output).await;
    }
    Ok(output)
}

fn heed(run: &Run, call: &ToolCall, verdict: Verdict) -> Result<(), String> {
    let Verdict::Deny(reason) = verdict else { return Ok(()) };
    let (call_id, tool) = (call.id.clone(), call.name.clone());
    run.tally().denied.push(Denial { call_id, tool, reason: reason.clone() });
    Err(reason)
}
