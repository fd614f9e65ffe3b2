//! `job run --worktree` and `job run --parallel`.

use crate::support::{
    files::*,
    jobs::{is_first_turn, mark, standings, task_in},
    team::*,
    *,
};

/// Runs a task's `do:` line, or its `mend:` line after a failed landing, and marks it as done.
fn worker() -> impl Iterator<Item = Reply> {
    let reply = |request: &Value| {
        if !is_first_turn(request) {
            return Reply::text("over");
        }
        let brief = words_of(&request["messages"][1]);
        let lead = if brief.contains("could not land") { "mend: " } else { "do: " };
        let command = brief.lines().find_map(|line| line.strip_prefix(lead)).unwrap_or("true");
        let work = ("bash", json!({ "command": command }));
        Reply::calls(&[work, mark(&task_in(request), "done")]).usage(1000, 0)
    };
    (0..100).map(move |_| Reply::depending(reply))
}

fn task(id: &str, lines: &str) -> Value {
    json!({ "id": id, "description": format!("{id}\n{lines}") })
}

/// A command that ends only once this many have begun it.
fn meeting(count: usize) -> String {
    let begun = "$(ls ~ | grep -c began)";
    script(&format!("touch ~/began.$PORT; until [ {begun} -ge {count} ]; do sleep 0.01; done"))
}

fn with_job(tasks: &[Value]) -> World {
    ready(project(worker())).job(json!({ "goal": "test", "tasks": tasks }))
}

