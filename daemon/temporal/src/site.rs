//! A worker as the place where a job's sessions run: each connection is a private daemon.

use agentd_client::Client;
use agentd_jobs::Env;
use agentd_protocol::{Error, ErrorKind, JobState};
use std::sync::Arc;

pub struct Site(pub Arc<Env>);

impl agentd_jobs::Site for Site {
    fn connect(&self) -> Result<Client, Error> {
        let client = Client::standalone(|command| {
            command.env_clear().envs(&*self.0);
        });
        client.map_err(|error| Error::new(ErrorKind::Failed, error))
    }

    fn http(&self, _: &reqwest::Url, _: &Env) -> Result<reqwest::Client, String> {
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        client.build().map_err(|error| error.to_string())
    }

    fn announce(&self, _: JobState) {}
}
