//! A session as a file to hand to someone else. Knows no daemon, and writes nothing.

mod html;
mod redact;

use agentd_protocol::{
    Error, ExportFormat, Exported,
    json::{encode, to_value},
};
use agentd_session::Log;

pub use self::redact::{Identity, Redactor};

/// The page is made from the redacted lines, so it cannot show what they do not.
pub fn export(log: &Log, format: ExportFormat, mut redactor: Redactor) -> Result<Exported, Error> {
    let mut lines = String::new();
    for line in [Ok(to_value(log.header()))].into_iter().chain(log.all_json()) {
        let mut line = line?;
        redactor.clean(&mut line);
        lines.extend([&encode(&line), "\n"]);
    }
    let content = match format {
        ExportFormat::Jsonl => lines,
        ExportFormat::Html => html::page(&mut Log::parse(lines)?)?,
    };
    Ok(Exported { content, source: log.describe().path, removed: redactor.removed })
}
