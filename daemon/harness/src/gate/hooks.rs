//! The gate's places in a run: its own hook, two more, and what it tells the tools.

use std::{mem::take, sync::Arc};

use agentd_agent::{Carried, Hook, Output, Reach, Run, Stop, Tool, Verdict};
use agentd_protocol::{AssistantMessage, Denial, ToolCall};
use agentd_tools::{Terms, Warden};
use agentd_web::{Visit, VisitGate};
use async_trait::async_trait;

use super::{Gate, Subject, case::Case, denied};
use crate::modes::{Changes, Definition};

/// Has the gate judge a call again, if its mode or its file has changed while it waited for a dialog
/// or for other calls.
pub struct SecondLook(pub Arc<Gate>);

/// Offers to run a command again outside the sandbox, if it has failed because of that.
pub struct SecondTry(pub Arc<Gate>);

pub struct GateWarden {
    pub gate: Arc<Gate>,
    /// A check builds things, so it is not held to a mode that only reads.
    pub is_for_checks: bool,
}

#[async_trait]
impl Hook for Gate {
    async fn before_tool(&self, run: &Run, tool: &dyn Tool, call: &mut ToolCall) -> Verdict {
        let looked = async {
            let Some(case) = self.weigh(run, tool, call).await? else { return Ok(Verdict::Allow) };
            if !case.has_question() {
                return self.settle(run, tool, call, case).await;
            }
            self.waiting.lock().insert(call.id.clone(), case);
            Ok(Verdict::Allow)
        };
        looked.await.unwrap_or_else(|error| denied(&error.message))
    }

    async fn approve(&self, run: &Run, tool: &dyn Tool, call: &ToolCall) -> Verdict {
        let Some(case) = self.waiting.lock().remove(&call.id) else { return Verdict::Allow };
        self.settle(run, tool, call, case).await.unwrap_or_else(|error| denied(&error.message))
    }

    fn reach(&self, call: &ToolCall) -> Option<Reach> {
        let is_held = self.waiting.lock().contains_key(&call.id);
        Some(Reach { is_held, ..self.calls.lock().get(&call.id)?.reach.clone() })
    }

    /// Things may have changed even since the second look, while the recorder was saving files.
    /// This must not wait, as the tool reads the mode next to choose its sandbox.
    async fn before_execute(&self, _: &Run, tool: &dyn Tool, call: &ToolCall) -> Verdict {
        match self.change_since_judging(tool, call) {
            Some(change) => denied(&format!(
                "{change} just as it was to start. Make it again if it is still needed"
            )),
            None => Verdict::Allow,
        }
    }

    async fn after_turn(&self, _: &Run, _: &AssistantMessage) -> Result<(), Stop> {
        self.calls.lock().clear();
        Ok(())
    }

    fn carry(&self, state: &mut Carried) {
        state.put("gate", &*self.calls.lock());
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        *self.calls.lock() = state.get("gate")?;
        Ok(())
    }
}

#[async_trait]
impl Hook for SecondLook {
    async fn before_execute(&self, run: &Run, tool: &dyn Tool, call: &ToolCall) -> Verdict {
        let gate = &self.0;
        // The second look may open a dialog, during which things can change once more.
        while gate.change_since_judging(tool, call).is_some() {
            match run.unless_aborted(gate.decide(run, tool, call)).await {
                Ok(Ok(Verdict::Allow)) => {}
                Ok(Ok(refusal)) => return refusal,
                Ok(Err(error)) => return denied(&error.message),
                Err(stop) => return denied(&stop.reason),
            }
        }
        Verdict::Allow
    }
}

#[async_trait]
impl Hook for SecondTry {
    async fn after_tool(&self, _: &Run, call: &ToolCall, output: &mut Output) {
        if let Some(note) = self.0.calls.lock().get_mut(&call.id).and_then(|call| call.note.take())
        {
            output.append(&note);
        }
    }

    async fn repeats(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
        output: &mut Output,
    ) -> bool {
        let Some(cause) = output.blocked.clone() else { return false };
        match run.unless_aborted(self.0.offer_second_try(run, tool, call, &cause)).await {
            Ok(Ok(Verdict::Allow)) => true,
            Ok(Ok(Verdict::Deny(why))) => {
                output.append(&format!("\n[It stays in the sandbox: {why}.]"));
                false
            }
            Ok(Err(_)) | Err(_) => false,
        }
    }
}

#[async_trait]
impl VisitGate for Gate {
    async fn admit(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
        visit: Visit,
    ) -> Result<(), String> {
        let findings = self.findings(&call.name, Subject::Visit(visit)).await;
        let mut case = Case::new(findings, None, self.mode.get());
        let decided = async {
            if case.has_question() {
                case = self.with_history(case, run.root().host.log().await?).await?;
            }
            self.settle(run, tool, call, case).await
        };
        let verdict = decided.await.unwrap_or_else(|error| denied(&error.message));
        let Verdict::Deny(reason) = verdict else { return Ok(()) };
        let denial =
            Denial { call_id: call.id.clone(), tool: call.name.clone(), reason: reason.clone() };
        run.tally().denied.push(denial);
        Err(reason)
    }
}

impl Warden for GateWarden {
    fn terms(&self, call_id: &str) -> Terms {
        let Gate { judge, mode, calls, .. } = &*self.gate;
        let mode = Definition::of(mode.get());
        let (is_outside, stills_git) = match calls.lock().get_mut(call_id) {
            Some(call) => (take(&mut call.is_outside), call.stills_git),
            None => (false, false),
        };
        let may_change = mode.changes != Changes::Never;
        let confinement = match self.is_for_checks {
            _ if is_outside && may_change => None,
            true => judge.sandbox.working.as_ref(),
            false => judge.sandbox.in_mode(mode),
        };
        Terms {
            confinement: confinement.cloned(),
            only_reads: confinement.is_some() && !may_change && !self.is_for_checks,
            may_ask_to_leave: may_change && mode.asks && !self.is_for_checks,
            is_check: self.is_for_checks,
            stills_git,
        }
    }

    fn has_sandbox(&self) -> bool {
        self.gate.judge.sandbox.working.is_some()
    }

    fn is_strict(&self) -> bool {
        let sandbox = &self.gate.judge.sandbox;
        let mode = Definition::of(self.gate.mode.get());
        sandbox.in_mode(mode).is_some() && (sandbox.is_chosen || mode.changes == Changes::Never)
    }
}
