//! Keeping a result short, with the way to the rest.

use std::{io::Write, path::PathBuf, process::ExitStatus, time::Duration};

use agentd_agent::Output;
use agentd_protocol::disk::create_private_folder;
use serde_json::json;
use tokio::{io::AsyncReadExt, process::Command};
use tokio_util::sync::CancellationToken;

use crate::{MAX_BYTES, MAX_LINES, Workspace, bash::UNATTENDED};

/// For a search, a query or a look at git.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const MAX_CAPTURED_BYTES: u64 = 16 << 20;
const MAX_LINE_BYTES: usize = 500;

impl Workspace {
    /// The start of a text, and a file with all of it if there is more. Writes that file.
    pub fn clipped(&self, mut text: String) -> Output {
        let by_lines =
            text.match_indices('\n').nth(MAX_LINES - 1).map_or(text.len(), |(at, _)| at + 1);
        let end = text.floor_char_boundary(by_lines.min(MAX_BYTES));
        if end == text.len() {
            return Output::text(text);
        }
        let saved = self.save(&text);
        let rest = match &saved {
            Ok(path) => format!("All of it is in {}", path.display()),
            Err(error) => format!("The rest could not be saved: {error}"),
        };
        text.replace_range(
            end..,
            &format!("\n[Cut to the first {end} of {} bytes. {rest}]", text.len()),
        );
        Output {
            details: saved.ok().map(|path| json!({ "fullOutputPath": path })),
            ..Output::text(text)
        }
    }

    /// Where the model can read it.
    pub fn save(&self, text: &str) -> std::io::Result<PathBuf> {
        save_in(&self.output_folder, text)
    }

    /// Runs a program of our own choosing, with no shell. It has no status if it printed too much.
    pub(crate) async fn capture(
        &self,
        mut command: Command,
        cancel: &CancellationToken,
    ) -> Result<(String, Option<ExitStatus>), String> {
        let name = command.as_std().get_program().to_string_lossy().into_owned();
        command.envs(UNATTENDED).env("PATH", &self.unconfined_path).current_dir(&self.cwd);
        let work = async {
            let (mut group, pipe) = self.processes.spawn(command)?;
            let mut bytes = Vec::new();
            let is_whole = (pipe.take(MAX_CAPTURED_BYTES).read_to_end(&mut bytes).await? as u64)
                < MAX_CAPTURED_BYTES;
            let status = if is_whole { Some(group.wait().await?) } else { None };
            Ok((String::from_utf8_lossy(&bytes).into_owned(), status))
        };
        let ended = cancel
            .run_until_cancelled(agentd_platform::awake::timeout(PATIENCE, work))
            .await
            .ok_or("The run was aborted.")?;
        let ended: std::io::Result<_> = ended.ok_or_else(too_slow)?;
        ended.map_err(|error| format!("Cannot run {name}: {error}"))
    }
}

pub(crate) fn too_slow() -> String {
    format!("That took over {PATIENCE:?}, and was stopped. Ask for less.")
}

/// Up to `limit` of the lines that follow the first `offset`, of `total` in all.
pub(crate) fn page<'a>(
    lines: impl Iterator<Item = &'a str>,
    offset: usize,
    limit: usize,
    total: usize,
) -> String {
    let mut text = String::new();
    let mut next = offset;
    for line in lines.skip(offset).take(limit) {
        if text.len() >= MAX_BYTES - MAX_LINE_BYTES {
            break;
        }
        let end = line.floor_char_boundary(MAX_LINE_BYTES);
        text.extend([&line[..end], if end < line.len() { "…\n" } else { "\n" }]);
        next += 1;
    }
    if next < total {
        text.push_str(&format!(
            "[{} more line(s). Use offset {next}, or ask for less.]",
            total - next
        ));
    } else if text.is_empty() && offset > 0 {
        text.push_str(&format!("[There are only {total} line(s).]"));
    }
    text
}

pub(crate) fn save_in(folder: &std::path::Path, text: &str) -> std::io::Result<PathBuf> {
    create_private_folder(folder)?;
    let mut file = tempfile::Builder::new().prefix("result-").suffix(".txt").tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    Ok(file.keep()?.1)
}
