//! The user's own shell commands.

use std::{path::PathBuf, time::Duration};

use agentd_agent::Host;
use agentd_harness::{
    Masking,
    ledger::{Intent, Running, StepRecord, claim_of_a_check},
};
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_session::Log;
use agentd_workspace::Claim;

use super::worktrees;
use crate::{agent::Guards, scope::SessionScope, session::Session};

/// Keeps a command in the list that frontends show, until it is dropped.
struct Announced<'a> {
    session: &'a Session,
    command: String,
}

pub async fn run(session: &Session, params: ShellParams) -> Result<ShellRan, Error> {
    let ShellParams { command, hidden, confined, timeout_ms, .. } = params;
    if command.trim().is_empty() {
        return Err(Error::new(ErrorKind::InvalidParams, "the command is empty"));
    }
    let cancel = session.resources.shells.lock().clone();
    let _lock = worktrees::enter(session).await?;
    worktrees::set_up_once(session).await?;
    let scope = session.scope().await?;
    let log = session.handle.log().await?;
    let opening = scope.clone();
    let line = command.clone();
    let (workspace, masking) = blocking(move || {
        let masking = opening.checked_masking(None)?;
        masking.learn(&[&line]);
        let mut workspace = if confined {
            let readable = scratch_folders(&opening);
            Guards::new(&opening, &mut opening.config(), masking.clone(), readable)?.for_checks()
        } else {
            opening.workspace(&opening.plain_config().usable()?.settings)?
        };
        workspace.secrets = masking.secrets.clone();
        Ok((workspace, masking))
    })
    .await?;
    let recording = start_recording(scope, masking.clone(), log, &command, confined).await;
    // A confined command is a program's, and no person waits for it.
    let _announced =
        if confined { None } else { Some(Announced::new(session, &command, &masking)) };
    let show = |mut text| {
        masking.secrets.mask_piece(&mut text);
        session.handle.emit(Event::ToolOutput { call_id: SHELL_CALL.into(), text });
    };
    let limit = timeout_ms.map(|ms| Duration::from_millis(ms.into()));
    let ran = workspace.user_command(command, limit, &cancel, &show).await;
    if let Some(recording) = recording
        && let Ok((_, Some(step))) = recording.finish(None).await
    {
        session.handle.append(vec![step]).await?;
    }
    let mut execution = ran.map_err(|problem| Error::new(ErrorKind::Failed, problem))?;
    execution.exclude_from_context = hidden.then_some(true);
    masking.mask_execution(&mut execution).await;
    let held =
        session.handle.append_or_hold(Message::BashExecution(execution.clone()).into()).await?;
    Ok(ShellRan { execution, held })
}

impl<'a> Announced<'a> {
    fn new(session: &'a Session, command: &str, masking: &Masking) -> Self {
        let mut command = command.to_owned();
        masking.secrets.mask(&mut command);
        let mut commands = session.resources.shell_commands.lock();
        commands.push(command.clone());
        session.handle.emit(Event::Shell { commands: commands.clone() });
        Self { session, command }
    }
}

impl Drop for Announced<'_> {
    fn drop(&mut self) {
        let mut commands = self.session.resources.shell_commands.lock();
        if let Some(at) = commands.iter().position(|command| *command == self.command) {
            commands.remove(at);
        }
        self.session.handle.emit(Event::Shell { commands: commands.clone() });
    }
}

/// Through these, jobs hand files to git.
fn scratch_folders(scope: &SessionScope) -> Vec<PathBuf> {
    let jobs = scope.services.homes.ours.join("jobs").read_dir().into_iter().flatten().flatten();
    jobs.map(|job| job.path().join("scratch")).filter(|folder| folder.is_dir()).collect()
}

/// The user's own command is recorded so that no agent's command is taken to have done its work.
/// A confined one is a check of the session's work, and what it tidies there is the session's.
async fn start_recording(
    scope: SessionScope,
    masking: Masking,
    log: Log,
    command: &str,
    is_check: bool,
) -> Option<Running> {
    let prepare = move || {
        let Guards { ledger, gate, .. } =
            Guards::new(&scope, &mut scope.config(), masking, Vec::new())?;
        let mut intent = Intent { claim: Claim::All, ..Intent::default() };
        if is_check && ledger.is_kept() {
            let changes = scope.history(&log)?.in_effect()?.changes;
            intent.session_id = scope.id().into();
            intent.record = Some(StepRecord::default());
            let root = &ledger.project().root;
            intent.claim = claim_of_a_check(changes.iter().map(|change| root.join(&change.path)));
        }
        Ok((ledger, gate, intent))
    };
    let (ledger, gate, mut intent) = blocking(prepare).await.ok()?;
    let footprint = gate.footprint(command).await;
    if footprint.is_complete {
        intent.claim = Claim::None;
    }
    intent.targets = footprint.targets;
    if !ledger.is_kept() || intent.claim == Claim::None && intent.targets.is_empty() {
        return None;
    }
    Running::start(ledger, intent).await.ok()
}
