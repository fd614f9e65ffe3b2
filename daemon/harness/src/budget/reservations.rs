//! What is set aside for requests that are under way, and whose cost is not known yet.
//!
//! It knows nothing of limits. It is told how much of them is left.

use agentd_agent::Stop;
use agentd_protocol::Usage;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Amount {
    pub cost: f64,
    pub tokens: f64,
}

#[derive(Default)]
pub(super) struct Reservations {
    /// Requests are admitted one at a time and in order, so `held` only shrinks while one waits.
    queue: Mutex<()>,
    held: watch::Sender<Vec<Amount>>,
}

/// Dropping it frees its amount, so it has to be kept until the real cost is counted.
pub(crate) struct Reservation {
    amount: Amount,
    held: watch::Sender<Vec<Amount>>,
}

impl Reservations {
    /// Waits until the requests under way could not use up what is `left`. So only the last one
    /// that is admitted can cross a limit.
    pub async fn reserve<Left: Future<Output = Result<Amount, Stop>>>(
        &self,
        amount: Amount,
        left: impl Fn() -> Left,
    ) -> Result<Reservation, Stop> {
        let _first = self.queue.lock().await;
        let mut held = self.held.subscribe();
        loop {
            // A request that ends between these two lines counts twice. In the other order it
            // would not count at all.
            let reserved = Amount::sum(&held.borrow_and_update());
            let left = left().await?;
            if reserved.cost < left.cost && reserved.tokens < left.tokens {
                break;
            }
            held.changed().await.map_err(|_| Stop::aborted())?;
        }
        self.held.send_modify(|held| held.push(amount));
        Ok(Reservation { amount, held: self.held.clone() })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.held.send_modify(|held| {
            if let Some(at) = held.iter().position(|amount| *amount == self.amount) {
                held.swap_remove(at);
            }
        });
    }
}

impl Amount {
    pub const UNLIMITED: Self = Self { cost: f64::INFINITY, tokens: f64::INFINITY };

    pub fn of(usage: &Usage) -> Self {
        Self { cost: usage.cost.total, tokens: usage.total() as f64 }
    }

    pub fn max(self, other: Self) -> Self {
        Self { cost: self.cost.max(other.cost), tokens: self.tokens.max(other.tokens) }
    }

    fn sum(all: &[Self]) -> Self {
        Self {
            cost: all.iter().map(|amount| amount.cost).sum(),
            tokens: all.iter().map(|amount| amount.tokens).sum(),
        }
    }
}
