//! Joins stdio to the shared daemon. After one greeting of its own it only copies bytes.
//!
//! For a client on another machine, it first reads an errand and reports on it, and later the two exchange heartbeats.

use std::{path::PathBuf, time::Duration};

use agentd_client::{
    connect, connect_or_start,
    errand::{DAEMON_ENDED, Errand, HEARTBEAT, MAX_MISSED_BEATS, Report},
    log_tail, until_ended, version_warning,
};
use agentd_protocol::{
    DaemonInfo, InitializeParams, PROTOCOL_VERSION,
    json::encode,
    paths::expand_home,
    socket::{Location, environment},
    stdio,
};
use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::{
    io::{self, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::{
        UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
    time::timeout,
};

const MAX_ERRAND_BYTES: u64 = 64 * 1024;
/// How long a daemon that has hung up may take to end. The client's patience with silence is longer.
const END_TIMEOUT: Duration = Duration::from_secs(12);

/// A connection whose sessions get the bridge's folder and environment, and not the daemon's.
struct Greeted {
    reader: BufReader<OwnedReadHalf>,
    writer: OwnedWriteHalf,
}

pub async fn run(location: &Location) -> Result<()> {
    let params = InitializeParams {
        protocol_version: Some(PROTOCOL_VERSION),
        cwd: std::env::current_dir().ok().filter(|cwd| cwd.to_str().is_some()),
        env: Some(environment()),
        session_dir: None,
    };
    let (connection, daemon) = greet(connect_or_start(location).await?, params).await?;
    if let Some(warning) = version_warning(&daemon) {
        eprintln!("agentd: {warning}");
    }
    if !connection.join(stdio::input(), stdio::output(), Duration::MAX).await? {
        bail!("the daemon closed the connection; `agentctl daemon logs` may say why");
    }
    Ok(())
}

/// Returns the exit status.
pub async fn run_over_ssh(location: &Location) -> Result<u8> {
    let mut input = BufReader::new(stdio::input());
    let mut output = stdio::output();
    let mut line = String::new();
    (&mut input).take(MAX_ERRAND_BYTES).read_line(&mut line).await?;
    let (report, connection) = carry_out(location, &line)
        .await
        .unwrap_or_else(|error| (Report::Failed { problem: format!("{error:#}") }, None));
    // A login script may have left a line unfinished.
    output.write_all(format!("\n{}\n", encode(&report)).as_bytes()).await?;
    output.flush().await?;

    let Some(connection) = connection else { return Ok(0) };
    match connection.join(input, &mut output, HEARTBEAT).await {
        Ok(true) => return Ok(0),
        Err(error) if error.kind() == io::ErrorKind::TimedOut => return Err(error.into()),
        // A daemon that dies with input unread ends the connection with an error.
        Ok(false) | Err(_) => {}
    }
    // The client cannot see the daemon's lock, so our end tells it of the daemon's.
    match timeout(END_TIMEOUT, until_ended(location)).await {
        Ok(Ok(true)) => Ok(DAEMON_ENDED),
        _ => bail!("the daemon closed the connection"),
    }
}

async fn carry_out(location: &Location, errand: &str) -> Result<(Report, Option<Greeted>)> {
    let errand = serde_json::from_str(errand).ok().context(
        "agentd cannot read the client's first line; install the same release on both machines, \
         and see that no login script reads its input",
    )?;
    let (folder, start) = match errand {
        Errand::ReadLog { lines } => {
            return Ok((Report::Log { lines: log_tail(location, lines)? }, None));
        }
        Errand::Connect { folder, start } => {
            (real_folder(folder.as_deref().unwrap_or("."))?, start)
        }
    };
    let stream =
        if start { Some(connect_or_start(location).await?) } else { connect(location).await? };
    let Some(stream) = stream else { return Ok((Report::NotRunning, None)) };
    // The client checks the version itself, and has to be able to stop a daemon of another.
    let params = InitializeParams {
        cwd: Some(folder.clone()),
        env: Some(environment()),
        ..InitializeParams::default()
    };
    let (connection, _) = greet(stream, params).await?;
    Ok((Report::Connected { folder }, Some(connection)))
}

fn real_folder(given: &str) -> Result<PathBuf> {
    match expand_home(given).canonicalize() {
        Ok(real) if real.is_dir() && real.to_str().is_some() => Ok(real),
        Ok(real) if real.is_dir() => bail!("the path of {given} is not UTF-8; rename the folder"),
        _ if given.parse::<u16>().is_ok() => {
            bail!("there is no folder {given}; a port is given as in ssh://HOST:{given}")
        }
        _ => bail!("{given} is not a folder; check what follows the colon"),
    }
}

async fn greet(stream: UnixStream, params: InitializeParams) -> Result<(Greeted, DaemonInfo)> {
    let (reader, mut writer) = stream.into_split();
    let mut reader = BufReader::with_capacity(64 * 1024, reader);
    let greeting = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params });
    writer.write_all(format!("{greeting}\n").as_bytes()).await?;
    let mut reply = String::new();
    reader.read_line(&mut reply).await?;
    let mut reply: Value = serde_json::from_str(&reply).context("the daemon did not answer")?;
    if let Some(problem) = reply["error"]["message"].as_str() {
        bail!("{problem}");
    }
    Ok((Greeted { reader, writer }, serde_json::from_value(reply["result"].take())?))
}

async fn copy_until_silent(
    mut input: impl AsyncRead + Unpin,
    output: &mut OwnedWriteHalf,
    limit: Duration,
) -> io::Result<()> {
    let mut buffer = vec![0; 16 * 1024];
    loop {
        let silence = |_| io::Error::new(io::ErrorKind::TimedOut, "the client has gone silent");
        match timeout(limit, input.read(&mut buffer)).await.map_err(silence)?? {
            0 => return Ok(()),
            length => output.write_all(&buffer[..length]).await?,
        }
    }
}

impl Greeted {
    /// Copies until the daemon hangs up, and says whether the input had ended by then. After each
    /// `heartbeat` of silence between messages, it sends an empty line.
    ///
    /// It fails as `TimedOut` if the input misses its own heartbeats. The daemon would otherwise take a
    /// sleeping laptop for a person who watches, and leave the runs that end out of the inbox.
    async fn join(
        self,
        input: impl AsyncRead + Unpin,
        mut output: impl AsyncWrite + Unpin,
        heartbeat: Duration,
    ) -> io::Result<bool> {
        let Self { mut reader, mut writer } = self;
        // At the end of the input the daemon sends what it owes, and then closes its side.
        let mut input_ended = false;
        let upward = async {
            match copy_until_silent(input, &mut writer, heartbeat.saturating_mul(MAX_MISSED_BEATS))
                .await
            {
                Err(error) if error.kind() == io::ErrorKind::TimedOut => return error,
                copied => input_ended = copied.is_ok(),
            }
            drop(writer);
            std::future::pending().await
        };
        let downward = async {
            let mut is_between_lines = true;
            loop {
                match timeout(heartbeat, reader.fill_buf()).await {
                    Ok(Ok([])) => return Ok(()),
                    Ok(Ok(bytes)) => {
                        output.write_all(bytes).await?;
                        is_between_lines = bytes.ends_with(b"\n");
                        let length = bytes.len();
                        reader.consume(length);
                    }
                    Ok(Err(error)) => return Err(error),
                    Err(_) if is_between_lines => output.write_all(b"\n").await?,
                    Err(_) => {}
                }
                output.flush().await?;
            }
        };
        tokio::select! {
            copied = downward => copied?,
            silence = upward => return Err(silence),
        }
        Ok(input_ended)
    }
}
