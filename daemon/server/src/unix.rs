//! The daemon as a Unix process: its signals and its limit on open files. It knows no connection.

use std::io;

use agentd_protocol::task;
use futures_util::{StreamExt, stream};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::daemon::Daemon;

/// The first that is granted. macOS may refuse more than the second, whatever its hard limit says.
const OPEN_FILES: [u64; 2] = [32 * 1024, 10 * 1024];

/// The first signal starts an orderly shutdown, and a second one exits at once.
pub(crate) fn handle_signals(daemon: &Daemon) -> io::Result<()> {
    // With a handler, a file size limit is a failed write and not the daemon's death.
    let _ = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
    let mut signals = Vec::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        let mut signal = signal(kind)?;
        let number = kind.as_raw_value();
        signals.push(stream::poll_fn(move |cx| signal.poll_recv(cx)).map(move |()| number));
    }
    let shutdown = daemon.services.shutdown.clone();
    let processes = daemon.services.processes.clone();
    task::spawn(async move {
        let mut signals = stream::select_all(signals);
        signals.next().await;
        shutdown.cancel();
        if let Some(number) = signals.next().await {
            processes.kill_all();
            std::process::exit(128 + number);
        }
    });
    Ok(())
}

/// Each loaded session and each connection has one, and 1,024 is a common soft limit.
pub(crate) fn allow_open_files() {
    let limit = getrlimit(Resource::Nofile);
    for wanted in OPEN_FILES {
        let wanted = limit.maximum.map_or(wanted, |most| most.min(wanted));
        if limit.current.is_none_or(|current| current >= wanted)
            || setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit }).is_ok()
        {
            return;
        }
    }
}
