//! `agentctl web --remote`: a port of this machine that leads to the far daemon's web UI.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::Path,
};

use agentd_client::{Client, Remote};
use agentd_protocol::{WebLink, socket::digest};
use anyhow::{Context, Result, bail};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    link,
    terminal::{self, note, print, visible},
};

const FIRST_PORT: u16 = 17_433;
const PORTS: u64 = 10_000;

/// Prints the link as it works here, and keeps the tunnel open until a signal or the daemon's end.
pub async fn keep_open(remote: &Remote, link: &WebLink, json: bool) -> Result<()> {
    let (far, rest) = split(&link.url).context("the far daemon's link has no IP:PORT in it")?;
    // A browser keeps a page's token by its port. So each machine has a port of its own, and none has
    // that of this machine's web UI.
    let own = FIRST_PORT + (digest(Path::new(remote.destination())) % PORTS) as u16;
    let candidates = [own, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let near = TcpListener::bind(&candidates[..])
        .and_then(|listener| listener.local_addr())
        .context("no port of this machine is free for the tunnel")?;

    // The connection beside the tunnel notices a dead link, and brings the tunnel back with it.
    let mut remote = remote.clone();
    remote.tunnel = Some((near, far));
    let client = Client::remote_running(&remote).await?.context("the far daemon has stopped")?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    let serving = async {
        let here = WebLink { url: format!("http://{near}/{rest}"), warning: None };
        print(&if json { terminal::json(&here) } else { visible(&here.url) })?;
        note("the tunnel is open until Ctrl-C; `agentctl web --stop` switches the web UI off");
        while client.next().await.is_some() {}
        bail!("{}, so the tunnel is closed", link::why_gone(&client, "the daemon is gone"))
    };
    let outcome = tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hang_up.recv() => Ok(()),
        never = link::tell(&client) => never,
        outcome = serving => outcome,
    };
    client.close().await;
    outcome
}

/// The address, and what follows its slash.
fn split(url: &str) -> Option<(SocketAddr, &str)> {
    let (address, rest) = url.strip_prefix("http://")?.split_once('/')?;
    Some((address.parse().ok()?, rest))
}
