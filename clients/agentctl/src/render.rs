//! Shows a session's events to a person, or as lines of JSON to a program.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use agentd_protocol::{
    json::to_value,
    phrases::{self, ReceiptLine},
    *,
};
use serde_json::json;

use crate::{
    markdown::Markdown,
    phrases::{compaction_line, summary},
    terminal::{self, one_line, visible},
};

const WIDTH: usize = 160;
/// How many lines of a tool's result are shown.
const RESULT_LINES: usize = 6;
const DIFF_LINES: usize = 60;
/// How often a running command shows its latest line.
const PREVIEW_INTERVAL: Duration = Duration::from_secs(1);

pub struct Renderer {
    out: Box<dyn Write>,
    form: Form,
    /// The style of the streamed text on the unfinished last line.
    open_line: Option<Style>,
    /// For `chat`, which takes whole lines and has a status line of its own.
    is_rich: bool,
    is_in_run: bool,
    markdown: Option<Markdown>,
    /// The heading of each call that has no result yet, by its id.
    calls: Vec<(String, String)>,
    /// The call whose heading or output is the last thing shown.
    last_call: String,
    last_preview: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Json,
    Plain,
    Coloured,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Normal = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

impl Renderer {
    pub fn json() -> Self {
        Self {
            out: Box::new(io::stdout()),
            form: Form::Json,
            open_line: None,
            is_rich: false,
            is_in_run: false,
            markdown: None,
            calls: Vec::new(),
            last_call: String::new(),
            last_preview: Instant::now(),
        }
    }

    pub fn text(out: impl Write + IsTerminal + 'static) -> Self {
        let form = if out.is_terminal() && terminal::wants_colour() {
            Form::Coloured
        } else {
            Form::Plain
        };
        Self { out: Box::new(out), form, ..Self::json() }
    }

    pub fn rich(out: impl Write + 'static) -> Self {
        Self { out: Box::new(out), is_rich: true, ..Self::text(io::stdout()) }
    }

    pub fn snapshot(&mut self, snapshot: &Snapshot) -> io::Result<()> {
        if self.form == Form::Json {
            let mut event = json!({ "type": "snapshot" });
            agentd_protocol::json::merge(&mut event, to_value(snapshot));
            let line = json!({ "sessionId": snapshot.session.session_id, "seq": snapshot.seq, "event": event });
            return writeln!(self.out, "{}", terminal::json(&line));
        }
        self.end_line()?;
        if snapshot.history.has_older && !snapshot.history.entries.is_empty() {
            self.line(Style::Dim, "(earlier entries are not shown)")?;
        }
        for entry in &snapshot.history.entries {
            if let Some(receipt) = entry.receipt() {
                self.receipt(&receipt)?;
            }
            let Some(message) = entry.message() else { continue };
            if let Message::Assistant(reply) = message {
                self.stream(Style::Normal, &reply.content.text())?;
                if !reply.failed() {
                    for call in reply.content.tool_calls() {
                        self.call(&call.id, &call.name, &call.arguments)?;
                    }
                }
            }
            self.message(message)?;
        }
        if let Some(list) = snapshot.history.entries.iter().rev().find_map(|it| it.checklist()) {
            self.checklist(&list)?;
        }
        self.queue(&snapshot.queue)?;
        if let Some(Progress { reply, .. }) = &snapshot.run {
            self.stream(Style::Dim, &reply.thinking)?;
            self.stream(Style::Normal, &reply.text)?;
        }
        Ok(())
    }

