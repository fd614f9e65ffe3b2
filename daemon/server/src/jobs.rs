//! This daemon as the place where jobs run. They connect as any frontend does, through a pipe in memory.

use std::sync::{Arc, Weak};

use agentd_client::Client;
use agentd_protocol::{Error, JobState, task};

use agentd_runtime::shutting_down;

use crate::{connection::serve_stream, daemon::Daemon};

const PIPE_BYTES: usize = 64 * 1024;

pub struct Site(pub Weak<Daemon>);

impl Site {
    fn daemon(&self) -> Result<Arc<Daemon>, Error> {
        self.0.upgrade().ok_or_else(shutting_down)
    }
}

impl agentd_jobs::Site for Site {
    fn connect(&self) -> Result<Client, Error> {
        let daemon = self.daemon()?;
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        let (input, output) = tokio::io::split(theirs);
        task::spawn(serve_stream(daemon, input, output));
        let (reader, writer) = tokio::io::split(ours);
        Ok(Client::over(reader, writer))
    }

    fn http(&self, url: &reqwest::Url, env: &agentd_jobs::Env) -> Result<reqwest::Client, String> {
        let daemon = self.daemon().map_err(|error| error.message)?;
        let proxy = daemon.services.home_config().settings.preferences().proxy;
        daemon.services.models.http(url, &Arc::new(env.clone()), proxy.as_deref())
    }

    fn announce(&self, state: JobState) {
        if let Some(daemon) = self.0.upgrade() {
            daemon.services.sessions.feed.publish_job(&state);
            agentd_assembly::notifying::job_changed(&daemon.services, &state);
        }
    }
}
