//! An extension as a [`Hook`]: each point of the seam, put to its process if it has subscribed.

use std::{path::Path, sync::Arc, time::Duration};

use agentd_agent::{
    Change, Hook, Input, Output, Proposal, Queue, Run, Settle, Stop, SystemState, Tool, Verdict,
};
use agentd_harness::{Masking, schema::is_too_deep};
use agentd_llm::{Headers, Tap};
use agentd_protocol::{json::encode, method::*, *};
use agentd_tools::images;
use async_trait::async_trait;
use futures_util::FutureExt;
use serde_json::Value;

use super::Extension;
use crate::{blocking, session::Session};

/// For the hooks that an abort does not cut short.
const ABORT_GRACE: Duration = Duration::from_secs(2);
/// For a piece of data, a text, or a tool's result apart from its images.
const MAX_BYTES: usize = 1 << 20;
/// The next run reads from it which tools the mode has withheld.
const MODE_SECTION: &str = "mode";

/// What a subagent has of it.
pub(super) struct ForChild(pub Arc<Extension>);

impl Extension {
    /// As it may be stored.
    pub fn storable(&self, value: Value) -> Result<Value, Error> {
        let mut text = encode(&value);
        if is_too_deep(&value) || text.len() > MAX_BYTES {
            let problem = format!(
                "the data is over {} MiB or {} levels deep; store less",
                MAX_BYTES >> 20,
                agentd_harness::schema::MAX_DEPTH
            );
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        Ok(if self.secrets.mask(&mut text) == 0 {
            value
        } else {
            serde_json::from_str(&text).unwrap_or_default()
        })
    }

    /// Checks a message for the model.
    pub fn message(
        &self,
        Injection { mut text, images, mut sender }: Injection,
    ) -> Result<QueuedPrompt, Error> {
        let invalid = |problem: String| Error::new(ErrorKind::InvalidParams, problem);
        if text.trim().is_empty() && images.is_empty() {
            return Err(invalid("the message is empty; give `text` or `images`".into()));
        }
        sender.custom_type.as_deref().map_or(Ok(()), Self::check_type)?;
        sender.details = sender.details.map(|details| self.storable(details)).transpose()?;
        self.secrets.mask(&mut text);
        let images = images
            .iter()
            .map(images::check)
            .collect::<Result<_, _>>()
            .map_err(|problem| invalid(format!("an image: {problem}")))?;
        Ok(QueuedPrompt {
            id: String::new(),
            delivery: Delivery::Steer,
            text,
            command: None,
            images,
            sender: Some(sender),
        })
    }

    /// The daemon believes entries of its own types, such as what the user has allowed.
    pub fn check_type(custom_type: &str) -> Result<(), Error> {
        if custom_type.starts_with("agentd.") || !(1..=200).contains(&custom_type.len()) {
            let problem = "`customType` has from 1 to 200 bytes, and does not start with `agentd.`";
            return Err(Error::new(ErrorKind::InvalidParams, problem));
        }
        Ok(())
    }

    async fn skills(&self) -> Vec<SkillInfo> {
        let found = async {
            let basis = self.session()?.call(Session::basis).await?;
            blocking(move || {
                Ok(basis.config().skills().into_iter().map(|skill| skill.info).collect())
            })
            .await
        };
        found.await.unwrap_or_default()
    }

    fn entries(&self, messages: Vec<Injection>) -> Vec<EntryBody> {
        let checked = messages.into_iter().map(|mut message| {
            message.sender.custom_type.get_or_insert("extension".into());
            self.message(message).inspect_err(|error| self.fault(None, &error.message))
        });
        checked.flatten().map(Queue::message).collect()
    }

    fn content(&self, blocks: Vec<Block>) -> Result<Vec<Block>, String> {
        let mut bytes = 0;
        let check = |block| match block {
            Block::Image(image) => images::check(&image).map(Block::Image),
            Block::Text { text, .. } if bytes + text.len() <= MAX_BYTES => {
                bytes += text.len();
                Ok(Block::text(text))
            }
            _ => Err(format!("a result has only images and up to {} MiB of text", MAX_BYTES >> 20)),
        };
        blocks.into_iter().map(check).collect()
    }
}

#[async_trait]
impl Hook for Extension {
    async fn trust(&self, folder: &Path) -> TrustDecision {
        self.hook::<OnProjectTrust>(HookName::ProjectTrust, || TrustHook { folder: folder.into() })
            .await
    }

    async fn session_start(&self, is_reload: bool) {
        self.hook::<OnSessionStart>(HookName::SessionStart, || SessionHook { is_reload }).await;
    }

