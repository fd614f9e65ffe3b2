//! What commands do about a link to another machine that drops and comes back.

use std::future::pending;

use agentd_cli::{Exit, terminal::note};
use agentd_client::{Client, LinkState};
use agentd_protocol::task;
use anyhow::Result;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

pub const IS_BACK: &str = "the link is back";

/// Says on standard error when the link drops and when it is back. It never returns.
pub async fn tell<T>(client: &Client) -> T {
    let mut link = client.link_state();
    loop {
        match change(&mut link).await {
            LinkState::Down(news) => {
                // A streamed line may be unfinished.
                eprintln!();
                note(&news);
            }
            LinkState::Up => note(IS_BACK),
            LinkState::Lost(_) | LinkState::DaemonGone(_) => {}
        }
    }
}

/// Waits for the next state. Dropping the future loses nothing.
pub async fn change(link: &mut watch::Receiver<LinkState>) -> LinkState {
    if link.changed().await.is_err() {
        return pending().await;
    }
    link.borrow_and_update().clone()
}

/// Why nothing more comes from the daemon. `usual` is what to say of a daemon on this machine.
pub fn why_gone(client: &Client, usual: &str) -> String {
    match &*client.link_state().borrow() {
        LinkState::Lost(problem) | LinkState::DaemonGone(problem) => problem.clone(),
        LinkState::Up | LinkState::Down(_) => usual.into(),
    }
}

/// Whether the daemon may well be working still, though it cannot be reached.
pub fn is_lost(client: &Client) -> bool {
    matches!(*client.link_state().borrow(), LinkState::Lost(_))
}

/// For a command that answers Ctrl-C with a call. While the link is down, that call would wait for
/// minutes, so the process ends instead. A second Ctrl-C ends it too, as a dead link takes time to notice.
pub fn leave_at_unheard_interrupt(client: &Client) -> Result<()> {
    if client.far_folder().is_none() {
        return Ok(());
    }
    let link = client.link_state();
    let mut interrupts = signal(SignalKind::interrupt())?;
    task::spawn(async move {
        interrupts.recv().await;
        if *link.borrow() == LinkState::Up {
            interrupts.recv().await;
        }
        note("left without the daemon's answer, so the work may go on; `agentctl status` shows it");
        std::process::exit(Exit::Interrupted as i32)
    });
    Ok(())
}
