//! Confines commands to a [`Policy`]. This is the Linux-specific part.
//!
//! A sandbox is set up once, around a keeper process that then starts each command. It is made of
//! as many of three layers as the machine has: bubblewrap's mounts, Landlock, and a supervisor.

mod bubblewrap;
mod creations;
mod descriptors;
mod keeper;
mod landlock;
mod link;
mod messages;
mod policy;
mod restarts;
mod supervisor;
mod terminals;

use std::{
    io,
    os::fd::BorrowedFd,
    path::PathBuf,
    process::Command,
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;

pub use self::{
    creations::Creations,
    keeper::keep_sandbox,
    messages::Refusal,
    policy::{Access, Policy},
    restarts::CarriedSandboxes,
};
use self::{link::Keeper, messages::Setup, policy::Stamp};
pub(crate) use self::{
    link::{CarriedConfined, Confined},
    terminals::receive_terminal,
};
use crate::orphans::Process;

/// A session has one for working, and one for modes that only read.
const MAX_KEEPERS: usize = 2;

static HAS_LANDLOCK: LazyLock<bool> = LazyLock::new(landlock::is_available);
static HAS_SUPERVISOR: LazyLock<bool> = LazyLock::new(supervisor::is_available);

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
    /// Where to look for bubblewrap.
    search_path: String,
    policy: Mutex<Option<Arc<Policy>>>,
    current: Mutex<Option<Arc<Sandbox>>>,
}

/// What a sandbox is made of on this machine.
pub struct Layers {
    /// The program, or why it cannot be used.
    pub bubblewrap: Result<PathBuf, String>,
    pub has_landlock: bool,
    pub has_supervisor: bool,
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

impl Confinement {
    pub fn new(planner: Box<dyn Planner>, sandboxes: Arc<Sandboxes>, search_path: String) -> Self {
        Self {
            planner,
            sandboxes,
            search_path,
            policy: Mutex::default(),
            current: Mutex::default(),
        }
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.policy.lock().get_or_insert_with(|| Arc::new(self.planner.policy())).clone()
    }

    /// It may run bubblewrap, to try it.
    pub fn layers(&self) -> Layers {
        let found = bubblewrap::find(&self.search_path, &self.policy());
        let found = found.ok_or_else(|| "it is not installed".to_owned());
        Layers {
            bubblewrap: found.and_then(|program| bubblewrap::probe(&program).map(|()| program)),
            has_landlock: *HAS_LANDLOCK,
            has_supervisor: *HAS_SUPERVISOR,
        }
    }

    /// Why no sandbox can be set up, if none can.
    pub fn obstacle(&self) -> Option<String> {
        if *HAS_LANDLOCK {
            return None;
        }
        let why = self.layers().bubblewrap.err()?;
        Some(format!(
            "Landlock is missing or blocked (it needs Linux 5.19), and bubblewrap cannot be used ({why})"
        ))
    }

    /// Whether the sandbox has to go without its supervisor.
    pub fn is_unsupervised(&self) -> bool {
        !*HAS_SUPERVISOR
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
        let socket = sandbox.keeper.open(output)?;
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
        let stamp = policy.stamp(*HAS_LANDLOCK && *HAS_SUPERVISOR);
        let bubblewrap = bubblewrap::find(&self.search_path, &policy);
        let mut setup = Setup {
            policy,
            has_namespaces: bubblewrap.is_some(),
            uses_landlock: *HAS_LANDLOCK,
            is_supervised: *HAS_SUPERVISOR,
        };
        if bubblewrap.is_none() && !setup.uses_landlock {
            return Err(io::Error::other("bubblewrap is gone; install it again"));
        }
        let keeper = match Keeper::start(&setup, bubblewrap.as_deref()) {
            // Many kernels have the program, and refuse it its namespaces.
            Err(_) if setup.has_namespaces && setup.uses_landlock => {
                setup.has_namespaces = false;
                Keeper::start(&setup, None)?
            }
            started => started?,
        };
        let is_an_island = setup.has_namespaces
            && !setup.policy.has_network
            && setup.uses_landlock
            && setup.is_supervised;
        Ok(Sandbox {
            policy: Arc::new(setup.policy),
            stamp: Some(stamp),
            env,
            is_an_island,
            keeper,
        })
    }
}

impl Sandbox {
    fn is_usable(&self) -> bool {
        self.keeper.is_alive() && self.stamp.as_ref().is_some_and(Stamp::holds)
    }

    /// A server that runs on its own loopback could not be reached from a new sandbox.
    fn must_be_kept(&self) -> bool {
        let sessions = [self.keeper.session].into();
        self.is_an_island && self.keeper.is_alive() && Process::all_in(&sessions).nth(1).is_some()
    }
}
