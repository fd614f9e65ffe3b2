//! Gets a session's worktree ready for work: makes it again if it is gone, and runs its set-up.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use agentd_agent::Run;
use agentd_harness::{
    ledger::{Record, StepRecord},
    permissions::is_cache,
};
use agentd_platform::blocking;
use agentd_protocol::{text::clip, *};
use agentd_session::Log;
use agentd_tools::{FixedWarden, Workspace};
use agentd_worktrees::{CommandTerms, OpenWorktree, Toolkit, Worktree};
use serde::{Deserialize, Serialize};

use super::{guards::Guards, provenance::provenance};
use crate::scope::SessionScope;

/// The `callId` of the live output of the set-up command.
const SETUP_CALL: &str = "setup";
const MAX_SHOWN_BYTES: usize = 4000;

/// The session's work up to this entry is on the target branch.
#[derive(Serialize, Deserialize)]
pub struct LandingRecord {
    pub target: String,
    pub commit: String,
}

impl Record for LandingRecord {
    const TYPE: &str = "agentd.landing";
}

impl LandingRecord {
    /// The place of the latest in the session's file, or 0.
    pub fn latest(log: &Log) -> Result<usize, Error> {
        let latest = log.custom_entries(Self::TYPE)?.pop();
        Ok(latest.and_then(|entry| log.number_of(&entry.id)).unwrap_or_default())
    }
}

/// Git gets the sandbox that the session's own commands would have in the same checkout.
pub fn toolkit(scope: &SessionScope) -> Toolkit {
    let places = scope.places();
    let own = scope.clone();
    let terms_in = move |root: &Path| {
        let guards = guards(&own.in_folder(root))?;
        Ok(CommandTerms {
            env: guards.workspace.env.clone(),
            for_files: guards.sandbox().merging.clone(),
            for_hooks: guards.sandbox().committing.clone(),
        })
    };
    let own = scope.clone();
    let provenance =
        move |root: &Path, sessions: &[PathBuf]| provenance(&own.in_folder(root), sessions);
    let own = scope.clone();
    let secrets_in = move |root: &Path| own.in_folder(root).secrets(None);
    Toolkit {
        env: scope.unconfined(scope.given_env()),
        secrets_in: Arc::new(secrets_in),
        provenance: Arc::new(provenance),
        processes: scope.services.processes.clone(),
        input_folder: scope.services.output_folder(),
        terms_in: Arc::new(terms_in),
        is_secret: Arc::new(move |path| places.is_secret(path)),
        is_cache,
    }
}

/// The caller has the worktree's lock. If someone else had deleted the folder, the session's changes
/// are made again, and that is an error once, so that the user knows.
pub async fn open(
    scope: &SessionScope,
    log: &Log,
    worktree: Worktree,
) -> Result<OpenWorktree, Error> {
    let _preparing = worktree.take_for_preparing().await?;
    let mut open = scope.services.homes.worktrees().open(worktree, &toolkit(scope)).await?;
    let was_deleted = open.worktree.was_deleted();
    let saved_at = open.worktree.saved_at();
    let restoring = scope.clone();
    let log = log.clone();
    let restored = blocking(move || {
        // The session's folder may be one that git does not track.
        let _ = std::fs::create_dir_all(restoring.cwd());
        if !was_deleted {
            return Ok(0);
        }
        let Ok(history) = restoring.history(&log) else { return Ok(0) };
        let outcome = history.make_again(&log, last_step_until(&log, saved_at)?)?;
        Ok(outcome.written.len() + outcome.deleted.len())
    })
    .await?;
    if !was_deleted {
        return Ok(open);
    }
    open.worktree.note_restored().await?;
    let problem = format!(
        "the worktree {} had been deleted. It has been made again from its branch, with the session's \
         changes to {restored} more of its files from the ledger; what anyone else had left uncommitted \
         there is gone. Try again to go on",
        open.worktree.folder.display()
    );
    Err(Error::new(ErrorKind::NotFound, problem))
}

/// The set-up command with its time limit, if the worktree has yet to pass it.
pub async fn due_setup(
    scope: &SessionScope,
    worktree: &Worktree,
) -> Result<Option<(String, Duration)>, Error> {
    if worktree.is_set_up() { Ok(None) } else { setup(scope).await }
}

