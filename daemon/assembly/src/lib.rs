//! Where the features come together: a session's hooks, the agent of each run, the work behind each
//! method, and reports. This is the only crate that knows which features exist. It knows no transport.

mod agent;
mod caller;
mod folders;
mod hooks;
mod images;
mod inbox;
mod logins;
pub mod methods;
pub mod notifying;
mod reports;
pub mod restart;
mod running_extensions;
mod scope;
mod services;
mod session;
mod session_scan;
mod status_command;
mod watched_jobs;

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
};

use agentd_config::{Env, Homes};
use agentd_extensions::{Connect, Launcher};
use agentd_outbound::{Poster, notify::Notifier, traces::Tracer};
use agentd_platform::{CarriedProcesses, Processes};
use agentd_runtime::Registry;
use tokio_util::sync::CancellationToken;

pub use self::{
    caller::Caller,
    folders::SessionFolders,
    services::{ExtraHooks, Services},
    session::Session,
};

/// `env` is for sessions whose frontend sends none.
pub fn services(
    homes: Homes,
    socket: PathBuf,
    env: Env,
    shutdown: CancellationToken,
    connect: Connect,
    extra_hooks: ExtraHooks,
    carried: Option<CarriedProcesses>,
) -> Arc<Services> {
    let journals = homes.ours.join("processes");
    let processes = match carried {
        Some(carried) => Processes::take_up(journals, carried),
        None => Processes::new(journals),
    };
    let launcher = Launcher {
        home: homes.ours.clone(),
        env: env.clone(),
        processes: processes.clone(),
        faults: Arc::default(),
        shutdown: shutdown.clone(),
        connect,
    };
    let models = Arc::<agentd_llm::Client>::default();
    let poster = Poster::new(models.clone());
    Arc::new_cyclic(|me: &Weak<Services>| {
        let me = me.clone();
        let sessions = Registry::new(move |handle, resources| {
            Arc::new(hooks::Factory::new(session::WeakSession {
                services: me.clone(),
                handle,
                resources,
            }))
        });
        Services {
            inbox: inbox::Inbox::new(&homes.ours, sessions.feed.clone()),
            notifier: Notifier::new(poster.clone(), env.clone()),
            watched_jobs: watched_jobs::WatchedJobs::default(),
            tracer: Tracer::new(poster.clone()),
            poster,
            sessions,
            homes: Arc::new(homes),
            socket,
            env,
            models,
            logins: logins::PendingLogins::default(),
            spending: Arc::default(),
            latest_scan: session_scan::LatestScan::default(),
            ledgers: agentd_workspace::Ledgers::default(),
            processes,
            launcher: Arc::new(launcher),
            status_command: status_command::StatusCommand::default(),
            extra_hooks,
            shutdown,
        }
    })
}
