//! The names that the model sees. They are distinct, stay the same, and suit every provider.

use agentd_protocol::socket::digest;

const MAX_NAME: usize = 64;
const MAX_SERVER_PART: usize = 30;

pub fn check_name(server: &str) -> Result<(), &'static str> {
    let is_plain = server.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let fits = is_plain && (1..=MAX_NAME).contains(&server.len());
    if !fits {
        return Err("a server's name is up to 64 letters, digits, `_`, `-` and `.`");
    }
    Ok(())
}

/// What all of a server's tools start with, and no other server's do.
pub fn prefix(server: &str) -> String {
    let part = plain(server);
    if part.len() <= MAX_SERVER_PART && !part.contains("__") && !part.ends_with('_') {
        format!("mcp__{part}__")
    } else {
        let words: Vec<_> = part.split('_').filter(|word| !word.is_empty()).collect();
        format!("mcp__{}__", hashed(&words.join("_"), server, MAX_SERVER_PART))
    }
}

/// For a rule: the name of a server's tool, in which `*` is any text.
pub fn name_pattern(server: &str, tool: &str) -> String {
    let pattern = |text: &str| text.split('*').map(plain).collect::<Vec<_>>().join("*");
    if server.contains('*') {
        format!("mcp__{}", pattern(&format!("{server}__{tool}")))
    } else if tool.contains('*') {
        format!("{}{}", prefix(server), pattern(tool))
    } else {
        of_tool(&prefix(server), tool, std::iter::empty())
    }
}

/// Of two that would read alike, the one that needed no change keeps its name.
pub(crate) fn of_tool<'a>(
    prefix: &str,
    tool: &str,
    mut all: impl Iterator<Item = &'a str>,
) -> String {
    let part = plain(tool);
    let name = format!("{prefix}{part}");
    let collides = part != tool && all.any(|other| other != tool && plain(other) == part);
    if collides || name.len() > MAX_NAME { hashed(&name, tool, MAX_NAME) } else { name }
}

fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

fn hashed(name: &str, original: &str, limit: usize) -> String {
    let start = name[..name.len().min(limit - 9)].trim_end_matches('_');
    format!("{start}_{:08x}", digest(original.as_ref()) as u32)
}
