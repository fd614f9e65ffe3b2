//! `agentctl wait`: the outcome of a session's run, once it has one.

use std::{io, time::Duration};

use agentd_protocol::{method::SessionOpen, *};
use anyhow::{Context, Result};

use crate::{
    Exit, Target,
    cli::WaitArguments,
    flags::OnAsk,
    follow::{Follower, Happening},
    prompt::was_streamed_in_view,
    render::Renderer,
    session,
    terminal::{self, note},
};

const UNKNOWN: &str = "the outcome of the session's last run is not known: it was not started with \
                       --detach, or the daemon died during it. `agentctl attach` shows how far it got";

pub async fn wait(
    target: &Target,
    WaitArguments { session, timeout, json }: WaitArguments,
) -> Result<Exit> {
    let policy = (!terminal::is_attended()).then_some(OnAsk::Wait);
    let limit = timeout.map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.into()));
    let mut has_streamed_answer = false;
    let end = target.with(async |client| {
        let open = OpenParams {
            session: session::named(client, session).await?,
            keep_env: true,
            ..Default::default()
        };
        let session_id = client.call::<SessionOpen>(&open).await?.session_id;
        let mut follower = Follower::new(client, session_id, Renderer::text(io::stderr()), policy)?;
        follower.is_unattended = !terminal::is_attended();
        let end = match follower.attach(0).await? {
            idle if idle.run.is_none() && idle.status == Status::Idle => {
                Ok(idle.last_run.context(UNKNOWN).map(Ok))
            }
            working => {
                follower.screen.snapshot(&working)?;
                tokio::time::timeout(limit, follow(&mut follower)).await
            }
        };
        if let Ok(Ok(Ok(end))) = &end {
            has_streamed_answer = follower.screen.has_streamed(&end.text);
        }
        follower.detach().await;
        end.unwrap_or(Ok(Err(Exit::Limit)))
    });
    let end = match end.await? {
        Ok(end) => end,
        Err(exit) => {
            note("stopped waiting; the run goes on");
            return Ok(exit);
        }
    };
    if let Some(receipt) = &end.receipt {
        Renderer::text(io::stderr()).receipt(receipt)?;
    }
    if let Some(error) = &end.error {
        note(error);
    }
    match (&end.output, json) {
        (_, true) => terminal::print(&terminal::json(&end))?,
        (Some(output), _) => terminal::print(&terminal::json(output))?,
        (None, _) if has_streamed_answer && was_streamed_in_view() => {}
        (None, _) => terminal::content(&end.text)?,
    }
    Ok(end.outcome.into())
}

/// Goes on to the run after, if that begins at once.
async fn follow(follower: &mut Follower<'_>) -> Result<Result<RunEnd, Exit>> {
    loop {
        match follower.next().await? {
            Happening::Idle | Happening::Restarted if follower.status == Status::Idle => {
                return follower.attach(0).await?.last_run.context(UNKNOWN).map(Ok);
            }
            Happening::Interrupted => return Ok(Err(Exit::Interrupted)),
            Happening::RunEnded(_)
            | Happening::PromptEnded(_)
            | Happening::Idle
            | Happening::Restarted
            | Happening::Typed(_)
            | Happening::Quit
            | Happening::InputEnded => {}
        }
    }
}
