//! A prompt as it is being written. A long paste and an image each stand in its text as a short label.

use std::{fs::File, io::Read, mem::discriminant, ops::Range, path::Path};

use agentd_protocol::{Image, paths::expand_home, text::counted};
use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::input::{MAX_BYTES, image_type};

/// Enough of a file to tell an image by.
const SIGNATURE_BYTES: u64 = 16;

#[derive(Clone, Default)]
pub struct Draft {
    pub text: String,
    /// They outlast their labels, so that an undo brings them back.
    pub(super) folds: Vec<Fold>,
}

#[derive(Clone)]
pub(super) struct Fold {
    pub label: String,
    pub content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    Text(String),
    Image(Image),
}

impl Draft {
    /// For a prompt that comes back. Its text may still have its images' labels.
    pub fn of(text: String, images: Vec<Image>) -> Self {
        let mut draft = Self::from(escaped(text));
        for image in images {
            let fold = Fold::new(Content::Image(image), &draft.folds);
            if !draft.text.contains(&fold.label) {
                draft.text.extend([" ", &fold.label]);
            }
            draft.folds.push(fold);
        }
        draft
    }

    /// The text with each paste in place of its label.
    pub fn unfolded(&self) -> String {
        let mut text: Vec<char> = self.text.chars().collect();
        for (range, fold) in places(&self.folds, &self.text).into_iter().rev() {
            if let Content::Text(pasted) = &fold.content {
                text.splice(range, pasted.chars());
            }
        }
        text.into_iter().collect()
    }

    /// A `!` that has come to the front with a paste is no command.
    pub fn defused(mut self) -> Self {
        if !self.text.starts_with('!') && self.unfolded().starts_with('!') {
            self.text.insert(0, '\\');
        }
        self
    }

    pub fn has_images(&self) -> bool {
        let mut folds = places(&self.folds, &self.text).into_iter();
        folds.any(|(_, fold)| matches!(fold.content, Content::Image(_)))
    }

    /// Those that were pasted, and then those that the typed text names as `@PATH` from `cwd`.
    pub fn images(&self, cwd: Option<&Path>) -> Result<Vec<Image>> {
        let mut images = Vec::new();
        for (_, fold) in places(&self.folds, &self.text) {
            if let Content::Image(image) = &fold.content {
                images.push(image.clone());
            }
        }
        for path in mentions(&self.text) {
            if let Some(cwd) = cwd
                && let Some(image) = read_image(&cwd.join(expand_home(&path)))?
                && !images.contains(&image)
            {
                images.push(image);
            }
        }
        let bytes: usize = images.iter().map(|image| image.data.len() / 4 * 3).sum();
        ensure!(
            bytes as u64 <= MAX_BYTES,
            "the images are over {} MiB; send fewer",
            MAX_BYTES >> 20
        );
        Ok(images)
    }
}

impl From<String> for Draft {
    fn from(text: String) -> Self {
        Self { text, folds: Vec::new() }
    }
}

impl Fold {
    /// Images and pastes are each numbered from 1.
    pub fn new(content: Content, others: &[Self]) -> Self {
        let is_alike = |other: &&Self| discriminant(&other.content) == discriminant(&content);
        let number = others.iter().filter(is_alike).count() + 1;
        let label = match &content {
            Content::Image(_) => format!("[image {number}]"),
            Content::Text(text) => match text.lines().count() {
                1 => format!("[paste {number}: {}]", counted(text.chars().count(), "character")),
                lines => format!("[paste {number}: {}]", counted(lines, "line")),
            },
        };
        Self { label, content }
    }
}

/// For text that nobody has typed as a shell command. A prompt is sent without the backslash.
pub fn escaped(text: String) -> String {
    if text.starts_with('!') { format!("\\{text}") } else { text }
}

/// The paths that a text names as `@PATH`, with spaces in quotes or after a backslash.
fn mentions(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for (at, _) in text.match_indices('@') {
        if text[..at].ends_with(|before: char| !before.is_whitespace()) {
            continue;
        }
        let rest = &text[at + 1..];
        if let Some(quote) = rest.chars().next().filter(|first| matches!(first, '"' | '\'')) {
            paths.extend(rest[1..].split(quote).next().map(String::from));
            continue;
        }
        let ends = |&(at, _): &(usize, &str)| !rest[..at].ends_with('\\');
        let end = rest.match_indices(char::is_whitespace).find(ends).map_or(rest.len(), |it| it.0);
        let path = rest[..end].trim_end_matches([',', '.', ';', ':', '!', '?', ')']);
        paths.push(path.replace("\\ ", " "));
    }
    paths
}

/// Where each label is in the text, counted in characters, in order.
pub(super) fn places<'a>(folds: &'a [Fold], text: &str) -> Vec<(Range<usize>, &'a Fold)> {
    let mut found = Vec::new();
    for fold in folds {
        for (at, label) in text.match_indices(&fold.label) {
            let start = text[..at].chars().count();
            found.push((start..start + label.len(), fold));
        }
    }
    found.sort_by_key(|(range, _)| range.start);
    found
}

/// `None` if no image is there.
pub fn read_image(path: &Path) -> Result<Option<Image>> {
    // Opening a pipe would wait for its writer.
    if !path.is_file() {
        return Ok(None);
    }
    let Ok(mut file) = File::open(path) else { return Ok(None) };
    let unreadable = || format!("cannot read {}", path.display());
    let mut bytes = Vec::new();
    file.by_ref().take(SIGNATURE_BYTES).read_to_end(&mut bytes).with_context(unreadable)?;
    let Some(kind) = image_type(&bytes) else { return Ok(None) };
    file.take(MAX_BYTES).read_to_end(&mut bytes).with_context(unreadable)?;
    let limit = MAX_BYTES >> 20;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "{} is over {limit} MiB; make it smaller",
        path.display()
    );
    Ok(Some(Image { data: BASE64_STANDARD.encode(bytes), mime_type: kind.into() }))
}
