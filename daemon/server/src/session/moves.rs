//! Moving the active branch, with or without the workspace, and taking a move or a run back.

use std::sync::Arc;

use agentd_agent::{Change, Proposal, Run, propose};
use agentd_harness::checkpoints::{Record, Store, locate};
use agentd_protocol::{json::to_value, *};
use agentd_session::{Log, Placed};
use serde::{Deserialize, Serialize};

use super::{Handle, Session};
use crate::{assemble::Basis, blocking};

pub const CUSTOM_TYPE: &str = "agentd.move";
const VERSION: u32 = 1;
const MAX_LABEL_CHARS: usize = 200;

/// The entry that makes a move last: Pi's format has no pointer, only a last line.
#[derive(Serialize, Deserialize)]
struct Move {
    version: u32,
    kind: Kind,
    /// The leaf that was left. After a restore, that is the checkpoint of what was there.
    from: Option<String>,
    files: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Goto,
    Undo,
    Redo,
}

struct Plan {
    kind: Kind,
    destination: Option<String>,
    handed_back: HandedBack,
    files: Option<(String, Checkpoint)>,
    /// What to summarise, and the instructions for that.
    summary: Option<(Vec<Placed>, Option<String>)>,
}

impl Handle {
    pub async fn goto(&self, params: GotoParams) -> Result<Moved, Error> {
        self.travel(move |log| {
            let target = log.find(&params.entry)?;
            let mut plan = Plan::to(
                Kind::Goto,
                &target,
                params.files.then(|| locate(log, &target)).transpose()?,
            );
            if params.summarize || params.instructions.is_some() {
                plan.summary =
                    Some((log.left_behind(plan.destination.as_deref())?, params.instructions));
            }
            Ok(plan)
        })
        .await
    }

    pub async fn undo(&self) -> Result<Moved, Error> {
        self.travel(|log| plan_undo(log)).await
    }

    pub async fn redo(&self) -> Result<Moved, Error> {
        self.travel(|log| plan_redo(log)).await
    }

    /// What can fail comes first, so that a failure leaves both files and conversation as they were.
    async fn travel(
        &self,
        plan: impl FnOnce(&mut Log) -> Result<Plan, Error> + Send + 'static,
    ) -> Result<Moved, Error> {
        let handle = self.clone();
        self.operate(|basis, run| async move {
            let mut log = run.host.log().await?;
            let (from_id, hooks) = (log.leaf().map(String::from), basis.live.extensions.hooks());
            let plan = blocking(move || plan(&mut log)).await?;
            let about = MoveHook {
                from_id,
                to_id: plan.destination.clone(),
                summarize: plan.summary.is_some(),
            };
            let offered = run.unless_aborted(propose(&hooks, Proposal::Move(&about))).await??;
            let from_id = about.from_id.clone().unwrap_or("root".into());
            let store = match plan.files.clone() {
                Some((tree, _)) => Some(claim(basis.clone(), tree).await.map_err(without_files)?),
                None => None,
            };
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
            if let (Some((store, _lock)), Some((tree, checkpoint))) = (&store, plan.files) {
                let (restored, result) =
                    handle.restore(&run, store.clone(), tree, checkpoint).await?;
                moved.files = Some(restored);
                entries.push(Record::entry(result, Moment::AfterRestore));
            }
            let (destination, files) = (moved.entry_id.clone(), moved.files.is_some());
            handle
                .call(move |session| session.move_to(destination, plan.kind, files, entries))
                .await?;
            let change = Change::Move(about);
            for hook in hooks {
                let _ = run.unless_aborted(hook.after_change(&change)).await;
            }
            Ok(moved)
        })
        .await
    }

