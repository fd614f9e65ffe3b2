//! This daemon as the place where jobs run. They connect as any frontend does, through a pipe in memory.

use std::sync::{Arc, Weak};

use agentd_client::Client;
use agentd_protocol::{Error, JobState};

use crate::{Daemon, config::Config, shutting_down, transport::serve_stream};

const PIPE_BYTES: usize = 64 * 1024;

pub struct Site(pub Weak<Daemon>);

impl Site {
    fn daemon(&self) -> Result<Arc<Daemon>, Error> {
        self.0.upgrade().ok_or_else(shutting_down)
    }
}

impl agentd_jobs::Site for Site {
    fn connect(&self) -> Result<Client, Error> {
        let (daemon, (ours, theirs)) = (self.daemon()?, tokio::io::duplex(PIPE_BYTES));
        let (input, output) = tokio::io::split(theirs);
        tokio::spawn(serve_stream(daemon, input, output));
        let (reader, writer) = tokio::io::split(ours);
        Ok(Client::over(reader, writer))
    }

    fn http(&self, url: &reqwest::Url, env: &agentd_jobs::Env) -> Result<reqwest::Client, String> {
        let daemon = self.daemon().map_err(|error| error.message)?;
        let proxy = Config::load(&daemon, None, None).settings.preferences().proxy;
        daemon.models.http(url, &Arc::new(env.clone()), proxy.as_deref())
    }

    fn announce(&self, state: JobState) {
        self.0.upgrade().inspect(|daemon| daemon.feed.publish_job(&state));
    }
}
