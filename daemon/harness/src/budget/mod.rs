//! Limits in money and tokens for a run, a session and a day: first a warning, then a stop.
//!
//! What a request costs is known only afterwards, so the one that crosses a limit is the last.
//! Subagents ask side by side, so each first reserves the most that its request could cost.

mod reservations;

use std::sync::Arc;

use agentd_agent::{Carried, Hook, Run, Selection, Stop};
use agentd_llm::Model;
use agentd_platform::blocking;
use agentd_protocol::{AssistantMessage, Level, Message, Outcome, Usage};
use agentd_session::{folder::Roots, spending::Ledger};
use async_trait::async_trait;
use jiff::{Timestamp, tz::TimeZone};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::reservations::{Amount, Reservations};

pub(crate) use self::reservations::Reservation;

const DEFAULT_WARN_AT: f64 = 0.8;

/// Unknown keys are refused, because a misspelt limit would be no limit.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Limits {
    pub run: Limit,
    pub session: Limit,
    /// For all sessions together, from local midnight.
    pub day: Limit,
    /// The share of a limit at which frontends are warned: 0.8 unless given.
    warn_at: Option<f64>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limit {
    /// US dollars.
    pub cost: Option<f64>,
    /// Input and output, cached ones included.
    pub tokens: Option<u64>,
}

pub struct Budget {
    limits: Limits,
    selection: Selection,
    day: Day,
    state: Mutex<State>,
    reservations: Reservations,
}

/// Where the day's spending is read.
#[derive(Clone)]
pub struct Day {
    pub ledger: Arc<Ledger>,
    pub roots: Vec<Roots>,
    pub zone: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct State {
    before_run: Usage,
    /// For a session with no file, which the ledger cannot see: its earlier share of the day.
    unsaved: Option<Usage>,
    /// The reply came with no count, so the sums are too low.
    is_blind: bool,
    /// The most that one reply has used.
    dearest: Amount,
    warned: Vec<(String, bool)>,
}

impl Limits {
    pub fn is_empty(&self) -> bool {
        [self.run, self.session, self.day] == [Limit::default(); 3]
    }

    pub fn warn_at(&self) -> f64 {
        self.warn_at.unwrap_or(DEFAULT_WARN_AT)
    }

    /// Refuses a limit that could not be kept on this model.
    pub fn admit(&self, model: &Model) -> Result<(), String> {
        let costs =
            || [self.run, self.session, self.day].into_iter().filter_map(|limit| limit.cost);
        if costs().any(|cost| !(cost >= 0.0 && cost.is_finite())) {
            return Err("a limit in money must be a number of dollars, such as 2.50".into());
        }
        if self.warn_at.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
            return Err("budget.warnAt must be from 0 to 1, such as 0.8".into());
        }
        if costs().next().is_some() && !model.has_price() {
            return Err(format!(
                "the price of {} is unknown, so a limit in money cannot be kept. \
                 Give it a `cost` in models.json, or limit tokens instead",
                model.name()
            ));
        }
        Ok(())
    }
}

impl Budget {
    pub fn new(limits: Limits, selection: Selection, day: Day) -> Self {
        Self {
            limits,
            selection,
            day,
            state: Mutex::default(),
            reservations: Reservations::default(),
        }
    }

    /// Waits until a subagent of `root` may ask its `model`, beside those that are asking already.
    pub(crate) async fn reserve(
        &self,
        root: &Run,
        model: &Model,
        input_tokens: u64,
    ) -> Result<Reservation, Stop> {
        self.limits.admit(model).map_err(Stop::failed)?;
        // A provider may count or charge more than we reckon.
        let most = Amount::of(&model.dearest_reply(input_tokens)).max(self.state.lock().dearest);
        self.reservations.reserve(most, || self.check(root)).await
    }

    pub(crate) async fn afford(
        &self,
        root: &Run,
        model: &Model,
        input_tokens: u64,
    ) -> Result<(), Stop> {
        self.limits.admit(model).map_err(Stop::failed)?;
        let left = self.check(root).await?;
        // The input is most of such a request, so the dearest reply is left out.
        let cost = model.dearest_reply(input_tokens).cost.total - model.dearest_reply(0).cost.total;
        if cost < left.cost && (input_tokens as f64) < left.tokens {
            return Ok(());
        }
        let reason = format!("the budget has no room for a request of {input_tokens} tokens");
        Err(Stop { outcome: Outcome::Limit, reason })
    }

