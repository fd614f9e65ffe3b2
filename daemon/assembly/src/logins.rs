//! The logins that are waiting for a browser.

use std::{collections::VecDeque, path::PathBuf};

use agentd_logins::BrowserLogin;
use agentd_protocol::{Changed, Error, ErrorKind, LoginStarted, LoginWaitParams, task};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use tokio::{sync::mpsc, task::AbortHandle};
use url::Url;

/// With one more, the oldest is given up.
const MAX_LOGINS: usize = 8;

#[derive(Default)]
pub(crate) struct PendingLogins(Mutex<VecDeque<Pending>>);

#[derive(Clone)]
struct Pending {
    id: String,
    page: Url,
    /// The file that it ends in.
    path: PathBuf,
    pasted: mpsc::Sender<Url>,
    end: Shared<BoxFuture<'static, Result<String, String>>>,
    task: AbortHandle,
}

impl PendingLogins {
    /// It ends by itself once the browser is back, whether or not anyone waits.
    pub fn start(&self, login: BrowserLogin, path: PathBuf) -> LoginStarted {
        let page = login.url.clone();
        let (pasted, answers) = mpsc::channel(1);
        let running = task::spawn(login.run(answers));
        let task = running.abort_handle();
        let end = running.map(|end| end.unwrap_or(Err("a later login has taken its place".into())));
        let id = uuid::Uuid::new_v4().to_string();
        let started = LoginStarted { login_id: id.clone(), url: page.to_string() };
        let mut all = self.0.lock();
        if all.len() == MAX_LOGINS
            && let Some(oldest) = all.pop_front()
        {
            oldest.task.abort();
        }
        all.push_back(Pending { id, page, path, pasted, end: end.boxed().shared(), task });
        started
    }

    /// Ends those for this file, so that another can have their port.
    pub async fn give_up(&self, path: &std::path::Path) {
        let earlier: Vec<_> = self.0.lock().iter().filter(|it| it.path == path).cloned().collect();
        for login in earlier {
            login.task.abort();
            let _ = login.end.await;
        }
    }

    pub async fn wait(
        &self,
        LoginWaitParams { login_id, redirect }: LoginWaitParams,
    ) -> Result<Changed, Error> {
        let login = self.0.lock().iter().find(|login| login.id == login_id).cloned();
        let login = login
            .ok_or(Error::new(ErrorKind::NotFound, "there is no such login; start another"))?;
        if let Some(address) = redirect {
            let problem = "that is not the address that this login led to; copy all of it from the browser's address bar";
            let answer = BrowserLogin::answer_to(&login.page, &address);
            let _ =
                login.pasted.try_send(answer.ok_or(Error::new(ErrorKind::InvalidParams, problem))?);
        }
        let message = login.end.await.map_err(|problem| Error::new(ErrorKind::Failed, problem))?;
        Ok(Changed { path: login.path, message })
    }
}
