//! Files that move with the conversation.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    time::{Duration, SystemTime},
};

use crate::support::*;

/// A run for each command.
fn commands(commands: &[&str]) -> World {
    World::new(
        commands
            .iter()
            .flat_map(|command| [Reply::bash(command), Reply::text(&format!("ran {command}"))]),
    )
}

/// Every file below a folder, with whether it is a link or executable.
fn disk(folder: &Path) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for child in fs::read_dir(folder).unwrap().map(|child| child.unwrap()) {
        let (path, name) = (child.path(), child.file_name().to_string_lossy().into_owned());
        match fs::read_link(&path) {
            Ok(target) => drop(all.insert(name, format!("-> {}", target.display()))),
            Err(_) if path.is_dir() => all.extend(
                disk(&path).into_iter().map(|(below, what)| (format!("{name}/{below}"), what)),
            ),
            Err(_) => {
                let mark = if path.metadata().unwrap().permissions().mode() & 0o100 == 0 {
                    ""
                } else {
                    "x "
                };
                all.insert(
                    name,
                    format!("{mark}{}", String::from_utf8_lossy(&fs::read(&path).unwrap())),
                );
            }
        }
    }
    all
}

fn listing(world: &World) -> String {
    disk(&world.project)
        .iter()
        .map(|(name, what)| format!("{name}={}", what.trim()))
        .collect::<Vec<_>>()
        .join(" ")
}

#[track_caller]
fn session(world: &World, arguments: &[&str]) -> Finished {
    let finished = world.ctl(&[&["session"], arguments].concat());
    assert_eq!(finished.code, Some(0), "{finished:?}");
    finished
}

