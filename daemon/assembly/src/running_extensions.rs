//! When a session's extensions are started, and started again.

use std::sync::Arc;

use agentd_agent::Host;
use agentd_extensions::LaunchSite;
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_runtime::{WeakHandle, shutting_down};

use crate::{caller::Caller, scope::SessionScope, session::Session};

/// Makes the extensions that the configuration names run. In a task of its own, so that an abort
/// leaves none half started.
pub async fn update(session: &Session) -> Result<(), Error> {
    let scope = session.scope().await?;
    if scope.lineage.is_some() {
        return Ok(());
    }
    let handle = session.handle.clone();
    let updating = task::spawn(async move {
        let has_changed = update_in(&scope, Some(handle.downgrade())).await;
        handle.hooks_have_changed();
        if has_changed? {
            handle.emit(Event::ExtensionsChanged);
        }
        Ok(())
    });
    updating.await.unwrap_or_else(|_| Err(shutting_down()))
}

/// Starts them in an idle session, ahead of any run. A run would report what goes wrong here.
pub fn start_early(session: Session) {
    task::spawn(async move {
        if !session.handle.is_idle().await? {
            return Ok(());
        }
        let extensions = &session.resources.programs.extensions;
        let is_reload = extensions.is_stale();
        update(&session).await?;
        for ExtensionInfo { path, error, .. } in extensions.describe() {
            if is_reload && let Some(error) = error {
                session
                    .handle
                    .notice(Level::Error, format!("{} did not load: {error}", path.display()));
            }
        }
        // One that has a say in trust hears of the session's start only after that.
        if extensions.has_hook(HookName::ProjectTrust) {
            let scope = session.scope().await?;
            if blocking(move || Ok(scope.config().project.undecided.is_some())).await? {
                return Ok(());
            }
        }
        // Otherwise a run tells them, or the session is ending.
        if session.handle.is_idle().await? {
            extensions.begin().await;
        }
        Ok::<_, Error>(())
    });
}

/// Does what extensions have asked for that had to wait for an idle session.
pub fn act_on_requests(session: Session) {
    let extensions = &session.resources.programs.extensions;
    if extensions.take_request_to_quit() {
        session.handle.emit(Event::Quit);
    }
    if extensions.is_stale() {
        start_early(session);
    }
}

/// Starts them all again, once the session is idle.
pub async fn reload(session: &Session) -> Result<(), Error> {
    session.resources.programs.extensions.mark_stale();
    act_if_idle(session).await
}

/// Asks frontends to end, once the session is idle.
pub async fn quit(session: &Session) -> Result<(), Error> {
    session.resources.programs.extensions.ask_to_quit();
    act_if_idle(session).await
}

/// As `Caller::in_scope`, with the extensions running. A loaded session's are its own, and are
/// started if it is idle. Any others run just for this, if it `may_inspect`.
pub async fn in_scope<T: Send + 'static>(
    caller: &Caller,
    wanted: Scope,
    may_inspect: bool,
    work: impl FnOnce(SessionScope) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let is_plain = wanted.options.overrides.is_none() && wanted.options.trust.is_none();
    let mut scope = caller.in_scope(wanted, Ok).await?;
    match Session::loaded(&caller.services, scope.id()) {
        // An extension that asks may be the very one that is being started.
        _ if caller.is_extension => {}
        Some(session) if is_plain => {
            let is_idle = session.handle.is_idle().await?;
            if is_idle {
                let _ = update(&session).await;
            }
        }
        _ if may_inspect => {
            scope.programs.extensions = Arc::default();
            update_in(&scope, None).await?;
        }
        _ => {}
    }
    blocking(|| work(scope)).await
}

async fn act_if_idle(session: &Session) -> Result<(), Error> {
    if session.handle.is_idle().await? {
        act_on_requests(session.clone());
    }
    Ok(())
}

/// With no `session` they are only being inspected. Says whether anything changed.
async fn update_in(scope: &SessionScope, session: Option<WeakHandle>) -> Result<bool, Error> {
    let configured = scope.clone();
    let site = LaunchSite {
        secret_files: scope.protection.secret_files.clone(),
        launcher: scope.services.launcher.clone(),
        session_id: scope.id().into(),
        session,
        cwd: scope.cwd().into(),
        env: scope.env(),
        overrides: scope.view.options.overrides.clone(),
        load_config: Arc::new(move || configured.config()),
    };
    let updating = scope.programs.extensions.update(&site);
    scope.services.shutdown.run_until_cancelled(updating).await.ok_or_else(shutting_down)?
}
