//! An extension as a run's [`Hook`]: each point of the seam, put to its process if it has subscribed.

use std::{sync::Arc, time::Duration};

use agentd_agent::{Carried, Finish, Hook, Output, Queue, Run, Stop, SystemState, Tool, Verdict};
use agentd_harness::mask_output;
use agentd_llm::{Headers, Tap};
use agentd_protocol::{json::encode, method::*, *};
use agentd_tools::images;
use async_trait::async_trait;
use futures_util::FutureExt;

use crate::extension::{Extension, MAX_DATA_BYTES};

/// For the hooks that an abort does not cut short.
const ABORT_GRACE: Duration = Duration::from_secs(2);
/// No extension has a say in what the mode tells the model.
const MODE_SECTION: &str = SystemState::MODE_SECTION;

pub struct RunHooks {
    pub extension: Arc<Extension>,
    /// The run's, which `hook/beforeRun` is told of.
    pub skills: Arc<[SkillInfo]>,
}

/// What a subagent has of it.
pub struct SubagentHooks(pub RunHooks);

impl RunHooks {
    fn name_of_state(&self) -> String {
        format!("extension {}", self.extension.path().display())
    }

    fn entries(&self, messages: Vec<Injection>) -> Vec<EntryBody> {
        let checked = messages.into_iter().map(|mut message| {
            message.sender.custom_type.get_or_insert("extension".into());
            self.extension
                .message(message)
                .inspect_err(|error| self.extension.fault(None, &error.message))
        });
        checked.flatten().map(Queue::message).collect()
    }

    fn content(&self, blocks: Vec<Block>) -> Result<Vec<Block>, String> {
        let mut bytes = 0;
        let check = |block| match block {
            Block::Image(image) => images::check(&image).map(Block::Image),
            Block::Text { text, .. } if bytes + text.len() <= MAX_DATA_BYTES => {
                bytes += text.len();
                Ok(Block::text(text))
            }
            _ => Err(format!(
                "a result has only images and up to {} MiB of text",
                MAX_DATA_BYTES >> 20
            )),
        };
        blocks.into_iter().map(check).collect()
    }
}

#[async_trait]
impl Hook for RunHooks {
    async fn before_start(
        &self,
        prompt: &QueuedPrompt,
        system: &(dyn Fn() -> SystemState + Sync),
    ) -> Vec<EntryBody> {
        *self.extension.shaping.lock() = RunChange::default();
        if !self.extension.wants(HookName::BeforeRun) {
            return Vec::new();
        }
        let state = system();
        let told = || RunHook {
            prompt: prompt.text.clone(),
            images: prompt.images.clone(),
            system_prompt: state.prompt(),
            sections: state.sections.clone(),
            tools: state.tools.iter().map(|tool| tool.name.clone()).collect(),
            skills: self.skills.to_vec(),
        };
        let mut change = self.extension.hook::<OnBeforeRun>(HookName::BeforeRun, told).await;
        // An addition is a section of its own, so that the rest is not stored again.
        if let Some(added) =
            change.system_prompt.as_deref().and_then(|whole| whole.strip_prefix(&state.prompt()))
        {
            let free = (1..)
                .map(|number| format!("extension_{number}"))
                .find(|name| !state.sections.contains_key(name));
            if let Some(name) = free
                && !added.trim().is_empty()
            {
                change.sections.insert(name, Some(added.trim().into()));
            }
            change.system_prompt = None;
        }
        for text in change.sections.values_mut().chain([&mut change.system_prompt]).flatten() {
            self.extension.secrets.mask(text);
        }
        let entries = self.entries(std::mem::take(&mut change.messages));
        *self.extension.shaping.lock() = change;
        entries
    }

    fn system(&self, state: &mut SystemState, _: &[Arc<dyn Tool>]) {
        let RunChange { system_prompt, sections, .. } = &*self.extension.shaping.lock();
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
        self.extension
            .hook::<OnTurnStart>(HookName::TurnStart, || TurnHook {
                turn: run.tally().turns + 1,
                reply: None,
            })
            .await;
        Ok(())
    }

    async fn before_request(&self, _: &Run, messages: &mut Vec<Arc<Message>>) -> Result<(), Stop> {
        let change = self
            .extension
            .hook::<OnContext>(HookName::Context, || ContextHook { messages: messages.clone() })
            .await;
        if let Some(changed) = change.messages {
            *messages = changed;
        }
        Ok(())
    }

