//! Taking running commands through a restart of the daemon, which stays their parent.

use std::{
    collections::HashSet, io, os::unix::process::ExitStatusExt, path::PathBuf, process::ExitStatus,
    sync::Weak,
};

use agentd_protocol::carried::Descriptor;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe;

use super::{Leader, Leftover, ProcessGroup, Processes};
use crate::{
    children,
    journal::{CarriedJournal, ProcessJournal},
    sandbox::{CarriedConfined, Confined, Sandboxes},
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CarriedProcesses {
    journal: CarriedJournal,
    sessions: HashSet<i32>,
    started: u64,
    leftovers: Vec<(Option<CarriedGroup>, Option<Descriptor>)>,
    /// Those whose status nobody wants, such as the sandboxes' keepers.
    other_children: Vec<i32>,
}

#[derive(Serialize, Deserialize)]
pub struct CarriedGroup {
    id: i32,
    mark: String,
    leader: CarriedLeader,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum CarriedLeader {
    /// With its status, as `wait` gives it, if it has ended.
    Child(Option<i32>),
    Confined(CarriedConfined),
}

impl Processes {
    pub fn carry(&self) -> CarriedProcesses {
        let known = self.state.lock().leftovers.clone();
        let mut leftovers = Vec::new();
        for leftover in known.iter().filter_map(Weak::upgrade) {
            let Leftover { group, output } = &mut *leftover.lock();
            let group = group.as_mut().and_then(|group| group.carry().ok());
            leftovers.push((group, output.as_ref().and_then(|pipe| Descriptor::keep(pipe).ok())));
        }
        let state = self.state.lock();
        let mut other_children = children::all();
        other_children.retain(|&id| !state.groups.iter().any(|group| group.as_raw_pid() == id));
        CarriedProcesses {
            journal: self.journal.carry(),
            sessions: state.sessions.clone(),
            started: state.started,
            leftovers,
            other_children,
        }
    }

    pub fn take_up(folder: PathBuf, carried: CarriedProcesses) -> Self {
        let CarriedProcesses { journal, sessions, started, leftovers, other_children } = carried;
        let processes = Self::with_journal(ProcessJournal::take_up(folder, journal));
        processes.state.lock().sessions = sessions;
        processes.state.lock().started = started;
        for (group, output) in leftovers {
            processes.look_after(Leftover {
                group: group.and_then(|it| it.take_up(&processes, &Sandboxes::default()).ok()),
                output: output.and_then(|pipe| {
                    pipe.take().and_then(pipe::Receiver::from_owned_fd_unchecked).ok()
                }),
            });
        }
        children::collect_when_ended(other_children.into_iter());
        processes
    }
}

impl ProcessGroup {
    /// It must then be neither waited for nor dropped.
    pub fn carry(&mut self) -> io::Result<CarriedGroup> {
        let leader = match &mut self.leader {
            Leader::Child(child) => {
                CarriedLeader::Child(child.try_wait()?.map(ExitStatus::into_raw))
            }
            Leader::Inherited(status) => CarriedLeader::Child(status.map(ExitStatus::into_raw)),
            Leader::Confined(confined) => CarriedLeader::Confined(confined.carry()?),
        };
        Ok(CarriedGroup { id: self.id.as_raw_pid(), mark: self.mark.clone(), leader })
    }
}

impl CarriedGroup {
    /// `sandboxes` are those of the command's session.
    pub fn take_up(self, processes: &Processes, sandboxes: &Sandboxes) -> io::Result<ProcessGroup> {
        let id = Pid::from_raw(self.id).ok_or_else(|| io::Error::other("the process has no id"))?;
        let leader = match self.leader {
            CarriedLeader::Child(status) => Leader::Inherited(status.map(ExitStatus::from_raw)),
            CarriedLeader::Confined(carried) => {
                let creations = sandboxes.creations.clone();
                Leader::Confined(Box::new(Confined::take_up(self.id, carried, creations)?))
            }
        };
        processes.state.lock().groups.insert(id);
        Ok(ProcessGroup { leader, id, mark: self.mark, processes: processes.clone() })
    }
}
