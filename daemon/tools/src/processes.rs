//! The process groups that tools start. None outlives the daemon's orderly shutdown.
//!
//! This is the Unix-specific part of running commands.

use std::{
    collections::HashSet,
    fs::File,
    io,
    process::ExitStatus,
    sync::{Arc, LazyLock},
    time::Duration,
};

use parking_lot::Mutex;
use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::{io::AsyncReadExt, net::unix::pipe, process::Command, time};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// The time between asking a group to end and killing it.
const TERM_GRACE: Duration = Duration::from_millis(500);
/// How often a group that outlived its shell is looked at, and its output thrown away.
const LEFTOVER_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub struct Processes {
    groups: Arc<Mutex<HashSet<Pid>>>,
    leftovers: TaskTracker,
    shutdown: CancellationToken,
}

/// A command and all that it starts. Dropping it kills them.
pub(crate) struct Group {
    leader: Box<dyn ChildWrapper>,
    id: Pid,
    processes: Processes,
}

impl Processes {
    /// Ends what finished commands left running in the background.
    pub async fn shut_down(&self) {
        self.shutdown.cancel();
        self.leftovers.close();
        self.leftovers.wait().await;
    }

    /// For an exit that cannot wait.
    pub fn kill_all(&self) {
        for &id in self.groups.lock().iter() {
            let _ = kill_process_group(id, Signal::KILL);
        }
    }

    /// Starts a command with no input and no terminal. Its output and errors share the one pipe.
    pub(crate) fn spawn(&self, mut command: Command) -> io::Result<(Group, pipe::Receiver)> {
        let (reader, writer) = io::pipe()?;
        let output = pipe::Receiver::from_owned_fd(reader.into())?;
        command.stdin(std::process::Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        // A new session keeps our terminal from the command, but costs a `fork`, which can take as
        // long as the command. With no terminal to keep from it, a new group is enough.
        static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| File::open("/dev/tty").is_ok());
        let leader = if *HAS_TERMINAL {
            // The bare child, because the wrapper would also wait for the rest of the group.
            CommandWrap::from(command).wrap(ProcessSession).spawn()?.into_inner()
        } else {
            Box::new(command.process_group(0).spawn()?)
        };
        let id = leader.id().and_then(|id| Pid::from_raw(id as i32));
        let id = id.ok_or_else(|| io::Error::other("the process has no id"))?;
        self.groups.lock().insert(id);
        Ok((Group { leader, id, processes: self.clone() }, output))
    }
}

impl Group {
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.leader.wait().await
    }

    /// Asks every process to end, and kills those that do not.
    pub async fn end(mut self) {
        let _ = kill_process_group(self.id, Signal::TERM);
        let gone = async {
            let _ = self.wait().await;
            while self.is_alive() {
                time::sleep(Duration::from_millis(10)).await;
            }
        };
        let _ = time::timeout(TERM_GRACE, gone).await;
    }

    /// Lets what the leader left behind, such as a server, run on until shutdown.
    pub fn leave(self, mut output: pipe::Receiver) {
        if !self.is_alive() {
            return;
        }
        self.processes.leftovers.clone().spawn(async move {
            let mut discarded = vec![0; 64 * 1024];
            while self.is_alive() && !self.processes.shutdown.is_cancelled() {
                // A closed pipe would kill them and a full one would block them. Reading slowly
                // keeps one that never stops printing from using up a core.
                let _ = time::timeout(Duration::ZERO, output.read(&mut discarded)).await;
                time::sleep(LEFTOVER_POLL).await;
            }
            if self.is_alive() {
                self.end().await;
            }
        });
    }

    fn is_alive(&self) -> bool {
        test_kill_process_group(self.id).is_ok()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(self.id, Signal::KILL);
        self.processes.groups.lock().remove(&self.id);
    }
}
