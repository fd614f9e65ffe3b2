//! Compacting by hand, with a look at the summary first if that is wanted.

use std::{env, fs, path::Path};

use agentd_protocol::{CompactParams, Compacted, method::SessionCompact};
use anyhow::{Context, Result, ensure};
use tokio::process;

use super::{Command, cli::CompactArguments};
use crate::{
    Usage,
    phrases::compaction_line,
    terminal::{self, note, print, visible},
};

impl Command<'_> {
    pub(super) async fn compact(&self, arguments: CompactArguments) -> Result<()> {
        let CompactArguments { on, instructions, preview, edit, summary_file } = arguments;
        let session = super::named(self.client, on.session).await?;
        let ask = async |params: CompactParams| {
            self.change::<SessionCompact>(session.clone(), |session_id| CompactParams {
                session_id,
                ..params
            })
            .await
        };
        let summary = summary_file.as_deref().map(read).transpose()?;
        let mut outcome = ask(CompactParams {
            instructions,
            preview: preview || edit,
            summary,
            ..Default::default()
        })
        .await?;
        if let (true, Compacted::Preview(draft)) = (edit, &outcome) {
            note(&compaction_line(&outcome));
            let file = tempfile::Builder::new()
                .prefix("summary-")
                .suffix(".md")
                .disable_cleanup(true)
                .tempfile()?;
            fs::write(&file, format!("{}\n", draft.summary))?;
            let first_kept_entry_id = Some(draft.first_kept_entry_id.clone());
            let apply = async {
                ask(CompactParams {
                    summary: Some(edited(file.path()).await?),
                    first_kept_entry_id,
                    ..Default::default()
                })
                .await
            };
            outcome = apply
                .await
                .with_context(|| format!("the summary is kept in {}", file.path().display()))?;
            fs::remove_file(file)?;
        }
        self.show(&outcome, |outcome| match outcome {
            Compacted::Preview(draft) => {
                note(&compaction_line(outcome));
                terminal::content(&draft.summary)
            }
            Compacted::Nothing | Compacted::Masked { .. } | Compacted::Summarized(_) => {
                print(&visible(&compaction_line(outcome)))
            }
        })
    }
}

/// The variable may hold flags, so a shell reads it. The path is only ever an argument.
async fn edited(file: &Path) -> Result<String> {
    let editor = ["VISUAL", "EDITOR"]
        .iter()
        .find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()));
    let line = format!("{} \"$1\"", editor.as_deref().unwrap_or("vi"));
    let status = process::Command::new("sh").args(["-c", &line, "sh"]).arg(file).status().await?;
    ensure!(status.success(), "the editor failed, so nothing was compacted");
    read(file)
}

fn read(file: &Path) -> Result<String> {
    let bytes = fs::read(file)
        .map_err(|error| Usage(format!("cannot read {}: {error}", file.display())))?;
    Ok(agentd_protocol::text::decode(&bytes))
}
