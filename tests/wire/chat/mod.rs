//! `agentctl chat`, typed at on a pseudo-terminal.

mod conversation;
mod editing;
mod inbox;
mod showing;
mod slips;
