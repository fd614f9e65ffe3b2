//! Runs, queues, sessions, jobs and connections through a restart.

use std::fs;

use super::*;
use crate::support::{files::*, jobs::*, stage::Stage, team};

/// A command that has a restart wait until the test releases it.
fn paused(name: &str, then: &str) -> Reply {
    Reply::bash(&format!("{}; {then}", pause(name))).usage(100, 10)
}

#[test]
fn a_run_goes_on_after_its_turn_with_its_queue_its_environment_and_its_numbers() {
    let script = [
        paused("go", "echo one >> log"),
        Reply::bash("echo ${#PRIVATE_VALUE} >> log").usage(100, 10),
        Reply::text("first").usage(100, 10),
        Reply::text("second").usage(100, 10),
    ];
    let world = World::new(script);
    let daemon = world.serve();
    let env = json!({ "PATH": std::env::var("PATH").unwrap(), "HOME": world.root, "PRIVATE_VALUE": "only-in-memory" });
    let mut frontend = world.session_with(json!({ "env": env }));
    let accepted = frontend.prompt("go");
    let waiting = frontend.send("prompt/wait", json!({ "promptId": accepted["promptId"] }));
    let mut events = frontend.until("tool_output");
    frontend.call("session/prompt", json!({ "text": "more", "delivery": "followUp" }));

    let restarting = begin_restart(&world, "echo one");
    assert_eq!(restarts_of(&daemon), 0);
    release(&world, "go");
    end_restart(restarting);
    events.extend(frontend.until("run_end"));

    assert_eq!((restarts_of(&daemon), world.read("log")), (1, "one\n14\n".into()));
    let end = events.last().unwrap();
    assert_eq!(
        (&end["runId"], &end["outcome"], &end["turns"], &end["usage"]["input"], &end["text"]),
        (&accepted["runId"], &json!("done"), &json!(4), &json!(400), &json!("second"))
    );
    assert_eq!((of_type(&events, "run_start").len(), of_type(&events, "status").len()), (1, 2));
    assert_eq!(frontend.response(waiting)["result"]["text"], "first");
    let [before, after] = [0, 1].map(|request| world.model.messages(request));
    assert_eq!(before, after[..before.len()]);
    assert_one_chain(&stored(&frontend.path));
    let search =
        world.command("grep", &["-rl", "only-in-memory"]).arg(&world.root).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&search.stdout), "");
}

#[test]
fn what_was_changed_before_it_is_checked_and_in_the_receipt_and_can_be_undone() {
    let script =
        [paused("go", "echo BROKEN >> a.txt"), Reply::text("done"), Reply::text("so be it")];
    let world = team::ready(team::project(script));
    let _daemon = world.serve();
    let mut frontend = world.session();
    let end = restart_at_pause(&world, &mut frontend);
    assert_eq!(
        (&end["outcome"], &end["receipt"]["files"][0]["path"], &end["receipt"]["commandCount"]),
        (&json!("unverified"), &json!("a.txt"), &json!(1))
    );
    frontend.call("session/undo", json!({}));
    assert_eq!(world.read("a.txt"), numbered(20));
}

#[test]
fn its_limits_count_what_came_before() {
    for (limit, turns) in [(json!({ "maxTurns": 2 }), 2), (json!({ "maxTokens": 300_000 }), 3)] {
        let busy = |n| Reply::bash(&format!("{}; echo {n}", pause("go"))).usage(100_000, 10);
        let world = World::new((0..5).map(busy))
            .provider(json!({ "models": [{ "id": "small", "contextWindow": 1_000_000 }] }));
        let _daemon = world.serve();
        let mut frontend = world.session();
        let mut params = limit;
        params["text"] = "go".into();
        frontend.call("session/prompt", params);
        frontend.until("tool_output");
        let restarting = begin_restart(&world, &frontend.id);
        release(&world, "go");
        end_restart(restarting);
        let end = frontend.next("run_end");
        assert_eq!((&end["outcome"], &end["turns"]), (&json!("limit"), &json!(turns)));
    }
}

