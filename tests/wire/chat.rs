//! `agentctl chat`, typed at on a pseudo-terminal.

use std::{fs::File, io::Write, os::unix::fs::PermissionsExt, process::Command};

use crate::support::*;

/// The editor switches bracketed paste on for each line that it reads.
const EDITING: &str = "\x1b[?2004h";

struct Chat {
    process: Process,
    keyboard: File,
    /// How much of the output has been looked at.
    seen: usize,
    lines: usize,
}

impl Chat {
    fn start(world: &World, arguments: &[&str]) -> Self {
        let mut command = world.agentctl(arguments);
        command.env("NO_COLOR", "1");
        Self::of(command)
    }

    fn of(command: Command) -> Self {
        let (process, keyboard) = on_terminal(command);
        Self { process, keyboard, seen: 0, lines: 0 }
    }

    #[track_caller]
    fn keys(&mut self, keys: &str) -> &mut Self {
        eventually("the editor reads", || {
            self.process.printed().matches(EDITING).count() > self.lines
        });
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn enter(&mut self, line: &str) -> &mut Self {
        self.keys(&format!("{line}\r")).lines += 1;
        self
    }

    /// Returns all that came since the last time, up to the end of `text`.
    #[track_caller]
    fn until(&mut self, text: &str) -> String {
        eventually(&format!("chat shows {text:?}"), || {
            self.process.printed()[self.seen..].contains(text)
        });
        let shown = self.process.printed().split_off(self.seen);
        let end = shown.find(text).unwrap() + text.len();
        self.seen += end;
        shown[..end].replace("\r\n", "\n")
    }

    #[track_caller]
    fn ask(&mut self, prompt: &str) -> String {
        self.enter(prompt).until(" turn")
    }

    #[track_caller]
    fn leave(mut self) -> String {
        self.keys("\x04");
        let finished = self.process.finish();
        assert_eq!(finished.code, Some(0), "{finished:?}");
        finished.stdout
    }
}

fn prompts(world: &World, request: usize) -> Vec<String> {
    world
        .model
        .transcript(request)
        .iter()
        .filter_map(|line| line.strip_prefix("user: "))
        .map(Into::into)
        .collect()
}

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
    let mut chat = Chat::start(&world, &[]);
    chat.enter("/name Cart").until("the session is named Cart");
    assert_has(&chat.enter("go").until("[3] Deny"), &["-1 old", "+1 new", "rm -rf build"]);
    chat.enter("/mode").until("teacher");
    chat.enter("").until("waiting for your answer");
    chat.enter("y").until("done · 3 turn");
    chat.until("~/project · fix/cart · Cart · mock/small · context 10% · cache 50% · $0.065");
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
    let mut chat = Chat::start(&world, &["chat", "start"]);
    chat.until("● bash");
    chat.enter("use tabs").until("1 queued");
    chat.enter("/follow later").until("2 queued");
    write(world.project.join("go"), "");
    chat.until("Thinking it over");
    assert_eq!(prompts(&world, 1), ["start", "use tabs"]);
    assert_has(&chat.keys("half typed\x03").until("aborted"), &["not sent: later"]);
    chat.enter(" and finished").until("Ctrl-C stops");
    assert_has(&chat.leave(), &["the work goes on"]);
    let mut chat = Chat::start(&world, &["chat", "-c"]);
    chat.until("> half typed and finished");
    drop(gate);
    chat.until("Finished alone");
}

#[test]
fn lines_can_be_continued_pasted_completed_and_recalled_in_a_later_chat() {
    let world = World::new(texts(&["a", "b", "c"]))
        .file("src/cart.rs", "")
        .home_file("prompts/review.md", "Review $1");
    let mut chat = Chat::start(&world, &[]);
    chat.ask("one\\\rtwo\x1b\rthree \x1b[200~four \\\rfive\x1b[201~");
    assert_has(&chat.keys("/re\t").until("/review"), &["/resume", "/reload"]);
    chat.keys("\x03/revi\t").until("/review ");
    chat.keys("@car\t").until("src/cart.rs ");
    chat.ask("");
    chat.leave();
    assert_eq!(world.home.join("history").metadata().unwrap().permissions().mode() & 0o077, 0);
    Chat::start(&world, &[]).ask("\x1b[A\x1b[A");
    assert_eq!(prompts(&world, 1), ["one\ntwo\nthree four \\\nfive", "Review @src/cart.rs"]);
    assert_eq!(prompts(&world, 2), ["one\ntwo\nthree four \\\nfive"]);
}

