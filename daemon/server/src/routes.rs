//! Each method of the protocol, routed to whoever does its work. One that is left out does not compile.
//!
//! A `quick` method is served in turn, and must not wait for a frontend, an extension or a server. A
//! `slow` one goes on beside the messages after it.

use std::sync::Arc;

use agentd_assembly::{
    Session,
    methods::{packages::FetchedPackage, *},
};
use agentd_jobs::{Checkpoint, activity};
use agentd_platform::blocking;
use agentd_protocol::{method::*, *};
use agentd_runtime::OnBehalfOf;

use crate::connection::{Connection, web_host};

/// In a handler, `c` is the connection and `p` has the params.
macro_rules! routes {
    ($($pace:ident $method:ident => |$connection:pat_param, $params:pat_param| $body:expr;)+) => {$(
        impl Serves<$method> for Connection {
            const IS_SLOW: bool = routes!(@is_slow $pace);

            async fn serve(self: Arc<Self>, $params: <$method as Method>::Params) -> Reply<$method> {
                let $connection = self;
                $body
            }
        }
    )+};
    (@is_slow quick) => { false };
    (@is_slow slow) => { true };
}

type Reply<M> = Result<<M as Method>::Result, Error>;

routes! {
    quick Initialize => |c, p| initialize(&c, p);
    quick Discover => |_, _| discover();
    quick DaemonStatus => |c, _| daemon_state(&c, false).await;
    quick DaemonWatch => |c, _| daemon_state(&c, true).await;
    quick DaemonShutdown => |c, _| Ok(shut_down(&c));
    slow DaemonRestart => |c, p| restart(&c, p).await;
    quick WebStart => |c, p| start_web(&c, p).await;
    quick WebStop => |c, _| stop_web(&c).await;
    quick WebPair => |c, _| c.daemon.web.pair().await;
    quick WebDevices => |c, _| c.daemon.web.devices().await;
    slow WebRevoke => |c, p| revoke_devices(&c, p).await;
    slow NotifyTest => |c, _| agentd_assembly::notifying::test(c.daemon.services.clone()).await;

    quick SessionCreate => |c, p| creating::create(&c.caller(), p).await;
    quick SessionOpen => |c, p| creating::open(&c.caller(), p).await;
    quick SessionConfigure => |c, p| configure::configure(&c.session(&p.session_id).await?, p.options).await;
    slow SessionList => |c, p| listing::list(&c.caller(), p).await;
    quick SessionAttach => |c, p| attach(&c, p).await;
    quick SessionDetach => |c, p| Ok(detach(&c, &p.session_id));
    quick SessionEntries => |c, p| c.session(&p.session_id).await?.handle.history(p.before, p.limit).await;
    quick SessionPrompt => |c, p| for_frontends::prompt(&c.session(&p.session_id).await?, &c.caller(), &c.peer, p).await;
    slow PromptWait => |c, p| wait_for_prompt(&c, p).await;
    quick SessionAbort => |c, p| c.session(&p.session_id).await?.handle.abort(p.only).await.map(prompts);
    quick SessionNotify => |c, p| c.session(&p.session_id).await?.handle.notify(p.level, p.message).map(empty);
    slow SessionShell => |c, p| shell::run(&c.session(&p.session_id).await?, p).await;
    slow SessionCompact => |c, p| compaction::compact(c.session(&p.session_id).await?, p).await;

    slow SessionTree => |c, p| stored::tree(&c.caller(), p).await;
    quick SessionLabel => |c, p| naming::label(&c.session(&p.session_id).await?, p.entry, p.label).await.map(|_| Empty {});
    slow SessionGoto => |c, p| moves::goto(c.session(&p.session_id).await?, p).await;
    slow SessionUndo => |c, p| moves::undo(c.session(&p.session_id).await?, p).await;
    slow SessionRedo => |c, p| moves::redo(c.session(&p.session_id).await?, p).await;
    slow SessionPreview => |c, p| moves::preview(&c.caller(), p).await;
    slow SessionAttempts => |c, p| attempts::show(&c.caller(), p).await;
    slow SessionRevert => |c, p| restores::revert(c.session(&p.session_id).await?, p).await;
    slow SessionRecover => |c, p| restores::recover(c.session(&p.session_id).await?, p).await;
    slow SessionWithdraw => |c, p| restores::withdraw(&c.caller(), p).await;
    slow SessionChanges => |c, p| changes::changes(&c.caller(), p).await;
    slow SessionDiff => |c, p| changes::diff(&c.caller(), p).await;
    slow SessionReplaced => |c, p| changes::replaced(&c.caller(), p).await;
    slow SessionExtract => |c, p| changes::extract(&c.caller(), p).await;
    slow SessionBisect => |c, p| bisect::bisect(c.session(&p.session_id).await?, p).await;
    slow SessionLand => |c, p| landing::land(c.session(&p.session_id).await?, p).await;
    slow SessionUnland => |c, p| landing::unland(c.session(&p.session_id).await?, p).await;
    slow SessionFork => |c, p| creating::fork(&c.caller(), p).await;
    slow SessionClone => |c, p| creating::clone(&c.caller(), p).await;
    slow SessionLeave => |c, p| for_frontends::leave(&c.caller(), p).await.map(empty);

    slow SessionLog => |c, p| stored::page(&c.caller(), p).await;
    slow SessionContext => |c, p| stored::context(&c.caller(), p).await;
    slow SessionStats => |c, p| stored::stats(&c.caller(), p).await;
    slow SessionExport => |c, p| stored::export(&c.caller(), p).await;
    quick SessionRename => |c, p| naming::rename(&c.session(&p.session_id).await?, p.name).await.map(|_| Empty {});
    quick SessionDelete => |c, p| stored::delete(&c.caller(), p).await;
    quick SessionRestore => |c, p| stored::restore(&c.caller(), p).await;

    quick QueueList => |c, p| c.session(&p.session_id).await?.handle.queue().await.map(prompts);
    quick QueueClear => |c, p| c.session(&p.session_id).await?.handle.clear_queue().await.map(prompts);

    slow ReviewShow => |c, p| review::show(&c.caller(), p).await;
    quick ReviewComment => |c, p| review::comment(&c.session(&p.session_id).await?, p).await;
    quick ReviewRemove => |c, p| review::remove(&c.session(&p.session_id).await?, p).await.map(empty);
    quick ReviewSend => |c, p| review::send(&c.session(&p.session_id).await?, p).await;
    slow ReviewReject => |c, p| review::reject(c.session(&p.session_id).await?, p).await;
    slow InboxList => |c, p| inbox::list(&c.daemon.services, p, None).await;
    quick InboxWatch => |c, p| watch_inbox(&c, p).await;
    slow InboxClear => |c, p| inbox::clear(&c.caller(), p).await;
    slow WorktreesList => |c, p| worktrees::list(&c.caller(), p).await;
    slow WorktreesRemove => |c, p| worktrees::remove(&c.caller(), p).await;
    slow ModelsList => |c, p| showing::models(&c.caller(), p).await;
    slow AuthList => |c, p| showing::credentials(&c.caller(), p).await;
    quick AuthSet => |c, p| setup::set_key(&c.caller(), p).await;
    quick AuthRemove => |c, p| setup::remove_key(&c.caller(), p).await;
    slow AuthLogin => |c, p| logins::log_in(&c.caller(), p).await;
    slow AuthLogout => |c, p| logins::log_out(&c.caller(), p).await;
    slow LoginWait => |c, p| logins::wait(&c.caller(), p).await;
    slow UsageReport => |c, p| showing::usage(&c.caller(), p).await;

    slow ConfigShow => |c, p| showing::config(&c.caller(), p).await;
    slow ConfigCheck => |c, p| showing::check(&c.caller(), p).await;
    slow ContextShow => |c, p| showing::context(&c.caller(), p).await;
    slow PermissionsCheck => |c, p| permissions::ruling(&c.caller(), p).await;
    slow PermissionsList => |c, p| permissions::list(&c.caller(), p).await;
    slow PermissionsRevoke => |c, p| permissions::revoke(&c.caller(), p).await;
    slow VerifyShow => |c, p| permissions::project_check(&c.caller(), p).await;
    slow CommandsList => |c, p| showing::commands(&c.caller(), p).await;
    slow FilesComplete => |c, p| completion::complete(&c.caller(), p).await;
    slow SkillsList => |c, p| showing::skills(&c.caller(), p).await;
    quick SkillsAdd => |c, p| setup::add_skill(&c.caller(), p).await;
    quick SkillsRemove => |c, p| setup::remove_skill(&c.caller(), p).await;
    quick ProjectTrust => |c, p| setup::trust(&c.caller(), p).await;

    slow McpList => |c, p| mcp::list(&c.caller(), p).await;
    quick McpAdd => |c, p| mcp::add(&c.caller(), p).await;
    quick McpRemove => |c, p| mcp::remove(&c.caller(), p).await;
    slow McpLogin => |c, p| logins::log_in_to_server(&c.caller(), p).await;
    slow McpLogout => |c, p| logins::log_out_of_server(&c.caller(), p).await;
    slow MemorySearch => |c, p| memory::search(&c.caller(), p).await;
    quick MemoryForget => |c, p| memory::forget(&c.caller(), p).await;

    slow ExtensionsList => |c, p| showing::extensions(&c.caller(), p).await;
    slow ExtensionsSetup => |c, p| packages::install_pi_modules(&c.caller(), p).await;
    slow PackagesList => |c, p| showing::packages(&c.caller(), p).await;
    slow PackagesFetch => |c, p| fetch_package(&c, p).await;
    slow PackagesInstall => |c, p| install_package(&c, p).await;
    slow PackagesRemove => |c, p| packages::remove(&c.caller(), p).await;

    slow JobRun => |c, p| run_job(&c, p).await;
    slow JobSave => |c, p| c.daemon.jobs.save(p.text).await;
    slow JobList => |c, _| list_jobs(&c).await;
    slow JobShow => |c, p| job(&c, &p.job).await;
    slow JobReport => |c, p| c.daemon.jobs.report(job(&c, &p.job).await?).await;
    slow JobPause => |c, p| halt_job(&c, &p.job, false).await;
    slow JobResume => |c, p| resume_job(&c, p).await;
    slow JobCancel => |c, p| halt_job(&c, &p.job, true).await;
    slow JobActivity => |c, _| job_activity(&c).await;

    quick ToolsRegister => |c, p| register_tools(&c, p).await;
    slow DialogOpen => |c, p| open_dialog(&c, p).await;
    quick DialogAnswer => |c, p| c.session(&p.session_id).await?.handle.answer(p.dialog_id, p.answer).await.map(empty);

    quick ExtensionRegister => |c, p| c.extension()?.register(p, false).await.map(empty);
    quick ExtensionStatus => |c, _| for_extensions::state(&c.own_session()?).await;
    quick ExtensionStore => |c, p| for_extensions::store(&c.own_session()?, c.extension()?, p).await.map(empty);
    quick ExtensionSend => |c, p| for_extensions::send(&c.own_session()?, c.extension()?, p).await;
    quick ExtensionBadge => |c, p| c.own_session()?.handle.set_badge(p).map(empty);
    quick ExtensionTools => |c, p| for_extensions::choose_tools(&c.own_session()?, p.tools).await.map(empty);
    quick ExtensionOutput => |c, p| show_output(&c, p);
    slow ExtensionComplete => |c, p| complete(&c, p).await;
    quick ExtensionReport => |c, p| report_fault(&c, p);
    quick ExtensionReload => |c, _| for_extensions::reload(&c.own_session()?).await.map(empty);
    quick ExtensionQuit => |c, _| for_extensions::quit(&c.own_session()?).await.map(empty);
}

