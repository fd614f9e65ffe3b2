//! Two small requests that show whether the system prompt and the tools really reach the model.
//!
//! Gateways drop a role that they do not know, and chat templates drop tools, both without a word.

use agentd_agent::{Agent, Context};
use agentd_llm::{Reply, Request};
use agentd_protocol::{Finding, FindingStatus, Message, ToolDefinition, Topic, Usage, UserMessage};
use agentd_session::size;
use serde_json::json;
use tokio_util::sync::CancellationToken;

const QUOTED_CHARS: usize = 120;

pub struct Subject {
    agent: Agent,
    /// The real one, as its length is what a server may choke on.
    system: String,
}

impl Subject {
    pub fn new(agent: Agent, context: &Context) -> Self {
        let system = agentd_agent::system(&agent.hooks, context).prompt();
        Self { agent, system }
    }

    pub async fn probe(&self) -> Vec<Finding> {
        let finding = |status, message: String| Finding::new(status, Topic::Probe, message);
        let model = self.agent.selection.model();
        // At the start, which is what a server with too small a window cuts off.
        let number = (100_000 + uuid::Uuid::new_v4().as_u128() % 900_000).to_string();
        let system = format!("The check number is {number}.\n\n{}", self.system);
        let first = self
            .ask(
                &system,
                &[],
                "What is the check number in your instructions? Answer with the number alone.",
            )
            .await;
        if let Some(failure) = first.failure {
            return vec![finding(
                FindingStatus::Error,
                format!("{} does not answer: {}", model.name(), failure.message),
            )];
        }
        let mut findings = vec![finding(
            FindingStatus::Ok,
            format!(
                "{} answers, first token after {} ms",
                model.name(),
                first.first_token.unwrap_or_default().as_millis()
            ),
        )];
        let said: String = first.message.content.text().trim().chars().take(QUOTED_CHARS).collect();
        let advice = match model.system_role() {
            "developer" => {
                "It is sent in the role `developer`; try compat.supportsDeveloperRole: false"
            }
            _ => {
                "Check the server's chat template and context size; a very small model may also just fail at this"
            }
        };
        findings.push(match first.message.content.text().contains(&number) {
            true => finding(FindingStatus::Ok, "the system prompt reaches the model".into()),
            false => finding(FindingStatus::Error, format!("the system prompt does not seem to reach the model: asked for a number in it, it said {said:?}. {advice}")),
        });

        let parameters = json!({ "type": "object", "properties": { "word": { "type": "string" } }, "required": ["word"] });
        let tool = ToolDefinition {
            name: "echo".into(),
            description: "Repeats a word.".into(),
            parameters,
            ..ToolDefinition::default()
        };
        let second = self.ask("", &[tool], "Call the echo function with word hello.").await;
        findings.push(match (&second.failure, second.message.content.tool_calls().any(|call| call.name == "echo")) {
            (Some(failure), _) => finding(FindingStatus::Error, format!("a request with a tool fails: {}", failure.message)),
            (None, true) => finding(FindingStatus::Ok, "the model calls tools".into()),
            (None, false) => finding(FindingStatus::Error, "the model did not call a tool when told to; check that it and the server's chat template support tools".into()),
        });

        let mut usage = first.message.usage;
        usage += &second.message.usage;
        findings.push(match &usage {
            usage if usage.total() == 0 => finding(
                FindingStatus::Warning,
                "the server reports no usage, so cost and budgets cannot be kept".into(),
            ),
            Usage { cost, .. } if cost.unknown => finding(
                FindingStatus::Ok,
                format!("the probe took {} tokens, at an unknown price", usage.total()),
            ),
            Usage { cost, .. } => finding(
                FindingStatus::Ok,
                format!("the probe took {} tokens, for ${:.4}", usage.total(), cost.total),
            ),
        });
        findings
    }

    async fn ask(&self, system: &str, tools: &[ToolDefinition], prompt: &str) -> Reply {
        let selected = self.agent.selection.get();
        let message = Message::User(UserMessage {
            content: prompt.to_owned().into(),
            ..UserMessage::default()
        });
        let request = Request {
            taps: &[],
            model: &selected.model,
            system,
            tools,
            messages: vec![&message],
            thinking: selected.thinking(),
            input_tokens: size::Size {
                counted: 0,
                estimated: size::of_text(system) + size::of_message(&message),
            }
            .at_most(),
            cache_key: None,
            idle_timeout: self.agent.idle_timeout,
        };
        self.agent.client.stream(&request, &drop, &CancellationToken::new()).await
    }
}
