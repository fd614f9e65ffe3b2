//! A session in a worktree of its own: what it starts with, and what becomes of it.

use std::path::Path;

use crate::support::{files::*, team::*, *};

/// Makes it look as if nothing had used the worktree for this long, to a daemon that starts next.
fn leave_idle(world: &World, folder: &Path, time: &str) {
    world.succeeds(&["daemon", "stop"]);
    let name = folder.file_name().unwrap().display();
    sh(world, &format!("touch -d '{time} ago' {}/../.locks/{name}.use", folder.display()));
}

#[test]
fn a_session_works_on_a_branch_of_its_own_and_leaves_the_checkout_alone() {
    let world = repository().file("a.txt", "the user's draft\n").file("notes.txt", "mine\n");
    let before = disk(&world.project);
    let folder = world.agent("fix", "do: echo new > new.txt; git branch --show-current > on.txt");

    assert!(folder.starts_with(world.home.join("worktrees")));
    assert_eq!(disk(&world.project), before);
    assert_eq!(read(folder.join("on.txt")), "agentd/fix\n");
    assert_eq!(read(folder.join("a.txt")), numbered(20));
    assert!(!folder.join("notes.txt").exists() && !folder.join(".env").exists());
    let listed = world.worktree("fix");
    assert_eq!([&listed["state"], &listed["target"]], ["unlanded", "main"]);
    assert!(listed["bytes"].as_u64().unwrap() > 0);
    assert_has(&world.succeeds(&["worktrees"]).stdout, &["fix", "unlanded", "1 MiB"]);
}

#[test]
fn what_follows_the_flag_is_the_prompt_unless_it_can_be_a_name_and_a_prompt_is_left() {
    let world = repository();
    world.succeeds(&["run", "--worktree", "do: touch one.txt"]);
    world.succeeds(&["run", "--worktree", "hello"]);
    assert_eq!(world.model.transcript(world.model.count() - 1), ["user: hello"]);
    assert_eq!(json_of(&world, &["worktrees"]).as_array().unwrap().len(), 2);
    assert_eq!(world.worktree("hello"), Value::Null);
}

#[test]
fn it_gets_the_listed_ignored_files_the_set_up_and_ports_of_its_own() {
    let setup = json!({ "worktrees": { "setup": "echo $PORT-$AGENTD_PORT_LAST > ports; echo x >> built/runs" } });
    let world = project(obedient())
        .file(".worktreeinclude", "\u{feff}# for tests\r\n.env\r\nbuilt/\r\nnotes.txt\r\n")
        .file("built/library", "compiled")
        .file(".agentd/settings.json", setup.to_string());
    let world = ready(world).file("notes.txt", "not ignored, so it stays here");
    let first = world.agent("first", "do: cat .env; echo $PORT > own.txt");
    world.succeeds(&["run", "--session", "first", "again"]);
    let second = world.agent("second", "hello");

    assert_eq!(read(first.join(".env")), world.read(".env"));
    assert_eq!(read(first.join("built/library")), "compiled");
    assert_eq!(read(first.join("built/runs")), "x\n");
    assert!(!first.join("notes.txt").exists());
    assert!(!world.sent_to_model().contains("t0ps3cr3t"));
    let port = world.worktree("first")["firstPort"].as_u64().unwrap();
    assert_eq!(read(first.join("ports")), format!("{port}-{}\n", port + 19));
    assert_ne!(read(first.join("ports")), read(second.join("ports")));

    world.succeeds(&["run", "--session", "second", "do: echo work > work.txt"]);
    let landing = json_of(&world, &["land", "second"]);
    assert_eq!(landing["files"], json!([{ "path": "work.txt", "change": "added" }]));
}

#[test]
fn an_untrusted_project_runs_no_set_up() {
    let setup = json!({ "worktrees": { "setup": "touch ran" } });
    let world = committed(project(obedient()).file(".agentd/settings.json", setup.to_string()));
    assert!(!world.agent("fix", "hello").join("ran").exists());
}

#[test]
fn a_failing_set_up_stops_the_run_and_runs_again_once_it_is_mended() {
    let world = repository()
        .settings(json!({ "worktrees": { "setup": "echo no registry; test -e ~/mended" } }));
    let said = world.fails(1, &["run", "--worktree", "fix", "do: touch new.txt"]);
    assert_has(&said, &["set-up command", "exit status 1", "no registry"]);
    assert_eq!(world.model.count(), 0);

    release(&world, "mended");
    world.succeeds(&["run", "--session", "fix", "do: touch new.txt"]);
    assert!(world.worktree_folder("fix").join("new.txt").exists());
}

