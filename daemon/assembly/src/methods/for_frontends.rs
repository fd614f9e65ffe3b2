//! What a frontend does to a loaded session beside configuring it: prompting, serving tools, leaving.

use std::sync::atomic::Ordering::Relaxed;

use agentd_config::Env;
use agentd_platform::blocking;
use agentd_protocol::{peer::Peer, *};
use agentd_runtime::{OnBehalfOf, Options, Proposal, shutting_down};

use super::resending::prompt_once;
use crate::{
    agent::{AgentParts, YIELDING_TOOLS},
    caller::Caller,
    session::Session,
};

/// Of the session's frontends, the one that prompts is the one whose buffers and keys count.
pub async fn prompt(
    session: &Session,
    caller: &Caller,
    frontend: &Peer,
    params: PromptParams,
) -> Result<Accepted, Error> {
    session.resources.programs.frontend_tools.editor.prefer(frontend);
    if let Some(newer) = caller.env.clone()
        && !caller.is_extension
        && !session.resources.has_own_env.load(Relaxed)
        && caller.services.sessions.options_of(&params.session_id).await.env != caller.env
    {
        renew_keys(session, newer).await?;
    }
    match params.prompt_id.clone() {
        Some(id) => prompt_once(session, id, params).await,
        None => session.handle.prompt(params, None, OnBehalfOf::Itself).await,
    }
}

async fn renew_keys(session: &Session, newer: Env) -> Result<(), Error> {
    let services = session.services.clone();
    let mut catalog =
        blocking(move || Ok(services.home_config().catalog(services.env.clone()))).await?;
    let renew = move |options: &mut Options| {
        catalog.env = options.env.clone().unwrap_or(catalog.env);
        let env = catalog.with_keys_of(&newer);
        if env != catalog.env {
            options.env = Some(env);
        }
    };
    session.handle.change_options(renew).await
}

pub async fn register_tools(
    session: &Session,
    frontend: &Peer,
    params: RegisterParams,
) -> Result<(), Error> {
    let scope = session.scope().await?;
    let taken = blocking(move || {
        let parts = AgentParts::new(&scope, &mut scope.config())?;
        let names = parts.loadout.catalog.tool_names().into_iter();
        Ok(names.filter(|name| !YIELDING_TOOLS.contains(name)).map(String::from).collect())
    });
    let tools = &session.resources.programs.frontend_tools;
    tools.register(&params.session_id, frontend, params.tools, taken.await?).await
}

pub async fn leave(caller: &Caller, params: LeaveParams) -> Result<(), Error> {
    propose(caller, &params.session_id, Proposal::Leave(&params)).await
}

/// Only a loaded session has hooks to ask.
pub(super) async fn propose(
    caller: &Caller,
    session_id: &str,
    proposal: Proposal<'_>,
) -> Result<(), Error> {
    let Some(session) = Session::loaded(&caller.services, session_id) else { return Ok(()) };
    tokio::select! {
        biased;
        offered = session.handle.propose(proposal) => offered.map(drop),
        () = caller.services.shutdown.cancelled() => Err(shutting_down()),
    }
}
