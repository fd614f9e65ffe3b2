//! The methods that log in and out, at a provider or at an MCP server.

use agentd_logins::{ChatGpt, Web};
use agentd_mcp::Login;
use agentd_protocol::*;

use crate::{agent::AgentParts, caller::Caller};

pub async fn log_in(caller: &Caller, params: ProviderParams) -> Result<LoginStarted, Error> {
    let (login, web) = of_provider(caller, &params.provider).await?;
    let path = login.path().to_owned();
    caller.services.logins.give_up(&path).await;
    Ok(caller.services.logins.start(login.begin(web).await.map_err(failed)?, path))
}

pub async fn log_out(caller: &Caller, params: ProviderParams) -> Result<Changed, Error> {
    let (login, web) = of_provider(caller, &params.provider).await?;
    let message = match login.log_out(&web).await.map_err(failed)? {
        None => return Err(Error::new(ErrorKind::NotFound, "nobody is logged in to openai")),
        Some(true) => "logged out of ChatGPT",
        Some(false) => {
            "logged out here, but OpenAI did not confirm it; disconnect agentd in ChatGPT's settings"
        }
    };
    Ok(Changed { path: login.path().into(), message: message.into() })
}

pub async fn log_in_to_server(
    caller: &Caller,
    params: McpLoginParams,
) -> Result<LoginStarted, Error> {
    let name = params.name.clone();
    let login = of_server(caller, params).await?;
    let path = login.slot().path().to_owned();
    caller.services.logins.give_up(&path).await;
    let begun = login
        .begin()
        .await
        .map_err(|problem| failed(format!("cannot log in to {name}: {problem}")))?;
    Ok(caller.services.logins.start(begun, path))
}

pub async fn log_out_of_server(caller: &Caller, params: McpLoginParams) -> Result<Changed, Error> {
    let name = params.name.clone();
    let login = of_server(caller, params).await?;
    let slot = login.slot();
    let _lock = slot.lock().await.map_err(failed)?;
    if !slot.remove().map_err(failed)? {
        return Err(Error::new(ErrorKind::NotFound, format!("nobody is logged in to {name}")));
    }
    Ok(Changed { path: slot.path().into(), message: format!("logged out of {name}") })
}

pub async fn wait(caller: &Caller, params: LoginWaitParams) -> Result<Changed, Error> {
    let ending = caller.services.shutdown.run_until_cancelled(caller.services.logins.wait(params));
    ending.await.unwrap_or_else(|| Err(agentd_runtime::shutting_down()))
}

async fn of_provider(caller: &Caller, provider: &str) -> Result<(ChatGpt, Web), Error> {
    if provider != ChatGpt::PROVIDER {
        let problem = "only openai has a login, as other subscriptions admit only their vendors' own \
                       programs; store a key with `agentctl auth set PROVIDER`";
        return Err(Error::new(ErrorKind::InvalidParams, problem));
    }
    let services = caller.services.clone();
    let env = caller.env_or_daemons();
    agentd_platform::blocking(move || {
        let proxy = services.home_config().settings.preferences().proxy;
        Ok((ChatGpt::of_home(&services.homes.ours), services.models.web(&env, proxy.as_deref())))
    })
    .await
}

async fn of_server(
    caller: &Caller,
    McpLoginParams { scope, name }: McpLoginParams,
) -> Result<Login, Error> {
    let wanted = name.clone();
    let found = caller.in_scope(scope, move |scope| {
        let mut config = scope.config();
        let surroundings = AgentParts::new(&scope, &mut config)?.surroundings;
        let server = config.mcp_servers().into_iter().find(|(name, ..)| *name == wanted);
        let missing = format!("there is no MCP server {wanted:?}; `agentctl mcp list` shows them");
        Ok((server.ok_or(Error::new(ErrorKind::NotFound, missing))?.1, surroundings))
    });
    let (entry, surroundings) = found.await?;
    let login = Login::of(&entry, &surroundings).await;
    login.map_err(|problem| Error::new(ErrorKind::InvalidParams, format!("{name}: {problem}")))
}

fn failed(problem: String) -> Error {
    Error::new(ErrorKind::Failed, problem)
}
