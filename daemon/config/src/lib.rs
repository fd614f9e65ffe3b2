//! The configuration that holds in one folder, read afresh each time that it is needed.
//!
//! Loading never fails and never passes over anything in silence: all that happens is a finding.
//! It reads files, so it belongs on a blocking thread. It changes none, and knows no daemon.

mod agents;
mod built_in;
mod claude;
mod commands;
mod context_files;
mod edit;
mod extensions;
mod filling;
mod front_matter;
mod homes;
mod imports;
mod keys;
mod layers;
mod mcp;
mod overrides;
mod package_list;
pub mod packages;
mod programs;
mod project;
mod resources;
mod schemas;
mod settings;
mod skill_edits;
mod skills;
mod templates;
mod text;

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_harness::permissions::Rules;
use agentd_harness::verify::{FixedCheck, VerifyFile};
use agentd_llm::{AuthFile, Catalog, ModelsFile};
use agentd_logins::ChatGpt;
use agentd_protocol::{
    Error, ErrorKind, Finding, FindingStatus, Overrides, PackageContents, Topic,
    text::{literal, nearest},
};
use agentd_worktrees::Worktree;
use serde_json::{Value, json};

pub use self::{
    agents::Available,
    built_in::BuiltIn,
    commands::{Commands, Expanded},
    edit::unwritable,
    filling::split,
    homes::Homes,
    keys::schema,
    layers::{Layer, merged},
    overrides::check as check_overrides,
    programs::Program,
    project::{Project, Undecided},
    schemas::schemas,
    settings::{Profile, Settings},
    skills::Skill,
};

/// The whole environment of a session's programs.
pub type Env = Arc<BTreeMap<String, String>>;

/// What reports call the overrides, as if they were a file in the session's folder.
const OVERRIDES: &str = "(overrides)";
/// As a profile's name, it says that none is wanted.
const NO_PROFILE: &str = "none";

pub struct Config {
    homes: Arc<Homes>,
    /// The session's own word on the project.
    trust: Option<bool>,
    pub overrides: Arc<Overrides>,
    pub settings: Settings,
    /// The settings files, the lowest first.
    pub layers: Vec<Arc<Layer>>,
    pub project: Project,
    /// If the folder is in a worktree of ours. The project is then the checkout that it came from.
    worktree: Option<Worktree>,
    pub profile: Option<(String, Profile)>,
    /// What packages and extensions bring, with whole paths. It comes after all else.
    pub brought: PackageContents,
    /// The extensions among that, with the settings file that names their package.
    of_packages: Vec<(PathBuf, Program)>,
    /// For a run that goes on after a restart. It stands in for `verify.json`.
    pub fixed_check: Option<FixedCheck>,
    pub findings: Vec<Finding>,
    /// Findings that only the doctor shows, as they would be noise in every run.
    pub remarks: Vec<Finding>,
    /// Those of the findings that are about one provider's entry in `models.json`, with its name.
    of_providers: Vec<(String, Finding)>,
    /// The first fault that leaves nothing to work with.
    fatal: Option<Finding>,
}

impl Config {
    /// With no `cwd`, only the homes are read.
    pub fn load(homes: &Arc<Homes>, cwd: Option<&Path>, trust: Option<bool>) -> Self {
        let mut config = Self {
            homes: homes.clone(),
            trust,
            overrides: Arc::default(),
            settings: Settings::default(),
            layers: Vec::new(),
            project: Project::default(),
            worktree: None,
            profile: None,
            brought: PackageContents::default(),
            of_packages: Vec::new(),
            fixed_check: None,
            findings: Vec::new(),
            remarks: Vec::new(),
            of_providers: Vec::new(),
            fatal: None,
        };
        config.layers = config.in_homes::<Settings>(Topic::Settings);
        config.merge_layers();
        for problem in config.settings.notify.problems() {
            let path = config.source_of("/notify").map(Into::into);
            let finding = Finding::new(FindingStatus::Warning, Topic::Settings, problem);
            config.findings.push(Finding { path, ..finding });
        }
        if let Some(cwd) = cwd {
            match homes.worktrees().try_around(cwd) {
                Ok(worktree) => config.worktree = worktree,
                Err(error) => {
                    config.fail(Finding::new(FindingStatus::Error, Topic::Settings, error.message))
                }
            }
            config.project = config.find_project(&config.in_origin(cwd));
            for folder in config.project.folders().rev().collect::<Vec<_>>() {
                let layer = config.read::<Settings>(Topic::Settings, &folder.join("settings.json"));
                let layer = layer.map(|layer| config.without_home_keys(layer));
                config.layers.extend(layer);
            }
            for folder in config.claude_folders() {
                let layers = config.claude_rules(&folder);
                config.layers.splice(..0, layers);
            }
            config.merge_layers();
        }
        config
    }

