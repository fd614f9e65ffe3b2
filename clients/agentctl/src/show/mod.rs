//! The protocol's values as styled rows, for `chat` and for the commands that follow a run.
//! Nothing here writes to a terminal.

pub mod calls;
mod code;
pub mod diff;
pub mod events;
pub mod markdown;
mod rows;

pub use self::{
    code::Highlighter,
    rows::{Row, Style, fit, padded, paint, row, rows, span, wrap},
};
