//! What Claude Code and Codex have set up that has no effect here.

use std::path::Path;

use agentd_protocol::{
    FindingStatus::{self, Skipped, Warning},
    Topic,
};

use crate::{Config, Layer};

/// A key or a file, how much its loss matters, and what to do in its place.
type Unused = (&'static str, FindingStatus, &'static str);

const KEYS: [Unused; 6] = [
    ("/hooks", Warning, "hooks do not run; an extension can do their work"),
    ("/env", Warning, "export those variables in the shell"),
    ("/apiKeyHelper", Warning, "give the command to `agentctl auth set`"),
    ("/enabledPlugins", Warning, "list a plugin's skills and commands in the settings"),
    ("/permissions/defaultMode", Warning, "set `defaultMode` in agentd's settings"),
    ("/permissions/additionalDirectories", Warning, "list them in `sandbox.writable`"),
];
const USED_KEYS: [&str; 3] = ["$schema", "permissions", "disabledMcpjsonServers"];
const IN_CLAUDES_FOLDER: [Unused; 2] = [
    ("rules", Warning, "bring a file in with an @import in CLAUDE.md"),
    ("output-styles", Skipped, "put the text in APPEND_SYSTEM.md"),
];
const IN_CODEXS_FOLDER: [Unused; 5] = [
    ("rules", Warning, "write them as `permissions` in agentd's settings"),
    ("hooks.json", Warning, "hooks do not run; an extension can do their work"),
    ("config.toml", Skipped, "add its MCP servers with `agentctl mcp add`"),
    ("prompts", Skipped, "list the folder in the `prompts` setting"),
    ("skills", Skipped, "list the folder in the `skills` setting"),
];
const BESIDE_CLAUDES_FOLDER: Unused =
    (".claude.json", Skipped, "it holds credentials; add its MCP servers with `agentctl mcp add`");

impl Config {
    /// For the doctor. No value is quoted, as any may be a credential.
    pub fn note_unused_of_other_agents(&mut self) {
        for folder in self.claude_folders() {
            for file in self.claude_settings(&folder) {
                self.note_unused_keys(&file);
            }
            self.note_unused_files(&folder, &IN_CLAUDES_FOLDER);
        }
        let homes = self.homes.clone();
        if let Some(holder) = homes.claude.as_deref().and_then(Path::parent) {
            self.note_unused_files(holder, &[BESIDE_CLAUDES_FOLDER]);
        }
        for folder in homes.codex.iter().chain([&self.project.root.join(".codex")]) {
            self.note_unused_files(folder, &IN_CODEXS_FOLDER);
        }
    }

    fn note_unused_keys(&mut self, file: &Layer) {
        for (pointer, status, advice) in KEYS {
            if file.value.pointer(pointer).is_some() {
                let key = pointer[1..].replace('/', ".");
                let remark = format!("`{key}` is not used: {advice}");
                self.note(status, Topic::Settings, &file.path, remark);
            }
        }
        let is_told = |key: &str| KEYS.iter().any(|(pointer, ..)| pointer[1..] == *key);
        let keys = file.value.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
        let others: Vec<_> = keys.filter(|key| !USED_KEYS.contains(key) && !is_told(key)).collect();
        if !others.is_empty() {
            let remark = format!("not used: {}", others.join(", "));
            self.note(Skipped, Topic::Settings, &file.path, remark);
        }
    }

    fn note_unused_files(&mut self, folder: &Path, files: &[Unused]) {
        for &(name, status, advice) in files {
            let path = folder.join(name);
            if path.exists() {
                self.note(status, Topic::Settings, &path, format!("not read: {advice}"));
            }
        }
    }
}
