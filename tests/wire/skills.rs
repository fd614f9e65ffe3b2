//! Skills: finding them, what the model is told of them, and `agentctl skills`.

use crate::support::*;

fn skill(description: &str) -> String {
    format!("---\ndescription: {description}\n---\nThe body of it.\n")
}

fn names(world: &World) -> Vec<String> {
    world.report(&["skills", "list", "--trust"])["skills"]
        .as_array()
        .unwrap()
        .iter()
        .map(|skill| text(&skill["name"]))
        .collect()
}

#[test]
fn only_descriptions_travel_until_a_skill_is_used() {
    let world = World::new(texts(&["a", "b", "c"]))
        .home_file("skills/lint/SKILL.md", skill("Lints: see #12 # a comment"))
        .home_file(
            "skills/drop/SKILL.md",
            "---\ndescription: Drops it\ndisable-model-invocation: true\n---\nDrop $1.",
        );
    let mut ran = world.run();
    let system = text(&ran.sent(0)[0]["content"]);
    let path = |name| ran.world.home.join(format!("skills/{name}/SKILL.md"));
    assert_has(&system, &[&format!("- lint ({}): Lints: see #12\n", path("lint").display())]);
    assert!(!system.contains("The body") && !system.contains("Drops"));

    ran.frontend.run("/skill:drop the table");
    assert_has(
        &ran.sent(1).pop().unwrap()["content"],
        &[
            &format!("<skill name=\"drop\" location={:?}>", path("drop")),
            "Drop $1.\n</skill>\n\nthe table",
        ],
    );
    ran.world.ctl(&["run", "--tools", "edit", "go"]);
    assert!(!text(&ran.sent(2)[0]["content"]).contains("Lints"));
}

#[test]
fn skills_and_instructions_with_a_bom_crlf_or_comments_read_like_clean_ones() {
    let seen = |skill: &str, rules: &str| {
        let world = World::new(texts(&["a"]))
            .home_file("skills/x/SKILL.md", skill)
            .file("AGENTS.md", rules);
        world.ctl_with(&[], &["run", "/skill:tidy"]);
        world.model.request(0).body.replace(world.root.to_str().unwrap(), "")
    };
    let code = "````md\n```\n<!-- stays -->\n```\n````";
    let clean = seen(
        "---\nname: tidy\ndescription: Tidies up\n---\nOne.\nTwo.\n",
        &format!("Be brief.\n\n{code}\n"),
    );
    assert_has(&clean, &["Tidies up", "<!-- stays -->"]);
    let messy = seen(
        "\u{feff}<!-- licence -->\r\n\r\n--- \r\n# a comment\r\nname:\u{a0}Tidy # here too\r\n\r\ndescription: >\r\n  Tidies\r\n  up\r\n---\r\n\r\nOne.\r\n  <!-- why -->\r\nTwo.",
        &format!("\u{feff}Be brief.\n\n<!--\nfor people\n-->\n\n{code}\n\n").replace('\n', "\r\n"),
    );
    assert_eq!(messy, clean);
}

#[test]
fn skills_are_found_where_pi_finds_them_and_the_nearest_of_a_name_counts() {
    let world = World::new([])
        .settings(json!({ "skills": ["extra", "!old-*", "+skills/old-kept", "-skills/never", "missing"] }))
        .file(".agentd/skills/same/SKILL.md", skill("the project's"))
        .file(".agents/skills/README.md", skill("loose at the top of a shared folder"))
        .file(".agents/skills/team/shared.md", skill("x"))
        .home_file("extra/listed/SKILL.md", skill("x"))
        .home_file("skills/loose.md", skill("x"))
        .home_file("skills/group/nested/SKILL.md", skill("x"))
        .home_file("skills/group/nested/inner/SKILL.md", skill("part of another"))
        .home_file("skills/.gitignore", "ignored\n")
        .home_file("skills/bad/SKILL.md", "---\ndescription: Use when: always\nname: a: b\n---\n");
    let world = ["same", "old-gone", "old-kept", "never", "ignored", ".hidden", "node_modules/p"]
        .iter()
        .fold(world, |world, name| world.home_file(&format!("skills/{name}/SKILL.md"), skill("x")));
    write(world.root.join(".agents/skills/mine/SKILL.md"), skill("x"));
    assert_eq!(names(&world), ["same", "shared", "listed", "old-kept", "nested", "loose", "mine"]);
    let listed = world.ctl_with(&[], &["skills", "list", "--trust"]);
    assert_has(&listed.stdout, &["the project's"]);
    assert_has(
        &listed.stderr,
        &[
            "same is shadowed by",
            "bad/SKILL.md:3: left out, as it is malformed",
            "lists \"missing\"",
            "old-gone/SKILL.md: excluded",
        ],
    );
}

#[test]
fn adding_and_removing_changes_only_this_projects_settings_and_keeps_their_comments() {
    let world = World::new([])
        .home_file("skills/everywhere/SKILL.md", skill("x"))
        .file("tools/pdf/SKILL.md", skill("x"))
        .file(".agentd/settings.json", "{\n  // ours\n  \"followUpMode\": \"all\"\n}\n");
    assert_has(
        &world.ctl(&["skills", "add", "tools/pdf"]).stdout,
        &["added pdf", "agentctl trust"],
    );
    world.ctl(&["skills", "add", "tools/pdf"]);
    world.ctl(&["skills", "remove", "everywhere"]);
    assert_eq!(
        world.read(".agentd/settings.json"),
        "{\n  // ours\n  \"followUpMode\": \"all\",\n  \"skills\": [\"../tools/pdf\"],\n  \"disabledSkills\": [\"everywhere\"]\n}\n"
    );
    assert_eq!(names(&world), ["pdf"]);
    world.ctl(&["skills", "remove", "pdf"]);
    world.ctl(&["skills", "add", "everywhere"]);
    assert_eq!((names(&world), world.has("tools/pdf/SKILL.md")), (vec!["everywhere".into()], true));

    assert_has(
        &world.ctl(&["skills", "remove", "everywher"]).stderr,
        &["did you mean everywhere?"],
    );
    assert_has(&world.ctl(&["skills", "add", ".agentd"]).stderr, &["no skill to add"]);
    world.ctl(&["skills", "remove", "everywhere", "--global"]);
    assert_has(
        &world.ctl(&["skills", "add", "everywhere"]).stderr,
        &["switched off in", "--global"],
    );
    write(world.project.join(".agentd/skills/own/SKILL.md"), skill("x"));
    world.ctl(&["skills", "add", ".agentd/skills/own"]);
    world.ctl(&["skills", "remove", "own"]);
    assert_eq!(names(&world), [""; 0]);
    assert_has(&world.ctl(&["skills", "add", "nothing"]).stderr, &["is no path"]);
}
