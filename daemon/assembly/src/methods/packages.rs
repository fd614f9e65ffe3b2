//! Installing and removing packages, and what Pi's extensions need.

use agentd_config::packages::{self, Fetched};
use agentd_extensions::install_modules;
use agentd_platform::blocking;
use agentd_protocol::*;

use super::setup::mention_trust;
use crate::{caller::Caller, scope::SessionScope};

/// A package that the user can look at, and has yet to agree to.
pub struct FetchedPackage {
    fetched: Fetched,
    scope: SessionScope,
}

impl FetchedPackage {
    pub async fn fetch(caller: &Caller, params: FetchParams) -> Result<Self, Error> {
        let scope = caller.in_scope(params.package.scope.clone(), Ok).await?;
        let fetched =
            Fetched::new(caller.services.homes.clone(), scope.cwd().into(), scope.env(), params)
                .await?;
        Ok(Self { fetched, scope })
    }

    pub fn package(&self) -> Package {
        self.fetched.package.clone()
    }

    pub async fn install(self, runs_scripts: bool) -> Result<Changed, Error> {
        let changed = self.fetched.install(runs_scripts).await?;
        blocking(move || Ok(mention_trust(&self.scope, changed))).await
    }
}

pub async fn remove(caller: &Caller, params: PackageParams) -> Result<Changed, Error> {
    caller
        .in_scope(params.scope.clone(), move |scope| {
            packages::remove(&scope.services.homes, scope.cwd(), &params)
        })
        .await
}

pub async fn install_pi_modules(caller: &Caller, scope: Scope) -> Result<Changed, Error> {
    let env = caller.in_scope(scope, |scope| Ok(scope.env())).await?;
    install_modules(&caller.services.homes.ours, env).await
}
