//! The tool calls of one reply: admitted in order, approved together, run together unless they may conflict, and recorded in order.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use agentd_protocol::{
    AssistantMessage, Event, StopReason, ToolCall,
    standstill::{beside, redoable, rest},
};
use futures_util::future;
use tokio_util::sync::CancellationToken;

use crate::{
    Agent, Output, Run, Stop, Tool,
    call::{approve, attempt, is_to_be_repeated, look_at, repeat},
    order::Access,
    place::{Calls, Place, Stage},
    tools,
};

/// How much of unparsable arguments is quoted back to the model.
const QUOTED_CHARS: usize = 2000;
const NOT_RUN: &str = "The run was aborted, so this call did not run.";

/// The tool to run, or why none will.
type Admission = Result<Arc<dyn Tool>, String>;

/// A call that has no result yet.
struct OpenCall {
    /// Among the calls of its reply.
    index: usize,
    call: ToolCall,
    /// How far it had come before a restart.
    stage: Stage,
    /// The ends of the earlier calls that it may conflict with.
    awaited: Vec<CancellationToken>,
}

impl Agent {
    /// Stores a result for every call, even when the run is aborted meanwhile. Says whether the model
    /// has to see any of them.
    pub(crate) async fn run_calls(&self, run: &Run, calls: &Calls) -> Result<bool, Stop> {
        *run.place() = Place::InCalls(Box::new(calls.clone()));
        let mut admitted = Vec::<(Access, CancellationToken)>::new();
        let mut running = Vec::new();
        let given = calls.reply.content.tool_calls().zip(calls.stages.clone());
        for (index, (call, stage)) in given.enumerate() {
            let finished = CancellationToken::new();
            let is_finished = finished.clone().drop_guard();
            let (call, admission) = match &stage {
                Stage::Unapproved => {
                    let mut call = call.clone();
                    let admission =
                        run.unless_aborted(self.admit(run, &calls.reply, &mut call)).await;
                    (call, admission.unwrap_or_else(|_| Err(NOT_RUN.into())))
                }
                Stage::Approved { call, .. } | Stage::Ran { call, .. } => {
                    (call.clone(), self.tool_for(run, call).await)
                }
                Stage::Ended { .. } | Stage::Stored => {
                    admitted.push((Access::None, finished));
                    continue;
                }
            };
            let access = match &admission {
                Ok(tool) => {
                    let reach = self.hooks.iter().find_map(|hook| hook.reach(&call));
                    Access::of(tool.effect(), tool.files(&call.arguments), reach)
                }
                Err(_) => Access::None,
            };
            let conflicting = admitted.iter().filter(|(earlier, _)| earlier.holds_up(&access));
            let awaited = conflicting.map(|(_, finished)| finished.clone()).collect();
            admitted.push((access, finished));
            running.push(beside(async move {
                let _is_finished = is_finished;
                self.see_through(run, admission, OpenCall { index, call, stage, awaited }).await;
            }));
        }

        // Storing one result must not stop the other calls from being polled.
        let store = async {
            let mut stored = Ok(());
            for (index, (_, finished)) in admitted.iter().enumerate() {
                rest(finished.cancelled()).await;
                if let Stage::Ended { entries, is_final } = advance(run, index, Stage::Stored) {
                    with_calls(run, |calls| calls.needs_answer |= !is_final);
                    stored = stored.and(run.host.append(entries).await);
                }
            }
            stored
        };
        future::join(future::join_all(running), store).await.1?;
        run.unless_aborted(async { with_calls(run, |calls| calls.needs_answer) }).await
    }

