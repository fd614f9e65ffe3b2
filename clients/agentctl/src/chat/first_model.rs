//! Leads a user who has no model to one, before their first chat.

use agentd_client::Client;
use agentd_protocol::{
    ModelsParams, Scope, SessionOptions,
    method::{AuthList, ModelsList},
};
use anyhow::Result;

use crate::{Target, session::here, terminal::note};

pub async fn offer_set_up(target: &Target, client: &Client, options: SessionOptions) -> Result<()> {
    if options.model.is_some() {
        return Ok(());
    }
    let scope = Scope { session: None, cwd: Some(here()?), options };
    // A fault in the configuration is the first prompt's to report.
    let Ok(keys) = client.call::<AuthList>(&scope).await else { return Ok(()) };
    if keys.credentials.iter().any(|key| key.problem.is_none()) {
        return Ok(());
    }
    let usable = ModelsParams { scope, usable: true };
    if !client.call::<ModelsList>(&usable).await.is_ok_and(|models| models.current.is_none()) {
        return Ok(());
    }
    note("No model is set up yet.");
    // In a process of its own, as its reader of the terminal cannot be stopped.
    let mut guide = tokio::process::Command::new(std::env::current_exe()?);
    guide.arg("login").args(target.standalone.then_some("--standalone"));
    guide.args(target.remote.as_ref().map(|remote| format!("--remote={remote}")));
    guide.status().await?;
    Ok(())
}
