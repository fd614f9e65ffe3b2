//! Which calls of one reply have to keep the order in which they were asked.

use std::path::PathBuf;

use crate::Effect;

/// What a call may do to files. With no path, that may be any file.
pub(crate) enum Access {
    None,
    Reads(Option<PathBuf>),
    Writes(PathBuf),
    /// A command, or another tool that may change anything.
    Runs,
}

impl Access {
    pub fn of(effect: Effect, file: Option<PathBuf>) -> Self {
        match (effect, file) {
            (Effect::Asks, _) => Self::None,
            (Effect::Reads, file) => Self::Reads(file),
            (Effect::Writes, Some(file)) => Self::Writes(file),
            (Effect::Writes | Effect::Runs | Effect::Starts | Effect::Delegates, _) => Self::Runs,
        }
    }

    /// Commands run beside each other, as a model that wants two in order puts them on one line.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, _) | (_, Self::None) => false,
            (Self::Reads(_), Self::Reads(_)) | (Self::Runs, Self::Runs) => false,
            (Self::Runs | Self::Reads(None), _) | (_, Self::Runs | Self::Reads(None)) => true,
            (Self::Reads(Some(a)) | Self::Writes(a), Self::Reads(Some(b)) | Self::Writes(b)) => {
                a.starts_with(b) || b.starts_with(a)
            }
        }
    }
}