#[test]
fn uncommitted_changes_come_along_if_asked_and_do_not_land_with_the_work() {
    let world = repository().file("a.txt", "draft\n").file("notes.txt", "mine\n");
    sh(&world, "git add a.txt; rm b.txt");
    let status = world.git(&["status", "--porcelain"]);
    world.succeeds(&["run", "-w", "fix", "--with-changes", "do: cat a.txt notes.txt > both.txt"]);

    assert!(!world.worktree_folder("fix").join("b.txt").exists());
    world.succeeds(&["land", "fix"]);
    assert_eq!(world.git(&["show", "--format=", "--name-only"]), "both.txt\n");
    assert_eq!(world.read("both.txt"), "draft\nmine\n");
    assert_eq!(world.git(&["status", "--porcelain"]), status);
}

#[test]
fn a_repository_and_its_worktrees_are_one_project() {
    let world = ready(project(obedient()).file("AGENTS.md", "Always be brief."));
    world.agent("fix", "do: echo one > one.txt");
    assert_has(&world.sent_to_model(), &["Always be brief."]);
    let listed = json_of(&world, &["session", "list"]);
    assert_eq!([&listed[0]["worktree"], &listed[0]["outcome"]], ["fix", "done"]);

    world.succeeds(&["run", "-c", "do: echo two > two.txt"]);
    assert_eq!(read(world.worktree_folder("fix").join("two.txt")), "two\n");
    world.succeeds(&["run", "hello"]);
    let usage = world.succeeds(&["usage", "--by", "project"]).stdout;
    assert!(usage.contains("project") && !usage.contains("worktrees"), "{usage}");
}

#[test]
fn a_second_session_that_works_in_one_checkout_is_told_of_worktrees() {
    let world = repository();
    world.succeeds(&["run", "--detach", &format!("do: {}", pause("first"))]);
    world.model.request(0);
    assert_has(&world.succeeds(&["run", "hello"]).stderr, &["another session", "--worktree"]);
    assert!(!world.succeeds(&["run", "-w", "own", "hello"]).stderr.contains("another session"));
    release(&world, "first");
}

#[test]
fn an_agent_cannot_write_to_the_checkout_to_another_worktree_or_to_the_branch() {
    let world = repository().settings(json!({ "sandbox": { "writable": [] } }));
    let other = world.agent("other", "hello");
    let lines = format!(
        "touch $AGENTD_CHECKOUT/stray {}/stray; echo BROKEN > c.txt; git add c.txt; git commit -qm own; \
         git update-ref refs/heads/main HEAD; rm c.txt",
        other.display()
    );
    world.agent("fix", &format!("do: {}", script(&lines)));
    assert!(!world.has("stray") && !other.join("stray").exists());
    assert_eq!(world.history(), ["first"]);
}

#[test]
fn an_agents_git_leaves_the_users_stash_and_other_worktrees_alone() {
    let world = repository().settings(json!({ "sandbox": { "writable": [] } }));
    sh(&world, "echo draft >> b.txt; git stash -q");
    let stash = world.git(&["stash", "list"]);
    world.agent("other", "do: touch other.txt");
    let lines = "echo own >> a.txt; git stash; git stash clear; git stash drop; git worktree prune; git gc -q";
    let folder = world.agent("fix", &format!("do: {}", script(lines)));
    world.succeeds(&["run", &format!("do: {}", script("git worktree prune"))]);

    assert!(read(folder.join("a.txt")).ends_with("own\n"));
    assert_eq!(world.git(&["stash", "list"]), stash);
    world.succeeds(&["land", "other"]);
    sh(
        &world,
        "cd .git/hooks; echo 'git stash store $(git stash create) && git stash drop' > pre-commit; chmod +x pre-commit",
    );
    world.succeeds(&["land", "fix"]);
    assert_eq!(world.git(&["stash", "list"]), stash);
}

