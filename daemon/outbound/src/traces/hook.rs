//! The hook that makes a span of each request and each tool call of one run. It changes nothing.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use agentd_agent::{Carried, Hook, Output, Run, Selection, Stop, Tool, Verdict};
use agentd_llm::{Headers, Model, Tap};
use agentd_protocol::{AssistantMessage, Content, Message, StopReason, ToolCall, text::clip};
use agentd_secrets::Secrets;
use async_trait::async_trait;
use parking_lot::Mutex;

use super::{
    content::{Capture, finish_reason},
    runs::{MAIN_AGENT, Tracer},
    span::{Attribute, Kind, Span, SpanId, TraceId},
    variables::Settings,
};

/// Of an id that a provider has chosen.
const MAX_ID_BYTES: usize = 256;

pub struct Tracing {
    tracer: Arc<Tracer>,
    settings: Settings,
    subject: Subject,
    /// `None` unless content was asked for.
    capture: Option<Capture>,
    /// The trace and the run's span. It stays unset in a run that is not sampled.
    parent: OnceLock<(TraceId, SpanId)>,
    request: Mutex<Option<OpenRequest>>,
    /// By the call's id.
    calls: Mutex<HashMap<String, Span>>,
    /// How many of the run's denials belong to earlier turns.
    known_denials: Mutex<usize>,
}

/// Whose run is traced.
pub struct Subject {
    pub session_id: String,
    /// For a subagent, its kind.
    pub agent_name: Option<String>,
    pub selection: Selection,
    pub secrets: Secrets,
}

struct OpenRequest {
    span: Span,
    status: Option<u16>,
}

impl Tracing {
    pub fn new(tracer: Arc<Tracer>, settings: Settings, subject: Subject) -> Self {
        Self {
            capture: settings.captures_content.then(|| Capture(subject.secrets.clone())),
            tracer,
            settings,
            subject,
            parent: OnceLock::new(),
            request: Mutex::default(),
            calls: Mutex::default(),
            known_denials: Mutex::default(),
        }
    }

    fn begin(&self, operation: &str, target: &str) -> Option<Span> {
        let &(trace_id, parent) = self.parent.get()?;
        let mut span = Span::new(trace_id, Some(parent), operation, target);
        span.set_text("gen_ai.conversation.id", &self.subject.session_id);
        Some(span)
    }

    fn begin_call(&self, call: &ToolCall) -> Option<Span> {
        let mut span = self.begin("execute_tool", &call.name)?;
        span.set_text("gen_ai.tool.name", &call.name);
        span.set_text("gen_ai.tool.type", "function");
        span.set_text("gen_ai.tool.call.id", clip(&call.id, MAX_ID_BYTES));
        if let Some(capture) = &self.capture {
            let arguments = capture.arguments(&call.arguments);
            span.set_text("gen_ai.tool.call.arguments", arguments.to_string());
        }
        Some(span)
    }

    /// An error's words may quote a prompt or a command, so they are content too.
    fn captured(&self, text: &str) -> Option<String> {
        Some(self.capture.as_ref()?.text(text))
    }

    fn finish(&self, span: Span) {
        self.tracer.exporter.finish(&self.settings.destination, span);
    }
}

#[async_trait]
impl Hook for Tracing {
    async fn before_run(&self, run: &Run) -> Result<(), Stop> {
        let name = self.subject.agent_name.as_deref().unwrap_or(MAIN_AGENT);
        let Some(parent) = self.tracer.open(run, name, &self.settings, self.capture.as_ref())
        else {
            return Ok(());
        };
        let _ = self.parent.set(parent);
        self.tracer.describe(run, |span| set_model(span, &self.subject.selection.model()));

        let Some(capture) = &self.capture else { return Ok(()) };
        let context = run.host.context().await?;
        let instructions = capture.instructions(&context.system().prompt());
        let mut messages = context.messages.iter().map(|stored| stored.message.clone());
        let prompt = messages.rfind(|message| matches!(**message, Message::User(_)));
        let input = capture.input(prompt.as_slice());
        self.tracer.describe(run, |span| {
            span.set_text("gen_ai.system_instructions", instructions);
            span.set_text("gen_ai.input.messages", input);
        });
        Ok(())
    }

