//! Tries one prompt several times at once. Each attempt is a subagent with a copy of the conversation
//! and of the files. All become branches of the session's tree, and the best one's changes are applied.

mod branches;
mod choosing;
mod note;
mod showing;

use std::sync::Arc;

use agentd_agent::{Run, Stop};
use agentd_harness::{
    ledger::{Record, changed_files},
    subagents::Definition,
    verify::check_files,
};
use agentd_llm::Model;
use agentd_platform::blocking;
use agentd_protocol::{text::name_some, *};
use agentd_runtime::{Options, RunOptions};
use agentd_session::{Extent, Log};
use futures_util::future::join_all;
use serde::Deserialize;
use tokio::sync::oneshot;

pub use self::showing::show;
use self::{
    branches::{AttemptsRecord, Finished},
    choosing::choose,
    note::{PromptNote, StoredNote},
};
use super::{creating::PRIVATE_TYPES, moves};
use crate::{
    Session,
    agent::{
        self, AgentParts, BuiltAgent,
        apart::ProjectCopy,
        conflicts::compare_with_others,
        subagents::{Child, SubagentSpawner},
    },
    scope::SessionScope,
};

const MAX_ATTEMPTS: usize = 8;

/// What the attempts at one prompt have in common.
struct Round {
    session: Session,
    scope: SessionScope,
    run: Arc<Run>,
    prompt: PromptParams,
    parts: AgentParts,
    spawner: SubagentSpawner,
    judge: Arc<Model>,
    /// The session as it stood when the attempts began.
    start: Log,
}

/// Returns once the run has started, and the prompt would survive a power cut.
pub(crate) async fn start(
    session: Session,
    prompt: PromptParams,
    params: AttemptParams,
) -> Result<Accepted, Error> {
    let is_built_in = text::command_in(&prompt.text)
        .is_some_and(|(name, _)| agentd_config::BuiltIn::is_reserved(name));
    let problem = if !(1..=MAX_ATTEMPTS).contains(&params.count) {
        format!("a prompt has from 1 to {MAX_ATTEMPTS} attempts")
    } else if params.models.len() > params.count {
        format!("{} models need as many attempts", params.models.len())
    } else if prompt.joined().is_empty() && prompt.images.is_empty() {
        "the prompt is empty; give `text` or `images`".into()
    } else if is_built_in || prompt.hold || prompt.skip_verify {
        "attempts need a prompt that is answered and checked now".into()
    } else {
        return accept(session, prompt, params).await;
    };
    Err(Error::new(ErrorKind::InvalidParams, problem))
}

async fn accept(
    session: Session,
    mut prompt: PromptParams,
    params: AttemptParams,
) -> Result<Accepted, Error> {
    prompt.images = crate::images::checked(std::mem::take(&mut prompt.images)).await?;
    let handle = session.handle.clone();
    let options = RunOptions::of(&prompt);
    let scope = session.scope().await?;
    rehearse(scope.clone(), options.clone(), params.clone()).await?;
    let noted = prompt.clone();
    let note = blocking(move || PromptNote::of(&noted, &scope)).await?;
    // The run stores the note, as only then the session is sure to be free.
    let (reply, storing) = oneshot::channel();
    let work = move |run| async move {
        let stored = note.store(&session.handle).await;
        let _ = reply.send(stored.as_ref().map(drop).map_err(Error::clone));
        let stored = stored?;
        let first_note = stored.id.clone();
        let handle = session.handle.clone();
        match try_all(session, run, prompt, params, stored).await {
            Ok((round, ended)) => round.conclude(ended).await,
            Err(error) => {
                // The error that the user needs to hear is the first.
                let _ = note::hide_from(&handle, &first_note).await;
                Err(error)
            }
        }
    };
    let accepted = handle.prompt_as_run(options, work).await?;
    storing.await.map_err(|_| agentd_runtime::shutting_down())??;
    Ok(accepted)
}

/// Refuses what is sure to fail, so that the prompt leaves nothing in the session.
async fn rehearse(
    scope: SessionScope,
    options: RunOptions,
    params: AttemptParams,
) -> Result<(), Error> {
    blocking(move || {
        if scope.cwd().is_dir() && scope.cwd().ancestors().find_map(git_folders::own).is_none() {
            let problem = format!(
                "each attempt needs a worktree, and {} is in no git repository; run `git init` and commit",
                scope.cwd().display()
            );
            return Err(Error::new(ErrorKind::Failed, problem));
        }
        // A project that is yet to be trusted may choose the model.
        if scope.config().project.undecided.is_none() {
            models_of(&scope, &options, &params)?;
        }
        Ok(())
    })
    .await
}

/// The name of each attempt's model, and the judge.
fn models_of(
    scope: &SessionScope,
    options: &RunOptions,
    params: &AttemptParams,
) -> Result<(Vec<String>, Arc<Model>), Error> {
    let resolve = |model: Option<&String>| {
        let mut scope = scope.clone();
        scope.view.options = with_model(scope.view.options, model);
        let built = agent::build_for_run(&scope, &mut scope.config(), options)?;
        Ok::<_, Error>(built.agent.selection.model())
    };
    let judge = resolve(params.judge.as_ref())?;
    let models = (0..params.count).map(|at| resolve(nth(params, at)).map(|model| model.name()));
    Ok((models.collect::<Result<_, _>>()?, judge))
}

