//! The lines of a session file, within a bound.

use std::io::{self, BufRead};

/// A longer line comes in pieces, which are passed over as damaged.
pub(crate) const MAX_LINE_BYTES: usize = 256 << 20;

/// Calls `each` with every line, its line feed included. Most are never copied.
pub(crate) fn each_line(mut reader: impl BufRead, mut each: impl FnMut(&[u8])) -> io::Result<()> {
    let mut begun = Vec::new();
    loop {
        let buffer = reader.fill_buf()?;
        let buffer = &buffer[..buffer.len().min(MAX_LINE_BYTES - begun.len())];
        let end = memchr::memchr(b'\n', buffer).map(|at| at + 1);
        let piece = &buffer[..end.unwrap_or(buffer.len())];
        if begun.is_empty() && piece.is_empty() {
            return Ok(());
        }
        if begun.is_empty() && end.is_some() {
            each(piece);
        } else {
            // Plain doubling could ask for nearly twice the bound.
            begun.reserve_exact((begun.len() + piece.len()).next_power_of_two() - begun.len());
            begun.extend(piece);
            if end.is_some() || piece.is_empty() {
                each(&begun);
                begun.clear();
            }
        }
        let length = piece.len();
        reader.consume(length);
    }
}
