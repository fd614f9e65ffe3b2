//! The start of a run whose agent cannot be put together when its prompt comes, as the project's
//! trust is not decided or there are extensions. Meanwhile the prompt is safe in the queue.

use agentd_agent::{Agent, Input, Queue, Run, Stop};
use agentd_protocol::*;

use super::{Handle, Options, Session};
use crate::{
    assemble::{Assembled, Caps},
    blocking,
    config::{Undecided, commands},
};

/// Hooks that keep sending prompts would otherwise hold the run for good.
const MAX_PROMPTS: usize = 1000;

impl Handle {
    /// `None` if commands and hooks have left nothing for the model.
    pub(super) async fn open(&self, run: &Run, caps: Caps) -> Result<Option<Agent>, Stop> {
        run.unless_aborted(self.prepare(run)).await??;
        let (mut prompts, mut refusals) = (Vec::<QueuedPrompt>::new(), Vec::new());
        for _ in 0..MAX_PROMPTS {
            let seen: Vec<_> = prompts.iter().map(|prompt| prompt.id.clone()).collect();
            let unseen = move |session: &Session| {
                session.waiting().into_iter().find(|prompt| !seen.contains(&prompt.id))
            };
            let (look, is_empty) = (unseen.clone(), prompts.is_empty());
            let next = move |session: &mut Session| {
                let next = look(session);
                if next.is_none() && is_empty {
                    session.refuse_prompts();
                }
                Ok(next)
            };
            match run.unless_aborted(self.call(next)).await?? {
                Some(prompt) => match self.take(run, prompt).await {
                    Ok(taken) => prompts.extend(taken),
                    Err(error) if error.is(ErrorKind::Aborted) => return Err(error.into()),
                    Err(refusal) => refusals.push(refusal),
                },
                None if is_empty => {
                    return tell(run, refusals).map_or(Ok(None), |last| Err(last.into()));
                }
                None => {
                    let assembled = self.assemble(caps.clone()).await?;
                    let equip = move |session: &mut Session| {
                        Ok(unseen(session).is_none().then(|| session.equip(assembled)))
                    };
                    if let Some(agent) = run.unless_aborted(self.call(equip)).await?? {
                        tell(run, refusals)
                            .inspect(|last| run.notice(Level::Error, last.message.clone()));
                        return run.unless_aborted(self.store(agent, prompts)).await?;
                    }
                }
            }
        }
        Err(Stop::failed(format!(
            "extensions sent {MAX_PROMPTS} prompts before the run could open"
        )))
    }

    /// Puts a prompt to the `input` hooks. One that they handle leaves the queue.
    pub(super) async fn screen(
        &self,
        mut prompt: QueuedPrompt,
        opens_run: bool,
    ) -> Result<Option<QueuedPrompt>, Error> {
        let is_custom = prompt.sender.as_ref().is_some_and(|sender| sender.custom_type.is_some());
        let typed = prompt.text.clone();
        for hook in self.extension_hooks().await?.iter().filter(|_| !is_custom) {
            if hook.input(&mut prompt, opens_run).await == Input::Handled {
                return self.dequeue(&prompt).await.map(|()| None);
            }
        }
        // Frontends know their own prompt by what was typed.
        prompt.command = prompt.command.or(Some(typed).filter(|typed| *typed != prompt.text));
        Ok(Some(prompt))
    }

    async fn prepare(&self, run: &Run) -> Result<(), Error> {
        self.settle_extensions_for(run).await?;
        let basis = self.call(Session::basis).await?;
        let roster = basis.live.extensions.clone();
        if let Some(undecided) = blocking(move || Ok(basis.config().project.undecided)).await?
            && self.decide_trust(undecided).await?
        {
            self.settle_extensions_for(run).await?;
        }
        roster.ensure_required()?;
        roster.begin().await;
        Ok(())
    }

    /// Says whether the project may have become trusted.
    async fn decide_trust(&self, undecided: Undecided) -> Result<bool, Error> {
        let mut decision = TrustDecision::default();
        for hook in self.extension_hooks().await? {
            if decision.trusted.is_none() {
                decision = hook.trust(&undecided.folder).await;
            }
        }
        if decision.trusted.is_none()
            && self.can_reach_person().await?
            && let Resolution::Answered {
                answer: Answer { option_id: Some(id), automatic: false, .. },
            } = self.ask(question(&undecided)).await?
        {
            decision =
                TrustDecision { trusted: Some(id != "distrust"), remember: id != "trust_once" };
        }
        let TrustDecision { trusted, remember } = decision;
        let daemon = self.call(move |session| {
            let trust = trusted.filter(|_| !remember).or(session.options.trust);
            session.set_options(Options { trust, ..session.options.clone() });
            Ok(session.daemon.clone())
        });
        let daemon = daemon.await?;
        blocking(move || {
            if trusted.is_some() && remember {
                daemon.set_trust(&undecided.folder, trusted)?;
                daemon.sessions.trust_changed(&undecided.folder, trusted);
            }
            Ok(trusted != Some(false))
        })
        .await
    }

