//! A session's use of the ledger: recording its calls, and taking them back.

mod calls;
mod changed;
mod handover;
mod history;
mod others;
mod own_work;
mod recorder;
mod records;
mod reports;
mod restoring;
pub mod routes;
mod running;
mod sightings;

pub use self::{
    calls::CallChanges,
    changed::ChangedFiles,
    history::History,
    others::OthersChanges,
    own_work::is_own_work,
    recorder::{Recorder, claim_of_a_check},
    records::{MoveRecord, Record, RestoreRecord, StepRecord, grafted},
    reports::{changed_files, point_of},
    restoring::{FileMove, Outcome, recover_entries, reject_entries, revert_entries},
    running::{Intent, Running},
    sightings::Sightings,
};