    pub fn usable(&self) -> Result<&Self, Error> {
        let refuse = |fault| Err(Error::new(ErrorKind::Config, fault));
        self.fatal.as_ref().map_or(Ok(self), refuse)
    }

    /// Lays a profile over the settings: the one named, or else the default one.
    pub fn apply_profile(&mut self, name: Option<&str>) {
        let name = name.map(String::from).or(self.settings.default_profile.clone());
        let Some(name) = name.filter(|name| name != NO_PROFILE) else { return };
        let source = self.layers.iter().rfind(|layer| layer.value["profiles"][&name].is_object());
        let Some((profile, source)) = self.settings.profiles.get(&name).cloned().zip(source) else {
            let known: Vec<_> =
                self.settings.profiles.keys().map(String::as_str).chain([NO_PROFILE]).collect();
            let known = nearest(&name, known.clone()).map_or_else(|| known.join(", "), Into::into);
            let problem = format!(
                "there is no profile {name:?}; add it to the `profiles` setting, or use: {known}"
            );
            let untrusted = self.findings.iter().find(|finding| {
                finding.is_about(Topic::Trust) && finding.status != FindingStatus::Ok
            });
            let problem =
                problem + &untrusted.map(|finding| format!(". {finding}")).unwrap_or_default();
            return self.fail(Finding::new(FindingStatus::Error, Topic::Profile, problem));
        };
        let (path, merged) = (source.path.clone(), layers::merged(&self.layers));
        self.findings.push(Finding::new(FindingStatus::Ok, Topic::Profile, &name).at(&path));
        self.layers
            .push(Arc::new(Layer::new(path, Profile::as_settings(&merged["profiles"][&name]))));
        self.profile = Some((name, profile));
        self.merge_layers();
    }

    pub fn catalog(&mut self, env: Env) -> Catalog {
        let models = layers::merged(&self.model_layers());
        let mut auth = json!({});
        for layer in self.in_homes::<AuthFile>(Topic::Auth) {
            // A login is taken whole, from one file.
            for (provider, login) in layer.value.as_object().into_iter().flatten() {
                auth[provider] = login.clone();
            }
        }
        for (provider, key) in &self.overrides.keys {
            auth[provider] = json!({ "type": "api_key", "key": literal(key) });
        }
        let mut preferences = self.settings.preferences();
        preferences.given_keys = self.overrides.keys.keys().cloned().collect();
        let login = ChatGpt::of_home(&self.homes.ours);
        let has_login = login.is_chosen() && !self.overrides.keys.contains_key(ChatGpt::PROVIDER);
        let login = has_login.then_some(login);
        Catalog { models, auth, env, preferences, login, memory: self.homes.models.clone() }
    }

    /// The nearest one, with the folder that its command runs in. The home's is for any project.
    pub fn verify_file(&mut self) -> (VerifyFile, Option<PathBuf>) {
        let found = self.folders().into_iter().find_map(|folder| {
            Some((self.read::<VerifyFile>(Topic::Verify, &folder.join("verify.json"))?, folder))
        });
        let Some((layer, folder)) = found else { return Default::default() };
        let file = layers::decode::<VerifyFile>(&layer.value).unwrap_or_default();
        let is_projects = self.project.folders().any(|own| own == folder);
        match (folder.parent(), &self.worktree) {
            (Some(holder), Some(worktree)) if is_projects => (file, Some(worktree.within(holder))),
            (Some(holder), None) if is_projects => (file, Some(holder.into())),
            _ => (file, None),
        }
    }

