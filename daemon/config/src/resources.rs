//! Where skills, templates and extensions are looked for: in the paths that settings list, and in the folders
//! of that name.

use std::path::{Path, PathBuf};

use agentd_protocol::{FindingStatus, Resource, Topic, paths::expand_home, text::wildcard};

use crate::{Config, OVERRIDES, layers::decode, project::SHARED, settings::Paths};

/// An entry of a settings list that takes paths out or forces them in.
struct Rule {
    sign: char,
    pattern: String,
    /// The settings file's folder.
    base: PathBuf,
}

pub(super) struct Places {
    /// Files and folders. Of two things with one name, the one that is found first counts.
    pub roots: Vec<PathBuf>,
    rules: Vec<Rule>,
}

impl Config {
    /// `key` is both the setting and the folder's name.
    pub(super) fn places(&mut self, topic: Topic, key: &str) -> Places {
        let shared = std::env::home_dir().map(|home| home.join(SHARED));
        let of_user = self.homes.all().chain(&shared).chain(&self.homes.claude);
        let folders = self.project.trusted.iter().chain(of_user);
        let (resource, brought) = match key {
            "skills" => (Resource::Skills, self.brought.skills.clone()),
            "prompts" => (Resource::Prompts, self.brought.prompts.clone()),
            _ => (Resource::Extensions, Vec::new()),
        };
        let is_wanted = self.looks_for(resource);
        let own = self.folders();
        let claudes = self.claude_folders();
        let may_have_some = |folder: &PathBuf| match resource {
            Resource::Skills => folder.is_dir(),
            Resource::Prompts => own.contains(folder) || claudes.contains(folder),
            _ => own.contains(folder),
        };
        let folders = folders.filter(|folder| is_wanted && may_have_some(folder));
        let overrides = self
            .layers
            .iter()
            .map(|layer| layer.path.clone())
            .filter(|path| path.ends_with(OVERRIDES));
        let files: Vec<_> =
            overrides.chain(folders.map(|folder| folder.join("settings.json"))).collect();
        let mut places = Places { roots: Vec::new(), rules: Vec::new() };
        for file in files {
            let base = file.parent().unwrap_or(&file).to_owned();
            let layer = self.layers.iter().find(|layer| layer.path == file);
            let listed =
                layer.and_then(|layer| decode::<Paths>(&layer.value[key]).ok()).unwrap_or_default();
            for entry in listed.entries() {
                let pattern = entry.strip_prefix(['!', '-', '+']);
                let sign = pattern.and(entry.chars().next());
                let path = base.join(expand_home(pattern.unwrap_or(entry)));
                places.rules.extend(sign.zip(pattern).map(|(sign, pattern)| Rule {
                    sign,
                    pattern: pattern.into(),
                    base: base.clone(),
                }));
                match (sign, path.canonicalize()) {
                    (Some('!' | '-'), _) => {}
                    _ if pattern.unwrap_or(entry).starts_with("builtin:") => {}
                    (_, Ok(real)) => places.roots.push(real),
                    (_, Err(error)) => self.note(
                        FindingStatus::Warning,
                        topic,
                        &file,
                        format!("`{key}` lists {entry:?}: {error}"),
                    ),
                }
            }
            let is_commands = resource == Resource::Prompts && claudes.contains(&base);
            let folder = base.join(if is_commands { "commands" } else { key });
            if folder.is_dir() && !file.ends_with(OVERRIDES) {
                places.roots.push(folder);
            }
        }
        if is_wanted {
            places.roots.extend(brought);
        }
        places
    }
}

impl Places {
    /// `-path` beats `+path`, which beats `!pattern`.
    pub fn excludes(&self, file: &Path) -> bool {
        let has = |sign| self.rules.iter().any(|rule| rule.sign == sign && rule.covers(file));
        has('-') || has('!') && !has('+')
    }
}

impl Rule {
    fn covers(&self, file: &Path) -> bool {
        let whole = self.base.join(expand_home(&self.pattern));
        let whole = whole.canonicalize().unwrap_or(whole);
        if self.sign != '!' {
            return file.canonicalize().is_ok_and(|file| file.starts_with(&whole));
        }
        let skill_folder = if file.ends_with("SKILL.md") { file.parent() } else { None };
        [file].into_iter().chain(skill_folder).any(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let path = path.to_string_lossy();
            wildcard(&self.pattern, &name)
                || wildcard(&self.pattern, &path)
                || wildcard(&whole.to_string_lossy(), &path)
        })
    }
}
