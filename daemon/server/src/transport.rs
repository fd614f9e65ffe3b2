//! The daemon's life: listening on the socket or on stdio, and shutting down in order.

use std::{
    fs::{self, File, TryLockError},
    io::{ErrorKind::PermissionDenied, Write},
    path::Path,
    sync::Arc,
    task::Poll,
    time::Duration,
};

use agentd_assembly::methods::worktrees;
use agentd_platform::CarriedProcesses;
use agentd_protocol::{
    InitializeParams, VERSION, WebLink, WebParams,
    peer::lines::{self, MAX_FRAME_BYTES},
    socket::{Listener, Location, environment},
    standstill::Work,
    task,
};
use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, stream};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    time::{Instant, sleep},
};
use tracing::{info, warn};

use crate::{
    connection::{self, web_host},
    daemon::{Daemon, MAX_CONNECTIONS},
    handover::{Handover, hand_over},
    program::Program,
    sockets, unix,
};

/// How long a daemon that is shutting down may keep its successor waiting.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(15);
/// How often idle worktrees are looked for.
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
/// How often the address of the paired devices is tried, if it cannot be had.
const RESUME_INTERVAL: Duration = Duration::from_secs(5);
/// How long saved command output is kept.
const OUTPUT_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// Serves the user's socket until a signal or `daemon/shutdown`. The link to the web UI goes to
/// standard output, and never to the log.
pub async fn serve(location: Location, web: Option<WebParams>) -> Result<()> {
    let lock = lock(&location).await?;
    let daemon = start(location, Program::running(), None)?;
    let listener = listen(&daemon.location)?;
    daemon.restarts.allow();
    if let Some(params) = web {
        let defaults =
            InitializeParams { cwd: std::env::current_dir().ok(), ..InitializeParams::default() };
        let WebLink { url, warning } =
            daemon.web.start(web_host(&daemon), params, defaults).await?;
        if let Some(warning) = warning {
            warn!("{warning}");
        }
        writeln!(std::io::stdout(), "{url}")?;
    }
    serve_shared(daemon, lock, listener).await
}

/// The same in the program that a daemon has become by `daemon/restart`. Its state is on our input, and
/// `relay` is the process that has tried that state.
pub async fn take_over(location: Location, relay: i32) -> Result<()> {
    let mut handover = Handover::receive(relay)?;
    let location = handover.location.take().unwrap_or(location);
    let (lock, listener) = match handover.seat {
        Some((lock, socket)) => (lock.take()?.into(), location.listen_on(socket.take()?)?),
        None => (lock(&location).await?, listen(&location)?),
    };
    let daemon = start(location, handover.program.clone(), handover.processes.take())?;
    daemon.restarts.allow();
    handover.take_up(&daemon).await;
    serve_shared(daemon, lock, listener).await
}

async fn serve_shared(daemon: Arc<Daemon>, lock: File, listener: Listener) -> Result<()> {
    resume_web(&daemon).await;
    let socket = daemon.location.socket.display().to_string();
    info!(pid = std::process::id(), version = VERSION, socket, "listening");

    // A private daemon recovers no job, as it would take it along when it ends.
    let tidy = async {
        daemon.orphans_ended.cancelled().await;
        let recovering = Work::admit("the recovery of jobs").await;
        daemon.jobs.recover(daemon.services.env.clone()).await;
        drop(recovering);
        loop {
            let sweeping = Work::admit("the removal of idle worktrees").await;
            worktrees::sweep(&daemon.services).await;
            drop(sweeping);
            sleep(SWEEP_INTERVAL).await;
        }
    };
    let ready = tokio::select! {
        biased;
        ready = daemon.restarts.until_ready() => Some(ready),
        () = daemon.services.shutdown.cancelled() => None,
        _ = async { tokio::join!(tidy, accept(&daemon, &listener)) } => None,
    };
    if let Some(ready) = ready {
        match hand_over(&daemon, ready, &lock, &listener).await? {}
    }
    drop(listener);
    stop(&daemon).await;
    info!("stopped");
    Ok(())
}

fn listen(location: &Location) -> Result<Listener> {
    let socket = &location.socket;
    let mut listening = location.listen();
    // A killed daemon's bubblewrap may still be starting. If it finds no socket to mount over, it
    // makes an empty file there.
    while listening.is_err() && is_empty_file(socket) && fs::remove_file(socket).is_ok() {
        listening = location.listen();
    }
    listening.with_context(|| format!("cannot listen on {}", socket.display()))
}

