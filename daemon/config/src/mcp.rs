//! Which MCP servers are in force, and changes to `mcp.json`.

use std::path::PathBuf;

use agentd_mcp::{Entry, File, check_name, prefix};
use agentd_protocol::{
    Changed, Error, ErrorKind, FindingStatus, Object, Resource, Topic, disk::PRIVATE_MODE,
};
use indexmap::IndexMap;
use jsonc_parser::cst::CstInputValue;
use serde::Deserialize;
use serde_json::Value;

use crate::{Config, OVERRIDES, edit::edit, layers::decode};

const MAX_SERVERS: usize = 100;
const SERVERS: &str = "mcpServers";

impl Config {
    /// Each with the file that it is in. A project's entry replaces the home's, and either one in `.mcp.json`.
    pub fn mcp_servers(&mut self) -> Vec<(String, Entry, PathBuf)> {
        let mut all = IndexMap::<String, (Entry, PathBuf)>::new();
        let mut folders = Vec::new();
        if self.looks_for(Resource::McpServers) {
            folders = self.folders();
            for (name, entry, path) in self.claude_servers() {
                all.insert(name, (entry, path));
            }
        }
        for path in folders.into_iter().rev().map(|folder| folder.join("mcp.json")) {
            let Some(layer) = self.read::<File>(Topic::Mcp, &path) else { continue };
            for (name, entry) in decode::<File>(&layer.value).unwrap_or_default().mcp_servers {
                let entry = if !entry.is_whole()
                    && let Some((lower, _)) = all.get(&name)
                {
                    lower.clone().adjusted(entry)
                } else {
                    entry
                };
                all.insert(name, (entry, path.clone()));
            }
        }
        for (name, entry) in self.overrides.mcp_servers.iter().flatten() {
            all.insert(
                name.clone(),
                (Entry::deserialize(entry).unwrap_or_default(), OVERRIDES.into()),
            );
        }
        let mut servers = Vec::<(String, Entry, PathBuf)>::new();
        for (name, (entry, path)) in all {
            let is_twin = servers.iter().any(|(other, ..)| prefix(other) == prefix(&name));
            let (status, why) = match check_name(&name).and(entry.check()) {
                _ if !entry.is_enabled() => (FindingStatus::Skipped, "it is switched off".into()),
                Err(problem) => (FindingStatus::Warning, problem.to_owned()),
                Ok(()) if is_twin => (
                    FindingStatus::Warning,
                    "its tools would have another server's names; rename it".into(),
                ),
                Ok(()) if servers.len() == MAX_SERVERS => {
                    (FindingStatus::Warning, format!("there are {MAX_SERVERS} already"))
                }
                Ok(()) => {
                    servers.push((name, entry, path));
                    continue;
                }
            };
            self.note(status, Topic::Mcp, &path, format!("{name} is left out: {why}"));
        }
        servers
    }

    pub fn add_mcp_server(
        &self,
        name: &str,
        entry: Object,
        is_global: bool,
    ) -> Result<Changed, Error> {
        let invalid = |problem: &dyn std::fmt::Display| {
            Error::new(ErrorKind::InvalidParams, format!("cannot add {name}: {problem}"))
        };
        let entry = Value::Object(entry);
        let read = Entry::deserialize(&entry).map_err(|error| invalid(&error))?;
        check_name(name).and(read.check()).map_err(|problem| invalid(&problem))?;
        let (path, mode) = self.mcp_file(is_global);
        edit(&path, mode, |file| {
            let servers = file.object_value_or_set(SERVERS);
            if servers.get(name).is_some() {
                return Err(invalid(&"it is there already; remove it first"));
            }
            servers.append(name, written(entry));
            Ok(format!("added {name}"))
        })
    }

    pub fn remove_mcp_server(&self, name: &str, is_global: bool) -> Result<Changed, Error> {
        let (path, mode) = self.mcp_file(is_global);
        let missing = format!(
            "{} has no server {name:?}; `agentctl mcp list` says where each is",
            path.display()
        );
        let missing = Error::new(ErrorKind::NotFound, missing);
        if !path.exists() {
            return Err(missing);
        }
        edit(&path, mode, |file| {
            file.object_value(SERVERS)
                .and_then(|servers| servers.get(name))
                .ok_or(missing)?
                .remove();
            Ok(format!("removed {name}"))
        })
    }

    /// The home's may hold tokens, so it is private.
    fn mcp_file(&self, is_global: bool) -> (PathBuf, Option<u32>) {
        if is_global {
            (self.homes.ours.join("mcp.json"), Some(PRIVATE_MODE))
        } else {
            (self.project.root.join(".agentd/mcp.json"), None)
        }
    }
}

fn written(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(written).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.into_iter().map(|(name, field)| (name, written(field))).collect(),
        ),
    }
}
