//! Finds skills: instructions in a `SKILL.md`, of which the model is told only a description.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use agentd_protocol::{FindingStatus, SkillInfo, Topic};
use ignore::WalkBuilder;
use serde::Deserialize;

use crate::{Config, front_matter::FrontMatter, project::SHARED};

const FILE: &str = "SKILL.md";
const MAX_SKILLS: usize = 500;
const MAX_DEPTH: usize = 8;
/// How many files and folders of one root are looked at.
const MAX_VISITED: usize = 10_000;
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;

pub struct Skill {
    pub info: SkillInfo,
    pub body: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
struct Matter {
    name: Option<String>,
    description: Option<String>,
    #[serde(alias = "disable_model_invocation", alias = "disableModelInvocation")]
    disable_model_invocation: bool,
}

impl FrontMatter for Matter {
    const KEYS: &[&str] = &[
        "name",
        "description",
        "disable-model-invocation",
        "disable_model_invocation",
        "disableModelInvocation",
    ];
}

impl Config {
    /// Those that are in force.
    pub fn skills(&mut self) -> Vec<Skill> {
        let mut skills = self.all_skills();
        let chosen = self.profile.as_ref().and_then(|(_, profile)| profile.skills.clone());
        for name in
            chosen.iter().flatten().filter(|&name| skills.iter().all(|s| s.info.name != *name))
        {
            let source = self.source_of("/profiles").unwrap_or("".as_ref()).to_owned();
            self.note(
                FindingStatus::Warning,
                Topic::Profile,
                &source,
                format!("the profile's skill {name:?} is not there; see `agentctl skills list`"),
            );
        }
        skills.retain(|Skill { info: SkillInfo { name, path, .. }, .. }| {
            let (status, why) = match &chosen {
                _ if self.settings.disabled_skills.contains(name) => {
                    (FindingStatus::Skipped, " is switched off by `disabledSkills`")
                }
                Some(chosen) if !chosen.contains(name) => {
                    (FindingStatus::Skipped, " is not in the profile")
                }
                _ => (FindingStatus::Ok, ""),
            };
            self.note(status, Topic::Skill, path, format!("{name}{why}"));
            status == FindingStatus::Ok
        });
        skills
    }

    /// Those that are switched off by name too.
    pub fn all_skills(&mut self) -> Vec<Skill> {
        let places = self.places(Topic::Skill, "skills");
        let (mut skills, mut seen) = (Vec::<Skill>::new(), HashSet::new());
        for root in &places.roots {
            for path in self
                .skill_files(root)
                .into_iter()
                .filter(|path| seen.insert(path.canonicalize().ok()))
            {
                if places.excludes(&path) {
                    self.note(
                        FindingStatus::Skipped,
                        Topic::Skill,
                        &path,
                        "excluded by the `skills` setting",
                    );
                } else if skills.len() == MAX_SKILLS {
                    self.note(
                        FindingStatus::Warning,
                        Topic::Skill,
                        &path,
                        format!("left out with all after it, as {MAX_SKILLS} skills are loaded"),
                    );
                    return skills;
                } else if let Some(skill) = self.skill(&path) {
                    match skills.iter().find(|first| first.info.name == skill.info.name) {
                        Some(Skill { info: first, .. }) => {
                            self.note(
                                FindingStatus::Skipped,
                                Topic::Skill,
                                &path,
                                format!("{} is shadowed by {}", first.name, first.path.display()),
                            );
                        }
                        None => skills.push(skill),
                    }
                }
            }
        }
        skills
    }

    /// The skills in a file or below a folder, whether it is listed or not.
    pub fn skills_at(&mut self, root: &Path) -> Vec<Skill> {
        self.skill_files(root).iter().filter_map(|path| self.skill(path)).collect()
    }

    /// A folder with a `SKILL.md` is one skill, and all else in it is that skill's own.
    pub(super) fn skill_files(&mut self, root: &Path) -> Vec<PathBuf> {
        let mut walk = WalkBuilder::new(root);
        walk.parents(false)
            .require_git(false)
            .git_global(false)
            .git_exclude(false)
            .follow_links(true);
        walk.max_depth(Some(MAX_DEPTH)).sort_by_file_name(Ord::cmp).filter_entry(|entry| {
            let is_in_skill = entry.path().with_file_name(FILE).is_file();
            entry.file_name() == FILE || !is_in_skill && entry.file_name() != "node_modules"
        });
        let is_shared = root.parent().is_some_and(|folder| folder.ends_with(SHARED));
        let mut files = Vec::new();
        for (visited, entry) in walk.build().enumerate() {
            let entry = match entry {
                _ if visited == MAX_VISITED => {
                    self.note(
                        FindingStatus::Warning,
                        Topic::Skill,
                        root,
                        format!("only its first {MAX_VISITED} files were searched"),
                    );
                    break;
                }
                Ok(entry) => entry,
                Err(error) => {
                    self.note(
                        FindingStatus::Warning,
                        Topic::Skill,
                        root,
                        format!("partly left out: {error}"),
                    );
                    continue;
                }
            };
            if entry.file_name() != FILE && entry.file_name().eq_ignore_ascii_case(FILE) {
                self.note(
                    FindingStatus::Warning,
                    Topic::Skill,
                    entry.path(),
                    format!("left out; rename it to {FILE}"),
                );
                continue;
            }
            let is_loose = entry.path().extension().is_some_and(|ending| ending == "md")
                && (entry.depth() <= 1) != is_shared;
            if entry.file_name() == FILE || is_loose {
                files.push(entry.into_path());
            }
        }
        files
    }

    fn skill(&mut self, path: &Path) -> Option<Skill> {
        let (matter, body): (Matter, _) = self.with_front_matter(Topic::Skill, path)?;
        let description =
            matter.description.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        if description.is_empty() {
            // Any other Markdown file there may well be a README.
            let status =
                if path.ends_with(FILE) { FindingStatus::Warning } else { FindingStatus::Skipped };
            self.note(
                status,
                Topic::Skill,
                path,
                "left out, as it is malformed: a skill needs front matter with a `description`",
            );
            return None;
        }
        if description.chars().nth(MAX_DESCRIPTION_CHARS).is_some() {
            self.note(
                FindingStatus::Warning,
                Topic::Skill,
                path,
                format!("its description is cut at {MAX_DESCRIPTION_CHARS} characters; shorten it"),
            );
        }
        let on_disk =
            if path.ends_with(FILE) { path.parent()?.file_name() } else { path.file_stem() };
        let name = matter
            .name
            .filter(|name| !name.trim().is_empty())
            .unwrap_or(on_disk?.to_string_lossy().into());
        let plain = |c: char| if c.is_alphanumeric() || "_.".contains(c) { c } else { '-' };
        let info = SkillInfo {
            name: name.trim().to_lowercase().chars().map(plain).take(MAX_NAME_CHARS).collect(),
            description: description.chars().take(MAX_DESCRIPTION_CHARS).collect(),
            path: path.into(),
            offered: !matter.disable_model_invocation,
        };
        Some(Skill { info, body })
    }
}
