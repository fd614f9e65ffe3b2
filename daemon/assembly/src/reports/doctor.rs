//! `config/check`: puts together all that a run would use, and reports on each piece.

use std::{os::unix::fs::PermissionsExt, process::Command};

use agentd_config::Config;
use agentd_llm::Catalog;
use agentd_platform::Access;
use agentd_protocol::{
    Check, CredentialInfo, Finding,
    FindingStatus::{self, Error, Skipped, Warning},
    Health, PROTOCOL_VERSION, Topic, VERSION,
};

use super::{mentions, probe::Subject};
use crate::{
    agent::{self, AgentParts, BuiltAgent},
    scope::SessionScope,
};

/// Also returns what a probe would try, if a run could start.
pub fn examine(scope: &SessionScope) -> (Vec<Finding>, Option<Subject>) {
    let mut config = scope.config();
    config.findings.splice(..0, versions(scope, &config));
    config.commands();
    for CredentialInfo { provider, source, problem } in config.catalog(scope.env()).list_keys() {
        config.findings.push(match problem {
            Some(problem) => Finding::new(Skipped, Topic::Key, format!("{provider}: {problem}")),
            None => {
                Finding::new(FindingStatus::Ok, Topic::Key, format!("{provider}: from {source}"))
            }
        });
    }
    exposed_keys(scope, &mut config);
    scope.note_extensions(&mut config);
    config.findings.extend(scope.services.launcher.faults.latest());
    if let Ok(parts) = AgentParts::new(scope, &mut config) {
        let found = mentions::inactive_tools(scope, &mut config, &parts);
        config.findings.extend(found);
        config.findings.extend(guards(&parts));
        config.findings.extend(sandbox_places(&parts));
    }

    let is_broken = config.usable().is_err();
    let subject = match agent::build(scope, &mut config) {
        Ok(BuiltAgent { agent, setup, .. }) => {
            let model = agent.selection.model();
            let about =
                format!("{}, thinking {}, by {}", setup.model, setup.thinking, model.endpoint());
            config.findings.push(Finding::new(FindingStatus::Ok, Topic::Model, about));
            config.findings.push(Finding::new(
                FindingStatus::Ok,
                Topic::Tool,
                format!("active: [{}]", setup.tools.join(", ")),
            ));
            Some(Subject::new(agent, &scope.view.context))
        }
        Err(_) if is_broken => None,
        Err(error) => {
            config.findings.push(Finding::new(Error, Topic::Run, error.message));
            None
        }
    };
    config.findings.append(&mut config.remarks);
    config.note_unused_of_other_agents();
    config.findings.extend(scope.services.models.health().iter().map(health));
    for problem in scope.services.poster.problems() {
        config.findings.push(Finding::new(Warning, Topic::Health, problem));
    }
    (config.take_findings(), subject)
}

fn versions(scope: &SessionScope, config: &Config) -> Vec<Finding> {
    let ours = format!(
        "agentd {VERSION}, protocol {PROTOCOL_VERSION}, home {}",
        scope.services.homes.ours.display()
    );
    let catalog = format!("model catalog from {}", Catalog::provenance());
    let shell = config.settings.shell_path.as_deref().unwrap_or("bash");
    let env = scope.unconfined(scope.env());
    let programs = [
        ("git", "undo needs it to know what a repository tracks"),
        (shell, "commands need a shell; see shellPath"),
    ]
    .map(|(program, why)| {
        let mut command = Command::new(program);
        command.arg("--version").env_clear().envs(env.iter()).current_dir("/");
        match command
            .output()
            .map(|output| String::from_utf8_lossy(&output.stdout).lines().next().map(String::from))
        {
            Ok(said) => {
                Finding::new(FindingStatus::Ok, Topic::Version, said.unwrap_or(program.into()))
            }
            Err(error) => Finding::new(
                Warning,
                Topic::Version,
                format!("cannot run {program} ({error}); {why}"),
            ),
        }
    });
    [ours, catalog]
        .map(|text| Finding::new(FindingStatus::Ok, Topic::Version, text))
        .into_iter()
        .chain(programs)
        .collect()
}

fn guards(AgentParts { guards, checker, .. }: &AgentParts) -> [Finding; 2] {
    let sandbox = guards.sandbox();
    let means = match (sandbox.describe(), &sandbox.obstacle) {
        (Some(layers), _) => format!("a sandbox here is made of {layers}"),
        (None, obstacle) => {
            format!("none can be enforced here: {}", obstacle.as_deref().unwrap_or_default())
        }
    };
    let check = match checker.as_one() {
        _ if checker.file.enabled == Some(false) => {
            Finding::new(Skipped, Topic::Verify, "switched off")
        }
        Some(Check { command, detected: false, .. }) => {
            Finding::new(FindingStatus::Ok, Topic::Verify, format!("`{command}`, from verify.json"))
        }
        Some(Check { command, detected: true, .. }) => {
            Finding::new(FindingStatus::Ok, Topic::Verify, format!("`{command}`, as detected"))
        }
        None => Finding::new(
            Skipped,
            Topic::Verify,
            "no check was found; name a `command` in .agentd/verify.json",
        ),
    };
    [
        Finding::new(
            FindingStatus::Ok,
            Topic::Guard,
            format!("mode {}, sandbox {}; {means}", guards.mode.get(), sandbox.level),
        ),
        check,
    ]
}

fn sandbox_places(parts: &AgentParts) -> Vec<Finding> {
    let Some(working) = &parts.guards.sandbox().working else { return Vec::new() };
    let policy = working.policy();
    let kinds = [(Access::Write, "commands can write in"), (Access::Hidden, "they cannot read")];
    let describe = |(access, lead)| {
        let places = policy.places.iter().filter(|(path, it)| **it == access && path.exists());
        let names: Vec<_> = places.map(|(path, _)| path.to_string_lossy()).collect();
        Finding::new(FindingStatus::Ok, Topic::Guard, format!("{lead} {}", names.join(", ")))
    };
    kinds.map(describe).into()
}

fn exposed_keys(scope: &SessionScope, config: &mut Config) {
    for path in scope.services.homes.all().map(|home| home.join("auth.json")) {
        if path.metadata().is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
            config.note(
                Warning,
                Topic::Auth,
                &path,
                "other users may read it; run chmod 600 on it",
            );
        }
    }
}

fn health(health: &Health) -> Finding {
    Finding::new(
        if health.errors_in_a_row > 0 { Warning } else { FindingStatus::Ok },
        Topic::Health,
        health.to_string(),
    )
}
