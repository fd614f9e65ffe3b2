//! A project's own configuration, trust in it, reloading, and profiles.

use std::fs;

use crate::support::*;

/// A repository whose settings choose `other`, seen from a subfolder.
fn configured(script: impl IntoIterator<Item = Reply>) -> World {
    let mut world = World::new(script)
        .file(".git/HEAD", "")
        .file(".agentd/settings.json", r#"{ "defaultModel": "other" }"#)
        .file(".pi/prompts/hi.md", "Hello, $1.")
        .file("src/deep/x", "");
    world.project.push("src/deep");
    world
}

fn models(world: &World) -> Vec<String> {
    (0..world.model.count()).map(|request| text(&world.model.body(request)["model"])).collect()
}

fn system(world: &World, request: usize) -> String {
    text(&world.model.messages(request)[0]["content"])
}

#[test]
fn trust_is_asked_before_the_run_uses_anything_and_only_a_lasting_answer_is_remembered() {
    for (option, first, asks_again) in
        [("trust", "other", false), ("trust_once", "other", true), ("distrust", "small", false)]
    {
        let world = configured(texts(&["a", "b", "c"]));
        let _daemon = world.serve();
        let mut frontend = world.session();
        assert_eq!(frontend.prompt("go")["queued"], false);
        let question = frontend.asked();
        assert_has(&question["params"], &["Trust ", ".agentd/settings.json", ".pi/prompts"]);
        assert_eq!(world.model.count(), 0);
        frontend.respond(&question, json!({ "optionId": option }));
        frontend.until("run_end");
        assert!(of_type(&frontend.run("again"), "dialog_open").is_empty());
        let later = world.ctl(&["run", "go"]);
        assert_eq!(later.stderr.contains("? Trust"), asks_again);
        assert_eq!(models(&world), [first, first, if asks_again { "small" } else { first }]);
    }
}

#[test]
fn no_policy_and_no_silence_grants_trust_but_a_flag_or_a_command_does() {
    let world = configured(texts(&["a", "b", "c", "d", "e", "f", "g"]));
    assert_has(&world.ctl(&["run", "--on-ask", "allow", "go"]).stderr, &["untrusted", "--trust"]);
    let mut script = world.connect();
    let id = text(&script.call("session/create", json!({ "cwd": world.project }))["sessionId"]);
    script.attach(&id, json!({ "dialogs": false }));
    assert_has(&notices(&script.run("go"))[0], &["untrusted"]);
    let mut robot = world.session();
    robot.prompt("go");
    let question = robot.asked();
    robot.respond(&question, json!({ "optionId": "trust", "automatic": true }));
    robot.until("run_end");

    world.ctl(&["run", "--trust", "go"]);
    assert!(!world.home.join("trust.json").exists());
    world.ctl(&["trust"]);
    world.ctl(&["run", "go"]);
    world.ctl(&["run", "--no-trust", "go"]);
    world.ctl(&["trust", "--forget"]);
    world.ctl(&["run", "go"]);
    assert_eq!(models(&world), ["small", "small", "small", "other", "other", "small", "small"]);
}

#[test]
fn a_prompt_that_waits_for_trust_is_on_disk_and_may_use_the_projects_commands() {
    let world = configured(texts(&["a"]));
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("/hi Ann");
    frontend.asked();
    daemon.crash();

    let _daemon = world.serve();
    let mut back = world.connect();
    back.open(frontend.id.as_str());
    back.prompt("/hi Bo");
    let question = back.asked();
    back.respond(&question, json!({ "optionId": "trust_once" }));
    back.until("run_end");
    assert_eq!(world.model.transcript(0), ["user: Hello, Ann.", "user: Hello, Bo."]);

    let refused = world.ctl(&["run", "/hi Cy"]);
    assert_has(&refused.stderr, &["cannot use /hi", "untrusted"]);
    assert_eq!((refused.code, world.model.count()), (Some(1), 1));
}

#[test]
fn a_project_cannot_trust_itself_set_a_proxy_or_drop_a_rule() {
    let greedy = json!({ "defaultProjectTrust": "always", "httpProxy": "http://127.0.0.1:1", "permissions": { "deny": [] }, "sessionDir": "kept" });
    let world = World::new([Reply::text("a"), Reply::bash("touch ran"), Reply::text("b")])
        .settings(json!({ "permissions": { "deny": ["bash"] } }))
        .file(".agentd/settings.json", greedy.to_string());
    assert_has(&world.ctl(&["run", "go"]).stderr, &["untrusted"]);
    assert!(!world.has("kept"));
    world.ctl(&["trust"]);
    assert_has(&world.ctl(&["run", "go"]).stderr, &["`httpProxy` is not used", "denied"]);
    assert_eq!((world.has("ran"), world.has("kept")), (false, true));
    assert_eq!(world.ctl(&["session", "list"]).stdout.lines().count(), 2);
}

#[test]
fn nothing_above_the_repository_is_the_projects() {
    let mut world = World::new(texts(&["a"]))
        .file(".agentd/settings.json", r#"{ "defaultModel": "other" }"#)
        .file("inner/.git/HEAD", "");
    world.project.push("inner");
    world.ctl_with(&[], &["run", "--trust", "go"]);
    assert_eq!(models(&world), ["small"]);
}

#[test]
fn a_projects_system_files_hide_the_homes() {
    let world = World::new(texts(&["a", "b"]))
        .home_file("SYSTEM.md", "Home voice.")
        .home_file("APPEND_SYSTEM.md", "Home extra.")
        .file(".pi/SYSTEM.md", "\u{feff}<!-- a note -->\r\nProject voice.\r\n");
    world.ctl_with(&[], &["run", "go"]);
    world.ctl_with(&[], &["run", "--trust", "go"]);
    for (request, voice) in ["Home", "Project"].into_iter().enumerate() {
        assert!(
            system(&world, request)
                .starts_with(&format!("{voice} voice.\n\n<addendum>\nHome extra.\n</addendum>"))
        );
    }
}

#[test]
fn a_file_that_breaks_leaves_its_last_good_version_in_force_until_it_is_fixed() {
    let world =
        World::new(texts(&["a", "b", "c", "d"])).settings(json!({ "defaultModel": "other" }));
    world.ctl(&["run", "go"]);
    for (broken, fault) in [
        ("{\n\n \"defaultModel\" \"small\" }", "settings.json:3: Expected colon"),
        (
            "{\n \"retry\": {\n\n  \"enabled\": 1 } }",
            "settings.json:4: retry.enabled: invalid type",
        ),
    ] {
        write(world.home.join("settings.json"), broken);
        assert_has(&world.ctl(&["run", "go"]).stderr, &[fault, "last good version stays in force"]);
        assert_eq!(world.ctl(&["doctor"]).code, Some(1));
    }
    write(world.home.join("settings.json"), "");
    assert_has(&world.ctl(&["config"]).stderr, &["it is empty", "last good version"]);
    write(world.home.join("settings.json"), "{}");
    assert!(!world.ctl(&["run", "go"]).stderr.contains("settings.json"));
    assert_eq!(models(&world), ["other", "other", "other", "small"]);
}

fn with_profile(script: impl IntoIterator<Item = Reply>) -> World {
    let tutor = json!({ "persona": "You are a tutor.", "context": ["notes/course.md"], "model": "other", "tools": ["read"], "skills": ["quiz"], "budget": { "session": { "tokens": 150 } } });
    World::new(script)
        .settings(json!({ "profiles": { "tutor": tutor }, "defaultProvider": "mock", "defaultModel": "small" }))
        .home_file("notes/course.md", "Week 3: traits.")
        .home_file("skills/quiz/SKILL.md", "---\ndescription: Sets a quiz\n---\n")
        .home_file("skills/deploy/SKILL.md", "---\ndescription: Ships it\n---\n")
}

#[test]
fn a_profile_brings_all_that_it_bundles_and_the_session_keeps_it() {
    let world =
        with_profile(texts(&["a", "b", "c", "d"]).into_iter().map(|reply| reply.usage(50, 0)));
    let run = |arguments: &[&str]| world.ctl_with(&[], &[&["run", "go"], arguments].concat());
    run(&[]);
    run(&["-c", "--profile", "tutor"]);
    run(&["-c"]);
    assert_has(&system(&world, 1), &["You are a tutor.", "Week 3: traits.", "Sets a quiz"]);
    assert!(!system(&world, 1).contains("Ships it") && system(&world, 2) == system(&world, 1));
    assert_eq!(world.model.body(2)["tools"].as_array().unwrap().len(), 1);
    assert_eq!(run(&["-c"]).code, Some(3));
    run(&["-c", "--profile", "none"]);
    assert!(
        !system(&world, 3).contains("tutor")
            && world.model.body(3)["tools"].as_array().unwrap().len() == 5
    );
    assert_eq!(models(&world)[..3], ["small", "other", "other"]);

    assert_has(&run(&["--profile", "tutr"]).stderr, &["no profile \"tutr\"", "use: tutor"]);
    fs::remove_file(world.home.join("notes/course.md")).unwrap();
    assert_has(&run(&["--profile", "tutor"]).stderr, &["the profile tutor needs", "course.md"]);
}

#[test]
fn a_stored_session_with_a_profile_and_a_command_opens_whole() {
    let world = with_profile(texts(&["a"]));
    let path = adopt(&world, "profile-v1.jsonl");
    world.ctl_with(&[], &["run", "--session", path.to_str().unwrap(), "go"]);
    assert_has(&system(&world, 0), &["You are a tutor."]);
    assert_eq!(world.model.transcript(0)[0], "user: Hello, Ann.");
}

#[test]
fn an_untouched_pi_folder_is_a_whole_configuration() {
    let world = World::new(texts(&["a"])).file(".pi/APPEND_SYSTEM.md", "From the project.");
    let pi = world.root.join(".pi/agent");
    let settings = json!({ "lastChangelogVersion": "1.10.0", "theme": "dark", "defaultProvider": "deepseek", "defaultModel": "deepseek-v4-pro",
        "modelThinkingLevels": { "deepseek/deepseek-v4-pro": "high" }, "packages": ["npm:pi-extras"], "skills": { "customDirectories": ["~/more"] } });
    for (name, content) in [
        ("settings.json", settings.to_string()),
        ("models.json", json!({ "providers": { "deepseek": { "baseUrl": world.model.url } } }).to_string()),
        ("auth.json", json!({ "deepseek": { "type": "api_key", "key": "!echo pis-key" }, "github-copilot": { "type": "oauth", "expires": 1 } }).to_string()),
        ("trust.json", json!({ world.root.to_str().unwrap(): true }).to_string()),
        ("AGENTS.md", "From the home.".into()),
        ("prompts/fix.md", "Fix $@".into()),
        ("../../more/lint/SKILL.md", "---\nname: lint\ndescription: Lints\n---\n".into()),
    ] {
        write(pi.join(name), content);
    }
    let listing = || world.command("ls", &["-lR", "--full-time"]).arg(&pi).output().unwrap().stdout;
    let before = listing();
    let ctl = |arguments: &[&str]| {
        Process::spawn(world.agentctl(arguments).arg("--standalone").env_remove("AGENTD_HOME"))
            .finish()
    };
    let finished = ctl(&["run", "/fix it"]);
    assert_eq!((&*finished.stdout, finished.stderr.lines().count()), ("a\n", 4), "{finished:?}");
    assert_has(&system(&world, 0), &["From the project.", "From the home.", "Lints"]);
    assert_eq!(
        (world.model.transcript(0).split_off(1), &world.model.body(0)["reasoning_effort"]),
        (vec!["user: Fix it".into()], &json!("high"))
    );
    assert_eq!(world.model.request(0).headers["authorization"], "Bearer pis-key");
    assert_has(&ctl(&["doctor"]).stdout, &["npm:pi-extras is not installed", "`theme` is Pi's"]);
    assert_eq!(listing(), before);
}

#[test]
fn a_profiles_tools_hold_after_a_restart_and_a_profile_without_tools_widens_nothing() {
    let profiles = json!({ "reader": { "tools": ["read"] }, "polite": { "persona": "Be kind." } });
    let world = World::new(texts(&["a", "b", "c"])).settings(json!({ "profiles": profiles }));
    for arguments in [
        &["--tools", "read,bash", "go"][..],
        &["-c", "--profile", "polite", "go"],
        &["-c", "/profile reader"],
        &["-c", "go"],
    ] {
        world.ctl_with(&[], &[&["run"], arguments].concat());
    }
    assert_eq!(
        [1, 2].map(|request| world.model.body(request)["tools"].as_array().unwrap().len()),
        [2, 1]
    );
}

#[test]
fn an_open_question_of_trust_ends_when_it_is_decided_elsewhere_and_a_refusal_revokes() {
    for decide in [&["trust"][..], &["run", "-c", "--trust", "two"]] {
        let world = configured(texts(&["a", "b", "c"]));
        let _daemon = world.serve();
        let mut frontend = world.session();
        frontend.prompt("one");
        frontend.asked();
        frontend.prompt("/typo");
        assert_eq!(world.ctl(decide).code, Some(0));
        assert_has(&notices(&frontend.until("run_end")).concat(), &["cannot use /typo"]);
        world.ctl(&["trust", "--deny"]);
        assert_has(&frontend.refused("session/prompt", json!({ "text": "/hi" })).1, &["untrusted"]);
        assert_eq!(models(&world)[0], "other");
    }
}

#[test]
fn a_misspelt_profile_is_not_kept_even_while_trust_is_undecided() {
    let world = configured(texts(&["a", "b"]));
    world.ctl(&["run", "go"]);
    assert_has(
        &world.ctl(&["run", "-c", "--profile", "typo", "go"]).stderr,
        &["no profile", "untrusted"],
    );
    assert_eq!(world.ctl(&["run", "-c", "go"]).stdout, "b\n");
}

#[test]
fn links_out_of_an_untrusted_project_are_neither_sent_nor_written() {
    let world = World::new(texts(&["a", "b"]))
        .home_file("skills/s/SKILL.md", "---\ndescription: d\n---")
        .file(".agentd/x", "");
    write(world.root.join("private"), "{ /* my diary */ }");
    for link in ["AGENTS.md", ".agentd/settings.json"] {
        std::os::unix::fs::symlink(world.root.join("private"), world.project.join(link)).unwrap();
    }
    assert_has(&world.ctl(&["run", "go"]).stderr, &["AGENTS.md: left out, as it links out"]);
    world.ctl(&["run", "--trust", "go"]);
    assert_eq!([0, 1].map(|request| system(&world, request).contains("my diary")), [false, true]);
    assert_has(&world.ctl(&["skills", "remove", "s"]).stderr, &["links out of the project"]);
}
