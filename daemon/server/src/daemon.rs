//! What all connections share.

use std::sync::Arc;

use agentd_assembly::Services;
use agentd_jobs::Supervisor;
use agentd_protocol::{DaemonInfo, PROTOCOL_VERSION, VERSION, socket::Location, thread_safe};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{program::Program, restart::Restarts, web::Web};

pub(crate) const MAX_CONNECTIONS: usize = 1024;

pub struct Daemon {
    pub(crate) location: Location,
    pub(crate) program: Program,
    pub(crate) restarts: Restarts,
    pub(crate) services: Arc<Services>,
    pub(crate) jobs: Supervisor,
    pub(crate) web: Web,
    pub(crate) connections: TaskTracker,
    /// Cancelled once what crashed daemons left running is gone.
    pub(crate) orphans_ended: CancellationToken,
    /// Follows the shutdown, once the sessions have had their last word.
    pub(crate) hang_up: CancellationToken,
}

thread_safe!(
    Daemon: location, program, restarts, services, jobs, web, connections, orphans_ended, hang_up
);

impl Daemon {
    pub(crate) fn info(&self) -> DaemonInfo {
        let pid = std::process::id();
        DaemonInfo {
            protocol_version: PROTOCOL_VERSION,
            version: VERSION.into(),
            pid,
            outdated: Some(self.program.is_replaced()),
        }
    }
}
