//! Shows a session's events to a person, or as lines of JSON to a program.

use std::io::{self, IsTerminal, Write};

use agentd_protocol::{json::to_value, *};
use serde_json::json;

use crate::terminal::{self, one_line, visible};

const WIDTH: usize = 160;
/// How many lines of a tool's result are shown.
const RESULT_LINES: usize = 6;

pub struct Renderer {
    out: Box<dyn Write>,
    form: Form,
    /// The style of the streamed text on the unfinished last line.
    open_line: Option<Style>,
    /// A prompt of our own, which need not be shown again when it is stored.
    pub own_prompt: Option<String>,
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
    Yellow = 33,
    Cyan = 36,
}

impl Renderer {
    pub fn json() -> Self {
        Self { out: Box::new(io::stdout()), form: Form::Json, open_line: None, own_prompt: None }
    }

    pub fn text(out: impl Write + IsTerminal + 'static) -> Self {
        let is_set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let coloured = out.is_terminal()
            && is_set("NO_COLOR").is_none()
            && is_set("TERM") != Some("dumb".into());
        Self {
            out: Box::new(out),
            form: if coloured { Form::Coloured } else { Form::Plain },
            ..Self::json()
        }
    }

    pub fn snapshot(&mut self, snapshot: &Snapshot) -> io::Result<()> {
        if self.form == Form::Json {
            let mut event = json!({ "type": "snapshot" });
            agentd_protocol::json::merge(&mut event, to_value(snapshot));
            let line = json!({ "sessionId": snapshot.session.session_id, "seq": snapshot.seq, "event": event });
            return writeln!(self.out, "{}", terminal::json(&line));
        }
        if snapshot.history.has_older {
            self.line(Style::Dim, "(earlier entries are not shown)")?;
        }
        for message in snapshot.history.entries.iter().filter_map(|entry| entry.message()) {
            if let Message::Assistant(reply) = message {
                self.stream(Style::Normal, &reply.content.text())?;
                reply
                    .content
                    .tool_calls()
                    .try_for_each(|call| self.call(&call.name, &call.arguments))?;
            }
            self.message(message)?;
        }
        self.queue(&snapshot.queue)?;
        if let Some(Progress { reply, .. }) = &snapshot.run {
            self.stream(Style::Dim, &reply.thinking)?;
            self.stream(Style::Normal, &reply.text)?;
        }
        Ok(())
    }

    pub fn event(&mut self, event: &SessionEvent) -> io::Result<()> {
        if self.form == Form::Json {
            return writeln!(self.out, "{}", terminal::json(event));
        }
        match &event.event {
            Event::TextDelta { text } => self.stream(Style::Normal, text),
            Event::ThinkingDelta { text } => self.stream(Style::Dim, text),
            Event::ToolStart { name, arguments, .. } => self.call(name, arguments),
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
            Event::Queue { prompts } => self.queue(prompts),
            Event::Notice { level: Level::Info, message } => self.line(Style::Cyan, message),
            Event::Notice { level: Level::Warning, message } => self.line(Style::Yellow, message),
            Event::Notice { level: Level::Error, message } => self.line(Style::Red, message),
            Event::RunEnd(end) => self.line(Style::Dim, &summary(end)),
            Event::RunStart { .. }
            | Event::TurnStart { .. }
            | Event::ToolCallDelta { .. }
            | Event::ToolOutput { .. }
            | Event::ToolEnd { .. }
            | Event::TurnEnd { .. }
            | Event::DialogOpen { .. }
            | Event::DialogClose { .. }
            | Event::Status { .. }
            | Event::Other(_) => Ok(()),
        }
    }

    /// Whole lines for a person. Beside JSON they go to standard error.
    pub fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        if self.form == Form::Json {
            return writeln!(io::stderr(), "{}", visible(text));
        }
        self.end_line()?;
        self.write(style, text)?;
        writeln!(self.out)
    }

    fn message(&mut self, message: &Message) -> io::Result<()> {
        match message {
            Message::User(UserMessage { content, .. }) => {
                if self.own_prompt.take_if(|own| *own == content.text()).is_some() {
                    return Ok(());
                }
                self.line(Style::Bold, &format!("> {}", one_line(&content.text(), 4 * WIDTH)))
            }
            Message::ToolResult(result) => self.result(result),
            _ => self.end_line(),
        }
    }

    fn call(&mut self, name: &str, arguments: &Object) -> io::Result<()> {
        let main = ["command", "path"].iter().find_map(|key| arguments.get(*key)?.as_str());
        let about = main.map_or_else(|| json!(arguments).to_string(), Into::into);
        self.line(Style::Cyan, &format!("● {name} {}", one_line(&about, WIDTH)))
    }

    fn result(&mut self, result: &ToolResult) -> io::Result<()> {
        let text = result.content.text();
        let count = text.lines().count();
        let style = if result.is_error { Style::Red } else { Style::Dim };
        if result.tool_name == "read" && !result.is_error {
            return self.line(style, &format!("  │ {count} line(s)"));
        }
        if count > RESULT_LINES {
            self.line(style, &format!("  │ … {} earlier line(s)", count - RESULT_LINES))?;
        }
        let mut last = text.lines().skip(count.saturating_sub(RESULT_LINES));
        last.try_for_each(|line| {
            self.line(style, &format!("  │ {}", line.chars().take(WIDTH).collect::<String>()))
        })
    }

    fn queue(&mut self, prompts: &[QueuedPrompt]) -> io::Result<()> {
        let Some(last) = prompts.last() else { return Ok(()) };
        self.line(
            Style::Dim,
            &format!("{} queued, last: {}", prompts.len(), one_line(&last.text, WIDTH)),
        )
    }

    fn stream(&mut self, style: Style, text: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        if self.open_line != Some(style) {
            self.end_line()?;
        }
        self.open_line = (!text.ends_with('\n')).then_some(style);
        self.write(style, text)?;
        self.out.flush()
    }

    fn end_line(&mut self) -> io::Result<()> {
        self.open_line.take().map_or(Ok(()), |_| writeln!(self.out))
    }

    fn write(&mut self, style: Style, text: &str) -> io::Result<()> {
        let text = visible(text);
        let styled = self.form == Form::Coloured && style != Style::Normal;
        let text = if styled { format!("\x1b[{}m{text}\x1b[0m", style as u8) } else { text };
        self.out.write_all(text.as_bytes())
    }
}

/// A protocol enum's name on the wire.
pub fn word(value: &impl serde::Serialize) -> String {
    to_value(value).as_str().unwrap_or_default().into()
}

fn summary(RunEnd { outcome, turns, usage, denied, .. }: &RunEnd) -> String {
    let mut parts = vec![word(outcome), format!("{turns} turn(s)")];
    if usage.total() > 0 {
        let cached = usage.cache_read as f64 * 100.0 / usage.prompt().max(1) as f64;
        parts.push(format!(
            "{} tokens in ({cached:.0}% cached), {} out",
            usage.prompt(),
            usage.output
        ));
        parts.push(if usage.cost.unknown {
            "cost unknown".into()
        } else {
            format!("${:.4}", usage.cost.total)
        });
    }
    if !denied.is_empty() {
        parts.push(format!("{} call(s) denied", denied.len()));
    }
    parts.join(" · ")
}
