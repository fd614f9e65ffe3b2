//! Whose configuration is meant: a session as it stands, or one that would start in a folder.
//!
//! Agents and reports are built from one. That reads files, so it belongs on a blocking thread, and
//! it changes neither the session nor the daemon.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_config::{Commands, Config, Env, Homes, Settings};
use agentd_harness::{
    Masking, PendingInlined,
    gate::GrantStore,
    ledger::History,
    memory::Memory,
    modes::{CurrentMode, Definition},
    permissions::{Places, Rules, project_of},
};
use agentd_platform::resolve;
use agentd_protocol::{
    Error, ErrorKind, ExtensionInfo, FindingStatus, SessionOptions, Topic, thread_safe,
};
use agentd_runtime::{Options, SessionView};
use agentd_secrets::{Secrets, Sources};
use agentd_session::{Choices, Log, folder::is_session_name};
use agentd_tools::{FixedWarden, Sight, Tasks, Workspace};
use agentd_workspace::{Ledger, Project};
use agentd_worktrees::Worktree;

use crate::services::{Lineage, Programs, Protection, Services};

/// The variables by which git and its configuration are found.
const FOR_GIT: [&str; 4] = ["PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];

#[derive(Clone)]
pub struct SessionScope {
    pub services: Arc<Services>,
    pub view: SessionView,
    pub tasks: Arc<Tasks>,
    pub inlined: PendingInlined,
    pub programs: Programs,
    pub protection: Protection,
    pub lineage: Option<Arc<Lineage>>,
}

thread_safe!(SessionScope: services, view, tasks, inlined, programs, protection, lineage);

impl SessionScope {
    /// For a report. Of what a loaded session keeps, it has only the extensions and its protection.
    pub fn of_stored(
        services: Arc<Services>,
        log: &mut Log,
        options: Options,
    ) -> Result<Self, Error> {
        let mut programs = Programs::default();
        let mut protection = Protection::default();
        if let Some(loaded) = services.sessions.loaded(&log.header().id) {
            programs.extensions = loaded.resources.programs.extensions.clone();
            protection = loaded.resources.protection.clone();
        }
        let view = SessionView::of_stored(log, options)?;
        Ok(Self {
            services,
            view,
            tasks: Arc::default(),
            inlined: Arc::default(),
            programs,
            protection,
            lineage: None,
        })
    }

    pub fn id(&self) -> &str {
        &self.view.about.session_id
    }

    pub fn cwd(&self) -> &Path {
        &self.view.about.cwd
    }

    /// `None` for a session that is never saved.
    pub fn file(&self) -> Option<&Path> {
        self.view.about.path.as_deref()
    }

    /// That of the session which the user started, if this is a subagent of it.
    pub fn root_file(&self) -> Option<&Path> {
        self.lineage.as_ref().map_or(self.file(), |lineage| lineage.root_file.as_deref())
    }

    /// The same session as it would be in another folder. It shares no sandbox with this one.
    pub fn in_folder(&self, cwd: &Path) -> Self {
        let mut scope = self.clone();
        scope.view.about.cwd = cwd.into();
        scope.protection.sandboxes = Arc::default();
        scope
    }

    /// The worktree of ours that it works in, whether or not its folder is there.
    pub fn worktree(&self) -> Option<Worktree> {
        self.services.homes.worktrees().around(self.cwd())
    }

    pub fn env(&self) -> Env {
        match self.worktree() {
            Some(worktree) => Arc::new(worktree.environment(&self.given_env())),
            None => self.given_env(),
        }
    }

    /// As the frontend has sent it, with nothing of a worktree's.
    pub fn given_env(&self) -> Env {
        self.view.options.env.clone().unwrap_or_else(|| self.services.env.clone())
    }

    /// For programs that the daemon runs of its own accord, outside the sandbox.
    pub fn unconfined(&self, mut env: Env) -> Env {
        let path = self.unconfined_path(&env);
        Arc::make_mut(&mut env).insert("PATH".into(), path);
        env
    }

    /// It lacks folders such as the project's `.venv/bin`, into which a command could put a `git`.
    fn unconfined_path(&self, env: &Env) -> String {
        let Places { project, origin, .. } = self.places();
        let is_safe = |folder: &&str| {
            let real = resolve(folder.as_ref());
            let is_writable = [&project].into_iter().chain(&origin).any(|it| real.starts_with(it));
            folder.starts_with('/') && !is_writable
        };
        let given = env.get("PATH").or(self.services.env.get("PATH")).cloned().unwrap_or_default();
        let folders: Vec<_> = given.split(':').filter(is_safe).chain(["/usr/bin"]).collect();
        folders.join(":")
    }

    /// The scope with these options tried on. Earlier choices give way to a new profile wherever it
    /// makes one of its own.
    pub fn with(mut self, new: SessionOptions) -> Self {
        let mut choices = Choices {
            mode: new.mode,
            sandbox: new.sandbox,
            ask: new.ask.clone(),
            ..Choices::default()
        };
        if let Some(name) = &new.profile {
            self.view.options.trust = new.trust.or(self.view.options.trust);
            let had_tools = self.config().profile.is_some_and(|(_, old)| old.tools.is_some());
            let profile =
                self.plain_config().settings.profiles.get(name).cloned().unwrap_or_default();
            let options = &mut self.view.options;
            if profile.model.is_some() {
                options.model = None;
                options.base_url = None;
                options.api = None;
            }
            if profile.thinking.is_some() {
                options.thinking = None;
            }
            if profile.tools.is_some() {
                options.tools = None;
            }
            if profile.tools.is_some() || had_tools {
                choices.tools_off = Some(Vec::new());
            }
            options.leaves_tools = had_tools;
        }
        self.view.options = self.view.options.with(new);
        Self { view: self.view.with_choices(choices), ..self }
    }

    /// With the session's profile laid over it.
    pub fn config(&self) -> Config {
        self.config_in(&self.services.homes)
    }

    pub fn config_in(&self, homes: &Arc<Homes>) -> Config {
        let mut config = self.plain_config_in(homes);
        let SessionView { options, choices, .. } = &self.view;
        config.apply_profile(options.profile.as_deref().or(choices.profile.as_deref()));
        config
    }

    pub fn plain_config(&self) -> Config {
        self.plain_config_in(&self.services.homes)
    }

    fn plain_config_in(&self, homes: &Arc<Homes>) -> Config {
        let Options { trust, overrides, .. } = &self.view.options;
        let config = Config::load(homes, Some(self.cwd()), *trust);
        self.programs.extensions.extend(config.overridden(overrides, self.cwd()), self.cwd())
    }

    /// That of a subagent which has a task of its own, as an attempt does not.
    pub fn helper(&self) -> Option<&Lineage> {
        self.lineage.as_deref().filter(|lineage| !lineage.is_attempt)
    }

    pub fn mode(&self, config: &Config) -> CurrentMode {
        match &self.lineage {
            Some(lineage) => lineage.mode.clone(),
            None => {
                CurrentMode { chosen: self.view.mode.clone(), usual: config.settings.default_mode }
            }
        }
    }

    /// Whether dialogs may open at all.
    pub fn asks(&self, config: &Config) -> bool {
        Definition::of(self.mode(config).get()).asks
    }

    pub fn can_reach_person(&self, config: &Config) -> bool {
        self.view.can_reach_person() && self.asks(config)
    }

    pub fn commands(&self, config: &mut Config) -> Commands {
        let mut commands = config.commands();
        commands.of_extensions = self.programs.extensions.commands();
        commands
    }

    /// Whether any is to start or to end. A subagent has its parent's as they are.
    pub fn has_extensions(&self, config: &mut Config) -> bool {
        let is_any_named =
            !config.extensions(self.cwd()).is_empty() || !config.overrides.extensions.is_empty();
        self.lineage.is_none() && (is_any_named || self.programs.extensions.is_in_use())
    }

    /// Adds what became of each to the findings.
    pub fn note_extensions(&self, config: &mut Config) {
        if self.lineage.is_some() {
            return;
        }
        config.extensions(self.cwd());
        let extensions = &self.programs.extensions;
        for ExtensionInfo { path, error, .. } in extensions.describe() {
            let (status, what) = match error {
                Some(error) => (FindingStatus::Error, format!("not loaded: {error}")),
                None => (FindingStatus::Ok, "loaded".into()),
            };
            config.note(status, Topic::Extension, &path, what);
        }
        config.findings.extend(extensions.conflicts(&config.overrides.flags));
    }

    /// All the secrets that can be known now, also those in `another` environment. It searches the project.
    pub fn secrets(&self, another: Option<&Env>) -> Result<Secrets, Error> {
        Ok(self.checked_masking(another)?.learn(&[]).clone())
    }

    /// Like [`Self::secrets`], but broken configuration is no obstacle. It also reads the secret
    /// files that `text` names.
    pub fn secrets_for(&self, text: &str) -> Secrets {
        let mut config = self.config();
        let keys = self.provider_keys(&mut config, None);
        self.masking(keys, &config.settings.permissions, None).learn(&[text]).clone()
    }

    /// Broken configuration is an error, as it may hold keys that would then go unmasked.
    pub fn checked_masking(&self, another: Option<&Env>) -> Result<Masking, Error> {
        // No project's configuration can hold a provider's key, so a fault there is no obstacle.
        let overrides = &self.view.options.overrides;
        let mut of_home = self.services.home_config().overridden(overrides, self.cwd());
        let keys = self.provider_keys(&mut of_home, another);
        of_home.usable()?;
        Ok(self.masking(keys, &self.config().settings.permissions, another))
    }

    pub fn provider_keys(&self, config: &mut Config, another: Option<&Env>) -> Secrets {
        let others = Vec::from_iter([&self.services.env].into_iter().chain(another));
        config.catalog(self.env()).secrets(&others)
    }

    /// For the providers' `keys`, and for the secrets in files and in the environments.
    pub fn masking(&self, keys: Secrets, rules: &Rules, another: Option<&Env>) -> Masking {
        let env = self.env();
        let variables =
            [&env, &self.services.env].into_iter().chain(another).flat_map(|env| env.iter());
        let places = self.places();
        let is_denied = rules.unreadable(&places).map(|it| Box::new(it) as _);
        let Places { cwd, project, origin, home, ours: agent_homes, .. } = places;
        let sources = Sources { cwd, project, origin, home, agent_homes, is_denied };
        Masking::new(keys.with_variables(variables), self.protection.secret_files.clone(), sources)
    }

    pub fn places(&self) -> Places {
        let env = self.given_env();
        let folder = |name: &str| {
            env.get(name).map(Path::new).filter(|path| path.is_absolute()).map(resolve)
        };
        let cwd = resolve(self.cwd());
        let home = folder("HOME");
        let mut project = project_of(&cwd, home.as_deref()).to_owned();
        let mut origin = None;
        // The worktree's folder may be gone for now, and the session may be in a submodule of it.
        if let Some(worktree) = self.worktree() {
            if !project.starts_with(&worktree.folder) || !project.join(".git").exists() {
                project.clone_from(&worktree.folder);
            }
            origin = Some(worktree.in_origin(&project));
        }
        Places {
            project,
            origin,
            temp: folder("TMPDIR").unwrap_or_else(|| resolve("/tmp".as_ref())),
            ours: self.services.homes.all().map(|home| resolve(home)).collect(),
            since: self.view.started,
            cwd,
            home,
        }
    }

    /// As the user's own commands have it.
    pub fn workspace(&self, settings: &Settings) -> Result<Workspace, Error> {
        if !self.cwd().is_dir() {
            let problem = format!(
                "the session's folder {} no longer exists; restore it, or fork the session with --fork",
                self.cwd().display()
            );
            return Err(Error::new(ErrorKind::NotFound, problem));
        }
        let env = self.env();
        Ok(Workspace {
            cwd: self.cwd().to_owned(),
            unconfined_path: self.unconfined_path(&env),
            env,
            shell: settings.shell_path.clone(),
            shell_prefix: settings.shell_command_prefix.clone(),
            output_folder: self.services.output_folder(),
            processes: self.services.processes.clone(),
            warden: Arc::new(FixedWarden(None)),
            may_show: Arc::new(|_| true),
            secrets: Default::default(),
            sight: Arc::new(|_| Sight::Never),
            since: std::time::SystemTime::now(),
            editor: self.programs.frontend_tools.editor.clone(),
        })
    }

    pub fn memory(&self) -> Memory {
        Memory::new(&self.services.homes.ours, &self.main_checkout())
    }

    pub fn grant_store(&self) -> GrantStore {
        GrantStore::new(&self.services.homes.ours, &self.main_checkout())
    }

    /// It names what a repository's worktrees share.
    fn main_checkout(&self) -> PathBuf {
        let Places { project, origin, .. } = self.places();
        let project = origin.unwrap_or(project);
        let shared = shared_git_folder(&project).filter(|folder| folder.ends_with(".git"));
        shared.and_then(|folder| Some(folder.parent()?.into())).unwrap_or(project)
    }

    /// Nothing is opened until it is used.
    pub fn ledger(&self, settings: &Settings) -> Arc<Ledger> {
        let Places { cwd, project, mut ours, .. } = self.places();
        // Of the session files, only those with another name than usual have to be listed.
        if let Some(file) = self.file()
            && file.starts_with(&project)
            && !file.file_name().is_some_and(|name| is_session_name(name.as_encoded_bytes()))
        {
            ours.push(file.into());
        }
        let env = self.unconfined(self.given_env());
        let value = |name: &str| {
            Some((name.to_owned(), env.get(name).or(self.services.env.get(name))?.clone()))
        };
        let project = match self.worktree() {
            Some(worktree) if !project.is_dir() => {
                Project::of_absent(&project, worktree.repository())
            }
            _ => Project::of(&cwd, &project),
        };
        self.services.ledgers.get(agentd_workspace::Options {
            home: self.services.homes.ours.clone(),
            project,
            settings: settings.checkpoints.clone(),
            is_kept: self.file().is_some() && settings.checkpoints.enabled,
            env: FOR_GIT.into_iter().filter_map(value).collect(),
            ours,
            is_our_name: is_session_name,
        })
    }

    pub fn history(&self, log: &Log) -> Result<History, Error> {
        let ledger = self.ledger(&self.config().usable()?.settings);
        if !ledger.is_kept() {
            let off =
                "this session keeps no ledger: it has no file, or checkpoints.enabled is false";
            return Err(Error::new(ErrorKind::NotFound, off));
        }
        History::load(log, ledger)
    }
}

/// A linked worktree or a submodule commits into another checkout's `.git`. The project can write
/// its own `.git` file, so that counts only if the folder which it names points back.
pub fn shared_git_folder(project: &Path) -> Option<PathBuf> {
    let link = project.join(".git");
    let read = |path: &Path| Some(agentd_protocol::text::read_text(path, 4096).ok()?.0);
    let own = resolve(&agentd_protocol::git_folders::own(project)?);
    if link.is_dir() || own.starts_with(project) {
        return None;
    }
    if let Some(back) = read(&own.join("gitdir")) {
        let shared = own.parent()?.parent()?;
        let points_back = resolve(&own.join(back.trim())) == link;
        return if points_back { Some(shared.into()) } else { None };
    }
    let settings = read(&own.join("config"))?;
    let back = settings.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    (resolve(&own.join(back)) == project).then_some(own)
}
