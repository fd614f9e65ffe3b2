//! Prompts, questions, commands and moves in one session.

use std::io::Write;

use crate::support::{terminal::*, *};

#[test]
fn a_task_shows_its_diff_asks_at_the_terminal_and_ends_with_a_status_line() {
    let edit = json!({ "path": "a", "edits": [{ "oldText": "old", "newText": "new" }] });
    let usage = json!({ "prompt_tokens": 12_800, "completion_tokens": 100, "prompt_tokens_details": { "cached_tokens": 6400 } });
    let answer =
        Reply::stream().say("Fixed").finish("stop").chunk(json!({ "choices": [], "usage": usage }));
    let prices = json!({ "models": [{ "id": "small", "cost": { "input": 10, "output": 10, "cacheRead": 0, "cacheWrite": 0 } }] });
    let world = World::new([Reply::calls(&[("edit", edit)]), Reply::bash("rm -rf build"), answer])
        .provider(prices);
    let world = world
        .file("a", "old\n")
        .file("build/x", "")
        .file(".git/HEAD", "ref: refs/heads/fix/cart\n");
    let mut chat = Terminal::chat(&world, &[]);
    chat.enter("/name Cart").shows("the session is named Cart");
    assert_has(&chat.enter("go").shows("[3] Deny"), &["1   - old", "  1 + new", "rm -rf build"]);
    chat.enter("/mode").shows("teacher");
    chat.keys(ESC).shows("waiting for your answer");
    chat.keys(UP).enter("").enter("yes please").shows("that is no answer");
    assert!(world.has("build"));
    chat.enter("y").shows("done · 3 turns");
    chat.shows("~/project · fix/cart · Cart · mock/small · context 10% · cache 50% · $0.065");
    assert!(!world.has("build"));
    assert_has(&chat.leave(), &["agentctl chat --session"]);
}

#[test]
fn typing_steers_ctrl_c_stops_and_keeps_the_line_and_leaving_stops_nothing() {
    let (stalled, _never) = Reply::stream().say("Thinking it over\n").gate();
    let (late, gate) = Reply::stream().gate();
    let world = World::new([
        Reply::bash("until [ -e go ]; do sleep 0.02; done"),
        stalled,
        late.say("Finished alone").finish("stop"),
    ]);
    let mut chat = Terminal::chat(&world, &["chat", "start"]);
    chat.shows("● bash");
    chat.enter("use tabs").shows("1 queued");
    chat.enter("/follow later").shows("2 queued");
    write(world.project.join("go"), "");
    chat.shows("Thinking it over");
    assert_eq!(prompts(&world, 1), ["start", "use tabs"]);
    assert_has(&chat.keys("half typed\x03").shows("aborted"), &["not sent: later"]);
    chat.enter(" and finished").shows("Esc stops");
    assert_has(&chat.leave(), &["the work goes on"]);
    let mut chat = Terminal::chat(&world, &["chat", "-c"]);
    chat.shows("> half typed and finished");
    drop(gate);
    chat.shows("Finished alone");
}

#[test]
fn the_tree_is_walked_forked_and_resumed_through_pickers() {
    let script = [Reply::text("A"), Reply::write("f", "x")];
    let world = World::new(script.into_iter().chain(texts(&["B", "C", "D", "E"])));
    let mut chat = Terminal::chat(&world, &[]);
    chat.ask("first");
    chat.enter("/label good").shows("labelled");
    chat.ask("second");
    chat.enter("/tree").shows("assistant: B");
    chat.keys("good").hides("assistant: B");
    chat.enter("").shows("files back");
    chat.enter("2").shows("deletes  f");
    chat.enter("y").shows("1 deleted");
    chat.ask("third");
    assert_eq!((prompts(&world, 3), world.has("f")), (vec!["first".into(), "third".into()], false));

    chat.enter("/name Trunk").shows("named");
    chat.enter("/fork").shows("user: third");
    chat.enter("").edits("> third").ask(", edited");
    assert_eq!(prompts(&world, 4), ["first", "third, edited"]);
    chat.enter("/clone Twin").shows("now in a copy");
    assert_has(&chat.enter("/resume trnk").shows("Resume"), &["Trunk (fork)"]);
    chat.keys("\x15").enter("trunk").shows("── Trunk\n");
    chat.enter("/model").shows("mock/other");
    chat.keys(DOWN).enter("").shows("model mock/other");
    chat.ask("fourth");
    assert_eq!((prompts(&world, 5).len(), &world.model.body(5)["model"]), (3, &json!("other")));
}

