//! OpenAI's chat completions and its look-alikes: the request, and the chunks of the reply.

mod assembly;
mod calls;
mod chunk;
mod request;
mod think_tags;

pub(crate) use self::{assembly::Assembly, request::body};

/// The fields that thinking streams in. A thinking block's signature names the one that was used,
/// unless it holds `reasoning_details` as a JSON list, or a part of `content` as a JSON object.
const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];
/// Where a stored call keeps its `extra_content`, which for Gemini holds a signature.
const EXTRA_CONTENT: &str = "extraContent";
/// Marks stored thinking that came between tags in `content`, and goes back there.
const IN_TAGS: &str = "inTags";
