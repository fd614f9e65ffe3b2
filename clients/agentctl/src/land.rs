//! `agentctl land`: brings a worktree's work onto its branch, or takes that back.

use std::{io, path::PathBuf};

use agentd_protocol::{
    method::{SessionLand, SessionOpen, SessionUnland},
    text::name_some,
    *,
};
use anyhow::Result;
use clap::Args;

use crate::{
    Choices, Exit, Target,
    flags::OnAsk,
    follow::Follower,
    render::Renderer,
    session::{self, cli::Chosen},
    terminal::{self, note, print, visible},
};

pub const HELP: &str = "Examples:
  agentctl land fix-login
  agentctl land fix-login --pr
  agentctl land fix-login --undo

Exit status: 0 landed, 1 not landed, 2 wrong usage, 4 the check fails, 130 interrupted.";

#[derive(Args)]
pub struct LandArguments {
    #[command(flatten)]
    on: Chosen,
    /// The commit's message [default: the session's own commits, or its first prompt]
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
    /// Push the result and open a pull request with `gh`, and leave the branch where it is
    #[arg(long)]
    pr: bool,
    /// Take the session's last landing off the branch
    #[arg(long, conflicts_with_all = ["message", "pr", "check", "no_repair", "keep", "include"])]
    undo: bool,
    /// A command that has to pass, in place of the project's check
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Run neither a check nor git's commit hooks
    #[arg(long, conflicts_with = "check")]
    no_verify: bool,
    /// Do not send a conflict or a failing check back to the agent
    #[arg(long)]
    no_repair: bool,
    /// Leave the worktree's folder in place
    #[arg(long)]
    keep: bool,
    /// Land this file of the worktree although it is ignored or looks like a secret
    #[arg(long, value_name = "PATH")]
    include: Vec<PathBuf>,
    /// How to answer dialogs [default: ask on a terminal, else deny]
    #[arg(long, value_name = "POLICY")]
    on_ask: Option<OnAsk>,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "For the check and the agent's repair")]
    choices: Choices,
}

pub async fn land(target: &Target, arguments: LandArguments) -> Result<Exit> {
    let LandArguments { on, undo, no_verify, on_ask, json, choices, .. } = arguments;
    let policy = OnAsk::or_usual(on_ask);
    let on_ask = policy.and_then(OnAsk::automatic);
    let landing = target.with(async |client| {
        let session = session::named(client, on.session).await?;
        let open = OpenParams { session, keep_env: true, options: choices.options() };
        let session_id = client.call::<SessionOpen>(&open).await?.session_id;
        let screen = Renderer::text(io::stderr());
        let mut follower = Follower::new(client, session_id.clone(), screen, policy)?;
        follower.is_unattended = true;
        follower.attach(0).await?;
        let landing = if undo {
            let params = UnlandParams { session_id, skip_verify: no_verify, on_ask };
            follower.call::<SessionUnland>(&params).await
        } else {
            let params = LandParams {
                session_id,
                message: arguments.message,
                pr: arguments.pr,
                check: arguments.check,
                timeout_ms: None,
                skip_verify: no_verify,
                skip_repair: arguments.no_repair,
                keep: arguments.keep,
                include: arguments.include,
                on_ask,
            };
            follower.call::<SessionLand>(&params).await
        };
        follower.detach().await;
        landing
    });
    let landing = landing.await?;
    if json {
        print(&terminal::json(&landing))?;
    } else {
        show(&landing)?;
    }
    Ok(match landing.outcome {
        LandingOutcome::Conflict | LandingOutcome::Unchanged => Exit::Failed,
        LandingOutcome::CheckFailed => Exit::Unverified,
        LandingOutcome::Landed
        | LandingOutcome::AlreadyLanded
        | LandingOutcome::PullRequest
        | LandingOutcome::Undone => Exit::Done,
    })
}

fn show(landing: &Landing) -> Result<()> {
    match describe(landing) {
        Ok(Described { line, left_out }) => {
            if let Some(left_out) = left_out {
                note(&left_out);
            }
            print(&visible(&line))
        }
        Err(problem) => {
            note(&problem);
            Ok(())
        }
    }
}

/// What a landing has done.
pub struct Described {
    pub line: String,
    pub left_out: Option<String>,
}

/// The error says why nothing has landed.
pub fn describe(landing: &Landing) -> Result<Described, String> {
    let Landing { target, project, files, left_out, verification, .. } = landing;
    let commit = landing.commit.as_deref().unwrap_or_default();
    let standing = standing(verification.as_ref());
    let mut target = target.clone();
    // A session's name is found in any project.
    if !session::here().is_ok_and(|here| here.starts_with(project)) {
        target.push_str(&format!(" of {}", project.display()));
    }
    let line = match landing.outcome {
        LandingOutcome::Landed => {
            let names = Vec::from_iter(files.iter().map(|file| file.path.clone()));
            format!("landed on {target} as {commit:.10}, {standing}: {}", name_some(&names))
        }
        LandingOutcome::AlreadyLanded => format!("already on {target}, as {commit:.10}"),
        LandingOutcome::PullRequest => landing.url.clone().unwrap_or_default(),
        LandingOutcome::Undone => format!("taken off {target}, which is now at {commit:.10}"),
        LandingOutcome::Unchanged => {
            return Err(format!(
                "there is nothing to land: the worktree has no change that {target} lacks"
            ));
        }
        LandingOutcome::Conflict | LandingOutcome::CheckFailed => {
            return Err(landing.error.clone().unwrap_or_default());
        }
    };
    let advice = "`agentctl land --include PATH` takes one along";
    let left_out =
        (!left_out.is_empty()).then(|| format!("left out: {}; {advice}", name_some(left_out)));
    Ok(Described { line, left_out })
}

fn standing(verification: Option<&Verification>) -> String {
    let Some(Verification { result, checks, detail, .. }) = verification else {
        return "not checked".into();
    };
    let why = detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
    if *result == CheckResult::Passed {
        "checked".into()
    } else if checks.iter().any(|check| check.result == CheckResult::Passed) {
        format!("partly checked{why}")
    } else {
        format!("not checked{why}")
    }
}
