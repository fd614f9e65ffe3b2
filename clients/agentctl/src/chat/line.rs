//! The line that is being typed, with the conversation above it and the status below.
//!
//! The editor blocks, so it has a thread. So has printing, which waits for the editor to make room.

use std::{
    borrow::Cow,
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, mpsc as sync},
    time::Instant,
};

use anyhow::Result;
use parking_lot::{Condvar, Mutex};
use rustix::termios::{self, OptionalActions, Termios};
use rustyline::{
    Cmd, ColorMode, CompletionType, ConditionalEventHandler, Config, Context, Editor, EventContext,
    EventHandler, ExternalPrinter, KeyCode, KeyEvent, Modifiers, Movement,
    completion::Completer,
    error::ReadlineError,
    highlight::Highlighter,
    hint::{Hint, Hinter},
    history::FileHistory,
    validate::{ValidationContext, ValidationResult, Validator},
};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::mpsc,
};

use crate::{
    render::Style,
    terminal::{self, visible},
};

const PROMPT: &str = "> ";
const ENTER: KeyEvent = KeyEvent(KeyCode::Enter, Modifiers::NONE);
const ESCAPE: KeyEvent = KeyEvent(KeyCode::Esc, Modifiers::NONE);
/// A backslash and Enter as typed. The mark of no width tells it from one that was pasted.
const CONTINUED: &str = "\\\u{2060}\n";
const FOOTER_ROWS: usize = 3;
/// How long the rest of a key's sequence may take, before it counts as Escape alone.
const ESCAPE_MS: u16 = 150;
const MAX_HISTORY: usize = 1000;
/// With this many keys and lines unread, the editor waits for the chat.
const MAX_UNREAD: usize = 16;
/// The room for a message that is not followed by another until it has had its effect.
const IN_TURN: usize = 1;
/// Up a row and down again. The editor redraws itself only after it has printed something.
const REDRAW: &str = "\x1bM\n";

pub struct Line {
    shared: Arc<Shared>,
    reads: sync::SyncSender<Read>,
    typed: mpsc::Receiver<Typed>,
    is_asked: bool,
    terminate: Signal,
    original: Termios,
    /// What the next line starts with.
    pub draft: String,
}

pub enum Typed {
    /// With the time of its first character.
    Line(String, Instant),
    /// Ctrl-C or Escape, while there is work to stop. The line stays as it is.
    Stop,
    /// A signal, or bytes that are not text, ended the line.
    Cleared,
    Ended,
    /// Tab after this text. It is answered with where the word starts and what replaces it, or not at all.
    Tab(String, sync::SyncSender<(usize, String)>),
}

/// Whole lines that are written to it appear above the editor.
pub struct Above(Arc<Shared>);

struct Read {
    draft: String,
    is_remembered: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    unprinted: Vec<u8>,
    footer: Vec<String>,
    has_new_footer: bool,
    is_editing: bool,
    is_busy: bool,
    begun: Option<Instant>,
}

#[derive(Clone)]
struct Helper(Arc<Shared>, mpsc::Sender<Typed>);

struct Room(String);

impl Line {
    pub fn new(history: Option<PathBuf>) -> Result<Self> {
        let config =
            Config::builder().completion_type(CompletionType::List).color_mode(ColorMode::Forced);
        let config = config
            .keyseq_timeout(Some(ESCAPE_MS))
            .history_ignore_space(true)
            .max_history_size(MAX_HISTORY)?;
        let mut editor = Editor::<Helper, FileHistory>::with_config(config.build())?;
        let shared = Arc::<Shared>::default();
        let (sender, typed) = mpsc::channel(MAX_UNREAD);
        let (reads, asked) = sync::sync_channel(IN_TURN);
        let helper = Helper(shared.clone(), sender);
        editor.set_helper(Some(helper.clone()));
        editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        for key in [KeyEvent::ctrl('C'), KeyEvent::ctrl('J'), ENTER, ESCAPE] {
            editor.bind_sequence(key, EventHandler::Conditional(Box::new(helper.clone())));
        }
        // A history that cannot be read or written is no reason not to work.
        if let Some(file) = &history {
            let _ = editor.load_history(file);
        }
        let printer = editor.create_external_printer().ok();
        let printing = shared.clone();
        std::thread::spawn(move || printing.print_for_ever(printer));
        std::thread::spawn(move || {
            for read in asked {
                helper.read(&mut editor, read, history.as_ref());
            }
        });
        Ok(Self {
            shared,
            reads,
            typed,
            is_asked: false,
            terminate: signal(SignalKind::terminate())?,
            original: termios::tcgetattr(io::stdin())?,
            draft: String::new(),
        })
    }

    pub fn above(&self) -> Above {
        Above(self.shared.clone())
    }

    pub fn show_status(&self, footer: Vec<String>, is_busy: bool) {
        let mut state = self.shared.state.lock();
        state.has_new_footer |= state.footer != footer;
        (state.footer, state.is_busy) = (footer, is_busy);
        self.shared.changed.notify_one();
    }

    /// From the end of a line until this is called again, the terminal is the caller's to write on.
    pub async fn next(&mut self, is_remembered: bool) -> Typed {
        if !std::mem::replace(&mut self.is_asked, true) {
            let _ = self
                .reads
                .send(Read { draft: visible(&std::mem::take(&mut self.draft)), is_remembered });
        }
        let typed = tokio::select! {
            typed = self.typed.recv() => typed,
            _ = self.terminate.recv() => None,
        };
        let Some(typed) = typed else {
            self.typed.close();
            return Typed::Ended;
        };
        self.is_asked = matches!(typed, Typed::Stop | Typed::Tab(..));
        typed
    }
}

