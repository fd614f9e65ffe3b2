//! Child sessions, and what holds for the whole tree of them.

use crate::support::*;

fn delegate(agent: &str, tasks: &[&str]) -> Reply {
    Reply::calls(&[("subagent", json!({ "agent": agent, "tasks": tasks }))])
}

fn world(script: impl IntoIterator<Item = Reply>) -> World {
    World::new(script).settings(json!({ "defaultTools": ["+subagents"] }))
}

fn ends(world: &World, flags: &[&str]) -> Value {
    let events = world.ctl_with(&[], &[&["run", "--json", "go"], flags].concat()).stdout;
    serde_json::from_str::<Value>(events.lines().last().unwrap()).unwrap()["event"].take()
}

#[test]
fn tasks_run_side_by_side_in_real_sessions_with_a_clean_context_and_their_cost_counts_once() {
    let held = |text: &str| {
        let (reply, gate) = Reply::stream().say(text).gate();
        (reply.finish("stop").usage(100, 10), gate)
    };
    let ((first, open_first), (second, open_second)) = (held("found"), held(&"long ".repeat(5000)));
    let world = world([
        delegate("explorer", &["/mode auto", "look at b"]).usage(1, 1),
        first,
        second,
        Reply::text("both").usage(1, 1),
    ]);
    let _daemon = world.serve();
    let mut root = world.session();
    root.prompt("the root's own words");
    let mut tasks = [world.model.transcript(1), world.model.transcript(2)];
    tasks.sort();
    assert_eq!(tasks, [["user: /mode auto"], ["user: look at b"]]);
    assert_eq!(world.model.tools(1), ["read", "search_files", "search_content", "git"]);

    let sessions = root.call("daemon/status", json!({}))["sessions"].take();
    let child = sessions
        .as_array()
        .unwrap()
        .iter()
        .find(|session| session["parentId"] == *root.id)
        .unwrap();
    let mut viewer = world.connect();
    assert_eq!(viewer.attach(&text(&child["sessionId"]), json!({}))["status"], "working");
    drop((open_first, open_second));
    assert_eq!(viewer.next("run_end")["outcome"], "done");
    let events = root.until("run_end");
    let (answer, is_error) = results(&events).remove(0);
    assert!(
        !is_error
            && answer.contains("\nfound\n</task>")
            && answer.len() < 6300
            && answer.contains("The whole answer is in"),
        "{answer}"
    );

    assert_eq!((&events.last().unwrap()["usage"]["input"], world.model.count()), (&json!(202), 4));
    assert_eq!(world.report(&["session", "stats"])["usage"]["input"], 202);
    assert_eq!(world.report(&["usage"])["total"]["input"], 202);
    assert_eq!(world.report(&["session", "list"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_dialog_from_two_levels_down_reaches_the_root_and_its_policy() {
    let script = || {
        [
            delegate("worker", &["tidy up"]),
            delegate("worker", &["remove d"]),
            Reply::bash("rm -rf d"),
        ]
        .into_iter()
        .chain(texts(&["c", "b", "a"]))
    };
    let world = world(script().chain(script())).file("d/f", "");
    assert_has(&ends(&world, &[])["denied"][0]["reason"], &["nobody is there"]);
    assert!(world.has("d"));

    let _daemon = world.serve();
    let mut root = world.session();
    root.prompt("go");
    let ask = root.asked();
    assert_has(&ask["params"]["title"], &["worker: worker: Allow bash?"]);
    assert_has(&ask["params"]["message"], &["rm -rf d", "whose task is: remove d"]);
    assert_eq!(world.ctl(&["status"]).stdout.matches("blocked").count(), 3);
    root.respond(&ask, json!({ "optionId": "allow_always" }));
    assert_eq!((&root.next("run_end")["text"], world.has("d")), (&json!("a"), false));
    assert_eq!(world.report(&["permissions", "check", "-c", "rm -rf d"])["verdict"], "allow");
}

#[test]
fn a_model_that_always_delegates_meets_the_limits_on_depth_turns_and_tokens() {
    let endless = || {
        let usage = json!({ "prompt_tokens": 100, "completion_tokens": 0, "prompt_tokens_details": { "cached_tokens": 90 } });
        world((0..60).map(move |_| {
            delegate("worker", &["again"]).chunk(json!({ "choices": [], "usage": usage }))
        }))
    };
    let world = endless();
    assert_eq!(
        (&ends(&world, &["--max-turns", "5"])["outcome"], world.model.count()),
        (&json!("limit"), 5)
    );
    assert_has(world.model.transcript(3).last().unwrap(), &["only 2 level(s) deep"]);

    let world = endless();
    let end = ends(&world, &["--max-tokens", "400"]);
    assert_eq!(
        (&end["outcome"], &end["usage"]["cacheRead"], world.model.count()),
        (&json!("limit"), &json!(360), 4)
    );

    let world = endless().settings(json!({ "subagents": { "maxTurns": 3 } }));
    ends(&world, &["--max-turns", "6"]);
    assert_has(
        &world.model.transcript(5).join("\n"),
        &["have had their 3 turns", "Do this yourself"],
    );
}

#[test]
fn an_abort_or_the_time_limit_stops_the_whole_tree() {
    let script = || {
        [
            delegate("worker", &["a"]),
            delegate("worker", &["b"]),
            Reply::bash("echo $$ > pid; exec sleep 300"),
        ]
    };
    let world = world(script());
    let _daemon = world.serve();
    let mut root = world.session();
    root.prompt("go");
    eventually("the grandchild works", || world.has("pid") && !world.read("pid").is_empty());
    root.call("session/abort", json!({}));
    assert_eq!(
        (&root.next("run_end")["outcome"], is_running(&world.read("pid"))),
        (&json!("aborted"), false)
    );
    assert!(!world.ctl(&["status"]).stdout.contains("working"));

    let answer = |request: &Value| {
        if request["messages"][1]["content"] == "go" {
            Reply::text("done")
        } else {
            Reply::stream().forever(":\n")
        }
    };
    let world = self::world([
        delegate("explorer", &["a"]),
        Reply::depending(answer),
        Reply::depending(answer),
    ]);
    assert_has(
        &world.settings(json!({ "subagents": { "timeoutMs": 200 } })).run().results()[0].0,
        &["took over 200ms"],
    );
}

#[test]
fn the_sessions_mode_and_sandbox_bind_a_child_but_the_parents_tool_list_does_not() {
    let writer = "\u{feff}---\r\ndescription: writes: files\r\nmodel: other\r\ntools: write, bash\r\n---\r\nYou write.";
    let attempt = |action: Reply, flags: &[&str]| {
        let world =
            world([delegate("writer", &["write"]), action].into_iter().chain(texts(&["b", "a"])))
                .home_file("agents/writer.md", writer);
        let world =
            world.home_file("verify.json", r#"{"command":"true"}"#).file("escape", "touch ../a");
        (ends(&world, &[&["--tools", "subagents"], flags].concat())["verified"] == true, world)
    };
    let (is_verified, world) = attempt(Reply::write("a", "x"), &[]);
    assert_eq!(
        (is_verified, world.read("a"), &world.model.body(1)["model"]),
        (true, "x".into(), &json!("other"))
    );
    assert_has(&world.model.request(0).body, &["writer: writes: files"]);
    assert_has(&world.model.messages(1)[0]["content"], &["You write."]);

    let (_, world) = attempt(Reply::write("a", "x"), &["--mode", "plan"]);
    assert_has(&world.model.transcript(2)[2], &["plan mode only reads"]);
    let (_, world) = attempt(Reply::bash("sh escape"), &["--sandbox", "workspace"]);
    assert_has(&world.model.transcript(2)[2], &[REFUSED]);
}

#[test]
fn only_how_a_child_ended_decides_whether_it_failed() {
    let result = |child: Vec<Reply>| {
        world([delegate("explorer", &["a"])].into_iter().chain(child).chain([Reply::text("done")]))
            .run()
            .results()
            .remove(0)
    };
    let (text, is_error) = result(vec![Reply::status(401, "bad key", &[])]);
    assert!(is_error && text.contains("bad key"), "{text}");
    assert!(result(texts(&[" "; 3])).1);
    let stumbling = vec![
        Reply::calls(&[("read", json!({ "path": "none" }))]),
        Reply::status(503, "busy", &[]),
        Reply::text("the answer"),
    ];
    assert_eq!(result(stumbling), ("<task number=\"1\">\nthe answer\n</task>".into(), false));
}

#[test]
fn too_many_tasks_or_an_unknown_agent_is_refused_with_the_choices() {
    let world =
        world([delegate("explorer", &["t"; 9]), delegate("typo", &["t"]), Reply::text("done")]);
    let ran = world.run();
    assert_has(&ran.results()[0].0, &["from 1 to 8"]);
    assert_has(&ran.results()[1].0, &[r#"["explorer", "worker"]"#]);
}

#[test]
fn a_stored_child_opens_whole_and_counts_only_its_own_cost() {
    let world = World::new([]);
    let path = world.home.join("sessions/any/child.jsonl");
    write(path.clone(), std::fs::read(adopt(&world, "subagent-v1.jsonl")).unwrap());
    assert_eq!(world.report(&["session", "stats", path.to_str().unwrap()])["usage"]["input"], 130);
    assert_eq!(world.report(&["usage"])["total"]["input"], 30);
    assert_eq!(world.report(&["session", "list", "--all"]), json!([]));
    assert_has(
        &world.ctl_with(&[], &["session", "context", path.to_str().unwrap()]).stdout,
        &["Background task 1"],
    );
}
