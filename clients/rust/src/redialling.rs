//! Keeps the link to another machine up: notices that it is dead, and connects again.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, ReadBuf},
    time::{Instant, sleep},
};

use crate::{
    link::Link,
    remote::{
        LinkState, Remote,
        errand::{DAEMON_ENDED, Errand, HEARTBEAT, MAX_MISSED_BEATS, Report},
        ssh::{self, Attempt, Pipes, Ssh},
    },
};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const USUAL_PATIENCE: Duration = Duration::from_secs(600);
const PATIENCE_VARIABLE: &str = "AGENTD_RECONNECT_SECONDS";

pub(crate) struct Redialler {
    link: Arc<Link>,
    remote: Remote,
    /// How long it tries after a drop.
    patience: Duration,
}

/// The time from a drop until the daemon has been heard again.
struct Outage {
    began: Instant,
    pause: Duration,
}

/// How long to try, which the user may set.
pub(crate) fn patience() -> io::Result<Duration> {
    let Some(given) = std::env::var_os(PATIENCE_VARIABLE).filter(|given| !given.is_empty()) else {
        return Ok(USUAL_PATIENCE);
    };
    let seconds = given.to_str().and_then(|given| given.parse().ok());
    seconds.map(Duration::from_secs).ok_or_else(|| {
        io::Error::other(format!("{PATIENCE_VARIABLE} is {given:?}; give a whole number"))
    })
}

impl Redialler {
    pub fn new(link: Arc<Link>, remote: Remote, patience: Duration) -> Self {
        Self { link, remote, patience }
    }

    pub async fn run(self, ssh: Ssh, pipes: Pipes) {
        if let Some(end) = self.keep_up(ssh, pipes).await {
            self.link.standing.send_replace(end);
        }
        self.link.close();
        // This fails the calls that have waited for a connection.
        self.link.serve(tokio::io::empty(), tokio::io::sink()).await;
    }

    /// `None` if the client was closed.
    async fn keep_up(&self, mut ssh: Ssh, mut pipes: Pipes) -> Option<LinkState> {
        let machine = self.remote.destination();
        let mut outage = Outage::begin();
        loop {
            ssh.forget_words();
            let fell_silent = self.serve(pipes).await;
            if self.link.closed.is_cancelled() {
                // An open connection through the tunnel would keep `ssh` alive.
                if self.remote.tunnel.is_some() {
                    ssh.kill().await
                } else {
                    ssh.release()
                }
                return None;
            }
            let mut cause = "it has gone silent".to_owned();
            if !fell_silent {
                let status = ssh.exit_status().await.and_then(|status| status.code());
                if status == Some(DAEMON_ENDED.into()) {
                    return Some(self.daemon_gone());
                }
                cause = ssh.last_words();
            }
            ssh.kill().await;
            if self.link.was_heard() {
                outage = Outage::begin();
            }
            // From here on, calls wait behind all that the next connection has to say first.
            self.link.resume();
            let dropped = format!("the link to {machine} has dropped{}", ssh::quoted(&cause));
            let limit = self.patience.as_secs();
            let news = format!("{dropped}; connecting again for up to {limit} s");
            self.link.standing.send_replace(LinkState::Down(news));

            let attempt = if fell_silent { Attempt::AfterSilence } else { Attempt::Again };
            let redialling = self.redial(&mut outage, attempt);
            (ssh, pipes) = match self.link.closed.run_until_cancelled(redialling).await? {
                Ok(connection) => connection,
                Err(end) => return Some(end),
            };
            self.link.standing.send_replace(LinkState::Up);
        }
    }

    /// Says whether the connection has ended because nothing came on it.
    async fn serve(&self, Pipes { reader, writer }: Pipes) -> bool {
        let missed = AtomicU32::new(0);
        let peer = self.link.peer();
        // Beats are counted, and not time, as what came while we were suspended is still to be read.
        let watching = async {
            while missed.fetch_add(1, Relaxed) < MAX_MISSED_BEATS {
                sleep(HEARTBEAT).await;
                peer.send(&String::new().into());
            }
            peer.close();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = self.link.serve(Watched { reader, missed: &missed }, writer) => {}
            () = watching => {}
        }
        missed.load(Relaxed) > MAX_MISSED_BEATS
    }

    /// It never starts a daemon: one that was stopped should stay so.
    async fn redial(
        &self,
        outage: &mut Outage,
        attempt: Attempt,
    ) -> Result<(Ssh, Pipes), LinkState> {
        let machine = self.remote.destination();
        let errand = Errand::Connect { folder: self.remote.folder().map(Into::into), start: false };
        let mut last_failure = String::new();
        while outage.began.elapsed() < self.patience {
            sleep(outage.pause).await;
            outage.pause = (outage.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            match ssh::send(&self.remote, &errand, attempt).await {
                Ok((Report::Connected { .. }, ssh, pipes)) => return Ok((ssh, pipes)),
                Ok(_) => return Err(self.daemon_gone()),
                Err(error) if is_lasting(&error) => {
                    return Err(LinkState::Lost(format!("the link to {machine} is lost: {error}")));
                }
                Err(error) => last_failure = format!(": {error}"),
            }
        }
        let limit = self.patience.as_secs();
        Err(LinkState::Lost(format!(
            "the link to {machine} did not come back in {limit} s{last_failure}"
        )))
    }

    fn daemon_gone(&self) -> LinkState {
        LinkState::DaemonGone(format!("the daemon on {} is gone", self.remote.destination()))
    }
}

impl Outage {
    fn begin() -> Self {
        Self { began: Instant::now(), pause: Duration::ZERO }
    }
}

/// More logins that are refused could also lock the user out.
fn is_lasting(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound)
}

/// A reader that sets `missed` back whenever something comes.
struct Watched<'a, R> {
    reader: R,
    missed: &'a AtomicU32,
}

impl<R: AsyncRead + Unpin> AsyncRead for Watched<'_, R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.reader).poll_read(context, buffer);
        if read.is_ready() {
            self.missed.store(0, Relaxed);
        }
        read
    }
}
