//! The steps by which a prompt gets from its sender into the conversation.

use agentd_agent::{Agent, Queue, Run};
use agentd_protocol::*;
use agentd_session::Choices;
use tokio::sync::oneshot;

use super::{Session, lifecycle::Cause};
use crate::{
    factory::Assembled,
    new_id,
    policy::{self, OnBehalfOf},
    prompt_ends::{Conclusion, Terms},
    run_options::RunOptions,
    runs::UnstoredPrompt,
    shutting_down,
    view::Activity,
};

pub const TAKEN_OFF: &str = "the prompt was taken off the queue";

/// Set if the prompt starts a run. It says whether that run has stored the prompt, or refuses it.
type Storing = Option<oneshot::Receiver<Result<(), Error>>>;

pub enum Delivered {
    /// Whether any prompt was due.
    Any(bool),
    /// The `input` hooks have to see this one first.
    NotBeforeScreening(Box<QueuedPrompt>),
}

impl Session {
    /// Starts a run for the prompt, or queues it. One that `is_held` starts none.
    pub fn offer(
        &mut self,
        mut prompt: QueuedPrompt,
        mut options: RunOptions,
        is_held: bool,
        on_behalf_of: OnBehalfOf,
    ) -> Result<(Accepted, Storing), Error> {
        if self.is_stopping {
            return Err(shutting_down());
        }
        if !is_held && options.output_schema.is_some() {
            self.ensure_idle()?;
        }
        let taker = self.runs.taker().map(String::from);
        let mut sent_for = None;
        match self.runs.narrowed(on_behalf_of) {
            OnBehalfOf::Itself => {}
            OnBehalfOf::Run => {
                options.policy = self.runs.policy();
                sent_for =
                    self.runs.active.as_ref().map(|run| self.prompts.owners_in_hand(&run.id));
            }
            OnBehalfOf::Prompt(id) => {
                options.policy = self.prompts.policy(&id);
                let will_be_answered = taker.is_some() || !is_held;
                // A command's first message takes over its id, so the answer to it is the command's end.
                if will_be_answered && self.prompts.has_no_run(&id) {
                    prompt.id = id;
                } else {
                    sent_for = Some(self.prompts.owners(&id));
                }
            }
        }
        if let Some(run_id) = taker {
            return Ok((self.join(run_id, prompt, options, sent_for)?, None));
        }
        let prompt_id = prompt.id.clone();
        let accepted = |run_id: String, queued| Accepted {
            prompt_id: prompt_id.clone(),
            run_id,
            queued,
            output: None,
        };
        if is_held {
            // What an extension holds is meant for the next prompt, so it brings no policy along.
            let policy = if prompt.sender.is_none() { options.policy } else { None };
            self.file.enqueue(prompt)?;
            self.prompts.queued(&prompt_id, None);
            self.prompts.set_terms(&prompt_id, Terms { policy, ..Terms::default() });
            return Ok((accepted(String::new(), true), None));
        }
        let run_id = new_id();
        if self.runs.is_busy() {
            self.file.enqueue(prompt)?;
            self.prompts.in_hand(&prompt_id, &run_id);
            self.runs.next = Some((run_id.clone(), options));
            return Ok((accepted(run_id, true), None));
        }
        let (reply, storing) = oneshot::channel();
        self.prompts.in_hand(&prompt_id, &run_id);
        self.begin_run(
            run_id.clone(),
            options,
            Cause::Prompt(Box::new(UnstoredPrompt { prompt, reply })),
        );
        Ok((accepted(run_id, false), Some(storing)))
    }

    /// Queues the prompt for a run that has begun, or has been promised to another.
    fn join(
        &mut self,
        run_id: String,
        prompt: QueuedPrompt,
        options: RunOptions,
        sent_for: Option<Vec<String>>,
    ) -> Result<Accepted, Error> {
        let prompt_id = prompt.id.clone();
        self.file.enqueue(prompt)?;
        self.prompts.queued(&prompt_id, Some(&run_id));
        self.prompts.set_terms(&prompt_id, Terms { policy: options.policy, sent_for });
        if options.keeps_outcome {
            self.runs.to_record.insert(run_id.clone());
        }
        Ok(Accepted { prompt_id, run_id, queued: true, output: None })
    }

    /// Notes which prompt the `input` hooks are about to see. That matters only if it is not the
    /// one that started the run.
    pub fn note_screening(&mut self, prompt: Option<&QueuedPrompt>) {
        let Some(run) = &mut self.runs.active else { return };
        run.screening = match prompt {
            Some(prompt)
                if self.prompts.has_joined(&prompt.id, &run.id)
                    && !self.prompts.continues_answer(&prompt.id, &run.id) =>
            {
                Some(prompt.id.clone())
            }
            _ => None,
        };
    }

