//! The daemon: session tasks, dialogs, configuration and transports.

mod assemble;
mod config;
mod connection;
mod extensions;
mod feed;
mod jobs;
pub mod logging;
mod notifier;
mod packages;
mod registry;
mod reports;
mod search;
mod session;
mod transport;
mod unix;
mod web;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use agentd_jobs::Supervisor;
use agentd_platform::{Processes, blocking};
use agentd_protocol::{
    DaemonInfo, Error, ErrorKind, PROTOCOL_VERSION, VERSION,
    socket::{Location, environment},
};
use agentd_session::spending::Ledger;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{config::LastGood, feed::Feed, notifier::Notifier, registry::Registry};

pub use agentd_harness::schema::answer as answer_validation;
pub use agentd_tools::data::answer as answer_query;

pub use self::{
    config::schemas,
    transport::{serve, standalone},
};

type Env = Arc<BTreeMap<String, String>>;

/// What all connections and sessions share.
struct Daemon {
    location: Location,
    /// For sessions whose frontend sent none.
    env: Env,
    sessions: Registry,
    feed: Feed,
    extension_faults: extensions::Faults,
    notifier: Notifier,
    models: Arc<agentd_llm::Client>,
    last_good: LastGood,
    ledger: Arc<Ledger>,
    /// Of changes to files, one for each working tree.
    ledgers: agentd_workspace::Ledgers,
    processes: Processes,
    /// Cancelled once what crashed daemons left running is gone.
    orphans_ended: CancellationToken,
    jobs: Supervisor,
    web: web::Web,
    connections: TaskTracker,
    shutdown: CancellationToken,
    /// Follows `shutdown`, once the sessions have had their last word.
    hang_up: CancellationToken,
}

impl Daemon {
    fn new(location: Location) -> Arc<Self> {
        let shutdown = CancellationToken::new();
        Arc::new_cyclic(|me| Self {
            jobs: Supervisor::new(
                location.home.join("jobs"),
                Arc::new(jobs::Site(me.clone())),
                shutdown.clone(),
            ),
            processes: Processes::new(location.home.join("processes")),
            orphans_ended: CancellationToken::new(),
            location,
            env: Arc::new(environment()),
            sessions: Registry::default(),
            feed: Feed::default(),
            extension_faults: extensions::Faults::default(),
            notifier: Notifier::default(),
            models: Arc::default(),
            last_good: LastGood::default(),
            ledger: Arc::default(),
            ledgers: agentd_workspace::Ledgers::default(),
            web: web::Web::default(),
            connections: TaskTracker::new(),
            shutdown,
            hang_up: CancellationToken::new(),
        })
    }

    fn info(&self) -> DaemonInfo {
        let pid = std::process::id();
        DaemonInfo { protocol_version: PROTOCOL_VERSION, version: VERSION.into(), pid }
    }

    /// Our home, and then Pi's if it is read.
    fn homes(&self) -> impl DoubleEndedIterator<Item = &PathBuf> {
        [&self.location.home].into_iter().chain(&self.location.pi_home)
    }

    fn output_folder(&self) -> PathBuf {
        self.location.home.join("output")
    }
}

fn shutting_down() -> Error {
    Error::new(ErrorKind::Closed, "the daemon is shutting down; connect again to start a new one")
}