    /// The same place in the checkout whose configuration holds.
    pub fn in_origin(&self, path: &Path) -> PathBuf {
        self.worktree.as_ref().map_or(path.into(), |worktree| worktree.in_origin(path))
    }

    pub fn model_layers(&mut self) -> Vec<Arc<Layer>> {
        self.in_homes::<ModelsFile>(Topic::Models)
    }

    /// The folders that have the layout of a home, the most specific first.
    pub fn folders(&self) -> Vec<PathBuf> {
        self.project.folders().chain(self.homes.all().cloned()).collect()
    }

    /// The same with Claude Code's, each after ours of its place.
    fn folders_with_claudes(&self) -> Vec<PathBuf> {
        let claudes = self.claude_folders();
        let own = self.folders();
        let all = self.project.trusted.iter().chain(self.homes.all()).chain(&self.homes.claude);
        all.filter(|folder| own.contains(folder) || claudes.contains(folder)).cloned().collect()
    }

    /// The topmost settings file that has a value at this JSON pointer.
    pub fn source_of(&self, pointer: &str) -> Option<&Path> {
        self.layers
            .iter()
            .rfind(|layer| layer.value.pointer(pointer).is_some())
            .map(|layer| &*layer.path)
    }

    /// Each once, though a file may have been read several times.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        let mut seen = HashSet::new();
        self.findings.drain(..).filter(|finding| seen.insert(finding.to_string())).collect()
    }

    /// The findings that a run with a model of `provider` has to tell of. The rest are the doctor's.
    pub fn take_problems_of_run(&mut self, provider: &str) -> Vec<Finding> {
        let mut findings = self.take_findings();
        let is_of_other_provider = |finding: &Finding| {
            self.of_providers.iter().any(|(name, known)| known == finding && name != provider)
        };
        findings.retain(|finding| match finding.status {
            FindingStatus::Ok => finding.is_about(Topic::Model),
            FindingStatus::Skipped => false,
            FindingStatus::Warning => !is_of_other_provider(finding),
            FindingStatus::Error => true,
        });
        findings
    }

    /// What was left out or is wrong, of these topics.
    pub fn take_left_out(&mut self, topics: &[Topic]) -> Vec<Finding> {
        let mut findings = self.take_findings();
        findings.retain(|finding| {
            finding.status != FindingStatus::Ok
                && topics.iter().any(|&topic| finding.is_about(topic))
        });
        findings
    }

    pub fn note(
        &mut self,
        status: FindingStatus,
        topic: Topic,
        path: &Path,
        message: impl Into<String>,
    ) {
        self.findings.push(Finding::new(status, topic, message).at(path));
    }

    pub fn fail(&mut self, fault: Finding) {
        self.fatal.get_or_insert(fault.clone());
        self.findings.push(fault);
    }

    /// The `permissions` of the user's own settings, without any project's.
    pub fn rules_of_homes(&self) -> Rules {
        let is_users =
            |layer: &&Arc<Layer>| self.homes.all().any(|home| layer.path.parent() == Some(home));
        let layers: Vec<_> = self.layers.iter().filter(is_users).cloned().collect();
        layers::decode::<Rules>(&layers::merged(&layers)["permissions"]).unwrap_or_default()
    }

    /// Each file has been checked alone, so together they fit as well.
    fn merge_layers(&mut self) {
        match layers::decode::<Settings>(&layers::merged(&self.layers)) {
            Ok(settings) => self.settings = settings,
            Err(error) => {
                self.fail(Finding::new(FindingStatus::Error, Topic::Settings, error.to_string()))
            }
        }
    }

    /// A project has no say in trust, in where requests and notifications go, or in what its sandbox allows.
    fn without_home_keys(&mut self, layer: Arc<Layer>) -> Arc<Layer> {
        let mut value: Value = layer.value.clone();
        for key in
            ["defaultProjectTrust", "httpProxy", "notify", "sandbox", "statusCommand", "webSearch"]
        {
            if value.as_object_mut().and_then(|fields| fields.shift_remove(key)).is_some() {
                let problem =
                    format!("`{key}` is not used; it belongs in the home's settings.json");
                self.note(FindingStatus::Warning, Topic::Settings, &layer.path, problem);
            }
        }
        Arc::new(Layer::new(layer.path.clone(), value))
    }
}
