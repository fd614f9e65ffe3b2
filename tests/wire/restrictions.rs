//! A mode, a sandbox or a choice of tools that the daemon has acknowledged holds.

use std::{fs::File, path::PathBuf, sync::Arc, time::Duration};

use agentd_agent::{Hook, Run, Tool, Verdict};
use agentd_protocol::{Level, ToolCall};
use async_trait::async_trait;

use crate::support::*;

const WAIT: &str = "echo waiting; until [ -e go ]; do sleep 0.01; done";
const READ_ONLY: [&str; 1] = ["read"];

#[test]
fn a_mode_holds_against_a_prompt_that_comes_at_the_same_moment() {
    let world = World::new([]);
    let _daemon = world.serve();
    for attempt in 0..20 {
        let (held, gate) = Reply::stream().gate();
        let call = json!({ "index": 0, "id": "c", "function": { "name": "write", "arguments": r#"{"path":"x","content":"x"}"# } });
        world.model.push([held.fragment(call).finish("tool_calls"), Reply::text("")]);
        let mut prompter = world.session();
        let mut other = world.connect();
        other.id.clone_from(&prompter.id);
        let configured = other.send("session/configure", json!({ "mode": "plan" }));
        prompter.send("session/prompt", json!({ "text": "go" }));
        assert_eq!(other.response(configured)["result"]["mode"], "plan");
        drop(gate);
        assert!(results(&prompter.until("run_end"))[0].1, "attempt {attempt}");
        assert!(!world.has("x"), "attempt {attempt}");
    }
}

#[test]
fn a_sandbox_is_refused_as_busy_or_holds_for_a_prompt_that_comes_at_the_same_moment() {
    let world = World::new([]).settings(json!({ "sandbox": { "default": "off" } }));
    let _daemon = world.serve();
    for attempt in 0..20 {
        let (held, gate) = Reply::stream().gate();
        let arguments = json!({ "command": format!("touch ../outside-{attempt}") }).to_string();
        let call = json!({ "index": 0, "id": "c", "function": { "name": "bash", "arguments": arguments } });
        world.model.push([held.fragment(call).finish("tool_calls"), Reply::text("")]);
        let mut prompter = world.session_with(json!({ "mode": "auto" }));
        let mut other = world.connect();
        other.id.clone_from(&prompter.id);
        prompter.send("session/prompt", json!({ "text": "go" }));
        let configured = other.send("session/configure", json!({ "sandbox": "workspace" }));
        let refusal = other.response(configured)["error"]["data"]["kind"].take();
        drop(gate);
        prompter.until("run_end");
        let has_escaped = world.has(&format!("../outside-{attempt}"));
        assert_eq!(
            refusal,
            if has_escaped { json!("busy") } else { json!(null) },
            "attempt {attempt}"
        );
    }
}

#[test]
fn a_call_that_waited_is_judged_by_the_mode_and_the_tools_that_hold_when_it_runs() {
    for (restriction, reason) in [
        (json!({ "mode": "plan" }), "plan mode"),
        (json!({ "tools": ["-write"] }), "switched write off"),
    ] {
        let calls = [
            ("bash", json!({ "command": WAIT })),
            ("write", json!({ "path": "x", "content": "x" })),
        ];
        let world = World::new([Reply::calls(&calls), Reply::text("")]);
        let _daemon = world.serve();
        let mut frontend = world.session();
        frontend.prompt("go");
        frontend.next("tool_output");
        frontend.call("session/configure", restriction);
        write(world.project.join("go"), "");
        assert_has(&results(&frontend.until("run_end"))[1].0, &[reason]);
        assert!(!world.has("x"));
    }
}

#[test]
fn a_command_that_plan_mode_admitted_is_judged_again_once_it_is_no_longer_confined() {
    let calls = [
        ("bash", json!({ "command": WAIT })),
        ("read", json!({ "path": "go" })),
        ("bash", json!({ "command": "./change" })),
    ];
    let world = World::new([Reply::calls(&calls), Reply::text("")]);
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "mode": "plan" }));
    frontend.prompt("go");
    frontend.next("tool_output");
    frontend.call("session/configure", json!({ "mode": "ask" }));
    write(world.project.join("go"), "");
    assert_has(&frontend.choose("deny"), &["./change"]);
}

