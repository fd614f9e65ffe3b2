//! What the chat draws: Markdown, calls and their results, the plan, and the scrollback above it all.

use vt100::Color;

use crate::support::{files::*, terminal::*, *};

fn trickle(text: &str) -> Reply {
    text.chars()
        .fold(Reply::stream(), |reply, letter| reply.say(&letter.to_string()))
        .finish("stop")
}

fn narrow_chat(world: &World) -> Terminal {
    let mut command = world.agentctl(&[]);
    command.env("NO_COLOR", "1");
    Terminal::of(command, 81, 24)
}

#[test]
fn markdown_is_the_same_however_it_is_cut_into_pieces() {
    let long = "Some **bold words that run on past the end of the first row of this line, and** `code` with a [link](https://example.com/a) too.";
    let source = format!(
        "# Title\n{long}\n\n- one {}\n12. two\n> quoted\n\n| a | long head |\n|---|---|\n| `x\\|y` | 2 |\n\n````sh\n  # *kept*\n```\n````\nsnake_case_name * 2",
        "word ".repeat(20)
    );
    let world = World::new([Reply::text(&source), trickle(&source)]);
    let expected = "# Title\nSome bold words that run on past the end of the first row of this line, and\n`code` with a link (https://example.com/a) too.\n\n\
        • one word word word word word word word word word word word word word word word\n  word word word word word\n12. two\n│ quoted\n\n\
        a     │ long head\n`x|y` │ 2\n\n````sh\n  # *kept*\n```\n````\nsnake_case_name * 2\n";
    let mut chat = narrow_chat(&world);
    chat.ask("go");
    let shown = chat.ask("go");
    assert_eq!(shown.matches(expected).count(), 2, "{shown}");
}

#[test]
fn code_paths_and_what_only_looks_like_a_table_keep_every_character() {
    let kept = format!(
        "pkg/__init__.py 2*3*4 src/*.rs,lib/*.rs `a   b`\n    x  =  __name__\n   |\n   |-----\n   |   ^^^ here\n- ```py\n  **k{}\n  ```\n",
        ", wider than the terminal".repeat(5)
    );
    let link =
        format!("a [doc](to \"{}\") **stays**\n| h | i |\n|-|-|\n| - | - |\n", "word ".repeat(20));
    let world = World::new([trickle(&(kept.clone() + &link))]);
    assert_has(
        &narrow_chat(&world).ask("go"),
        &[&format!("{kept}a doc (to) stays\nh │ i\n- │ -\n")],
    );
}

#[test]
fn code_is_highlighted_in_replies_and_in_new_files() {
    let world = World::new([
        Reply::write("new.json", "{ \"in file\": true }\n"),
        Reply::text("plain `inline`\n```json\n[\"in reply\", 1]\n```"),
    ]);
    let mut chat = Terminal::of(world.agentctl(&[]), 100, 30);
    assert_has(
        &chat.ask("go"),
        &["● write new.json\n  │   1 + { \"in file\": true }\n", "plain inline"],
    );
    assert_eq!(
        [chat.colour_of("plain"), chat.colour_of("inline")],
        [Color::Default, Color::Idx(6)]
    );
    assert_ne!(chat.colour_of("in reply"), chat.colour_of("[\"in"));
    assert_ne!(chat.colour_of("true }"), chat.colour_of("{ \"in"));
}

#[test]
fn each_result_is_under_its_own_call_with_true_counts_and_line_numbers() {
    let bash = |command: &str| ("bash", json!({ "command": command }));
    let edits = [("line 5.", "five\nand more"), ("line 18.", "-- x")];
    let edits = edits.map(|(old, new)| json!({ "oldText": old, "newText": new }));
    let script = || {
        [
            Reply::calls(&[
                bash("rm -rf /"),
                bash("seq 1 5000"),
                ("read", json!({ "path": "none" })),
            ]),
            Reply::calls(&[("edit", json!({ "path": "a", "edits": edits }))]),
            Reply::calls(&[("search_content", json!({ "pattern": "five", "glob": "a" }))]),
            Reply::text("over"),
        ]
    };
    let rules = json!({ "permissions": { "deny": ["bash(rm -rf *)"] } });
    let world = || World::new(script()).settings(rules.clone()).file("a", numbered(20));
    let in_chat = Terminal::chat(&world(), &["chat", "--tools", "+search"]).ask("go");
    let in_run = world().ctl(&["run", "--tools", "+search", "go"]).stderr;
    for shown in [&in_chat, &in_run] {
        assert_has(
            shown,
            &[
                "● bash rm -rf /\n  │ This call was denied",
                "seq 1 5000\n  │ … 4994 earlier lines",
                "read none\n  │ ",
                "│  5    - line 5.\n  │     5 + five\n  │     6 + and more\n  │  6  7   line 6.\n",
                "│ 18    - line 18.\n  │    19 + -- x\n",
                "● search_content /five/ of a\n  │ a:5:five\n",
            ],
        );
    }
}

