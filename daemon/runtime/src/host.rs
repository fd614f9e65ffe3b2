//! A session as its run sees it. What a subagent spends and asks travels up to its parent from here.

use std::sync::Arc;

use agentd_agent::{Context, Host, Log, Run};
use agentd_protocol::*;
use agentd_session::spending::SUBAGENT_KIND;
use async_trait::async_trait;

use crate::{
    handle::Handle,
    hook::Proposal,
    opening::screen,
    policy::OnBehalfOf,
    prompt_ends::Conclusion,
    runs::Parent,
    session::{Delivered, Session},
    shutting_down,
};

#[async_trait]
impl Host for Handle {
    fn emit(&self, event: Event) {
        self.0.frontends.emit(event);
    }

    /// What a subagent's entries have cost is recorded at once in its parent's file, and from there
    /// in each one above. So the root's file has all that its tree has spent, also after a crash.
    async fn append(&self, entries: Vec<EntryBody>) -> Result<(), Error> {
        if entries.is_empty() {
            return Ok(());
        }
        let mut usage = Usage::default();
        for spent in entries.iter().filter_map(EntryBody::usage) {
            usage += &spent;
        }
        let appended = self.write(|session| session.append(entries)).await;
        if usage.total() > 0
            && let Some(parent) = self.parent().await?
        {
            let spent = EntryBody::Usage {
                kind: SUBAGENT_KIND.into(),
                provider: "agentd".into(),
                model: parent.agent_name.clone(),
                usage: Box::new(usage),
                other: Object::new(),
            };
            parent.run.host.append(vec![spent]).await?;
        }
        appended
    }

    async fn context(&self) -> Result<Arc<Context>, Error> {
        self.call_refreshed(|session| Ok(session.file.log.context()?)).await
    }

    async fn log(&self) -> Result<Log, Error> {
        self.call(|session| Ok(session.file.log.clone())).await
    }

    async fn has_queued(&self) -> Result<bool, Error> {
        self.call(|session| Ok(!session.file.queue().prompts().is_empty())).await
    }

    async fn until_queued(&self) -> Result<(), Error> {
        let mut has_queued = self.call(|session| Ok(session.file.watch_queue())).await?;
        has_queued.wait_for(|&any| any).await.map(drop).map_err(|_| shutting_down())
    }

    async fn deliver(&self, run: &Run, point: Delivery) -> Result<bool, Error> {
        let mut screened = Vec::new();
        loop {
            let known = screened.clone();
            let so_far = run.tally().clone();
            let typed =
                match self.write(move |session| session.deliver(point, &known, so_far)).await? {
                    Delivered::Any(any) => return Ok(any),
                    Delivered::NotBeforeScreening(prompt) => *prompt,
                };
            let conclusion =
                match run.unless_aborted(screen(self, run, typed.clone(), false)).await? {
                    Ok(Some(prompt)) => {
                        screened.push(prompt);
                        continue;
                    }
                    Ok(None) => Conclusion::done(String::new()),
                    Err(refusal) => {
                        run.notice(Level::Error, refusal.message.clone());
                        Conclusion::stopped(Outcome::Failed, refusal.message)
                    }
                };
            self.write(|session| session.take_off(typed, Some(conclusion))).await?;
        }
    }

    async fn propose_compaction(&self, about: &CompactionHook) -> Result<Option<String>, Error> {
        self.propose(Proposal::Compaction(about)).await
    }

    async fn can_ask(&self) -> Result<bool, Error> {
        if self.call(|session| Ok(session.can_ask())).await? {
            return Ok(true);
        }
        match self.parent().await? {
            Some(parent) => parent.run.host.can_ask().await,
            None => Ok(false),
        }
    }

    /// A subagent's question is open in its own session and in each one above. The first answer wins.
    async fn ask(&self, question: Question) -> Result<Resolution, Error> {
        let look = |session: &mut Session| Ok((session.runs.policy(), session.parent.clone()));
        match self.call(look).await? {
            (Some(policy), _) => Ok(Resolution::Answered { answer: question.answer_by(policy) }),
            (None, None) => self.open_dialog(OnBehalfOf::Run, None, question).await,
            (None, Some(parent)) => {
                let relayed = relayed(&question, &parent);
                tokio::select! {
                    resolution = self.open_dialog(OnBehalfOf::Run, None, question) => resolution,
                    resolution = parent.run.host.ask(relayed) => resolution,
                }
            }
        }
    }
}

impl Handle {
    async fn parent(&self) -> Result<Option<Arc<Parent>>, Error> {
        self.call(|session| Ok(session.parent.clone())).await
    }
}

fn relayed(question: &Question, Parent { agent_name, task, .. }: &Parent) -> Question {
    let own = question.message.as_deref().unwrap_or_default();
    let message = format!("{own}\n\nAsked by the subagent {agent_name}, whose task is: {task}");
    Question {
        title: format!("{agent_name}: {}", question.title),
        message: Some(message.trim().into()),
        call_id: None,
        ..question.clone()
    }
}
