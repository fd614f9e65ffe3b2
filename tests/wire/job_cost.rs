//! What a job or a run has cost with its subagents, and the limits on that.

use crate::support::{jobs::*, *};

/// 1,000 tokens cost a dollar on `small`, whose replies have at most as many. `other`, which the
/// agent `stranger` uses, has no price.
fn priced(script: impl IntoIterator<Item = Reply>) -> World {
    let small =
        json!({ "id": "small", "maxTokens": 1000, "cost": { "input": 1000, "output": 1000 } });
    World::new(script)
        .provider(json!({ "models": [small, { "id": "other" }] }))
        .settings(json!({ "defaultTools": ["+subagents"] }))
        .home_file("agents/stranger.md", "---\nmodel: other\n---\nx")
        .job(job_of(1))
}

fn delegate(agent: &str, count: usize) -> Reply {
    Reply::calls(&[("subagent", json!({ "agent": agent, "tasks": vec!["work"; count] }))])
}

fn dollar(reply: Reply) -> Reply {
    reply.usage(900, 100)
}

#[test]
fn nested_subagents_count_once_while_they_work_and_after_a_crash() {
    let (held, _gate) = Reply::stream().gate();
    let paid = [delegate("worker", 1), delegate("worker", 1), Reply::bash("true")].map(dollar);
    let world = priced(paid.into_iter().chain([held]).chain(diligent(1)));
    let daemon = world.serve();
    let mut watcher = world.connect();
    watcher.call("daemon/watch", json!({}));
    world.ctl(&["job", "run", "job.json", "--detach"]);
    watcher.take(|message| message["method"] == "job/changed" && message["params"]["cost"] == 3.0);
    assert_has(&world.ctl(&["job", "status"]).stdout, &["$3.00  running"]);
    assert_has(&world.ctl(&["status"]).stdout, &["0/1  $3.00"]);
    world.model.request(3);
    daemon.crash();

    // As if the crash had come just before the job could book any of it.
    let job = world.job_status();
    let path = world.home.join("jobs").join(text(&job["jobId"])).join("progress.json");
    let booked = std::fs::read_to_string(&path).unwrap();
    assert_eq!(booked.matches(r#""cost": 3.0"#).count(), 2);
    write(path, booked.replace(r#""cost": 3.0"#, r#""cost": 1.0"#));
    let _daemon = world.serve();
    eventually("the job is done", || world.job_status()["status"] == "done");
    assert_eq!(world.job_status()["spent"]["cost"], 4.0);
    assert_eq!(world.report(&["usage"])["total"]["cost"], 4.0);
}

#[test]
fn parallel_and_nested_subagents_go_at_most_one_reply_over_a_limit() {
    // Each reply costs $20, which is more than its request would suggest.
    let script = |next: fn() -> Reply| {
        let replies = [delegate("worker", 8)].into_iter().chain((0..40).map(move |_| next()));
        replies.map(|reply| reply.usage(19_000, 1000))
    };
    let replies: [fn() -> Reply; 2] = [|| Reply::bash("true"), || delegate("worker", 2)];
    for next in replies {
        for arguments in [
            &["run", "go", "--max-cost", "70"][..],
            &["run", "go", "--max-tokens", "70000"],
            &["job", "run", "job.json", "--max-cost", "70"],
        ] {
            let world = priced(script(next));
            let finished = world.ctl_with(&[], arguments);
            assert_eq!((finished.code, world.model.count()), (Some(3), 4), "{finished:?}");
            if arguments[0] == "job" {
                assert_has(&finished.stdout, &["$80.00", "the budget of $70 is spent"]);
            }
        }
    }
}

#[test]
fn subagents_ask_side_by_side_while_the_budget_has_room() {
    let held = |_| {
        let (reply, gate) = Reply::stream().say("found").gate();
        (dollar(reply.finish("stop")), gate)
    };
    let (replies, gates): (Vec<_>, Vec<_>) = (0..3).map(held).unzip();
    let script = [dollar(delegate("explorer", 3))].into_iter().chain(replies);
    let world = priced(script.chain([dollar(Reply::text("done"))]));
    let running =
        Process::spawn(&mut world.agentctl(&["run", "go", "--max-cost", "100", "--standalone"]));
    world.model.request(3);
    drop(gates);
    assert_eq!((running.finish().code, world.model.count()), (Some(0), 5));
}

#[test]
fn a_subagent_with_no_price_is_refused_under_a_limit_in_money() {
    let world = priced([delegate("stranger", 1), Reply::text("done")].map(dollar));
    world.ctl_with(&[], &["run", "go", "--max-cost", "9"]);
    assert_has(world.model.transcript(1).last().unwrap(), &["the price of mock/other is unknown"]);
    assert_eq!(world.model.count(), 2);
}

#[test]
fn an_unknown_price_never_shows_as_nothing() {
    let mixed = [delegate("stranger", 1), Reply::text("found")].map(dollar);
    for (model, replies, known, shown) in [
        ("other", vec![dollar(Reply::bash("true"))], 0.0, "cost unknown"),
        ("small", vec![Reply::bash("echo no usage")], 0.0, "cost unknown"),
        ("small", mixed.into(), 1.0, "$1.00 + unknown"),
    ] {
        let (held, _gate) = Reply::stream().gate();
        let world = priced(replies.into_iter().chain([held]));
        let _daemon = world.serve();
        world.ctl(&["job", "run", "job.json", "--detach", "--model", model]);
        eventually("it is booked", || world.job_status()["spent"]["costUnknown"] == true);
        for command in [&["status"][..], &["job", "status"], &["job", "list"], &["job", "report"]] {
            assert_has(&world.ctl(command).stdout, &[shown]);
        }
        let listed = &world.report(&["job", "list"])["jobs"][0];
        assert_eq!((&listed["cost"], &listed["costUnknown"]), (&json!(known), &json!(true)));
    }
}