/// Fails unless at least one attempt has been made.
async fn try_all(
    session: Session,
    run: Arc<Run>,
    prompt: PromptParams,
    params: AttemptParams,
    note: StoredNote,
) -> Result<(Round, Vec<(Finished, ProjectCopy)>), Error> {
    run.unless_aborted(session.handle.prepare(&run)).await??;
    let scope = session.scope().await?;
    let building = scope.clone();
    let mut options = RunOptions::of(&prompt);
    options.output_schema = None;
    let named = params.clone();
    let (BuiltAgent { parts, .. }, spawner, models, judge) = blocking(move || {
        let (built, spawner) = agent::build_for_delegating(&building, &options)?;
        let (models, judge) = models_of(&building, &options, &named)?;
        Ok((built, spawner, models, judge))
    })
    .await?;
    parts.tree.begin(&run).await?;
    let start = note.into_start(&session.handle).await?;
    let round = Round { session, scope, run, prompt, parts, spawner, judge, start };
    let copies = round.make_copies(params.count).await?;
    let attempts = copies.into_iter().zip(models).enumerate().map(|(at, (copy, model))| {
        round.attempt(at + 1, copy, model, with_model(round.spawner.options(), nth(&params, at)))
    });
    let mut ended = Vec::new();
    let mut refusal = None;
    for outcome in join_all(attempts).await {
        match outcome {
            Ok(attempt) => ended.push(attempt),
            Err(error) => refusal = Some(error),
        }
    }
    match refusal {
        Some(error) if ended.is_empty() => Err(error),
        _ => Ok((round, ended)),
    }
}

impl Round {
    async fn make_copies(&self, count: usize) -> Result<Vec<ProjectCopy>, Error> {
        let mut copies = Vec::new();
        let making = async {
            for _ in 0..count {
                copies.push(ProjectCopy::make(&self.scope).await.map_err(|error| {
                    let message = format!("each attempt needs a worktree, and {}", error.message);
                    Error { message, ..error }
                })?);
            }
            note::store_places(&self.session.handle, &copies).await
        };
        if let Err(error) = making.await {
            remove_keeping_work(copies).await;
            return Err(error);
        }
        Ok(copies)
    }

    /// The copy comes back with it, as that is where its work is until the session has it.
    async fn attempt(
        &self,
        number: usize,
        copy: ProjectCopy,
        model: String,
        options: Options,
    ) -> Result<(Finished, ProjectCopy), Error> {
        match self.attempt_in(number, &copy, model, options).await {
            Ok(finished) => {
                let news = format!("attempt {number} ({}) {}", finished.model, finished.standing());
                self.run.notice(Level::Info, news);
                Ok((finished, copy))
            }
            Err(error) => {
                self.run.notice(Level::Info, format!("attempt {number} did not start: {error}"));
                copy.remove(&[]).await;
                Err(error)
            }
        }
    }

    async fn attempt_in(
        &self,
        number: usize,
        copy: &ProjectCopy,
        model: String,
        options: Options,
    ) -> Result<Finished, Error> {
        let log = self.start.clone();
        let parent = log.clone();
        let copy_conversation = move |header| {
            let folder = log.path().parent();
            Ok(log.copy(Extent::UpTo(log.leaf()), &PRIVATE_TYPES, header, folder)?)
        };
        let note = format!(
            "For the next request you work in a copy of the project, at {}. Use that folder in place of {}.",
            copy.cwd.display(),
            self.scope.cwd().display()
        );
        let child = Child {
            agent: Definition { name: format!("attempt {number}"), ..Definition::default() },
            options,
            tools: self.parts.loadout.active.names(),
            task: "the prompt".into(),
            // Dialogs and limits are the parent's.
            prompt: PromptParams {
                text: self.prompt.text.clone(),
                attachments: self.prompt.attachments.clone(),
                images: self.prompt.images.clone(),
                output_schema: self.prompt.output_schema.clone(),
                ..PromptParams::default()
            },
            copy: Some(copy),
            attempt: Some(Box::new(copy_conversation)),
            entries: vec![agentd_harness::message(branches::NOTE_TYPE, note)],
        };
        let started =
            self.spawner.start(child, Run::clone(&self.run), self.run.cancel.child_token());
        let started = started.await?;
        self.run.notice(
            Level::Info,
            format!("attempt {number} works in session {}", started.session_id),
        );
        let end = started.end().await;
        let (log, _) = self.spawner.work_of(&started).await?;
        let scope = self.scope.clone();
        let folder = copy.worktree.folder.clone();
        blocking(move || Finished::of(number, model, end, &log, &parent, &folder, &scope)).await
    }

