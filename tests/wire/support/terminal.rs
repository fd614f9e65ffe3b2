//! `agentctl chat` on a pseudo-terminal, with an emulator that says what a person would see.

use std::{fs::File, io::Write, process::Command};

use super::*;

/// As terminals send them when asked to tell keys apart. A bare escape byte would join the next key.
pub const ESC: &str = "\x1b[27u";
pub const SHIFT_ENTER: &str = "\x1b[13;2u";
pub const UP: &str = "\x1b[A";
pub const DOWN: &str = "\x1b[B";
pub const RIGHT: &str = "\x1b[C";
pub const LEFT: &str = "\x1b[D";
pub const SHIFT_TAB: &str = "\x1b[Z";

pub struct Terminal {
    pub process: Process,
    pub keyboard: File,
    emulator: vt100::Parser,
    /// How much of the output the emulator has had.
    fed: usize,
}

impl Terminal {
    pub fn chat(world: &World, arguments: &[&str]) -> Self {
        let mut command = world.agentctl(arguments);
        command.env("NO_COLOR", "1");
        Self::of(command, 100, 30)
    }

    /// Returns once the chat takes keys.
    pub fn of(command: Command, columns: u16, rows: u16) -> Self {
        let (process, keyboard) = on_terminal_of(command, columns, rows);
        process.wait_for("\x1b[?2004h");
        let emulator =
            vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 10_000);
        Self { process, keyboard, emulator, fed: 0 }
    }

    pub fn keys(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn enter(&mut self, line: &str) -> &mut Self {
        self.keys(&format!("{line}\r"))
    }

    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.keys(&format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Waits for the end of the prompt's run, and returns all text.
    #[track_caller]
    pub fn ask(&mut self, prompt: &str) -> String {
        let ends = |text: &str| text.matches(" turn").count();
        let before = ends(&self.text());
        self.enter(prompt).until(&format!("the run of {prompt:?} ends"), |text| ends(text) > before)
    }

    /// Waits until the scrollback or the screen has this, and returns all of their text.
    #[track_caller]
    pub fn shows(&mut self, part: &str) -> String {
        self.until(&format!("the terminal shows {part:?}"), |text| text.contains(part))
    }

    #[track_caller]
    pub fn hides(&mut self, part: &str) -> String {
        self.until(&format!("the terminal no longer shows {part:?}"), |text| !text.contains(part))
    }

    /// Waits until the cursor's row reads so.
    #[track_caller]
    pub fn edits(&mut self, row: &str) -> &mut Self {
        eventually(&format!("the cursor is on {row:?}"), || {
            self.catch_up();
            let screen = self.emulator.screen();
            let at = screen.cursor_position().0.into();
            screen.rows(0, screen.size().1.get()).nth(at).is_some_and(|text| text.trim_end() == row)
        });
        self
    }

    /// That of the first cell of a text on the screen.
    pub fn colour_of(&self, part: &str) -> vt100::Color {
        let screen = self.emulator.screen();
        let mut rows = (0..).zip(screen.rows(0, screen.size().1.get()));
        let place = |(at, row): (u16, String)| Some((at, row[..row.find(part)?].chars().count()));
        let (row, column) = rows.find_map(place).unwrap();
        screen.cell(row, column as u16).unwrap().fgcolor()
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.catch_up();
        self.emulator.set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        set_size(&self.keyboard, columns, rows);
        self.process.signal(Signal::WINCH);
    }

    /// Returns all that was sent to the terminal.
    #[track_caller]
    pub fn leave(&mut self) -> String {
        self.keys("\x04");
        assert_eq!(self.process.exit_code(), Some(0));
        self.process.printed()
    }

    /// A line that the terminal has broken at its edge is one line.
    pub fn text(&mut self) -> String {
        self.catch_up();
        let screen = self.emulator.screen_mut();
        let mut text = String::new();
        for back in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(back);
            text.extend(screen.rows(0, screen.size().1.get()).next());
            text.push_str(if screen.row_wrapped(0) { "" } else { "\n" });
        }
        screen.set_scrollback(0);
        text.push_str(&screen.contents());
        text.lines().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let mut text = String::new();
        eventually(what, || {
            text = self.text();
            holds(&text)
        });
        text
    }

    /// As a terminal does, it holds a synchronised update back until that is complete.
    fn catch_up(&mut self) {
        let new = self.process.printed_from(self.fed);
        let last = |mark: &[u8]| new.windows(mark.len()).rposition(|bytes| bytes == mark);
        let begun = last(b"\x1b[?2026h").filter(|&at| Some(at) > last(b"\x1b[?2026l"));
        let whole = &new[..begun.unwrap_or(new.len())];
        self.emulator.process(whole);
        self.fed += whole.len();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the terminal\n{}", self.text());
        }
    }
}

/// The user's messages in one of the model's requests.
pub fn prompts(world: &World, request: usize) -> Vec<String> {
    let lines = world.model.transcript(request);
    lines.iter().filter_map(|line| line.strip_prefix("user: ")).map(Into::into).collect()
}
