//! The methods for MCP servers and for a project's memory.

use std::{path::PathBuf, sync::Arc};

use agentd_mcp::Server;
use agentd_protocol::*;
use futures_util::future::join_all;

use super::{Connection, Reply, setup::edit_project};

const PAGE: u32 = 500;

impl Connection {
    pub(super) async fn mcp_servers(
        self: Arc<Self>,
        McpListParams { scope, connect }: McpListParams,
    ) -> Reply<McpServers> {
        let daemon = self.daemon.clone();
        let (id, entries, surroundings, findings) = self
            .in_scope(scope, |basis| {
                let mut config = basis.config();
                let guards = basis.kit(&mut config)?.guards;
                let (entries, surroundings) =
                    (config.mcp_servers(), basis.surroundings(&config, &guards));
                let mut findings = config.take_findings();
                findings.retain(|finding| {
                    finding.status != FindingStatus::Ok && matches!(&*finding.kind, "mcp" | "trust")
                });
                Ok((basis.id, entries, surroundings, findings))
            })
            .await?;
        let pool = match daemon.sessions.loaded(&id) {
            Some(session) => session.call(|session| Ok(session.live.servers.clone())).await?,
            None => Arc::default(),
        };
        let describe = async |(name, entry, path): (String, agentd_mcp::Entry, PathBuf)| {
            let (target, direct) = (entry.target(), entry.is_direct());
            let own = pool
                .find(&name)
                .filter(|own| own.entry == entry && own.state().0 != McpState::Unused);
            let server = own.unwrap_or_else(|| {
                Arc::new(Server::new(name.clone(), entry, surroundings.clone()))
            });
            if connect {
                let _ = server.connect().await;
            }
            let (state, tools, error) = server.state();
            McpServer { name, target, path, direct, state, tools, error }
        };
        Ok(McpServers { servers: join_all(entries.into_iter().map(describe)).await, findings })
    }

    pub(super) async fn add_mcp_server(
        self: Arc<Self>,
        McpEditParams { scope, name, entry, global }: McpEditParams,
    ) -> Reply<Changed> {
        self.in_scope(scope, move |basis| {
            edit_project(&basis, |config| config.add_mcp_server(&name, entry, global))
        })
        .await
    }

    pub(super) async fn remove_mcp_server(
        self: Arc<Self>,
        McpEditParams { scope, name, global, .. }: McpEditParams,
    ) -> Reply<Changed> {
        self.in_scope(scope, move |basis| {
            edit_project(&basis, |config| config.remove_mcp_server(&name, global))
        })
        .await
    }

    pub(super) async fn facts(
        self: Arc<Self>,
        FactsParams { cwd, query, all, offset }: FactsParams,
    ) -> Reply<Facts> {
        self.in_scope(Scope { cwd, ..Scope::default() }, move |basis| {
            basis.memory().search(query.as_deref(), all, offset, PAGE)
        })
        .await
    }

    pub(super) async fn forget(
        self: Arc<Self>,
        ForgetParams { cwd, id }: ForgetParams,
    ) -> Reply<Fact> {
        self.in_scope(Scope { cwd, ..Scope::default() }, move |basis| basis.memory().forget(id))
            .await
    }
}
