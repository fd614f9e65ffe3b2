//! A sandbox on macOS, where the keeper puts itself under a Seatbelt profile.
//!
//! Apple does not document Seatbelt's language, and may change it. So none is claimed until the
//! probe has passed on this machine.

use std::{
    ffi::{CStr, CString, c_char, c_int},
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    ptr,
    sync::{Arc, LazyLock},
};

use serde::{Deserialize, Serialize};

use super::{
    Policy, Started,
    link::{KEEPER_ARGUMENT, Keeper},
    messages::Witness,
    seatbelt::{Profile, TestGround, Trial},
    terminals::TerminalOpener,
};
use crate::{inherited::withhold_descriptors, program::own_path};

static PROBE: LazyLock<io::Result<()>> = LazyLock::new(probe);

// They are in libSystem. `sandbox-exec` does the same, but would show the paths in its arguments.
#[expect(unsafe_code)]
unsafe extern "C" {
    fn sandbox_init_with_parameters(
        profile: *const c_char,
        flags: u64,
        parameters: *const *const c_char,
        error: *mut *mut c_char,
    ) -> c_int;
}

#[derive(Serialize, Deserialize)]
pub(super) struct Setup {
    profile: Profile,
    /// The keeper makes them once it is confined, and fails if one goes the wrong way.
    trials: Vec<Trial>,
}

/// What sandboxes are made with. Seatbelt is part of the system, so nothing is looked for.
pub(super) struct Means;

impl Means {
    pub fn new(_search_path: String) -> Self {
        Self
    }

    pub fn obstacle(&self, _: impl FnOnce() -> Arc<Policy>) -> Option<String> {
        PROBE.as_ref().err().map(|why| format!("Seatbelt did not pass its probe ({why})"))
    }

    pub fn shortfall(&self, _: impl FnOnce() -> Arc<Policy>) -> Option<String> {
        None
    }

    pub fn describe(&self, _: &Policy) -> String {
        "Seatbelt, which has passed its probe".into()
    }

    pub fn start(&self, policy: &Policy) -> io::Result<Started> {
        let stamp = policy.stamp_of_layout();
        Ok(Started { keeper: start_keeper(policy, Vec::new())?, stamp, is_an_island: false })
    }
}

/// In the keeper. Seatbelt tells it nothing of what commands do.
pub(super) fn confine(Setup { profile, trials }: Setup, _: Witness) -> io::Result<TerminalOpener> {
    enter(&profile)?;
    for trial in trials {
        trial.judge().map_err(io::Error::other)?;
    }
    TerminalOpener::start()
}

/// In the keeper.
pub(super) fn spawn(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

fn probe() -> io::Result<()> {
    let ground = TestGround::lay_out()?;
    for has_network in [true, false] {
        start_keeper(&ground.policy(has_network), ground.trials(has_network))?;
    }
    Ok(())
}

fn start_keeper(policy: &Policy, trials: Vec<Trial>) -> io::Result<Keeper> {
    let mut command = Command::new(own_path()?);
    command.arg0("agentd").arg(KEEPER_ARGUMENT).stdout(Stdio::null());
    withhold_descriptors(&mut command);
    Keeper::start(&Setup { profile: Profile::of(policy), trials }, command)
}

/// It binds this process and all that it starts, for good.
#[expect(unsafe_code)]
fn enter(profile: &Profile) -> io::Result<()> {
    let text = CString::new(&*profile.text)?;
    let mut words = Vec::new();
    for (name, value) in &profile.parameters {
        words.extend([CString::new(&**name)?, CString::new(&**value)?]);
    }
    let parameters: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([ptr::null()]).collect();
    let mut error = ptr::null_mut();
    // SAFETY: each string ends in a NUL and outlives the call, and the list ends in a null pointer.
    if unsafe { sandbox_init_with_parameters(text.as_ptr(), 0, parameters.as_ptr(), &mut error) }
        == 0
    {
        return Ok(());
    }
    if error.is_null() {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it has been set to a string. That is not freed, as the keeper now ends.
    let said = unsafe { CStr::from_ptr(error) }.to_string_lossy();
    Err(io::Error::other(format!("the profile was refused: {}", said.trim())))
}