#[test]
fn a_removal_holds_for_later_runs_whatever_the_tool_was_called_and_rules_outlast_a_restart() {
    let server = Mcp::echoing(&["t"]);
    let script = texts(&["a", "b"]).into_iter().chain([Reply::bash("touch ran"), Reply::text("c")]);
    let world =
        World::new(script).mcp(json!({ "s": server.entry(json!({ "exposure": "direct" })) }));
    let daemon = world.serve();
    let options = json!({ "tools": ["bash", "grep", "enable_tools"], "ask": ["bash"] });
    let mut frontend = world.session_with(options);
    assert_has(&frontend.run("/tools").pop().unwrap()["text"], &["search_content", "on  mcp:s"]);
    for prompt in ["/tools -search -mcp:s", "one", "two"] {
        frontend.run(prompt);
    }
    daemon.crash();
    world.ctl_with(&[], &["run", "-c", "three"]);
    for request in 0..3 {
        assert_eq!(world.model.tools(request), ["bash", "enable_tools"], "request {request}");
    }
    assert!(!world.has("ran"));
}

#[test]
fn a_prompt_that_joins_a_run_keeps_to_its_tools() {
    let world = World::new([
        Reply::bash(WAIT),
        Reply::text("a"),
        Reply::bash("touch ran"),
        Reply::text("b"),
    ]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("tool_output");
    let joiner =
        Process::spawn(&mut world.agentctl(&["run", "-c", "--tools", "read", "only look"]));
    frontend.next("queue");
    write(world.project.join("go"), "");
    assert_eq!(joiner.finish().stdout, "b\n");
    assert_eq!(world.model.tools(2), READ_ONLY);
    assert!(!world.has("ran"));
}

#[test]
fn a_restriction_that_a_run_cannot_take_up_is_refused_while_it_goes_on() {
    let (held, gate) = Reply::stream().say("a").gate();
    let world = World::new([held.finish("stop")]).file(".agentd/settings.json", "{}");
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "trust": true, "ask": ["edit"] }));
    frontend.prompt("go");
    let restrictions = [
        json!({ "ask": ["bash"] }),
        json!({ "overrides": { "settings": { "permissions": { "deny": ["bash"] } } } }),
        json!({ "trust": false }),
        json!({ "sandbox": "workspace" }),
    ];
    for restriction in &restrictions {
        let mut params = restriction.clone();
        params["session"] = json!(frontend.id);
        assert_eq!(frontend.refused("session/open", params).0, "busy", "{restriction}");
    }
    let unchanged = json!({ "session": frontend.id, "trust": true, "ask": ["edit"] });
    frontend.call("session/open", unchanged);
    drop(gate);
    frontend.until("run_end");
    for restriction in restrictions {
        frontend.call("session/configure", restriction);
    }
}

