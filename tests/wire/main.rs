//! Behaviour as seen from outside: the real binaries, a scripted model server, and raw JSON.
//!
//! It is one test binary, because linking is what takes the time.

mod agentctl;
mod bash;
mod checkpoints;
mod compaction;
mod config;
mod copies;
mod daemon;
mod dialogs;
mod export;
mod files;
mod framing;
mod frontends;
mod overflow;
mod queue;
mod requests;
mod retry;
mod sessions;
mod streams;
mod summaries;
mod support;
mod tree;
