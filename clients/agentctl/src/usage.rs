//! `agentctl usage`: what was spent, as a table.

use std::path::PathBuf;

use agentd_protocol::{Dimension, Report, ReportParams, ReportRow, method::UsageReport};
use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::{
    Target,
    table::{count, table},
    terminal::{self, note, print},
};

#[derive(Args)]
pub struct UsageArguments {
    /// One row for each combination of these
    #[arg(long, value_delimiter = ',', default_value = "day")]
    by: Vec<By>,
    /// The first day, as 2026-01-31
    #[arg(long, value_name = "DAY")]
    since: Option<String>,
    /// The last day
    #[arg(long, value_name = "DAY")]
    until: Option<String>,
    /// Only the sessions of this folder and those below it
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum By {
    Day,
    Project,
    Model,
    Session,
}

/// In the order of a row's fields.
const COLUMNS: [(By, Dimension, &str); 4] = [
    (By::Day, Dimension::Day, "DAY"),
    (By::Project, Dimension::Project, "PROJECT"),
    (By::Model, Dimension::Model, "MODEL"),
    (By::Session, Dimension::Session, "SESSION"),
];

pub async fn usage(
    target: &Target,
    UsageArguments { by, since, until, project, json }: UsageArguments,
) -> Result<()> {
    let columns = || COLUMNS.iter().filter(|(wanted, ..)| by.contains(wanted));
    let params = ReportParams {
        by: columns().map(|column| column.1).collect(),
        since,
        until,
        project,
        time_zone: None,
    };
    let report = target.with(async |client| Ok(client.call::<UsageReport>(&params).await?)).await?;
    if json {
        return print(&terminal::json(&report));
    }
    let Report { rows, total, warnings } = report;
    for warning in &warnings {
        note(warning);
    }
    if rows.is_empty() {
        return print("no usage is recorded");
    }
    let figures =
        [">REQUESTS", ">INPUT", ">CACHE READ", ">CACHE WRITE", ">OUTPUT", ">CACHE HITS", ">COST"];
    let headings: Vec<_> = columns().map(|column| column.2).chain(figures).collect();
    let mut last = vec![String::new(); params.by.len()];
    last[0] = "total".into();
    last.extend(cells(total));
    table(&headings, rows.into_iter().map(cells).chain([last]))
}

fn cells(row: ReportRow) -> Vec<String> {
    let cost = match row.cost {
        Some(cost) => format!("${cost:.4}"),
        None if row.known_cost > 0.0 => format!("${:.4} + unknown", row.known_cost),
        None => "unknown".into(),
    };
    let counts = [row.requests, row.input, row.cache_read, row.cache_write, row.output].map(count);
    let names = [row.day, row.project, row.model, row.session].into_iter().flatten();
    names.chain(counts).chain([format!("{:.0}%", row.cache_hit_rate * 100.0), cost]).collect()
}
