//! One handshake with a server, and the requests that follow it. Messages are plain JSON here.

use std::{
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use agentd_agent::Host;
use agentd_platform::LastWords;
use agentd_platform::awake::sleep;
use agentd_protocol::{Object, VERSION, json::to_value, task, text::clip};
use agentd_secrets::Secrets;
use parking_lot::Mutex;
use rmcp::{
    ClientHandler, ErrorData, RoleClient, ServiceError,
    model::*,
    service::{NotificationContext, PeerRequestOptions, RequestContext, RunningService},
};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};

use crate::{
    Entry, Surroundings, elicit,
    handshake::{Handshake, cause, is_challenge, wants_login},
};

const MAX_PAGES: usize = 100;
/// How often a server may answer one request with questions.
const MAX_ROUNDS: usize = 10;
const MAX_LISTED: usize = 1000;
/// However much progress it reports.
const LONGEST_CALL: Duration = Duration::from_hours(1);
/// For a process that has ended to have its standard error read.
const LAST_WORDS_DELAY: Duration = Duration::from_millis(50);

pub(crate) struct Connection {
    service: RunningService<RoleClient, Handler>,
    /// What the server said of itself in the handshake.
    pub info: Value,
    pub tools: Mutex<Arc<[Value]>>,
    timeout: Duration,
    last_words: LastWords,
    _process: Option<DropGuard>,
    _watching: Option<AbortOnDropHandle<()>>,
}

/// Whoever a request is made for.
#[derive(Default)]
pub(crate) struct Caller<'a> {
    /// Where the server's questions go.
    pub host: Option<Arc<dyn Host>>,
    pub cancel: CancellationToken,
    pub show: Option<&'a (dyn Fn(String) + Sync)>,
}

struct Handler {
    name: String,
    is_stale: Arc<AtomicBool>,
    /// Weak, as a host would keep its session loaded.
    waiting: Mutex<Vec<Weak<Waiting>>>,
    /// Held while the user is being asked, which is time that does not count against a call.
    asking: tokio::sync::Mutex<()>,
}

struct Waiting {
    token: OnceLock<ProgressToken>,
    progress: mpsc::Sender<Option<String>>,
    host: Option<Arc<dyn Host>>,
    done: CancellationToken,
}

impl Connection {
    pub async fn open(
        name: String,
        entry: Entry,
        surroundings: Surroundings,
    ) -> Result<Self, String> {
        let last_words = LastWords::default();
        let timeout = entry.timeout();
        let handler = || Handler {
            name: name.clone(),
            is_stale: Arc::new(true.into()),
            waiting: Mutex::default(),
            asking: Default::default(),
        };
        let handshake = Handshake {
            name: &name,
            entry: &entry,
            surroundings: &surroundings,
            last_words: &last_words,
        };
        let handshake = handshake.open(handler);
        let silent = |_| Err(format!("it did not finish its handshake in {timeout:?}"));
        let (service, process) =
            match tokio::time::timeout(timeout, handshake).await.unwrap_or_else(silent) {
                Ok(opened) => opened,
                Err(problem) => return Err(explained(problem, &last_words).await),
            };
        let info = to_value(&service.peer_info());
        let _watching = watch_tools(&service, &info);
        let connection = Self {
            service,
            info,
            tools: Mutex::default(),
            timeout,
            last_words,
            _process: process,
            _watching,
        };
        connection.refresh().await.map(|()| connection)
    }

    pub fn is_closed(&self) -> bool {
        self.service.is_transport_closed()
    }

    pub fn offers(&self, capability: &str) -> bool {
        self.info["capabilities"][capability].is_object()
    }

    /// Reads the list of tools, if the server has said that it changed.
    pub async fn refresh(&self) -> Result<(), String> {
        let is_stale = &self.service.service().is_stale;
        if is_stale.swap(false, Relaxed) && self.offers("tools") {
            let mut tools = self
                .list("tools/list", "tools")
                .await
                .inspect_err(|_| is_stale.store(true, Relaxed))?;
            tools.sort_by(|one, other| one["name"].as_str().cmp(&other["name"].as_str()));
            tools.dedup_by(|one, other| one["name"] == other["name"]);
            *self.tools.lock() = tools.into();
        }
        Ok(())
    }

