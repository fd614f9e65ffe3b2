//! From a server's refusal to a request that it may take. The session itself is never changed.

mod wordings;

use std::sync::Arc;

use agentd_protocol::Message;
use serde_json::Value;

use self::wordings::{Complaint, Topic, complaints};
use crate::{
    Failure, Model, Request, adapters,
    api::Api,
    history::{images_sent, reply_mark},
    lessons::{Lessons, Quirk, ToolFault, image_mark, is_servers, normal_name, tool_mark},
    memory::Limits,
};

/// A shorter reply is of no use, and it is better to compact or to stop.
const MIN_USEFUL_OUTPUT: u64 = 1024;
/// For a cap that the account's credit sets, where the only other choice is to stop.
const MIN_AFFORDABLE_OUTPUT: u64 = 256;

/// After so many tools have been refused one by one, all the others are made simpler at once.
const MAX_SINGLE_TOOLS: usize = 4;

pub(crate) struct Mend {
    /// As it is now to be asked.
    pub model: Model,
    /// For the user.
    pub change: String,
}

/// `request` is the one that was refused. A limit that the server names is remembered at once.
pub(crate) fn mend(request: &Request, refusal: &Failure) -> Option<Mend> {
    let status = refusal.status.unwrap_or(400);
    // The refusal of a call quotes the model, and says nothing about the request.
    if !matches!(status, 400 | 402 | 404 | 413 | 415 | 422 | 429 | 500)
        || refusal.is_malformed_call()
    {
        return None;
    }
    // A model may have "vision" in its name.
    let words = refusal.words().replace(&format!("{} ", request.model.id.to_lowercase()), "");
    let mut complaints = complaints(&words);
    complaints.retain(|complaint| match complaint.topic {
        Topic::Credit | Topic::Allowance => true,
        // These wordings are single words, which any failure may have.
        Topic::BadImage | Topic::EarlierThinking => {
            matches!(refusal.status, Some(400 | 415 | 422))
                && !refusal.is_overflow(request.model, &[])
        }
        _ => !matches!(status, 402 | 429),
    });
    if status == 413 && complaints.is_empty() {
        complaints.push(Complaint::about(Topic::OlderImages));
    }

    let sent = Sent {
        wire: wire(request),
        output_limit: request.model.output_limit(request.input_tokens),
        words: &words,
        request,
    };
    let tried = complaints.iter().find_map(|complaint| {
        let mut lessons = Lessons::clone(&request.model.lessons);
        let change = sent.learn(complaint, &mut lessons)?;
        sent.with(lessons, change)
    });
    tried.or_else(|| sent.by_other_api(status))
}

struct Sent<'a> {
    request: &'a Request<'a>,
    wire: Wire,
    output_limit: Option<u64>,
    words: &'a str,
}

