//! Telling an earlier export, which the next may replace, from a file of the person's own.

use std::{fs::File, io::Read, path::Path};

/// One of these is near the start of each export: a session file, a trajectory or a page.
const EXPORT_MARKS: [&str; 3] = [
    r#"{"type":"session""#,
    r#"{"schema_version":"ATIF-"#,
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
];
const START_BYTES: u64 = 512;

pub fn holds_other_work(path: &Path) -> bool {
    if !path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
        return false;
    }
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    read.is_err() || !EXPORT_MARKS.iter().any(|mark| start.contains(mark))
}
