//! A bug that strikes in one session.

use std::sync::Arc;

use agentd_agent::{Hook, Output, Run, Stop, Tool, Verdict};
use agentd_protocol::ToolCall;
use async_trait::async_trait;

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

#[test]
fn a_panic_fails_one_run_and_spares_its_session_and_the_others() {
    for point in ["before_turn", "before_tool", "after_tool", "after_run"] {
        let (held, gate) = Reply::stream().gate();
        let world = World::new([held.say("spared").finish("stop")]);
        let _daemon = world.serve_with_hooks(|env| {
            vec![Arc::new(Sabotage(env.get("AGENTD_SABOTAGE").cloned().unwrap_or_default()))]
        });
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
