//! The `notify` setting: when a message is due, and what it may hold. `tests/interop/outbound` has ntfy.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering},
};

use crate::support::{
    jobs::{diligent, job_of},
    *,
};

const SECRET: &str = "Zk3v9Qw8Lm2Xc7Rt5Yb1";

fn listening(script: impl IntoIterator<Item = Reply>) -> (World, Site) {
    let site = Site::serve(|_| Reply::status(200, "", &[]));
    (sending_to(&site, script), site)
}

fn sending_to(site: &Site, script: impl IntoIterator<Item = Reply>) -> World {
    let webhook = format!("{}/hook/{SECRET}", site.url);
    World::new(script).settings(json!({ "notify": { "webhook": webhook } }))
}

/// All that has been posted, once that is at least `count` messages.
#[track_caller]
fn posted(site: &Site, count: usize) -> Vec<Value> {
    eventually("the messages", || site.requests("/hook").len() >= count);
    site.requests("/hook").iter().map(Request::json).collect()
}

fn gists(messages: &[Value]) -> Vec<String> {
    messages.iter().map(|it| format!("{} {}", text(&it["name"]), text(&it["reason"]))).collect()
}

fn detach(world: &World, flags: &[&str]) -> String {
    let arguments = [&["run", "--detach", "--on-ask", "wait", "the private words"], flags].concat();
    world.ctl(&arguments).stdout.trim().into()
}

#[test]
fn a_session_that_nobody_attends_to_says_its_name_and_state_and_nothing_else() {
    let (world, site) = listening([Reply::bash("rm -rf ../private"), Reply::text("private end")]);
    world.ctl(&["web", "0", "--host", "box.example"]);
    let id = detach(&world, &["--name", "log <in>"]);
    let url = format!("https://box.example/app/#/session/{id}");
    let blocked = json!({
        "sessionId": id, "name": "log <in>", "status": "blocked", "reason": "blocked",
        "text": "log ‹in› is blocked, and waits for your answer", "url": url,
    });
    assert_eq!(posted(&site, 1), [blocked]);

    let mut program = world.connect();
    program.attach(&id, json!({ "unattended": true }));
    program.choose("deny");
    let finished = json!({
        "sessionId": id, "name": "log <in>", "status": "idle", "reason": "finished",
        "text": "log ‹in› has finished", "outcome": "done", "verified": false, "url": url,
    });
    assert_eq!(posted(&site, 2)[1], finished);

    let id = detach(&world, &[]);
    let failed = &posted(&site, 3)[2];
    assert_eq!(failed["name"], format!("project {}", &id[id.len() - 6..]));
    assert_eq!([&failed["reason"], &failed["outcome"]], ["failed", "failed"]);
    assert!(!failed.to_string().contains("private") && !failed.to_string().contains("script"));
}

#[test]
fn an_attended_session_is_silent_until_its_frontend_leaves_or_its_dialog_has_waited_long() {
    let risky = || Reply::bash("rm -rf ../other");
    let (world, site) = listening([Reply::text("done"), risky(), risky(), risky()]);
    let world = world.settings(json!({ "notify": { "unansweredMs": 0 } }));
    let _daemon = world.serve();
    assert_eq!(world.ctl(&["run", "--name", "watched", "go"]).code, Some(0));
    let blocked = |world: &World, name: &str| {
        let mut frontend = world.session_with(json!({ "name": name }));
        frontend.prompt("go");
        frontend.asked();
        frontend
    };
    let _stays = blocked(&world, "stays");
    drop(blocked(&world, "leaves"));
    assert_eq!(gists(&posted(&site, 1)), ["leaves blocked"]);

    let world = world.settings(json!({ "notify": { "unansweredMs": 1 } }));
    let _walked_away = blocked(&world, "away");
    assert_eq!(gists(&posted(&site, 2)), ["leaves blocked", "away blocked"]);
}

#[test]
fn a_subagents_dialog_is_one_message_about_its_root_and_its_end_is_none() {
    let delegate = Reply::calls(&[("subagent", json!({ "agent": "worker", "tasks": ["tidy"] }))]);
    let script = [delegate, Reply::bash("rm -rf ../other"), Reply::text("no"), Reply::text("done")];
    let (world, site) = listening(script);
    let world = world.settings(json!({ "defaultTools": ["+subagents"] }));
    let id = detach(&world, &["--name", "root"]);
    posted(&site, 1);
    let mut program = world.connect();
    program.attach(&id, json!({ "unattended": true }));
    program.choose("deny");
    program.next("run_end");
    world.ctl(&["daemon", "stop"]);
    assert_eq!(gists(&posted(&site, 2)), ["root blocked", "root finished"]);
}