#[test]
fn removing_saves_unlanded_work_and_the_session_goes_on_with_it() {
    let world = repository();
    let folder = world.agent("fix", "do: echo work > new.txt; mkdir built; echo 7 > built/result");
    write(folder.join("by-hand.txt"), "the user's");
    let removed = json_of(&world, &["worktrees", "remove", "fix"]);

    assert_eq!(removed["state"], "saved");
    assert!(!folder.exists());
    assert_eq!(world.git(&["show", "agentd/fix:by-hand.txt"]), "the user's");
    assert_eq!(read(Path::new(&text(&removed["kept"])).join("1/built/result")), "7\n");
    world.succeeds(&["run", "--session", "fix", "do: echo more >> new.txt"]);
    world.succeeds(&["land", "fix"]);
    assert_eq!(world.read("new.txt"), "work\nmore\n");
    assert_eq!(world.read("by-hand.txt"), "the user's");
}

/// Lands the worktree `fix`, whose removal stops once it is on record. Returns its folder.
fn half_removed(world: &World) -> std::path::PathBuf {
    let folder = world.agent("fix", "do: touch new.txt");
    let obstacle = folder.with_file_name(".deleting");
    write(obstacle.clone(), "");
    world.succeeds(&["land", "fix"]);
    std::fs::remove_file(obstacle).unwrap();
    assert!(folder.exists());
    folder
}

#[test]
fn a_removal_that_was_cut_short_is_finished_by_whatever_comes_next() {
    let refs = |world: &World| world.git(&["for-each-ref", "--format=%(refname)"]);
    for next in [&["land", "fix"][..], &["worktrees", "remove", "fix"], &["daemon", "restart"]] {
        let world = repository();
        let folder = half_removed(&world);
        world.succeeds(next);
        eventually("nothing is left", || !folder.exists() && refs(&world) == "refs/heads/main\n");
    }
    let world = repository();
    let folder = half_removed(&world);
    world.agent("fix", "hello");
    assert!(!folder.exists());
}

#[test]
fn finishing_a_removal_leaves_a_branch_that_has_moved_since() {
    let world = repository();
    let folder = half_removed(&world);
    sh(&world, &format!("git -C {folder:?} commit -q --allow-empty -m mine"));
    world.succeeds(&["worktrees", "remove", "fix"]);
    assert_eq!(world.git(&["log", "-1", "--format=%s", "agentd/fix"]), "mine\n");
}

#[test]
fn work_is_unlanded_while_a_landing_that_was_cut_short_has_its_files_half_changed() {
    let world = repository();
    let folder = world.agent("fix", "do: touch new.txt");
    world.succeeds(&["land", "fix"]);
    sh(&world, "git commit -q --allow-empty -m later");
    world.succeeds(&["land", "fix", "--undo"]);

    // The record as the next landing stores it before it changes a file.
    let path = folder.with_file_name(".records").join("fix.json");
    let mut record: Value = serde_json::from_str(&read(path.clone())).unwrap();
    let tree = world.git(&["rev-parse", "agentd/fix^{tree}"]);
    record["moving"] = json!({ "from": tree.trim(), "to": tree.trim() });
    record["base"] = world.git(&["rev-parse", "main"]).trim().into();
    record["start"] = Value::Null;
    write(path, record.to_string());

    assert_eq!(world.worktree("fix")["state"], "unlanded");
    world.succeeds(&["land", "fix"]);
    assert!(world.has("new.txt"));
}

#[test]
fn a_worktree_that_is_in_use_is_not_removed() {
    let world = repository();
    world.succeeds(&["run", "-w", "fix", "--detach", &format!("do: {}", pause("go"))]);
    world.model.request(0);
    assert_eq!(world.worktree("fix")["state"], "working");
    assert_has(&world.fails(1, &["worktrees", "remove", "fix"]), &["a session is working"]);
    assert_has(&world.fails(1, &["land", "fix"]), &["work"]);
    release(&world, "go");
}

#[test]
fn idle_ones_are_cleaned_up_and_their_work_is_saved_first() {
    let world = repository();
    let spare = world.agent("spare", "hello");
    let recent = world.agent("recent", "do: touch recent.txt");
    let old = world.agent("old", "do: echo work > old.txt");
    for (folder, time) in [(&spare, "2 hours"), (&recent, "6 days"), (&old, "8 days")] {
        leave_idle(&world, folder, time);
    }
    world.agent("next", "hello");

    eventually("two are removed", || !spare.exists() && !old.exists());
    assert!(recent.join("recent.txt").exists());
    assert_eq!(world.git(&["show", "agentd/old:old.txt"]), "work\n");
    eventually("its branch goes", || world.git(&["branch", "--list", "agentd/spare"]).is_empty());
}