    /// Warns of each limit that is near, and names the first that is reached. Otherwise it returns
    /// what is left of the tightest.
    async fn check(&self, run: &Run) -> Result<Amount, Stop> {
        let day_limit = self.limits.day;
        let Day { ledger, roots, zone } = self.day.clone();
        let mut today = if day_limit == Limit::default() {
            Usage::default()
        } else {
            blocking(move || Ok(ledger.since(midnight(zone.as_deref()), &roots))).await?
        };
        let of_run = run.tally().usage.clone();
        let mut state = self.state.lock();
        let mut of_session = state.before_run.clone();
        of_session += &of_run;
        if let Some(earlier) = &state.unsaved {
            today += earlier;
            today += &of_run;
        }

        let mut reached = None;
        let mut left = Amount::UNLIMITED;
        let spans = [
            ("run", self.limits.run, of_run),
            ("session", self.limits.session, of_session),
            ("day", day_limit, today),
        ];
        for (span, Limit { cost, tokens }, usage) in spans {
            let money = cost.map(|limit| (true, usage.cost.total, limit));
            let count = tokens.map(|limit| (false, usage.total() as f64, limit as f64));
            for (is_money, used, limit) in money.into_iter().chain(count) {
                let standing = match (is_money, usage.cost.unknown) {
                    (true, false) => format!("${used:.4} of ${limit}"),
                    (true, true) => format!("${used:.4} of ${limit}, and more at unknown prices"),
                    (false, _) => format!("{used} of {limit} tokens"),
                };
                let of_kind = if is_money { &mut left.cost } else { &mut left.tokens };
                *of_kind = of_kind.min(limit - used);
                let is_near = used >= limit * self.limits.warn_at();
                if is_near && !state.warned.contains(&(span.into(), is_money)) {
                    state.warned.push((span.into(), is_money));
                    run.notice(Level::Warning, format!("budget: the {span} has used {standing}"));
                }
                if used >= limit {
                    let key = if is_money { "cost" } else { "tokens" };
                    let flag =
                        if span == "run" { format!("--max-{key} or ") } else { String::new() };
                    reached.get_or_insert(format!(
                        "stopped at the {span}'s budget ({standing}); raise {flag}budget.{span}.{key} to go on"
                    ));
                }
            }
        }
        let blind = "the server reported no usage, so the budget cannot be kept; \
                     check compat.supportsUsageInStreaming, or remove the budget";
        let reached = reached.or(state.is_blind.then(|| blind.into()));
        reached.map_or(Ok(left), |reason| Err(Stop { outcome: Outcome::Limit, reason }))
    }
}

#[async_trait]
impl Hook for Budget {
    async fn before_run(&self, run: &Run) -> Result<(), Stop> {
        let Limits { session, day, .. } = self.limits;
        let log = run.host.log().await?;
        let zone = self.day.zone.clone();
        if session == Limit::default() && (day == Limit::default() || log.is_saved()) {
            return Ok(());
        }
        let read = move || {
            let today = || log.spent_since(midnight(zone.as_deref()));
            Ok((log.spent_since(Timestamp::MIN)?, (!log.is_saved()).then(today).transpose()?))
        };
        let (before_run, unsaved) = blocking(read).await?;
        *self.state.lock() = State { before_run, unsaved, ..State::default() };
        Ok(())
    }

    /// Ahead of a compaction, which costs too.
    async fn before_turn(&self, run: &Run) -> Result<(), Stop> {
        self.check(run).await.map(drop)
    }

    async fn before_request(&self, run: &Run, _: &mut Vec<Arc<Message>>) -> Result<(), Stop> {
        self.limits.admit(&self.selection.model()).map_err(Stop::failed)?;
        self.check(run).await.map(drop)
    }

    fn after_response(&self, _: &Run, reply: &mut AssistantMessage) {
        let mut state = self.state.lock();
        state.is_blind |= !reply.failed() && reply.usage.total() == 0;
        state.dearest = state.dearest.max(Amount::of(&reply.usage));
    }

    /// Work that is finished stays `done`. Waiting prompts stay in the queue.
    async fn after_turn(&self, run: &Run, _: &AssistantMessage) -> Result<(), Stop> {
        match self.check(run).await {
            Err(stop) if run.host.has_queued().await? => Err(stop),
            _ => Ok(()),
        }
    }

    fn carry(&self, state: &mut Carried) {
        state.put("budget", &*self.state.lock());
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        *self.state.lock() = state.get("budget")?;
        Ok(())
    }
}

/// The zone that a `TZ` variable names, or else the machine's.
pub fn time_zone(variable: Option<&str>) -> TimeZone {
    let named = variable.map(|name| name.trim_start_matches(':'));
    let zone = named.and_then(|name| TimeZone::get(name).or_else(|_| TimeZone::posix(name)).ok());
    zone.unwrap_or_else(TimeZone::system)
}

fn midnight(zone: Option<&str>) -> Timestamp {
    let now = Timestamp::now().to_zoned_datetime(time_zone(zone));
    now.start_of_day().unwrap_or(now).timestamp()
}
