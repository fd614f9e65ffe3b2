//! `agentctl run`: one prompt, followed to the end of its run.

use std::io;

use agentd_client::Client;
use agentd_protocol::{
    method::{SessionCreate, SessionOpen, SessionPrompt},
    *,
};
use anyhow::{Result, bail};

use crate::{
    Exit, Target, Usage,
    cli::{RunArguments, Start},
    flags::{self, OnAsk},
    follow::Follower,
    input,
    prompt::{JOINS_A_RUN, to_the_end, was_streamed_in_view},
    render::Renderer,
    session,
    terminal::{self, note},
};

pub async fn run(target: &Target, mut arguments: RunArguments) -> Result<Exit> {
    if target.standalone && arguments.on_ask == Some(OnAsk::Wait) {
        bail!(Usage("no other frontend can reach a --standalone daemon, so --on-ask wait would wait forever".into()));
    }
    if target.standalone && arguments.detach {
        bail!(Usage(
            "a --standalone daemon ends with this command, so the run cannot be detached".into()
        ));
    }
    let RunArguments { max_turns, max_cost, max_tokens, .. } = arguments;
    let output_schema = arguments.output_schema.as_deref().map(input::schema).transpose()?;
    arguments.start.hand_over_prompt(&mut arguments.prompt);
    let attempts = arguments.attempts.map(|count| AttemptParams {
        count,
        models: arguments.start.choices.take_models(),
        judge: arguments.judge.clone(),
    });
    let prompt = PromptParams {
        attempts,
        max_turns,
        max_cost,
        max_tokens,
        output_schema,
        ..input::gather(&arguments.prompt, arguments.start.worktree.as_mut())?
    };
    let policy = OnAsk::or_usual(arguments.on_ask);
    if arguments.detach {
        let prompt = PromptParams {
            on_ask: policy.and_then(OnAsk::automatic),
            keep_outcome: true,
            ..prompt
        };
        return target.with(async |client| detach(client, &arguments, prompt).await).await;
    }
    let screen = if arguments.json { Renderer::json() } else { Renderer::text(io::stderr()) };
    let end = target
        .with(async |client| {
            let session_id = open(client, &arguments.start, policy.is_none()).await?.0.session_id;
            let mut follower = Follower::new(client, session_id, screen, policy)?;
            // A script that starts agents side by side leaves their work for a person to land.
            follower.is_unattended = arguments.start.worktree.is_some() && !terminal::is_attended();
            to_the_end(follower, prompt).await
        })
        .await?;

    match &end.output {
        _ if arguments.json => {}
        Some(output) => terminal::print(&terminal::json(output))?,
        None if arguments.output_schema.is_some() => {}
        // Attempts stream in sessions of their own.
        None if was_streamed_in_view() && end.attempts.is_empty() => {}
        None => terminal::content(&end.text)?,
    }
    if arguments.output_schema.is_some() && end.output.is_none() && end.outcome == Outcome::Done {
        bail!("that command gives no answer for --output-schema to check");
    }
    Ok(end.outcome.into())
}

async fn detach(client: &Client, arguments: &RunArguments, prompt: PromptParams) -> Result<Exit> {
    let session_id =
        open(client, &arguments.start, arguments.on_ask.is_none() && terminal::is_attended())
            .await?
            .0
            .session_id;
    let prompt = PromptParams { session_id, ..prompt };
    if client.call::<SessionPrompt>(&prompt).await?.queued {
        note(JOINS_A_RUN);
    }
    terminal::print(&prompt.session_id).map(|()| Exit::Done)
}

/// Also says whether the session is new.
pub async fn open(client: &Client, arguments: &Start, interactive: bool) -> Result<(Opened, bool)> {
    let options =
        SessionOptions { name: arguments.name.clone(), interactive, ..arguments.choices.options() };
    let session =
        if arguments.latest { session::latest(client).await? } else { arguments.session.clone() };
    if let Some(session) = session {
        return Ok((
            client
                .call::<SessionOpen>(&OpenParams {
                    session: session::named(client, session).await?,
                    keep_env: false,
                    options,
                })
                .await?,
            false,
        ));
    }
    if arguments.latest {
        note("this folder has no session yet, so a new one starts");
    }
    let mut params = CreateParams {
        cwd: session::here()?,
        no_session: arguments.no_session,
        worktree: flags::worktree(&arguments.worktree),
        with_changes: arguments.with_changes,
        options,
        ..CreateParams::default()
    };
    if let Some(source) = &arguments.fork {
        params.fork = Some(session::named(client, source.clone()).await?);
    }
    let opened = client.call::<SessionCreate>(&params).await?;
    if params.worktree.is_some() {
        let Opened { cwd, session_id, .. } = &opened;
        let name = arguments.worktree.as_ref().and_then(Option::as_ref).unwrap_or(session_id);
        note(&format!("working in {}; `agentctl land {name}` lands the work", cwd.display()));
    }
    Ok((opened, arguments.fork.is_none() && arguments.name.is_none()))
}
