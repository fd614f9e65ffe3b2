//! `config/check`: puts together all that a run would use, and reports on each piece.

use std::{os::unix::fs::PermissionsExt, process::Command};

use agentd_llm::Catalog;
use agentd_protocol::{
    CredentialInfo, Finding,
    FindingStatus::{self, Error, Skipped, Warning},
    Health, PROTOCOL_VERSION, VERSION,
};

use super::{mentions, probe::Subject};
use crate::{
    assemble::{Basis, Caps, Kit},
    config::Config,
};

/// Also returns what a probe would try, if a run could start.
pub fn examine(basis: &Basis) -> (Vec<Finding>, Option<Subject>) {
    let mut config = basis.config();
    config.findings.splice(..0, versions(basis, &config));
    config.commands();
    for CredentialInfo { provider, source, problem } in config.catalog(basis.env()).list_keys() {
        config.findings.push(match problem {
            Some(problem) => Finding::new(Skipped, "key", format!("{provider}: {problem}")),
            None => Finding::new(FindingStatus::Ok, "key", format!("{provider}: from {source}")),
        });
    }
    exposed_keys(basis, &mut config);
    config.extensions(&basis.cwd);
    basis.note_extensions(&mut config);
    config.findings.extend(basis.daemon.extension_faults.latest());
    if let Ok(kit) = basis.kit(&mut config) {
        let found = mentions::inactive_tools(basis, &mut config, &kit);
        config.findings.extend(found);
        config.findings.extend(guards(&kit));
    }

    let is_broken = config.usable().is_err();
    let subject = match basis.agent(&mut config, &Caps::default()) {
        Ok((agent, setup, _)) => {
            let model = agent.selection.model();
            let about =
                format!("{}, thinking {}, by {}", setup.model, setup.thinking, model.endpoint());
            config.findings.push(Finding::new(FindingStatus::Ok, "model", about));
            config.findings.push(Finding::new(
                FindingStatus::Ok,
                "tool",
                format!("active: [{}]", setup.tools.join(", ")),
            ));
            Some(Subject::new(agent, &basis.context))
        }
        Err(_) if is_broken => None,
        Err(error) => {
            config.findings.push(Finding::new(Error, "run", error.message));
            None
        }
    };
    config.findings.extend(basis.daemon.models.health().iter().map(health));
    (config.take_findings(), subject)
}

fn versions(basis: &Basis, config: &Config) -> Vec<Finding> {
    let ours = format!(
        "agentd {VERSION}, protocol {PROTOCOL_VERSION}, home {}",
        basis.daemon.location.home.display()
    );
    let catalog = format!("model catalog from {}", Catalog::provenance());
    let shell = config.settings.shell_path.as_deref().unwrap_or("bash");
    let programs = [
        ("git", "undo needs it to know what a repository tracks"),
        (shell, "commands need a shell; see shellPath"),
    ]
    .map(|(program, why)| {
        let mut command = Command::new(program);
        command.arg("--version").env_clear().envs(basis.env().iter()).current_dir("/");
        match command
            .output()
            .map(|output| String::from_utf8_lossy(&output.stdout).lines().next().map(String::from))
        {
            Ok(said) => Finding::new(FindingStatus::Ok, "version", said.unwrap_or(program.into())),
            Err(error) => {
                Finding::new(Warning, "version", format!("cannot run {program} ({error}); {why}"))
            }
        }
    });
    [ours, catalog]
        .map(|text| Finding::new(FindingStatus::Ok, "version", text))
        .into_iter()
        .chain(programs)
        .collect()
}

fn guards(Kit { guards, checker, .. }: &Kit) -> [Finding; 2] {
    let kernel = if guards.gate.judge.can_confine {
        "Landlock works here"
    } else {
        "this kernel cannot confine plan and teacher mode"
    };
    let check = match checker.command(&[]) {
        _ if checker.file.enabled == Some(false) => Finding::new(Skipped, "verify", "switched off"),
        Some((command, true)) => {
            Finding::new(FindingStatus::Ok, "verify", format!("`{command}`, from verify.json"))
        }
        Some((command, false)) => {
            Finding::new(FindingStatus::Ok, "verify", format!("`{command}`, as detected"))
        }
        None => Finding::new(
            Skipped,
            "verify",
            "no check was found; name a `command` in .agentd/verify.json",
        ),
    };
    [
        Finding::new(
            FindingStatus::Ok,
            "guard",
            format!("mode {}, sandbox {}; {kernel}", guards.mode.get(), guards.sandbox),
        ),
        check,
    ]
}

fn exposed_keys(basis: &Basis, config: &mut Config) {
    for path in basis.daemon.homes().map(|home| home.join("auth.json")) {
        if path.metadata().is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
            config.note(Warning, "auth", &path, "other users may read it; run chmod 600 on it");
        }
    }
}

fn health(health: &Health) -> Finding {
    Finding::new(
        if health.errors_in_a_row > 0 { Warning } else { FindingStatus::Ok },
        "health",
        health.to_string(),
    )
}
