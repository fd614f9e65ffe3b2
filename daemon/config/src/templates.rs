//! Prompt templates: `prompts/NAME.md` is the command `/NAME`.

use std::path::{Path, PathBuf};

use agentd_protocol::{FindingStatus, SlashCommand, Topic};
use serde::Deserialize;

use crate::{
    BuiltIn, Config, Skill,
    front_matter::FrontMatter,
    text::{markdown_files, markdown_files_below},
};

const MAX_TEMPLATES: usize = 500;
const DESCRIPTION_CHARS: usize = 60;

pub(super) struct Template {
    pub command: SlashCommand,
    pub body: String,
    /// It is in one of Claude Code's folders.
    pub is_claudes: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
struct Matter {
    description: Option<String>,
    argument_hint: Option<String>,
}

impl FrontMatter for Matter {
    const KEYS: &[&str] = &["description", "argument-hint"];
}

impl Config {
    pub(super) fn templates(&mut self) -> Vec<Template> {
        let places = self.places(Topic::Prompt, "prompts");
        let mut templates = Vec::<Template>::new();
        let own = places.roots.iter().filter(|root| !self.is_claudes(root));
        let below: Vec<_> =
            own.flat_map(|root| root.read_dir().into_iter().flatten().flatten()).collect();
        for folder in below
            .iter()
            .map(|child| child.path())
            .filter(|path| path.is_dir() && !places.roots.contains(path))
        {
            self.note(
                FindingStatus::Skipped,
                Topic::Prompt,
                &folder,
                "not searched; list it in the `prompts` setting",
            );
        }
        let files: Vec<_> =
            places.roots.iter().flat_map(|root| self.template_files(root)).collect();
        for (name, path) in files {
            let first = templates.iter().find(|first| first.command.name == name);
            let (status, why) = match first.and_then(|first| first.command.path.as_ref()) {
                Some(first) if *first == path => continue,
                _ if places.excludes(&path) => {
                    (FindingStatus::Skipped, " is excluded by the `prompts` setting".into())
                }
                Some(first) => {
                    (FindingStatus::Skipped, format!(" is shadowed by {}", first.display()))
                }
                None if BuiltIn::is_reserved(&name) && self.is_claudes(&path) => {
                    (FindingStatus::Skipped, " is shadowed by the built-in command".into())
                }
                None if BuiltIn::is_reserved(&name) => (
                    FindingStatus::Warning,
                    " is shadowed by the built-in command; rename the file".into(),
                ),
                None if name.contains(char::is_whitespace) => (
                    FindingStatus::Warning,
                    " cannot be typed; take the spaces out of its name".into(),
                ),
                None if templates.len() == MAX_TEMPLATES => (
                    FindingStatus::Warning,
                    format!(" is left out, as {MAX_TEMPLATES} templates are loaded"),
                ),
                None => {
                    let Some(template) = self.template(&name, &path) else { continue };
                    templates.push(template);
                    (FindingStatus::Ok, String::new())
                }
            };
            self.note(status, Topic::Prompt, &path, format!("/{name}{why}"));
        }
        templates
    }

    /// Each with its name. Claude Code's `git/sync.md` is `/git:sync`.
    fn template_files(&self, root: &Path) -> Vec<(String, PathBuf)> {
        let files =
            if self.is_claudes(root) { markdown_files_below(root) } else { markdown_files(root) };
        let folder = if root.is_dir() { root } else { root.parent().unwrap_or(root) };
        let named = |path: PathBuf| {
            let below = path.strip_prefix(folder).unwrap_or(&path).with_extension("");
            (below.to_string_lossy().replace('/', ":"), path)
        };
        files.into_iter().map(named).collect()
    }

    fn template(&mut self, name: &str, path: &Path) -> Option<Template> {
        let (matter, body): (Matter, String) = self.with_front_matter(Topic::Prompt, path)?;
        let opening =
            || body.lines().next().unwrap_or_default().chars().take(DESCRIPTION_CHARS).collect();
        let argument_hint = matter.argument_hint;
        let description = matter.description.unwrap_or_else(opening);
        Some(Template {
            command: SlashCommand {
                name: name.into(),
                description,
                argument_hint,
                path: Some(path.into()),
                from_extension: false,
            },
            body: self.with_project_folder(body),
            is_claudes: self.is_claudes(path),
        })
    }

    fn with_project_folder(&self, body: String) -> String {
        let folder = self.own_copy(self.project.root.clone());
        body.replace("${CLAUDE_PROJECT_DIR}", &folder.to_string_lossy())
    }

    /// In Claude Code a skill is a command too, and takes arguments.
    pub(super) fn claudes_skill_as_template(&self, Skill { info, body }: &Skill) -> Template {
        let folder = info.path.parent().unwrap_or(&info.path).to_string_lossy();
        let body = self.with_project_folder(body.replace("${CLAUDE_SKILL_DIR}", &folder));
        Template {
            command: SlashCommand {
                name: info.name.clone(),
                description: info.description.clone(),
                argument_hint: None,
                path: Some(info.path.clone()),
                from_extension: false,
            },
            body: format!("Paths in this skill start from {folder}.\n\n{body}"),
            is_claudes: true,
        }
    }
}
