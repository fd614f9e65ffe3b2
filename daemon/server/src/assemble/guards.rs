//! What holds a session's agent back: its mode, its sandbox, the gate, the ledger and the project's check.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::Hook;
use agentd_harness::{
    Masking,
    gate::{Gate, Judge, Places, project_of},
    ledger::{ChangedFiles, Recorder, Sightings},
    modes::{Changes, Definition, Switch},
    verify::{Checker, Detector},
};
use agentd_llm::{Catalog, Secrets};
use agentd_platform::{Confinement, resolve};
use agentd_protocol::{Error, ErrorKind, Finding, FindingStatus, Sandbox, socket::digest};
use agentd_tools::Workspace;
use agentd_workspace::Ledger;

use super::Basis;
use crate::config::{Config, expand_home};

pub struct Guards {
    pub mode: Switch,
    pub sandbox: Sandbox,
    pub gate: Arc<Gate>,
    pub ledger: Arc<Ledger>,
    pub recorder: Arc<Recorder>,
    /// The root's, in a subagent.
    pub changed: Arc<ChangedFiles>,
    /// For the model's tools. It has no provider's key, and its commands are confined.
    pub workspace: Arc<Workspace>,
    working: Option<Confinement>,
}

impl Guards {
    /// A check builds things, so it is not held to a mode that only reads.
    pub(super) fn for_checks(&self) -> Workspace {
        let working = self.working.clone();
        Workspace {
            confinement: Arc::new(move || working.clone()),
            ..Workspace::clone(&self.workspace)
        }
    }
}

impl Basis {
    pub fn guards(&self, config: &mut Config, secrets: &Secrets) -> Result<Guards, Error> {
        let settings = &config.usable()?.settings;
        let own = || Switch::new(self.record.mode.unwrap_or(settings.default_mode));
        let mode = self.lineage.as_ref().map_or_else(own, |lineage| lineage.mode.clone());
        let sandbox = self.record.sandbox.unwrap_or(settings.sandbox.default);
        let rules = settings
            .permissions
            .clone()
            .asking(&self.options.ask)
            .map_err(|problem| bad_rule(config, problem))?;
        let mut places = self.places();
        let reading = Confinement { writable: Vec::new(), temp: own_temp(&places), has_tcp: false };
        let working = match sandbox {
            Sandbox::Off => None,
            _ => Some(Confinement {
                writable: self.writable(config, &places),
                has_tcp: sandbox == Sandbox::Workspace,
                ..reading.clone()
            }),
        };
        if let Some(working) = &working {
            if let Some(obstacle) = working.obstacle() {
                let problem = format!(
                    "the sandbox `{sandbox}` cannot be enforced here: {obstacle}. --sandbox off goes without it"
                );
                return Err(Error::new(ErrorKind::Config, problem));
            }
            places.temp.clone_from(&working.temp);
            places.confined_to =
                Some([&working.writable[..], std::slice::from_ref(&working.temp)].concat());
        }
        let reading = Some(reading).filter(|reading| reading.obstacle().is_none());
        let ledger = self.ledger(&config.settings);
        let saving = ledger.is_kept().then(|| ledger.settings().clone());
        let judge = Arc::new(Judge { rules, places, can_confine: reading.is_some(), saving });
        let gate = Arc::new(Gate::new(judge.clone(), mode.clone()));
        let sightings = Arc::new(Sightings::new(ledger.clone(), judge.clone()));
        let changed =
            self.lineage.as_ref().map(|lineage| lineage.changed.clone()).unwrap_or_default();
        let recorder = Recorder::new(
            ledger.clone(),
            gate.clone(),
            sightings.clone(),
            changed.clone(),
            self.live.tasks.clone(),
        );

        let (current, usual) = (mode.clone(), working.clone());
        let confinement = move || {
            let only_reads = Definition::of(current.get()).changes == Changes::Never;
            reading.clone().filter(|_| only_reads).or(usual.clone())
        };
        let env = Arc::new(self.env_without_keys(secrets, &config.settings.pass_keys));
        let (current, judging) = (mode.clone(), judge.clone());
        let workspace = Workspace {
            may_show: Arc::new(move |path| judging.may_show(path, current.get())),
            sight: Arc::new(move |path| sightings.sight(path)),
            env,
            confinement: Arc::new(confinement),
            ..self.workspace(&config.settings)?
        };
        Ok(Guards {
            gate,
            ledger,
            recorder: Arc::new(recorder),
            changed,
            mode,
            sandbox,
            working,
            workspace: Arc::new(workspace),
        })
    }

