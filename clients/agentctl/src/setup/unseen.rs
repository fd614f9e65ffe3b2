//! A key that is typed without being shown.

use std::io;

use agentd_protocol::{Error, ErrorKind};
use anyhow::Result;
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};

/// The terminal is put back after Ctrl-C too.
pub async fn typed_unseen(lines: &mut mpsc::Receiver<String>) -> Result<String> {
    let usual = tcgetattr(io::stdin())?;
    let mut quiet = usual.clone();
    quiet.local_modes = (quiet.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
    let mut interrupts = signal(SignalKind::interrupt())?;
    tcsetattr(io::stdin(), OptionalActions::Now, &quiet)?;
    eprint!("Key (not shown): ");
    let typed = tokio::select! {
        line = lines.recv() => Some(line.unwrap_or_default()),
        _ = interrupts.recv() => None,
    };
    tcsetattr(io::stdin(), OptionalActions::Now, &usual)?;
    typed.ok_or_else(|| Error::new(ErrorKind::Aborted, "no key was stored").into())
}
