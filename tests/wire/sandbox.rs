//! A sandbox that was chosen, and that of plan mode: these commands run, and it is the kernel that stops them.

use crate::support::*;

/// The gate cannot see into a script, so only the sandbox stands in its way.
fn scripted(script: &str) -> World {
    World::new([Reply::bash("bash script"), Reply::text("done")]).file("script", script)
}

fn output(world: &World, flags: &[&str]) -> String {
    let finished = world.ctl_with(&[], &[&["run", "go"], flags].concat());
    assert_eq!(finished.code, Some(0), "{finished:?}");
    world.model.transcript(1).remove(2)
}

#[test]
fn a_sandbox_ends_with_its_run_unless_something_still_runs_in_it() {
    let commands = [
        "echo $PPID > first",
        "echo $PPID > second; (until [ -e stop ]; do sleep 0.01; done) >/dev/null 2>&1 &",
        "echo $PPID > third; touch stop",
    ];
    let world = World::new(commands.iter().flat_map(|it| [Reply::bash(it), Reply::text("done")]));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.run("go");
    eventually("the first keeper ends", || !is_running(world.read("first").trim()));
    frontend.run("leave a process");
    frontend.run("go on");
    assert_ne!(world.read("second"), world.read("first"));
    assert_eq!(world.read("third"), world.read("second"));
}

#[test]
fn a_command_writes_in_the_project_and_its_temporary_folder_and_nowhere_else() {
    let world = scripted(
        "echo a > inside; mkdir d; mv inside d; echo b > $(mktemp) && echo temp works; echo c > /dev/null
         echo d > ../listed/f; cat ../old
         ln -s .. up; echo e > up/new; truncate -s 0 ../old; mv ../old .; rm ../old; echo f > ../new",
    );
    let world = world.file("../old", "readable").file("../listed/f", "");
    let world = world.settings(json!({ "sandbox": { "writable": ["~/listed"] } }));
    let output = output(&world, &["--sandbox", "workspace"]);
    assert_has(&output, &["temp works", "readable", REFUSED, "ran in a sandbox"]);
    assert_eq!(
        ["d/inside", "../listed/f", "../old"].map(|name| world.read(name)),
        ["a\n", "d\n", "readable"]
    );
    assert!(!world.has("../new"));
}

#[test]
fn the_file_tools_keep_to_the_sandbox_too_and_a_session_keeps_it_when_continued() {
    let world = World::new([Reply::text("a"), Reply::write("../new", "x"), Reply::text("b")]);
    world.ctl_with(&[], &["run", "--sandbox", "workspace", "go"]);
    world.ctl_with(&[], &["run", "-c", "--on-ask", "allow", "go"]);
    assert_has(world.model.transcript(2).last().unwrap(), &["is outside the sandbox"]);
    assert!(!world.has("../new"));
}

#[test]
fn in_plan_mode_a_program_runs_but_cannot_write_the_project() {
    let world = scripted("echo ran; echo x > a");
    assert_has(&output(&world, &["--mode", "plan"]), &["ran", REFUSED]);
    assert!(!world.has("a"));
}

#[test]
fn a_project_cannot_widen_its_own_sandbox() {
    let world =
        scripted("echo x > ../new").settings(json!({ "sandbox": { "default": "workspace" } }));
    let wider = json!({ "sandbox": { "default": "off", "writable": ["~"] } });
    let world = world.file(".agentd/settings.json", wider.to_string());
    assert_has(&output(&world, &["--trust"]), &[REFUSED]);
}

#[test]
#[cfg(target_os = "linux")]
fn where_none_works_the_sandbox_is_refused_and_a_plan_runs_only_what_is_known_to_read() {
    block_landlock();
    let world = scripted("echo x > a").without_bubblewrap();
    let refused = world.ctl_with(&[], &["run", "--sandbox", "workspace", "go"]);
    assert_has(&refused.stderr, &["cannot be enforced", "Landlock", "--sandbox off"]);
    assert_eq!((refused.code, world.model.count()), (Some(1), 0));
    assert_has(&output(&world, &["--mode", "plan"]), &["plan mode only reads"]);
    assert!(!world.has("a"));
}

#[test]
fn a_submodule_can_commit_and_a_listed_folder_is_made_and_needs_no_dialog() {
    let mut world = World::new([
        Reply::bash("touch ~/cache/a && git commit -q --allow-empty -m second && echo committed"),
        Reply::text("done"),
    ]);
    let setup = "git config --global user.email a@b.c; git config --global user.name n; git init -q; git init -q ../lib
        git -C ../lib commit -q --allow-empty -m first; git -c protocol.file.allow=always submodule -q add ../lib";
    assert!(world.command("bash", &["-ec", setup]).status().unwrap().success());
    world.project.push("lib");
    let world = world.settings(json!({ "sandbox": { "writable": ["~/cache"] } }));
    assert_eq!(output(&world, &["--sandbox", "workspace"]), "tool: committed");
}
