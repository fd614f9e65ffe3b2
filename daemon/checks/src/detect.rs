//! Works out the checks of one language's project from the files in it.

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Path, PathBuf},
};

use agentd_protocol::CheckKind::{self, Static, Tests};
use agentd_tools::package;

use crate::{
    languages::{FileKind, Language, is_named_as_test},
    scripts::Scripts,
    work::{Files, GENERATED},
};

const PYTHON_MANIFESTS: [&str; 9] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "pytest.ini",
    "requirements.txt",
    "requirements-dev.txt",
    "ruff.toml",
    ".ruff.toml",
];
/// How many names are looked at in the search for a test file.
const MAX_SEARCHED: usize = 20_000;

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

pub struct Detector<'a> {
    pub files: Files<'a>,
    pub root: &'a Path,
    /// That of commands.
    pub env: &'a BTreeMap<String, String>,
}

impl Detector<'_> {
    /// Those of the nearest project of the language, at or above the folder.
    pub fn checks(&self, language: Language, folder: &Path) -> Vec<Check> {
        let check = |kind, folder: &Path, line: String| Check {
            kind,
            language: Some(language),
            folder: folder.into(),
            line,
            is_script: false,
        };
        let Some(project) = self.upwards(folder).find(|it| self.is_project(language, it)) else {
            return Vec::new();
        };
        match language {
            Language::JavaScript => {
                let mut checks = Vec::new();
                checks.extend(self.script(Static, project, &["typecheck", "type-check"]));
                if checks.is_empty()
                    && let Some(line) = self.compiler(project)
                {
                    checks.push(check(Static, project, line));
                }
                checks.extend(self.script(Static, project, &["lint"]));
                checks.extend(self.script(Tests, project, &["test"]));
                checks
            }
            // A change to one crate can break the others.
            Language::Rust => {
                let (folder, all) = match self.workspace_of(project) {
                    Some(workspace) => (workspace, " --workspace"),
                    None => (project, ""),
                };
                let targets =
                    if self.has_nightly_benches(folder) { "--tests" } else { "--all-targets" };
                vec![
                    check(Static, folder, format!("cargo check{all} {targets}")),
                    check(Tests, folder, format!("cargo test{all} --no-fail-fast")),
                ]
            }
            Language::Go => vec![
                check(Static, project, "go vet ./...".into()),
                check(Tests, project, "go test ./...".into()),
            ],
            Language::Python => {
                let mut checks = vec![check(Static, project, self.python_linter(project))];
                if self.has_tests(language, project) {
                    checks.push(check(Tests, project, self.python_runner(project)));
                }
                checks
            }
        }
    }

    /// Those of every language that has a project in the nearest folder that has any.
    pub fn nearest(&self, folder: &Path) -> Vec<Check> {
        for above in self.upwards(folder) {
            let languages = Language::ALL.into_iter().filter(|it| self.is_project(*it, above));
            let checks: Vec<_> = languages.flat_map(|it| self.checks(it, above)).collect();
            if !checks.is_empty() {
                return checks;
            }
        }
        Vec::new()
    }

    /// A folder that is too large to search is taken to have some.
    pub fn has_tests(&self, language: Language, folder: &Path) -> bool {
        let is_test = |file: &Path| {
            let is_in_test_folder = language == Language::JavaScript
                && file
                    .parent()
                    .is_some_and(|it| it.ends_with("test") || it.ends_with("__tests__"));
            FileKind::of(file) == FileKind::Of(language)
                && (is_named_as_test(file) || is_in_test_folder)
                && self.files.has(file)
        };
        if self.files.replaced().iter().any(|file| file.starts_with(folder) && is_test(file)) {
            return true;
        }
        let mut pending = VecDeque::from([folder.to_owned()]);
        let mut seen = 0;
        while let Some(folder) = pending.pop_front() {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let path = entry.path();
                let name = entry.file_name();
                let name = name.to_string_lossy();
                seen += 1;
                if seen > MAX_SEARCHED || is_test(&path) {
                    return true;
                }
                let is_source = !name.starts_with('.') && !GENERATED.contains(&&*name);
                if is_source
                    && entry.file_type().is_ok_and(|it| it.is_dir())
                    && !["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|tag| path.join(tag).exists())
                {
                    pending.push_back(path);
                }
            }
        }
        false
    }

    fn upwards<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        folder.ancestors().take_while(|above| above.starts_with(self.root))
    }

    fn is_project(&self, language: Language, folder: &Path) -> bool {
        let manifests: &[&str] = match language {
            Language::JavaScript => &["package.json"],
            Language::Rust => &["Cargo.toml"],
            Language::Go => &["go.mod"],
            Language::Python => &PYTHON_MANIFESTS,
        };
        manifests.iter().any(|name| self.files.has(&folder.join(name)))
    }

    fn text(&self, folder: &Path, name: &str) -> String {
        self.files.text(&folder.join(name)).unwrap_or_default()
    }

    /// From the nearest package that has one of the names.
    fn script(&self, kind: CheckKind, start: &Path, names: &[&str]) -> Option<Check> {
        self.upwards(start).find_map(|folder| {
            let scripts = Scripts::of(self.files.text(&folder.join("package.json")));
            let name = names.iter().find(|name| scripts.has(name))?;
            let manager = package::manager(&Vec::from_iter(self.upwards(folder)));
            // Test runners watch for changes unless they take themselves to be in CI.
            let variable = if kind == Tests { "CI=true " } else { "" };
            Some(Check {
                kind,
                language: Some(Language::JavaScript),
                folder: folder.into(),
                line: format!("{variable}{manager} run {name}"),
                is_script: true,
            })
        })
    }

    /// Most test runners strip types without checking them.
    fn compiler(&self, folder: &Path) -> Option<String> {
        let settings = self.files.text(&folder.join("tsconfig.json"))?;
        // Such a file has no sources of its own, and would pass whatever they hold.
        if settings.contains("\"references\"") {
            return None;
        }
        Some(format!("{} --noEmit", self.installed(folder, &["node_modules/.bin/tsc"])?))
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

    fn workspace_of<'a>(&'a self, package: &'a Path) -> Option<&'a Path> {
        let is_workspace = |folder: &&Path| self.text(folder, "Cargo.toml").contains("[workspace");
        let workspace = self.upwards(package).find(is_workspace)?;
        let manifest = self.text(workspace, "Cargo.toml");
        let section = manifest.split("[workspace]").nth(1).unwrap_or_default();
        let list = section.split("\nexclude").nth(1).and_then(|rest| rest.split(']').next());
        let mut excluded = list.unwrap_or_default().split(['"', '\'']).skip(1).step_by(2);
        let is_excluded = excluded.any(|folder| package.starts_with(workspace.join(folder)));
        (!is_excluded).then_some(workspace)
    }

    /// No stable compiler takes them, so they would fail every check.
    fn has_nightly_benches(&self, folder: &Path) -> bool {
        let mut benches = folder.join("benches").read_dir().into_iter().flatten().flatten();
        benches.any(|it| {
            self.files.text(&it.path()).is_some_and(|it| it.contains("#![feature(test)]"))
        })
    }

    fn python(&self, folder: &Path) -> String {
        self.installed(folder, &[".venv/bin/python", "venv/bin/python"]).unwrap_or("python3".into())
    }

    fn python_linter(&self, folder: &Path) -> String {
        let is_configured = self.upwards(folder).any(|above| {
            ["ruff.toml", ".ruff.toml"].iter().any(|name| self.files.has(&above.join(name)))
                || self.text(above, "pyproject.toml").contains("[tool.ruff")
        });
        let installed = self.installed(folder, &[".venv/bin/ruff", "venv/bin/ruff"]);
        let Some(ruff) = installed.or(self.is_on_path("ruff").then(|| "ruff".into())) else {
            let cache = "PYTHONPYCACHEPREFIX=${TMPDIR:-/tmp}/agentd-pycache";
            return format!(
                "{cache} {} -m compileall -q -x '/(\\.|venv/|node_modules/)' .",
                self.python(folder)
            );
        };
        // A project that has chosen no rules is held only to those that find real errors.
        let rules = if is_configured { "" } else { " --select E9,F63,F7,F82" };
        format!("{ruff} check --no-fix --no-fix-only{rules} .")
    }

    fn python_runner(&self, folder: &Path) -> String {
        const PYTEST: &str = "pytest -q --tb=short";
        let has = |name| self.files.has(&folder.join(name));
        let python = self.python(folder);
        let has_environment = python != "python3";
        let names_pytest = has("pytest.ini")
            || has("conftest.py")
            || has("tests/conftest.py")
            || PYTHON_MANIFESTS.iter().any(|name| self.text(folder, name).contains("pytest"));
        if !names_pytest && has("manage.py") {
            format!("{python} manage.py test")
        } else if self.installed(folder, &[".venv/bin/pytest", "venv/bin/pytest"]).is_some() {
            format!("{python} -m {PYTEST}")
        } else if names_pytest && has("uv.lock") && self.is_on_path("uv") {
            format!("uv run --frozen {PYTEST}")
        } else if names_pytest && has("poetry.lock") && self.is_on_path("poetry") {
            format!("poetry run {PYTEST}")
        } else if !has_environment && self.is_on_path("pytest") {
            // Unlike `python -m`, the program does not look for modules in its folder.
            format!("PYTHONPATH=.${{PYTHONPATH:+:$PYTHONPATH}} {PYTEST}")
        } else if names_pytest {
            format!("{python} -m {PYTEST}")
        } else if folder.join("tests").is_dir() && !has("tests/__init__.py") {
            format!("{python} -m unittest discover -s tests")
        } else {
            format!("{python} -m unittest")
        }
    }
}
