//! The hook that traces a run, if the environment asks for one.

use agentd_agent::Selection;
use agentd_config::Config;
use agentd_outbound::traces::{Settings, Subject, Tracing};
use agentd_protocol::{Finding, FindingStatus, Topic};
use agentd_secrets::Secrets;

use crate::scope::SessionScope;

/// Variables that cannot be followed give a warning, and the run goes on without traces.
pub fn hook(
    scope: &SessionScope,
    config: &mut Config,
    selection: &Selection,
    secrets: &Secrets,
) -> Option<Tracing> {
    let proxy = config.settings.preferences().proxy;
    let settings = match Settings::of(&scope.given_env(), &scope.services.env, proxy) {
        Ok(settings) => settings?,
        Err(problem) => {
            let warning = format!("no traces are exported: {problem}");
            config.findings.push(Finding::new(FindingStatus::Warning, Topic::Run, warning));
            return None;
        }
    };
    config.findings.push(Finding::new(FindingStatus::Ok, Topic::Run, settings.describe()));
    let subject = Subject {
        session_id: scope.id().into(),
        agent_name: scope.lineage.as_ref().map(|lineage| lineage.agent.name.clone()),
        selection: selection.clone(),
        secrets: secrets.clone(),
    };
    Some(Tracing::new(scope.services.tracer.clone(), settings, subject))
}
