//! Which of the values in a secret file or an environment are to be masked, and where.

use serde::{Deserialize, Serialize};

use serde_json::Value as Json;

use crate::{
    placeholder,
    shapes::{self, as_text},
    words,
};

/// A shorter value, or one that reads like words and is shorter than the next, may be other text too.
const MIN_DISTINCT_BYTES: usize = 6;
const MIN_PHRASE_BYTES: usize = 16;
/// For a random value under a name that says nothing.
const MIN_RANDOM_BYTES: usize = 12;
const MAX_VALUE_BYTES: usize = 16 * 1024;
/// Parts of the schemes of databases and queues.
const DATABASES: [&str; 8] =
    ["postgres", "sql", "mariadb", "mongodb", "redis", "valkey", "amqp", "smtp"];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Value {
    pub text: String,
    /// `None` for a provider's key.
    pub name: Option<String>,
    /// It is masked only where it follows its name or is a URL's password.
    pub is_common: bool,
}

/// Values that could not be found again, for the daemon that takes over in a restart.
#[derive(Default, Serialize, Deserialize)]
pub struct Learnt(pub(crate) Vec<Value>);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// All that it sets is private, as with `.env`.
    Private,
    /// It has credentials among ordinary settings.
    Mixed,
}

pub fn of_variable(name: &str, value: &str) -> Vec<Value> {
    let mut values = Vec::new();
    of_setting(name, value, Kind::Mixed, &mut values);
    values
}

/// It takes the lines of `.env`, INI, TOML, YAML and JSON files, of `.netrc` and `.pgpass`, and of keys.
pub fn of_file(file_name: &str, text: &str, kind: Kind) -> Vec<Value> {
    let mut values = Vec::new();
    if let Ok(json @ Json::Object(_)) = serde_json::from_str(text) {
        of_json(file_name, &json, kind, &mut values);
        return values;
    }
    for line in text.lines() {
        // A secret that was commented out may still be valid.
        let line = line.trim().trim_start_matches(['#', ';']).trim_start();
        if file_name == ".pgpass" {
            of_secret("password", line.splitn(5, ':').nth(4).unwrap_or_default(), &mut values);
            continue;
        }
        let Some((name, value)) = assignment(line) else {
            let words: Vec<_> = line.split_whitespace().collect();
            for pair in
                words.windows(2).filter(|pair| file_name == ".netrc" && pair[0] == "password")
            {
                of_secret(pair[0], pair[1], &mut values);
            }
            of_urls(file_name, line, &mut values);
            of_random_parts(file_name, line, &mut values);
            continue;
        };
        of_setting(name, value, kind, &mut values);
    }
    values
}

/// As JSON and most languages print it.
pub fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}

fn of_json(name: &str, json: &Json, kind: Kind, values: &mut Vec<Value>) {
    match json {
        Json::String(value) => {
            match value.strip_prefix("Bash(").and_then(|it| it.strip_suffix(')')) {
                Some(command) => of_command(command.strip_suffix(":*").unwrap_or(command), values),
                None => of_setting(name, value, kind, values),
            }
        }
        Json::Array(items) => {
            for item in items {
                of_json(name, item, kind, values);
            }
        }
        Json::Object(members) => {
            for (name, member) in members {
                of_json(name, member, kind, values);
            }
        }
        Json::Null | Json::Bool(_) | Json::Number(_) => {}
    }
}

/// Claude Code keeps each command that was once approved as a rule, with any password in it.
fn of_command(command: &str, values: &mut Vec<Value>) {
    of_urls("password", command, values);
    let words: Vec<_> = command.split_whitespace().map(|it| it.trim_matches(['"', '\''])).collect();
    for (word, next) in words.iter().zip(words.iter().skip(1)) {
        let name = word.trim_start_matches('-').trim_end_matches(':');
        let is_option_or_header = name != *word && words::is_wordlike(name);
        if *word == "Bearer" {
            of_secret("token", next, values);
        } else if is_option_or_header && words::ends_in_a_secret(name) && *next != "Bearer" {
            of_setting(name, next, Kind::Mixed, values);
        }
    }
    if command.contains("mysql") {
        for password in words.iter().filter_map(|word| word.strip_prefix("-p")) {
            of_secret("password", password, values);
        }
    }
}

fn of_setting(name: &str, value: &str, kind: Kind, values: &mut Vec<Value>) {
    of_urls(name, value, values);
    // `AUTH_SCHEME=oauth2` and `CACHE_KEY=products` only sound like secrets.
    let is_a_word = words::is_wordlike(value.trim_end_matches(|it: char| it.is_ascii_digit()));
    let is_weak = !words::ends_in_a_secret(name)
        || name.to_lowercase().ends_with("key")
            && value.len() < MIN_PHRASE_BYTES
            && words::is_wordlike(value);
    if words::is_secret_name(name) && is_a_word && is_weak {
        if !words::is_setting(value)
            && !words::is_stand_in(value)
            && words::is_certainly_secret_name(name)
        {
            push(name, value, true, values);
        }
    } else if words::is_secret_name(name) {
        of_secret(name, value, values);
    } else if kind == Kind::Private && !words::is_public_name(name) {
        of_other(name, value, values);
    }
}

