//! Which files the ledger covers, and what happens where it cannot save one.

use std::fs;

use crate::support::{files::*, *};

/// More tracked files than are copied ahead, so that the ledger relies on the repository.
fn crowded(world: World) -> World {
    (0..250).fold(world, |world, number| world.file(&format!("many/{number}"), number.to_string()))
}

#[track_caller]
fn assert_undone(world: &World, flags: &[&str]) {
    let before = disk(&world.project);
    let ran = world.ctl(&[&["run"], flags, &["go"]].concat());
    assert_ne!(disk(&world.project), before, "{ran:?}");
    let after = disk(&world.project);
    session(world, &["undo"]);
    assert_eq!(disk(&world.project), before);
    session(world, &["redo"]);
    assert_eq!(disk(&world.project), after);
}

#[test]
fn the_whole_repository_is_covered_from_a_subfolder_and_git_is_left_alone() {
    let script = [Reply::write("../api/y", "agent"), Reply::bash(&script("echo agent > ../z"))];
    let world = World::new(script.into_iter().chain(texts(&["done"])));
    let mut world = committed(crowded(world).file("web/x", "x").file("api/y", "y").file("z", "z"));
    sh(&world, "echo uncommitted > api/y; echo s > staged; git add staged");
    let (top, git) = (world.project.clone(), world.project.join(".git"));
    let before = (disk(&top), disk(&git));
    world.project.push("web");
    let kept_here = ["--session-dir", "sessions"];
    let mut run = world.agentctl(&[&["run"], &kept_here[..], &["go"]].concat());
    Process::spawn(run.env("GIT_DIR", "/nowhere").env("GIT_INDEX_FILE", "/nowhere")).finish();
    let undone = session(&world, &[&["undo", "--json"], &kept_here[..]].concat()).stdout;
    assert_has(&undone, &[r#""written":["api/y","z"],"deleted":[],"skipped":[]"#]);
    fs::remove_dir_all(world.project.join("sessions")).unwrap();
    assert_eq!((disk(&top), disk(&git)), before);
}

#[test]
fn what_git_tracks_is_covered_though_a_rule_ignores_it() {
    let world =
        commands(&[&script("true"), &script("echo agent | tee lib/old lib/added lib/ignored")]);
    let world = committed(world.file("lib/old", "x"));
    sh(&world, "echo lib/ > .gitignore; echo mine | tee lib/old lib/added lib/ignored");
    world.ctl(&["run", "--name", "earlier", "go"]);
    sh(&world, "git add -f lib/added");
    world.ctl(&["run", "go"]);
    session(&world, &["undo"]);
    assert_eq!(listing(&world), ".gitignore=lib/ lib/added=mine lib/ignored=agent lib/old=mine");
}

#[test]
fn what_a_call_names_is_covered_though_ignored_or_outside() {
    for command in [
        "rm db",
        "rm -rf data",
        "rm data/*.csv",
        "echo x > db; echo x >> ~/outside",
        "cd data && sed -i s/1/2/ a.csv",
        "mv data/a.csv db",
        "mv data moved",
        "cp tracked data/a.csv",
        "cp tracked db data",
        "cp new/* data/",
        "mv new/* data",
        "cp -r new/. data",
        "cp -rT new data",
        "cp -t data new/a.csv",
        "sed -Ei.bak s/t/u/ tracked",
        "truncate -s 0 link",
        "find . -name '*.csv' -delete",
        "git clean -fdxq",
    ] {
        let world = commands(&[command])
            .file(".gitignore", "db\ndata\n")
            .file("tracked", "t")
            .file("new/a.csv", "n");
        sh(
            &world,
            "mkdir -p data/deep; echo 1 | tee db data/a.csv data/deep/b.csv ~/outside; ln -s db link",
        );
        let world = committed(world);
        assert_undone(&world, &["--on-ask", "allow"]);
        session(&world, &["undo"]);
        assert_eq!(world.read("../outside"), "1\n", "{command}");
    }
}

#[test]
fn a_name_with_a_number_or_a_date_in_it_is_covered() {
    for command in [
        "echo x > log-$(date +%F)",
        "for n in $(seq 1 3); do touch new$n; done",
        "rm old$(seq 7 7)",
        "n=6; cp old7 copy$((n + 1))",
        "touch tmp$$ tmp$RANDOM",
    ] {
        assert_undone(&committed(commands(&[command]).file("old7", "t")), &["--on-ask", "allow"]);
    }
}

#[test]
fn a_file_that_stops_being_ignored_is_not_taken_for_new() {
    let world = commands(&[&script("echo now > .gitignore; echo 1 > made")]);
    let world = world.file(".gitignore", "\u{feff}was\r\nbuild/\r\n");
    assert_undone(&world.file("was", "mine").file("build/x", "mine").file("now", "mine"), &[]);
}

#[test]
fn a_clean_file_comes_back_byte_for_byte_however_git_stores_it() {
    let cases = [
        ("true", "a\nb\n"),
        ("git config core.autocrlf input", "a\r\nb\n"),
        ("echo '* text=auto' > .gitattributes", "a\r\nb\n"),
        ("echo 'f filter=r' > .gitattributes; git config filter.r.clean 'tr a-m n-z'", "abc\n"),
        ("git config core.autocrlf input; git add f; git config core.autocrlf false", "a\r\nb\r\n"),
    ];
    for (prepare, content) in cases {
        let world = committed(crowded(commands(&[&script("echo agent > f; rm many/7")])));
        let world = world.file("f", content);
        // A file that is no older than the index is never taken to be clean.
        sh(&world, &format!("sleep 0.03; {prepare}; git add -A; git commit -qm more"));
        assert_undone(&world, &[]);
    }
}

#[test]
fn a_file_that_git_is_told_to_assume_unchanged_is_not_taken_for_clean() {
    let world = committed(crowded(commands(&[&script("echo agent > many/1")])));
    sh(&world, "git update-index --assume-unchanged many/1; echo mine > many/1");
    assert_undone(&world, &[]);
}

#[test]
fn undo_does_not_depend_on_the_repositorys_objects() {
    let world = committed(crowded(commands(&[&script("echo agent > many/1")])));
    world.ctl(&["run", "go"]);
    sh(&world, "rm -rf .git");
    session(&world, &["undo"]);
    assert_eq!(world.read("many/1"), "1");

    let command = format!("rm -rf .git; {}", script("echo agent > many/2"));
    let world = committed(crowded(commands(&[&command])));
    assert_undone(&world, &["--on-ask", "allow"]);
}

#[test]
fn a_project_of_clean_files_is_not_copied_and_a_large_file_costs_only_its_change() {
    let noise = |seed: u64, length: usize| -> Vec<u8> {
        let states = std::iter::successors(Some(seed), |state| {
            Some(
                state
                    .wrapping_mul(6_364_136_223_846_793_005)
                    .wrapping_add(1_442_695_040_888_963_407),
            )
        });
        states.skip(1).take(length).map(|state| (state >> 56) as u8).collect()
    };
    let append = script("echo more >> large");
    let world = commands(&[&script("echo 1 > f"), &append, &append, &append, &append]);
    let world = crowded(world.file("clean", noise(1, 6 << 20))).file("f", "0");
    sh(&world, "sleep 0.03");
    let world = committed(world);
    let size = || sh(&world, "du -sb ~/home/ledger | cut -f1").trim().parse::<u64>().unwrap();
    world.ctl(&["run", "go"]);
    assert!(size() < 1 << 20);

    write(world.project.join("large"), noise(2, 2 << 20));
    world.ctl(&["run", "-c", "go"]);
    let once = size();
    for _ in 0..3 {
        world.ctl(&["run", "-c", "go"]);
    }
    assert!(size() - once < 1 << 20);
    session(&world, &["goto", ".", &result_ids(&world, ".")[0], "--files"]);
    assert!(fs::read(world.project.join("large")).unwrap() == noise(2, 2 << 20));
}

#[test]
#[cfg(target_os = "linux")]
fn more_changes_than_the_watcher_can_hold_are_all_found() {
    let queue = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    let flood = format!(
        "perl -e 'for (0..{}) {{ utime undef, undef, $_ % 2 ? \"a\" : \"b\" }}'",
        queue.trim()
    );
    let change =
        "mkdir -p new/deep; echo 1 > new/deep/f; mv old moved; echo 2 > moved/f; echo 3 > a";
    for lines in [change.into(), format!("{flood}; {change}")] {
        let world = commands(&[&script(&lines)]).file("a", "").file("b", "").file("old/f", "0");
        assert_undone(&world, &[]);
    }
}

#[test]
fn a_change_through_a_new_hard_link_is_not_put_down_to_a_later_command() {
    let world = commands(&[&script("true"), &script("true"), &script("echo agent >> a/f")]);
    let world = world.file("a/f", "old\n");
    sh(&world, "sleep 0.03");
    world.ctl(&["run", "one"]);
    sh(&world, "ln a/f g");
    world.ctl(&["run", "-c", "two"]);
    sh(&world, "echo mine >> g");
    world.ctl(&["run", "-c", "three"]);
    session(&world, &["undo"]);
    assert_eq!(world.read("a/f"), "old\nmine\n");
}

fn with_large_file(script: impl IntoIterator<Item = Reply>) -> World {
    let world = World::new(script.into_iter().chain(texts(&["done"])));
    let world = world.settings(json!({ "checkpoints": { "maxFileBytes": 100 } }));
    world.file("big", "0".repeat(200)).file("small", "s").file("new/big", "n")
}

#[test]
fn what_cannot_be_saved_is_destroyed_only_after_a_dialog_that_says_so() {
    let commands = [
        "rm big",
        "echo x > big",
        "cp small big",
        "mv small big",
        "sed -i s/0/1/ big",
        "mv big t && rm t",
        "cp new/* .",
    ];
    for reply in commands.map(Reply::bash).into_iter().chain([Reply::write("big", "x")]) {
        let world = with_large_file([reply]);
        let _daemon = world.serve();
        let mut frontend = world.session();
        frontend.prompt("go");
        assert_has(
            &frontend.choose("deny").to_string(),
            &["big", "cannot be saved", "maxFileBytes"],
        );
        frontend.next("run_end");
        assert_eq!(world.read("big"), "0".repeat(200));
    }
}

#[test]
fn a_large_file_that_an_earlier_call_of_the_reply_put_there_is_asked_about_too() {
    let calls = [
        ("bash", json!({ "command": "mv big other" })),
        ("write", json!({ "path": "other", "content": "x" })),
    ];
    let world = with_large_file([Reply::calls(&calls)]);
    assert_has(&world.ctl(&["run", "go"]).stderr, &["other", "cannot be saved"]);
    assert_eq!(world.read("other"), "0".repeat(200));
}

#[test]
fn a_large_file_that_survives_needs_no_dialog_and_no_restore_touches_it() {
    let world = with_large_file([Reply::bash("echo x >> big; mv big moved; echo 2 > small")]);
    assert_has(&world.ctl(&["run", "go"]).stderr, &["the change to big cannot be undone"]);
    let undone = session(&world, &["undo", "--force"]).stderr;
    assert_has(&undone, &["written  small", "left alone  big", "left alone  moved"]);
    assert_eq!((world.read("moved").len(), world.read("small")), (202, "s".into()));
}

#[test]
fn a_rule_for_the_very_command_stands_in_for_the_dialog() {
    let world = with_large_file([Reply::bash("rm big")]);
    let world = world.settings(json!({ "permissions": { "allow": ["bash(rm big)"] } }));
    world.ctl(&["run", "go"]);
    assert!(!world.has("big"));
}

#[test]
fn a_project_that_is_too_large_says_so_and_named_files_are_still_covered() {
    for (limit, key) in
        [(json!({ "maxFiles": 1 }), "maxFiles"), (json!({ "maxTotalBytes": 3 }), "maxTotalBytes")]
    {
        let world = commands(&[&format!("echo 1 > a; {}", script("echo 1 > f"))]);
        let world = world.settings(json!({ "checkpoints": limit })).file("a", "aa").file("b", "bb");
        let finished = world.ctl(&["run", "go"]);
        assert_has(&finished.stderr, &["cannot be undone", key]);
        session(&world, &["undo"]);
        assert_eq!((finished.code, listing(&world)), (Some(0), "a=aa b=bb f=1".into()));
    }
}

#[test]
fn a_repository_above_that_ignores_everything_does_not_hide_the_project() {
    let mut world =
        commands(&[&script("echo 1 > f")]).file(".git/info/exclude", "*\n").file("sub/a", "");
    world.project.push("sub");
    assert_undone(&world, &[]);
}

#[test]
fn a_whole_home_folder_is_not_followed() {
    let mut world = commands(&[&script("true")]);
    world.project = world.root.clone();
    assert_has(&world.ctl(&["run", "go"]).stderr, &["cannot be undone", "home folder"]);
}

#[test]
fn with_no_ledger_nothing_is_stored_and_undo_moves_the_conversation_alone() {
    let world = commands(&["echo 1 > f"]).settings(json!({ "checkpoints": { "enabled": false } }));
    world.ctl(&["run", "go"]);
    assert_has(&world.ctl(&["diff"]).stderr, &["keeps no ledger"]);
    assert_eq!((session(&world, &["undo"]).stdout, listing(&world)), ("go\n".into(), "f=1".into()));
    assert!(!world.home.join("ledger").exists());
}

#[test]
fn no_lock_of_gits_comes_back() {
    let world = committed(commands(&["rm .git/index.lock f"]).file("f", "f"));
    sh(&world, "touch .git/index.lock");
    world.ctl(&["run", "--on-ask", "allow", "go"]);
    session(&world, &["undo"]);
    assert_eq!((world.has("f"), world.has(".git/index.lock")), (true, false));
}

#[test]
fn a_secret_file_is_not_copied_for_being_read_nor_shown_under_another_name() {
    let read = Reply::calls(&[("read", json!({ "path": ".env" }))]);
    let world = World::new([
        read,
        Reply::text("done"),
        Reply::bash("cp .env copy"),
        Reply::bash("mv copy moved; mv .env old"),
        Reply::text("done"),
    ]);
    let world = world.file(".env", "K=hunter2\n");
    world.ctl(&["run", "--on-ask", "allow", "go"]);
    assert_eq!(sh(&world, "cat ~/home/ledger/v1/*/ledger.db* | grep -c hunter2 || true"), "0\n");
    world.ctl(&["run", "-c", "--on-ask", "allow", "go"]);
    let patch = world.ctl(&["diff"]).stdout;
    assert!(
        patch.contains("b/moved differ")
            && patch.contains("b/old differ, and may hold secrets")
            && !patch.contains("hunter2")
    );
}
