//! Bringing the daemon's work to a standstill, for a restart. It knows nothing of what the work is.
//!
//! Whatever must not be cut off holds a [`Work`]. Work *rests* where it only waits, and where the next
//! process could take it up. Once all of it rests the daemon stands still, and nothing wakes again.
//! The state is the process's, as a restart replaces the whole process.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::Either;
use tokio::{sync::watch, time::timeout};

/// How long runs are first held between their turns, while others finish theirs.
const FIRST_HOLD: Duration = Duration::from_secs(20);
const UNEXPLAINED_HOLD: Duration = Duration::from_secs(3);

static STATE: LazyLock<watch::Sender<State>> = LazyLock::new(watch::Sender::default);

tokio::task_local! {
    static CURRENT: Work;
}

/// Keeps the daemon from standing still, until its last clone is dropped.
#[derive(Clone)]
pub struct Work(Arc<Strand>);

/// The daemon stands still until this is dropped.
pub struct Standstill(());

/// One of the things that a piece of work does side by side.
struct Strand {
    /// The strands of one piece of work share it.
    id: u64,
    what: Arc<str>,
    is_redoable: AtomicBool,
}

#[derive(Default)]
struct State {
    phase: Phase,
    /// By the work's id, with how many of its strands are awake.
    awake: BTreeMap<u64, (Arc<str>, usize)>,
}

#[derive(Default, PartialEq)]
enum Phase {
    #[default]
    Open,
    /// No run begins a turn.
    Holding,
    /// This work took too long to hold the others for. They go on until the last of it has rested.
    Outwaiting(BTreeSet<u64>),
    Still,
}

/// Wakes a strand whose rest is given up, as by an abort.
struct Resting<'a>(Option<&'a Strand>);

impl Work {
    /// `what` is a session's id, or else words for the user.
    pub fn begin(what: &str) -> Self {
        let strand = Strand::new(what);
        strand.wake(|_| true);
        Self(Arc::new(strand))
    }

    /// The same, but it does not begin while the daemon stands still.
    pub async fn admit(what: &str) -> Self {
        let strand = Strand::new(what);
        strand.wake_when(Phase::is_moving).await;
        Self(Arc::new(strand))
    }

    /// Within `future`, the functions of this module are about this work. Outside any, they change nothing.
    pub fn scope<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, future)
    }
}

impl Standstill {
    /// Runs are held for a while, and let go again if some work takes longer. Each hold is twice as
    /// long as the last, so even long turns come to end together. There must be only one caller.
    pub async fn reach() -> Self {
        let standstill = Self(());
        let mut hold = FIRST_HOLD;
        enter(|_| Phase::Holding);
        while timeout(hold, stop_once_at_rest()).await.is_err() {
            enter(|state| match state.awake.is_empty() {
                true => Phase::Holding,
                false => Phase::Outwaiting(state.awake.keys().copied().collect()),
            });
            until(|state| state.phase == Phase::Holding).await;
            hold *= 2;
        }
        standstill
    }
}

impl Drop for Standstill {
    fn drop(&mut self) {
        enter(|_| Phase::Open);
    }
}

/// What a restart is waiting for. It is empty if none is.
pub fn obstacles() -> Vec<String> {
    let state = STATE.borrow();
    let is_awaited = |id: &u64| match &state.phase {
        Phase::Open => false,
        Phase::Outwaiting(slow) => slow.contains(id),
        Phase::Holding | Phase::Still => true,
    };
    let awaited = state.awake.iter().filter(|(id, _)| is_awaited(id));
    let awaited: BTreeSet<_> = awaited.map(|(_, (what, _))| what.to_string()).collect();
    awaited.into_iter().collect()
}

pub fn is_still() -> bool {
    STATE.borrow().phase == Phase::Still
}

pub fn is_all_at_rest() -> bool {
    STATE.borrow().awake.is_empty()
}

