//! `run --attempts`, and `session bisect`.

use crate::support::{files::*, stage::*, team::*, *};

const MODELS: [&str; 4] = ["--attempts", "2", "--model", "small,other"];

/// The end of the run.
#[track_caller]
fn attempt(world: &World, code: i32, arguments: &[&str]) -> Value {
    let finished = world.ctl(&[&["run", "--json"], &MODELS[..], arguments].concat());
    assert_eq!(finished.code, Some(code), "{finished:?}");
    serde_json::from_str::<Value>(finished.stdout.lines().last().unwrap()).unwrap()["event"].take()
}

fn applied(end: &Value) -> Vec<bool> {
    end["attempts"].as_array().unwrap().iter().map(|it| it["applied"] == true).collect()
}

#[test]
fn the_attempt_that_passes_is_applied_and_the_other_stays_as_a_branch() {
    let world = repository().file("notes.txt", "mine\n");
    world.succeeds(&["run", "the earlier words\ndo: echo earlier > earlier.txt"]);
    let prompt =
        "do: cat earlier.txt notes.txt > new.txt; echo MODEL | sed s/small/BROKEN/ >> new.txt";
    let end = attempt(&world, 0, &["-c", prompt]);

    assert_eq!((applied(&end), &end["verified"]), (vec![false, true], &json!(true)));
    assert_eq!(world.read("new.txt"), "earlier\nmine\nother\n");
    assert_has(&world.model.request(2).body, &["the earlier words"]);
    let asked = world.model.count() as u64;
    assert_eq!(end["usage"]["input"], 100 * (asked - 2));
    assert_eq!(json_of(&world, &["session", "stats"])["usage"]["input"], 100 * asked);
    assert_eq!(json_of(&world, &["worktrees"]), json!([]));
    assert_eq!(world.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main\n");
    assert_eq!(json_of(&world, &["session", "list"]).as_array().unwrap().len(), 1);

    session(&world, &["goto", ".", &text(&end["attempts"][0]["entryId"]), "--files"]);
    assert_eq!(world.read("new.txt"), "earlier\nmine\nBROKEN\n");
}

#[test]
fn the_session_goes_on_from_the_winner_and_one_undo_takes_it_back() {
    let world = repository();
    attempt(&world, 0, &["do: echo MODEL | sed s/small/BROKEN/ > new.txt"]);
    assert_has(&world.succeeds(&["diff"]).stdout, &["+other"]);
    world.succeeds(&["run", "-c", "go on"]);
    let sent = world.model.request(world.model.count() - 1).body;
    assert!(sent.contains("echo other") && !sent.contains("echo small"), "{sent}");
    session(&world, &["undo"]);
    session(&world, &["undo"]);
    assert!(!world.has("new.txt"));
}

#[test]
fn if_none_passes_nothing_is_applied() {
    let world = repository();
    let before = disk(&world.project);
    let end = attempt(&world, 4, &["do: echo BROKEN by MODEL > new.txt"]);
    assert_eq!((applied(&end), disk(&world.project)), (vec![false, false], before));
    assert_has(&end["error"], &["nothing was applied"]);
}

#[test]
fn a_judge_breaks_a_tie() {
    let world = ready(project(obedient().take(4).chain([Reply::text("Both pass.\nWinner: 2")])));
    let end = attempt(&world, 0, &["--judge", "other", "do: echo MODEL > new.txt"]);
    assert_eq!((applied(&end), world.read("new.txt")), (vec![false, true], "other\n".into()));
    assert_eq!(world.model.body(4)["model"], "other");
    assert_has(&world.model.request(4).body, &["+small", "+other"]);
}

#[test]
fn one_budget_covers_all() {
    let endless = (0..100).map(|_| Reply::bash("date +%N >> new.txt").usage(100, 0));
    let world = ready(project(endless));
    attempt(&world, 3, &["--max-tokens", "500", "go"]);
    assert!(world.model.count() <= 6 && !world.has("new.txt"), "{}", world.model.count());
}

#[test]
fn a_judge_that_the_budget_has_no_room_for_is_not_asked() {
    let world = repository();
    let end = attempt(&world, 0, &["--max-tokens", "2000", "do: seq -f 'MODEL %g' 2000 > new.txt"]);
    assert_eq!((world.model.count(), &end["verified"]), (4, &json!(true)));
}

#[test]
fn the_judge_is_asked_on_the_server_that_the_session_names() {
    let world = ready(project([]));
    let server = Model::serve(obedient().take(4).chain([Reply::text("1 is wrong, so take 2")]));
    let flags = ["--base-url", &server.url, "--judge", "other", "do: echo MODEL > new.txt"];
    attempt(&world, 0, &flags);
    assert_eq!((server.count(), world.model.count()), (5, 0));
}

#[test]
fn a_file_that_the_ledger_cannot_carry_over_is_kept_and_fails_the_run() {
    let world = repository().settings(json!({ "checkpoints": { "maxFileBytes": 1000 } }));
    let end = attempt(&world, 1, &["do: mkdir built; seq 5000 > built/large; touch new.txt"]);
    let error = text(&end["error"]);
    let (_, folder) = error.rsplit_once("that work is in ").expect(&error);
    assert!(read(format!("{folder}/1/built/large").into()).ends_with("5000\n"));
    assert_eq!((world.has("new.txt"), &end["verified"]), (true, &json!(false)));
}

#[test]
fn a_crash_leaves_the_prompt_in_the_session_with_the_attempts_branches() {
    let world = repository();
    let daemon = world.serve();
    let prompt = format!("the request\ndo: {}", pause("never"));
    world.succeeds(&["run", "--detach", "--attempts", "2", &prompt]);
    world.model.request(1);
    daemon.crash();
    let branch = text(&json_of(&world, &["worktrees"])[0]["branch"]);
    assert_has(&session(&world, &["context"]).stdout, &["the request", &branch]);
}

#[test]
fn the_prompt_is_stored_before_it_is_accepted_and_no_model_sees_that_note() {
    let mut stage = Stage::new(repository(), json!({ "hooks": ["sessionStart"] }));
    let prompt = json!({ "text": "the request\ndo: touch new.txt", "attempts": { "count": 2 } });
    stage.user.call("session/prompt", prompt);
    let starting = stage.request("hook/sessionStart");
    assert_has(&read(stage.user.path.clone()), &["the request"]);

    stage
        .extension
        .call("extension/store", json!({ "customType": "mine", "data": "at the start" }));
    stage.extension.respond(&starting, Value::Null);
    assert_eq!(stage.user.next("run_end")["outcome"], "done");
    stage.user.run("go on");
    assert!(!stage.world.sent_to_model().contains("Attempts at this request"));
    let tree =
        stage.user.call("session/tree", json!({ "filter": "all", "search": "at the start mine" }));
    assert_eq!(tree["nodes"][0]["active"], true, "{tree}");
}

#[test]
fn an_attempt_that_has_ended_keeps_its_worktree_until_the_session_has_its_work() {
    let world = repository();
    let _daemon = world.serve();
    let mut frontend = world.session();
    let text = format!("do: echo MODEL > new.txt; [ MODEL = small ] || {{ {}; }}", pause("go"));
    let attempts = json!({ "count": 2, "models": ["small", "other"] });
    frontend
        .call("session/prompt", json!({ "text": text, "attempts": attempts, "onAsk": "allow" }));
    while !frontend.next("notice")["message"].to_string().contains("has passed") {}

    // A removal would have taken less time than a whole other run.
    world.succeeds(&["run", "--no-session", "hello"]);
    let listed = json_of(&world, &["worktrees"]);
    let states = Vec::from_iter(listed.as_array().unwrap().iter().map(|it| &it["state"]));
    assert_eq!(states, ["working", "working"]);
    release(&world, "go");
    assert_eq!(frontend.next("run_end")["outcome"], "done");
    assert_eq!(json_of(&world, &["worktrees"]), json!([]));
    assert!(!world.sent_to_model().contains("Attempts at this request"));
}

#[test]
fn a_terminal_shows_the_winners_answer_once() {
    let world = ready(project(texts(&["forty-two", "forty-two"])));
    let (run, _keyboard) = on_terminal(world.agentctl(&["run", "--attempts", "2", "go"]));
    let shown = run.finish().stdout;
    assert_eq!(shown.matches("forty-two").count(), 1, "{shown}");
}

#[test]
fn the_session_keeps_its_tools() {
    let world = repository();
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "interactive": true }));
    frontend
        .call("session/prompt", json!({ "text": "do: touch new.txt", "attempts": { "count": 2 } }));
    frontend.until("run_end");
    frontend.run("go on");
    assert_has(&world.model.tools(world.model.count() - 1).join(" "), &["bash", "ask_user"]);
}