fn of_secret(name: &str, value: &str, values: &mut Vec<Value>) {
    let value = value.strip_prefix("Bearer ").unwrap_or(value);
    let is_stand_in = words::is_stand_in(value) && !words::looks_random(value);
    if words::is_setting(value) || is_stand_in || is_path(value) {
        return;
    }
    let least = if words::is_wordlike(value) { MIN_PHRASE_BYTES } else { MIN_DISTINCT_BYTES };
    push(name, value, value.len() < least, values);
    // A key in one line is printed in several.
    if value.contains(['\n', '\\']) {
        of_random_parts(name, &value.replace("\\n", "\n"), values);
    }
}

/// `DEBUG=true` and `REGION=eu-west-1` stay as they are.
fn of_other(name: &str, value: &str, values: &mut Vec<Value>) {
    if is_path(value) || value.len() < MIN_RANDOM_BYTES {
        return;
    }
    if value.contains("://") || value.contains([' ', ';']) {
        return of_random_parts(name, value, values);
    }
    let is_telling = words::mentions_a_secret(value)
        && value.len() >= MIN_PHRASE_BYTES
        && !value.contains(['/', '.']);
    if (words::looks_random(value) || is_telling) && !words::is_stand_in(value) {
        push(name, value, false, values);
    }
}

fn of_urls(name: &str, text: &str, values: &mut Vec<Value>) {
    for place in shapes::url_passwords(text.as_bytes()) {
        of_secret(name, &text[place], values);
    }
    for word in text.replace("\\/", "/").split_whitespace() {
        if let Some(password) = database_password(word) {
            of_secret(name, password, values);
        }
    }
    // As in a query, a connection string or a command.
    for (inner, value) in text.split(['?', '&', ';', ' ']).filter_map(|pair| pair.split_once('=')) {
        if words::is_secret_name(inner)
            && words::ends_in_a_secret(inner)
            && words::is_wordlike(inner)
        {
            of_secret(inner, value.trim_matches(['"', '\'']), values);
        }
    }
}

/// The address of a database has no path with an `@` in it, so its password may have any character.
fn database_password(address: &str) -> Option<&str> {
    let (login, host) = address.rsplit_once('@')?;
    let login = match login.split_once("://") {
        Some((scheme, login)) if DATABASES.iter().any(|it| scheme.contains(it)) => login,
        // Go's driver for MySQL has no scheme.
        None if host.starts_with("tcp(") || host.starts_with("unix(") => login,
        _ => return None,
    };
    let (_, password) = login.split_once(':')?;
    if shapes::has_query(password) { None } else { Some(password) }
}

fn of_random_parts(name: &str, text: &str, values: &mut Vec<Value>) {
    let is_in_url = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let is_in_token = |byte: u8| shapes::is_base64(byte) || b"_-".contains(&byte);
    let is_part = if text.contains("://") { is_in_url } else { is_in_token };
    for place in shapes::runs(text.as_bytes(), is_part) {
        let part = as_text(&text.as_bytes()[place]);
        if part.len() >= MIN_PHRASE_BYTES && words::looks_random(part) && !words::is_stand_in(part)
        {
            push(name, part, false, values);
        }
    }
}

fn push(name: &str, text: &str, is_common: bool, values: &mut Vec<Value>) {
    if text.len() > MAX_VALUE_BYTES {
        return;
    }
    let name = Some(placeholder::name_from(name));
    let escaped = escaped(text);
    if escaped != text {
        values.push(Value { text: escaped, name: name.clone(), is_common });
    }
    values.push(Value { text: text.into(), name, is_common });
}

/// The name and the value, without quotes or a comment.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let line = line.strip_prefix("export ").or(line.strip_prefix("- ")).unwrap_or(line);
    // npm's file has a registry ahead of the name.
    let line = if line.starts_with("//") { line.split_once(":_")?.1 } else { line };
    let (name, value) = line.split_once(['=', ':'])?;
    let name = name.trim().trim_matches(['"', '\'']);
    let value = value.trim();
    let is_padding = value.bytes().all(|byte| byte == b'=') && words::looks_random(name);
    if name.is_empty()
        || !name.bytes().all(placeholder::is_in_name)
        || value.starts_with("//")
        || is_padding
    {
        return None;
    }
    let value = match value.chars().next() {
        Some(quote @ ('"' | '\'' | '`')) => quoted(&value[1..], quote),
        _ => value.split(" #").next().unwrap_or_default().trim_end(),
    };
    Some((name, value))
}

/// Up to the closing quote, or to the line's end if the value goes on in the next.
fn quoted(rest: &str, quote: char) -> &str {
    let closing = rest.match_indices(quote).find(|&(at, _)| !rest[..at].ends_with('\\'));
    &rest[..closing.map_or(rest.len(), |(at, _)| at)]
}

fn is_path(value: &str) -> bool {
    ["~/", "./", "../"].iter().any(|opening| value.starts_with(opening))
        || value.starts_with('/')
            && (!words::looks_random(value) || std::path::Path::new(value).exists())
}
