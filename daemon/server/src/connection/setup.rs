//! The methods that show or change configuration, and the report of what was spent.

use std::{path::PathBuf, sync::Arc};

use agentd_harness::gate::Subject;
use agentd_protocol::{text::nearest, *};
use agentd_session::Log;

use super::{Connection, Reply};
use crate::{
    assemble::Basis,
    blocking,
    config::{Config, check_overrides, expand_home},
    reports,
    session::Options,
};

impl Connection {
    /// Runs `work` on a blocking thread, for a session as it stands or for one that would start.
    pub(super) async fn in_scope<T: Send + 'static>(
        self: Arc<Self>,
        Scope { session, cwd, options }: Scope,
        work: impl FnOnce(Basis) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        options.overrides.as_deref().map_or(Ok(()), check_overrides)?;
        let tried_on = |basis: Basis| work(basis.with(options));
        if let Some(session) = session {
            let read = |log: &mut Log, basis| tried_on(Basis::with_grants(basis, log)?);
            return self.with_basis(Selector { session }, read).await;
        }
        let search = self.search();
        let cwd =
            search.folder(cwd.as_ref().or(search.cwd.as_ref()).map_or("/".as_ref(), |cwd| cwd))?;
        let options =
            Options { env: self.defaults.lock().env.clone().map(Arc::new), ..Options::default() };
        blocking(|| tried_on(Basis::new(search.daemon, &mut Log::create(None, cwd)?, options)?))
            .await
    }

    pub(super) async fn check(
        self: Arc<Self>,
        CheckParams { scope, probe }: CheckParams,
    ) -> Reply<Findings> {
        let (mut findings, subject) =
            self.with_extensions(scope, true, |basis| Ok(reports::examine(&basis))).await?;
        if let Some(subject) = subject.filter(|_| probe) {
            findings.extend(subject.probe().await);
        }
        Ok(Findings { findings })
    }

    pub(super) async fn ruling(
        self: Arc<Self>,
        RulingParams { scope, command, read, write }: RulingParams,
    ) -> Reply<Ruling> {
        let (gate, cwd, grants) = self
            .in_scope(scope, |basis| {
                Ok((basis.kit(&mut basis.config())?.guards.gate, basis.cwd, basis.grants))
            })
            .await?;
        let file = |named: PathBuf, is_written| Subject::File {
            real: agentd_platform::resolve(&expand_home(&cwd, &named)),
            named,
            is_written,
        };
        let (tool, subject) = match (command, read, write) {
            (Some(line), None, None) if line.len() <= agentd_tools::MAX_COMMAND_BYTES => {
                ("bash", Subject::Command(line))
            }
            (Some(_), None, None) => {
                return Err(Error::new(
                    ErrorKind::Limit,
                    "the command is too long for `bash` to take",
                ));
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
        Ok(gate.ruling(tool, subject, &grants).await)
    }

    pub(super) async fn project_check(self: Arc<Self>, scope: Scope) -> Reply<ProjectCheck> {
        let look = |basis: Basis| {
            let kit = basis.kit(&mut basis.config())?;
            Ok((kit.checker.command(&[]), kit.checker, kit.guards.gate, basis.grants))
        };
        let (found, checker, gate, grants) = self.in_scope(scope, look).await?;
        let Some((command, is_configured)) = found.filter(|_| checker.file.enabled != Some(false))
        else {
            return Ok(ProjectCheck { check: None });
        };
        let may_run = is_configured
            || checker.has_shell
                && gate.ruling("bash", Subject::Command(command.clone()), &grants).await.verdict
                    == Permission::Allow;
        let timeout_ms = checker.file.timeout_ms.map(Into::into);
        Ok(ProjectCheck {
            check: may_run.then_some(Check { command, detected: !is_configured, timeout_ms }),
        })
    }

    pub(super) async fn usage(self: Arc<Self>, params: ReportParams) -> Reply<Report> {
        let search = self.search();
        let zone = self.defaults.lock().env.as_ref().and_then(|env| env.get("TZ").cloned());
        blocking(move || reports::usage(&search, zone.as_deref(), params)).await
    }

    pub(super) async fn set_key(
        self: Arc<Self>,
        SetKeyParams { provider, key }: SetKeyParams,
    ) -> Reply<Changed> {
        let daemon = self.daemon.clone();
        blocking(move || {
            let catalog = Config::load(&daemon, None, None).catalog(daemon.env.clone());
            let known: Vec<_> = catalog.providers().collect();
            if known.contains(&provider.as_str()) {
                return daemon.set_key(&provider, &key);
            }
            // It is not quoted, as it may be a key that was put in the wrong place.
            let known =
                nearest(&provider, known.clone()).map_or_else(|| known.join(", "), Into::into);
            let problem =
                format!("there is no such provider; add it to models.json, or use: {known}");
            Err(Error::new(ErrorKind::InvalidParams, problem))
        })
        .await
    }

    pub(super) async fn remove_key(self: Arc<Self>, params: ProviderParams) -> Reply<Changed> {
        blocking(move || self.daemon.remove_key(&params.provider)).await
    }

    pub(super) async fn trust(
        self: Arc<Self>,
        TrustParams { folder, trusted }: TrustParams,
    ) -> Reply<Changed> {
        let search = self.search();
        blocking(move || {
            let cwd = search.folder(&folder)?;
            // From a subfolder, it is the project around it that is meant.
            let project = Config::load(&search.daemon, Some(&cwd), Some(true)).project;
            let folder = project.nearest().unwrap_or(&cwd);
            let changed = search.daemon.set_trust(folder, trusted)?;
            search.daemon.sessions.trust_changed(folder, trusted);
            Ok(changed)
        })
        .await
    }

    pub(super) async fn add_skill(
        self: Arc<Self>,
        SkillParams { scope, skill, global }: SkillParams,
    ) -> Reply<Changed> {
        self.in_scope(scope, move |basis| {
            edit_project(&basis, |config| config.add_skill(&basis.cwd, &skill, global))
        })
        .await
    }

    pub(super) async fn remove_skill(
        self: Arc<Self>,
        SkillParams { scope, skill, global }: SkillParams,
    ) -> Reply<Changed> {
        self.in_scope(scope, move |basis| {
            edit_project(&basis, |config| config.remove_skill(&basis.cwd, &skill, global))
        })
        .await
    }
}

/// Editing a project's settings neither needs trust nor gives it.
pub(super) fn edit_project(
    basis: &Basis,
    edit: impl FnOnce(&mut Config) -> Reply<Changed>,
) -> Reply<Changed> {
    edit(&mut Config::load(&basis.daemon, Some(&basis.cwd), Some(true)))
        .map(|changed| mention_trust(basis, changed))
}

pub(super) fn mention_trust(basis: &Basis, mut changed: Changed) -> Changed {
    if !basis.config().folders().iter().any(|folder| changed.path.starts_with(folder)) {
        changed
            .message
            .push_str(". That takes effect once the project is trusted: run `agentctl trust`");
    }
    changed
}
