//! What the gate and the sandbox both go by: the user's rules, and the places of a session.

pub(crate) mod caches;
pub(crate) mod places;
pub(crate) mod rules;

pub use self::{
    caches::is_cache,
    places::{Places, project_of},
    rules::Rules,
};