    async fn admit(&self, run: &Run, reply: &AssistantMessage, call: &mut ToolCall) -> Admission {
        if reply.stop_reason == StopReason::Length {
            return Err("Your reply was cut off at the output limit, so this call did not run. \
                        Send less at a time."
                .into());
        }
        let tool = self.tool_for(run, call).await?;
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

    async fn tool_for(&self, run: &Run, call: &ToolCall) -> Admission {
        if let Some(tool) = tools(&self.hooks).into_iter().find(|tool| tool.name() == call.name) {
            return Ok(tool);
        }
        let offered = run.host.context().await.unwrap_or_default().system().tools;
        let names: Vec<_> = offered.iter().map(|tool| &tool.name).collect();
        let advice = self.hooks.iter().find_map(|hook| hook.missing_tool(&call.name));
        Err(advice
            .unwrap_or(format!("There is no tool {:?}. The tools are: {names:?}.", call.name)))
    }

    /// Leaves the call's result in its stage.
    async fn see_through(&self, run: &Run, mut admission: Admission, open: OpenCall) {
        let OpenCall { index, call, stage, awaited } = open;
        if let (Ok(tool), Stage::Unapproved) = (admission.clone(), &stage) {
            let approval = redoable(run.unless_aborted(approve(run, &self.hooks, &*tool, &call)));
            admission = approval.await.unwrap_or_else(|_| Err(NOT_RUN.into())).map(|()| tool);
            if admission.is_ok() {
                advance(run, index, Stage::Approved { call: call.clone(), is_announced: false });
            }
        }
        if admission.is_ok() {
            for earlier in awaited {
                rest(earlier.cancelled()).await;
            }
        }
        let was_announced = matches!(stage, Stage::Approved { is_announced: true, .. });
        let (mut output, took) = match (admission, stage) {
            (Ok(tool), Stage::Ran { output, took, .. }) => {
                self.conclude_call(run, &*tool, index, &call, *output, took).await
            }
            (Err(_), Stage::Ran { output, took, .. }) => (*output, Some(took)),
            (Err(reason), _) => (Output::error(reason), None),
            (Ok(_), _) if run.cancel.is_cancelled() => (Output::error(NOT_RUN), None),
            (Ok(tool), _) => {
                if !was_announced {
                    announce(run, index, &call);
                }
                let started = Instant::now();
                let output = attempt(run, &self.hooks, &*tool, &call).await;
                let output = output.unwrap_or_else(Output::error);
                self.conclude_call(run, &*tool, index, &call, output, started.elapsed()).await
            }
        };
        if took.is_some() || was_announced {
            run.host.emit(Event::ToolEnd { call_id: call.id.clone(), is_error: output.is_error });
        }
        let is_final = output.is_final;
        let mut entries = std::mem::take(&mut output.entries);
        entries.push(output.into_entry(&call, took));
        advance(run, index, Stage::Ended { entries, is_final });
    }

    /// For a call that has run once, and `took` so long.
    async fn conclude_call(
        &self,
        run: &Run,
        tool: &dyn Tool,
        index: usize,
        call: &ToolCall,
        mut output: Output,
        took: Duration,
    ) -> (Output, Option<Duration>) {
        let since = Instant::now();
        advance(
            run,
            index,
            Stage::Ran { call: call.clone(), output: Box::new(output.clone()), took },
        );
        if redoable(is_to_be_repeated(run, &self.hooks, tool, call, &mut output)).await {
            output = repeat(run, &self.hooks, tool, call, output).await;
        }
        (output, Some(took + since.elapsed()))
    }
}

fn announce(run: &Run, index: usize, call: &ToolCall) {
    advance(run, index, Stage::Approved { call: call.clone(), is_announced: true });
    let ToolCall { id, name, arguments, .. } = call.clone();
    run.host.emit(Event::ToolStart { call_id: id, name, arguments });
}

/// Returns the stage that the call had.
fn advance(run: &Run, index: usize, stage: Stage) -> Stage {
    with_calls(run, |calls| std::mem::replace(&mut calls.stages[index], stage))
}

fn with_calls<T>(run: &Run, work: impl FnOnce(&mut Calls) -> T) -> T {
    match &mut *run.place() {
        Place::InCalls(calls) => work(calls),
        Place::BeforeTurn | Place::Finishing => unreachable!("a turn ends only after its calls"),
    }
}
