//! Going back, forking and comparing. What a script would want goes to stdout, the rest to stderr.

use agentd_protocol::{method::*, *};
use anyhow::Result;

use super::Command;
use crate::terminal::{self, note, print};

/// How many paths of each kind are named.
const LISTED: usize = 20;

impl Command<'_> {
    pub(super) async fn travel<M: Method<Result = Moved>>(
        &self,
        session: String,
        params: impl FnOnce(String) -> M::Params,
    ) -> Result<()> {
        let moved = self.change::<M>(session, params).await?;
        self.show(&moved, |Moved { entry_id, handed_back, summary, files }| {
            note(
                &entry_id
                    .as_ref()
                    .map_or("now at the start".into(), |id| format!("now after entry {id}")),
            );
            summary.iter().for_each(|summary| {
                note(&format!("the model is told of the other branch:\n{summary}"))
            });
            match files {
                Some(restored) => note(&restoration(restored)),
                None => note("the files were left as they are"),
            }
            handed_back.text.iter().try_for_each(|text| terminal::content(text))
        })
    }

    pub(super) async fn fork(
        &self,
        session: String,
        entry: String,
        name: Option<String>,
    ) -> Result<()> {
        let forked = self
            .read::<SessionFork>(session, |selector| ForkParams { selector, entry, name })
            .await?;
        self.show(&forked, |Forked { session, handed_back }| {
            handed_back
                .text
                .iter()
                .for_each(|text| note(&format!("the fork ends before this prompt:\n{text}")));
            print(&session.session_id)
        })
    }

    pub(super) async fn diff(
        &self,
        session: String,
        from: String,
        to: Option<String>,
    ) -> Result<()> {
        let diff =
            self.read::<SessionDiff>(session, |selector| DiffParams { selector, from, to }).await?;
        self.show(&diff, |Diff { from, to, patch, truncated }| {
            [from]
                .into_iter()
                .chain(to)
                .filter(|point| !point.exact)
                .for_each(|point| note(&describe(point)));
            match (patch.is_empty(), truncated) {
                (true, _) => note("the files are the same"),
                (_, true) => note("the patch is too long, and is cut short"),
                _ => {}
            }
            terminal::content(patch)
        })
    }
}

pub fn restoration(
    Restored { checkpoint, saved_as, written, deleted, skipped }: &Restored,
) -> String {
    let mut lines = vec![format!(
        "{}: {} written, {} deleted",
        describe(checkpoint),
        written.len(),
        deleted.len()
    )];
    for (verb, paths) in [("written", written), ("deleted", deleted), ("left alone", skipped)] {
        lines.extend(paths.iter().take(LISTED).map(|path| format!("  {verb}  {path}")));
        lines.extend(
            (paths.len() > LISTED)
                .then(|| format!("  and {} more; --json lists all", paths.len() - LISTED)),
        );
    }
    lines.push(format!("what was there is saved as entry {saved_as}"));
    lines.join("\n")
}

fn describe(Checkpoint { entry_id, moment, exact, .. }: &Checkpoint) -> String {
    let when = match moment {
        Moment::BeforeRun => "before the run",
        Moment::AfterRun => "after the run",
        Moment::BeforeRestore => "before a restore",
        Moment::AfterRestore => "after a restore",
    };
    let caveat = if *exact { "" } else { "that entry has no checkpoint of its own, so " };
    format!("{caveat}files as they were {when} (checkpoint {entry_id})")
}
