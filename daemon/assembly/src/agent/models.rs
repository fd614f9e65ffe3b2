//! Which model a session talks to, at which level, and which others help out.

use std::sync::Arc;

use agentd_agent::Selection;
use agentd_config::{Config, Settings};
use agentd_harness::{
    Masking,
    compaction::{Compactor, Summariser},
};
use agentd_llm::{Catalog, Choice, Model, ModelError};
use agentd_protocol::{Error, ErrorKind, Finding, FindingStatus, ThinkingLevel, Topic};

use crate::scope::SessionScope;

enum Found {
    Own(Model),
    /// The default model, in place of the session's own.
    StandIn {
        model: Model,
        why: String,
    },
}

pub fn selection(
    scope: &SessionScope,
    config: &mut Config,
    catalog: &Catalog,
) -> Result<Selection, Error> {
    config.usable()?;
    let model = match model(scope, config, catalog)? {
        Found::Own(model) => model,
        Found::StandIn { model, why } => {
            warn(config, why);
            model
        }
    };
    let wanted = thinking(scope, config, &model);
    let is_asked = scope
        .view
        .options
        .thinking
        .or(model.level)
        .is_some_and(|level| level != ThinkingLevel::Off);
    if is_asked && model.clamp(wanted) == ThinkingLevel::Off {
        warn(
            config,
            format!(
                "{} does not think; if it can, set \"reasoning\": true for it in models.json",
                model.name()
            ),
        );
    }
    if let Some(asked) = &scope.view.options.model
        && !asked.contains(&model.id)
    {
        let meaning = format!("{asked} is {}", model.name());
        config.findings.push(Finding::new(FindingStatus::Ok, Topic::Model, meaning));
    }
    if !model.is_listed && Catalog::leaves_limits_unknown(&model.provider) {
        warn(
            config,
            format!(
                "{} is not in the catalog, so its limits are guesses; describe it in models.json",
                model.name()
            ),
        );
    }
    Ok(Selection::new(model, wanted))
}

/// Of the session's own model, and not of one that would stand in for it.
pub fn context_window(scope: &SessionScope) -> Option<u64> {
    let mut config = scope.config();
    let catalog = config.catalog(scope.env());
    match model(scope, config.usable().ok()?, &catalog).ok()? {
        Found::Own(model) => Some(model.context_window()),
        Found::StandIn { .. } => None,
    }
}

/// For a compaction or a summary outside a run.
pub fn compactor(scope: &SessionScope) -> Result<Compactor, Error> {
    let mut config = scope.config();
    let catalog = config.catalog(scope.env());
    let selection = selection(scope, &mut config, &catalog)?;
    compactor_with(scope, &config.settings, &catalog, &selection, scope.checked_masking(None)?)
}

/// One that cannot be used is reported now, and not when it is needed.
pub(super) fn fallbacks(
    scope: &SessionScope,
    config: &mut Config,
    catalog: &Catalog,
) -> Vec<Model> {
    let names = config.settings.fallback_models.clone();
    let usable = names.iter().filter_map(|name| {
        let model = catalog.choose(Choice::named(name));
        model.map_err(|error| warn(config, format!("fallbackModels: {error}"))).ok()
    });
    // A conversation with a private server must not drift to some other one.
    if scope.view.options.base_url.is_some() { Vec::new() } else { usable.collect() }
}

pub(super) fn compactor_with(
    scope: &SessionScope,
    settings: &Settings,
    catalog: &Catalog,
    selection: &Selection,
    secrets: Masking,
) -> Result<Compactor, Error> {
    let writer =
        settings.compaction.model.as_deref().map(|name| catalog.choose(Choice::named(name)));
    let writer = writer
        .transpose()
        .map_err(|error| Error::new(ErrorKind::Config, format!("compaction.model: {error}")))?;
    let summariser = Summariser {
        client: scope.services.models.clone(),
        selection: selection.clone(),
        writer: writer.map(Arc::new),
        retry: settings.retry.policy(),
        idle_timeout: settings.http_idle_timeout_ms.0,
    };
    Ok(Compactor { settings: settings.compaction.clone(), summariser, secrets })
}

