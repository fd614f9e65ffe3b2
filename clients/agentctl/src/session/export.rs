//! Handing a session to someone else: as a file, or as a gist.

use std::{io::Write, os::unix::fs::MetadataExt, path::Path, process};

use agentd_cli::exports::holds_other_work;
use agentd_protocol::{
    EXPORTED_IMAGES, ExportFormat, ExportParams, Exported,
    disk::{create_private_folder, private_file},
    method::SessionExport,
};
use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Command, cli::Format};
use crate::{
    Exit, Usage,
    terminal::{self, note},
};

impl Command<'_> {
    pub(super) async fn export(
        &self,
        session: String,
        out: &Path,
        format: Option<Format>,
        redact: bool,
        force: bool,
    ) -> Result<()> {
        let is_page = out
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("html") || end.eq_ignore_ascii_case("htm"));
        let format = match format {
            Some(Format::Atif) => ExportFormat::Atif,
            Some(Format::Html) => ExportFormat::Html,
            None if is_page => ExportFormat::Html,
            Some(Format::Jsonl) | None => ExportFormat::Jsonl,
        };
        let exported = self
            .read::<SessionExport>(session, |selector| ExportParams { selector, format, redact })
            .await?;
        if redact || !exported.removed.is_empty() {
            note(&removed(&exported));
        }
        if out == Path::new("-") {
            if !exported.images.is_empty() {
                note("the trajectory's images were not saved; export to a file to get them");
            }
            return terminal::content(&exported.content);
        }
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let is_source = identity(out).is_some()
            && identity(out) == exported.source.as_deref().and_then(identity);
        let is_stored = out.canonicalize().is_ok_and(|real| {
            real.file_name().is_some_and(|name| name.to_string_lossy().contains("Z_"))
        });
        ensure!(
            !is_source && !is_stored,
            Usage("that would overwrite a session's own file; choose another name".into())
        );
        ensure!(
            force || !holds_other_work(out),
            Usage(format!(
                "{} exists and is not an export; choose another name, or add --force to replace it",
                out.display()
            ))
        );
        write(out, exported.content.as_bytes())?;
        write_images(&out.with_file_name(EXPORTED_IMAGES), &exported)?;
        self.show(&serde_json::json!({ "removed": exported.removed }), |_| Ok(()))
    }

    /// The file that is offered for inspection is the very one that is uploaded.
    pub(super) async fn share(
        &self,
        session: String,
        confirm: impl AsyncFnOnce(&str) -> Result<bool>,
    ) -> Result<Exit> {
        let params = |selector| ExportParams { selector, format: ExportFormat::Html, redact: true };
        let exported = self.read::<SessionExport>(session, params).await?;
        let mut page =
            tempfile::Builder::new().prefix("agentd-session-").suffix(".html").tempfile()?;
        page.write_all(exported.content.as_bytes())?;
        note(&format!(
            "this file would leave the machine, and anyone with its link could read it:\n  {} ({} KiB)\n\
             It has every branch: prompts, replies, thinking, commands, their output and file contents.\n\
             {}. Patterns can miss things, so open it and look.",
            page.path().display(),
            exported.content.len().div_ceil(1024),
            removed(&exported),
        ));
        if !confirm("upload it as a secret gist?").await? {
            note("nothing was sent");
            return Ok(Exit::Failed);
        }
        let mut gh = process::Command::new("gh");
        let created = gh
            .args(["gist", "create", "--desc", "An agentd session"])
            .arg(page.path())
            .stderr(process::Stdio::inherit())
            .output();
        let created =
            created.context("cannot run `gh`; install GitHub's CLI and run `gh auth login`")?;
        ensure!(created.status.success(), "`gh gist create` failed; check `gh auth status`");
        let url = String::from_utf8_lossy(&created.stdout);
        self.show(&serde_json::json!({ "url": url.trim() }), |_| terminal::content(&url))
            .map(|()| Exit::Done)
    }
}

pub(super) fn ask(question: &str) -> Result<bool> {
    ensure!(
        terminal::is_attended(),
        Usage("nobody is here to confirm, so nothing was sent; add --yes".into())
    );
    Ok(terminal::agrees(question))
}

fn write(path: &Path, content: &[u8]) -> Result<()> {
    let file = private_file().write(true).create(true).truncate(true).open(path);
    let written = file.and_then(|mut file| file.write_all(content));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn write_images(folder: &Path, exported: &Exported) -> Result<()> {
    for (name, data) in &exported.images {
        // The daemon may be another machine's, and must not choose where we write.
        ensure!(!name.contains('/'), "the daemon sent {name:?} as the name of an image");
        let image = BASE64_STANDARD.decode(data);
        let image = image.context("the session has a damaged image; --redact leaves images out")?;
        create_private_folder(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        write(&folder.join(name), &image)?;
    }
    Ok(())
}

fn removed(exported: &Exported) -> String {
    let counts: Vec<_> =
        exported.removed.iter().map(|(kind, count)| format!("{kind} ({count})")).collect();
    format!("Removed: {}", if counts.is_empty() { "nothing".into() } else { counts.join(", ") })
}
