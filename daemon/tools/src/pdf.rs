//! The text of a PDF. A crafted file can loop or use up all memory, so each is read in a process of
//! its own: this very program, which hands over to [`answer`].

use std::{
    panic::{self, AssertUnwindSafe},
    path::Path,
};

use agentd_platform::this_program;
use pdf_extract::{Document, PlainTextOutput, output_doc_page};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{Workspace, files};

const MAX_FILE_BYTES: u64 = 100 << 20;
const MAX_MEMORY_BYTES: u64 = 2 << 30;
const MAX_TEXT_BYTES: usize = 8 << 20;
const ADVICE: &str = "Try another program with bash, such as pdftotext.";

/// One reply may ask for many files, and each may take all the memory that it is allowed.
static READERS: Semaphore = Semaphore::const_new(2);

/// Prints nothing, and limits the whole process. It stops after the page that goes past `lines`.
pub fn answer(path: &Path, lines: usize) -> Result<String, String> {
    agentd_platform::limit_resources(MAX_MEMORY_BYTES, crate::output::PATIENCE);
    // The library panics on what it does not know, which then costs only that page.
    panic::set_hook(Box::new(|_| {}));
    let document = Document::load(path)
        .map_err(|error| format!("this PDF cannot be read: {error}. {ADVICE}"))?;
    if document.is_encrypted() {
        return Err("this PDF needs a password. Ask the user for a copy without one.".into());
    }
    let pages = document.get_pages();
    if pages.is_empty() {
        return Err(format!("no page was found in this PDF. {ADVICE}"));
    }
    let mut text = String::new();
    let mut written = 0;
    for &number in pages.keys() {
        let page = match text_of_page(&document, number) {
            Some(page) if page.is_empty() => "[It has no text, and may be a scan.]\n".into(),
            Some(page) => page,
            None => format!("[Its text cannot be read. {ADVICE}]\n"),
        };
        text.push_str(&format!("[Page {number} of {}]\n{page}", pages.len()));
        written += 1 + page.lines().count();
        if text.len() > MAX_TEXT_BYTES {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
            text.push_str(&format!("\n[Only {} MiB are read. {ADVICE}]\n", MAX_TEXT_BYTES >> 20));
            break;
        }
        if written > lines {
            break;
        }
    }
    Ok(text)
}

pub(crate) fn is_pdf(head: &[u8]) -> bool {
    head.starts_with(b"%PDF-")
}

impl Workspace {
    /// More than `lines` of its text, if it has as many.
    pub(crate) async fn text_of_pdf(
        &self,
        path: &Path,
        lines: usize,
        cancel: &CancellationToken,
    ) -> Result<String, String> {
        if path.metadata().map_err(files::describe)?.len() > MAX_FILE_BYTES {
            return Err(format!("this PDF is over {} MiB. {ADVICE}", MAX_FILE_BYTES >> 20));
        }
        let turn = cancel.run_until_cancelled(READERS.acquire()).await;
        let _turn = turn.ok_or("The run was aborted.")?;
        let mut command = this_program().map_err(|error| error.to_string())?;
        command.arg("pdf").arg(path).arg(lines.to_string()).env_clear();
        match self.capture(command, cancel).await? {
            (text, Some(status)) if status.success() => Ok(text),
            (text, Some(status)) if status.code() == Some(1) => Err(text),
            _ => Err(format!(
                "this PDF is damaged, or needs over {} GiB of memory. {ADVICE}",
                MAX_MEMORY_BYTES >> 30
            )),
        }
    }
}

/// Without blank lines, of which the library makes many.
fn text_of_page(document: &Document, number: u32) -> Option<String> {
    let mut raw = String::new();
    let extract = || output_doc_page(document, &mut PlainTextOutput::new(&mut raw), number);
    panic::catch_unwind(AssertUnwindSafe(extract)).ok()?.ok()?;
    raw.retain(|character| !character.is_control() || character == '\n' || character == '\t');
    let lines = raw.lines().map(str::trim_end).filter(|line| !line.is_empty());
    Some(lines.flat_map(|line| [line, "\n"]).collect())
}