/// Runs the set-up command if it is due. The caller has the worktree's lock.
pub async fn set_up(scope: &SessionScope, open: &mut OpenWorktree, run: &Run) -> Result<(), Error> {
    let _preparing = open.worktree.take_for_preparing().await?;
    open.worktree.reload().await?;
    let Some(setup) = due_setup(scope, &open.worktree).await? else { return Ok(()) };
    let before = open.dirty_files().await?;
    let failure = run_setup(scope, &open.worktree, setup, run).await?;
    open.note_set_up(before, failure.is_none()).await?;
    run.unless_aborted(async {}).await?;
    let Some(failure) = failure else { return Ok(()) };
    let next = "Mend `worktrees.setup`, and the session's next prompt runs it again";
    Err(Error::new(ErrorKind::Failed, format!("{failure}\n{next}")))
}

/// For a landing, as the merged files may need other dependencies. Returns how it has failed.
pub async fn set_up_again(
    scope: &SessionScope,
    open: &mut OpenWorktree,
    run: &Run,
) -> Result<Option<String>, Error> {
    let Some(setup) = setup(scope).await? else { return Ok(None) };
    let before = open.dirty_files().await?;
    let failure = run_setup(scope, &open.worktree, setup, run).await?;
    open.take_back_set_up(before).await?;
    run.unless_aborted(async {}).await?;
    Ok(failure)
}

async fn setup(scope: &SessionScope) -> Result<Option<(String, Duration)>, Error> {
    let scope = scope.clone();
    blocking(move || {
        let config = scope.config();
        let settings = &config.usable()?.settings.worktrees;
        let limit = Duration::from_millis(settings.setup_timeout_ms.into());
        Ok(settings.setup.clone().filter(|line| !line.trim().is_empty()).map(|line| (line, limit)))
    })
    .await
}

/// Returns how it has failed, with its output.
async fn run_setup(
    scope: &SessionScope,
    worktree: &Worktree,
    (command, limit): (String, Duration),
    run: &Run,
) -> Result<Option<String>, Error> {
    let in_root = scope.in_folder(&worktree.folder);
    let guards = blocking(move || {
        let guards = guards(&in_root)?;
        guards.masking.learn(&[]);
        Ok(guards)
    })
    .await?;
    let secrets = &guards.masking.secrets;
    let warden = Arc::new(FixedWarden(guards.sandbox().working.clone()));
    let workspace = Workspace { warden, ..Workspace::clone(&guards.workspace) };
    let mut shown = command.clone();
    secrets.mask(&mut shown);
    run.notice(Level::Info, format!("setting up the worktree: {shown}"));
    let show = |mut text| {
        secrets.mask_piece(&mut text);
        run.host.emit(Event::ToolOutput { call_id: SETUP_CALL.into(), text });
    };
    let ran = workspace.user_command(command, Some(limit), &run.cancel, &show).await;
    let mut ran = ran.map_err(|problem| Error::new(ErrorKind::Failed, problem))?;
    let how = match ran.exit_code {
        Some(0) => return Ok(None),
        Some(code) => format!("ended with exit status {code}"),
        None => format!("took over {limit:?} (worktrees.setupTimeoutMs)"),
    };
    guards.masking.mask_execution(&mut ran).await;
    let output = clip(ran.output.trim(), MAX_SHOWN_BYTES);
    Ok(Some(format!("the worktree's set-up command `{shown}` {how}. It said:\n{output}")))
}

fn guards(scope: &SessionScope) -> Result<Guards, Error> {
    Guards::new(scope, &mut scope.config(), scope.checked_masking(None)?, Vec::new())
}

/// The place in the session's file of its last step up to this time in Unix milliseconds, or 0.
fn last_step_until(log: &Log, time: u64) -> Result<usize, Error> {
    let is_earlier = |entry: &&Entry| {
        entry
            .timestamp
            .parse::<jiff::Timestamp>()
            .is_ok_and(|at| at.as_millisecond() as u64 <= time)
    };
    let steps = log.custom_entries(StepRecord::TYPE)?;
    Ok(steps
        .iter()
        .rfind(is_earlier)
        .and_then(|entry| log.number_of(&entry.id))
        .unwrap_or_default())
}
