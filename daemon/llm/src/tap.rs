//! A say in a request as it goes over HTTP.

use std::collections::BTreeMap;

use async_trait::async_trait;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::credentials::is_secret_header;

#[async_trait]
pub trait Tap: Send + Sync {
    async fn outgoing(&self, model: &str, headers: &mut Headers, body: &mut String);

    async fn incoming(&self, model: &str, status: u16, headers: &Headers);
}

/// Those that hold a credential can be replaced, but not read.
pub struct Headers(pub(crate) HeaderMap);

impl Headers {
    pub fn shown(&self) -> BTreeMap<String, String> {
        let open = self.0.iter().filter(|(name, _)| {
            !is_secret_header(name.as_str()) || name.as_str().contains("ratelimit")
        });
        open.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())))
            .collect()
    }

    /// With no value, the header goes.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<(), String> {
        let unfit = || format!("the header {name:?} has a character that HTTP does not allow");
        let name = HeaderName::try_from(name).map_err(|_| unfit())?;
        match value.map(HeaderValue::try_from).transpose().map_err(|_| unfit())? {
            Some(value) => self.0.insert(name, value),
            None => self.0.remove(name),
        };
        Ok(())
    }
}
