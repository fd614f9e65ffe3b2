//! Picks the adapter that encodes a request and decodes its reply, by the model's API.

use crate::{
    Deltas, Model, Request, anthropic, api::Api, chat, decoder::Decoder, gemini, responses,
};

pub(crate) fn headers(request: &Request) -> Vec<(&'static str, String)> {
    match request.model.api {
        Api::Anthropic => anthropic::headers(request),
        Api::Chat | Api::Responses | Api::Gemini => Vec::new(),
    }
}

/// The same history always gives the same bytes, so caches keep hitting.
pub(crate) fn body(request: &Request) -> String {
    let lessons = &request.model.lessons;
    let tools = lessons.fit_tools(request.tools);
    let request = &Request { tools: &tools, ..request.to(request.model) };
    lessons.fit_body(match request.model.api {
        Api::Chat => chat::body(request),
        Api::Responses => responses::body(request),
        Api::Anthropic => anthropic::body(request),
        Api::Gemini => gemini::body(request),
    })
}

pub(crate) fn decoder<'a>(model: &'a Model, deltas: Deltas<'a>) -> Box<dyn Decoder + 'a> {
    match model.api {
        Api::Chat => Box::new(chat::Assembly::new(model, deltas)),
        Api::Responses => Box::new(responses::Assembly::new(model, deltas)),
        Api::Anthropic => Box::new(anthropic::Assembly::new(deltas)),
        Api::Gemini => Box::new(gemini::Assembly::new(deltas)),
    }
}
