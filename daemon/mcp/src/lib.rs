//! The MCP client: a session's servers, and their tools as ours. Knows no configuration file's
//! place, and no hook.

mod connection;
mod content;
mod elicit;
mod entry;
mod names;
mod server;
mod tools;
mod transport;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use agentd_platform::Processes;
use parking_lot::Mutex;

pub use self::{
    entry::{Entry, File},
    names::{check_name, prefix},
    server::Server,
    tools::Link,
};

/// A session's servers. Each ends once the pool and all runs have let go of it.
#[derive(Default)]
pub struct Pool(Mutex<Vec<Arc<Server>>>);

/// What a server is started with.
#[derive(Clone)]
pub struct Surroundings {
    pub cwd: PathBuf,
    /// For `$NAME` in an entry.
    pub env: Arc<BTreeMap<String, String>>,
    /// What a server's process inherits.
    pub inherited: Arc<BTreeMap<String, String>>,
    pub proxy: Option<String>,
    pub processes: Processes,
    pub client: Arc<agentd_llm::Client>,
}

impl Pool {
    /// Keeps the servers whose entries are as they were. It connects to none.
    pub fn settle(
        &self,
        entries: Vec<(String, Entry)>,
        surroundings: &Surroundings,
    ) -> Vec<Arc<Server>> {
        let mut servers = self.0.lock();
        let keep_or_make = |(name, entry)| {
            let known =
                servers.iter().find(|known| known.name == name && known.entry == entry).cloned();
            let server =
                known.unwrap_or_else(|| Arc::new(Server::new(name, entry, surroundings.clone())));
            *server.surroundings.lock() = surroundings.clone();
            server
        };
        *servers = entries.into_iter().map(keep_or_make).collect();
        servers.clone()
    }

    pub fn find(&self, name: &str) -> Option<Arc<Server>> {
        self.0.lock().iter().find(|server| server.name == name).cloned()
    }
}
