//! `session/bisect`: which of a session's steps broke a check.

use std::sync::Arc;

use agentd_harness::verify;
use agentd_platform::blocking;
use agentd_protocol::{BisectParams, Culprit, Error, Policy};

use super::worktrees::enter;
use crate::{Session, agent::AgentParts};

/// No dialog opens: a check that would need one has to be named.
pub async fn bisect(session: Session, params: BisectParams) -> Result<Culprit, Error> {
    let handle = session.handle.clone();
    handle
        .operate_under(Some(Policy::Deny), |run| async move {
            let _lock = enter(&session).await?;
            let scope = session.scope().await?;
            let log = run.host.log().await?;
            let (checker, calls) = blocking(move || {
                let parts = AgentParts::new(&scope, &mut scope.config())?;
                parts.guards.masking.learn(&[]);
                let checker = match params.check {
                    Some(command) => Arc::new(parts.checker.with_command(command, None)),
                    None => parts.checker,
                };
                Ok((checker, scope.history(&log)?.calls(&log)?))
            })
            .await?;
            Ok(verify::bisect(&checker, &run, calls).await?)
        })
        .await
}
