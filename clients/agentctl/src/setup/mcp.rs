//! `agentctl mcp`.

use agentd_protocol::{method::*, *};
use anyhow::Result;
use serde_json::{Value, json};

use super::{ask, change, cli::McpCommand, login::finish, output, scope_of};
use crate::{
    Target, Usage,
    session::here,
    table::table,
    terminal::{self, advise, note, one_line, print, visible},
    word,
};

pub async fn mcp(target: &Target, command: McpCommand) -> Result<()> {
    let scope = Scope { cwd: Some(here()?), ..Scope::default() };
    match command {
        McpCommand::List { connect, scope } => output(
            &scope,
            &ask::<McpList>(target, &scope, |scope| McpListParams { scope, connect }).await?,
            show,
        ),
        McpCommand::Add { name, target: words, env, header, description, direct, global } => {
            let is_url = words[0].contains("://");
            anyhow::ensure!(
                if is_url { words.len() == 1 && env.is_empty() } else { header.is_empty() },
                Usage("a URL takes only --header, and a command only arguments and --env".into())
            );
            let fields = [
                (if is_url { "url" } else { "command" }, json!(words[0])),
                ("args", json!(words[1..])),
                ("env", pairs(&env, '=')?),
                ("headers", pairs(&header, ':')?),
                ("description", json!(description)),
                ("exposure", json!(direct.then_some("direct"))),
            ];
            let given = fields
                .into_iter()
                .filter(|(_, value)| ![json!(null), json!([]), json!({})].contains(value));
            let entry = given.map(|(name, value)| (name.into(), value)).collect();
            change::<McpAdd>(target, McpEditParams { scope, name, entry, global }).await
        }
        McpCommand::Login { name, scope } => {
            let mut lines = terminal::lines();
            target
                .with(async |client| {
                    let params = McpLoginParams { scope: scope_of(client, &scope).await?, name };
                    finish(client, client.call::<McpLogin>(&params).await?, &mut lines, scope.json)
                        .await
                })
                .await
        }
        McpCommand::Logout { name, scope } => {
            let changed =
                ask::<McpLogout>(target, &scope, |scope| McpLoginParams { scope, name }).await?;
            output(&scope, &changed, |changed| print(&visible(&changed.message)))
        }
        McpCommand::Remove { name, global } => {
            change::<McpRemove>(target, McpEditParams { scope, name, entry: Object::new(), global })
                .await
        }
    }
}

fn pairs(given: &[String], between: char) -> Result<Value> {
    let pair = |text: &String| {
        let (name, value) =
            text.split_once(between).ok_or(Usage(format!("write it as NAME{between}VALUE")))?;
        Ok((name.trim().to_owned(), value.trim().to_owned()))
    };
    given.iter().map(pair).collect()
}

fn show(McpServers { servers, findings }: &McpServers) -> Result<()> {
    let row = |McpServer { name, target, path, direct, state, tools, .. }: &McpServer| {
        let on = if *direct { "always" } else { "on demand" };
        let tools = tools.map(|count| count.to_string()).unwrap_or_default();
        vec![
            name.clone(),
            on.into(),
            word(state),
            tools,
            one_line(target, 40),
            path.display().to_string(),
        ]
    };
    match servers.is_empty() {
        true => advise("No MCP server is in force. `agentctl mcp add` adds one.")?,
        false => {
            table(&["SERVER", "ON", "STATE", ">TOOLS", "TARGET", "FILE"], servers.iter().map(row))?
        }
    }
    for server in servers {
        if let Some(error) = &server.error {
            note(&visible(&format!("{}: {error}", server.name)));
        }
    }
    for finding in findings {
        note(&visible(&finding.to_string()));
    }
    Ok(())
}
