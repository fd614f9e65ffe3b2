//! The methods that say what would happen, and why. None changes a session or a file.

use std::path::PathBuf;

use agentd_harness::gate::{Gate, Subject};
use agentd_platform::{blocking, resolve};
use agentd_protocol::{paths::expand_home, *};
use agentd_session::Log;

use crate::{agent::AgentParts, caller::Caller, reports, running_extensions, scope::SessionScope};

pub async fn models(caller: &Caller, scope: Scope) -> Result<Models, Error> {
    caller.in_scope(scope, reports::models).await
}

pub async fn credentials(caller: &Caller, scope: Scope) -> Result<Credentials, Error> {
    caller.in_scope(scope, reports::credentials).await
}

pub async fn config(caller: &Caller, scope: Scope) -> Result<EffectiveConfig, Error> {
    caller.in_scope(scope, reports::config).await
}

pub async fn skills(caller: &Caller, scope: Scope) -> Result<Skills, Error> {
    caller.in_scope(scope, reports::skills).await
}

pub async fn packages(caller: &Caller, scope: Scope) -> Result<Packages, Error> {
    caller.in_scope(scope, reports::packages).await
}

pub async fn context(caller: &Caller, scope: Scope) -> Result<Breakdown, Error> {
    running_extensions::in_scope(caller, scope, true, reports::context).await
}

pub async fn extensions(caller: &Caller, scope: Scope) -> Result<ExtensionList, Error> {
    running_extensions::in_scope(caller, scope, true, reports::extensions).await
}

pub async fn commands(caller: &Caller, scope: Scope) -> Result<Commands, Error> {
    running_extensions::in_scope(caller, scope, false, reports::commands).await
}

pub async fn check(
    caller: &Caller,
    CheckParams { scope, probe }: CheckParams,
) -> Result<Findings, Error> {
    let examine = |scope| Ok(reports::examine(&scope));
    let (mut findings, subject) =
        running_extensions::in_scope(caller, scope, true, examine).await?;
    if probe && let Some(subject) = subject {
        findings.extend(subject.probe().await);
    }
    Ok(Findings { findings })
}

pub async fn usage(caller: &Caller, params: ReportParams) -> Result<Report, Error> {
    let folders = caller.folders.clone();
    let zone = caller.env.as_ref().and_then(|env| env.get("TZ").cloned());
    blocking(move || reports::usage(&folders, zone.as_deref(), params)).await
}

pub async fn ruling(caller: &Caller, params: RulingParams) -> Result<Ruling, Error> {
    let RulingParams { scope, command, read, write } = params;
    let (parts, grants) = caller.in_scope_with_log(scope, parts_and_grants).await?;
    let file = |named: PathBuf, is_written| Subject::File {
        real: resolve(&parts.instructions.cwd.join(expand_home(&named))),
        named,
        is_written,
    };
    let (tool, subject) = match (command, read, write) {
        (Some(line), None, None) if line.len() <= agentd_tools::MAX_COMMAND_BYTES => {
            ("bash", Subject::Command(line))
        }
        (Some(_), None, None) => {
            return Err(Error::new(ErrorKind::Limit, "the command is too long for `bash` to take"));
        }
        (None, Some(path), None) => ("read", file(path, false)),
        (None, None, Some(path)) => ("write", file(path, true)),
        _ => {
            return Err(Error::new(
                ErrorKind::InvalidParams,
                "give one of `command`, `read` and `write`",
            ));
        }
    };
    Ok(parts.guards.gate.ruling(tool, subject, &grants).await)
}

pub async fn project_check(caller: &Caller, scope: Scope) -> Result<ProjectCheck, Error> {
    let (AgentParts { checker, guards, .. }, grants) =
        caller.in_scope_with_log(scope, parts_and_grants).await?;
    let detecting = checker.clone();
    let found = blocking(move || Ok(detecting.command(&[]))).await?;
    let (command, is_configured) = match found {
        Some(found) if checker.file.enabled != Some(false) => found,
        _ => return Ok(ProjectCheck { check: None }),
    };
    let is_allowed = async || {
        let ruling = guards.gate.ruling("bash", Subject::Command(command.clone()), &grants).await;
        checker.tools.has("bash") && ruling.verdict == Permission::Allow
    };
    if !is_configured && !is_allowed().await {
        return Ok(ProjectCheck { check: None });
    }
    let timeout_ms = checker.file.timeout_ms.map(Into::into);
    Ok(ProjectCheck { check: Some(Check { command, detected: !is_configured, timeout_ms }) })
}

/// The grants are what the user has allowed for the rest of the session.
fn parts_and_grants(
    log: &mut Log,
    scope: SessionScope,
) -> Result<(AgentParts, Vec<serde_json::Value>), Error> {
    Ok((AgentParts::new(&scope, &mut scope.config())?, log.custom_data(Gate::GRANT_TYPE)?))
}
