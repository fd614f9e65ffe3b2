//! The latest faults of all extensions of a daemon, for the doctor.

use std::collections::VecDeque;

use agentd_protocol::{Finding, FindingStatus, Topic};
use parking_lot::Mutex;

const MAX_FAULTS: usize = 20;

#[derive(Default)]
pub struct Faults(Mutex<VecDeque<Finding>>);

impl Faults {
    pub fn latest(&self) -> Vec<Finding> {
        self.0.lock().iter().cloned().collect()
    }

    pub(crate) fn note(&self, fault: Finding) {
        let mut faults = self.0.lock();
        faults.retain(|earlier| *earlier != fault);
        faults.push_back(fault);
        if faults.len() > MAX_FAULTS {
            faults.pop_front();
        }
    }
}

pub(crate) fn warning(message: String) -> Finding {
    Finding::new(FindingStatus::Warning, Topic::Extension, message)
}
