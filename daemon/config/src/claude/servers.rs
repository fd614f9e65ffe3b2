//! The MCP servers in a project's `.mcp.json`.

use std::{collections::BTreeMap, path::PathBuf};

use agentd_mcp::Entry;
use agentd_protocol::{FindingStatus, Topic};
use serde_json::Value;

use crate::{Config, project::CLAUDE_SERVERS};

impl Config {
    /// The farthest file's first. An entry that is wrong costs that entry alone.
    pub(crate) fn claude_servers(&mut self) -> Vec<(String, Entry, PathBuf)> {
        let mut servers = Vec::new();
        for path in self.project.named(CLAUDE_SERVERS).rev() {
            // A broken file of theirs only means fewer tools, so it stops no run.
            let fatal = self.fatal.clone();
            let file = self.read::<BTreeMap<String, Value>>(Topic::Mcp, &path);
            self.fatal = fatal;
            let Some(file) = file else { continue };
            let switched_off = self.servers_switched_off();
            for (name, written) in file.value["mcpServers"].as_object().into_iter().flatten() {
                let (status, why) = match Entry::of_claude(written) {
                    _ if switched_off.contains(name) => {
                        (FindingStatus::Skipped, "`disabledMcpjsonServers` names it".into())
                    }
                    Err(field) => (FindingStatus::Warning, format!("its `{field}` is malformed")),
                    Ok(entry) => {
                        servers.push((name.clone(), entry, path.clone()));
                        continue;
                    }
                };
                self.note(status, Topic::Mcp, &path, format!("{name} is left out: {why}"));
            }
        }
        servers
    }

    fn servers_switched_off(&mut self) -> Vec<String> {
        let mut names = Vec::new();
        for folder in self.claude_folders() {
            for file in self.claude_settings(&folder) {
                let listed = file.value["disabledMcpjsonServers"].as_array().into_iter().flatten();
                names.extend(listed.filter_map(Value::as_str).map(String::from));
            }
        }
        names
    }
}
