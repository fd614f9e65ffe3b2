//! Making worktrees for new sessions, listing them, and removing those that are done with.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use agentd_agent::Run;
use agentd_platform::{blocking, resolve};
use agentd_protocol::*;
use agentd_runtime::Options;
use agentd_session::Log;
use agentd_worktrees::{Lock, Purpose, Request, Worktree};

use crate::{
    Caller, Services, Session,
    agent::worktrees::{due_setup, open, set_up, toolkit},
    scope::SessionScope,
};

/// How long a worktree with no work to land stays, in case its session goes on.
const SPARE_LIFETIME: Duration = Duration::from_secs(3600);

/// The worktree of a session that is being created.
pub(super) struct NewWorktree {
    pub worktree: Worktree,
    /// The session's folder.
    pub cwd: PathBuf,
    scope: SessionScope,
    _lock: Lock,
}

pub async fn list(caller: &Caller, params: WorktreesParams) -> Result<WorktreeList, Error> {
    let cwd = params.cwd.map(|cwd| caller.folders.folder(&cwd)).transpose()?;
    let store = caller.services.homes.worktrees();
    let (all, mut warnings) = blocking(move || Ok(store.all(cwd.as_deref()))).await?;
    let mut worktrees = Vec::new();
    for worktree in all {
        let scope = scope_for(&caller.services, &worktree, caller.env.clone()).await?;
        match describe(&scope, worktree).await {
            Ok(info) if info.state == WorktreeState::Removed && info.kept.is_none() => {}
            Ok(info) => worktrees.push(info),
            Err(error) => warnings.push(error.message),
        }
    }
    Ok(WorktreeList { worktrees, warnings })
}

pub async fn remove(caller: &Caller, params: RemoveWorktreeParams) -> Result<WorktreeInfo, Error> {
    let store = caller.services.homes.worktrees();
    let folders = caller.folders.clone();
    let mut worktree = blocking(move || {
        let wanted = params.worktree;
        let by_name = folders.cwd.as_ref().and_then(|cwd| store.named(&resolve(cwd), &wanted));
        let by_path = || {
            let path = resolve(&folders.absolute(wanted.as_ref()).ok()?);
            store.around(&path).filter(|worktree| worktree.folder == path)
        };
        by_name.or_else(by_path).ok_or_else(|| {
            let problem = format!(
                "this repository has no worktree {:?}; `agentctl worktrees` lists them",
                text::clip(&wanted, 200)
            );
            Error::new(ErrorKind::NotFound, problem)
        })
    })
    .await?;
    let scope = scope_for(&caller.services, &worktree, caller.env.clone()).await?;
    let removing = task::spawn(async move {
        let lock = worktree.take().await?;
        worktree.remove(&toolkit(&scope), &BTreeSet::new()).await?;
        drop(lock);
        let inbox = scope.services.inbox.clone();
        let folder = worktree.folder.clone();
        blocking(move || {
            inbox.dismiss_all_in(&folder);
            Ok(())
        })
        .await?;
        describe(&scope, worktree).await
    });
    removing.await.map_err(|crash| Error::new(ErrorKind::Internal, crash))?
}

/// Removes the worktrees that nothing has used for long, and those that have no work to land. It also
/// finishes the removals that a crash has cut short.
pub async fn sweep(services: &Arc<Services>) {
    let store = services.homes.worktrees();
    let (all, _) = blocking(move || Ok(store.all(None))).await.unwrap_or_default();
    for worktree in all {
        let outcome = if worktree.is_half_removed() {
            finish_removal(services, worktree).await
        } else if worktree.is_removed() {
            continue;
        } else {
            remove_if_idle(services, worktree).await
        };
        if let Err(error) = outcome {
            tracing::info!("a worktree stays: {error}");
        }
    }
}

