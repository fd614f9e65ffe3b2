//! Anthropic's Messages API: the request, and the events of the reply.

mod assembly;
mod request;

pub(crate) use self::{
    assembly::Assembly,
    request::{body, headers},
};