fn empty((): ()) -> Empty {
    Empty {}
}

fn prompts(prompts: Vec<QueuedPrompt>) -> Prompts {
    Prompts { prompts }
}

/// A test keeps the published file current, so the daemon needs none of the code that makes it.
fn discover() -> Result<Object, Error> {
    serde_json::from_str(include_str!("../../../schemas/openrpc.json"))
        .map_err(|error| Error::new(ErrorKind::Internal, error))
}

fn initialize(c: &Connection, params: InitializeParams) -> Reply<Initialize> {
    if let Some(theirs) = params.protocol_version.filter(|&theirs| theirs != PROTOCOL_VERSION) {
        return Err(Error::new(
            ErrorKind::Version,
            format!(
                "this daemon ({VERSION}) speaks protocol {PROTOCOL_VERSION} and the frontend \
                     speaks {theirs}; update the older one, then run `agentctl daemon restart`"
            ),
        ));
    }
    let mut defaults = c.defaults.lock();
    defaults.cwd = params.cwd.or(defaults.cwd.take());
    defaults.session_dir = params.session_dir.or(defaults.session_dir.take());
    defaults.env = params.env.or(defaults.env.take());
    Ok(c.daemon.info())
}

fn shut_down(c: &Connection) -> DaemonInfo {
    c.daemon.services.shutdown.cancel();
    c.daemon.info()
}

