//! Which calls of one reply have to keep the order in which they were asked.

use std::path::PathBuf;

use crate::Effect;

/// The files that a command names.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reach {
    pub files: Vec<PathBuf>,
    /// Whether it changes no others.
    pub is_complete: bool,
    /// Whether it has to wait for an answer.
    pub is_held: bool,
}

/// What a call may do to files.
pub(crate) enum Access {
    None,
    ReadsAny,
    Reads(Vec<PathBuf>),
    Writes(Vec<PathBuf>),
    /// A command, or another tool that may change anything.
    Runs(Reach),
}

impl Access {
    pub fn of(effect: Effect, files: Vec<PathBuf>, reach: Option<Reach>) -> Self {
        match effect {
            Effect::Asks => Self::None,
            Effect::Reads if files.is_empty() => Self::ReadsAny,
            Effect::Reads => Self::Reads(files),
            Effect::Writes if !files.is_empty() => Self::Writes(files),
            Effect::Writes | Effect::Runs | Effect::Starts | Effect::Delegates => {
                Self::Runs(reach.unwrap_or_default())
            }
        }
    }

    /// Commands run beside each other, as a model that wants two in order puts them on one line. One
    /// that is held for an answer would then run long after, so whatever names its files waits for it.
    pub fn holds_up(&self, later: &Self) -> bool {
        match (self, later) {
            (Self::None, _) | (_, Self::None) => false,
            (Self::ReadsAny | Self::Reads(_), Self::ReadsAny | Self::Reads(_)) => false,
            (Self::Runs(held), Self::Runs(other)) => {
                held.is_held && overlap(&held.files, &other.files)
            }
            (Self::Runs(held), Self::Reads(files) | Self::Writes(files)) => {
                !(held.is_held && held.is_complete) || overlap(&held.files, files)
            }
            (Self::Runs(_) | Self::ReadsAny, _) | (_, Self::Runs(_) | Self::ReadsAny) => true,
            (Self::Reads(a) | Self::Writes(a), Self::Reads(b) | Self::Writes(b)) => overlap(a, b),
        }
    }
}

fn overlap(some: &[PathBuf], others: &[PathBuf]) -> bool {
    some.iter().any(|a| others.iter().any(|b| a.starts_with(b) || b.starts_with(a)))
}
