//! A session's use of the ledger: recording its calls, and taking them back.

mod changed;
mod handover;
mod history;
mod recorder;
mod records;
mod reports;
mod restoring;
pub mod routes;
mod running;
mod sightings;

pub(crate) use self::recorder::CHECK_CALL_ID;
pub use self::{
    changed::{ChangedFiles, Recent},
    history::History,
    recorder::{Recorder, claim_of_a_check},
    records::{MoveRecord, Record, RestoreRecord, StepRecord},
    reports::point_of,
    restoring::{FileMove, Outcome, revert_entries},
    running::{Intent, Running},
    sightings::Sightings,
};
