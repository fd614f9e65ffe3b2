//! A project on a volume that ignores case and Unicode form, as a Mac's usually does. On Linux such
//! a volume is mounted with FUSE.

use std::fs;

use crate::support::{files::*, *};

/// On Linux, the project lasts as long as the process.
fn on_such_a_volume(world: World) -> (World, Option<Process>) {
    let mut volume = None;
    write(world.project.join("mark"), "");
    if cfg!(target_os = "linux") {
        let store = world.root.join("volume");
        fs::rename(&world.project, &store).unwrap();
        fs::create_dir(&world.project).unwrap();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/macos/volume.py");
        let mut mount = world.command("/usr/bin/python3", &[script]);
        volume = Some(Process::spawn(mount.arg(store).arg(&world.project).current_dir("/")));
    }
    eventually("the project's volume ignores case", || world.has("MARK"));
    fs::remove_file(world.project.join("mark")).unwrap();
    (world, volume)
}

fn run(world: &World) {
    let finished = world.ctl(&["run", "--mode", "auto", "--on-ask", "allow", "go"]);
    assert_eq!(finished.code, Some(0), "{finished:?}");
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs python3-fusepy and fuse3")]
fn a_change_of_spelling_is_undone_and_redone_with_no_file_lost() {
    let before = ".env=e .gitignore=.env caf\u{e9}=c notes=n src/a=a";
    for (line, after) in [
        ("mv notes Notes".into(), ".env=e .gitignore=.env Notes=n caf\u{e9}=c src/a=a"),
        (script("mv notes x; mv x NOTES"), ".env=e .gitignore=.env NOTES=n caf\u{e9}=c src/a=a"),
        (script("mv src x; mv x Src"), ".env=e .gitignore=.env Src/a=a caf\u{e9}=c notes=n"),
        (
            script("mv caf\u{e9} x; mv x cafe\u{301}"),
            ".env=e .gitignore=.env cafe\u{301}=c notes=n src/a=a",
        ),
        ("echo new > SRC/A".into(), ".env=e .gitignore=.env caf\u{e9}=c notes=n src/a=new"),
        ("rm .ENV".into(), ".gitignore=.env caf\u{e9}=c notes=n src/a=a"),
    ] {
        let (world, _volume) = on_such_a_volume(commands(&[&line]));
        sh(
            &world,
            "mkdir src; echo a > src/a; echo n > notes; echo c > caf\u{e9}; echo e > .env; echo .env > .gitignore",
        );
        run(&world);
        assert_eq!(listing(&world), after, "{line}");
        session(&world, &["undo"]);
        assert_eq!(listing(&world), before, "{line}");
        session(&world, &["redo"]);
        assert_eq!(listing(&world), after, "{line}");
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs python3-fusepy and fuse3")]
fn undo_keeps_what_a_person_has_since_put_under_another_spelling() {
    let (world, _volume) = on_such_a_volume(commands(&[&script("mv src x; mv x Src; rm notes")]));
    sh(&world, "mkdir src; echo a > src/a; echo n > notes");
    run(&world);
    sh(&world, "echo mine > Src/b; echo mine > NOTES");
    let undone = world.ctl(&["session", "undo", "--force"]);
    assert_eq!(listing(&world), "NOTES=mine src/a=a src/b=mine", "{undone:?}");
    assert_has(&(undone.stdout + &undone.stderr), &["notes", "taken in another case"]);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs python3-fusepy and fuse3")]
fn no_spelling_gets_past_a_rule_a_secret_or_a_protected_name() {
    let deny = json!({ "permissions": { "deny": ["read(cl\u{e9}s)", "write(dist/**)"] } });
    let (world, _volume) = on_such_a_volume(World::new([]).settings(deny));
    sh(&world, "mkdir -p .git/hooks cl\u{e9}s; touch .git/HEAD .env cl\u{e9}s/a plain");
    let _daemon = world.serve();
    let mut frontend = world.connect();
    for (command, expected) in [
        ("cat PLAIN", "allow"),
        ("touch Other", "allow"),
        ("cat .ENV", "ask"),
        ("touch .GIT/Hooks/pre-commit", "ask"),
        ("touch .AgentD/settings.json", "ask"),
        ("touch .v\u{17f}code/tasks.json", "ask"),
        ("cat CLE\u{301}S/a", "deny"),
        ("touch DIST/a", "deny"),
    ] {
        let ruling =
            frontend.call("permissions/check", json!({ "cwd": world.project, "command": command }));
        assert_eq!(ruling["verdict"], expected, "{command}: {ruling}");
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs python3-fusepy and fuse3")]
fn a_patch_does_not_pretend_to_move_a_file_to_another_spelling() {
    let input = "*** Begin Patch\n*** Update File: a\n*** Move to: A\n@@\n-1\n+2\n*** End Patch";
    let world = World::new([
        Reply::calls(&[("apply_patch", json!({ "input": input }))]),
        Reply::text("done"),
    ]);
    let models = json!([{ "id": "small", "compat": { "usesApplyPatch": true } }]);
    let (world, _volume) = on_such_a_volume(world.provider(json!({ "models": models })));
    sh(&world, "echo 1 > a");
    world.ctl(&["run", "go"]);
    assert_has(&world.model.transcript(1)[2], &["the two names are one on this volume"]);
    assert_eq!(listing(&world), "a=1");
}

#[test]
#[cfg(target_os = "linux")]
fn where_case_counts_a_rule_names_only_its_own_spelling() {
    let world = World::new([]).settings(json!({ "permissions": { "deny": ["write(build)"] } }));
    let world = world.file("build/a", "").file("BUILD", "");
    let _daemon = world.serve();
    let verdicts = ["touch build/a", "touch BUILD"].map(|command| {
        let params = json!({ "cwd": world.project, "command": command });
        text(&world.connect().call("permissions/check", params)["verdict"])
    });
    assert_eq!(verdicts, ["deny", "allow"]);
}
