//! What a frontend lays over the configuration files for one session.

use std::{path::Path, sync::Arc};

use agentd_mcp::{Entry, check_name};
use agentd_protocol::{Error, ErrorKind, FindingStatus, Overrides, Resource, Topic};
use serde::Deserialize;
use serde_json::Value;

use crate::{Config, Layer, OVERRIDES, Settings, keys};

impl Config {
    pub fn overridden(mut self, overrides: &Arc<Overrides>, cwd: &Path) -> Self {
        self.overrides = overrides.clone();
        if !overrides.settings.is_empty() {
            self.layers
                .push(Arc::new(Layer::new(cwd.join(OVERRIDES), overrides.settings.clone().into())));
            self.merge_layers();
        }
        self
    }

    pub(super) fn looks_for(&self, resource: Resource) -> bool {
        !self.overrides.without.contains(&resource)
    }
}

/// A file's slip is a warning. Here it is refused, as the frontend can be told at once.
pub fn check(overrides: &Overrides) -> Result<(), Error> {
    let invalid =
        |problem| Err(Error::new(ErrorKind::InvalidParams, format!("overrides.{problem}")));
    let settings = Value::Object(overrides.settings.clone());
    if !overrides.settings.is_empty() {
        if let Err(error) = serde_path_to_error::deserialize::<_, Settings>(&settings) {
            return invalid(format!("settings.{error}"));
        }
        let mut unused = keys::unused::<Settings>(Topic::Settings, &settings).into_iter();
        if let Some((_, finding)) =
            unused.find(|(_, finding)| finding.status >= FindingStatus::Warning)
        {
            return invalid(format!("settings: {finding}"));
        }
    }
    for (name, entry) in overrides.mcp_servers.iter().flatten() {
        let entry = Entry::deserialize(entry).map_err(|error| error.to_string());
        if let Err(problem) = entry.and_then(|entry| Ok(check_name(name).and(entry.check())?)) {
            return invalid(format!("mcpServers.{name}: {problem}"));
        }
    }
    Ok(())
}
