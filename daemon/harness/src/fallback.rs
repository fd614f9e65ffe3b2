//! Hands the rest of a run to the next model of a list, when one is down or out of quota.
//!
//! The session's own model stays as it was, so the next run tries that first again.

use std::sync::Arc;

use agentd_agent::{Carried, Hook, Run, Selected, Selection, Stop};
use agentd_llm::{Failure, Model, Remedy};
use agentd_protocol::{Event, ProviderFault};
use async_trait::async_trait;
use parking_lot::Mutex;

pub struct Fallback {
    selection: Selection,
    /// In order.
    untried: Mutex<Vec<Model>>,
}

impl Fallback {
    pub fn new(selection: Selection, models: Vec<Model>) -> Self {
        Self { selection, untried: Mutex::new(models) }
    }
}

#[async_trait]
impl Hook for Fallback {
    /// A wrong key or a wrong request is for the user to see, and not to be worked around.
    fn rescue(&self, run: &Run, failure: &Failure) -> bool {
        let selected = self.selection.get();
        let from = selected.model.name();
        let mut untried = self.untried.lock();
        untried.retain(|model| model.name() != from);
        if failure.remedy == Remedy::None || untried.is_empty() {
            run.tally().provider_fault = Some(match failure.remedy {
                Remedy::Exhausted => ProviderFault::Quota,
                Remedy::Retry(_) => ProviderFault::Outage,
                Remedy::None => ProviderFault::Refusal,
            });
            return false;
        }
        let model = Arc::new(untried.remove(0));
        run.host.emit(Event::Fallback { from, to: model.name(), error: failure.message.clone() });
        self.selection.set(Selected { model, ..selected });
        true
    }

    fn carry(&self, state: &mut Carried) {
        let Selected { chosen, model, .. } = self.selection.get();
        if chosen.name() != model.name() {
            state.put("fallback", &model.name());
        }
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        let stand_in: String = state.get("fallback")?;
        let mut untried = self.untried.lock();
        if let Some(at) = untried.iter().position(|model| model.name() == stand_in) {
            untried.drain(..at);
            self.selection
                .set(Selected { model: Arc::new(untried.remove(0)), ..self.selection.get() });
        }
        Ok(())
    }
}
