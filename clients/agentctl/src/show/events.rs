//! What a session says beside its replies and its calls.

use agentd_cli::far_side::aim_hints;
use agentd_protocol::{
    phrases::{self, ReceiptLine},
    text::counted,
    *,
};

use super::{
    calls::{BRIEF_LINES, overwritten, tail, under},
    rows::{Row, Style, row, rows},
};
use crate::{phrases::compaction_line, terminal::one_line};

const LINE_CHARS: usize = 160;
/// How much of a prompt is repeated.
const PROMPT_LINES: usize = 12;
const PROMPT_LINE_CHARS: usize = 1000;

/// Empty for the events whose showing depends on what came before.
pub fn news(event: &Event) -> Vec<Row> {
    match event {
        Event::CompactionStart { .. } => rows(Style::Dim, "compacting…"),
        Event::CompactionEnd { outcome: Some(outcome), .. } => {
            rows(Style::Cyan, &compaction_line(outcome))
        }
        Event::CompactionEnd { error, .. } => {
            rows(Style::Red, &format!("not compacted: {}", error.as_deref().unwrap_or_default()))
        }
        Event::Retry(Retry { attempt, max_attempts, delay_ms, error }) => {
            let wait = *delay_ms as f64 / 1000.0;
            rows(Style::Yellow, &format!("{error}\nretrying {attempt}/{max_attempts} in {wait} s"))
        }
        Event::VerifyEnd(checks) => verification(checks),
        Event::Fallback { from, to, error } => {
            rows(Style::Yellow, &format!("{error}\n{to} takes over from {from}"))
        }
        Event::Notice { level: Level::Info, message } => rows(Style::Cyan, &aim_hints(message)),
        Event::Notice { level: Level::Warning, message } => {
            rows(Style::Yellow, &aim_hints(message))
        }
        Event::Notice { level: Level::Error, message } => rows(Style::Red, &aim_hints(message)),
        Event::RunStart { .. }
        | Event::RunEnd(_)
        | Event::TurnStart { .. }
        | Event::TurnEnd { .. }
        | Event::TextDelta { .. }
        | Event::ThinkingDelta { .. }
        | Event::ToolCallDelta { .. }
        | Event::Entry { .. }
        | Event::ToolStart { .. }
        | Event::ToolOutput { .. }
        | Event::ToolEnd { .. }
        | Event::VerifyStart { .. }
        | Event::BranchChanged { .. }
        | Event::Queue { .. }
        | Event::DialogOpen { .. }
        | Event::DialogClose { .. }
        | Event::Status { .. }
        | Event::Shell { .. }
        | Event::Badge(_)
        | Event::ExtensionsChanged
        | Event::Quit
        | Event::Deleted
        | Event::Other(_) => Vec::new(),
    }
}

/// Whether the run was only a command, which has said all that there is to say.
pub fn was_a_command(end: &RunEnd) -> bool {
    end.turns == 0 && end.outcome == Outcome::Done && end.usage.total() == 0
}

pub fn receipt(receipt: &Receipt) -> Vec<Row> {
    let line = |ReceiptLine { text, needs_look }| {
        row(if needs_look { Style::Yellow } else { Style::Dim }, text)
    };
    phrases::receipt(receipt).into_iter().map(line).collect()
}

/// A row for each item.
pub fn checklist(list: &Checklist) -> Vec<Row> {
    let line = |(item, line): (&ChecklistItem, String)| {
        let style = match item.status {
            ItemStatus::Pending => Style::Normal,
            ItemStatus::InProgress => Style::Chosen,
            ItemStatus::Completed => Style::Dim,
        };
        row(style, format!("  {}", one_line(&line, LINE_CHARS)))
    };
    list.items.iter().zip(phrases::checklist(list)).map(line).collect()
}

pub fn prompt(UserMessage { content, command, .. }: &UserMessage) -> Vec<Row> {
    let mut rows = typed(&command.as_deref().map_or_else(|| content.text(), Into::into));
    if let count @ 1.. = content.images().count() {
        rows.push(row(Style::Dim, format!("  with {}", counted(count, "image"))));
    }
    rows
}

/// What the user has sent, or the start of it.
pub fn typed(text: &str) -> Vec<Row> {
    let mut lines = text.trim().lines();
    let mut rows = Vec::new();
    for line in lines.by_ref().take(PROMPT_LINES) {
        let lead = if rows.is_empty() { '>' } else { ' ' };
        let shown = match line.char_indices().nth(PROMPT_LINE_CHARS) {
            Some((end, _)) => format!("{lead} {}…", &line[..end]),
            None => format!("{lead} {line}"),
        };
        rows.push(row(Style::Bold, shown));
    }
    if let count @ 1.. = lines.count() {
        rows.push(row(Style::Dim, format!("  … {}", counted(count, "more line"))));
    }
    rows
}

pub fn shell_heading(command: &str) -> Row {
    row(Style::Bold, format!("! {}", one_line(command, LINE_CHARS)))
}

/// A command of the user's, with all of its output.
pub fn shell(run: &BashExecution) -> Vec<Row> {
    let mut rows = vec![shell_heading(&run.command)];
    for line in run.output.lines() {
        rows.push(row(Style::Normal, format!("  │ {}", overwritten(line))));
    }
    match run.exit_code {
        Some(0) => {}
        Some(code) => rows.push(row(Style::Red, format!("  exit status {code}"))),
        None => rows.push(row(Style::Red, "  stopped")),
    }
    rows
}

/// With all that it is about, as nobody should approve what they have not seen.
pub fn question(question: &Question) -> Vec<Row> {
    let mut all = rows(Style::Yellow, &format!("? {}", question.title));
    let message = question.message.as_deref().unwrap_or_default();
    let is_diff = message.lines().nth(1).is_some_and(|line| line.starts_with(['@', '+', '-']))
        && message.starts_with('/');
    for line in question.message.iter().flat_map(|message| message.split('\n')) {
        let style = match line.chars().next() {
            Some('+') if is_diff => Style::Green,
            Some('-') if is_diff => Style::Red,
            _ => Style::Normal,
        };
        all.push(row(style, format!("    {line}")));
    }
    all
}

/// What did not run is in the receipt.
fn verification(verification: &Verification) -> Vec<Row> {
    let mut rows = Vec::new();
    for check in &verification.checks {
        let command = one_line(&check.command, LINE_CHARS);
        match check.result {
            CheckResult::Passed => rows.push(row(Style::Green, format!("✓ {command}"))),
            CheckResult::Failed => {
                rows.push(row(Style::Red, format!("✗ {command}")));
                rows.extend(failure(check.detail.as_deref().unwrap_or_default()).iter().map(under));
            }
            CheckResult::NotRun => {}
        }
    }
    rows
}

/// A runner's last lines are often only counts, so those that name a failure come first.
fn failure(output: &str) -> Vec<Row> {
    let names_failure =
        |line: &&str| ["FAIL", "not ok", "✖", "error"].iter().any(|it| line.contains(it));
    let ahead = output.lines().take(output.lines().count().saturating_sub(BRIEF_LINES));
    let named = ahead.filter(names_failure).take(BRIEF_LINES);
    let mut rows: Vec<_> = named.map(|line| row(Style::Red, overwritten(line))).collect();
    rows.extend(tail(Style::Red, output, 0, ""));
    rows
}
