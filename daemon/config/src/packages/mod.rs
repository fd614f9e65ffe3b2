//! The packages that settings name: where each is, and what it brings. Loading downloads nothing.

mod contents;
mod download;
mod install;
mod source;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::{Finding, FindingStatus, Package, PackageContents, Topic};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    Config, Layer, OVERRIDES, Profile,
    layers::decode,
    package_list::{Listed, Selection},
    programs,
};

pub use self::{
    download::Download,
    install::{Fetched, remove},
    source::Source,
};

pub const LOCK_FILE: &str = "packages.lock.json";
pub const LOCK_VERSION: u32 = 1;
/// In a download's folder: the package itself, and a file with its revision.
pub const ROOT: &str = "package";
pub const REVISION: &str = "revision";
const MAX_PACKAGES: usize = 100;

/// The exact revision that each source stood for when it was installed.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct LockFile {
    version: u32,
    revisions: BTreeMap<String, String>,
}

impl Config {
    /// `fetched` has the folders of those that were downloaded for this session alone.
    pub fn with_packages(mut self, cwd: &Path, fetched: &[PathBuf]) -> Self {
        let mut packages = self.named_packages(cwd, fetched);
        packages.extend(self.packages());
        let mut profiles = Vec::new();
        for Package { settings, path, contents, .. } in packages {
            let Some(root) = path else { continue };
            // Joining an empty path would add a slash.
            let whole = |files: Vec<PathBuf>| {
                files.into_iter().map(|file| root.join(file).components().collect::<PathBuf>())
            };
            let programs = whole(contents.extensions).flat_map(|file| programs::one(&file));
            self.of_packages.extend(programs.map(|program| (settings.clone(), program)));
            self.brought.skills.extend(whole(contents.skills));
            self.brought.prompts.extend(whole(contents.prompts));
            self.brought.agents.extend(whole(contents.agents));
            profiles.extend(whole(contents.profiles));
        }
        for path in &profiles {
            self.add_profile(path);
        }
        if !profiles.is_empty() {
            self.merge_layers();
        }
        self
    }

    /// The most specific first. Of two revisions of one package, that one counts.
    pub fn packages(&mut self) -> Vec<Package> {
        let (mut packages, mut seen) = (Vec::new(), Vec::new());
        for layer in
            self.layers.clone().iter().rev().filter(|layer| layer.value["packages"].is_array())
        {
            for listed in decode::<Vec<Listed>>(&layer.value["packages"]).unwrap_or_default() {
                let (text, selection) = match listed {
                    Listed::Whole(source) => (source, Selection::default()),
                    Listed::Part { source, selection } => (source, selection),
                };
                let (status, why) =
                    match Source::parse(&text, layer.path.parent().unwrap_or(&layer.path)) {
                        Err(problem) => {
                            (FindingStatus::Warning, format!("a package is left out: {problem}"))
                        }
                        Ok(source) if seen.contains(&source.identity()) => {
                            (FindingStatus::Skipped, format!("{text} is shadowed"))
                        }
                        Ok(_) if packages.len() == MAX_PACKAGES => (
                            FindingStatus::Warning,
                            format!("{text} is left out, as {MAX_PACKAGES} packages are loaded"),
                        ),
                        Ok(source) => {
                            seen.push(source.identity());
                            packages.push(self.package(text, &source, &selection, &layer.path));
                            continue;
                        }
                    };
                self.note(status, Topic::Package, &layer.path, why);
            }
        }
        packages
    }

    /// The revision that is recorded for a source, beside the settings in `base`.
    pub fn locked(&mut self, base: &Path, source: &str) -> Option<String> {
        let layer = self.read_optional::<LockFile>(Topic::Package, &base.join(LOCK_FILE))?;
        let mut lock = decode::<LockFile>(&layer.value).ok()?;
        if lock.version > LOCK_VERSION {
            return None;
        }
        lock.revisions.remove(source)
    }

    fn package(
        &mut self,
        text: String,
        source: &Source,
        selection: &Selection,
        settings: &Path,
    ) -> Package {
        let base = settings.parent().unwrap_or(settings);
        let ours = source.folder(base);
        let revision = std::fs::read_to_string(ours.join(REVISION)).ok();
        let root = match source {
            Source::Path(path) => path.clone(),
            _ if revision.is_some() => ours.join(ROOT),
            Source::Tarball(_) => ours,
            // That is where Pi puts it.
            Source::Npm { .. } | Source::Git { .. } => base.join(source.identity()),
        };
        let path = root.canonicalize().ok();
        let is_pis = self.is_pis(base) || revision.is_none() && !matches!(source, Source::Path(_));
        let contents =
            path.as_ref().map(|root| self.contents_of(root, selection, is_pis)).unwrap_or_default();
        let wanted = revision.as_ref().and_then(|_| self.locked(base, &text));
        let (status, about) = match (&path, source) {
            (None, Source::Path(_)) => (FindingStatus::Warning, " is not there".into()),
            (None, _) => {
                (FindingStatus::Warning, " is not installed; run `agentctl install`".into())
            }
            _ if wanted.is_some() && wanted != revision => (
                FindingStatus::Warning,
                format!(" is not at the revision that {LOCK_FILE} records; run `agentctl install`"),
            ),
            _ => (FindingStatus::Ok, String::new()),
        };
        self.note(status, Topic::Package, settings, format!("{text}{about}"));
        let local = self.homes.all().all(|home| home != base);
        Package {
            source: text,
            settings: settings.into(),
            local,
            path,
            revision,
            contents,
            scripts: Vec::new(),
        }
    }

    /// The folders and sources among the session's own extensions.
    fn named_packages(&mut self, cwd: &Path, fetched: &[PathBuf]) -> Vec<Package> {
        let folders =
            self.overrides.extensions.iter().filter_map(|given| match Source::parse(given, cwd) {
                Ok(Source::Path(path)) if path.is_dir() => Some(path),
                _ => None,
            });
        let roots: Vec<_> = folders.chain(fetched.iter().cloned()).collect();
        let package = |root: PathBuf| {
            let mut contents = self.contents_of(&root, &Selection::default(), false);
            if contents == PackageContents::default() {
                contents
                    .extensions
                    .extend(programs::in_folder(&root).into_iter().map(|program| program.path));
            }
            if contents == PackageContents::default() {
                self.fail(
                    Finding::new(FindingStatus::Error, Topic::Extension, programs::NO_EXTENSION)
                        .at(&root),
                );
            }
            Package {
                settings: cwd.join(OVERRIDES),
                path: Some(root),
                contents,
                ..Package::default()
            }
        };
        roots.into_iter().map(package).collect()
    }

    /// A profile that the user has written wins whole.
    fn add_profile(&mut self, path: &Path) {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_taken = self.layers.iter().any(|layer| !layer.value["profiles"][&*name].is_null());
        if let Some(profile) = self.read_optional::<Profile>(Topic::Profile, path)
            && !is_taken
        {
            let settings = json!({ "profiles": { name: profile.value } });
            self.layers.insert(0, Arc::new(Layer::new(path.into(), settings)));
        }
    }

    /// A fault in it stops no run.
    fn read_optional<T: serde::de::DeserializeOwned + JsonSchema>(
        &mut self,
        topic: Topic,
        path: &Path,
    ) -> Option<Arc<Layer>> {
        let fatal = self.fatal.clone();
        let layer = self.read::<T>(topic, path);
        self.fatal = fatal;
        layer
    }
}
