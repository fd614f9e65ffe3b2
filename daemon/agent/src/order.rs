//! Which calls of one reply have to keep the order in which they were asked.

use std::path::{Path, PathBuf};

use crate::Effect;

/// The files that a command names.
#[derive(Clone, Default)]
pub struct Reach {
    pub files: Vec<PathBuf>,
    /// Whether it changes no others.
    pub is_complete: bool,
    /// Whether it has to wait for an answer.
    pub is_held: bool,
}

/// What a call may do to files. With no path, that may be any file.
pub(crate) enum Access {
    None,
    Reads(Option<PathBuf>),
    Writes(PathBuf),
    /// A command, or another tool that may change anything.
    Runs(Reach),
}

impl Access {
    pub fn of(effect: Effect, file: Option<PathBuf>, reach: Option<Reach>) -> Self {
        match (effect, file) {
            (Effect::Asks, _) => Self::None,
            (Effect::Reads, file) => Self::Reads(file),
            (Effect::Writes, Some(file)) => Self::Writes(file),
            (Effect::Writes | Effect::Runs | Effect::Starts | Effect::Delegates, _) => {
                Self::Runs(reach.unwrap_or_default())
            }
        }
    }

    /// Commands run beside each other, as a model that wants two in order puts them on one line. One
    /// that is held for an answer would then run long after, so whatever names its files waits for it.
    pub fn holds_up(&self, later: &Self) -> bool {
        match (self, later) {
            (Self::None, _) | (_, Self::None) | (Self::Reads(_), Self::Reads(_)) => false,
            (Self::Runs(held), Self::Runs(other)) => {
                held.is_held && other.files.iter().any(|file| held.includes(file))
            }
            (Self::Runs(held), Self::Reads(Some(file)) | Self::Writes(file)) => {
                !(held.is_held && held.is_complete) || held.includes(file)
            }
            (Self::Runs(_) | Self::Reads(None), _) | (_, Self::Runs(_) | Self::Reads(None)) => true,
            (Self::Reads(Some(a)) | Self::Writes(a), Self::Reads(Some(b)) | Self::Writes(b)) => {
                overlap(a, b)
            }
        }
    }
}

impl Reach {
    fn includes(&self, file: &Path) -> bool {
        self.files.iter().any(|own| overlap(own, file))
    }
}

fn overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}
