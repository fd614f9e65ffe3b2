//! The shell that runs a line, and what it is started with.

use std::{
    io,
    path::{Path, PathBuf},
};

use agentd_platform::{ProcessGroup, Terminal};
use tokio::{net::unix::pipe, process::Command};

use crate::{Terms, Workspace};

/// Nobody is there to page, edit or type a password.
pub(crate) const UNATTENDED: [(&str, &str); 9] = [
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("AI_AGENT", "agentd"),
];

/// As an argument, the line would make `pgrep -f NAME` find the shell that runs it. So it comes in
/// this variable, which the shell moves to the one where bash keeps such a line, and does not pass on.
const LINE_VARIABLE: &str = "AGENTD_LINE";
const RUN_LINE: &str =
    r#"BASH_EXECUTION_STRING=$AGENTD_LINE; unset AGENTD_LINE; eval "$BASH_EXECUTION_STRING""#;
/// The shells that understand [`RUN_LINE`]. Any other gets its line as an argument.
const POSIX_SHELLS: [&str; 6] = ["bash", "sh", "dash", "ash", "ksh", "zsh"];

impl Workspace {
    /// With no input.
    pub(crate) async fn spawn(
        &self,
        line: &str,
        terms: &Terms,
    ) -> Result<(ProcessGroup, pipe::Receiver), String> {
        let command = self.command(line, terms);
        let started = match &terms.confinement {
            Some(confinement) => self.processes.spawn_in(confinement, command).await,
            None => self.processes.spawn(command),
        };
        started.map_err(|error| self.cannot_start(&error))
    }

    pub(crate) async fn spawn_on_terminal(
        &self,
        line: &str,
        terms: &Terms,
    ) -> Result<(ProcessGroup, pipe::Receiver, Terminal), String> {
        let command = self.command(line, terms);
        let started = self.processes.spawn_on_terminal(terms.confinement.as_ref(), command).await;
        started.map_err(|error| self.cannot_start(&error))
    }

    fn command(&self, line: &str, terms: &Terms) -> Command {
        let Workspace { cwd, env, shell_prefix, .. } = self;
        let shell = self.shell();
        let mut command = Command::new(&shell);
        command.current_dir(cwd).env_clear().envs(env.iter()).envs(UNATTENDED).env("PWD", cwd);
        let line = shell_prefix.as_ref().map_or(line.into(), |prefix| format!("{prefix}\n{line}"));
        if POSIX_SHELLS.iter().any(|name| shell.ends_with(name)) {
            command.args(["-c", RUN_LINE]).env(LINE_VARIABLE, line);
        } else {
            command.args(["-c", &line]);
        }
        if terms.stills_git {
            let count =
                env.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0u16);
            command.env("GIT_CONFIG_COUNT", count.saturating_add(1).to_string());
            command.env(format!("GIT_CONFIG_KEY_{count}"), "core.fsmonitor");
            command.env(format!("GIT_CONFIG_VALUE_{count}"), "false");
        }
        command
    }

    fn cannot_start(&self, error: &io::Error) -> String {
        if self.cwd.is_dir() {
            format!("Cannot start the shell {}: {error}", self.shell().display())
        } else {
            format!("The working folder {} is gone.", self.cwd.display())
        }
    }

    /// A frontend may send an environment with no `PATH`, so the usual places count too.
    fn shell(&self) -> PathBuf {
        let Workspace { shell, env, .. } = self;
        let folders = env.get("PATH").into_iter().flat_map(|path| path.split(':'));
        let folders =
            folders.chain(["/bin", "/usr/bin"]).map(Path::new).filter(|f| f.is_absolute());
        let found = || folders.map(|folder| folder.join("bash")).find(|bash| bash.is_file());
        shell.as_ref().map(PathBuf::from).or_else(found).unwrap_or("bash".into())
    }
}
