//! Jobs that are paused, cancelled, left by their terminal or robbed of their daemon.

use std::{collections::HashSet, fs, path::PathBuf, time::Duration};

use crate::support::{jobs::*, *};

fn held() -> (Reply, Gate) {
    Reply::stream().gate()
}

fn detach(world: &World, arguments: &[&str]) -> String {
    let finished = world.ctl(&[&["job", "run", "--detach"], arguments].concat());
    assert_eq!(finished.code, Some(0), "{finished:?}");
    finished.stdout.trim().into()
}

fn path_of(world: &World, id: &str) -> PathBuf {
    world.home.join("jobs").join(id).join("progress.json")
}

fn checkpoint(world: &World, id: &str) -> Value {
    serde_json::from_slice(&fs::read(path_of(world, id)).unwrap()).unwrap()
}

#[track_caller]
fn until_status(world: &World, id: &str, status: &str) -> Value {
    eventually(&format!("the job is {status}"), || checkpoint(world, id)["status"] == status);
    checkpoint(world, id)
}

#[test]
fn a_job_goes_on_after_each_crash_and_a_cancelled_one_does_not() {
    let (replies, _gates): (Vec<_>, Vec<_>) = (0..3).map(|_| held()).unzip();
    let mut replies = replies.into_iter();
    let priced = json!({ "models": [{ "id": "small", "cost": { "input": 1000, "output": 0, "cacheRead": 0, "cacheWrite": 0 } }] });
    let world = World::new(replies.next())
        .provider(priced)
        .job(job_of(3))
        .file("other.json", job_of(1).to_string());
    world.model.push(diligent(1).chain(replies).chain(diligent(2)));
    let mut daemon = world.serve();
    let other = detach(&world, &["other.json"]);
    world.model.request(0);
    assert_has(&world.ctl(&["job", "cancel", "other.json"]).stdout, &["cancelled"]);

    let id = detach(&world, &["job.json", "--max-cost", "5"]);
    for request in [3, 4] {
        assert_eq!(task_in(&world.model.body(request)), "t2");
        assert_has(&world.run_job(&[]).stderr, &["another daemon"]);
        daemon.crash();
        let job = world.report(&["job", "status", &id]);
        assert_eq!(
            (standings(&job)[0].as_str(), &job["status"], &job["spent"]["cost"]),
            ("t1 done checked", &json!("interrupted"), &json!(1.0))
        );
        daemon = world.serve();
    }
    let job = until_status(&world, &id, "done");
    assert_eq!(world.tasks_begun()[1..], ["t1", "t2", "t2", "t2", "t3"]);
    assert_eq!(
        [
            &job["spent"]["sessions"],
            &job["spent"]["recoveries"],
            &job["spent"]["cost"],
            &job["limits"]["cost"]
        ],
        [&json!(5), &json!(2), &json!(3.0), &json!(5.0)]
    );
    assert_eq!(checkpoint(&world, &other)["status"], "cancelled");
    assert_has(&world.ctl(&["job", "run", "other.json"]).stderr, &["was cancelled", "--fresh"]);
    world.model.push(diligent(1));
    assert_eq!(world.ctl(&["job", "run", "other.json", "--fresh"]).code, Some(0));
}

#[test]
fn a_job_that_keeps_crashing_stops_and_leaves_no_command_running() {
    let world = World::new(
        (0..2).map(|n| Reply::bash(&format!("echo $$ > new; mv new pid{n}; exec sleep 600"))),
    )
    .job(job_of(1));
    let mut daemon = world.serve();
    let id = detach(&world, &["job.json", "--max-restarts", "2"]);
    for pid in ["pid0", "pid1"] {
        eventually("the command starts", || world.has(pid));
        daemon.crash();
        assert!(is_running(&world.read(pid)));
        daemon = world.serve();
        eventually("it is ended", || !is_running(&world.read(pid)));
    }
    assert_has(&until_status(&world, &id, "limit")["reason"], &["2 sessions in a row"]);
}

