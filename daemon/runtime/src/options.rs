//! What frontends chose for a session, as far as it is held in memory only. It may carry secrets.
//! What the session records is its `Choices`.

use std::{collections::BTreeMap, sync::Arc};

use agentd_agent::Selected;
use agentd_llm::Choice;
use agentd_protocol::{Overrides, SessionOptions, ThinkingLevel, only_adjusts};
use agentd_session::Choices;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Options {
    pub env: Option<Arc<BTreeMap<String, String>>>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub api: Option<String>,
    pub thinking: Option<ThinkingLevel>,
    pub tools: Option<Vec<String>>,
    /// The tools that the session last had were those of a profile that it has left.
    pub leaves_tools: bool,
    /// `+name` and `-name`, until a run has taken them in.
    pub adjustments: Vec<String>,
    pub profile: Option<String>,
    pub trust: Option<bool>,
    pub interactive: bool,
    pub overrides: Arc<Overrides>,
}

/// A change of what a session works with, worked out from a view of it.
#[derive(Clone, Default)]
pub struct Reconfiguration {
    /// That of the view. If the session has moved on, the change has to be worked out again.
    pub revision: u64,
    pub options: Options,
    /// What is to be recorded.
    pub choices: Choices,
    pub name: Option<String>,
    /// For a run that is going on, and for the record of an idle session if `records_model`.
    pub model: Option<Selected>,
    pub records_model: bool,
    /// The active tools of a run that is going on.
    pub tools: Option<Vec<String>>,
    /// Names a restriction that a run cannot take up once it has its agent.
    pub needs_new_run: Option<&'static str>,
    /// Whether it decides on the project's trust, so that a question about that is moot.
    pub decides_trust: bool,
}

impl Options {
    pub fn with(mut self, mut new: SessionOptions) -> Self {
        match new.tools.take() {
            Some(changes) if only_adjusts(&changes) => {
                for change in changes {
                    self.adjust_tools(change);
                }
            }
            Some(tools) => {
                self.tools = Some(tools);
                self.adjustments.clear();
            }
            None => {}
        }
        // A server belongs to the model that it was named with, and a level in the name counts.
        if let Some(model) = &new.model {
            self.base_url = None;
            self.api = None;
            if Choice::level_of(model).is_some() {
                self.thinking = None;
            }
        }
        if let Some(overrides) = new.overrides {
            self.overrides = Arc::new(overrides.over(&self.overrides));
        }
        Self {
            env: new.env.map(Arc::new).or(self.env),
            base_url: new.base_url.or(self.base_url),
            api: new.api.or(self.api),
            model: new.model.or(self.model),
            thinking: new.thinking.or(self.thinking),
            profile: new.profile.or(self.profile),
            trust: new.trust.or(self.trust),
            interactive: new.interactive || self.interactive,
            ..self
        }
    }

    fn adjust_tools(&mut self, change: String) {
        let name = &change[1..];
        if let Some(tools) = &mut self.tools {
            tools.retain(|tool| tool != name);
            if change.starts_with('+') {
                tools.push(name.into());
            }
        }
        self.adjustments.retain(|earlier| &earlier[1..] != name);
        self.adjustments.push(change);
    }
}