fn is_empty_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() == 0)
}

/// Serves one frontend, and ends when its input does.
pub async fn standalone(
    location: Location,
    input: impl AsyncRead,
    output: impl AsyncWrite,
) -> Result<()> {
    let daemon = start(location, Program::running(), None)?;
    // The connection outlasts its input, so that the frontend still hears how its runs end.
    let end_of_input = stream::poll_fn(|_| {
        daemon.services.shutdown.cancel();
        Poll::Pending
    });
    let frames = lines::read(input, MAX_FRAME_BYTES).chain(end_of_input);
    let serving = async {
        connection::serve(
            &daemon,
            InitializeParams::default(),
            frames,
            lines::write(output),
            &daemon.hang_up,
        )
        .await;
        daemon.services.shutdown.cancel();
    };
    let stopping = async {
        daemon.services.shutdown.cancelled().await;
        stop(&daemon).await;
    };
    tokio::join!(serving, stopping);
    Ok(())
}

/// For the paired devices. Their address may be taken or not up yet, so it is tried until it works.
async fn resume_web(daemon: &Arc<Daemon>) {
    let Err(error) = daemon.web.resume(web_host(daemon)).await else { return };
    warn!("paired devices cannot connect for now: {error}");
    let shutdown = daemon.services.shutdown.clone();
    let daemon = daemon.clone();
    task::spawn(shutdown.run_until_cancelled_owned(async move {
        while daemon.web.resume(web_host(&daemon)).await.is_err() {
            sleep(RESUME_INTERVAL).await;
        }
    }));
}

/// Becomes the one daemon of this socket. The kernel frees the lock of a daemon that died.
async fn lock(location: &Location) -> Result<File> {
    let socket = location.socket.display();
    let file =
        location.daemon_lock().with_context(|| format!("cannot create files beside {socket}"))?;
    let deadline = Instant::now() + SHUTDOWN_PATIENCE;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => bail!("cannot lock {socket}: {error}"),
            Err(TryLockError::WouldBlock) if location.connect().await.is_ok() => {
                bail!("a daemon is already running on {socket}; `agentctl daemon stop` ends it")
            }
            Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                bail!("another daemon holds {socket}.lock and does not answer; end that process")
            }
            Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(10)).await,
        }
    }
}

fn start(
    location: Location,
    program: Program,
    processes: Option<CarriedProcesses>,
) -> Result<Arc<Daemon>> {
    unix::allow_open_files();
    let daemon =
        crate::build(location, Arc::new(environment()), |_| Vec::new(), program, processes);
    unix::handle_signals(&daemon)?;
    let tidying = daemon.clone();
    tokio::task::spawn_blocking(move || {
        tidying.services.processes.end_orphans();
        tidying.orphans_ended.cancel();
        prune(&tidying.services.output_folder());
    });
    Ok(daemon)
}

async fn stop(daemon: &Daemon) {
    info!("shutting down");
    tokio::join!(daemon.jobs.wait(), daemon.services.sessions.shut_down());
    daemon.services.shut_down().await;
    daemon.hang_up.cancel();
    daemon.connections.close();
    daemon.connections.wait().await;
}

/// Serves each frontend that connects. It never returns.
pub async fn accept(daemon: &Arc<Daemon>, listener: &Listener) {
    let connections = &daemon.connections;
    loop {
        match listener.accept().await {
            Ok(mut stream) if connections.len() >= MAX_CONNECTIONS => {
                let _ = stream.write_all(connection::refusal().as_bytes()).await;
            }
            Ok(stream) => {
                connections.spawn(sockets::serve(daemon.clone(), stream));
            }
            Err(error) if error.kind() == PermissionDenied => {
                warn!("refused a connection: {error}")
            }
            // Out of descriptors, most likely. Trying again at once would spin.
            Err(error) => {
                warn!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(250)).await;
            }
        }
    }
}

fn prune(output: &Path) {
    for file in fs::read_dir(output).into_iter().flatten().flatten() {
        let age =
            file.metadata().and_then(|file| file.modified()).ok().and_then(|at| at.elapsed().ok());
        let is_ours = ["bash-", "result-"]
            .iter()
            .any(|start| file.file_name().to_string_lossy().starts_with(start));
        if is_ours && age.is_some_and(|age| age > OUTPUT_LIFETIME) {
            let _ = fs::remove_file(file.path());
        }
    }
}
