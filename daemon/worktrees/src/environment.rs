//! The environment of a worktree's commands.

use std::{collections::BTreeMap, path::Path};

use crate::record::{PORTS, Worktree};

/// Through these, commands would use the programs and the code of the checkout that it came from.
const SEARCH_PATHS: [&str; 4] = ["PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV"];
const PYTHON_PROJECT: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

impl Worktree {
    pub fn ports(&self) -> (u16, u16) {
        (self.record.first_port, self.record.first_port + PORTS - 1)
    }

    /// `env` is the session's.
    pub fn environment(&self, env: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let mut env = env.clone();
        for name in SEARCH_PATHS {
            if let Some(value) = env.get_mut(name) {
                let entries: Vec<_> = value.split(':').map(|it| self.own_place(it)).collect();
                *value = entries.join(":");
            }
        }
        // A package that is installed as editable would still be imported from the other checkout.
        if PYTHON_PROJECT.iter().any(|name| self.folder.join(name).exists()) {
            let source = self.folder.join("src");
            let is_root_of_imports = source.is_dir() && !source.join("__init__.py").exists();
            let first = if is_root_of_imports { &source } else { &self.folder };
            let mut path = first.display().to_string();
            if let Some(rest) = env.get("PYTHONPATH") {
                path = format!("{path}:{rest}");
            }
            env.insert("PYTHONPATH".into(), path);
        }
        // In a shared folder, cargo would take another checkout's build of a crate for this one's.
        if self.folder.join("Cargo.toml").exists() || env.contains_key("CARGO_TARGET_DIR") {
            let built = self.folder.join("target").display().to_string();
            env.insert("CARGO_BUILD_BUILD_DIR".into(), built.clone());
            env.insert("CARGO_TARGET_DIR".into(), built);
        }
        let (first, last) = self.ports();
        for (name, value) in [
            ("PORT", first.to_string()),
            ("AGENTD_PORT_FIRST", first.to_string()),
            ("AGENTD_PORT_LAST", last.to_string()),
            ("AGENTD_WORKTREE", self.name().into()),
            ("AGENTD_CHECKOUT", self.origin().display().to_string()),
        ] {
            env.insert(name.into(), value);
        }
        env
    }

    /// The worktree's own, if it has one.
    fn own_place(&self, entry: &str) -> String {
        let own = self.within(Path::new(entry));
        if own.starts_with(&self.folder) && own.exists() {
            return own.display().to_string();
        }
        entry.into()
    }
}
