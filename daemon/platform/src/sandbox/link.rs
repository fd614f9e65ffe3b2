//! The daemon's end of a keeper: starting one, and having it run a command.

use std::{
    io::{self, BufRead, Read, Write},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::{Command, ExitStatus},
    sync::Arc,
    time::Duration,
};

use agentd_protocol::carried::Descriptor;
use futures_util::FutureExt;
use rustix::{
    io::Errno,
    net::{RecvFlags, recv},
};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};

use super::{
    creations::Creations,
    descriptors,
    messages::{Refusal, Report, Request, line},
};

/// For a keeper to set itself up, or to start a command.
const PATIENCE: Duration = Duration::from_secs(30);
/// It makes this program a keeper.
pub(super) const KEEPER_ARGUMENT: &str = "sandbox";

/// Dropping it lets the keeper end.
pub(super) struct Keeper {
    socket: UnixStream,
    /// The process session that its commands are in.
    pub session: i32,
}

/// The first process of a command in a sandbox.
pub(crate) struct Confined {
    pub id: i32,
    pub refusals: Vec<Refusal>,
    creations: Arc<Creations>,
    reports: Lines<BufReader<tokio::net::UnixStream>>,
    status: Option<ExitStatus>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CarriedConfined {
    reports: Descriptor,
    status: Option<i32>,
    refusals: Vec<Refusal>,
}

impl Keeper {
    /// Blocks until it is ready. It must be called within the runtime, which collects the process.
    pub fn start(setup: &impl serde::Serialize, mut command: Command) -> io::Result<Self> {
        let (mut socket, theirs) = UnixStream::pair()?;
        let (mut errors, their_errors) = io::pipe()?;
        command.env_clear().current_dir("/").stdin(OwnedFd::from(theirs));
        command.stderr(their_errors);
        let mut child = tokio::process::Command::from(command).spawn()?;

        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        let mut answer = String::new();
        let sent = socket.write_all(&line(setup)?);
        let heard = sent.and_then(|()| io::BufReader::new(&socket).read_line(&mut answer));
        match serde_json::from_str::<Result<i32, String>>(&answer) {
            Ok(Ok(session)) => Ok(Self { socket, session }),
            Ok(Err(problem)) => Err(io::Error::other(problem)),
            Err(_) if heard.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) => {
                child.start_kill()?;
                Err(io::Error::other(format!("it was not ready within {PATIENCE:?}")))
            }
            Err(_) => {
                errors.read_to_string(&mut answer)?;
                Err(io::Error::other(answer.trim()))
            }
        }
    }

    pub fn carry(&self) -> io::Result<(Descriptor, i32)> {
        Ok((Descriptor::keep(&self.socket)?, self.session))
    }

    pub fn take_up((socket, session): (Descriptor, i32)) -> io::Result<Self> {
        Ok(Self { socket: socket.take()?.into(), session })
    }

    /// It says nothing on this socket, so all that can be read there is its end.
    pub fn is_alive(&self) -> bool {
        recv(&self.socket, &mut [0], RecvFlags::DONTWAIT).is_err_and(|error| error == Errno::AGAIN)
    }

    /// Hands over a command's output, and returns the socket for that command. On macOS its other end
    /// has to be held until the keeper answers, as the kernel may shut a socket that is only in transit.
    pub fn open(
        &self,
        output: BorrowedFd,
    ) -> io::Result<(tokio::net::UnixStream, Option<UnixStream>)> {
        let (ours, theirs) = UnixStream::pair()?;
        descriptors::send(&self.socket, &[output, theirs.as_fd()])?;
        ours.set_nonblocking(true)?;
        Ok((tokio::net::UnixStream::from_std(ours)?, cfg!(target_os = "macos").then_some(theirs)))
    }
}

impl Confined {
    /// `command` gives the program, its arguments, its folder and the whole of its environment.
    pub(super) async fn start(
        mut socket: tokio::net::UnixStream,
        command: &Command,
        is_terminal: bool,
        creations: Arc<Creations>,
    ) -> io::Result<Self> {
        let text = |value: &std::ffi::OsStr| value.to_string_lossy().into_owned();
        let variables =
            command.get_envs().filter_map(|(name, value)| Some((text(name), text(value?))));
        let request = Request {
            program: command.get_program().into(),
            arguments: command.get_args().map(text).collect(),
            env: variables.collect(),
            cwd: command.get_current_dir().unwrap_or("/".as_ref()).into(),
            is_terminal,
        };
        let starting = async {
            socket.write_all(&line(&request)?).await?;
            let mut reports = BufReader::new(socket).lines();
            match next_report(&mut reports).await? {
                Report::Started { id } => {
                    Ok(Self { id, creations, refusals: Vec::new(), reports, status: None })
                }
                Report::NotStarted { error } => Err(io::Error::other(error)),
                Report::Ended { .. } => Err(lost()),
            }
        };
        tokio::time::timeout(PATIENCE, starting).await.map_err(|_| lost())?
    }

    pub fn carry(&mut self) -> io::Result<CarriedConfined> {
        // Its last report may be in our buffer.
        let _ = self.wait().now_or_never();
        Ok(CarriedConfined {
            reports: Descriptor::keep(self.reports.get_ref().get_ref())?,
            status: self.status.map(ExitStatus::into_raw),
            refusals: self.refusals.clone(),
        })
    }

    pub fn take_up(
        id: i32,
        carried: CarriedConfined,
        creations: Arc<Creations>,
    ) -> io::Result<Self> {
        let CarriedConfined { reports, status, refusals } = carried;
        let reports =
            BufReader::new(tokio::net::UnixStream::from_std(reports.take()?.into())?).lines();
        Ok(Self { id, refusals, creations, reports, status: status.map(ExitStatus::from_raw) })
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        if self.status.is_none()
            && let Report::Ended { status, refusals, made } = next_report(&mut self.reports).await?
        {
            self.status = Some(ExitStatus::from_raw(status));
            self.refusals = refusals;
            self.creations.add(made);
        }
        self.status.ok_or_else(lost)
    }
}

async fn next_report(reports: &mut Lines<BufReader<tokio::net::UnixStream>>) -> io::Result<Report> {
    Ok(serde_json::from_str(&reports.next_line().await?.ok_or_else(lost)?)?)
}

fn lost() -> io::Error {
    io::Error::other("its sandbox has ended or does not answer")
}