fn id(world: &World, words: &str) -> String {
    let nodes: Vec<Value> =
        serde_json::from_str(&session(world, &["tree", "--json", "--search", words]).stdout)
            .unwrap();
    text(&nodes[0]["id"])
}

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
fn undo_steps_back_run_by_run_and_redo_returns_with_the_hand_edits() {
    let world = commands(&["echo 1 > f", "echo 2 > f; echo new > g"]);
    world.ctl(&["run", "one"]);
    write(world.project.join("between"), "by hand");
    world.ctl(&["run", "-c", "two"]);
    write(world.project.join("f"), "by hand");
    let mut seen = Vec::new();
    for step in ["undo", "undo", "redo", "redo"] {
        seen.push(session(&world, &[step]).stdout + &listing(&world));
    }
    assert_eq!(
        seen,
        [
            "two\nbetween=by hand f=1",
            "one\n",
            "between=by hand f=1",
            "between=by hand f=by hand g=new"
        ]
    );
    assert_has(&world.ctl(&["session", "redo"]).stderr, &["nothing to redo"]);
    assert_has(
        &session(&world, &["diff", ".", &id(&world, "ran echo 2")]).stdout,
        &["-2\n+by hand"],
    );

    session(&world, &["goto", ".", &id(&world, "one"), "--files"]);
    session(&world, &["undo"]);
    assert_eq!(listing(&world), "between=by hand f=by hand g=new");
    assert_has(&session(&world, &["context"]).stdout, &["ran echo 2"]);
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
fn a_path_that_either_checkpoint_skipped_is_never_touched() {
    let change = "echo new | tee always was-ignored now-ignored shrunk build/x plain; printf %0200d 0 > grown; printf 'always\\nbuild/\\nnow-ignored' > .gitignore";
    let world = commands(&[change]).settings(json!({ "checkpoints": { "maxFileBytes": 100 } }));
    let old = ["always", "was-ignored", "now-ignored", "grown", "build/x", "plain"].into_iter();
    let world = old
        .fold(world, |world, name| world.file(name, "old"))
        .file("shrunk", "0".repeat(200))
        .file(".gitignore", "\u{feff}always\r\n# note\r\nbuild/\r\nwas-ignored\r\n");
    world.ctl(&["run", "go"]);
    let mut expected = disk(&world.project);
    let undone: Value = serde_json::from_str(&session(&world, &["undo", "--json"]).stdout).unwrap();
    assert_eq!(
        (&undone["files"]["written"], &undone["files"]["deleted"]),
        (&json!([".gitignore", "plain"]), &json!([]))
    );
    assert_eq!(undone["files"]["skipped"].as_array().unwrap().len(), 4);
    expected
        .extend([("plain".into(), "old".into()), (".gitignore".into(), world.read(".gitignore"))]);
    assert_eq!(disk(&world.project), expected);
}

#[test]
fn the_users_repository_and_our_own_files_are_left_alone() {
    let mut world = commands(&["echo 2 | tee f ignored-above excluded"])
        .file(".gitignore", "ignored-above")
        .file("sub/f", "1");
    let setup = "git init -q && echo excluded >> .git/info/exclude && git add . && git -c user.name=n -c user.email=e commit -qm c && echo s > staged && git add staged";
    assert!(world.command("bash", &["-c", setup]).status().unwrap().success());
    let (repository, before) = (world.project.join(".git"), disk(&world.project.join(".git")));
    world.project.push("sub");
    let kept_here = ["--session-dir", "sessions"];
    let mut run = world.agentctl(&[&["run"], &kept_here[..], &["go"]].concat());
    Process::spawn(run.env("GIT_DIR", &repository).env("GIT_INDEX_FILE", repository.join("index")))
        .finish();
    let undone = session(&world, &[&["undo", "--json"], &kept_here[..]].concat()).stdout;
    assert_has(&undone, &[r#""written":["f"],"deleted":[],"skipped":[]"#]);
    assert_eq!(disk(&repository), before);
}

#[test]
fn an_entry_in_the_middle_of_a_run_says_which_checkpoint_stood_in() {
    let world = World::new([
        Reply::bash("echo 1 > f; echo middle"),
        Reply::bash("echo 2 > f"),
        Reply::text("done"),
    ])
    .file("f", "0");
    world.ctl(&["run", "go"]);
    let nodes: Vec<Value> =
        serde_json::from_str(&session(&world, &["tree", "--json"]).stdout).unwrap();
    let moved = session(&world, &["goto", ".", &text(&nodes[2]["id"]), "--files"]);
    assert_has(&moved.stderr, &["no checkpoint of its own", "before the run"]);
    assert_eq!(listing(&world), "f=0");
}

#[test]
fn a_restore_is_refused_while_another_session_or_daemon_works_in_the_folder() {
    for (flags, folder) in
        [(&["run", "other"][..], "below"), (&["run", "--standalone", "other"], ".")]
    {
        let world = commands(&["echo 1 > f"]).file("below/x", "");
        world.ctl(&["run", "--name", "mine", "go"]);
        world.model.push([Reply::bash("sleep 300")]);
        let other = Process::spawn(world.agentctl(flags).current_dir(world.project.join(folder)));
        other.wait_for("● bash");
        assert_has(&world.ctl(&["session", "undo", "mine"]).stderr, &["working in this folder"]);
        assert_eq!(world.read("f"), "1\n");
        other.signal(Signal::INT);
        other.finish();
        session(&world, &["undo", "mine"]);
        assert!(!world.has("f"));
    }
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
fn a_folder_that_is_too_large_says_so_and_the_run_goes_on() {
    for (limit, key) in
        [(json!({ "maxFiles": 1 }), "maxFiles"), (json!({ "maxTotalBytes": 3 }), "maxTotalBytes")]
    {
        let world = commands(&["echo 1 > f"])
            .settings(json!({ "checkpoints": limit }))
            .file("a", "aa")
            .file("b", "bb");
        let finished = world.ctl(&["run", "go"]);
        assert_has(&finished.stderr, &["cannot be undone", key]);
        assert_eq!((finished.code, world.has("f")), (Some(0), true));
        assert_has(
            &world.ctl(&["session", "goto", ".", &id(&world, "go"), "--files"]).stderr,
            &["no checkpoint"],
        );
    }
}

#[test]
fn old_checkpoints_are_collected_and_a_damaged_cache_is_rebuilt() {
    let world = commands(&["echo 1 > f", "echo 2 > f", "rm f; echo 3 > g"])
        .settings(json!({ "checkpoints": { "keepCount": 2 } }));
    world.ctl(&["run", "one"]);
    world.ctl(&["run", "-c", "two"]);
    let store =
        fs::read_dir(world.home.join("checkpoints/v1")).unwrap().next().unwrap().unwrap().path();
    let unused = store.with_file_name("unused");
    write(unused.join("manifest"), "");
    write(store.join("manifest"), &fs::read(store.join("manifest")).unwrap()[..45]);
    eventually("the store has its stamp", || store.join("collected").exists());
    for old in [store.join("collected"), unused.join("manifest")] {
        fs::File::open(old)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(40 * 86_400))
            .unwrap();
    }
    world.ctl(&["run", "-c", "three"]);
    let first = id(&world, "ran echo 1");
    eventually("the first run's files are gone", || {
        world.ctl(&["session", "diff", ".", &first, &first]).stderr.contains("keepDays")
    });
    session(&world, &["undo"]);
    assert_eq!((listing(&world), unused.exists()), ("f=2".into(), false));
}

#[test]
fn the_stored_fixture_of_a_checkpoint_store_restores() {
    let world = commands(&["true"]).file("later", "x").file("ignored", "mine");
    world.ctl(&["run", "--standalone", "creates the store"]);
    let store =
        fs::read_dir(world.home.join("checkpoints/v1")).unwrap().next().unwrap().unwrap().path();
    let mut import = world.command("git", &["fast-import", "--quiet"]);
    assert!(
        import
            .env("GIT_DIR", store)
            .stdin(fs::File::open(fixture("checkpoints-v1.fast-import")).unwrap())
            .status()
            .unwrap()
            .success()
    );
    let path = adopt(&world, "checkpoints-v1.jsonl");
    session(&world, &["redo", path.to_str().unwrap()]);
    assert_eq!(listing(&world), ".gitignore=ignored f=after ignored=mine");
}

#[test]
fn what_is_written_by_hand_between_undo_and_redo_comes_back_with_the_next_undo() {
    let world = commands(&["echo 1 > f"]);
    world.ctl(&["run", "go"]);
    session(&world, &["undo"]);
    write(world.project.join("notes"), "precious");
    assert_has(&session(&world, &["redo"]).stderr, &["deleted  notes", "saved as entry"]);
    session(&world, &["undo"]);
    assert_eq!(listing(&world), "notes=precious");
}

#[test]
fn a_restore_that_broke_off_is_what_undo_takes_back() {
    let world = commands(&["echo 1 > f"]);
    world.ctl(&["run", "--standalone", "go"]);
    write(world.project.join("notes"), "precious");
    session(&world, &["undo", "--standalone"]);
    // The file as a crash leaves it: the present is saved, and the move is not.
    let listed: Vec<Value> =
        serde_json::from_str(&session(&world, &["list", "--json"]).stdout).unwrap();
    let path = std::path::PathBuf::from(text(&listed[0]["path"]));
    let lines = stored(&path);
    write(
        path,
        lines[..lines.len() - 2].iter().map(|line| format!("{line}\n")).collect::<String>(),
    );
    session(&world, &["undo"]);
    assert_eq!(listing(&world), "f=1 notes=precious");
}

#[test]
fn a_file_saved_while_a_restore_runs_is_not_overwritten() {
    // This git saves the file just as the restore begins to read from the store.
    let real = String::from_utf8(
        std::process::Command::new("sh").args(["-c", "command -v git"]).output().unwrap().stdout,
    )
    .unwrap();
    let world = commands(&["echo 1 | tee f g"]).file("f", "0").file("g", "0");
    let (git, saved) = (world.root.join("bin/git"), world.project.join("g"));
    write(
        git.clone(),
        format!(
            "#!/bin/sh\ncase \"$*\" in *--batch) echo editor > {saved:?};; esac\nexec {} \"$@\"\n",
            real.trim()
        ),
    );
    fs::set_permissions(git, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", world.root.display(), std::env::var("PATH").unwrap());
    Process::spawn(world.agentctl(&["run", "go"]).env("PATH", path)).finish();
    assert_has(&session(&world, &["undo"]).stderr, &["g: changed during the restore"]);
    assert_eq!(listing(&world), "f=0 g=editor");
}

#[test]
fn private_files_come_back_private_and_what_is_about_to_be_ignored_is_kept() {
    let world = commands(&["rm -r secret .gitignore; mkdir data; echo 1 > data/notes"])
        .file("secret/key", "k")
        .file(".gitignore", "data/");
    let modes = [("secret", 0o700), ("secret/key", 0o600)]
        .map(|(name, mode)| (world.project.join(name), mode));
    modes.iter().for_each(|(path, mode)| {
        fs::set_permissions(path, fs::Permissions::from_mode(*mode)).unwrap()
    });
    world.ctl(&["run", "--on-ask", "allow", "go"]);
    session(&world, &["undo"]);
    assert_eq!(listing(&world), ".gitignore=data/ data/notes=1 secret/key=k");
    modes.iter().for_each(|(path, mode)| {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, *mode)
    });
}

#[test]
fn a_repository_above_that_ignores_everything_does_not_hide_the_project() {
    let world = commands(&["echo 1 > f"]);
    write(world.root.join(".git/info/exclude"), "*\n");
    world.ctl(&["run", "go"]);
    session(&world, &["undo"]);
    assert_eq!(listing(&world), "");
}

#[test]
fn a_restore_is_refused_while_a_command_of_the_users_runs() {
    let Ran { mut frontend, daemon: _daemon, world, .. } = commands(&["echo 1 > f"]).run();
    frontend.send("session/shell", json!({ "command": "echo up; sleep 300" }));
    frontend.next("tool_output");
    assert_eq!(
        (frontend.refused("session/undo", json!({})).0, world.has("f")),
        ("busy".into(), true)
    );
}

#[test]
fn a_whole_home_folder_is_not_saved() {
    let mut world = commands(&["true"]);
    world.project = world.root.clone();
    assert_has(&world.ctl(&["run", "go"]).stderr, &["cannot be undone", "home folder"]);
}