#[test]
fn what_the_user_changes_meanwhile_is_kept() {
    let world = repository();
    let prompt = format!("do: touch ~/began; {}; sed -i 1s/line/won/ a.txt", pause("go"));
    let run = Process::spawn(&mut world.agentctl(&["run", "--attempts", "2", &prompt]));
    eventually("they work", || world.root.join("began").exists());
    sh(&world, "sed -i 1s/line/user/ a.txt");
    release(&world, "go");
    let run = run.finish();
    assert_eq!(run.code, Some(1));
    assert_has(&run.stderr, &["was not applied", "a.txt", "--files --force"]);
    assert!(world.read("a.txt").starts_with("user 1."));
}

#[test]
fn a_prompt_that_gets_no_attempt_is_kept_from_the_next_runs_model() {
    let world = project(obedient());
    world.git(&["init", "-q"]);
    assert_eq!(world.ctl_with(&[], &["trust"]).code, Some(0));
    let _daemon = world.serve();
    let mut frontend = world.session();
    let attempts = json!({ "count": 2 });
    let damaged = json!([{ "data": "AAAA", "mimeType": "image/png" }]);
    let with_image = json!({ "text": "abandoned", "attempts": attempts, "images": damaged });
    assert_has(&frontend.refused("session/prompt", with_image).1, &["image 1"]);
    // The repository has no commit to make a worktree from.
    frontend.call("session/prompt", json!({ "text": "abandoned", "attempts": attempts }));
    assert_eq!(frontend.next("run_end")["outcome"], "failed");

    frontend.run("hello");
    let sent = world.sent_to_model();
    assert!(sent.contains("hello") && !sent.contains("abandoned"), "{sent}");
}

