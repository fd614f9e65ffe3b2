//! Moving the active branch, with or without the files, and taking a move or a run back.

use agentd_agent::{Run, interrupted_results};
use agentd_harness::ledger::{
    FileMove, History, MoveRecord, Record, point_of,
    routes::{self, Route},
};
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_runtime::{Change, Proposal};
use agentd_session::{Log, Placed};

use super::{restores::restore, worktrees};
use crate::{agent::models, caller::Caller, scope::SessionScope, session::Session};

struct Plan {
    kind: RestoreKind,
    force: bool,
    destination: Option<String>,
    handed_back: HandedBack,
    /// With the point that they are moved to.
    files: Option<(FileMove, Checkpoint)>,
    /// What to summarise, and the instructions for that.
    summary: Option<(Vec<Placed>, Option<String>)>,
}

pub async fn goto(session: Session, mut params: GotoParams) -> Result<Moved, Error> {
    let as_of = params.as_of.take();
    let plan = move |log: &mut Log, scope: &SessionScope| {
        let mut plan = Plan::to(&params.entry, params.files, params.force, log, scope)?;
        if params.summarize || params.instructions.is_some() {
            plan.summary =
                Some((log.left_behind(plan.destination.as_deref())?, params.instructions));
        }
        Ok(plan)
    };
    let handle = session.handle.clone();
    handle
        .operate(|run| async move {
            ensure_still_at(&run, as_of).await?;
            travel(&session, &run, plan).await
        })
        .await
}

pub async fn undo(session: Session, params: UndoParams) -> Result<Moved, Error> {
    let handle = session.handle.clone();
    handle
        .operate(move |run| async move {
            ensure_still_at(&run, params.as_of).await?;
            undo_in(&session, &run, params.force).await
        })
        .await
}

pub async fn redo(session: Session, params: UndoParams) -> Result<Moved, Error> {
    let handle = session.handle.clone();
    handle
        .operate(move |run| async move {
            ensure_still_at(&run, params.as_of).await?;
            redo_in(&session, &run, params.force).await
        })
        .await
}

pub async fn preview(caller: &Caller, params: PreviewParams) -> Result<MovePreview, Error> {
    let PreviewParams { selector, kind, entry } = params;
    let look = move |log: &mut Log, scope: SessionScope| {
        let plan = match (kind, entry) {
            (MoveKind::Undo, _) => {
                Plan::along(RestoreKind::Undo, true, routes::undo(log)?, log, &scope)?
            }
            (MoveKind::Redo, _) => {
                Plan::along(RestoreKind::Redo, true, routes::redo(log)?, log, &scope)?
            }
            (MoveKind::Goto, Some(entry)) => Plan::to(&entry, true, true, log, &scope)?,
            (MoveKind::Goto, None) => {
                return Err(Error::new(ErrorKind::InvalidParams, "a `goto` needs an `entry`"));
            }
        };
        let files = plan.files.map(|(files, _)| files.preview()).transpose()?;
        Ok(MovePreview {
            leaf_id: log.leaf().map(Into::into),
            text: plan.handed_back.text,
            ..files.unwrap_or_default()
        })
    };
    caller.with_log_and_scope(selector.session, look).await
}

async fn ensure_still_at(run: &Run, leaf_id: Option<String>) -> Result<(), Error> {
    let Some(leaf_id) = leaf_id else { return Ok(()) };
    let log = run.host.log().await?;
    blocking(move || routes::ensure_still_at(&log, &leaf_id)).await
}

/// Inside an operation that has the session.
pub(crate) async fn undo_in(session: &Session, run: &Run, force: bool) -> Result<Moved, Error> {
    travel(session, run, move |log, scope| {
        Plan::along(RestoreKind::Undo, force, routes::undo(log)?, log, scope)
    })
    .await
}

pub(crate) async fn redo_in(session: &Session, run: &Run, force: bool) -> Result<Moved, Error> {
    travel(session, run, move |log, scope| {
        Plan::along(RestoreKind::Redo, force, routes::redo(log)?, log, scope)
    })
    .await
}

/// Goes on at the end of a branch that begins at the leaf, and applies that branch's steps.
pub(super) async fn adopt_branch(
    session: &Session,
    run: &Run,
    tip: String,
) -> Result<Restored, Error> {
    let plan = move |log: &mut Log, scope: &SessionScope| {
        let files = scope.history(log)?.apply_up_to(log, &tip)?;
        Ok(Plan {
            kind: RestoreKind::Goto,
            force: false,
            files: Some((files, point_of(log, &log.find(&tip)?)?)),
            destination: Some(tip),
            handed_back: HandedBack::default(),
            summary: None,
        })
    };
    let files = travel(session, run, plan).await?.files;
    files.ok_or_else(|| Error::new(ErrorKind::Internal, "the files were not moved"))
}