#[test]
fn a_picker_finds_the_sessions_of_other_projects() {
    let world = World::new(texts(&["Over there"]));
    write(world.root.join("other/x"), "");
    let mut elsewhere = world.agentctl(&["run", "tidy the garden"]);
    Process::spawn(elsewhere.current_dir(world.root.join("other"))).finish();
    let mut chat = Terminal::chat(&world, &["chat", "--resume"]);
    chat.keys("grdn othr").shows("~/other");
    chat.enter("").shows("Over there");
}

#[test]
fn an_undo_names_its_files_first_and_forces_nothing_unasked() {
    let world = World::new([Reply::bash("echo new > new; echo agent > kept"), Reply::text("A")]);
    let world = world.file("kept", "old\n");
    let mut chat = Terminal::chat(&world, &[]);
    chat.ask("go");
    write(world.project.join("kept"), "mine\n");
    let shown = chat.enter("/undo").shows("Force it");
    assert_has(&shown, &["writes   kept, over someone else's change", "deletes  new"]);
    chat.enter("").hides("Force it");
    assert_eq!((world.has("new"), world.read("kept")), (true, "mine\n".into()));
    chat.enter("/undo").shows("Force it");
    write(world.project.join("new"), "saved meanwhile\n");
    chat.enter("f").shows("deletes  new, over someone else's change");
    chat.enter("f").edits("> go");
    assert_eq!((world.has("new"), world.read("kept")), (false, "old\n".into()));
}

#[test]
fn shell_lines_reports_exports_and_mistakes_leave_the_chat_working() {
    let world = World::new(texts(&["ok"])).program("gh", "echo https://gist.example/1");
    let mut chat = Terminal::chat(&world, &[]);
    chat.enter("!echo shown-$((1+1))").shows("shown-2");
    chat.enter("!!echo hidden-$((1+2))").shows("hidden-3");
    for (command, shown) in [
        ("/nope", "no such command"),
        ("/undo", "nothing to undo"),
        ("/resume", "nothing to resume"),
        ("/changes", "has changed no file"),
        ("/land", "worktree"),
        ("/help", "Shift-Enter, Ctrl-J, Alt-Enter"),
        ("/session", "0 prompts"),
        ("/context", "before any work"),
        ("/export out.html", "saved as out.html"),
        ("/export missing/out.html", "cannot write"),
        ("/share", "upload it as a secret gist?"),
    ] {
        chat.enter(command).shows(shown);
    }
    chat.enter("y").shows("https://gist.example/1");
    chat.enter("/export out.html").shows("replace out.html?");
    chat.enter("n").enter("!exit 3").shows("exit status 3");
    chat.ask("go");
    let sent = world.model.transcript(0).join("\n");
    assert!(
        sent.contains("shown-2")
            && !sent.contains("hidden-3")
            && world.read("out.html").contains("shown-2"),
        "{sent}"
    );
}

#[test]
fn a_template_of_the_users_keeps_its_name_beside_the_chats_own_commands() {
    let world = World::new(texts(&["ok"])).home_file("prompts/land.md", "Land $1 my way");
    Terminal::chat(&world, &[]).ask("/land this");
    assert_eq!(prompts(&world, 0), ["Land this my way"]);
}