/// The editor cannot be interrupted, so if it is in mid-line the terminal is put back for it.
impl Drop for Line {
    fn drop(&mut self) {
        let (mut state, mut out) = (self.shared.state.lock(), io::stdout());
        if std::mem::take(&mut state.is_editing) {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.original);
            let _ = out.write_all(b"\x1b[?2004l\n\x1b[J");
        }
        let _ = out.write_all(&std::mem::take(&mut state.unprinted)).and_then(|()| out.flush());
    }
}

impl Write for Above {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.state.lock().unprinted.extend(bytes);
        self.0.changed.notify_one();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Shared {
    /// With no `printer` the terminal is a dumb one, where there is no editor to go round.
    fn print_for_ever(&self, mut printer: Option<impl ExternalPrinter>) {
        loop {
            let mut state = self.state.lock();
            let whole = |state: &State| {
                state.unprinted.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1)
            };
            self.changed.wait_while(&mut state, |state| match printer {
                Some(_) => !state.is_editing || whole(state) == 0 && !state.has_new_footer,
                None => whole(state) == 0,
            });
            let end = whole(&state);
            let text =
                String::from_utf8_lossy(state.unprinted.drain(..end).as_slice()).into_owned();
            state.has_new_footer = false;
            drop(state);
            match &mut printer {
                Some(printer) => {
                    drop(printer.print(if text.is_empty() { REDRAW.into() } else { text }))
                }
                None => drop(io::stdout().write_all(text.as_bytes())),
            }
        }
    }
}

impl Helper {
    fn read(
        &self,
        editor: &mut Editor<Self, FileHistory>,
        Read { draft, is_remembered }: Read,
        history: Option<&PathBuf>,
    ) {
        let line = editor
            .readline_with_initial(PROMPT, (&draft, ""))
            .map(|line| line.replace(CONTINUED, "\n"));
        self.0.state.lock().is_editing = false;
        if let Some(line) = line.as_ref().ok().filter(|line| is_remembered && line.len() > 1) {
            let _ = editor.add_history_entry(line);
            if let Some(file) = history {
                let _ = editor.append_history(file);
            }
        }
        let typed = match line {
            Ok(line) => {
                Typed::Line(line, self.0.state.lock().begun.take().unwrap_or_else(Instant::now))
            }
            Err(ReadlineError::Interrupted) => Typed::Cleared,
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                Typed::Cleared
            }
            Err(_) => Typed::Ended,
        };
        let _ = self.1.blocking_send(typed);
    }
}

impl rustyline::Helper for Helper {}

impl Completer for Helper {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let (reply, replied) = sync::sync_channel(IN_TURN);
        let _ = self.1.blocking_send(Typed::Tab(line[..at].into(), reply));
        Ok(replied.recv().map(|(start, word)| (start, vec![word])).unwrap_or_default())
    }
}

/// The editor does not ask for a hint again after it has printed, but it does have it highlighted.
/// So the hint only reserves the footer's rows, and highlighting fills them.
impl Hinter for Helper {
    type Hint = Room;

    /// It is first asked for once the editor has the terminal.
    fn hint(&self, line: &str, _: usize, _: &Context) -> Option<Room> {
        let mut state = self.0.state.lock();
        state.is_editing = true;
        state.begun = (!line.is_empty()).then(|| state.begun.unwrap_or_else(Instant::now));
        self.0.changed.notify_one();
        Some(Room("\n ".repeat(FOOTER_ROWS)))
    }
}

impl Hint for Room {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Highlighter for Helper {
    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        painted(Style::Bold, prompt).into()
    }

    fn highlight_hint<'h>(&self, room: &'h str) -> Cow<'h, str> {
        let state = self.0.state.lock();
        let row =
            |at| format!("\n{}", terminal::fitted(state.footer.get(at).map_or("", String::as_str)));
        painted(Style::Dim, &(0..room.matches('\n').count()).map(row).collect::<String>()).into()
    }
}

impl Validator for Helper {
    fn validate(&self, line: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        if line.input().ends_with('\\') {
            return Ok(ValidationResult::Incomplete);
        }
        self.0.state.lock().is_editing = false;
        Ok(ValidationResult::Valid(None))
    }
}

impl ConditionalEventHandler for Helper {
    fn handle(
        &self,
        event: &rustyline::Event,
        _: rustyline::RepeatCount,
        _: bool,
        context: &EventContext,
    ) -> Option<Cmd> {
        let (key, line) = (*event.get(0)?, context.line());
        if key != ESCAPE && key != KeyEvent::ctrl('C') {
            // The shell needs its backslash.
            let goes_on =
                line.ends_with('\\') && context.pos() == line.len() && !line.starts_with('!');
            return goes_on.then(|| Cmd::Insert(1, CONTINUED[1..].into()));
        }
        Some(match line {
            _ if self.0.state.lock().is_busy => {
                self.1.blocking_send(Typed::Stop).map_or(Cmd::Interrupt, |()| Cmd::Noop)
            }
            "" => Cmd::AcceptLine,
            _ if key == ESCAPE => Cmd::Noop,
            _ => Cmd::Kill(Movement::WholeBuffer),
        })
    }
}

fn painted(style: Style, text: &str) -> String {
    if terminal::wants_colour() {
        format!("\x1b[{}m{text}\x1b[0m", style as u8)
    } else {
        text.into()
    }
}