    fn tap(&self) -> Option<&dyn Tap> {
        let hooks =
            [HookName::ProviderHeaders, HookName::ProviderRequest, HookName::ProviderResponse];
        hooks.into_iter().any(|hook| self.extension.wants(hook)).then_some(self)
    }

    async fn before_tool(&self, run: &Run, tool: &dyn Tool, call: &mut ToolCall) -> Verdict {
        let blocked = |why| {
            Verdict::Deny(format!(
                "This call was blocked, as the extension {} failed to check it: {why}",
                self.extension.path().display()
            ))
        };
        match self.extension.try_hook::<OnToolCall>(HookName::ToolCall, || about(run, call)).await {
            Some(Err(problem)) => blocked(problem),
            Some(Ok(CallChange { block: Some(reason), .. })) => Verdict::Deny(format!(
                "This call was blocked: {}",
                self.extension.presentable(&reason)
            )),
            Some(Ok(CallChange { arguments: Some(changed), .. })) => match tool.prepare(changed) {
                Ok(arguments) => {
                    call.arguments = arguments;
                    Verdict::Allow
                }
                Err(problem) => {
                    self.extension
                        .fault(None, &format!("hook/toolCall gave wrong arguments: {problem}"));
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
            briefly(run, self.extension.hook::<OnToolResult>(HookName::ToolResult, told)).await;
        let report = |problem: &dyn std::fmt::Display| {
            self.extension.fault(None, &format!("hook/toolResult: {problem}"))
        };
        output.is_error = is_error.unwrap_or(output.is_error);
        if let Some(Ok(details)) = details
            .map(|details| self.extension.storable(details).inspect_err(|error| report(error)))
        {
            output.details = Some(details);
        }
        if let Some(Ok(content)) =
            content.map(|blocks| self.content(blocks).inspect_err(|problem| report(problem)))
        {
            output.content = content;
            mask_output(&self.extension.secrets, output);
        }
    }

    async fn after_turn(&self, run: &Run, reply: &AssistantMessage) -> Result<(), Stop> {
        self.extension
            .hook::<OnTurnEnd>(HookName::TurnEnd, || TurnHook {
                turn: run.tally().turns,
                reply: Some(reply.clone()),
            })
            .await;
        Ok(())
    }

    async fn before_finish(&self, run: &Run) -> Result<Finish, Stop> {
        let entries = self.entries(
            self.extension
                .hook::<OnBeforeSettle>(HookName::BeforeSettle, || Empty {})
                .await
                .messages,
        );
        if entries.is_empty() {
            return Ok(Finish::Done);
        }
        run.host.append(entries).await?;
        Ok(Finish::Continue)
    }

    async fn after_run(&self, run: &Run) {
        briefly(run, self.extension.hook::<OnRunEnd>(HookName::RunEnd, || run.tally().clone()))
            .await;
    }

    fn carry(&self, state: &mut Carried) {
        state.put(&self.name_of_state(), &*self.extension.shaping.lock());
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        *self.extension.shaping.lock() = state.get(&self.name_of_state())?;
        Ok(())
    }
}

#[async_trait]
impl Tap for RunHooks {
    async fn outgoing(&self, model: &str, headers: &mut Headers, body: &mut String) {
        let told = || HeadersHook { model: model.into(), headers: headers.shown() };
        for (name, value) in
            self.extension.hook::<OnProviderHeaders>(HookName::ProviderHeaders, told).await.headers
        {
            if let Err(problem) = headers.set(&name, value.as_deref()) {
                self.extension.fault(None, &problem);
            }
        }
        let told = || PayloadHook {
            model: model.into(),
            payload: serde_json::from_str(body).unwrap_or_default(),
        };
        if let Some(payload) =
            self.extension.hook::<OnProviderRequest>(HookName::ProviderRequest, told).await.payload
        {
            *body = encode(&payload);
        }
    }

    async fn incoming(&self, model: &str, status: u16, headers: &Headers) {
        let told = || ResponseHook { model: model.into(), status, headers: headers.shown() };
        self.extension.hook::<OnProviderResponse>(HookName::ProviderResponse, told).await;
    }
}

#[async_trait]
impl Hook for SubagentHooks {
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
