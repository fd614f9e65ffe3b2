//! A restart from its point of no return: the daemon's state goes to the new program, and the process
//! becomes that program. It keeps its id, its children and its open connections.
//!
//! The state has every session's environment, so it touches no disk. The kernel holds it meanwhile, or
//! `agentd relay` where the kernel will not.

use std::{
    convert::Infallible,
    fs::File,
    io::{self, Read, Write},
    os::{fd::OwnedFd, unix::process::CommandExt},
    sync::Arc,
    time::Duration,
};

use agentd_assembly::restart::{self, CarriedSessions};
use agentd_config::Homes;
use agentd_jobs::CarriedJob;
use agentd_platform::{CarriedProcesses, input_in_memory, take_input, this_program};
use agentd_protocol::{
    Error, VERSION,
    carried::Descriptor,
    socket::{Listener, Location},
    standstill,
};
use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use tokio::{process::Command, time::timeout};
use tracing::{info, warn};

use crate::{
    connection::{Connection, web_host},
    daemon::Daemon,
    program::Program,
    restart::{FORMAT, READY, Ready, Relay, did_not_come_up},
    sockets::{self, CarriedSocket},
    web::CarriedWeb,
};

const FLAG: &str = "--take-over=";
/// For jobs to lend their sessions their tools again.
const REJOINING_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Handover {
    format: u32,
    /// All that the rest names.
    descriptors: Vec<Descriptor>,
    pub location: Option<Location>,
    pub program: Program,
    /// The daemon's lock, and its socket.
    pub seat: Option<(Descriptor, Descriptor)>,
    pub processes: Option<CarriedProcesses>,
    sessions: CarriedSessions,
    jobs: Vec<CarriedJob>,
    sockets: Vec<CarriedSocket>,
    web: Option<CarriedWeb>,
    /// Why the old program has taken over from itself, if it has.
    failure: Option<Error>,
    /// A signal has come meanwhile.
    is_to_stop: bool,
}

/// `agentd relay`: reads a state, says whether this program could take it up, and then writes it back.
pub fn relay() -> Result<()> {
    let mut state = Vec::new();
    io::stdin().read_to_end(&mut state)?;
    let handover = Handover::parse(&state)?;
    if let Some(Location { home, pi_home, .. }) = handover.location
        && handover.failure.is_none()
    {
        handover.sessions.check(&Arc::new(Homes::new(home, pi_home)))?;
    }
    let mut output = io::stdout().lock();
    output.write_all(READY)?;
    output.write_all(&state)?;
    Ok(output.flush()?)
}

/// Should the new program refuse the state after all, the running one takes it up again.
pub(crate) async fn hand_over(
    daemon: &Arc<Daemon>,
    Ready { program, _standstill }: Ready,
    lock: &File,
    listener: &Listener,
) -> Result<Infallible> {
    Descriptor::close_the_rest();
    let seat = (Descriptor::keep(lock)?, Descriptor::keep(listener)?);
    let sessions = restart::carry(&daemon.services).await;
    let jobs = daemon.jobs.carry().await;
    daemon.web.stop_accepting().await;
    daemon.restarts.parting.cancel();
    daemon.connections.close();
    daemon.connections.wait().await;
    let mut handover = Handover {
        format: FORMAT,
        descriptors: Vec::new(),
        location: Some(daemon.location.clone()),
        program,
        seat: Some(seat),
        processes: Some(daemon.services.processes.carry()),
        sessions,
        jobs,
        sockets: sockets::all_carried(),
        web: daemon.web.carry().await,
        failure: None,
        is_to_stop: daemon.services.shutdown.is_cancelled(),
    };
    handover.descriptors = Descriptor::all_kept();

    let path = handover.program.path.clone();
    let Err(why) = handover.become_program(|| Ok(Command::new(&path))).await;
    let failure = did_not_come_up(&path, &why.to_string());
    warn!("{failure}");
    handover.failure = Some(failure);
    handover.program = daemon.program.clone();
    handover.become_program(this_program).await.context("cannot restart")
}

impl Handover {
    /// First in the new program, with the id of the relay, which is ours to wait for.
    pub fn receive(relay: i32) -> Result<Self> {
        let state = take_input()?;
        let relay = rustix::process::Pid::from_raw(relay);
        let _ = relay
            .map(|id| rustix::process::waitpid(Some(id), rustix::process::WaitOptions::empty()));
        let handover = Self::parse(&state)?;
        // SAFETY: the process that this one has replaced has listed them.
        #[expect(unsafe_code)]
        unsafe { Descriptor::inherit(&handover.descriptors) }?;
        Ok(handover)
    }

    /// Runs go on last, when their frontends and jobs are back with their tools.
    pub async fn take_up(self, daemon: &Arc<Daemon>) {
        let sessions = restart::take_up(&daemon.services, self.sessions).await;
        let mut connections = Vec::new();
        for socket in self.sockets {
            connections.extend(sockets::take_up(daemon, socket, &sessions, &self.failure).await);
        }
        if let Some(web) = self.web {
            let reconnect = async |carried| {
                let carried = serde_json::from_value(carried).ok()?;
                Some(
                    Connection::take_up(daemon.clone(), carried, &sessions, &self.failure)
                        .await
                        .for_browser(),
                )
            };
            match daemon.web.take_up(web_host(daemon), web, reconnect).await {
                Ok(pages) => connections.extend(pages),
                Err(error) => warn!("cannot take up the web UI after the restart: {error}"),
            }
        }
        for job in self.jobs {
            if let Err(error) = daemon.jobs.take_up(job).await {
                warn!("cannot take up a job after the restart: {error}");
            }
        }
        let _ = timeout(REJOINING_PATIENCE, standstill::until_all_at_rest()).await;
        for taken_up in sessions {
            let _ = taken_up.session.handle.go_on().await;
        }
        for serving in connections {
            daemon.connections.spawn(serving);
        }
        info!(version = VERSION, "restarted");
        if self.is_to_stop {
            daemon.services.shutdown.cancel();
        }
    }

    fn parse(state: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        // Serde's own message could quote a key from an environment.
        let unreadable = |error: serde_json::Error| {
            anyhow!("agentd {VERSION} cannot read the daemon's state, at byte {}", error.column())
        };
        let Head { format } = serde_json::from_slice(state).map_err(unreadable)?;
        ensure!(
            format <= FORMAT,
            "agentd {VERSION} is older than the daemon, and cannot read its state"
        );
        // It wraps values that were as deep as a frame may be.
        let mut reader = serde_json::Deserializer::from_slice(state);
        reader.disable_recursion_limit();
        Self::deserialize(&mut reader).map_err(unreadable)
    }

    async fn become_program(
        &self,
        program: impl Fn() -> io::Result<Command>,
    ) -> Result<Infallible> {
        let state = serde_json::to_vec(self)?;
        let Relay { stream, child } =
            Relay::start(program()?, &state).await.map_err(|why| anyhow!(why))?;
        let stream = stream.into_std()?;
        stream.set_nonblocking(false)?;
        // The relay could be killed before it has written its copy back. It ends once its stream is closed.
        let input = input_in_memory(&state).unwrap_or(OwnedFd::from(stream));
        let mut words = std::env::args_os();
        let mut command = program()?.into_std();
        command.arg0(words.next().unwrap_or_default()).stdin(input);
        command.args(words.filter(|word| !word.to_string_lossy().starts_with(FLAG)));
        command.arg(format!("{FLAG}{}", child.id().unwrap_or_default()));
        Descriptor::pass_on()?;
        Err(command.exec().into())
    }
}
