//! Going back moves the session's own changes, and nothing else.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::PathBuf,
};

use crate::support::{files::*, *};

#[test]
fn two_attempts_can_be_visited_in_turn_and_then_compacted_forked_cloned_and_exported() {
    let edit = |old: &str, new: &str| {
        ("edit", json!({ "path": "app", "edits": [{ "oldText": old, "newText": new }] }))
    };
    let attempt = |name: &str| {
        [
            Reply::calls(&[
                edit("base", name),
                ("bash", json!({ "command": format!("echo {name} > {name}.txt") })),
            ]),
            Reply::text(&format!("finished {name}")),
        ]
    };
    let script = attempt("A")
        .into_iter()
        .chain(texts(&["Way A was tried."]))
        .chain(attempt("B"))
        .chain(texts(&["Compacted."]));
    let world = cramped(100_000, 1, script).file("app", "base");
    world.ctl(&["run", "--name", "main", "try one way"]);
    assert_eq!(listing(&world), "A.txt=A app=A");
    let back =
        session(&world, &["goto", "main", &id(&world, "try one way"), "--files", "--summarize"]);
    assert_eq!((back.stdout.as_str(), listing(&world)), ("try one way\n", "app=base".into()));
    world.ctl(&["run", "-c", "try another way"]);
    assert_has(&world.model.transcript(3)[0], &["Way A was tried.", "<modified-files>\napp"]);

    let (a, b) = (id(&world, "finished A"), id(&world, "finished B"));
    for (entry, files) in
        [(&a, "A.txt=A app=A"), (&b, "B.txt=B app=B"), (&a, "A.txt=A app=A"), (&b, "B.txt=B app=B")]
    {
        session(&world, &["goto", "main", entry, "--files"]);
        assert_eq!(listing(&world), files);
    }
    assert_has(
        &session(&world, &["diff", "main", &a, &b]).stdout,
        &["--- a/A.txt", "+++ b/B.txt", "+++ b/app"],
    );
    assert_has(&session(&world, &["compact", "main"]).stdout, &["compacted"]);
    let prompt = id(&world, "try another way");
    let fork = session(&world, &["fork", "main", &prompt]).stdout;
    let clone = session(&world, &["clone", "main", "--name", "copy"]).stdout;
    session(&world, &["export", "main", "../out.jsonl"]);
    session(&world, &["export", "main", "../out.html"]);

    let context = |name: &str| session(&world, &["context", name.trim()]).stdout;
    assert_has(&context("main"), &["Compacted.", "finished B"]);
    assert_eq!(
        [context(&clone), context("copy"), context("../out.jsonl")],
        [(); 3].map(|()| context("main"))
    );
    assert!(context(&fork).contains("Way A was tried.") && !context(&fork).contains("another way"));
    assert_has(
        &fs::read_to_string(world.root.join("out.html")).unwrap(),
        &["finished A", "finished B", "Compacted."],
    );
    session(&world, &["goto", "copy", &prompt, "--files"]);
    assert_eq!(listing(&world), "app=base");
}

#[test]
fn links_modes_odd_names_and_swaps_of_file_and_folder_come_back() {
    let prepare = "mkdir -p dir/sub nested/.git; echo 1 > dir/sub/f; echo 1 > file; echo 1 > nested/f; echo 1 > run; chmod +x run; ln -s file link; \
                   printf 'a\\r\\n' > crlf; echo '* text eol=lf' > .gitattributes; echo 1 > $'odd \"\\n\\xff'; mkdir out; echo 1 > out/f";
    let change = "rm -r dir file link crlf odd* out; echo 2 > dir; mkdir file; echo 2 > file/f; echo 2 > link; chmod -x run; echo 2 > nested/f; ln -s .. out";
    let world = commands(&[prepare, change]);
    world.ctl(&["run", "one"]);
    let before = disk(&world.project);
    world.ctl(&["run", "-c", "two"]);
    let after = disk(&world.project);
    session(&world, &["undo"]);
    assert_eq!((disk(&world.project), world.root.join("f").exists()), (before, false));
    session(&world, &["redo"]);
    assert_eq!(disk(&world.project), after);
}

#[test]
fn an_aborted_and_steered_run_is_undone_as_one() {
    let world = World::new([
        Reply::bash("echo 1 > f; until [ -e ../go ]; do sleep 0.01; done"),
        Reply::bash("echo 2 > g; echo up; sleep 300"),
    ]);
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.call("session/prompt", json!({ "text": "steer", "delivery": "steer" }));
    write(world.root.join("go"), "");
    frontend.next("tool_output");
    frontend.call("session/abort", json!({}));
    frontend.next("run_end");
    assert_eq!(
        (&frontend.call("session/undo", json!({}))["text"], listing(&world)),
        (&json!("go"), "".into())
    );
}

