//! Packages from git and from a path. `tests/interop/extensions` has those that need npm.

use std::{fs, path::Path};

use crate::support::*;

fn git(world: &World, arguments: &str) -> String {
    let mut git = world
        .command("bash", &["-c", &format!("git -c user.name=a -c user.email=a@b {arguments}")]);
    let output = git.current_dir(world.root.join("kit")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// A repository with one of each kind at the tag `v1`, and its URL.
fn kit(script: &[&str]) -> (World, String) {
    let world = World::new(texts(script))
        .home_file(
            "../kit/extensions/greeter",
            registering(json!({ "tools": [{ "name": "greet", "description": "d" }] })),
        )
        .home_file("../kit/skills/deploy/SKILL.md", "---\ndescription: Ships it\n---\nShip.")
        .home_file("../kit/prompts/fix.md", "Fix $1 as in v1")
        .home_file("../kit/agents/scout.md", "---\ndescription: Looks\n---\nLook.")
        .home_file("../kit/profiles/terse.json", r#"{ "persona": "Be terse." }"#);
    ["init -qb main", "add .", "commit -qm one", "tag v1"]
        .iter()
        .for_each(|step| drop(git(&world, step)));
    let url = format!("file://{}/kit", world.root.display());
    (world, url)
}

fn advance(world: &World) -> String {
    write(world.root.join("kit/prompts/fix.md"), "Fix $1 as in v2");
    git(world, "commit -qam two");
    git(world, "rev-parse HEAD")
}

fn json_at(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn files(world: &World) -> String {
    let listing = "find home project -not -path '*/logs*' -not -name 'agentd.*' | sort | xargs -I{} sh -c 'echo {}; [ -d {} ] || cat {}'";
    String::from_utf8(
        world.command("sh", &["-c", listing]).current_dir(&world.root).output().unwrap().stdout,
    )
    .unwrap()
}

#[test]
fn a_package_brings_all_five_kinds_at_its_recorded_revision_and_goes_without_a_trace() {
    let (world, url) = kit(&["a"]);
    let (source, commit) = (format!("git:{url}@v1"), git(&world, "rev-parse v1"));
    advance(&world);
    let before = files(&world);
    let shown = [
        "extension  extensions/greeter",
        "skills/deploy/SKILL.md",
        "prompts/fix.md",
        "agents/scout.md",
        "profiles/terse.json",
        "run as you",
        &commit,
    ];
    assert_has(&world.ctl_with(&[], &["install", &source, "--dry-run"]).stdout, &shown);
    assert_eq!(files(&world), before);

    assert_has(&world.ctl_with(&[], &["install", &source]).stdout, &shown);
    let recorded = format!("{url}@v1");
    assert_eq!(json_at(&world.home.join("settings.json"))["packages"], json!([recorded]));
    assert_eq!(
        json_at(&world.home.join("packages.lock.json")),
        json!({ "version": 1, "revisions": { &recorded: commit } })
    );
    assert_has(
        &world.ctl_with(&[], &["list"]).stdout,
        &[&commit[..12], "1 extension, 1 skill, 1 prompt, 1 agent, 1 profile"],
    );
    world.ctl_with(&[], &["run", "--profile", "terse", "--tools", "+subagents", "/fix it"]);
    assert_has(
        &world.model.body(0),
        &["Fix it as in v1", "Be terse.", "Ships it", "\"greet\"", "scout"],
    );

    assert_has(&world.ctl_with(&[], &["update", "--all"]).stdout, &["already"]);
    assert_eq!(world.ctl_with(&[], &["remove", &url]).code, Some(0));
    assert_eq!(json_at(&world.home.join("settings.json"))["packages"], json!([]));
    assert_eq!(
        fs::read_dir(world.home.join("packages")).unwrap().count(),
        1,
        "only its .gitignore"
    );
    assert_eq!(world.ctl_with(&[], &["remove", &url]).code, Some(1));
}

#[test]
fn another_checkout_gets_the_recorded_revision_until_someone_updates() {
    let (world, url) = kit(&["a", "b"]);
    assert_has(
        &world.ctl_with(&[], &["install", "--local", &url]).stdout,
        &["once the project is trusted"],
    );
    assert_eq!(world.report(&["list"])["packages"], json!([]));
    world.ctl(&["trust"]);
    let latest = advance(&world);
    fs::remove_dir_all(world.project.join(".agentd/packages")).unwrap();
    assert_has(&world.ctl(&["doctor"]).stdout, &["is not installed; run `agentctl install`"]);
    world.ctl(&["install"]);
    world.ctl(&["run", "/fix it"]);
    assert_has(&world.ctl(&["update", &url]).stdout, &[&latest]);
    world.ctl(&["run", "/fix it"]);
    assert_eq!(
        [0, 1].map(|request| world.model.transcript(request).remove(0)),
        ["user: Fix it as in v1", "user: Fix it as in v2"]
    );
}

#[test]
fn the_first_version_of_the_lock_file_is_read() {
    let (world, url) = kit(&[]);
    let first = git(&world, "rev-parse HEAD");
    advance(&world);
    let lock = fs::read_to_string(fixture("packages-v1.lock.json")).unwrap();
    let lock = lock.replace("git:example.com/acme/kit", &url).replace(&"0".repeat(40), &first);
    let world = world.settings(json!({ "packages": [url] })).home_file("packages.lock.json", lock);
    assert_has(&world.ctl_with(&[], &["install"]).stdout, &["installed", &first]);
}

#[test]
fn an_install_that_fails_leaves_nothing_and_keeps_what_was_there() {
    let (world, url) = kit(&[]);
    world.ctl_with(&[], &["install", &format!("{url}@v1")]);
    write(world.root.join("kit/package.json"), r#"{ "dependencies": { "left-pad": "1" } }"#);
    ["add .", "commit -qm two"].iter().for_each(|step| drop(git(&world, step)));
    let world = world.program("npm", "echo no network >&2; exit 1").file("empty/README.md", "");
    let before = files(&world);
    let cases = [
        (url.clone(), "npm failed: no network"),
        (format!("{url}@v9"), "has no tag, branch or commit \"v9\""),
        (format!("{url}-gone"), "git failed"),
        (format!("{url}@--upload-pack=x"), "write it as git:HOST/REPO"),
        ("git:ext::sh -c x".into(), "write it as git:HOST/REPO"),
        ("https://me:token@example.com/a/b".into(), "credential helper"),
        ("npm:--registry=x".into(), "write it as npm:NAME"),
        ("empty".into(), "has no extensions, skills"),
        ("missing".into(), "there is no package at"),
    ];
    for (source, said) in cases {
        for place in [&[][..], &["--local"]] {
            let ran = world.ctl_with(&[], &[&["install", &source], place].concat());
            assert_has(&ran.stderr, &[said]);
            assert!(ran.code != Some(0) && files(&world) == before, "{source}");
        }
    }
    write(world.home.join("packages.lock.json"), "{ broken");
    let before = files(&world);
    assert_has(
        &world
            .ctl_with(&[], &["install", &format!("{url}@{}", git(&world, "rev-parse v1"))])
            .stderr,
        &["fix it first"],
    );
    assert_eq!(files(&world), before);
}

#[test]
fn a_manifest_and_the_settings_choose_among_its_files_and_pis_own_installs_are_used_in_place() {
    let manifest =
        json!({ "pi": { "prompts": ["./more/**/*.md", "!**/old.md", "../outside.md"] } });
    let chosen = json!({ "source": "npm:@acme/kit@1", "prompts": ["!b.md"] });
    let mut world = World::new([]).settings(json!({ "packages": [chosen] }));
    for (name, content) in [
        ("package.json", &*manifest.to_string()),
        ("more/a.md", "a"),
        ("more/deep/b.md", "b"),
        ("more/deep/c.md", "c"),
        ("more/old.md", "x"),
        ("../outside.md", "x"),
        ("extensions/helper", "#!/bin/sh"),
    ] {
        world = world.home_file(&format!("npm/node_modules/@acme/kit/{name}"), content);
    }
    let contents = world.report(&["list"])["packages"][0]["contents"].take();
    assert_eq!(
        (&contents["prompts"], &contents["extensions"]),
        (&json!(["more/a.md", "more/deep/c.md"]), &json!([]))
    );
}

#[test]
fn a_path_is_used_where_it_is_and_a_url_lasts_for_one_session() {
    let (world, url) = kit(&["a", "b", "c"]);
    world.ctl_with(&[], &["run", "-e", &url, "/fix it"]);
    assert_has(&world.model.body(0), &["Fix it as in v1", "\"greet\""]);
    assert!(!files(&world).contains("greeter"));

    write(world.home.join("settings.json"), "\u{feff}{\r\n  // mine\r\n}\r\n");
    world.ctl_with(&[], &["install", "../kit"]);
    world.ctl_with(&[], &["install", "../kit/"]);
    advance(&world);
    world.ctl_with(&[], &["run", "/fix it"]);
    assert_eq!(world.model.transcript(1)[1..], ["user: Fix it as in v2"]);
    let settings = fs::read_to_string(world.home.join("settings.json")).unwrap();
    assert_eq!((settings.matches("/kit\"").count(), settings.contains("// mine\r\n")), (1, true));
    world.ctl_with(&[], &["remove", "../kit"]);
    assert!(world.root.join("kit/prompts/fix.md").exists());
}
