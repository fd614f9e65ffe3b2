//! A restart up to its point of no return: trying the new program, and waiting for a standstill.

use std::{
    path::Path,
    process::Stdio,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use agentd_assembly::{Services, restart::rehearse};
use agentd_platform::awake;
use agentd_protocol::{
    Error, ErrorKind, RestartParams,
    method::{DaemonStatus, Method},
    peer::Peer,
    standstill::{self, Standstill},
    text::clip,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    process::{Child, Command},
    sync::{Mutex, Notify},
};
use tokio_util::sync::CancellationToken;

use crate::program::Program;

/// Of what a daemon hands over. Every later release has to take it up.
pub(crate) const FORMAT: u32 = 1;
/// What `agentd relay` says once it has read a state that it could take up.
pub(crate) const READY: &[u8] = b"agentd is ready\n";
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_COMPLAINT_BYTES: usize = 1000;

#[derive(Default)]
pub(crate) struct Restarts {
    is_allowed: AtomicBool,
    ready: parking_lot::Mutex<Option<Ready>>,
    is_ready: Notify,
    /// Cancelled when the connections are to put themselves down.
    pub parting: CancellationToken,
    /// The connection that has asked for it.
    pub caller: OnceLock<Peer>,
    only_one: Mutex<()>,
}

/// A restart that can no longer be called off.
pub(crate) struct Ready {
    pub program: Program,
    pub _standstill: Standstill,
}

/// A new program that holds the daemon's state in its memory, and writes it back to `stream`.
pub(crate) struct Relay {
    pub stream: UnixStream,
    pub child: Child,
}

impl Restarts {
    /// For the shared daemon, whose main task then waits in [`Self::until_ready`] and does the rest.
    pub fn allow(&self) {
        self.is_allowed.store(true, Relaxed);
    }

    pub async fn until_ready(&self) -> Ready {
        loop {
            self.is_ready.notified().await;
            if let Some(ready) = self.ready.lock().take() {
                return ready;
            }
        }
    }

    /// It returns only if the daemon goes on as it is. Otherwise the next process answers.
    pub async fn begin(
        &self,
        services: &Arc<Services>,
        own: &Program,
        caller: &Peer,
        params: RestartParams,
    ) -> Error {
        if !self.is_allowed.load(Relaxed) {
            let problem = "a private daemon ends with its frontend; start that again";
            return Error::new(ErrorKind::InvalidRequest, problem);
        }
        if !standstill::is_redoable() {
            return Error::new(
                ErrorKind::InvalidRequest,
                "only a frontend may call that, and not in a batch",
            );
        }
        let program = Program::at(params.program.unwrap_or_else(|| own.path.clone()));
        if !program.path.is_absolute() {
            return Error::new(ErrorKind::InvalidParams, "`program` must be an absolute path");
        }
        let restarting = async {
            let _only_one = self.only_one.lock().await;
            let nothing = serde_json::json!({ "format": FORMAT }).to_string();
            let mut trial = Relay::start(Command::new(&program.path), nothing.as_bytes())
                .await
                .map_err(|why| did_not_come_up(&program.path, &why))?;
            let _ = trial.child.kill().await;
            rehearse(services).await?;
            tracing::info!(program = %program.path.display(), "restarting between turns");
            let _standstill = Standstill::reach().await;
            rehearse(services).await?;
            self.caller.get_or_init(|| caller.clone());
            *self.ready.lock() = Some(Ready { program, _standstill });
            self.is_ready.notify_one();
            std::future::pending().await
        };
        let ended: Result<std::convert::Infallible, Error> = standstill::rest(async {
            tokio::select! {
                biased;
                () = services.shutdown.cancelled() => Err(agentd_runtime::shutting_down()),
                ended = restarting => ended,
                () = caller.input_ended() => Err(Error::new(ErrorKind::Aborted, "the caller has gone")),
            }
        })
        .await;
        let Err(error) = ended;
        error
    }
}

impl Relay {
    /// The error says what the program did instead.
    pub async fn start(mut program: Command, state: &[u8]) -> Result<Self, String> {
        let mut start = || {
            let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
            let theirs = std::os::fd::OwnedFd::from(theirs);
            program.arg("relay").stdin(theirs.try_clone()?).stdout(theirs).stderr(Stdio::piped());
            ours.set_nonblocking(true)?;
            let child = program.process_group(0).kill_on_drop(true).spawn()?;
            Ok(Self { stream: UnixStream::from_std(ours)?, child })
        };
        let mut relay = start().map_err(|error: std::io::Error| error.to_string())?;
        // It has our copy of the other end.
        drop(program);
        let answer = awake::timeout(PATIENCE, relay.answer_to(state)).await;
        answer.ok_or_else(|| format!("it said nothing for {PATIENCE:?}"))??;
        Ok(relay)
    }

    async fn answer_to(&mut self, state: &[u8]) -> Result<(), String> {
        let mut said = [0; READY.len()];
        let exchange = async {
            self.stream.write_all(state).await?;
            self.stream.shutdown().await?;
            self.stream.read_exact(&mut said).await
        };
        let has_answered = exchange.await.is_ok();
        if has_answered {
            return if said == READY { Ok(()) } else { Err("it is not agentd".into()) };
        }
        let mut complaint = Vec::new();
        if let Some(errors) = self.child.stderr.take() {
            let _ = errors.take(MAX_COMPLAINT_BYTES as u64).read_to_end(&mut complaint).await;
        }
        let status = self.child.wait().await.map_err(|error| error.to_string())?;
        let complaint = String::from_utf8_lossy(&complaint);
        Err(match complaint.lines().find(|line| !line.trim().is_empty()) {
            Some(line) => format!("it said: {}", clip(line, MAX_COMPLAINT_BYTES)),
            None => format!("it ended with {status}"),
        })
    }
}

pub(crate) fn did_not_come_up(program: &Path, why: &str) -> Error {
    let problem = format!(
        "{} did not come up ({why}), so the daemon goes on as it was; install it again",
        program.display()
    );
    Error::new(ErrorKind::Failed, problem)
}

/// What a restart is waiting for, in words.
pub(crate) fn obstacles(services: &Services) -> Vec<String> {
    let feed = &services.sessions.feed;
    let describe = |what: String| {
        let Some(session) = feed.session(&what) else { return what };
        let name = session.name.map(|name| format!(" ({name})")).unwrap_or_default();
        match (session.waiting_for, feed.glance(&what).doing) {
            (Some(question), _) => {
                format!("session {what}{name}, which needs an answer: {question}")
            }
            (None, Some(doing)) => format!("session {what}{name} (latest: {doing})"),
            (None, None) => format!("session {what}{name}"),
        }
    };
    let mut obstacles = standstill::obstacles();
    // It is the call that asks.
    obstacles.retain(|what| !what.ends_with(DaemonStatus::NAME));
    obstacles.into_iter().map(describe).collect()
}