    /// Every page of it.
    pub async fn list(&self, method: &str, member: &str) -> Result<Vec<Value>, String> {
        let mut all = Vec::new();
        let mut params = json!({});
        for _ in 0..MAX_PAGES {
            let mut page = self.request(method, params, Caller::default()).await?;
            all.extend(page[member].as_array_mut().map(std::mem::take).unwrap_or_default());
            match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
                _ if all.len() > MAX_LISTED => break,
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => return Ok(all),
            }
        }
        Err(format!("it lists over {MAX_LISTED} {member}, or over {MAX_PAGES} pages of them"))
    }

    /// It is sent again only to a server that asks for that, with the answers to its questions.
    pub async fn request(
        &self,
        method: &str,
        mut params: Value,
        caller: Caller<'_>,
    ) -> Result<Value, String> {
        for _ in 0..MAX_ROUNDS {
            let result = self.send(method, params.clone(), &caller).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            let mut answers = Object::new();
            for (key, question) in result["inputRequests"].as_object().into_iter().flatten() {
                answers.insert(key.clone(), self.answer(question, &caller).await?);
            }
            params["inputResponses"] = answers.into();
            match result.get("requestState") {
                Some(state) => params["requestState"] = state.clone(),
                None => drop(params.as_object_mut().and_then(|it| it.shift_remove("requestState"))),
            }
        }
        Err(format!("it still had questions after {MAX_ROUNDS} rounds of them"))
    }

    async fn answer(&self, question: &Value, caller: &Caller<'_>) -> Result<Value, String> {
        if question["method"] != "elicitation/create" {
            return Err(format!(
                "it needs {:.60}, which is not supported",
                question["method"].to_string()
            ));
        }
        let Some(host) = &caller.host else { return Ok(json!({ "action": "cancel" })) };
        let asking = elicit::ask(&**host, &self.service.service().name, &question["params"]);
        let answer =
            caller.cancel.run_until_cancelled(asking).await.ok_or("the run was aborted")?;
        Ok(answer.unwrap_or(json!({ "action": "cancel" })))
    }

    async fn send(
        &self,
        method: &str,
        params: Value,
        caller: &Caller<'_>,
    ) -> Result<Value, String> {
        let handler = self.service.service();
        let (progress, mut reports) = mpsc::channel(16);
        let done = CancellationToken::new();
        let _ends_questions = done.clone().drop_guard();
        let waiting =
            Arc::new(Waiting { token: OnceLock::new(), progress, host: caller.host.clone(), done });
        handler.waiting.lock().retain(|waiting| waiting.strong_count() > 0);
        handler.waiting.lock().push(Arc::downgrade(&waiting));

        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let mut sent = match self
            .service
            .send_cancellable_request(request, PeerRequestOptions::no_options())
            .await
        {
            Ok(sent) => sent,
            Err(error) => return Err(self.failure(error).await),
        };
        let _ = waiting.token.set(sent.progress_token.clone());
        let mut overall = std::pin::pin!(sleep(LONGEST_CALL));
        let problem = loop {
            let silence = async {
                sleep(self.timeout).await;
                while handler.asking.try_lock().is_err() {
                    drop(handler.asking.lock().await);
                    sleep(self.timeout).await;
                }
            };
            tokio::select! {
                response = &mut sent.rx => return match response.unwrap_or(Err(ServiceError::TransportClosed)) {
                    Ok(result) => Ok(to_value(&result)),
                    Err(error) => Err(self.failure(error).await),
                },
                Some(report) = reports.recv() => {
                    if let Some((text, show)) = report.zip(caller.show) {
                        show(format!("{}\n", clip(&text, 500)));
                    }
                }
                () = silence => break format!("it said nothing for {:?}, so the call's outcome is unknown", self.timeout),
                () = &mut overall => break format!("it took over {LONGEST_CALL:?}, so the call's outcome is unknown"),
                () = caller.cancel.cancelled() => break "the run was aborted, so the call's outcome is unknown".into(),
            }
        };
        let _ = tokio::time::timeout(Duration::from_secs(1), sent.cancel(None)).await;
        Err(problem)
    }

    async fn failure(&self, error: ServiceError) -> String {
        let problem = match error {
            ServiceError::McpError(error) => return clip(&error.message, 4000).into_owned(),
            ServiceError::TransportSend(error) if is_challenge(&*error.error) => {
                return wants_login(&self.service.service().name);
            }
            ServiceError::TransportClosed => "the connection ended".into(),
            other => cause(&other),
        };
        explained(format!("{problem}, so the call's outcome is unknown"), &self.last_words).await
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let info = json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "capabilities": { "elicitation": { "form": {} } },
            "clientInfo": { "name": "agentd", "version": VERSION },
        });
        serde_json::from_value(info).unwrap_or_default()
    }

    /// A question does not say which call it is for, so it goes to the latest.
    async fn create_elicitation(
        &self,
        form: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let caller = self.waiting.lock().iter().rev().find_map(Weak::upgrade);
        let asking = async {
            let caller = caller?;
            let _alone = self.asking.lock().await;
            let form = to_value(&form);
            caller
                .done
                .run_until_cancelled(elicit::ask(&**caller.host.as_ref()?, &self.name, &form))
                .await?
        };
        let answer = context
            .ct
            .run_until_cancelled(asking)
            .await
            .flatten()
            .unwrap_or(json!({ "action": "cancel" }));
        serde_json::from_value(answer)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn on_progress(
        &self,
        report: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let waiting = self.waiting.lock();
        let found = waiting
            .iter()
            .filter_map(Weak::upgrade)
            .find(|waiting| waiting.token.get() == Some(&report.progress_token));
        if let Some(waiting) = found {
            let _ = waiting.progress.try_send(report.message);
        }
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.is_stale.store(true, Relaxed);
    }
}

/// From revision 2026-07-28 on, a server tells of changes only to those who subscribe.
fn watch_tools(
    service: &RunningService<RoleClient, Handler>,
    info: &Value,
) -> Option<AbortOnDropHandle<()>> {
    let is_stateless = !service.peer_info()?.protocol_version.has_initialize();
    if !is_stateless || info["capabilities"]["tools"]["listChanged"] != true {
        return None;
    }
    let peer = service.peer().clone();
    let is_stale = service.service().is_stale.clone();
    let watching = async move {
        let changes = SubscriptionFilter::builder().tools_list_changed().build();
        let Ok(mut subscription) = peer.listen(changes).await else { return };
        while let Ok(Some(_)) = subscription.next().await {
            is_stale.store(true, Relaxed);
        }
    };
    Some(AbortOnDropHandle::new(task::spawn(watching)))
}

async fn explained(mut problem: String, last_words: &LastWords) -> String {
    sleep(LAST_WORDS_DELAY).await;
    let mut said = last_words.text();
    Secrets::default().mask_piece(&mut said);
    if !said.is_empty() {
        problem.push_str(&format!(". It last wrote: {said}"));
    }
    Secrets::default().mask(&mut problem);
    problem
}
