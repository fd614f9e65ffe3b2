//! A call's recording as async code uses it.

use std::{sync::Arc, time::Duration};

use agentd_platform::blocking;
use agentd_protocol::{EntryBody, Error, carried::Descriptor, json::encode, task};
use agentd_workspace::{Caller, Claim, Exact, Ledger, Pulse, Recorded, Recording, Target};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, interval_at};
use tokio_util::task::AbortOnDropHandle;

use super::records::{Record, StepRecord, named};

/// After a crash, what a command changed since the last pulse cannot be shown to be its own.
const PULSE: Duration = Duration::from_millis(100);

/// A call that is about to run.
#[derive(Default)]
pub struct Intent {
    pub session_id: String,
    pub run_id: String,
    /// What its entry is to say of it. `None` for the user's own command, which gets no entry.
    pub record: Option<StepRecord>,
    pub targets: Vec<Target>,
    pub claim: Claim,
    /// The command, or else the arguments.
    pub text: String,
}

pub struct Running {
    recording: Recording,
    record: Option<StepRecord>,
    _pulse: AbortOnDropHandle<()>,
}

/// How a recording is found again after a restart.
pub(super) struct WayBack {
    step: String,
    record: Option<StepRecord>,
    pulse: Pulse,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CarriedRecording {
    step: String,
    record: Option<StepRecord>,
    /// While it is open, no daemon takes the call for one that a crash has left.
    pulse: Option<Descriptor>,
}

impl WayBack {
    pub fn carry(&self) -> CarriedRecording {
        let pulse = self.pulse.file().and_then(|file| Descriptor::keep(file).ok());
        CarriedRecording { step: self.step.clone(), record: self.record.clone(), pulse }
    }
}

impl Running {
    pub async fn start(ledger: Arc<Ledger>, intent: Intent) -> Result<Self, Error> {
        let Intent { session_id, run_id, mut record, targets, claim, text } = intent;
        if !ledger.is_kept() {
            record = None;
        }
        let caller = Caller { owner: session_id, run: run_id, note: record.as_ref().map(encode) };
        let recording = blocking(move || Ok(ledger.record(&caller, targets, claim, text)?)).await?;
        Ok(Self::new(recording, record))
    }

    /// Goes on with a recording from before a restart. `None` if that had ended.
    pub(super) async fn take_up(
        ledger: Arc<Ledger>,
        carried: CarriedRecording,
    ) -> Result<Option<Self>, Error> {
        let CarriedRecording { step, record, pulse } = carried;
        let _last_pulse = pulse.map(Descriptor::take);
        let recording = blocking(move || Ok(ledger.take_up(&step)?)).await?;
        Ok(recording.map(|recording| Self::new(recording, record)))
    }

    pub(super) fn way_back(&self) -> WayBack {
        let step = self.recording.id().into();
        WayBack { step, record: self.record.clone(), pulse: self.recording.pulse() }
    }

    fn new(recording: Recording, record: Option<StepRecord>) -> Self {
        let pulse = recording.pulse();
        let pulsing = task::spawn(async move {
            let mut ticks = interval_at(Instant::now() + PULSE, PULSE);
            loop {
                ticks.tick().await;
                pulse.beat();
            }
        });
        Self { recording, record, _pulse: AbortOnDropHandle::new(pulsing) }
    }

    /// Also returns the step's entry, if it has changed anything.
    pub async fn finish(
        self,
        exact: Option<Vec<Exact>>,
    ) -> Result<(Recorded, Option<EntryBody>), Error> {
        let Self { recording, record, _pulse } = self;
        let recorded = blocking(move || Ok(recording.finish(exact)?)).await?;
        let step = &recorded.step;
        let entry = match record {
            Some(record) if !step.changes.is_empty() => Some(
                StepRecord { step: step.id.clone(), paths: named(&step.changes), ..record }.entry(),
            ),
            _ => None,
        };
        Ok((recorded, entry))
    }

    /// For a call that is known to have changed nothing.
    pub async fn dismiss(self) -> Result<(), Error> {
        blocking(move || Ok(self.recording.dismiss()?)).await
    }
}
