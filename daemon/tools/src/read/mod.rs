//! `read`: a page of a text file, or an image. Memory stays flat whatever the file's size.

use std::{
    io::{self, BufRead, BufReader, Read as _},
    path::PathBuf,
    sync::Arc,
};

use agentd_agent::{Call, Effect, FileUse, Output, Tool};
use agentd_protocol::{
    Block, Object, ToolDefinition,
    encoding::{self, Form},
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{MAX_BYTES, MAX_LINES, Workspace, arguments, editor::Target, files, images};

const BUFFER_BYTES: usize = 64 * 1024;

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

struct Page {
    text: String,
    /// Whether it reaches the end of the file.
    is_last: bool,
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
        arguments::normalise::<Arguments>(self, &arguments)
    }

    fn preview(&self, arguments: &Object) -> String {
        self.0.real_path(arguments).display().to_string()
    }

    fn files(&self, arguments: &Object) -> Vec<PathBuf> {
        vec![self.0.real_path(arguments)]
    }

    async fn run(&self, call: Call<'_>) -> Output {
        self.0.with_file(call, read).await
    }
}

fn read(file: &Target, Arguments { path, offset, limit }: Arguments) -> Result<Output, String> {
    file.note_shown();
    let open = || file.open().map(|file| BufReader::with_capacity(BUFFER_BYTES, file));
    let mut reader = open()?;
    let head = reader.fill_buf().map_err(files::describe)?;
    if encoding::is_binary(head) {
        if !images::is_image(head) {
            return Err("this is binary, or UTF-16 with no byte-order mark. \
                        Inspect or convert it with bash."
                .into());
        }
        let mut bytes = Vec::new();
        let mut limited = reader.take(images::MAX_FILE_BYTES as u64 + 1);
        limited.read_to_end(&mut bytes).map_err(files::describe)?;
        let content =
            vec![Block::text(format!("The image {path}.")), Block::Image(images::fit(&bytes)?)];
        let file_use = Some(FileUse::Shown { is_whole: true });
        return Ok(Output { content, file_use, ..Output::default() });
    }
    let first = offset.unwrap_or(1).max(1);
    let limit = limit.filter(|&limit| limit > 0).unwrap_or(MAX_LINES).min(MAX_LINES);
    let page_as = |form, file| page(file, form, first, limit).map_err(files::describe).flatten();
    let mut form = Form::marked(head).unwrap_or(Form::UTF_8);
    let mut page = page_as(form, reader)?;
    // ASCII reads the same in every encoding that has no mark, so a huge file that has nothing
    // else is not searched to its end.
    if !page.text.is_ascii() {
        let found = Form::of_stream(open()?).map_err(files::describe)?;
        if found != form {
            form = found;
            page = page_as(form, open()?)?;
        }
    }
    let Page { mut text, is_last } = page;
    if let Some(name) = form.unusual_name() {
        text.push_str(&format!("\n[Not UTF-8: read as {name}, which edit and write keep.]"));
    }
    let file_use = Some(FileUse::Shown { is_whole: first == 1 && is_last });
    Ok(Output { file_use, ..Output::text(text) })
}

fn page(
    file: impl io::Read,
    form: Form,
    first: usize,
    limit: usize,
) -> io::Result<Result<Page, String>> {
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, form.reader(file));
    let mut skipped = 0;
    while skipped + 1 < first && reader.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    if reader.fill_buf()?.is_empty() {
        return Ok(match first {
            1 => Ok(Page { text: "(empty file)".into(), is_last: true }),
            _ => Err(format!("offset {first} is past the end: the file has {skipped} lines.")),
        });
    }
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    // Measured after decoding, as each bad byte grows to three.
    let text = String::from_utf8_lossy(&bytes);
    let mut end = 0;
    let mut shown = 0;
    for line in text.split_inclusive('\n').take(limit) {
        if end + line.len() > MAX_BYTES {
            break;
        }
        (end, shown) = (end + line.len(), shown + 1);
    }
    let next = first + shown.max(1);
    let is_last = end == text.len();
    let text = if shown == 0 {
        let cut = text.floor_char_boundary(MAX_BYTES);
        let line = match form.unusual_name() {
            Some(name) => format!("iconv -f {name} -t UTF-8 FILE | sed -n '{first}p'"),
            None => format!("sed -n '{first}p' FILE"),
        };
        format!(
            "{}\n[Line {first} is cut after {cut} bytes. For the rest, use bash: \
             {line} | tail -c +{} | head -c {MAX_BYTES}. \
             For later lines, use offset={next}.]",
            &text[..cut],
            cut + 1,
        )
    } else if end < text.len() {
        format!("{}\n[Lines {first}-{}. Continue with offset={next}.]", &text[..end], next - 1)
    } else {
        text.into_owned()
    };
    Ok(Ok(Page { text, is_last }))
}
