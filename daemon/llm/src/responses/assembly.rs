//! Builds a reply from its events. Events and items of unknown types are passed over.

use agentd_protocol::{AssistantMessage, Block, Content, StopReason, Usage};
use serde_json::{Value, json};

use crate::{
    Deltas, Failure, Model,
    decoder::{Decoder, decode},
    draft::{Draft, Kind},
    search::CITATION,
};

const MAX_CITATIONS: usize = 100;

pub(crate) struct Assembly<'a> {
    draft: Draft<'a>,
    /// One for each part of the draft.
    items: Vec<Known>,
    /// The sources that the text cites. Only a search keeps them.
    citations: Option<Vec<Block>>,
}

/// The names that an item goes by. Servers differ in which of them they give.
struct Known {
    index: Option<u64>,
    id: Option<String>,
    is_done: bool,
}

impl<'a> Assembly<'a> {
    pub fn new(model: &Model, deltas: Deltas<'a>) -> Self {
        Self {
            draft: Draft::new(deltas),
            items: Vec::new(),
            citations: model.searches.then(Vec::new),
        }
    }

    /// With nothing to go by, the latest item of that type which is still open.
    fn find(&self, kind: &str, index: Option<u64>, id: Option<&str>) -> Option<usize> {
        let of_type = || {
            let known = self.items.iter().enumerate().rev();
            known.filter(|&(at, _)| type_of(&self.draft.parts[at].kind) == kind)
        };
        let by_id = || of_type().find(|(_, known)| id.is_some() && known.id.as_deref() == id);
        let by_index = of_type().find(|(_, known)| index.is_some() && known.index == index);
        let open = || of_type().find(|(_, known)| !known.is_done && known.index.is_none());
        by_index.or_else(by_id).or_else(open).map(|(at, _)| at)
    }

    fn open(&mut self, index: Option<u64>, item: &Value) -> Result<Option<usize>, Failure> {
        let kind = match item["type"].as_str() {
            Some("reasoning") => Kind::Thinking,
            Some("message") => Kind::Text,
            Some("function_call") => call(item),
            _ => return Ok(None),
        };
        let at = self.draft.open(kind)?;
        self.items.push(Known { index, id: id_of(item).map(Into::into), is_done: false });
        Ok(Some(at))
    }

    fn extend(&mut self, kind: &str, event: &Value, more: &str) -> Result<(), Failure> {
        let index = event["output_index"].as_u64();
        let id = event["item_id"].as_str();
        let at = match self.find(kind, index, id) {
            None => self.open(index, &json!({ "type": kind, "id": id }))?,
            found => found,
        };
        if let Some(at) = at {
            self.draft.extend(at, more);
        }
        Ok(())
    }

    fn finish(&mut self, index: Option<u64>, item: &Value) -> Result<(), Failure> {
        let at = match self.find(item["type"].as_str().unwrap_or_default(), index, id_of(item)) {
            None => self.open(index, item)?,
            found => found,
        };
        let Some(at) = at else { return Ok(()) };
        let texts = |list: &str, between: &str| {
            let parts = item[list].as_array().into_iter().flatten();
            let texts = parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
            texts.collect::<Vec<_>>().join(between)
        };
        match self.draft.parts[at].kind {
            Kind::Thinking => {
                let summary = Some(texts("summary", "\n\n")).filter(|text| !text.is_empty());
                self.draft.set_whole_text(at, &summary.unwrap_or_else(|| texts("content", "")));
                self.replace_signature(at, item);
            }
            Kind::Text => {
                self.draft.set_whole_text(at, &texts("content", ""));
                let mut identity = json!({ "v": 1, "id": item["id"] });
                if let Some(phase) = item["phase"].as_str() {
                    identity["phase"] = phase.into();
                }
                self.replace_signature(at, &identity);
                self.keep_citations(item);
            }
            Kind::Call { .. } => {
                self.draft.parts[at].kind = call(item);
                self.draft.set_whole_text(at, item["arguments"].as_str().unwrap_or_default());
            }
            Kind::Redacted | Kind::Opaque(_) => {}
        }
        self.items[at].is_done = true;
        Ok(())
    }

    fn keep_citations(&mut self, item: &Value) {
        let Some(citations) = &mut self.citations else { return };
        let parts = item["content"].as_array().into_iter().flatten();
        for annotation in parts.filter_map(|part| part["annotations"].as_array()).flatten() {
            if annotation["type"] == CITATION && citations.len() < MAX_CITATIONS {
                citations.extend(annotation.as_object().cloned().map(Block::Other));
            }
        }
    }

    fn replace_signature(&mut self, at: usize, with: &Value) {
        self.draft.parts[at].signature = None;
        self.draft.sign(at, &with.to_string());
    }

