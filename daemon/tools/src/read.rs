//! `read`: a page of a text file, or an image. Memory stays flat whatever the file's size.

use std::{
    io::{self, BufRead, BufReader, Read as _},
    path::PathBuf,
    sync::Arc,
};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_protocol::{Block, Object, ToolDefinition};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{MAX_BYTES, MAX_LINES, Workspace, arguments, editor::Target, files, images};

pub(crate) struct Read(pub Arc<Workspace>);

#[derive(Serialize, Deserialize)]
struct Arguments {
    path: String,
    #[serde(
        default,
        deserialize_with = "arguments::count",
        skip_serializing_if = "Option::is_none"
    )]
    offset: Option<usize>,
    #[serde(
        default,
        deserialize_with = "arguments::count",
        skip_serializing_if = "Option::is_none"
    )]
    limit: Option<usize>,
}

#[async_trait]
impl Tool for Read {
    fn name(&self) -> &str {
        "read"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Read a text file, up to 2000 lines or 50 KB at a time, or look at an image.",
            &["path"],
            json!({
                "path": { "type": "string" },
                "offset": { "type": "number", "description": "First line, from 1" },
                "limit": { "type": "number", "description": "Number of lines" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        arguments::normalise::<Arguments>(&arguments)
    }

    fn preview(&self, arguments: &Object) -> String {
        self.0.real_path(arguments).display().to_string()
    }

    fn file(&self, arguments: &Object) -> Option<PathBuf> {
        Some(self.0.real_path(arguments))
    }

    async fn run(&self, call: Call<'_>) -> Output {
        self.0.with_file(call, read).await
    }
}

fn read(file: &Target, Arguments { path, offset, limit }: Arguments) -> Result<Output, String> {
    file.note_shown();
    let mut reader = BufReader::with_capacity(64 * 1024, file.open()?);
    let head = reader.fill_buf().map_err(files::describe)?;
    let head = &head[..head.len().min(4096)];
    if head.contains(&0) {
        if !images::is_image(head) {
            return Err("this is binary or UTF-16. Inspect or convert it with bash.".into());
        }
        let mut bytes = Vec::new();
        let mut limited = reader.take(images::MAX_FILE_BYTES as u64 + 1);
        limited.read_to_end(&mut bytes).map_err(files::describe)?;
        let content =
            vec![Block::text(format!("The image {path}.")), Block::Image(images::fit(&bytes)?)];
        return Ok(Output { content, ..Output::default() });
    }
    if head.starts_with("\u{feff}".as_bytes()) {
        reader.consume(3);
    }
    let first = offset.unwrap_or(1).max(1);
    let limit = limit.filter(|&limit| limit > 0).unwrap_or(MAX_LINES).min(MAX_LINES);
    page(reader, first, limit).map_err(files::describe).flatten().map(Output::text)
}

fn page(
    mut reader: impl BufRead,
    first: usize,
    limit: usize,
) -> io::Result<Result<String, String>> {
    let mut skipped = 0;
    while skipped + 1 < first && reader.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    if reader.fill_buf()?.is_empty() {
        return Ok(match first {
            1 => Ok("(empty file)".into()),
            _ => Err(format!("offset {first} is past the end: the file has {skipped} lines.")),
        });
    }
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    // Measured after decoding, as each bad byte grows to three.
    let text = String::from_utf8_lossy(&bytes);
    let (mut end, mut shown) = (0, 0);
    for line in text.split_inclusive('\n').take(limit) {
        if end + line.len() > MAX_BYTES {
            break;
        }
        (end, shown) = (end + line.len(), shown + 1);
    }
    let next = first + shown.max(1);
    Ok(Ok(if shown == 0 {
        let cut = text.floor_char_boundary(MAX_BYTES);
        format!(
            "{}\n[Line {first} is cut after {cut} bytes. For the rest, use bash: \
             sed -n '{first}p' FILE | tail -c +{} | head -c {MAX_BYTES}. \
             For later lines, use offset={next}.]",
            &text[..cut],
            cut + 1,
        )
    } else if end < text.len() {
        format!("{}\n[Lines {first}-{}. Continue with offset={next}.]", &text[..end], next - 1)
    } else {
        text.into_owned()
    }))
}
