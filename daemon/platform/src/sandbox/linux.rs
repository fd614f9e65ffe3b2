//! A sandbox on Linux. It is made of as many of three layers as the machine has: bubblewrap's mounts,
//! Landlock, and a supervisor.

use std::{
    fs::File,
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::{Arc, LazyLock},
};

use rustix::{
    process::{self, DumpableBehavior},
    thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs},
};

pub(super) use super::messages::Setup;
use super::{
    Policy, Started, bubblewrap, landlock,
    link::{KEEPER_ARGUMENT, Keeper},
    messages::Witness,
    supervisor::{self, UMASK},
    terminals::TerminalOpener,
};
use crate::program::own_path;

/// The keeper's program is its own standard output, which lasts through bubblewrap and an upgrade.
const KEEPER: &str = "/proc/self/fd/1";
/// What root needs to work in a project that another user owns, and to serve on a low port.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::NET_BIND_SERVICE);

static HAS_LANDLOCK: LazyLock<bool> = LazyLock::new(landlock::is_available);
static HAS_SUPERVISOR: LazyLock<bool> = LazyLock::new(supervisor::is_available);

/// What sandboxes are made with.
pub(super) struct Means {
    /// Where to look for bubblewrap.
    search_path: String,
}

impl Means {
    pub fn new(search_path: String) -> Self {
        Self { search_path }
    }

    pub fn obstacle(&self, policy: impl FnOnce() -> Arc<Policy>) -> Option<String> {
        if *HAS_LANDLOCK {
            return None;
        }
        let why = self.bubblewrap(&policy()).err()?;
        Some(format!(
            "Landlock is missing or blocked (it needs Linux 5.19), and bubblewrap cannot be used ({why})"
        ))
    }

    pub fn shortfall(&self, policy: impl FnOnce() -> Arc<Policy>) -> Option<String> {
        if *HAS_SUPERVISOR {
            return None;
        }
        let open = match self.bubblewrap(&policy()) {
            Ok(_) => "add configuration to the project, and use sockets that it does not know",
            Err(_) => {
                "change git's hooks and the project's configuration, and on most kernels use any socket"
            }
        };
        Some(format!(
            "the sandbox has no supervisor, which needs Linux 5.19 and no other supervisor around it. \
             Commands can {open}, and `deny` rules hold only for what a call names"
        ))
    }

    pub fn describe(&self, policy: &Policy) -> String {
        let bubblewrap = self.bubblewrap(policy);
        let layers = [
            (bubblewrap.is_ok(), "bubblewrap"),
            (*HAS_LANDLOCK, "Landlock"),
            (*HAS_SUPERVISOR, "a supervisor"),
        ];
        let names: Vec<_> = layers.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect();
        let unused = bubblewrap.err().map(|why| format!("; bubblewrap is not used ({why})"));
        format!("{}{}", names.join(", "), unused.unwrap_or_default())
    }

    pub fn start(&self, policy: &Policy) -> io::Result<Started> {
        let stamp = policy.stamp(*HAS_LANDLOCK && *HAS_SUPERVISOR);
        let bubblewrap = bubblewrap::find(&self.search_path, policy);
        let mut setup = Setup {
            policy: policy.clone(),
            has_namespaces: bubblewrap.is_some(),
            uses_landlock: *HAS_LANDLOCK,
            is_supervised: *HAS_SUPERVISOR,
        };
        if bubblewrap.is_none() && !setup.uses_landlock {
            return Err(io::Error::other("bubblewrap is gone; install it again"));
        }
        let keeper = match start_keeper(&setup, bubblewrap.as_deref()) {
            // Many kernels have the program, and refuse it its namespaces.
            Err(_) if setup.has_namespaces && setup.uses_landlock => {
                setup.has_namespaces = false;
                start_keeper(&setup, None)?
            }
            started => started?,
        };
        let is_an_island = setup.has_namespaces
            && !policy.has_network
            && setup.uses_landlock
            && setup.is_supervised;
        Ok(Started { keeper, stamp, is_an_island })
    }

    /// The program, or why it cannot be used. It may run it, to try it.
    fn bubblewrap(&self, policy: &Policy) -> Result<PathBuf, String> {
        let program = bubblewrap::find(&self.search_path, policy).ok_or("it is not installed")?;
        bubblewrap::probe(&program).map(|()| program)
    }
}

/// In the keeper. It adopts whatever its commands leave running, as the supervisor may read the
/// memory only of its descendants.
pub(super) fn confine(setup: Setup, witness: Witness) -> io::Result<TerminalOpener> {
    let Setup { policy, has_namespaces, uses_landlock, is_supervised } = setup;
    rustix::thread::set_name(c"agentd-sandbox")?;
    process::set_child_subreaper(Some(process::getpid()))?;
    let mut sets = capabilities(None)?;
    sets.permitted &= KEPT_CAPABILITIES;
    sets.effective = sets.permitted;
    sets.inheritable = CapabilitySet::empty();
    set_capabilities(None, sets)?;
    set_no_new_privs(true)?;
    // This thread is as confined as the commands, which could else reach the supervisor through it.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    if uses_landlock {
        landlock::confine(&policy).map_err(io::Error::other)?;
    }
    let terminals = TerminalOpener::start()?;
    let closes_network = !policy.has_network && !has_namespaces;
    if !is_supervised {
        return supervisor::filter_only(closes_network).map(|()| terminals);
    }
    let Witness { report, made } = witness;
    let terms = supervisor::Terms { policy: policy.clone(), has_namespaces, uses_landlock, made };
    supervisor::start(terms, report, || {
        if uses_landlock {
            landlock::leave_to_supervisor(&policy).map_err(io::Error::other)?;
        }
        Ok(())
    })?;
    Ok(terminals)
}

/// In the keeper.
pub(super) fn spawn(command: &mut Command) -> io::Result<Child> {
    let _usual_mask = UMASK.lock();
    command.spawn()
}

fn start_keeper(setup: &Setup, bubblewrap: Option<&Path>) -> io::Result<Keeper> {
    let mut command;
    if let Some(program) = bubblewrap {
        command = bubblewrap::command(program, setup)?;
        // Out of reach of a Ctrl-C. The keeper itself leaves our session.
        command.args([KEEPER, KEEPER_ARGUMENT]).process_group(0);
    } else {
        command = Command::new(own_path()?);
        command.arg0("agentd").arg(KEEPER_ARGUMENT);
    }
    command.stdout(File::open(own_path()?)?);
    Keeper::start(setup, command)
}