/// The request is served a second time by the next process, which only has to answer it.
async fn restart(c: &Connection, params: RestartParams) -> Reply<DaemonRestart> {
    if let Some(outcome) = c.restarted.lock().take() {
        return outcome.map(|()| c.daemon.info());
    }
    let daemon = &c.daemon;
    Err(daemon.restarts.begin(&daemon.services, &daemon.program, &c.peer, params).await)
}

async fn watch_inbox(c: &Connection, params: InboxParams) -> Reply<InboxWatch> {
    c.standing.lock().watches_inbox = Some(params.clone());
    inbox::list(&c.daemon.services, params, Some(c.peer.clone())).await
}

/// A job's change may be both in the reply and in the feed, but never in neither.
async fn daemon_state(c: &Connection, watches: bool) -> Reply<DaemonStatus> {
    c.standing.lock().watches_daemon |= watches;
    let sessions = c.daemon.services.sessions.feed.sessions(watches.then_some(&c.peer));
    let sessions = inbox::with_outcomes(&c.daemon.services, sessions).await?;
    let mut jobs = list_jobs(c).await?.jobs;
    jobs.retain(|job| {
        matches!(job.status, JobStatus::Running | JobStatus::Interrupted | JobStatus::Paused)
    });
    let cwd = c.defaults.lock().cwd.clone();
    Ok(DaemonState {
        daemon: c.daemon.info(),
        sessions,
        jobs,
        cwd,
        restart_waits_for: crate::restart::obstacles(&c.daemon.services),
        background_commands: c.daemon.services.background_commands(),
    })
}

