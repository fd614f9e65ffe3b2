//! A session as its run sees it.

use std::sync::Arc;

use agentd_agent::{Context, Host, Log, Stop};
use agentd_protocol::{Delivery, EntryBody, Error, Event, Question, Resolution};
use async_trait::async_trait;

use super::{Handle, runs::Due};

#[async_trait]
impl Host for Handle {
    fn emit(&self, event: Event) {
        self.send(|session| session.emit(event));
    }

    async fn append(&self, entries: Vec<EntryBody>) -> Result<(), Error> {
        self.append_and_charge(entries).await
    }

    async fn context(&self) -> Result<Arc<Context>, Error> {
        self.call(|session| Ok(session.log.context()?)).await
    }

    async fn log(&self) -> Result<Log, Error> {
        self.call(|session| Ok(session.log.clone())).await
    }

    async fn has_queued(&self) -> Result<bool, Error> {
        self.call(|session| Ok(!session.queue.prompts().is_empty())).await
    }

    async fn until_queued(&self) -> Result<(), Error> {
        let mut has_queued = self.call(|session| Ok(session.has_queued.subscribe())).await?;
        has_queued.wait_for(|&any| any).await.map(drop).map_err(|_| crate::shutting_down())
    }

    async fn deliver(&self, delivery: Delivery) -> Result<bool, Error> {
        let mut screened = Vec::new();
        loop {
            let known = screened.clone();
            match self.call(move |session| session.deliver(delivery, &known)).await? {
                Due::Delivered(any) => return Ok(any),
                Due::Unscreened(prompt, cancel) => {
                    let kept = cancel.run_until_cancelled(self.screen(*prompt, false)).await;
                    screened.extend(kept.ok_or_else(Stop::aborted)??);
                }
            }
        }
    }

    async fn can_ask(&self) -> Result<bool, Error> {
        match self.call(|session| Ok((session.can_ask(), session.lineage.clone()))).await? {
            (false, Some(lineage)) => lineage.parent.host.can_ask().await,
            (can_ask, _) => Ok(can_ask),
        }
    }

    async fn ask(&self, question: Question) -> Result<Resolution, Error> {
        match self.call(|session| Ok(session.runs.caps.policy)).await? {
            Some(policy) => Ok(Resolution::Answered { answer: question.answer_by(policy) }),
            None => self.ask_upwards(question).await,
        }
    }
}
