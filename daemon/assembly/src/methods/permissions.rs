//! The methods for the gate: what it would say, and what the user has answered "always" to.

use std::path::PathBuf;

use agentd_agent::Host;
use agentd_harness::gate::{FileSubject, Subject};
use agentd_platform::{blocking, resolve};
use agentd_protocol::{paths::expand_home, *};
use agentd_session::Log;

use crate::{agent::AgentParts, caller::Caller, scope::SessionScope};

pub async fn ruling(caller: &Caller, params: RulingParams) -> Result<Ruling, Error> {
    let RulingParams { scope, command, read, write } = params;
    let (parts, log) = caller.in_scope_with_log(scope, parts_and_log).await?;
    let file = |named: PathBuf, is_written| {
        let real = resolve(&parts.instructions.cwd.join(expand_home(&named)));
        Subject::Files(vec![FileSubject { named, real, is_written, judged_as: None }])
    };
    let (tool, subject) = match (command, read, write) {
        (Some(line), None, None) if line.len() <= agentd_tools::MAX_COMMAND_BYTES => {
            ("bash", Subject::Command { line, is_check: false })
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
    parts.guards.gate.ruling(tool, subject, log).await
}

pub async fn project_check(caller: &Caller, scope: Scope) -> Result<ProjectCheck, Error> {
    let (AgentParts { checker, guards, .. }, log) =
        caller.in_scope_with_log(scope, parts_and_log).await?;
    let detecting = checker.clone();
    let check = match blocking(move || Ok(detecting.as_one())).await? {
        Some(found) if checker.file.enabled != Some(false) => found,
        _ => return Ok(ProjectCheck { check: None }),
    };
    if check.detected {
        let subject = Subject::Command { line: check.command.clone(), is_check: true };
        let ruling = guards.gate.ruling("bash", subject, log).await?;
        if !checker.tools.has("bash") || ruling.verdict != Permission::Allow {
            return Ok(ProjectCheck { check: None });
        }
    }
    Ok(ProjectCheck { check: Some(check) })
}

pub async fn list(caller: &Caller, scope: Scope) -> Result<Approvals, Error> {
    let list = |log: &mut Log, scope: SessionScope| Ok(scope.grant_store().load(log)?.list());
    Ok(Approvals { approvals: caller.in_scope_with_log(scope, list).await? })
}

pub async fn revoke(
    caller: &Caller,
    RevokeParams { scope, ids }: RevokeParams,
) -> Result<Approvals, Error> {
    let revoke = move |log: &mut Log, scope: SessionScope| {
        let store = scope.grant_store();
        let mut approvals = store.load(log)?.list();
        if let Some(unknown) = ids.iter().find(|&id| !approvals.iter().any(|known| known.id == *id))
        {
            let problem = format!(
                "there is no approval {:?} here; `agentctl permissions list` shows them, and a session's with --session",
                text::clip(unknown, 100)
            );
            return Err(Error::new(ErrorKind::NotFound, problem));
        }
        // One answer may have allowed a command, and also let it out of the sandbox.
        let chosen: Vec<_> = approvals.iter().filter(|it| ids.contains(&it.id)).cloned().collect();
        let is_twin = |a: &Approval, b: &Approval| {
            a.holds_for == b.holds_for
                && a.subject == b.subject
                && a.tool == "bash"
                && b.tool == "outside"
        };
        approvals.retain(|it| chosen.iter().any(|named| named == it || is_twin(named, it)));
        let entries: Result<Vec<_>, _> =
            approvals.iter().filter_map(|it| store.revoke(it).transpose()).collect();
        Ok((approvals, entries?, scope.id().to_owned()))
    };
    let wanted = scope.session.clone();
    let (approvals, entries, id) = caller.in_scope_with_log(scope, revoke).await?;
    if !entries.is_empty() {
        caller.open(&wanted.unwrap_or(id)).await?.handle.append(entries).await?;
    }
    Ok(Approvals { approvals })
}

fn parts_and_log(log: &mut Log, scope: SessionScope) -> Result<(AgentParts, Log), Error> {
    Ok((AgentParts::new(&scope, &mut scope.config())?, log.clone()))
}
