//! Subagents as sessions: starting one, and what ties it to its parent for its one run.

use std::{path::PathBuf, sync::Arc};

use agentd_agent::Run;
use agentd_harness::{
    ledger::ChangedFiles,
    modes::{Modes, Record, Switch},
    subagents::{Assignment, Definition, Start, Tree},
};
use agentd_protocol::{text::clip, *};
use agentd_session::{Header, Log, spending::SUBAGENT_KIND};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Handle, LINGER_AFTER_DETACH, Loans, Options, Session, name_entry};
use crate::{
    Daemon,
    assemble::{Basis, Guards},
    blocking,
    extensions::Roster,
};

const NAME_BYTES: usize = 60;

/// What a run's children inherit.
pub struct Nursery {
    daemon: Arc<Daemon>,
    parent_id: String,
    cwd: PathBuf,
    folder: Option<PathBuf>,
    options: Options,
    sandbox: Sandbox,
    mode: Switch,
    tree: Arc<Tree>,
    changed: Arc<ChangedFiles>,
    servers: Arc<agentd_mcp::Pool>,
    loans: Arc<Loans>,
    extensions: Arc<Roster>,
}

/// Afterwards it is an ordinary session, with the mode and the sandbox that it has recorded.
pub struct Lineage {
    pub parent: Arc<Run>,
    pub cancel: CancellationToken,
    pub agent: Definition,
    pub parents_tools: Vec<String>,
    /// The root's own, so that a change there holds here at once.
    pub mode: Switch,
    pub tree: Arc<Tree>,
    pub changed: Arc<ChangedFiles>,
    task: String,
    end: mpsc::Sender<RunEnd>,
}

impl Nursery {
    pub fn new(basis: &Basis, guards: &Guards, tree: Arc<Tree>, profile: Option<String>) -> Self {
        Self {
            daemon: basis.daemon.clone(),
            parent_id: basis.id.clone(),
            cwd: basis.cwd.clone(),
            folder: basis.file.as_ref().and_then(|file| file.parent()).map(Into::into),
            options: Options {
                profile,
                tools: None,
                interactive: false,
                leaves_tools: false,
                adjustments: Vec::new(),
                ..basis.options.clone()
            },
            sandbox: guards.sandbox,
            mode: guards.mode.clone(),
            tree,
            changed: guards.changed.clone(),
            servers: basis.live.servers.clone(),
            loans: Arc::new(basis.live.loans.for_child()),
            extensions: Arc::new(basis.live.extensions.for_child()),
        }
    }

    pub fn start(self) -> Start {
        let nursery = Arc::new(self);
        Box::new(move |assignment| nursery.clone().child(assignment).boxed())
    }

    async fn child(
        self: Arc<Self>,
        assignment: Assignment,
    ) -> Result<(String, BoxFuture<'static, RunEnd>), Error> {
        let Assignment { agent, task, parent, cancel } = assignment;
        let context = parent.host.context().await?;
        let (options, mut parents_tools) =
            (self.options(&agent, &context), Modes::all_tools(&context));
        parents_tools.retain(|name| name != "ask_user");
        drop(context);
        let mut header = Header::new(self.cwd.clone());
        header.subagent_of = Some(self.parent_id.clone());
        let (id, nursery) = (header.id.clone(), self.clone());
        let child = blocking(move || {
            nursery.daemon.start(Log::begin(nursery.folder.as_deref(), header)?, options)
        })
        .await?;

        let (end, mut ended) = mpsc::channel(1);
        let name = name_entry(&clip(&format!("{}: {task}", agent.name), NAME_BYTES))?;
        let record = Record { mode: Some(self.mode.get()), sandbox: Some(self.sandbox) }.entry();
        let (mode, tree) = (self.mode.clone(), self.tree.clone());
        let lineage = Lineage {
            parent: Arc::new(parent),
            cancel,
            agent,
            parents_tools,
            mode,
            tree,
            changed: self.changed.clone(),
            task: clip(&task, 300).into(),
            end,
        };
        let adopt = move |session: &mut Session| {
            (session.lineage, session.live.servers) =
                (Some(Arc::new(lineage)), self.servers.clone());
            (session.live.loans, session.live.extensions) =
                (self.loans.clone(), self.extensions.clone());
            (session.linger, session.awaits_prompt) = (LINGER_AFTER_DETACH, false);
            session.append(vec![name, record])
        };
        child.call(adopt).await?;
        // As an attachment it is never taken for a command, which could change the child's mode.
        child.prompt(PromptParams { attachments: vec![task], ..PromptParams::default() }).await?;
        let lost = RunEnd {
            outcome: Outcome::Failed,
            error: Some("its session ended".into()),
            ..RunEnd::default()
        };
        Ok((id, async move { ended.recv().await.unwrap_or(lost) }.boxed()))
    }

    /// The parent's model as it now is, where the definition names none.
    fn options(&self, agent: &Definition, context: &agentd_agent::Context) -> Options {
        let mut options = Options { thinking: context.thinking, ..self.options.clone() };
        let used = context
            .model
            .as_ref()
            .filter(|_| options.base_url.is_none() || options.model.is_none());
        let name = |(provider, id): &(String, String)| {
            if options.base_url.is_some() { id.clone() } else { format!("{provider}/{id}") }
        };
        options.model = used.map(name).or(options.model);
        options.with(SessionOptions { model: agent.model.clone(), ..SessionOptions::default() })
    }
}

impl Handle {
    /// What a subagent's entries have cost is recorded at once in its parent's file, and from there
    /// in each one above. So the root's file has all that its tree has spent, also after a crash.
    pub(super) async fn append_and_charge(&self, entries: Vec<EntryBody>) -> Result<(), Error> {
        let mut usage = Usage::default();
        for spent in entries.iter().filter_map(EntryBody::usage) {
            usage += &spent;
        }
        let append = |session: &mut Session| Ok((session.append(entries), session.lineage.clone()));
        let (appended, lineage) = self.call(append).await?;
        if let Some(lineage) = lineage
            && usage.total() > 0
        {
            let spent = EntryBody::Usage {
                kind: SUBAGENT_KIND.into(),
                provider: "agentd".into(),
                model: lineage.agent.name.clone(),
                usage: Box::new(usage),
                other: Object::new(),
            };
            lineage.parent.host.append(vec![spent]).await?;
        }
        appended
    }

    /// A subagent's question is open in its own session and in each one above. The first answer wins.
    pub(super) async fn ask_upwards(&self, question: Question) -> Result<Resolution, Error> {
        let Some(lineage) = self.call(|session| Ok(session.lineage.clone())).await? else {
            return self.ask(question).await;
        };
        let Lineage { parent, agent, task, .. } = &*lineage;
        let message = format!(
            "{}\n\nAsked by the subagent {}, whose task is: {task}",
            question.message.as_deref().unwrap_or_default(),
            agent.name
        );
        let relayed = Question {
            title: format!("{}: {}", agent.name, question.title),
            message: Some(message.trim().into()),
            call_id: None,
            ..question.clone()
        };
        tokio::select! {
            resolution = self.ask(question) => resolution,
            resolution = parent.host.ask(relayed) => resolution,
        }
    }
}

impl Session {
    pub(super) fn report_to_parent(&mut self, end: &RunEnd) {
        if let Some(lineage) = self.lineage.take() {
            (self.live.servers, self.live.loans, self.live.extensions) = Default::default();
            let _ = lineage.end.try_send(end.clone());
        }
    }
}
