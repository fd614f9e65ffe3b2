//! One call's way through the hooks: looked at, approved, run, and perhaps run again.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use agentd_protocol::{Denial, ToolCall, standstill};
use futures_util::FutureExt;

use crate::{Call, Hook, Output, Run, Tool, Verdict};

/// How long a tool may take to notice an abort before it is dropped.
const ABORT_GRACE: Duration = Duration::from_secs(5);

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
    standstill::commit();
    let mut first = attempt(run, hooks, tool, call).await?;
    if is_to_be_repeated(run, hooks, tool, call, &mut first).await {
        return Ok(repeat(run, hooks, tool, call, first).await);
    }
    Ok(first)
}

pub(crate) async fn is_to_be_repeated(
    run: &Run,
    hooks: &[Arc<dyn Hook>],
    tool: &dyn Tool,
    call: &ToolCall,
    first: &mut Output,
) -> bool {
    for hook in hooks {
        if hook.repeats(run, tool, call, first).await {
            return true;
        }
    }
    false
}

pub(crate) async fn repeat(
    run: &Run,
    hooks: &[Arc<dyn Hook>],
    tool: &dyn Tool,
    call: &ToolCall,
    first: Output,
) -> Output {
    let mut second = attempt(run, hooks, tool, call).await.unwrap_or_else(Output::error);
    second.entries.splice(..0, first.entries);
    second
}

pub(crate) async fn look_at(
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

pub(crate) async fn approve(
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

pub(crate) async fn attempt(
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
