//! `usage/report`: sums over the session files, deleted ones included.

use std::collections::BTreeMap;

use agentd_harness::budget::time_zone;
use agentd_protocol::{Dimension, Error, ErrorKind, Report, ReportParams, ReportRow, Usage};
use agentd_session::spending::{Reader, Spent};
use jiff::{Timestamp, civil::Date};

use crate::folders::SessionFolders;

const DIMENSIONS: [Dimension; 4] =
    [Dimension::Day, Dimension::Project, Dimension::Model, Dimension::Session];

/// How many requests, and what they used.
type Sum = (u64, Usage);

pub fn usage(
    folders: &SessionFolders,
    zone: Option<&str>,
    params: ReportParams,
) -> Result<Report, Error> {
    let by = if params.by.is_empty() { vec![Dimension::Day] } else { params.by };
    let (since, until) = (day(params.since, Date::MIN)?, day(params.until, Date::MAX)?);
    let (zone, project) =
        (time_zone(zone), params.project.map(|path| folders.absolute(&path)).transpose()?);
    let worktrees = folders.homes.worktrees();
    let project = project.map(|path| worktrees.in_origin(&path.canonicalize().unwrap_or(path)));
    let start = zone.to_timestamp(since.at(0, 0, 0, 0)).unwrap_or(Timestamp::MIN);

    let (mut sums, mut total, mut warnings) =
        (BTreeMap::<_, Sum>::new(), Sum::default(), Vec::new());
    for path in folders.roots()?.written_since(start) {
        let read = Reader::open(&path).and_then(|mut reader| {
            let mut header = reader.header.clone();
            header.cwd = worktrees.in_origin(&header.cwd);
            if project.as_ref().is_some_and(|project| !header.cwd.starts_with(project)) {
                return Ok(());
            }
            reader.read(&path, |Spent { at, model, usage }| {
                let date = at.to_zoned_datetime(zone.clone()).date();
                let key = DIMENSIONS.map(|dimension| {
                    by.contains(&dimension).then(|| match dimension {
                        Dimension::Day => date.to_string(),
                        Dimension::Project => header.cwd.display().to_string(),
                        Dimension::Model => model.into(),
                        Dimension::Session => header.id.clone(),
                    })
                });
                if (since..=until).contains(&date) {
                    for (requests, sum) in [sums.entry(key).or_default(), &mut total] {
                        *requests += 1;
                        *sum += &usage;
                    }
                }
            })
        });
        warnings.extend(read.err().map(|error| error.to_string()));
    }
    let rows = sums.into_iter().map(|([day, project, model, session], sum)| ReportRow {
        day,
        project,
        model,
        session,
        ..row(sum)
    });
    Ok(Report { rows: rows.collect(), total: row(total), warnings })
}

fn row((requests, usage): Sum) -> ReportRow {
    ReportRow {
        requests,
        input: usage.input,
        output: usage.output,
        cache_read: usage.cache_read,
        cache_write: usage.cache_write,
        cache_hit_rate: usage.cache_read as f64 / usage.prompt().max(1) as f64,
        cost: (!usage.cost.unknown).then_some(usage.cost.total),
        known_cost: usage.cost.total,
        ..ReportRow::default()
    }
}

fn day(given: Option<String>, otherwise: Date) -> Result<Date, Error> {
    let Some(text) = given else { return Ok(otherwise) };
    text.parse().map_err(|_| {
        Error::new(
            ErrorKind::InvalidParams,
            format!("{text:?} is not a day; write it as 2026-01-31"),
        )
    })
}
