//! The entries that record checkpoints, and which of them stands for any other entry.

use agentd_agent::Log;
use agentd_protocol::{
    Checkpoint, Entry, EntryBody, Error, ErrorKind, Message, Moment, json::to_value,
};
use serde::{Deserialize, Serialize};

const CUSTOM_TYPE: &str = "agentd.checkpoint";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// A tree in the folder's store.
    tree: String,
    pub moment: Moment,
}

/// The nearest checkpoint in one direction, and what lies before it.
struct Found {
    tree: String,
    checkpoint: Checkpoint,
    passes_a_prompt: bool,
}

impl Record {
    pub fn entry(tree: String, moment: Moment) -> EntryBody {
        let data = Some(to_value(&Self { version: VERSION, tree, moment }));
        EntryBody::Custom { custom_type: CUSTOM_TYPE.into(), data }
    }

    /// The id goes on git's command line, so anything but a hash is no record.
    pub fn of(entry: &Entry) -> Option<Self> {
        let record = Self::deserialize(entry.custom_data(CUSTOM_TYPE)?).ok()?;
        (record.tree.len() == 40 && record.tree.bytes().all(|digit| digit.is_ascii_hexdigit()))
            .then_some(record)
    }
}

/// The tree that best shows the workspace as it was at `entry`.
///
/// A checkpoint taken later is right if nothing ran in between. It is preferred within the same
/// run, where it also has the edits made by hand before the prompt.
pub fn locate(log: &Log, entry: &Entry) -> Result<(String, Checkpoint), Error> {
    let earlier = nearest(log.ancestry(Some(&entry.id)))?;
    let later = nearest(log.continuation(&entry.id))?.filter(|found| found.checkpoint.exact);
    let is_itself = earlier.as_ref().is_some_and(|found| found.checkpoint.entry_id == entry.id);
    // What was saved before a restore may come from a time when the files were another branch's.
    let is_apart =
        |found: &Found| found.passes_a_prompt || found.checkpoint.moment == Moment::BeforeRestore;
    let best =
        if is_itself || later.as_ref().is_none_or(is_apart) { earlier.or(later) } else { later };
    let none = "no checkpoint stands for that entry; they are taken around runs that use a tool";
    let judged = |Found { tree, checkpoint, passes_a_prompt }| {
        (tree, Checkpoint { exact: checkpoint.exact && !passes_a_prompt, ..checkpoint })
    };
    best.map(judged).ok_or_else(|| Error::new(ErrorKind::NotFound, none))
}

fn nearest(
    entries: impl Iterator<Item = Result<Entry, agentd_session::Error>>,
) -> Result<Option<Found>, Error> {
    let (mut exact, mut passes_a_prompt) = (true, false);
    for entry in entries {
        let entry = entry?;
        if let Some(Record { tree, moment, .. }) = Record::of(&entry) {
            let checkpoint =
                Checkpoint { entry_id: entry.id, timestamp: entry.timestamp, moment, exact };
            return Ok(Some(Found { tree, checkpoint, passes_a_prompt }));
        }
        exact &=
            !matches!(entry.message(), Some(Message::ToolResult(_) | Message::BashExecution(_)));
        passes_a_prompt |= matches!(entry.message(), Some(Message::User(_)));
    }
    Ok(None)
}
