//! A few small requests that show what really works with a model's server.
//!
//! Gateways drop a role that they do not know, and chat templates drop tools, both without a word.

use agentd_agent::{Agent, Context};
use agentd_llm::{Reply, Request};
use agentd_protocol::{
    AssistantMessage, Block, Content, Event, Finding,
    FindingStatus::{self, Skipped, Warning},
    Image, Message, ThinkingLevel, ToolDefinition, ToolResult, Topic, Usage, UserMessage,
};
use agentd_session::size;
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

const QUOTED_CHARS: usize = 120;
/// A green square of 64 by 64 pixels.
const GREEN_PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAIAAAAlC+aJAAAATElEQVR42u3PQQkAAAgAseufwqhG8C0MVmA1/SYgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgcFlT0gCXrcLQywAAAABJRU5ErkJggg==";
/// They come to more tokens than any provider needs before it caches.
const CACHED_LINES: usize = 450;
const MIN_WINDOW_FOR_CACHING: u64 = 16_000;

pub struct Subject {
    agent: Agent,
    /// The real one, as its length is what a server may choke on.
    system: String,
    findings: Mutex<Vec<Finding>>,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Question<'a> {
    system: &'a str,
    tools: &'a [ToolDefinition],
    messages: &'a [Message],
    /// The session's, unless given.
    thinking: Option<ThinkingLevel>,
    cache_key: Option<&'a str>,
}

impl Subject {
    pub fn new(agent: Agent, context: &Context) -> Self {
        let system = agentd_agent::system(&agent.hooks, context).prompt();
        Self { agent, system, findings: Mutex::default(), usage: Mutex::default() }
    }

    pub async fn probe(self) -> Vec<Finding> {
        let model = self.agent.selection.model();
        if let Some(warning) = self.agent.client.survey(&model).await {
            self.note(Warning, warning);
        }
        if self.try_system_prompt().await {
            self.try_tools_and_thinking().await;
            self.try_image().await;
            self.try_cache().await;
            self.note(
                FindingStatus::Ok,
                format!("its window is taken to be {} tokens", model.context_window()),
            );
            self.sum_up();
        }
        self.findings.into_inner()
    }

    /// Says whether the model answers at all.
    async fn try_system_prompt(&self) -> bool {
        let model = self.agent.selection.model();
        // At the start, which is what a server with too small a window cuts off.
        let number = (100_000 + uuid::Uuid::new_v4().as_u128() % 900_000).to_string();
        let system = &format!("The check number is {number}.\n\n{}", self.system);
        let prompt = "What is the check number in your instructions? Answer with the number alone.";
        let reply =
            self.ask(Question { system, messages: &[user(prompt)], ..Question::default() }).await;
        if let Some(failure) = reply.failure {
            self.fail(format!("{} does not answer: {}", model.name(), failure.message));
            return false;
        }
        let delay = reply.first_token.unwrap_or_default().as_millis();
        self.note(
            FindingStatus::Ok,
            format!("{} answers, first token after {delay} ms", model.name()),
        );
        if reply.message.content.text().contains(&number) {
            self.note(FindingStatus::Ok, "the system prompt reaches the model");
            return true;
        }
        let advice = match model.system_role() {
            "developer" => {
                "It is sent in the role `developer`; try compat.supportsDeveloperRole: false"
            }
            _ => {
                "Check the server's chat template and context size; a very small model may also just fail at this"
            }
        };
        self.fail(format!(
            "the system prompt does not seem to reach the model: asked for a number in it, it said {:?}. {advice}",
            quoted(&reply.message)
        ));
        true
    }

    /// Thinking goes back with a call's result, which is where a server checks its signature.
    async fn try_tools_and_thinking(&self) {
        let tools = &[ToolDefinition {
            name: "echo".into(),
            description: "Repeats a word.".into(),
            parameters: json!({ "type": "object", "properties": { "word": { "type": "string" } }, "required": ["word"] }),
            ..ToolDefinition::default()
        }];
        let level = self.agent.selection.model().clamp(ThinkingLevel::High);
        let thinking = Some(level);
        // A model that decides for itself does not think about what is too easy.
        let prompt = user(if level == ThinkingLevel::Off {
            "Call the echo function with word hello."
        } else {
            "Of hello, cat and sun, find the word whose letters' places in the alphabet have the highest sum. Call the echo function with it."
        });
        let messages = std::slice::from_ref(&prompt);
        let first = self.ask(Question { tools, messages, thinking, ..Question::default() }).await;
        if let Some(failure) = first.failure {
            return self.fail(format!("a request with a tool fails: {}", failure.message));
        }
        if first.message.content.tool_calls().all(|call| call.name != "echo") {
            return self.fail("the model did not call a tool when told to; check that it and the server's chat template support tools");
        }
        self.note(FindingStatus::Ok, "the model calls tools");
        if level == ThinkingLevel::Off {
            return self.note(Skipped, "thinking: the model is not known to think");
        }

        let has_thought = first.message.usage.reasoning > Some(0)
            || first
                .message
                .content
                .blocks()
                .iter()
                .any(|block| matches!(block, Block::Thinking { .. }));
        let mut messages = vec![prompt, Message::Assistant(Box::new(first.message.clone()))];
        messages.extend(first.message.content.tool_calls().map(|call| {
            Message::ToolResult(ToolResult {
                tool_call_id: call.id.clone(),
                tool_name: call.name.clone(),
                content: "done".to_owned().into(),
                ..ToolResult::default()
            })
        }));
        let second = self
            .ask(Question { tools, messages: &messages, thinking, ..Question::default() })
            .await;
        match second.failure {
            Some(failure) => self.fail(format!(
                "a call's result with the model's thinking is refused: {}",
                failure.message
            )),
            None if has_thought => {
                self.note(FindingStatus::Ok, "the model thinks, and takes its thinking back")
            }
            None => self.note(
                Warning,
                format!(
                    "the model showed no thinking at the level {level}; check compat.thinkingFormat"
                ),
            ),
        }
    }

