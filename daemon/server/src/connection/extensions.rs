//! The methods about extensions and packages, and those that only an extension may call.

use std::sync::Arc;

use agentd_agent::{Host, Proposal, propose};
use agentd_protocol::{method::*, peer::Router, *};

use super::{Connection, Reply, setup::mention_trust};
use crate::{
    assemble::Basis,
    blocking,
    config::Config,
    extensions::{Extension, Roster, install_modules},
    packages::{self, Fetched},
    session::{Handle, Session},
};

pub(super) fn routes(router: Router<Connection>) -> Router<Connection> {
    router
        .on_slow::<SessionLeave, _>(|c, p| async move {
            c.propose(&p.session_id, Proposal::Leave(&p)).await.map(|()| Empty {})
        })
        .on_slow::<ExtensionsList, _>(Connection::extensions)
        .on_slow::<ExtensionsSetup, _>(|c, p| async move {
            install_modules(&c.in_scope(p, Ok).await?).await
        })
        .on_slow::<PackagesList, _>(|c, p| c.in_scope(p, packages))
        .on_slow::<PackagesFetch, _>(Connection::fetch)
        .on_slow::<PackagesInstall, _>(Connection::install)
        .on_slow::<PackagesRemove, _>(|c, p| {
            c.in_scope(p.scope.clone(), move |basis| packages::remove(&basis, &p))
        })
        .on::<ExtensionRegister, _>(|c, p| async move {
            c.caller()?.register(p, false).await.map(|()| Empty {})
        })
        .on::<ExtensionStatus, _>(|c, _| async move { c.own()?.extension_state().await })
        .on::<ExtensionStore, _>(Connection::store)
        .on::<ExtensionSend, _>(|c, p| async move { c.own()?.send_for(c.caller()?, p).await })
        .on::<ExtensionBadge, _>(|c, p| async move {
            c.own()?.call(|session| session.set_badge(p)).await
        })
        .on::<ExtensionTools, _>(|c, p| async move { c.own()?.choose_tools(p.tools).await })
        .on::<ExtensionOutput, _>(Connection::output)
        .on_slow::<ExtensionComplete, _>(Connection::complete)
        .on::<ExtensionReport, _>(|c, p| async move {
            c.caller().map(|caller| caller.fault(p.path.as_deref(), &p.message)).map(|()| Empty {})
        })
        .on::<ExtensionReload, _>(
            |c, _| async move { c.own()?.call(Session::reload_extensions).await },
        )
        .on::<ExtensionQuit, _>(|c, _| async move { c.own()?.call(Session::quit).await })
}

impl Connection {
    /// As `in_scope`, with the extensions running. A loaded session's are its own, and are started
    /// if it is idle. Any others run just for this, if it `may_inspect`.
    pub(super) async fn with_extensions<T: Send + 'static>(
        self: Arc<Self>,
        scope: Scope,
        may_inspect: bool,
        work: impl FnOnce(Basis) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        let is_plain = scope.options.overrides.is_none() && scope.options.trust.is_none();
        let mut basis = self.clone().in_scope(scope, Ok).await?;
        let own = self.daemon.sessions.loaded(&basis.id).filter(|_| is_plain);
        if let Some(session) = &own {
            // An extension that asks may be the very one that is being started.
            if self.extension.is_none() && session.call(|session| Ok(session.is_idle())).await? {
                let _ = session.settle_extensions().await;
            }
        } else if may_inspect && self.extension.is_none() {
            let roster = Arc::<Roster>::default();
            basis.live.extensions = roster.clone();
            self.daemon
                .shutdown
                .run_until_cancelled(roster.settle(&basis, None))
                .await
                .transpose()?;
        }
        blocking(|| work(basis)).await
    }

    /// Only a loaded session has extensions to ask.
    pub(super) async fn propose(&self, session_id: &str, proposal: Proposal<'_>) -> Reply<()> {
        let Some(session) = self.daemon.sessions.loaded(session_id) else { return Ok(()) };
        tokio::select! {
            biased;
            offered = async { propose(&session.extension_hooks().await?, proposal).await } => offered.map(drop),
            () = self.daemon.shutdown.cancelled() => Err(crate::shutting_down()),
        }
    }

    async fn extensions(self: Arc<Self>, scope: Scope) -> Reply<ExtensionList> {
        self.with_extensions(scope, true, |basis| {
            let mut config = basis.config();
            config.extensions(&basis.cwd);
            config.usable()?;
            config.findings.extend(basis.live.extensions.conflicts(&config.overrides.flags));
            Ok(ExtensionList {
                extensions: basis.live.extensions.describe(),
                findings: left_out(&mut config, "extension"),
            })
        })
        .await
    }

    async fn fetch(self: Arc<Self>, params: FetchParams) -> Reply<Package> {
        let basis = self.clone().in_scope(params.package.scope.clone(), Ok).await?;
        let fetched = self.unless_gone(Fetched::new(basis, params)).await?;
        let package = fetched.package.clone();
        *self.fetched.lock() = Some(fetched);
        Ok(package)
    }

    async fn install(self: Arc<Self>, InstallParams { scripts }: InstallParams) -> Reply<Changed> {
        let nothing = Error::new(
            ErrorKind::NotFound,
            "nothing is fetched; call `packages/fetch` on this connection first",
        );
        let fetched = self.fetched.lock().take().ok_or(nothing)?;
        let (changed, basis) = self.unless_gone(fetched.install(scripts)).await?;
        blocking(move || Ok(mention_trust(&basis, changed))).await
    }

    async fn store(
        self: Arc<Self>,
        StoreParams { custom_type, data }: StoreParams,
    ) -> Reply<Empty> {
        Extension::check_type(&custom_type)?;
        let data = data.map(|data| self.caller()?.storable(data)).transpose()?;
        self.own()?.call(|session| session.store(custom_type, data)).await
    }

    async fn output(self: Arc<Self>, CallOutput { call_id, mut text }: CallOutput) -> Reply<Empty> {
        self.caller()?.secrets.mask_piece(&mut text);
        let mut preview = String::new();
        text::extend_preview(&mut preview, &text);
        self.own()?.emit(Event::ToolOutput { call_id, text: preview });
        Ok(Empty {})
    }

    async fn complete(self: Arc<Self>, params: CompletionParams) -> Reply<AssistantMessage> {
        let (session, _pause) = (self.own()?, self.caller()?.pause());
        self.unless_gone(session.complete(params)).await
    }

    async fn unless_gone<T>(&self, work: impl Future<Output = Reply<T>>) -> Reply<T> {
        tokio::select! {
            biased;
            done = work => done,
            () = self.peer.input_ended() => Err(Error::new(ErrorKind::Aborted, "the caller has gone")),
        }
    }

    fn caller(&self) -> Reply<&Extension> {
        let refusal = || {
            Error::new(
                ErrorKind::InvalidRequest,
                "only an extension may call that; start this program with -e",
            )
        };
        self.extension.as_deref().ok_or_else(refusal)
    }

    fn own(&self) -> Reply<Handle> {
        self.caller()?.session()
    }
}

fn packages(basis: Basis) -> Reply<Packages> {
    let mut config = basis.config();
    let packages = config.packages();
    config.usable()?;
    Ok(Packages { packages, findings: left_out(&mut config, "package") })
}

fn left_out(config: &mut Config, kind: &str) -> Vec<Finding> {
    let mut findings = config.take_findings();
    findings.retain(|finding| {
        finding.status != FindingStatus::Ok && [kind, "package", "trust"].contains(&&*finding.kind)
    });
    findings
}