#[test]
fn undo_and_redo_step_run_by_run_and_keep_what_was_written_by_hand() {
    let world = commands(&["echo 1 > f", &script("echo 2 > f; echo new > g")]);
    world.ctl(&["run", "one"]);
    sh(&world, "echo mine > between");
    world.ctl(&["run", "-c", "two"]);
    let mut seen = Vec::new();
    for step in ["undo", "undo", "redo", "redo"] {
        sh(&world, "printf x >> notes");
        seen.push(session(&world, &[step]).stdout + &listing(&world));
    }
    assert_eq!(
        seen,
        [
            "two\nbetween=mine f=1 notes=x",
            "one\nbetween=mine notes=xx",
            "between=mine f=1 notes=xxx",
            "between=mine f=2 g=new notes=xxxx"
        ]
    );
    assert_has(&world.ctl(&["session", "redo"]).stderr, &["nothing to redo"]);

    session(&world, &["goto", ".", &id(&world, "one"), "--files"]);
    assert_eq!(listing(&world), "between=mine notes=xxxx");
    session(&world, &["undo"]);
    assert_eq!(listing(&world), "between=mine f=2 g=new notes=xxxx");
    sh(&world, "echo mine > f");
    let now = session(&world, &["diff", ".", &id(&world, "ran perl")]).stdout;
    assert_eq!(now, "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-2\n+mine\n");
}

#[test]
fn undoing_a_question_changes_no_file() {
    let read = Reply::calls(&[("read", json!({ "path": "a" }))]);
    let world = World::new([read, Reply::bash(&script("cat a")), Reply::text("done")]);
    let world = committed(world.file("a", "a").file("b", "b"));
    world.ctl(&["run", "What is in a?"]);
    sh(&world, "echo mine | tee b notes");
    assert_has(&session(&world, &["undo"]).stderr, &["left as they are"]);
    assert_eq!(listing(&world), "a=a b=mine notes=mine");
}

#[test]
fn others_changes_to_the_same_file_stay_through_undo_and_redo() {
    let utf16 = |text: &str| -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let crlf = |text: &str| text.replace('\n', "\r\n").into_bytes();
    let forms: [fn(&str) -> Vec<u8>; 3] = [|text| text.into(), crlf, utf16];
    for saved in forms {
        let script = [
            edit("f", "line 2.", "A"),
            Reply::text("done"),
            edit("f", "line 15.", "B"),
            Reply::text("done"),
        ];
        let world = World::new(script).file("f", saved(&numbered(30)));
        world.ctl(&["run", "--name", "A", "go"]);
        world.ctl(&["run", "--name", "B", "go"]);
        let theirs = numbered(30).replace("line 15.", "B") + "mine\n";
        let all = theirs.replace("line 2.", "A");
        write(world.project.join("f"), saved(&all));
        for (step, expected) in [("undo", &theirs), ("redo", &all)] {
            assert_has(&session(&world, &[step, "A"]).stderr, &["written  f"]);
            assert_eq!(fs::read(world.project.join("f")).unwrap(), saved(expected));
        }
    }
}

#[test]
fn another_branch_is_left_as_it_is() {
    let world = committed(commands(&["echo agent > a"]).file("a", "a").file("b", "b"));
    sh(
        &world,
        "git switch -qc other; echo o | tee b c; git add -A; git commit -qm o; git switch -q main",
    );
    world.ctl(&["run", "go"]);
    sh(&world, "git commit -qam agent; git switch -q other");
    assert_has(&session(&world, &["undo"]).stderr, &["nothing to change here  a"]);
    assert_eq!(sh(&world, "git status --short"), "");
}

