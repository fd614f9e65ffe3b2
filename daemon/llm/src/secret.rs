//! Credentials: reading them from configuration values, and keeping them out of text.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::Path,
};

/// Shorter values are placeholders such as `ollama` or `not-needed`, and masking them would
/// garble ordinary text.
const MIN_SECRET_BYTES: usize = 12;
/// And so are values with these in them, such as `sk-no-key-required`.
const PLACEHOLDERS: [&str; 4] = ["no-key", "not-needed", "dummy", "placeholder"];
const CHUNK_BYTES: usize = 1 << 20;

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
        self.0.iter().map(mask).sum()
    }

    /// Overwrites them with stars where they stand. A file that cannot be cleaned is removed.
    pub fn mask_file(&self, path: &Path) {
        if self.0.iter().try_for_each(|secret| overwrite(path, secret.as_bytes())).is_err() {
            let _ = fs::remove_file(path);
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

/// Expands `$NAME` and `${NAME}`. `$$` and `$!` stand for `$` and `!`.
pub(crate) fn expand(value: &str, env: &BTreeMap<String, String>) -> Result<String, String> {
    if value.starts_with('!') {
        return Err("is a `!command`, which is not supported; use `$VARIABLE`".into());
    }
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (mut expanded, mut rest) = (String::new(), value);
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let bare = || after.split_at(after.find(|c| !is_name(c)).unwrap_or(after.len()));
        let (name, tail) = braced.unwrap_or_else(bare);
        rest = tail;
        if after.starts_with(['$', '!']) {
            expanded.push_str(&after[..1]);
            rest = &after[1..];
        } else if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) {
            expanded.push('$');
            rest = after;
        } else {
            let set = env.get(name).filter(|value| !value.is_empty());
            expanded.push_str(set.ok_or(format!("needs ${name}, which is not set; export it"))?);
        }
    }
    Ok(expanded + rest)
}