fn run(flags: &[&'static str]) -> Vec<&'static str> {
    [&["job", "run", "job.json"], flags].concat()
}

fn sorted_history(world: &World) -> Vec<String> {
    let mut subjects = world.history();
    subjects.sort();
    subjects
}

#[test]
fn independent_tasks_work_at_once_and_each_lands_before_those_that_need_it() {
    let beside = |id| task(id, &format!("do: {}; echo {id} > {id}.txt", meeting(3)));
    let mut last = task("all", "do: cat t1.txt t2.txt t3.txt > all.txt");
    last["dependsOn"] = json!(["t1", "t2", "t3"]);
    let world =
        with_job(&[last, beside("t1"), beside("t2"), beside("t3")]).file("a.txt", "BROKEN draft");
    world.succeeds(&run(&["--parallel", "3"]));

    assert_eq!(world.git(&["show", "main:all.txt"]), "t1\nt2\nt3\n");
    assert_eq!(sorted_history(&world), ["all", "first", "t1", "t2", "t3"]);
    assert_eq!(world.git(&["status", "--porcelain"]), " M a.txt\n?? job.json\n");
    let job = json_of(&world, &["job", "status"]);
    assert_eq!(
        standings(&job),
        ["all done checked", "t1 done checked", "t2 done checked", "t3 done checked"]
    );
    assert_eq!(text(&job["tasks"][0]["commit"]), world.git(&["rev-parse", "main"]).trim());
    assert_eq!(json_of(&world, &["worktrees"]), json!([]));
}

#[test]
fn work_that_does_not_land_gets_another_session_and_no_commit_fails_a_check() {
    let met = meeting(4);
    let first_line = |id| {
        let mend = "sed -i '/^[<=>|]/d; /^line 1\\.$/d' a.txt";
        task(id, &format!("do: {met}; sed -i '1s/.*/{id}/' a.txt\nmend: {mend}"))
    };
    let mend = "mend: echo new | tee uses/*";
    let world = with_job(&[
        first_line("one"),
        first_line("two"),
        task(
            "rename",
            &format!("do: {met}; mv defines/old defines/new; echo new > uses/first\n{mend}"),
        ),
        task("use", &format!("do: {met}; echo old > uses/second\n{mend}")),
    ]);
    world.succeeds(&run(&["--parallel", "4"]));

    assert_eq!(sorted_history(&world), ["first", "one", "rename", "two", "use"]);
    assert_eq!(sh(&world, "head -n2 a.txt | sort; cat uses/*"), "one\ntwo\nnew\nnew\n");
    assert_eq!(world.tasks_begun().len(), 6);
    world.assert_every_commit_passes();
}

#[test]
fn a_task_that_breaks_the_check_of_one_beside_it_is_blocked_and_keeps_its_work() {
    let own = |id| {
        let mut task = task(id, &format!("do: {}; touch {id}.only", meeting(2)));
        task["verify"] = format!("test \"$(echo *.only)\" = {id}.only").into();
        task
    };
    let world = with_job(&[own("t1"), own("t2")]);
    world.fails(4, &run(&["--parallel", "2", "--max-attempts", "1"]));

    assert_eq!(world.history().len(), 2);
    let left = json_of(&world, &["worktrees"]);
    assert_eq!((left.as_array().unwrap().len(), &left[0]["state"]), (1, &json!("unlanded")));
    assert_has(&world.succeeds(&["job", "report"]).stdout, &["1 blocked", "agentctl diff"]);
    assert!(world.inbox()[0].starts_with("failed t"));
}

#[test]
fn a_parallel_job_goes_on_after_a_crash_and_lands_each_task_once() {
    let waits = script(&format!("touch ~/began.$PORT; {}", pause("go")));
    let slow = |id| task(id, &format!("do: echo {id} >> {id}.txt; {waits}"));
    let world = with_job(&[slow("t1"), slow("t2")]);
    let daemon = world.serve();
    world.succeeds(&run(&["--parallel", "2", "--detach"]));
    eventually("both work", || sh(&world, "ls ~").matches("began").count() == 2);
    assert_eq!(world.succeeds(&["job", "status"]).stdout.matches("agentctl attach").count(), 2);
    daemon.crash();
    release(&world, "go");

    world.succeeds(&run(&[]));
    assert_eq!(sorted_history(&world), ["first", "t1", "t2"]);
    assert_eq!(world.read("t1.txt"), "t1\nt1\n");
}

#[test]
fn the_users_work_in_the_way_pauses_the_job_until_it_is_committed() {
    let world = with_job(&[task("t1", "do: sed -i 1s/line/top/ a.txt")]);
    sh(&world, "echo draft >> a.txt");
    let paused = world.ctl(&run(&["--parallel", "2"]));
    assert_eq!(paused.code, Some(1));
    assert_has(&paused.stdout, &["t1 is done but has not landed", "uncommitted work"]);
    sh(&world, "git commit -qam draft");
    world.succeeds(&["job", "resume"]);
    assert_eq!(
        (world.history(), world.tasks_begun().len()),
        (["t1", "draft", "first"].map(Into::into).into(), 1)
    );
}

#[test]
fn a_job_in_a_worktree_leaves_the_checkout_alone_until_it_is_landed() {
    let tasks = [task("t1", "do: echo t1 > t1.txt"), task("t2", "do: cp t1.txt t2.txt")];
    let world = with_job(&tasks).file("a.txt", "draft");
    assert_has(&world.succeeds(&run(&["--commit", "-w", "night"])).stdout, &["agentctl land"]);
    assert!(!world.has("t1.txt"));
    assert_eq!(world.git(&["log", "--format=%s", "agentd/night"]), "t2\nt1\nfirst\n");
    assert_eq!(json_of(&world, &["job", "status"])["status"], "done");
    assert_eq!(world.inbox(), ["finished t2: t2"]);

    world.succeeds(&["land", "night"]);
    assert_eq!([world.read("t2.txt"), world.read("a.txt")], ["t1\n", "draft"]);
    world.succeeds(&run(&["--commit", "-w", "night"]));
}

#[test]
fn choices_that_do_not_go_together_are_refused_and_leave_nothing() {
    let world = with_job(&[task("t1", "do: touch t1.txt")]);
    assert_has(&world.fails(2, &run(&["--parallel", "9"])), &["from 1 to 8"]);
    assert_has(&world.fails(2, &run(&["--parallel", "2", "--no-commit"])), &["--no-commit"]);
    assert_has(&world.fails(2, &run(&["--write-back", "-w", "night"])), &["backlog"]);
    sh(&world, "git switch -qd");
    assert_has(&world.fails(2, &run(&["--parallel", "2"])), &["check out one"]);
    sh(&world, "git switch -q main");
    assert_eq!((json_of(&world, &["worktrees"]), world.model.count()), (json!([]), 0));

    world.succeeds(&run(&[]));
    assert_has(&world.fails(2, &run(&["--parallel", "2"])), &["uncommitted work"]);
    assert_has(&world.fails(2, &run(&["-w", "night"])), &["--fresh"]);
}

#[test]
fn a_task_with_a_check_of_its_own_may_not_break_the_projects_unless_that_fails_already() {
    let mut narrow = task("t1", "do: echo BROKEN > c.txt");
    narrow["verify"] = "test -e c.txt".into();
    let world = with_job(&[narrow]);
    world.fails(4, &run(&["--parallel", "2", "--max-attempts", "1"]));
    assert_eq!(world.history(), ["first"]);

    sh(&world, "echo BROKEN >> a.txt; git commit -qam broken");
    world.succeeds(&run(&["--retry"]));
    assert_eq!(world.history(), ["t1", "broken", "first"]);
}

#[test]
fn a_cancelled_job_does_not_call_unlanded_work_done() {
    let world = with_job(&[task("t1", "do: sed -i 1s/line/top/ a.txt")]).file("a.txt", "draft");
    world.fails(1, &run(&["--parallel", "2"]));
    let job = json_of(&world, &["job", "cancel"]);
    assert_eq!(standings(&job), ["t1 pending"]);
    assert_has(&job["warnings"], &["t1 has not landed", "agentctl land"]);
}

#[test]
fn a_job_whose_worktree_was_deleted_by_hand_goes_on_with_its_work() {
    let tasks = [task("t1", "do: echo t1 > t1.txt"), task("t2", "do: cp t1.txt t2.txt")];
    let world = with_job(&tasks);
    world.fails(3, &run(&["-w", "night", "--max-sessions", "1"]));
    std::fs::remove_dir_all(world.worktree_folder("night")).unwrap();
    assert_has(&world.ctl(&run(&["--max-sessions", "5"])).stdout, &["had been deleted"]);
    world.succeeds(&["job", "resume"]);
    assert_eq!(read(world.worktree_folder("night").join("t2.txt")), "t1\n");
}

#[test]
fn the_parts_of_a_split_task_share_its_worktree_and_land_together() {
    let parts = json!({ "id": "t1", "status": "split", "parts": ["a\ndo: echo a > a.part", "b\ndo: cp a.part b.part"] });
    let split = jobs::session(&[("mark_task", parts)]);
    let world = ready(project(split.into_iter().chain(worker())));
    let world =
        world.job(json!({ "goal": "test", "tasks": [task("t1", "do: cat *.part > whole")] }));
    world.succeeds(&run(&["--parallel", "3"]));
    assert_eq!(world.tasks_begun(), ["t1", "t1.1", "t1.2", "t1"]);
    assert_eq!((world.history().len(), world.read("whole")), (2, "a\na\n".into()));
}
