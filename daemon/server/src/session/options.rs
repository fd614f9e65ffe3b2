//! What frontends chose for a session. It is held in memory only, as it may carry secrets, but for
//! the profile, which the session records.

use std::sync::Arc;

use agentd_agent::Log;
use agentd_llm::Choice;
use agentd_protocol::{EntryBody, Error, Opened, SessionOptions, Setup, ThinkingLevel};
use serde_json::json;

use super::{Handle, LINGER, Session};
use crate::{
    Env,
    assemble::{Assembled, Caps},
    blocking,
};

const PROFILE_TYPE: &str = "agentd.profile";
const PROFILE_VERSION: u32 = 1;

#[derive(Clone, Default)]
pub struct Options {
    pub env: Option<Env>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub api: Option<String>,
    pub thinking: Option<ThinkingLevel>,
    pub tools: Option<Vec<String>>,
    pub ask: Vec<String>,
    pub profile: Option<String>,
    pub trust: Option<bool>,
}

impl Options {
    pub fn with(mut self, new: SessionOptions) -> Self {
        // A profile speaks for all that it can hold, so earlier choices give way to it.
        if new.profile.is_some() {
            self = Self { env: self.env, ask: self.ask, trust: self.trust, ..Self::default() };
        }
        // A server belongs to the model that it was named with, and a level in the name counts.
        if let Some(model) = &new.model {
            (self.base_url, self.api) = (None, None);
            self.thinking.take_if(|_| Choice::level_of(model).is_some());
        }
        Self {
            env: new.env.map(Arc::new).or(self.env),
            base_url: new.base_url.or(self.base_url),
            api: new.api.or(self.api),
            model: new.model.or(self.model),
            thinking: new.thinking.or(self.thinking),
            tools: new.tools.or(self.tools),
            ask: new.ask.unwrap_or(self.ask),
            profile: new.profile.or(self.profile),
            trust: new.trust.or(self.trust),
        }
    }
}

impl Handle {
    /// For a frontend that creates or opens the session. What it chose is recorded with the next prompt.
    pub async fn adopt(&self, mut new: SessionOptions, keep_env: bool) -> Result<Opened, Error> {
        let has_env = self.call(|session| Ok(session.options.env.is_some())).await?;
        new.env.take_if(|_| keep_env && has_env);
        let SessionOptions { model, base_url, api, thinking, tools, ask, profile, .. } = &new;
        let chooses = [model, base_url, api, profile].iter().any(|choice| choice.is_some())
            || tools.is_some()
            || ask.is_some();
        let switches =
            thinking.is_some() && self.call(|session| Ok(session.runs.is_active())).await?;
        let tried = if chooses || switches { self.try_on(&new).await? } else { None };
        self.call(move |session| {
            session.take_on(new, tried.as_ref()).map(|()| session.log.describe())
        })
        .await
    }

    /// Records the model and the level at once, so that they hold after a restart.
    pub async fn configure(&self, new: SessionOptions) -> Result<Setup, Error> {
        let mut basis = self.call(Session::basis).await?;
        basis.options = basis.options.with(new.clone());
        let tried = blocking(move || basis.assemble(basis.config(), Caps::default())).await?;
        self.call(move |session| {
            let is_change = new.model.is_some() || new.thinking.is_some() || new.profile.is_some();
            session.take_on(new, Some(&tried).filter(|_| is_change))?;
            if is_change && !session.runs.is_active() {
                let changes = tried.agent.selection.get().changes(&*session.log.context()?);
                session.append(changes)?;
            }
            Ok(tried.setup)
        })
        .await
    }

    /// A choice is tried before it is kept, so that a typo cannot break the session for others.
    /// A profile may be in a project's settings that are still to be trusted, and then it cannot be.
    async fn try_on(&self, new: &SessionOptions) -> Result<Option<Assembled>, Error> {
        let mut basis = self.call(Session::basis).await?;
        basis.options = basis.options.with(new.clone());
        let tried = blocking(move || {
            let config = basis.config();
            let may_come = config.project.undecided.is_some()
                && config.profile.is_none()
                && basis.options.profile.is_some();
            (!may_come).then(|| basis.assemble(config, Caps::default())).transpose()
        });
        tried.await.inspect_err(|_| self.send(Session::abandon_if_unused))
    }
}

impl Session {
    pub(super) fn set_options(&mut self, new: SessionOptions) {
        self.options = self.options.clone().with(new);
        self.daemon.sessions.note_options(self.id(), &self.options);
    }

    fn take_on(&mut self, mut new: SessionOptions, tried: Option<&Assembled>) -> Result<(), Error> {
        new.name.take().map(|name| self.rename(&name)).transpose()?;
        if new.profile.is_some() && new.profile != recorded_profile(&self.log)? {
            let data = Some(json!({ "version": PROFILE_VERSION, "name": new.profile }));
            self.append(vec![EntryBody::Custom { custom_type: PROFILE_TYPE.into(), data }])?;
        }
        let switches = new.model.is_some() || new.thinking.is_some() || new.profile.is_some();
        tried.filter(|_| switches).inspect(|tried| self.runs.switch(&tried.agent.selection));
        self.set_options(new);
        self.linger = LINGER;
        Ok(())
    }
}

pub fn recorded_profile(log: &Log) -> Result<Option<String>, Error> {
    Ok(log.custom_data(PROFILE_TYPE)?.last().and_then(|data| data["name"].as_str()).map(Into::into))
}
