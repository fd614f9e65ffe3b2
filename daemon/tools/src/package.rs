//! What `package.json` and the files beside it say about a JavaScript project.

use std::{fs, path::Path};

use serde_json::Value;

const LOCK_FILES: [(&str, &str); 5] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
];
const MAX_MANIFEST_BYTES: u64 = 4 << 20;

/// Its command line. The test script that `npm init` writes only fails, and does not count.
pub fn script(folder: &Path, name: &str) -> Option<String> {
    let line = manifest(folder)?["scripts"][name].as_str()?.trim().to_owned();
    (!line.is_empty() && !line.contains("no test specified")).then_some(line)
}

/// For the first of the folders. A workspace keeps its lock file in one of those above.
pub fn manager(folders: &[&Path]) -> &'static str {
    let found = folders.iter().find_map(|folder| {
        let manifest = manifest(folder).unwrap_or_default();
        let declared = manifest["packageManager"].as_str().unwrap_or_default();
        let named = LOCK_FILES.iter().find(|(_, manager)| declared.starts_with(manager));
        named.or_else(|| LOCK_FILES.iter().find(|(file, _)| folder.join(file).is_file()))
    });
    found.map_or("npm", |(_, manager)| manager)
}

fn manifest(folder: &Path) -> Option<Value> {
    let path = folder.join("package.json");
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_MANIFEST_BYTES)?;
    serde_json::from_str(fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}')).ok()
}
