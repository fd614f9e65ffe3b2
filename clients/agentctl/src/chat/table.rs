//! The names and the help of the slash commands that the chat carries out itself.

use agentd_client::Client;
use agentd_protocol::{Scope, SlashCommand, method::CommandsList};
use anyhow::Result;

/// A variant with no row in [`TABLE`] is never constructed, which the compiler reports.
#[derive(Clone, Copy)]
pub enum Command {
    Follow,
    Dequeue,
    Abort,
    Tree,
    Undo,
    Redo,
    Fork,
    Clone,
    Resume,
    New,
    Context,
    Export,
    Share,
    Quit,
    Help,
    Model,
    Mode,
    Inbox,
    Worktree,
    Attempts,
    Changes,
    Land,
    Output,
    Continue,
}

/// How `/help` and the menu list a name.
enum Listing {
    /// With these arguments and this description.
    Own(&'static str, &'static str),
    /// As the daemon's command of that name.
    Daemons,
    /// As `Own`, unless the user has a template or an extension's command of that name.
    Yielding(&'static str, &'static str),
    Hidden,
}

const TABLE: &[(&str, Command, Listing)] = {
    use Listing::{Daemons, Hidden, Own, Yielding};
    &[
        ("inbox", Command::Inbox, Yielding("", "See who needs you, in all projects")),
        (
            "worktree",
            Command::Worktree,
            Yielding("[--name NAME] [--with-changes] PROMPT", "Start another agent in a worktree"),
        ),
        (
            "attempts",
            Command::Attempts,
            Yielding("[N PROMPT]", "Try a prompt N times, or compare the last attempts"),
        ),
        (
            "changes",
            Command::Changes,
            Yielding("", "Review this session's changes, and comment on them"),
        ),
        (
            "land",
            Command::Land,
            Yielding(
                "[--pr | --undo | MESSAGE]",
                "Merge this worktree's work, if its check passes",
            ),
        ),
        (
            "continue",
            Command::Continue,
            Yielding("", "Continue the runs that a crash has interrupted"),
        ),
        ("output", Command::Output, Yielding("", "Open the whole output of the latest calls")),
        (
            "follow",
            Command::Follow,
            Own("TEXT", "Queue a prompt for when the run would otherwise end"),
        ),
        ("dequeue", Command::Dequeue, Own("", "Take back the prompts that wait, to edit")),
        ("abort", Command::Abort, Own("", "Stop the run")),
        ("tree", Command::Tree, Own("[WORDS]", "Go to another point of the conversation")),
        ("undo", Command::Undo, Daemons),
        ("redo", Command::Redo, Daemons),
        ("fork", Command::Fork, Own("[WORDS]", "Start a new session from an earlier prompt")),
        ("clone", Command::Clone, Own("[NAME]", "Go on in a copy of this session")),
        ("resume", Command::Resume, Own("[WORDS]", "Go to another session, of any project")),
        ("new", Command::New, Own("", "Start an empty session")),
        ("context", Command::Context, Own("", "Show what fills the context")),
        ("export", Command::Export, Own("[FILE]", "Save the session as .html or .jsonl")),
        ("share", Command::Share, Own("", "Upload a redacted copy as a secret gist, after asking")),
        ("quit", Command::Quit, Own("", "Leave. The work goes on")),
        ("exit", Command::Quit, Hidden),
        ("detach", Command::Quit, Hidden),
        ("help", Command::Help, Daemons),
        ("model", Command::Model, Daemons),
        ("mode", Command::Mode, Daemons),
    ]
};

impl Command {
    /// `None` if the line is not for the chat itself.
    pub async fn named(name: &str, client: &Client, scope: &Scope) -> Option<Self> {
        let (_, command, listing) = TABLE.iter().find(|(known, ..)| *known == name)?;
        if let Listing::Yielding(..) = listing
            && let Ok(daemons) = client.call::<CommandsList>(scope).await
            && daemons.commands.iter().any(|command| command.name == name)
        {
            return None;
        }
        Some(*command)
    }
}

/// The chat's commands and then the daemon's, less any that the others hide.
pub async fn all_commands(client: &Client, scope: &Scope) -> Result<Vec<SlashCommand>> {
    let mut daemons = client.call::<CommandsList>(scope).await?.commands;
    let mut all = Vec::new();
    for &(name, _, ref listing) in TABLE {
        match *listing {
            Listing::Daemons => continue,
            Listing::Yielding(..) if daemons.iter().any(|command| command.name == name) => continue,
            Listing::Hidden => {}
            Listing::Own(arguments, description) | Listing::Yielding(arguments, description) => all
                .push(SlashCommand {
                    name: name.into(),
                    description: description.into(),
                    argument_hint: Some(arguments.into()),
                    path: None,
                    from_extension: false,
                }),
        }
        daemons.retain(|command| command.name != name);
    }
    all.extend(daemons);
    Ok(all)
}