    /// Nothing is overwritten until the way back to it is on disk. Also returns the tree that
    /// results, which differs from the one asked for wherever a path was skipped.
    async fn restore(
        &self,
        run: &Run,
        store: Arc<Store>,
        tree: String,
        checkpoint: Checkpoint,
    ) -> Result<(Restored, String), Error> {
        let taker = store.clone();
        let present = blocking(move || taker.take()).await.map_err(without_files)?;
        run.host.append(vec![Record::entry(present.clone(), Moment::BeforeRestore)]).await?;
        self.sync().await?;
        let saved_as = run.host.log().await?.leaf().unwrap_or_default().into();
        let mut report =
            Restored { checkpoint, saved_as, written: vec![], deleted: vec![], skipped: vec![] };
        blocking(move || {
            store.restore(&present, &tree, &mut report)?;
            Ok((report, store.take().unwrap_or(tree)))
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
        kind: Kind,
        files: bool,
        mut bodies: Vec<EntryBody>,
    ) -> Result<(), Error> {
        self.refresh()?;
        if !bodies.is_empty() {
            let context = self.log.context_at(destination.as_deref())?;
            bodies.splice(..0, agentd_agent::interrupted_results(&context));
        }
        let data = to_value(&Move {
            version: VERSION,
            kind,
            from: self.log.leaf().map(Into::into),
            files,
        });
        bodies.push(EntryBody::Custom { custom_type: CUSTOM_TYPE.into(), data: Some(data) });
        let entries = self.log.append_under(destination.clone(), bodies)?;
        self.emit(Event::BranchChanged { leaf_id: destination });
        self.announce(entries);
        Ok(())
    }
}

impl Plan {
    fn to(kind: Kind, target: &Entry, files: Option<(String, Checkpoint)>) -> Self {
        let (destination, handed_back) = match handed_back(target) {
            Some(text) => (target.parent_id.clone(), text),
            None => (Some(target.id.clone()), HandedBack::default()),
        };
        Self { kind, destination, handed_back, files, summary: None }
    }

    fn reversing(kind: Kind, log: &Log, Move { from, files, .. }: Move) -> Result<Self, Error> {
        let saved = from.as_deref().filter(|_| files).map(|id| locate(log, &log.find(id)?));
        Ok(Self {
            kind,
            files: saved.transpose()?,
            destination: from,
            handed_back: HandedBack::default(),
            summary: None,
        })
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

/// Earlier undos are passed over, so that each goes one step further back. Steering belongs to the
/// run that it steered, which began before the run's first checkpoint.
fn plan_undo(log: &Log) -> Result<Plan, Error> {
    let (mut in_run, mut start, mut has_undone) = (false, None, false);
    for entry in log.ancestry(log.leaf()) {
        let entry = entry?;
        match (move_of(&entry), Record::of(&entry).map(|record| record.moment)) {
            (Some(done), _) if done.kind == Kind::Undo => has_undone = true,
            (Some(done), _) => return Plan::reversing(Kind::Undo, log, done),
            // No move follows, so the restore broke off and the files are a mixture.
            (_, Some(Moment::BeforeRestore)) if !has_undone => {
                return Ok(Plan::to(Kind::Undo, &entry, Some(locate(log, &entry)?)));
            }
            (_, Some(Moment::AfterRun)) => in_run = true,
            (_, Some(Moment::BeforeRun)) => (in_run, start) = (false, Some(locate(log, &entry)?)),
            _ if !in_run && matches!(entry.message(), Some(Message::User(_))) => {
                return Ok(Plan::to(Kind::Undo, &entry, start));
            }
            _ => {}
        }
    }
    Err(Error::new(ErrorKind::NotFound, "there is nothing to undo"))
}

fn plan_redo(log: &Log) -> Result<Plan, Error> {
    for entry in log.ancestry(log.leaf()) {
        let entry = entry?;
        match move_of(&entry) {
            Some(done) if done.kind == Kind::Undo => return Plan::reversing(Kind::Redo, log, done),
            Some(done) if done.kind == Kind::Goto => break,
            _ if matches!(entry.message(), Some(Message::User(_))) => break,
            _ => {}
        }
    }
    Err(Error::new(
        ErrorKind::NotFound,
        "there is nothing to redo; `session tree` shows every branch",
    ))
}

fn without_files(error: Error) -> Error {
    let message = format!("{error}. `session goto` without --files moves the conversation alone");
    Error { message, ..error }
}

fn move_of(entry: &Entry) -> Option<Move> {
    Move::deserialize(entry.custom_data(CUSTOM_TYPE)?).ok()
}

/// The folder's store, with every other session kept out of the folder.
async fn claim(basis: Basis, tree: String) -> Result<(Arc<Store>, std::fs::File), Error> {
    let overlaps = |other: &SessionState| {
        other.cwd.starts_with(&basis.cwd) || basis.cwd.starts_with(&other.cwd)
    };
    let mut others =
        basis.daemon.feed.sessions(None).into_iter().filter(|other| other.session_id != basis.id);
    if let Some(other) = others.find(|other| other.status != Status::Idle && overlaps(other)) {
        let problem = format!(
            "session {} is working in this folder; wait for it, or abort it",
            other.session_id
        );
        return Err(Error::new(ErrorKind::Busy, problem));
    }
    blocking(move || {
        let store = basis.checkpoints()?;
        store.ensure(&tree)?;
        store.exclude_others().map(|lock| (store, lock))
    })
    .await
}