#[test]
fn thirty_tasks_finish_through_twenty_crashes_at_random_moments() {
    let world = World::new(diligent(60)).in_git().job(job_of(30));
    let mut daemon = world.serve();
    let id = detach(&world, &["job.json", "--commit"]);
    let mut seed: u64 = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let done = || {
        standings(&checkpoint(&world, &id))
            .iter()
            .filter(|line| line.ends_with("done checked"))
            .count()
    };
    let mut crashes = Vec::new();
    for crash in 0..20 {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        // Spread over the job, and within that over the steps of a task.
        eventually("the job gets on", || done() >= crash);
        let (before, begun) = (done(), std::time::Instant::now());
        eventually("the moment comes", || {
            begun.elapsed() > Duration::from_millis((seed >> 33) % 400) || done() > before
        });
        daemon.crash();
        let job = checkpoint(&world, &id);
        assert_eq!(job["status"], "running", "{job}");
        let finished: HashSet<_> = job["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|task| task["status"] == "done")
            .map(|task| text(&task["id"]))
            .collect();
        let earlier = world.tasks_begun().len();
        daemon = world.serve();
        crashes.push((earlier, finished));
    }
    let job = until_status(&world, &id, "done");
    let begun = world.tasks_begun();
    for (earlier, finished) in crashes {
        assert!(!begun[earlier..].iter().any(|task| finished.contains(task)), "{begun:?}");
    }
    let commits: String = (1..=30).map(|n| format!("make t{n}\n\nt{n}\n")).collect();
    assert_eq!(
        world.git(&["log", "--reverse", "--format=%s", "--name-only"]),
        format!("start\n{commits}")
    );
    assert!(
        job["tasks"].as_array().unwrap().iter().all(|task| task["commit"].is_string()),
        "{job}"
    );
}

#[test]
fn a_waiting_command_replaces_a_dead_daemon_but_not_a_stopped_one() {
    let ((first, _one), (second, _two)) = (held(), held());
    let world = World::new([first, second].into_iter().chain(diligent(1))).job(job_of(1));
    let daemon = world.serve();
    let waiting = Process::spawn(&mut world.agentctl(&["job", "run", "job.json"]));
    waiting.wait_for("[0/1] t1: make t1");
    world.model.request(0);
    daemon.crash();
    world.model.request(1);
    eventually("it follows the second session", || {
        waiting.said().matches("(session ").count() == 2
    });
    world.ctl(&["daemon", "stop"]);
    let stopped = waiting.finish();
    assert_has(&stopped.stderr, &["the daemon was stopped"]);
    assert_eq!((stopped.code, &world.job_status()["status"]), (Some(130), &json!("interrupted")));

    world.ctl(&["daemon", "start"]);
    until_status(&world, &text(&world.job_status()["jobId"]), "done");
}

#[test]
fn a_job_outlives_its_terminal_shows_in_the_status_and_pauses() {
    let ((first, _one), (second, _two)) = (held(), held());
    let world = World::new(diligent(1).chain([first, second]).chain(diligent(1))).job(job_of(2));
    let _daemon = world.serve();
    let mut watcher = world.connect();
    watcher.call("daemon/watch", json!({}));
    let waiting = Process::spawn(&mut world.agentctl(&["job", "run", "job.json"]));
    world.model.request(2);
    waiting.crash();
    watcher.take(|message| {
        message["method"] == "job/changed" && message["params"]["task"] == "make t2"
    });
    assert_has(&world.ctl(&["status"]).stdout, &["running  1/2", "make t2"]);
    assert_has(&world.ctl(&["job", "status"]).stdout, &["working", "agentctl attach"]);
    let mut activity = world.report(&["activity"]);
    activity[0].as_object_mut().unwrap().retain(|key, _| !["jobId", "cwd"].contains(&&**key));
    let stats = json!({ "openIssues": 1, "closedIssues": 1, "totalIssues": 2, "progress": 50 });
    assert_eq!(
        activity,
        json!([{ "repo": "project", "title": "make t2", "status": "running", "url": null, "version": null, "milestone": "make files", "milestoneStats": stats, "isNow": true }])
    );

    assert_has(&world.ctl(&["job", "pause"]).stdout, &["paused"]);
    let resumed = Process::spawn(&mut world.agentctl(&["job", "resume"]));
    world.model.request(3);
    resumed.wait_for("[1/2]");
    resumed.signal(Signal::INT);
    assert_eq!((resumed.finish().code, &world.job_status()["cause"]), (Some(130), &json!("user")));
    assert_eq!(world.ctl(&["job", "resume"]).code, Some(0));
    assert_eq!(world.job_status()["tasks"][1]["attempts"], Value::Null);
}

#[test]
fn a_job_that_is_recovered_without_its_key_pauses_and_has_never_stored_it() {
    let (first, _gate) = held();
    let world = World::new([first].into_iter().chain(diligent(1)))
        .provider(json!({ "apiKey": "$MOCK_KEY" }))
        .job(job_of(1));
    let keyed = |arguments: &[&str]| {
        Process::spawn(world.agentctl(arguments).env("MOCK_KEY", "sk-0123456789abcdef")).finish()
    };
    let daemon = world.serve();
    let id = keyed(&["job", "run", "job.json", "--detach"]).stdout.trim().to_owned();
    world.model.request(0);
    daemon.crash();
    let _daemon = world.serve();
    assert_has(
        &until_status(&world, &id, "paused")["reason"],
        &["MOCK_KEY", "environment was lost"],
    );
    assert_eq!(keyed(&["job", "resume"]).code, Some(0));
    assert!(!checkpoint(&world, &id).to_string().contains("sk-0123"));
    let options = json!({ "job": id, "overrides": { "keys": { "mock": "k" } } });
    assert_has(&world.connect().refused("job/resume", options).1, &["overrides.keys"]);
}

#[test]
fn a_dialog_can_wait_for_a_frontend() {
    let world =
        World::new(session(&[("bash", json!({ "command": "touch t1" })), mark("t1", "done")]))
            .job(job_of(1));
    let _daemon = world.serve();
    let waiting = Process::spawn(
        &mut world.agentctl(&["job", "run", "job.json", "--on-ask", "wait", "--mode", "ask"]),
    );
    waiting.wait_for("Answer with: agentctl attach");
    let mut frontend = world.connect();
    frontend.attach(&text(&world.job_status()["current"]["sessionId"]), json!({ "dialogs": true }));
    frontend.choose("allow");
    assert_eq!(waiting.finish().code, Some(0));
}

#[test]
fn the_first_format_of_a_job_resumes_and_a_damaged_or_later_one_is_left_alone() {
    let world = World::new(diligent(1));
    let folder = world.home.join("jobs/job-00000001");
    for name in ["progress.json", "NOTES.md", "prompt.json"] {
        let text = fs::read_to_string(fixture("job-v1").join(name)).unwrap();
        write(folder.join(name), text.replace("/srv/shop", world.project.to_str().unwrap()));
    }
    let finished = world.ctl_with(&[], &["job", "resume", "job-0"]);
    assert_has(
        &finished.stdout,
        &[
            "2 of 3 tasks done, 1 blocked. 4 sessions",
            "commit 0123456789",
            "no access",
            "[t1] use tabs",
        ],
    );
    assert_has(&world.model.messages(0)[0], &["A stored prompt"]);

    for (content, said) in
        [("{\"version\": 2}", "a later release"), ("{\"version\": 1", "Repair it")]
    {
        write(folder.join("progress.json"), content);
        assert_has(&world.ctl_with(&[], &["job", "resume", "job-00000001"]).stderr, &[said]);
        assert_has(&world.report(&["job", "list"])["warnings"], &[said]);
        assert_eq!(fs::read_to_string(folder.join("progress.json")).unwrap(), content);
    }
}

#[test]
fn a_check_that_was_broken_just_before_a_crash_does_not_count() {
    let ((reply, _gate), bash) = (held(), |command| ("bash", json!({ "command": command })));
    let work = [
        Reply::calls(&[bash("touch t1"), mark("t1", "done")]),
        Reply::calls(&[bash("rm t1")]),
        reply,
    ];
    let world = World::new(work.into_iter().chain(diligent(1))).job(job_of(1));
    let daemon = world.serve();
    let id = detach(&world, &["job.json"]);
    world.model.request(2);
    daemon.crash();
    let _daemon = world.serve();
    assert_eq!(standings(&until_status(&world, &id, "done")), ["t1 done checked"]);
    assert_eq!(world.tasks_begun(), ["t1", "t1"]);
}

#[test]
fn a_recovered_job_whose_check_is_not_found_pauses_at_no_cost_in_attempts() {
    let (reply, _gate) = held();
    let job = json!({ "goal": "g", "tasks": [{ "id": "t1", "description": "d", "verify": "only-in-a-venv" }] });
    let world = World::new([reply].into_iter().chain(diligent(1))).job(job);
    let daemon = world.serve();
    let id = detach(&world, &["job.json"]);
    world.model.request(0);
    daemon.crash();
    let _daemon = world.serve();
    let job = until_status(&world, &id, "paused");
    assert_eq!(
        (&job["cause"], &job["tasks"][0]["attempts"]),
        (&json!("environment"), &Value::Null)
    );
}
