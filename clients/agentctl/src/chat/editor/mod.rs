//! Writing a prompt. Nothing here knows a session.

mod draft;
mod field;
mod history;
pub mod outside;
mod vi;

pub use self::{
    draft::{Draft, escaped, read_image},
    field::{Edge, Editor},
    history::History,
};
