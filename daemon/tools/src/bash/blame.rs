//! Tells whether the sandbox is why a command went wrong.
//!
//! Many programs try to write where they need not, and go on. So a refusal counts only if the
//! output complains of it.

use std::path::Path;

use agentd_platform::{Access, Policy, Refusal};

/// How programs report a refusal, in lower case.
const COMPLAINTS: [&str; 6] = [
    "permission denied",
    "read-only file system",
    "operation not permitted",
    "permissionerror",
    "accessdeniedexception",
    "not writable",
];
/// These count only as they are spelt, as they are also parts of ordinary names.
const CODES: [&str; 3] = ["EACCES", "EROFS", "EPERM"];
/// Vaguer words, which count where a command failed and something was refused.
const FAILURES: [&str; 6] = [
    "unable to create",
    "cannot create",
    "could not create",
    "failed to create",
    "unable to write",
    "could not write",
];
/// What is written for speed or for statistics, and never has to be.
const OPTIONAL: [&str; 6] =
    ["__pycache__", "/.global-cache", "/telemetry", "/configstore", "/.rustup/", "/.pyenv/"];
/// How programs report that they have no login, and what they were after.
const LOGINS: [(&str, &str); 15] = [
    ("setresuid failed", "become another user"),
    ("cannot set groups", "become another user"),
    ("cannot set user id", "become another user"),
    ("permission denied (publickey", "use the SSH keys"),
    ("host key verification failed", "use the SSH keys"),
    ("bad owner or permissions on", "use the SSH keys"),
    ("could not read username for", "use git's credentials"),
    ("please run:  gh auth login", "use the login of gh"),
    ("unable to locate credentials", "use the cloud's credentials"),
    ("you do not currently have an active account", "use the cloud's credentials"),
    ("please run 'az login'", "use the cloud's credentials"),
    ("failed to sign the data", "use the signing key"),
    ("npm error code e401", "use npm's login"),
    ("no new privileges", "become another user"),
    ("/etc/sudo.conf is owned by", "become another user"),
];
const NETWORK_COMPLAINTS: [&str; 5] = [
    "could not resolve",
    "name resolution",
    "network is unreachable",
    "eai_again",
    "nodename nor servname",
];
/// Seatbelt keeps no record that we can read. This is how it refuses, and little else on a Mac says it.
const UNRECORDED: &[&str] =
    if cfg!(target_os = "macos") { &["operation not permitted"] } else { &[] };
const MAX_NAMED: usize = 3;

/// What the sandbox did not let it do, as the end of a sentence. Unless it `may_guess`, that is only
/// a refusal that was recorded, and that the output names.
pub(super) fn cause(
    policy: &Policy,
    refusals: &[Refusal],
    output: &str,
    has_failed: bool,
    may_guess: bool,
) -> Option<String> {
    // What succeeded may only have shown such words, as from a file or a log.
    if refusals.is_empty() && !has_failed && policy.has_network {
        return None;
    }
    let lower = output.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let complains = says(&COMPLAINTS) || CODES.iter().any(|code| has_word(output, code));
    if may_guess
        && has_failed
        && policy.has_network
        && let Some((_, cause)) = LOGINS.iter().find(|(words, _)| lower.contains(words))
    {
        return Some((*cause).into());
    }
    let is_named = |path: &str| {
        let name = path.rsplit('/').next().unwrap_or(path);
        output.contains(path) || complains && has_word(output, name)
    };
    let mut named = Vec::new();
    let mut others = Vec::new();
    for refusal in refusals.iter().rev() {
        match refusal {
            Refusal::Network if has_failed => named.push(refusal.to_string()),
            Refusal::Network => {}
            Refusal::Checkout(_) => named.push(refusal.to_string()),
            Refusal::Write(path) if refusals.contains(&Refusal::Checkout(path.clone())) => {}
            Refusal::Unseen => others.push(refusal.to_string()),
            Refusal::Read(path) | Refusal::Write(path) | Refusal::Connect(path) => {
                if is_named(path) {
                    named.push(refusal.to_string());
                } else if !OPTIONAL.iter().any(|part| path.contains(part)) {
                    others.push(refusal.to_string());
                }
            }
        }
    }
    if named.is_empty() && may_guess {
        if has_failed && let Some(path) = hidden_place_in(policy, output) {
            named.push(format!("read {}", path.display()));
        } else if !policy.has_network && says(&NETWORK_COMPLAINTS) {
            named.push(Refusal::Network.to_string());
        } else if (complains || has_failed && says(&FAILURES)) && !others.is_empty() {
            named = others;
        } else if has_failed && says(&["read-only file system"]) {
            named.push("write there".into());
        } else if has_failed && says(UNRECORDED) {
            named.push("do what is reported as not permitted".into());
        }
    }
    named.truncate(MAX_NAMED);
    if named.is_empty() { None } else { Some(named.join(", or ")) }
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

fn has_word(text: &str, word: &str) -> bool {
    let is_letter = |letter: Option<char>| letter.is_some_and(char::is_alphanumeric);
    text.match_indices(word).any(|(at, _)| {
        !is_letter(text[..at].chars().next_back())
            && !is_letter(text[at + word.len()..].chars().next())
    })
}
