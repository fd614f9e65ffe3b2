//! `agentctl review`: a session's changes by hunk, and comments on their lines.

use std::io;

use agentd_protocol::{method::*, text::one_name, *};
use anyhow::Result;
use clap::{Args, Subcommand};

use super::{Command, cli::Chosen, named};
use crate::{
    Exit, Target,
    flags::OnAsk,
    follow::Follower,
    prompt::follow_to_the_end,
    render::Renderer,
    terminal::{note, print, visible},
    word,
};

pub const HELP: &str = "Examples:
  agentctl review show fix-login
  agentctl review comment fix-login src/auth.js:42 \"this drops the error\"
  agentctl review reject fix-login src/auth.js --hunk 3f9a01c2
  agentctl review send fix-login
  agentctl run --session fix-login /review      a fresh agent leaves the comments";

#[derive(Args)]
pub struct ReviewArguments {
    #[command(subcommand)]
    command: ReviewCommand,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum ReviewCommand {
    /// Show the session's changes with their line numbers, and the comments
    Show(Chosen),
    /// Comment on a line. The agent is not told until `send`
    Comment {
        session: String,
        /// The file is named from the project's root
        #[arg(value_name = "FILE:LINE", value_parser = place)]
        place: (String, usize),
        text: String,
        /// The line is one that the session has removed, numbered as before its changes
        #[arg(long)]
        old: bool,
    },
    /// Take a comment back
    Remove { session: String, id: String },
    /// Give the agent all new comments as one prompt, and follow its run
    Send {
        #[command(flatten)]
        on: Chosen,
        /// More to say, after the comments
        #[arg(default_value = "", hide_default_value = true)]
        text: String,
        /// How to answer dialogs [default: ask on a terminal, else deny]
        #[arg(long, value_name = "POLICY")]
        on_ask: Option<OnAsk>,
    },
    /// Take the session's changes to a file out again, and tell the model
    Reject {
        session: String,
        /// From the project's root
        file: String,
        /// Only this hunk, as `review show` names it
        #[arg(long, value_name = "ID")]
        hunk: Option<String>,
        /// Go ahead where someone else's changes clash, and save what is replaced
        #[arg(long)]
        force: bool,
    },
}

pub async fn review(target: &Target, arguments: ReviewArguments) -> Result<Exit> {
    let ReviewArguments { command, json } = arguments;
    target.with(async |client| Command { client, json }.review(command).await).await
}

impl Command<'_> {
    async fn review(&self, command: ReviewCommand) -> Result<Exit> {
        match command {
            ReviewCommand::Show(on) => {
                let review = self.read::<ReviewShow>(on.session, |selector| selector).await?;
                self.show(&review, show_review)?;
            }
            ReviewCommand::Comment { session, place: (path, line), text, old } => {
                let params =
                    |session_id| CommentParams { session_id, path, line, old, quote: None, text };
                let comment = self.change::<ReviewComment>(session, params).await?;
                self.show(&comment, show_comment)?;
            }
            ReviewCommand::Remove { session, id } => {
                let params = |session_id| RemoveCommentParams { session_id, id };
                let removed = self.change::<ReviewRemove>(session, params).await?;
                self.show(&removed, |_| Ok(()))?;
            }
            ReviewCommand::Send { on, text, on_ask } => return self.send(on, text, on_ask).await,
            ReviewCommand::Reject { session, file, hunk, force } => {
                let params = |session_id| RejectParams { session_id, path: file, hunk, force };
                self.show_restored(&self.change::<ReviewReject>(session, params).await?)?;
            }
        }
        Ok(Exit::Done)
    }

    async fn send(&self, on: Chosen, text: String, on_ask: Option<OnAsk>) -> Result<Exit> {
        let client = self.client;
        let session = named(client, on.session).await?;
        let open = OpenParams { session, keep_env: true, ..Default::default() };
        let session_id = client.call::<SessionOpen>(&open).await?.session_id;
        let policy = OnAsk::or_usual(on_ask);
        let screen = if self.json { Renderer::json() } else { Renderer::text(io::stderr()) };
        let mut follower = Follower::new(client, session_id.clone(), screen, policy)?;
        follower.attach(0).await?;
        let on_ask = policy.and_then(OnAsk::automatic);
        let params = SendCommentsParams { session_id, text, on_ask };
        follower.adopt(client.call::<ReviewSend>(&params).await?);
        let end = follow_to_the_end(&mut follower).await;
        follower.detach().await;
        Ok(end?.outcome.into())
    }
}

fn show_review(Review { files, comments, truncated, worktree }: &Review) -> Result<()> {
    if files.is_empty() && comments.is_empty() {
        note("the session has changed no file");
    }
    for ReviewedFile { path, change, hunks } in files {
        print(&visible(&format!("{} ({})", one_name(path), word(change))))?;
        hunks.iter().try_for_each(show_hunk)?;
    }
    if *truncated {
        note("some files are listed without their hunks, for the length");
    }
    for file in worktree.iter().flat_map(|worktree| &worktree.conflicts) {
        note(&format!("{file} still has a landing's conflict markers, which are not shown here"));
    }
    comments.iter().try_for_each(show_comment)
}

/// A removed line has its old number, and any other its number in the file as it is.
fn show_hunk(Hunk { id, old_start, new_start, lines }: &Hunk) -> Result<()> {
    print(&format!("  hunk {id}"))?;
    let mut old = *old_start;
    let mut new = *new_start;
    for line in lines {
        let is_removed = line.starts_with('-');
        print(&visible(&format!("  {:>5} {line}", if is_removed { old } else { new })))?;
        old += usize::from(!line.starts_with('+'));
        new += usize::from(!is_removed);
    }
    Ok(())
}

fn show_comment(comment: &Comment) -> Result<()> {
    let Comment { id, path, line, text, author, .. } = comment;
    let mut heading = format!("{}:{line}  comment {id} by the {}", one_name(path), word(author));
    let marks = [
        (comment.old, "on a removed line"),
        (comment.outdated, "outdated"),
        (comment.sent, "sent"),
    ];
    for (holds, mark) in marks {
        if holds {
            heading.push_str(&format!(", {mark}"));
        }
    }
    print(&visible(&heading))?;
    text.lines().try_for_each(|line| print(&visible(&format!("  {line}"))))
}

fn place(text: &str) -> Result<(String, usize), &'static str> {
    let place =
        text.rsplit_once(':').and_then(|(path, line)| Some((path.into(), line.parse().ok()?)));
    place.ok_or("give a file and a line, as in src/auth.js:42")
}