/// What can fail comes first, so that a failure leaves both files and conversation as they were.
async fn travel(
    session: &Session,
    run: &Run,
    plan: impl FnOnce(&mut Log, &SessionScope) -> Result<Plan, Error> + Send + 'static,
) -> Result<Moved, Error> {
    let _lock = worktrees::enter(session).await?;
    let scope = session.scope().await?;
    let mut log = run.host.log().await?;
    let from_id = log.leaf().map(String::from);
    let planning = scope.clone();
    let plan = blocking(move || {
        let plan = plan(&mut log, &planning)?;
        // A clash should not cost a summary first.
        if let (Some((files, _)), Some(_)) = (&plan.files, &plan.summary) {
            files.rehearse(plan.force)?;
        }
        Ok(plan)
    })
    .await?;
    let about =
        MoveHook { from_id, to_id: plan.destination.clone(), summarize: plan.summary.is_some() };
    let offered = run.unless_aborted(session.handle.propose(Proposal::Move(&about))).await??;

    let mut moved =
        Moved { entry_id: plan.destination, handed_back: plan.handed_back, ..Moved::default() };
    let mut entries = Vec::new();
    if let Some((left_behind, instructions)) = &plan.summary {
        let from_id = about.from_id.clone().unwrap_or("root".into());
        if let Some(summary) = offered {
            let summarised =
                Box::new(Summarised { from_hook: Some(true), ..Summarised::default() });
            entries.push(EntryBody::BranchSummary { from_id, summary, summarised });
        } else {
            let compactor = blocking(move || models::compactor(&scope)).await?;
            let mut instructions = instructions.clone();
            if let Some(text) = &mut instructions {
                compactor.secrets.mask_text(text).await;
            }
            let summariser = compactor.summariser;
            entries.extend(
                summariser.branch(run, left_behind, from_id, instructions.as_deref()).await?,
            );
        }
    }
    if let Some(EntryBody::BranchSummary { summary, .. }) = entries.first() {
        moved.summary = Some(summary.clone());
        // The destination may be a reply with calls, whose results have to come first.
        let log = run.host.log().await?;
        let destination = moved.entry_id.clone();
        let results =
            blocking(move || Ok(interrupted_results(&log.context_at(destination.as_deref())?)));
        entries.splice(..0, results.await?);
    }
    run.unless_aborted(async {}).await?;

    let mut record = MoveRecord { kind: plan.kind, from: None, files: false, incomplete: false };
    if let Some((files, point)) = plan.files {
        let (done, saved_as) = restore(session, files, plan.kind, plan.force).await?;
        record.files = true;
        record.incomplete = done.has_failures;
        moved.files = Some(done.into_restored(point, saved_as));
    }
    let with_record = move |from| {
        entries.push(MoveRecord { from, ..record }.entry());
        entries
    };
    session.handle.move_to(moved.entry_id.clone(), with_record).await?;
    moved.leaf_id = run.host.log().await?.leaf().map(Into::into);
    let _ = run.unless_aborted(session.handle.tell_hooks(Change::Move(about))).await;
    Ok(moved)
}

impl Plan {
    /// To an entry, or just before it if it is a prompt.
    fn to(
        entry: &str,
        with_files: bool,
        force: bool,
        log: &Log,
        scope: &SessionScope,
    ) -> Result<Self, Error> {
        let target = log.find(entry)?;
        let (destination, handed_back) = match handed_back(&target) {
            Some(text) => (target.parent_id.clone(), text),
            None => (Some(target.id.clone()), HandedBack::default()),
        };
        let mut files = None;
        if with_files {
            files = Some((scope.history(log)?.move_to(log, &target.id)?, point_of(log, &target)?));
        }
        Ok(Self { kind: RestoreKind::Goto, force, destination, handed_back, files, summary: None })
    }

    fn along(
        kind: RestoreKind,
        force: bool,
        route: Route,
        log: &Log,
        scope: &SessionScope,
    ) -> Result<Self, Error> {
        let handed_back = HandedBack::default();
        let mut plan =
            Self { kind, force, destination: None, handed_back, files: None, summary: None };
        match route {
            Route::Before(entry) => {
                plan.destination.clone_from(&entry.parent_id);
                plan.handed_back = self::handed_back(&entry).unwrap_or_default();
                let ledger = scope.ledger(&scope.config().usable()?.settings);
                if ledger.is_kept() {
                    let history = History::load(log, ledger)?;
                    let files = history.take_back_since(log, entry.parent_id.as_deref())?;
                    if !files.is_empty() {
                        plan.files = Some((files, point_of(log, &entry)?));
                    }
                }
            }
            Route::Back { to, files } => {
                if let (Some(restore), true) = (&to, files) {
                    let files = scope.history(log)?.move_back(restore)?;
                    plan.files = Some((files, point_of(log, &log.find(restore)?)?));
                }
                plan.destination = to;
            }
        }
        Ok(plan)
    }
}

/// The text of an entry that a move stops short of.
pub(super) fn handed_back(entry: &Entry) -> Option<HandedBack> {
    let content = match (&entry.body, entry.message()) {
        // The daemon's own note to the model, as at the end of an attempt, is nobody's prompt.
        (EntryBody::CustomMessage { custom_type, display: false, .. }, _)
            if custom_type.starts_with("agentd.") =>
        {
            return None;
        }
        (
            _,
            Some(
                Message::User(UserMessage { content, .. })
                | Message::Custom(CustomMessage { content, .. }),
            ),
        )
        | (EntryBody::CustomMessage { content, .. }, _) => content,
        _ => return None,
    };
    Some(HandedBack {
        text: Some(content.text().into()),
        images: content.images().cloned().collect(),
    })
}
