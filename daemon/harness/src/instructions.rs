//! The system prompt: who the agent is, the project's rules, and where it works. Reads no file.

use std::path::PathBuf;

use agentd_agent::{Hook, SystemState};

pub struct Instructions {
    pub cwd: PathBuf,
    /// From the most general to the most specific.
    pub files: Vec<ContextFile>,
}

/// An `AGENTS.md`, or one of its variants.
pub struct ContextFile {
    pub path: PathBuf,
    pub text: String,
}

impl Hook for Instructions {
    // The sections have Pi's names, so that each program replaces the other's and adds no second.
    fn system(&self, state: &mut SystemState) {
        let mut set = |name: &str, text: String| state.sections.insert(name.into(), text);
        set("preamble", include_str!("preamble.txt").trim_end().into());
        if !self.files.is_empty() {
            let files = self.files.iter().map(|ContextFile { path, text }| {
                format!("<file path={path:?}>\n{}\n</file>\n", text.trim())
            });
            let lead = "Follow these instructions. Where they disagree, the later file wins.";
            let files: String = files.collect();
            set("project_context", format!("<project_context>\n{lead}\n{files}</project_context>"));
        }
        set("cwd", format!("<cwd>\n{}\n</cwd>", self.cwd.display()));
    }
}