async fn start_web(c: &Connection, params: WebParams) -> Reply<WebStart> {
    let defaults = c.defaults.lock().clone();
    c.daemon.web.start(web_host(&c.daemon), params, defaults).await
}

async fn stop_web(c: &Connection) -> Reply<WebStop> {
    c.daemon.web.stop().await?;
    Ok(Empty {})
}

/// A device may revoke itself, and the end of its connection must not cut that short.
async fn revoke_devices(c: &Connection, params: RevokeDeviceParams) -> Reply<WebRevoke> {
    let daemon = c.daemon.clone();
    let revoking = task::spawn(async move { daemon.web.revoke(params).await });
    revoking.await.map_err(|crash| Error::new(ErrorKind::Internal, crash))?
}

async fn attach(c: &Connection, params: AttachParams) -> Reply<SessionAttach> {
    let is_own_extension = c.is_extension_of(&params.session_id);
    let session = c.hold_session(&params.session_id).await?;
    let is_seen = params.dialogs && !params.unattended && !is_own_extension;
    let snapshot = session.handle.attach(c.peer.clone(), params.clone(), is_own_extension).await?;
    c.standing.lock().attached.insert(params.session_id.clone(), params);
    inbox::on_attach(&c.daemon.services, snapshot, is_seen).await
}

fn detach(c: &Connection, session_id: &str) -> Empty {
    c.standing.lock().attached.shift_remove(session_id);
    c.standing.lock().tools.shift_remove(session_id);
    let held = c.held.lock().remove(session_id);
    if let Some(session) = held.or_else(|| Session::loaded(&c.daemon.services, session_id)) {
        session.handle.detach(&c.peer);
    }
    Empty {}
}

async fn wait_for_prompt(c: &Connection, params: WaitParams) -> Reply<PromptWait> {
    let session = c.session(&params.session_id).await?;
    c.unless_gone(session.handle.wait_for(params.prompt_id)).await
}

