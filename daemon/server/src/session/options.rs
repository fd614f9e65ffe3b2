//! What frontends chose for a session. It is held in memory only, as it may carry secrets.

use std::sync::Arc;

use agentd_protocol::{Error, Opened, SessionOptions, ThinkingLevel};

use super::{Handle, LINGER, Session};
use crate::{Env, blocking};

#[derive(Clone, Default)]
pub struct Options {
    pub env: Option<Env>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub thinking: Option<ThinkingLevel>,
    pub tools: Option<Vec<String>>,
    pub ask: Vec<String>,
}

impl Options {
    fn with(self, new: SessionOptions) -> Self {
        Self {
            env: new.env.map(Arc::new).or(self.env),
            // A server belongs to the model that it was named with.
            base_url: new.base_url.or(self.base_url.filter(|_| new.model.is_none())),
            model: new.model.or(self.model),
            thinking: new.thinking.or(self.thinking),
            tools: new.tools.or(self.tools),
            ask: new.ask.unwrap_or(self.ask),
        }
    }
}

impl Handle {
    /// A choice is tried before it is kept, so that a typo cannot break the session for others.
    pub async fn configure(
        &self,
        mut new: SessionOptions,
        keep_env: bool,
    ) -> Result<Opened, Error> {
        if new.model.is_some() || new.base_url.is_some() || new.tools.is_some() || new.ask.is_some()
        {
            let mut basis = self.call(Session::basis).await?;
            basis.options = basis.options.with(new.clone());
            let tried = blocking(move || basis.assemble(None).map(drop)).await;
            tried.inspect_err(|_| self.send(Session::abandon_if_unused))?;
        }
        self.call(move |session| {
            new.name.take().map(|name| session.rename(&name)).transpose()?;
            new.env.take_if(|_| keep_env && session.options.env.is_some());
            session.options = session.options.clone().with(new);
            session.daemon.sessions.note_options(session.id(), &session.options);
            session.linger = LINGER;
            Ok(session.log.describe())
        })
        .await
    }
}
