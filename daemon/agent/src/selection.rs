//! The model and thinking level of a run, which may change between any two requests.

use std::sync::{Arc, OnceLock};

use agentd_llm::Model;
use agentd_protocol::{EntryBody, ThinkingLevel};
use parking_lot::Mutex;

use crate::Context;

/// The loop, its hooks and the session all hold clones of one.
#[derive(Clone)]
pub struct Selection(Arc<Mutex<Selected>>);

/// A [`Selection`] for the parts of an agent that are made before it, and that work without one.
#[derive(Clone, Default)]
pub struct SelectionSlot(Arc<OnceLock<Selection>>);

#[derive(Clone)]
pub struct Selected {
    /// What the user chose, and what the session records as its model.
    pub chosen: Arc<Model>,
    /// What requests go to: the chosen model, or one that stands in for it.
    pub model: Arc<Model>,
    /// Each model uses the nearest level that it has.
    pub wanted: ThinkingLevel,
}

impl Selection {
    pub fn new(model: Model, wanted: ThinkingLevel) -> Self {
        let model = Arc::new(model);
        Self(Arc::new(Mutex::new(Selected { chosen: model.clone(), model, wanted })))
    }

    pub fn get(&self) -> Selected {
        self.0.lock().clone()
    }

    pub fn model(&self) -> Arc<Model> {
        self.get().model
    }

    pub fn set(&self, selected: Selected) {
        *self.0.lock() = selected;
    }
}

impl SelectionSlot {
    pub fn fill(&self, selection: &Selection) {
        self.0.get_or_init(|| selection.clone());
    }

    pub fn model(&self) -> Option<Arc<Model>> {
        self.0.get().map(Selection::model)
    }
}

impl Selected {
    pub fn thinking(&self) -> ThinkingLevel {
        self.chosen.clamp(self.wanted)
    }

    /// The entries that make `context` say what is chosen.
    pub fn changes(&self, context: &Context) -> Vec<EntryBody> {
        let (provider, model_id) = (self.chosen.provider.clone(), self.chosen.id.clone());
        let recorded = context.chosen.as_ref().or(context.model.as_ref());
        let is_new_model = recorded.is_none_or(|(p, id)| (p, id) != (&provider, &model_id));
        let model = is_new_model.then_some(EntryBody::ModelChange { provider, model_id });
        let level = Some(self.thinking()).filter(|&level| context.thinking != Some(level));
        model
            .into_iter()
            .chain(level.map(|thinking_level| EntryBody::ThinkingLevelChange { thinking_level }))
            .collect()
    }
}
