//! ATIF names an image by its path, so images become files that go beside the trajectory.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use agentd_protocol::{Block, Content, EXPORTED_IMAGES, Image};

use super::format::{Body, ImageFile, Part};

/// The kinds that ATIF takes, as `image/KIND`.
const KINDS: &[&str] = &["png", "jpeg", "gif", "webp"];
const LEFT_OUT: &str = "[An image was left out: it is damaged, or ATIF does not take its type.]";

#[derive(Default)]
pub(super) struct Images {
    /// Each file's content in Base64, by its name.
    pub files: BTreeMap<String, String>,
}

impl Images {
    /// The content's text and images, in their order.
    pub fn body_of(&mut self, content: &Content) -> Body {
        if content.images().next().is_none() {
            return Body::Text(content.text().into_owned());
        }
        let mut parts = Vec::new();
        for block in content.blocks() {
            match block {
                Block::Text { text, .. } => parts.push(Part::Text { text: text.clone() }),
                Block::Image(image) => parts.push(self.add(image)),
                Block::Thinking { .. } | Block::ToolCall(_) | Block::Other(_) => {}
            }
        }
        Body::Parts(parts)
    }

    /// The name comes from the content, so that several trajectories can share a folder.
    fn add(&mut self, image: &Image) -> Part {
        let kind = image.mime_type.strip_prefix("image/").filter(|kind| KINDS.contains(kind));
        let kind = match kind {
            Some(kind) if is_base64(&image.data) => kind,
            _ => return Part::Text { text: LEFT_OUT.into() },
        };
        let mut hasher = DefaultHasher::new();
        image.data.hash(&mut hasher);
        let name = format!("{:016x}.{kind}", hasher.finish());
        let path = format!("{EXPORTED_IMAGES}/{name}");
        self.files.entry(name).or_insert_with(|| image.data.clone());
        Part::Image { source: ImageFile { media_type: image.mime_type.clone(), path } }
    }
}

fn is_base64(data: &str) -> bool {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/';
    !data.is_empty()
        && data.len().is_multiple_of(4)
        && data.trim_end_matches('=').bytes().all(is_digit)
}
