//! Answers to "what would happen, and why". Nothing here changes a session or a file.
//!
//! All but the probe reads files, so it belongs on a blocking thread.

mod context;
mod doctor;
mod mentions;
mod probe;
mod usage;
mod values;

use agentd_llm::Catalog;
use agentd_protocol::{Commands, Credentials, Error, Finding, FindingStatus, Models, Skills};

pub use self::{context::context, doctor::examine, usage::usage, values::config};
use crate::{assemble::Basis, config::Config};

pub fn models(basis: Basis) -> Result<Models, Error> {
    let mut config = basis.config();
    let catalog = config.catalog(basis.env());
    config.usable()?;
    Ok(Models {
        models: catalog.list(),
        current: basis
            .selection(&mut config, &catalog)
            .ok()
            .map(|selection| selection.model().name()),
        health: basis.daemon.models.health(),
        catalog: Catalog::provenance(),
    })
}

pub fn credentials(basis: Basis) -> Result<Credentials, Error> {
    let mut config = Config::load(&basis.daemon, None, None);
    let credentials = config.catalog(basis.env()).list_keys();
    config.usable().map(|_| Credentials { credentials })
}

pub fn commands(basis: Basis) -> Result<Commands, Error> {
    Ok(Commands { commands: basis.commands(&mut basis.config()).list() })
}

pub fn skills(basis: Basis) -> Result<Skills, Error> {
    let mut config = basis.config();
    config.usable()?;
    let skills = config.skills().into_iter().map(|skill| skill.info).collect();
    let is_left_out = |finding: &Finding| {
        finding.status != FindingStatus::Ok
            && matches!(&*finding.kind, "skill" | "trust" | "profile")
    };
    Ok(Skills {
        skills,
        findings: config.take_findings().into_iter().filter(is_left_out).collect(),
    })
}

fn problems(config: &mut Config) -> Vec<Finding> {
    config
        .take_findings()
        .into_iter()
        .filter(|finding| finding.status >= FindingStatus::Warning)
        .collect()
}