    /// A person need not be shown their own prompt again.
    pub fn event(&mut self, event: &SessionEvent, is_own_prompt: bool) -> io::Result<()> {
        if self.form == Form::Json {
            return writeln!(self.out, "{}", terminal::json(event));
        }
        match &event.event {
            Event::TextDelta { text } => self.stream(Style::Normal, text),
            Event::ThinkingDelta { text } => self.stream(Style::Dim, text),
            Event::ToolStart { call_id, name, arguments } => self.call(call_id, name, arguments),
            Event::ToolOutput { .. } if self.is_rich => Ok(()),
            Event::ToolOutput { call_id, text } => self.preview(call_id, text),
            Event::Entry { .. } if is_own_prompt => Ok(()),
            Event::CompactionStart { .. } => self.line(Style::Dim, "compacting…"),
            Event::CompactionEnd { outcome: Some(outcome), .. } => {
                self.line(Style::Cyan, &compaction_line(outcome))
            }
            Event::CompactionEnd { error, .. } => self.line(
                Style::Red,
                &format!("not compacted: {}", error.as_deref().unwrap_or_default()),
            ),
            // A run that moves the session, as one with attempts does, says so in its own words.
            Event::BranchChanged { .. } if self.is_in_run && !self.is_rich => Ok(()),
            Event::BranchChanged { .. } if self.is_rich => {
                self.line(Style::Cyan, "the conversation goes on from another point")
            }
            Event::BranchChanged { leaf_id } => self.line(
                Style::Cyan,
                &format!("moved to {}", leaf_id.as_deref().unwrap_or("the start")),
            ),
            Event::Entry { entry } if let Some(list) = entry.checklist() => self.checklist(&list),
            Event::Entry { entry } => {
                entry.message().map_or(Ok(()), |message| self.message(message))
            }
            Event::Retry(Retry { attempt, max_attempts, delay_ms, error }) => {
                let wait = *delay_ms as f64 / 1000.0;
                self.line(
                    Style::Yellow,
                    &format!("{error}\nretrying {attempt}/{max_attempts} in {wait} s"),
                )
            }
            Event::VerifyStart { .. } => {
                self.last_preview = Instant::now();
                Ok(())
            }
            Event::VerifyEnd(verification) => self.verification(verification),
            Event::Fallback { from, to, error } => {
                self.line(Style::Yellow, &format!("{error}\n{to} takes over from {from}"))
            }
            Event::Queue { prompts } => self.queue(prompts),
            Event::Notice { level: Level::Info, message } => self.line(Style::Cyan, message),
            Event::Notice { level: Level::Warning, message } => self.line(Style::Yellow, message),
            Event::Notice { level: Level::Error, message } => self.line(Style::Red, message),
            Event::RunStart { .. } => {
                self.is_in_run = true;
                Ok(())
            }
            Event::RunEnd(end) => {
                self.is_in_run = false;
                self.run_end(end, &event.session_id)
            }
            Event::TurnStart { .. }
            | Event::ToolCallDelta { .. }
            | Event::ToolEnd { .. }
            | Event::TurnEnd { .. }
            | Event::DialogOpen { .. }
            | Event::DialogClose { .. }
            | Event::Status { .. }
            | Event::Shell { .. }
            | Event::Badge(_)
            | Event::ExtensionsChanged
            | Event::Quit
            | Event::Deleted
            | Event::Other(_) => Ok(()),
        }
    }

    /// Whole lines for a person. Beside JSON they go to standard error.
    pub fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        if self.form == Form::Json {
            return writeln!(io::stderr(), "{}", visible(text));
        }
        // Markdown comes out in whole rows, and must not forget that it is in a block of code.
        if !self.is_rich {
            self.end_line()?;
        }
        self.write(style, text)?;
        writeln!(self.out)
    }

    pub fn prompts(&mut self, label: &str, Prompts { prompts }: &Prompts) -> io::Result<()> {
        prompts.iter().try_for_each(|prompt| {
            self.line(
                Style::Yellow,
                &format!("{label}: {}", prompt.command.as_ref().unwrap_or(&prompt.text)),
            )
        })
    }

    fn verification(&mut self, verification: &Verification) -> io::Result<()> {
        // What did not run is in the receipt.
        for check in verification.checks.iter().filter(|it| it.result != CheckResult::NotRun) {
            let command = one_line(&check.command, WIDTH);
            if check.result == CheckResult::Passed {
                self.line(Style::Green, &format!("✓ {command}"))?;
            } else {
                self.line(Style::Red, &format!("✗ {command}"))?;
                self.failure(check.detail.as_deref().unwrap_or_default())?;
            }
        }
        Ok(())
    }

