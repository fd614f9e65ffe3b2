//! The browser's part in a login: it is sent to a page, and comes back to a port here with a code.

use std::{convert::Infallible, net::Ipv4Addr, time::Duration};

use futures_util::future::BoxFuture;
use hyper::{Request, Response, StatusCode, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, sync::mpsc, task::JoinSet};
use url::Url;

const PATIENCE: Duration = Duration::from_mins(10);
const MAX_CONNECTIONS: usize = 32;
const CONNECTION_PATIENCE: Duration = Duration::from_secs(10);

/// Trades the address that the browser came back to for tokens, and says who is now logged in.
type Finish = Box<dyn FnOnce(Url) -> BoxFuture<'static, Result<String, String>> + Send>;

pub struct Callback {
    listener: TcpListener,
    pub url: String,
}

pub struct BrowserLogin {
    /// The page to open.
    pub url: Url,
    pub callback: Callback,
    pub finish: Finish,
}

impl Callback {
    /// With `port` 0, any that is free.
    pub async fn listen(port: u16, path: &str) -> Result<Self, String> {
        let refused = |error| format!("cannot listen on 127.0.0.1:{port} for the browser: {error}");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refused)?;
        let url = format!("http://{}{path}", listener.local_addr().map_err(refused)?);
        Ok(Self { listener, url })
    }
}

impl BrowserLogin {
    /// The address, if it is the answer to the login that began at `page`.
    pub fn answer_to(page: &Url, address: &str) -> Option<Url> {
        let address = Url::parse(address.trim()).ok()?;
        if parameter(&address, "state")? == parameter(page, "state")? {
            Some(address)
        } else {
            None
        }
    }

    /// Waits for the browser, or for an answer that is pasted where the browser is on another machine.
    pub async fn run(self, mut pasted: mpsc::Receiver<Url>) -> Result<String, String> {
        let address = tokio::select! {
            address = first_answer(&self.url, self.callback) => address,
            Some(address) = pasted.recv() => address,
            () = tokio::time::sleep(PATIENCE) => {
                return Err(format!("nobody logged in within {} minutes", PATIENCE.as_secs() / 60));
            }
        };
        if let Some(error) = parameter(&address, "error") {
            return Err(format!("the login was refused ({error:.64}); nothing has changed"));
        }
        (self.finish)(address).await
    }
}

pub(crate) fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(given, _)| given == name).map(|(_, value)| value.into())
}

/// Any program may reach the port, so a request without the login's `state` changes nothing.
async fn first_answer(page: &Url, Callback { listener, url }: Callback) -> Url {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Ok((stream, _)) = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                connections.spawn(serve(TokioIo::new(stream), page.clone(), url.clone()));
            }
            Some(served) = connections.join_next() => {
                if let Ok(Some(address)) = served {
                    return address;
                }
            }
            else => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn serve(stream: TokioIo<tokio::net::TcpStream>, page: Url, own: String) -> Option<Url> {
    let answer = std::sync::OnceLock::new();
    let respond = |request: Request<_>| {
        let address = format!("{own}?{}", request.uri().query().unwrap_or_default());
        let mut response =
            Response::new("You can close this page, and go back to agentd.".to_owned());
        match BrowserLogin::answer_to(&page, &address) {
            Some(address) => drop(answer.set(address)),
            None => {
                *response.body_mut() = "This is not the login that agentd is waiting for.".into();
                *response.status_mut() = StatusCode::BAD_REQUEST;
            }
        }
        std::future::ready(Ok::<_, Infallible>(response))
    };
    let serving =
        http1::Builder::new().keep_alive(false).serve_connection(stream, service_fn(respond));
    let _ = tokio::time::timeout(CONNECTION_PATIENCE, serving).await;
    answer.into_inner()
}