    async fn input(&self, prompt: &mut QueuedPrompt, opens_run: bool) -> Input {
        let told = || InputHook {
            text: prompt.text.clone(),
            images: prompt.images.clone(),
            delivery: (!opens_run).then_some(prompt.delivery),
            from_extension: prompt.sender.is_some(),
        };
        let InputChange { text, images, handled } =
            self.hook::<OnInput>(HookName::Input, told).await;
        if !handled && (text.is_some() || images.is_some()) {
            let (text, images) =
                (text.unwrap_or(prompt.text.clone()), images.unwrap_or(prompt.images.clone()));
            match self.message(Injection { text, images, ..Injection::default() }) {
                Ok(changed) => (prompt.text, prompt.images) = (changed.text, changed.images),
                Err(error) => self.fault(None, &format!("hook/input: {error}")),
            }
        }
        if handled { Input::Handled } else { Input::Deliver }
    }

    async fn before_start(
        &self,
        prompt: &QueuedPrompt,
        system: &(dyn Fn() -> SystemState + Sync),
    ) -> Vec<EntryBody> {
        *self.shaping.lock() = RunChange::default();
        if !self.wants(HookName::BeforeRun) {
            return Vec::new();
        }
        let (state, skills) = (system(), self.skills().await);
        let told = || RunHook {
            prompt: prompt.text.clone(),
            images: prompt.images.clone(),
            system_prompt: state.prompt(),
            sections: state.sections.clone(),
            tools: state.tools.iter().map(|tool| tool.name.clone()).collect(),
            skills,
        };
        let mut change = self.hook::<OnBeforeRun>(HookName::BeforeRun, told).await;
        // An addition is a section of its own, so that the rest is not stored again.
        if let Some(added) =
            change.system_prompt.as_deref().and_then(|whole| whole.strip_prefix(&state.prompt()))
        {
            let free = (1..)
                .map(|number| format!("extension_{number}"))
                .find(|name| !state.sections.contains_key(name));
            change.sections.extend(
                free.zip(Some(Some(added.trim().into())).filter(|_| !added.trim().is_empty())),
            );
            change.system_prompt = None;
        }
        change
            .sections
            .values_mut()
            .chain([&mut change.system_prompt])
            .flatten()
            .for_each(|text| _ = self.secrets.mask(text));
        let entries = self.entries(std::mem::take(&mut change.messages));
        *self.shaping.lock() = change;
        entries
    }

    fn system(&self, state: &mut SystemState, _: &[Arc<dyn Tool>]) {
        let RunChange { system_prompt, sections, .. } = &*self.shaping.lock();
        if let Some(whole) = system_prompt {
            state.sections.retain(|name, _| name == MODE_SECTION);
            let mode = state.sections.get(MODE_SECTION).map(String::as_str).unwrap_or_default();
            let own = if mode.is_empty() { whole.clone() } else { whole.replace(mode, "") };
            state.sections.shift_insert(0, "preamble".into(), own);
        }
        for (name, text) in sections.iter().filter(|(name, _)| *name != MODE_SECTION) {
            match text {
                Some(text) => state.sections.insert(name.clone(), text.clone()),
                None => state.sections.shift_remove(name),
            };
        }
    }

    async fn before_turn(&self, run: &Run) -> Result<(), Stop> {
        self.hook::<OnTurnStart>(HookName::TurnStart, || TurnHook {
            turn: run.tally().turns + 1,
            reply: None,
        })
        .await;
        Ok(())
    }

    async fn before_request(&self, _: &Run, messages: &mut Vec<Arc<Message>>) -> Result<(), Stop> {
        let change = self
            .hook::<OnContext>(HookName::Context, || ContextHook { messages: messages.clone() })
            .await;
        change.messages.into_iter().for_each(|changed| *messages = changed);
        Ok(())
    }

    fn tap(&self) -> Option<&dyn Tap> {
        let hooks =
            [HookName::ProviderHeaders, HookName::ProviderRequest, HookName::ProviderResponse];
        hooks.into_iter().any(|hook| self.wants(hook)).then_some(self)
    }

    async fn before_tool(&self, run: &Run, tool: &dyn Tool, call: &mut ToolCall) -> Verdict {
        let blocked = |why| {
            Verdict::Deny(format!(
                "This call was blocked, as the extension {} failed to check it: {why}",
                self.path().display()
            ))
        };
        match self.try_hook::<OnToolCall>(HookName::ToolCall, || about(run, call)).await {
            Some(Err(problem)) => blocked(problem),
            Some(Ok(CallChange { block: Some(reason), .. })) => {
                Verdict::Deny(format!("This call was blocked: {}", self.presentable(&reason)))
            }
            Some(Ok(CallChange { arguments: Some(changed), .. })) => match tool.prepare(changed) {
                Ok(arguments) => {
                    call.arguments = arguments;
                    Verdict::Allow
                }
                Err(problem) => {
                    self.fault(None, &format!("hook/toolCall gave wrong arguments: {problem}"));
                    blocked(problem)
                }
            },
            None | Some(Ok(_)) => Verdict::Allow,
        }
    }

