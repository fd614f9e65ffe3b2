//! One `ssh` process: starting it, getting the bridge's first line, and saying why that failed.

use std::{
    collections::VecDeque,
    io,
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use agentd_protocol::{
    json::encode,
    peer::lines::{self, Frame},
    task,
    text::clip,
};
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    task::JoinHandle,
    time::{sleep, timeout},
};

use super::{
    Remote,
    errand::{Errand, Report},
};

/// Every login shell reads this alike. A shell with no terminal often lacks the folders that it adds.
const FAR_COMMAND: &str = r#"exec sh -c 'PATH="$PATH:$HOME/.cargo/bin:$HOME/.local/bin:/usr/local/bin:/opt/homebrew/bin"; exec agentd stdio --over-ssh'"#;
/// To ask on the terminal, `ssh` must be in our process group. There a Ctrl-C, which is to abort a
/// run, would cut the link that the abort needs.
const LAUNCHER: &str = r#"command -v ssh >/dev/null || exit 125; trap '' INT; exec ssh "$@""#;
const NO_SSH: i32 = 125;
const NO_AGENTD: i32 = 127;
const SSH_FAILED: i32 = 255;

/// They come ahead of the user's configuration, which may be meant for a login shell.
const OPTIONS: [&str; 8] = [
    "-T",
    // Neither the user's SSH agent nor their display is lent to the far side.
    "-a",
    "-x",
    "-oRemoteCommand=none",
    "-oPermitLocalCommand=no",
    "-oConnectTimeout=15",
    "-oServerAliveInterval=10",
    "-oServerAliveCountMax=3",
];
/// It covers the start of a daemon.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const ANSWER_TIMEOUT_WITH_PERSON: Duration = Duration::from_secs(180);
/// After this long, what `ssh` prints may be what it waits for, such as a touch of a security key.
const RELAY_AFTER: Duration = Duration::from_secs(1);
/// For the exit status and the last words of an `ssh` whose output has ended.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
/// For a login script's output and the report together.
const MAX_AHEAD_BYTES: u64 = 64 << 20;
const MAX_LINE_BYTES: usize = 500;
const MAX_KEPT_LINES: usize = 20;
const QUOTED_LINES: usize = 3;

/// Which connection this is.
#[derive(Clone, Copy, PartialEq)]
pub enum Attempt {
    First,
    Again,
    /// A connection that `ControlMaster` shares may be the one that has gone silent.
    AfterSilence,
}

pub struct Pipes {
    pub reader: BufReader<ChildStdout>,
    pub writer: ChildStdin,
}

/// Dropping it kills the process, unless it was released.
pub struct Ssh {
    child: Option<Child>,
    /// The latest lines of its standard error that the user has not been shown.
    said: Arc<Mutex<VecDeque<String>>>,
    listening: JoinHandle<()>,
}

/// A failure that another try would not mend has the kind `PermissionDenied` or `NotFound`.
pub async fn send(
    remote: &Remote,
    errand: &Errand,
    attempt: Attempt,
) -> io::Result<(Report, Ssh, Pipes)> {
    let relay = if attempt == Attempt::First { remote.interactive } else { None };
    let (mut ssh, mut pipes) = Ssh::spawn(remote, attempt, relay.is_some())?;
    // If `ssh` has ended already, its status says more than this error.
    let _ = pipes.writer.write_all(format!("{}\n", encode(errand)).as_bytes()).await;

    let limit = if relay.is_some() { ANSWER_TIMEOUT_WITH_PERSON } else { ANSWER_TIMEOUT };
    let mut noise = String::new();
    let report = tokio::select! {
        report = timeout(limit, read_report(&mut pipes.reader, &mut noise)) => report,
        never = ssh.relay(relay) => never,
    };
    let machine = remote.destination();
    match report {
        Ok(Some(Report::Failed { problem })) => Err(io::Error::new(
            io::ErrorKind::NotFound,
            format!("on {machine}: {}", tame(&problem)),
        )),
        Ok(Some(report)) => Ok((report, ssh, pipes)),
        Ok(None) => {
            let status = ssh.exit_status().await.and_then(|status| status.code());
            Err(explain(remote, status, &ssh.last_words(), &noise))
        }
        Err(_) => {
            let words = quoted(&format!("{noise} {}", ssh.last_words()));
            let problem = format!(
                "{machine} gave no answer in {} s{words}; check that `ssh {machine} agentd --version` works",
                limit.as_secs()
            );
            Err(io::Error::new(io::ErrorKind::TimedOut, problem))
        }
    }
}

