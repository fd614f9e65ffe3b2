//! What travels between the daemon and its frontends, and the peer that carries it.
//!
//! This crate holds no agent logic, and knows neither models nor session files.

mod changes;
mod checklist;
mod context;
mod daemon;
mod dialog;
mod entry;
mod error;
mod event;
mod extension;
mod guard;
mod handover;
mod hooks;
mod inbox;
mod job;
mod lending;
mod logins;
mod mcp;
mod memory;
mod message;
pub mod method;
mod models;
mod options;
mod packages;
mod phone;
mod prompt;
mod review;
mod session;
mod setup;
mod thread_safe;
mod tree;
mod usage;
mod verification;
mod worktrees;

// Shared by the daemon and the client library, and free to change between releases.
#[doc(hidden)]
pub mod carried;
#[doc(hidden)]
pub mod disk;
#[doc(hidden)]
pub mod encoding;
#[doc(hidden)]
pub mod git_folders;
#[doc(hidden)]
pub mod json;
#[doc(hidden)]
pub mod parameters;
#[doc(hidden)]
pub mod patch;
#[doc(hidden)]
pub mod paths;
#[doc(hidden)]
pub mod peer;
#[doc(hidden)]
pub mod phrases;
#[doc(hidden)]
pub mod schema;
#[doc(hidden)]
pub mod socket;
#[doc(hidden)]
pub mod standstill;
#[doc(hidden)]
pub mod stdio;
#[doc(hidden)]
pub mod task;
#[doc(hidden)]
pub mod text;

pub use self::{
    changes::*, checklist::*, context::*, daemon::*, dialog::*, entry::*, error::*, event::*,
    extension::*, guard::*, handover::*, hooks::*, inbox::*, job::*, lending::*, logins::*, mcp::*,
    memory::*, message::*, models::*, options::*, packages::*, phone::*, prompt::*, review::*,
    session::*, setup::*, tree::*, usage::*, verification::*, worktrees::*,
};

/// Raised only for a change that would break a frontend.
pub const PROTOCOL_VERSION: u32 = 1;

/// The release that this crate belongs to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A JSON object, in the order in which its keys were written.
pub type Object = serde_json::Map<String, serde_json::Value>;
