//! Which checks a piece of work has to pass, and what they leave out.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use agentd_protocol::{CheckKind, text::name_some};

use crate::{
    detect::{Check, Detector},
    languages::{FileKind, Language},
    planned::Planned,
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

struct Planner<'a> {
    work: &'a Work,
    before: Detector<'a>,
    now: Detector<'a>,
    checks: Vec<Check>,
    /// Whether any of them is more than a script that the work has brought along, which may say anything.
    has_own_check: bool,
    /// The names of the changed source files that no such check is for.
    uncovered: Vec<String>,
    /// Those of the manifests of packages with test files and no script that runs them.
    untested: BTreeSet<String>,
    /// Whether the work has left a project that had test files with none.
    has_lost_its_tests: bool,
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
        Self { checks: Planned::all_of(check, work), ..Self::default() }
    }

    /// Changes that belong to no project get the checks of `cwd`, and so does no work at all.
    pub fn detected(work: &Work, cwd: &Path, env: &BTreeMap<String, String>) -> Self {
        let mut by_place = BTreeMap::<_, Vec<_>>::new();
        for path in work.paths() {
            let place = if path.is_dir() {
                (FileKind::Other, &**path)
            } else {
                (FileKind::of(path), path.parent().unwrap_or(path))
            };
            by_place.entry(place).or_default().push(work.name(path));
        }
        let mut planner = Planner {
            work,
            before: Detector { files: Files::Before(work), root: work.root(), env },
            now: Detector { files: Files::Now, root: work.root(), env },
            checks: Vec::new(),
            has_own_check: false,
            uncovered: Vec::new(),
            untested: BTreeSet::new(),
            has_lost_its_tests: false,
        };
        for (&(kind, folder), names) in &by_place {
            planner.add(kind, folder, names);
        }
        let is_only_prose = !work.is_empty() && by_place.keys().all(|it| it.0 == FileKind::Prose);
        if planner.checks.is_empty() && !is_only_prose {
            planner.add(FileKind::Other, cwd, &[]);
        }
        planner.finish(is_only_prose)
    }
}

impl Planner<'_> {
    /// For the changed files of one kind in one folder.
    fn add(&mut self, kind: FileKind, folder: &Path, names: &[String]) {
        let mut own = checks_for(&self.before, kind, folder);
        let mut brought = checks_for(&self.now, kind, folder);
        brought.retain(|check| !own.iter().any(|earlier| earlier.is_earlier_form_of(check)));
        own.extend(brought.extract_if(.., |check| !check.is_script));
        self.has_own_check |= !own.is_empty();

        let is_covered = match kind {
            FileKind::Of(language) => [&self.before, &self.now].iter().any(|detector| {
                detector.checks(language, folder).iter().any(|it| own.contains(it))
            }),
            FileKind::Foreign => false,
            FileKind::Prose | FileKind::Other => true,
        };
        if !is_covered && folder.is_dir() {
            self.uncovered.extend_from_slice(names);
        }
        let scripts = || own.iter().filter(|check| check.language == Some(Language::JavaScript));
        if scripts().next().is_some()
            && scripts().all(|check| check.kind != CheckKind::Tests)
            && let Some(package) = self.before.project(Language::JavaScript, folder)
            && [&self.before, &self.now]
                .iter()
                .any(|it| it.has_tests(Language::JavaScript, package))
            && kind != FileKind::Prose
        {
            self.untested.insert(self.work.name(&package.join("package.json")));
        }
        for check in own.into_iter().chain(brought) {
            if !self.checks.contains(&check) {
                self.has_lost_its_tests |= check.kind == CheckKind::Tests
                    && check.language.is_some_and(|language| {
                        language != Language::Rust
                            && self.before.has_tests(language, &check.folder)
                            && !self.now.has_tests(language, &check.folder)
                    });
                self.checks.push(check);
            }
        }
    }

    fn finish(mut self, is_only_prose: bool) -> Plan {
        let mut plan = Plan::default();
        if is_only_prose {
            plan.gaps.push("only documentation changed, so no tests ran".into());
        } else if self.checks.is_empty() {
            return plan;
        } else if !self.has_own_check {
            plan.gaps.push("the only checks are scripts that this run wrote".into());
        } else if !self.uncovered.is_empty() {
            plan.gaps.push(format!("no check covers {}", name_some(&self.uncovered)));
        }
        for manifest in &self.untested {
            plan.gaps.push(format!("there are test files, but {manifest} had no `test` script"));
        }
        if self.has_lost_its_tests {
            plan.gaps.push("the run has removed every test file".into());
        }
        let runs_tests = |check: &Check| {
            check.kind == CheckKind::Tests
                && (check.language != Some(Language::Go)
                    || self.now.has_tests(Language::Go, &check.folder))
        };
        if !self.checks.iter().any(runs_tests) {
            plan.remark = Some("the project has no tests".into());
        }
        self.checks
            .sort_by_key(|it| (it.folder.clone(), it.language, it.kind != CheckKind::Static));
        plan.checks =
            self.checks.into_iter().flat_map(|it| Planned::all_of(it, self.work)).collect();
        plan
    }
}

/// Source that has no project of its own may still break the project around it.
fn checks_for(detector: &Detector, kind: FileKind, folder: &Path) -> Vec<Check> {
    let mut checks = match kind {
        FileKind::Of(language) => detector.checks(language, folder),
        FileKind::Foreign | FileKind::Prose | FileKind::Other => Vec::new(),
    };
    if checks.is_empty() {
        checks = detector.nearest(folder);
    }
    // A project that was removed or moved as a whole has nothing left to check.
    checks.retain(|check| check.folder.is_dir());
    checks.retain(|check| kind != FileKind::Prose || check.kind == CheckKind::Static);
    checks
}
