//! Loaded sessions. One task owns each, and everything else reaches it through a [`Handle`].
//!
//! The task writes an entry before it announces it, and never waits for a frontend, for fsync or for
//! a file to be read. This crate knows no configuration and no feature: a run's agent comes from an
//! [`AgentFactory`], and all else enters as a [`SessionHook`].

// The state of a session, from its parts up to the whole.
mod carried;
mod dialogs;
mod feed;
mod file;
mod frontends;
mod glance;
mod options;
mod outcomes;
mod policy;
mod progress;
mod prompt_ends;
mod run_options;
mod runs;
mod session;
mod view;

// What features implement.
mod factory;
mod hook;

// What goes on outside the task, and reaches the state through the handle.
mod asking;
mod attaching;
mod handle;
mod host;
mod opening;
mod operations;
mod prompts;
mod registry;
mod requests;
mod task;

use agentd_protocol::{Error, ErrorKind};

pub use self::{
    carried::{CarriedSession, Parked},
    factory::{AgentFactory, Assembled, DeliversAll},
    feed::Feed,
    file::name_entry,
    glance::Glance,
    handle::{Handle, WeakHandle},
    hook::{Change, Input, Proposal, SessionHook},
    options::{Options, Reconfiguration},
    outcomes::CUSTOM_TYPE as OUTCOME_TYPE,
    policy::OnBehalfOf,
    registry::{Loaded, Registry},
    run_options::RunOptions,
    runs::Parent,
    view::{Activity, SessionView},
};

pub fn shutting_down() -> Error {
    Error::new(ErrorKind::Closed, "the daemon is shutting down; connect again to start a new one")
}

fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}
