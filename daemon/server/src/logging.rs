//! Where the daemon's log goes: standard error or a bounded file, and never standard output.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use agentd_protocol::disk::append_privately;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt::writer::BoxMakeWriter, prelude::*};

/// At this size the file becomes `daemon.log.1`, replacing the one before.
const MAX_LOG_BYTES: u64 = 4 << 20;

/// `$AGENTD_LOG` names the level. Libraries stay silent, as they would log URLs and headers.
pub fn init(file: Option<PathBuf>, quiet: bool) {
    let default = if quiet { LevelFilter::WARN } else { LevelFilter::INFO };
    let level = std::env::var("AGENTD_LOG").ok().filter(|name| !name.is_empty());
    let parsed = level.as_deref().map(str::parse::<LevelFilter>).transpose();
    let writer = match file {
        Some(path) => BoxMakeWriter::new(move || open(&path)),
        None => BoxMakeWriter::new(io::stderr),
    };
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(writer);
    let chosen = parsed.as_ref().ok().copied().flatten().unwrap_or(default);
    let filter = Targets::new().with_target("agentd", chosen);
    tracing_subscriber::registry().with(lines.log_internal_errors(false)).with(filter).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    if let Err(error) = parsed {
        tracing::warn!("AGENTD_LOG is ignored: {error}");
    }
}

fn open(path: &Path) -> Box<dyn Write> {
    if path.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        let _ = fs::rename(path, path.with_added_extension("1"));
    }
    append_privately(path).map_or(Box::new(io::sink()), |file| Box::new(file))
}