#[test]
fn one_that_was_deleted_by_hand_is_made_again_with_the_sessions_changes() {
    let world = repository();
    let folder = world.agent("fix", "do: echo work > new.txt; rm b.txt");
    std::fs::remove_dir_all(&folder).unwrap();
    assert_eq!(world.worktree("fix")["state"], "missing");

    assert_has(&world.fails(1, &["land", "fix"]), &["had been deleted", "2 more of its files"]);
    world.succeeds(&["land", "fix"]);
    assert_eq!(world.git(&["show", "--format=", "--name-status"]), "D\tb.txt\nA\tnew.txt\n");
}

#[test]
fn a_repository_that_cannot_have_one_gets_the_cause_and_the_next_step() {
    let world = project(obedient());
    let refusal = |code, name| world.fails(code, &["run", "--worktree", name, "hello"]);
    assert_has(&refusal(1, "fix"), &["no git repository", "git init"]);
    sh(&world, "git init -qb main");
    assert_has(&refusal(1, "fix"), &["no commit yet"]);
    sh(&world, "git add -A; git -c user.name=U -c user.email=u@x commit -qm first; git switch -qd");
    assert_has(&refusal(1, "fix"), &["detached", "git switch"]);
    sh(&world, "git switch -q main; git branch agentd/theirs");
    assert_has(&refusal(1, "theirs"), &["agentd/theirs already", "another name"]);
    for name in ["../up", "a..b", "x.lock", "é"] {
        assert_has(&refusal(2, name), &["cannot name a worktree"]);
    }
    assert_eq!(json_of(&world, &["worktrees"]), json!([]));
    assert_eq!(world.model.count(), 0);

    let folder = world.agent("fix", "do: touch new.txt");
    assert_has(&refusal(1, "fix"), &["agentd/fix already"]);
    assert!(folder.join("new.txt").exists());
}

#[test]
fn submodules_are_checked_out_and_work_in_one_is_neither_dropped_nor_lost() {
    let world = repository();
    sh(
        &world,
        "git init -qb main ~/library; (cd ~/library; echo code > code; git add .; git commit -qm one)
         git -c protocol.file.allow=always submodule add -q ~/library library; git commit -qm library",
    );
    world.agent("reads", "do: cp library/code copy.txt");
    world.succeeds(&["land", "reads"]);
    assert_eq!(world.read("copy.txt"), "code\n");

    world.agent("writes", "do: echo more >> library/code; touch other.txt");
    assert_has(&world.fails(1, &["land", "writes"]), &["the submodule library has work"]);
    let kept = text(&json_of(&world, &["worktrees", "remove", "writes"])["kept"]);
    assert_eq!(read(Path::new(&kept).join("1/library/code")), "code\nmore\n");
    assert_eq!(world.read("library/code"), "code\n");
}