async fn register_tools(c: &Connection, params: RegisterParams) -> Reply<ToolsRegister> {
    let session = c.hold_session(&params.session_id).await?;
    for_frontends::register_tools(&session, &c.peer, params.clone()).await?;
    c.standing.lock().tools.insert(params.session_id.clone(), params);
    Ok(Empty {})
}

/// A caller that has gone must not leave the session blocked.
async fn open_dialog(c: &Connection, params: OpenDialogParams) -> Reply<DialogOpen> {
    let OpenDialogParams { session_id, dialog_id, question } = params;
    let session = c.session(&session_id).await?;
    let asking = async {
        match &c.extension {
            Some(extension) => for_extensions::ask(&session, extension, dialog_id, question).await,
            None => session.handle.open_dialog(OnBehalfOf::Itself, dialog_id, question).await,
        }
    };
    tokio::select! {
        biased;
        resolution = asking => resolution,
        () = c.peer.input_ended() => Ok(Resolution::Withdrawn),
    }
}

async fn fetch_package(c: &Connection, params: FetchParams) -> Reply<PackagesFetch> {
    let fetched = c.unless_gone(FetchedPackage::fetch(&c.caller(), params)).await?;
    let package = fetched.package();
    *c.fetched.lock() = Some(fetched);
    Ok(package)
}

async fn install_package(c: &Connection, params: InstallParams) -> Reply<PackagesInstall> {
    let Some(fetched) = c.fetched.lock().take() else {
        let problem = "nothing is fetched; call `packages/fetch` on this connection first";
        return Err(Error::new(ErrorKind::NotFound, problem));
    };
    c.unless_gone(fetched.install(params.scripts)).await
}

fn show_output(c: &Connection, output: CallOutput) -> Reply<ExtensionOutput> {
    for_extensions::show_output(&c.own_session()?, c.extension()?, output);
    Ok(Empty {})
}

async fn complete(c: &Connection, params: CompletionParams) -> Reply<ExtensionComplete> {
    let _pause = c.extension()?.pause();
    c.unless_gone(for_extensions::complete(&c.own_session()?, params)).await
}

fn report_fault(c: &Connection, trouble: Trouble) -> Reply<ExtensionReport> {
    c.extension()?.fault(trouble.path.as_deref(), &trouble.message);
    Ok(Empty {})
}

async fn run_job(c: &Connection, mut params: JobParams) -> Reply<JobRun> {
    let folders = c.caller().folders;
    params.file = folders.absolute(&params.file)?;
    let cwd = folders.folder(params.cwd.as_deref().unwrap_or(".".as_ref()))?;
    let env = job_env(c, params.choices.options.env.take()).await;
    c.daemon.jobs.run(params, cwd, env).await
}

async fn resume_job(c: &Connection, params: ResumeParams) -> Reply<JobResume> {
    let ResumeParams { job: name, recover, mut choices } = params;
    let env = job_env(c, choices.options.env.take()).await;
    c.daemon.jobs.resume(&job(c, &name).await?.job_id, recover, choices, env).await
}

async fn halt_job(c: &Connection, name: &str, for_good: bool) -> Reply<JobPause> {
    c.daemon.jobs.halt(&job(c, name).await?.job_id, for_good, c.daemon.services.env.clone()).await
}

async fn list_jobs(c: &Connection) -> Reply<JobList> {
    let (all, warnings) = c.daemon.jobs.all().await?;
    Ok(Jobs { jobs: all.iter().map(Checkpoint::state).collect(), warnings })
}

async fn job_activity(c: &Connection) -> Reply<JobActivity> {
    let (all, _) = c.daemon.jobs.all().await?;
    blocking(|| Ok(activity(all))).await
}

async fn job(c: &Connection, name: &str) -> Reply<JobShow> {
    c.daemon.jobs.find(name, c.caller().folders.cwd).await
}

/// It waits until no command of a crashed daemon can work beside the job.
async fn job_env(c: &Connection, given: Option<agentd_jobs::Env>) -> agentd_config::Env {
    c.daemon.orphans_ended.cancelled().await;
    given.map(Arc::new).or(c.caller().env).unwrap_or(c.daemon.services.env.clone())
}
