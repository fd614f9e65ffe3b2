//! A worker as the place where a job's sessions run: each connection is a private daemon.

use std::{path::Path, sync::Arc};

use agentd_client::Client;
use agentd_jobs::{Env, Site as _, problems};
use agentd_protocol::{
    Breakdown, Error, ErrorKind, JobState, Scope, SessionOptions, method::ContextShow,
};
use anyhow::anyhow;

pub struct Site(pub Arc<Env>);

impl Site {
    /// Also shows that `agentd` runs.
    pub async fn ensure_model(&self, cwd: &Path, options: SessionOptions) -> anyhow::Result<()> {
        let daemon = self.connect()?;
        let shown = daemon
            .call::<ContextShow>(&Scope { session: None, cwd: Some(cwd.into()), options })
            .await;
        daemon.close().await;
        let Breakdown { model, findings, .. } = shown.map_err(|error| anyhow!("{error}"))?;
        Ok(problems(findings, model.is_some()).map(drop)?)
    }
}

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

    fn is_sole_writer(&self) -> bool {
        true
    }
}