impl Ssh {
    /// `None` if it has not ended in good time.
    pub async fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = timeout(EXIT_TIMEOUT, self.child.as_mut()?.wait()).await.ok()?.ok();
        // A `ControlMaster` that it has left behind may keep the pipe open.
        if !self.listening.is_finished() {
            let _ = timeout(EXIT_TIMEOUT / 4, &mut self.listening).await;
        }
        status
    }

    pub fn last_words(&self) -> String {
        let said = self.said.lock();
        let last = said.iter().skip(said.len().saturating_sub(QUOTED_LINES));
        last.cloned().collect::<Vec<_>>().join(" ")
    }

    /// What it has said while it connected does not explain a later drop.
    pub fn forget_words(&self) {
        self.said.lock().clear();
    }

    /// Lets it end by itself, as it may be the `ControlMaster` of the user's other sessions.
    pub fn release(mut self) {
        self.child = None;
    }

    /// Returns once its tunnel's port is free.
    pub async fn kill(mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill().await;
        }
    }

    fn spawn(remote: &Remote, attempt: Attempt, may_ask: bool) -> io::Result<(Self, Pipes)> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", LAUNCHER, "sh"]).args(OPTIONS);
        if let Some((near, far)) = remote.tunnel {
            command.arg("-oExitOnForwardFailure=yes").arg(format!("-L{near}:{far}"));
        } else {
            command.arg("-oClearAllForwardings=yes");
        }
        // A tunnel that a shared connection carried would outlive us.
        if remote.tunnel.is_some() || attempt == Attempt::AfterSilence {
            command.arg("-oControlPath=none");
        }
        if !may_ask {
            // The variables also reach the `ssh` of a jump host, which the option does not.
            command.arg("-oBatchMode=yes");
            command.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        }
        command.args(["--", remote.destination(), FAR_COMMAND]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot start ssh: {error}")))?;
        let (Some(writer), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the stdio of ssh is not piped"));
        };
        let said = Arc::<Mutex<_>>::default();
        let listening = task::spawn(listen(errors, said.clone()));
        let pipes = Pipes { reader: BufReader::new(output), writer };
        Ok((Self { child: Some(child), said, listening }, pipes))
    }

    /// It never returns.
    async fn relay<T>(&self, show: Option<fn(&str)>) -> T {
        loop {
            sleep(RELAY_AFTER).await;
            if let Some(show) = show {
                let lines = std::mem::take(&mut *self.said.lock());
                lines.iter().for_each(|line| show(line));
            }
        }
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.start_kill();
        }
        self.listening.abort();
    }
}

async fn listen(errors: ChildStderr, said: Arc<Mutex<VecDeque<String>>>) {
    let mut frames = lines::read(errors, MAX_LINE_BYTES * MAX_KEPT_LINES);
    while let Some(Ok(frame)) = frames.next().await {
        let Frame::Message(line) = frame else { continue };
        let line = excerpt(&line);
        let mut said = said.lock();
        if !line.is_empty() {
            said.push_back(line);
        }
        if said.len() > MAX_KEPT_LINES {
            said.pop_front();
        }
    }
}

/// Passes over what a login script prints, and leaves its last line in `noise`.
async fn read_report(reader: &mut BufReader<ChildStdout>, noise: &mut String) -> Option<Report> {
    let mut reader = reader.take(MAX_AHEAD_BYTES);
    loop {
        let mut line = Vec::new();
        if reader.read_until(b'\n', &mut line).await.ok()? == 0 {
            return None;
        }
        if let Ok(report) = serde_json::from_slice(&line) {
            return Some(report);
        }
        if !line.trim_ascii().is_empty() {
            *noise = excerpt(&line);
        }
    }
}

/// For an `ssh` that has ended with no report.
fn explain(remote: &Remote, status: Option<i32>, said: &str, noise: &str) -> io::Error {
    use io::ErrorKind::{NotFound, Other, PermissionDenied};
    let machine = remote.destination();
    let words = quoted(said);
    let is_login_refused = ["Permission denied", "Too many authentication failures"]
        .iter()
        .any(|phrase| said.contains(phrase));
    let (kind, problem) = match status {
        Some(NO_SSH) => (NotFound, "there is no `ssh` on PATH; install OpenSSH's client".into()),
        Some(NO_AGENTD) => (
            NotFound,
            format!(
                "{machine} has no agentd on the PATH that ssh gives a command, nor in ~/.cargo/bin \
                 or ~/.local/bin; install it there, or link it into ~/.local/bin"
            ),
        ),
        Some(SSH_FAILED) if is_login_refused => (
            PermissionDenied,
            format!(
                "{machine} refused the login{words}; check that `ssh {machine}` works, and give \
                 ssh-agent your key with `ssh-add`"
            ),
        ),
        Some(SSH_FAILED) if said.contains("Host key verification failed") => (
            PermissionDenied,
            format!("the host key of {machine} is not trusted{words}; `ssh {machine}` shows it"),
        ),
        Some(SSH_FAILED) if said.contains("forwarding") => (
            Other,
            format!("ssh cannot open the tunnel to {machine}{words}; free that port, or try again"),
        ),
        Some(SSH_FAILED) => {
            (Other, format!("ssh cannot reach {machine}{words}; check that `ssh {machine}` works"))
        }
        _ if said.contains("--over-ssh") => {
            (NotFound, format!("the agentd on {machine} is too old for --remote; update it there"))
        }
        _ => (
            Other,
            format!(
                "agentd did not answer on {machine}{}; check that `ssh {machine} agentd --version` \
                 works, and that no login script there exits or reads its input",
                quoted(&format!("{noise} {said}"))
            ),
        ),
    };
    io::Error::new(kind, problem)
}

/// In brackets after a space, or nothing if there are no words.
pub fn quoted(words: &str) -> String {
    if words.trim().is_empty() { String::new() } else { format!(" ({})", words.trim()) }
}

fn excerpt(line: &[u8]) -> String {
    tame(&clip(String::from_utf8_lossy(line).trim(), MAX_LINE_BYTES))
}

/// Spells out control characters, as the far side's words end up on a terminal.
fn tame(text: &str) -> String {
    let mut tamed = String::new();
    for character in text.chars() {
        if character.is_control() {
            tamed.extend(character.escape_default());
        } else {
            tamed.push(character);
        }
    }
    tamed
}
