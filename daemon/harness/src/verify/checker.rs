//! What the checks of a session are made of, and how one of their commands is run.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use agentd_agent::{ActiveTools, Hook, Output, Run, Stop, Tool, admit, perform};
use agentd_checks::{Plan, Planned, Work, changed_tests};
use agentd_platform::blocking;
use agentd_protocol::{ChangedTest, Check, Content, Object, ToolCall, text::shell_quoted};
use agentd_tools::Workspace;
use agentd_workspace::Ledger;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{gate::CHECK_CALL_ID, ledger::ChangedFiles, permissions::Places};

const USUAL_TIMEOUT: Duration = Duration::from_secs(600);

/// `verify.json`: the check that a run has to pass once it has changed files.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct VerifyFile {
    /// It runs in the folder that holds `.agentd`. Without it, the checks are detected.
    pub command: Option<String>,
    /// For each check, 600000 unless given. A check that takes longer has failed.
    pub timeout_ms: Option<std::num::NonZeroU32>,
    /// With `false`, no check runs but by `/verify`.
    pub enabled: Option<bool>,
}

/// What `verify.json` said when a run began. It is kept through a restart of the daemon.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FixedCheck {
    pub file: VerifyFile,
    pub folder: PathBuf,
    pub is_untrusted: bool,
}

impl FixedCheck {
    /// Its name among the states of a run's hooks.
    pub const NAME: &str = "check";
}

/// It holds for a whole run, so the model cannot change what `verify.json` says.
#[derive(Clone)]
pub struct Checker {
    pub file: VerifyFile,
    /// The folder that the file's command runs in.
    pub folder: PathBuf,
    /// Whether the project has a `verify.json` that may not be loaded.
    pub is_untrusted: bool,
    pub places: Places,
    pub ledger: Arc<Ledger>,
    pub changed: Arc<ChangedFiles>,
    pub workspace: Arc<Workspace>,
    /// The same for commands on a copy of the project.
    pub copying: Arc<Workspace>,
    /// Without `bash` among them, the session may run no command that was only detected.
    pub tools: ActiveTools,
    /// What a detected command has to pass, as any call of the model's does.
    pub gate: Arc<dyn Hook>,
    /// What sees the user's own check run, and its output.
    pub filters: Vec<Arc<dyn Hook>>,
    /// The same for a detected command, with the hooks that stop it if the user restricts the session
    /// while it waits.
    pub guarded_filters: Vec<Arc<dyn Hook>>,
    /// The same for a command that only concerns a copy of the project.
    pub masking: Arc<dyn Hook>,
}

impl Checker {
    /// The same with the user's own command as the check. It runs in the session's folder.
    pub fn with_command(&self, command: String, timeout_ms: Option<std::num::NonZeroU32>) -> Self {
        let timeout_ms = timeout_ms.or(self.file.timeout_ms);
        let file = VerifyFile { command: Some(command), timeout_ms, ..self.file.clone() };
        Self { file, folder: self.places.cwd.clone(), is_untrusted: false, ..self.clone() }
    }

    /// The command of each check of the session's folder. It reads files.
    pub fn commands(&self) -> Vec<String> {
        let plan = self.plan(&Work::none(self.ledger.clone()));
        plan.checks.iter().map(|planned| self.command(planned)).collect()
    }

    /// Those as one line, if there are any.
    pub fn as_one(&self) -> Option<Check> {
        let plan = self.plan(&Work::none(self.ledger.clone()));
        let spelt_out =
            |planned: &Planned| self.in_folder(&planned.check.folder, &planned.spelt_out);
        let spelt_out = one_line(&Vec::from_iter(plan.checks.iter().map(spelt_out)));
        let command = one_line(&Vec::from_iter(plan.checks.iter().map(|it| self.command(it))))?;
        Some(Check {
            spelt_out: spelt_out.filter(|line| *line != command),
            command,
            detected: self.configured().is_none(),
            timeout_ms: self.file.timeout_ms.map(Into::into),
        })
    }

    /// For a run whose work is not checked.
    pub async fn tests_changed_by_run(self: &Arc<Self>) -> Vec<ChangedTest> {
        let changes = self.changed.all();
        if changes.is_empty() {
            return Vec::new();
        }
        let checker = self.clone();
        let work = move || Ok(Work::of(checker.ledger.clone(), changes, &checker.places.ours));
        let Ok(work) = blocking(work).await else { return Vec::new() };
        self.changed_tests(Arc::new(work)).await
    }

