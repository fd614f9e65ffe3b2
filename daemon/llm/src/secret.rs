//! Credentials: reading them from configuration values, and keeping them out of text.

use std::collections::BTreeMap;

/// Shorter values are placeholders such as `ollama` or `not-needed`, and masking them would
/// garble ordinary text.
const MIN_SECRET_BYTES: usize = 12;

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn mask(&self, text: &mut String) {
        for secret in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, "[redacted]");
            }
        }
    }

    pub(crate) fn add(&mut self, value: &str) {
        // `Bearer abc` must also hide a bare `abc`.
        let secret = value.split_whitespace().last().unwrap_or_default();
        if secret.len() >= MIN_SECRET_BYTES {
            self.0.push(secret.into());
        }
    }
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
