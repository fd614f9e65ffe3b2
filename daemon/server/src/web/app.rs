//! What paired devices use. The page under `/app/` needs no credential, as an installed app starts with
//! none and its files are the same for everyone. The page keeps the device's credential in the browser's
//! storage, which belongs to one port, whereas a cookie would go to every server on the host.

use http_body_util::{BodyExt, Limited};
use hyper::{Method, Request, StatusCode, body::Incoming};
use serde::Deserialize;
use serde_json::json;

use super::{
    REQUEST_PATIENCE, Site,
    admission::Refusal,
    answers::{Answer, content, file, refusal},
    socket::Visitor,
};

pub const PATH: &str = "/app/";
const MAX_BODY_BYTES: usize = 4096;

#[derive(Deserialize)]
struct PairingRequest {
    code: String,
    #[serde(default)]
    name: String,
}

/// `name` is the path below [`PATH`].
pub(super) async fn answer(site: &Site, name: &str, request: Request<Incoming>) -> Answer {
    match (request.method(), name) {
        (&Method::POST, "device") => pair(site, request).await,
        // A browser does not say why a WebSocket was refused, so the page asks here.
        (&Method::GET | &Method::HEAD, "device") => {
            let credential = super::admission::device_credential(&request).unwrap_or_default();
            match admit(site, credential).await {
                Ok(_) => content("application/json", "{}"),
                Err((status, why)) => refusal(status, why),
            }
        }
        (&Method::GET | &Method::HEAD, _) => file(name, ""),
        _ => refusal(StatusCode::METHOD_NOT_ALLOWED, "Only GET is served here."),
    }
}

pub(super) async fn admit(site: &Site, credential: &str) -> Result<Visitor, Refusal> {
    // The lock spans the look-up, so a revocation comes either before it or after the token is there.
    let mut connected = site.connected.lock().await;
    match site.devices.recognise(credential).await {
        Ok(Some(id)) => {
            let stop = connected.entry(id.clone()).or_insert_with(|| site.stop.child_token());
            Ok(Visitor { device: Some(id), stop: stop.clone() })
        }
        Ok(None) => Err((
            StatusCode::UNAUTHORIZED,
            "This device is not paired. `agentctl web pair` shows a code.",
        )),
        Err(error) => {
            tracing::warn!("{error}");
            Err((
                StatusCode::SERVICE_UNAVAILABLE,
                "The list of devices cannot be read. `agentctl web devices` says why.",
            ))
        }
    }
}

async fn pair(site: &Site, request: Request<Incoming>) -> Answer {
    let reading = Limited::new(request.into_body(), MAX_BODY_BYTES).collect();
    let mut asked = None;
    if let Ok(Ok(body)) = tokio::time::timeout(REQUEST_PATIENCE, reading).await {
        asked = serde_json::from_slice(&body.to_bytes()).ok();
    }
    let Some(PairingRequest { code, name }) = asked else {
        return refusal(StatusCode::BAD_REQUEST, "Send `code` and `name` as a short JSON object.");
    };
    if !site.codes.lock().redeem(&code) {
        return refusal(
            StatusCode::UNAUTHORIZED,
            "This code is wrong, used or too old. `agentctl web pair` shows a new one.",
        );
    }
    match site.devices.add(&name, site.listener()).await {
        Ok(credential) => {
            tracing::info!("paired a device");
            content("application/json", json!({ "credential": credential }).to_string())
        }
        Err(error) => refusal(StatusCode::SERVICE_UNAVAILABLE, error.message),
    }
}
