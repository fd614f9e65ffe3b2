//! Which extensions are in force, and of which kind each is. It starts none.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use agentd_protocol::{FindingStatus, Resource, Topic, paths::expand_home};

use super::{
    Config,
    overrides::SOURCE,
    packages::{Source, manifest},
};

const MAX_EXTENSIONS: usize = 100;
const HEAD_BYTES: u64 = 512;
const PI_ENDINGS: [&str; 6] = ["ts", "js", "mts", "mjs", "cts", "cjs"];

#[derive(Clone, PartialEq)]
pub struct Program {
    pub path: PathBuf,
    /// What its `#!` line names, and nothing for a binary. `None` if it is one of Pi's.
    pub interpreter: Option<Vec<String>>,
    /// The user named it for this session, so no run goes without it.
    pub is_required: bool,
}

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
        let is_wanted = self.looks_for(Resource::Extensions);
        all.extend(
            self.of_packages.iter().filter(|_| is_wanted).map(|(_, program)| program.clone()),
        );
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
            self.of_packages.iter().filter(|(settings, _)| settings.ends_with(SOURCE));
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

pub(super) const NO_EXTENSION: &str = "not an extension: a native one starts with a `#!` line, and one of Pi's is a .ts or .js file, or a folder with an index.ts";

impl Program {
    pub fn is_native(&self) -> bool {
        self.interpreter.is_some()
    }
}

/// A file, a folder that is one extension, or else a folder of them.
pub(super) fn at(path: &Path) -> Vec<Program> {
    Some(one(path)).filter(|found| !found.is_empty()).unwrap_or_else(|| in_folder(path))
}

pub(super) fn in_folder(folder: &Path) -> Vec<Program> {
    children(folder).iter().flat_map(|child| one(child)).collect()
}

pub(super) fn one(path: &Path) -> Vec<Program> {
    if !path.is_dir() {
        return Vec::from_iter(program(path));
    }
    let manifest = manifest(path).unwrap_or_default();
    let listed = ["agentd", "pi"].iter().find_map(|key| manifest[key]["extensions"].as_array());
    let listed: Vec<_> = listed
        .into_iter()
        .flatten()
        .filter_map(|entry| program(&path.join(entry.as_str()?)))
        .collect();
    if !listed.is_empty() {
        return listed;
    }
    let mut indexes = children(path);
    indexes.retain(|child| child.file_stem().is_some_and(|stem| stem == "index"));
    indexes.sort_by_key(|index| index.extension().is_none_or(|ending| ending != "ts"));
    Vec::from_iter(indexes.iter().find_map(|index| program(index)))
}

/// By name, and without what editors and tools leave behind.
pub(super) fn children(folder: &Path) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten().filter(|child| {
        let name = child.file_name().to_string_lossy().into_owned();
        let is_leftover =
            ["~", ".bak", ".orig", ".disabled", ".d.ts"].iter().any(|end| name.ends_with(end));
        !name.starts_with(['.', '#']) && name != "node_modules" && !is_leftover
    });
    let mut all: Vec<_> = all.map(|child| child.path()).collect();
    all.sort();
    all
}

/// The `#!` line is read here, and not by the kernel, so that a BOM or a CRLF does no harm.
fn program(path: &Path) -> Option<Program> {
    let mut head = Vec::new();
    File::open(path.is_file().then_some(path)?)
        .ok()?
        .take(HEAD_BYTES)
        .read_to_end(&mut head)
        .ok()?;
    let text = String::from_utf8_lossy(&head);
    let line =
        text.trim_start_matches('\u{feff}').lines().next().and_then(|line| line.strip_prefix("#!"));
    let is_executable = || rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    let interpreter = match line {
        Some(line) => Some(line.split_whitespace().map(Into::into).collect()),
        None if path
            .extension()
            .is_some_and(|ending| PI_ENDINGS.iter().any(|pis| ending == *pis)) =>
        {
            None
        }
        None if head.contains(&0) && path.extension().is_none() && is_executable() => {
            Some(Vec::new())
        }
        None => return None,
    };
    Some(Program { path: path.into(), interpreter, is_required: false })
}
