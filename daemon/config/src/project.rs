//! A project's own configuration folders, and whether they may be loaded.

use std::{
    collections::BTreeMap,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use agentd_protocol::{FindingStatus, Topic};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Config, settings::DefaultTrust};

/// Has skills that several agents share, and nothing else.
pub(super) const SHARED: &str = ".agents";
pub(super) const CLAUDE: &str = ".claude";
/// Claude Code's list of MCP servers, which stands beside its folder.
pub(super) const CLAUDE_SERVERS: &str = ".mcp.json";
/// These have the layout of a home.
const OWN: [&str; 2] = [".agentd", ".pi"];
/// In one place, the first of these wins.
const NAMES: [&str; 5] = [OWN[0], OWN[1], SHARED, CLAUDE, CLAUDE_SERVERS];
const CLAUDE_CONTENTS: [&str; 5] =
    ["skills", "settings.json", "settings.local.json", "commands", "agents"];
const CONTENTS: [&str; 9] = [
    "skills",
    "settings.json",
    "SYSTEM.md",
    "APPEND_SYSTEM.md",
    "prompts",
    "agents",
    "mcp.json",
    "verify.json",
    "extensions",
];

/// Whether each folder's own configuration may be loaded. The nearest decided folder above counts.
#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "it checks and describes the file")]
pub(super) struct TrustFile(BTreeMap<String, Option<bool>>);

#[derive(Default)]
pub struct Project {
    /// The nearest folder with configuration, else the repository's root, else the session's folder.
    pub root: PathBuf,
    /// The nearest first.
    pub(super) trusted: Vec<PathBuf>,
    /// The configuration folders that are not loaded, as they are not trusted or not so far.
    pub untrusted: Vec<PathBuf>,
    pub undecided: Option<Undecided>,
}

pub struct Undecided {
    /// A decision on it holds for all of the contents.
    pub folder: PathBuf,
    pub contents: Vec<PathBuf>,
}

impl Project {
    /// The nearest folder that holds trusted configuration.
    pub fn nearest(&self) -> Option<&Path> {
        self.trusted.first()?.parent()
    }

    /// The trusted folders that have the layout of a home, the nearest first.
    pub fn folders(&self) -> impl DoubleEndedIterator<Item = PathBuf> + use<> {
        self.trusted.clone().into_iter().filter(|folder| has_own_layout(folder))
    }

    /// The trusted folders or files of this name, the nearest first.
    pub(super) fn named(
        &self,
        name: &'static str,
    ) -> impl DoubleEndedIterator<Item = PathBuf> + use<> {
        self.trusted.clone().into_iter().filter(move |path| path.ends_with(name))
    }
}

impl Config {
    pub(super) fn find_project(&mut self, cwd: &Path) -> Project {
        let repository = cwd.ancestors().find(|folder| folder.join(".git").exists());
        let mut project = Project::default();
        let mut nearest = None;
        for place in places(cwd, repository) {
            for folder in NAMES.map(|name| place.join(name)) {
                let contents = self.contents(&folder);
                if contents.is_empty() {
                    continue;
                }
                if nearest.is_none() && has_own_layout(&folder) {
                    nearest = Some(place);
                }
                let decision = self.decision(place);
                if decision != Some(true) {
                    project.untrusted.push(folder.clone());
                }
                match decision {
                    Some(true) => project.trusted.push(folder),
                    Some(false) => self.note(
                        FindingStatus::Skipped,
                        Topic::Trust,
                        &folder,
                        "not loaded, as the project is untrusted",
                    ),
                    None => {
                        let problem = "not loaded, as the project is untrusted so far. Run `agentctl trust`, or give --trust";
                        self.note(FindingStatus::Warning, Topic::Trust, &folder, problem);
                        let earlier = project
                            .undecided
                            .take()
                            .map(|below| below.contents)
                            .unwrap_or_default();
                        project.undecided = Some(Undecided {
                            folder: place.into(),
                            contents: [earlier, contents].concat(),
                        });
                    }
                }
            }
        }
        let root = nearest
            .or(repository.filter(|&root| places(cwd, repository).any(|place| place == root)));
        Project { root: root.unwrap_or(cwd).into(), ..project }
    }

    fn contents(&mut self, folder: &Path) -> Vec<PathBuf> {
        // Few of them exist, and that is far quicker to learn than the real path.
        if !folder.exists() {
            return Vec::new();
        }
        let Ok(real) = folder.canonicalize() else { return Vec::new() };
        let is_this = |home: &PathBuf| home.canonicalize().is_ok_and(|home| home == real);
        if self.homes.all().chain(&self.homes.claude).any(is_this) {
            return Vec::new();
        }
        if folder.ends_with(CLAUDE_SERVERS) {
            return vec![folder.into()];
        }
        for stray in ["models.json", "auth.json"]
            .map(|name| folder.join(name))
            .iter()
            .filter(|path| path.exists())
        {
            let problem = format!("not read; it belongs in {}", self.homes.ours.display());
            self.note(FindingStatus::Warning, Topic::Settings, stray, problem);
        }
        let names = if folder.ends_with(SHARED) {
            &CONTENTS[..1]
        } else if folder.ends_with(CLAUDE) {
            &CLAUDE_CONTENTS[..]
        } else {
            &CONTENTS[..]
        };
        names.iter().map(|name| folder.join(name)).filter(|path| path.exists()).collect()
    }

    pub fn is_trusted(&mut self, folder: &Path) -> bool {
        self.decision(folder) == Some(true)
    }

    /// Whether a folder is trusted, if that has been decided.
    pub(super) fn decision(&mut self, place: &Path) -> Option<bool> {
        if self.trust.is_some() {
            return self.trust;
        }
        let decided = super::layers::merged(&self.in_homes::<TrustFile>(Topic::Trust));
        let place = self.in_origin(place);
        let remembered = place.ancestors().find_map(|folder| decided[folder.to_str()?].as_bool());
        remembered.or(match self.settings.default_project_trust {
            DefaultTrust::Ask => None,
            DefaultTrust::Always => Some(true),
            DefaultTrust::Never => Some(false),
        })
    }
}

fn has_own_layout(folder: &Path) -> bool {
    OWN.iter().any(|name| folder.ends_with(name))
}

/// From `cwd` up to the repository's root. The user's home is no project, and nor is a folder
/// above that anyone can write to, such as `/tmp`.
fn places<'a>(cwd: &'a Path, repository: Option<&'a Path>) -> impl Iterator<Item = &'a Path> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let is_open =
        |place: &Path| place.metadata().is_ok_and(|m| m.permissions().mode() & 0o002 != 0);
    cwd.ancestors().take_while(move |&place| {
        Some(place) != home.as_deref()
            && repository.map_or(place == cwd || !is_open(place), |root| place.starts_with(root))
    })
}
