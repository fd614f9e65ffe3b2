//! One turn: a reply, asked for as often as it takes, and then its tool calls.

use std::sync::Arc;

use agentd_llm::{Reply, Request};
use agentd_protocol::{AssistantMessage, Event, Message, Usage};

use crate::{Agent, Run, Selected, Stop, place::Calls};

impl Agent {
    /// Says whether there are results for the model to see.
    pub(crate) async fn turn(&self, run: &Run) -> Result<bool, Stop> {
        for hook in &self.hooks {
            run.unless_aborted(hook.before_turn(run)).await??;
        }
        let turn = run.unless_aborted(async { run.tally().turns + 1 }).await?;
        run.tally().turns = turn;
        run.host.emit(Event::TurnStart { turn });
        let mut usage = Usage::default();
        match self.reply(run, &mut usage).await {
            Ok(reply) => self.end_turn(run, Calls::new(reply, usage)).await,
            Err(stop) => {
                run.host.emit(Event::TurnEnd { turn, usage: Box::new(usage) });
                Err(stop)
            }
        }
    }

    /// The part of a turn that follows its reply.
    pub(crate) async fn end_turn(&self, run: &Run, calls: Calls) -> Result<bool, Stop> {
        let needs_answer = self.run_calls(run, &calls).await;
        let turn = run.tally().turns;
        run.host.emit(Event::TurnEnd { turn, usage: Box::new(calls.usage) });
        let needs_answer = needs_answer?;
        for hook in &self.hooks {
            run.unless_aborted(hook.after_turn(run, &calls.reply)).await??;
        }
        Ok(needs_answer)
    }

    /// Every attempt is stored. One that is retried is also hidden, as Pi does it.
    async fn reply(&self, run: &Run, usage: &mut Usage) -> Result<AssistantMessage, Stop> {
        let mut retries = 0;
        let mut before_pause = String::new();
        'attempts: loop {
            let mut reply = self.attempt(run).await?;
            for hook in &self.hooks {
                hook.after_response(run, &mut reply.message);
            }
            let message = &reply.message;
            *usage += &message.usage;
            run.spend(&message.usage);
            let text = if message.failed() { "".into() } else { message.content.text() };
            run.tally().text = format!("{before_pause}{text}");
            if reply.is_paused {
                before_pause.push_str(&text);
            }
            run.host.append(vec![Message::Assistant(Box::new(message.clone())).into()]).await?;
            for hook in &self.hooks {
                if hook.recover(run, &reply).await? {
                    continue 'attempts;
                }
            }
            let failure = match reply.failure {
                None if message.failed() => return Err(Stop::aborted()),
                None => return Ok(reply.message),
                Some(failure) => failure,
            };
            retries += 1;
            let retry = match self.retry.plan(retries, &failure) {
                Err(_) if self.hooks.iter().any(|hook| hook.rescue(run, &failure)) => None,
                planned => Some(planned?),
            };
            run.hide_last().await?;
            match retry {
                Some(retry) => run.wait_to_retry(retry).await?,
                None => retries = 0,
            }
        }
    }

    async fn attempt(&self, run: &Run) -> Result<Reply, Stop> {
        let mut context = run.host.context().await?;
        let changes = self.catch_up(&context);
        if !changes.is_empty() {
            run.host.append(changes).await?;
            context = run.host.context().await?;
        }
        let (system, input_tokens) = (context.system(), context.size().at_most());
        let mut messages: Vec<_> = context.messages.iter().map(|m| m.message.clone()).collect();
        // Holding on to it would make the session copy it at the next append.
        drop(context);
        for hook in &self.hooks {
            run.unless_aborted(hook.before_request(run, &mut messages)).await??;
        }
        let Selected { model, wanted, .. } = self.selection.get();
        let taps: Vec<_> = self.hooks.iter().filter_map(|hook| hook.tap()).collect();
        let mut encoded = self.encoded.lock().await;
        encoded.update(&messages);
        let request = Request {
            model: &model,
            system: &system.prompt(),
            tools: &system.tools,
            messages: messages.iter().map(Arc::as_ref).collect(),
            encoded: Some(&encoded),
            thinking: model.clamp(wanted),
            cache_key: Some(&self.cache_key),
            input_tokens,
            idle_timeout: self.idle_timeout,
            taps: &taps,
        };
        Ok(self.client.stream(&request, &|delta| run.host.emit(delta), &run.cancel).await)
    }
}
