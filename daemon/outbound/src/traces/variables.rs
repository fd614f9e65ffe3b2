//! OpenTelemetry's standard variables, read into settings. No error quotes a value that may be secret.

use std::{sync::Arc, time::Duration};

use agentd_protocol::VERSION;
use percent_encoding::percent_decode_str;
use reqwest::{
    Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};

use super::span::{SpanId, TraceId};
use crate::Env;

/// An environment with one of these has decided whether traces are exported.
const SWITCHES: [&str; 4] = [
    "OTEL_SDK_DISABLED",
    "OTEL_TRACES_EXPORTER",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
];
const USUAL_ENDPOINT: &str = "http://localhost:4318";
const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
const USUAL_DELAY: Duration = Duration::from_secs(1);

pub struct Settings {
    pub(super) destination: Arc<Destination>,
    pub(super) captures_content: bool,
    /// The span that the frontend's own program is in.
    pub(super) caller: Option<Caller>,
    sampler: Sampler,
}

/// Spans with equal ones share a queue.
#[derive(PartialEq)]
pub(super) struct Destination {
    pub url: Url,
    pub headers: HeaderMap,
    pub is_json: bool,
    pub timeout: Duration,
    /// How long spans gather before they are sent.
    pub delay: Duration,
    pub resource: Vec<(String, String)>,
    /// The variables that name proxies and certificates.
    pub route: Env,
    /// The `httpProxy` setting.
    pub proxy: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub trace_id: TraceId,
    pub span_id: SpanId,
    is_sampled: bool,
}

struct Sampler {
    ratio: f64,
    follows_caller: bool,
}

struct Variables<'a>(&'a Env);

impl Settings {
    /// `None` if traces are off. The session's variables count if they decide that, and otherwise the
    /// daemon's. The two are never mixed, so one's headers cannot go to the other's endpoint.
    pub fn of(session: &Env, daemon: &Env, proxy: Option<String>) -> Result<Option<Self>, String> {
        let decides = |variables: &Variables| SWITCHES.iter().any(|it| variables.get(it).is_some());
        let Some(variables) = [Variables(session), Variables(daemon)].into_iter().find(decides)
        else {
            return Ok(None);
        };
        if !variables.is_on()? {
            return Ok(None);
        }
        let capture = variables.lowered("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
        Ok(Some(Self {
            destination: Arc::new(variables.destination(proxy)?),
            captures_content: matches!(&*capture, "true" | "span_only" | "span_and_event"),
            caller: Variables(session).get("TRACEPARENT").and_then(Caller::parse),
            sampler: variables.sampler()?,
        }))
    }

    /// For the doctor.
    pub fn describe(&self) -> String {
        let origin = self.destination.url.origin().ascii_serialization();
        let content = if self.captures_content { "with" } else { "without" };
        format!("traces go to {origin}, {content} content")
    }

    pub(super) fn samples(&self, trace_id: TraceId) -> bool {
        if let Some(caller) = self.caller
            && self.sampler.follows_caller
        {
            return caller.is_sampled;
        }
        let draw = u128::from_be_bytes(trace_id) as u32;
        f64::from(draw) < self.sampler.ratio * (f64::from(u32::MAX) + 1.0)
    }
}

impl Caller {
    /// From W3C's `traceparent`. One that is malformed is ignored, as that standard asks.
    fn parse(header: &str) -> Option<Self> {
        let [version, trace, span, flags] = header.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let number = |digits: &str, length: usize| {
            if digits.len() != length {
                return None;
            }
            u128::from_str_radix(digits, 16).ok()
        };
        let trace = number(trace, 32)?;
        let span = number(span, 16)? as u64;
        if version != "00" || trace == 0 || span == 0 {
            return None;
        }
        Some(Self {
            trace_id: trace.to_be_bytes(),
            span_id: span.to_be_bytes(),
            is_sampled: number(flags, 2)? & 1 == 1,
        })
    }
}

impl Variables<'_> {
    /// An empty one counts as unset.
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn lowered(&self, name: &str) -> String {
        self.get(name).unwrap_or_default().to_lowercase()
    }

    /// The name of one of the exporter's options: the one for traces if that is set, or else the general one.
    fn option(&self, option: &str) -> String {
        let own = format!("OTEL_EXPORTER_OTLP_TRACES_{option}");
        if self.get(&own).is_some() { own } else { format!("OTEL_EXPORTER_OTLP_{option}") }
    }

    fn is_on(&self) -> Result<bool, String> {
        if self.lowered("OTEL_SDK_DISABLED") == "true" {
            return Ok(false);
        }
        match &*self.lowered("OTEL_TRACES_EXPORTER") {
            "" => Ok(self.get(&self.option("ENDPOINT")).is_some()),
            "none" => Ok(false),
            list if list.split(',').any(|name| name.trim() == "otlp") => Ok(true),
            _ => Err("OTEL_TRACES_EXPORTER names an exporter that agentd lacks; use otlp".into()),
        }
    }

