//! The flags that hold for a job wherever it runs. Doc comments here are the help text.

use std::num::NonZeroU32;

use agentd_protocol::{JobChoices, JobLimits, JobPolicy};
use clap::Args;

use crate::{
    Choices,
    flags::{OnAsk, dollars, seconds},
};

#[derive(Args)]
pub struct JobTerms {
    /// Try the blocked tasks again
    #[arg(long)]
    retry: bool,
    /// Tell the backlog's tracker how each task stands
    #[arg(long)]
    write_back: bool,
    /// How to answer dialogs [default: deny]
    #[arg(long, value_name = "POLICY")]
    pub on_ask: Option<OnAsk>,
    /// When the provider is out of quota or down, try again after this long, such as 15m
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    resume_after: Option<u32>,
    /// Replies of the model in a session [default: 40]
    #[arg(long, value_name = "N")]
    max_turns: Option<NonZeroU32>,
    /// Sessions in the job [default: 20, or twice the tasks]
    #[arg(long, value_name = "N")]
    max_sessions: Option<NonZeroU32>,
    /// Sessions for one task, before it is blocked [default: 3]
    #[arg(long, value_name = "N")]
    max_attempts: Option<NonZeroU32>,
    /// Sessions in a row without progress [default: 10]
    #[arg(long, value_name = "N")]
    max_restarts: Option<NonZeroU32>,
    /// US dollars for the whole job
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Running time for the whole job, such as 8h
    #[arg(long, value_name = "TIME", value_parser = |text: &str| NonZeroU32::new(seconds(text)?).ok_or("it cannot be 0"))]
    max_time: Option<NonZeroU32>,
    #[command(flatten)]
    choices: Choices,
}

impl JobTerms {
    pub fn choices(&self) -> JobChoices {
        JobChoices {
            limits: JobLimits {
                turns: self.max_turns,
                sessions: self.max_sessions,
                attempts: self.max_attempts,
                restarts: self.max_restarts,
                cost: self.max_cost,
                seconds: self.max_time,
            },
            on_ask: self.on_ask.map(|policy| match policy {
                OnAsk::Deny => JobPolicy::Deny,
                OnAsk::Allow => JobPolicy::Allow,
                OnAsk::Wait => JobPolicy::Wait,
            }),
            write_back: self.write_back.then_some(true),
            resume_after_seconds: self.resume_after,
            retry: self.retry,
            options: self.choices.options(),
            ..JobChoices::default()
        }
    }
}
