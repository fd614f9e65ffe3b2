//! The methods for MCP servers.

use std::{path::PathBuf, sync::Arc};

use agentd_mcp::Server;
use agentd_platform::blocking;
use agentd_protocol::*;
use futures_util::future::join_all;

use super::setup::edit_project;
use crate::{agent::AgentParts, caller::Caller, session::Session};

pub async fn list(
    caller: &Caller,
    McpListParams { scope, connect }: McpListParams,
) -> Result<McpServers, Error> {
    let (id, entries, surroundings, findings) = caller
        .in_scope(scope, |scope| {
            let mut config = scope.config();
            let surroundings = AgentParts::new(&scope, &mut config)?.surroundings;
            let entries = config.mcp_servers();
            Ok((
                scope.id().to_owned(),
                entries,
                surroundings,
                config.take_left_out(&[Topic::Mcp, Topic::Trust]),
            ))
        })
        .await?;
    let pool = match Session::loaded(&caller.services, &id) {
        Some(session) => session.resources.programs.servers.clone(),
        None => Arc::default(),
    };
    let describe = async |(name, entry, path): (String, agentd_mcp::Entry, PathBuf)| {
        let (target, direct) = (entry.target(), entry.is_direct());
        let own =
            pool.find(&name).filter(|own| own.entry == entry && own.state().0 != McpState::Unused);
        let server =
            own.unwrap_or_else(|| Arc::new(Server::new(name.clone(), entry, surroundings.clone())));
        if connect {
            let _ = server.connect().await;
        }
        let (state, tools, error) = server.state();
        McpServer { name, target, path, direct, state, tools, error }
    };
    Ok(McpServers { servers: join_all(entries.into_iter().map(describe)).await, findings })
}

pub async fn add(caller: &Caller, params: McpEditParams) -> Result<Changed, Error> {
    let McpEditParams { scope, name, entry, global } = params;
    edit_project(caller, scope, move |config, _| config.add_mcp_server(&name, entry, global)).await
}

pub async fn remove(caller: &Caller, params: McpEditParams) -> Result<Changed, Error> {
    let McpEditParams { scope, name, global, .. } = params;
    edit_project(caller, scope, move |config, _| config.remove_mcp_server(&name, global)).await
}

/// One of the session's servers, as the configuration now has it. This does not connect to it.
pub(crate) async fn server(session: &Session, name: String) -> Result<Arc<Server>, Error> {
    let scope = session.scope().await?;
    blocking(move || {
        AgentParts::new(&scope, &mut scope.config())?.keep_servers(&scope);
        let missing = format!("there is no MCP server {name:?}; `agentctl mcp list` shows them");
        scope.programs.servers.find(&name).ok_or(Error::new(ErrorKind::NotFound, missing))
    })
    .await
}