#[test]
fn markdown_is_the_same_however_it_is_cut_into_pieces() {
    let long = "Some **bold words that run on past the end of the first row of this line, and** `code` with a [link](https://example.com/a) too.";
    let source = format!(
        "# Title\n{long}\n\n- one {}\n12. two\n> quoted\n\n| a | long head |\n|---|---|\n| `x\\|y` | 2 |\n\n````sh\n  # *kept*\n```\n````\nsnake_case_name * 2",
        "word ".repeat(20)
    );
    let trickle =
        source.chars().fold(Reply::stream(), |reply, character| reply.say(&character.to_string()));
    let world = World::new([
        Reply::text(&source),
        trickle.finish("stop"),
        Reply::text("# Title\n**bold** `code`"),
    ]);
    let expected = "# Title\nSome bold words that run on past the end of the first row of this line, and\n`code` with a link (https://example.com/a) too.\n\n\
        • one word word word word word word word word word word word word word word word\n  word word word word word\n12. two\n│ quoted\n\n\
        a     │ long head\n`x|y` │ 2\n\n````sh\n  # *kept*\n```\n````\nsnake_case_name * 2\n";
    let mut command = world.agentctl(&[]);
    command.env("TERM", "dumb");
    let (process, mut keyboard) = on_terminal(command);
    for runs in 1..=2 {
        keyboard.write_all(b"go\r").unwrap();
        eventually("the run ends", || process.printed().matches(" turn").count() == runs);
    }
    let shown = process.printed().replace("\r\n", "\n");
    assert_eq!((shown.matches(expected).count(), shown.contains('\x1b')), (2, false), "{shown}");
    let coloured = Chat::of(world.agentctl(&[])).ask("go");
    assert_has(&coloured, &["\x1b[1mTitle\x1b[0m\n", "\x1b[1mbold\x1b[0m \x1b[36mcode\x1b[0m\n"]);
}

#[test]
fn no_control_sequence_of_a_model_a_tool_or_a_name_reaches_the_terminal() {
    let words = "\x1b]0;title\x07 &#27;]0;x \u{9b}2J [a](<\x1b]8;;b>) \u{202e}\n```\n\x1b]52;c;x\n```\n| \x1b]1;x |\n";
    let world = World::new([
        Reply::bash("printf '\\033]0;out\\007'; sleep 0.2 # \x1b]0;"),
        Reply::text(words),
    ])
    .file("bad\x1b]0;name", "");
    let mut chat = Chat::start(&world, &["chat", "--name", "\x1b]0;name", "go \x1b]0;"]);
    chat.until(" turn");
    chat.enter("/undo").until("> go \\u{1b}");
    chat.keys("\x15@bad\t").until("name ");
    chat.keys("\x15");
    let shown = chat.leave();
    for sequence in ["\x1b]", "\u{9b}", "\u{202e}", "\x1b[1m", "\x1b[2m"] {
        assert!(!shown.contains(sequence), "{sequence:?} in {shown:?}");
    }
}

#[test]
fn the_tree_is_walked_forked_and_resumed_through_pickers() {
    let world = World::new([
        Reply::text("A"),
        Reply::write("f", "x"),
        Reply::text("B"),
        Reply::text("C"),
        Reply::text("D"),
        Reply::text("E"),
    ]);
    let mut chat = Chat::start(&world, &[]);
    chat.ask("first");
    chat.enter("/label good").until("labelled");
    chat.ask("second");
    chat.enter("/tree").until("assistant: B");
    assert_has(&chat.enter("good").until("assistant: A"), &["   2  * [good]"]);
    chat.enter("2").until("files back");
    chat.enter("2").until("1 deleted");
    chat.ask("third");
    assert_eq!((prompts(&world, 3), world.has("f")), (vec!["first".into(), "third".into()], false));

    chat.enter("/name Trunk").until("named");
    chat.enter("/fork").until("user: third");
    chat.enter("3").until("now in a fork");
    chat.ask(", edited");
    assert_eq!(prompts(&world, 4), ["first", "third, edited"]);
    chat.enter("/clone Twin").until("now in a copy");
    chat.enter("/resume trunk").until("Trunk");
    chat.enter("1").until("> third");
    chat.enter("/model").until("mock/other");
    chat.enter("2").until("model mock/other");
    chat.ask("fourth");
    assert_eq!((prompts(&world, 5).len(), &world.model.body(5)["model"]), (3, &json!("other")));
}

