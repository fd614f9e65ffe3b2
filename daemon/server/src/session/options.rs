//! What frontends chose for a session. It is held in memory only, as it may carry secrets, but for
//! the profile, the mode and the sandbox, which the session records.

use std::sync::Arc;

use agentd_agent::Log;
use agentd_harness::modes::Record;
use agentd_llm::Choice;
use agentd_protocol::{EntryBody, Error, Opened, Overrides, SessionOptions, Setup, ThinkingLevel};
use serde_json::json;

use super::{Handle, LINGER, Session};
use crate::{
    Env,
    assemble::{Assembled, Caps, only_adjusts},
    blocking,
    config::{check_overrides, laid_over},
    shutting_down,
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
    /// The tools that the session last had were those of a profile that it has left.
    pub leaves_tools: bool,
    /// `+name` and `-name`, until a run has taken them in.
    pub adjustments: Vec<String>,
    pub ask: Vec<String>,
    pub profile: Option<String>,
    pub trust: Option<bool>,
    pub interactive: bool,
    pub overrides: Arc<Overrides>,
}

struct Tried {
    assembled: Assembled,
    options: Options,
}

impl Options {
    pub fn with(mut self, mut new: SessionOptions) -> Self {
        for change in new.tools.take_if(|names| only_adjusts(names)).into_iter().flatten() {
            if let Some(asked) = &mut self.tools {
                asked.retain(|name| *name != change[1..]);
                asked.extend(change.strip_prefix('+').map(Into::into));
            }
            self.adjustments.retain(|earlier| earlier[1..] != change[1..]);
            self.adjustments.push(change);
        }
        self.adjustments.retain(|_| new.tools.is_none());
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
            leaves_tools: self.leaves_tools,
            adjustments: self.adjustments,
            ask: new.ask.unwrap_or(self.ask),
            profile: new.profile.or(self.profile),
            trust: new.trust.or(self.trust),
            interactive: new.interactive || self.interactive,
            overrides: match new.overrides {
                Some(new) => Arc::new(laid_over(&self.overrides, *new)),
                None => self.overrides,
            },
        }
    }
}

impl Handle {
    /// For a frontend that creates or opens the session. What it chose is recorded with the next prompt.
    pub async fn adopt(&self, mut new: SessionOptions, keep_env: bool) -> Result<Opened, Error> {
        new.overrides
            .as_deref()
            .map_or(Ok(()), check_overrides)
            .inspect_err(|_| self.send(Session::abandon_if_unused))?;
        let look =
            |session: &mut Session| Ok((session.options.env.is_some(), session.runs.is_active()));
        let (has_env, is_active) = self.call(look).await?;
        new.env.take_if(|_| keep_env && has_env);
        let SessionOptions { model, base_url, api, thinking, tools, ask, profile, .. } = &new;
        let chooses = [model, base_url, api, profile].iter().any(|choice| choice.is_some())
            || tools.is_some()
            || ask.is_some()
            || new.mode.is_some()
            || new.sandbox.is_some()
            || thinking.is_some() && is_active;
        let tried = if chooses { self.try_on(&new, true).await? } else { None };
        self.call(move |session| session.take_on(new, tried).map(|_| session.log.describe())).await
    }

    /// Records the model and the level at once, so that they hold after a restart.
    pub async fn configure(&self, new: SessionOptions) -> Result<Setup, Error> {
        new.overrides.as_deref().map_or(Ok(()), check_overrides)?;
        let tried = self.try_on(&new, false).await?;
        self.call(move |session| {
            let records = switches(&new) && !session.runs.is_active();
            let Assembled { agent, setup, .. } =
                session.take_on(new, tried)?.ok_or_else(shutting_down)?;
            if records {
                let changes = agent.selection.get().changes(&*session.log.context()?);
                session.append(changes)?;
            }
            Ok(setup)
        })
        .await
    }

    /// A choice is tried before it is kept, so that a typo cannot break the session for others. If
    /// it `may_wait`, a profile that could be in a project which is yet to be trusted is not tried.
    async fn try_on(&self, new: &SessionOptions, may_wait: bool) -> Result<Option<Tried>, Error> {
        let (basis, new) = (self.call(Session::basis).await?, new.clone());
        let tried = blocking(move || {
            let names_profile = new.profile.is_some();
            let basis = basis.with(new);
            let config = basis.config();
            if may_wait
                && names_profile
                && config.project.undecided.is_some()
                && config.profile.is_none()
            {
                return Ok(None);
            }
            Ok(Some(Tried {
                assembled: basis.assemble(config, Caps::default())?,
                options: basis.options,
            }))
        });
        tried.await.inspect_err(|_| self.send(Session::abandon_if_unused))
    }
}

impl Session {
    pub(super) fn set_options(&mut self, options: Options) {
        self.options = options;
        self.daemon.sessions.note_options(self.id(), &self.options);
    }

    /// For a profile that is known to work.
    pub(super) fn record_profile(&mut self) -> Result<(), Error> {
        let name = &self.options.profile;
        if name.is_none() || *name == recorded_profile(&self.log)? {
            return Ok(());
        }
        let data = Some(json!({ "version": PROFILE_VERSION, "name": name }));
        self.append(vec![EntryBody::Custom { custom_type: PROFILE_TYPE.into(), data }])
    }

    fn take_on(
        &mut self,
        mut new: SessionOptions,
        tried: Option<Tried>,
    ) -> Result<Option<Assembled>, Error> {
        let is_new_profile = new.profile.is_some() && new.profile != recorded_profile(&self.log)?;
        let recorded = Record::of(&self.log)?;
        let record = Record { mode: new.mode, sandbox: new.sandbox };
        // A run keeps its profile and its sandbox, and a subagent has its root's mode.
        if is_new_profile
            || self.lineage.is_some() && new.mode.is_some()
            || record.over(recorded).sandbox != recorded.sandbox
        {
            self.ensure_idle()?;
        }
        if record.over(recorded) != recorded {
            self.append(vec![record.entry()])?;
            record.mode.inspect(|&mode| self.runs.set_mode(mode));
        }
        new.name.take().map(|name| self.rename(&name)).transpose()?;
        if new.trust.is_some() {
            self.withdraw_trust_question();
        }
        self.linger = LINGER;
        let Some(Tried { assembled, options }) = tried else {
            self.set_options(self.options.clone().with(new));
            return Ok(None);
        };
        if switches(&new) {
            self.tell_of_model(&assembled.agent.selection.get())?;
            self.runs.switch(&assembled.agent.selection);
        }
        self.set_options(if new.profile.is_some() {
            options
        } else {
            self.options.clone().with(new)
        });
        self.record_profile().map(|()| Some(assembled))
    }
}

fn switches(new: &SessionOptions) -> bool {
    new.model.is_some() || new.thinking.is_some() || new.profile.is_some()
}

pub fn recorded_profile(log: &Log) -> Result<Option<String>, Error> {
    Ok(log.custom_data(PROFILE_TYPE)?.last().and_then(|data| data["name"].as_str()).map(Into::into))
}
