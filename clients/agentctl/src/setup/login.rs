//! `agentctl login`: a login in a browser, and the questions that lead a new user to a first model.

use agentd_cli::far_side;
use agentd_client::{Client, open_in_browser};
use agentd_protocol::{method::*, *};
use anyhow::{Result, bail};
use tokio::sync::mpsc;

use super::unseen::typed_unseen;
use crate::{
    Target, Usage,
    terminal::{self, advise, note, print, visible},
};

const CHOICES: &str = "How should agentd reach a model?
  1  Continue with ChatGPT, and use your plan
  2  With an API key
  3  With Ollama, a cloud or a server of your own";
const OTHER_WAYS: &str = "Name the model when you start:
  agentctl --model ollama/NAME
  agentctl --model amazon-bedrock/sonnet    (or google-vertex/gemini, azure/DEPLOYMENT)
  agentctl --base-url http://127.0.0.1:8080/v1 --model NAME";

type Lines = mpsc::Receiver<String>;

pub async fn login(target: &Target, provider: Option<String>, json: bool) -> Result<()> {
    if provider.is_none() && !terminal::is_attended() {
        bail!(Usage("name the provider, as in `agentctl login openai`".into()));
    }
    let mut lines = terminal::lines();
    target
        .with(async |client| match provider {
            Some(provider) => to_provider(client, provider, &mut lines, json).await,
            None => guide(client, &mut lines).await,
        })
        .await
}

/// Shows the page, and takes the address that it led to if that is typed before the browser is back.
pub async fn finish(
    client: &Client,
    started: LoginStarted,
    lines: &mut Lines,
    json: bool,
) -> Result<()> {
    // Another machine does not get to open this one's files or programs.
    let may_open = client.far_folder().is_none() || started.url.starts_with("https://");
    let is_open = may_open && open_in_browser(&started.url);
    if json {
        print(&json::encode(&started))?;
    } else {
        let lead = if is_open {
            "Log in on the page that is opening:"
        } else {
            "Open this page in a browser:"
        };
        note(&format!(
            "{lead}\n\n{}\n\nOn another machine the browser ends at an address that does not load. Paste that address here.",
            started.url
        ));
    }
    let wait = async |redirect| {
        client
            .call::<LoginWait>(&LoginWaitParams { login_id: started.login_id.clone(), redirect })
            .await
    };
    let mut by_browser = std::pin::pin!(wait(None));
    let changed = loop {
        let pasted = tokio::select! {
            changed = &mut by_browser => break changed?,
            Some(line) = lines.recv() => wait(Some(line)).await,
        };
        match pasted {
            Err(error) if error.is(ErrorKind::InvalidParams) => note(&error.message),
            changed => break changed?,
        }
    };
    if json { print(&json::encode(&changed)) } else { print(&visible(&changed.message)) }
}

async fn to_provider(
    client: &Client,
    provider: String,
    lines: &mut Lines,
    json: bool,
) -> Result<()> {
    let started = client.call::<AuthLogin>(&ProviderParams { provider }).await?;
    finish(client, started, lines, json).await
}

async fn guide(client: &Client, lines: &mut Lines) -> Result<()> {
    eprintln!("{CHOICES}");
    match &*ask("Choose 1, 2 or 3, or just Enter to skip: ", lines).await {
        "1" => to_provider(client, "openai".into(), lines, false).await,
        "2" => store_key(client, lines).await,
        "3" => print(&visible(&OTHER_WAYS.replace("agentctl", far_side::agentctl()))),
        _ => advise("nothing was set up; `agentctl login` asks again"),
    }
}

async fn store_key(client: &Client, lines: &mut Lines) -> Result<()> {
    let models = client.call::<ModelsList>(&ModelsParams::default()).await?.models;
    let mut providers: Vec<_> =
        models.into_iter().filter(|model| model.needs_key).map(|model| model.provider).collect();
    providers.dedup();
    for (number, provider) in (1..).zip(&providers) {
        eprintln!("  {number}  {}", visible(provider));
    }
    let typed = ask("Whose key is it? ", lines).await;
    let numbered =
        typed.parse::<usize>().ok().and_then(|number| providers.get(number.checked_sub(1)?));
    let provider = numbered.cloned().unwrap_or(typed);
    let key = typed_unseen(lines).await?;
    let Changed { path, message } = client.call::<AuthSet>(&SetKeyParams { provider, key }).await?;
    advise(&format!("{}: {message}. `agentctl doctor --probe` tries it", path.display()))
}

async fn ask(question: &str, lines: &mut Lines) -> String {
    eprint!("{question}");
    lines.recv().await.unwrap_or_default().trim().into()
}
