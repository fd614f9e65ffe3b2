//! The JSON-RPC 2.0 envelope. Ids stay raw text, so every id returns exactly as it was sent.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    Error, ErrorKind,
    json::{encode, present},
    method::Method,
};

/// The most messages in one batch.
const MAX_BATCH: usize = 256;
/// In a request's params. Two bytes of JSON can take 72 of memory once they are decoded.
const MAX_VALUES: usize = 1_000_000;

pub(super) enum Incoming<'a> {
    /// With no id, a notification.
    Request {
        id: Option<&'a RawValue>,
        method: String,
        params: Option<&'a RawValue>,
    },
    Response {
        id: &'a RawValue,
        outcome: Result<&'a RawValue, Error>,
    },
    Invalid {
        id: Option<&'a RawValue>,
        error: Error,
    },
}

/// The messages of a frame, and whether they came as a batch.
pub(super) fn parse(frame: &[u8]) -> Result<(Vec<Incoming<'_>>, bool), Error> {
    let whole: &RawValue = serde_json::from_slice(frame).map_err(|error| {
        Error::new(ErrorKind::Parse, format!("not JSON ({error}); send one message on each line"))
    })?;
    if !whole.get().starts_with('[') {
        return Ok((vec![classify(whole.get())], false));
    }
    // Counting first needs no memory, however many items there are.
    let count = serde_json::from_str::<Vec<serde::de::IgnoredAny>>(whole.get());
    match count.map_or(0, |items| items.len()) {
        0 => Err(Error::new(ErrorKind::InvalidRequest, "a batch needs at least one message")),
        1..=MAX_BATCH => {
            let items: Vec<&RawValue> = serde_json::from_str(whole.get()).unwrap_or_default();
            Ok((items.into_iter().map(|item| classify(item.get())).collect(), true))
        }
        _ => Err(Error::new(
            ErrorKind::Limit,
            format!("a batch holds at most {MAX_BATCH} messages; split it"),
        )),
    }
}

pub(super) fn classify(message: &str) -> Incoming<'_> {
    #[derive(Deserialize)]
    struct Members<'a> {
        #[serde(borrow)]
        jsonrpc: Option<&'a RawValue>,
        #[serde(default, deserialize_with = "present")]
        id: Option<&'a RawValue>,
        method: Option<&'a RawValue>,
        params: Option<&'a RawValue>,
        #[serde(default, deserialize_with = "present")]
        result: Option<&'a RawValue>,
        error: Option<&'a RawValue>,
    }
    let invalid = |id, problem: &str| Incoming::Invalid {
        id,
        error: Error::new(ErrorKind::InvalidRequest, problem),
    };
    let is_object = message.starts_with('{');
    let members = if is_object { serde_json::from_str::<Members>(message).ok() } else { None };
    let Some(Members { jsonrpc, id, method, params, result, error }) = members else {
        return invalid(None, "a message is a JSON object in which no member appears twice");
    };
    if id.is_some_and(|id| id.get().starts_with(['{', '[', 't', 'f'])) {
        return invalid(None, "`id` must be a string, a number or null");
    }
    match (method, id, result, error) {
        (None, Some(id), _, Some(error)) => {
            let error = serde_json::from_str(error.get());
            let error = error.unwrap_or_else(|e| Error::new(ErrorKind::InvalidRequest, e));
            Incoming::Response { id, outcome: Err(error) }
        }
        (None, Some(id), Some(result), None) => Incoming::Response { id, outcome: Ok(result) },
        _ if jsonrpc.is_none_or(|version| version.get() != "\"2.0\"") => {
            invalid(id, "a request needs \"jsonrpc\":\"2.0\"")
        }
        _ if params.is_some_and(|params| has_too_many_values(params.get())) => Incoming::Invalid {
            id,
            error: Error::new(
                ErrorKind::Limit,
                format!("params hold at most {MAX_VALUES} values; send less"),
            ),
        },
        _ => match method.and_then(|name| serde_json::from_str(name.get()).ok()) {
            Some(method) => Incoming::Request { id, method, params },
            None => invalid(id, "a request needs `method` as a string"),
        },
    }
}

fn has_too_many_values(json: &str) -> bool {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let starts_value = |&byte: &u8| {
        match (std::mem::take(&mut is_escaped), byte) {
            (false, b'\\') => is_escaped = true,
            (false, b'"') => is_quoted = !is_quoted,
            _ => {}
        }
        !is_quoted && matches!(byte, b',' | b'[' | b'{')
    };
    json.len() > MAX_VALUES && json.bytes().filter(starts_value).nth(MAX_VALUES).is_some()
}

/// With no id, a notification.
pub(super) fn request<M: Method>(id: Option<u64>, params: &M::Params) -> String {
    named_request(id, M::NAME, params)
}

pub(super) fn named_request(
    id: Option<u64>,
    method: &str,
    params: &impl serde::Serialize,
) -> String {
    #[derive(serde::Serialize)]
    struct Request<'a, P> {
        jsonrpc: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<u64>,
        method: &'a str,
        params: P,
    }
    encode(&Request { jsonrpc: "2.0", id, method, params })
}

pub(super) fn response(id: &str, outcome: Result<&RawValue, &Error>) -> String {
    match outcome {
        Ok(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        Err(error) => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, encode(error)),
    }
}
