//! A loaded session, with all that features need to work on it.

use std::sync::{Arc, Weak};

use agentd_extensions::Extension;
use agentd_protocol::Error;
use agentd_runtime::{Handle, Loaded, SessionView, WeakHandle, shutting_down};

use crate::{
    scope::SessionScope,
    services::{Resources, Services},
};

/// The session stays loaded for as long as one is held.
#[derive(Clone)]
pub struct Session {
    pub handle: Handle,
    pub(crate) services: Arc<Services>,
    pub(crate) resources: Arc<Resources>,
}

/// For the session's own hooks.
#[derive(Clone)]
pub(crate) struct WeakSession {
    pub handle: WeakHandle,
    pub services: Weak<Services>,
    pub resources: Arc<Resources>,
}

impl Session {
    pub fn loaded(services: &Arc<Services>, id: &str) -> Option<Self> {
        services.sessions.loaded(id).map(|loaded| Self::new(services, loaded))
    }

    /// It is found also after it has been deleted, for the extension's last hook.
    pub fn of_extension(services: &Arc<Services>, extension: &Extension) -> Result<Self, Error> {
        let handle = extension.session()?;
        let resources = handle.resources().ok_or_else(shutting_down)?;
        Ok(Self { handle, services: services.clone(), resources })
    }

    pub(crate) fn new(
        services: &Arc<Services>,
        Loaded { handle, resources }: Loaded<Resources>,
    ) -> Self {
        Self { handle, services: services.clone(), resources }
    }

    pub(crate) async fn scope(&self) -> Result<SessionScope, Error> {
        Ok(self.scope_of(self.handle.view().await?))
    }

    pub(crate) fn scope_of(&self, view: SessionView) -> SessionScope {
        let lineage = if view.is_subagent { self.resources.lineage.lock().clone() } else { None };
        let programs =
            lineage.as_ref().map_or(&self.resources.programs, |lineage| &lineage.programs);
        let protection = lineage.as_ref().map_or(&self.resources.protection, |it| &it.protection);
        SessionScope {
            protection: protection.clone(),
            services: self.services.clone(),
            view,
            tasks: self.resources.tasks.clone(),
            inlined: self.resources.inlined.clone(),
            programs: programs.clone(),
            lineage,
        }
    }
}

impl WeakSession {
    pub fn get(&self) -> Result<Session, Error> {
        Ok(Session {
            handle: self.handle.get()?,
            services: self.services.upgrade().ok_or_else(shutting_down)?,
            resources: self.resources.clone(),
        })
    }
}