#[test]
fn an_unused_session_is_not_left_behind_and_a_lost_daemon_gives_the_terminal_back() {
    let world = World::new([]);
    let daemon = world.serve();
    Terminal::chat(&world, &[]).leave();
    eventually("no session is loaded", || {
        world.connect().call("daemon/status", json!({}))["sessions"] == json!([])
    });
    let mut chat = Terminal::chat(&world, &[]);
    chat.keys("half").shows("half");
    daemon.crash();
    assert_eq!(chat.process.exit_code(), Some(1));
    chat.shows("the daemon is gone");
    assert_has(&chat.process.printed(), &["\x1b[?2004l"]);
    let modes = rustix::termios::tcgetattr(&chat.keyboard).unwrap().local_modes;
    assert!(modes.contains(rustix::termios::LocalModes::ECHO));
    Terminal::chat(&world, &[]).keys(UP).edits("> half");
}

#[test]
fn with_no_terminal_it_points_to_run_and_each_shell_gets_completions() {
    let world = World::new([]);
    let finished = world.ctl(&[]);
    assert_eq!(finished.code, Some(2));
    assert_has(&finished.stderr, &["agentctl run"]);
    write(world.project.join("script"), world.ctl(&["completions", "bash"]).stdout);
    let complete = "source ./script; COMP_WORDS=(agentctl chat --res); COMP_CWORD=2; _agentctl agentctl --res chat; echo $COMPREPLY";
    assert_eq!(
        Process::spawn(&mut world.command("bash", &["-c", complete])).finish().stdout,
        "--resume\n"
    );
}

#[test]
fn a_dumb_terminal_gets_plain_lines() {
    let world = World::new(texts(&["First answer", "Second answer"]));
    let mut command = world.agentctl(&["chat", "go"]);
    command.env("TERM", "dumb");
    let (process, mut keyboard) = on_terminal(command);
    process.wait_for("1 turn");
    keyboard.write_all(b"again\r").unwrap();
    process.wait_for("Second answer");
    assert!(!process.printed().contains('\x1b'));
}

#[test]
fn steering_leaves_a_block_of_code_whole_and_a_line_begun_earlier_grants_nothing() {
    let (reply, gate) = Reply::stream().say("```py\nclass A:\n  def __in").gate();
    let call = json!({ "index": 0, "id": "c", "function": { "name": "bash", "arguments": "{\"command\":\"rm -rf old\"}" } });
    let world =
        World::new([reply.say("it__(self, *a, **k)\n```\n").fragment(call).finish("tool_calls")])
            .file("old/a", "");
    let mut chat = Terminal::chat(&world, &["chat", "--mode", "ask", "go"]);
    chat.shows("class A:");
    chat.enter("use tabs").shows("1 queued");
    chat.keys("2").edits("> 2");
    drop(gate);
    assert_has(&chat.shows("[3] Deny"), &["class A:\n  def __init__(self, *a, **k)\n"]);
    chat.enter("").shows("before the question came");
    chat.keys("\x1b").shows("aborted");
    assert!(world.has("old"));
    chat.enter("/mode teacher").shows("mode teacher");
    chat.enter("/new").shows("now in a new session");
    chat.shows("teacher mode");
}

#[test]
fn a_sentence_under_a_plan_revises_it_and_what_was_typed_for_a_closed_question_goes_nowhere() {
    let world = World::new(texts(&["1. Delete it", "1. Keep it"]));
    let mut chat = Terminal::chat(&world, &["chat", "--mode", "plan", "--name", "plans", "go"]);
    chat.shows("[1] Execute");
    chat.enter("keep the old table").shows("1. Keep it");
    assert_has(&world.model.transcript(1).concat(), &["keep the old table"]);

    chat.shows("[1] Execute");
    chat.keys("1").edits("> 1");
    let mut other = world.connect();
    other.open("plans");
    other.choose("cancel");
    assert!(!chat.shows("answered elsewhere: cancel").contains("> 1\n"));
    assert_eq!(world.model.count(), 2);
}
