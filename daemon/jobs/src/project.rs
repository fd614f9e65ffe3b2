//! Checks and git, in the job's folder.
//!
//! They run through a session, and so in its sandbox: the model may have written the tests, and
//! git's hooks.

use std::path::Path;

use agentd_client::Client;
use agentd_protocol::{
    method::{SessionCreate, SessionShell, VerifyShow},
    text::{clip, shell_quoted},
    *,
};

use crate::{file::notes_beside, headline, tasks::check_of};

const TIMEOUT_MS: u32 = 600_000;
pub(crate) const MAX_SHOWN_BYTES: usize = 6000;
const NOT_FOUND: i32 = 127;

/// Goes ahead of a job's git commands. It overrides the settings that hide a change, or that add to
/// what git prints. They reach submodules too, which flags do not.
const PLAIN_GIT: &str = "git() { command git \
    -c core.fsmonitor=false -c core.untrackedCache=false -c core.ignoreStat=false \
    -c status.showUntrackedFiles=normal -c diff.ignoreSubmodules=none -c diff.relative=false \
    -c log.showSignature=false -c color.ui=false \"$@\"; }";

/// A session that is never stored, for git.
pub(crate) struct Project {
    client: Client,
    session_id: String,
    /// The job's own files, if they are in the repository. They are no task's work.
    pub own: Vec<String>,
}

pub(crate) enum Checked {
    Passed,
    Failed {
        output: String,
        code: Option<i32>,
    },
    NoCheck,
    /// The check was only detected, and this program of it is not there.
    NotInstalled(String),
}

impl Checked {
    pub fn lacks_program(&self) -> bool {
        matches!(self, Self::NotInstalled(_) | Self::Failed { code: Some(NOT_FOUND), .. })
    }
}

impl Project {
    pub async fn open(
        client: Client,
        cwd: &Path,
        file: &Path,
        options: SessionOptions,
    ) -> Result<Self, Error> {
        let params =
            CreateParams { cwd: cwd.into(), no_session: true, options, ..CreateParams::default() };
        let session_id = client.call::<SessionCreate>(&params).await?.session_id;
        let own = notes_beside(file)
            .chain([file.into()])
            .filter_map(|path| Some(path.strip_prefix(root(cwd)).ok()?.to_str()?.into()));
        Ok(Self { client, session_id, own: own.collect() })
    }

    pub async fn check(
        self,
        command: Option<Check>,
        timeout_ms: Option<u32>,
    ) -> Result<Checked, Error> {
        let checked = check(&self.client, &self.session_id, command, timeout_ms).await;
        self.client.detach(&self.session_id).await.and(checked)
    }

    pub async fn close(self) -> Result<(), Error> {
        self.client.detach(&self.session_id).await
    }

    /// Runs git commands, which the user's settings cannot mislead.
    pub async fn run(&self, command: &str) -> Result<BashExecution, Error> {
        shell(&self.client, &self.session_id, format!("{PLAIN_GIT}; {command}"), None).await
    }

    /// Commits all that has changed as the task's, if anything has. Doing it twice makes one commit.
    pub async fn commit_all(&self, job: &Job, task: &Task) -> Result<Option<String>, Error> {
        let mut staging = String::from("git add -A :/");
        if !self.own.is_empty() {
            staging.push_str(&format!(" && git reset -q -- {}", self.paths("")));
        }
        let command = format!(
            "{staging} && {{ git diff-index --cached --quiet --ignore-submodules=none HEAD -- || \
             git commit -q --cleanup=whitespace -m {}; }} >&2 && \
             {{ git log -1 --format='%B%ncommit %H' 2>/dev/null || true; }}",
            shell_quoted(&commit_message(job, task))
        );
        let said = self.git(&command).await?;
        let trailer = trailer(job, task);
        let id = said
            .rsplit_once("commit ")
            .filter(|(text, _)| text.lines().any(|line| line == trailer));
        Ok(id.map(|(_, id)| id.into()))
    }

    pub fn paths(&self, magic: &str) -> String {
        let path = |path| shell_quoted(&format!(":({magic}top,literal){path}"));
        self.own.iter().map(path).collect::<Vec<_>>().join(" ")
    }

    /// As [`Self::run`], but a command that fails is an error.
    pub async fn git(&self, command: &str) -> Result<String, Error> {
        let ran = self.run(command).await?;
        match ran.exit_code {
            Some(0) => Ok(shown(&ran)),
            _ => Err(Error::new(ErrorKind::Failed, format!("git failed: {}", shown(&ran)))),
        }
    }
}

pub(crate) fn commit_message(job: &Job, task: &Task) -> String {
    let check = match check_of(job, task) {
        Some(check) if task.checked => format!("Checked with: {}", headline(&check.command)),
        _ => "Not checked.".into(),
    };
    format!("{}\n\n{check}\n\n{}", headline(&task.description), trailer(job, task))
}

pub(crate) fn trailer(job: &Job, task: &Task) -> String {
    format!("Job-Task: {}/{}", job.job_id, task.id)
}

pub(crate) async fn check(
    client: &Client,
    session_id: &str,
    check: Option<Check>,
    timeout_ms: Option<u32>,
) -> Result<Checked, Error> {
    let Some(Check { mut command, detected, spelt_out, .. }) = check else {
        return Ok(Checked::NoCheck);
    };
    // A task may have rewritten a script that the check calls.
    if let Some(as_submitted) = spelt_out {
        let scope = Scope { session: Some(session_id.into()), ..Scope::default() };
        let now = client.call::<VerifyShow>(&scope).await?.check.and_then(|check| check.spelt_out);
        if now.as_ref() != Some(&as_submitted) {
            command = as_submitted;
        }
    }
    let ran = shell(client, session_id, command.clone(), timeout_ms).await?;
    let mut words = command.split([' ', '(', ')']).filter(|word| !word.is_empty());
    let missing = words.find(|word| ran.output.contains(&format!(" {word}: command not found")));
    Ok(match ran.exit_code {
        Some(0) => Checked::Passed,
        // That says nothing about the work, and the user did not ask for this program.
        Some(NOT_FOUND) if detected && let Some(program) = missing => {
            Checked::NotInstalled(program.into())
        }
        code => {
            let end =
                code.map_or("stopped before it ended".into(), |code| format!("exit status {code}"));
            Checked::Failed { output: format!("{}\n[{end}]", shown(&ran)).trim().into(), code }
        }
    })
}

/// The repository that a folder is in, or else the folder.
pub(crate) fn root(cwd: &Path) -> &Path {
    cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(cwd)
}

async fn shell(
    client: &Client,
    session_id: &str,
    command: String,
    timeout_ms: Option<u32>,
) -> Result<BashExecution, Error> {
    let timeout_ms = timeout_ms.or(Some(TIMEOUT_MS));
    let params = ShellParams {
        session_id: session_id.into(),
        command,
        hidden: true,
        confined: true,
        timeout_ms,
    };
    Ok(client.call::<SessionShell>(&params).await?.execution)
}

fn shown(ran: &BashExecution) -> String {
    clip(ran.output.trim_end(), MAX_SHOWN_BYTES).into()
}