    pub fn checker(
        &self,
        config: &mut Config,
        guards: &Guards,
        has_shell: bool,
        secrets: Secrets,
    ) -> Arc<Checker> {
        let Places { cwd, project, ours, .. } = &guards.gate.judge.places;
        let (file, folder) = config.verify_file();
        let shell = agentd_tools::shell(&Arc::new(guards.for_checks()));
        Arc::new(Checker {
            file,
            folder: folder.unwrap_or(cwd.clone()),
            detector: Detector::new(cwd.clone(), project.clone()),
            is_untrusted: config.findings.iter().any(|finding| {
                finding.kind == "trust"
                    && finding
                        .path
                        .as_ref()
                        .is_some_and(|folder| folder.join("verify.json").exists())
            }),
            ours: ours.clone(),
            has_shell,
            shell,
            gate: guards.gate.clone(),
            filters: vec![guards.recorder.clone() as Arc<dyn Hook>, Arc::new(Masking(secrets))],
        })
    }

    pub fn places(&self) -> Places {
        let env = self.env();
        let folder = |name: &str| {
            env.get(name).map(Path::new).filter(|path| path.is_absolute()).map(resolve)
        };
        let (cwd, home) = (resolve(&self.cwd), folder("HOME"));
        Places {
            project: project_of(&cwd, home.as_deref()).into(),
            temp: folder("TMPDIR").unwrap_or_else(|| resolve("/tmp".as_ref())),
            ours: self.daemon.homes().map(|home| resolve(home)).collect(),
            since: self.started,
            confined_to: None,
            cwd,
            home,
        }
    }

    fn writable(&self, config: &Config, places: &Places) -> Vec<PathBuf> {
        let listed = config
            .settings
            .sandbox
            .writable
            .iter()
            .map(|path| resolve(&expand_home(&self.daemon.location.home, path)));
        [places.project.clone()]
            .into_iter()
            .chain(shared_git_folder(&places.project))
            .chain(listed)
            .collect()
    }

    /// A variable counts as a key by its name, or by holding one.
    fn env_without_keys(&self, secrets: &Secrets, passed: &[String]) -> BTreeMap<String, String> {
        let mut env = BTreeMap::clone(&self.env());
        env.retain(|name, value| {
            passed.contains(name)
                || !(Catalog::key_variables().any(|key| key == name) || secrets.has(value))
        });
        env
    }
}

pub(super) fn bad_rule(config: &Config, problem: String) -> Error {
    let path = config.source_of("/permissions").map(Into::into);
    Error::new(
        ErrorKind::Config,
        Finding { path, ..Finding::new(FindingStatus::Error, "settings", problem) },
    )
}

/// The same for every session of a project, so that what tools cache there is found again.
fn own_temp(places: &Places) -> PathBuf {
    let user = rustix::process::geteuid().as_raw();
    places.temp.join(format!("agentd-{user}-{:016x}", digest(&places.project)))
}

/// A linked worktree or a submodule commits into another checkout's `.git`. The project can write
/// its own `.git` file, so that counts only if the folder which it names points back.
pub(super) fn shared_git_folder(project: &Path) -> Option<PathBuf> {
    let link = project.join(".git");
    let read = |path: &Path| Some(agentd_protocol::text::read_text(path, 4096).ok()?.0);
    let own = Some(resolve(&project.join(read(&link)?.strip_prefix("gitdir:")?.trim())))
        .filter(|own| !own.starts_with(project))?;
    if let Some(back) = read(&own.join("gitdir")) {
        return Some(own.parent()?.parent()?.into())
            .filter(|_| resolve(&own.join(back.trim())) == link);
    }
    let settings = read(&own.join("config"))?;
    let back = settings.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    (resolve(&own.join(back)) == project).then_some(own)
}
