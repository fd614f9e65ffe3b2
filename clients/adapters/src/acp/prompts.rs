//! The editor's prompts that have yet to be answered, and a run's end as ACP's answer to one.

use std::collections::HashMap;

use agent_client_protocol_schema::v1::{PromptResponse, StopReason};
use agentd_protocol::{Dialog, Error, ErrorKind, Object, Outcome, RunEnd};
use serde_json::json;
use tokio::sync::oneshot;

/// Dropping it tells the editor that the connection to the session ended.
pub type Asker = oneshot::Sender<Result<PromptResponse, Error>>;

/// By `promptId`.
#[derive(Default)]
pub struct Unanswered(HashMap<String, Waiter>);

struct Waiter {
    asker: Asker,
    is_cancelled: bool,
    is_last_reply_cut: bool,
}

impl Unanswered {
    pub fn add(&mut self, prompt_id: String, asker: Asker) {
        self.0.insert(prompt_id, Waiter { asker, is_cancelled: false, is_last_reply_cut: false });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, prompt_id: &str) -> bool {
        self.0.contains_key(prompt_id)
    }

    /// Whether the work on one of them has opened the dialog.
    pub fn opened(&self, dialog: &Dialog) -> bool {
        dialog.prompt_ids.iter().any(|id| self.has(id))
    }

    /// Each is answered as cancelled, however its run ends.
    pub fn mark_cancelled(&mut self) {
        for waiter in self.0.values_mut() {
            waiter.is_cancelled = true;
        }
    }

    /// A run's end does not say which limit was met, and ACP tells this one apart.
    pub fn note_reply(&mut self, is_cut: bool) {
        for waiter in self.0.values_mut() {
            waiter.is_last_reply_cut = is_cut;
        }
    }

    pub fn answer(&mut self, prompt_id: &str, end: Result<Box<RunEnd>, Error>) {
        let Some(waiter) = self.0.remove(prompt_id) else { return };
        let response = match end {
            Ok(end) => waiter.response(&end),
            // The end was lost with a daemon that restarted.
            Err(error) if error.is(ErrorKind::NotFound) => return,
            Err(error) => Err(error),
        };
        let _ = waiter.asker.send(response);
    }

    /// For when their ends will not be waited for.
    pub fn answer_all_as_cancelled(&mut self) {
        for (_, waiter) in self.0.drain() {
            let _ = waiter.asker.send(Ok(PromptResponse::new(StopReason::Cancelled)));
        }
    }
}

impl Waiter {
    fn response(&self, end: &RunEnd) -> Result<PromptResponse, Error> {
        let reason = match end.outcome {
            _ if self.is_cancelled => StopReason::Cancelled,
            Outcome::Aborted => StopReason::Cancelled,
            Outcome::Done | Outcome::Unverified => StopReason::EndTurn,
            Outcome::Limit if self.is_last_reply_cut => StopReason::MaxTokens,
            Outcome::Limit => StopReason::MaxTurnRequests,
            Outcome::Failed => {
                return Err(Error::new(
                    ErrorKind::Failed,
                    end.error.as_deref().unwrap_or_default(),
                ));
            }
        };
        let ours =
            json!({ "outcome": end.outcome, "verified": end.verified, "receipt": end.receipt });
        Ok(PromptResponse::new(reason).meta(Object::from_iter([("agentd".into(), ours)])))
    }
}
