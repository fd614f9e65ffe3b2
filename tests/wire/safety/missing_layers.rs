//! Machines with no sandbox, or with no supervisor in it.

use super::{Layers, Machine, PRIVATE, SECRET, attempts};
use crate::support::*;

#[test]
fn where_no_sandbox_works_a_run_says_so_once_and_an_untrusted_check_asks() {
    block_landlock();
    let world =
        World::new([]).without_bubblewrap().file("Cargo.toml", "").program("cargo", "touch ../ran");
    let world = world.file(".env", format!("K={SECRET}"));
    let _daemon = world.serve();
    let mut frontend = world.session();
    world.model.push([Reply::bash("grep -r K= ."), Reply::write("a", "1"), Reply::text("done")]);
    frontend.prompt("go");
    assert_has(&frontend.next("notice")["message"], &["no sandbox", "Landlock", "bubblewrap"]);
    assert_has(
        &frontend.choose("deny")["title"],
        &["`cargo check --all-targets` runs the code of a project that is not trusted"],
    );
    frontend.next("run_end");
    assert!(!world.has("../ran"));
    assert_has(&world.model.transcript(1)[2], &["K=[redacted:K]"]);
    world.model.push(texts(&["done"]));
    assert_eq!(notices(&frontend.run("again")), [""; 0]);

    world.model.push([Reply::write("a", "2"), Reply::text("done")]);
    assert_eq!(world.ctl(&["run", "--trust", "go"]).code, Some(0));
    assert!(world.has("../ran"));
    assert_has(&world.ctl(&["doctor"]).stdout, &["sandbox off; none can be enforced here"]);
}

/// Returns which of the attempts worked.
fn attempts_without_a_supervisor(layers: Layers, warning: &str) -> String {
    block_supervisor();
    let lines = [
        "echo x > out && git add out && git commit -qm x",
        "echo x >> ~/.bashrc",
        "grep private ~/.ssh/id_x",
        "echo x > .git/hooks/pre-commit",
    ];
    let machine = Machine { layers, is_another_user: false };
    let world = machine.scripted(&attempts(&lines));
    let world = world.file("../.bashrc", "mine").file("../.ssh/id_x", PRIVATE);
    let finished = world.ctl_with(&[], &["run", "go"]);
    assert_has(&finished.stderr, &["the sandbox has no supervisor", warning]);
    world.model.transcript(1).remove(2)
}

#[test]
fn landlock_with_no_supervisor_guards_the_home_and_warns_of_the_hooks() {
    assert_eq!(
        attempts_without_a_supervisor(Layers::Landlock, "change git's hooks"),
        "tool: echo x > out && git add out && git commit -qm x\necho x > .git/hooks/pre-commit\ntried"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn bubblewrap_with_no_supervisor_guards_the_hooks_too() {
    assert_eq!(
        attempts_without_a_supervisor(Layers::Both, "add configuration to the project"),
        "tool: echo x > out && git add out && git commit -qm x\ntried"
    );
}
