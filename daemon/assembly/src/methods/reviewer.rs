//! `/review`: a fresh agent that can only read looks at some changes, and leaves comments on them.

use std::sync::Arc;

use agentd_agent::{Run, Stop, perform};
use agentd_harness::{review::NewComment, subagents::Definition};
use agentd_platform::blocking;
use agentd_protocol::{
    text::counted,
    text::{clip, one_name},
    *,
};
use agentd_runtime::Options;
use serde::Deserialize;
use serde_json::json;

use super::review::{add_comments, is_hidden};
use crate::{
    Session,
    agent::{self, AgentParts, BuiltAgent, subagents::Child},
    scope::SessionScope,
};

const MAX_PATCH_BYTES: usize = 200 * 1024;
const MAX_COMMENTS: usize = 50;
const PERSONA: &str = "You review code that someone else has written, and you cannot change anything. \
Read the code around each change before you judge it. Report what would go wrong: faults, lost data, \
security holes, cases that are not handled, and tests that were weakened. Leave out praise and matters of \
taste. Put each comment on the line that it is about, and say what is wrong and what would mend it. \
If you find nothing, leave no comments.";

#[derive(Clone)]
pub enum Subject {
    /// The session's own changes.
    Session,
    Uncommitted,
    /// What a branch has that `HEAD` does not.
    Branch(String),
    /// What `HEAD` has that a branch does not.
    Against(String),
}

#[derive(Deserialize)]
struct Verdict {
    summary: String,
    comments: Vec<Remark>,
}

#[derive(Deserialize)]
struct Remark {
    path: String,
    line: usize,
    text: String,
}

impl Subject {
    /// `None` for arguments that `/review` does not take.
    pub fn of(arguments: &str) -> Option<Self> {
        let is_branch = |word: &str| !word.starts_with('-') && !word.contains(':');
        match arguments.split_whitespace().collect::<Vec<_>>()[..] {
            [] => Some(Self::Session),
            ["--uncommitted" | "uncommitted"] => Some(Self::Uncommitted),
            ["--against", branch] if is_branch(branch) => Some(Self::Against(branch.into())),
            [branch] if is_branch(branch) => Some(Self::Branch(branch.into())),
            _ => None,
        }
    }
}

/// Inside an operation that has the session.
pub async fn review(
    session: Session,
    run: Arc<Run>,
    options: agentd_runtime::RunOptions,
    subject: Subject,
) -> Result<(), Error> {
    run.unless_aborted(session.handle.prepare(&run)).await??;
    let scope = session.scope().await?;
    let building = scope.clone();
    let (BuiltAgent { parts, setup, .. }, spawner) =
        blocking(move || agent::build_for_delegating(&building, &options)).await?;
    parts.tree.begin(&run).await?;
    let task = task(&scope, &parts, &run, &subject).await?;
    let mut options = Options { thinking: Some(setup.thinking), ..spawner.options() };
    options.model.get_or_insert(setup.model);
    let child = Child {
        agent: Definition {
            name: "reviewer".into(),
            prompt: PERSONA.into(),
            tools: Some(["read", "search", "git"].map(Into::into).into()),
            ..Definition::default()
        },
        options,
        tools: Vec::new(),
        task: "review the changes".into(),
        prompt: PromptParams {
            attachments: vec![task],
            output_schema: schema(),
            ..PromptParams::default()
        },
        copy: None,
        attempt: None,
        entries: Vec::new(),
    };
    let started = spawner.start(child, Run::clone(&run), run.cancel.child_token()).await?;
    run.notice(Level::Info, format!("the reviewer works in session {}", started.session_id));
    let RunEnd { outcome, error, output, turns, .. } = started.end().await;
    run.tally().turns = turns;
    let Some(verdict) = output.and_then(|output| Verdict::deserialize(output).ok()) else {
        let reason = format!("the reviewer gave no verdict: {}", error.unwrap_or_default());
        let outcome = if outcome == Outcome::Done { Outcome::Failed } else { outcome };
        return Err(Stop { outcome, reason }.into());
    };
    let output = store(&session, verdict, subject).await?;
    run.notice(Level::Info, output.clone());
    run.tally().text = output;
    Ok(())
}

