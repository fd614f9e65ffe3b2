//! `read`: a page of a text file, a PDF or a notebook, or an image.

mod page;

use std::{
    io::{BufRead, BufReader, Read as _},
    path::PathBuf,
    sync::Arc,
};

use agentd_agent::{Call, Effect, FileUse, Output, Tool};
use agentd_protocol::{
    Block, Object, ToolDefinition,
    encoding::{self, Form},
    json::is_default,
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::page::{BUFFER_BYTES, Page, Window};
use crate::{
    MAX_LINES, Workspace, arguments, editor::Target, files, images, names, notebook::Notebook, pdf,
};

pub(crate) struct Read(pub Arc<Workspace>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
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
    #[serde(default, deserialize_with = "arguments::flag", skip_serializing_if = "is_default")]
    line_numbers: bool,
}

#[async_trait]
impl Tool for Read {
    fn name(&self) -> &str {
        "read"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Read a text file, PDF, notebook or image. The path alone gives all of it, up to 2000 lines or 50 KB.",
            &["path"],
            json!({
                "path": { "type": "string" },
                "offset": { "type": "number", "description": "For a long file: the first line, from 1" },
                "limit": { "type": "number", "description": "For a long file: the number of lines" },
                "lineNumbers": { "type": "boolean" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, mut arguments: Object) -> Result<Object, String> {
        limit_from_end_line(&mut arguments)?;
        self.0.respell(arguments::normalise::<Arguments>(self, &arguments)?)
    }

    fn preview(&self, arguments: &Object) -> String {
        self.0.real_path(arguments).display().to_string()
    }

    fn files(&self, arguments: &Object) -> Vec<PathBuf> {
        vec![self.0.real_path(arguments)]
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let note = names::note(call.arguments);
        let mut output = self.0.with_file(call, read).await;
        if let Some(note) = note
            && !output.is_error
        {
            output.append(&format!("\n{note}"));
        }
        output
    }
}

fn read(file: &Target, arguments: Arguments) -> Result<Output, String> {
    let Arguments { path, offset, limit, line_numbers } = arguments;
    file.note_shown();
    let window = Window {
        first: offset.unwrap_or(1).max(1),
        limit: limit.filter(|&limit| limit > 0).unwrap_or(MAX_LINES).min(MAX_LINES),
        is_numbered: line_numbers,
        secrets: file.secrets(),
    };
    let open = || file.open().map(|file| BufReader::with_capacity(BUFFER_BYTES, file));
    let mut reader = open()?;
    if file.is_notebook()
        && let Some(text) = text_of_notebook(file)
    {
        let note = "\n[A notebook. An edit matches the cells' source as it is shown here.]";
        return Ok(shown(window.of_text(&text)?.text + note, false));
    }
    let head = reader.fill_buf().map_err(files::describe)?;
    if pdf::is_pdf(head) {
        let text = file.text_of_pdf(window.first.saturating_add(window.limit))?;
        return Ok(shown(window.of_text(&text)?.text, false));
    }
    if encoding::is_binary(head) {
        if !images::is_image(head) {
            return Err("this is binary, or UTF-16 with no byte-order mark. \
                        Inspect or convert it with bash."
                .into());
        }
        let mut bytes = Vec::new();
        let mut limited = reader.take(images::MAX_FILE_BYTES as u64 + 1);
        limited.read_to_end(&mut bytes).map_err(files::describe)?;
        let mut output = shown(format!("The image {path}."), true);
        output.content.push(Block::Image(images::fit(&bytes)?));
        return Ok(output);
    }
    let mut form = Form::marked(head).unwrap_or(Form::UTF_8);
    let mut page = window.of_file(reader, form)?;
    // ASCII reads the same in every encoding that has no mark, so a huge file that has nothing
    // else is not searched to its end.
    if !page.text.is_ascii() {
        let found = Form::of_stream(open()?).map_err(files::describe)?;
        if found != form {
            form = found;
            page = window.of_file(open()?, form)?;
        }
    }
    let Page { mut text, is_last } = page;
    if let Some(name) = form.unusual_name() {
        text.push_str(&format!("\n[Not UTF-8: read as {name}, which edit and write keep.]"));
    }
    Ok(shown(text, window.first == 1 && is_last))
}

fn shown(text: String, is_whole: bool) -> Output {
    Output { file_use: Some(FileUse::Shown { is_whole }), ..Output::text(text) }
}

/// `None` for one that is damaged, has no cells or is too large to edit. That is shown as it is.
fn text_of_notebook(file: &Target) -> Option<String> {
    let json = encoding::decode(&file.read_whole().ok()?);
    Some(Notebook::parse(&json, file.secrets())?.text).filter(|text| !text.is_empty())
}

/// Other harnesses take the last line, where we take a number of lines.
fn limit_from_end_line(given: &mut Object) -> Result<(), String> {
    arguments::rename("read", ["offset", "end_line"], given)?;
    let Some(last) = given.shift_remove("end_line") else { return Ok(()) };
    let line = |value| arguments::count(value).map_err(|error| format!("a line {error}"));
    let Some(last) = line(last)? else { return Ok(()) };
    let first = line(given.get("offset").cloned().unwrap_or_default())?.unwrap_or(1).max(1);
    if last < first || given.get("limit").is_some_and(|limit| !limit.is_null()) {
        return Err("end_line: give `offset` and `limit` in its place".into());
    }
    given.insert("limit".into(), (last - first + 1).into());
    Ok(())
}
