//! A QR code as lines for a terminal.

use qrcodegen::{QrCode, QrCodeEcc};

/// The light margin that a scanner needs, in modules.
const MARGIN: i32 = 4;
const WHITE_ON_BLACK: &str = "\x1b[38;5;231;48;5;16m";
const RESET: &str = "\x1b[0m";

/// Each character is two modules, one above the other. Light ones are drawn, so without colour it
/// suits a dark terminal. `None` if the text is too long for any code.
pub fn lines(text: &str, has_colour: bool) -> Option<Vec<String>> {
    let code = QrCode::encode_text(text, QrCodeEcc::Low).ok()?;
    let span = -MARGIN..code.size() + MARGIN;
    let mut lines = Vec::new();
    for y in span.clone().step_by(2) {
        let cell = |x| match (code.get_module(x, y), code.get_module(x, y + 1)) {
            (false, false) => '█',
            (false, true) => '▀',
            (true, false) => '▄',
            (true, true) => ' ',
        };
        let line: String = span.clone().map(cell).collect();
        lines.push(if has_colour { format!("{WHITE_ON_BLACK}{line}{RESET}") } else { line });
    }
    Some(lines)
}
