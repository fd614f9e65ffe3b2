//! Jobs that commit, in a repository that its user works in too.

use std::fs;

use crate::support::{files::sh, jobs::*, *};

/// On `main`, whose two commits to `b` each conflict with the two of the branch `other`.
fn forked(script: impl IntoIterator<Item = Reply>, tasks: usize) -> World {
    let world = World::new(script).in_git().job(job_of(tasks));
    sh(
        &world,
        "git branch -M main; echo 0 > b; git add b; git commit -qm base; git branch other
         for branch in other main; do
             git switch -q $branch
             for n in 1 2; do echo $branch$n > b; git commit -qam $branch$n; done
         done",
    );
    world
}

fn after_one_task(world: &World) {
    let stopped = world.run_job(&["--commit", "--max-sessions", "1"]);
    assert_eq!(stopped.code, Some(3), "{stopped:?}");
}

fn resume(world: &World) -> Finished {
    world.ctl_with(&[], &["job", "resume", "--max-sessions", "9"])
}

#[track_caller]
fn assert_pauses(world: &World, said: &[&str]) {
    let state = || (world.git(&["status"]), world.git(&["log", "--all"]), world.model.count());
    let before = state();
    let paused = resume(world);
    assert_has(&paused.stdout, &[said, &["paused: ", "and then resume the job"]].concat());
    assert_eq!((paused.code, state()), (Some(1), before));
}

fn latest(world: &World, branch: &str, count: usize) -> String {
    world.git(&["log", &format!("-{count}"), "--format=%s", "--name-only", branch])
}

