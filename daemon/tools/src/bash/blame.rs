//! Tells whether the sandbox is why a command went wrong.
//!
//! Many programs try to write where they need not, and go on. So a refusal counts only if the
//! output complains of it.

use std::path::Path;

use agentd_platform::{Access, Policy, Refusal};

/// How programs report a refusal, in lower case.
const COMPLAINTS: [&str; 9] = [
    "permission denied",
    "read-only file system",
    "operation not permitted",
    "eacces",
    "erofs",
    "eperm",
    "permissionerror",
    "accessdeniedexception",
    "not writable",
];
/// What is written for speed or for statistics, and never has to be.
const OPTIONAL: [&str; 6] =
    ["__pycache__", "/.global-cache", "/telemetry", "/configstore", "/.rustup/", "/.pyenv/"];
/// How programs report that they have no login, and what they were after.
const LOGINS: [(&str, &str); 12] = [
    ("permission denied (publickey", "use the SSH keys"),
    ("host key verification failed", "use the SSH keys"),
    ("bad owner or permissions on", "use the SSH keys"),
    ("could not read username for", "use git's credentials"),
    ("gh auth login", "use the login of gh"),
    ("unable to locate credentials", "use the cloud's credentials"),
    ("you do not currently have an active account", "use the cloud's credentials"),
    ("az login", "use the cloud's credentials"),
    ("failed to sign the data", "use the signing key"),
    ("npm error code e401", "use npm's login"),
    ("no new privileges", "become another user"),
    ("/etc/sudo.conf is owned by", "become another user"),
];
const NETWORK_COMPLAINTS: [&str; 4] =
    ["could not resolve", "name resolution", "network is unreachable", "eai_again"];
const MAX_NAMED: usize = 3;

/// What the sandbox did not let it do, as the end of a sentence.
pub(super) fn cause(
    policy: &Policy,
    refusals: &[Refusal],
    output: &str,
    has_failed: bool,
) -> Option<String> {
    // What succeeded may only have shown such words, as from a file or a log.
    if refusals.is_empty() && !has_failed {
        return None;
    }
    let lower = output.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    if let Some((_, cause)) =
        LOGINS.iter().find(|(words, _)| policy.has_network && lower.contains(words))
    {
        return Some((*cause).into());
    }
    let is_named = |path: &str| {
        let name = path.rsplit('/').next().unwrap_or(path);
        output.contains(path) || says(&COMPLAINTS) && output.contains(name)
    };
    let mut named = Vec::new();
    let mut others = Vec::new();
    for refusal in refusals.iter().rev() {
        match refusal {
            Refusal::Network if has_failed => named.push(refusal.to_string()),
            Refusal::Network => {}
            Refusal::Read(path) | Refusal::Write(path) | Refusal::Connect(path) => {
                if is_named(path) {
                    named.push(refusal.to_string());
                } else if !OPTIONAL.iter().any(|part| path.contains(part)) {
                    others.push(refusal.to_string());
                }
            }
        }
    }
    if named.is_empty() && has_failed {
        named
            .extend(hidden_place_in(policy, output).map(|path| format!("read {}", path.display())));
    }
    if named.is_empty() && !policy.has_network && says(&NETWORK_COMPLAINTS) {
        named.push(Refusal::Network.to_string());
    }
    if named.is_empty() && says(&COMPLAINTS) {
        named = others;
    }
    if named.is_empty() && has_failed && lower.contains("read-only file system") {
        named.push("write there".into());
    }
    named.truncate(MAX_NAMED);
    (!named.is_empty()).then(|| named.join(", or "))
}

/// The kernel refuses such a read with no word to the supervisor.
fn hidden_place_in<'a>(policy: &'a Policy, output: &str) -> Option<&'a Path> {
    let mut hidden = policy.places.iter().filter(|(_, access)| **access == Access::Hidden);
    let is_in_a_complaint = |path: &Path| {
        let lines = output.lines().filter(|line| line.contains(&*path.to_string_lossy()));
        lines
            .map(str::to_lowercase)
            .any(|line| COMPLAINTS.iter().chain(&["no such file"]).any(|it| line.contains(it)))
    };
    hidden.find(|(path, _)| is_in_a_complaint(path) && path.exists()).map(|(path, _)| &**path)
}
