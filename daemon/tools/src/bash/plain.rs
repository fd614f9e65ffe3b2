//! Turns what a program prints for a terminal into plain text.
//!
//! Unlike a terminal's parser, this ends every escape sequence at a line feed, so that a stray
//! escape byte in binary output cannot swallow all that follows.

#[derive(Clone, Copy, PartialEq)]
enum State {
    Text,
    Escape,
    /// After `ESC [`, as in a colour code.
    Control,
    /// After `ESC ]`, as in a title or a link.
    Command,
}

/// The text, and how many bytes at the end belong to an unfinished character or sequence.
pub(crate) fn plain(raw: &[u8]) -> (String, usize) {
    let mut kept = Vec::with_capacity(raw.len());
    let mut state = State::Text;
    let mut finished = 0;
    for (at, &byte) in raw.iter().enumerate() {
        state = match (state, byte) {
            (_, 0x1b) => State::Escape,
            (State::Text, b'\r') if raw.get(at + 1) == Some(&b'\n') => State::Text,
            (_, b'\n') | (State::Text, b'\t' | b'\r' | b' '..=0x7e | 0x80..) => {
                kept.push(byte);
                State::Text
            }
            (State::Text, 0) => {
                kept.extend("\u{fffd}".bytes());
                State::Text
            }
            (State::Escape, b'[') => State::Control,
            (State::Escape, b']') => State::Command,
            (State::Escape, b' '..=b'/') | (State::Control, b' '..=b'?') => state,
            (State::Command, _) if byte != 0x07 => state,
            _ => State::Text,
        };
        if state == State::Text {
            finished = at + 1;
        }
    }
    let last = kept.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_unfinished = std::str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    let held = if is_unfinished { last.len() } else { 0 };
    (String::from_utf8_lossy(&kept[..kept.len() - held]).into_owned(), raw.len() - finished + held)
}
