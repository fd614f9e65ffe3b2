//! A session's extensions: programs that are each a client of the daemon and a hook of the loop.
//!
//! Nothing that one of them does may cost more than its own answer.

mod hook;
mod pi;
mod process;
mod registration;
mod tools;

use std::{
    collections::{HashSet, VecDeque},
    path::PathBuf,
    sync::Arc,
};

use agentd_agent::Hook;
use agentd_protocol::*;
use futures_util::future::join_all;
use parking_lot::Mutex;

use self::hook::ForChild;
pub use self::{
    pi::{PACKAGE as PI_PACKAGE, PACKAGE_VERSION as PI_VERSION, install_modules},
    process::Extension,
    tools::Tools,
};
use crate::{
    assemble::Basis,
    blocking,
    config::{Config, Program, packages::Source},
    packages::Download,
    session::WeakHandle,
};

const MAX_FAULTS: usize = 20;

#[derive(Default)]
pub struct Roster {
    state: Mutex<State>,
    /// Held while extensions start or end. No dialog may hold it for long.
    changing: tokio::sync::Mutex<()>,
    /// Held through their `session_start` hooks.
    beginning: tokio::sync::Mutex<()>,
    /// It has a parent's extensions, which are not its own to end.
    is_childs: bool,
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
    has_asked_for_modules: bool,
}

/// The daemon's latest, for the doctor.
#[derive(Default)]
pub struct Faults(Mutex<VecDeque<Finding>>);

impl Roster {
    pub fn for_child(&self) -> Self {
        let state = State { members: self.members(), ..State::default() };
        Self {
            state: Mutex::new(state),
            changing: Default::default(),
            beginning: Default::default(),
            is_childs: true,
        }
    }

    pub fn is_in_use(&self) -> bool {
        !self.is_childs && !self.state.lock().members.is_empty()
    }

    pub fn hooks(&self) -> Vec<Arc<dyn Hook>> {
        let hook =
            |member| if self.is_childs { Arc::new(ForChild(member)) as _ } else { member as _ };
        self.members().into_iter().map(hook).collect()
    }

    pub fn has_hook(&self, hook: HookName) -> bool {
        self.is_in_use() && self.members().iter().any(|member| member.wants(hook))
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
        self.running().into_iter().find(has).filter(|_| !self.is_childs)
    }

    /// Adds what they bring to the configuration.
    pub fn extend(&self, config: Config, cwd: &std::path::Path) -> Config {
        let fetched: Vec<_> =
            self.state.lock().downloads.iter().map(|(_, download)| download.root()).collect();
        let mut config = config.with_packages(cwd, &fetched);
        for registered in self.members().iter().map(|member| member.registered()) {
            config
                .brought
                .skills
                .extend(registered.declared.skills.iter().map(|path| cwd.join(path)));
            config
                .brought
                .prompts
                .extend(registered.declared.prompts.iter().map(|path| cwd.join(path)));
        }
        config
    }

    pub fn describe(&self) -> Vec<ExtensionInfo> {
        self.members().iter().flat_map(|member| member.describe()).collect()
    }

    /// What is wrong with the whole of them, and not with any one.
    pub fn conflicts(&self, flags: &Object) -> Vec<Finding> {
        let (mut findings, mut seen) = (Vec::new(), HashSet::new());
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

    /// The next [`Self::settle`] starts them all again.
    pub fn mark_stale(&self) {
        let mut state = self.state.lock();
        (state.is_stale, state.has_asked_for_modules) = (!state.members.is_empty(), false);
    }

    pub fn is_stale(&self) -> bool {
        self.state.lock().is_stale
    }

    /// Once for a session, if Pi's extensions lack only their packages.
    pub fn should_ask_for_modules(&self) -> bool {
        let is_lacking = self
            .members()
            .iter()
            .any(|member| member.error().is_some_and(|error| error == pi::NO_MODULES));
        is_lacking && !std::mem::replace(&mut self.state.lock().has_asked_for_modules, true)
    }

    /// Makes those run that the configuration now names, and says whether anything changed. With no
    /// `session` they are only being inspected.
    pub async fn settle(&self, basis: &Basis, session: Option<WeakHandle>) -> Result<bool, Error> {
        // One that has only just failed to start is not waited for a second time.
        let were_just_tried = self.changing.try_lock().is_err();
        let _only_one = self.changing.lock().await;
        self.download(basis).await?;
        let looking = basis.clone();
        let found = blocking(move || {
            let mut config = looking.config();
            let programs = config.extensions(&looking.cwd);
            Ok(config
                .usable()
                .ok()
                .map(|config| (programs, config.settings.extension_timeout_ms.0)))
        });
        // No run starts then, and whoever tries is told why.
        let Some((programs, limit)) = found.await? else { return Ok(false) };
        let (old, is_stale) = (self.members(), std::mem::take(&mut self.state.lock().is_stale));
        let groups = grouped(programs);
        let is_kept = |member: &Arc<Extension>| {
            !is_stale
                && (were_just_tried || member.error().is_none())
                && groups.contains(&member.programs)
                && member.flags == basis.options.overrides.flags
        };
        let (kept, gone): (Vec<_>, Vec<_>) = old.iter().cloned().partition(is_kept);
        if gone.is_empty() && kept.len() == groups.len() {
            return Ok(false);
        }
        join_all(gone.iter().map(|member| member.end(true))).await;
        let start = async |group: Vec<Program>| {
            if let Some(member) = kept.iter().find(|member| member.programs == group) {
                return member.clone();
            }
            let before = old.iter().find(|member| member.is_same_program(&group));
            let was_guard =
                !is_stale && before.is_some_and(|member| member.wants(HookName::ToolCall));
            let member =
                Extension::start(basis, group, limit, session.clone(), before.map(Arc::as_ref))
                    .await;
            if was_guard && member.error().is_some() {
                member.keep_blocking();
            }
            member
        };
        let members = join_all(groups.clone().into_iter().map(start)).await;
        self.state.lock().members = members;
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
        let ended = std::mem::take(&mut *self.state.lock());
        let _ = tokio::task::spawn_blocking(move || drop(ended)).await;
    }

    async fn download(&self, basis: &Basis) -> Result<(), Error> {
        for given in &basis.options.overrides.extensions {
            let is_there = self.state.lock().downloads.iter().any(|(source, _)| source == given);
            match Source::parse(given, &basis.cwd) {
                Ok(Source::Path(_)) | Err(_) => {}
                Ok(_) if is_there => {}
                Ok(source) => {
                    let download = Download::new(&basis.daemon.location.home, basis.env())?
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

impl Drop for Roster {
    fn drop(&mut self) {
        self.members()
            .iter()
            .filter(|_| !self.is_childs)
            .for_each(|member| _ = member.stop("its session has ended"));
    }
}

impl Faults {
    pub fn latest(&self) -> Vec<Finding> {
        self.0.lock().iter().cloned().collect()
    }

    fn note(&self, fault: Finding) {
        let mut faults = self.0.lock();
        faults.retain(|earlier| *earlier != fault);
        faults.push_back(fault);
        if faults.len() > MAX_FAULTS {
            faults.pop_front();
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

fn warning(message: String) -> Finding {
    Finding::new(FindingStatus::Warning, "extension", message)
}
