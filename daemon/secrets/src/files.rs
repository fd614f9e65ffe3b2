//! Tells the files that hold credentials from those that only look like them. Names count in any
//! case, as on a Mac a program that opens `.env` gets `.ENV`.

use std::{fs::File, io::Read, path::Path};

use agentd_protocol::{
    paths::{fold_name, fold_path},
    text::wildcard,
};

/// From the user's home: the files and folders that are there to hold credentials.
const STORES: [&str; 40] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".oci",
    ".kube",
    ".config/gcloud",
    ".config/doctl",
    ".config/gh",
    ".config/glab-cli",
    ".config/hub",
    ".config/git/credentials",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".config/github-copilot",
    ".config/containers/auth.json",
    ".config/google-chrome",
    ".config/chromium",
    ".mozilla",
    ".local/share/keyrings",
    ".local/share/opencode/auth.json",
    ".password-store",
    ".docker/config.json",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    ".git-credentials",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".npmrc",
    ".gem/credentials",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".claude.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    ".bash_history",
    ".zsh_history",
];
/// The same on macOS.
const STORES_OF_MACOS: [&str; 12] = [
    "Library/Keychains",
    "Library/Cookies",
    "Library/Application Support/Google/Chrome",
    "Library/Application Support/Chromium",
    "Library/Application Support/BraveSoftware",
    "Library/Application Support/Microsoft Edge",
    "Library/Application Support/Firefox",
    "Library/Application Support/doctl",
    "Library/Application Support/glab-cli",
    "Library/Application Support/sops",
    ".bash_sessions",
    ".zsh_sessions",
];
/// In `.ssh`, beside the public keys.
pub const PUBLIC_IN_SSH: [&str; 3] = ["config", "known_hosts", "authorized_keys"];
/// From the user's home: where the homes of agentd and of Pi usually are.
pub const AGENT_HOMES: [&str; 2] = [".agentd", ".pi/agent"];
/// In the home of agentd or of Pi.
pub const IN_AGENT_HOME: [&str; 5] =
    ["auth.json", DEVICES, "mcp.json", "mcp-auth.json", "models.json"];

/// The file in our home that says which devices may use the web UI.
pub const DEVICES: &str = "devices.json";
/// The folder in our home that holds the tokens of logins.
pub const LOGINS: &str = "logins";

const NAMES: [&str; 18] = [
    ".env",
    ".env.*",
    ".env-*",
    "*.env",
    ".envrc",
    ".dev.vars",
    "id_rsa*",
    "id_dsa*",
    "id_ecdsa*",
    "id_ed25519*",
    "*.p12",
    "*.pfx",
    "*key.pem",
    "*.key",
    ".netrc",
    ".pgpass",
    ".git-credentials",
    ".pypirc",
];
/// They are settings, and may have a credential among them.
const MIXED_NAMES: [&str; 13] = [
    ".npmrc",
    ".yarnrc.yml",
    ".mcp.json",
    "credentials",
    "credentials.json",
    "credentials.toml",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "service-account*.json",
    "*.tfvars",
    "auth.json",
];
/// With one of these as a part of its name, a file is meant to be shared.
const SHARED: [&str; 7] = ["example", "sample", "template", "dist", "defaults", "schema", "pub"];
const SNIFFED_BYTES: u64 = 100;

/// From the user's home: those that hold credentials on this system.
pub fn stores() -> impl Iterator<Item = &'static str> {
    let own = if cfg!(target_os = "macos") { &STORES_OF_MACOS[..] } else { &[] };
    STORES.iter().chain(own).copied()
}

/// `home` is the user's, and `agent_homes` are ours and Pi's. All paths are real ones.
pub fn is_secret<'a>(
    path: &Path,
    home: Option<&Path>,
    agent_homes: impl IntoIterator<Item = &'a Path>,
) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if is_shared(&name)
        || PUBLIC_IN_SSH.iter().any(|public| path.ends_with(Path::new(".ssh").join(public)))
    {
        return false;
    }
    let in_home = home.and_then(|home| path.strip_prefix(home).ok()).map(fold_path);
    let is_agents = |folder: &Path| {
        path.parent() == Some(folder) && IN_AGENT_HOME.contains(&&*fold_name(&name))
            || path.starts_with(folder.join(LOGINS))
    };
    let usual_homes = home.iter().flat_map(|home| AGENT_HOMES.map(|it| home.join(it)));
    // `.env` is also a usual name for a Python environment.
    has_secret_name(&name) && !path.is_dir()
        || in_home.is_some_and(|below| stores().any(|store| below.starts_with(&*fold_name(store))))
        || agent_homes.into_iter().any(is_agents)
        || usual_homes.into_iter().any(|folder| is_agents(&folder))
        || path.starts_with("/proc") && name == "environ"
        || opens_as_private_key(path)
}

pub(crate) fn has_secret_name(name: &str) -> bool {
    let folded = fold_name(name);
    NAMES.iter().any(|pattern| wildcard(pattern, &folded)) && !is_shared(name)
}

/// Whether a file is one of settings, which may have a credential among them.
pub fn is_mixed(folder: &Path, name: &str) -> bool {
    let folded = fold_name(name);
    let is_claudes = wildcard("settings*.json", &folded) && fold_path(folder).ends_with(".claude");
    (is_claudes || MIXED_NAMES.iter().any(|pattern| wildcard(pattern, &folded))) && !is_shared(name)
}

fn is_shared(name: &str) -> bool {
    name.split(['.', '-', '_']).any(|part| SHARED.contains(&part))
}

fn opens_as_private_key(path: &Path) -> bool {
    let mut start = Vec::new();
    // An empty size also keeps this from files of the kernel's, where reading can block.
    let is_plain = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    if is_plain && let Ok(file) = File::open(path) {
        let _ = file.take(SNIFFED_BYTES).read_to_end(&mut start);
    }
    let start = String::from_utf8_lossy(&start);
    start.starts_with("-----BEGIN") && start.contains("PRIVATE KEY")
}
