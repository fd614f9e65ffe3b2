//! The extensions of one session: which run, in what order, and what they have registered together.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::Hook;
use agentd_config::{
    Config, Program,
    packages::{Download, Source},
};
use agentd_platform::blocking;
use agentd_protocol::*;
use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::{
    extension::{Extension, Trouble},
    faults::warning,
    launch::LaunchSite,
    remote_tool::RegisteredTool,
    run_hook::{RunHooks, SubagentHooks},
};

#[derive(Default)]
pub struct Extensions {
    state: Mutex<State>,
    /// Held while extensions start or end. No dialog may hold it for long.
    changing: tokio::sync::Mutex<()>,
    /// Held through their `sessionStart` hooks.
    beginning: tokio::sync::Mutex<()>,
    /// Whether they are those of a subagent's parent, and so not its own to end.
    are_inherited: bool,
}

#[derive(Default)]
struct State {
    /// In the order of their hooks, those that failed included.
    members: Vec<Arc<Extension>>,
    /// For this session alone, each with its source.
    downloads: Vec<(String, Download)>,
    /// The tools that an extension has switched off.
    inactive: HashSet<String>,
    is_stale: bool,
    /// Whether the first ones have been started, and are not members yet.
    is_starting: bool,
    has_asked_for_modules: bool,
    /// An extension has asked frontends to end, which waits for an idle session.
    wants_quit: bool,
}

impl Extensions {
    pub fn for_subagent(&self) -> Self {
        Self {
            state: Mutex::new(State { members: self.members(), ..State::default() }),
            changing: Default::default(),
            beginning: Default::default(),
            are_inherited: true,
        }
    }

    pub fn is_in_use(&self) -> bool {
        !self.are_inherited && !self.state.lock().members.is_empty()
    }

    pub fn is_in_use_or_starting(&self) -> bool {
        let state = self.state.lock();
        state.is_starting || !state.members.is_empty()
    }

    pub fn run_hooks(&self, skills: &[SkillInfo]) -> Vec<Arc<dyn Hook>> {
        let hook = |extension| {
            let hooks = RunHooks { extension, skills: skills.into() };
            if self.are_inherited {
                Arc::new(SubagentHooks(hooks)) as _
            } else {
                Arc::new(hooks) as _
            }
        };
        self.members().into_iter().map(hook).collect()
    }

    pub fn session_hooks(&self) -> Vec<Arc<dyn agentd_runtime::SessionHook>> {
        self.members().into_iter().map(|member| member as _).collect()
    }

    pub fn has_hook(&self, hook: HookName) -> bool {
        self.is_in_use() && self.members().iter().any(|member| member.wants(hook))
    }

    pub fn tool_definitions(&self) -> Vec<ToolDefinition> {
        self.tools().iter().map(|tool| tool.definition()).collect()
    }

    /// Switches off those of their own tools that are not named.
    pub fn choose_tools(&self, names: &[String]) {
        let all = self.tools().into_iter().map(|registered| registered.tool.name.clone());
        self.state.lock().inactive = all.filter(|name| !names.contains(name)).collect();
    }

    pub fn inactive_tools(&self) -> HashSet<String> {
        self.state.lock().inactive.clone()
    }

    pub fn set_inactive_tools(&self, names: HashSet<String>) {
        self.state.lock().inactive = names;
    }

    pub fn ask_to_quit(&self) {
        self.state.lock().wants_quit = true;
    }

    pub fn take_request_to_quit(&self) -> bool {
        std::mem::take(&mut self.state.lock().wants_quit)
    }

    /// Of two with one name, the first counts.
    pub fn commands(&self) -> Vec<SlashCommand> {
        let mut seen = HashSet::new();
        let all = self
            .running()
            .into_iter()
            .flat_map(|member| member.registered().declared.commands.clone());
        all.filter(|command| seen.insert(command.name.clone())).collect()
    }

    pub fn owner_of(&self, command: &str) -> Option<Arc<Extension>> {
        let has = |member: &Arc<Extension>| {
            member.registered().declared.commands.iter().any(|own| own.name == command)
        };
        self.running().into_iter().find(has)
    }

