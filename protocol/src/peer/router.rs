//! The methods that one end of a connection serves. Knows no transport.

use std::{collections::BTreeMap, panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use jsonrpsee::{ConnectionId, MethodCallback, RpcModule};
use jsonrpsee_types::{ErrorObjectOwned, Id, Params};
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;

use super::envelope::{self, Incoming};
use crate::{
    Error, ErrorKind,
    method::{Method, Routes, Serves},
    text::clip,
};

/// A handler from JSON to JSON. With one type for all, jsonrpsee's code is not copied for each method.
type Untyped<C> = Arc<dyn Fn(Arc<C>, Option<&str>) -> Result<Serving, Error> + Send + Sync>;
type Serving = BoxFuture<'static, Result<Box<RawValue>, Error>>;

/// Handlers that share a context `C`.
pub struct Router<C> {
    module: RpcModule<C>,
    slow: Vec<&'static str>,
    redoable: Vec<&'static str>,
    only_at_standstill: Option<&'static [&'static str]>,
}

impl<C: Send + Sync + 'static> Router<C> {
    pub fn new(context: Arc<C>) -> Self {
        Self {
            module: RpcModule::from_arc(context),
            slow: Vec::new(),
            redoable: Vec::new(),
            only_at_standstill: None,
        }
    }

    /// Serves `M` in turn: the next message is read once it is done, and its reply goes out ahead
    /// of every event that it causes. The handler must not wait for the other end.
    pub fn on<M: Method, F>(self, handler: fn(Arc<C>, M::Params) -> F) -> Self
    where
        F: Future<Output = Result<M::Result, Error>> + Send + 'static,
    {
        self.route(M::NAME, handler, ensure_camel_case)
    }

    /// As [`Self::on`], for a method of another protocol.
    pub fn named<P, R, F>(self, name: &'static str, handler: fn(Arc<C>, P) -> F) -> Self
    where
        P: DeserializeOwned + Send + 'static,
        R: Serialize + 'static,
        F: Future<Output = Result<R, Error>> + Send + 'static,
    {
        self.route(name, handler, |_| Ok(()))
    }

    fn route<P, R, F>(
        self,
        name: &'static str,
        handler: fn(Arc<C>, P) -> F,
        check: fn(&str) -> Result<(), Error>,
    ) -> Self
    where
        P: DeserializeOwned + Send + 'static,
        R: Serialize + 'static,
        F: Future<Output = Result<R, Error>> + Send + 'static,
    {
        let untyped = move |context, params: Option<&str>| {
            let serving = handler(context, decode(params)?);
            Ok(serving.map(encode_result).boxed())
        };
        self.register(name, Arc::new(untyped), check)
    }

    fn register(
        mut self,
        name: &'static str,
        handler: Untyped<C>,
        check: fn(&str) -> Result<(), Error>,
    ) -> Self {
        let call = move |params: Params<'static>, context, _| {
            let handler = handler.clone();
            let outcome = async move {
                check(params.as_str().unwrap_or_default())?;
                handler(context, params.as_str())?.await
            };
            outcome.map_err(|e: Error| ErrorObjectOwned::owned(e.code, e.message, e.data))
        };
        self.module.register_async_method(name, call).expect("each method is routed once");
        self
    }

    /// Starts `M` in turn, and lets it finish beside the messages after it.
    pub fn on_slow<M: Method, F>(self, handler: fn(Arc<C>, M::Params) -> F) -> Self
    where
        F: Future<Output = Result<M::Result, Error>> + Send + 'static,
    {
        self.on::<M, F>(handler).slowly(M::NAME)
    }

    /// Has a routed method served as by [`Self::on_slow`].
    pub fn slowly(mut self, name: &'static str) -> Self {
        self.slow.push(name);
        self
    }

    /// Lets a slow method rest while it waits. After a restart it is then served from its start.
    pub fn redoing(mut self, name: &'static str) -> Self {
        self.redoable.push(name);
        self
    }

    /// Refuses all other methods while the daemon stands still, as they might wait for ever.
    pub fn at_standstill_only(self, names: &'static [&'static str]) -> Self {
        Self { only_at_standstill: Some(names), ..self }
    }

    pub(super) fn is_refused_now(&self, method: &str) -> bool {
        let is_left_out = self.only_at_standstill.is_some_and(|names| !names.contains(&method));
        is_left_out && crate::standstill::is_still()
    }

    pub(super) fn is_redoable(&self, method: &str) -> bool {
        self.redoable.contains(&method)
    }

    pub(super) fn is_slow(&self, method: &str) -> bool {
        self.slow.contains(&method)
    }

    /// Resolves to the response, or to nothing for a notification.
    pub(super) fn call(
        &self,
        id: Option<&RawValue>,
        method: &str,
        params: Option<&RawValue>,
    ) -> BoxFuture<'static, Option<String>> {
        let id = id.map(|id| id.get().to_owned());
        let Some(MethodCallback::Async(callback)) = self.module.method(method) else {
            let name: String = method.chars().take(100).collect();
            let problem = format!("no method {name:?}; `rpc.discover` lists them");
            let error = Error::new(ErrorKind::MethodNotFound, problem);
            return std::future::ready(id.map(|id| envelope::response(&id, Err(&error)))).boxed();
        };
        // jsonrpsee's `Id` cannot hold every legal id, so the real one goes on afterwards.
        let params = Params::new(params.map(RawValue::get)).into_owned();
        let served = callback(Id::Null, params, ConnectionId(0), usize::MAX, Default::default());
        Box::pin(async move {
            let served = AssertUnwindSafe(served).catch_unwind().await.ok();
            let outcome = match served.as_ref().map(|r| envelope::classify(r.as_json().get())) {
                Some(Incoming::Response { outcome, .. }) => outcome,
                _ => Err(Error::new(ErrorKind::Internal, "the request hit a bug; see the log")),
            };
            Some(envelope::response(&id?, outcome.as_deref()))
        })
    }
}

impl<C: Send + Sync + 'static> Routes<C> for Router<C> {
    fn serving<M: Method>(self) -> Self
    where
        C: Serves<M>,
    {
        if C::IS_SLOW { self.on_slow::<M, _>(C::serve) } else { self.on::<M, _>(C::serve) }
    }
}

/// Unknown params may be a later release's, but `max_cost` is a limit that would be lost in silence.
fn ensure_camel_case(params: &str) -> Result<(), Error> {
    let members: BTreeMap<String, IgnoredAny> = serde_json::from_str(params).unwrap_or_default();
    match members.keys().find(|name| name.trim_start_matches('_').contains(['_', '-'])) {
        Some(name) => Err(Error::new(
            ErrorKind::InvalidParams,
            format!("wrong params: names are camelCase, unlike {:?}", clip(name, 100)),
        )),
        None => Ok(()),
    }
}

fn encode_result<R: Serialize>(outcome: Result<R, Error>) -> Result<Box<RawValue>, Error> {
    serde_json::value::to_raw_value(&outcome?)
        .map_err(|error| Error::new(ErrorKind::Internal, error))
}

fn decode<P: DeserializeOwned>(params: Option<&str>) -> Result<P, Error> {
    let invalid = |problem| Error::new(ErrorKind::InvalidParams, problem);
    let params = params.filter(|&params| params != "[]").unwrap_or("{}");
    if !params.starts_with('{') {
        return Err(invalid("`params` must be an object with named members".into()));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(params))
        .map_err(|error| invalid(format!("wrong params: {error}")))
}
