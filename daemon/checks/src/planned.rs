//! How to run a check as it was before a piece of work, which may have changed the check's own scripts.

use std::{collections::BTreeSet, path::Path};

use agentd_protocol::CheckKind;

use crate::{
    detect::Check,
    script_files,
    scripts::Scripts,
    work::{Files, Work},
};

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

impl Planned {
    /// The check as it was. If the work has changed its scripts, also as it is, as that is what
    /// everyone runs from now on.
    pub(crate) fn all_of(check: Check, work: &Work) -> Vec<Self> {
        let manifest = check.folder.join("package.json");
        let (before, now) = scripts_of(&manifest, work);
        let script = check.script().unwrap_or_default();
        if check.script().is_some() && !before.has(script) {
            return vec![Self::with_scripts(check, &now, BTreeSet::new(), work)];
        }
        let kept_scripts = before.changed(&now, &check.line);
        let mut earlier = Self::with_scripts(check.clone(), &before, kept_scripts, work);
        earlier.altered = altered(&earlier, work);
        let was_dropped = check.script().is_some() && !now.has(script) && now.is_readable();
        if earlier.line == check.line || earlier.kept_scripts.is_empty() || was_dropped {
            return vec![earlier];
        }
        vec![earlier, Self::with_scripts(check, &now, BTreeSet::new(), work)]
    }

    fn with_scripts(
        check: Check,
        scripts: &Scripts,
        kept_scripts: BTreeSet<String>,
        work: &Work,
    ) -> Self {
        let is_detected = check.kind != CheckKind::Configured;
        let mut spelt_out = scripts.spelt_out(&check.line, is_detected);
        if spelt_out != check.line {
            let programs = programs_of(&check.folder, work);
            spelt_out = format!("export PATH={programs}\"$PATH\" && {spelt_out}");
        }
        let needs_bodies =
            !kept_scripts.is_empty() || is_detected && scripts.changes_files(&check.line);
        let line = if needs_bodies { spelt_out.clone() } else { check.line.clone() };
        Self { check, line, spelt_out, kept_scripts, altered: Vec::new() }
    }
}

/// Before the work, and now. A package that is new has no earlier ones to be held to.
fn scripts_of(manifest: &Path, work: &Work) -> (Scripts, Scripts) {
    let [before, now] = [Files::Before(work), Files::Now].map(|files| files.text(manifest));
    (Scripts::of(before.or(now.clone())), Scripts::of(now))
}

fn altered(Planned { check, spelt_out, .. }: &Planned, work: &Work) -> Vec<String> {
    let mut altered = Vec::new();
    for manifest in work.changes.keys().filter(|path| path.ends_with("package.json")) {
        let (before, now) = scripts_of(manifest, work);
        for name in before.changed(&now, spelt_out).iter().filter(|name| before.has(name)) {
            altered.push(format!("the script `{name}` of {}", work.name(manifest)));
        }
    }
    let manifest = check.folder.join("package.json");
    if check.is_script && work.is_lost(&manifest) {
        altered.push(work.name(&manifest));
    }
    let files = script_files::altered(spelt_out, &check.folder, work);
    altered.extend(files.iter().map(|file| work.name(file)));
    altered
}

/// What a package manager puts ahead of `PATH`.
fn programs_of(folder: &Path, work: &Work) -> String {
    let levels = folder.ancestors().take_while(|above| above.starts_with(work.root())).count();
    let folder = |level| format!("\"$PWD\"/{}node_modules/.bin:", "../".repeat(level));
    (0..levels.max(1)).map(folder).collect()
}
