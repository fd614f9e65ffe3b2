//! The window's title, the bell and desktop notifications, as the sequences that a terminal takes.

use crate::terminal::one_line;

const MAX_CHARS: usize = 120;
pub const SAVE_TITLE: &str = "\x1b[22;2t";
pub const RESTORE_TITLE: &str = "\x1b[23;2t";

pub fn title(text: &str) -> String {
    format!("\x1b]2;{}\x1b\\", one_line(text, MAX_CHARS))
}

/// Terminals know one of two sequences, and some show both if they get both.
pub fn bell_and_notification(text: &str) -> String {
    let text = one_line(text, MAX_CHARS).replace(';', ",");
    let is_set = |name| std::env::var_os(name).is_some();
    let notification = if is_set("ITERM_SESSION_ID") || is_set("KITTY_WINDOW_ID") {
        format!("\x1b]9;agentd: {text}\x1b\\")
    } else {
        format!("\x1b]777;notify;agentd;{text}\x1b\\")
    };
    if is_set("TMUX") {
        return format!("\x07\x1bPtmux;{}\x1b\\", notification.replace('\x1b', "\x1b\x1b"));
    }
    format!("\x07{notification}")
}
