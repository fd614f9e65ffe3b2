//! `agentctl land --pr`, with a stand-in for `gh`.

use crate::support::{files::*, team::*, *};

#[test]
fn a_pull_request_has_the_checked_commit_and_the_receipt_and_the_branch_stays() {
    let gh = r#"[ "$1" = pr ] || exit 0; echo "$@" >> ~/gh; cat >> ~/gh; echo https://example.test/pull/7"#;
    let world = repository().program("gh", gh);
    world.agent("fix", "Fix it\ndo: touch new.txt");
    assert_has(&world.fails(1, &["land", "fix", "--pr"]), &["no remote", "git remote add"]);
    sh(
        &world,
        "git init -q --bare ~/remote; git remote add origin ~/remote; git push -q origin main",
    );

    assert_eq!(world.succeeds(&["land", "fix", "--pr"]).stdout, "https://example.test/pull/7\n");
    assert_eq!(sh(&world, "git -C ~/remote log --format=%s agentd/fix"), "Fix it\nfirst\n");
    assert_eq!(world.history(), ["first"]);
    assert_has(
        &read(world.root.join("gh")),
        &["--base=main --head=agentd/fix --title=Fix it", "new.txt", "passed", "sh check.sh"],
    );
}

#[test]
fn a_pull_request_publishes_none_of_the_users_own_commits() {
    let world = repository().program("gh", "cat > /dev/null; echo https://example.test/pull/7");
    sh(
        &world,
        "git init -q --bare ~/remote; git remote add origin ~/remote; git push -q origin main",
    );
    sh(&world, "touch private.txt; git add .; git commit -qm private");
    world.agent("fix", "Fix\ndo: touch new.txt");
    world.succeeds(&["land", "fix", "--pr"]);
    assert_eq!(sh(&world, "git -C ~/remote log --format=%s agentd/fix"), "Fix\nfirst\n");
    assert_eq!(sh(&world, "git -C ~/remote diff --name-only main agentd/fix"), "new.txt\n");
    world.succeeds(&["land", "fix"]);
    assert!(world.has("private.txt") && world.has("new.txt"));
}

#[test]
fn work_goes_on_in_a_new_pull_request_once_its_first_is_merged() {
    let gh = r#"case $2 in view) cat ~/state;; create|comment) cat > /dev/null; echo $2 | tee -a ~/gh;; esac"#;
    let world = repository().program("gh", gh);
    sh(
        &world,
        "git init -q --bare ~/remote; git remote add origin ~/remote; git push -q origin main",
    );
    world.agent("fix", "do: echo one > new.txt");
    world.succeeds(&["land", "fix", "--pr"]);
    sh(&world, "echo OPEN > ~/state");
    world.succeeds(&["run", "--session", "fix", "do: echo two > new.txt"]);
    world.succeeds(&["land", "fix", "--pr"]);
    sh(
        &world,
        "git merge -q --squash origin/agentd/fix; git commit -qm merged; git push -q origin main :agentd/fix; echo MERGED > ~/state",
    );

    world.succeeds(&["run", "--session", "fix", "do: echo three > new.txt"]);
    world.succeeds(&["land", "fix", "--pr", "--no-repair"]);
    assert_eq!(read(world.root.join("gh")), "create\ncomment\ncreate\n");
    assert_has(&world.git(&["show", "origin/agentd/fix"]), &["-two\n+three"]);

    sh(&world, "echo private > own.txt; git add own.txt; git commit -qm private");
    world.agent("builds", "do: echo more >> own.txt");
    assert_has(&world.fails(1, &["land", "builds", "--pr"]), &["own.txt", "not pushed"]);
    world.succeeds(&["land", "builds", "--no-repair"]);
}
