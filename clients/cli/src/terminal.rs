//! Writing for people and reading their lines. No text from a model or a tool controls the terminal.

use std::io::{self, BufRead, IsTerminal, Write};

use agentd_protocol::json::{encode, to_value};
use anyhow::Result;
use rustix::termios;
use tokio::sync::mpsc;

use crate::far_side::aim_hints;

/// The rest of what is typed stays with the terminal, where it can still be discarded.
const MAX_UNREAD_LINES: usize = 1;

/// Writes a line to standard output.
pub fn print(line: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}

/// Writes text that a script may want exactly as it is, ending in a line feed.
pub fn content(text: &str) -> Result<()> {
    let text = if io::stdout().is_terminal() { visible(text) } else { text.into() };
    if text.is_empty() { Ok(()) } else { print(text.strip_suffix('\n').unwrap_or(&text)) }
}

/// Tells the user something on standard error.
pub fn note(message: &str) {
    let _ = writeln!(io::stderr(), "agentctl: {}", visible(&aim_hints(message)));
}

/// Writes a line to standard output that may name a command to run next.
pub fn advise(line: &str) -> Result<()> {
    print(&visible(&aim_hints(line)))
}

/// Spells out control characters and text-direction overrides, so that none can hide anything.
pub fn visible(text: &str) -> String {
    escaped(&text.replace("\r\n", "\n"), |character| character.escape_default().collect())
}

/// As [`visible`], on one line of at most `width` characters.
pub fn one_line(text: &str, width: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut line: Vec<char> = words.take(width + 1).collect();
    if line.len() > width {
        line.splice(width - 1.., ['…']);
    }
    visible(&String::from_iter(line))
}

/// One line of JSON that is safe on a terminal and for any line reader.
pub fn json(value: &impl serde::Serialize) -> String {
    escaped(&encode(value), as_json_escape)
}

pub fn pretty_json(value: &impl serde::Serialize) -> String {
    escaped(&format!("{:#}", to_value(value)), as_json_escape)
}

/// Whether a person is there to see a question and to answer it.
pub fn is_attended() -> bool {
    // A job in the background would be stopped if it read from the terminal.
    let is_background =
        termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group != rustix::process::getpgrp());
    io::stdin().is_terminal() && io::stderr().is_terminal() && !is_background
}

/// Asks the person at the terminal. Anything but a yes is a no.
pub fn agrees(question: &str) -> bool {
    note(&format!("{question} [y/N]"));
    let answer = io::stdin().lines().next().and_then(Result::ok);
    matches!(answer.as_deref().map(str::trim), Some("y" | "Y" | "yes"))
}

pub fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) && !is_dumb()
}

/// The terminal's width and height as they are now.
pub fn size() -> (usize, usize) {
    match termios::tcgetwinsize(io::stdout()) {
        Ok(size) if size.ws_col > 0 && size.ws_row > 0 => (size.ws_col.into(), size.ws_row.into()),
        _ => (80, 24),
    }
}

pub fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|name| name == "dumb")
}

/// Throws away what has been typed and not yet read.
pub fn discard_typing() {
    let _ = termios::tcflush(io::stdin(), termios::QueueSelector::IFlush);
}

/// The lines of standard input. A thread of its own reads them, as that cannot be interrupted.
pub fn lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(MAX_UNREAD_LINES);
    std::thread::spawn(move || {
        let typed = io::stdin().lock().split(b'\n').map_while(Result::ok);
        typed
            .map(|line| String::from_utf8_lossy(&line).trim_end_matches('\r').to_owned())
            .try_for_each(|line| sender.blocking_send(line))
    });
    lines
}

fn as_json_escape(character: char) -> String {
    format!("\\u{:04x}", character as u32)
}

fn escaped(text: &str, escape: fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match character {
            '\n' | '\t' => safe.push(character),
            _ if character.is_control() || reorders => safe.push_str(&escape(character)),
            _ => safe.push(character),
        }
    }
    safe
}
