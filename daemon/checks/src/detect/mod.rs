//! Works out the checks of one language's project from the files in it.

mod javascript;
mod python;
mod rust;

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Path, PathBuf},
};

use agentd_protocol::CheckKind::{self, Static, Tests};

use crate::{
    languages::{FileKind, Language, is_named_as_test},
    work::{Files, GENERATED},
};

/// How many names are looked at in the search for test files, and how many of those are kept.
const MAX_SEARCHED: usize = 20_000;
const MAX_TEST_FILES: usize = 200;

#[derive(Clone, PartialEq)]
pub struct Check {
    pub kind: CheckKind,
    /// `None` for the command of `verify.json`.
    pub language: Option<Language>,
    pub folder: PathBuf,
    /// It runs in that folder.
    pub line: String,
    /// The project says what it does, and not we.
    pub is_script: bool,
}

#[derive(Clone, Copy)]
pub struct Detector<'a> {
    pub files: Files<'a>,
    pub root: &'a Path,
    /// That of commands.
    pub env: &'a BTreeMap<String, String>,
}

impl Check {
    fn new(language: Language, kind: CheckKind, folder: &Path, line: String) -> Self {
        Self { kind, language: Some(language), folder: folder.into(), line, is_script: false }
    }

    /// The name of the script of `package.json` that it runs, if it was detected as one.
    pub(crate) fn script(&self) -> Option<&str> {
        if self.is_script && self.language.is_some() { self.line.rsplit(' ').next() } else { None }
    }

    /// Whether `later` is this check, as some work has left it.
    pub(crate) fn is_earlier_form_of(&self, later: &Self) -> bool {
        let identity =
            |it: &Self| (it.folder.clone(), it.language, it.kind, it.script().map(String::from));
        identity(self) == identity(later)
    }
}

impl Detector<'_> {
    /// The folder of the language's nearest project, at or above this one.
    pub fn project<'a>(&'a self, language: Language, folder: &'a Path) -> Option<&'a Path> {
        let nearest = |names: &[&str]| {
            self.upwards(folder).find(|it| names.iter().any(|name| self.files.has(&it.join(name))))
        };
        match language {
            Language::JavaScript => nearest(&["package.json"]),
            Language::Rust => nearest(&["Cargo.toml"]),
            Language::Go => nearest(&["go.mod"]),
            Language::Python => nearest(&python::MANIFESTS).or_else(|| nearest(&python::HINTS)),
        }
    }

    /// Those of that project.
    pub fn checks(&self, language: Language, folder: &Path) -> Vec<Check> {
        let Some(project) = self.project(language, folder) else { return Vec::new() };
        match language {
            Language::JavaScript => javascript::checks(self, project),
            Language::Rust => rust::checks(self, project),
            Language::Go => vec![
                Check::new(language, Static, project, "go vet ./...".into()),
                Check::new(language, Tests, project, "go test ./...".into()),
            ],
            Language::Python => python::checks(self, project),
        }
    }

    /// Those of every language that has a project in the nearest folder that has any.
    pub fn nearest(&self, folder: &Path) -> Vec<Check> {
        for above in self.upwards(folder) {
            let is_here = |language: &Language| self.project(*language, above) == Some(above);
            let languages = Language::ALL.into_iter().filter(is_here);
            let checks: Vec<_> = languages.flat_map(|it| self.checks(it, above)).collect();
            if !checks.is_empty() {
                return checks;
            }
        }
        Vec::new()
    }

    /// A folder that is too large to search is taken to have some.
    pub fn has_tests(&self, language: Language, folder: &Path) -> bool {
        self.test_files(language, folder, 1).is_none_or(|files| !files.is_empty())
    }

    /// Up to `most` of them. `None` if the folder is too large to search.
    fn test_files(&self, language: Language, folder: &Path, most: usize) -> Option<Vec<PathBuf>> {
        let is_test = |file: &Path| {
            let is_test_folder = |it: &Path| it.ends_with("test") || it.ends_with("__tests__");
            let counts_by_folder =
                language == Language::JavaScript && file.parent().is_some_and(is_test_folder);
            FileKind::of(file) == FileKind::Of(language)
                && (is_named_as_test(file) || counts_by_folder)
                && self.files.has(file)
        };
        let mut found = self.files.replaced();
        found.retain(|file| file.starts_with(folder) && is_test(file));
        let mut pending = VecDeque::from([folder.to_owned()]);
        let mut seen = 0;
        while found.len() < most
            && let Some(folder) = pending.pop_front()
        {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                seen += 1;
                if seen > MAX_SEARCHED {
                    return None;
                }
                let path = entry.path();
                if is_test(&path) {
                    found.push(path);
                } else if entry.file_type().is_ok_and(|it| it.is_dir()) && holds_sources(&path) {
                    pending.push_back(path);
                }
            }
        }
        Some(found)
    }

    fn upwards<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        folder.ancestors().take_while(|above| above.starts_with(self.root))
    }

    fn text(&self, folder: &Path, name: &str) -> String {
        self.files.text(&folder.join(name)).unwrap_or_default()
    }

    /// The way from the folder to the first of these programs that is in it or above.
    fn installed(&self, folder: &Path, programs: &[&str]) -> Option<String> {
        self.upwards(folder).enumerate().find_map(|(levels, above)| {
            let program = programs.iter().find(|program| above.join(program).is_file())?;
            Some(format!("{}{program}", "../".repeat(levels)))
        })
    }

    fn is_on_path(&self, program: &str) -> bool {
        let mut folders = self.env.get("PATH").into_iter().flat_map(|path| path.split(':'));
        folders.any(|folder| Path::new(folder).join(program).is_file())
    }
}

fn holds_sources(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.')
        && !GENERATED.contains(&&*name)
        && !["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|tag| folder.join(tag).exists())
}
