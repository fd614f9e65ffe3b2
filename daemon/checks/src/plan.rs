//! Which checks a piece of work has to pass, each as it stood before that work.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use agentd_platform::resolve;
use agentd_protocol::{CheckKind, text::name_some};

use crate::{
    detect::{Check, Detector},
    languages::{FileKind, Language},
    scripts::{Scripts, commands},
    work::{Files, Work},
};

#[derive(Default)]
pub struct Plan {
    pub checks: Vec<Planned>,
    /// Why the work is not verified even if they all pass.
    pub gaps: Vec<String>,
    /// What they leave out only because the project has no such thing.
    pub remark: Option<String>,
}

#[derive(Clone)]
pub struct Planned {
    /// As it was found.
    pub check: Check,
    /// What to run in its folder.
    pub line: String,
    /// The same with the bodies of the scripts that it calls, so that it needs no `package.json`.
    pub spelt_out: String,
    /// The scripts of its `package.json` that the work has changed. `line` has their earlier bodies.
    pub kept_scripts: BTreeSet<String>,
    /// The parts of it that the work has changed, and that cannot be run as they were.
    pub altered: Vec<String>,
}

impl Plan {
    pub fn configured(line: &str, folder: &Path, work: &Work) -> Self {
        let check = Check {
            kind: CheckKind::Configured,
            language: None,
            folder: folder.into(),
            line: line.into(),
            is_script: true,
        };
        Self { checks: vec![Planned::new(check, work)], ..Self::default() }
    }

    /// Changes that belong to no project get the checks of `cwd`, and so does no work at all.
    pub fn detected(work: &Work, cwd: &Path, env: &BTreeMap<String, String>) -> Self {
        let before = Detector { files: Files::Before(work), root: work.root(), env };
        let now = Detector { files: Files::Now, root: work.root(), env };
        let mut by_place = BTreeMap::<_, Vec<_>>::new();
        for path in work.paths() {
            let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
            by_place.entry((FileKind::of(path), folder)).or_default().push(work.name(path));
        }
        let mut checks = Vec::new();
        let mut uncovered = Vec::new();
        for (&(kind, folder), names) in &by_place {
            let find = |detector: &Detector| {
                let mut found = match kind {
                    FileKind::Of(language) => detector.checks(language, folder),
                    FileKind::Foreign | FileKind::Prose | FileKind::Other => Vec::new(),
                };
                if found.is_empty() {
                    found = detector.nearest(folder);
                }
                // A project that was removed or moved as a whole has nothing left to check.
                found.retain(|check| check.folder.is_dir());
                found.retain(|check| kind != FileKind::Prose || check.kind == CheckKind::Static);
                found
            };
            let mut found = find(&before);
            let earlier = found.len();
            for check in find(&now) {
                if !found[..earlier].iter().any(|old| old.takes_place_of(&check)) {
                    found.push(check);
                }
            }
            // A script that the work has brought along may say anything.
            let covers = |(at, check): (usize, &Check)| {
                check.language.map(FileKind::Of) == Some(kind) && (at < earlier || !check.is_script)
            };
            if matches!(kind, FileKind::Of(_) | FileKind::Foreign)
                && folder.is_dir()
                && !found.iter().enumerate().any(covers)
            {
                uncovered.extend(names.iter().cloned());
            }
            for check in found {
                if !checks.contains(&check) {
                    checks.push(check);
                }
            }
        }
        let is_only_prose =
            !by_place.is_empty() && by_place.keys().all(|it| it.0 == FileKind::Prose);
        if checks.is_empty() && !is_only_prose {
            checks = before.nearest(cwd);
        }
        checks.sort_by_key(|it| (it.folder.clone(), it.language, it.kind != CheckKind::Static));

        let mut plan = Self::default();
        if is_only_prose {
            plan.gaps.push("only documentation changed, so no tests ran".into());
        } else if !checks.is_empty() {
            plan.note_gaps(&checks, &uncovered, &before, work);
        }
        plan.checks = checks.into_iter().map(|check| Planned::new(check, work)).collect();
        plan
    }

