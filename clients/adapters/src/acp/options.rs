//! What the editor's pickers offer: modes, models and thinking levels.

use std::fmt::Display;

use agent_client_protocol_schema::v1::{self as acp, SessionConfigOptionCategory as Category};
use agentd_client::Client;
use agentd_protocol::{
    method::{ModelsList, SessionConfigure},
    *,
};

pub const MODE: &str = "mode";
const MODEL: &str = "model";
const THINKING: &str = "thinking";
const MODES: [(Mode, &str, &str); 5] = [
    (Mode::Default, "Default", "Asks before what is risky"),
    (Mode::Ask, "Ask", "Confirms every change"),
    (Mode::Plan, "Plan", "Changes nothing, and ends in a plan to approve"),
    (Mode::Teacher, "Teacher", "Explains and guides, and changes nothing"),
    (Mode::Auto, "Auto", "Never asks. Deny rules still hold"),
];

/// Empty for a session that cannot run, as with no model. Its first prompt says why.
#[derive(Clone, Default, PartialEq)]
pub struct Menu {
    pub setup: Option<Setup>,
    models: Vec<String>,
}

impl Menu {
    /// Makes the choices in `options`, and returns what then holds.
    pub async fn fetch(daemon: &Client, id: &str, options: SessionOptions) -> Result<Self, Error> {
        let scope = Scope { session: Some(id.into()), ..Scope::default() };
        let listing = ModelsParams { scope, usable: true };
        let choice = ConfigureParams { session_id: id.into(), options };
        let (listed, setup) = tokio::join!(
            daemon.call::<ModelsList>(&listing),
            daemon.call::<SessionConfigure>(&choice)
        );
        let setup = setup?;
        let mut usable = listed.map(|listed| listed.models).unwrap_or_default();
        // A daemon that has not been restarted since an upgrade may list them all.
        usable.retain(|model| model.problem.is_none());
        let mut models: Vec<_> =
            usable.iter().map(|model| format!("{}/{}", model.provider, model.id)).collect();
        if !models.contains(&setup.model) {
            models.insert(0, setup.model.clone());
        }
        Ok(Self { setup: Some(setup), models })
    }

    pub fn modes(&self) -> Option<acp::SessionModeState> {
        let all = MODES.map(|(mode, name, about)| {
            acp::SessionMode::new(mode.to_string(), name).description(about)
        });
        Some(acp::SessionModeState::new(self.setup.as_ref()?.mode.to_string(), all.into()))
    }

    pub fn options(&self) -> Vec<acp::SessionConfigOption> {
        let Some(Setup { mode, model, thinking, thinking_levels, .. }) = &self.setup else {
            return Vec::new();
        };
        let modes = MODES.map(|(mode, name, about)| {
            acp::SessionConfigSelectOption::new(mode.to_string(), name).description(about)
        });
        let mut all = vec![
            acp::SessionConfigOption::select(MODE, "Mode", mode.to_string(), Vec::from(modes))
                .category(Category::Mode),
            select(MODEL, "Model", model, &self.models).category(Category::Model),
        ];
        if thinking_levels.len() > 1 {
            all.push(
                select(THINKING, "Thinking", thinking, thinking_levels)
                    .category(Category::ThoughtLevel),
            );
        }
        all
    }
}

pub fn chosen(option: &str, value: &str) -> Result<SessionOptions, Error> {
    let invalid = |error| Error::new(ErrorKind::InvalidParams, format!("{option}: {error}"));
    let mut options = SessionOptions::default();
    match option {
        MODE => options.mode = Some(value.parse().map_err(invalid)?),
        THINKING => options.thinking = Some(value.parse().map_err(invalid)?),
        MODEL if !value.is_empty() => options.model = Some(value.into()),
        _ => {
            return Err(Error::new(
                ErrorKind::InvalidParams,
                format!("choose a value for {MODE}, {MODEL} or {THINKING}"),
            ));
        }
    }
    Ok(options)
}

fn select<T: Display>(
    id: &'static str,
    name: &str,
    current: &T,
    all: &[T],
) -> acp::SessionConfigOption {
    let choices: Vec<_> = all
        .iter()
        .map(|one| acp::SessionConfigSelectOption::new(one.to_string(), one.to_string()))
        .collect();
    acp::SessionConfigOption::select(id, name, current.to_string(), choices)
}
