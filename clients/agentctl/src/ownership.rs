//! Which part of a run answers our own prompt, when other frontends' prompts share the run.

use agentd_protocol::{
    CheckResult, Delivery, Event, Message, Outcome, PromptParams, RunEnd, StopReason,
};

pub struct Ownership {
    prompt: String,
    /// The prompt's own text, should that be a command.
    command: String,
    /// Whether the prompt started the run, so that all before its delivery is for its sake too.
    started_run: bool,
    stage: Stage,
    /// The texts that have waited as follow-ups. Steering, unlike them, is part of our answer.
    follow_ups: Vec<String>,
    /// The latest reply to our prompt, and whether it was cut off.
    answer: (String, bool),
    /// What came of the latest check of our work.
    check: Option<CheckResult>,
}

#[derive(PartialEq)]
enum Stage {
    Waiting,
    Ours,
    Answered,
}

impl Ownership {
    pub fn new(prompt: &PromptParams, started_run: bool) -> Self {
        Self {
            prompt: prompt.joined(),
            command: prompt.text.clone(),
            started_run,
            stage: Stage::Waiting,
            follow_ups: Vec::new(),
            answer: (String::new(), false),
            check: None,
        }
    }

    /// Whether the work going on is ours, and so the dialogs are ours to answer by policy.
    pub fn is_ours(&self) -> bool {
        self.stage == Stage::Ours || self.stage == Stage::Waiting && self.started_run
    }

    /// Returns whether the event is the delivery of our own prompt.
    pub fn observe(&mut self, event: &Event) -> bool {
        let message = match event {
            Event::Entry { entry } => entry.message(),
            Event::VerifyEnd(verification) if self.stage == Stage::Ours => {
                self.check = Some(verification.result);
                None
            }
            Event::Queue { prompts } => {
                let waiting = prompts.iter().filter(|prompt| prompt.delivery == Delivery::FollowUp);
                self.follow_ups = waiting.map(|prompt| prompt.text.clone()).collect();
                None
            }
            _ => None,
        };
        match (message, &self.stage) {
            (Some(Message::User(user)), Stage::Waiting)
                if user.content.text() == self.prompt
                    || user.command.as_ref() == Some(&self.command) =>
            {
                self.stage = Stage::Ours;
                return true;
            }
            // Prompts that are delivered together get one answer.
            (Some(Message::User(user)), Stage::Ours)
                if !self.answer.0.is_empty()
                    && self.follow_ups.iter().any(|text| *text == user.content.text()) =>
            {
                self.stage = Stage::Answered;
            }
            (Some(Message::Assistant(reply)), Stage::Ours) if !reply.failed() => {
                self.answer =
                    (reply.content.text().into(), reply.stop_reason == StopReason::Length);
            }
            _ => {}
        }
        false
    }

    /// For when events were missed: the rest of the run is taken to be ours.
    pub fn assume(&mut self) {
        if self.stage == Stage::Waiting {
            self.stage = Stage::Ours;
        }
    }

    /// The run's end as it concerns our prompt.
    pub fn ending(self, end: RunEnd) -> RunEnd {
        let (outcome, error, text) = match (self.stage, self.answer, end.outcome) {
            (Stage::Ours, ..) => return end,
            (Stage::Waiting, ..) if self.started_run => return end,
            (Stage::Answered, (text, _), _) if self.check == Some(CheckResult::Failed) => {
                (Outcome::Unverified, Some("the project's check fails".into()), text)
            }
            (Stage::Answered, (text, false), _) => (Outcome::Done, None, text),
            (Stage::Answered, (text, true), _) => (
                Outcome::Limit,
                Some("the reply was cut off at the model's output limit".into()),
                text,
            ),
            (Stage::Waiting, _, Outcome::Done) => {
                (Outcome::Aborted, Some("the prompt was taken off the queue".into()), String::new())
            }
            (Stage::Waiting, _, outcome) => (outcome, end.error, String::new()),
        };
        RunEnd { outcome, error, text, ..end }
    }
}
