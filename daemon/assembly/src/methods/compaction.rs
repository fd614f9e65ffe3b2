//! Compacting by hand.

use agentd_agent::Run;
use agentd_platform::blocking;
use agentd_protocol::{CompactParams, Compacted, Error};

use crate::{agent::models, running_extensions, session::Session};

pub async fn compact(session: Session, params: CompactParams) -> Result<Compacted, Error> {
    let handle = session.handle.clone();
    handle.operate(|run| async move { compact_in(&session, &run, params).await }).await
}

/// An extension may want to write the summary, so they are started for it.
pub(crate) async fn compact_in(
    session: &Session,
    run: &Run,
    params: CompactParams,
) -> Result<Compacted, Error> {
    let extensions = &session.resources.programs.extensions;
    if !extensions.is_in_use() {
        run.unless_aborted(running_extensions::update(session)).await??;
        run.unless_aborted(extensions.begin()).await?;
    }
    let scope = session.scope().await?;
    blocking(move || models::compactor(&scope)).await?.manually(run, params).await
}
