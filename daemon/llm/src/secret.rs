//! Keeps credentials out of text.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::Path,
};

use parking_lot::RwLock;

/// Shorter values are placeholders such as `ollama` or `not-needed`, and masking them would
/// garble ordinary text.
const MIN_SECRET_BYTES: usize = 12;
/// And so are values with these in them, such as `sk-no-key-required`.
const PLACEHOLDERS: [&str; 4] = ["no-key", "not-needed", "dummy", "placeholder"];
/// So little of a key could as well be ordinary text.
const MIN_PIECE_BYTES: usize = 6;
const CHUNK_BYTES: usize = 1 << 20;

const MAX_LEARNT: usize = 256;

/// What `!command` values have printed lately. They run only when a request needs them, so every
/// set of secrets includes these, whenever it was made.
static LEARNT: RwLock<Secrets> = RwLock::new(Secrets(Vec::new()));

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Returns how many it found.
    pub fn mask(&self, text: &mut String) -> usize {
        let mask = |secret: &String| {
            let found = text.matches(secret).count();
            if found > 0 {
                *text = text.replace(secret, "[redacted]");
            }
            found
        };
        self.0.iter().chain(&LEARNT.read().0).map(mask).sum()
    }

    /// For a piece of a stream, which may begin or end inside one.
    pub fn mask_piece(&self, text: &mut String) {
        self.mask(text);
        for secret in self.0.iter().chain(&LEARNT.read().0) {
            let cuts = || (MIN_PIECE_BYTES..secret.len()).rev();
            if let Some(length) =
                cuts().find(|&n| secret.get(..n).is_some_and(|start| text.ends_with(start)))
            {
                text.replace_range(text.len() - length.., "[redacted]");
            }
            if let Some(length) = cuts()
                .find(|&n| secret.get(secret.len() - n..).is_some_and(|end| text.starts_with(end)))
            {
                text.replace_range(..length, "[redacted]");
            }
        }
    }

    /// Whether the whole of a value is one of them.
    pub fn has(&self, value: &str) -> bool {
        let value = value.split_whitespace().last().unwrap_or_default();
        self.0.iter().any(|secret| secret == value)
    }

    /// Overwrites them with stars where they stand. A file that cannot be cleaned is removed.
    pub fn mask_file(&self, path: &Path) {
        let learnt = LEARNT.read().0.clone();
        if self
            .0
            .iter()
            .chain(&learnt)
            .try_for_each(|secret| overwrite(path, secret.as_bytes()))
            .is_err()
        {
            let _ = fs::remove_file(path);
        }
    }

    pub(crate) fn learn(value: &str) {
        let mut learnt = LEARNT.write();
        learnt.add(value);
        if learnt.0.len() > MAX_LEARNT {
            learnt.0.remove(0);
        }
    }

    pub(crate) fn add(&mut self, value: &str) {
        // `Bearer abc` must also hide a bare `abc`.
        let secret = value.split_whitespace().last().unwrap_or_default();
        let is_real = secret.len() >= MIN_SECRET_BYTES
            && !PLACEHOLDERS.iter().any(|word| secret.contains(word));
        if is_real && !self.0.iter().any(|known| known == secret) {
            self.0.push(secret.into());
        }
    }
}

fn overwrite(path: &Path, secret: &[u8]) -> io::Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    let mut chunk = vec![0; CHUNK_BYTES + secret.len()];
    for start in (0..file.metadata()?.len()).step_by(CHUNK_BYTES) {
        let length = file.read_at(&mut chunk, start)?;
        for at in memchr::memmem::find_iter(&chunk[..length], secret) {
            file.write_all_at(&vec![b'*'; secret.len()], start + at as u64)?;
        }
    }
    Ok(())
}
