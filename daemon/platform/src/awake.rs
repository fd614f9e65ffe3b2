//! Time limits that do not count the time for which the machine or the daemon was suspended.
//!
//! Whether the clock goes on meanwhile depends on how it was suspended. So time is counted in short
//! steps, and a step that has ended far too late is taken for a suspension.

use std::time::Duration;

use tokio::time::Instant;

const STEP: Duration = Duration::from_secs(1);

/// Returns once nothing is `left`. If it is dropped, `left` has what remains.
pub async fn count_down(left: &mut Duration) {
    while !left.is_zero() {
        let step = STEP.min(*left);
        let began = Instant::now();
        tokio::time::sleep(step).await;
        let passed = began.elapsed();
        // What has ended during a suspension needs a moment to say so.
        *left = if passed > step + STEP { STEP.max(*left) } else { left.saturating_sub(passed) };
    }
}

pub async fn sleep(mut duration: Duration) {
    count_down(&mut duration).await;
}

/// `None` if the time is up first.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        done = work => Some(done),
        () = sleep(limit) => None,
    }
}
