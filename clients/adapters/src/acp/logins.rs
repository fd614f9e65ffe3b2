//! The ways to a first model that an editor can offer.

use agent_client_protocol_schema::v1 as acp;
use agentd_client::{Client, open_in_browser};
use agentd_protocol::{
    Error, ErrorKind, LoginWaitParams, ProviderParams,
    method::{AuthLogin, LoginWait},
};

const CHATGPT: &str = "chatgpt";
const IN_TERMINAL: &str = "terminal";

pub fn methods(daemon: &Client, abilities: &acp::ClientCapabilities) -> Vec<acp::AuthMethod> {
    let chatgpt = acp::AuthMethodAgent::new(CHATGPT, "Continue with ChatGPT")
        .description("Uses your plan. For an API key, run `agentctl login` in a terminal");
    let mut methods = Vec::new();
    // The browser could not come back to another machine.
    if daemon.far_folder().is_none() {
        methods.push(acp::AuthMethod::Agent(chatgpt));
    }
    if abilities.auth.terminal {
        let guide = acp::AuthMethodTerminal::new(IN_TERMINAL, "Enter an API key")
            .args(vec!["--login".into()]);
        methods.push(acp::AuthMethod::Terminal(guide));
    }
    methods
}

pub async fn authenticate(daemon: &Client, request: acp::AuthenticateRequest) -> Result<(), Error> {
    match &*request.method_id.0 {
        CHATGPT if daemon.far_folder().is_none() => {}
        // The editor has run it.
        IN_TERMINAL => return Ok(()),
        _ => return Err(Error::new(ErrorKind::InvalidParams, "there is no such way to log in")),
    }
    let started = daemon.call::<AuthLogin>(&ProviderParams { provider: "openai".into() }).await?;
    if !open_in_browser(&started.url) {
        let problem = "no browser can be opened here; run `agentctl login openai` in a terminal";
        return Err(Error::new(ErrorKind::Failed, problem));
    }
    daemon
        .call::<LoginWait>(&LoginWaitParams { login_id: started.login_id, redirect: None })
        .await?;
    Ok(())
}