    pub(super) async fn changed_tests(self: &Arc<Self>, work: Arc<Work>) -> Vec<ChangedTest> {
        let checker = self.clone();
        blocking(move || Ok(changed_tests::find(&work, &checker.plan(&work))))
            .await
            .unwrap_or_default()
    }

    pub(super) fn plan(&self, work: &Work) -> Plan {
        match self.configured() {
            Some(line) => Plan::configured(line, &self.folder, work),
            None => Plan::detected(work, &self.places.cwd, &self.workspace.env),
        }
    }

    pub(super) fn configured(&self) -> Option<&str> {
        self.file.command.as_deref().filter(|command| !command.trim().is_empty())
    }

    pub(super) fn timeout(&self) -> Duration {
        self.file.timeout_ms.map_or(USUAL_TIMEOUT, |ms| Duration::from_millis(ms.get().into()))
    }

    /// For the session's folder.
    pub(super) fn command(&self, planned: &Planned) -> String {
        self.in_folder(&planned.check.folder, &planned.line)
    }

    fn in_folder(&self, folder: &Path, line: &str) -> String {
        let way = way(&self.places.cwd, folder);
        if way.as_os_str().is_empty() {
            return line.into();
        }
        let way = shell_quoted(&format!("./{}", way.display()));
        // The user's own line may be several.
        let then = if self.configured().is_some() { "|| exit;" } else { "&&" };
        format!("cd {way} {then} {line}")
    }

    /// The call that runs a check. The inner error says why it may not run.
    pub(super) async fn admit(
        &self,
        run: &Run,
        command: &str,
    ) -> Result<Result<ToolCall, String>, Stop> {
        let shell = agentd_tools::shell(&self.workspace);
        let mut call = call_of(&*shell, command, self.timeout());
        if self.configured().is_some() {
            return Ok(Ok(call));
        }
        if !self.tools.has("bash") {
            return Ok(Err("the session has no `bash` tool".into()));
        }
        let admission = admit(run, std::slice::from_ref(&self.gate), &*shell, &mut call);
        Ok(run.unless_aborted(admission).await?.map(|()| call))
    }

    /// `announce` is called once it may run. The inner error says why it may not.
    pub(super) async fn run_check(
        &self,
        run: &Run,
        command: &str,
        announce: impl FnOnce(),
    ) -> Result<Result<Output, String>, Stop> {
        let shell = agentd_tools::shell(&self.workspace);
        let call = match self.admit(run, command).await? {
            Ok(call) => call,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let filters =
            if self.configured().is_some() { &self.filters } else { &self.guarded_filters };
        announce();
        let mut output = perform(run, filters, &*shell, &call).await;
        if let Ok(output) = &mut output {
            run.host.append(std::mem::take(&mut output.entries)).await?;
        }
        run.unless_aborted(async { output }).await
    }

    /// For what follows a check that was allowed. `None` if the session may run no more.
    pub(super) async fn run_on_copy(
        &self,
        run: &Run,
        command: &str,
        timeout: Duration,
    ) -> Result<Option<Output>, Stop> {
        if self.configured().is_none() && !self.tools.has("bash") {
            return Ok(None);
        }
        let shell = agentd_tools::shell(&self.copying);
        let call = call_of(&*shell, command, timeout);
        let output = perform(run, std::slice::from_ref(&self.masking), &*shell, &call).await;
        run.unless_aborted(async { output.ok() }).await
    }
}

/// A line that runs the commands in turn, each from the same folder.
pub(super) fn one_line(commands: &[String]) -> Option<String> {
    let apart = |command: &String| {
        let changes_shell = command.starts_with("cd ") || command.starts_with("export ");
        if changes_shell { format!("({command})") } else { command.clone() }
    };
    match commands {
        [] | [_] => commands.first().cloned(),
        _ => Some(commands.iter().map(apart).collect::<Vec<_>>().join(" && ")),
    }
}

pub(super) fn text_of(output: &Output) -> String {
    Content::Blocks(output.content.clone()).text().trim().into()
}

fn call_of(shell: &dyn Tool, command: &str, timeout: Duration) -> ToolCall {
    let arguments =
        [("command".into(), command.into()), ("timeout".into(), timeout.as_secs_f64().into())];
    ToolCall {
        id: CHECK_CALL_ID.into(),
        name: shell.name().into(),
        arguments: Object::from_iter(arguments),
        ..ToolCall::default()
    }
}

fn way(from: &Path, to: &Path) -> PathBuf {
    let shared = from.iter().zip(to).take_while(|(one, other)| one == other).count();
    from.iter().skip(shared).map(|_| "..".as_ref()).chain(to.iter().skip(shared)).collect()
}
