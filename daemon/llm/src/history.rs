//! The one point where a session's messages become a conversation that any provider accepts.
//!
//! Knows no wire format. The result starts with the user, and has no failed reply, no image that
//! the model cannot see, and exactly one result for each call. The session itself is never changed.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use agentd_protocol::{
    AssistantMessage, BashExecution, Content, Image, Message, ToolCall, ToolDefinition, ToolResult,
    socket::digest,
};
use serde_json::value::RawValue;

use crate::{Model, Request, encoded::Text, lessons::image_mark};

const MAX_NAME_CHARS: usize = 64;
const NO_RESULT: &str = "No result was recorded for this call.";
const NO_START: &str = "[The start of this conversation is missing.]";
const IMAGE_LEFT_OUT: &str = "[An image was left out: this model reads text only.]";
const IMAGE_REFUSED: &str = "[An image was left out: the server refused it, or takes no more.]";
/// What Gemini takes in place of a signature, on a call that another model made.
pub(crate) const NO_SIGNATURE: &str = "skip_thought_signature_validator";
/// Goes ahead of tools' images where a result cannot hold them.
pub(crate) const RESULT_IMAGES: &str = "The images from those results:";

pub(crate) enum Item<'a> {
    /// Never empty.
    User(Said<'a>),
    Reply(Reply<'a>),
}

#[derive(Default)]
pub(crate) struct Said<'a> {
    pub text: Cow<'a, str>,
    pub images: Vec<&'a Image>,
}

pub(crate) struct Reply<'a> {
    pub content: &'a Content,
    /// Thinking and signatures mean something only to the model that wrote them.
    pub is_own: bool,
    /// In the order of the content's calls.
    pub calls: Vec<Call<'a>>,
}

pub(crate) struct Call<'a> {
    pub stored: &'a ToolCall,
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    /// Its text is never empty.
    pub result: Said<'a>,
    /// The result's text, if it has been encoded ahead.
    encoded: Option<&'a RawValue>,
    pub is_error: bool,
}

/// What an API takes as a call's id.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ids {
    /// Up to 40 characters, and distinct within a reply.
    Loose,
    /// Up to 64 of `[A-Za-z0-9_-]`, and distinct within the conversation.
    Strict,
    /// Exactly nine letters and digits, and distinct within the conversation.
    Short,
}

pub(crate) fn conversation<'a>(request: &Request<'a>, ids: Ids) -> Vec<Item<'a>> {
    let model = request.model;
    let mut items = Vec::with_capacity(request.messages.len());
    let mut taken = HashSet::new();
    let shown = images_sent(request);
    let said = |content| said(model, content, &shown);
    let made_up = |text: String| Said { text: text.into(), images: Vec::new() };
    for (at, &message) in request.messages.iter().enumerate() {
        let said = match message {
            Message::User(user) => said(&user.content),
            Message::Custom(custom) => said(&custom.content),
            Message::Assistant(stored) if !stored.failed() => {
                if ids == Ids::Loose {
                    taken.clear();
                }
                if items.is_empty() {
                    items.push(Item::User(made_up(NO_START.into())));
                }
                let later = &request.messages[at + 1..];
                items.push(Item::Reply(reply(request, stored, later, &shown, |id| {
                    ids.fit(id, &mut taken)
                })));
                continue;
            }
            Message::BashExecution(run) if run.exclude_from_context != Some(true) => {
                made_up(shell_run(run))
            }
            Message::CompactionSummary(earlier) => made_up(format!(
                "The start of this conversation was replaced by a summary:\n\n<summary>\n{}\n</summary>",
                earlier.summary
            )),
            Message::BranchSummary(left) => made_up(format!(
                "Another approach was tried from here and then left. In short:\n\n<summary>\n{}\n</summary>",
                left.summary
            )),
            Message::Assistant(_)
            | Message::ToolResult(_)
            | Message::BashExecution(_)
            | Message::System(_)
            | Message::Other(_) => continue,
        };
        if !said.text.trim().is_empty() || !said.images.is_empty() {
            items.push(Item::User(said));
        }
    }
    items
}

/// For each number of replies from 0 to all, the tools to declare after that many. Unless the API
/// `takes_them_late`, all are declared at the start.
pub(crate) fn declarations<'a>(
    request: &Request<'a>,
    takes_them_late: bool,
) -> Vec<Vec<&'a ToolDefinition>> {
    let mut replies = 0;
    let mut added_after = HashMap::new();
    for message in &request.messages {
        match message {
            Message::Assistant(stored) if !stored.failed() => replies += 1,
            Message::System(change) if takes_them_late => added_after
                .extend(change.tools_added.iter().flatten().map(|tool| (&tool.name, replies))),
            _ => {}
        }
    }
    let point = |tool: &ToolDefinition| added_after.get(&tool.name).copied().unwrap_or(0);
    // Late tools need an early one to stand on.
    let has_early = request.tools.iter().any(|tool| point(tool) == 0);
    let mut points = vec![Vec::new(); replies + 1];
    for tool in request.tools.iter() {
        let at = if has_early { point(tool) } else { 0 };
        points[at].push(tool);
    }
    points
}

impl<'a> Reply<'a> {
    /// Whether there is anything beside thinking. Providers refuse a reply that has nothing else.
    pub fn has_substance(&self) -> bool {
        !self.calls.is_empty() || !self.content.text().trim().is_empty()
    }

    pub fn result_images(&self) -> Vec<&'a Image> {
        self.calls.iter().flat_map(|call| call.result.images.iter().copied()).collect()
    }
}