    fn note_gaps(
        &mut self,
        checks: &[Check],
        uncovered: &[String],
        before: &Detector,
        work: &Work,
    ) {
        let is_new = |check: &Check| {
            check.is_script && !before.checks(Language::JavaScript, &check.folder).contains(check)
        };
        if checks.iter().all(is_new) {
            self.gaps.push("the only checks are scripts that this run wrote".into());
        } else if !uncovered.is_empty() {
            self.gaps.push(format!("no check covers {}", name_some(uncovered)));
        }
        let tested = |language| {
            checks.iter().any(|it| it.language == Some(language) && it.kind == CheckKind::Tests)
        };
        let scripts = checks.iter().find(|it| it.language == Some(Language::JavaScript));
        if let Some(Check { folder, .. }) = scripts
            && !tested(Language::JavaScript)
            && before.has_tests(Language::JavaScript, folder)
        {
            let manifest = work.name(&folder.join("package.json"));
            self.gaps.push(format!("there are test files, but {manifest} has no `test` script"));
        } else if !Language::ALL.into_iter().any(tested) {
            self.remark = Some("the project has no tests".into());
        }
    }
}

impl Check {
    /// Whether `later` is this check, as the work has left it.
    fn takes_place_of(&self, later: &Self) -> bool {
        let script = |check: &Self| check.line.rsplit(' ').next().map(String::from);
        (&self.folder, self.language, self.kind) == (&later.folder, later.language, later.kind)
            && (!self.is_script && !later.is_script || script(self) == script(later))
    }
}

impl Planned {
    fn new(check: Check, work: &Work) -> Self {
        let manifest = check.folder.join("package.json");
        let scripts_of = |manifest: &Path| {
            let [before, now] = [Files::Before(work), Files::Now].map(|it| it.text(manifest));
            // A package that is new has no earlier scripts to be held to.
            (Scripts::of(before.or(now.clone())), Scripts::of(now))
        };
        let (before, now) = scripts_of(&manifest);
        let is_detected = check.kind != CheckKind::Configured;
        let is_new = is_detected && !check.line.rsplit(' ').next().is_some_and(|it| before.has(it));
        let scripts = if is_new { &now } else { &before };
        let mut spelt_out = scripts.spelt_out(&check.line, is_detected);
        if spelt_out != check.line {
            let programs = programs_of(&check.folder, work);
            spelt_out = format!("export PATH={programs}\"$PATH\" && {spelt_out}");
        }
        let kept_scripts = scripts.changed(&now, &check.line);
        let needs_bodies =
            !kept_scripts.is_empty() || is_detected && scripts.changes_files(&check.line);
        let line = if needs_bodies { spelt_out.clone() } else { check.line.clone() };

        let mut altered = Vec::new();
        for path in work.changes.keys().filter(|path| path.ends_with("package.json")) {
            let (before, now) = scripts_of(path);
            let changed = before.changed(&now, &spelt_out).into_iter();
            let changed = changed.filter(|name| before.has(name));
            altered
                .extend(changed.map(|name| format!("the script `{name}` of {}", work.name(path))));
        }
        if check.is_script && work.is_lost(&manifest) {
            altered.push(work.name(&manifest));
        }
        let is_replaced =
            |file: &PathBuf| work.changes.contains_key(file) && Files::Before(work).has(file);
        let files = script_files(&spelt_out, &check.folder).into_iter().filter(is_replaced);
        altered.extend(files.map(|file| work.name(&file)));
        Self { check, line, spelt_out, kept_scripts, altered }
    }
}

/// What a package manager puts ahead of `PATH`.
fn programs_of(folder: &Path, work: &Work) -> String {
    let levels = folder.ancestors().take_while(|above| above.starts_with(work.root())).count();
    let folder = |level| format!("\"$PWD\"/{}node_modules/.bin:", "../".repeat(level));
    (0..levels.max(1)).map(folder).collect()
}

/// The real paths of the files that say what a line does: its shell scripts and makefiles.
fn script_files(line: &str, folder: &Path) -> BTreeSet<PathBuf> {
    let mut folder = folder.to_owned();
    let mut files = BTreeSet::new();
    for words in commands(line) {
        let mut words = words.into_iter().map(|word| word.trim_matches('"'));
        let Some(program) = words.find(|word| !word.contains('=')) else { continue };
        let operand = words.find(|word| !word.starts_with('-')).unwrap_or_default();
        let drives_checks =
            ["check", "verify", "lint", "run"].iter().any(|it| operand.contains(it));
        let names: &[&str] = match program {
            "cd" => {
                folder.push(operand);
                &[]
            }
            "make" => &["Makefile", "makefile", "GNUmakefile"],
            "just" => &["justfile", "Justfile", ".justfile"],
            "sh" | "bash" | "source" | "." => &[operand],
            // Any other script of theirs may be the very code that is checked.
            "node" | "python" | "python3" if drives_checks => &[operand],
            _ if program.contains('/') => &[program],
            _ => &[],
        };
        files.extend(names.iter().map(|name| resolve(&folder.join(name))));
    }
    files
}
