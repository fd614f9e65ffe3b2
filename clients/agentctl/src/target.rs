//! Which daemon a command talks to: the shared one, a private one, or another machine's.

use std::path::PathBuf;

use agentd_cli::{far_side, terminal::note};
use agentd_client::{Client, Remote, version_warning};
use agentd_protocol::InitializeParams;
use anyhow::{Context, Result};

use crate::link;

#[derive(Clone, Default)]
pub struct Target {
    pub standalone: bool,
    pub remote: Option<Remote>,
    /// Where the daemon is to keep our sessions.
    pub session_dir: Option<PathBuf>,
    /// The command owns the screen, and says itself how the link stands.
    pub is_quiet: bool,
}

impl Target {
    /// Connects, does the work, and lets a private daemon shut down in order whatever happened.
    pub async fn with<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        self.using(self.connect().await?, work).await
    }

    /// Starts the daemon if need be, and does not greet it.
    pub async fn connect(&self) -> Result<Client> {
        Ok(match &self.remote {
            Some(remote) => Client::remote(remote).await?,
            None if self.standalone => Client::standalone(|_| {})?,
            None => Client::shared().await?,
        })
    }

    /// Connects to the machine's shared daemon only if it is running, and does not greet it.
    pub async fn running(&self) -> Result<Option<Client>> {
        Ok(match &self.remote {
            Some(remote) => Client::remote_running(remote).await?,
            None => Client::running().await?,
        })
    }

    pub async fn using<T>(
        &self,
        client: Client,
        work: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        let working = async {
            self.greet(&client).await?;
            work(&client).await
        };
        let outcome = tokio::select! {
            biased;
            never = link::tell(&client), if !self.is_quiet => never,
            outcome = working => outcome,
        };
        client.close().await;
        outcome
    }

    pub async fn greet(&self, client: &Client) -> Result<()> {
        if let (Some(far_side), Some(folder)) = (far_side::get(), client.far_folder()) {
            far_side.set_folder(folder);
        }
        let params =
            InitializeParams { session_dir: self.session_dir.clone(), ..Default::default() };
        let daemon = client.initialize(params).await.context("cannot talk to the daemon")?;
        version_warning(&daemon).inspect(|warning| note(warning));
        Ok(())
    }
}