/// For work in the session's folder that is no run. The lock keeps a landing out meanwhile.
pub(crate) async fn enter(session: &Session) -> Result<Option<Lock>, Error> {
    let scope = session.scope().await?;
    let Some(mut worktree) = scope.worktree() else { return Ok(None) };
    let lock = worktree.try_share()?.ok_or_else(|| {
        Error::new(ErrorKind::Busy, "the session's worktree is being landed; wait for that")
    })?;
    lock.touch();
    worktree.reload().await?;
    if !worktree.is_whole() || !scope.cwd().is_dir() {
        worktree =
            open(&scope, &session.handle.log_and_options().await?.0, worktree).await?.worktree;
    }
    worktree.note_use().await?;
    Ok(Some(lock))
}

/// For a command that comes ahead of the first run. After a set-up that failed, commands are how the
/// user finds out why.
pub(super) async fn set_up_once(session: &Session) -> Result<(), Error> {
    let scope = session.scope().await?;
    let Some(worktree) = scope.worktree().filter(|it| !it.has_failed_set_up()) else {
        return Ok(());
    };
    if due_setup(&scope, &worktree).await?.is_none() {
        return Ok(());
    }
    let setting_up = |run: Arc<Run>| async move {
        let mut opened = open(&scope, &run.host.log().await?, worktree).await?;
        set_up(&scope, &mut opened, &run).await
    };
    match session.handle.operate(setting_up).await {
        // A run is doing it.
        Err(error) if error.is(ErrorKind::Busy) => Ok(()),
        outcome => outcome,
    }
}

/// For what only has to see the session's folder.
pub(super) async fn revive_for(session: &Session) -> Result<(), Error> {
    let scope = session.scope().await?;
    if scope.worktree().is_some() && !scope.cwd().is_dir() {
        enter(session).await?;
    }
    Ok(())
}

/// For a new session in the folder of a worktree that is gone.
pub(super) async fn revive(caller: &Caller, cwd: &Path) -> Result<(), Error> {
    let Some(worktree) = caller.services.homes.worktrees().around(cwd) else { return Ok(()) };
    if worktree.is_whole() {
        return Ok(());
    }
    let mut scope =
        scope_for(&caller.services, &worktree, caller.env.clone()).await?.in_folder(cwd);
    // If it was deleted by hand, the changes of its last session are made again.
    let file = worktree.owner().map(|owner| owner.file.clone()).filter(|file| file.exists());
    scope.view.about.path.clone_from(&file);
    let cwd = cwd.to_owned();
    let log = blocking(move || match file {
        Some(file) => Ok(Log::peek(&file)?),
        None => Ok(Log::create(None, cwd)?),
    })
    .await?;
    let _lock = worktree.share().await?;
    open(&scope, &log, worktree).await.map(drop)
}

impl NewWorktree {
    /// `None` if the params ask for none. Their `cwd` is a real path.
    pub async fn of(caller: &Caller, params: &CreateParams) -> Result<Option<Self>, Error> {
        let name = match &params.worktree {
            Some(WorktreeChoice::Named(name)) => Some(name.clone()),
            Some(WorktreeChoice::Wanted(true)) => None,
            _ if params.with_changes || params.target.is_some() => {
                let problem = "`withChanges` and `target` are for a `worktree`; ask for one too";
                return Err(Error::new(ErrorKind::InvalidParams, problem));
            }
            Some(WorktreeChoice::Wanted(false)) | None => return Ok(None),
        };
        let services = &caller.services;
        let store = services.homes.worktrees();
        let cwd = store.in_origin(&params.cwd);
        let wanted =
            Scope { session: None, cwd: Some(cwd.clone()), options: params.options.clone() };
        let given_name = name.clone();
        let (scope, source) = caller
            .in_scope(wanted, move |scope| {
                scope.config().usable()?;
                // The name becomes a folder's and a branch's, where no mask can stand for it.
                if given_name.is_some_and(|name| scope.secrets_for(&name).is_in(&name)) {
                    let problem = "the worktree's name holds a secret; choose another name";
                    return Err(Error::new(ErrorKind::InvalidParams, problem));
                }
                Ok((scope.clone(), scope.places().project))
            })
            .await?;
        if let Some(namesake) = name.as_ref().and_then(|name| store.named(&cwd, name)) {
            let _ = remove_if_unused(&scope, namesake).await;
        }
        let request = Request {
            source,
            name,
            target: params.target.clone(),
            with_changes: params.with_changes,
            purpose: Purpose::Session,
        };
        let (worktree, lock) = store.create(request, &toolkit(&scope)).await?;
        let cwd = worktree.within(&cwd);
        // The session's folder may be one that git does not track.
        let _ = std::fs::create_dir_all(&cwd);
        let services = services.clone();
        let sweeping = standstill::Work::begin("the removal of idle worktrees");
        task::spawn(sweeping.scope(async move { sweep(&services).await }));
        Ok(Some(Self { worktree, cwd, scope, _lock: lock }))
    }

