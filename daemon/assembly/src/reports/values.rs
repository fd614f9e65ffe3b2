//! `config/show`: each effective value, and the files that it comes from.

use std::{path::PathBuf, sync::Arc};

use agentd_config::{Layer, merged};
use agentd_protocol::{EffectiveConfig, EffectiveValue, Error, Finding, FindingStatus, Topic};
use serde_json::Value;

use super::problems;
use crate::{agent, scope::SessionScope};

pub fn config(scope: SessionScope) -> Result<EffectiveConfig, Error> {
    let mut config = scope.config();
    let model_layers = config.model_layers();
    config.usable()?;
    let secrets = scope.secrets(None)?;
    let mut values = Vec::new();
    leaves(&config.settings.effective(), &config.layers, &mut Vec::new(), &mut values);
    leaves(&merged(&model_layers), &model_layers, &mut Vec::new(), &mut values);
    for EffectiveValue { key, value, .. } in &mut values {
        if let Value::String(text) = value {
            *text = shown(key, text);
            secrets.mask(text);
        }
        for item in value.as_array_mut().into_iter().flatten() {
            if let Value::String(text) = item {
                secrets.mask(text);
            }
        }
    }
    let setup = agent::build(&scope, &mut config).map(|built| built.setup);
    let setup = setup
        .map_err(|error| {
            config.findings.push(Finding::new(FindingStatus::Warning, Topic::Run, error.message))
        })
        .ok();
    Ok(EffectiveConfig { values, setup, findings: problems(&mut config) })
}

fn leaves(
    value: &Value,
    layers: &[Arc<Layer>],
    steps: &mut Vec<String>,
    found: &mut Vec<EffectiveValue>,
) {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), field)).collect(),
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
            items.iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect()
        }
        _ => Vec::new(),
    };
    if children.is_empty() && !steps.is_empty() {
        let pointer: String = steps
            .iter()
            .map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1")))
            .collect();
        found.push(EffectiveValue {
            key: steps.join("."),
            value: value.clone(),
            sources: sources(layers, &pointer),
        });
    }
    for (step, child) in children {
        steps.push(step);
        leaves(child, layers, steps, found);
        steps.pop();
    }
}

fn sources(layers: &[Arc<Layer>], pointer: &str) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for layer in layers.iter().filter(|layer| layer.value.pointer(pointer).is_some()) {
        sources.retain(|earlier| layer.adds(pointer) && *earlier != layer.path);
        sources.push(layer.path.clone());
    }
    sources
}

/// People paste this report, so it has no key, and no part of a URL that could be one.
fn shown(key: &str, text: &str) -> String {
    let is_variable = text.strip_prefix('$').is_some_and(|name| {
        name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || "_{}".contains(c))
    });
    if (key.ends_with(".apiKey") || key.contains(".headers.")) && !is_variable {
        return if text.starts_with('!') { "[a command]" } else { "[redacted]" }.into();
    }
    if key.starts_with("notify.") && !text.is_empty() {
        let origin = url::Url::parse(text).ok().map(|url| url.origin()).filter(|it| it.is_tuple());
        let origin = origin.map(|origin| origin.ascii_serialization() + "/");
        return format!("{}[redacted]", origin.unwrap_or_default());
    }
    if !key.ends_with(".baseUrl") && key != "httpProxy" {
        return text.into();
    }
    let (scheme, rest) = text.split_at(text.find("://").map_or(0, |at| at + 3));
    let rest = rest.split_once('?').map_or(rest.into(), |(path, _)| format!("{path}?[redacted]"));
    format!(
        "{scheme}{}",
        rest.rsplit_once('@').map_or(rest.clone(), |(_, host)| format!("[redacted]@{host}"))
    )
}
