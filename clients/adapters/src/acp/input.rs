//! What the editor sends with a request: a prompt's content, and its MCP servers.

use agent_client_protocol_schema::v1::{
    self as acp, ContentBlock, EmbeddedResourceResource as Embedded,
};
use agentd_protocol::{text::literal, *};
use serde_json::{Value, json};
use url::Url;

const MAX_NAME_CHARS: usize = 32;

/// A link stays a mention, so the model reads the file through the gate and the editor's buffer.
pub fn prompt(blocks: Vec<ContentBlock>) -> Result<PromptParams, Error> {
    let mut prompt = PromptParams::default();
    let mut after_text = false;
    for block in blocks {
        let is_text = matches!(block, ContentBlock::Text(_));
        let words = match block {
            ContentBlock::Text(text) => text.text,
            ContentBlock::ResourceLink(link) => format!("@{}", place(&link.uri)),
            ContentBlock::Image(acp::ImageContent { data, mime_type, .. }) => {
                prompt.images.push(Image { data, mime_type });
                continue;
            }
            ContentBlock::Resource(acp::EmbeddedResource { resource, .. }) => {
                embed(&mut prompt, resource)?
            }
            _ => return Err(unsupported()),
        };
        let touches = prompt.text.ends_with(|c: char| !c.is_whitespace())
            && words.starts_with(|c: char| !c.is_whitespace());
        if touches {
            prompt.text.push(if is_text && after_text { '\n' } else { ' ' });
        }
        prompt.text.push_str(&words);
        after_text = is_text;
    }
    Ok(prompt)
}

/// They are on from the first request, as the user chose them for this agent. Also returns why any were left out.
pub fn servers(servers: Vec<acp::McpServer>) -> (Option<Box<Overrides>>, Vec<String>) {
    let (mut entries, mut warnings) = (Object::new(), Vec::new());
    let pair = |name, value: String| (name, Value::from(literal(&value)));
    for server in servers {
        let (name, mut entry) = match server {
            acp::McpServer::Stdio(server) => {
                let env: Object =
                    server.env.into_iter().map(|one| pair(one.name, one.value)).collect();
                (server.name, json!({ "command": server.command, "args": server.args, "env": env }))
            }
            acp::McpServer::Http(server) if server.url.starts_with("http") => {
                let headers: Object =
                    server.headers.into_iter().map(|one| pair(one.name, one.value)).collect();
                (server.name, json!({ "url": server.url, "headers": headers }))
            }
            other => {
                let name = json::to_value(&other)["name"].take();
                warnings.push(format!("the MCP server {name} is left out: only stdio and streamable HTTP are supported"));
                continue;
            }
        };
        entry["exposure"] = "direct".into();
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let plain: String =
            words.collect::<Vec<_>>().join("-").chars().take(MAX_NAME_CHARS).collect();
        let plain = if plain.is_empty() { "editor" } else { plain.trim_end_matches('-') };
        let is_taken = entries.contains_key(plain);
        entries.insert(
            if is_taken { format!("{plain}-{}", entries.len()) } else { plain.into() },
            entry,
        );
    }
    (Some(Box::new(Overrides { mcp_servers: Some(entries), ..Overrides::default() })), warnings)
}

/// Returns its mention.
fn embed(prompt: &mut PromptParams, resource: Embedded) -> Result<String, Error> {
    let uri = match resource {
        Embedded::TextResourceContents(file) => {
            prompt.attachments.push(format!(
                "<file path={:?}>\n{}\n</file>",
                place(&file.uri),
                file.text
            ));
            file.uri
        }
        Embedded::BlobResourceContents(file) => {
            match file.mime_type.filter(|kind| kind.starts_with("image/")) {
                Some(mime_type) => prompt.images.push(Image { data: file.blob, mime_type }),
                // The model's tools can get at it.
                None if file.uri.starts_with("file:") => {}
                None => return Err(unsupported()),
            }
            file.uri
        }
        _ => return Err(unsupported()),
    };
    Ok(format!("@{}", place(&uri)))
}

/// A file's path with any range of lines, or else the URI as it is.
fn place(uri: &str) -> String {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    let path = url.and_then(|url| {
        let lines = url.fragment().map(|lines| format!("#{lines}")).unwrap_or_default();
        Some(format!("{}{lines}", url.to_file_path().ok()?.display()))
    });
    path.unwrap_or_else(|| uri.into())
}

fn unsupported() -> Error {
    Error::new(
        ErrorKind::InvalidParams,
        "a prompt takes text, images, links and text resources; leave the rest out",
    )
}
