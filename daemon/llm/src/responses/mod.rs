//! OpenAI's Responses API, used without any state on its side.
//!
//! What has to be sent back is stored as Pi stores it: a reasoning item as its thinking's signature,
//! a message's `id` and `phase` as its text's signature, and a call's two ids as `CALL|ITEM`.

mod assembly;
mod request;

pub(crate) use self::{assembly::Assembly, request::body};
