//! The well-known caches, which their tools make again and which may be deleted with no question.

use std::path::Path;

use agentd_protocol::text::wildcard;

use super::Places;

const NAMES: [&str; 22] = [
    "__pycache__",
    "*.pyc",
    "*.pyo",
    "*.egg-info",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".coverage",
    "node_modules",
    ".eslintcache",
    "*.tsbuildinfo",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".parcel-cache",
    ".nyc_output",
    ".sass-cache",
    ".DS_Store",
];
/// Cargo and others put this into a folder to say that it is a cache.
const TAG: &str = "CACHEDIR.TAG";

impl Places {
    /// Whether it is one in the project, or lies in one. Its last name may be a pattern.
    pub fn is_cache(&self, real: &Path) -> bool {
        let below_project = real.ancestors().take_while(|&path| path != self.project);
        real.starts_with(&self.project) && below_project.into_iter().any(is_cache)
    }
}

/// Whether this very file or folder is one.
pub fn is_cache(real: &Path) -> bool {
    has_cache_name(real) || real.join(TAG).is_file() && !real.is_symlink()
}

pub(crate) fn has_cache_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    NAMES.iter().any(|pattern| wildcard(pattern, &name))
}