#[test]
fn other_runs_are_held_between_turns_and_go_on_if_the_caller_leaves() {
    let world = World::new([paused("slow", "true")]);
    let daemon = world.serve();
    let mut slow = world.session();
    slow.prompt("go");
    slow.until("tool_output");
    let (restarter, _) = begin_restart(&world, &slow.id);
    let mut held = world.session();
    held.prompt("go");
    assert_has(&held.next("notice")["message"], &["restart"]);
    assert_eq!(world.model.count(), 1);

    world.model.push(texts(&["held", "slow"]));
    drop(restarter);
    assert_eq!(held.next("run_end")["text"], "held");
    release(&world, "slow");
    assert_eq!((&slow.next("run_end")["text"], restarts_of(&daemon)), (&json!("slow"), 0));
}

#[test]
fn it_waits_for_a_subagent() {
    let delegate = ("subagent", json!({ "agent": "general", "tasks": ["look"] }));
    let script = [
        Reply::calls(&[delegate]),
        paused("go", "true"),
        Reply::text("found"),
        Reply::text("done"),
    ];
    let world =
        World::new(script).home_file("agents/general.md", "---\ndescription: Any\n---\nWork.");
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "tools": ["+subagent"] }));
    frontend.prompt("go");
    world.model.request(1);
    let restarting = begin_restart(&world, "echo waiting");
    release(&world, "go");
    end_restart(restarting);
    let events = frontend.until("run_end");
    assert_has(&results(&events)[0].0, &["found"]);
    assert_eq!(events.last().unwrap()["text"], "done");
}

#[test]
fn a_session_with_no_file_and_one_that_is_unloaded_keep_all_that_they_have() {
    let world = World::new([Reply::text("a"), Reply::text("b"), Reply::text("c")]);
    let _daemon = world.serve();
    let mut unsaved = world.session_with(json!({ "noSession": true }));
    unsaved.run("one");
    let env = json!({ "PATH": std::env::var("PATH").unwrap(), "MINE": "kept" });
    let mut unloaded = world.session_with(json!({ "env": env }));
    unloaded.run("two");
    unloaded.call("session/detach", json!({}));
    eventually("it is unloaded", || {
        !unsaved.call("daemon/status", json!({})).to_string().contains(&unloaded.id)
    });
    restart(&world);
    unsaved.run("three");
    assert_eq!(world.model.transcript(2), ["user: one", "assistant: a", "user: three"]);
    assert_has(&unloaded.call("session/shell", json!({ "command": "echo $MINE" })), &["kept"]);
}

