//! `agentctl notify`: trying out the `notify` setting.

use agentd_protocol::{Empty, NotifyAttempt, method::NotifyTest};
use anyhow::Result;

use crate::{
    Exit, Target,
    terminal::{self, note, print},
};

pub async fn notify(target: &Target, json: bool) -> Result<Exit> {
    let tried = target.with(async |client| Ok(client.call::<NotifyTest>(&Empty {}).await?)).await?;
    if json {
        print(&terminal::json(&tried.attempts))?;
    } else {
        for NotifyAttempt { setting, error } in &tried.attempts {
            match error {
                Some(error) => note(error),
                None => print(&format!("{setting} took a test message"))?,
            }
        }
    }
    let has_failed = tried.attempts.iter().any(|attempt| attempt.error.is_some());
    Ok(if has_failed { Exit::Failed } else { Exit::Done })
}
