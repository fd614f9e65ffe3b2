//! What a daemon takes along through a restart: values as JSON, and open files by their numbers.

use std::{
    collections::BTreeMap,
    io,
    os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd},
};

use parking_lot::Mutex;
use rustix::io::{FdFlags, fcntl_setfd};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Error, ErrorKind, Object};

/// Those that are kept for the next process, or that the last one has left.
static OPEN: Mutex<BTreeMap<RawFd, OwnedFd>> = Mutex::new(BTreeMap::new());

/// The states of a run's hooks, each under a name of its own.
#[derive(Default, Serialize, Deserialize)]
pub struct Carried(Object);

/// An open file, socket or pipe. A lock on it lasts through the restart.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Descriptor(RawFd);

impl Carried {
    /// A state that JSON cannot hold becomes the reason why, which [`Self::get`] then refuses.
    pub fn put(&mut self, name: &str, state: &impl Serialize) {
        let state = serde_json::to_value(state).unwrap_or_else(|why| why.to_string().into());
        self.0.insert(name.into(), state);
    }

    /// The default if the last process had no such hook.
    pub fn get<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T, Error> {
        let Some(state) = self.0.get(name) else { return Ok(T::default()) };
        T::deserialize(state).map_err(|error| {
            let problem = format!(
                "the daemon was restarted, and cannot take up the run's {name} ({error}); prompt again to go on"
            );
            Error::new(ErrorKind::Failed, problem)
        })
    }
}

impl Descriptor {
    pub fn keep(file: impl AsFd) -> io::Result<Self> {
        let copy = file.as_fd().try_clone_to_owned()?;
        let number = copy.as_raw_fd();
        OPEN.lock().insert(number, copy);
        Ok(Self(number))
    }

    /// In the next process, once.
    pub fn take(self) -> io::Result<OwnedFd> {
        let taken = OPEN.lock().remove(&self.0);
        taken.ok_or_else(|| io::Error::other("an open file was not handed over"))
    }

    pub fn all_kept() -> Vec<Self> {
        OPEN.lock().keys().copied().map(Self).collect()
    }

    /// Just before `exec`, as any other program that starts from now on gets them too.
    pub fn pass_on() -> io::Result<()> {
        for file in OPEN.lock().values() {
            fcntl_setfd(file, FdFlags::empty())?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// They have to be what [`Self::all_kept`] gave in the process that this one has replaced.
    #[expect(unsafe_code)]
    pub unsafe fn inherit(all: &[Self]) -> io::Result<()> {
        for &Self(number) in all {
            // SAFETY: it has stayed open through `exec`, so nothing in this process owns it.
            let file = unsafe { OwnedFd::from_raw_fd(number) };
            fcntl_setfd(&file, FdFlags::CLOEXEC)?;
            OPEN.lock().insert(number, file);
        }
        Ok(())
    }

    /// Closes those from the last restart that nothing has taken, so that they are not passed on again.
    pub fn close_the_rest() {
        OPEN.lock().clear();
    }
}
