//! Tells the files that hold credentials from those that only look like them.

use std::{fs::File, io::Read, path::Path};

use agentd_protocol::text::wildcard;

use super::Places;

const NAMES: [&str; 16] = [
    ".env",
    ".env.*",
    ".env-*",
    ".envrc",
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
/// With one of these as a part of its name, a file is meant to be shared.
const SHARED: [&str; 7] = ["example", "sample", "template", "dist", "defaults", "schema", "pub"];
/// From the user's home.
const IN_HOME: [&str; 10] = [
    ".aws/credentials",
    ".npmrc",
    ".docker/config.json",
    ".kube/config",
    ".config/gh/hosts.yml",
    ".cargo/credentials.toml",
    ".gnupg",
    ".ssh",
    ".pi/agent/auth.json",
    ".agentd/auth.json",
];
const IN_OURS: [&str; 3] = ["auth.json", "mcp.json", "mcp-auth.json"];
const PUBLIC_IN_SSH: [&str; 3] = ["config", "known_hosts", "authorized_keys"];
const SNIFFED_BYTES: u64 = 100;

impl Places {
    pub fn is_secret(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.split(['.', '-', '_']).any(|part| SHARED.contains(&part))
            || PUBLIC_IN_SSH.iter().any(|public| path.ends_with(Path::new(".ssh").join(public)))
        {
            return false;
        }
        let in_home = self.home.iter().flat_map(|home| IN_HOME.map(|below| home.join(below)));
        let ours = self.ours.iter().flat_map(|home| IN_OURS.map(|name| home.join(name)));
        // `.env` is also a usual name for a Python environment.
        NAMES.iter().any(|pattern| wildcard(pattern, &name)) && !path.is_dir()
            || in_home.chain(ours).any(|secret| path.starts_with(secret))
            || path.starts_with("/proc") && name == "environ"
            || opens_as_private_key(path)
    }
}

fn opens_as_private_key(path: &Path) -> bool {
    let mut start = Vec::new();
    // An empty size also keeps this from files of the kernel's, where reading can block.
    let is_plain = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    let read = is_plain.then(|| File::open(path)?.take(SNIFFED_BYTES).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    read.is_some() && start.starts_with("-----BEGIN") && start.contains("PRIVATE KEY")
}
