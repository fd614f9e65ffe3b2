//! A session's conversation: the rows that are final, and those of the work that is going on.
//!
//! A call is printed together with its result, so calls that run side by side cannot be mixed up.

use std::collections::VecDeque;

use agentd_cli::far_side::aim_hints;
use agentd_protocol::{text::extend_preview, *};

use crate::{
    phrases::summary,
    show::{
        Row, Style,
        calls::{Call, overwritten, under},
        events,
        markdown::Markdown,
        row, rows,
    },
    terminal::{self, one_line},
};

/// How many results can still be opened.
const MAX_KEPT_RESULTS: usize = 200;
const LIVE_OUTPUT_LINES: usize = 5;
const LIVE_PLAN_ITEMS: usize = 7;
const LIVE_QUEUE_ITEMS: usize = 3;
const CHECK_CALL: &str = "verify";

#[derive(Default)]
pub struct Transcript {
    is_coloured: bool,
    /// It follows the count of the lines that a result leaves out.
    hint: String,
    done: Vec<Row>,
    /// Whether the last final row has text, so that a new paragraph needs a gap.
    needs_gap: bool,
    /// The reply that is streaming, and whether that is its thinking.
    stream: Option<(Markdown, bool)>,
    /// The last reply's calls that have no result yet.
    waiting: Vec<Call>,
    pub running: Vec<Running>,
    /// The oldest first.
    pub results: VecDeque<(Call, ToolResult)>,
    queue: Vec<QueuedPrompt>,
    plan: Checklist,
    has_new_plan: bool,
}

/// A call, a check or the user's own commands.
pub struct Running {
    id: String,
    pub heading: Row,
    /// The end of it.
    pub output: String,
}

impl Transcript {
    pub fn new(is_coloured: bool, hint: String) -> Self {
        Self { is_coloured, hint, ..Self::default() }
    }

    /// The rows that have become final since the last call.
    pub fn take(&mut self) -> Vec<Row> {
        std::mem::take(&mut self.done)
    }

    pub fn say(&mut self, style: Style, text: &str) {
        self.add(rows(style, &aim_hints(text)));
    }

    pub fn add(&mut self, rows: Vec<Row>) {
        if let Some(last) = rows.last() {
            self.needs_gap = last.width() > 0;
        }
        self.done.extend(rows);
    }

    /// The same after an empty row.
    pub fn add_apart(&mut self, rows: Vec<Row>) {
        if self.needs_gap && !rows.is_empty() {
            self.done.push(Row::default());
        }
        self.add(rows);
    }

