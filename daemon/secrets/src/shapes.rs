//! Secrets that can be told by how they look, wherever they come from.

use std::ops::Range;

use memchr::memmem;

use crate::{placeholder, words};

/// The start of a token, the least length of the rest, and the name that it gets.
const TOKENS: [(&str, usize, &str); 31] = [
    ("ghp_", 30, "github-token"),
    ("gho_", 30, "github-token"),
    ("ghu_", 30, "github-token"),
    ("ghs_", 30, "github-token"),
    ("ghr_", 30, "github-token"),
    ("github_pat_", 30, "github-token"),
    ("glpat-", 20, "gitlab-token"),
    ("sk-", 24, "api-key"),
    ("gsk_", 32, "api-key"),
    ("xai-", 32, "api-key"),
    ("sk_live_", 20, "stripe-key"),
    ("sk_test_", 20, "stripe-key"),
    ("rk_live_", 20, "stripe-key"),
    ("whsec_", 24, "webhook-secret"),
    ("xoxb-", 20, "slack-token"),
    ("xoxp-", 20, "slack-token"),
    ("xoxa-", 20, "slack-token"),
    ("xapp-", 20, "slack-token"),
    ("AKIA", 16, "aws-key"),
    ("ASIA", 16, "aws-key"),
    ("AIza", 35, "google-key"),
    ("GOCSPX-", 24, "google-key"),
    ("ya29.", 32, "google-token"),
    ("npm_", 36, "npm-token"),
    ("pypi-", 50, "pypi-token"),
    ("hf_", 32, "huggingface-token"),
    ("dop_v1_", 32, "digitalocean-token"),
    ("dckr_pat_", 24, "docker-token"),
    ("hvs.", 24, "vault-token"),
    ("SG.", 60, "sendgrid-key"),
    ("AGE-SECRET-KEY-1", 50, "private-key"),
];
const KEY_HEADER: &str = "PRIVATE KEY";
/// How far a key's last line may be from its first.
const MAX_KEY_BYTES: usize = 16 * 1024;
/// A line of a key is at least this long, unless it is the last.
const KEY_LINE_BYTES: usize = 40;
const MAX_ASSIGNMENT_BYTES: usize = 8;
const MIN_ASSIGNED_BYTES: usize = 16;
const MAX_ASSIGNED_BYTES: usize = 2048;
const MAX_URL_LOGIN_BYTES: usize = 512;

pub struct Found {
    pub place: Range<usize>,
    pub name: Option<String>,
}

pub fn find(text: &[u8], found: &mut Vec<Found>) {
    for place in runs(text, placeholder::is_in_name) {
        let word = as_text(&text[place.clone()]);
        found.extend(token(word, place.start).or_else(|| assigned(text, word, place.end)));
    }
    found.extend(
        url_passwords(text)
            .filter(|place| is_real_password(text, place))
            .map(|place| named(place, "password")),
    );
    private_keys(text, found);
}

/// The longest stretches of such bytes.
pub fn runs(text: &[u8], is_part: fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].iter().position(|&byte| is_part(byte))?;
        end = start + text[start..].iter().take_while(|&&byte| is_part(byte)).count();
        Some(start..end)
    })
}

/// Those of the form `scheme://user:password@host`. A token may stand in for the user.
pub fn url_passwords(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memmem::find_iter(text, "://").filter_map(|at| {
        let start = at + "://".len();
        let is_in_url = |byte: &&u8| byte.is_ascii_graphic() && !b"\"'`".contains(byte);
        let length = text[start..].iter().take(MAX_URL_LOGIN_BYTES).take_while(is_in_url).count();
        let login = login_in(as_text(&text[start..start + length]))?;
        // As in `docker://node:18@sha256:…`.
        if text[start + login.len()..].starts_with(b"@sha256:") {
            return None;
        }
        match login.find(':') {
            // With a token for a user, GitHub takes this password.
            Some(colon) if login.ends_with(":x-oauth-basic") => Some(start..start + colon),
            Some(colon) => Some(start + colon + 1..start + login.len()),
            None => words::looks_random(login).then(|| start..start + login.len()),
        }
    })
}

/// How many of these bytes could stand between a name and its value.
pub fn assignment_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    bytes.take(MAX_ASSIGNMENT_BYTES).take_while(|byte| b" \t\"'\\=:".contains(byte)).count()
}

pub fn has_query(text: &str) -> bool {
    text.split_once(['?', ';']).is_some_and(|(_, query)| query.contains('='))
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

/// For bytes that are ASCII.
pub fn as_text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap_or_default()
}

/// What comes ahead of the host, in a URL without its scheme.
fn login_in(url: &str) -> Option<&str> {
    let authority = url.split(['/', '?']).next()?;
    let (login, _) = authority.rsplit_once('@').or(url.split_once('@'))?;
    let is_in_authority = login.len() < authority.len();
    let Some((user, password)) = login.split_once(':') else {
        return if is_in_authority { Some(login) } else { None };
    };
    let is_host = user.contains(['.', '[', '/', '?']) || user == "localhost";
    let is_port =
        password.bytes().take_while(u8::is_ascii_alphanumeric).all(|byte| byte.is_ascii_digit());
    let is_no_login = if is_in_authority {
        // As in `host.example:1433;user=me@corp` and `user[:password]@host`.
        let after_digits = password.trim_start_matches(|it: char| it.is_ascii_digit());
        let ends_a_port =
            after_digits != password && after_digits.starts_with([';', ',', ')', '|']);
        is_host && ends_a_port || user.ends_with('[')
    } else {
        // People leave a `/` or a `?` in a password unescaped. It then looks like a port with a path.
        let is_path = password.ends_with('/') || password.split('/').all(words::is_wordlike);
        is_host || is_port || is_path || has_query(password)
    };
    if is_no_login { None } else { Some(login) }
}

