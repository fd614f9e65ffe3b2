//! Where a run stands in the loop, so that it can go on from there after a restart of the daemon.

use std::time::Duration;

use agentd_protocol::{AssistantMessage, EntryBody, RunEnd, ToolCall, Usage, carried::Carried};
use serde::{Deserialize, Serialize};

use crate::Output;

/// A run that has its agent, as it stood at rest.
#[derive(Serialize, Deserialize)]
pub struct CarriedRun {
    pub(crate) tally: RunEnd,
    pub(crate) place: Place,
    pub hooks: Carried,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Place {
    #[default]
    BeforeTurn,
    InCalls(Box<Calls>),
    /// The model has nothing more to do, and the hooks have their say.
    Finishing,
}

/// A reply, and how far each of its calls has come.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Calls {
    pub reply: AssistantMessage,
    /// Of all attempts at the reply.
    pub usage: Usage,
    pub stages: Vec<Stage>,
    /// Whether the model has to see any of the results that are stored.
    pub needs_answer: bool,
}

/// A `call` is as the hooks have left it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Stage {
    #[default]
    Unapproved,
    /// It has had no effect yet. Once it `is_announced`, it is a tool that only asks.
    Approved {
        call: ToolCall,
        is_announced: bool,
    },
    /// It has run once, and a hook may have it repeated.
    Ran {
        call: ToolCall,
        output: Box<Output>,
        took: Duration,
    },
    /// It waits for the results ahead of its own.
    Ended {
        entries: Vec<EntryBody>,
        is_final: bool,
    },
    Stored,
}

impl Calls {
    pub fn new(reply: AssistantMessage, usage: Usage) -> Self {
        let stages = reply.content.tool_calls().map(|_| Stage::default()).collect();
        Self { reply, usage, stages, needs_answer: false }
    }
}
