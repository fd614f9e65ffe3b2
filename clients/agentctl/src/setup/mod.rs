//! The commands that show or change configuration. The daemon does the work; this prints it.

mod auth;
pub mod cli;
mod login;
mod mcp;
mod memory;
mod packages;
pub mod show;
mod unseen;

use agentd_protocol::{method::*, *};
use anyhow::Result;
use serde::Serialize;

use self::cli::{
    ExtensionsCommand, PermissionsCommand, ScopeArguments, SetupCommand, SkillArguments,
    SkillsCommand,
};
use crate::{
    Exit, Target, session,
    terminal::{self, advise, print},
};

pub async fn setup(target: &Target, command: SetupCommand) -> Result<Exit> {
    match command {
        SetupCommand::Models { filter, all, scope } => {
            let params = |scope| ModelsParams { scope, usable: false };
            let mut found = ask::<ModelsList>(target, &scope, params).await?;
            let filter = filter.unwrap_or_default().to_lowercase();
            found.models.retain(|model| {
                format!("{}/{}", model.provider, model.id).to_lowercase().contains(&filter)
            });
            let matching = found.models.len();
            found.models.retain(|model| all || model.problem.is_none());
            output(&scope, &found, |found| show::models(found, matching - found.models.len()))
        }
        SetupCommand::Auth(command) => auth::auth(target, command).await,
        SetupCommand::Login { provider, json } => login::login(target, provider, json).await,
        SetupCommand::Logout { provider } => {
            change::<AuthLogout>(target, ProviderParams { provider }).await
        }
        SetupCommand::Mcp(command) => mcp::mcp(target, command).await,
        SetupCommand::Packages(command) => return packages::packages(target, command).await,
        SetupCommand::Extensions { command: Some(ExtensionsCommand::Setup), .. } => {
            change::<ExtensionsSetup>(target, Scope::default()).await
        }
        SetupCommand::Extensions { command: None, scope } => output(
            &scope,
            &ask::<ExtensionsList>(target, &scope, |scope| scope).await?,
            show::extensions,
        ),
        SetupCommand::Memory(command) => memory::memory(target, command).await,
        SetupCommand::Skills(SkillsCommand::List(scope)) => {
            output(&scope, &ask::<SkillsList>(target, &scope, |scope| scope).await?, show::skills)
        }
        SetupCommand::Skills(SkillsCommand::Add(skill)) => {
            change::<SkillsAdd>(target, skill.params()?).await
        }
        SetupCommand::Skills(SkillsCommand::Remove(skill)) => {
            change::<SkillsRemove>(target, skill.params()?).await
        }
        SetupCommand::Permissions(PermissionsCommand::Check { command, read, write, scope }) => {
            let params = |scope| RulingParams { scope, command, read, write };
            output(&scope, &ask::<PermissionsCheck>(target, &scope, params).await?, show::ruling)
        }
        SetupCommand::Permissions(PermissionsCommand::List(scope)) => output(
            &scope,
            &ask::<PermissionsList>(target, &scope, |scope| scope).await?,
            show::approvals,
        ),
        SetupCommand::Permissions(PermissionsCommand::Revoke { ids, scope }) => {
            let params = |scope| RevokeParams { scope, ids };
            output(&scope, &ask::<PermissionsRevoke>(target, &scope, params).await?, show::revoked)
        }
        SetupCommand::Trust { folder, deny, forget } => {
            change::<ProjectTrust>(
                target,
                TrustParams { folder, trusted: (!forget).then_some(!deny) },
            )
            .await
        }
        SetupCommand::Context { session, full, mut scope } => {
            scope.session = scope.session.or(session);
            let found = ask::<ContextShow>(target, &scope, |scope| scope).await?;
            output(&scope, &found, |found| show::context(found, full))
        }
        SetupCommand::Config { key, scope } => {
            let mut found = ask::<ConfigShow>(target, &scope, |scope| scope).await?;
            found.values.retain(|value| key.as_ref().is_none_or(|key| value.key.starts_with(key)));
            anyhow::ensure!(
                !found.values.is_empty(),
                crate::Usage("no key starts so; `agentctl config` shows all".into())
            );
            output(&scope, &found, show::config)
        }
        SetupCommand::Doctor { probe, scope } => {
            let mut found =
                ask::<ConfigCheck>(target, &scope, |scope| CheckParams { scope, probe }).await?;
            found.findings.insert(
                0,
                Finding::new(FindingStatus::Ok, "version", format!("agentctl {VERSION}")),
            );
            output(&scope, &found, show::doctor)?;
            let is_broken =
                found.findings.iter().any(|finding| finding.status == FindingStatus::Error);
            return Ok(if is_broken { Exit::Failed } else { Exit::Done });
        }
    }
    .map(|()| Exit::Done)
}

async fn ask<M: Method>(
    target: &Target,
    arguments: &ScopeArguments,
    params: impl FnOnce(Scope) -> M::Params,
) -> Result<M::Result> {
    target
        .with(async |client| {
            Ok(client.call::<M>(&params(scope_of(client, arguments).await?)).await?)
        })
        .await
}

async fn scope_of(client: &agentd_client::Client, arguments: &ScopeArguments) -> Result<Scope> {
    let session = match arguments.session.clone().or(arguments.latest.then(|| ".".into())) {
        Some(wanted) => Some(session::named(client, wanted).await?),
        None => None,
    };
    Ok(Scope { session, cwd: Some(session::here()?), options: arguments.choices.options() })
}

async fn change<M: Method<Result = Changed>>(target: &Target, params: M::Params) -> Result<()> {
    let Changed { path, message } =
        target.with(async |client| Ok(client.call::<M>(&params).await?)).await?;
    advise(&format!("{}: {message}", path.display()))
}

fn output<T: Serialize>(
    scope: &ScopeArguments,
    result: &T,
    for_people: impl FnOnce(&T) -> Result<()>,
) -> Result<()> {
    if scope.json { print(&terminal::json(result)) } else { for_people(result) }
}

impl SkillArguments {
    fn params(self) -> Result<SkillParams> {
        let scope = Scope { cwd: Some(session::here()?), ..Scope::default() };
        Ok(SkillParams { scope, skill: self.skill, global: self.global })
    }
}