fn token(word: &str, start: usize) -> Option<Found> {
    // A diff's line starts with a dash, and a sentence ends in a dot.
    let trimmed = word.trim_start_matches(['-', '.']);
    let start = start + word.len() - trimmed.len();
    let word = trimmed.trim_end_matches('.');
    if word.len() < 20 {
        return None;
    }
    let is_web_token = word.starts_with("eyJ")
        && word.split('.').count() == 3
        && word.split('.').all(|part| part.len() >= 10);
    let fits = |(opening, length, _): &&(&str, usize, &str)| {
        word.strip_prefix(opening).is_some_and(|rest| match *opening {
            "AKIA" | "ASIA" => {
                rest.len() == *length
                    && rest.bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit())
            }
            // These also start ordinary names.
            "sk-" | "npm_" | "hf_" | "pypi-" | "xai-" | "SG." | "hvs." => {
                rest.len() >= *length
                    && rest
                        .split(['-', '_', '.'])
                        .any(|part| part.len() >= 16 && !words::is_wordlike(part))
            }
            _ => rest.len() >= *length,
        })
    };
    let name = if is_web_token { "web-token" } else { TOKENS.iter().find(fits)?.2 };
    (!words::is_stand_in(word)).then(|| named(start..start + word.len(), name))
}

/// A random value that follows a telling name, as in `"apiKey": "…"` or after `Bearer`.
fn assigned(text: &[u8], name: &str, name_end: usize) -> Option<Found> {
    let is_scheme = matches!(name, "Bearer" | "bearer")
        || name == "Basic" && text[..name_end - name.len()].ends_with(b": ");
    let start = name_end + assignment_length(text[name_end..].iter());
    if !is_scheme && !text[name_end..start].iter().any(|byte| b"=:".contains(byte)) {
        return None;
    }
    let is_in_value = |byte: &&u8| is_base64(**byte) || b"_-.~".contains(byte);
    let is_long = text[start..].iter().take(MIN_ASSIGNED_BYTES).take_while(is_in_value).count()
        == MIN_ASSIGNED_BYTES;
    if !is_long
        || !is_scheme && (name.len() < "token".len() || !words::is_certainly_secret_name(name))
    {
        return None;
    }
    let end = start + text[start..].iter().take(MAX_ASSIGNED_BYTES).take_while(is_in_value).count();
    let value = as_text(&text[start..end]);
    let is_secret = text.get(end) != Some(&b'(')
        && words::looks_random(value)
        && !words::is_type_name(value)
        && !words::is_stand_in(value);
    let name = if is_scheme { "token" } else { name.trim_start_matches(['-', '.']) };
    is_secret.then(|| named(start..end, &placeholder::name_from(name)))
}

/// Documents and templates are full of such URLs.
fn is_real_password(text: &[u8], place: &Range<usize>) -> bool {
    let password = as_text(&text[place.clone()]);
    // As in `user:mypassword` and `postgres:postgres`.
    let is_usual = words::is_wordlike(password)
        && (words::mentions_a_secret(password)
            || password.to_lowercase().ends_with("pass")
            || text[..place.start].ends_with(format!("//{password}:").as_bytes()));
    password.len() >= 6
        && !words::is_stand_in(password)
        && !password.starts_with(['{', '%', '$', '#', '('])
        && !password.contains(['\\', '[', '{', '<'])
        && (password.len() >= MIN_ASSIGNED_BYTES || !is_usual)
}

/// Only the lines of the key, so that code which merely names the header stays whole.
fn private_keys(text: &[u8], found: &mut Vec<Found>) {
    let mut covered = 0;
    for header in memmem::find_iter(text, KEY_HEADER) {
        let before = &text[header.saturating_sub(24)..header];
        if header < covered || memmem::find(before, b"-----BEGIN").is_none() {
            continue;
        }
        let rest = &text[header..text.len().min(header + MAX_KEY_BYTES)];
        let footer = memmem::find(rest, b"-----END");
        covered = header + footer.unwrap_or(rest.len());
        let body = &text[header..covered];
        let mut previous_end = None;
        for line in runs(body, is_base64) {
            let is_last = previous_end.is_some_and(|end| line.start - end <= 4) && footer.is_some();
            if is_last
                || line.len() >= KEY_LINE_BYTES && !words::is_wordlike(as_text(&body[line.clone()]))
            {
                previous_end = Some(line.end);
                found.push(named(header + line.start..header + line.end, "private-key"));
            }
        }
    }
}

fn named(place: Range<usize>, name: &str) -> Found {
    Found { place, name: Some(name.into()) }
}
