//! Confines commands to a [`Policy`].
//!
//! A sandbox is set up once, around a keeper process that then starts each command. What it is
//! made of is up to the `linux` or the `macos` module. It ends with the run that used it, so that an
//! idle session costs no process. If something still runs in it then, it stays for the next run.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod creations;
mod descriptors;
mod keeper;
#[cfg(target_os = "linux")]
mod landlock;
mod link;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod messages;
#[cfg_attr(target_os = "macos", expect(dead_code, reason = "Linux's layers ask more of it"))]
mod policy;
mod restarts;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
#[cfg(target_os = "linux")]
mod supervisor;
mod terminals;

use std::{io, os::fd::BorrowedFd, process::Command, sync::Arc};

use parking_lot::Mutex;

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(target_os = "macos")]
use self::macos as system;
pub use self::{
    creations::Creations,
    keeper::keep_sandbox,
    messages::Refusal,
    policy::{Access, Policy},
    restarts::CarriedSandboxes,
};
use self::{link::Keeper, policy::Stamp, system::Means};
pub(crate) use self::{
    link::{CarriedConfined, Confined},
    terminals::receive_terminal,
};
use crate::orphans::Process;

/// A session has one for working, and one for modes that only read.
const MAX_KEEPERS: usize = 2;

/// Says what a sandbox is to be. Both methods may use the disk.
pub trait Planner: Send + Sync {
    /// As the files are now.
    fn policy(&self) -> Policy;

    /// Makes the folders that the sandbox needs, and returns the variables that its commands get.
    fn prepare(&self) -> io::Result<Vec<(String, String)>>;
}

/// A session's.
#[derive(Default)]
pub struct Sandboxes {
    /// The latest last.
    running: Mutex<Vec<Arc<Sandbox>>>,
    pub creations: Arc<Creations>,
}

/// The way into a sandbox. Nothing is read or started until it is used.
pub struct Confinement {
    planner: Box<dyn Planner>,
    sandboxes: Arc<Sandboxes>,
    means: Means,
    policy: Mutex<Option<Arc<Policy>>>,
    current: Mutex<Option<Arc<Sandbox>>>,
}

struct Sandbox {
    policy: Arc<Policy>,
    /// `None` for one from before a restart.
    stamp: Option<Stamp>,
    env: Vec<(String, String)>,
    /// It has a loopback of its own, and layers that refuse whatever is newer than it.
    is_an_island: bool,
    keeper: Keeper,
}

/// What the system has made of a policy.
struct Started {
    keeper: Keeper,
    stamp: Stamp,
    is_an_island: bool,
}

impl Confinement {
    /// `search_path` is where to look for bubblewrap.
    pub fn new(planner: Box<dyn Planner>, sandboxes: Arc<Sandboxes>, search_path: String) -> Self {
        Self {
            planner,
            sandboxes,
            means: Means::new(search_path),
            policy: Mutex::default(),
            current: Mutex::default(),
        }
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.policy.lock().get_or_insert_with(|| Arc::new(self.planner.policy())).clone()
    }

    /// Why no sandbox can be set up, if none can. The first call may start one, to try it.
    pub fn obstacle(&self) -> Option<String> {
        self.means.obstacle(|| self.policy())
    }

    /// What it leaves open on this machine for lack of a layer, if anything.
    pub fn shortfall(&self) -> Option<String> {
        self.means.shortfall(|| self.policy())
    }

    /// What it is made of on this machine. It may run bubblewrap.
    pub fn describe(&self) -> String {
        self.means.describe(&self.policy())
    }

    /// `entering` is told the process session that the command is about to start in.
    pub(crate) async fn start(
        self: &Arc<Self>,
        command: &mut Command,
        output: BorrowedFd<'_>,
        is_terminal: bool,
        entering: impl FnOnce(i32),
    ) -> io::Result<Confined> {
        let current = self.current.lock().clone().filter(|sandbox| sandbox.is_usable());
        let sandbox = match current {
            Some(sandbox) => sandbox,
            None => {
                let this = self.clone();
                tokio::task::spawn_blocking(move || this.renew()).await?.map_err(|error| {
                    io::Error::other(format!("the sandbox cannot be set up: {error}"))
                })?
            }
        };
        command.envs(sandbox.env.iter().cloned());
        entering(sandbox.keeper.session);
        let (socket, _in_transit) = sandbox.keeper.open(output)?;
        Confined::start(socket, command, is_terminal, self.sandboxes.creations.clone()).await
    }

    /// Takes up the session's sandbox if that is still right, and else starts another. What runs in
    /// the old one goes on there.
    fn renew(&self) -> io::Result<Arc<Sandbox>> {
        // Held throughout, so that commands which start together share one.
        let mut running = self.sandboxes.running.lock();
        running.retain(|sandbox| sandbox.is_usable() || sandbox.must_be_kept());
        let policy = self.planner.policy();
        let sandbox = match running.iter().position(|sandbox| *sandbox.policy == policy) {
            Some(index) => running.remove(index),
            None => Arc::new(self.set_up()?),
        };
        if running.len() == MAX_KEEPERS {
            running.remove(0);
        }
        running.push(sandbox.clone());
        *self.policy.lock() = Some(sandbox.policy.clone());
        *self.current.lock() = Some(sandbox.clone());
        Ok(sandbox)
    }

    fn set_up(&self) -> io::Result<Sandbox> {
        let env = self.planner.prepare()?;
        // The policy depends on the folders that have just been made.
        let policy = self.planner.policy();
        let Started { keeper, stamp, is_an_island } = self.means.start(&policy)?;
        Ok(Sandbox { policy: Arc::new(policy), stamp: Some(stamp), env, is_an_island, keeper })
    }
}

impl Drop for Confinement {
    fn drop(&mut self) {
        if self.current.get_mut().take().is_some()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let sandboxes = self.sandboxes.clone();
            runtime.spawn_blocking(move || sandboxes.end_unused());
        }
    }
}

impl Sandboxes {
    /// A sandbox is only handed out under this lock, so none that ends here is about to get a command.
    fn end_unused(&self) {
        let mut running = self.running.lock();
        running.retain(|sandbox| Arc::strong_count(sandbox) > 1 || sandbox.has_processes());
    }
}

impl Sandbox {
    fn is_usable(&self) -> bool {
        self.keeper.is_alive() && self.stamp.as_ref().is_some_and(Stamp::holds)
    }

    /// A server that runs on its own loopback could not be reached from a new sandbox.
    fn must_be_kept(&self) -> bool {
        self.is_an_island && self.has_processes()
    }

    /// Beside its keeper, whose id is that of the process session.
    fn has_processes(&self) -> bool {
        let keeper = self.keeper.session;
        let is_inside = |process: Process| {
            process.id != keeper && (process.session == keeper || process.parent == keeper)
        };
        self.keeper.is_alive() && Process::all().any(is_inside)
    }
}