    /// The first prompt that the opening has not `seen`. Those that were left waiting go ahead of
    /// the one that started the run. A follow-up that has joined it waits for its own answer, also
    /// if the run was started by a command, and is to answer what that has sent.
    pub fn unseen_prompt(&self, seen: &[String]) -> Option<QueuedPrompt> {
        let run = self.runs.active.as_ref()?;
        let queued = self.file.queue().prompts();
        let has_own_prompt = self.prompts.in_hand_of(&run.id).iter().any(|id| seen.contains(id))
            || seen.iter().any(|id| self.prompts.has_joined(id, &run.id))
            || queued.iter().any(|prompt| self.prompts.continues_answer(&prompt.id, &run.id));
        let comes_later = |prompt: &QueuedPrompt| {
            has_own_prompt
                && self.is_new_question(prompt, &run.id)
                && self.prompts.has_joined(&prompt.id, &run.id)
        };
        let mut waiting = queued.iter().chain(self.unstored_prompt());
        waiting.find(|prompt| !seen.contains(&prompt.id) && !comes_later(prompt)).cloned()
    }

    pub fn unstored_prompt(&self) -> Option<&QueuedPrompt> {
        Some(&self.runs.active.as_ref()?.first_prompt.as_ref()?.prompt)
    }

    pub fn store_first_prompt(&mut self) -> Result<(), Error> {
        if let Some(prompt) = self.unstored_prompt().cloned() {
            self.ensure_not_aborted()?;
            self.file.enqueue_quietly(prompt)?;
            self.accept_first_prompt();
        }
        Ok(())
    }

    /// Takes a prompt that the model is not going to have off the queue. With no `conclusion`, the
    /// rest of the run counts as its answer.
    pub fn take_off(
        &mut self,
        prompt: QueuedPrompt,
        conclusion: Option<Conclusion>,
    ) -> Result<(), Error> {
        self.store_first_prompt()?;
        let id = prompt.id.clone();
        if self.file.queue().has(&id) {
            self.file.dequeue(&[prompt])?;
        } else if self.prompts.is_concluded(&id) {
            return Ok(());
        }
        match (conclusion, &self.runs.active) {
            (Some(conclusion), _) => self.prompts.conclude(&id, conclusion),
            (None, Some(run)) => self.prompts.in_hand(&id, &run.id),
            (None, None) => {}
        }
        Ok(())
    }

    /// Gives the run its agent, unless the session has moved on from the view that it was built from.
    /// From here on, a change of the session reaches the run through its controls or is refused.
    pub fn equip(&mut self, revision: u64, run: Run, assembled: &Assembled) -> Result<bool, Error> {
        if revision != self.revision {
            return Ok(false);
        }
        // A profile that could not be tried when it was chosen is now known to work.
        let profile = Choices { profile: self.options.profile.clone(), ..Choices::default() };
        self.file.append(profile.entries_over(self.file.choices()))?;
        self.runs.equip(run, assembled);
        self.revision += 1;
        Ok(true)
    }

    /// For when no agent could be put together, of which an untried profile may be the cause.
    pub fn drop_untried_profile(&mut self) {
        if self.unstored_prompt().is_none() && self.options.profile != self.file.choices().profile {
            self.change_options(|options| options.profile = None);
        }
    }

    /// Stores what a run begins with, in one write. `added` goes after the prompts.
    pub fn begin_turns(
        &mut self,
        agent: &Agent,
        mut prompts: Vec<QueuedPrompt>,
        added: Vec<EntryBody>,
        problems: Vec<Finding>,
    ) -> Result<(), Error> {
        self.ensure_not_aborted()?;
        let had_prompts = !prompts.is_empty();
        let unstored_id = self.unstored_prompt().map(|prompt| &prompt.id);
        let queue = self.file.queue();
        prompts.retain(|prompt| queue.has(&prompt.id) || Some(&prompt.id) == unstored_id);
        if had_prompts && prompts.is_empty() {
            return Err(Error::new(ErrorKind::Aborted, TAKEN_OFF));
        }
        let (queued, unstored): (Vec<_>, Vec<_>) =
            prompts.iter().partition(|prompt| queue.has(&prompt.id));
        let mut bodies = agent.catch_up(&*self.file.log.context()?);
        bodies.extend(Queue::delivering(queued));
        bodies.extend(unstored.into_iter().cloned().map(Queue::message));
        bodies.extend(added);
        let entries = self.file.log.append(bodies)?;

        // From here on the branch records them.
        self.change_options(|options| options.adjustments.clear());
        self.accept_first_prompt();
        let policy = self.policy_after(&prompts);
        self.note_delivery(&prompts, policy);
        self.runs.set_phase(Activity::Turns);
        for problem in self.runs.worth_telling(problems) {
            let level = match problem.status {
                FindingStatus::Ok | FindingStatus::Skipped => Level::Info,
                FindingStatus::Warning => Level::Warning,
                FindingStatus::Error => Level::Error,
            };
            self.notice(level, problem.to_string());
        }
        self.file.announce(entries);
        Ok(())
    }