#[test]
fn a_wrong_count_model_or_folder_is_refused_before_any_model_is_asked() {
    let world = project(obedient());
    assert_has(&world.fails(1, &["run", "--attempts", "2", "go"]), &["no git repository"]);
    let world = ready(world);
    assert_has(&world.fails(2, &["run", "--attempts", "9", "go"]), &["from 1 to 8"]);
    assert_has(
        &world.fails(1, &["run", "--attempts", "2", "--model", "small,nope", "go"]),
        &["nope"],
    );
    assert_eq!(world.model.count(), 0);
}

#[test]
fn bisect_names_the_call_that_broke_the_check_and_touches_no_file() {
    let steps =
        ["touch 1.txt", "touch 2.txt", "cat a.txt", "rm defines/old", "touch 4.txt", "touch 5.txt"];
    let world = ready(project(steps.map(Reply::bash).into_iter().chain(obedient())));
    world.fails(4, &["run", "go"]);
    let before = disk(&world.project);

    let culprit = json_of(&world, &["session", "bisect", "."]);
    assert_eq!(culprit["entryId"], result_ids(&world, ".")[3]);
    assert_eq!([&culprit["step"], &culprit["steps"]], [3, 5]);
    assert_has(&culprit, &["rm defines/old", "old is not defined"]);
    assert_eq!(disk(&world.project), before);
    let named = session(&world, &["bisect", "--check", "! test -e 4.txt"]).stdout;
    assert_has(&named, &["step 4 of 5", "touch 4.txt", "agentctl session revert"]);
    assert_has(
        &world.fails(1, &["session", "bisect", "--check", "false"]),
        &["also fails without"],
    );

    session(&world, &["revert", ".", &text(&culprit["entryId"])]);
    sh(&world, "sh check.sh; test -e 5.txt");
    assert_has(&world.fails(1, &["session", "bisect"]), &["passes after the last step"]);
}
