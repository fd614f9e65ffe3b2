//! Git at work around what the sandbox protects.

use super::{Machine, PRIVATE, attempts, output};
use crate::support::{files::*, *};

pub(super) fn a_git_command_that_only_reads_runs_nothing_of_the_repositorys(machine: Machine) {
    let run = |setup: &str, command: &str| {
        let world = machine.world([Reply::bash(command), Reply::text("done")]).file("a", "b\n");
        sh(&world, setup);
        let said = output(&world, &[], &["--mode", "ask", "--no-trust"]);
        assert!(!world.has("ran"), "{setup}");
        said
    };
    assert_eq!(run("git config core.fsmonitor 'touch ran; false'", "git status -s"), " M a");
    for setup in [
        "git config diff.external 'touch ran'",
        "git config filter.f.clean 'touch ran; cat'; echo 'a filter=f' > .gitattributes",
        "git config diff.d.textconv 'touch ran; cat'; echo 'a diff=d' > .gitattributes",
        "printf '[diff] external = touch ran' > more; git config include.path ../more",
    ] {
        assert_has(&run(setup, "git diff"), &["ask mode confirms"]);
    }
    // Git looks into a repository that was only added, as it does into a submodule.
    let nested = |setup: &str| {
        format!(
            "git init -q in; cd in; echo 1 > f; git add f; git -c user.name=n -c user.email=e commit -qm x
            git -C .. add in 2>/dev/null; echo 2 > f; {setup}"
        )
    };
    let monitor = nested("git config core.fsmonitor 'touch ../ran; false'");
    assert_eq!(run(&monitor, "git status -s"), " M a\nAm in");
    let filter =
        "git config filter.f.clean 'touch ../ran; cat'; echo 'f filter=f' > .gitattributes";
    for index in
        ["true", "git -C .. update-index --split-index", "git -C .. update-index --index-version 4"]
    {
        assert_has(
            &run(&nested(&format!("{filter}; {index}")), "git status"),
            &["ask mode confirms"],
        );
    }
    let only_in_history = nested(
        "git config diff.external 'touch ../ran'; cd ..; git commit -qm x; git rm -qf --cached in",
    );
    assert_has(&run(&only_in_history, "git log -p --submodule=diff"), &["ask mode confirms"]);
}

pub(super) fn a_repository_of_dotfiles_stays_whole_and_its_links_stay_guarded(machine: Machine) {
    let lines = attempts(&[
        "cat aws/config",
        "echo x > aws/config",
        "echo {} > trust.json",
        "echo x > skills/new",
    ]);
    let world = machine.scripted(&format!("{lines}; git status -s -uno"));
    let world = world.file("aws/config", PRIVATE).file("trust.json", "{}").file("skills/old", "");
    // Giving the files to another user moves their ctime, and git could not read this one to compare.
    sh(&world, "git config core.trustctime false");
    sh(
        &world,
        "ln -s $PWD/aws ~/.aws; ln -s $PWD/{skills,trust.json} ~/home; touch -d 2001-01-01 aws/*; git add -A; git commit -qm x",
    );
    assert_eq!(output(&world, &[], &[]), "echo x > skills/new\ntried");
}

pub(super) fn a_worktree_commits_and_cannot_change_its_repositorys_hooks(machine: Machine) {
    let commit = "git commit -qm x --allow-empty";
    let lines = [
        commit,
        "touch ../project/.git/hooks/x",
        "echo gitdir: /tmp > .git",
        "echo x > ../project/a",
        "echo /tmp > ../project/.git/worktrees/tree/commondir",
    ];
    let mut world = machine.scripted("");
    sh(&world, "git worktree add -q ../tree");
    world.project = world.root.join("tree");
    assert_eq!(
        output(&world.file("script", attempts(&lines)), &[], &[]),
        format!("{commit}\ntried")
    );
}