    async fn before_request(&self, _: &Run, messages: &mut Vec<Arc<Message>>) -> Result<(), Stop> {
        let model = self.subject.selection.model();
        let Some(mut span) = self.begin("chat", &model.id) else { return Ok(()) };
        span.kind = Kind::Client;
        set_model(&mut span, &model);
        span.set("gen_ai.request.stream", Attribute::Flag(true));
        if let Some((host, port)) = model.server() {
            span.set_text("server.address", host);
            span.set("server.port", Attribute::Count(port.into()));
        }
        if let Some(capture) = &self.capture {
            span.set_text("gen_ai.input.messages", capture.input(messages));
        }
        *self.request.lock() = Some(OpenRequest { span, status: None });
        Ok(())
    }

    fn tap(&self) -> Option<&dyn Tap> {
        Some(self)
    }

    fn after_response(&self, _: &Run, reply: &mut AssistantMessage) {
        let Some(OpenRequest { mut span, status }) = self.request.lock().take() else { return };
        span.set_usage(&reply.usage);
        let reason = finish_reason(reply.stop_reason).into();
        span.set("gen_ai.response.finish_reasons", Attribute::Texts(vec![reason]));
        if let Some(id) = &reply.response_id {
            span.set_text("gen_ai.response.id", clip(id, MAX_ID_BYTES));
        }
        if reply.failed() {
            let kind = match status {
                _ if reply.stop_reason == StopReason::Aborted => "aborted".into(),
                Some(status @ 300..) => status.to_string(),
                Some(_) => "broken_stream".into(),
                None => "no_response".into(),
            };
            span.fail(kind, self.captured(reply.error_message.as_deref().unwrap_or_default()));
        }
        if let Some(capture) = &self.capture {
            span.set_text("gen_ai.output.messages", capture.output(reply));
        }
        self.finish(span);
    }

    async fn before_execute(&self, _: &Run, _: &dyn Tool, call: &ToolCall) -> Verdict {
        if let Some(span) = self.begin_call(call) {
            self.calls.lock().insert(call.id.clone(), span);
        }
        Verdict::Allow
    }

    async fn after_tool(&self, _: &Run, call: &ToolCall, output: &mut Output) {
        let Some(mut span) = self.calls.lock().remove(&call.id) else { return };
        if let Some(capture) = &self.capture {
            let result = Content::Blocks(output.content.clone());
            span.set_text("gen_ai.tool.call.result", capture.text(&result.text()));
        }
        if output.is_error {
            span.fail("tool_error", None);
        }
        self.finish(span);
    }

    /// A call that was denied never started, so its span has no length.
    async fn after_turn(&self, run: &Run, reply: &AssistantMessage) -> Result<(), Stop> {
        let denials = run.tally().denied.clone();
        let known = std::mem::replace(&mut *self.known_denials.lock(), denials.len());
        let new = denials.get(known..).unwrap_or_default();
        for call in reply.content.tool_calls() {
            if let Some(denial) =
                new.iter().find(|it| it.call_id == call.id && it.tool == call.name)
                && let Some(mut span) = self.begin_call(call)
            {
                span.fail("denied", self.captured(&denial.reason));
                self.finish(span);
            }
        }
        Ok(())
    }

    async fn resume(&self, run: &Run, _: &Carried) -> Result<(), Stop> {
        *self.known_denials.lock() = run.tally().denied.len();
        self.before_run(run).await
    }
}

#[async_trait]
impl Tap for Tracing {
    async fn outgoing(&self, _: &str, _: &mut Headers, _: &mut String) {}

    async fn incoming(&self, _: &str, status: u16, _: &Headers) {
        if let Some(request) = &mut *self.request.lock() {
            request.status = Some(status);
        }
    }
}

fn set_model(span: &mut Span, model: &Model) {
    let provider = match &*model.provider {
        "amazon-bedrock" => "aws.bedrock",
        "azure" => "azure.ai.openai",
        "google" => "gcp.gemini",
        "google-vertex" => "gcp.vertex_ai",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        same => same,
    };
    span.set_text("gen_ai.provider.name", provider);
    span.set_text("gen_ai.request.model", &model.id);
}
