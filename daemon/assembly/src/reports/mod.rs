//! Answers to "what would happen, and why". Nothing here changes a session or a file.
//!
//! All but the probe reads files, so it belongs on a blocking thread.

mod context;
mod doctor;
mod mentions;
mod probe;
mod usage;
mod values;

use agentd_config::Config;
use agentd_llm::Catalog;
use agentd_protocol::{
    Commands, Credentials, Error, ExtensionList, Finding, FindingStatus, Models, Packages, Skills,
    Topic,
};

use crate::{agent::models, scope::SessionScope};

pub use self::{context::context, doctor::examine, usage::usage, values::config};

pub fn models(scope: SessionScope, only_usable: bool) -> Result<Models, Error> {
    let mut config = scope.config();
    let catalog = config.catalog(scope.env());
    config.usable()?;
    Ok(Models {
        models: if only_usable { catalog.list_usable() } else { catalog.list() },
        current: models::selection(&scope, &mut config, &catalog)
            .ok()
            .map(|selection| selection.model().name()),
        health: scope.services.models.health(),
        catalog: Catalog::provenance(),
    })
}

pub fn credentials(scope: SessionScope) -> Result<Credentials, Error> {
    let mut config = scope.services.home_config();
    let credentials = config.catalog(scope.env()).list_keys();
    config.usable().map(|_| Credentials { credentials })
}

pub fn commands(scope: SessionScope) -> Result<Commands, Error> {
    Ok(Commands { commands: scope.commands(&mut scope.config()).list() })
}

pub fn skills(scope: SessionScope) -> Result<Skills, Error> {
    let mut config = scope.config();
    config.usable()?;
    let skills = config.skills().into_iter().map(|skill| skill.info).collect();
    Ok(Skills {
        skills,
        findings: config.take_left_out(&[Topic::Skill, Topic::Trust, Topic::Profile]),
    })
}

pub fn extensions(scope: SessionScope) -> Result<ExtensionList, Error> {
    let mut config = scope.config();
    config.extensions(scope.cwd());
    config.usable()?;
    let extensions = &scope.programs.extensions;
    config.findings.extend(extensions.conflicts(&config.overrides.flags));
    let findings = config.take_left_out(&[Topic::Extension, Topic::Package, Topic::Trust]);
    Ok(ExtensionList { extensions: extensions.describe(), findings })
}

pub fn packages(scope: SessionScope) -> Result<Packages, Error> {
    let mut config = scope.config();
    let packages = config.packages();
    config.usable()?;
    Ok(Packages { packages, findings: config.take_left_out(&[Topic::Package, Topic::Trust]) })
}

fn problems(config: &mut Config) -> Vec<Finding> {
    config
        .take_findings()
        .into_iter()
        .filter(|finding| finding.status >= FindingStatus::Warning)
        .collect()
}