    /// For a session that was refused.
    pub async fn discard(self) {
        if let Err(error) = self.worktree.discard(&toolkit(&self.scope)).await {
            tracing::warn!("{error}");
        }
    }
}

async fn finish_removal(services: &Arc<Services>, mut worktree: Worktree) -> Result<(), Error> {
    let scope = scope_for(services, &worktree, None).await?;
    worktree.finish_removal(&toolkit(&scope)).await
}

async fn remove_if_idle(services: &Arc<Services>, mut worktree: Worktree) -> Result<(), Error> {
    let idle = worktree.last_used().elapsed().unwrap_or_default();
    let owner = worktree.owner().and_then(|owner| services.sessions.loaded(&owner.session_id));
    if idle < SPARE_LIFETIME || owner.is_some() {
        return Ok(());
    }
    let scope = scope_for(services, &worktree, None).await?;
    let configured = scope.clone();
    let lifetime =
        blocking(move || Ok(configured.config().usable()?.settings.worktrees.lifetime())).await?;
    let toolkit = toolkit(&scope);
    let is_due = idle >= lifetime
        || worktree.is_temporary()
        || matches!(
            worktree.state(&toolkit).await?,
            WorktreeState::Landed | WorktreeState::Unchanged
        );
    if is_due && let Some(_lock) = worktree.try_take()? {
        worktree.remove(&toolkit, &BTreeSet::new()).await?;
    }
    Ok(())
}

/// A session that never began, or whose set-up failed, does not hold on to its worktree's name.
async fn remove_if_unused(scope: &SessionScope, mut worktree: Worktree) -> Result<(), Error> {
    let has_session = worktree.owner().is_none_or(|owner| {
        owner.file.exists() || scope.services.sessions.loaded(&owner.session_id).is_some()
    });
    if worktree.is_removed() || has_session && !worktree.has_failed_set_up() {
        return Ok(());
    }
    let toolkit = toolkit(scope);
    if worktree.state(&toolkit).await? == WorktreeState::Unchanged
        && let Some(_lock) = worktree.try_take()?
    {
        worktree.remove(&toolkit, &BTreeSet::new()).await?;
    }
    Ok(())
}

async fn describe(scope: &SessionScope, worktree: Worktree) -> Result<WorktreeInfo, Error> {
    let state = worktree.state(&toolkit(scope)).await?;
    blocking(move || Ok(worktree.info(state))).await
}

/// That of a session which would start in the worktree.
async fn scope_for(
    services: &Arc<Services>,
    worktree: &Worktree,
    env: Option<agentd_config::Env>,
) -> Result<SessionScope, Error> {
    let services = services.clone();
    let folder = worktree.folder.clone();
    blocking(move || {
        let options = Options { env, ..Options::default() };
        SessionScope::of_stored(services, &mut Log::create(None, folder)?, options)
    })
    .await
}
