//! What holds a session's agent back: its mode, its sandbox, the gate, the ledger and the project's check.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use agentd_agent::Hook;
use agentd_config::Config;
use agentd_harness::{
    Masking,
    gate::{Gate, Judge, Places, SecondLook},
    ledger::{ChangedFiles, Recorder, Sightings},
    loadout::Loadout,
    modes::{Changes, CurrentMode, Definition},
    verify::{Checker, Detector},
};
use agentd_llm::{Catalog, Secrets};
use agentd_platform::{Confinement, resolve};
use agentd_protocol::{
    Error, ErrorKind, Finding, FindingStatus, Sandbox, Topic, paths::expand_home, socket::digest,
};
use agentd_tools::Workspace;
use agentd_workspace::Ledger;

use crate::scope::{SessionScope, shared_git_folder};

pub struct Guards {
    pub mode: CurrentMode,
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
    pub fn new(
        scope: &SessionScope,
        config: &mut Config,
        secrets: &Secrets,
    ) -> Result<Self, Error> {
        let settings = &config.usable()?.settings;
        let mode = scope.mode(config);
        let sandbox = scope.view.choices.sandbox.unwrap_or(settings.sandbox.default);
        let rules = settings
            .permissions
            .clone()
            .asking(scope.view.choices.ask_rules())
            .map_err(|problem| bad_rule(config, problem))?;
        let mut places = scope.places();
        let reading = Confinement { writable: Vec::new(), temp: own_temp(&places), has_tcp: false };
        let working = match sandbox {
            Sandbox::Off => None,
            _ => Some(Confinement {
                writable: writable(scope, config, &places),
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
        let ledger = scope.ledger(&config.settings);
        let saving = ledger.is_kept().then(|| ledger.settings().clone());
        let judge = Arc::new(Judge { rules, places, can_confine: reading.is_some(), saving });
        let gate = Arc::new(Gate::new(judge.clone(), mode.clone()));
        let sightings = Arc::new(Sightings::new(ledger.clone(), judge.clone()));
        let changed =
            scope.lineage.as_ref().map(|lineage| lineage.changed.clone()).unwrap_or_default();
        let recorder = Recorder::new(
            ledger.clone(),
            gate.clone(),
            sightings.clone(),
            changed.clone(),
            scope.tasks.clone(),
        );

        let current = mode.clone();
        let usual = working.clone();
        let confinement = move || {
            let only_reads = Definition::of(current.get()).changes == Changes::Never;
            if only_reads && reading.is_some() { reading.clone() } else { usual.clone() }
        };
        let env = Arc::new(env_without_keys(scope, secrets, &config.settings.pass_keys));
        let current = mode.clone();
        let judging = judge.clone();
        let workspace = Workspace {
            may_show: Arc::new(move |path| judging.may_show(path, current.get())),
            sight: Arc::new(move |path| sightings.sight(path)),
            env,
            confinement: Arc::new(confinement),
            ..scope.workspace(&config.settings)?
        };
        Ok(Self {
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

    /// A check builds things, so it is not held to a mode that only reads.
    pub fn for_checks(&self) -> Workspace {
        let working = self.working.clone();
        Workspace {
            confinement: Arc::new(move || working.clone()),
            ..Workspace::clone(&self.workspace)
        }
    }

    pub(super) fn checker(
        &self,
        config: &mut Config,
        loadout: &Arc<Loadout>,
        secrets: Secrets,
    ) -> Arc<Checker> {
        let Places { cwd, project, ours, .. } = &self.gate.judge.places;
        let (file, folder) = config.verify_file();
        let shell = agentd_tools::shell(&Arc::new(self.for_checks()));
        let masking: Arc<dyn Hook> = Arc::new(Masking(secrets));
        Arc::new(Checker {
            file,
            folder: folder.unwrap_or(cwd.clone()),
            detector: Detector::new(cwd.clone(), project.clone()),
            is_untrusted: config
                .project
                .untrusted
                .iter()
                .any(|folder| folder.join("verify.json").exists()),
            ours: ours.clone(),
            tools: loadout.active.clone(),
            shell,
            gate: self.gate.clone(),
            filters: vec![self.recorder.clone(), masking.clone()],
            guarded_filters: vec![
                Arc::new(SecondLook(self.gate.clone())),
                self.recorder.clone(),
                loadout.clone(),
                masking,
                self.gate.clone(),
            ],
        })
    }
}

pub(super) fn bad_rule(config: &Config, problem: String) -> Error {
    let path = config.source_of("/permissions").map(Into::into);
    Error::new(
        ErrorKind::Config,
        Finding { path, ..Finding::new(FindingStatus::Error, Topic::Settings, problem) },
    )
}

/// The same for every session of a project, so that what tools cache there is found again.
fn own_temp(places: &Places) -> PathBuf {
    let user = rustix::process::geteuid().as_raw();
    places.temp.join(format!("agentd-{user}-{:016x}", digest(&places.project)))
}

fn writable(scope: &SessionScope, config: &Config, places: &Places) -> Vec<PathBuf> {
    let listed = config
        .settings
        .sandbox
        .writable
        .iter()
        .map(|path| resolve(&scope.services.homes.ours.join(expand_home(path))));
    [places.project.clone()]
        .into_iter()
        .chain(shared_git_folder(&places.project))
        .chain(listed)
        .collect()
}

/// A variable counts as a key by its name, or by holding one.
fn env_without_keys(
    scope: &SessionScope,
    secrets: &Secrets,
    passed: &[String],
) -> BTreeMap<String, String> {
    let mut env = BTreeMap::clone(&scope.env());
    env.retain(|name, value| {
        passed.contains(name)
            || !(Catalog::key_variables().any(|key| key == name) || secrets.has(value))
    });
    env
}
