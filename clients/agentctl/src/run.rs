//! `agentctl run`: one prompt, followed to the end of its run.

use std::io::{self, IsTerminal};

use agentd_client::Client;
use agentd_protocol::{
    method::{QueueList, SessionCreate, SessionOpen, SessionPrompt},
    *,
};
use anyhow::{Context, Result, bail};

use crate::{
    Exit, Target, Usage,
    cli::{OnAsk, RunArguments, Start},
    follow::{Follower, Happening},
    input,
    ownership::Ownership,
    render::{Renderer, Style},
    session,
    terminal::{self, note},
};

pub async fn run(target: &Target, arguments: RunArguments) -> Result<Exit> {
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
    let prompt = PromptParams {
        max_turns,
        max_cost,
        max_tokens,
        output_schema,
        ..input::gather(&arguments.prompt)?
    };
    let policy = arguments.on_ask.or((!terminal::is_attended()).then_some(OnAsk::Deny));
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
            to_the_end(Follower::new(client, session_id, screen, policy)?, prompt).await
        })
        .await?;

    // On one terminal, the text has just been streamed where the user is looking.
    let was_shown = io::stdout().is_terminal() && io::stderr().is_terminal();
    match &end.output {
        _ if arguments.json => {}
        Some(output) => terminal::print(&terminal::json(output))?,
        None if was_shown || arguments.output_schema.is_some() => {}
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
        note(
            "the session is busy: the prompt joins its run, to which --on-ask and the --max-… limits do not apply",
        );
    }
    terminal::print(&prompt.session_id).map(|()| Exit::Done)
}

/// Sends the prompt, and follows the session until the run that took it ends.
pub async fn to_the_end(mut follower: Follower<'_>, mut prompt: PromptParams) -> Result<RunEnd> {
    let end = async {
        follower.attach(0).await?;
        prompt.session_id.clone_from(&follower.session.session_id);
        let accepted = follower.client.call::<SessionPrompt>(&prompt).await?;
        // A command that was carried out beside someone else's run has no end to wait for.
        if let Some(text) = accepted.output.filter(|_| accepted.run_id.is_empty()) {
            follower.screen.line(Style::Cyan, &text)?;
            return Ok(RunEnd { text, ..RunEnd::default() });
        }
        follower.ownership = Some(Ownership::new(&prompt, !accepted.queued));
        let has_limit =
            prompt.max_turns.is_some() || prompt.max_cost.is_some() || prompt.max_tokens.is_some();
        if accepted.queued && has_limit {
            note(
                "the session is busy: the prompt joins its run, to which the --max-… limits do not apply",
            );
        }
        let end = wait_for(&mut follower, &accepted.run_id).await?;
        let end = follower.ownership.take().into_iter().fold(end, |end, own| own.ending(end));
        if let Some(error) = &end.error {
            note(error);
            if let Ok(left) = follower.client.call::<QueueList>(&follower.session).await {
                follower.screen.prompts("still queued for the next run", &left)?;
            }
        }
        Ok(end)
    };
    let end = end.await;
    follower.detach().await;
    end
}

async fn wait_for(follower: &mut Follower<'_>, run_id: &str) -> Result<RunEnd> {
    let mut aborting = false;
    loop {
        match follower.next().await? {
            Happening::RunEnded(end) if end.run_id == run_id => return Ok(*end),
            Happening::Restarted(snapshot)
                if snapshot.run.as_ref().is_none_or(|run| run.run_id != run_id) =>
            {
                let lost = "the run ended while the connection was down; `agentctl attach` shows the session";
                return snapshot.last_run.filter(|end| end.run_id == run_id).context(lost);
            }
            Happening::Interrupted if aborting => std::process::exit(Exit::Interrupted as i32),
            Happening::Interrupted => {
                aborting = true;
                follower.abort().await?;
            }
            Happening::Typed(line) if line == "/abort" => follower.abort().await?,
            Happening::Typed(line) if !line.trim().is_empty() => {
                note("that line was not sent; `agentctl attach` in another terminal can steer");
            }
            Happening::InputEnded => follower.deny_from_now_on()?,
            Happening::RunEnded(_)
            | Happening::Idle
            | Happening::Quit
            | Happening::Restarted(_)
            | Happening::Typed(_) => {}
        }
    }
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
        options,
        ..CreateParams::default()
    };
    if let Some(source) = &arguments.fork {
        params.fork = Some(session::named(client, source.clone()).await?);
    }
    Ok((
        client.call::<SessionCreate>(&params).await?,
        arguments.fork.is_none() && arguments.name.is_none(),
    ))
}
