//! The sessions' part in a restart of the daemon: what is ended, what is taken along, and in which order.

use std::{
    collections::{HashSet, VecDeque},
    sync::{Arc, atomic::Ordering::Relaxed},
};

use agentd_config::{Config, Homes};
use agentd_platform::{CarriedSandboxes, blocking};
use agentd_protocol::{Accepted, Error, standstill};
use agentd_runtime::{CarriedSession, Parked};
use agentd_secrets::{Learnt, Secrets};
use agentd_tools::CarriedTasks;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use crate::{Services, Session, agent};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CarriedSessions {
    loaded: Vec<Loaded>,
    parked: Vec<Parked>,
    keys: Learnt,
}

/// A session with its resources.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Loaded {
    session: CarriedSession,
    tasks: CarriedTasks,
    sandboxes: CarriedSandboxes,
    secrets: Learnt,
    /// Those of its extensions that an extension has switched off.
    inactive_tools: HashSet<String>,
    has_own_env: bool,
    owes_notification: bool,
    taken_prompts: VecDeque<(String, Accepted)>,
}

/// A session that is loaded again, and whose run has yet to go on.
pub struct TakenUp {
    pub id: String,
    pub session: Session,
    /// The number of its last event before the restart.
    pub seq: u64,
}

impl CarriedSessions {
    /// For the new program, before it is let take over: whether it could go on with the runs.
    pub fn check(&self, homes: &Arc<Homes>) -> Result<(), Error> {
        if self.loaded.iter().any(|loaded| loaded.session.has_run()) {
            Config::load(homes, None, None).usable()?;
        }
        Ok(())
    }
}

/// The next process reads each run's configuration afresh, and knows no file's last good version. So
/// what has been broken since a run began refuses the restart.
pub async fn rehearse(services: &Arc<Services>) -> Result<(), Error> {
    let fresh = Arc::new(Homes::new(services.homes.ours.clone(), services.homes.pi.clone()));
    for session in all(services) {
        let Ok(scope) = session.scope().await else { continue };
        if !scope.view.activity.has_agent() || scope.view.is_subagent {
            continue;
        }
        let id = scope.id().to_owned();
        let fresh = fresh.clone();
        let built = blocking(move || agent::build(&scope, &mut scope.config_in(&fresh)).map(drop));
        if let Err(error) = built.await {
            let message = format!(
                "the daemon goes on as it was, since the run of session {id} could not be taken up: {error}"
            );
            return Err(Error { message, ..error });
        }
    }
    Ok(())
}

/// At a standstill. Extensions and MCP servers are ended, and the next process starts them again.
pub async fn carry(services: &Arc<Services>) -> CarriedSessions {
    let sessions = all(services);
    // A command that has just ended may have begun a run, which needs its extensions.
    settle(&sessions).await;
    join_all(sessions.iter().map(|session| session.resources.programs.extensions.end())).await;
    settle(&sessions).await;
    tokio::join!(services.processes.end_services(), services.flush());

    let mut loaded = Vec::new();
    for Session { handle, resources, .. } in all(services) {
        let Ok(session) = handle.carry().await else { continue };
        loaded.push(Loaded {
            secrets: resources.protection.secret_files.carry(),
            inactive_tools: resources.programs.extensions.inactive_tools(),
            session,
            tasks: resources.tasks.carry().await,
            sandboxes: resources.protection.sandboxes.carry(),
            has_own_env: resources.has_own_env.load(Relaxed),
            owes_notification: resources.owes_notification.load(Relaxed),
            taken_prompts: resources.taken_prompts.lock().await.clone(),
        });
    }
    CarriedSessions {
        loaded,
        parked: services.sessions.all_parked(),
        keys: Secrets::carry_learnt_keys(),
    }
}

async fn settle(sessions: &[Session]) {
    loop {
        standstill::until_all_at_rest().await;
        join_all(sessions.iter().map(|session| session.handle.is_idle())).await;
        if standstill::is_all_at_rest() {
            return;
        }
    }
}

/// A session whose file has gone is logged, and left out.
pub async fn take_up(services: &Arc<Services>, carried: CarriedSessions) -> Vec<TakenUp> {
    Secrets::take_up_learnt_keys(carried.keys);
    for parked in carried.parked {
        services.sessions.park_again(parked);
    }
    let mut taken_up = Vec::new();
    for loaded in carried.loaded {
        let id = loaded.session.id.clone();
        match take_up_session(services, loaded).await {
            Ok(session) => taken_up.push(session),
            Err(error) => {
                tracing::warn!(session = id, "cannot take it up after the restart: {error}")
            }
        }
    }
    taken_up
}

async fn take_up_session(services: &Arc<Services>, loaded: Loaded) -> Result<TakenUp, Error> {
    let Loaded { session, tasks, sandboxes, .. } = loaded;
    let id = session.id.clone();
    let seq = session.seq();
    let registry = services.sessions.clone();
    let session = Session::new(services, blocking(move || registry.take_up(session)).await?);
    let resources = &session.resources;
    resources.has_own_env.store(loaded.has_own_env, Relaxed);
    resources.owes_notification.store(loaded.owes_notification, Relaxed);
    *resources.taken_prompts.lock().await = loaded.taken_prompts;
    resources.protection.secret_files.take_up(loaded.secrets);
    resources.programs.extensions.set_inactive_tools(loaded.inactive_tools);
    resources.protection.sandboxes.take_up(sandboxes);
    if !tasks.is_empty() {
        let scope = session.scope().await?;
        let secrets = blocking(move || Ok(scope.secrets_for("")));
        let sandboxes = &resources.protection.sandboxes;
        resources.tasks.take_up(tasks, &services.processes, sandboxes, &secrets.await?);
    }
    Ok(TakenUp { id, session, seq })
}

fn all(services: &Arc<Services>) -> Vec<Session> {
    let loaded = services.sessions.all_loaded().into_iter();
    loaded.map(|loaded| Session::new(services, loaded)).collect()
}
