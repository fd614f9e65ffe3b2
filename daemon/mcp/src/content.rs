//! From what a server returns to what a model can be given.

use agentd_agent::Output;
use agentd_protocol::{Block, Image};
use agentd_tools::{Workspace, images};
use serde_json::Value;

const MAX_IMAGES: usize = 8;

/// For the result of a tool or of reading a resource. Decodes images and may write a file.
pub(crate) fn output(result: &Value, workspace: &Workspace) -> Output {
    let mut texts = Vec::new();
    let mut pictures = Vec::new();
    for part in
        ["content", "contents"].iter().filter_map(|member| result[member].as_array()).flatten()
    {
        let has_room = pictures.len() < MAX_IMAGES;
        let picture = if has_room { image(part.get("resource").unwrap_or(part)) } else { None };
        match picture.map(|image| images::check(&image)) {
            Some(Ok(image)) => pictures.push(Block::Image(image)),
            Some(Err(problem)) => texts.push(format!("[An image was left out: {problem}]")),
            None => texts.push(describe(part)),
        }
    }
    if texts.is_empty() {
        texts.extend(result.get("structuredContent").map(Value::to_string));
    }
    let mut output = workspace.clipped(texts.join("\n"));
    output.content.extend(pictures);
    Output { is_error: result["isError"] == true, ..output }
}

/// A part's text, or a line on what it is.
pub(crate) fn describe(part: &Value) -> String {
    let inner = part.get("resource").unwrap_or(part);
    match inner["text"].as_str() {
        Some(text) => text.into(),
        None if part["type"] == "resource_link" => {
            format!("[Resource {}: {}]", text(part, "uri"), text(part, "name"))
        }
        None => format!(
            "[Binary content was left out: {}]",
            format!("{} {}", text(inner, "mimeType"), text(inner, "uri")).trim()
        ),
    }
}

pub(crate) fn text<'a>(object: &'a Value, member: &str) -> &'a str {
    object[member].as_str().unwrap_or_default()
}

fn image(part: &Value) -> Option<Image> {
    let mime_type = part["mimeType"].as_str().filter(|kind| kind.starts_with("image/"))?;
    Some(Image {
        data: part["data"].as_str().or(part["blob"].as_str())?.into(),
        mime_type: mime_type.into(),
    })
}
