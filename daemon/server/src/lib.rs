//! The daemon as a process: its transports, and the routing of each method. It knows nothing of what
//! is inside a feature.

mod connection;
mod daemon;
mod handover;
mod jobs;
pub mod logging;
mod program;
mod restart;
mod routes;
mod sockets;
mod transport;
mod unix;
mod web;

use std::sync::{Arc, Weak};

pub use agentd_assembly::ExtraHooks;
use agentd_config::{Env, Homes};
pub use agentd_harness::schema::answer as answer_validation;
use agentd_jobs::{JobFile, Supervisor};
use agentd_platform::CarriedProcesses;
pub use agentd_platform::{hold_program, keep_sandbox};
use agentd_protocol::socket::Location;
pub use agentd_tools::{data::answer as answer_query, pdf::answer as answer_pdf};
pub use agentd_web::markdown::answer as answer_markdown;
use serde_json::Value;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::program::Program;
pub use self::{
    daemon::Daemon,
    handover::relay,
    transport::{accept, serve, standalone, take_over},
};

/// A daemon that is not serving yet. `env` is for sessions whose frontend sends none.
pub fn new_daemon(location: Location, env: Env, extra_hooks: ExtraHooks) -> Arc<Daemon> {
    build(location, env, extra_hooks, Program::running(), None)
}

fn build(
    location: Location,
    env: Env,
    extra_hooks: ExtraHooks,
    program: Program,
    processes: Option<CarriedProcesses>,
) -> Arc<Daemon> {
    let shutdown = CancellationToken::new();
    let homes = Homes::new(location.home.clone(), location.pi_home.clone());
    Arc::new_cyclic(|me: &Weak<Daemon>| {
        let for_extensions = me.clone();
        let connect = Box::new(move |link| connection::serve_extension(&for_extensions, link));
        let site = Arc::new(jobs::Site(me.clone()));
        Daemon {
            services: agentd_assembly::services(
                homes,
                location.socket.clone(),
                env,
                shutdown.clone(),
                connect,
                extra_hooks,
                processes,
            ),
            jobs: Supervisor::new(location.home.join("jobs"), site, shutdown),
            web: web::Web::new(&location.home),
            location,
            program,
            restarts: Default::default(),
            connections: TaskTracker::new(),
            orphans_ended: CancellationToken::new(),
            hang_up: CancellationToken::new(),
        }
    })
}

/// The schemas of our files, by the name of the file that each describes.
pub fn schemas() -> Vec<(&'static str, Value)> {
    let mut schemas = agentd_config::schemas();
    schemas.push(("job", agentd_config::schema::<JobFile>()));
    schemas
}
