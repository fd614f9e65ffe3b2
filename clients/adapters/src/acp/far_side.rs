//! An editor on this machine with a daemon on another: what the editor names is not there.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1 as acp;
use agentd_protocol::{Error, ErrorKind, json};
use url::Url;

pub struct FarSide {
    pub machine: String,
    /// What the user has named in place of the editor's folder. With none, the same path is used.
    pub folder: Option<PathBuf>,
}

impl FarSide {
    pub fn folder_for(&self, editors: &Path) -> PathBuf {
        self.folder.clone().unwrap_or(editors.into())
    }

    /// Adds the next step to the error for a session whose folder is not there.
    pub fn explain(&self, error: Error) -> Error {
        if self.folder.is_some() || !error.is(ErrorKind::NotFound) {
            return error;
        }
        let machine = &self.machine;
        let message = format!("on {machine}, {error}, or name one with --remote {machine}:FOLDER");
        Error { message, ..error }
    }

    /// The editor's servers are this machine's programs and addresses, and come with its keys.
    pub fn why_left_out(&self, server: &acp::McpServer) -> String {
        format!(
            "the editor's MCP server {} is left out, so that its keys stay on this machine; \
             `agentctl mcp add` on {} adds it there",
            json::to_value(server)["name"],
            self.machine
        )
    }
}

/// Points the links to files in the editor's folder at the same files in the session's.
pub fn relink(blocks: &mut [acp::ContentBlock], editors: &Path, sessions: &Path) {
    let moved = |uri: &str| {
        let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
        let path = url.to_file_path().ok()?;
        let mut moved =
            Url::from_file_path(sessions.join(path.strip_prefix(editors).ok()?)).ok()?;
        moved.set_fragment(url.fragment());
        Some(moved.into())
    };
    for block in blocks {
        let uri = match block {
            acp::ContentBlock::ResourceLink(link) => &mut link.uri,
            acp::ContentBlock::Resource(embedded) => match &mut embedded.resource {
                acp::EmbeddedResourceResource::TextResourceContents(file) => &mut file.uri,
                acp::EmbeddedResourceResource::BlobResourceContents(file) => &mut file.uri,
                _ => continue,
            },
            _ => continue,
        };
        if let Some(moved) = moved(uri) {
            *uri = moved;
        }
    }
}
