//! The daemon of another machine, reached through the user's own `ssh` and that machine's
//! `agentd stdio`. Nothing here listens or authenticates.

mod address;
pub mod errand;
pub(crate) mod ssh;

pub use self::address::Remote;

/// How the link to another machine stands. Each text names the machine and the cause.
#[derive(Debug, Clone, PartialEq)]
pub enum LinkState {
    Up,
    /// It has dropped, and the client is connecting again.
    Down(String),
    /// The client has given up. The daemon's runs go on.
    Lost(String),
    /// The daemon has stopped or died, and the client does not start another.
    DaemonGone(String),
}
