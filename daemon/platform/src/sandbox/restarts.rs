//! A session's sandboxes through a restart of the daemon. A keeper that is let go stays for as long as
//! its commands run, so only one whose loopback has a server on it is taken along.

use std::sync::Arc;

use agentd_protocol::carried::Descriptor;
use serde::{Deserialize, Serialize};

use super::{Policy, Sandbox, Sandboxes, link::Keeper};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CarriedSandboxes {
    creations: Vec<String>,
    islands: Vec<Island>,
}

#[derive(Serialize, Deserialize)]
struct Island {
    policy: Arc<Policy>,
    env: Vec<(String, String)>,
    keeper: (Descriptor, i32),
}

impl Sandboxes {
    pub fn carry(&self) -> CarriedSandboxes {
        let mut islands = Vec::new();
        for sandbox in self.running.lock().iter().filter(|sandbox| sandbox.must_be_kept()) {
            if let Ok(keeper) = sandbox.keeper.carry() {
                islands.push(Island {
                    policy: sandbox.policy.clone(),
                    env: sandbox.env.clone(),
                    keeper,
                });
            }
        }
        CarriedSandboxes { creations: self.creations.all(), islands }
    }

    pub fn take_up(&self, CarriedSandboxes { creations, islands }: CarriedSandboxes) {
        self.creations.add(creations);
        for Island { policy, env, keeper } in islands {
            if let Ok(keeper) = Keeper::take_up(keeper) {
                let sandbox = Sandbox { policy, stamp: None, env, is_an_island: true, keeper };
                self.running.lock().push(Arc::new(sandbox));
            }
        }
    }
}
