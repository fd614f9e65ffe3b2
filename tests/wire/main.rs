//! Behaviour as seen from outside: the real binaries, a scripted model server, and raw JSON.
//!
//! It is one test binary, because linking is what takes the time.

mod agentctl;
mod anthropic;
mod bash;
mod budgets;
mod captures;
mod catalog;
mod checkpoints;
mod commands;
mod compaction;
mod config;
mod copies;
mod daemon;
mod dialogs;
mod doctor;
mod export;
mod files;
mod framing;
mod frontends;
mod gate;
mod gemini;
mod keys;
mod modes;
mod network;
mod overflow;
mod projects;
mod queue;
mod requests;
mod responses;
mod retry;
mod rulings;
mod sandbox;
mod sessions;
mod skills;
mod status;
mod streams;
mod summaries;
mod support;
mod switching;
mod tree;
mod usage;
mod verify;
