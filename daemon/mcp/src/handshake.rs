//! The start of a connection, in whichever revision of the protocol the server speaks.
//!
//! `initialize` comes first, as many an older server ends or falls silent on any other request.
//! One that refuses it is asked again by `server/discover`, as revision 2026-07-28 has it.

use agentd_platform::LastWords;
use agentd_protocol::text::{clip, root_cause};
use rmcp::{
    ClientHandler, RoleClient,
    model::ProtocolVersion,
    service::{
        ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
    },
    transport::streamable_http_client::{AuthRequiredError, InsufficientScopeError},
};
use tokio_util::sync::DropGuard;

use crate::{Entry, Surroundings, transport};

pub(crate) struct Handshake<'a> {
    pub name: &'a str,
    pub entry: &'a Entry,
    pub surroundings: &'a Surroundings,
    pub last_words: &'a LastWords,
}

/// With what keeps the server's process alive, if it has one.
type Opened<H> = (RunningService<RoleClient, H>, Option<DropGuard>);

impl Handshake<'_> {
    pub async fn open<H: ClientHandler>(
        &self,
        handler: impl Fn() -> H,
    ) -> Result<Opened<H>, String> {
        let first = match self.attempt(handler(), ClientLifecycleMode::Initialize).await? {
            Ok(opened) => return Ok(opened),
            Err(error) => error,
        };
        let was_refused = match &first {
            ClientInitializeError::JsonRpcError(_) => true,
            ClientInitializeError::TransportError { error, .. } => {
                error.to_string().contains("HTTP 400")
            }
            _ => false,
        };
        if !was_refused {
            return Err(self.explain(&first));
        }
        let stateless =
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        self.attempt(handler(), stateless).await?.map_err(|second| match second {
            ClientInitializeError::NoCompatibleProtocolVersion { .. } => self.explain(&second),
            _ if second.is_authorization_required() => self.explain(&second),
            _ => self.explain(&first),
        })
    }

    /// The outer error says why the server could not even be asked.
    async fn attempt<H: ClientHandler>(
        &self,
        handler: H,
        mode: ClientLifecycleMode,
    ) -> Result<Result<Opened<H>, ClientInitializeError>, String> {
        let Self { name, entry, surroundings, last_words } = *self;
        if entry.url.is_some() {
            let http = transport::http(entry, surroundings).await?;
            let service = serve_client_with_lifecycle(handler, http, mode).await;
            return Ok(service.map(|service| (service, None)));
        }
        let (pipes, process) =
            transport::stdio(name.into(), entry, surroundings, last_words.clone()).await?;
        let service = serve_client_with_lifecycle(handler, pipes, mode).await;
        Ok(service.map(|service| (service, Some(process))))
    }

    fn explain(&self, error: &ClientInitializeError) -> String {
        match error {
            _ if error.is_authorization_required() => wants_login(self.name),
            ClientInitializeError::JsonRpcError(refusal) => {
                format!("it refused the handshake: {}", clip(&refusal.message, 500))
            }
            ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. } => {
                let versions: Vec<_> =
                    server_supported.iter().take(5).map(ToString::to_string).collect();
                format!(
                    "it speaks only the revisions {}; upgrade it or agentd",
                    versions.join(", ")
                )
            }
            _ if self.entry.url.is_none() => "it ended during its handshake".into(),
            _ => cause(error),
        }
    }
}

/// Whether the server has refused a request for its token, or for the lack of one.
pub(crate) fn is_challenge(error: &(dyn std::error::Error + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    causes.any(|cause| cause.is::<AuthRequiredError>() || cause.is::<InsufficientScopeError>())
}

pub(crate) fn wants_login(server: &str) -> String {
    format!("it wants a login; run `agentctl mcp login {server}`, or give a token in `headers`")
}

/// The innermost error, without the address, which may hold a secret.
pub(crate) fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = root_cause(error);
    let own = innermost.rsplit("] error: ").next().unwrap_or_default();
    let words: Vec<_> =
        own.split(' ').map(|word| if word.contains("://") { "…" } else { word }).collect();
    clip(&words.join(" "), 500).into_owned()
}