#[test]
fn a_clash_changes_nothing_and_force_saves_what_it_replaces() {
    let change =
        "sed -i 's/line 2\\./agent/' f; echo agent | tee made plain; rm gone; echo agent > binary";
    let world = commands(&[change, "true"]).file("f", numbered(30));
    let world = world.file("gone", "old").file("plain", "old").file("binary", "\0old");
    world.ctl(&["run", "go"]);
    sh(&world, "sed -i 's/agent/mine/' f; echo mine | tee -a f made gone binary");
    let mine = disk(&world.project);
    let context = session(&world, &["context"]).stdout;

    let refused = world.ctl(&["session", "undo"]);
    assert_has(&refused.stderr, &["nothing was changed", "binary, f, gone, made", "--force"]);
    assert_eq!((refused.code, &disk(&world.project)), (Some(1), &mine));
    assert_eq!(session(&world, &["context"]).stdout, context);

    let forced = json_of(&world, &["session", "undo", "--force"])["files"].take();
    assert_eq!(forced["forced"], json!(["binary", "f", "gone", "made"]));
    assert_eq!(world.read("f"), numbered(30) + "mine\n");
    assert_eq!((world.read("gone"), world.has("made")), ("old".into(), false));

    world.ctl(&["run", "-c", "a later prompt"]);
    let saved_as = text(&forced["savedAs"]);
    assert_has(&session(&world, &["replaced"]).stdout, &[&saved_as, "undo", "deleted  made"]);
    session(&world, &["recover", ".", &saved_as, "../project/made"]);
    assert_eq!((world.read("made"), world.read("gone")), ("agent\nmine\n".into(), "old".into()));
    session(&world, &["recover", ".", &saved_as]);
    assert_eq!(disk(&world.project), mine);
    assert_has(&session(&world, &["context"]).stdout, &["a later prompt"]);
    assert_has(&world.ctl(&["diff"]).stdout, &["+++ b/plain"]);
    let unknown = world.ctl(&["session", "recover", ".", &saved_as, "other"]);
    assert_has(&unknown.stderr, &["did not replace other"]);
}

#[test]
fn redo_and_the_saved_entry_bring_back_what_was_forced_and_undo_asks_again() {
    let world = commands(&["echo agent > f"]).file("f", "old");
    world.ctl(&["run", "go"]);
    sh(&world, "echo mine > f");
    session(&world, &["undo", "--force"]);
    session(&world, &["redo"]);
    assert_eq!(listing(&world), "f=mine");
    assert_eq!(world.ctl(&["session", "undo"]).code, Some(1));
    let saved_as = text(&json_of(&world, &["session", "undo", "--force"])["files"]["savedAs"]);
    session(&world, &["goto", ".", &saved_as, "--files"]);
    assert_eq!(listing(&world), "f=mine");
    assert_eq!(world.ctl(&["session", "undo"]).code, Some(1));
}

#[test]
fn a_clash_names_its_files_on_the_wire() {
    let Ran { mut frontend, daemon: _daemon, world, .. } = commands(&["echo 1 > f"]).run();
    sh(&world, "echo mine > f");
    let request = frontend.send("session/undo", json!({}));
    assert_eq!(
        frontend.response(request)["error"]["data"],
        json!({
            "kind": "clash",
            "files": ["f"],
            "plain": "nothing was changed, as someone else's changes clash with that in f",
        })
    );
}

#[test]
fn revert_takes_back_one_step_keeps_the_later_ones_and_tells_the_model() {
    let calls = [
        ("write", json!({ "path": "first", "content": "1" })),
        ("edit", json!({ "path": "f", "edits": [{ "oldText": "line 2.", "newText": "one" }] })),
    ];
    let script = [Reply::calls(&calls), edit("f", "line 9.", "two"), Reply::bash("true")];
    let world = World::new(script.into_iter().chain(texts(&["done", "ok"]))).file("f", numbered(9));
    world.ctl(&["run", "go"]);
    let results = result_ids(&world, ".");
    let both = world.read("f");

    assert_has(&session(&world, &["revert", ".", &results[1]]).stderr, &["written  f"]);
    assert_eq!((world.read("f"), world.has("first")), (numbered(8) + "two\n", true));
    assert!(!world.ctl(&["diff"]).stdout.contains("+one"));
    for (entry, why) in [(1, "taken back already"), (3, "changed no files")] {
        let refused = world.ctl(&["session", "revert", ".", &results[entry]]);
        assert_has(&refused.stderr, &[why]);
        assert_eq!(refused.code, Some(1));
    }

    session(&world, &["undo"]);
    assert_eq!(world.read("f"), both);
    session(&world, &["redo"]);
    world.ctl(&["run", "-c", "go on"]);
    assert_has(&world.model.request(4).body, &["has taken back what your `edit` call", "in f."]);
    session(&world, &["goto", ".", &id(&world, "go"), "--files"]);
    assert_eq!((world.read("f"), world.has("first")), (numbered(9), false));
}

