//! Pi's commands for the model, the thinking level and the settings.

use agentd_protocol::{method::*, text::wildcard, *};
use serde_json::{Value, json};

use super::{Adapter, records::without_nulls};

impl Adapter {
    pub(super) async fn state(&self) -> Result<Value, Error> {
        let scope = self.scope();
        let (config, listed, messages) = tokio::join!(
            self.daemon.call::<ConfigShow>(&scope),
            self.usable_models(),
            self.messages()
        );
        let (EffectiveConfig { values, setup, .. }, listed) = (config?, listed?);
        let setting =
            |key: &str| values.iter().find(|value| value.key == key).map(|value| &value.value);
        let queue = self
            .daemon
            .call::<QueueList>(&SessionParams { session_id: self.session.session_id.clone() })
            .await?;
        let loaded = self.daemon.call::<DaemonStatus>(&Empty {}).await?.sessions;
        let name = loaded
            .into_iter()
            .find(|state| state.session_id == self.session.session_id)
            .and_then(|state| state.name);
        Ok(without_nulls(json!({
            "model": setup.as_ref().map(|setup| current(setup, &listed)),
            "thinkingLevel": setup.map_or(ThinkingLevel::Off, |setup| setup.thinking),
            "isStreaming": self.is_streaming(),
            "isCompacting": self.events.compacting.is_some(),
            "steeringMode": setting("steeringMode"),
            "followUpMode": setting("followUpMode"),
            "sessionFile": self.session.path,
            "sessionId": self.session.session_id,
            "sessionName": name,
            "autoCompactionEnabled": setting("compaction.enabled"),
            "messageCount": messages?.len(),
            "pendingMessageCount": queue.prompts.len(),
        })))
    }

    pub(super) async fn available_models(&self) -> Result<Value, Error> {
        Ok(json!({ "models": self.usable_models().await?.iter().map(describe).collect::<Value>() }))
    }

    /// By its exact name, where we would also take a pattern.
    pub(super) async fn set_model(&self, provider: &str, id: &str) -> Result<Value, Error> {
        let model = self
            .usable_models()
            .await?
            .into_iter()
            .find(|model| model.provider == provider && model.id == id);
        let missing =
            format!("there is no usable model {provider}/{id}; get_available_models lists them");
        let model = model.ok_or(Error::new(ErrorKind::NotFound, missing))?;
        self.configure(SessionOptions { model: Some(name(&model)), ..SessionOptions::default() })
            .await
            .map(|_| describe(&model))
    }

    pub(super) async fn cycle_model(&self) -> Result<Value, Error> {
        let usable = self.usable_models().await?;
        let setup = self.configure(SessionOptions::default()).await?;
        let mut ring = Vec::<(&ModelInfo, Option<ThinkingLevel>)>::new();
        let is_scoped = !self.flags.models.is_empty();
        for pattern in self
            .flags
            .models
            .iter()
            .map(|pattern| pattern.trim())
            .chain((!is_scoped).then_some("*"))
        {
            let levelled = pattern
                .rsplit_once(':')
                .and_then(|(pattern, level)| Some((pattern, level.parse().ok()?)));
            let (pattern, level) =
                levelled.map_or((pattern, None), |(pattern, level)| (pattern, Some(level)));
            let pattern = format!("*{}*", pattern.to_lowercase());
            for model in
                usable.iter().filter(|model| wildcard(&pattern, &name(model).to_lowercase()))
            {
                if ring.iter().all(|(known, _)| *known != model) {
                    ring.push((model, level));
                }
            }
        }
        let Some(&(model, thinking)) = following(&ring, |(model, _)| name(model) == setup.model)
        else {
            return Ok(Value::Null);
        };
        let setup = self
            .configure(SessionOptions {
                model: Some(name(model)),
                thinking,
                ..SessionOptions::default()
            })
            .await?;
        Ok(
            json!({ "model": describe(model), "thinkingLevel": setup.thinking, "isScoped": is_scoped }),
        )
    }

    pub(super) async fn think(&self, level: ThinkingLevel) -> Result<(), Error> {
        self.configure(SessionOptions { thinking: Some(level), ..SessionOptions::default() })
            .await
            .map(drop)
    }

    pub(super) async fn cycle_thinking(&self) -> Result<Value, Error> {
        let Setup { thinking, thinking_levels, .. } =
            self.configure(SessionOptions::default()).await?;
        let Some(&level) = following(&thinking_levels, |&level| level == thinking) else {
            return Ok(Value::Null);
        };
        self.think(level).await.map(|()| json!({ "level": level }))
    }

    /// It holds for this frontend's sessions. The settings file is shared with every other, and stays as it is.
    pub(super) async fn set(&mut self, key: &str, value: Value) -> Result<(), Error> {
        let mut overrides = self.options.overrides.clone().unwrap_or_default();
        overrides.settings.insert(key.into(), value);
        let options =
            SessionOptions { overrides: Some(overrides.clone()), ..SessionOptions::default() };
        self.daemon
            .call::<SessionOpen>(&OpenParams {
                session: self.session.session_id.clone(),
                keep_env: true,
                options,
            })
            .await?;
        self.options.overrides = Some(overrides);
        Ok(())
    }

    pub(super) async fn configure(&self, options: SessionOptions) -> Result<Setup, Error> {
        self.daemon
            .call::<SessionConfigure>(&ConfigureParams {
                session_id: self.session.session_id.clone(),
                options,
            })
            .await
    }

    async fn usable_models(&self) -> Result<Vec<ModelInfo>, Error> {
        let params = ModelsParams { scope: self.scope(), usable: true };
        let mut models = self.daemon.call::<ModelsList>(&params).await?.models;
        // A daemon that has not been restarted since an upgrade may list them all.
        models.retain(|model| model.problem.is_none());
        Ok(models)
    }
}

/// The next one round, if there is any other.
fn following<T>(ring: &[T], is_current: impl Fn(&T) -> bool) -> Option<&T> {
    ring.iter()
        .cycle()
        .nth(ring.iter().position(&is_current).map_or(0, |at| at + 1))
        .filter(|next| !is_current(next))
}

fn current(setup: &Setup, listed: &[ModelInfo]) -> Value {
    let (provider, id) = setup.model.split_once('/').unwrap_or_default();
    let (context_window, thinking_levels) = (setup.context_window, setup.thinking_levels.clone());
    let unlisted = ModelInfo {
        provider: provider.into(),
        id: id.into(),
        context_window,
        thinking_levels,
        ..ModelInfo::default()
    };
    describe(listed.iter().find(|model| name(model) == setup.model).unwrap_or(&unlisted))
}

/// Pi's shape has no way to say that a price or a limit is unknown. An address may hold a secret.
fn describe(model: &ModelInfo) -> Value {
    json!({
        "id": model.id,
        "name": model.id,
        "api": model.api,
        "provider": model.provider,
        "baseUrl": "",
        "reasoning": model.thinking_levels.iter().any(|&level| level != ThinkingLevel::Off),
        "input": if model.images { &["text", "image"][..] } else { &["text"] },
        "contextWindow": model.context_window,
        "maxTokens": model.max_tokens.unwrap_or(model.context_window),
        "cost": model.prices.unwrap_or_default(),
    })
}

fn name(model: &ModelInfo) -> String {
    format!("{}/{}", model.provider, model.id)
}
