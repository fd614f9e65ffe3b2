//! One prompt of ours, from sending it to its end.

use std::io::{self, IsTerminal};

use agentd_protocol::{method::QueueList, *};
use anyhow::Result;

use crate::{
    Exit,
    follow::{Follower, Happening},
    terminal::note,
};

pub const JOINS_A_RUN: &str =
    "the session is busy: the prompt joins its run, to which the --max-… limits do not apply";

/// Sends the prompt, and follows the session until the run that took it ends.
pub async fn to_the_end(mut follower: Follower<'_>, prompt: PromptParams) -> Result<RunEnd> {
    let end = send_and_follow(&mut follower, prompt).await;
    follower.detach().await;
    end
}

/// On one terminal, a run's text has been streamed where the user is looking.
pub fn was_streamed_in_view() -> bool {
    io::stdout().is_terminal() && io::stderr().is_terminal()
}

async fn send_and_follow(follower: &mut Follower<'_>, prompt: PromptParams) -> Result<RunEnd> {
    follower.attach(0).await?;
    let has_limit =
        prompt.max_turns.is_some() || prompt.max_cost.is_some() || prompt.max_tokens.is_some();
    let accepted = follower.prompt(prompt).await?;
    if accepted.queued && has_limit {
        note(JOINS_A_RUN);
    }
    follow_to_the_end(follower).await
}

/// For a prompt that the follower has sent or adopted.
pub async fn follow_to_the_end(follower: &mut Follower<'_>) -> Result<RunEnd> {
    let end = follow(follower).await?;
    if let Some(error) = &end.error {
        note(error);
        if let Ok(left) = follower.client.call::<QueueList>(&follower.session).await {
            follower.screen.prompts("still queued for the next run", &left)?;
        }
    }
    Ok(end)
}

async fn follow(follower: &mut Follower<'_>) -> Result<RunEnd> {
    let mut aborting = false;
    loop {
        match follower.next().await? {
            Happening::PromptEnded(end) => return Ok(*end),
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
            | Happening::Restarted
            | Happening::Typed(_) => {}
        }
    }
}
