//! Confines a command with Landlock. This is the Linux-specific part.
//!
//! Landlock binds the thread that asks for it and all that this thread starts. So each command is
//! started from a thread of its own, and the daemon itself is never confined.

use std::{io, os::unix::fs::MetadataExt, path::PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};

/// Writing to these changes nothing that lasts.
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];

#[derive(Clone)]
pub struct Confinement {
    /// Beside the temporary folder. The project comes first.
    pub writable: Vec<PathBuf>,
    /// The command's `TMPDIR`. It is made if need be.
    pub temp: PathBuf,
    pub has_tcp: bool,
}

impl Confinement {
    /// Why this kernel cannot enforce it, if it cannot.
    pub fn obstacle(&self) -> Option<String> {
        let release = if self.has_tcp { "6.2" } else { "6.7" };
        let explain = |_| {
            format!(
                "it needs Linux {release} or later, with Landlock switched on and not blocked by a container"
            )
        };
        self.ruleset().err().map(explain)
    }

    /// For the model, which would otherwise try to mend permissions that are not the cause.
    pub fn explanation(&self) -> String {
        let places: String =
            self.writable.iter().map(|place| format!("{} and ", place.display())).collect();
        let network = if self.has_tcp { "" } else { ", and has no TCP" };
        format!(
            "[The command ran in a sandbox: it can write only in {places}$TMPDIR{network}. Only the user can add to that, in sandbox.writable.]\n"
        )
    }

    /// Runs `start` where all that it starts is confined.
    pub fn around<T: Send>(&self, start: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        self.make_temp()?;
        // A rule can be given only for what exists.
        for place in self.writable.iter().skip(1) {
            let _ = std::fs::create_dir_all(place);
        }
        let runtime = tokio::runtime::Handle::current();
        let confined = || {
            let _runtime = runtime.enter();
            self.enforce().map_err(|error| {
                io::Error::other(format!("the sandbox cannot be enforced: {error}"))
            })?;
            start()
        };
        std::thread::scope(|scope| scope.spawn(confined).join())
            .map_err(|_| io::Error::other("the sandbox hit a bug"))?
    }

    fn enforce(&self) -> Result<(), RulesetError> {
        let writes = AccessFs::from_write(ABI::V3) | AccessFs::ResolveUnix;
        let devices = DEVICES.map(PathBuf::from);
        let places = self.writable.iter().chain([&self.temp]).chain(&devices);
        self.ruleset()?.add_rules(path_beneath_rules(places, writes))?.restrict_self().map(drop)
    }

    /// Before the third version, any file could still be truncated. Newer kernels also close the
    /// sockets outside, through which a command could ask a service to write for it.
    fn ruleset(&self) -> Result<RulesetCreated, RulesetError> {
        let mut ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(ABI::V3))?;
        if !self.has_tcp {
            ruleset = ruleset.handle_access(AccessNet::from_all(ABI::V4))?;
        }
        ruleset
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::ResolveUnix)?
            .scope(Scope::AbstractUnixSocket)?
            .create()
    }

    /// Its name is known in advance, so someone else may have put something there.
    fn make_temp(&self) -> io::Result<()> {
        agentd_protocol::disk::create_private_folder(&self.temp)?;
        let found = self.temp.symlink_metadata()?;
        if found.is_dir() && found.uid() == rustix::process::geteuid().as_raw() {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "{} is not a folder of yours; set TMPDIR",
            self.temp.display()
        )))
    }
}
