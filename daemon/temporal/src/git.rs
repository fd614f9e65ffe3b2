//! Running `git` for the worker itself, with the worker's credentials and none of a project's hooks.

use std::{ffi::OsStr, path::PathBuf, process::Stdio, time::Duration};

use agentd_protocol::text::clip;
use anyhow::{Context, Result, anyhow, ensure};
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_ERROR_BYTES: usize = 1000;
const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.ext.allow=never",
];

/// A repository's folder.
pub struct Git(pub PathBuf);

impl Git {
    /// Returns its output, trimmed.
    pub async fn run(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.pipe(arguments, &[]).await?).trim().into())
    }

    pub async fn pipe(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        let mut command = Command::new("git");
        command
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .args(arguments)
            .current_dir(&self.0);
        // A damaged `.git` must not make it work on a repository further up.
        command.env("GIT_CEILING_DIRECTORIES", self.0.parent().unwrap_or(&self.0));
        command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_LFS_SKIP_SMUDGE", "1"), ("LC_ALL", "C")]);
        // In a group of its own, a Ctrl-C that stops the worker does not cut the last push short.
        command.process_group(0).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot run git; install it on this worker")?;
        let stdin = child.stdin.take();
        let feed = async move { stdin?.write_all(input).await.ok() };
        let ran = timeout(TIMEOUT, async { tokio::join!(feed, child.wait_with_output()).1 }).await;
        let output =
            ran.map_err(|_| anyhow!("git took over {} minutes", TIMEOUT.as_secs() / 60))??;
        ensure!(output.status.success(), "{}", error_line(&output.stderr));
        Ok(output.stdout)
    }

    /// The commit that a name stands for, if any.
    pub async fn find(&self, name: &str) -> Option<String> {
        self.run(&["rev-parse", "--quiet", "--verify", name]).await.ok()
    }
}

/// Git's error on one line. A URL that the worker's configuration has rewritten may have a token in it.
fn error_line(stderr: &[u8]) -> String {
    let masked = |word: &str| match word.split_once("://").zip(word.rsplit_once('@')) {
        Some(((scheme, _), (_, host))) => format!("{scheme}://{host}"),
        None => word.into(),
    };
    let text = String::from_utf8_lossy(stderr);
    let lines = text.lines().filter(|line| !line.starts_with("hint:"));
    let words: Vec<_> = lines.flat_map(str::split_whitespace).map(masked).collect();
    clip(&words.join(" "), MAX_ERROR_BYTES).into()
}