#[test]
fn a_tool_that_is_taken_from_a_session_is_taken_from_its_running_subagents() {
    let delegate = Reply::calls(&[("subagent", json!({ "agent": "worker", "tasks": ["do it"] }))]);
    let script = [
        delegate,
        Reply::bash(&format!("touch up; {WAIT}")),
        Reply::write("x", "x"),
        Reply::text("a"),
        Reply::text("b"),
    ];
    let world = World::new(script).settings(json!({ "defaultTools": ["+subagents"] }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    eventually("the subagent works", || world.has("up"));
    frontend.prompt("/tools -write");
    write(world.project.join("go"), "");
    assert_eq!(frontend.next("run_end")["text"], "b");
    assert!(!world.has("x") && !world.model.tools(2).contains(&"write".into()));
}

#[test]
fn a_tool_that_was_taken_away_stays_away_after_a_restart_an_undo_and_in_a_fork() {
    let world = World::new(texts(&["a", "b", "c", "d", "e", "f"]));
    let ctl = |arguments: &[&str]| {
        assert_eq!(world.ctl_with(&[], arguments).code, Some(0), "{arguments:?}")
    };
    ctl(&["run", "--name", "source", "one"]);
    ctl(&["run", "-c", "two"]);
    ctl(&["run", "-c", "/tools -bash"]);
    ctl(&["run", "-c", "three"]);
    ctl(&["session", "undo", "source"]);
    ctl(&["run", "-c", "four"]);
    let file = stored(text(&world.report(&["session", "list"])[0]["path"]).as_ref());
    let second = file.iter().find(|entry| entry["message"]["content"][0]["text"] == "two").unwrap();
    ctl(&["session", "fork", "source", &text(&second["id"]), "--name", "copy"]);
    ctl(&["run", "--session", "copy", "five"]);
    ctl(&["run", "--session", "copy", "--tools", "+bash", "six"]);
    let has_bash: Vec<_> =
        (0..6).map(|request| world.model.tools(request).contains(&"bash".into())).collect();
    assert_eq!(has_bash, [true, true, false, false, false, true]);
}

#[test]
fn a_copy_has_the_mode_the_sandbox_and_the_profile_that_its_source_has_now() {
    let world = World::new(texts(&["a", "b", "the plan", "done"]))
        .settings(json!({ "profiles": { "careful": {} } }));
    let daemon = world.serve();
    let mut frontend = world.session_with(json!({ "mode": "auto" }));
    frontend.run("one");
    frontend.run("two");
    frontend.call(
        "session/configure",
        json!({ "mode": "ask", "sandbox": "workspace", "profile": "careful" }),
    );
    frontend.call("session/configure", json!({ "mode": "plan" }));
    let fork = frontend.call("session/fork", json!({ "entry": frontend.entry("two") }));
    frontend.call("session/goto", json!({ "entry": frontend.entry("a") }));
    let clone = frontend.call("session/clone", json!({}));
    daemon.crash();

    let _daemon = world.serve();
    let mut frontend = world.connect();
    for copy in [fork, clone] {
        frontend.open(copy["sessionId"].clone());
        assert_has(
            &frontend.run("/mode").pop().unwrap()["text"],
            &["profile careful, mode plan, sandbox workspace"],
        );
    }
    frontend.prompt("plan it");
    frontend.choose("execute");
    assert_has(&notices(&frontend.until("run_end")).concat(), &["the mode is now ask"]);
}

#[test]
fn stored_sessions_keep_the_tools_that_were_withheld_or_taken_away() {
    for (name, expected) in [
        ("plan-0.1.jsonl", &["read", "bash", "edit", "write", "enable_tools"][..]),
        ("choices-v1.jsonl", &["read", "edit", "write", "enable_tools"]),
    ] {
        let world = World::new([]);
        let _daemon = world.serve();
        let mut frontend = world.connect();
        frontend.open(adopt(&world, name).to_str());
        let setup = frontend.call("session/configure", json!({ "mode": "default" }));
        assert_eq!(setup["tools"], json!(expected), "{name}");
    }
}

#[test]
fn a_session_answers_while_its_file_is_being_read_again() {
    let Ran { mut frontend, daemon: _daemon, world, .. } = World::new(texts(&["a"])).run();
    // Another program has replaced the file, and still holds the new one.
    let draft = frontend.path.with_extension("draft");
    std::fs::copy(&frontend.path, &draft).unwrap();
    let held = File::open(&draft).unwrap();
    held.lock().unwrap();
    std::fs::rename(&draft, &frontend.path).unwrap();

    let reading = frontend.send("session/shell", json!({ "command": "true" }));
    let listing = frontend.send("queue/list", json!({}));
    let first = frontend.take(|message| message["id"] == reading || message["id"] == listing);
    assert_eq!(first["id"], listing);
    assert_eq!(frontend.response(reading)["error"]["data"]["kind"], "locked");
    drop(held);
    world.model.push([Reply::text("b")]);
    assert_eq!(frontend.run("again").pop().unwrap()["text"], "b");
}

/// Holds each call at the last moment until a file exists, as the saving of a large project does.
struct Delay(PathBuf);

#[async_trait]
impl Hook for Delay {
    async fn before_execute(&self, run: &Run, _: &dyn Tool, _: &ToolCall) -> Verdict {
        run.notice(Level::Info, "held".into());
        while !self.0.exists() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Verdict::Allow
    }
}

#[test]
fn a_call_does_not_run_in_a_mode_that_was_chosen_as_it_was_about_to_start() {
    for (first, then) in [("plan", "ask"), ("auto", "ask"), ("auto", "plan")] {
        let world =
            World::new([Reply::bash("sh make.sh"), Reply::text("")]).file("make.sh", "touch made");
        let _daemon = world.serve_with_hooks(|env| {
            vec![Arc::new(Delay(env.get("GO").cloned().unwrap_or_default().into()))]
        });
        let go = world.root.join("go");
        let env = json!({ "PATH": std::env::var("PATH").unwrap(), "GO": go });
        let mut frontend = world.session_with(json!({ "mode": first, "env": env }));
        frontend.prompt("go");
        while frontend.next("notice")["message"] != "held" {}
        frontend.call("session/configure", json!({ "mode": then }));
        write(go, "");
        assert_has(&results(&frontend.until("run_end"))[0].0, &[&format!("chose {then} mode")]);
        assert!(!world.has("made"), "from {first} to {then}");
    }
}
