//! `skills/add` and `skills/remove`, which change a settings file and never a skill's own files.

use std::path::{Path, PathBuf};

use agentd_protocol::{
    Changed, Error, ErrorKind, Topic,
    paths::{abbreviate_home, expand_home},
    text::nearest,
};
use jsonc_parser::cst::CstObject;

use crate::{Config, Skill, edit::edit};

impl Config {
    /// `wanted` is a path from `cwd`, or the name of a skill that is switched off.
    pub fn add_skill(&mut self, cwd: &Path, wanted: &str, global: bool) -> Result<Changed, Error> {
        let file = self.settings_file(global)?;
        let folder = file.parent().unwrap_or(cwd);
        let is_disabled = self.settings.disabled_skills.iter().any(|name| name == wanted);
        let path =
            if is_disabled { None } else { cwd.join(expand_home(wanted)).canonicalize().ok() };
        let names: Vec<_> = match &path {
            Some(path) => self.skills_at(path).into_iter().map(|skill| skill.info.name).collect(),
            None => vec![wanted.into()],
        };
        if names.is_empty()
            && let Some(path) = &path
        {
            let why = self.findings.iter().rfind(|finding| finding.is_about(Topic::Skill));
            let why =
                why.map_or(format!("{} has no SKILL.md", path.display()), ToString::to_string);
            return Err(Error::new(
                ErrorKind::InvalidParams,
                format!("there is no skill to add: {why}"),
            ));
        }
        for layer in self.layers.iter().filter(|layer| layer.path != file) {
            let mut off = layer.value["disabledSkills"].as_array().into_iter().flatten();
            if let Some(name) = off.find(|&off| names.iter().any(|name| off == name)) {
                let problem = format!(
                    "{name} is switched off in {}; add it there, as with --global",
                    layer.path.display()
                );
                return Err(Error::new(ErrorKind::InvalidParams, problem));
            }
        }
        edit(&file, None, |settings| {
            let was_off = names
                .iter()
                .filter(|name| strike(settings, "disabledSkills", |entry| entry == *name))
                .count()
                > 0;
            match &path {
                Some(path) => list(settings, "skills", &portable(path, folder, global)),
                None if was_off => {}
                None => {
                    let problem = format!(
                        "{wanted:?} is no path, and no skill that is switched off in {}",
                        file.display()
                    );
                    return Err(Error::new(ErrorKind::NotFound, problem));
                }
            }
            Ok(format!("added {}", names.join(", ")))
        })
    }

    /// Takes back the entry that lists just this skill, and switches it off if it is still found.
    pub fn remove_skill(&mut self, cwd: &Path, name: &str, global: bool) -> Result<Changed, Error> {
        let (file, skills) = (self.settings_file(global)?, self.all_skills());
        let Some(Skill { info, .. }) = skills.iter().find(|skill| skill.info.name == name) else {
            let meant = nearest(name, skills.iter().map(|skill| &*skill.info.name));
            let hint = meant.map_or("`agentctl skills list` shows them".into(), |meant| {
                format!("did you mean {meant}?")
            });
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("there is no skill {name:?}; {hint}"),
            ));
        };
        let is_only_it = |entry: &str| {
            let listed = file.parent().unwrap_or(&file).join(expand_home(entry)).canonicalize();
            listed.is_ok_and(|listed| listed == info.path || listed.join("SKILL.md") == info.path)
        };
        let done = format!("removed {name}; its files stay where they are");
        let changed = edit(&file, None, |settings| {
            strike(settings, "skills", is_only_it);
            Ok(done.clone())
        })?;
        let left = Self::load(&self.homes, Some(cwd), self.trust).all_skills();
        if left.iter().all(|skill| skill.info.name != name) {
            return Ok(changed);
        }
        edit(&file, None, |settings| {
            list(settings, "disabledSkills", name);
            Ok(done)
        })
    }

    fn settings_file(&self, global: bool) -> Result<PathBuf, Error> {
        let folder =
            if global { self.homes.ours.clone() } else { self.project.root.join(".agentd") };
        let file = folder.join("settings.json");
        let real = file.canonicalize().or(folder.canonicalize());
        if !global && real.is_ok_and(|real| !real.starts_with(&self.project.root)) {
            let problem = format!("{} links out of the project; change it by hand", file.display());
            return Err(Error::new(ErrorKind::Config, problem));
        }
        self.usable().map(|_| file)
    }
}

/// Pi's older settings have the list of skills one level down.
fn holder<'a>(settings: &CstObject, key: &'a str) -> (CstObject, &'a str) {
    settings.object_value(key).map_or((settings.clone(), key), |inner| (inner, "customDirectories"))
}

fn list(settings: &CstObject, key: &str, entry: &str) {
    strike(settings, key, |listed| listed == entry);
    let (holder, key) = holder(settings, key);
    holder.array_value_or_set(key).append(entry.into());
}

/// Says whether the list had any such entry.
fn strike(settings: &CstObject, key: &str, is_meant: impl Fn(&str) -> bool) -> bool {
    let (holder, key) = holder(settings, key);
    let entries = holder.array_value(key).map(|list| list.elements()).unwrap_or_default();
    let meant = entries
        .into_iter()
        .filter(|entry| entry.to_serde_value().is_some_and(|v| v.as_str().is_some_and(&is_meant)));
    meant.map(|entry| entry.remove()).count() > 0
}

/// A spelling that also works in someone else's checkout, or under another user's name.
fn portable(path: &Path, settings_folder: &Path, global: bool) -> String {
    let project = if global { None } else { settings_folder.parent() };
    let in_project =
        project.and_then(|project| Some(Path::new("..").join(path.strip_prefix(project).ok()?)));
    in_project.or_else(|| abbreviate_home(path)).unwrap_or(path.into()).to_string_lossy().into()
}