    async fn try_image(&self) {
        if !self.agent.selection.model().sees_images() {
            return self.note(Skipped, "images: the model reads text only");
        }
        let image = Image { data: GREEN_PNG.into(), mime_type: "image/png".into() };
        let blocks = vec![
            Block::text("What colour is this image? Answer in one word."),
            Block::Image(image),
        ];
        let message = Message::User(UserMessage {
            content: Content::Blocks(blocks),
            ..UserMessage::default()
        });
        let reply = self.ask(Question { messages: &[message], ..Question::default() }).await;
        match reply.failure {
            Some(failure) => self.fail(format!("a request with an image fails: {}", failure.message)),
            None if reply.message.content.text().to_lowercase().contains("green") => {
                self.note(FindingStatus::Ok, "the model sees images");
            }
            None => self.note(Warning, format!(
                "the model does not seem to see images: of a green one it said {:?}. If it reads text only, say so in its `input`",
                quoted(&reply.message)
            )),
        }
    }

    async fn try_cache(&self) {
        if self.agent.selection.model().context_window() < MIN_WINDOW_FOR_CACHING {
            return self.note(Skipped, "caching: the window is too small for the test");
        }
        let key = uuid::Uuid::new_v4().to_string();
        let lines = (1..=CACHED_LINES)
            .map(|line| format!("Line {line} is only here to make this text long.\n"));
        let system = &format!("{key}\n{}", lines.collect::<String>());
        let mut usage = Usage::default();
        for prompt in ["Say one.", "Say two."] {
            let messages = &[user(prompt)];
            let reply = self
                .ask(Question { system, messages, cache_key: Some(&key), ..Question::default() })
                .await;
            if let Some(failure) = reply.failure {
                return self.fail(format!("a request to be cached fails: {}", failure.message));
            }
            usage = reply.message.usage;
        }
        if usage.cache_read > 0 {
            let news = format!(
                "caching works: {} of {} tokens were read from the cache",
                usage.cache_read,
                usage.prompt()
            );
            self.note(FindingStatus::Ok, news);
        } else {
            self.note(Warning, "the server reports no cache hit for a repeated prompt, so long sessions may be slow or dear");
        }
    }

    fn sum_up(&self) {
        let usage = self.usage.lock().clone();
        let tokens = usage.total();
        if tokens == 0 {
            self.note(Warning, "the server reports no usage, so cost and budgets cannot be kept");
        } else if usage.cost.unknown {
            self.note(
                FindingStatus::Ok,
                format!("the probe took {tokens} tokens, at an unknown price"),
            );
        } else {
            self.note(
                FindingStatus::Ok,
                format!("the probe took {tokens} tokens, for ${:.4}", usage.cost.total),
            );
        }
    }

    async fn ask(
        &self,
        Question { system, tools, messages, thinking, cache_key }: Question<'_>,
    ) -> Reply {
        let selected = self.agent.selection.get();
        let estimated = size::of_text(system) + messages.iter().map(size::of_message).sum::<u64>();
        let request = Request {
            taps: &[],
            encoded: None,
            model: &selected.model,
            system,
            tools,
            messages: messages.iter().collect(),
            thinking: thinking.unwrap_or(selected.thinking()),
            input_tokens: size::Size { counted: 0, estimated }.at_most(),
            cache_key,
            idle_timeout: self.agent.idle_timeout,
        };
        let tell_mends = |event| {
            if let Event::Notice { message, .. } = event {
                self.note(Warning, message);
            }
        };
        let reply =
            self.agent.client.stream(&request, &tell_mends, &CancellationToken::new()).await;
        *self.usage.lock() += &reply.message.usage;
        reply
    }

    fn note(&self, status: FindingStatus, message: impl Into<String>) {
        self.findings.lock().push(Finding::new(status, Topic::Probe, message));
    }

    fn fail(&self, message: impl Into<String>) {
        self.note(FindingStatus::Error, message);
    }
}

fn user(prompt: &str) -> Message {
    Message::User(UserMessage { content: prompt.to_owned().into(), ..UserMessage::default() })
}

fn quoted(reply: &AssistantMessage) -> String {
    reply.content.text().trim().chars().take(QUOTED_CHARS).collect()
}