#[test]
fn a_running_command_shows_its_last_lines_and_any_output_can_be_opened() {
    let world = World::new([
        Reply::bash("seq 1 5000"),
        Reply::bash(&format!("seq 101 112; {}", pause("go"))),
        Reply::text("over"),
    ]);
    let mut chat = Terminal::chat(&world, &["chat", "go"]);
    assert!(!chat.shows("  │ 109\n  │ 110\n  │ 111\n  │ 112\n  │ waiting\n").contains("│ 108"));
    chat.keys("\x0f").shows("\n101\n102\n");
    chat.keys(LEFT).shows("\n1\n2\n3\n");
    chat.keys("G").shows("\n4999\n5000\n");
    release(&world, "go");
    let shown = chat.keys("q").shows("3 turns");
    assert_eq!((shown.matches("● bash seq 101").count(), shown.contains("\n4999\n")), (1, false));
}

#[test]
fn the_plan_stays_in_view_while_it_has_work_left() {
    let plan = |first: &str, second: &str| {
        let items =
            json!([{ "text": "Read", "status": first }, { "text": "Mend", "status": second }]);
        Reply::calls(&[("plan", json!({ "items": items }))])
    };
    let script = [
        plan("completed", "in_progress"),
        Reply::bash(&pause("go")),
        plan("completed", "completed"),
    ];
    let world = World::new(script.into_iter().chain(texts(&["over"])));
    let mut chat = Terminal::chat(&world, &["chat", "--tools", "+plan", "go"]);
    chat.shows("  │ waiting\n\n  Plan, 1 of 2 done\n  [x] Read\n  [>] Mend\n");
    release(&world, "go");
    let shown = chat.shows("4 turns");
    assert!(shown.contains("[x] Read\n  [x] Mend") && !shown.contains("[>]"), "{shown}");
}

#[test]
fn the_scrollback_has_each_line_once_and_nothing_live_whatever_the_size() {
    let rows =
        |range: std::ops::Range<u32>| String::from_iter(range.map(|at| format!("row {at}.\n")));
    let (reply, gate) = Reply::stream().say(&rows(0..60)).gate();
    let world = World::new([reply.say(&rows(60..120)).finish("stop")]);
    let mut chat = Terminal::of(world.agentctl(&["chat", "go"]), 60, 12);
    chat.shows("row 59.");
    chat.keys("/").shows("/inbox");
    chat.keys("\x15draft").edits("> draft");
    chat.resize(70, 16);
    drop(gate);
    let shown = chat.shows("1 turn");
    assert_has(&shown, &[&format!("> go\n\n{}", rows(0..120))]);
    assert_eq!(["draft", "/inbox", "working"].map(|part| shown.matches(part).count()), [1, 0, 0]);
}

#[test]
fn the_title_the_bell_and_a_notification_tell_of_a_question_and_of_the_end() {
    let world = World::new([Reply::bash("rm -rf old"), Reply::text("a"), Reply::text("b")])
        .file("old/a", "");
    let mut chat = Terminal::chat(&world, &["chat", "--name", "tidy", "go"]);
    chat.process.wait_for("\x1b]2;? tidy · agentd\x1b\\");
    chat.process.wait_for("\x07\x1b]777;notify;agentd;tidy: Allow bash?");
    chat.shows("[3] Deny");
    chat.enter("y").process.wait_for("\x07\x1b]777;notify;agentd;tidy: done");
    // The terminal says that it has the focus.
    chat.shows("2 turns");
    chat.keys("\x1b[I").ask("again");
    let sent = chat.leave();
    assert_eq!(sent.matches('\x07').count(), 2);
    assert_has(&sent, &["\x1b]2;tidy · agentd", "\x1b[23;2t"]);
}

#[test]
fn no_control_sequence_of_a_model_a_tool_or_a_name_reaches_the_terminal() {
    let words = "\x1b]0;title\x07 &#27;]0;x \u{9b}2J [a](<\x1b]8;;b>) \u{202e}\n```\n\x1b]52;c;x\n```\n| \x1b]1;x |\n";
    let world = World::new([
        Reply::bash(
            "printf '\\033]0;out\\007' | tee \"$(printf 'a\\033]0;')\"; sleep 0.2 # \x1b]0;",
        ),
        Reply::text(words),
    ])
    .file("bad\x1b]0;name", "");
    let mut chat = Terminal::chat(
        &world,
        &["chat", "--mode", "auto", "--name", "\x1b]0;name\x07", "go \x1b]0;"],
    );
    chat.shows(" turn");
    chat.keys("\x0c").shows("q closes");
    chat.keys("q\x0f").shows("other calls");
    chat.keys("q").enter("/undo").shows("deletes");
    chat.enter("y").edits("> go ]0;");
    chat.keys("\x15@bad\t").edits("> @bad\\u{1b}]0;name").keys("\x15");
    let shown = chat.leave();
    for sequence in
        ["\x1b]0", "\x1b]1", "\x1b]5", "\x1b]8", "\u{9b}", "\u{202e}", "\x1b[1m", "\x1b[2m"]
    {
        assert!(!shown.contains(sequence), "{sequence:?} in {shown:?}");
    }
}