    /// A runner's last lines are often only counts, so those that name a failure come first.
    fn failure(&mut self, output: &str) -> io::Result<()> {
        let names_failure =
            |line: &&str| ["FAIL", "not ok", "✖", "error"].iter().any(|it| line.contains(it));
        let ahead = output.lines().take(output.lines().count().saturating_sub(RESULT_LINES));
        for line in ahead.filter(names_failure).take(RESULT_LINES) {
            self.line(Style::Red, &format!("  │ {}", shortened(line)))?;
        }
        self.tail(Style::Red, output, RESULT_LINES)
    }

    fn run_end(&mut self, end: &RunEnd, session_id: &str) -> io::Result<()> {
        if let Some(receipt) = &end.receipt {
            self.receipt(receipt)?;
        }
        // A command has said all that there is to say.
        if end.turns == 0 && end.outcome == Outcome::Done && end.usage.total() == 0 {
            Ok(())
        } else if self.is_rich {
            self.line(Style::Dim, &format!("{}\n", summary(end)))
        } else {
            self.line(Style::Dim, &format!("{} · session {session_id}", summary(end)))
        }
    }

    pub fn receipt(&mut self, receipt: &Receipt) -> io::Result<()> {
        for ReceiptLine { text, needs_look } in phrases::receipt(receipt) {
            self.line(if needs_look { Style::Yellow } else { Style::Dim }, &text)?;
        }
        Ok(())
    }

    fn checklist(&mut self, list: &Checklist) -> io::Result<()> {
        for line in phrases::checklist(list) {
            self.line(Style::Cyan, &format!("  {}", one_line(&line, WIDTH)))?;
        }
        Ok(())
    }

    fn message(&mut self, message: &Message) -> io::Result<()> {
        match message {
            Message::User(UserMessage { content, command, .. }) => {
                let text = command.as_deref().map_or_else(|| content.text(), Into::into);
                self.line(Style::Bold, &format!("> {}", one_line(&text, 4 * WIDTH)))
            }
            Message::ToolResult(result) => self.result(result),
            Message::BashExecution(run) => {
                self.line(Style::Bold, &format!("! {}", one_line(&run.command, WIDTH)))?;
                let mut lines = run.output.lines().map(|line| format!("  │ {}", overwritten(line)));
                lines.try_for_each(|line| self.line(Style::Normal, &line))?;
                match run.exit_code {
                    Some(0) => Ok(()),
                    Some(code) => self.line(Style::Red, &format!("  exit status {code}")),
                    None => self.line(Style::Red, "  stopped"),
                }
            }
            _ => self.end_line(),
        }
    }

    fn call(&mut self, id: &str, name: &str, arguments: &Object) -> io::Result<()> {
        if self.calls.iter().any(|(shown, _)| shown == id) {
            return Ok(());
        }
        self.end_line()?;
        let about = match subject_of(arguments) {
            Some(subject) => subject.into(),
            // The list follows, as its entry.
            None if name == "plan" => String::new(),
            None => json!(arguments).to_string(),
        };
        let heading = format!("{name} {}", one_line(&about, WIDTH));
        (self.last_call, self.last_preview) = (id.into(), Instant::now());
        self.line(Style::Cyan, &format!("● {heading}"))?;
        self.calls.push((id.into(), heading));
        Ok(())
    }

    /// Where calls run side by side, says whose output follows.
    fn turn_to(&mut self, id: &str) -> io::Result<()> {
        let heading = self.calls.iter().find(|(call, _)| call == id && *call != self.last_call);
        let heading = heading.map(|(_, heading)| format!("  {heading}"));
        self.last_call = id.into();
        heading.map_or(Ok(()), |heading| self.line(Style::Dim, &heading))
    }

