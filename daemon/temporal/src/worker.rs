//! `agentd-fleet worker`.

use std::{sync::Arc, time::Duration};

use agentd_cli::Exit;
use agentd_protocol::{SessionOptions, disk::create_private_folder, socket};
use anyhow::{Context, Result};
use temporalio_sdk::{
    Runtime, Worker, WorkerOptions,
    runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{Level, info};
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::{
    activities::Activities,
    cli::{Server, WorkerArguments},
    git::Git,
    misuse,
    site::Site,
    workflow::JobWorkflow,
};

/// A cancellation comes as the answer to a heartbeat.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
const WORKFLOW_SLOTS: usize = 16;

pub async fn serve(server: &Server, arguments: WorkerArguments) -> Result<Exit> {
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let levels = Targets::new().with_default(Level::WARN).with_target("agentd_fleet", Level::INFO);
    tracing_subscriber::registry().with(log.with_ansi(false)).with(levels).init();
    let sessions = arguments.sessions.get();
    let activities = prepare(arguments).await?;

    let client = server.connect().await?;
    let slots = FixedSizeSlotSupplier::new;
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(sessions))
        .workflow_task_slot_supplier(slots(WORKFLOW_SLOTS))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1));
    let options = WorkerOptions::new(&server.queue)
        .register_workflow::<JobWorkflow>()?
        .register_activities(activities)
        .tuner(tuner.build())
        .max_heartbeat_throttle_interval(LONGEST_SILENCE)
        .graceful_shutdown_period(Duration::ZERO);
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let mut worker = Worker::new(&runtime, client, options.build())?;

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut told =
        async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
    let shut_down = worker.shutdown_handle();
    let stop = async {
        told().await;
        info!("stopping, once the sessions under way have pushed what they have");
        shut_down();
        told().await;
    };
    info!(queue = server.queue, sessions, "waiting for work");
    tokio::select! {
        ran = worker.run() => Ok(ran.map(|()| Exit::Done).context("the worker has failed; check --namespace and its rights there")?),
        () = stop => Ok(Exit::Interrupted),
    }
}

/// A worker that cannot work must not take jobs from those that can.
async fn prepare(
    WorkerArguments { work_dir, without_model, .. }: WorkerArguments,
) -> Result<Activities> {
    // Not under ~/.cache, which sandboxes are often allowed to write to.
    let state = std::env::var_os("XDG_STATE_HOME").map(Into::into);
    let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let work_dir = work_dir.or(state.map(|state| state.join("agentd-fleet")));
    let work_dir = work_dir.ok_or_else(|| misuse("there is no home folder; give --work-dir"))?;
    let made = create_private_folder(&work_dir).and_then(|()| work_dir.canonicalize());
    let work_dir =
        made.with_context(|| format!("cannot use {}; see --work-dir", work_dir.display()))?;
    Git(work_dir.clone()).run(&["version"]).await?;

    let mut env = socket::environment();
    env.retain(|name, _| !name.starts_with("TEMPORAL_"));
    let env = Arc::new(env);
    if !without_model {
        let site = Site(env.clone());
        site.ensure_model(&work_dir, SessionOptions::default())
            .await
            .context("this worker could run no session")?;
    }
    Ok(Activities { work_dir, env })
}
