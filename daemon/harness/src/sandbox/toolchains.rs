//! What the usual toolchains need of the user's home: their caches, and npm's settings.
//!
//! A toolchain's programs and settings stay read-only, since the user runs them outside the sandbox.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use agentd_protocol::{disk, text::read_text};

/// A program; the variable that moves its folder; that folder, from the home; and the caches in it.
/// A cache that does not exist is made if the program is installed.
const CACHES: [(&str, &str, &str, &[&str]); 17] = [
    ("sh", "XDG_CACHE_HOME", ".cache", &[""]),
    ("cargo", "CARGO_HOME", ".cargo", &["registry", "git"]),
    ("npm", "npm_config_cache", ".npm", &[""]),
    ("pnpm", "PNPM_HOME", ".local/share/pnpm", &["store"]),
    ("pnpm", "", ".local/state/pnpm", &[""]),
    ("yarn", "", ".yarn", &["berry"]),
    ("bun", "BUN_INSTALL", ".bun", &["install/cache"]),
    ("go", "GOPATH", "go", &["pkg"]),
    ("mvn", "", ".m2", &["repository", "wrapper"]),
    (
        "gradle",
        "GRADLE_USER_HOME",
        ".gradle",
        &["caches", "wrapper", "daemon", "native", "jdks", "notifications", "workers", ".tmp"],
    ),
    ("sbt", "", ".ivy2", &["cache"]),
    ("dotnet", "", ".nuget", &["packages"]),
    ("dotnet", "", ".local/share/NuGet", &[""]),
    ("bundle", "", ".bundle", &["cache"]),
    ("mix", "HEX_HOME", ".hex", &["packages"]),
    ("dart", "PUB_CACHE", ".pub-cache", &["hosted", "hosted-hashes", "git", "_temp"]),
    ("ccache", "", ".cache/ccache", &[""]),
];
/// The same on macOS. The rest of that folder is applications', and some run what they keep there.
const IN_LIBRARY: [(&str, &str, &str, &[&str]); 11] = [
    ("go", "", "Library/Caches", &["go-build"]),
    ("python3", "", "Library/Caches", &["pip", "com.apple.python"]),
    ("poetry", "", "Library/Caches", &["pypoetry"]),
    ("npm", "", "Library/Caches", &["node-gyp", "node"]),
    ("yarn", "", "Library/Caches", &["Yarn"]),
    ("pnpm", "", "Library", &["Caches/pnpm", "pnpm/store"]),
    ("deno", "", "Library/Caches", &["deno"]),
    ("sbt", "", "Library/Caches", &["Coursier"]),
    ("composer", "", "Library/Caches", &["composer"]),
    ("ccache", "", "Library/Caches", &["ccache"]),
    ("swift", "", "Library/Caches", &["org.swift.swiftpm"]),
];
/// Each names a cache, or a folder for what is built.
const VARIABLES: [&str; 12] = [
    "CARGO_TARGET_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "NPM_CONFIG_CACHE",
    "YARN_CACHE_FOLDER",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "POETRY_CACHE_DIR",
    "DENO_DIR",
    "CCACHE_DIR",
    "SCCACHE_DIR",
    "NUGET_PACKAGES",
];
/// By these, cargo keeps out of the way of a cargo that runs outside.
const CARGO_LOCKS: [&str; 2] = [".package-cache", ".package-cache-mutate"];
const MAX_SETTINGS_BYTES: u64 = 64 * 1024;

pub(super) struct Toolchains<'a> {
    pub home: &'a Path,
    pub env: &'a BTreeMap<String, String>,
}

impl Toolchains<'_> {
    pub fn caches(&self) -> Vec<PathBuf> {
        let mut caches: Vec<_> = self.by_program().map(|(_, cache)| cache).collect();
        caches.extend(CARGO_LOCKS.map(|lock| self.cargo_home().join(lock)));
        caches.extend(VARIABLES.iter().filter_map(|name| self.variable(name)));
        caches.retain(|cache| cache.exists() && !self.home.starts_with(cache));
        caches
    }

    /// What a shell keeps among the caches, and runs at its next start.
    pub fn scripts_in_cache(&self) -> Vec<PathBuf> {
        let cache = self.variable("XDG_CACHE_HOME").unwrap_or(self.home.join(".cache"));
        let entries = cache.read_dir().into_iter().flatten().flatten();
        let is_shells = |name: &str| {
            ["zsh", "p10k", "gitstatus", "bash", "fish", "oh-my"].iter().any(|it| name.contains(it))
        };
        entries
            .filter(|it| is_shells(&it.file_name().to_string_lossy()))
            .map(|it| it.path())
            .collect()
    }

    pub fn cargo_home(&self) -> PathBuf {
        self.variable("CARGO_HOME").unwrap_or(self.home.join(".cargo"))
    }

    /// Nothing can be made in the home from within the sandbox. A home that is read-only goes without.
    pub fn make_caches(&self) {
        let folders: Vec<_> =
            self.env.get("PATH").iter().flat_map(|path| path.split(':')).collect();
        let is_installed = |program| folders.iter().any(|it| Path::new(it).join(program).is_file());
        let missing =
            self.by_program().filter(|(program, it)| !it.exists() && is_installed(*program));
        let named = VARIABLES.iter().filter_map(|name| self.variable(name));
        for cache in missing.map(|(_, cache)| cache).chain(named) {
            let _ = std::fs::create_dir_all(cache);
        }
        if is_installed("cargo") {
            for lock in CARGO_LOCKS {
                let _ = std::fs::File::create_new(self.cargo_home().join(lock));
            }
        }
    }

    /// The user's settings for npm less their credentials, if they have any.
    pub fn npm_settings_without_login(&self) -> Option<String> {
        let (text, _) = read_text(&self.home.join(".npmrc"), MAX_SETTINGS_BYTES).ok()?;
        let is_login = |line: &&str| {
            (line.contains("_auth") || line.contains("_password")) && !line.contains("${")
        };
        let others = text.lines().filter(|line| !is_login(line)).map(|line| format!("{line}\n"));
        text.lines().any(|line| is_login(&line)).then(|| others.collect())
    }

    /// With no settings at all, npm would take a private package's name to the public registry.
    pub fn variables(&self, folder: &Path) -> io::Result<Vec<(String, String)>> {
        const NAME: &str = "NPM_CONFIG_USERCONFIG";
        if self.env.keys().any(|name| name.eq_ignore_ascii_case(NAME)) {
            return Ok(Vec::new());
        }
        let Some(settings) = self.npm_settings_without_login() else {
            return Ok(Vec::new());
        };
        let copy = folder
            .join(format!("npmrc-{:016x}", agentd_protocol::socket::digest(settings.as_ref())));
        if !copy.exists() {
            disk::create_private_folder(folder)?;
            std::fs::write(&copy, settings)?;
        }
        Ok(vec![(NAME.into(), copy.to_string_lossy().into())])
    }

    fn by_program(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let in_library = if cfg!(target_os = "macos") { &IN_LIBRARY[..] } else { &[] };
        CACHES.iter().chain(in_library).flat_map(|&(program, variable, usual, caches)| {
            let folder = self.variable(variable).unwrap_or(self.home.join(usual));
            caches.iter().map(move |cache| (program, folder.join(cache)))
        })
    }

    /// The first, if it is a list as `GOPATH` is.
    fn variable(&self, name: &str) -> Option<PathBuf> {
        let path = Path::new(self.env.get(name)?.split(':').next()?);
        path.is_absolute().then(|| path.into())
    }
}
