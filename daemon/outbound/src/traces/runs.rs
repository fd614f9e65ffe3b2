//! The spans of the runs that are going on, in the whole daemon.
//!
//! A run's ids are made from its own id and its root's. So a subagent finds its parent's span with no
//! word from it, and a run that goes on in another process stays in its trace.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use agentd_agent::Run;
use agentd_protocol::{Outcome, RunEnd, StopReason};
use parking_lot::Mutex;

use super::{
    content::Capture,
    exporter::Exporter,
    span::{Attribute, Span, SpanId, TraceId, hashed},
    variables::{Destination, Settings},
};
use crate::{Poster, word};

/// The name of an agent that is no subagent.
pub const MAIN_AGENT: &str = "agentd";

pub struct Tracer {
    pub(super) exporter: Arc<Exporter>,
    /// By the run's id.
    open: Mutex<HashMap<String, OpenRun>>,
}

struct OpenRun {
    span: Span,
    destination: Arc<Destination>,
    capture: Option<Capture>,
}

impl Tracer {
    pub fn new(poster: Arc<Poster>) -> Arc<Self> {
        Arc::new(Self { exporter: Exporter::new(poster), open: Mutex::default() })
    }

    pub fn is_tracing(&self, run_id: &str) -> bool {
        self.open.lock().contains_key(run_id)
    }

    /// The session tells of the end, as a run of attempts has no hooks, and one that panics calls none.
    pub fn run_ended(&self, session_id: Option<String>, end: &RunEnd) {
        let open = self.open.lock().remove(&end.run_id);
        let Some(OpenRun { mut span, destination, capture }) = open else { return };
        if let Some(session_id) = session_id {
            span.set_text("gen_ai.conversation.id", session_id);
        }
        span.set_usage(&end.usage);
        span.set_text("agentd.run.outcome", word(&end.outcome));
        span.set("agentd.run.turns", Attribute::Count(end.turns.into()));
        span.set("agentd.run.verified", Attribute::Flag(end.verified));
        let mut stop_reason = StopReason::Stop;
        if end.outcome != Outcome::Done {
            stop_reason = StopReason::Error;
            let error = capture.as_ref().zip(end.error.as_ref());
            span.fail(word(&end.outcome), error.map(|(capture, error)| capture.text(error)));
        }
        if let Some(capture) = capture {
            span.set_text("gen_ai.output.messages", capture.answer(&end.text, stop_reason));
        }
        self.exporter.finish(&destination, span);
    }

    /// Returns the ids under which the run's requests and calls go, unless its trace is not sampled.
    pub(super) fn open(
        &self,
        run: &Run,
        agent_name: &str,
        settings: &Settings,
        capture: Option<&Capture>,
    ) -> Option<(TraceId, SpanId)> {
        // Work such as a landing has a `Run` with no id, which no session reports the end of.
        let above = std::iter::successors(run.parent.as_deref(), |run| run.parent.as_deref());
        let mut ids = vec![run.tally().run_id.clone()];
        ids.extend(above.map(|run| run.tally().run_id.clone()).take_while(|id| !id.is_empty()));
        let trace_id = match settings.caller {
            Some(caller) => caller.trace_id,
            None => hashed(format!("trace of {}", ids.last()?).as_bytes()),
        };
        if !settings.samples(trace_id) {
            return None;
        }
        let mut parent = settings.caller.map(|caller| caller.span_id);
        let mut open = self.open.lock();
        for (at, run_id) in ids.iter().enumerate().rev() {
            // A run above this one has its span already, unless all it does is delegate.
            let name = if at == 0 { agent_name } else { MAIN_AGENT };
            open.entry(run_id.clone()).or_insert_with(|| OpenRun {
                span: span_of(run_id, name, trace_id, parent),
                destination: settings.destination.clone(),
                capture: capture.cloned(),
            });
            parent = Some(hashed(run_id.as_bytes()));
        }
        Some((trace_id, parent?))
    }

    pub(super) fn describe(&self, run: &Run, change: impl FnOnce(&mut Span)) {
        let run_id = run.tally().run_id.clone();
        if let Some(open) = self.open.lock().get_mut(&run_id) {
            change(&mut open.span);
        }
    }
}

fn span_of(run_id: &str, agent_name: &str, trace_id: TraceId, parent: Option<SpanId>) -> Span {
    let mut span = Span::new(trace_id, parent, "invoke_agent", agent_name);
    span.id = hashed(run_id.as_bytes());
    span.start = time_in(run_id).unwrap_or(span.start);
    span.set_text("gen_ai.agent.name", agent_name);
    span.set_text("agentd.run.id", run_id);
    span
}

/// A run's id holds the time at which its prompt came, which is before any hook sees the run.
fn time_in(run_id: &str) -> Option<SystemTime> {
    let (seconds, nanoseconds) = uuid::Uuid::parse_str(run_id).ok()?.get_timestamp()?.to_unix();
    Some(UNIX_EPOCH + Duration::new(seconds, nanoseconds))
}
