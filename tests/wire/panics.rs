//! A bug that strikes in one session.

use std::{collections::BTreeMap, sync::Arc};

use agentd_agent::{Hook, Output, Run, Stop, Tool, Verdict};
use agentd_protocol::{ToolCall, socket::Location};
use async_trait::async_trait;
use tokio::runtime::Runtime;

use crate::support::*;

/// Panics at the point that it names.
struct Sabotage(String);

#[async_trait]
impl Hook for Sabotage {
    async fn before_turn(&self, _: &Run) -> Result<(), Stop> {
        assert_ne!(self.0, "before_turn");
        Ok(())
    }

    async fn before_tool(&self, _: &Run, _: &dyn Tool, _: &mut ToolCall) -> Verdict {
        assert_ne!(self.0, "before_tool");
        Verdict::Allow
    }

    async fn after_tool(&self, _: &Run, _: &ToolCall, _: &mut Output) {
        assert_ne!(self.0, "after_tool");
    }

    async fn after_run(&self, _: &Run) {
        assert_ne!(self.0, "after_run");
    }
}

/// No binary has such a hook, so this daemon runs in the test's own process.
fn serve_with_sabotage(world: &World) -> Runtime {
    let runtime = Runtime::new().unwrap();
    let _entered = runtime.enter();
    let location = Location::at(Some(world.home.clone())).unwrap();
    let listener = location.listen().unwrap();
    let env = BTreeMap::from([("PATH".into(), std::env::var("PATH").unwrap())]);
    let daemon = agentd_server::new_daemon(location, Arc::new(env), |env| {
        vec![Arc::new(Sabotage(env.get("AGENTD_SABOTAGE").cloned().unwrap_or_default()))]
    });
    runtime.spawn(async move { agentd_server::accept(&daemon, listener).await });
    runtime
}

#[test]
fn a_panic_fails_one_run_and_spares_its_session_and_the_others() {
    for point in ["before_turn", "before_tool", "after_tool", "after_run"] {
        let (held, gate) = Reply::stream().gate();
        let world = World::new([held.say("spared").finish("stop")]);
        let _daemon = serve_with_sabotage(&world);
        let mut other = world.session();
        other.prompt("wait");
        world.model.request(0);

        let env =
            |point| json!({ "PATH": std::env::var("PATH").unwrap(), "AGENTD_SABOTAGE": point });
        world.model.push((0..4).map(|_| {
            Reply::depending(|request| match request["messages"].as_array().unwrap().len() {
                2 => Reply::bash("true"),
                _ => Reply::text("fine"),
            })
        }));
        let mut struck = world.session_with(json!({ "env": env(point) }));
        let end = struck.run("first").pop().unwrap();
        assert_eq!(end["outcome"], "failed", "{point}");
        assert_has(&text(&end["error"]), &["hit a bug", "log"]);

        struck.call("session/configure", json!({ "env": env("") }));
        assert_eq!(struck.run("second").pop().unwrap()["outcome"], "done", "{point}");
        let entries = stored(&struck.path);
        let role = |role: &'static str| {
            entries
                .iter()
                .map(|entry| &entry["message"])
                .filter(move |message| message["role"] == role)
        };
        let calls = role("assistant").filter(|reply| reply["stopReason"] == "toolUse");
        assert_eq!(
            (role("user").count(), role("toolResult").count()),
            (2, calls.count()),
            "{point}"
        );

        drop(gate);
        assert_eq!(other.next("run_end")["text"], "spared");
    }
}
