//! Finds credentials, and keeps them out of text. It knows no session and no model.
//!
//! A secret is known by where it is kept (`files`, `values`, `watch`) or by how it looks (`shapes`).

pub mod files;
mod masking;
pub mod placeholder;
mod shapes;
#[cfg(test)]
mod tests;
mod values;
mod watch;
mod words;

pub use self::{
    masking::{Secrets, holds_exporter_headers},
    values::Learnt,
    watch::{Depth, Sources, Watch},
};
