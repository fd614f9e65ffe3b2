//! What has come of each prompt. Several may share a run, and each has its own part of the run's end.

use agentd_protocol::{Outcome, Policy, RunEnd};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::oneshot;

/// How many ends are kept for a frontend that asks late, as after a lost connection.
const MAX_REMEMBERED: usize = 64;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PromptEnds {
    open: IndexMap<String, OpenPrompt>,
    /// Each keeps its policy, as one that was left in the queue may yet enter another run.
    ended: IndexMap<String, (RunEnd, Option<Policy>)>,
}

/// The part of a run's end that is a prompt's own.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Conclusion {
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub text: String,
    pub verified: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
}

/// What a prompt that started no run has brought along.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Terms {
    pub policy: Option<Policy>,
    /// Set if an extension sent it in the course of its work on these prompts, or if they have adopted
    /// it. They are its owners, so the work that it causes is theirs. Any other prompt owns itself.
    pub sent_for: Option<Vec<String>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct OpenPrompt {
    /// `None` while no run is to take it.
    run_id: Option<String>,
    stage: Stage,
    terms: Terms,
    #[serde(skip)]
    waiters: Vec<oneshot::Sender<RunEnd>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Stage {
    #[default]
    Queued,
    /// The run is working on it, so the run's end would be its end.
    InHand,
    /// The run has gone on to other prompts.
    Concluded(Conclusion),
}

impl PromptEnds {
    pub fn queued(&mut self, id: &str, run_id: Option<&str>) {
        self.entry(id).run_id = run_id.map(Into::into);
    }

    pub fn set_terms(&mut self, id: &str, terms: Terms) {
        self.entry(id).terms = terms;
    }

    pub fn policy(&self, id: &str) -> Option<Policy> {
        match self.open.get(id) {
            Some(prompt) => prompt.terms.policy,
            None => self.ended.get(id)?.1,
        }
    }

    pub fn owners(&self, id: &str) -> Vec<String> {
        match self.sent_for(id) {
            Some(owners) => owners.to_vec(),
            None => vec![id.into()],
        }
    }

    /// The owners of what the run is working on.
    pub fn owners_in_hand(&self, run_id: &str) -> Vec<String> {
        let owners: IndexSet<_> =
            self.in_hand_of(run_id).iter().flat_map(|id| self.owners(id)).collect();
        owners.into_iter().collect()
    }

    /// Whether an extension sent it for the prompts that the run is still working on.
    pub fn continues_answer(&self, id: &str, run_id: &str) -> bool {
        let Some(owners) = self.sent_for(id) else { return false };
        let in_hand = self.owners_in_hand(run_id);
        // A run that started by itself works for no prompt.
        if owners.is_empty() {
            return in_hand.is_empty();
        }
        owners.iter().all(|owner| in_hand.contains(owner))
    }

    /// Makes a prompt that was held or left in the queue the work of those that start this run, unless
    /// somebody still waits for it. No frontend would answer its dialogs otherwise.
    pub fn adopt_if_left_waiting(&mut self, id: &str, run_id: &str) {
        let owners = self.owners_in_hand(run_id);
        let prompt = self.entry(id);
        let is_awaited = prompt.waiters.iter().any(|waiter| !waiter.is_closed());
        if prompt.run_id.is_none() && !is_awaited && !owners.is_empty() {
            prompt.terms.sent_for = Some(owners);
        }
    }

    /// Notes that the prompt has entered the conversation. If the run had gone on from its owners to
    /// other prompts, it is now back at them.
    pub fn entered(&mut self, id: &str, run_id: &str) {
        self.in_hand(id, run_id);
        for owner in self.owners(id) {
            if let Some(owner) = self.open.get_mut(&owner)
                && owner.run_id.as_deref() == Some(run_id)
                && matches!(owner.stage, Stage::Concluded(_))
            {
                owner.stage = Stage::InHand;
            }
        }
    }

    /// Whether the prompt is open, with no run to take it.
    pub fn has_no_run(&self, id: &str) -> bool {
        self.open.get(id).is_some_and(|prompt| prompt.run_id.is_none())
    }

    pub fn in_hand(&mut self, id: &str, run_id: &str) {
        let prompt = self.entry(id);
        prompt.run_id = Some(run_id.into());
        prompt.stage = Stage::InHand;
    }

    /// The prompts that the run is working on.
    pub fn in_hand_of(&self, run_id: &str) -> Vec<String> {
        let is_in_hand = |prompt: &OpenPrompt| {
            matches!(prompt.stage, Stage::InHand) && prompt.run_id.as_deref() == Some(run_id)
        };
        self.open
            .iter()
            .filter(|(_, prompt)| is_in_hand(prompt))
            .map(|(id, _)| id.clone())
            .collect()
    }

    /// Its waiters are told when its run ends, or at once if it has none.
    pub fn conclude(&mut self, id: &str, conclusion: Conclusion) {
        let prompt = self.entry(id);
        if prompt.run_id.is_some() {
            prompt.stage = Stage::Concluded(conclusion);
        } else {
            self.end(id, conclusion.within(&RunEnd::default()));
        }
    }

    pub fn is_concluded(&self, id: &str) -> bool {
        self.open.get(id).is_none_or(|prompt| matches!(prompt.stage, Stage::Concluded(_)))
    }

    /// For a prompt whose run never began after all.
    pub fn refuse(&mut self, id: &str, why: &str) {
        self.end(id, Conclusion::stopped(Outcome::Failed, why).within(&RunEnd::default()));
    }

    /// What each prompt of the run would have if the run ended so.
    pub fn conclusions(&self, end: &RunEnd) -> IndexMap<String, Conclusion> {
        let of_run =
            || self.open.iter().filter(|(_, prompt)| prompt.run_id.as_ref() == Some(&end.run_id));
        // Only the prompt that starts a run can ask for output that fits a schema.
        let is_output_taken = of_run().any(|(_, prompt)| matches!(&prompt.stage, Stage::Concluded(earlier) if earlier.output.is_some()));
        let mut of_last = Conclusion::of_answer(end.clone());
        if is_output_taken {
            of_last.output = None;
        }
        let conclusion = |prompt: &OpenPrompt| match &prompt.stage {
            Stage::Queued => Conclusion::of_unanswered(end),
            Stage::InHand => of_last.clone(),
            Stage::Concluded(conclusion) => conclusion.clone(),
        };
        of_run().map(|(id, prompt)| (id.clone(), conclusion(prompt))).collect()
    }

    pub fn run_ended(&mut self, end: &RunEnd) {
        for (id, conclusion) in self.conclusions(end) {
            self.end(&id, conclusion.within(end));
        }
    }

    /// Whether the prompt came for this run when that had begun, or had been promised to another.
    pub fn has_joined(&self, id: &str, run_id: &str) -> bool {
        self.open.get(id).is_some_and(|prompt| {
            matches!(prompt.stage, Stage::Queued) && prompt.run_id.as_deref() == Some(run_id)
        })
    }

    /// `None` if the prompt is not known.
    pub fn wait(&mut self, id: &str) -> Option<oneshot::Receiver<RunEnd>> {
        let (waiter, end) = oneshot::channel();
        if let Some(prompt) = self.open.get_mut(id) {
            prompt.waiters.retain(|earlier| !earlier.is_closed());
            prompt.waiters.push(waiter);
        } else {
            let _ = waiter.send(self.ended.get(id)?.0.clone());
        }
        Some(end)
    }

    fn sent_for(&self, id: &str) -> Option<&[String]> {
        self.open.get(id)?.terms.sent_for.as_deref()
    }

    /// A prompt that one run has left in the queue is open again once another takes it.
    fn entry(&mut self, id: &str) -> &mut OpenPrompt {
        let prompt = self.open.entry(id.into()).or_default();
        if let Some((_, policy)) = self.ended.shift_remove(id) {
            prompt.terms.policy = policy;
        }
        prompt
    }

    fn end(&mut self, id: &str, end: RunEnd) {
        let Some(prompt) = self.open.shift_remove(id) else { return };
        for waiter in prompt.waiters {
            let _ = waiter.send(end.clone());
        }
        self.ended.insert(id.into(), (end, prompt.terms.policy));
        if self.ended.len() > MAX_REMEMBERED {
            self.ended.shift_remove_index(0);
        }
    }
}

impl Conclusion {
    pub fn done(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn stopped(outcome: Outcome, error: impl Into<String>) -> Self {
        Self { outcome, error: Some(error.into()), ..Self::default() }
    }

    /// From the run's tally at the moment when a follow-up enters.
    pub fn of_answer(so_far: RunEnd) -> Self {
        let RunEnd { outcome, error, text, verified, output, .. } = so_far;
        Self { outcome, error, text, verified, output }
    }

    /// The run's end as it concerns the prompt.
    pub fn within(self, of_run: &RunEnd) -> RunEnd {
        let Self { outcome, error, text, verified, output } = self;
        let provider_fault = if error == of_run.error { of_run.provider_fault } else { None };
        RunEnd { outcome, error, text, verified, output, provider_fault, ..of_run.clone() }
    }

    fn of_unanswered(of_run: &RunEnd) -> Self {
        match (of_run.outcome, &of_run.error) {
            (Outcome::Done | Outcome::Unverified, _) | (_, None) => {
                Self::stopped(Outcome::Aborted, "the run ended before it took the prompt")
            }
            (outcome, Some(error)) => Self::stopped(outcome, error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_end(outcome: Outcome, text: &str, error: Option<&str>) -> RunEnd {
        let error = error.map(Into::into);
        RunEnd {
            run_id: "run".into(),
            outcome,
            text: text.into(),
            error,
            turns: 3,
            ..RunEnd::default()
        }
    }

    fn end_of(ends: &mut PromptEnds, id: &str) -> Option<RunEnd> {
        ends.wait(id).expect("it is known").try_recv().ok()
    }

    #[test]
    fn each_prompt_of_a_run_has_its_own_answer_once_the_run_has_ended() {
        let mut ends = PromptEnds::default();
        ends.in_hand("first", "run");
        ends.queued("second", Some("run"));
        ends.queued("third", Some("run"));
        ends.in_hand("of the next", "next");
        let mut early = ends.wait("first").unwrap();
        ends.conclude("first", Conclusion::of_answer(run_end(Outcome::Done, "one", None)));
        ends.in_hand("second", "run");
        assert_eq!(ends.in_hand_of("run"), ["second"]);
        assert!(early.try_recv().is_err());

        let failure = run_end(Outcome::Failed, "two", Some("no credit"));
        ends.run_ended(&failure);
        assert_eq!(early.try_recv().unwrap(), run_end(Outcome::Done, "one", None));
        assert_eq!(end_of(&mut ends, "second"), Some(failure));
        assert_eq!(
            end_of(&mut ends, "third"),
            Some(run_end(Outcome::Failed, "", Some("no credit")))
        );
        assert_eq!(end_of(&mut ends, "of the next"), None);
    }

    #[test]
    fn output_that_fits_a_schema_goes_to_the_prompt_that_asked_for_it() {
        let with_output = RunEnd { output: Some(1.into()), ..run_end(Outcome::Done, "1", None) };
        let mut ends = PromptEnds::default();
        ends.in_hand("asked", "run");
        ends.conclude("asked", Conclusion::of_answer(with_output.clone()));
        ends.in_hand("joined", "run");
        ends.run_ended(&with_output);
        assert_eq!(end_of(&mut ends, "asked"), Some(with_output));
        assert_eq!(end_of(&mut ends, "joined").unwrap().output, None);
    }

    #[test]
    fn an_answer_that_fails_its_check_does_not_end_as_done() {
        let failing = Conclusion::of_answer(run_end(Outcome::Unverified, "all", Some("fails")));
        assert_eq!(
            (failing.outcome, failing.error.as_deref()),
            (Outcome::Unverified, Some("fails"))
        );
    }

    #[test]
    fn a_prompt_that_was_left_queued_is_open_again_when_a_run_takes_it() {
        let mut ends = PromptEnds::default();
        ends.queued("left", Some("run"));
        ends.run_ended(&run_end(Outcome::Limit, "other", Some("at the limit")));
        assert_eq!(end_of(&mut ends, "left").unwrap().outcome, Outcome::Limit);
        ends.in_hand("left", "run");
        assert_eq!(end_of(&mut ends, "left"), None);
    }

    #[test]
    fn one_with_no_run_ends_at_once_and_only_the_latest_ends_are_kept() {
        let mut ends = PromptEnds::default();
        for id in 0..=MAX_REMEMBERED {
            ends.conclude(&id.to_string(), Conclusion::done(format!("output {id}")));
        }
        assert!(ends.wait("0").is_none());
        assert_eq!(
            end_of(&mut ends, "1"),
            Some(RunEnd { text: "output 1".into(), ..RunEnd::default() })
        );
    }
}
