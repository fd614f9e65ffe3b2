//! Tells the names and the values that look like secrets from ordinary words.

/// A name with one of these as a part is that of a secret.
const SECRET_PARTS: [&str; 13] = [
    "key",
    "token",
    "pass",
    "pw",
    "pwd",
    "auth",
    "authorization",
    "credential",
    "credentials",
    "salt",
    "pepper",
    "pat",
    "cookie",
];
/// These count also within a part, as in `PGPASSWORD`.
const SECRET_WORDS: [&str; 8] = [
    "secret",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "authtoken",
    "accesskey",
    "privatekey",
];
/// A name that ends in one of these says something about a secret, and does not hold it.
const DESCRIBING: [&str; 31] = [
    "encoding",
    "algorithm",
    "hasher",
    "strategy",
    "issuer",
    "expiry",
    "format",
    "file",
    "path",
    "dir",
    "sock",
    "name",
    "id",
    "url",
    "uri",
    "host",
    "domain",
    "type",
    "mode",
    "header",
    "length",
    "ttl",
    "user",
    "username",
    "provider",
    "helper",
    "cmd",
    "command",
    "prefix",
    "endpoint",
    "method",
];
/// Whatever has one of these in its name is meant to be seen, however random it looks.
const PUBLIC: [&str; 7] =
    ["public", "publishable", "sha", "commit", "revision", "version", "digest"];
/// People give these to a server that wants no key.
const NO_KEY: [&str; 4] = ["no-key", "not-needed", "dummy", "placeholder"];
/// A value with one of these in it, or one of the above, only marks the place of a secret.
const STAND_INS: [&str; 10] = [
    "example",
    "changeme",
    "change-me",
    "change_me",
    "your-",
    "your_",
    "xxxx",
    "****",
    "[redacted",
    "...",
];
/// So many letters and digits in a row make no word.
const RANDOM_RUN_BYTES: usize = 12;

pub fn is_secret_name(name: &str) -> bool {
    let parts = parts(name);
    let has_word = |part: &String| SECRET_WORDS.iter().any(|word| part.contains(word));
    if parts.last().is_some_and(|last| DESCRIBING.contains(&&**last)) || matches!(name, "PWD") {
        return false;
    }
    parts.iter().any(has_word)
        || !is_public_name(name) && parts.iter().any(|part| SECRET_PARTS.contains(&&**part))
}

/// For a name in any text, where a bare `key` is most often that of a map or a cache.
pub fn is_certainly_secret_name(name: &str) -> bool {
    let parts = parts(name);
    let is_strong = |(index, part): (usize, &String)| match &**part {
        "token" => !parts.iter().any(|part| matches!(&**part, "page" | "next" | "continuation")),
        "key" => {
            index > 0 && matches!(&*parts[index - 1], "api" | "access" | "private" | "license")
        }
        _ => SECRET_WORDS.iter().any(|word| part.contains(word)),
    };
    is_secret_name(name) && parts.iter().enumerate().any(is_strong)
}

/// As `DB_PASSWORD` does, and `PASSWORD_HASHER` does not.
pub fn ends_in_a_secret(name: &str) -> bool {
    parts(name).last().is_some_and(|last| is_secret_name(last))
}

pub fn is_public_name(name: &str) -> bool {
    parts(name).iter().any(|part| PUBLIC.contains(&&**part))
}

pub fn mentions_a_secret(value: &str) -> bool {
    let value = value.to_lowercase();
    SECRET_WORDS.iter().chain(&["token"]).any(|word| value.contains(word))
}

/// Such as `sk-no-key-required` and `your-api-key`. A real key may have `example` or `xxxx` in it.
pub fn says_no_key(value: &str) -> bool {
    let lower = value.to_lowercase();
    NO_KEY.iter().any(|word| lower.contains(word)) || is_stand_in(value) && is_wordlike(value)
}

/// Such as `your-key-here`, `${TOKEN}` and `<password>`.
pub fn is_stand_in(value: &str) -> bool {
    let lower = value.to_lowercase();
    let is_variable = |name: &str| name.bytes().all(|it| it.is_ascii_uppercase() || it == b'_');
    STAND_INS.iter().chain(&NO_KEY).any(|word| lower.contains(word))
        || ["${", "$(", "{{"].iter().any(|opening| value.starts_with(opening))
        || value.strip_prefix('$').is_some_and(is_variable)
        || value.starts_with('<') && value.ends_with('>')
}

/// Whether a stretch of it has letters and digits, or both cases, mixed as no name has them.
pub fn looks_random(value: &str) -> bool {
    let mut runs =
        value.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
    let is_random = |run: &[u8]| {
        let digits = run.iter().filter(|byte| byte.is_ascii_digit()).count();
        let changes = class_changes(run);
        let is_hex = run.iter().all(u8::is_ascii_hexdigit);
        let is_mixed = digits > 0 && digits < run.len();
        let is_path = run.contains(&b'/') && changes * 3 < run.len();
        run.len() >= RANDOM_RUN_BYTES
            && !is_path
            && (is_mixed && (is_hex || changes * 4 >= run.len()) || changes * 2 >= run.len())
    };
    is_uuid(value) || runs.any(is_random)
}

/// Such as `Curve25519SeedBin`, which has digits and both cases, and yet few changes between them.
pub fn is_type_name(value: &str) -> bool {
    let bytes = value.rsplit('.').next().unwrap_or(value).as_bytes();
    matches!(bytes, [b'A'..=b'Z', b'a'..=b'z', ..]) && class_changes(bytes) * 5 < bytes.len() * 2
}

/// One that could as well stand in any text: a number, or words such as `postgres` or `Local-Dev`.
pub fn is_wordlike(value: &str) -> bool {
    let is_word = |word: &str| {
        word.bytes().skip(1).all(|it| it.is_ascii_lowercase())
            || word.bytes().all(|it| it.is_ascii_uppercase())
    };
    value.bytes().all(|byte| byte.is_ascii_digit() || b".:-".contains(&byte))
        || value.bytes().all(|byte| byte.is_ascii_alphabetic() || b" ._-".contains(&byte))
            && value.split([' ', '.', '_', '-']).all(is_word)
}

/// A switch or a small number, which is no secret whatever it is called.
pub fn is_setting(value: &str) -> bool {
    let words = [
        "true", "false", "yes", "none", "null", "auto", "enabled", "disabled", "required",
        "optional",
    ];
    value.len() < 4
        || words.contains(&&*value.to_lowercase())
        || value.len() < 6 && value.bytes().all(|byte| byte.is_ascii_digit())
}

/// How often it goes from digits, upper case or lower case to another of them.
fn class_changes(bytes: &[u8]) -> usize {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    bytes.windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count()
}

fn is_uuid(value: &str) -> bool {
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// `dbPassword` and `DB_PASSWORD` both give `db` and `password`.
fn parts(name: &str) -> Vec<String> {
    let mut parts = vec![String::new()];
    let mut previous = ' ';
    for letter in name.chars() {
        if !letter.is_alphabetic() || letter.is_uppercase() && previous.is_lowercase() {
            parts.push(String::new());
        }
        if letter.is_alphabetic()
            && let Some(part) = parts.last_mut()
        {
            part.push(letter.to_ascii_lowercase());
        }
        previous = letter;
    }
    parts.retain(|part| !part.is_empty());
    parts
}