    fn destination(&self, proxy: Option<String>) -> Result<Destination, String> {
        let protocol = self.option("PROTOCOL");
        let is_json = match &*self.lowered(&protocol) {
            "" | "http/protobuf" => false,
            "http/json" => true,
            _ => {
                return Err(format!(
                    "agentd speaks OTLP over HTTP, and not gRPC; set {protocol} to http/protobuf or http/json, with the collector's HTTP port, usually 4318"
                ));
            }
        };
        Ok(Destination {
            url: self.url()?,
            headers: self.headers()?,
            is_json,
            timeout: self.duration(&self.option("TIMEOUT"), USUAL_TIMEOUT)?,
            delay: self.duration("OTEL_BSP_SCHEDULE_DELAY", USUAL_DELAY)?,
            resource: self.resource()?,
            route: self.route(),
            proxy,
        })
    }

    fn url(&self) -> Result<Url, String> {
        let name = self.option("ENDPOINT");
        let parsed = Url::parse(self.get(&name).unwrap_or(USUAL_ENDPOINT)).ok();
        let Some(mut url) = parsed.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return Err(format!("{name} is no URL; write it as {USUAL_ENDPOINT}"));
        };
        if name == "OTEL_EXPORTER_OTLP_ENDPOINT" {
            let path = format!("{}/v1/traces", url.path().trim_end_matches('/'));
            url.set_path(&path);
        }
        Ok(url)
    }

    fn headers(&self) -> Result<HeaderMap, String> {
        let variable = self.option("HEADERS");
        let mut headers = HeaderMap::new();
        for (name, value) in self.pairs(&variable)? {
            let (Ok(name), Ok(mut value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            else {
                return Err(format!("{variable} has a character that no header may; take it out"));
            };
            value.set_sensitive(true);
            headers.try_insert(name, value).map_err(|_| format!("{variable} is too long"))?;
        }
        Ok(headers)
    }

    fn resource(&self) -> Result<Vec<(String, String)>, String> {
        let ours = [("service.name", "agentd"), ("service.version", VERSION)];
        let mut given = Vec::from(ours.map(|(key, value)| (key.to_owned(), value.to_owned())));
        given.extend(self.pairs("OTEL_RESOURCE_ATTRIBUTES")?);
        if let Some(name) = self.get("OTEL_SERVICE_NAME") {
            given.push(("service.name".into(), name.into()));
        }
        let mut resource = Vec::<(String, String)>::new();
        for (key, value) in given {
            resource.retain(|(earlier, _)| *earlier != key);
            resource.push((key, value));
        }
        Ok(resource)
    }

    fn route(&self) -> Env {
        let mut route = Env::clone(self.0);
        let kept = Arc::make_mut(&mut route);
        kept.retain(|name, _| {
            name.to_lowercase().ends_with("_proxy")
                || matches!(&**name, "SSL_CERT_FILE" | "NODE_EXTRA_CA_CERTS")
        });
        if let Some(file) = self.get(&self.option("CERTIFICATE")) {
            kept.insert("SSL_CERT_FILE".into(), file.into());
        }
        route
    }

    fn sampler(&self) -> Result<Sampler, String> {
        let name = self.lowered("OTEL_TRACES_SAMPLER");
        let ratio = match name.trim_start_matches("parentbased_") {
            "" | "always_on" => 1.0,
            "always_off" => 0.0,
            "traceidratio" => {
                let given = self.get("OTEL_TRACES_SAMPLER_ARG").unwrap_or("1").parse().ok();
                given
                    .filter(|ratio| (0.0..=1.0).contains(ratio))
                    .ok_or("OTEL_TRACES_SAMPLER_ARG is no ratio; give a number from 0 to 1")?
            }
            _ => {
                return Err("OTEL_TRACES_SAMPLER names a sampler that agentd lacks; use always_on, always_off or traceidratio".into());
            }
        };
        Ok(Sampler { ratio, follows_caller: name.is_empty() || name.starts_with("parentbased_") })
    }

    /// 0 stands for the usual one, as nothing here may go without a limit.
    fn duration(&self, name: &str, usual: Duration) -> Result<Duration, String> {
        match self.get(name).map(str::parse::<u32>) {
            None | Some(Ok(0)) => Ok(usual),
            Some(Ok(ms)) => Ok(Duration::from_millis(ms.into())),
            Some(Err(_)) => Err(format!("{name} is no duration; give whole milliseconds")),
        }
    }

    fn pairs(&self, name: &str) -> Result<Vec<(String, String)>, String> {
        let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
        let mut pairs = Vec::new();
        for pair in self.get(name).unwrap_or_default().split(',') {
            if let Some((key, value)) = pair.split_once('=') {
                pairs.push((decoded(key), decoded(value)));
            } else if !pair.trim().is_empty() {
                return Err(format!("{name} has an item with no `=`; write it as a=1,b=2"));
            }
        }
        Ok(pairs)
    }
}
