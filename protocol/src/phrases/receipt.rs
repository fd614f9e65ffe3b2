//! A run's receipt in a few lines.

use crate::{
    BeforeRun, ChangeKind, ChangedFile, ChangedTest, CheckResult, CheckRun, Level, RanCommand,
    Receipt,
    text::{clip, one_name},
};

/// How many items a line names, and how much of each.
const IN_A_LINE: usize = 8;
const ITEM_BYTES: usize = 120;

pub struct ReceiptLine {
    pub text: String,
    /// It is a reason not to take the work on trust.
    pub needs_look: bool,
}

/// A line for each kind of fact.
pub fn receipt(receipt: &Receipt) -> Vec<ReceiptLine> {
    let Receipt { files, file_count, unproven, commands, command_count, checks, .. } = receipt;
    let mut lines = Vec::new();
    let mut add = |text, needs_look| lines.push(ReceiptLine { text, needs_look });
    let has_changes = *file_count > 0 || !unproven.is_empty();
    if !has_changes && *command_count == 0 && checks.is_empty() {
        add("no files changed, no commands run, no check".into(), false);
        return lines;
    }
    add(format!("files changed: {}", in_a_line(files.iter().map(file), *file_count)), false);
    if !unproven.is_empty() {
        let files = in_a_line(unproven.iter().map(file), unproven.len());
        add(format!("changed, perhaps by someone else: {files}"), true);
    }
    let latest = commands.iter().skip(commands.len().saturating_sub(IN_A_LINE));
    add(format!("commands run: {}", in_a_line(latest.map(command), *command_count)), false);
    let has_run_none = checks.iter().all(|run| run.result == CheckResult::NotRun);
    for run in checks {
        let needs_look = run.result != CheckResult::Passed || !run.changed.is_empty();
        add(
            format!("{}: {}", if has_run_none { "no check ran" } else { "check" }, check(run)),
            needs_look,
        );
    }
    if let Some(why) = &receipt.unchecked {
        let lead = if checks.is_empty() { "no check ran" } else { "not covered" };
        add(format!("{lead}: {}", one_name(why)), has_changes);
    }
    if !receipt.changed_tests.is_empty() {
        let tests = receipt.changed_tests.iter().map(changed_test);
        let tests = in_a_line(tests, receipt.changed_tests.len());
        add(format!("existing tests changed: {tests}"), true);
    }
    lines
}

/// For a frontend that only has notices.
pub fn receipt_notice(of_run: &Receipt) -> (Level, String) {
    let lines = receipt(of_run);
    let level = if lines.iter().any(|line| line.needs_look) { Level::Warning } else { Level::Info };
    (level, lines.into_iter().map(|line| line.text).collect::<Vec<_>>().join("\n"))
}

fn file(ChangedFile { path, change }: &ChangedFile) -> String {
    match change {
        ChangeKind::Added => format!("{path} (new)"),
        ChangeKind::Modified => path.clone(),
        ChangeKind::Deleted => format!("{path} (deleted)"),
    }
}

fn command(RanCommand { command, failed }: &RanCommand) -> String {
    format!("`{}`{}", clip(command, ITEM_BYTES / 2), if *failed { " (failed)" } else { "" })
}

/// The command and what came of it, without its output.
fn check(run: &CheckRun) -> String {
    let result = match (run.result, run.before) {
        (CheckResult::Passed, _) if run.reused => "had already passed on these files".into(),
        (CheckResult::Passed, _) => "passed".into(),
        (CheckResult::Failed, None) => "failed".into(),
        (CheckResult::Failed, Some(BeforeRun::Passed)) => {
            "failed, and passes without this run's changes".into()
        }
        (CheckResult::Failed, Some(BeforeRun::FailedAlike)) => {
            "failed, and already does so without this run's changes".into()
        }
        (CheckResult::Failed, Some(BeforeRun::FailedOtherwise)) => {
            "failed, and fails in another way on a copy without this run's changes".into()
        }
        (CheckResult::NotRun, _) => {
            format!("did not run: {}", one_name(run.detail.as_deref().unwrap_or_default()))
        }
    };
    let mut line = format!("`{}` {result}", one_name(&clip(&run.command, 2 * ITEM_BYTES)));
    if run.earlier_scripts {
        line.push_str(
            "; these are the scripts from before the run, and /verify accepts the new ones",
        );
    }
    if !run.changed.is_empty() {
        let files = in_a_line(run.changed.iter().cloned(), run.changed.len());
        line.push_str(&format!("; changed while it ran: {files}"));
    }
    line
}

pub fn changed_test(ChangedTest { path, name, change }: &ChangedTest) -> String {
    let name = name.as_ref().map(|name| format!(": {name}")).unwrap_or_default();
    let how = if *change == ChangeKind::Deleted { " (removed)" } else { "" };
    format!("{path}{name}{how}")
}

/// The first of `count` items.
fn in_a_line(items: impl Iterator<Item = String>, count: usize) -> String {
    let named: Vec<_> =
        items.take(IN_A_LINE).map(|item| one_name(&clip(&item, ITEM_BYTES))).collect();
    match count.saturating_sub(named.len()) {
        0 if named.is_empty() => "none".into(),
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
