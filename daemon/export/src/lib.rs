//! A session as a file to hand to someone else. Knows no daemon, and writes nothing.

mod atif;
mod html;
mod redact;

use std::collections::BTreeMap;

use agentd_protocol::{
    Error, ExportFormat, Exported,
    json::{encode, to_value},
};
use agentd_session::Log;

pub use self::redact::{Identity, Redactor};

/// Gives the session of the subagent with this id, unless it is gone.
pub type FindSubagent<'a> = &'a mut dyn FnMut(&str) -> Result<Option<Log>, Error>;

/// Every format is made from the redacted lines, so it cannot show what they do not.
pub fn export(
    log: &Log,
    format: ExportFormat,
    mut redactor: Redactor,
    find_subagent: FindSubagent,
) -> Result<Exported, Error> {
    let lines = redacted_lines(log, &mut redactor)?;
    let (content, images) = match format {
        ExportFormat::Jsonl => (lines, BTreeMap::new()),
        ExportFormat::Html => (html::page(&mut Log::parse(lines)?)?, BTreeMap::new()),
        ExportFormat::Atif => atif::trajectory(&Log::parse(lines)?, &mut |id| {
            let Some(subagent) = find_subagent(id)? else { return Ok(None) };
            Ok(Some(Log::parse(redacted_lines(&subagent, &mut redactor)?)?))
        })?,
    };
    Ok(Exported { content, images, source: log.describe().path, removed: redactor.removed })
}

fn redacted_lines(log: &Log, redactor: &mut Redactor) -> Result<String, Error> {
    let mut lines = String::new();
    for line in [Ok(to_value(log.header()))].into_iter().chain(log.all_json()) {
        let mut line = line?;
        redactor.clean(&mut line);
        lines.extend([&encode(&line), "\n"]);
    }
    Ok(lines)
}
