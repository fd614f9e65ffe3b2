//! Tries one prompt several times at once. Each attempt is a subagent with a copy of the conversation
//! and of the files. All become branches of the session's tree, and the best one's changes are applied.

mod branches;
mod choosing;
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

pub use self::showing::show;
use self::{
    branches::{AttemptsRecord, Finished},
    choosing::choose,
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

/// Returns once the run has started.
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
        let handle = session.handle.clone();
        let options = RunOptions::of(&prompt);
        rehearse(session.scope().await?, options.clone(), params.clone()).await?;
        return handle.prompt_as_run(options, |run| try_all(session, run, prompt, params)).await;
    };
    Err(Error::new(ErrorKind::InvalidParams, problem))
}

/// Refuses what is sure to fail while the sender still has the prompt, as a run would store it nowhere.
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

async fn try_all(
    session: Session,
    run: Arc<Run>,
    prompt: PromptParams,
    params: AttemptParams,
) -> Result<(), Error> {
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
    let start = run.host.log().await?;
    let round = Round { session, scope, run, prompt, parts, spawner, judge, start };
    let copies = round.make_copies(params.count).await?;
    let attempts = copies.into_iter().zip(models).enumerate().map(|(at, (copy, model))| {
        round.attempt(at + 1, copy, model, with_model(round.spawner.options(), nth(&params, at)))
    });
    let mut finished = Vec::new();
    let mut refusal = None;
    for outcome in join_all(attempts).await {
        match outcome {
            Ok(attempt) => finished.push(attempt),
            Err(error) => refusal = Some(error),
        }
    }
    match refusal {
        Some(error) if finished.is_empty() => Err(error),
        _ => round.conclude(finished).await,
    }
}

impl Round {
    async fn make_copies(&self, count: usize) -> Result<Vec<ProjectCopy>, Error> {
        let mut copies = Vec::new();
        for _ in 0..count {
            match ProjectCopy::make(&self.scope).await {
                Ok(copy) => copies.push(copy),
                Err(error) => {
                    join_all(copies.into_iter().map(|copy| copy.remove(&[]))).await;
                    let message = format!("each attempt needs a worktree, and {}", error.message);
                    return Err(Error { message, ..error });
                }
            }
        }
        self.store_prompt(&copies).await?;
        Ok(copies)
    }

    /// Until the attempts end, the prompt is only in their own sessions. This note is what a crash leaves of it
    /// here, and otherwise it stays behind on a branch of its own.
    async fn store_prompt(&self, copies: &[ProjectCopy]) -> Result<(), Error> {
        let names = Vec::from_iter(copies.iter().map(|copy| copy.worktree.branch().to_owned()));
        let mut note = format!(
            "Attempts at this request began on the branches {}. If nothing follows, they were cut short.\n\n{}",
            names.join(", "),
            self.prompt.joined()
        );
        let masking = self.parts.guards.masking.clone();
        let note = blocking(move || {
            masking.learn(&[]).mask(&mut note);
            Ok(agentd_harness::message(branches::NOTE_TYPE, note))
        })
        .await?;
        self.session.handle.save().await?;
        self.run.host.append(vec![note]).await?;
        self.session.handle.sync().await
    }

    async fn attempt(
        &self,
        number: usize,
        copy: ProjectCopy,
        model: String,
        options: Options,
    ) -> Result<Finished, Error> {
        let mut finished = self.attempt_in(number, &copy, model, options).await;
        let news = match &finished {
            Ok(finished) => {
                format!("attempt {number} ({}) {}", finished.model, finished.standing())
            }
            Err(error) => format!("attempt {number} did not start: {error}"),
        };
        self.run.notice(Level::Info, news);
        let leftovers =
            copy.remove(finished.as_ref().map_or(&[], |finished| &finished.changes)).await;
        if let Ok(finished) = &mut finished {
            finished.leftovers = leftovers;
        }
        finished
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

    /// Whatever else happens, every attempt's conversation is stored first.
    async fn conclude(&self, mut finished: Vec<Finished>) -> Result<(), Error> {
        let Self { session, run, .. } = self;
        let branches = finished.iter_mut().map(|attempt| std::mem::take(&mut attempt.entries));
        let branches = branches.collect();
        let attempts: Vec<_> = finished.iter().map(Finished::summary).collect();
        session
            .handle
            .graft(
                self.start.leaf().map(Into::into),
                branches,
                AttemptsRecord { attempts: attempts.clone() }.entry(),
            )
            .await?;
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
