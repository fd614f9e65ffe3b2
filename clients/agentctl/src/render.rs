//! Shows a session's events to a person as a plain stream, or as lines of JSON to a program.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use agentd_protocol::{json::to_value, *};
use serde_json::json;

use crate::{
    phrases::summary,
    show::{
        self, Row, Style,
        calls::{Call, overwritten},
        events, fit, paint, row,
    },
    terminal::{self, one_line},
};

const WIDTH: usize = 160;
/// How often a running command shows its latest line.
const PREVIEW_INTERVAL: Duration = Duration::from_secs(1);

pub struct Renderer {
    out: Box<dyn Write>,
    form: Form,
    /// The style of the streamed text on the unfinished last line.
    open_line: Option<Style>,
    is_in_run: bool,
    /// What has been streamed of the latest turn's reply.
    reply: String,
    /// Those that have no result yet, each with whether its heading has been shown.
    calls: Vec<(Call, bool)>,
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

impl Renderer {
    pub fn json() -> Self {
        Self {
            out: Box::new(io::stdout()),
            form: Form::Json,
            open_line: None,
            is_in_run: false,
            reply: String::new(),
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
            }
            self.message(message)?;
        }
        if let Some(list) = snapshot.history.entries.iter().rev().find_map(|it| it.checklist()) {
            self.rows(&events::checklist(&list))?;
        }
        self.queue(&snapshot.queue)?;
        if let Some(Progress { reply, tools, .. }) = &snapshot.run {
            self.stream(Style::Dim, &reply.thinking)?;
            self.stream(Style::Normal, &reply.text)?;
            for RunningTool { call_id, name, arguments, .. } in tools {
                self.start(call_id, name, arguments)?;
            }
        }
        Ok(())
    }

    /// For a run that ended while the connection was down. In JSON, the snapshot has had its end.
    pub fn missed_end(&mut self, end: &RunEnd) -> io::Result<()> {
        if self.form == Form::Json {
            return Ok(());
        }
        self.end_line()?;
        self.stream(Style::Normal, &end.text)?;
        end.receipt.iter().try_for_each(|receipt| self.receipt(receipt))?;
        self.line(Style::Dim, &summary(end))
    }

    /// A person need not be shown their own prompt again.
    pub fn event(&mut self, event: &SessionEvent, is_own_prompt: bool) -> io::Result<()> {
        if self.form == Form::Json {
            return writeln!(self.out, "{}", terminal::json(event));
        }
        match &event.event {
            Event::TextDelta { text } => self.stream(Style::Normal, text),
            Event::ThinkingDelta { text } => self.stream(Style::Dim, text),
            Event::TurnStart { .. } => {
                self.reply.clear();
                Ok(())
            }
            Event::ToolStart { call_id, name, arguments } => self.start(call_id, name, arguments),
            Event::ToolOutput { call_id, text } => self.preview(call_id, text),
            Event::Entry { .. } if is_own_prompt => Ok(()),
            // A run that moves the session, as one with attempts does, says so in its own words.
            Event::BranchChanged { .. } if self.is_in_run => Ok(()),
            Event::BranchChanged { leaf_id } => self.line(
                Style::Cyan,
                &format!("moved to {}", leaf_id.as_deref().unwrap_or("the start")),
            ),
            Event::Entry { entry } if let Some(list) = entry.checklist() => {
                self.rows(&events::checklist(&list))
            }
            Event::Entry { entry } => {
                entry.message().map_or(Ok(()), |message| self.message(message))
            }
            Event::VerifyStart { .. } => {
                self.last_preview = Instant::now();
                Ok(())
            }
            Event::Queue { prompts } => self.queue(prompts),
            Event::RunStart { .. } => {
                self.is_in_run = true;
                Ok(())
            }
            Event::RunEnd(end) => {
                self.is_in_run = false;
                self.run_end(end, &event.session_id)
            }
            other => self.rows(&events::news(other)),
        }
    }

    /// Whether the latest reply that it has streamed ends with all of this text.
    pub fn has_streamed(&self, text: &str) -> bool {
        self.reply.trim_end().ends_with(text.trim())
    }

