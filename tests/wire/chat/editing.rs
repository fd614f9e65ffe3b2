//! Writing a prompt: lines, pastes, menus, images, vi's keys and the user's own.

use std::os::unix::fs::PermissionsExt;

use crate::support::{terminal::*, *};

fn lines(count: usize) -> String {
    Vec::from_iter((1..=count).map(|number| format!("row {number}"))).join("\n")
}

#[test]
fn lines_can_be_continued_pasted_and_recalled_in_a_later_chat() {
    let world =
        World::new(texts(&["a", "b", "c"])).home_file("history", "#V2\nfrom\\nbefore \\\\n\n");
    std::fs::set_permissions(world.home.join("history"), PermissionsExt::from_mode(0o600)).unwrap();
    let mut chat = Terminal::chat(&world, &[]);
    chat.keys(&format!("one\\\rtwo\x1b\rthree\nfour{SHIFT_ENTER}five "))
        .paste("six \\\rseven")
        .ask("");
    chat.leave();
    let mut chat = Terminal::chat(&world, &[]);
    chat.keys(UP).edits("  seven").ask("");
    let written = "one\ntwo\nthree\nfour\nfive six \\\nseven";
    assert_eq!([prompts(&world, 0), prompts(&world, 1)], [[written]; 2]);
    chat.keys("\x12frbef").enter("").edits("  before \\n").ask("");
    assert_eq!(prompts(&world, 2)[1], "from\nbefore \\n");
}

#[test]
fn the_history_is_private_and_leaves_out_what_starts_with_a_space() {
    let world = World::new(texts(&["a", "b"]));
    let mut chat = Terminal::chat(&world, &[]);
    chat.ask("kept");
    chat.ask(" left out");
    let file = world.home.join("history");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_eq!(std::fs::read_to_string(file).unwrap(), "#V2\nkept\n");
}

#[test]
fn a_long_paste_folds_goes_whole_or_not_at_all_and_can_be_opened_and_edited() {
    let world = World::new(texts(&["a", "b", "c", "d"]));
    let mut chat = Terminal::chat(&world, &[]);
    chat.keys("see ").paste(&lines(300)).edits("> see [paste 1: 300 lines]");
    chat.keys(LEFT).keys("this: ").edits("> see this: [paste 1: 300 lines]");
    let shown = chat.ask("");
    assert_eq!(prompts(&world, 0), [format!("see this: {}", lines(300))]);
    assert!(shown.contains("… 288 more lines") && !shown.contains("row 200"), "{shown}");

    chat.keys("a ").paste(&lines(11)).keys("\x7fb").edits("> a b");
    chat.keys("\x1f\x1f").edits("> a [paste 1: 11 lines]");
    chat.keys("\x0f\x0bfirst").edits("> a first").ask("");
    assert_eq!(prompts(&world, 1)[1], format!("a first{}", &lines(11)[5..]));

    chat.paste(&format!("!touch ran\n{}", lines(20))).ask("");
    chat.paste(&format!("/undo\n{}", lines(20))).ask("");
    assert_eq!((world.has("ran"), prompts(&world, 3).len()), (false, 4));
}

#[test]
fn the_users_editor_gets_the_whole_draft_and_a_failure_loses_nothing() {
    let script = r#"[ ! -e ~/broken ] && sed -i "s/row 12/the end/" "$2""#;
    let world = World::new(texts(&["a"])).program("my-editor", script);
    write(world.root.join("broken"), "");
    let mut command = world.agentctl(&[]);
    command.env("EDITOR", "my-editor --wait");
    let mut chat = Terminal::of(command, 100, 30);
    chat.paste(&lines(12)).keys("\x07").shows("has failed, so the draft is as it was");
    chat.edits("> [paste 1: 12 lines]");
    std::fs::remove_file(world.root.join("broken")).unwrap();
    chat.keys("\x07").edits("  the end").ask("!");
    assert_eq!(prompts(&world, 0), [format!("{}\nthe end!", lines(11))]);
}

#[test]
fn menus_open_as_one_types_and_enter_changes_no_whole_word() {
    let world = World::new(texts(&["a", "b"]))
        .file("src/cart.rs", "")
        .file("src/calc.rs", "")
        .file("README.md", "")
        .home_file("prompts/inspect.md", "---\ndescription: Look closely\n---\nInspect $1");
    let mut chat = Terminal::chat(&world, &[]);
    assert_has(&chat.keys("/mo").shows("Show or change the model"), &["/mode "]);
    chat.keys("de").hides("› /model");
    chat.enter("").shows("Only reads, and explains");
    chat.keys(ESC).keys("/insp").shows("Look closely");
    chat.enter("").edits("> /inspect").keys("@ca").shows("@src/cart.rs");
    chat.keys(DOWN).enter("").edits("> /inspect @src/cart.rs").ask("");
    assert_eq!(prompts(&world, 0), ["Inspect @src/cart.rs"]);

    chat.keys("word\x01@calc\t")
        .edits("> @src/calc.rs word")
        .keys("\x05 tell @me")
        .shows("› @README.md");
    chat.ask("");
    assert_eq!(prompts(&world, 1)[1], "@src/calc.rs word tell @me");
    chat.keys("!cat READ\t").edits("> !cat README.md");
}

