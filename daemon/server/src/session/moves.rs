//! Moving the active branch, with or without the files, and taking a move or a run back.

use agentd_agent::{Change, Proposal, propose};
use agentd_harness::ledger::{
    FileMove, History, MoveRecord, Record, point_of,
    routes::{self, Route},
};
use agentd_protocol::*;
use agentd_session::{Log, Placed};

use super::{Handle, Session};
use crate::{assemble::Basis, blocking};

const MAX_LABEL_CHARS: usize = 200;

struct Plan {
    kind: RestoreKind,
    force: bool,
    destination: Option<String>,
    handed_back: HandedBack,
    /// With the point that they are moved to.
    files: Option<(FileMove, Checkpoint)>,
    /// What to summarise, and the instructions for that.
    summary: Option<(Vec<Placed>, Option<String>)>,
}

impl Handle {
    pub async fn goto(&self, params: GotoParams) -> Result<Moved, Error> {
        self.travel(move |log, basis| {
            let target = log.find(&params.entry)?;
            let mut plan = Plan::to(RestoreKind::Goto, params.force, &target);
            if params.files {
                let files = basis.history(log)?.move_to(log, &target.id)?;
                plan.files = Some((files, point_of(log, &target)?));
            }
            if params.summarize || params.instructions.is_some() {
                plan.summary =
                    Some((log.left_behind(plan.destination.as_deref())?, params.instructions));
            }
            Ok(plan)
        })
        .await
    }

    pub async fn undo(&self, force: bool) -> Result<Moved, Error> {
        self.travel(move |log, basis| {
            Plan::along(RestoreKind::Undo, force, routes::undo(log)?, log, basis)
        })
        .await
    }

    pub async fn redo(&self, force: bool) -> Result<Moved, Error> {
        self.travel(move |log, basis| {
            Plan::along(RestoreKind::Redo, force, routes::redo(log)?, log, basis)
        })
        .await
    }

    /// What can fail comes first, so that a failure leaves both files and conversation as they were.
    async fn travel(
        &self,
        plan: impl FnOnce(&mut Log, &Basis) -> Result<Plan, Error> + Send + 'static,
    ) -> Result<Moved, Error> {
        let handle = self.clone();
        self.operate(|basis, run| async move {
            let mut log = run.host.log().await?;
            let (from_id, hooks) = (log.leaf().map(String::from), basis.live.extensions.hooks());
            let planning = basis.clone();
            let plan = blocking(move || {
                let plan = plan(&mut log, &planning)?;
                // A clash should not cost a summary first.
                if let (Some((files, _)), Some(_)) = (&plan.files, &plan.summary) {
                    files.rehearse(plan.force)?;
                }
                Ok(plan)
            })
            .await?;
            let about = MoveHook {
                from_id,
                to_id: plan.destination.clone(),
                summarize: plan.summary.is_some(),
            };
            let offered = run.unless_aborted(propose(&hooks, Proposal::Move(&about))).await??;
            let from_id = about.from_id.clone().unwrap_or("root".into());
            let mut entries = Vec::new();
            if let Some(summary) = offered.filter(|_| about.summarize) {
                let summarised =
                    Box::new(Summarised { from_hook: Some(true), ..Summarised::default() });
                entries.push(EntryBody::BranchSummary { from_id, summary, summarised });
            } else if let Some((left, instructions)) = &plan.summary {
                let summariser = blocking(move || basis.compactor()).await?.summariser;
                entries
                    .extend(summariser.branch(&run, left, from_id, instructions.as_deref()).await?);
            }
            run.unless_aborted(async {}).await?;
            let mut moved = Moved {
                entry_id: plan.destination,
                handed_back: plan.handed_back,
                ..Moved::default()
            };
            if let Some(EntryBody::BranchSummary { summary, .. }) = entries.first() {
                moved.summary = Some(summary.clone());
            }
            let mut record =
                MoveRecord { kind: plan.kind, from: None, files: false, incomplete: false };
            if let Some((files, point)) = plan.files {
                let (done, saved_as) = handle.restore(&run, files, plan.kind, plan.force).await?;
                record.files = true;
                record.incomplete = done.has_failures;
                moved.files = Some(done.into_restored(point, saved_as));
            }
            let destination = moved.entry_id.clone();
            handle.call(move |session| session.move_to(destination, record, entries)).await?;
            let change = Change::Move(about);
            for hook in hooks {
                let _ = run.unless_aborted(hook.after_change(&change)).await;
            }
            Ok(moved)
        })
        .await
    }
}