    /// The last event repeats the items. Some servers give encrypted reasoning only here, and some
    /// stream nothing before it.
    fn end(&mut self, response: &Value, status: &str) -> Result<(), Failure> {
        self.draft.usage = counters(&response["usage"]);
        let was_silent = self.items.is_empty();
        for (index, item) in (0..).zip(response["output"].as_array().into_iter().flatten()) {
            if was_silent || item["encrypted_content"].is_string() && self.is_known(item) {
                self.finish(was_silent.then_some(index), item)?;
            }
        }
        let reason = response["incomplete_details"]["reason"].as_str();
        self.draft.ending = Some(reason.or(response["status"].as_str()).unwrap_or(status).into());
        Ok(())
    }

    fn is_known(&self, item: &Value) -> bool {
        self.items.iter().any(|known| known.id.as_deref() == id_of(item))
    }
}

impl Decoder for Assembly<'_> {
    fn take(&mut self, data: &str) -> Result<(), Failure> {
        let event: Value = decode(data)?;
        let index = event["output_index"].as_u64();
        let response = &event["response"];
        let delta = event["delta"].as_str().unwrap_or_default();
        if let Some(id) = response["id"].as_str() {
            self.draft.response_id = Some(id.into());
        }
        match event["type"].as_str().unwrap_or_default().trim_start_matches("response.") {
            "output_item.added" => self.open(index, &event["item"]).map(drop),
            "output_item.done" => self.finish(index, &event["item"]),
            "output_text.delta" | "refusal.delta" => self.extend("message", &event, delta),
            "function_call_arguments.delta" => self.extend("function_call", &event, delta),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.extend("reasoning", &event, delta)
            }
            "reasoning_summary_part.added" if event["summary_index"].as_u64() > Some(0) => {
                self.extend("reasoning", &event, "\n\n")
            }
            status @ ("completed" | "incomplete") => self.end(response, status),
            "failed" => {
                self.draft.usage = counters(&response["usage"]);
                Err(Failure::from_failed_response(&response["error"]))
            }
            "error" => Err(Failure::from_stream(event.get("error").unwrap_or(&event))),
            "" if !event["error"].is_null() => Err(Failure::from_stream(&event["error"])),
            _ => Ok(()),
        }
    }

    fn bytes(&self) -> usize {
        self.draft.bytes
    }

    fn is_over(&self) -> bool {
        self.draft.ending.is_some()
    }

    fn stop_reason(&self) -> Result<StopReason, Failure> {
        let mut parts = self.items.iter().zip(&self.draft.parts);
        let has_open_call =
            parts.any(|(known, part)| !known.is_done && matches!(part.kind, Kind::Call { .. }));
        match self.draft.ending.as_deref().ok_or_else(Failure::cut_short)? {
            "max_output_tokens" | "max_tokens" => Ok(StopReason::Length),
            reason @ "content_filter" => Err(Failure::filtered(reason)),
            "completed" if has_open_call => {
                Err(Failure::transient("the reply ended in the middle of a tool call"))
            }
            "completed" => Ok(self.draft.finished()),
            reason => Err(Failure::ended_with(reason)),
        }
    }

    fn into_message(self: Box<Self>) -> AssistantMessage {
        let mut message = self.draft.into_message();
        if let Content::Blocks(blocks) = &mut message.content {
            blocks.extend(self.citations.into_iter().flatten());
        }
        message
    }
}

fn type_of(kind: &Kind) -> &'static str {
    match kind {
        Kind::Text => "message",
        Kind::Call { .. } => "function_call",
        Kind::Thinking | Kind::Redacted | Kind::Opaque(_) => "reasoning",
    }
}

/// llama.cpp gives a call no `id`, and addresses its pieces to the `call_id`.
fn id_of(item: &Value) -> Option<&str> {
    item["id"].as_str().or(item["call_id"].as_str())
}

fn call(item: &Value) -> Kind {
    let ids: Vec<_> = ["call_id", "id"].iter().filter_map(|name| item[name].as_str()).collect();
    Kind::Call { id: ids.join("|"), name: item["name"].as_str().unwrap_or_default().into() }
}

/// `input_tokens` includes the cached ones; our `input` does not.
fn counters(reported: &Value) -> Usage {
    let count = |pointer: &str| reported.pointer(pointer).and_then(Value::as_u64);
    let cache_read = count("/input_tokens_details/cached_tokens").unwrap_or(0);
    let cache_write = count("/input_tokens_details/cache_write_tokens").unwrap_or(0);
    Usage {
        input: count("/input_tokens")
            .unwrap_or(0)
            .saturating_sub(cache_read)
            .saturating_sub(cache_write),
        output: count("/output_tokens").unwrap_or(0),
        cache_read,
        cache_write,
        reasoning: count("/output_tokens_details/reasoning_tokens"),
        ..Usage::default()
    }
}