impl Call<'_> {
    pub fn result_text(&self) -> Text<'_> {
        match self.encoded {
            Some(json) => Text::Encoded(json),
            None => Text::Plain(Cow::Borrowed(&self.result.text)),
        }
    }
}

impl Ids {
    /// An id that does not fit becomes one that does, the same every time. The Responses API's ids
    /// are stored as `CALL|ITEM`.
    fn fit<'a>(self, stored: &'a str, taken: &mut HashSet<Cow<'a, str>>) -> Cow<'a, str> {
        let id = stored.split('|').next().unwrap_or(stored);
        let fits = match self {
            Self::Loose => (1..=40).contains(&id.len()),
            Self::Strict => (1..=64).contains(&id.len()) && id.chars().all(is_plain),
            Self::Short => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        };
        let mut id = Cow::Borrowed(id);
        let mut is_usable = fits && !taken.contains(&id);
        while !is_usable {
            let hash = digest(format!("{}{id}{stored}", taken.len()).as_ref());
            id = match self {
                Self::Short => format!("{:09x}", hash & 0xf_ffff_ffff).into(),
                Self::Loose | Self::Strict => format!("call_{hash:016x}").into(),
            };
            is_usable = !taken.contains(&id);
        }
        taken.insert(id.clone());
        id
    }
}

/// The images that go with a request, the oldest first, each with its message's place.
pub(crate) fn images_sent<'a>(request: &Request<'a>) -> Vec<(usize, &'a Image)> {
    let mut images = Vec::new();
    for (at, &message) in request.messages.iter().enumerate() {
        let content = match message {
            Message::User(user) => &user.content,
            Message::Custom(custom) => &custom.content,
            Message::ToolResult(result) => &result.content,
            _ => continue,
        };
        images.extend(content.images().map(|image| (at, image)));
    }
    if images.is_empty() || !request.model.sees_images() {
        return Vec::new();
    }
    let lessons = &request.model.lessons;
    if !lessons.refused.is_empty() {
        images.retain(|(_, image)| !lessons.refused.contains(&image_mark(image)));
    }
    images.split_off(images.len().saturating_sub(lessons.max_images.unwrap_or(usize::MAX)))
}

/// Tells one of a model's replies from its others.
pub(crate) fn reply_mark(reply: &AssistantMessage) -> u64 {
    reply.timestamp
}

pub(crate) fn data_url(Image { data, mime_type }: &Image) -> String {
    format!("data:{mime_type};base64,{data}")
}

pub(crate) fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-".contains(character)
}

fn reply<'a>(
    request: &Request<'a>,
    stored: &'a AssistantMessage,
    later: &[&'a Message],
    shown: &[(usize, &Image)],
    mut fit: impl FnMut(&'a str) -> Cow<'a, str>,
) -> Reply<'a> {
    let model = request.model;
    let until_next_reply =
        later.iter().take_while(|later| !matches!(later, Message::Assistant(r) if !r.failed()));
    let mut results: Vec<&ToolResult> = until_next_reply
        .filter_map(|&later| if let Message::ToolResult(r) = later { Some(r) } else { None })
        .collect();
    let calls = stored.content.tool_calls().map(|call| {
        let found = results.iter().position(|result| result.tool_call_id == call.id);
        let found = found.map(|at| results.remove(at));
        let mut result = found.map(|found| said(model, &found.content, shown)).unwrap_or_default();
        if result.text.trim().is_empty() {
            result.text = if found.is_some() { "(no output)" } else { NO_RESULT }.into();
        }
        let is_error = found.is_none_or(|found| found.is_error);
        let encoded = found.and_then(|found| request.encoded?.of(found));
        Call { stored: call, id: fit(&call.id), name: name(call), result, encoded, is_error }
    });
    let writer = (&*stored.api, &stored.provider, &stored.model);
    let is_own = writer == (model.api.name(), &model.provider, &model.id)
        && !model.lessons.refused.contains(&reply_mark(stored));
    Reply { content: &stored.content, is_own, calls: calls.collect() }
}

fn said<'a>(model: &Model, content: &'a Content, shown: &[(usize, &Image)]) -> Said<'a> {
    let text = content.text();
    let is_shown = |image: &&Image| shown.iter().any(|(_, shown)| std::ptr::eq(*shown, *image));
    let (images, left_out): (Vec<_>, Vec<_>) = content.images().partition(is_shown);
    if left_out.is_empty() {
        return Said { text, images };
    }
    let note = if model.sees_images() { IMAGE_REFUSED } else { IMAGE_LEFT_OUT };
    Said { text: format!("{text}\n{note}").into(), images }
}

/// A name that a model garbled would make a strict server refuse the session for good.
fn name(call: &ToolCall) -> Cow<'_, str> {
    if call.name.len() <= MAX_NAME_CHARS && call.name.chars().all(is_plain) {
        return call.name.as_str().into();
    }
    call.name.chars().take(MAX_NAME_CHARS).map(|c| if is_plain(c) { c } else { '_' }).collect()
}

fn shell_run(run: &BashExecution) -> String {
    let mut text = format!("I ran `{}`:\n```\n{}\n```", run.command, run.output.trim_end());
    match (run.cancelled, run.exit_code) {
        (true, _) => text.push_str("\nI stopped it before it finished."),
        (false, Some(code)) if code != 0 => text.push_str(&format!("\nIt exited with {code}.")),
        (false, _) => {}
    }
    if let Some(path) = &run.full_output_path
        && run.truncated
    {
        text.push_str(&format!("\nThat is the end of the output. All of it is in {path}."));
    }
    text
}