    /// Moves the prompts that are due into the conversation. `screened` has them as the `input` hooks
    /// have left them, and `so_far` is the run's tally.
    pub fn deliver(
        &mut self,
        point: Delivery,
        screened: &[QueuedPrompt],
        so_far: RunEnd,
    ) -> Result<Delivered, Error> {
        self.note_screening(None);
        self.drop_unclaimed_dialogs(|question| question.call_id.is_some());
        self.file.store_held()?;
        if !self.runs.takes_prompts() {
            return Ok(Delivered::Any(false));
        }
        let mut prompts = Vec::new();
        for due in self.file.queue().due(point, |kind| self.runs.delivers_all(kind)) {
            match screened.iter().find(|known| known.id == due.id) {
                Some(known) => prompts.push(known.clone()),
                None => {
                    let due = due.clone();
                    self.note_screening(Some(&due));
                    return Ok(Delivered::NotBeforeScreening(Box::new(due)));
                }
            }
        }
        if prompts.is_empty() {
            if point == Delivery::FollowUp {
                self.runs.refuse_prompts();
            }
            return Ok(Delivered::Any(false));
        }
        self.file.append(Queue::delivering(prompts.iter().collect()))?;
        let policy = self.policy_after(&prompts);
        if prompts.iter().all(|prompt| self.is_new_question(prompt, &so_far.run_id)) {
            let answered = self.prompts.in_hand_of(&so_far.run_id);
            let conclusion = Conclusion::of_answer(so_far);
            for id in answered {
                self.prompts.conclude(&id, conclusion.clone());
            }
        }
        self.note_delivery(&prompts, policy);
        Ok(Delivered::Any(true))
    }

    /// `why` is what those who wait for the prompts are told.
    pub fn clear_queue(&mut self, why: &str) -> Result<Vec<QueuedPrompt>, Error> {
        let prompts = self.file.queue().prompts().to_vec();
        self.file.dequeue(&prompts)?;
        for prompt in &prompts {
            self.prompts.conclude(&prompt.id, Conclusion::stopped(Outcome::Aborted, why));
        }
        Ok(prompts)
    }

    fn note_delivery(&mut self, prompts: &[QueuedPrompt], policy: Option<Policy>) {
        let Some(run) = &mut self.runs.active else { return };
        run.options.policy = policy;
        for prompt in prompts {
            self.prompts.adopt_if_left_waiting(&prompt.id, &run.id);
        }
        for prompt in prompts {
            self.prompts.entered(&prompt.id, &run.id);
        }
    }

    /// A new question brings its own policy, or none. Steering, and a prompt that was left waiting, can
    /// only make the one in force stricter.
    fn policy_after(&self, entering: &[QueuedPrompt]) -> Option<Policy> {
        let run = self.runs.active.as_ref()?;
        let mut policies = Vec::new();
        let mut has_question = false;
        let mut continues_answer = false;
        for prompt in entering {
            let policy = self.prompts.policy(&prompt.id);
            if policy == Some(Policy::Deny) {
                return policy;
            }
            if !self.prompts.has_joined(&prompt.id, &run.id) {
                continue;
            }
            if prompt.delivery == Delivery::FollowUp || policy.is_some() {
                policies.push(policy);
            }
            has_question |= self.is_new_question(prompt, &run.id);
            continues_answer |= self.prompts.continues_answer(&prompt.id, &run.id);
        }
        if continues_answer || !has_question {
            policies.push(run.options.policy);
        }
        policy::shared(&policies)
    }

    /// Steering is part of the answer in hand, and so is what an extension sends for that answer.
    fn is_new_question(&self, prompt: &QueuedPrompt, run_id: &str) -> bool {
        prompt.delivery == Delivery::FollowUp && !self.prompts.continues_answer(&prompt.id, run_id)
    }

    fn ensure_not_aborted(&self) -> Result<(), Error> {
        match &self.runs.active {
            Some(run) if !run.cancel.is_cancelled() => Ok(()),
            _ => Err(agentd_agent::Stop::aborted().into()),
        }
    }
}
