//! Names of sessions and labels of entries. Each is masked before it is stored, as a script or an
//! extension may have made it from a prompt.

use agentd_platform::blocking;
use agentd_protocol::Error;

use crate::{Session, scope::SessionScope};

/// Returns the masked name.
pub async fn rename(session: &Session, name: String) -> Result<String, Error> {
    let name = masked(session.scope().await?, name).await?;
    session.handle.rename(name.clone()).await?;
    Ok(name)
}

/// Returns the masked label.
pub async fn label(session: &Session, entry: String, label: String) -> Result<String, Error> {
    let label = masked(session.scope().await?, label).await?;
    session.handle.label(entry, label.clone()).await?;
    Ok(label)
}

pub(super) async fn masked(scope: SessionScope, mut text: String) -> Result<String, Error> {
    blocking(move || {
        scope.secrets_for(&text).mask(&mut text);
        Ok(text)
    })
    .await
}
