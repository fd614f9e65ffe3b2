//! The shell scripts and makefiles that say what a check does, and whether a piece of work has changed them.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use agentd_platform::resolve;

use crate::{
    languages::is_named_as_test,
    scripts::commands,
    work::{Files, Work},
};

const MAKEFILES: [&str; 3] = ["Makefile", "makefile", "GNUmakefile"];
const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];

/// The real paths of those that the line names, and in which the work has changed what it runs.
pub fn altered(line: &str, folder: &Path, work: &Work) -> BTreeSet<PathBuf> {
    let mut folder = folder.to_owned();
    let mut altered = BTreeSet::new();
    for words in commands(line) {
        let mut words = words.into_iter().map(|word| word.trim_matches('"'));
        let Some(program) = words.find(|word| !word.contains('=')) else { continue };
        let operands: Vec<_> = words.filter(|word| !word.starts_with('-')).collect();
        let operand = operands.first().copied().unwrap_or_default();
        let names: &[&str] = match program {
            "cd" => {
                folder.push(operand);
                &[]
            }
            "make" => &MAKEFILES,
            "just" => &JUSTFILES,
            "sh" | "bash" | "source" | "." => &[operand],
            "node" | "python" | "python3" if drives_checks(Path::new(operand)) => &[operand],
            _ if program.contains('/') => &[program],
            _ => &[],
        };
        for file in names.iter().map(|name| resolve(&folder.join(name))) {
            if !work.changes.contains_key(&file) || !Files::Before(work).has(&file) {
                continue;
            }
            let [before, now] =
                [Files::Before(work), Files::Now].map(|it| it.text(&file).unwrap_or_default());
            let has_rules = matches!(program, "make" | "just") && !work.is_lost(&file);
            if !has_rules || recipes(&before, &operands) != recipes(&now, &operands) {
                altered.insert(file);
            }
        }
    }
    altered
}

/// Any other script of an interpreter's may be a test, or the very code that is checked.
fn drives_checks(script: &Path) -> bool {
    let stem = script.file_stem().unwrap_or_default().to_string_lossy();
    let mut words = stem.split(['-', '_', '.']);
    stem == "run_tests"
        || !is_named_as_test(script)
            && words.any(|it| ["check", "checks", "verify", "lint"].contains(&it))
}

/// The commands of the targets, or else of the first, and of all that they depend on. A list of
/// sources may grow, so the prerequisites themselves do not count.
fn recipes<'a>(makefile: &'a str, targets: &[&'a str]) -> BTreeSet<&'a str> {
    let mut rules = Vec::<(&str, &str, Vec<&str>)>::new();
    for line in makefile.lines().filter(|line| !line.trim_start().starts_with('#')) {
        if line.starts_with([' ', '\t']) {
            if let Some((.., recipe)) = rules.last_mut() {
                recipe.push(line.trim());
            }
        } else if let Some((names, needs)) =
            line.split_once(':').filter(|(_, it)| !it.starts_with('='))
        {
            let (needs, command) = needs.split_once(';').unwrap_or((needs, ""));
            rules.push((names, needs, vec![command.trim()]));
        } else if !line.trim().is_empty() {
            rules.push(("", "", Vec::new()));
        }
    }
    let mut pending = targets.to_vec();
    if pending.is_empty() {
        let names = rules.iter().flat_map(|(names, ..)| names.split_whitespace());
        pending.extend(names.filter(|name| !name.starts_with('.')).take(1));
    }
    let mut reached = BTreeSet::new();
    let mut commands = BTreeSet::new();
    while let Some(target) = pending.pop() {
        if !reached.insert(target) {
            continue;
        }
        for (_, needs, recipe) in
            rules.iter().filter(|(names, ..)| names.split_whitespace().any(|it| it == target))
        {
            pending.extend(needs.split_whitespace());
            commands.extend(recipe.iter().filter(|command| !command.is_empty()));
        }
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_commands_that_a_target_comes_to_count() {
        let makefile = "SOURCES := a.c\n.PHONY: test\nall: app\n\techo built\ntest: app lint\n\t./app\napp: a.o\n\tcc a.o\nlint: ; tidy\n";
        assert_eq!(Vec::from_iter(recipes(makefile, &["test"])), ["./app", "cc a.o", "tidy"]);
        assert_eq!(Vec::from_iter(recipes(makefile, &[])), ["cc a.o", "echo built"]);
        let grown = makefile.replace("a.c", "a.c b.c").replace("app: a.o", "app: a.o b.o")
            + "clean:\n\trm app\n";
        assert_eq!(recipes(&grown, &["test"]), recipes(makefile, &["test"]));
    }

    #[test]
    fn a_script_drives_checks_by_a_whole_word_of_its_name() {
        let names = ["scripts/check.js", "lint-all.py", "checkout.js", "check.test.js", "app.py"];
        assert_eq!(
            names.map(|name| drives_checks(Path::new(name))),
            [true, true, false, false, false]
        );
    }
}
