//! What comes into a draft from other programs: the user's own editor, and the clipboard.

use std::io::{Cursor, Write};

use agentd_protocol::{Image, text::read_text};
use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, RgbaImage};
use tokio::process::Command;

use crate::input::MAX_BYTES;

/// The caller has released the terminal.
pub async fn edit(text: &str) -> Result<String> {
    let named = ["VISUAL", "EDITOR"].iter().filter_map(|name| std::env::var(name).ok());
    let editor = named.into_iter().find(|editor| !editor.trim().is_empty()).unwrap_or("vi".into());
    let mut file = tempfile::Builder::new().prefix("agentd-prompt-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    // The variable is a command line, such as `code --wait`.
    let script = format!("{editor} \"$1\"");
    let status = Command::new("sh").args(["-c", &script, "sh"]).arg(file.path()).status().await?;
    let (edited, is_whole) = read_text(file.path(), MAX_BYTES)?;
    let problem = match (status.success(), is_whole) {
        (true, true) => return Ok(edited.trim_end_matches('\n').into()),
        (false, _) => format!("`{editor}` has failed, so the draft is as it was"),
        (_, false) => {
            format!("that text is over {} MiB, so the draft is as it was", MAX_BYTES >> 20)
        }
    };
    ensure!(edited != text, "{problem}; check $EDITOR");
    bail!("{problem}; what you saved is in {}", file.keep()?.1.display())
}

/// It waits for the program that owns the clipboard, so it belongs on a blocking thread.
pub fn clipboard_image() -> Result<Image> {
    let advice = "save the image, and name it as @PATH";
    let mut clipboard = arboard::Clipboard::new()
        .ok()
        .with_context(|| format!("no clipboard can be reached from here; {advice}"))?;
    let copied = clipboard.get_image().ok();
    let pixels = copied.and_then(|image| {
        RgbaImage::from_raw(
            image.width.try_into().ok()?,
            image.height.try_into().ok()?,
            image.bytes.into(),
        )
    });
    let mut png = Cursor::new(Vec::new());
    pixels.context("the clipboard holds no image")?.write_to(&mut png, ImageFormat::Png)?;
    Ok(Image { data: BASE64_STANDARD.encode(png.into_inner()), mime_type: "image/png".into() })
}
