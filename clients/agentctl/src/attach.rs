//! `agentctl attach`: watch a session, steer it and answer its dialogs. Leaving stops nothing.

use std::io;

use agentd_cli::far_side::aim_hints;
use agentd_client::Client;
use agentd_protocol::{
    method::{QueueClear, SessionOpen, SessionPrompt, SessionShell},
    *,
};
use anyhow::Result;

use crate::{
    Exit, Target,
    cli::AttachArguments,
    follow::{Follower, Happening},
    render::Renderer,
    session,
    show::Style,
    terminal::{self, note},
};

const SHOWN_ENTRIES: usize = 50;
const HELP: &str = "type to steer or prompt; !COMMAND, /follow TEXT, /queue, /dequeue, /abort, /help; Ctrl-D leaves";

pub async fn attach(
    target: &Target,
    AttachArguments { session, json }: AttachArguments,
) -> Result<Exit> {
    let screen = if json { Renderer::json() } else { Renderer::text(io::stdout()) };
    target
        .with(async |client| {
            let open = OpenParams {
                session: session::named(client, session).await?,
                keep_env: true,
                ..Default::default()
            };
            let opened = client.call::<SessionOpen>(&open).await?;
            follow_by_lines(client, opened.session_id, screen, None).await
        })
        .await
}

/// A chat on a terminal that cannot move its cursor.
pub async fn converse_by_lines(
    client: &Client,
    session_id: String,
    first: Option<PromptParams>,
) -> Result<Exit> {
    follow_by_lines(client, session_id, Renderer::text(io::stdout()), first).await
}

async fn follow_by_lines(
    client: &Client,
    session_id: String,
    screen: Renderer,
    first: Option<PromptParams>,
) -> Result<Exit> {
    let mut follower = Follower::new(client, session_id.clone(), screen, None)?;
    let snapshot = follower.attach(SHOWN_ENTRIES).await?;
    note(&format!("attached to {session_id}; {HELP}"));
    follower.screen.snapshot(&snapshot)?;
    follower.read_keyboard();
    if let Some(prompt) = first {
        client.call::<SessionPrompt>(&PromptParams { session_id, ..prompt }).await?;
    }
    let exit = watch(&mut follower).await;
    follower.detach().await;
    exit
}

async fn watch(follower: &mut Follower<'_>) -> Result<Exit> {
    loop {
        match follower.next().await? {
            Happening::Interrupted => return Ok(Exit::Interrupted),
            // With no terminal the input may be empty from the start, and watching is the point.
            Happening::InputEnded | Happening::Quit if terminal::is_attended() => {
                return Ok(Exit::Done);
            }
            Happening::Typed(line) if line.trim() == "/quit" => return Ok(Exit::Done),
            Happening::Typed(line) => {
                if let Err(error) = obey(follower, line.trim_end()).await {
                    note(&format!("{error:#}"));
                }
            }
            Happening::RunEnded(end) => {
                end.error
                    .iter()
                    .try_for_each(|error| follower.screen.line(Style::Red, &aim_hints(error)))?;
            }
            Happening::InputEnded
            | Happening::Quit
            | Happening::Idle
            | Happening::Restarted
            | Happening::PromptEnded(_) => {}
        }
    }
}

async fn obey(follower: &mut Follower<'_>, line: &str) -> Result<()> {
    let (client, session) = (follower.client, &follower.session);
    if let Some(command) = line.strip_prefix('!') {
        let (command, hidden) =
            command.strip_prefix('!').map_or((command, false), |rest| (rest, true));
        let params = ShellParams {
            session_id: session.session_id.clone(),
            command: command.into(),
            hidden,
            ..Default::default()
        };
        // Its output and its entry come as events, which must be shown meanwhile.
        client.start::<SessionShell>(&params, |ran| {
            drop(ran.inspect_err(|error| note(&error.message)))
        });
        return Ok(());
    }
    let (text, delivery) = match line.split_once(' ').unwrap_or((line, "")) {
        ("", "") => return Ok(()),
        ("/abort", "") => return follower.abort().await,
        ("/dequeue", "") => {
            let cleared = client.call::<QueueClear>(session).await?;
            return Ok(follower.screen.prompts("not sent", &cleared)?);
        }
        ("/help", "") => {
            follower.screen.line(Style::Dim, HELP)?;
            (line, Delivery::Steer)
        }
        ("/follow", text) => (text, Delivery::FollowUp),
        _ => (line, Delivery::Steer),
    };
    let session_id = session.session_id.clone();
    let prompt = PromptParams { session_id, text: text.into(), delivery, ..Default::default() };
    Ok(client.call::<SessionPrompt>(&prompt).await.map(drop)?)
}
