//! `agentctl auth`. A key is never an argument, where the shell's history and `ps` would show it.

use std::io::{self, IsTerminal, Read};

use agentd_protocol::{
    CredentialInfo, ProviderParams, SetKeyParams,
    method::{AuthList, AuthRemove, AuthSet},
};
use anyhow::{Result, bail};

use super::{
    ask, change,
    cli::{AuthCommand, ScopeArguments},
    output,
    unseen::typed_unseen,
};
use crate::{
    Target, Usage,
    table::table,
    terminal::{self, advise},
};

const MAX_INPUT_BYTES: u64 = 64 * 1024;

pub async fn auth(target: &Target, command: AuthCommand) -> Result<()> {
    match command {
        AuthCommand::Set { provider, reference } => {
            let key = match reference {
                Some(reference) if reference.starts_with(['$', '!']) => reference,
                Some(_) => bail!(Usage("a key as an argument ends up in the shell's history; leave it out and type it, or pipe it in".into())),
                None if io::stdin().is_terminal() => typed_unseen(&mut terminal::lines()).await?,
                None => io::read_to_string(io::stdin().take(MAX_INPUT_BYTES))?,
            };
            change::<AuthSet>(target, SetKeyParams { provider, key }).await
        }
        AuthCommand::Remove { provider } => {
            change::<AuthRemove>(target, ProviderParams { provider }).await
        }
        AuthCommand::List { json } => {
            let scope = ScopeArguments { json, ..ScopeArguments::default() };
            output(&scope, &ask::<AuthList>(target, &scope, |scope| scope).await?, |found| {
                let row = |CredentialInfo { provider, source, problem }| {
                    vec![provider, source, Option::unwrap_or_default(problem)]
                };
                match &found.credentials[..] {
                    [] => advise("no provider has a key; `agentctl login` sets one up"),
                    all => table(&["PROVIDER", "KEY FROM", ""], all.iter().cloned().map(row)),
                }
            })
        }
    }
}
