//! Which extensions are in force, and of which kind each is. It starts none.

use std::path::Path;

use agentd_protocol::{FindingStatus, Resource, Topic, paths::expand_home};

use crate::{
    Config, OVERRIDES,
    packages::Source,
    programs::{NO_EXTENSION, Program, at, in_folder, program},
};

const MAX_EXTENSIONS: usize = 100;

impl Config {
    /// In the order of their hooks.
    pub fn extensions(&mut self, cwd: &Path) -> Vec<Program> {
        let mut all = self.named_extensions(cwd);
        let places = self.places(Topic::Extension, "extensions");
        for root in &places.roots {
            let is_pis = self.is_pis(root.parent().unwrap_or(root)) && root.ends_with("extensions");
            let found = if root.ends_with("extensions") { in_folder(root) } else { at(root) };
            if found.is_empty() && !root.is_dir() {
                self.note(FindingStatus::Warning, Topic::Extension, root, NO_EXTENSION);
            }
            let is_meant = |program: &Program| {
                !(places.excludes(&program.path) || is_pis && program.is_native())
            };
            all.extend(found.into_iter().filter(is_meant));
        }
        if self.looks_for(Resource::Extensions) {
            all.extend(self.of_packages.iter().map(|(_, program)| program.clone()));
        }
        let mut programs = Vec::<Program>::new();
        for program in all {
            let path = program.path.canonicalize().unwrap_or(program.path.clone());
            match programs.iter().any(|first| first.path == path) {
                true => {}
                false if programs.len() == MAX_EXTENSIONS => {
                    let why = format!("left out, as {MAX_EXTENSIONS} extensions are loaded");
                    self.note(FindingStatus::Warning, Topic::Extension, &path, why);
                }
                false => programs.push(Program { path, ..program }),
            }
        }
        programs
    }

    /// Whether it is Pi's home or a project's `.pi`, where a script was never meant to be started.
    pub(super) fn is_pis(&self, folder: &Path) -> bool {
        folder.file_name().is_some_and(|name| name == ".pi")
            || self.homes.pi.as_deref() == Some(folder)
    }

    fn named_extensions(&mut self, cwd: &Path) -> Vec<Program> {
        let of_packages =
            self.of_packages.iter().filter(|(settings, _)| settings.ends_with(OVERRIDES));
        let mut named: Vec<_> = of_packages.map(|(_, program)| program.clone()).collect();
        for given in self.overrides.clone().extensions.iter() {
            let path = cwd.join(expand_home(given));
            let problem = match Source::parse(given, cwd) {
                Err(problem) => problem,
                Ok(Source::Path(_)) if !path.exists() => "there is no such file or folder".into(),
                Ok(Source::Path(_)) if path.is_file() => match program(&path) {
                    Some(program) => {
                        named.push(program);
                        continue;
                    }
                    None => NO_EXTENSION.into(),
                },
                // It counts as a package.
                Ok(_) => continue,
            };
            self.fail(
                agentd_protocol::Finding::new(FindingStatus::Error, Topic::Extension, problem)
                    .at(path),
            );
        }
        named.into_iter().map(|program| Program { is_required: true, ..program }).collect()
    }
}
