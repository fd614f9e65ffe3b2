//! No landing puts a secret file or a secret's value into a commit.

use crate::support::{files::*, team::*, *};

#[test]
fn secrets_and_what_the_check_leaves_behind_stay_out_of_the_commit() {
    let world = project(obedient()).file(".gitignore", "/.env\n").file(".worktreeinclude", ".env");
    let world = ready(world);
    let folder = world.agent("fix", "do: touch new.txt");
    write(folder.join("config/.env.production"), "KEY=an0ther-s3cr3t-v4lue\n");
    let landed = world.succeeds(&["land", "fix", "--check", "sh check.sh && date > report.log"]);
    assert_has(&landed.stderr, &["left out: config/.env.production"]);
    assert_eq!(world.git(&["show", "--format=", "--name-only"]), "new.txt\n");
}

#[test]
fn no_secret_lands_by_a_hook_that_stages_everything_or_in_the_agents_message() {
    let world =
        ready(project(obedient()).file(".gitignore", "/.env\n").file(".worktreeinclude", ".env"));
    sh(
        &world,
        "cd .git/hooks; echo 'echo tidy >> new.txt; git add -A' > pre-commit; chmod +x pre-commit",
    );
    let lines = "touch new.txt; git add new.txt; git commit -qnm \"Use $(cut -d= -f2 .env)\"";
    let folder = world.agent("fix", &format!("do: {}", script(lines)));
    write(folder.join("config/.env.production"), "KEY=an0ther-s3cr3t-v4lue\n");
    world.succeeds(&["land", "fix"]);
    assert_eq!(world.git(&["show", "--format=", "--name-only"]), "new.txt\n");
    assert_eq!(world.read("new.txt"), "tidy\n");
    assert!(world.history()[0].starts_with("Use ") && !world.history()[0].contains("t0ps3cr3t"));
}

#[test]
fn a_secrets_value_that_a_script_has_put_into_a_file_is_neither_landed_nor_saved_in_a_commit() {
    let world = ready(project(obedient()).file(".worktreeinclude", ".env"));
    let lines = "echo key: $(cut -d= -f2 .env) | tee config.yml >> a.txt";
    world.agent("fix", &format!("do: {}\nmend: sed -i '$d' a.txt; touch new.txt", script(lines)));
    assert_has(
        &world.fails(4, &["land", "fix", "--no-repair"]),
        &["a.txt (TOKEN), config.yml (TOKEN)"],
    );
    assert_has(&world.fails(4, &["land", "fix"]), &["a secret is in config.yml"]);
    assert_has(&world.fails(1, &["worktrees", "remove", "fix"]), &["fix stays", "config.yml"]);

    write(world.worktree_folder("fix").join("config.yml"), "key: $TOKEN");
    world.succeeds(&["land", "fix"]);
    assert!(world.has("new.txt") && !world.git(&["log", "--all", "-p"]).contains("t0ps3cr3t"));

    // A value that the user has committed is theirs to have there.
    sh(&world, "cp .env defaults.txt; git add defaults.txt; git commit -qm defaults");
    world.agent("move", "do: mv defaults.txt moved.txt");
    world.succeeds(&["land", "move"]);
}

#[test]
fn a_secret_does_not_land_from_the_users_draft_or_a_hook_and_an_ordinary_value_does() {
    let world = ready(project(obedient()).file(".worktreeinclude", ".env"));
    sh(&world, "cp .env draft.txt; echo POSTGRES_PASSWORD=postgres >> .env");
    world.succeeds(&["run", "-w", "draft", "--with-changes", "do: cp draft.txt client.txt"]);
    assert_has(&world.fails(4, &["land", "draft", "--no-repair"]), &["client.txt (TOKEN)"]);

    world.agent("plain", "do: echo POSTGRES_PASSWORD=$(echo postgres) > compose.yml");
    sh(
        &world,
        "cd .git/hooks; echo 'cp .env info.txt; git add info.txt' > pre-commit; chmod +x pre-commit",
    );
    assert_has(
        &world.fails(4, &["land", "plain", "--no-repair"]),
        &["secret is in info.txt (TOKEN)."],
    );
    sh(&world, "rm .git/hooks/pre-commit");
    std::fs::remove_file(world.worktree_folder("plain").join("info.txt")).unwrap();
    world.succeeds(&["land", "plain"]);
    assert!(!world.git(&["log", "-p", "main"]).contains("t0ps3cr3t"));
}