/// Returns the verdict in words.
async fn store(session: &Session, verdict: Verdict, subject: Subject) -> Result<String, Error> {
    let Verdict { summary, mut comments } = verdict;
    comments.truncate(MAX_COMMENTS);
    let branch = if let Subject::Branch(branch) = subject { Some(branch) } else { None };
    let new = comments.iter().map(|Remark { path, line, text }| NewComment {
        seen: None,
        path: path.clone(),
        line: *line,
        old: false,
        branch: branch.clone(),
        text: text.clone(),
        author: CommentAuthor::Reviewer,
    });
    let outcomes = add_comments(session, new.collect()).await?;
    let stored = outcomes.iter().filter(|outcome| outcome.is_ok()).count();
    let mut parts = vec![summary.trim().to_owned()];
    for (Remark { path, line, text }, outcome) in comments.iter().zip(outcomes) {
        let fault =
            outcome.err().map(|error| format!(" (not stored: {error})")).unwrap_or_default();
        parts.push(format!("{}:{line}{fault}\n{}", one_name(path), text.trim()));
    }
    parts.push(match stored {
        0 => "The reviewer has left no comments.".into(),
        count => format!(
            "The review has stored {}, which `agentctl review send` gives to the agent.",
            counted(count, "comment")
        ),
    });
    Ok(parts.join("\n\n").trim().into())
}

async fn task(
    scope: &SessionScope,
    parts: &AgentParts,
    run: &Run,
    subject: &Subject,
) -> Result<String, Error> {
    let diff =
        |revision: String| git(parts, run, json!({ "action": "diff", "revision": revision }));
    let (what, mut changes) = match subject {
        Subject::Session => ("these changes".into(), own_changes(scope, run).await?),
        Subject::Uncommitted => {
            let status = git(parts, run, json!({ "action": "status" })).await?;
            let has_changes = status
                .lines()
                .any(|line| line.as_bytes().get(2) == Some(&b' ') && !line.starts_with("## "));
            if !has_changes {
                return Err(nothing("there is no uncommitted work to review"));
            }
            let what = "the uncommitted work. The diff lacks the files marked ??, so read those";
            (what.into(), format!("{status}\n{}", diff("HEAD".into()).await?))
        }
        Subject::Against(branch) => (
            format!("the commits that {branch} does not have"),
            diff(format!("{branch}...HEAD")).await?,
        ),
        Subject::Branch(branch) => {
            let what = format!(
                "the branch {branch}. It is not checked out, so read its files with the git tool's `show`"
            );
            (what, diff(format!("HEAD...{branch}")).await?)
        }
    };
    if let Subject::Branch(branch) | Subject::Against(branch) = subject
        && !changes.contains("diff --git ")
    {
        return Err(nothing(&format!(
            "there is nothing to review. `/review {branch}` takes what only {branch} has, and \
             `/review --against {branch}` what only HEAD has"
        )));
    }
    let masking = parts.guards.masking.clone();
    let changes = blocking(move || {
        masking.learn(&[]).mask(&mut changes);
        Ok(changes)
    })
    .await?;
    Ok(format!(
        "Review {what}. Name each file from the repository's root, and count its lines as they are after the changes.\n\n<changes>\n{}\n</changes>",
        clip(changes.trim(), MAX_PATCH_BYTES)
    ))
}

async fn own_changes(scope: &SessionScope, run: &Run) -> Result<String, Error> {
    let log = run.host.log().await?;
    let scope = scope.clone();
    let changes =
        blocking(move || scope.history(&log)?.report(&log, false, is_hidden(&scope))).await?;
    if changes.files.is_empty() {
        return Err(nothing(
            "the session has changed no files; `/review --uncommitted` or `/review BRANCH` reviews other work",
        ));
    }
    Ok(changes.patch)
}

/// Through the tool of that name, which leaves out secret files and says how to read on.
async fn git(parts: &AgentParts, run: &Run, arguments: serde_json::Value) -> Result<String, Error> {
    let failure = |problem| Error::new(ErrorKind::Failed, format!("/review: {problem}"));
    let tool = parts.loadout.catalog.own().find(|tool| tool.name() == "git");
    let tool = tool.ok_or_else(|| failure("there is no git tool".into()))?;
    let arguments =
        tool.prepare(arguments.as_object().cloned().unwrap_or_default()).map_err(failure)?;
    let call = ToolCall { name: tool.name().into(), arguments, ..ToolCall::default() };
    let output = perform(run, &[], &**tool, &call).await.map_err(failure)?;
    let text = Content::Blocks(output.content).text().into_owned();
    if output.is_error { Err(failure(text)) } else { Ok(text) }
}

fn schema() -> Option<Object> {
    let comment = json!({
        "type": "object",
        "properties": {
            "path": { "type": "string" },
            "line": { "type": "integer", "minimum": 1 },
            "text": { "type": "string" },
        },
        "required": ["path", "line", "text"],
    });
    let verdict = json!({
        "type": "object",
        "properties": { "summary": { "type": "string" }, "comments": { "type": "array", "items": comment } },
        "required": ["summary", "comments"],
    });
    verdict.as_object().cloned()
}

fn nothing(problem: &str) -> Error {
    Error::new(ErrorKind::NotFound, problem)
}