#[test]
fn shell_lines_reports_exports_and_mistakes_leave_the_chat_working() {
    let world = World::new(texts(&["ok"])).program("gh", "echo https://gist.example/1");
    let mut chat = Chat::start(&world, &[]);
    chat.enter("!echo shown-$((1+1))").until("shown-2");
    chat.enter("!!echo hidden-$((1+2))").until("hidden-3");
    for (command, shown) in [
        ("/nope", "no such command"),
        ("/undo", "undo"),
        ("/resume", "nothing to resume"),
        ("/help", "/reload"),
        ("/session", "0 prompts"),
        ("/context", "before any work"),
        ("/export out.html", "saved as out.html"),
        ("/export missing/out.html", "cannot write"),
        ("/share", "[y/N]"),
    ] {
        chat.enter(command).until(shown);
    }
    chat.enter("y").until("https://gist.example/1");
    chat.enter("/export out.html").until("replace out.html?");
    chat.enter("n").enter("!exit 3").until("exit status 3");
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
fn an_unused_session_is_not_left_behind_and_a_lost_daemon_gives_the_terminal_back() {
    let world = World::new([]);
    let daemon = world.serve();
    Chat::start(&world, &[]).leave();
    eventually("no session is loaded", || {
        world.connect().call("daemon/status", json!({}))["sessions"] == json!([])
    });
    let mut chat = Chat::start(&world, &[]);
    chat.keys("half").until("half");
    daemon.crash();
    let finished = chat.process.finish();
    assert_has(&finished.stdout, &["\x1b[?2004l", "the daemon is gone"]);
    let modes = rustix::termios::tcgetattr(&chat.keyboard).unwrap().local_modes;
    assert_eq!((finished.code, modes.contains(rustix::termios::LocalModes::ECHO)), (Some(1), true));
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
fn code_paths_and_what_only_looks_like_a_table_keep_every_character() {
    let kept = "pkg/__init__.py 2*3*4 src/*.rs,lib/*.rs `a   b`\n    x  =  __name__\n   |\n   |-----\n   |   ^^^ here\n- ```py\n  **k\n  ```\n";
    let link =
        format!("a [doc](to \"{}\") **stays**\n| h | i |\n|-|-|\n| - | - |\n", "word ".repeat(20));
    let pieces = (kept.to_owned() + &link)
        .chars()
        .fold(Reply::stream(), |reply, c| reply.say(&c.to_string()));
    let world = World::new([pieces.finish("stop")]);
    let mut command = world.agentctl(&["chat", "go"]);
    command.env("TERM", "dumb");
    assert_has(
        &Chat::of(command).until(" turn"),
        &[&format!("{kept}a doc (to) stays\nh │ i\n- │ -\n")],
    );
}

#[test]
fn steering_leaves_a_block_of_code_whole_and_a_line_begun_earlier_grants_nothing() {
    let (reply, gate) = Reply::stream().say("```py\nclass A:\n  def __in").gate();
    let call = json!({ "index": 0, "id": "c", "function": { "name": "bash", "arguments": "{\"command\":\"rm -rf old\"}" } });
    let world =
        World::new([reply.say("it__(self, *a, **k)\n```\n").fragment(call).finish("tool_calls")])
            .file("old/a", "");
    let mut chat = Chat::start(&world, &["chat", "--mode", "ask", "go"]);
    chat.until("class A:");
    chat.enter("use tabs").until("1 queued");
    chat.keys("2").until("> 2");
    drop(gate);
    assert_has(&chat.until("[3] Deny"), &["  def __init__(self, *a, **k)\n"]);
    chat.enter("").until("before the question came");
    chat.keys("\x1b").until("aborted");
    assert!(world.has("old"));
    chat.enter("/mode teacher").until("mode teacher");
    chat.enter("/new").until("now in a new session");
    chat.until("teacher mode");
}