impl Session {
    pub fn label(&mut self, LabelParams { entry, label, .. }: LabelParams) -> Result<Empty, Error> {
        let label = super::one_line(&label, MAX_LABEL_CHARS)?;
        self.refresh()?;
        let target_id = self.log.find(&entry)?.id;
        self.append(vec![EntryBody::Label {
            target_id,
            label: Some(label).filter(|label| !label.is_empty()),
        }])?;
        Ok(Empty {})
    }

    fn move_to(
        &mut self,
        destination: Option<String>,
        record: MoveRecord,
        mut bodies: Vec<EntryBody>,
    ) -> Result<(), Error> {
        let record = MoveRecord { from: self.log.leaf().map(Into::into), ..record };
        self.refresh()?;
        if !bodies.is_empty() {
            let context = self.log.context_at(destination.as_deref())?;
            bodies.splice(..0, agentd_agent::interrupted_results(&context));
        }
        bodies.push(record.entry());
        let entries = self.log.append_under(destination.clone(), bodies)?;
        self.emit(Event::BranchChanged { leaf_id: destination });
        self.announce(entries);
        Ok(())
    }
}

impl Plan {
    /// To an entry, or just before it if it is a prompt. The files stay.
    fn to(kind: RestoreKind, force: bool, target: &Entry) -> Self {
        let (destination, handed_back) = match handed_back(target) {
            Some(text) => (target.parent_id.clone(), text),
            None => (Some(target.id.clone()), HandedBack::default()),
        };
        Self { kind, force, destination, handed_back, files: None, summary: None }
    }

    fn along(
        kind: RestoreKind,
        force: bool,
        route: Route,
        log: &Log,
        basis: &Basis,
    ) -> Result<Self, Error> {
        let handed_back = HandedBack::default();
        let mut plan =
            Self { kind, force, destination: None, handed_back, files: None, summary: None };
        match route {
            Route::Before(entry) => {
                plan.destination.clone_from(&entry.parent_id);
                plan.handed_back = self::handed_back(&entry).unwrap_or_default();
                let ledger = basis.ledger(&basis.config().usable()?.settings);
                if ledger.is_kept() {
                    let history = History::load(log, ledger)?;
                    let files = history.take_back_since(log, entry.parent_id.as_deref())?;
                    if !files.is_empty() {
                        plan.files = Some((files, point_of(log, &entry)?));
                    }
                }
            }
            Route::Back { to, files } => {
                if let (Some(restore), true) = (&to, files) {
                    let files = basis.history(log)?.move_back(restore)?;
                    plan.files = Some((files, point_of(log, &log.find(restore)?)?));
                }
                plan.destination = to;
            }
        }
        Ok(plan)
    }
}

/// The text of an entry that a move stops short of.
pub fn handed_back(entry: &Entry) -> Option<HandedBack> {
    let content = match (&entry.body, entry.message()) {
        (
            _,
            Some(
                Message::User(UserMessage { content, .. })
                | Message::Custom(CustomMessage { content, .. }),
            ),
        )
        | (EntryBody::CustomMessage { content, .. }, _) => content,
        _ => return None,
    };
    Some(HandedBack {
        text: Some(content.text().into()),
        images: content.images().cloned().collect(),
    })
}
