//! The MCP client: a session's servers, and their tools as ours. Knows no configuration file's
//! place, and no hook.

mod connection;
mod content;
mod elicit;
mod entry;
mod handshake;
mod login;
mod names;
mod server;
mod tools;
mod transport;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use agentd_platform::Processes;
use parking_lot::Mutex;

pub use self::{
    entry::{Entry, File},
    login::Login,
    names::{check_name, name_pattern, prefix},
    server::Server,
    tools::Link,
};

/// A session's servers. Each ends once the pool and all runs have let go of it.
#[derive(Default)]
pub struct Pool(Mutex<Vec<Arc<Server>>>);

/// What a server is started with.
#[derive(Clone)]
pub struct Surroundings {
    /// Ours, where logins are kept.
    pub home: PathBuf,
    pub cwd: PathBuf,
    /// For `$NAME` in an entry.
    pub env: Arc<BTreeMap<String, String>>,
    /// What a server's process inherits.
    pub inherited: Arc<BTreeMap<String, String>>,
    pub proxy: Option<String>,
    pub processes: Processes,
    pub client: Arc<agentd_llm::Client>,
}

impl Surroundings {
    /// One of an entry's values, which may be written as a key is.
    async fn resolve(&self, entry: &Entry, name: &str, written: &str) -> Result<String, String> {
        self.client.resolve(name, &entry.as_key(written), &self.env).await
    }
}

impl Pool {
    /// A server for each entry: the pool's own if its entry is as it was, or else a new one. It
    /// connects to none, and leaves the pool as it is.
    pub fn servers_for(
        &self,
        entries: Vec<(String, Entry)>,
        surroundings: &Surroundings,
    ) -> Vec<Arc<Server>> {
        let known_or_new = |(name, entry): (String, Entry)| match self.find(&name) {
            Some(known) if known.entry == entry => known,
            _ => Arc::new(Server::new(name, entry, surroundings.clone())),
        };
        entries.into_iter().map(known_or_new).collect()
    }

    /// Makes these the session's servers. One that is started from now on has these surroundings.
    pub fn keep(&self, servers: Vec<Arc<Server>>, surroundings: &Surroundings) {
        for server in &servers {
            *server.surroundings.lock() = surroundings.clone();
        }
        *self.0.lock() = servers;
    }

    pub fn find(&self, name: &str) -> Option<Arc<Server>> {
        self.0.lock().iter().find(|server| server.name == name).cloned()
    }
}
