//! `agentctl land`: from a worktree's files to a checked commit on the branch.

use crate::support::{files::*, team::*, *};

const RENAME: &str = "Rename\ndo: mv defines/old defines/new; echo new > uses/first";

/// Each changes the first line of `a.txt`, and the first has landed.
fn two_in_conflict(mending: &str) -> World {
    let world = repository();
    world.agent("one", "One\ndo: sed -i '1s/.*/one/' a.txt");
    world.agent("two", &format!("Two\ndo: sed -i '1s/.*/two/' a.txt\nmend: {mending}"));
    world.succeeds(&["land", "one"]);
    world
}

#[test]
fn the_work_becomes_one_checked_commit_on_the_latest_branch_beside_the_users_own() {
    let world = repository();
    let folder =
        world.agent("fix", "Add a file\ndo: echo new > new.txt; sed -i 1s/line/top/ a.txt");
    sh(&world, "sed -i 20s/line/end/ a.txt; git commit -qam later");
    sh(&world, "echo staged >> b.txt; git add b.txt; echo more >> b.txt; echo mine > notes.txt");
    let own = || sh(&world, "git status --porcelain; git diff; git diff --cached; git stash list");
    let before = own();

    let landing = json_of(&world, &["land", "fix"]);
    assert_eq!([&landing["outcome"], &landing["verification"]["result"]], ["landed", "passed"]);
    assert_eq!(text(&landing["commit"]), world.git(&["rev-parse", "main"]).trim());
    assert_eq!(world.history(), ["Add a file", "later", "first"]);
    assert_has(&world.read("a.txt"), &["top 1.", "end 20."]);
    assert_eq!(own(), before);
    assert!(!folder.exists());
    assert_eq!(world.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main\n");
    assert_eq!(json_of(&world, &["land", "fix"])["outcome"], "already_landed");

    world.succeeds(&["run", "--session", "fix", "Go on\ndo: echo more >> new.txt"]);
    assert_has(&world.succeeds(&["land", "fix"]).stdout, &["landed on main", ", checked: new.txt"]);
    assert_eq!(world.history()[..2], ["Go on", "Add a file"]);
}

#[test]
fn it_lands_on_the_branch_that_it_came_from_whichever_is_checked_out() {
    let world = repository();
    world.agent("fix", "do: touch new.txt; git add new.txt; git commit -qm 'Its own words'");
    sh(&world, "git switch -qc elsewhere");
    world.succeeds(&["land", "fix"]);
    assert_eq!(world.history(), ["Its own words", "first"]);
    assert!(!world.has("new.txt"));
}

#[test]
fn uncommitted_work_in_the_way_stops_the_landing_and_stays() {
    let world = repository();
    world.agent("fix", "do: sed -i 1s/line/top/ a.txt; echo more >> b.txt; echo new > new.txt");
    for (making, file) in
        [("echo x >> a.txt", "a.txt"), ("rm b.txt", "b.txt"), ("touch new.txt", "new.txt")]
    {
        sh(&world, making);
        let before = disk(&world.project);
        assert_has(&world.fails(1, &["land", "fix"]), &["uncommitted work", file]);
        assert_eq!((disk(&world.project), world.history().len()), (before, 1));
        sh(&world, "git checkout -q .; git clean -qf");
    }
    world.succeeds(&["land", "fix"]);
}

#[test]
fn a_conflict_goes_back_to_the_agent_and_lands_once_it_is_resolved() {
    let world = two_in_conflict("sed -i '/^[<=>|]/d; /^line 1\\.$/d' a.txt");
    let landing = json_of(&world, &["land", "two"]);
    assert_eq!((&landing["outcome"], &landing["handedBack"]), (&json!("landed"), &json!(true)));
    assert!(world.read("a.txt").starts_with("one\ntwo\nline 2."));
    assert_eq!(world.history(), ["Two", "One", "first"]);
}

#[test]
fn a_conflict_that_stays_goes_back_only_once_and_its_markers_never_land() {
    let world = two_in_conflict("git add -A");
    assert_has(&world.fails(1, &["land", "two"]), &["nothing landed", "a.txt"]);
    let last = world.model.request(world.model.count() - 1).body;
    assert_eq!(last.matches("could not land").count(), 1);
    world.fails(1, &["land", "two", "--no-verify", "--no-repair"]);
    assert_eq!(world.history(), ["One", "first"]);
    assert_eq!(world.inbox(), ["failed two"]);
    assert_has(&read(world.worktree_folder("two").join("a.txt")), &["one\n", "two\n"]);
}

#[test]
fn work_that_passes_alone_and_fails_with_what_has_landed_goes_back_with_the_output() {
    let world = repository();
    world.agent("rename", RENAME);
    world.agent("use", "Use\ndo: echo old > uses/second\nmend: echo new > uses/second");
    world.succeeds(&["land", "rename"]);

    let asked = world.model.count();
    assert_has(&world.fails(4, &["land", "use", "--no-repair"]), &["old is not defined"]);
    let check = json_of(&world, &["inbox"])[0]["receipt"]["checks"][0].take();
    assert_eq!((&check["result"], &check["detail"]), (&json!("failed"), &Value::Null));
    assert_eq!((world.history().len(), world.model.count()), (2, asked));
    world.succeeds(&["land", "use"]);
    assert_has(&world.model.request(asked).body, &["could not land", "old is not defined"]);
    assert_eq!(world.read("uses/second"), "new\n");
    world.assert_every_commit_passes();
}

#[test]
fn a_weakened_check_does_not_let_failing_work_land() {
    let world = repository();
    world.ctl(&["run", "-w", "fix", "do: echo BROKEN > c.txt"]);
    write(world.worktree_folder("fix").join(".agentd/verify.json"), r#"{"command": "true"}"#);
    world.fails(4, &["land", "fix", "--no-repair"]);
    assert_eq!(world.history(), ["first"]);
}

#[test]
fn a_check_cannot_pass_on_a_file_that_does_not_land() {
    let world = ready(project(obedient()).file(".gitignore", ".env\ndefines/local\n"));
    world.agent("fix", "do: touch defines/local; echo local > uses/second");
    assert_has(&world.fails(4, &["land", "fix", "--no-repair"]), &["defines/local", "--include"]);
    world.succeeds(&["land", "fix", "--include", "defines/local"]);
    world.assert_every_commit_passes();
}

#[test]
fn a_commit_hook_that_refuses_lands_nothing() {
    let world = repository();
    sh(
        &world,
        "cd .git/hooks; printf '#!/bin/sh\necho too long; exit 1' > pre-commit; chmod +x pre-commit",
    );
    world.agent("fix", "do: touch new.txt");
    assert_has(&world.fails(4, &["land", "fix", "--no-repair"]), &["git refused", "too long"]);
    assert_has(&world.succeeds(&["land", "fix", "--no-verify"]).stdout, &["not checked"]);
}

#[test]
fn a_session_with_nothing_to_land_is_told_so() {
    let world = repository();
    world.agent("idle", "hello");
    assert_has(&world.fails(1, &["land", "idle"]), &["nothing to land"]);
    world.succeeds(&["run", "--name", "here", "do: touch new.txt"]);
    assert_has(&world.fails(1, &["land", "here"]), &["--worktree"]);
    assert_eq!(world.history(), ["first"]);
}

#[test]
fn landings_queue_and_a_commit_during_the_check_is_merged_and_checked_too() {
    let world = repository();
    world.agent("use", "Use\ndo: echo old > uses/second");
    world.agent("other", "Other\ndo: touch other.txt");
    let check = format!("touch ~/checking; {}; sh check.sh", pause("go"));
    let first =
        Process::spawn(&mut world.agentctl(&["land", "use", "--no-repair", "--check", &check]));
    eventually("the check runs", || world.root.join("checking").exists());
    let second = Process::spawn(&mut world.agentctl(&["land", "other"]));
    second.wait_for("waiting for another landing");
    sh(&world, "git mv defines/old defines/new; echo new > uses/first; git commit -qam rename");
    release(&world, "go");

    assert_eq!((first.finish().code, second.finish().code), (Some(4), Some(0)));
    assert_eq!(world.history(), ["Other", "rename", "first"]);
}

#[test]
fn the_last_landing_is_undone_by_moving_back_and_an_earlier_one_by_a_revert() {
    let world = repository().file("notes.txt", "mine");
    world.agent("one", "One\ndo: touch one.txt");
    world.agent("two", "Two\ndo: touch two.txt");
    assert_has(&world.fails(1, &["land", "one", "--undo"]), &["no landing to undo"]);
    world.succeeds(&["land", "one"]);
    world.succeeds(&["land", "one", "--undo"]);
    assert_eq!((world.history().len(), world.has("one.txt")), (1, false));

    world.succeeds(&["land", "one"]);
    world.succeeds(&["land", "two"]);
    world.succeeds(&["land", "one", "--undo"]);
    assert_eq!(world.history(), ["Revert \"One\"", "Two", "One", "first"]);
    assert_eq!((world.has("one.txt"), world.has("two.txt")), (false, true));
    world.succeeds(&["land", "one"]);
    assert!(world.has("one.txt") && world.has("notes.txt"));
}

#[test]
fn an_undo_that_would_break_later_work_changes_nothing() {
    let world = repository();
    world.agent("define", "Define\ndo: touch defines/new");
    world.succeeds(&["land", "define"]);
    sh(&world, "echo new > uses/second; git add uses; git commit -qm use");
    assert_has(&world.fails(4, &["land", "define", "--undo"]), &["new is not defined"]);
    assert_eq!(world.history(), ["use", "Define", "first"]);
}

#[test]
fn markers_do_not_land_under_another_name_or_after_an_undo() {
    let world = two_in_conflict("mv a.txt moved.txt");
    assert_has(&world.fails(1, &["land", "two"]), &["moved.txt"]);

    let world = two_in_conflict("sed -i '/^[<=>|]/d' a.txt");
    world.succeeds(&["land", "two"]);
    session(&world, &["undo", "two"]);
    assert_has(&world.fails(1, &["land", "two", "--no-repair"]), &["conflicts", "a.txt"]);
    assert_eq!(world.history().len(), 3);
}

#[test]
fn a_conflict_outlasts_the_removal_and_the_deletion_of_its_folder() {
    let world = two_in_conflict("true");
    world.fails(1, &["land", "two", "--no-repair"]);
    std::fs::remove_dir_all(world.worktree_folder("two")).unwrap();
    assert_has(&world.fails(1, &["land", "two"]), &["had been deleted"]);
    assert_has(&world.fails(1, &["land", "two", "--no-repair"]), &["conflicts", "a.txt"]);
    assert_has(&read(world.worktree_folder("two").join("a.txt")), &["one\n", "two\n"]);

    let mending = "mend: git show :3:image > image; git add image";
    world.agent("image", &format!("do: printf '\\0agent' > image\n{mending}"));
    sh(&world, "printf '\\0user' > image; git add image; git commit -qm image");
    world.fails(1, &["land", "image", "--no-repair"]);
    assert_eq!(json_of(&world, &["worktrees", "remove", "image"])["state"], "saved");
    sh(&world, "git gc -q --prune=now");
    assert_has(&world.fails(1, &["land", "image", "--no-repair"]), &["conflicts", "image"]);
    world.succeeds(&["land", "image"]);
    assert_eq!(world.read("image"), "\0agent");
}

#[test]
fn the_check_sees_neither_what_an_earlier_check_nor_what_the_set_up_has_changed() {
    let check = "test -e snapshot || { touch snapshot; false; }";
    let world =
        project(obedient()).file(".agentd/verify.json", json!({ "command": check }).to_string());
    let world = ready(world).settings(json!({ "worktrees": { "setup": "echo locked >> b.txt" } }));
    world.ctl(&["run", "-w", "fix", "do: touch new.txt"]);
    assert!(world.worktree_folder("fix").join("snapshot").exists());
    assert_has(
        &world.fails(4, &["land", "fix", "--no-repair"]),
        &["without their changes: snapshot"],
    );
    world.fails(4, &["land", "fix", "--no-repair", "--check", "grep locked b.txt"]);
    assert_has(&world.fails(2, &["land", "fix", "--include", "nope"]), &["no nope to include"]);
    world.succeeds(&["land", "fix", "--include", "snapshot"]);
    assert_eq!(world.git(&["show", "--format=", "--name-only"]), "new.txt\nsnapshot\n");
}

#[test]
fn a_file_that_the_model_wrote_lands_even_where_caches_lie() {
    let path = "fixtures/node_modules/x/index.js";
    let script =
        [Reply::write(path, "fixture"), Reply::bash("mkdir __pycache__; touch __pycache__/a.pyc")];
    let world = ready(project(script.into_iter().chain(obedient())));
    world.agent("fix", "go");
    world.succeeds(&["land", "fix"]);
    assert_eq!(world.git(&["show", "--format=", "--name-only"]).trim(), path);
}

#[test]
fn the_check_has_the_users_ignored_files_and_not_what_a_script_made_of_them() {
    let world =
        project(obedient()).file(".worktreeinclude", "built/").file("built/local", "user\n");
    let world = ready(world);
    let lines = "echo agent > built/local; touch built/generated new.txt";
    let folder = world.agent("fix", &format!("do: {}", script(lines)));
    for check in ["grep agent built/local", "test -e built/generated"] {
        let said = world.fails(4, &["land", "fix", "--no-repair", "--check", check]);
        assert_has(&said, &["without their changes: built"]);
    }
    world.succeeds(&["land", "fix", "--keep", "--check", "grep user built/local"]);
    assert_eq!(read(folder.join("built/local")), "agent\n");
    assert!(folder.join("built/generated").exists());
}

#[test]
fn the_set_up_runs_again_on_the_merged_files_and_what_it_makes_is_not_kept() {
    let setup = "mkdir -p built; cp a.txt built/copy; echo x >> deps.lock; ! grep -q BAD b.txt";
    let world = project(obedient())
        .file("deps.lock", "")
        .file(".agentd/verify.json", json!({ "command": "cmp a.txt built/copy" }).to_string())
        .settings(json!({ "worktrees": { "setup": setup } }));
    let world = ready(world);
    world.agent("fix", "do: echo BAD >> b.txt\nmend: sed -i s/BAD/good/ b.txt");
    sh(&world, "echo later >> a.txt; git commit -qam later");
    assert_has(
        &world.fails(4, &["land", "fix", "--no-repair"]),
        &["set-up command", "exit status 1"],
    );
    world.ctl(&["run", "--session", "fix", "do: sed -i s/BAD/good/ b.txt"]);

    let landing = json_of(&world, &["land", "fix"]);
    assert_eq!(landing["files"], json!([{ "path": "b.txt", "change": "modified" }]));
    assert_eq!(landing["verification"]["result"], "passed");
    assert_eq!(json_of(&world, &["worktrees"]), json!([]));
}

#[test]
fn a_check_that_changes_tracked_files_in_every_run_lands_nothing() {
    let world = repository();
    world.agent("fix", "Fix\ndo: touch new.txt");
    let refusal = world.fails(1, &["land", "fix", "--check", "echo more >> new.txt"]);
    assert_has(&refusal, &["changes tracked files each time"]);
    assert_eq!(world.history(), ["first"]);
}

#[test]
fn an_edit_to_a_file_that_the_set_up_or_the_check_supplies_is_kept_and_their_own_output_is_not() {
    let setup = "mkdir -p built; test -e built/local || echo first > built/local";
    let world = project(obedient())
        .file(
            ".agentd/verify.json",
            json!({ "command": "echo ok > report.log; touch data.db" }).to_string(),
        )
        .settings(json!({ "worktrees": { "setup": setup } }));
    let world = ready(world);
    sh(&world, "printf 'report.log\\ndata.db\\n' >> .git/info/exclude");
    let folder = world.agent("fix", "do: touch new.txt");
    write(folder.join("built/local"), "edited");
    write(folder.join("data.db"), "rows");

    assert_eq!(json_of(&world, &["land", "fix"])["leftOut"], json!(["built", "data.db"]));
    let kept =
        std::path::PathBuf::from(text(&json_of(&world, &["worktrees"])[0]["kept"])).join("1");
    assert_eq!(read(kept.join("built/local")), "edited");
    assert_eq!(read(kept.join("data.db")), "rows");
    assert!(!folder.exists() && !kept.join("report.log").exists());
}

#[test]
fn a_landing_is_known_after_a_rebase_and_missed_after_a_reset() {
    let world = repository();
    world.agent("fix", "Fix\ndo: touch new.txt");
    world.succeeds(&["land", "fix"]);
    sh(
        &world,
        "git switch -qc upstream HEAD~; touch up.txt; git add .; git commit -qm up; git rebase -q upstream main",
    );
    assert_eq!(json_of(&world, &["land", "fix"])["outcome"], "already_landed");
    world.succeeds(&["land", "fix", "--undo"]);
    assert_eq!(world.history(), ["up", "first"]);

    world.succeeds(&["land", "fix"]);
    sh(&world, "git reset -q --hard HEAD~");
    assert_has(&world.fails(1, &["land", "fix"]), &["git cherry-pick"]);
}

#[test]
fn an_undo_that_was_refused_does_not_make_the_work_land_again_later() {
    let world = repository();
    world.agent("fix", "do: touch new.txt");
    world.succeeds(&["land", "fix", "--keep"]);
    sh(&world, "echo draft > new.txt");
    world.fails(1, &["land", "fix", "--undo"]);
    sh(&world, "git rm -qf new.txt; git commit -qm gone");
    world.succeeds(&["run", "--session", "fix", "do: touch other.txt"]);
    world.succeeds(&["land", "fix"]);
    assert_eq!((world.has("new.txt"), world.has("other.txt")), (false, true));
}