#[test]
fn a_connection_keeps_half_a_frame_its_backlog_its_tools_and_its_feeds() {
    let long = "x".repeat(2_000_000);
    let world = World::new([
        Reply::text(&long),
        Reply::calls(&[("weather", json!({}))]),
        Reply::text("ok"),
    ])
    .provider(json!({ "models": [{ "id": "small", "contextWindow": 10_000_000 }] }));
    let _daemon = world.serve();
    let mut slow_reader = world.session();
    let tool = json!({ "name": "weather", "description": "Says it" });
    slow_reader.call("tools/register", json!({ "tools": [tool] }));
    let mut watcher = world.connect();
    watcher.call("daemon/watch", json!({}));
    let prompt_id = slow_reader.prompt("go")["promptId"].clone();
    watcher.call("prompt/wait", json!({ "sessionId": slow_reader.id, "promptId": prompt_id }));
    watcher.write(r#"{"jsonrpc":"2.0","id":77,"met"#);

    restart(&world);
    restart(&world);
    watcher.write("hod\":\"daemon/status\"}\n");
    assert_eq!(watcher.response(77)["result"]["sessions"][0]["outcome"], "done");
    assert!(streamed(&slow_reader.until("run_end")) == long);
    slow_reader.call("session/rename", json!({ "name": "later" }));
    watcher.take(|message| message["params"]["name"] == "later");
    slow_reader.prompt("again");
    slow_reader.serve("tool/call", json!({ "text": "rain" }));
    assert_eq!(results(&slow_reader.until("run_end")), [("rain".into(), false)]);
}

#[test]
fn an_extension_hears_of_the_end_and_is_started_again_before_the_run_goes_on() {
    let hooks = ["sessionEnd", "turnStart"];
    let mut stage = Stage::hooked([paused("go", "true"), Reply::text("done")], &hooks);
    stage.user.prompt("go");
    stage.hook("turnStart", json!({}));
    stage.user.until("tool_output");
    let restarting = begin_restart(&stage.world, &stage.user.id);
    release(&stage.world, "go");
    let end = stage.request("hook/sessionEnd");
    stage.extension.call("extension/store", json!({ "customType": "mine", "data": "last words" }));
    let asking = stage.extension.send("dialog/open", json!({ "title": "Sure?" }));
    assert_has(&stage.extension.response(asking)["error"]["message"], &["restarting"]);
    stage.extension.respond(&end, json!({}));
    stage.extension = stage.puppet.with_hooks(&hooks);
    end_restart(restarting);
    assert_eq!(stage.hook("turnStart", json!({}))["turn"], 2);
    assert_eq!(stage.user.next("run_end")["text"], "done");
    assert_has(&fs::read_to_string(&stage.user.path).unwrap(), &["last words"]);
}

#[test]
fn a_job_goes_on_in_the_same_sessions() {
    fn reply(request: &Value) -> Reply {
        let id = task_in(request);
        match request["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["role"] == "assistant")
            .count()
        {
            0 => paused("go", &format!("echo x >> {id}")),
            1 => Reply::calls(&[mark(&id, "done")]),
            _ => Reply::text("over"),
        }
    }
    for flags in [&[][..], &["--parallel", "2"]] {
        let world = committed(World::new((0..6).map(|_| Reply::depending(reply))).job(job_of(2)));
        let _daemon = world.serve();
        let job =
            Process::spawn(&mut world.agentctl(&[&["job", "run", "job.json"], flags].concat()));
        world.model.request(0);
        let restarting = begin_restart(&world, "echo waiting");
        release(&world, "go");
        end_restart(restarting);
        assert_eq!(job.finish().code, Some(0));
        let status = json_of(&world, &["job", "status"]);
        assert_eq!(standings(&status), ["t1 done checked", "t2 done checked"]);
        assert_eq!(
            (&status["spent"]["sessions"], &status["spent"]["recoveries"]),
            (&json!(2), &json!(0))
        );
        assert_eq!([world.read("t1"), world.read("t2")], ["x\n", "x\n"]);
    }
}

/// Restarts while the run's command waits in [`paused`], and returns the run's end.
fn restart_at_pause(world: &World, frontend: &mut Frontend) -> Value {
    frontend.prompt("go");
    frontend.until("tool_output");
    let restarting = begin_restart(world, &frontend.id);
    release(world, "go");
    end_restart(restarting);
    frontend.next("run_end")
}

#[test]
fn a_run_keeps_the_check_that_it_began_with() {
    let script =
        [paused("go", "echo BROKEN >> a.txt"), Reply::text("done"), Reply::text("so be it")];
    let world = team::ready(team::project(script));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.until("tool_output");
    fs::write(world.project.join(".agentd/verify.json"), r#"{"command": "true"}"#).unwrap();
    let restarting = begin_restart(&world, &frontend.id);
    release(&world, "go");
    end_restart(restarting);
    let end = frontend.next("run_end");
    assert_eq!(
        (&end["outcome"], &end["receipt"]["checks"][0]["command"]),
        (&json!("unverified"), &json!("sh check.sh"))
    );
}

#[test]
fn a_secret_that_has_left_its_file_is_still_masked() {
    let secret = "plain-words-that-open-a-door";
    let script =
        [paused("go", "mv .env moved"), Reply::bash("cut -d= -f2 moved"), Reply::text("done")];
    let world = World::new(script).file(".env", format!("PASSWORD={secret}\n"));
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "mode": "auto" }));
    restart_at_pause(&world, &mut frontend);
    let told = world.model.transcript(2).pop().unwrap();
    assert!(told.contains("PASSWORD") && !told.contains(secret), "{told}");
}

#[test]
fn tools_that_the_model_has_enabled_stay_so() {
    let world =
        World::new([Reply::enable("background"), paused("go", "true"), Reply::text("done")]);
    let _daemon = world.serve();
    restart_at_pause(&world, &mut world.session());
    assert_has(&world.model.tools(2).join(" "), &["background_task"]);
}