    /// Forgets the session that was open, and shows the last `shown` entries of this one.
    pub fn start_from(&mut self, snapshot: &Snapshot, shown: usize) {
        self.end_stream();
        *self = Self {
            done: self.take(),
            needs_gap: self.needs_gap,
            queue: snapshot.queue.clone(),
            ..Self::new(self.is_coloured, self.hint.clone())
        };
        let History { entries, has_older } = &snapshot.history;
        let first = entries.len().saturating_sub(shown);
        if shown > 0 && (*has_older || first > 0) {
            self.say(Style::Dim, "(earlier entries are not shown)");
        }
        for entry in &entries[first..] {
            if let Some(Message::Assistant(reply)) = entry.message() {
                self.write(&reply.content.text(), false);
            }
            self.entry(entry);
            self.add(entry.receipt().as_ref().map(events::receipt).unwrap_or_default());
        }
        self.plan = entries.iter().rev().find_map(|entry| entry.checklist()).unwrap_or_default();
        self.has_new_plan = false;
        if snapshot.interrupted {
            let note = "interrupted: the daemon died during this run; /continue or a new prompt goes on from here";
            self.add_apart(rows(Style::Yellow, note));
        }
        if let Some(Progress { reply, tools, .. }) = &snapshot.run {
            self.write(&reply.thinking, true);
            self.write(&reply.text, false);
            for RunningTool { call_id, name, arguments, output } in tools {
                self.start(call_id, name, arguments);
                self.output(call_id, output);
            }
        }
        if let Some(RunningShell { commands, output }) = &snapshot.shell {
            self.shell(commands);
            self.output(SHELL_CALL, output);
        }
    }

    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::TextDelta { text } => self.write(text, false),
            Event::ThinkingDelta { text } => self.write(text, true),
            Event::Entry { entry } => self.entry(entry),
            Event::ToolStart { call_id, name, arguments } => self.start(call_id, name, arguments),
            Event::ToolOutput { call_id, text } => self.output(call_id, text),
            Event::Shell { commands } => self.shell(commands),
            Event::VerifyStart { command } => {
                self.run(CHECK_CALL, row(Style::Cyan, format!("● checking: {command}")))
            }
            Event::VerifyEnd(_) => {
                self.running.retain(|running| running.id != CHECK_CALL);
                self.add_apart(events::news(event));
            }
            Event::Queue { prompts } => self.queue.clone_from(prompts),
            Event::BranchChanged { .. } => {
                self.plan = Checklist::default();
                self.say(Style::Cyan, "the conversation goes on from another point");
            }
            Event::RunEnd(end) => self.run_end(end),
            Event::Status { status: Status::Idle } => {
                self.running.retain(|running| running.id == SHELL_CALL)
            }
            other => self.add(events::news(other)),
        }
    }

    /// What is not final yet.
    pub fn live(&self) -> Vec<Row> {
        let mut rows = self.stream.as_ref().map(|(text, _)| text.pending()).unwrap_or_default();
        for Running { heading, output, .. } in &self.running {
            rows.extend([Row::default(), heading.clone()]);
            let skipped = output.lines().count().saturating_sub(LIVE_OUTPUT_LINES);
            let lines = output.lines().skip(skipped);
            rows.extend(lines.map(|line| under(&row(Style::Dim, overwritten(line)))));
        }
        rows
    }

    /// The plan while it has work left, and the prompts that wait.
    pub fn agenda(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        let items = &self.plan.items;
        if let Some(next) = items.iter().position(|item| item.status != ItemStatus::Completed) {
            rows.push(row(Style::Dim, format!("  Plan, {} done", progress(&self.plan))));
            let first = next.saturating_sub(1).min(items.len().saturating_sub(LIVE_PLAN_ITEMS));
            rows.extend(
                events::checklist(&self.plan).into_iter().skip(first).take(LIVE_PLAN_ITEMS),
            );
        }
        let is_shown = |prompt: &&QueuedPrompt| prompt.sender.as_ref().is_none_or(|it| !it.hidden);
        let queue: Vec<_> = self.queue.iter().filter(is_shown).collect();
        if !queue.is_empty() {
            rows.push(row(
                Style::Dim,
                format!("  {} queued · /dequeue takes them back", queue.len()),
            ));
        }
        for QueuedPrompt { delivery, text, command, .. } in queue.iter().take(LIVE_QUEUE_ITEMS) {
            let when = if *delivery == Delivery::Steer { "next" } else { "then" };
            rows.push(row(
                Style::Dim,
                format!("  {when}: {}", one_line(command.as_ref().unwrap_or(text), 200)),
            ));
        }
        rows
    }

    fn entry(&mut self, entry: &Entry) {
        if let Some(plan) = entry.checklist() {
            self.plan = plan;
            self.has_new_plan = true;
        }
        match entry.message() {
            Some(Message::User(prompt)) => self.add_apart(events::prompt(prompt)),
            Some(Message::Assistant(reply)) => {
                self.end_stream();
                self.waiting = Call::all_of(reply);
            }
            Some(Message::ToolResult(result)) => self.result(result),
            Some(Message::BashExecution(run)) => self.add_apart(events::shell(run)),
            _ => {}
        }
    }

    fn result(&mut self, result: &ToolResult) {
        self.running.retain(|running| running.id != result.tool_call_id);
        let at = self.waiting.iter().position(|call| call.id == result.tool_call_id);
        let call = at.map_or_else(|| Call::of(result), |at| self.waiting.remove(at));
        // The plan is in view already.
        if call.name == "plan" && !result.is_error {
            return;
        }
        let mut rows = vec![call.heading(if result.is_error { Style::Red } else { Style::Green })];
        rows.extend(call.brief(result, &self.hint, self.is_coloured));
        self.add_apart(rows);
        if self.results.len() == MAX_KEPT_RESULTS {
            self.results.pop_front();
        }
        self.results.push_back((call, result.clone()));
    }

    fn run_end(&mut self, end: &RunEnd) {
        self.end_stream();
        self.running.retain(|running| running.id == SHELL_CALL);
        let is_finished = self.plan.items.iter().all(|item| item.status == ItemStatus::Completed);
        if std::mem::take(&mut self.has_new_plan) && is_finished {
            self.add_apart(events::checklist(&self.plan));
        }
        let mut all = Vec::new();
        if let Some(error) = end.error.as_ref().filter(|_| end.outcome != Outcome::Aborted) {
            all.extend(rows(Style::Red, error));
        }
        all.extend(end.receipt.iter().flat_map(events::receipt));
        if !events::was_a_command(end) {
            all.push(row(Style::Dim, summary(end)));
        }
        if !end.attempts.is_empty() {
            all.push(row(Style::Cyan, "/attempts shows them side by side"));
        }
        self.add_apart(all);
    }

    /// A hook may have changed the arguments.
    fn start(&mut self, id: &str, name: &str, arguments: &Object) {
        let call = Call { id: id.into(), name: name.into(), arguments: arguments.clone() };
        self.run(id, call.heading(Style::Cyan));
        self.waiting.retain(|known| known.id != id);
        self.waiting.push(call);
    }

    fn shell(&mut self, commands: &[String]) {
        if commands.is_empty() {
            self.running.retain(|running| running.id != SHELL_CALL);
        } else {
            self.run(SHELL_CALL, events::shell_heading(&commands.join(" & ")));
        }
    }

    fn run(&mut self, id: &str, heading: Row) {
        match self.running.iter_mut().find(|running| running.id == id) {
            Some(running) => running.heading = heading,
            None => self.running.push(Running { id: id.into(), heading, output: String::new() }),
        }
    }

    fn output(&mut self, id: &str, text: &str) {
        if let Some(running) = self.running.iter_mut().find(|running| running.id == id) {
            extend_preview(&mut running.output, text);
        }
    }

    fn write(&mut self, text: &str, is_thinking: bool) {
        if text.is_empty() {
            return;
        }
        let columns = terminal::size().0.saturating_sub(1);
        if self.stream.as_ref().is_none_or(|(_, was_thinking)| *was_thinking != is_thinking) {
            self.end_stream();
            if self.needs_gap {
                self.add(vec![Row::default()]);
            }
            self.stream =
                Some((Markdown::new(self.is_coloured, is_thinking, columns), is_thinking));
        }
        if let Some((markdown, _)) = &mut self.stream {
            markdown.columns = columns;
            let rows = markdown.push(text);
            self.add(rows);
        }
    }

    fn end_stream(&mut self) {
        if let Some((markdown, _)) = self.stream.take() {
            self.add(markdown.finish());
        }
    }
}

/// As in "2 of 5".
pub fn progress(Checklist { items }: &Checklist) -> String {
    let done = items.iter().filter(|item| item.status == ItemStatus::Completed).count();
    format!("{done} of {}", items.len())
}
