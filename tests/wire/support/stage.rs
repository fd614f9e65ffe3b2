//! A session with one extension, which the test plays.

use super::*;

/// A daemon, and a session whose one extension has registered this.
pub struct Stage {
    pub extension: Frontend,
    pub user: Frontend,
    pub puppet: Puppet,
    _daemon: Process,
    pub world: World,
}

impl Stage {
    pub fn new(world: World, registration: Value) -> Self {
        let puppet = Puppet::new();
        let world = world.home_file("extensions/mine", &puppet.script);
        let (_daemon, mut user) = (world.serve(), world.session());
        let extension = puppet.launched(registration).0;
        user.until("extensions_changed");
        Self { extension, user, puppet, _daemon, world }
    }

    pub fn hooked(script: impl IntoIterator<Item = Reply>, hooks: &[&str]) -> Self {
        Self::new(World::new(script), json!({ "hooks": hooks }))
    }

    #[track_caller]
    pub fn hook(&mut self, name: &str, answer: Value) -> Value {
        self.extension.serve(&format!("hook/{name}"), answer)
    }

    pub fn request(&mut self, method: &str) -> Value {
        self.extension.take(|message| message["method"] == method)
    }

    pub fn system(&self, request: usize) -> String {
        text(&self.world.model.messages(request)[0]["content"])
    }
}

pub fn command(name: &str) -> Value {
    json!({ "commands": [{ "name": name, "description": "Mine" }] })
}