/// The API's own headers, and the body.
type Wire = (Vec<(&'static str, String)>, String);

fn wire(request: &Request) -> Wire {
    (adapters::headers(request), adapters::body(request))
}

impl Sent<'_> {
    /// `None` if the request would be the same again.
    fn with(&self, lessons: Lessons, change: String) -> Option<Mend> {
        let model = self.request.model.taught(Arc::new(lessons));
        if wire(&self.request.to(&model)) == self.wire {
            None
        } else {
            Some(Mend { model, change })
        }
    }

    /// Many a gateway in OpenAI's place has only its older API.
    fn by_other_api(&self, status: u16) -> Option<Mend> {
        let model = self.request.model;
        if status != 404 || model.api != Api::Responses || !model.is_redirected {
            return None;
        }
        let mut lessons = Lessons::clone(&model.lessons);
        lessons.quirks.insert(Quirk::ChatOnly);
        self.with(lessons, "has no Responses API, so chat completions are used".into())
    }

    /// Returns what changes, as the rest of a sentence about the server.
    fn learn(&self, complaint: &Complaint, lessons: &mut Lessons) -> Option<String> {
        let mut quirk =
            |quirk, change: &str| lessons.quirks.insert(quirk).then(|| change.to_owned());
        match complaint.topic {
            Topic::Credit | Topic::Allowance | Topic::OutputLimit | Topic::Window => {
                self.learn_limit(complaint, lessons)
            }
            Topic::Summary => self.learn_parameter("reasoning.summary", lessons),
            Topic::Value => {
                let name = complaint.name.rsplit('.').next()?;
                match lessons.leave_out_value(name, &self.wire.1) {
                    Some(value) => {
                        Some(format!("refuses {value} for `{name}`, so that is left out"))
                    }
                    None => self.learn_parameter(complaint.name, lessons),
                }
            }
            Topic::Parameter => self.learn_parameter(complaint.name, lessons),
            Topic::NoThinking => {
                quirk(Quirk::NoThinking, "takes no thinking level, so none is sent")
            }
            Topic::AdaptiveThinking => {
                quirk(Quirk::AdaptiveThinking, "takes no thinking budget, so an effort is sent")
            }
            Topic::BudgetedThinking => {
                quirk(Quirk::BudgetedThinking, "takes no thinking effort, so a budget is sent")
            }
            Topic::DeveloperRole => {
                quirk(Quirk::NoDeveloperRole, "has no role `developer`, so `system` is used")
            }
            Topic::MissingSignature => quirk(
                Quirk::NeedsSignatures,
                "wants a signature on every call, so others' get a stand-in",
            ),
            Topic::PropertyNames => quirk(
                Quirk::PlainPropertyNames,
                "refuses the names of some tools' parameters, so the model is given plainer ones",
            ),
            Topic::Beta => {
                let names = complaint.name.split([',', ' ']).map(|name| name.trim_matches('`'));
                lessons.betas.extend(names.filter(|name| !name.is_empty()).map(String::from));
                Some(format!("lacks the beta {}, so that is not used", complaint.name))
            }
            Topic::ToolCount => {
                let most = complaint.number?;
                lessons.max_tools = Some(most as usize);
                Some(format!(
                    "takes {most} tools at most, so the last of the MCP servers' are left out; switch a server off with /tools"
                ))
            }
            Topic::ToolName | Topic::ToolSchema => self.learn_tool(complaint, lessons),
            Topic::NoImages | Topic::ImageCount | Topic::OlderImages | Topic::BadImage => {
                self.learn_images(complaint, lessons)
            }
            Topic::EarlierThinking => {
                let replies = self.request.messages.iter().filter_map(|message| match message {
                    Message::Assistant(reply) => Some(reply_mark(reply)),
                    _ => None,
                });
                lessons.refused.extend(replies);
                Some("refused the model's earlier thinking, so it was left out".into())
            }
        }
    }

    fn learn_limit(&self, complaint: &Complaint, lessons: &mut Lessons) -> Option<String> {
        let Request { model, input_tokens, .. } = *self.request;
        let tokens = complaint.number?;
        let is_useful = |limit: u64| limit >= MIN_USEFUL_OUTPUT;
        match complaint.topic {
            Topic::Credit if tokens >= MIN_AFFORDABLE_OUTPUT => {
                // The credit shrinks with every request.
                let limits = Limits { output: Some(tokens / 10 * 9), window: None };
                model.memory.note_allowance(limits);
                Some(
                    "allows this account only short replies, so the output limit was lowered"
                        .into(),
                )
            }
            Topic::Allowance if is_useful(tokens) => {
                model
                    .memory
                    .note_allowance(Limits { output: Some(tokens / 4), window: Some(tokens) });
                let change = format!(
                    "allows this account {tokens} tokens a minute, so requests are kept below that"
                );
                (input_tokens + MIN_AFFORDABLE_OUTPUT < tokens).then_some(change)
            }
            Topic::OutputLimit if tokens > 0 => {
                model.memory.note_limits(Limits { output: Some(tokens), window: None });
                Some(format!("writes {tokens} tokens at most, so the output limit was lowered"))
            }
            Topic::Window if is_useful(tokens) => {
                model.memory.note_limits(Limits { output: None, window: Some(tokens) });
                // Some servers stop counting once the sum is too large, so the room is not known.
                let room = tokens.saturating_sub(input_tokens.max(complaint.input.unwrap_or(0)));
                let ceiling = (room / 10 * 9).min(self.output_limit.unwrap_or(tokens) / 2);
                lessons.ceiling = Some(ceiling);
                let change =
                    format!("has a window of {tokens} tokens, so the output limit was lowered");
                is_useful(ceiling).then_some(change)
            }
            _ => None,
        }
    }

    /// `path` is as the server spells it, such as `messages.2.content.0.cache_control`.
    fn learn_parameter(&self, path: &str, lessons: &mut Lessons) -> Option<String> {
        let is_part = |character: char| character.is_alphanumeric() || character == '_';
        let name = path.split(|character| !is_part(character)).rfind(|step| !step.is_empty())?;
        let other_limit_field = match name {
            "max_tokens" if !lessons.has(Quirk::WantsMaxTokens) => {
                Some(Quirk::WantsMaxCompletionTokens)
            }
            "max_completion_tokens" if !lessons.has(Quirk::WantsMaxCompletionTokens) => {
                Some(Quirk::WantsMaxTokens)
            }
            _ => None,
        };
        if let Some(quirk) = other_limit_field
            && self.request.model.api == Api::Chat
        {
            lessons.quirks.insert(quirk);
            return Some(format!("refuses `{name}`, so the output limit goes by its other name"));
        }
        let places = ["messages", "input", "contents", "tools", "system"];
        let is_nested = places.iter().any(|place| {
            [".", "[", "', "].iter().any(|next| self.words.contains(&format!("{place}{next}")))
        });
        let is_new_field = is_nested && lessons.leave_out_field(name);
        if !is_new_field {
            lessons.settings.insert(normal_name(name));
        }
        Some(format!("refuses `{name}`, so that is left out"))
    }

    /// A schema is made simpler first. Only if that does not help is the tool left out.
    fn learn_tool(&self, complaint: &Complaint, lessons: &mut Lessons) -> Option<String> {
        let name = self.tool_meant(complaint);
        if (name.is_none() || lessons.tools.len() >= MAX_SINGLE_TOOLS)
            && complaint.topic == Topic::ToolSchema
            && self.request.tools.iter().any(is_servers)
            && lessons.quirks.insert(Quirk::SimpleSchemasForServers)
        {
            return Some(
                "refuses schemas of MCP servers' tools, so the model is given simpler ones".into(),
            );
        }
        let Some(name) = name else {
            let is_new = complaint.topic == Topic::ToolSchema
                && lessons.quirks.insert(Quirk::SimpleSchemasForAll);
            return is_new
                .then(|| "refuses a tool's schema, so the model is given simpler ones".into());
        };
        let tool = self.request.tools.iter().find(|tool| tool.name.eq_ignore_ascii_case(&name))?;
        let mark = tool_mark(tool);
        let name = &tool.name;
        if complaint.topic == Topic::ToolSchema && !lessons.tools.contains_key(&mark) {
            lessons.tools.insert(mark, ToolFault::Schema);
            return Some(format!(
                "refuses the schema of {name}, so the model is given a simpler one"
            ));
        }
        lessons.tools.insert(mark, ToolFault::Whole);
        Some(format!("refuses the tool {name}, so that is left out"))
    }

    fn tool_meant(&self, complaint: &Complaint) -> Option<String> {
        let Some(place) = complaint.number else {
            return (!complaint.name.is_empty()).then(|| complaint.name.into());
        };
        let body: Value = serde_json::from_str(&self.wire.1).ok()?;
        let tools = body["tools"][0].get("functionDeclarations").unwrap_or(&body["tools"]);
        let tool = &tools[place as usize];
        Some(tool.get("function").unwrap_or(tool)["name"].as_str()?.into())
    }

    fn learn_images(&self, complaint: &Complaint, lessons: &mut Lessons) -> Option<String> {
        let sent = images_sent(self.request);
        let (refused, change) = match (complaint.topic, complaint.number) {
            (Topic::NoImages, _) | (Topic::ImageCount, Some(0)) => {
                lessons.quirks.insert(Quirk::NoImages);
                return Some("takes no images, so they were left out".into());
            }
            (Topic::ImageCount, Some(most)) => {
                lessons.max_images = Some(most as usize);
                return Some(format!("takes {most} images at most, so the oldest are left out"));
            }
            (Topic::BadImage, _) => {
                // Those that it has answered before are likely to be sound.
                let is_answer =
                    |it: &&Message| matches!(it, Message::Assistant(reply) if !reply.failed());
                let last_answer = self.request.messages.iter().rposition(is_answer);
                let answered = sent.iter().take_while(|(at, _)| Some(*at) < last_answer).count();
                let suspects = if answered < sent.len() { &sent[answered..] } else { &sent[..] };
                (suspects, "refused an image, so that is left out")
            }
            _ => (
                &sent[..sent.len().div_ceil(2)],
                "refused so many images, so the oldest are left out",
            ),
        };
        lessons.refused.extend(refused.iter().map(|(_, image)| image_mark(image)));
        Some(change.into())
    }
}
