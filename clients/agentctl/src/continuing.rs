//! `agentctl continue`: takes up the runs that a crash has cut short.
//!
//! It only sends a prompt. The session's file has its mode and its queue, and the daemon has
//! already told the model which calls have no known outcome.

use std::{collections::HashMap, io};

use agentd_client::Client;
use agentd_protocol::{method::*, *};
use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::json;

use crate::{
    Choices, Exit, Target, Usage,
    flags::OnAsk,
    follow::Follower,
    prompt::{to_the_end, was_streamed_in_view},
    render::Renderer,
    session,
    terminal::{self, note, one_line, print, visible},
};

const GO_ON: &str = "Your run was cut short by a crash. Go on from where it stopped. If a call's \
                     outcome is unknown, look at what it has done before you repeat it.";

#[derive(Args)]
pub struct ContinueArguments {
    /// Continue this one, and follow its run [default: every interrupted session, detached]
    session: Option<String>,
    /// Print the session's id and return at once
    #[arg(long)]
    detach: bool,
    /// How to answer dialogs [default: as `run` does; with no SESSION, they wait in the inbox]
    #[arg(long, value_name = "POLICY")]
    on_ask: Option<OnAsk>,
    /// Print every event as a line of JSON, or if detached a list of {sessionId, promptId}
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "In place of the session's own choices")]
    choices: Choices,
}

pub async fn continue_runs(target: &Target, arguments: ContinueArguments) -> Result<Exit> {
    let ContinueArguments { session, detach, on_ask, json, choices } = arguments;
    if target.standalone && (detach || session.is_none() || on_ask == Some(OnAsk::Wait)) {
        bail!(Usage(
            "a --standalone daemon ends with this command and has no other frontend; name one \
             SESSION, without --detach or --on-ask wait"
                .into()
        ));
    }
    let options = choices.options();
    let continuing = target.with(async |client| {
        let Some(session) = session else {
            return continue_all(client, options, on_ask, json).await;
        };
        let prompt = prompt_for(client, session::named(client, session).await?, options).await?;
        let policy = OnAsk::or_usual(on_ask);
        if detach {
            let started = send_detached(client, prompt, policy).await?;
            return show_started(&[started], json).map(|()| Exit::Done);
        }
        let screen = if json { Renderer::json() } else { Renderer::text(io::stderr()) };
        let follower = Follower::new(client, prompt.session_id.clone(), screen, policy)?;
        let end = to_the_end(follower, prompt).await?;
        if !json && !was_streamed_in_view() {
            terminal::content(&end.text)?;
        }
        Ok(end.outcome.into())
    });
    continuing.await
}

/// Loads the session, and makes the prompt that continues it. It fails unless a crash interrupted it.
pub async fn prompt_for(
    client: &Client,
    session: String,
    options: SessionOptions,
) -> Result<PromptParams> {
    let open = OpenParams { session, keep_env: true, ..Default::default() };
    let session_id = client.call::<SessionOpen>(&open).await?.session_id;
    let look =
        AttachParams { session_id: session_id.clone(), limit: Some(1), ..Default::default() };
    let snapshot = client.call::<SessionAttach>(&look).await?;
    client.detach(&session_id).await?;
    ensure!(
        snapshot.status == Status::Idle,
        "that session is working; `agentctl attach {session_id}` shows it"
    );
    ensure!(
        snapshot.interrupted,
        "no crash has interrupted that session; `agentctl run --session {session_id} PROMPT` gives it more to do"
    );
    if let Some(job) = jobs_by_session(client).await?.get(&session_id) {
        bail!(
            "that session is a job's, which takes it up itself; `agentctl job resume {job}` follows it"
        );
    }
    client.call::<SessionOpen>(&OpenParams { options, ..open }).await?;
    Ok(prompt_after(&snapshot))
}

/// Two frontends that continue from the same entry give the same id, so only one prompt is taken.
pub fn prompt_after(snapshot: &Snapshot) -> PromptParams {
    let last = snapshot.history.entries.last().map_or("start", |entry| &entry.id);
    let last: String = last.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
    PromptParams {
        session_id: snapshot.session.session_id.clone(),
        text: GO_ON.into(),
        prompt_id: Some(format!("continue-{last}")),
        keep_outcome: true,
        ..PromptParams::default()
    }
}

/// The inbox's interrupted sessions, but for those of unfinished jobs, which go on by themselves.
pub async fn interrupted(client: &Client) -> Result<Vec<InboxItem>> {
    let of_jobs = jobs_by_session(client).await?;
    let mut items = client.call::<InboxList>(&InboxParams::default()).await?.items;
    items.retain(|it| {
        it.reason == InboxReason::Interrupted && !of_jobs.contains_key(&it.session_id)
    });
    Ok(items)
}

/// For each session that an unfinished job has in hand, that job's id.
async fn jobs_by_session(client: &Client) -> Result<HashMap<String, String>> {
    let mut jobs = HashMap::new();
    for JobState { job_id, .. } in client.call::<DaemonStatus>(&Empty {}).await?.jobs {
        let job = client.call::<JobShow>(&JobSelector { job: job_id }).await?;
        jobs.extend(job.sessions().map(|open| (open.session_id.clone(), job.job_id.clone())));
    }
    Ok(jobs)
}

/// One that cannot go on does not keep the others from their turn.
async fn continue_all(
    client: &Client,
    options: SessionOptions,
    policy: Option<OnAsk>,
    json: bool,
) -> Result<Exit> {
    let items = interrupted(client).await?;
    if items.is_empty() {
        note("the inbox has no interrupted session");
    }
    let mut started = Vec::new();
    let mut exit = Exit::Done;
    for InboxItem { session_id, name, .. } in items {
        let name = one_line(&name, 60);
        let sending = async {
            let prompt = prompt_for(client, session_id, options.clone()).await?;
            send_detached(client, prompt, policy).await
        };
        match sending.await {
            Ok(prompt) => {
                note(&format!("continuing {name}"));
                started.push(prompt);
            }
            Err(error) => {
                note(&format!("cannot continue {name}: {error:#}"));
                exit = Exit::Failed;
            }
        }
    }
    show_started(&started, json).map(|()| exit)
}

async fn send_detached(
    client: &Client,
    prompt: PromptParams,
    policy: Option<OnAsk>,
) -> Result<PromptParams> {
    let prompt = PromptParams { on_ask: policy.and_then(OnAsk::automatic), ..prompt };
    client.call::<SessionPrompt>(&prompt).await?;
    Ok(prompt)
}

fn show_started(prompts: &[PromptParams], json: bool) -> Result<()> {
    if json {
        let ids =
            |it: &PromptParams| json!({ "sessionId": it.session_id, "promptId": it.prompt_id });
        return print(&terminal::json(&Vec::from_iter(prompts.iter().map(ids))));
    }
    prompts.iter().try_for_each(|prompt| print(&visible(&prompt.session_id)))
}
