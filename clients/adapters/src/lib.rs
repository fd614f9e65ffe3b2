//! Other agents' protocols on standard input and output.
//!
//! Each adapter is an ordinary client of the daemon. It translates, and holds no agent logic.

pub mod acp;
pub mod pi;

use agentd_cli::far_side::aim_hints;
use agentd_client::{Client, version_warning};
use agentd_protocol::{Answer, InitializeParams};
use anyhow::{Context, Result};

const MAX_FRAME_BYTES: usize = 32 << 20;
const DAEMON_GONE: &str = "the daemon closed the connection; `agentctl daemon logs` may say why";

async fn greet(daemon: &Client, params: InitializeParams) -> Result<()> {
    let info = daemon.initialize(params).await.context("cannot talk to the daemon")?;
    version_warning(&info).inspect(|warning| eprintln!("agentd: {}", aim_hints(warning)));
    Ok(())
}

fn no_answer() -> Answer {
    Answer { cancelled: true, ..Answer::default() }
}
