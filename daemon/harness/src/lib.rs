//! The built-in features of the agent, each one [`Hook`](agentd_agent::Hook) in one module.
//!
//! A hook reaches its session only through the run's `Host`, and knows no other hook.

mod ask_user;
mod background;
pub mod budget;
pub mod compaction;
mod fallback;
pub mod gate;
mod instructions;
pub mod ledger;
pub mod loadout;
mod masking;
pub mod memory;
pub mod modes;
mod pauses;
pub mod permissions;
mod progress;
pub mod sandbox;
pub mod schema;
mod structured;
pub mod subagents;
mod turn_limit;
pub mod verify;

use agentd_protocol::EntryBody;

pub use self::{
    ask_user::AskUser,
    background::Background,
    fallback::Fallback,
    instructions::{ContextFile, Instructions},
    masking::{Masking, mask_output},
    pauses::Pauses,
    progress::Progress,
    structured::Structured,
    turn_limit::TurnLimit,
};

/// Text of ours, which the model reads as the user's.
fn message(custom_type: &str, text: String) -> EntryBody {
    EntryBody::CustomMessage {
        custom_type: custom_type.into(),
        content: text.into(),
        display: true,
        details: None,
    }
}