#[test]
#[ignore = "needs Git LFS"]
fn files_of_git_lfs_are_whole_in_the_worktree_and_land_as_pointers() {
    let world = repository().settings(json!({ "sandbox": { "writable": [] } }));
    sh(
        &world,
        "git lfs install; git lfs track '*.bin'; echo weights > old.bin; git add -A; git commit -qm lfs",
    );
    world.agent("fix", "do: cat old.bin old.bin > new.bin");
    world.succeeds(&["land", "fix"]);
    assert_has(&world.git(&["show", "main:new.bin"]), &["oid sha256:"]);
    assert_eq!(world.read("new.bin"), "weights\nweights\n");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn workers_in_worktrees_have_their_changes_merged_into_the_parents_files() {
    let tasks = ["do: sed -i 1s/line/one/ a.txt; pwd > one.txt", "do: sed -i 20s/line/two/ a.txt"];
    let delegate = json!({ "agent": "worker", "tasks": tasks, "worktree": true });
    let world = project([Reply::calls(&[("subagent", delegate)])].into_iter().chain(obedient()));
    let world = ready(world).settings(json!({ "defaultTools": ["+subagents"] }));
    sh(&world, "sed -i 10s/line/user/ a.txt");
    world.succeeds(&["run", "go"]);

    assert_has(&world.read("a.txt"), &["one 1.", "user 10.", "two 20."]);
    assert_has(&world.read("one.txt"), &["/worktrees/"]);
    assert_eq!(json_of(&world, &["worktrees"]), json!([]));
    session(&world, &["undo"]);
    assert_eq!(world.read("a.txt"), numbered(20).replace("line 10", "user 10"));
}

#[test]
fn a_copy_of_a_secret_is_kept_and_goes_into_no_commit_whichever_session_made_it() {
    let world = ready(project(obedient()).file(".worktreeinclude", ".env"));
    let folder = world.agent("fix", "hello");
    world.succeeds(&["run", "--session", "fix", "--on-ask", "allow", "do: cp .env copy.txt"]);
    let mut second = world.agentctl(&["run", "do: touch new.txt"]);
    assert_eq!(Process::spawn(second.current_dir(&folder)).finish().code, Some(0));

    let landed = world.succeeds(&["land", "."]);
    assert_has(&landed.stderr, &["left out: copy.txt"]);
    assert!(world.has("new.txt") && !world.git(&["log", "--all", "-p"]).contains("t0ps3cr3t"));
    let kept = text(&world.worktree("fix")["kept"]);
    assert_eq!(read(Path::new(&kept).join("1/copy.txt")), world.read(".env"));
}

#[test]
fn a_repository_that_the_agent_made_and_staged_does_not_land_and_is_kept() {
    let world = repository();
    let lines = "git init -q inner; (cd inner; touch x; git add x; git commit -qm own); touch new.txt; git add -A";
    world.agent("fix", &format!("do: {}", script(lines)));
    world.succeeds(&["land", "fix", "--check", "! test -e inner"]);
    assert_eq!(world.git(&["show", "--format=", "--name-only"]), "new.txt\n");
    let kept = text(&world.worktree("fix")["kept"]);
    assert_eq!(world.git(&["-C", &format!("{kept}/1/inner"), "log", "--format=%s"]), "own\n");
}

#[test]
fn a_file_that_the_user_adds_to_mend_the_set_up_is_kept() {
    let world =
        repository().settings(json!({ "worktrees": { "setup": "test -e built/own.conf" } }));
    world.fails(1, &["run", "-w", "fix", "hello"]);
    write(world.worktree_folder("fix").join("built/own.conf"), "by hand");
    world.succeeds(&["run", "--session", "fix", "hello"]);
    let kept = text(&json_of(&world, &["worktrees", "remove", "fix"])["kept"]);
    assert_eq!(read(Path::new(&kept).join("1/built/own.conf")), "by hand");
}

#[test]
fn a_stored_worktree_inbox_and_session_of_version_1_open_and_land() {
    let world = World::new(obedient());
    write(world.root.join(".gitconfig"), "[user]\nname = U\nemail = u@example.test\n");
    let history = fixture("worktree-v1/repository.fast-import");
    sh(
        &world,
        &format!("git init -qb main; git fast-import --quiet < {history:?}; git reset -q --hard"),
    );
    let beside = world.agent("beside", "hello");
    let repository = beside.parent().unwrap();
    world.succeeds(&["inbox", "clear"]);
    for (name, place) in [
        ("record.json", repository.join(".records/old.json")),
        ("inbox.json", world.home.join("inbox/new/24bf1e1a9c37e3c2.json")),
        ("session.jsonl", world.home.join("sessions/old.jsonl")),
    ] {
        let content = read(fixture(&format!("worktree-v1/{name}")))
            .replace("@ROOT@", world.root.to_str().unwrap())
            .replace("@REPOSITORY@", repository.file_name().unwrap().to_str().unwrap());
        write(place, content);
    }

    assert_eq!(world.worktree("old")["state"], "saved");
    assert_eq!(world.inbox(), ["finished old"]);
    assert_eq!(json_of(&world, &["inbox"])[0]["receipt"]["files"][0]["path"], "second.txt");
    let file = world.home.join("sessions/old.jsonl").display().to_string();
    let comment = json_of(&world, &["review", "show", &file])["comments"][0].take();
    assert_eq!([&comment["text"], &comment["quote"]], ["Why two?", "two"]);
    world.succeeds(&["land", &file]);
    assert_eq!(world.history(), ["write: second.txt two", "write: first.txt one", "first"]);
}