/// The model asked for, else a profile's, else the session's last one, else the default.
fn model(scope: &SessionScope, config: &Config, catalog: &Catalog) -> Result<Found, Error> {
    let options = &scope.view.options;
    let settings = &config.settings;
    let level =
        options.thinking.or(scope.view.context.thinking).or(settings.default_thinking_level);
    let thinks = level.is_some_and(|level| level != ThinkingLevel::Off);
    let (base_url, api) = (options.base_url.as_deref(), options.api.as_deref());
    let choose =
        |provider, model| catalog.choose(Choice { provider, model, base_url, api, thinks });
    let default =
        || choose(settings.default_provider.as_deref(), settings.default_model.as_deref());

    let is_profiles = options.profile.is_some()
        && config.profile.as_ref().is_some_and(|(_, p)| p.model.is_some());
    let last = if is_profiles { None } else { last_model(scope, settings, catalog) };
    match (options.model.as_deref(), base_url, last) {
        (Some(model), ..) | (None, Some(_), Some((_, model))) => {
            choose(None, Some(model)).map(Found::Own).map_err(no_model)
        }
        (None, Some(_), None) => {
            Err(Error::new(ErrorKind::NoModel, "--base-url needs --model, the model's name"))
        }
        (None, None, None) => default().map(Found::Own).map_err(no_model),
        (None, None, Some((provider, id))) => match choose(Some(provider), Some(id)) {
            Ok(model) => Ok(Found::Own(model)),
            // A conversation with a private server must not drift to some other one.
            Err(error @ ModelError::NeedsUrl(_)) => Err(no_model(error)),
            Err(error) => {
                let why = error.to_string();
                let model = default().map_err(|_| no_model(error))?;
                let why = format!(
                    "the session's model {provider}/{id} is not available, so {} is used: {why}",
                    model.name()
                );
                Ok(Found::StandIn { model, why })
            }
        },
    }
}

/// The one last used, unless that only stood in for the one chosen.
fn last_model<'a>(
    scope: &'a SessionScope,
    settings: &Settings,
    catalog: &Catalog,
) -> Option<(&'a str, &'a str)> {
    let (used, chosen) = (scope.view.context.model.as_ref()?, scope.view.context.chosen.as_ref());
    let is_used = |name: &String| {
        catalog.choose(Choice::named(name)).is_ok_and(|m| (m.provider, m.id) == *used)
    };
    let stood_in =
        chosen.filter(|&chosen| chosen != used && settings.fallback_models.iter().any(is_used));
    let (provider, id) = stood_in.unwrap_or(used);
    Some((provider, id))
}

fn thinking(scope: &SessionScope, config: &Config, model: &Model) -> ThinkingLevel {
    let settings = &config.settings;
    let of_profile = config.profile.as_ref().and_then(|(_, profile)| profile.thinking);
    // `off` may be all that the last model could do, which says nothing about another.
    let last = scope.view.context.chosen.as_ref().or(scope.view.context.model.as_ref());
    let is_same = last.is_none_or(|(provider, id)| (provider, id) == (&model.provider, &model.id));
    let levels = [
        scope.view.options.thinking,
        model.level,
        if scope.view.options.profile.is_some() { of_profile } else { None },
        scope.view.context.thinking.filter(|&level| is_same || level != ThinkingLevel::Off),
        of_profile,
        settings.model_thinking_levels.get(&model.name()).copied(),
        settings.default_thinking_level,
    ];
    levels.into_iter().flatten().next().unwrap_or(Settings::USUAL_THINKING)
}

fn warn(config: &mut Config, message: String) {
    config.findings.push(Finding::new(FindingStatus::Warning, Topic::Model, message));
}

fn no_model(cause: ModelError) -> Error {
    let mut error = Error::new(ErrorKind::NoModel, &cause);
    if cause.needs_key() {
        error = error.with("needsKey", true);
    }
    if let ModelError::None = cause {
        error = error.with("plain", "no model is set up yet");
    }
    error
}
