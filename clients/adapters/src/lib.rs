//! Other agents' protocols on standard input and output.
//!
//! Each adapter is an ordinary client of the daemon. It translates, and holds no agent logic.

pub mod acp;
pub mod pi;

use agentd_client::{Client, version_warning};
use agentd_protocol::{Answer, InitializeParams, Question};
use anyhow::{Context, Result};

const MAX_FRAME_BYTES: usize = 32 << 20;
/// How much of a running command's output is shown.
const PREVIEW_BYTES: usize = 8 * 1024;
const DAEMON_GONE: &str = "the daemon closed the connection; `agentctl daemon logs` may say why";

async fn greet(daemon: &Client, params: InitializeParams) -> Result<()> {
    let info = daemon.initialize(params).await.context("cannot talk to the daemon")?;
    version_warning(&info).inspect(|warning| eprintln!("agentd: {warning}"));
    Ok(())
}

/// Both protocols replace a call's output with each update, where ours adds to it.
fn extend_preview(preview: &mut String, more: &str) {
    preview.push_str(more);
    preview.drain(..preview.ceil_char_boundary(preview.len().saturating_sub(PREVIEW_BYTES)));
}

fn no_answer() -> Answer {
    Answer { cancelled: true, ..Answer::default() }
}

fn is_about_trust(question: &Question) -> bool {
    question.options.iter().any(|option| option.id == "trust_once")
}
