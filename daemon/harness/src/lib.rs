//! The built-in features of the agent, each one [`Hook`](agentd_agent::Hook) in one module.
//!
//! A hook reaches its session only through the run's `Host`, and knows no other hook.

mod ask_user;
mod background;
pub mod briefing;
pub mod budget;
pub mod checklist;
pub mod compaction;
mod fallback;
pub mod finishing;
mod fresh_index;
pub mod gate;
mod inlined;
mod instructions;
pub mod ledger;
pub mod loadout;
mod masking;
pub mod memory;
pub mod modes;
mod note;
mod pauses;
pub mod permissions;
mod progress;
mod receipt;
pub mod review;
pub mod sandbox;
pub mod schema;
mod server_limits;
mod structured;
pub mod subagents;
mod turn_limit;
pub mod verify;

use std::sync::Arc;

use agentd_agent::Context;
use agentd_protocol::{EntryBody, Message};

pub use self::{
    ask_user::AskUser,
    background::Background,
    fallback::Fallback,
    fresh_index::FreshIndex,
    inlined::{Inlined, PendingInlined, RunInlined},
    instructions::{ContextFile, Instructions},
    masking::{Masking, mask_output},
    pauses::Pauses,
    progress::Progress,
    receipt::Receipts,
    server_limits::ServerLimits,
    structured::Structured,
    turn_limit::TurnLimit,
};

/// The entry of the last prompt that the model has in view.
fn latest_prompt(context: &Context) -> Option<Arc<str>> {
    let prompt = context.messages.iter().rfind(|it| matches!(*it.message, Message::User(_)));
    prompt.map(|placed| placed.entry_id.clone())
}

/// Text of ours, which the model reads as the user's.
pub fn message(custom_type: &str, text: String) -> EntryBody {
    EntryBody::CustomMessage {
        custom_type: custom_type.into(),
        content: text.into(),
        display: true,
        details: None,
    }
}
