//! What a server's refusals have shown that its requests must leave out or put otherwise.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap, HashSet},
};

use agentd_protocol::{
    AssistantMessage, Block, Content, Image, Object, ToolDefinition, socket::digest,
};
use serde_json::Value;

use crate::schema;

/// In the conversation and the tools, only these can go without changing what is said.
const OPTIONAL_FIELDS: [&str; 14] = [
    "annotations",
    "cache_control",
    "defer_loading",
    "detail",
    "eager_input_streaming",
    "extra_content",
    "is_error",
    "phase",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "reasoning_text",
    "status",
    "strict",
];
/// The members of a body that hold the conversation and the tools.
const CONVERSATION: [&str; 6] =
    ["messages", "input", "contents", "system", "systemInstruction", "tools"];
/// Inside those, the members whose keys are the API's, and not a model's or a tool's.
const STRUCTURE: [&str; 5] = ["content", "parts", "function", "tool_calls", "output"];
/// `provider` is OpenRouter's routing, which may say who must not see the request.
const NEEDED_SETTINGS: [&str; 4] = ["model", "stream", "provider", "type"];

#[derive(Clone, Default)]
pub(crate) struct Lessons {
    pub quirks: BTreeSet<Quirk>,
    /// Settings to leave out, as [`normal_name`] spells them.
    pub settings: BTreeSet<String>,
    /// Settings to leave out only when they have this value.
    values: Vec<(String, Value)>,
    fields: BTreeSet<&'static str>,
    pub betas: BTreeSet<String>,
    pub max_tools: Option<usize>,
    /// By [`tool_mark`].
    pub tools: HashMap<u64, ToolFault>,
    pub max_images: Option<usize>,
    /// The marks of images, and of the replies whose thinking is refused.
    pub refused: HashSet<u64>,
    /// An output limit for the request in hand. It is not remembered.
    pub ceiling: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Quirk {
    AdaptiveThinking,
    BudgetedThinking,
    ChatOnly,
    NeedsSignatures,
    NoDeveloperRole,
    NoImages,
    NoThinking,
    PlainPropertyNames,
    SimpleSchemasForAll,
    SimpleSchemasForServers,
    WantsMaxCompletionTokens,
    WantsMaxTokens,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ToolFault {
    Schema,
    Whole,
}

impl Lessons {
    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    /// Says whether that is new, and allowed.
    pub fn leave_out_field(&mut self, name: &str) -> bool {
        OPTIONAL_FIELDS
            .iter()
            .find(|field| **field == name)
            .is_some_and(|field| self.fields.insert(field))
    }

    /// Returns the value that the setting has in `body`.
    pub fn leave_out_value(&mut self, name: &str, body: &str) -> Option<Value> {
        let body: Value = serde_json::from_str(body).ok()?;
        let value =
            body.as_object()?.values().chain([&body]).find_map(|settings| settings.get(name))?;
        self.values.push((name.into(), value.clone()));
        Some(value.clone())
    }

    pub fn fit_tools<'a>(&self, tools: &'a [ToolDefinition]) -> Cow<'a, [ToolDefinition]> {
        let changes_schemas =
            [Quirk::PlainPropertyNames, Quirk::SimpleSchemasForAll, Quirk::SimpleSchemasForServers]
                .into_iter()
                .any(|quirk| self.has(quirk));
        if !changes_schemas && self.tools.is_empty() && self.max_tools.is_none() {
            return tools.into();
        }
        let mut fitted = Vec::new();
        for tool in tools {
            let fault = self.tools.get(&tool_mark(tool));
            if fault == Some(&ToolFault::Whole) {
                continue;
            }
            let mut parameters = schema::plain_object(&tool.parameters).into_owned();
            if fault.is_some()
                || self.has(Quirk::SimpleSchemasForAll)
                || self.has(Quirk::SimpleSchemasForServers) && is_servers(tool)
            {
                parameters = schema::simplified(&parameters);
            }
            if self.has(Quirk::PlainPropertyNames) {
                schema::rename_properties(&mut parameters);
            }
            fitted.push(ToolDefinition { parameters, ..tool.clone() });
        }
        while self.max_tools.is_some_and(|most| fitted.len() > most) {
            let of_server = fitted.iter().rposition(is_servers);
            fitted.remove(of_server.unwrap_or(fitted.len() - 1));
        }
        fitted.into()
    }

    /// Gives the arguments of a reply's calls the names that their tools know.
    pub fn restore_names(&self, tools: &[ToolDefinition], reply: &mut AssistantMessage) {
        let Content::Blocks(blocks) = &mut reply.content else { return };
        for block in blocks {
            if self.has(Quirk::PlainPropertyNames)
                && let Block::ToolCall(call) = block
                && let Some(tool) = tools.iter().find(|tool| tool.name == call.name)
            {
                schema::restore_names(&schema::plain_object(&tool.parameters), &mut call.arguments);
            }
        }
    }

    pub fn fit_body(&self, body: String) -> String {
        if self.settings.is_empty() && self.values.is_empty() && self.fields.is_empty() {
            return body;
        }
        let Ok(mut members) = serde_json::from_str::<Object>(&body) else { return body };
        self.drop_settings("", &mut members);
        for name in CONVERSATION {
            if let Some(conversation) = members.get_mut(name) {
                self.drop_fields(conversation);
            }
        }
        Value::Object(members).to_string()
    }

    /// A server may call `reasoning.effort` either `effort` or `reasoningEffort`.
    fn drop_settings(&self, parent: &str, settings: &mut Object) {
        settings.retain(|name, value| {
            if CONVERSATION.contains(&&**name) || NEEDED_SETTINGS.contains(&&**name) {
                return true;
            }
            if let Value::Object(inner) = value {
                self.drop_settings(name, inner);
            }
            let names = [normal_name(name), normal_name(&format!("{parent}{name}"))];
            !names.iter().any(|name| self.settings.contains(name))
                && !self.values.iter().any(|(refused, with)| refused == name && with == value)
        });
    }

    fn drop_fields(&self, value: &mut Value) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.drop_fields(item);
                }
            }
            Value::Object(members) => {
                members.retain(|name, _| !self.fields.contains(&**name));
                for name in STRUCTURE {
                    if let Some(inner) = members.get_mut(name) {
                        self.drop_fields(inner);
                    }
                }
            }
            _ => {}
        }
    }
}

pub(crate) fn is_servers(tool: &ToolDefinition) -> bool {
    tool.name.starts_with("mcp__")
}

/// The same for `top_p` and `topP`.
pub(crate) fn normal_name(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

/// It changes with the schema, so a tool that has been put right is offered again.
pub(crate) fn tool_mark(tool: &ToolDefinition) -> u64 {
    digest(format!("{}{}", tool.name, tool.parameters).as_ref())
}

pub(crate) fn image_mark(image: &Image) -> u64 {
    digest(image.data.as_ref())
}