    /// Adds what they bring to the configuration.
    pub fn extend(&self, config: Config, cwd: &Path) -> Config {
        let fetched: Vec<_> =
            self.state.lock().downloads.iter().map(|(_, download)| download.root()).collect();
        let mut config = config.with_packages(cwd, &fetched);
        for member in self.members() {
            let Registration { skills, prompts, .. } = &member.registered().declared;
            config.brought.skills.extend(skills.iter().map(|path| cwd.join(path)));
            config.brought.prompts.extend(prompts.iter().map(|path| cwd.join(path)));
        }
        config
    }

    pub fn describe(&self) -> Vec<ExtensionInfo> {
        self.members().iter().flat_map(|member| member.describe()).collect()
    }

    /// What is wrong with the whole of them, and not with any one.
    pub fn conflicts(&self, flags: &Object) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut seen = HashSet::new();
        for member in self.members() {
            let declared = &member.registered().declared;
            let tools = declared.tools.iter().map(|tool| format!("the tool {}", tool.name));
            let names =
                tools.chain(declared.commands.iter().map(|command| format!("/{}", command.name)));
            let repeated = names.filter(|name| !seen.insert(name.clone()));
            findings.extend(repeated.map(|name| {
                warning(format!("{name} is shadowed by an earlier extension's")).at(member.path())
            }));
            seen.extend(declared.flags.iter().map(|flag| format!("--{}", flag.name)));
        }
        let unknown = flags.keys().filter(|name| !seen.contains(&format!("--{name}")));
        findings.extend(unknown.map(|name| {
            warning(format!(
                "no extension has the flag {name:?}; `agentctl extensions` lists theirs"
            ))
        }));
        findings
    }

    /// Refuses if one that the user named for this session is not at work.
    pub fn ensure_required(&self) -> Result<(), Error> {
        let members = self.members();
        let is_required = |path: &PathBuf| {
            members
                .iter()
                .flat_map(|member| &member.programs)
                .any(|program| program.is_required && program.path == *path)
        };
        let failed = self
            .describe()
            .into_iter()
            .filter(|info| is_required(&info.path))
            .find_map(|info| Some((info.error?, info.path)));
        failed.map_or(Ok(()), |(error, path)| {
            Err(Error::new(ErrorKind::Config, format!("{} did not load: {error}", path.display())))
        })
    }

    /// The next [`Self::update`] starts them all again.
    pub fn mark_stale(&self) {
        let mut state = self.state.lock();
        state.is_stale = !state.members.is_empty();
        state.has_asked_for_modules = false;
    }

    pub fn is_stale(&self) -> bool {
        self.state.lock().is_stale
    }

    /// Once for a session, if Pi's extensions lack only their packages.
    pub fn should_ask_for_modules(&self) -> bool {
        let is_lacking =
            self.members().iter().any(|member| member.trouble() == Some(Trouble::NoPiModules));
        is_lacking && !std::mem::replace(&mut self.state.lock().has_asked_for_modules, true)
    }

    /// Makes those run that the configuration now names, and says whether anything changed.
    pub async fn update(&self, site: &LaunchSite) -> Result<bool, Error> {
        // One that has only just failed to start is not waited for a second time.
        let were_just_tried = self.changing.try_lock().is_err();
        let _only_one = self.changing.lock().await;
        self.download(site).await?;
        let looking = site.clone();
        let found = blocking(move || {
            let mut config = (looking.load_config)();
            let programs = config.extensions(&looking.cwd);
            if config.usable().is_err() {
                return Ok(None);
            }
            let mut secrets = agentd_secrets::Secrets::default();
            if !programs.is_empty() {
                secrets = config.catalog(looking.env.clone()).secrets(&[&looking.launcher.env]);
                secrets =
                    secrets.with_variables(looking.env.iter()).with_watch(looking.secret_files);
            }
            Ok(Some((programs, secrets, config.settings.extension_timeout_ms.0)))
        });
        // With broken configuration no run starts, and whoever tries is told why.
        let Some((programs, secrets, limit)) = found.await? else { return Ok(false) };
        let old = self.members();
        let is_stale = std::mem::take(&mut self.state.lock().is_stale);
        let groups = grouped(programs);
        let is_kept = |member: &Arc<Extension>| {
            !is_stale
                && (were_just_tried || member.error().is_none())
                && groups.contains(&member.programs)
                && member.flags == site.overrides.flags
        };
        let (kept, gone): (Vec<_>, Vec<_>) = old.iter().cloned().partition(is_kept);
        if gone.is_empty() && kept.len() == groups.len() {
            return Ok(false);
        }
        self.state.lock().is_starting = true;
        join_all(gone.iter().map(|member| member.end(true))).await;
        let start = async |group: Vec<Program>| {
            if let Some(member) = kept.iter().find(|member| member.programs == group) {
                return member.clone();
            }
            let before = old.iter().find(|member| member.is_same_program(&group));
            let was_guard =
                !is_stale && before.is_some_and(|member| member.wants(HookName::ToolCall));
            let is_restart = before.is_some_and(|member| member.has_begun());
            let member = site.start(group, secrets.clone(), limit, is_restart).await;
            if was_guard && member.error().is_some() {
                member.keep_blocking();
            }
            member
        };
        let members = join_all(groups.clone().into_iter().map(start)).await;
        let mut state = self.state.lock();
        state.members = members;
        state.is_starting = false;
        Ok(true)
    }

    /// Tells those that have not been told that the session has started.
    pub async fn begin(&self) {
        let _only_one = self.beginning.lock().await;
        for member in self.running() {
            member.begin().await;
        }
    }

    pub async fn end(&self) {
        let _only_one = self.changing.lock().await;
        join_all(self.members().iter().map(|member| member.end(false))).await;
        let left = State { inactive: self.inactive_tools(), ..State::default() };
        let ended = std::mem::replace(&mut *self.state.lock(), left);
        // Dropping a download deletes its folder.
        let _ = blocking(move || {
            drop(ended);
            Ok(())
        })
        .await;
    }

    /// Of two with one name, the first counts.
    pub(crate) fn tools(&self) -> Vec<Arc<RegisteredTool>> {
        let mut seen = HashSet::new();
        let all = self.members().into_iter().flat_map(|member| member.registered().tools.clone());
        all.filter(|registered| seen.insert(registered.tool.name.clone())).collect()
    }

    /// For a tool that takes the place of none of ours. A subagent is offered no such tool.
    pub(crate) fn offers_own_tool(&self, name: &str) -> bool {
        !self.are_inherited && !self.state.lock().inactive.contains(name)
    }

    async fn download(&self, site: &LaunchSite) -> Result<(), Error> {
        for given in &site.overrides.extensions {
            let is_there = self.state.lock().downloads.iter().any(|(source, _)| source == given);
            match Source::parse(given, &site.cwd) {
                Ok(Source::Path(_)) | Err(_) => {}
                Ok(_) if is_there => {}
                Ok(source) => {
                    let download = Download::new(&site.launcher.home, site.env.clone())?
                        .fetch(&source, None)
                        .await?;
                    self.state.lock().downloads.push((given.clone(), download));
                }
            }
        }
        Ok(())
    }

    fn members(&self) -> Vec<Arc<Extension>> {
        self.state.lock().members.clone()
    }

    fn running(&self) -> Vec<Arc<Extension>> {
        self.members().into_iter().filter(|member| member.error().is_none()).collect()
    }
}

impl Drop for Extensions {
    fn drop(&mut self) {
        if self.are_inherited {
            return;
        }
        for member in self.members() {
            member.stop("its session has ended".into());
        }
    }
}

/// By process. Pi's share one, as they may talk to each other.
fn grouped(programs: Vec<Program>) -> Vec<Vec<Program>> {
    let mut groups = Vec::<Vec<Program>>::new();
    for program in programs {
        match groups.iter_mut().find(|group| !group[0].is_native() && !program.is_native()) {
            Some(hosted) => hosted.push(program),
            None => groups.push(vec![program]),
        }
    }
    groups
}