    async fn after_tool(&self, run: &Run, call: &ToolCall, output: &mut Output) {
        let told = || ResultHook {
            call: about(run, call),
            content: output.content.clone(),
            details: output.details.clone(),
            is_error: output.is_error,
        };
        let ResultChange { content, details, is_error } =
            briefly(run, self.hook::<OnToolResult>(HookName::ToolResult, told)).await;
        let report = |problem: &dyn std::fmt::Display| {
            self.fault(None, &format!("hook/toolResult: {problem}"))
        };
        output.is_error = is_error.unwrap_or(output.is_error);
        if let Some(Ok(details)) =
            details.map(|details| self.storable(details).inspect_err(|error| report(error)))
        {
            output.details = Some(details);
        }
        if let Some(Ok(content)) =
            content.map(|blocks| self.content(blocks).inspect_err(|problem| report(problem)))
        {
            output.content = content;
            Masking(self.secrets.clone()).after_tool(run, call, output).await;
        }
    }

    async fn after_turn(&self, run: &Run, reply: &AssistantMessage) -> Result<(), Stop> {
        self.hook::<OnTurnEnd>(HookName::TurnEnd, || TurnHook {
            turn: run.tally().turns,
            reply: Some(reply.clone()),
        })
        .await;
        Ok(())
    }

    async fn before_settle(&self, run: &Run) -> Result<Settle, Stop> {
        let entries = self.entries(
            self.hook::<OnBeforeSettle>(HookName::BeforeSettle, || Empty {}).await.messages,
        );
        if entries.is_empty() {
            return Ok(Settle::Done);
        }
        run.host.append(entries).await?;
        Ok(Settle::Continue)
    }

    async fn after_run(&self, run: &Run) {
        briefly(run, self.hook::<OnRunEnd>(HookName::RunEnd, || run.tally().clone())).await;
    }

    async fn before_change(&self, proposal: Proposal<'_>) -> Intervention {
        let mut intervention = match proposal {
            Proposal::Compaction(about) => {
                self.hook::<OnBeforeCompaction>(HookName::BeforeCompaction, || about.clone()).await
            }
            Proposal::Move(about) => {
                self.hook::<OnBeforeMove>(HookName::BeforeMove, || about.clone()).await
            }
            Proposal::Fork(about) => {
                self.hook::<OnBeforeFork>(HookName::BeforeFork, || about.clone()).await
            }
            Proposal::Leave(about) => {
                self.hook::<OnBeforeLeave>(HookName::BeforeLeave, || about.clone()).await
            }
        };
        intervention.summary.iter_mut().for_each(|summary| _ = self.secrets.mask(summary));
        intervention
    }

    async fn after_change(&self, change: &Change) {
        match change {
            Change::Move(about) => {
                self.hook::<OnAfterMove>(HookName::AfterMove, || about.clone()).await
            }
            Change::Model(about) => {
                self.hook::<OnModelSelect>(HookName::ModelSelect, || about.clone()).await
            }
        };
    }

    async fn session_end(&self, is_reload: bool) {
        self.hook::<OnSessionEnd>(HookName::SessionEnd, || SessionHook { is_reload }).await;
    }
}

#[async_trait]
impl Tap for Extension {
    async fn outgoing(&self, model: &str, headers: &mut Headers, body: &mut String) {
        let told = || HeadersHook { model: model.into(), headers: headers.shown() };
        for (name, value) in
            self.hook::<OnProviderHeaders>(HookName::ProviderHeaders, told).await.headers
        {
            let _ =
                headers.set(&name, value.as_deref()).map_err(|problem| self.fault(None, &problem));
        }
        let told = || PayloadHook {
            model: model.into(),
            payload: serde_json::from_str(body).unwrap_or_default(),
        };
        if let Some(payload) =
            self.hook::<OnProviderRequest>(HookName::ProviderRequest, told).await.payload
        {
            *body = encode(&payload);
        }
    }

    async fn incoming(&self, model: &str, status: u16, headers: &Headers) {
        let told = || ResponseHook { model: model.into(), status, headers: headers.shown() };
        self.hook::<OnProviderResponse>(HookName::ProviderResponse, told).await;
    }
}

#[async_trait]
impl Hook for ForChild {
    fn tap(&self) -> Option<&dyn Tap> {
        self.0.tap()
    }

    async fn before_tool(&self, run: &Run, tool: &dyn Tool, call: &mut ToolCall) -> Verdict {
        self.0.before_tool(run, tool, call).await
    }

    async fn after_tool(&self, run: &Run, call: &ToolCall, output: &mut Output) {
        self.0.after_tool(run, call, output).await;
    }
}

fn about(run: &Run, ToolCall { id, name, arguments, .. }: &ToolCall) -> CallHook {
    CallHook {
        call_id: id.clone(),
        name: name.clone(),
        arguments: arguments.clone(),
        by_subagent: run.parent.is_some(),
    }
}

async fn briefly<T: Default>(run: &Run, hook: impl Future<Output = T>) -> T {
    tokio::select! {
        biased;
        answer = hook => answer,
        () = run.cancel.cancelled().then(|()| tokio::time::sleep(ABORT_GRACE)) => T::default(),
    }
}
