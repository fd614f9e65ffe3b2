//! Which checks a piece of work has to pass, as they stood before it, and what their output says.
//!
//! It knows no session and no model, and runs no check. It reads files, so it belongs on a blocking thread.

mod before;
pub mod changed_tests;
mod detect;
pub mod failures;
mod languages;
mod passes;
mod plan;
mod planned;
mod script_files;
mod scripts;
mod work;

pub use self::{
    before::EarlierCopy,
    detect::Check,
    languages::{FileKind, Language},
    passes::{Invocation, Passes},
    plan::Plan,
    planned::Planned,
    work::{Files, Work, sources},
};
