//! What holds a session's agent back: its mode, its sandbox, the gate, the ledger and the project's check.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use agentd_agent::Hook;
use agentd_config::Config;
use agentd_harness::{
    Masking,
    gate::{Gate, GateWarden, Judge, SecondLook, SecondTry},
    ledger::{ChangedFiles, Recorder, Sightings, is_own_work},
    loadout::Loadout,
    modes::CurrentMode,
    sandbox::Sandbox,
    verify::{Checker, FixedCheck},
};
use agentd_llm::Catalog;
use agentd_protocol::{Error, ErrorKind, Finding, FindingStatus, Topic};
use agentd_secrets::{Secrets, holds_exporter_headers};
use agentd_session::Log;
use agentd_tools::{FixedWarden, Workspace};
use agentd_workspace::Ledger;

use super::sandbox::{sandbox, widening_rules};
use crate::scope::SessionScope;

pub struct Guards {
    pub mode: CurrentMode,
    pub masking: Masking,
    pub gate: Arc<Gate>,
    pub ledger: Arc<Ledger>,
    pub recorder: Arc<Recorder>,
    pub changed: Arc<ChangedFiles>,
    /// For the model's tools. It has no provider's key, and its commands are confined.
    pub workspace: Arc<Workspace>,
}

impl Guards {
    /// `readable` is what commands may read beyond the usual.
    pub fn new(
        scope: &SessionScope,
        config: &mut Config,
        masking: Masking,
        readable: Vec<PathBuf>,
    ) -> Result<Self, Error> {
        let settings = &config.usable()?.settings;
        let mode = scope.mode(config);
        let rules = settings
            .permissions
            .clone()
            .asking(scope.view.choices.ask_rules())
            .map_err(|problem| bad_rule(config, problem))?;
        let places = scope.places();
        let leaving_rules = widening_rules(scope, config);
        let sandbox = sandbox(scope, config, &places, &leaving_rules, readable)?;
        let ledger = scope.ledger(&config.settings);
        let since = places.since;
        let judge = Arc::new(Judge {
            leaving_rules,
            distrusts_check: sandbox.is_missing() && !config.is_trusted(&places.cwd),
            ledger: ledger.clone(),
            rules,
            places,
            sandbox,
        });
        let own = ledger.clone();
        let creations = scope.protection.sandboxes.creations.clone();
        let is_own_work = Arc::new(move |log: &Log, paths: &[PathBuf]| {
            is_own_work(log, &own, &creations, since, paths)
        });
        let secrets = masking.secrets.clone();
        let gate = Arc::new(Gate::new(
            judge.clone(),
            mode.clone(),
            scope.grant_store(),
            is_own_work,
            secrets,
        ));
        let sightings = Arc::new(Sightings::new(ledger.clone(), judge.clone()));
        let above = scope.lineage.as_ref().and_then(|lineage| lineage.changed.clone());
        let changed = Arc::new(ChangedFiles::below(above));
        let recorder = Recorder::new(
            ledger.clone(),
            gate.clone(),
            sightings.clone(),
            changed.clone(),
            scope.tasks.clone(),
        );

        let env = Arc::new(env_without_keys(scope, &masking.secrets, &config.settings.pass_keys));
        let current = mode.clone();
        let judging = judge.clone();
        let workspace = Workspace {
            may_show: Arc::new(move |path| judging.may_show(path, current.get())),
            sight: Arc::new(move |path| sightings.sight(path)),
            secrets: masking.secrets.clone(),
            env,
            warden: Arc::new(GateWarden { gate: gate.clone(), is_for_checks: false }),
            ..scope.workspace(&config.settings)?
        };
        Ok(Self {
            gate,
            ledger,
            recorder: Arc::new(recorder),
            changed,
            mode,
            masking,
            workspace: Arc::new(workspace),
        })
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.gate.judge.sandbox
    }

    pub fn for_checks(&self) -> Workspace {
        let warden = Arc::new(GateWarden { gate: self.gate.clone(), is_for_checks: true });
        Workspace { warden, ..Workspace::clone(&self.workspace) }
    }

    pub(super) fn checker(&self, config: &mut Config, loadout: &Arc<Loadout>) -> Arc<Checker> {
        let places = self.gate.judge.places.clone();
        let FixedCheck { file, folder, is_untrusted } =
            config.fixed_check.take().unwrap_or_else(|| {
                let (file, folder) = config.verify_file();
                let mut untrusted = config.project.untrusted.iter();
                let is_untrusted = untrusted.any(|folder| folder.join("verify.json").exists());
                FixedCheck { file, folder: folder.unwrap_or(places.cwd.clone()), is_untrusted }
            });
        let masking: Arc<dyn Hook> = Arc::new(self.masking.clone());
        let second_try: Arc<dyn Hook> = Arc::new(SecondTry(self.gate.clone()));
        Arc::new(Checker {
            file,
            folder,
            is_untrusted,
            places,
            ledger: self.ledger.clone(),
            changed: self.changed.clone(),
            workspace: Arc::new(self.for_checks()),
            copying: Arc::new(Workspace {
                warden: Arc::new(FixedWarden(self.sandbox().copying.clone())),
                ..Workspace::clone(&self.workspace)
            }),
            masking: masking.clone(),
            tools: loadout.active.clone(),
            gate: self.gate.clone(),
            filters: vec![self.recorder.clone(), masking.clone(), second_try.clone()],
            guarded_filters: vec![
                Arc::new(SecondLook(self.gate.clone())),
                self.recorder.clone(),
                loadout.clone(),
                masking,
                second_try,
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

/// A variable counts as a key by its name, or by holding one.
fn env_without_keys(
    scope: &SessionScope,
    secrets: &Secrets,
    passed: &[String],
) -> BTreeMap<String, String> {
    let mut env = BTreeMap::clone(&scope.env());
    env.retain(|name, value| {
        let is_key = Catalog::key_variables().any(|key| key == name)
            || holds_exporter_headers(name)
            || secrets.is_key(value);
        passed.contains(name) || !is_key
    });
    env
}
