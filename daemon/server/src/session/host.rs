//! A session as its run sees it.

use std::sync::Arc;

use agentd_agent::{Context, Host};
use agentd_protocol::{Delivery, EntryBody, Error, Event, Question, Resolution};
use async_trait::async_trait;
use serde_json::Value;

use super::Handle;
use crate::storage;

#[async_trait]
impl Host for Handle {
    fn emit(&self, event: Event) {
        self.send(|session| session.emit(event));
    }

    async fn append(&self, entries: Vec<EntryBody>) -> Result<(), Error> {
        self.call(|session| session.append(entries)).await
    }

    async fn context(&self) -> Result<Arc<Context>, Error> {
        self.call(|session| session.log.context().map_err(storage)).await
    }

    async fn custom_data(&self, custom_type: &'static str) -> Result<Vec<Value>, Error> {
        self.call(|session| session.log.custom_data(custom_type).map_err(storage)).await
    }

    async fn deliver(&self, delivery: Delivery) -> Result<bool, Error> {
        self.call(move |session| session.deliver(delivery)).await
    }

    async fn ask(&self, question: Question) -> Result<Resolution, Error> {
        Handle::ask(self, question).await
    }
}