    /// The prompt as the model is to have it. One whose command turns out not to exist is refused
    /// now, as it would have been at once.
    async fn take(&self, run: &Run, typed: QueuedPrompt) -> Result<Option<QueuedPrompt>, Error> {
        let basis = self.call(Session::basis).await?;
        let command = typed.command.as_deref().and_then(commands::parse);
        if let Some((extension, (name, arguments))) =
            command.and_then(|(name, _)| basis.live.extensions.owner_of(name)).zip(command)
        {
            // First, so that a crash cannot have it carried out twice.
            self.dequeue(&typed).await?;
            let text = self.lending(extension.command(name, arguments, &run.cancel)).await?;
            if !text.is_empty() {
                run.notice(Level::Info, text.clone());
                run.tally().text = text;
            }
            if basis.live.extensions.is_stale() {
                run.unless_aborted(self.prepare(run)).await??;
            }
            return Ok(None);
        }
        let Some(mut prompt) = run.unless_aborted(self.screen(typed.clone(), true)).await?? else {
            return Ok(None);
        };
        if prompt.text != typed.text
            && (typed.command.is_some() || typed.sender.is_none())
            && commands::parse(&prompt.text).is_some()
        {
            prompt.command = Some(prompt.text.clone());
        }
        if prompt.command.as_deref().and_then(commands::parse).is_none() {
            return Ok(Some(prompt));
        }
        match blocking(move || basis.commands(&mut basis.config()).expand(prompt)).await {
            Ok(expanded) => Ok(Some(expanded)),
            Err(refusal) => self.dequeue(&typed).await.and(Err(refusal)),
        }
    }

    /// Lets a command compact or move the session, and waits for what it has begun.
    async fn lending<T>(
        &self,
        command: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.send(|session| session.runs.lend(true));
        let done = command.await;
        let operation = self.call(|session| {
            session.runs.lend(false);
            Ok(session.runs.operation.clone())
        });
        if let Some(operation) = operation.await? {
            operation.cancelled().await;
        }
        done
    }

    async fn assemble(&self, caps: Caps) -> Result<Assembled, Error> {
        let basis = self.call(Session::basis).await?;
        let assembled = blocking(move || basis.assemble(basis.config(), caps)).await;
        self.call(|session| match assembled {
            Ok(assembled) => session.record_profile().map(|()| assembled),
            // A profile that could not be tried when it was chosen may be the cause.
            Err(error) => {
                session.set_options(Options { profile: None, ..session.options.clone() });
                Err(error)
            }
        })
        .await
    }

    async fn store(
        &self,
        agent: Agent,
        mut prompts: Vec<QueuedPrompt>,
    ) -> Result<Option<Agent>, Stop> {
        let (context, mut added) =
            (self.call(|session| Ok(session.log.context()?)).await?, Vec::new());
        for (at, hook) in agent.hooks.iter().enumerate() {
            // Each sees the prompt as those before it leave it.
            let system = || agentd_agent::system_up_to(&agent.hooks, at, &context);
            if let Some(last) = prompts.last() {
                added.extend(hook.before_start(last, &system).await);
            }
        }
        drop(context);
        let store = move |session: &mut Session| {
            prompts.retain(|prompt| {
                session.queue.prompts().iter().any(|waiting| waiting.id == prompt.id)
            });
            if prompts.is_empty() {
                return Err(Error::new(ErrorKind::Aborted, "the prompt was taken off the queue"));
            }
            let entries = session.store_opening(&agent, prompts, added)?;
            session.runs.enter_turns();
            session.announce(entries);
            Ok(Some(agent))
        };
        Ok(self.call(store).await?)
    }

    async fn dequeue(&self, prompt: &QueuedPrompt) -> Result<(), Error> {
        let removal = Vec::from_iter(Queue::removing([prompt]));
        self.call(|session| session.append(removal)).await
    }
}

/// Shows all but the last, which it returns.
fn tell(run: &Run, mut refusals: Vec<Error>) -> Option<Error> {
    let last = refusals.pop();
    refusals.into_iter().for_each(|refusal| run.notice(Level::Error, refusal.message));
    last
}

/// Its option ids are not those of a permission, so that nothing which grants those can grant this.
fn question(Undecided { folder, contents }: &Undecided) -> Question {
    let names = contents
        .iter()
        .map(|path| format!("\n  {}", path.strip_prefix(folder).unwrap_or(path).display()));
    let risk = "Its own configuration can change the agent's instructions and permissions, and run commands:";
    Question {
        kind: DialogKind::Select,
        title: format!("Trust {}?", folder.display()),
        message: Some([risk.into()].into_iter().chain(names).collect()),
        options: vec![
            DialogOption::new("trust", "Trust it"),
            DialogOption::new("trust_once", "For this session only"),
            DialogOption::new("distrust", "Never load it"),
        ],
        ..Question::default()
    }
}
