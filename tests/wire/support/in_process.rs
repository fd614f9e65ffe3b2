//! A daemon with hooks that no binary has, and which therefore runs in the test's own process.

use std::{collections::BTreeMap, sync::Arc};

use agentd_protocol::socket::Location;
use agentd_server::ExtraHooks;
use tokio::runtime::Runtime;

use super::{Value, World, json, write};

impl World {
    /// `hooks` gets the environment of each run's session.
    pub fn serve_with_hooks(&self, hooks: ExtraHooks) -> Runtime {
        // A sandbox's keeper would be this test program.
        let settings = self.home.join("settings.json");
        let mut fields: Value = serde_json::from_slice(&std::fs::read(&settings).unwrap()).unwrap();
        fields["sandbox"] = json!({ "default": "off" });
        write(settings, fields.to_string());
        let runtime = Runtime::new().unwrap();
        let _entered = runtime.enter();
        let location = Location::at(Some(self.home.clone())).unwrap();
        let listener = location.listen().unwrap();
        let env = BTreeMap::from([("PATH".into(), std::env::var("PATH").unwrap())]);
        let daemon = agentd_server::new_daemon(location, Arc::new(env), hooks);
        runtime.spawn(async move { agentd_server::accept(&daemon, &listener).await });
        runtime
    }
}
