//! How every run gets from its beginning to its first turn: hooks prepare the session and see each
//! prompt, the agent is put together, and the prompts are stored.

use agentd_agent::{Agent, Carried, Run, Stop};
use agentd_protocol::*;

use crate::{
    factory::Assembled, handle::Handle, hook::Input, prompt_ends::Conclusion,
    run_options::RunOptions, session::Session, view::SessionView,
};

/// Hooks that keep sending prompts would otherwise hold the run for good.
const MAX_STEPS: usize = 1000;

pub(crate) struct Opening<'a> {
    session: &'a Handle,
    run: &'a Run,
    /// As the `input` hooks have left them.
    prompts: Vec<QueuedPrompt>,
    /// The prompts that hooks have carried out, each with its output.
    handled: Vec<(String, String)>,
    refusals: Vec<Error>,
}

enum Next {
    Screen(Box<QueuedPrompt>),
    Assemble(Box<SessionView>),
    /// No prompt is left for the model.
    End,
}

impl<'a> Opening<'a> {
    pub fn new(session: &'a Handle, run: &'a Run) -> Self {
        Self { session, run, prompts: Vec::new(), handled: Vec::new(), refusals: Vec::new() }
    }

    /// Returns the agent, ready for its turns. `None` if hooks have left nothing for the model.
    pub async fn open(
        mut self,
        options: RunOptions,
        needs_prompt: bool,
    ) -> Result<Option<Agent>, Error> {
        self.session.prepare(self.run).await?;
        for _ in 0..MAX_STEPS {
            match self.next(needs_prompt).await? {
                Next::Screen(prompt) => self.screen(*prompt).await?,
                Next::Assemble(view) => {
                    if let Some(assembled) = self.equip(*view, options.clone()).await? {
                        self.tell_refusals();
                        return self.begin_turns(assembled).await.map(Some);
                    }
                }
                Next::End => {
                    let last_refusal = self.refusals.pop();
                    self.tell_refusals();
                    return last_refusal.map_or(Ok(None), Err);
                }
            }
        }
        let problem = format!(
            "prompts or changes of the session came {MAX_STEPS} times before the run could open"
        );
        Err(Stop::failed(problem).into())
    }

    /// For a run that had its agent before a restart. Its prompts are in the conversation already.
    pub async fn reopen(self, options: RunOptions, carried: &Carried) -> Result<Agent, Error> {
        self.session.prepare(self.run).await?;
        for _ in 0..MAX_STEPS {
            let view = self.session.write(Session::view).await?;
            let revision = view.revision;
            let assembled = self.session.0.factory.assemble(view, options.clone(), carried).await?;
            let run = self.run.clone();
            let step = move |session: &mut Session| {
                Ok(session.equip(revision, run, &assembled)?.then_some(assembled.agent))
            };
            if let Some(agent) = self.session.write(step).await? {
                return Ok(agent);
            }
        }
        Err(Stop::failed("the session kept changing while its run was taken up").into())
    }

    async fn next(&self, needs_prompt: bool) -> Result<Next, Error> {
        let seen = self.seen();
        let step = move |session: &mut Session| {
            let unseen = session.unseen_prompt(&seen);
            session.note_screening(unseen.as_ref());
            if let Some(prompt) = unseen {
                return Ok(Next::Screen(Box::new(prompt)));
            }
            if needs_prompt && seen.is_empty() {
                session.runs.refuse_prompts();
                return Ok(Next::End);
            }
            Ok(Next::Assemble(Box::new(session.view()?)))
        };
        self.session.write(step).await
    }

    async fn screen(&mut self, typed: QueuedPrompt) -> Result<(), Error> {
        let refusal = match screen(self.session, self.run, typed.clone(), true).await {
            Ok(Some(prompt)) => {
                self.prompts.push(prompt);
                return Ok(());
            }
            Ok(None) => {
                self.handled.push((typed.id.clone(), self.run.tally().text.clone()));
                return self.session.write(|session| session.take_off(typed, None)).await;
            }
            Err(error) if error.is(ErrorKind::Aborted) => return Err(error),
            Err(refusal) => refusal,
        };
        self.refusals.push(refusal.clone());
        let step = move |session: &mut Session| {
            if session.unstored_prompt().is_some_and(|first| first.id == typed.id) {
                return Err(refusal);
            }
            session.take_off(typed, Some(Conclusion::stopped(Outcome::Failed, refusal.message)))
        };
        self.session.write(step).await
    }

    /// `None` if a prompt or a change of the session has come since the view.
    async fn equip(
        &self,
        view: SessionView,
        options: RunOptions,
    ) -> Result<Option<Assembled>, Error> {
        let revision = view.revision;
        let assembled = self.session.0.factory.assemble(view, options, &Carried::default()).await;
        let seen = self.seen();
        let run = self.run.clone();
        let step = move |session: &mut Session| {
            let assembled = assembled.inspect_err(|_| session.drop_untried_profile())?;
            if session.unseen_prompt(&seen).is_some()
                || !session.equip(revision, run, &assembled)?
            {
                return Ok(None);
            }
            Ok(Some(assembled))
        };
        self.session.write(step).await
    }

    async fn begin_turns(
        self,
        Assembled { agent, problems, .. }: Assembled,
    ) -> Result<Agent, Error> {
        let mut added = Vec::new();
        if let Some(last) = self.prompts.last() {
            let context = self.run.host.context().await?;
            for (at, hook) in agent.hooks.iter().enumerate() {
                // Each sees the system prompt as those before it leave it.
                let system = || agentd_agent::system_up_to(&agent.hooks, at, &context);
                added.extend(hook.before_start(last, &system).await);
            }
        }
        let Self { prompts, handled, .. } = self;
        let step = move |session: &mut Session| {
            // The turns answer a command only if they are for nothing but what it has sent.
            if prompts.iter().any(|prompt| prompt.sender.is_none()) {
                for (id, output) in handled {
                    session.prompts.conclude(&id, Conclusion::done(output));
                }
            }
            session.begin_turns(&agent, prompts, added, problems)?;
            Ok(agent)
        };
        self.session.write(step).await
    }

    fn seen(&self) -> Vec<String> {
        self.prompts.iter().map(|prompt| prompt.id.clone()).collect()
    }

    fn tell_refusals(&mut self) {
        for refusal in self.refusals.drain(..) {
            self.run.notice(Level::Error, refusal.message);
        }
    }
}

/// Puts a prompt to the `input` hooks. `None` if one has handled it.
pub(crate) async fn screen(
    session: &Handle,
    run: &Run,
    mut prompt: QueuedPrompt,
    opens_run: bool,
) -> Result<Option<QueuedPrompt>, Error> {
    for hook in session.hooks() {
        if hook.input(run, &mut prompt, opens_run).await? == Input::Handled {
            return Ok(None);
        }
    }
    Ok(Some(prompt))
}
