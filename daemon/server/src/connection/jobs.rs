//! The methods for jobs.

use std::sync::Arc;

use agentd_jobs::{Checkpoint, activity};
use agentd_protocol::{method::*, peer::Router, *};

use super::{Connection, Reply};
use crate::{Env, blocking};

pub(super) fn routes(router: Router<Connection>) -> Router<Connection> {
    router
        .on_slow::<JobRun, _>(Connection::run_job)
        .on_slow::<JobResume, _>(|c, ResumeParams { job, recover, mut choices }| async move {
            let env = c.job_env(choices.options.env.take()).await;
            c.daemon.jobs.resume(&c.job(&job).await?.job_id, recover, choices, env).await
        })
        .on_slow::<JobPause, _>(|c, p| c.halt_job(p, false))
        .on_slow::<JobCancel, _>(|c, p| c.halt_job(p, true))
        .on_slow::<JobShow, _>(|c, p| async move { c.job(&p.job).await })
        .on_slow::<JobReport, _>(
            |c, p| async move { c.daemon.jobs.report(c.job(&p.job).await?).await },
        )
        .on_slow::<JobList, _>(|c, _| async move {
            let (all, warnings) = c.daemon.jobs.all().await?;
            Ok(Jobs { jobs: all.iter().map(Checkpoint::state).collect(), warnings })
        })
        .on_slow::<JobActivity, _>(|c, _| async move {
            let (all, _) = c.daemon.jobs.all().await?;
            blocking(|| Ok(activity(all))).await
        })
}

impl Connection {
    async fn run_job(self: Arc<Self>, mut params: JobParams) -> Reply<Submitted> {
        let search = self.search();
        params.file = search.absolute(&params.file)?;
        let cwd = search.folder(params.cwd.as_deref().unwrap_or(".".as_ref()))?;
        let env = self.job_env(params.choices.options.env.take()).await;
        self.daemon.jobs.run(params, cwd, env).await
    }

    async fn halt_job(
        self: Arc<Self>,
        JobSelector { job }: JobSelector,
        for_good: bool,
    ) -> Reply<Job> {
        self.daemon
            .jobs
            .halt(&self.job(&job).await?.job_id, for_good, self.daemon.env.clone())
            .await
    }

    async fn job(&self, name: &str) -> Reply<Job> {
        self.daemon.jobs.find(name, self.search().cwd).await
    }

    /// It waits until no command of a crashed daemon can work beside the job.
    async fn job_env(&self, given: Option<agentd_jobs::Env>) -> Env {
        self.daemon.orphans_ended.cancelled().await;
        given.or_else(|| self.defaults.lock().env.clone()).map_or(self.daemon.env.clone(), Arc::new)
    }
}
