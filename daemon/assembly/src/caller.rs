//! A frontend as the one who asks: how the sessions and scopes that it names are found.

use std::sync::Arc;

use agentd_config::{Env, check_overrides};
use agentd_platform::blocking;
use agentd_protocol::{Error, Scope};
use agentd_runtime::Options;
use agentd_session::Log;

use crate::{folders::SessionFolders, scope::SessionScope, services::Services, session::Session};

#[derive(Clone)]
pub struct Caller {
    pub services: Arc<Services>,
    pub folders: SessionFolders,
    /// What it sent in `initialize`.
    pub env: Option<Env>,
    /// Whether it is an extension, which must not wait for extensions to start.
    pub is_extension: bool,
}

impl Caller {
    /// The daemon's, if it has sent none.
    pub(crate) fn env_or_daemons(&self) -> Env {
        self.env.as_ref().unwrap_or(&self.services.env).clone()
    }

    /// The session with this id, which is loaded if need be.
    pub async fn session(&self, id: &str) -> Result<Session, Error> {
        let folders = self.folders.clone();
        let loaded = self.services.sessions.load(id, move |id| Ok(folders.roots()?.by_id(id)?));
        Ok(Session::new(&self.services, loaded.await?))
    }

    /// The same for a path, an id, the start of an id or a name.
    pub async fn open(&self, wanted: &str) -> Result<Session, Error> {
        let folders = self.folders.clone();
        let loaded =
            self.services.sessions.load(wanted, move |wanted| folders.resolve(wanted, false));
        Ok(Session::new(&self.services, loaded.await?))
    }

    /// A session as it stands, whoever has it open. This does not make us its writer.
    pub(crate) async fn read(&self, wanted: String) -> Result<(Log, Options), Error> {
        let sessions = self.services.sessions.clone();
        if let Some(loaded) = sessions.loaded(&wanted)
            && let Ok(live) = loaded.handle.log_and_options().await
        {
            return Ok(live);
        }
        let folders = self.folders.clone();
        let log = blocking(move || match sessions.path_of(&wanted) {
            Some(path) => Ok(Log::peek(&path)?),
            None => Ok(Log::peek(&folders.resolve(&wanted, false)?)?),
        })
        .await?;
        let options = self.services.sessions.options_of(&log.header().id).await;
        Ok((log, options))
    }

    /// Runs `work` on a blocking thread, with a session's log.
    pub(crate) async fn with_log<T: Send + 'static>(
        &self,
        wanted: String,
        work: impl FnOnce(&mut Log) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (mut log, _) = self.read(wanted).await?;
        blocking(move || work(&mut log)).await
    }

    /// The same, and with its scope.
    pub(crate) async fn with_log_and_scope<T: Send + 'static>(
        &self,
        wanted: String,
        work: impl FnOnce(&mut Log, SessionScope) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (log, options) = self.read(wanted).await?;
        self.with_scope_of(log, options, work).await
    }

    /// The same for a session as it stands, or for one that would start, with the options tried on.
    pub(crate) async fn in_scope_with_log<T: Send + 'static>(
        &self,
        Scope { session, cwd, options: tried }: Scope,
        work: impl FnOnce(&mut Log, SessionScope) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        if let Some(overrides) = &tried.overrides {
            check_overrides(overrides)?;
        }
        let (log, options) = match session {
            Some(wanted) => self.read(wanted).await?,
            None => {
                let cwd = cwd.or(self.folders.cwd.clone()).unwrap_or("/".into());
                (Log::create(None, self.folders.folder(&cwd)?)?, Options::default())
            }
        };
        self.with_scope_of(log, options, |log, scope| work(log, scope.with(tried))).await
    }

    pub(crate) async fn in_scope<T: Send + 'static>(
        &self,
        scope: Scope,
        work: impl FnOnce(SessionScope) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.in_scope_with_log(scope, |_, scope| work(scope)).await
    }

    pub(crate) async fn with_scope_of<T: Send + 'static>(
        &self,
        mut log: Log,
        mut options: Options,
        work: impl FnOnce(&mut Log, SessionScope) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        options.env = options.env.or(self.env.clone());
        let services = self.services.clone();
        blocking(move || {
            let scope = SessionScope::of_stored(services, &mut log, options)?;
            work(&mut log, scope)
        })
        .await
    }
}