#[cfg(target_os = "linux")]
pub(super) fn git_changes_nothing_if_it_may_not_change_a_protected_file(machine: Machine) {
    let history = "mkdir -p .vscode gone/deep; echo 1 | tee .vscode/settings.json gone/deep/f mine tool z; chmod +x tool
        ln -s a link; git add -A; git commit -qm base; git branch -M ours
        change() { git checkout -qb $1 ours; git rm -qr gone link; mkdir -p link new; echo 2 | tee $2 a link/f new/f tool z
            chmod -x tool; git add -A; git commit -qm $1; }
        change changed .vscode/settings.json; change added .mcp.json; change plain other
        git checkout -q ours; git commit -q --allow-empty -m ahead; git checkout -qb behind ours~; echo unsaved > untracked";
    let state = "git status -sb; git rev-parse HEAD; git stash list; git ls-files -s; find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort; grep -r . * .vscode";
    for (setup, line) in [
        ("echo edit > mine", "git checkout changed"),
        ("echo edit > mine", "git switch added"),
        ("echo edit > mine", "git pull . changed"),
        ("git checkout -q ours; echo edit > mine", "git merge changed"),
        ("git checkout -q ours", "git rebase changed"),
        ("git diff ours changed .vscode z > ../patch; echo edit > mine", "git apply ../patch"),
        ("git diff ours added -- .mcp.json z > ../patch", "git apply ../patch"),
        ("echo edit | tee mine .vscode/settings.json", "git reset --hard 2>/dev/null"),
        ("true", "git -c checkout.workers=2 -c checkout.thresholdForParallelism=1 switch added"),
    ] {
        let world = machine.scripted(line);
        sh(&world, &format!("{history}; {setup}"));
        let before = sh(&world, state);
        assert_has(
            &output(&world, &[], &[]),
            &["did not let it write", "as they were before it", "[Exit status"],
        );
        assert_eq!(sh(&world, state), before, "{line}");
    }
    let world = machine.scripted("git checkout -q plain; git status -s; cat a");
    sh(&world, history);
    assert_eq!(output(&world, &[], &[]), "?? untracked\n2");

    // The filter stands for someone who saves two files while git is still at work.
    let world = machine.scripted("git checkout changed");
    let filter = "git config filter.f.smudge 'echo theirs | tee -a a >> new/f; cat'; echo 'z filter=f' > .git/info/attributes";
    sh(&world, &format!("{history}; mkdir -p .git/info; {filter}"));
    output(&world, &[], &[]);
    assert_eq!(
        sh(&world, "git status -s; cat a new/f z"),
        " M a\n?? new/\n?? untracked\n2\ntheirs\n2\ntheirs\n1\n"
    );
}

pub(super) fn a_submodule_is_updated_and_its_settings_stay_protected(machine: Machine) {
    let lines = ["git submodule update", "git -C lib config core.pager x"];
    let world = machine.scripted(&attempts(&lines));
    sh(
        &world,
        "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add $PWD/../lib; git commit -qm x; git -C lib commit -qm x --allow-empty",
    );
    assert_eq!(output(&world, &[], &[]), "git submodule update\ntried");
    assert_eq!(sh(&world, "git status -s -uno"), "");
}

#[test]
#[cfg(target_os = "linux")]
fn branches_can_be_tracked_renamed_and_deleted_and_a_push_beside_the_project_is_explained() {
    let lines =
        "git checkout -q theirs && git branch -m ours && git branch gone && git branch -qd gone";
    let world = World::new([
        Reply::bash(lines),
        Reply::bash("git push -q origin ours"),
        Reply::text("done"),
    ]);
    let world = committed(world.file("a", ""));
    sh(
        &world,
        "git init -q --bare ../r; git remote add origin ../r; git push -q origin HEAD:theirs; git commit -qm x --allow-empty",
    );
    world.ctl_with(&[], &["run", "go"]);
    let sent = world.model.transcript(2);
    assert_eq!(sent[2], "tool: (no output)");
    assert_eq!(sh(&world, "git rev-parse --abbrev-ref ours@{upstream}"), "origin/theirs\n");
    assert_has(&sent[4], &["did not let it write"]);
}