pub async fn until_all_at_rest() {
    while !is_all_at_rest() {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

/// Makes `future` another strand of the work in hand, from now on.
pub fn beside<F: Future>(future: F) -> impl Future<Output = F::Output> {
    let Some(Work(of)) = current() else { return Either::Right(future) };
    let strand = Strand { id: of.id, what: of.what.clone(), is_redoable: false.into() };
    strand.wake(|_| true);
    Either::Left(Work(Arc::new(strand)).scope(future))
}

/// Waits at rest. What `waiting` yields is lost if the daemon has come to stand still meanwhile.
pub async fn rest<T>(waiting: impl Future<Output = T>) -> T {
    rest_until(waiting, Phase::is_moving).await
}

/// Where a run is held while a restart waits for the others. If that lasts, it calls `explain`.
pub async fn between_turns(explain: impl FnOnce()) {
    let released = until(|state| state.phase != Phase::Holding);
    if rest(timeout(UNEXPLAINED_HOLD, released)).await.is_err() {
        explain();
    }
    rest_until(async {}, |phase| !matches!(phase, Phase::Holding | Phase::Still)).await;
}

/// Says that the next process would do all of `work` again, so that it may rest in a dialog.
pub async fn redoable<T>(work: impl Future<Output = T>) -> T {
    set_redoable(true);
    let outcome = work.await;
    set_redoable(false);
    outcome
}

/// Says that the redoable work in hand is about to do what must not be done twice.
pub fn commit() {
    set_redoable(false);
}

pub fn is_redoable() -> bool {
    current().is_some_and(|work| work.0.is_redoable.load(Relaxed))
}

/// Rests within [`redoable`] work, but only the first time, as doing that again would lose the outcome.
pub async fn rest_if_redoable<T>(waiting: impl Future<Output = T>) -> T {
    if !is_redoable() {
        return waiting.await;
    }
    commit();
    rest(waiting).await
}

impl Strand {
    fn new(what: &str) -> Self {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        Self { id: LAST_ID.fetch_add(1, Relaxed), what: what.into(), is_redoable: false.into() }
    }

    fn wake(&self, may: impl Fn(&Phase) -> bool) -> bool {
        let mut has_woken = false;
        STATE.send_if_modified(|state| {
            has_woken = may(&state.phase);
            if has_woken {
                state.awake.entry(self.id).or_insert_with(|| (self.what.clone(), 0)).1 += 1;
            }
            false
        });
        has_woken
    }

    async fn wake_when(&self, may: fn(&Phase) -> bool) {
        while !self.wake(may) {
            until(|state| may(&state.phase)).await;
        }
    }

    fn fall_asleep(&self) {
        STATE.send_if_modified(|state| {
            let Some((_, strands)) = state.awake.get_mut(&self.id) else { return false };
            *strands -= 1;
            if *strands > 0 {
                return false;
            }
            state.awake.remove(&self.id);
            if let Phase::Outwaiting(slow) = &mut state.phase
                && slow.remove(&self.id)
                && slow.is_empty()
            {
                state.phase = Phase::Holding;
            }
            state.phase == Phase::Holding
        });
    }
}

impl Drop for Strand {
    fn drop(&mut self) {
        self.fall_asleep();
    }
}

impl Drop for Resting<'_> {
    fn drop(&mut self) {
        if let Some(strand) = self.0 {
            strand.wake(|_| true);
        }
    }
}

impl Phase {
    fn is_moving(&self) -> bool {
        *self != Self::Still
    }
}

async fn rest_until<T>(waiting: impl Future<Output = T>, may_wake: fn(&Phase) -> bool) -> T {
    let Some(Work(strand)) = current() else { return waiting.await };
    strand.fall_asleep();
    let mut resting = Resting(Some(&strand));
    let outcome = waiting.await;
    strand.wake_when(may_wake).await;
    resting.0 = None;
    outcome
}

async fn stop_once_at_rest() {
    let stop = |state: &mut State| {
        if state.awake.is_empty() {
            state.phase = Phase::Still;
        }
        state.awake.is_empty()
    };
    while !STATE.send_if_modified(stop) {
        until(|state| state.awake.is_empty()).await;
    }
}

fn enter(phase: impl FnOnce(&State) -> Phase) {
    STATE.send_modify(|state| state.phase = phase(state));
}

async fn until(holds: impl Fn(&State) -> bool) {
    let _ = STATE.subscribe().wait_for(holds).await;
}

fn current() -> Option<Work> {
    CURRENT.try_with(Work::clone).ok()
}

fn set_redoable(is_redoable: bool) {
    if let Some(work) = current() {
        work.0.is_redoable.store(is_redoable, Relaxed);
    }
}
