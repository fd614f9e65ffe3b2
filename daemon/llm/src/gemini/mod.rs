//! Google's `streamGenerateContent`: the request, and the chunks of the reply.
//!
//! Its cache works by itself on a prefix that stays the same, so there is nothing to mark.

mod assembly;
mod request;

pub(crate) use self::{assembly::Assembly, request::body};
