//! The methods for a project's memory.

use agentd_protocol::*;

use crate::caller::Caller;

const PAGE: u32 = 500;

pub async fn search(
    caller: &Caller,
    FactsParams { cwd, query, all, offset }: FactsParams,
) -> Result<Facts, Error> {
    let project = Scope { cwd, ..Scope::default() };
    caller
        .in_scope(project, move |scope| scope.memory().search(query.as_deref(), all, offset, PAGE))
        .await
}

pub async fn forget(
    caller: &Caller,
    ForgetParams { cwd, id }: ForgetParams,
) -> Result<Fact, Error> {
    caller.in_scope(Scope { cwd, ..Scope::default() }, move |scope| scope.memory().forget(id)).await
}
