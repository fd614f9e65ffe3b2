//! The methods that change configuration: keys, trust and skills.

use std::path::Path;

use agentd_config::Config;
use agentd_logins::ChatGpt;
use agentd_platform::blocking;
use agentd_protocol::{text::nearest, *};

use crate::{caller::Caller, scope::SessionScope};

const AFTER_LOGOUT: &str = ". It is used once you have run `agentctl logout openai`";
const NOT_FOR_GATEWAY: &str = ". It does not go to the gateway that a variable names, unless \
                               models.json gives the provider that `baseUrl`";

pub async fn set_key(
    caller: &Caller,
    SetKeyParams { provider, key }: SetKeyParams,
) -> Result<Changed, Error> {
    let services = caller.services.clone();
    let env = caller.env_or_daemons();
    blocking(move || {
        let catalog = services.home_config().catalog(env);
        let known: Vec<_> = catalog.providers().collect();
        if known.contains(&provider.as_str()) {
            let mut changed = services.homes.set_key(&provider, &key)?;
            if provider == ChatGpt::PROVIDER && catalog.login.is_some() {
                changed.message.push_str(AFTER_LOGOUT);
            } else if catalog.is_behind_gateway(&provider) {
                changed.message.push_str(NOT_FOR_GATEWAY);
            }
            return Ok(changed);
        }
        // It is not quoted, as it may be a key that was put in the wrong place.
        let known = nearest(&provider, known.clone()).map_or_else(|| known.join(", "), Into::into);
        let problem = format!("there is no such provider; add it to models.json, or use: {known}");
        Err(Error::new(ErrorKind::InvalidParams, problem))
    })
    .await
}

pub async fn remove_key(caller: &Caller, params: ProviderParams) -> Result<Changed, Error> {
    let homes = caller.services.homes.clone();
    blocking(move || homes.remove_key(&params.provider)).await
}

pub async fn trust(
    caller: &Caller,
    TrustParams { folder, trusted }: TrustParams,
) -> Result<Changed, Error> {
    let Caller { services, folders, .. } = caller.clone();
    blocking(move || {
        let cwd = services.homes.worktrees().in_origin(&folders.folder(&folder)?);
        // From a subfolder, it is the project around it that is meant.
        let project = Config::load(&services.homes, Some(&cwd), Some(true)).project;
        let folder = project.nearest().unwrap_or(&cwd);
        services.set_trust(folder, trusted)
    })
    .await
}

pub async fn add_skill(
    caller: &Caller,
    SkillParams { scope, skill, global }: SkillParams,
) -> Result<Changed, Error> {
    edit_project(caller, scope, move |config, cwd| config.add_skill(cwd, &skill, global)).await
}

pub async fn remove_skill(
    caller: &Caller,
    SkillParams { scope, skill, global }: SkillParams,
) -> Result<Changed, Error> {
    edit_project(caller, scope, move |config, cwd| config.remove_skill(cwd, &skill, global)).await
}

/// Editing a project's settings neither needs trust nor gives it. `edit` is also given the folder.
pub(super) async fn edit_project(
    caller: &Caller,
    scope: Scope,
    edit: impl FnOnce(&mut Config, &Path) -> Result<Changed, Error> + Send + 'static,
) -> Result<Changed, Error> {
    caller
        .in_scope(scope, |scope| {
            let mut config = Config::load(&scope.services.homes, Some(scope.cwd()), Some(true));
            Ok(mention_trust(&scope, edit(&mut config, scope.cwd())?))
        })
        .await
}

pub(super) fn mention_trust(scope: &SessionScope, mut changed: Changed) -> Changed {
    if !scope.config().folders().iter().any(|folder| changed.path.starts_with(folder)) {
        changed
            .message
            .push_str(". That takes effect once the project is trusted: run `agentctl trust`");
    }
    changed
}