#[test]
fn images_go_by_path_and_by_dropping_and_a_model_that_sees_none_gets_no_prompt() {
    let models = json!([{ "id": "small", "input": ["text", "image"] }, { "id": "other", "input": ["text"] }]);
    let world = World::new(texts(&["a", "b", "c"])).provider(json!({ "models": models }));
    let world =
        world.file("shot.png", png(2, 2)).file("my shot", png(3, 3)).file("notes.png", "text");
    let mut chat = Terminal::chat(&world, &["chat", "--model", "other"]);
    let dropped = format!("'{}/my shot'", world.project.display());
    let draft = "> @shot.png, @notes.png and [image 1]";
    chat.keys("@shot.png, @notes.png and ").paste(&dropped).edits(draft);
    chat.enter("").shows("mock/other reads text only");
    chat.edits(draft).keys("\x16").shows("no clipboard can be reached");
    assert_eq!(world.model.count(), 0);

    let mut chat = Terminal::chat(&world, &[]);
    assert_has(
        &chat.keys("@shot.png, @notes.png and ").paste(&dropped).ask(""),
        &["with 2 images"],
    );
    assert_eq!(world.model.request(0).body.matches("data:image/png").count(), 2);
    for spelling in [r#"see @"my shot"."#, r"see @my\ shot."] {
        let before = chat.text().matches("with 1 image").count();
        assert_eq!(chat.ask(spelling).matches("with 1 image").count(), before + 1);
    }
}

#[test]
fn vi_keys_move_change_put_and_undo() {
    let world = World::new([]).home_file("terminal.json", r#"{ "editing": "vi" }"#);
    let mut chat = Terminal::chat(&world, &[]);
    chat.keys("one two three-four five").keys(ESC).edits(": one two three-four five");
    for (keys, row) in [
        ("0dw", ": two three-four five"),
        ("wcwsix\x1b[27u", ": two six-four five"),
        ("$2bD", ": two six-"),
        ("0P", ": four fivetwo six-"),
        ("uu", ": two six-four five"),
        ("0f-3x", ": two sixur five"),
        ("ciwten\x1b[27u0rT", ": Two ten five"),
        ("0dtf", ": five"),
        ("yypA!\x1b[27u", "  five!"),
        ("kdd", ": five!"),
        ("Otop\x1b[27uGdk", ": A prompt, /command, @file or !shell. /help lists the keys"),
    ] {
        chat.keys(keys).edits(row);
    }
}

#[test]
fn no_run_of_keys_ends_the_chat() {
    let keys = [
        "a",
        "é",
        "字",
        " ",
        "\n",
        "0",
        "2",
        "$",
        "^",
        "w",
        "b",
        "e",
        "d",
        "c",
        "y",
        "p",
        "P",
        "x",
        "X",
        "i",
        "o",
        "O",
        "u",
        "f",
        "T",
        "r",
        "g",
        "G",
        "j",
        "k",
        "h",
        "l",
        "D",
        "S",
        ESC,
        ESC,
        ESC,
        LEFT,
        RIGHT,
        UP,
        "\x7f",
        "\x17",
        "\x15",
        "\x0b",
        "\x19",
        "\x1f",
        "\x01",
        "\x05",
        "\x1b[3~",
        "\x1b[200~1\r2\r3\r4\r5\r6\r7\r8\r9\r10\r11\x1b[201~",
    ];
    let world = World::new([]).home_file("terminal.json", r#"{ "editing": "vi" }"#);
    let mut chat = Terminal::of(world.agentctl(&[]), 12, 6);
    let mut seed = 7_u64;
    for _ in 0..3000 {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        chat.keys(keys[(seed >> 33) as usize % keys.len()]);
    }
    chat.keys("\x03ok").edits("> ok");
}

#[test]
fn keys_can_be_rebound_and_a_wrong_file_says_what_is_wrong() {
    let keys = r#"{ "keys": { "send": "Ctrl+S", "newline": ["enter"] } } // mine"#;
    let world = World::new(texts(&["a"])).home_file("terminal.json", keys);
    Terminal::chat(&world, &[]).keys("one\rtwo\x13").shows("1 turn");
    assert_eq!(prompts(&world, 0), ["one\ntwo"]);
    for (file, problem) in [
        (r#"{ "keys": { "newlin": "f2" } }"#, r#"did you mean "newline"?"#),
        (r#"{ "keys": { "send": "hyper-x" } }"#, "is no key"),
        (r#"{ "keys": { "stop": "enter" } }"#, "no key is left for `send`"),
        (r#"{ "editing": "nano" }"#, "nano"),
    ] {
        write(world.home.join("terminal.json"), file);
        Terminal::chat(&world, &[]).shows(problem);
    }
}