    /// Whole lines for a person.
    pub fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.rows(&show::rows(style, text))
    }

    /// Beside JSON they go to standard error.
    pub fn rows(&mut self, rows: &[Row]) -> io::Result<()> {
        for row in rows {
            let painted = paint(row, self.form == Form::Coloured);
            if self.form == Form::Json {
                writeln!(io::stderr(), "{painted}")?;
            } else {
                self.end_line()?;
                self.last_call.clear();
                writeln!(self.out, "{painted}")?;
            }
        }
        Ok(())
    }

    pub fn prompts(&mut self, label: &str, Prompts { prompts }: &Prompts) -> io::Result<()> {
        prompts.iter().try_for_each(|prompt| {
            self.line(
                Style::Yellow,
                &format!("{label}: {}", prompt.command.as_ref().unwrap_or(&prompt.text)),
            )
        })
    }

    pub fn receipt(&mut self, receipt: &Receipt) -> io::Result<()> {
        self.rows(&events::receipt(receipt))
    }

    fn run_end(&mut self, end: &RunEnd, session_id: &str) -> io::Result<()> {
        self.calls.clear();
        if let Some(receipt) = &end.receipt {
            self.receipt(receipt)?;
        }
        if events::was_a_command(end) {
            return Ok(());
        }
        self.line(Style::Dim, &format!("{} · session {session_id}", summary(end)))
    }

    fn message(&mut self, message: &Message) -> io::Result<()> {
        match message {
            Message::User(prompt) => self.rows(&events::prompt(prompt)),
            Message::Assistant(reply) => {
                self.calls = Call::all_of(reply).into_iter().map(|call| (call, false)).collect();
                self.end_line()
            }
            Message::ToolResult(result) => self.result(result),
            Message::BashExecution(run) => self.rows(&events::shell(run)),
            _ => self.end_line(),
        }
    }

    fn start(&mut self, id: &str, name: &str, arguments: &Object) -> io::Result<()> {
        self.calls.retain(|(call, _)| call.id != id);
        let call = Call { id: id.into(), name: name.into(), arguments: arguments.clone() };
        self.calls.push((call, false));
        self.last_preview = Instant::now();
        self.turn_to(id)
    }

    /// Says whose output follows. A call that was refused has had no heading, as it never started.
    fn turn_to(&mut self, id: &str) -> io::Result<()> {
        if self.last_call != id
            && let Some((call, was_shown)) = self.calls.iter_mut().find(|(call, _)| call.id == id)
        {
            let heading = if std::mem::replace(was_shown, true) {
                row(Style::Dim, format!("  {}", one_line(&call.title(), WIDTH)))
            } else {
                call.heading(Style::Cyan)
            };
            self.rows(&[heading])?;
        }
        self.last_call = id.into();
        Ok(())
    }

    fn preview(&mut self, id: &str, text: &str) -> io::Result<()> {
        if self.last_preview.elapsed() < PREVIEW_INTERVAL || text.trim().is_empty() {
            return Ok(());
        }
        self.last_preview = Instant::now();
        self.turn_to(id)?;
        let latest = overwritten(text.trim_end().lines().last().unwrap_or_default());
        self.rows(&[fit(&row(Style::Dim, format!("  ┆ {latest}")), WIDTH)])?;
        self.last_call = id.into();
        Ok(())
    }

    fn result(&mut self, result: &ToolResult) -> io::Result<()> {
        let id = &result.tool_call_id;
        let at = self.calls.iter().take_while(|(call, _)| call.id != *id).count();
        if at == self.calls.len() {
            self.calls.push((Call::of(result), false));
        }
        self.turn_to(id)?;
        let (call, _) = self.calls.remove(at);
        self.rows(&call.brief(result, "", self.form == Form::Coloured))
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
        if style == Style::Normal {
            self.reply.push_str(text);
        }
        self.open_line = (!text.ends_with('\n')).then_some(style);
        self.last_call.clear();
        self.out.write_all(paint(&row(style, text), self.form == Form::Coloured).as_bytes())?;
        self.out.flush()
    }

    fn end_line(&mut self) -> io::Result<()> {
        if self.open_line.take().is_some() { writeln!(self.out) } else { Ok(()) }
    }
}
