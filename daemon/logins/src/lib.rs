//! Proving who the user is where a fixed key does not do: logins in a browser, and the clouds' own
//! credentials. Knows no model and no session. Every token that passes through here is masked from then on.

mod browser;
mod chatgpt;
mod clouds;
mod id_token;
mod store;
mod web;

pub use self::{
    browser::{BrowserLogin, Callback},
    chatgpt::ChatGpt,
    clouds::{Cloud, Signer, aws_region},
    store::Slot,
    web::Web,
};

type Env = std::sync::Arc<std::collections::BTreeMap<String, String>>;

/// Why there is no token. Its text holds no secret.
pub enum Problem {
    /// A server could not be reached, or is down.
    Passing(String),
    Lasting(String),
}

impl From<Problem> for String {
    fn from(problem: Problem) -> Self {
        let (Problem::Passing(text) | Problem::Lasting(text)) = problem;
        text
    }
}

impl From<String> for Problem {
    fn from(text: String) -> Self {
        Self::Lasting(text)
    }
}