fn working(command: &str, ending: (&'static str, Value)) -> [Reply; 2] {
    session(&[("bash", json!({ "command": command })), ending])
}

#[test]
fn an_interrupted_job_waits_while_another_branch_is_checked_out() {
    let (held, _gate) = Reply::stream().gate();
    let done = Reply::calls(&[("bash", json!({ "command": "touch t1" })), mark("t1", "done")]);
    let world = forked([done, held], 1);
    let daemon = world.serve();
    world.ctl(&["job", "run", "job.json", "--commit", "--detach"]);
    world.model.request(1);
    daemon.crash();
    sh(&world, "git switch -qc hotfix; mv t1 ..; echo wip >> b; echo K=1 > .env");

    let _daemon = world.serve();
    eventually("the job pauses", || world.job_status()["status"] == "paused");
    let reason = "t1 is done but not committed: the job commits on the branch main, but the repository \
                  is on the branch hotfix; go back with `git switch main`, and then resume the job";
    assert_eq!(world.job_status()["reason"], reason);
    assert_eq!(world.ctl(&["job", "resume"]).code, Some(1));
    assert_eq!(world.job_status()["reason"], reason);
    assert_eq!(latest(&world, "hotfix", 1), "main2\n\nb\n");

    sh(&world, "git add b .env; git commit -qm mine; git switch -q main; mv ../t1 .");
    assert_eq!(world.ctl(&["job", "resume"]).code, Some(0));
    assert_eq!((latest(&world, "main", 1), world.model.count()), ("make t1\n\nt1\n".into(), 2));
}

#[test]
fn each_unfinished_operation_pauses_the_job_in_a_linked_worktree_too() {
    let operations = [
        ("git merge other", "a merge;", "git merge --abort"),
        ("git merge -s ours --no-commit other", "a merge;", "git merge --abort"),
        ("git rebase other", "a rebase;", "git rebase --abort"),
        ("git rebase --apply other", "a rebase;", "git rebase --abort"),
        ("git format-patch -1 --stdout other | git am", "`git am`;", "git am --abort"),
        ("git cherry-pick other", "a cherry-pick;", "git cherry-pick --abort"),
        ("git revert --no-edit other", "a revert;", "git revert --abort"),
        ("git cherry-pick other~ other; git commit -am x", "a series", "git cherry-pick --quit"),
        ("git bisect start", "a bisection;", "git bisect reset"),
        ("git cherry-pick -n other", "unmerged paths", "git reset --hard"),
    ];
    for is_linked in [false, true] {
        let world = forked(diligent(2), 2);
        if is_linked {
            sh(
                &world,
                "git switch -q --detach; mkdir ../first; mv .git b ../first
                 git -C ../first worktree add -q ../linked main; mv ../linked/.git ../linked/b .
                 git worktree repair",
            );
        }
        after_one_task(&world);
        for (begin, said, end) in operations {
            sh(&world, &format!("set +e; {begin}; true"));
            assert_pauses(&world, &[said]);
            sh(&world, end);
        }
        if is_linked {
            sh(&world, "cd ../first; ! git merge other");
        }
        assert_eq!(resume(&world).code, Some(0));
        assert_eq!(latest(&world, "main", 1), "make t2\n\nt2\n");
    }
}

#[test]
fn a_switch_during_a_session_keeps_the_commit_and_the_stash_back() {
    let blocked = ("mark_task", json!({ "id": "t1", "status": "blocked", "reason": "no" }));
    let world = forked(working("touch half; git switch -c mine", blocked), 1);
    assert_has(&world.run_job(&["--commit"]).stdout, &["paused: ", "on the branch mine"]);
    assert_eq!((world.has("half"), world.git(&["stash", "list"])), (true, String::new()));
    sh(&world, "git switch -q main");
    assert_has(&resume(&world).stdout, &["1 blocked", "git stash list"]);

    let world = forked(working("touch t1; git switch -c mine", mark("t1", "done")), 1);
    assert_has(&world.run_job(&["--commit"]).stdout, &["t1 is done but not committed"]);
    assert_eq!(latest(&world, "mine", 1), "main2\n\nb\n");
    // The work is lost on the way back, so the task is not done after all.
    sh(&world, "rm t1; git switch -q main");
    world.model.push(diligent(1));
    assert_eq!(resume(&world).code, Some(0));
    assert_eq!(latest(&world, "main", 1), "make t1\n\nt1\n");
}

#[test]
fn a_detached_job_follows_its_own_commits_and_no_others() {
    let world = forked(diligent(3), 3);
    sh(&world, "git switch -q --detach");
    after_one_task(&world);
    let own = world.git(&["rev-parse", "--short=10", "HEAD"]);
    let way_back = format!("git switch --detach {}", own.trim());
    for elsewhere in [
        "git switch -c later",
        "git switch later; git commit --allow-empty -m later; git switch --detach",
        "git switch --detach main",
    ] {
        sh(&world, elsewhere);
        assert_pauses(&world, &[&way_back]);
    }
    sh(&world, &format!("{way_back}; git commit --allow-empty -m mine"));
    assert_eq!(resume(&world).code, Some(0));
    assert_eq!(latest(&world, "HEAD", 4), "make t3\n\nt3\nmake t2\n\nt2\nmine\nmake t1\n\nt1\n");
}

#[test]
fn new_work_goes_where_the_user_is_but_a_retry_does_not() {
    let blocked = ("mark_task", json!({ "id": "t1", "status": "blocked", "reason": "no" }));
    let world = forked(session(&[blocked]).into_iter().chain(diligent(5)), 1);
    sh(&world, "git bisect start");
    assert_has(&world.run_job(&["--commit"]).stderr, &["cannot make commits", "git bisect reset"]);
    sh(&world, "git bisect reset");
    world.run_job(&["--commit"]);
    sh(&world, "git switch -qc second");
    assert_has(&world.run_job(&["--retry"]).stderr, &["cannot make commits", "git switch main"]);
    sh(&world, "git switch -q main");
    assert_eq!(world.run_job(&["--retry"]).code, Some(0));

    sh(&world, "git switch -q second");
    let world = world.job(job_of(2));
    assert_has(&world.run_job(&[]).stdout, &["its commits now go on the branch second"]);
    // That branch lacks the first task's work, which the check at the job's end notices.
    assert_eq!(latest(&world, "second", 3), "make t1\n\nt1\nmake t2\n\nt2\nmain2\n\nb\n");

    sh(&world, "git switch -q other");
    assert_eq!(world.run_job(&["--fresh", "--commit"]).code, Some(0));
    assert_eq!(latest(&world, "other", 3), "make t2\n\nt2\nmake t1\n\nt1\nother2\n\nb\n");
}

#[test]
fn a_job_that_does_not_commit_works_on_any_branch() {
    let world = forked(diligent(2), 2);
    after_one_task(&world);
    sh(&world, "git switch -qc mine");
    assert_eq!(world.run_job(&["--no-commit", "--max-sessions", "2"]).code, Some(0));
}

#[test]
fn a_job_that_was_stored_without_its_branch_goes_on_only_by_hand() {
    let world = forked(diligent(1), 1);
    for name in ["progress.json", "NOTES.md", "prompt.json"] {
        let text = fs::read_to_string(fixture("job-v1").join(name)).unwrap();
        let text = text
            .replace("/srv/shop", world.project.to_str().unwrap())
            .replace(r#""commit": false"#, r#""commit": true"#)
            .replace(r#""status": "paused""#, r#""status": "running""#);
        write(world.home.join("jobs/job-00000001").join(name), text);
    }
    let _daemon = world.serve();
    eventually("the job pauses", || world.job_status()["status"] == "paused");
    assert_has(&world.job_status()["reason"], &["stored without its branch"]);
    sh(&world, "! git merge other");
    assert_has(&world.ctl(&["job", "resume"]).stderr, &["in the middle of a merge"]);
    assert_eq!(world.model.count(), 0);

    sh(&world, "git merge --abort");
    assert_has(&world.ctl(&["job", "resume"]).stdout, &["its commits now go on the branch main"]);
    assert_eq!(latest(&world, "main", 1), "make t3\n\nt3\n");
}

#[test]
fn no_setting_hides_a_change() {
    // The monitor always says that nothing has changed.
    let world = forked([], 1).program("monitor", r"printf 'token\0'");
    sh(
        &world,
        "git init -q sub; git -C sub commit -q --allow-empty -m one
         git submodule add -q ./sub; git commit -qm sub
         git config --global status.showUntrackedFiles no
         git config --global diff.ignoreSubmodules all
         git config submodule.sub.ignore all
         git config core.fsmonitor monitor; git status; git status",
    );
    for (change, shown, undo) in [
        ("echo mine >> b", " M b", "git -c core.fsmonitor=false checkout b"),
        ("touch mine", "?? mine", "rm mine"),
        ("touch sub/mine", " M sub", "rm sub/mine"),
        ("git -C sub commit --allow-empty -m two", " M sub", "true"),
    ] {
        sh(&world, change);
        assert_has(
            &world.run_job(&["--commit"]).stderr,
            &[&format!("stash them first:\n{shown}\n")],
        );
        sh(&world, undo);
    }
}

#[test]
fn no_setting_or_warning_passes_for_a_change() {
    let world = forked(diligent(1), 1);
    sh(
        &world,
        "for setting in status.branch status.short status.showStash log.showSignature; do
             git config $setting true
         done
         git config color.ui always; git config color.status always; git config alias.status log
         git config core.fsyncObjectFiles true
         echo '!negated text' > .git/info/attributes
         echo 'echo a greeting; echo a warning >&2' > ../profile",
    );
    let profile = world.root.join("profile");
    let variables = [("BASH_ENV", profile.to_str().unwrap()), ("GIT_TRACE", "1")];
    let finished = world.ctl_with(&variables, &["job", "run", "job.json", "--commit"]);
    assert_eq!(finished.code, Some(0), "{finished:?}");
    assert_eq!(world.job_status()["tasks"][0]["commit"], world.git(&["rev-parse", "HEAD"]).trim());
}