#[test]
fn each_result_has_the_files_of_its_own_moment() {
    let writes = ["a", "b"].map(|name| ("write", json!({ "path": name, "content": "1" })));
    let world = World::new([Reply::calls(&writes), Reply::bash("echo 2 > a"), Reply::text("done")]);
    world.ctl(&["run", "go"]);
    let results = result_ids(&world, ".");
    for (result, files) in [(0, "a=1"), (2, "a=2 b=1"), (1, "a=1 b=1")] {
        session(&world, &["goto", ".", &results[result], "--files"]);
        assert_eq!(listing(&world), files);
    }
}

#[test]
fn files_that_stayed_behind_a_move_are_still_known_to_be_the_sessions() {
    let world = commands(&["echo 1 > f", "echo 2 > g"]);
    world.ctl(&["run", "one"]);
    session(&world, &["goto", ".", &id(&world, "one")]);
    world.ctl(&["run", "-c", "two"]);
    session(&world, &["undo"]);
    assert_eq!(listing(&world), "f=1");
    session(&world, &["goto", ".", &id(&world, "ran echo 2"), "--files"]);
    assert_eq!(listing(&world), "g=2");
}

#[test]
fn undo_straight_after_a_compaction_takes_back_only_that() {
    let script = [Reply::bash("echo 1 > f"), Reply::text("wrote it"), Reply::text("Summary.")];
    let world = cramped(100_000, 1, script);
    world.ctl(&["run", "go"]);
    let context = session(&world, &["context"]).stdout;
    session(&world, &["compact"]);
    session(&world, &["undo"]);
    assert_eq!((session(&world, &["context"]).stdout, listing(&world)), (context, "f=1".into()));
    assert_eq!((session(&world, &["undo"]).stdout, listing(&world)), ("go\n".into(), "".into()));
}

#[test]
fn a_restore_keeps_owner_mode_and_hard_links() {
    let world =
        commands(&["echo agent > f; rm -r secret"]).file("f", "old").file("secret/key", "k");
    let path = |name: &str| world.project.join(name);
    fs::hard_link(path("f"), path("link")).unwrap();
    for (name, mode) in [("f", 0o640), ("secret", 0o710), ("secret/key", 0o400)] {
        fs::set_permissions(path(name), fs::Permissions::from_mode(mode)).unwrap();
        // Only root can give a file away, and so only root's restore could change its owner.
        if rustix::process::geteuid().is_root() {
            chown(path(name), Some(1234), Some(2345)).unwrap();
        }
    }
    let about = || {
        let all = ["f", "secret", "secret/key"].map(|name| path(name).metadata().unwrap());
        all.map(|file| (file.mode(), file.uid(), file.gid(), file.nlink()))
    };
    let before = about();
    world.ctl(&["run", "--on-ask", "allow", "go"]);
    assert_eq!(listing(&world), "f=agent link=agent");
    session(&world, &["undo"]);
    assert_eq!((listing(&world), about()), ("f=old link=old secret/key=k".into(), before));
}

#[test]
fn a_folder_stays_if_it_was_there_or_holds_someone_elses_file() {
    let world = commands(&["mkdir -p new/deep shared; touch new/deep/f shared/f empty/f"]);
    fs::create_dir(world.project.join("empty")).unwrap();
    world.ctl(&["run", "go"]);
    sh(&world, "echo mine > shared/mine");
    session(&world, &["undo"]);
    assert_eq!(sh(&world, "find . | sort | xargs"), ". ./empty ./shared ./shared/mine\n");
}

#[test]
fn a_folder_that_has_become_a_link_leads_no_restore_elsewhere() {
    let world = commands(&["rm sub/f"]).file("sub/f", "old");
    world.ctl(&["run", "go"]);
    sh(&world, "rmdir sub; mkdir ~/elsewhere; ln -s ~/elsewhere sub");
    assert_eq!(world.ctl(&["session", "undo"]).code, Some(1));
    assert_has(&session(&world, &["undo", "--force"]).stderr, &["left alone  sub/f", "a link"]);
    assert!(!world.root.join("elsewhere/f").exists());
}

/// Runs a prompt and undoes it as a crash leaves it: the restore is stored, and the move is not.
fn crash_in_undo(world: &World) {
    world.ctl(&["run", "--standalone", "go"]);
    session(world, &["undo", "--standalone"]);
    let path = PathBuf::from(text(&world.report(&["session", "list"])[0]["path"]));
    let lines = stored(&path);
    write(
        path,
        lines[..lines.len() - 1].iter().map(|line| format!("{line}\n")).collect::<String>(),
    );
}

