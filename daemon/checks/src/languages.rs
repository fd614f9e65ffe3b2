//! What kind of file a path names. Reads no file.

use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    JavaScript,
    Rust,
    Go,
    Python,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileKind {
    /// Its source, or one of its manifests.
    Of(Language),
    /// It may be source in a language for which no check is detected.
    Foreign,
    Prose,
    /// Data or settings, which any test may read.
    Other,
}

/// The extensions of data and settings. Any other that is not known may be a language's.
const DATA: &str = "json jsonc jsonl json5 yaml yml toml ini cfg conf env example properties lock txt csv tsv xml \
                    html css scss less svg png jpg jpeg gif webp ico pdf woff woff2 ttf sql graphql proto j2 jinja \
                    tmpl po snap golden stdout stderr expected in out log dat bin typed";
const TEST_FOLDERS: [&str; 7] =
    ["test", "tests", "__tests__", "spec", "testdata", "__snapshots__", "e2e"];

impl Language {
    pub const ALL: [Self; 4] = [Self::JavaScript, Self::Rust, Self::Go, Self::Python];
}

impl FileKind {
    pub fn of(file: &Path) -> Self {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match (&*name, &*extension) {
            (_, "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "vue" | "svelte")
            | ("package.json" | "tsconfig.json", _) => Self::Of(Language::JavaScript),
            (_, "rs") | ("Cargo.toml" | "Cargo.lock", _) => Self::Of(Language::Rust),
            (_, "go") | ("go.mod" | "go.sum", _) => Self::Of(Language::Go),
            (_, "py" | "pyi") | ("pyproject.toml", _) => Self::Of(Language::Python),
            (_, "md" | "rst" | "adoc") | ("LICENSE", _) => Self::Prose,
            (_, "") => Self::Other,
            _ if name.starts_with(".env") || DATA.split(' ').any(|it| it == extension) => {
                Self::Other
            }
            _ => Self::Foreign,
        }
    }

    /// A lock file is only the record of what a build has fetched.
    pub fn is_code(file: &Path) -> bool {
        let is_lock = file.ends_with("Cargo.lock") || file.ends_with("go.sum");
        matches!(Self::of(file), Self::Of(_) | Self::Foreign) && !is_lock
    }
}

/// By the name alone.
pub fn is_named_as_test(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    name.starts_with("test_")
        || ["test", "tests", "conftest"].contains(&&*stem)
        || ["_test", "-test", ".test", "_tests", ".spec", "_spec", "Test", "Tests"]
            .iter()
            .any(|ending| stem.ends_with(ending))
}

/// `file` counts from the project's root.
pub fn belongs_to_tests(file: &Path) -> bool {
    let mut folders = file.parent().into_iter().flatten();
    is_named_as_test(file) || folders.any(|folder| TEST_FOLDERS.iter().any(|name| folder == *name))
}
