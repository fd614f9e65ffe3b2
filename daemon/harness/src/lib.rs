//! The built-in features of the agent, each one [`Hook`](agentd_agent::Hook) in one module.
//!
//! A hook reaches its session only through the run's `Host`, and knows no other hook.

mod instructions;
mod masking;
mod permissions;
mod turn_limit;

pub use self::{
    instructions::{ContextFile, Instructions},
    masking::Masking,
    permissions::{Permissions, Rules},
    turn_limit::TurnLimit,
};
