//! Params and results of the methods that hand the changes of several sessions over, as to a commit.
//!
//! Paths travel in files, as there may be very many and they need not be UTF-8. Each is from the
//! project's root, and ends with a NUL.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExtractParams {
    pub session_id: String,
    /// Other sessions of the project whose changes count too, oldest first. One that is gone, or
    /// whose steps are, is passed over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<String>,
    /// An absolute path at which nothing is yet.
    pub folder: PathBuf,
}

/// The folder has lists of paths, and trees of files. Files outside the project are in neither.
///
/// Each file with a proven change is in one of three lists. `changed`: the sessions' changes alone
/// turn `before/PATH`, if it exists, into `after/PATH`. `deleted`: the sessions removed it,
/// and `before/PATH` has it unless it is ignored or secret.
/// `inseparable`: their changes cannot be told from someone else's.
///
/// `unsaved` lists those of them that the ledger cannot take back, and `unproven` the files with a
/// change that someone else may have made.
///
/// `secret` lists the files that may hold secrets, by their name or that of the file that they were
/// copied from. `copied` lists pairs: a file, and the one that it was moved or copied from. That was
/// `sources/PATH` before the sessions changed anything, and may have held uncommitted work.
///
/// A file that was changed more than once is also in `steps/N/PATH`, as it was before its last N
/// changes. These go back no further than someone else's change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Extracted {
    /// The repository that the session works in, or else its folder.
    pub root: PathBuf,
    /// The highest N in `steps/N`.
    pub steps: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WithdrawParams {
    pub session_id: String,
    /// As for `session/extract`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<String>,
    /// A file that lists what to go back to, as `session/extract` names it: `before/PATH` or
    /// `steps/N/PATH`. Other files stay as they are.
    pub list: PathBuf,
}
