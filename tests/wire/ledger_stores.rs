//! The stores behind undo: those that earlier releases wrote, and how ours is kept small.

use std::{
    fs,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use agentd_protocol::socket::digest;

use crate::support::{files::*, *};

fn store(world: &World, kind: &str) -> PathBuf {
    world.home.join(kind).join(format!("v1/{:016x}", digest(&world.project)))
}

#[test]
fn a_session_and_its_checkpoints_of_the_first_release_redo_and_undo() {
    let world =
        World::new([]).file(".gitignore", "ignored\n").file("f", "before\n").file("later", "mine");
    let (store, stream) = (store(&world, "checkpoints"), fixture("checkpoints-v1.fast-import"));
    sh(
        &world,
        &format!("git init -q --bare {store:?}; git -C {store:?} fast-import --quiet < {stream:?}"),
    );
    let path = adopt(&world, "checkpoints-v1.jsonl");
    let path = path.to_str().unwrap();

    session(&world, &["redo", path]);
    assert_eq!(listing(&world), ".gitignore=ignored f=after later=mine");
    assert_has(&world.ctl(&["diff", path]).stdout, &["-before\n+after"]);
    session(&world, &["undo", path]);
    assert_eq!(listing(&world), ".gitignore=ignored f=before later=mine");
    session(&world, &["goto", path, "ba6ff76c", "--files"]);
    assert_eq!(listing(&world), ".gitignore=ignored f=after later=mine");
    assert_has(
        &session(&world, &["goto", path, "a071ba24", "--files"]).stderr,
        &["saved only as a whole"],
    );
    assert_eq!(listing(&world), ".gitignore=ignored f=before later=mine");
}

#[test]
fn the_stored_fixture_of_a_ledger_goes_back_and_forth() {
    let world = World::new([]).file("f", "one\n").file("notes", "mine");
    write(store(&world, "ledger").join("ledger.db"), fs::read(fixture("ledger-v1.db")).unwrap());
    let path = adopt(&world, "ledger-v1.jsonl");
    let path = path.to_str().unwrap();

    assert_has(&session(&world, &["replaced", path]).stdout, &["undo", "deleted  sub/made"]);
    session(&world, &["redo", path]);
    assert_eq!(listing(&world), "f=one notes=mine sub/copy=one sub/made=x two");
    session(&world, &["goto", path, "start", "--files"]);
    assert_eq!(listing(&world), "f=zero notes=mine");
}

#[test]
fn old_runs_and_unused_stores_are_collected() {
    let world = commands(&["echo 1 > f", &script("echo 2 > f"), &script("rm f; echo 3 > g")])
        .settings(json!({ "checkpoints": { "keepCount": 2 } }));
    world.ctl(&["run", "one"]);
    world.ctl(&["run", "-c", "two"]);
    let own = store(&world, "ledger").join("collected");
    let unused = ["ledger/v1/unused/collected", "checkpoints/v1/unused/manifest"]
        .map(|stamp| world.home.join(stamp));
    eventually("the store has its stamp", || own.metadata().is_ok_and(|stamp| stamp.len() > 0));
    for stamp in unused.iter().chain([&own]) {
        write(stamp.clone(), "");
        let long_ago = SystemTime::now() - Duration::from_secs(40 * 86_400);
        fs::File::open(stamp).unwrap().set_modified(long_ago).unwrap();
    }
    world.ctl(&["run", "-c", "three"]);
    eventually("the first run is gone", || world.ctl(&["diff"]).stderr.contains("keepDays"));
    assert_has(&world.ctl(&["diff"]).stdout, &["+++ b/g"]);
    assert!(!unused.iter().any(|stamp| stamp.parent().unwrap().exists()));
    session(&world, &["undo"]);
    session(&world, &["undo"]);
    assert_has(&world.ctl(&["session", "undo"]).stderr, &["keepCount", "without --files"]);
    assert_eq!(listing(&world), "f=1");
}

#[test]
fn a_store_that_was_deleted_is_made_anew() {
    let world = commands(&[&script("echo 1 > f"), &script("echo 2 > f")]);
    world.ctl(&["run", "one"]);
    fs::rename(world.home.join("ledger"), world.root.join("deleted")).unwrap();
    world.ctl(&["run", "-c", "two"]);
    session(&world, &["undo"]);
    assert_eq!(listing(&world), "f=1");
}

#[test]
fn a_repositorys_worktrees_share_a_store_and_each_has_its_own_changes() {
    let mut world =
        committed(commands(&[&script("echo 1 > f"), &script("echo 2 > f")]).file("f", "0"));
    sh(&world, "git worktree add -q ../second");
    world.ctl(&["run", "go"]);
    world.project = world.root.join("second");
    world.ctl(&["run", "go"]);
    session(&world, &["undo"]);
    assert_eq!((world.read("f"), world.read("../project/f")), ("0".into(), "1\n".into()));
    assert_eq!(fs::read_dir(world.home.join("ledger/v1")).unwrap().count(), 1);
}