    fn preview(&mut self, id: &str, text: &str) -> io::Result<()> {
        if self.last_preview.elapsed() < PREVIEW_INTERVAL || text.trim().is_empty() {
            return Ok(());
        }
        self.last_preview = Instant::now();
        self.turn_to(id)?;
        self.line(
            Style::Dim,
            &format!("  ┆ {}", shortened(text.trim_end().lines().last().unwrap_or_default())),
        )
    }

    fn result(&mut self, result: &ToolResult) -> io::Result<()> {
        self.turn_to(&result.tool_call_id)?;
        self.calls.retain(|(id, _)| *id != result.tool_call_id);
        let text = result.content.text();
        match (
            result.is_error,
            result.details.as_ref().and_then(|details| details["diff"].as_str()),
        ) {
            (true, _) => self.tail(Style::Red, &text, RESULT_LINES),
            (_, Some(diff)) => self.diff(diff),
            _ if result.tool_name == "read" => {
                self.line(Style::Dim, &format!("  │ {} line(s)", text.lines().count()))
            }
            _ => self.tail(Style::Dim, &text, RESULT_LINES),
        }
    }

    fn diff(&mut self, diff: &str) -> io::Result<()> {
        for line in diff.lines().take(DIFF_LINES) {
            let style = [('+', Style::Green), ('-', Style::Red)]
                .into_iter()
                .find(|(sign, _)| line.starts_with(*sign));
            self.line(
                style.map_or(Style::Dim, |(_, style)| style),
                &format!("  │ {}", shortened(line)),
            )?;
        }
        let count = |sign| diff.lines().filter(|line| line.starts_with(sign)).count();
        match diff.lines().count().saturating_sub(DIFF_LINES) {
            0 => Ok(()),
            more => self.line(
                Style::Dim,
                &format!("  │ … {more} more line(s); +{} -{} in all", count('+'), count('-')),
            ),
        }
    }

    fn tail(&mut self, style: Style, text: &str, lines: usize) -> io::Result<()> {
        let earlier = text.lines().count().saturating_sub(lines);
        if earlier > 0 {
            self.line(style, &format!("  │ … {earlier} earlier line(s)"))?;
        }
        text.lines()
            .skip(earlier)
            .try_for_each(|line| self.line(style, &format!("  │ {}", shortened(line))))
    }

    fn queue(&mut self, prompts: &[QueuedPrompt]) -> io::Result<()> {
        let Some(last) = prompts.last() else { return Ok(()) };
        self.line(
            Style::Dim,
            &format!(
                "{} queued, last: {}",
                prompts.len(),
                one_line(last.command.as_ref().unwrap_or(&last.text), WIDTH)
            ),
        )
    }

    fn stream(&mut self, style: Style, text: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        if self.open_line != Some(style) {
            self.end_line()?;
        }
        if self.is_rich {
            let new = || Markdown::new(self.form == Form::Coloured, style == Style::Dim);
            self.open_line = Some(style);
            return self.out.write_all(self.markdown.get_or_insert_with(new).push(text).as_bytes());
        }
        self.open_line = (!text.ends_with('\n')).then_some(style);
        self.write(style, text)?;
        self.out.flush()
    }

    fn end_line(&mut self) -> io::Result<()> {
        match (self.open_line.take(), self.markdown.take()) {
            (_, Some(markdown)) => self.out.write_all(markdown.finish().as_bytes()),
            (Some(_), None) => writeln!(self.out),
            (None, None) => Ok(()),
        }
    }

    fn write(&mut self, style: Style, text: &str) -> io::Result<()> {
        let text = visible(text);
        let styled = self.form == Form::Coloured && style != Style::Normal;
        let text = if styled { format!("\x1b[{}m{text}\x1b[0m", style as u8) } else { text };
        self.out.write_all(text.as_bytes())
    }
}

/// A line of output as a terminal would have left it after a progress bar.
fn overwritten(line: &str) -> &str {
    line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default()
}

/// The same, and no wider than fits.
fn shortened(line: &str) -> String {
    let line = overwritten(line);
    line.char_indices().nth(WIDTH).map_or(line.into(), |(end, _)| format!("{}…", &line[..end]))
}
