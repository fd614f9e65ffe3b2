//! The methods that say what would happen, and why. None changes a session or a file.

use agentd_platform::blocking;
use agentd_protocol::*;

use crate::{caller::Caller, reports, running_extensions};

pub async fn models(caller: &Caller, params: ModelsParams) -> Result<Models, Error> {
    caller.in_scope(params.scope, move |scope| reports::models(scope, params.usable)).await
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
    if let Some(name) = &params.time_zone
        && jiff::tz::TimeZone::get(name).is_err()
    {
        let problem = format!("this machine knows no time zone {:?}", text::clip(name, 100));
        return Err(Error::new(ErrorKind::InvalidParams, problem));
    }
    let zone = params.time_zone.clone().or_else(|| caller.env.as_ref()?.get("TZ").cloned());
    blocking(move || reports::usage(&folders, zone.as_deref(), params)).await
}
