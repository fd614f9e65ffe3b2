//! The system prompt: who the agent is, the project's rules, the skills at hand, and where it
//! works. Reads no file.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use agentd_agent::{Hook, SystemState, Tool};
use agentd_protocol::SkillInfo;

#[derive(Clone)]
pub struct Instructions {
    pub cwd: PathBuf,
    /// `SYSTEM.md`, in place of our own opening.
    pub preamble: Option<ContextFile>,
    /// `APPEND_SYSTEM.md`.
    pub addendum: Option<ContextFile>,
    pub persona: Option<String>,
    /// From the most general to the most specific.
    pub files: Vec<ContextFile>,
    pub skills: Vec<SkillInfo>,
    /// Whole sections, in place of those that all of the above would give.
    pub pinned: Option<BTreeMap<String, String>>,
}

/// An `AGENTS.md`, or another file whose text goes into the prompt.
#[derive(Clone)]
pub struct ContextFile {
    pub path: PathBuf,
    pub text: String,
}

impl Instructions {
    /// What a section lists, each as its kind, its name and its text.
    pub fn items(&self, section: &str) -> Vec<(&'static str, String, String)> {
        let file = |ContextFile { path, text }: &ContextFile| {
            (
                "file",
                path.display().to_string(),
                format!("<file path={path:?}>\n{}\n</file>\n", text.trim()),
            )
        };
        let skill = |SkillInfo { name, description, path, .. }: &SkillInfo| {
            ("skill", name.clone(), format!("- {name} ({}): {description}\n", path.display()))
        };
        match section {
            "project_context" => self.files.iter().map(file).collect(),
            "skills" => self.skills.iter().filter(|skill| skill.offered).map(skill).collect(),
            _ => Vec::new(),
        }
    }

    fn listing(&self, section: &str, lead: &str) -> Option<String> {
        let items: String = self.items(section).into_iter().map(|(_, _, text)| text).collect();
        (!items.is_empty()).then(|| format!("{lead}\n{items}"))
    }
}

impl Hook for Instructions {
    // The sections have Pi's names, so that each program replaces the other's and adds no second.
    fn system(&self, state: &mut SystemState, _: &[Arc<dyn Tool>]) {
        let preamble =
            self.preamble.as_ref().map_or(include_str!("preamble.txt"), |file| &file.text);
        let mut put = |name: &str, text: Option<String>| {
            // Sessions with the same pinned sections may each have a worktree.
            let text = match &self.pinned {
                Some(pinned) if name != "cwd" => pinned.get(name).cloned(),
                _ => text,
            };
            state.sections.extend(text.map(|text| (name.into(), text)));
        };
        put("preamble", Some(preamble.trim().into()));
        let rules = "Follow these instructions. Where they disagree, the later file wins.";
        let skills = "When a task fits one of these skills, read its file first and follow it. \
                      Paths in it start from its folder.";
        let can_read = state.tools.iter().any(|tool| matches!(&*tool.name, "read" | "bash"));
        for (name, text) in [
            ("addendum", self.addendum.as_ref().map(|file| file.text.clone())),
            ("persona", self.persona.clone()),
            ("project_context", self.listing("project_context", rules)),
            ("skills", if can_read { self.listing("skills", skills) } else { None }),
            ("cwd", Some(self.cwd.display().to_string())),
        ] {
            put(name, text.map(|text| format!("<{name}>\n{}\n</{name}>", text.trim())));
        }
    }
}
