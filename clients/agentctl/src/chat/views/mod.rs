//! What fills the whole screen for a while: a tool's output, a review, and attempts side by side.

mod attempts;
mod output;
mod page;
mod review;
mod reviewing;
