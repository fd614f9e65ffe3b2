//! Runs git on a store of our own, blind to the user's configuration, repository and environment.

use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
    process::{Child, ChildStdin, Command, Stdio},
};

pub(super) struct Git {
    pub directory: PathBuf,
    /// The `PATH` to find the program on.
    pub path: Option<String>,
}

impl Git {
    pub fn spawn(&self, arguments: &[&str]) -> io::Result<Child> {
        let mut command = Command::new("git");
        command.env_clear().envs(self.path.iter().map(|path| ("PATH", path)));
        command.env("GIT_DIR", &self.directory).env("GIT_CONFIG_NOSYSTEM", "1").current_dir("/");
        // A restore overwrites files as soon as they are saved here, so the saving must be durable.
        for setting in [
            "core.fsync=all",
            "core.compression=1",
            "core.quotePath=false",
            "fastimport.unpackLimit=0",
        ] {
            command.args(["-c", setting]);
        }
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot run git ({error}); install it")))
    }

    pub fn run(&self, arguments: &[&str]) -> io::Result<Vec<u8>> {
        self.feed(arguments, |_| Ok(()))
    }

    /// For commands that say little until their input has ended.
    pub fn feed(
        &self,
        arguments: &[&str],
        write: impl FnOnce(&mut BufWriter<ChildStdin>) -> io::Result<()>,
    ) -> io::Result<Vec<u8>> {
        let mut child = self.spawn(arguments)?;
        let written = child
            .stdin
            .take()
            .map(BufWriter::new)
            .map_or(Ok(()), |mut input| write(&mut input).and_then(|()| input.flush()));
        let output = child.wait_with_output()?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(io::Error::other(format!(
                "git {}: {}",
                arguments[0],
                said.lines().next().unwrap_or("failed")
            )));
        }
        written.map(|()| output.stdout)
    }
}