#[test]
fn a_restore_that_broke_off_is_what_undo_takes_back() {
    let world = commands(&["echo 1 | tee f g"]);
    crash_in_undo(&world);
    sh(&world, "echo 1 > g; echo mine > notes");
    session(&world, &["undo"]);
    assert_eq!(listing(&world), "f=1 g=1 notes=mine");
    assert_eq!(
        (session(&world, &["undo"]).stdout, listing(&world)),
        ("go\n".into(), "notes=mine".into())
    );
}

#[test]
fn a_restore_that_broke_off_is_no_part_of_moves_between_later_points() {
    let world = commands(&["echo 1 | tee f g", "echo 2 > h"]);
    crash_in_undo(&world);
    sh(&world, "echo mine > f");
    world.ctl(&["run", "-c", "carry on"]);
    session(&world, &["goto", ".", &id(&world, "carry on"), "--files"]);
    assert_eq!(listing(&world), "f=mine");
    session(&world, &["undo"]);
    assert_eq!(listing(&world), "f=mine h=2");
}

#[test]
fn the_steps_of_a_restore_that_broke_off_go_with_their_branch() {
    let world = commands(&["echo 1 | tee f g", "echo 2 > h"]);
    crash_in_undo(&world);
    sh(&world, "echo 1 > g");
    let tree = session(&world, &["tree", "--json", "--filter", "user"]).stdout;
    let prompts: Vec<Value> = serde_json::from_str(&tree).unwrap();
    session(&world, &["goto", ".", &text(&prompts[0]["id"])]);
    world.ctl(&["run", "-c", "carry on"]);
    session(&world, &["goto", ".", &id(&world, "carry on"), "--files"]);
    assert_eq!(listing(&world), "");
}

#[test]
fn a_file_saved_while_a_restore_runs_is_not_overwritten() {
    let Ran { mut frontend, daemon: _daemon, world, .. } =
        commands(&["echo 1 | tee a/f b/f"]).file("a/f", "0").file("b/f", "0").run();
    // The restore waits for this lock, and so has made its plan by the time that it is given up.
    let lock = fs::File::open(world.project.join("b")).unwrap();
    lock.lock().unwrap();
    let request = frontend.send("session/undo", json!({}));
    eventually("the first file is back", || world.read("a/f") == "0");
    write(world.project.join("b/f"), "editor");
    drop(lock);
    let skipped = frontend.response(request)["result"]["files"]["skipped"].take();
    assert_eq!(skipped, json!(["b/f: changed during the restore"]));
    assert_eq!(listing(&world), "a/f=0 b/f=editor");
}

#[test]
fn diff_shows_the_sessions_own_changes_as_a_patch_that_git_takes() {
    let first =
        "chmod +x run; rm gone; ln -s f link; printf 'no end' > 'new \"é'; echo K=hunter2 > .env";
    let script = [
        edit("f", "line 2.", "one"),
        Reply::bash(first),
        Reply::text("done"),
        edit("f", "line 29.", "two"),
        Reply::text("done"),
    ];
    let world = World::new(script).file("f", numbered(30)).file("run", "x\n").file("gone", "x\n");
    let world = committed(world.file(".gitignore", ".env\n"));
    world.ctl(&["run", "one"]);
    sh(&world, "sed -i 's/line 15\\./mine/' f; echo mine > notes");
    world.ctl(&["run", "-c", "two"]);

    let changes = json_of(&world, &["diff"]);
    let files = changes["files"].as_array().unwrap().iter();
    let files: Vec<_> =
        files.map(|file| format!("{} {}", text(&file["change"]), text(&file["path"]))).collect();
    let expected = "added .env, modified f, deleted gone, added link, added new \"é, modified run";
    assert_eq!(files.join(", "), expected);
    let patch = world.ctl(&["diff"]).stdout;
    assert!(
        patch.contains("may hold secrets") && !patch.contains("hunter2") && !patch.contains("mine")
    );
    assert_eq!(
        json_of(&world, &["diff", "--last-run"])["files"],
        json!([{ "path": "f", "change": "modified" }])
    );

    write(world.root.join("patch"), patch);
    sh(&world, "git apply --reverse --exclude=.env ~/patch");
    assert_eq!(sh(&world, "git status --short"), " M f\n?? notes\n");
    assert_eq!(world.read("f"), numbered(30).replace("line 15.", "mine"));
}
