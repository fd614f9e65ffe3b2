//! The headers that the user configured for a model, some of which take a command to fill in.
//!
//! A command runs only when a request needs it, and never because a model is listed or chosen.

use std::{collections::HashMap, process::Stdio, time::Duration};

use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tokio::{io::AsyncReadExt, process::Command};

use agentd_logins::ChatGpt;
use agentd_protocol::text::variable;
use agentd_secrets::Secrets;

use crate::{Env, Failure};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PRINTED_BYTES: u64 = 16 * 1024;
const MAX_KEPT: usize = 64;

#[derive(Clone)]
pub(crate) struct Credentials {
    /// A name, what goes ahead of the value, and the value.
    headers: Vec<(HeaderName, &'static str, Source)>,
    pub env: Env,
    /// It gives the bearer token, in place of a key.
    pub login: Option<ChatGpt>,
}

#[derive(Clone)]
pub(crate) enum Source {
    Text(String),
    Command {
        line: String,
        /// Whether what it prints holds until the provider refuses it, and not for one request.
        is_kept: bool,
    },
}

/// What commands have printed. The same line can print another key in another environment.
#[derive(Default)]
pub(crate) struct Printed(Mutex<HashMap<(String, Env), String>>);

impl Source {
    /// A leading `!` makes a command. `$NAME` and `${NAME}` are expanded, and `$$` and `$!` stand
    /// for `$` and `!`.
    pub fn read(value: &str, env: &Env, is_kept: bool) -> Result<Self, String> {
        if let Some(line) = value.strip_prefix('!') {
            return Ok(Self::Command { line: line.into(), is_kept });
        }
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let mut expanded = String::new();
        let mut rest = value;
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
                let unset = |name| format!("needs ${name}, which is not set; export it");
                expanded.push_str(variable(name, env).map_err(unset)?);
            }
        }
        Ok(Self::Text((expanded + rest).trim().into()))
    }

    /// Whether the written value is itself a key, and not only says where to get one. A bare `$` within
    /// it may be a part of the key that its author has forgotten to escape.
    pub fn spells_out_key(value: &str) -> bool {
        let key = value.split_whitespace().last().unwrap_or_default();
        let has_escape = key.contains("$$") || key.contains("$!");
        let names_variable = key.starts_with('$') || key.contains("${");
        !value.starts_with('!') && (has_escape || !names_variable)
    }
}

impl Credentials {
    pub fn new(env: Env) -> Self {
        Self { headers: Vec::new(), env, login: None }
    }

    /// Replaces an earlier header of that name.
    pub fn add(&mut self, name: &str, prefix: &'static str, source: Source) -> Result<(), String> {
        let header = HeaderName::try_from(name).map_err(|_| not_allowed(name))?;
        if let Source::Text(text) = &source {
            sensitive(name, text)?;
        }
        self.headers.retain(|(known, ..)| *known != header);
        self.headers.push((header, prefix, source));
        Ok(())
    }

    pub fn has_key(&self) -> bool {
        self.headers.iter().any(|(name, ..)| is_secret_header(name.as_str()))
    }

    pub fn known_secrets(&self) -> impl Iterator<Item = &str> {
        self.headers.iter().filter_map(|(name, _, source)| match source {
            Source::Text(text) if is_secret_header(name.as_str()) => Some(text.as_str()),
            Source::Text(_) | Source::Command { .. } => None,
        })
    }

    pub async fn headers(&self, printed: &Printed) -> Result<HeaderMap, Failure> {
        let mut headers = HeaderMap::new();
        for (name, prefix, source) in &self.headers {
            let text = match source {
                Source::Text(text) => Ok(text.clone()),
                Source::Command { line, is_kept } => printed.by(line, &self.env, *is_kept).await,
            };
            // The command itself is not quoted, as it may hold a secret too.
            let text = text.map_err(|problem| {
                Failure::lasting(format!(
                    "the command for the header {name} {problem}; try it in a shell"
                ))
            })?;
            let value = sensitive(name.as_str(), &format!("{prefix}{text}"));
            headers.insert(name, value.map_err(Failure::lasting)?);
        }
        Ok(headers)
    }

    /// For when the provider has refused the key. Says whether running a command again may help.
    pub fn forget(&self, printed: &Printed) -> bool {
        let forget = |(_, _, source): &&(_, _, Source)| match source {
            Source::Command { line, .. } => {
                printed.0.lock().remove(&(line.clone(), self.env.clone())).is_some()
            }
            Source::Text(_) => false,
        };
        self.headers.iter().filter(forget).count() > 0
    }
}

impl Printed {
    pub async fn resolve(&self, name: &str, written: &str, env: &Env) -> Result<String, String> {
        match Source::read(written, env, false)? {
            Source::Command { line, is_kept } => self.by(&line, env, is_kept).await,
            Source::Text(text) => {
                if is_secret_header(name) || name.to_lowercase().contains("passw") {
                    Secrets::learn_key(&text);
                }
                Ok(text)
            }
        }
    }

    async fn by(&self, line: &str, env: &Env, is_kept: bool) -> Result<String, String> {
        let key = (line.to_owned(), env.clone());
        if is_kept && let Some(known) = self.0.lock().get(&key) {
            return Ok(known.clone());
        }
        let printed = tokio::time::timeout(COMMAND_TIMEOUT, run(line, env)).await;
        let printed = printed.map_err(|_| format!("took over {COMMAND_TIMEOUT:?}"))??;
        Secrets::learn_key(&printed);
        if is_kept {
            let mut kept = self.0.lock();
            if kept.len() == MAX_KEPT {
                kept.clear();
            }
            kept.insert(key, printed.clone());
        }
        Ok(printed)
    }
}

pub(crate) fn is_secret_header(name: &str) -> bool {
    let name = name.to_lowercase();
    ["auth", "key", "token", "secret", "cookie"].iter().any(|word| name.contains(word))
}

/// It runs at the root, so that no file of a project can stand in for a program that it names.
async fn run(line: &str, env: &Env) -> Result<String, String> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]).env_clear().envs(env.iter()).current_dir("/").kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let failed = |error: std::io::Error| format!("failed: {error}");
    let mut child = command.spawn().map_err(failed)?;
    let mut printed = String::new();
    if let Some(output) = child.stdout.take() {
        output.take(MAX_PRINTED_BYTES).read_to_string(&mut printed).await.map_err(failed)?;
    }
    if printed.len() as u64 == MAX_PRINTED_BYTES {
        return Err(format!("printed over {} KiB", MAX_PRINTED_BYTES >> 10));
    }
    match (child.wait().await.map_err(failed)?, printed.trim()) {
        (status, _) if !status.success() => Err(format!("ended with {status}")),
        (_, "") => Err("printed nothing".into()),
        (_, text) if text.contains('\n') => Err("printed more than one line".into()),
        (_, text) => Ok(text.into()),
    }
}

pub(crate) fn sensitive(name: &str, text: &str) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::try_from(text).map_err(|_| not_allowed(name))?;
    value.set_sensitive(true);
    Ok(value)
}

fn not_allowed(name: &str) -> String {
    format!("its header {name:?} has a character that HTTP does not allow")
}