#[test]
fn a_job_is_one_message_which_a_private_daemon_sends_before_it_ends() {
    let (world, site) = listening(diligent(2));
    let world = world.job(job_of(2));
    assert_eq!(world.run_job(&[]).code, Some(0));
    let [message] = &posted(&site, 0)[..] else { panic!("{:?}", posted(&site, 0)) };
    assert_eq!([&message["reason"], &message["jobStatus"]], ["finished", "done"]);
    assert_eq!(message["jobId"], world.job_status()["jobId"]);
    assert!(message["sessionId"].is_string() && !message.to_string().contains("make"));
}

#[test]
fn an_endpoint_that_hangs_holds_up_no_run_and_no_shutdown() {
    let gates = Mutex::new(Vec::new());
    let site = Site::serve(move |_| {
        let (reply, gate) = Reply::hang_up().gate();
        gates.lock().unwrap().push(gate);
        reply
    });
    let world = sending_to(&site, texts(&["one", "two"]));
    let daemon = world.serve();
    for count in 1..=2 {
        detach(&world, &[]);
        posted(&site, count);
    }
    daemon.signal(Signal::TERM);
    let log = daemon.finish().stderr;
    assert!(log.contains("gave up on notifications") && !log.contains("did not answer"), "{log}");
}

#[test]
fn a_message_is_sent_again_after_a_failure_that_may_pass() {
    let is_up = AtomicBool::new(false);
    let site = Site::serve(move |_| {
        Reply::status(if is_up.swap(true, Ordering::Relaxed) { 200 } else { 503 }, "", &[])
    });
    let world = sending_to(&site, texts(&["done"]));
    detach(&world, &["--name", "late"]);
    assert_eq!(gists(&posted(&site, 2)), ["late finished"; 2]);
}

#[test]
fn the_url_reaches_no_report_no_log_and_no_model() {
    let site = Site::serve(|request| Reply::status(403, &request.target, &[]));
    let world = sending_to(&site, [Reply::bash("cat copied"), Reply::text("done")]);
    let world = world.file("copied", format!("{}/hook/{SECRET}", site.url));
    let tried = world.ctl(&["notify"]);
    assert_eq!(tried.code, Some(1));
    assert_has(&tried.stderr, &["notify.webhook", &site.url, "403", "credentials"]);
    world.ctl(&["run", "go"]);
    let shown = [
        (tried.stderr, "403"),
        (world.ctl(&["config", "notify"]).stdout, "/[redacted]"),
        (world.ctl(&["doctor"]).stdout, "403"),
        (world.ctl(&["daemon", "logs"]).stdout, "403"),
        (world.model.request(1).body, "/hook/[redacted]"),
    ];
    for (words, sign) in shown {
        assert!(words.contains(sign) && !words.contains(SECRET), "{words}");
    }
}

#[test]
fn a_project_cannot_set_it_and_a_bad_url_is_a_warning() {
    let site = Site::serve(|_| Reply::status(200, "", &[]));
    let own = json!({ "notify": { "webhook": format!("{}/hook", site.url) } });
    let world = World::new(texts(&["one", "two"])).file(".agentd/settings.json", own.to_string());
    assert_has(&world.ctl(&["notify"]).stderr, &["no notifications are set up", "settings.json"]);
    let mut program = world.session_with(json!({ "trust": true }));
    program.attach(&program.id.clone(), json!({ "unattended": true }));
    assert_has(&notices(&program.run("go")).concat(), &["`notify` is not used"]);

    let world = world.settings(json!({ "notify": { "ntfy": site.url, "webhook": SECRET } }));
    let warnings = notices(&program.run("go")).concat();
    assert_has(&warnings, &["`notify.ntfy` does not end in a topic", "`notify.webhook` is no URL"]);
    world.ctl(&["daemon", "stop"]);
    assert!(site.requests("").is_empty() && !warnings.contains(SECRET));
}

#[test]
fn a_restart_neither_drops_nor_repeats_the_message_about_a_block() {
    let (world, site) = listening([Reply::bash("rm -rf ../other"), Reply::text("done")]);
    let _daemon = world.serve();
    let mut person = world.session_with(json!({ "name": "mine" }));
    person.prompt("go");
    person.asked();
    person.call("daemon/restart", json!({}));
    person.call("session/detach", json!({}));
    assert_eq!(gists(&posted(&site, 1)), ["mine blocked"]);
    person.call("daemon/restart", json!({}));

    // Its message has to wait for as long as a second one about the first session would.
    let mut other = world.connect();
    other.create(json!({ "cwd": world.project, "name": "other" }));
    other.attach(&other.id.clone(), json!({ "dialogs": false }));
    other.send("dialog/open", json!({ "kind": "confirm", "title": "Sure?" }));
    assert_eq!(gists(&posted(&site, 2)), ["mine blocked", "other blocked"]);
}
