//! Keeps a run from stopping short, and from going round in circles.

mod calls_in_text;
mod cut_replies;
mod loops;
mod unseen_files;
mod unusable_replies;

pub use self::{
    cut_replies::CutReplies, loops::Loops, unseen_files::UnseenFiles,
    unusable_replies::UnusableReplies,
};

/// The type of what these hooks say to the model.
const CUSTOM_TYPE: &str = "agentd.nudge";