    /// Returns once the attempts' branches would survive a power cut.
    async fn graft(&self, finished: &mut [Finished]) -> Result<Vec<Attempt>, Error> {
        let branches = finished.iter_mut().map(|attempt| std::mem::take(&mut attempt.entries));
        let branches = branches.collect();
        let attempts: Vec<_> = finished.iter().map(Finished::summary).collect();
        let record = AttemptsRecord { attempts: attempts.clone() }.entry();
        self.session.handle.graft(self.start.leaf().map(Into::into), branches, record).await?;
        self.session.handle.sync().await?;
        Ok(attempts)
    }

    /// Whatever else happens, every attempt's conversation is stored first.
    async fn conclude(&self, ended: Vec<(Finished, ProjectCopy)>) -> Result<(), Error> {
        let Self { session, run, .. } = self;
        let (mut finished, copies): (Vec<_>, Vec<_>) = ended.into_iter().unzip();
        let attempts = match self.graft(&mut finished).await {
            Ok(attempts) => attempts,
            Err(error) => {
                remove_keeping_work(copies).await;
                return Err(error);
            }
        };
        let removals = finished.iter_mut().zip(copies).map(|(attempt, copy)| async move {
            attempt.leftovers = copy.remove(&attempt.changes).await;
        });
        join_all(removals).await;
        {
            let mut tally = run.tally();
            tally.turns = finished.iter().map(|attempt| attempt.end.turns).sum();
            tally.attempts = attempts;
            tally.receipt = None;
        }
        run.unless_aborted(async {}).await?;
        let Some(at) = choose(self, &finished).await? else {
            return self.none_passed(&finished);
        };
        let Finished { number, end, changes, leftovers, .. } = &finished[at];
        let tip = run.tally().attempts[at].entry_id.clone().unwrap_or_default();
        let restored = moves::adopt_branch(session, run, tip.clone()).await.map_err(|error| {
            let way = format!("agentctl session goto {} {tip} --files --force", self.scope.id());
            let files = error.data.as_ref().and_then(|data| data.get("files"));
            let why = match files.and_then(|files| Vec::<String>::deserialize(files).ok()) {
                Some(files) => format!("{} changed meanwhile", name_some(&files)),
                None => error.message.clone(),
            };
            let message =
                format!("attempt {number} has won, but was not applied: {why}. `{way}` applies it");
            Error { message, ..error }
        })?;
        run.notice(Level::Info, format!("attempt {number} is applied"));
        compare_with_others(session, changes.clone()).await;
        let mut receipt = end.receipt.clone().unwrap_or_default();
        {
            let mut tally = run.tally();
            tally.attempts[at].applied = true;
            tally.text.clone_from(&end.text);
            tally.output.clone_from(&end.output);
            tally.denied.clone_from(&end.denied);
            tally.receipt = Some(receipt.clone());
        }
        if !restored.skipped.is_empty() {
            run.tally().receipt = None;
            let skipped = name_some(&restored.skipped);
            let problem = format!(
                "attempt {number} is applied but for {skipped}, which the ledger could not carry over; that work is {leftovers}"
            );
            return Err(Stop::failed(problem).into());
        }
        // The session's own folder may have changed meanwhile, and has ignored files of its own.
        if !receipt.checks.is_empty() {
            let files = changed_files(changes.clone()).into_iter().map(|file| file.path.into());
            check_files(&self.parts.checker, run, files.collect()).await?;
            receipt = run.tally().receipt.clone().unwrap_or_default();
            run.host.append(vec![receipt.entry()]).await?;
        }
        Ok(())
    }

    fn none_passed(&self, finished: &[Finished]) -> Result<(), Error> {
        let has = |outcome| finished.iter().any(|attempt| attempt.end.outcome == outcome);
        let outcome = if has(Outcome::Limit) {
            Outcome::Limit
        } else if has(Outcome::Unverified) || has(Outcome::Done) {
            Outcome::Unverified
        } else {
            Outcome::Failed
        };
        let mut reason = "no attempt has passed the check, so nothing was applied".to_owned();
        for attempt in finished {
            reason.push_str(&format!("\nattempt {} {}", attempt.number, attempt.standing()));
        }
        if outcome == Outcome::Failed {
            return Err(Stop::failed(reason).into());
        }
        let mut tally = self.run.tally();
        tally.outcome = outcome;
        tally.error = Some(reason);
        Ok(())
    }
}

/// Whatever work they have stays on their git branches.
async fn remove_keeping_work(copies: Vec<ProjectCopy>) {
    join_all(copies.into_iter().map(|copy| copy.remove(&[]))).await;
}

fn nth(params: &AttemptParams, at: usize) -> Option<&String> {
    params.models.iter().cycle().nth(at)
}

/// A server that the session has named serves the other models too.
fn with_model(options: Options, model: Option<&String>) -> Options {
    let new = SessionOptions {
        base_url: options.base_url.clone(),
        api: options.api.clone(),
        model: model.cloned(),
        ..SessionOptions::default()
    };
    options.with(new)
}
