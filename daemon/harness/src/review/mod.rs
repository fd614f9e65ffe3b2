//! Review of a session's changes: their hunks, and comments on their lines.

mod comments;
mod files;

pub use self::{
    comments::{Comments, NewComment},
    files::ReviewedChanges,
};
