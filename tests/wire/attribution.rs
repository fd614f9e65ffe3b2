//! Whose change is whose, when several write at the same time.

use crate::support::{files::*, *};

/// Starts a session named `name`, and returns once its command waits in [`pause`].
fn waiting(world: &World, name: &str, command: &str, flags: &[&str]) -> Process {
    world.model.push([Reply::bash(command)]);
    let arguments = [&["run", "--json", "--name", name], flags, &["go"]].concat();
    let run = Process::spawn(&mut world.agentctl(&arguments));
    eventually("the command waits", || run.printed().contains(r#""text":"waiting\n""#));
    run
}

fn finish(world: &World, name: &str, run: Process) {
    world.model.push(texts(&["done"]));
    release(world, name);
    assert_eq!(run.finish().code, Some(0));
}

fn run(world: &World, name: &str, replies: impl IntoIterator<Item = Reply>) {
    world.model.push(replies.into_iter().chain(texts(&["done"])));
    assert_eq!(world.ctl(&["run", "--name", name, "go"]).code, Some(0));
}

/// The proven files, and then the unproven ones.
fn changed(world: &World, name: &str) -> [String; 2] {
    let changes = json_of(world, &["diff", name]);
    ["files", "unproven"].map(|list| {
        let files = changes[list].as_array().unwrap().iter();
        files.map(|file| text(&file["path"])).collect::<Vec<_>>().join(" ")
    })
}

#[test]
fn what_another_session_writes_during_a_command_is_not_that_commands() {
    for flags in [&[][..], &["--standalone"]] {
        let world = World::new([]).file("shared", numbered(30));
        let lines =
            format!("sed -i 's/line 2\\./A/' shared; {}; echo A | tee -a shared a", pause("A"));
        let long = waiting(&world, "A", &script(&lines), flags);
        let short =
            [edit("shared", "line 15.", "B"), Reply::write("b", "B"), Reply::bash("echo B > c")];
        run(&world, "B", short);
        session(&world, &["shell", "B", "echo mine > d"]);
        finish(&world, "A", long);

        assert_eq!(changed(&world, "A"), ["a shared", ""]);
        assert_eq!(changed(&world, "B"), ["b c shared", ""]);
        session(&world, &["undo", "A"]);
        assert_eq!(world.read("shared"), numbered(30).replace("line 15.", "B"));
        assert_eq!(sh(&world, "ls | xargs"), "b c d shared\n");
    }
}

#[test]
fn undo_goes_ahead_beside_a_command_and_is_not_taken_for_its_work() {
    let world = World::new([]);
    run(&world, "A", [Reply::write("a", "A")]);
    let long = waiting(&world, "B", &script(&format!("{}; echo B > b", pause("B"))), &[]);
    session(&world, &["undo", "A"]);
    finish(&world, "B", long);
    session(&world, &["undo", "B"]);
    assert_eq!(listing(&world), "");
}

#[test]
fn a_command_that_wipes_another_sessions_work_is_what_undo_takes_back() {
    let world = committed(World::new([]).file("f", "old"));
    let long = waiting(&world, "A", &script(&format!("{}; git checkout -q .", pause("A"))), &[]);
    run(&world, "B", [Reply::write("f", "B")]);
    finish(&world, "A", long);
    assert_eq!(listing(&world), "f=old");
    session(&world, &["undo", "A"]);
    assert_eq!(listing(&world), "f=B");
}

#[test]
fn a_change_that_either_of_two_scripts_may_have_made_is_undone_by_neither() {
    let world = World::new([]);
    let lines = format!("echo A > early; sleep 0.05; {}; echo A > late", pause("A"));
    let long = waiting(&world, "A", &script(&lines), &[]);
    let command = format!("{} either; echo B > named", script("echo B > either"));
    run(&world, "B", [Reply::bash(&command)]);
    finish(&world, "A", long);

    assert_eq!(changed(&world, "A"), ["early late", "either"]);
    assert_eq!(changed(&world, "B"), ["named", "either"]);
    assert_has(&session(&world, &["undo", "A", "--force"]).stderr, &["left alone  either"]);
    assert_eq!(listing(&world), "either=B named=B");
    session(&world, &["revert", "B", &result_ids(&world, "B")[0], "--force"]);
    assert_eq!(listing(&world), "");
}

#[test]
fn what_a_person_saves_during_a_command_that_names_its_files_stays_theirs() {
    let world = World::new([]).file("b", "old");
    let long = waiting(&world, "A", &format!("echo A > a; {}", pause("A")), &[]);
    sh(&world, "echo mine | tee b notes");
    finish(&world, "A", long);
    session(&world, &["undo"]);
    assert_eq!(listing(&world), "b=mine notes=mine");
}

#[test]
fn what_a_person_saves_during_a_check_stays_theirs() {
    let check = script(&format!("echo tidied > a; {}", pause("check")));
    let world = World::new([Reply::write("a", "A"), Reply::text("done")]);
    let world = world.home_file("verify.json", json!({ "command": check }).to_string());
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("tool_output");
    sh(&world, "mkdir other; echo mine | tee notes other/a");
    release(&world, "check");
    assert_eq!(frontend.next("run_end")["verified"], true);
    frontend.call("session/undo", json!({}));
    assert_eq!(listing(&world), "notes=mine other/a=mine");
}

#[test]
fn commands_of_one_reply_that_change_one_file_are_undone_in_the_right_order() {
    let first = format!("echo 1 >> f; touch ~/first; {}", pause("second"));
    let second = format!("{}; echo 2 >> f; touch ~/second", pause("first"));
    let calls = [second, first].map(|lines| ("bash", json!({ "command": script(&lines) })));
    let world = World::new([]).with_writable_home().file("f", "0\n");
    run(&world, "A", [Reply::calls(&calls)]);
    for (step, expected) in [("undo", "0\n"), ("redo", "0\n1\n2\n")] {
        session(&world, &[step]);
        assert_eq!(world.read("f"), expected);
    }
}

#[test]
fn a_subagents_and_a_background_commands_changes_are_the_sessions() {
    let later = script(&format!("{}; echo 1 > late", pause("late")));
    let world = World::new([
        Reply::calls(&[("subagent", json!({ "tasks": ["t"], "agent": "worker" }))]),
        Reply::write("child", "1"),
        Reply::text("child done"),
        Reply::calls(&[("background", json!({ "command": later }))]),
        Reply::bash("touch ~/late"),
    ])
    .with_writable_home();
    world.model.push(texts(&["waiting", "done"]));
    world.ctl(&[
        "run",
        "--name",
        "A",
        "--on-ask",
        "allow",
        "--tools",
        "+subagents,+background",
        "go",
    ]);
    let results = result_ids(&world, "A");
    session(&world, &["revert", "A", &results[0]]);
    assert_eq!(listing(&world), "late=1");
    session(&world, &["revert", "A", &results[1]]);
    assert_eq!(listing(&world), "");
}

#[test]
fn a_command_that_a_crash_cut_short_is_undone_without_what_came_after() {
    let lines = format!("echo A | tee a b; sleep 0.5; {}", pause("never"));
    let world =
        committed(World::new([Reply::bash(&script(&lines))]).file("a", "old").file("c", "old"));
    sh(&world, "echo uncommitted > a");
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("tool_output");
    daemon.crash();
    sh(&world, "echo mine | tee c notes");
    assert_has(&session(&world, &["undo"]).stderr, &["left alone  c", "left alone  notes"]);
    assert_eq!(listing(&world), "a=uncommitted c=mine notes=mine");
}

#[test]
fn a_script_of_the_users_own_is_not_taken_for_the_agents() {
    let world = World::new([]);
    run(&world, "B", []);
    let long = waiting(&world, "A", &script(&pause("A")), &[]);
    session(&world, &["shell", "B", &script("echo mine > notes")]);
    finish(&world, "A", long);
    session(&world, &["undo", "A"]);
    assert_eq!(listing(&world), "notes=mine");
}

#[test]
fn a_session_in_a_repository_within_the_project_keeps_its_work() {
    let mut world = committed(World::new([]));
    sh(&world, "git init -q inner");
    let long = waiting(&world, "A", &script(&format!("{}; echo A > inner/a", pause("A"))), &[]);
    world.project.push("inner");
    run(&world, "B", [Reply::write("b", "B")]);
    world.project.pop();
    finish(&world, "A", long);
    session(&world, &["undo", "A"]);
    assert_eq!(listing(&world), "inner/b=B");
}

#[test]
fn a_script_keeps_what_it_wrote_to_a_file_before_another_call_named_that() {
    let world = World::new([]).file("f", numbered(9));
    let first = waiting(&world, "A", &script(&format!("sed -i 1iA f; {}", pause("A"))), &[]);
    let second = waiting(&world, "B", &format!("echo B >> f; {}", pause("B")), &[]);
    finish(&world, "A", first);
    finish(&world, "B", second);
    session(&world, &["undo", "A"]);
    assert_eq!(world.read("f"), numbered(9) + "B\n");
    session(&world, &["undo", "B"]);
    assert_eq!(world.read("f"), numbered(9));
}

#[test]
fn the_log_of_a_command_that_goes_on_does_not_stand_in_the_way_of_undo() {
    let logs = format!("({}; echo more) > log", pause("log"));
    let server = Reply::calls(&[("background", json!({ "command": logs, "server": true }))]);
    for start in [server, Reply::bash(&format!("{logs} & until [ -s log ]; do sleep 0.01; done"))] {
        let world =
            World::new([start, Reply::write("f", "A"), Reply::text("done"), Reply::text("ok")]);
        world.ctl(&["run", "--tools", "+background", "go"]);
        sh(&world, "until [ -s log ]; do sleep 0.01; done; echo more >> log");
        session(&world, &["undo"]);
        assert_eq!(listing(&world), "log=waiting\nmore");
    }
}
