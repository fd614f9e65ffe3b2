//! `agentctl attach`: watch a session, steer it and answer its dialogs. Leaving stops nothing.

use std::io;

use agentd_protocol::{
    method::{QueueClear, QueueList, SessionOpen, SessionPrompt},
    socket::environment,
    *,
};
use anyhow::{Context, Result};

use crate::{
    Exit, Target,
    cli::AttachArguments,
    follow::{Follower, Happening},
    render::{Renderer, Style},
    sessions,
    terminal::{self, note},
};

const SHOWN_ENTRIES: usize = 50;
const HELP: &str = "type to steer or prompt; /follow TEXT, /queue, /clear, /abort; Ctrl-D leaves";

pub async fn attach(
    target: Target,
    AttachArguments { session, json }: AttachArguments,
) -> Result<Exit> {
    let screen = if json { Renderer::json() } else { Renderer::text(io::stdout()) };
    target
        .with(async |client| {
            let none = "this folder has no session; `agentctl session list --all` shows the others";
            let session = match session {
                Some(session) => session,
                None => sessions::latest(client).await?.context(none)?,
            };
            let opened =
                client.call::<SessionOpen>(&OpenParams { session, ..Default::default() }).await?;
            let mut follower = Follower::new(client, target, opened.session_id, screen, None)?;
            let snapshot = follower.attach(SHOWN_ENTRIES).await?;
            note(&format!("attached to {}; {HELP}", snapshot.session.session_id));
            follower.screen.snapshot(&snapshot)?;
            let exit = watch(&mut follower).await;
            follower.detach().await;
            exit
        })
        .await
}

async fn watch(follower: &mut Follower<'_>) -> Result<Exit> {
    loop {
        match follower.next().await? {
            Happening::Interrupted => return Ok(Exit::Interrupted),
            // With no terminal the input may be empty from the start, and watching is the point.
            Happening::InputEnded if terminal::is_attended() => return Ok(Exit::Done),
            Happening::Typed(line) => {
                if let Err(error) = obey(follower, line.trim()).await {
                    note(&format!("{error:#}"));
                }
            }
            Happening::RunEnded(end) => {
                end.error.iter().try_for_each(|error| follower.screen.line(Style::Red, error))?;
            }
            Happening::InputEnded | Happening::Restarted(_) => {}
        }
    }
}

async fn obey(follower: &mut Follower<'_>, line: &str) -> Result<()> {
    let (client, session) = (&*follower.client, &follower.session);
    let (text, delivery) = match line.split_once(' ').unwrap_or((line, "")) {
        ("", _) => return Ok(()),
        ("/abort", "") => return follower.abort().await,
        ("/queue", "") => {
            let waiting = client.call::<QueueList>(session).await?;
            return follower.show_prompts("queued", &waiting);
        }
        ("/clear", "") => {
            let cleared = client.call::<QueueClear>(session).await?;
            return follower.show_prompts("not sent", &cleared);
        }
        ("/help", "") => return Ok(follower.screen.line(Style::Dim, HELP)?),
        ("/follow", text) => (text, Delivery::FollowUp),
        _ => (line, Delivery::Steer),
    };
    let session_id = session.session_id.clone();
    // Watching leaves the session's environment alone. A run that we start gets ours.
    if follower.status == Status::Idle {
        let options = SessionOptions { env: Some(environment()), ..Default::default() };
        client.call::<SessionOpen>(&OpenParams { session: session_id.clone(), options }).await?;
    }
    let prompt = PromptParams { session_id, text: text.into(), delivery, ..Default::default() };
    Ok(client.call::<SessionPrompt>(&prompt).await.map(drop)?)
}
