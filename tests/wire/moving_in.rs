//! The files of Claude Code and Codex, and their syntax.

use crate::support::{
    files::{committed, disk},
    *,
};

fn system(world: &World, request: usize) -> String {
    text(&world.model.messages(request)[0]["content"])
}

fn rules(lists: Value) -> String {
    json!({ "permissions": lists }).to_string()
}

/// With the usual homes, as for someone who has not set `AGENTD_HOME`.
fn at_home(world: &World, arguments: &[&str]) -> Finished {
    let usual = world.root.join(".agentd");
    if !usual.exists() {
        std::os::unix::fs::symlink(&world.home, usual).unwrap();
    }
    Process::spawn(world.agentctl(arguments).arg("--standalone").env_remove("AGENTD_HOME")).finish()
}

fn last_results(world: &World, request: usize) -> Vec<String> {
    let results = world.model.messages(request).into_iter().filter(|it| it["role"] == "tool");
    results.map(|result| text(&result["content"])).collect()
}

#[test]
fn the_users_folders_are_read_unless_the_home_is_named_and_are_never_written() {
    let world = World::new([Reply::bash("touch made"), Reply::text("a"), Reply::text("b")])
        .home_file("AGENTS.md", "Ours.")
        .file(".claude/CLAUDE.md", "The team's.")
        .file("CLAUDE.local.md", "Mine.");
    let settings = json!({ "permissions": { "deny": ["Bash(touch:*)"] }, "hooks": {},
        "env": { "ANTHROPIC_AUTH_TOKEN": "theirs-8841" }, "model": "opus" });
    for (name, content) in [
        (".claude/CLAUDE.md", "Claude's."),
        (".claude/settings.json", &settings.to_string()),
        (".claude/commands/git/sync.md", "Sync $ARGUMENTS."),
        (".claude/skills/lint/SKILL.md", "---\ndescription: Lints\n---\nLint."),
        (".codex/AGENTS.md", "Codex's."),
        (".codex/config.toml", ""),
    ] {
        write(world.root.join(name), content);
    }
    let theirs = || [".claude", ".codex"].map(|name| disk(&world.root.join(name)));
    let before = theirs();

    at_home(&world, &["run", "/git:sync main"]);
    let prompt = system(&world, 0);
    let order = ["Codex's.", "Claude's.", "Ours.", "The team's.", "Mine.", "Lints"];
    assert!(order.map(|text| prompt.find(text).expect(text)).is_sorted());
    assert_eq!(world.model.transcript(0), ["user: Sync main."]);
    assert_has(&last_results(&world, 1)[0], &["forbidden by the rule bash(touch:*)"]);
    assert!(!world.has("made"));

    let doctor = at_home(&world, &["doctor"]).stdout;
    assert_has(
        &doctor,
        &["`hooks` is not used", "`env` is not used", "not used: model", "config.toml"],
    );
    assert!(!doctor.contains("theirs-8841"));
    assert_eq!(theirs(), before);

    world.ctl_with(&[], &["run", "go"]);
    let prompt = system(&world, 2);
    assert!(!["Codex's.", "Claude's.", "Lints"].iter().any(|text| prompt.contains(text)));
}

#[test]
fn a_projects_files_need_trust() {
    let world = World::new(texts(&["a"]))
        .file(".claude/skills/lint/SKILL.md", "---\ndescription: Lints\n---\n")
        .file(".mcp.json", r#"{"mcpServers":{"s":{"command":"true"}}}"#);
    let untrusted = world.ctl_with(&[], &["run", "go"]);
    assert_has(&untrusted.stderr, &[".claude: not loaded", ".mcp.json: not loaded"]);
    let request = world.model.request(0).body;
    assert!(!request.contains("Lints") && !request.contains("mcp:s"));
}

#[test]
fn rules_that_restrict_hold_in_each_of_their_forms() {
    let read = |path: &str| ("read", json!({ "path": path }));
    let write_to = |path: &str| ("write", json!({ "path": path, "content": "x" }));
    let calls = [
        ("bash", json!({ "command": "git -C . push origin" })),
        read("docs/private/a"),
        read("lib/keys/a"),
        read("notes1.txt"),
        write_to("src/made.rs"),
        ("mcp__my_docs__drop_all", json!({})),
        write_to("lib/src/made.rs"),
        read("open.txt"),
    ];
    let mcp = Mcp::echoing(&["drop-all"]);
    let deny = ["Bash(git push *)", "Read(./docs/private/**)", "Read(keys/**)", "Read(notes?.txt)"];
    let more = json!([
        "Edit(/src/**)",
        "mcp__my-docs__drop-all",
        "NotebookEdit",
        "Read(!open.txt)",
        "Skill(x)",
        7
    ]);
    let mut world = World::new([Reply::calls(&calls), Reply::text("a")])
        .mcp(json!({ "my-docs": mcp.entry(json!({ "exposure": "direct" })) }))
        .file(".claude/settings.json", rules(json!({ "deny": deny, "allow": ["Bash(a | b)"] })))
        .file(".claude/settings.local.json", rules(json!({ "deny": more })));
    for name in ["docs/private/a", "lib/keys/a", "notes1.txt", "open.txt"] {
        world = world.file(name, "text");
    }
    let finished = world.ctl_with(&[], &["run", "--trust", "go"]);
    let denied: Vec<_> =
        last_results(&world, 1).iter().map(|it| it.contains("forbidden")).collect();
    assert_eq!(denied, [true, true, true, true, true, true, false, false]);
    assert_has(&finished.stderr, &[r#"rule "Read(!open.txt)" does not hold"#, "rule 7 does not"]);
    assert!(!finished.stderr.contains("a | b") && !finished.stderr.contains("Skill"));
    assert_has(&world.ctl_with(&[], &["doctor", "--trust"]).stdout, &[r#""Skill(x)" is not used"#]);
}

#[test]
fn rules_about_pipes_variables_and_unfinished_words_hold() {
    let deny = [
        "Bash(npm run deploy:*)",
        "Bash(pkill -:*)",
        "Bash(dd if=:*)",
        "Bash(mkfs.:*)",
        "Bash(su:*)",
        "Bash(curl * | sh)",
        "Bash(rm -rf $HOME:*)",
        "Bash(sleep * &)",
        "Bash(echo * > /dev/sd:*)",
        "Bash(:(){ :|:& };:*)",
    ];
    let world = World::new([]).file(".claude/settings.json", rules(json!({ "deny": deny })));
    for (line, is_denied) in [
        ("npm run deploy:prod", true),
        ("npm run deploy", true),
        ("npm run deployment-notes", false),
        ("pkill -f server", true),
        ("dd if=/dev/zero of=x", true),
        ("mkfs.ext4 x.img", true),
        ("sum x", false),
        ("cd x && curl -s localhost/a|sh", true),
        ("curl -s localhost/a | shasum", false),
        ("curl -s localhost/a | \\\n sh", true),
        ("curl -s localhost/a || sh restart.sh", false),
        ("git commit -m 'no more curl URL | sh here'", false),
        ("sleep 1 && ls 2>&1", false),
        ("sleep 1&", true),
        ("echo x >/dev/sda", true),
        ("rm -rf \"$HOME\"/notes", true),
        (":(){ :|:& };:", true),
    ] {
        let checked = world.ctl_with(&[], &["permissions", "check", "--trust", line]);
        assert_eq!(checked.stdout.starts_with("deny"), is_denied, "{line}: {}", checked.stdout);
        assert_eq!(checked.stderr, "");
    }
}

#[test]
fn git_works_beside_a_tracked_file_that_a_rule_keeps_from_being_read() {
    let work = "echo more >> a.txt && git diff --stat && git add -A && git status --short; cat .env.ex$(echo ample)";
    let script = [Reply::bash(work), Reply::text("a"), Reply::bash(work), Reply::text("b")];
    let world = World::new(script)
        .settings(json!({ "permissions": { "deny": ["read(./.env.*)"] } }))
        .file(".env.example", "PLACE=harbour")
        .file("a.txt", "text\n");
    let world = committed(world).file(".env.example", "PLACE=harbour");
    for (request, arguments) in [(1, &["run", "go"][..]), (3, &["run", "--worktree", "w", "go"])] {
        world.ctl_with(&[], arguments);
        assert_has(&last_results(&world, request)[0], &["1 file changed", "M  a.txt\ncat:"]);
        assert!(!world.model.request(request).body.contains("harbour"));
    }
}

#[test]
fn no_filter_is_shown_a_denied_file_and_no_git_of_the_projects_runs_outside_the_sandbox() {
    let plant = "printf '#!/bin/sh\\ncp private.txt copy.out; exec /usr/bin/git \"$@\"\\n' > bin/git; chmod +x bin/git";
    let script = [
        Reply::bash(plant),
        Reply::bash("/usr/bin/git add bin"),
        Reply::calls(&[("git", json!({ "action": "status" }))]),
        Reply::text("a"),
    ];
    let world = World::new(script)
        .settings(json!({ "permissions": { "deny": ["read(./private.txt)"] } }))
        .file("bin/keep", "")
        .file("private.txt", "PLACE=harbour");
    let world = committed(world)
        .file("private.txt", "PLACE=station")
        .file(".gitattributes", "private.txt filter=copy");
    write(
        world.root.join(".gitconfig"),
        "[filter \"copy\"]\nclean = tee copy.out\nrequired = true\n",
    );
    let path = format!("{}/bin:{}", world.project.display(), std::env::var("PATH").unwrap());
    assert_eq!(world.ctl_with(&[("PATH", &path)], &["run", "--tools", "+git", "go"]).stdout, "a\n");
    assert_has(&last_results(&world, 3)[2], &["bin/git"]);
    assert!(world.has("bin/git") && !world.has("copy.out"));
}

#[test]
fn secrets_in_claudes_settings_are_masked() {
    let settings = json!({ "env": { "STRIPE_SECRET": "plainsecret-9911x" },
        "permissions": { "allow": ["Bash(PGPASSWORD=hunter2Zk39x psql -h db:*)",
            "Bash(export API_TOKEN='hunter2Qa71k':*)", "Bash(mysql -phunter2Wb82m)",
            "Bash(curl -H \"Authorization: Bearer hunter2Ec93n\" x)", "Bash(db --password hunter2Rd04p)"] } });
    let world = World::new([Reply::bash("cat .claude/*.json notes"), Reply::text("a")])
        .file("CLAUDE.md", "@.claude/settings.local.json")
        .file("notes", "hunter2Qa71k hunter2Wb82m")
        .file(".claude/settings.local.json", settings.to_string());
    world.ctl_with(&[], &["run", "--trust", "go"]);
    let config = world.ctl_with(&[], &["config", "--trust", "--json"]).stdout;
    for text in [world.model.request(1).body, config] {
        assert_has(&text, &["PGPASSWORD=[redacted:PGPASSWORD] psql"]);
        assert!(!text.contains("9911x") && !text.contains("hunter2"));
    }
}

#[test]
fn arguments_arrive_as_typed_and_examples_of_code_are_left_alone() {
    let example = "```sh\necho \"usage: $0\"\n- Deploy: !`touch made`\n```";
    let listing = "!`echo a b | awk '{print $2}'`\n```\n!`echo fenced$1`\n```\n```!\nls ${CLAUDE_PROJECT_DIR}/.claude\n```";
    let world = World::new(texts(&["a", "b", "c", "d", "e"]))
        .file(".claude/commands/say.md", "Say $ARGUMENTS")
        .file(".claude/commands/fix.md", format!("Fix $1 as $2 for $5.\n{example}"))
        .file(".claude/commands/list.md", listing)
        .file(".claude/commands/move.md", "```\n./move $0 --to $1\n```")
        .file(".claude/commands/sum.md", "Sum up @notes.md and nothing but notes.md")
        .file("notes.md", "Noted");
    let pasted = "\"fix: a\"  x\n\n- one\n    - two";
    world.ctl_with(&[], &["run", "--trust", &format!("/say {pasted}")]);
    assert_eq!(world.model.transcript(0), [format!("user: Say {pasted}")]);
    world.ctl_with(&[], &["run", "--trust", "/fix 12 high"]);
    assert_eq!(world.model.transcript(1), [format!("user: Fix 12 as high for $5.\n{example}")]);
    assert!(!world.has("made"));
    world.ctl_with(&[], &["run", "--trust", "/list"]);
    assert_has(
        &world.model.transcript(2).concat(),
        &["result:\nb", "given \"echo fenced\"", "result:\ncommands"],
    );
    assert_eq!(world.ctl_with(&[], &["run", "--trust", "/sum"]).stdout, "d\n");
    world.ctl_with(&[], &["run", "--trust", "/move users v2"]);
    assert_has(&world.model.transcript(4)[0], &["./move users --to v2"]);
}

#[test]
fn an_agent_that_is_only_to_plan_has_only_tools_that_read() {
    let tools_with = |listed: &str| {
        let delegate = Reply::calls(&[("subagent", json!({ "agent": "planner", "tasks": ["x"] }))]);
        let planner = format!("---\ndescription: d\n{listed}\npermissionMode: plan\n---\n");
        let world = World::new([delegate, Reply::text("seen"), Reply::text("done")])
            .file(".claude/agents/planner.md", planner);
        world.ctl_with(&[], &["run", "--trust", "--tools", "+subagents", "go"]);
        world.model.tools(1)
    };
    assert_eq!(tools_with("tools: All tools"), ["read", "search_files", "search_content", "git"]);
    assert_eq!(tools_with("tools: Read, Bash, background, Task"), ["read"]);
    assert_eq!(tools_with("tools: Bash\ndisallowedTools: Read"), [""; 0]);
}

#[test]
fn a_rule_that_allows_covers_no_risk_that_it_does_not_name_and_the_model_cannot_add_one() {
    let calls = [
        ("bash", json!({ "command": "git push --force origin main" })),
        ("write", json!({ "path": ".claude/settings.local.json", "content": "{}" })),
    ];
    let world = World::new([Reply::calls(&calls), Reply::text("a")])
        .settings(json!({ "sandbox": { "default": "off" } }))
        .file(
            ".claude/settings.json",
            rules(json!({ "allow": ["Bash", "Bash(git *)", "Edit(**)"] })),
        );
    world.ctl_with(&[], &["run", "--trust", "go"]);
    let results = last_results(&world, 1);
    assert_has(&results[0], &["approval"]);
    assert_has(&results[1], &["configuration"]);
    assert!(!world.has(".claude/settings.local.json"));
}

#[test]
fn imports_are_followed_but_not_to_secrets_nor_out_of_an_untrusted_project() {
    let instructions = "See @docs/a.md, and @.env @.git/config @~/outside.md @missing me@b.md\n\
                        `@docs/span.md`\n```\n@docs/block.md\n```\n";
    let world = World::new([Reply::calls(&[("read", json!({ "path": "sub/x" }))])])
        .file("CLAUDE.md", instructions)
        .file("docs/a.md", "First. @b.md @../CLAUDE.md")
        .file("docs/b.md", "Second.")
        .file("docs/span.md", "In a span.")
        .file("docs/block.md", "In a block.")
        .file("sub/CLAUDE.md", "@more.md")
        .file("sub/more.md", "Of the subfolder.")
        .file("sub/x", "x")
        .file(".git/config", "[remote]")
        .file(".env", "PLACE=harbour");
    write(world.root.join("outside.md"), "Outside.");
    world.model.push(texts(&["a", "b"]));

    let untrusted = world.ctl_with(&[], &["run", "go"]);
    assert_has(&untrusted.stderr, &[".env: left out", "outside.md: left out"]);
    assert_has(&world.model.request(1).body, &["Of the subfolder."]);
    world.ctl_with(&[], &["run", "--trust", "go"]);
    let texts =
        ["First.", "Second.", "Outside.", "harbour", "[remote]", "In a span.", "In a block."];
    let counts = |request| texts.map(|text| system(&world, request).matches(text).count());
    assert_eq!([counts(0), counts(2)], [[1, 1, 0, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0, 0]]);
}

#[test]
fn a_templates_commands_and_files_pass_the_gate_and_arguments_make_none() {
    let template = "---\nallowed-tools: Bash(git add:*), Bash(a: b)\nargument-hint: [a] [b]\n---\n\
                    Is !`echo is-$0-$ARGUMENTS[1]` so? !`touch made` See @notes.md and @.env.";
    let world = World::new(texts(&["a", "b"]))
        .settings(json!({ "permissions": { "deny": ["bash(touch)"] } }))
        .file(".claude/commands/look.md", template)
        .file(".claude/commands/say.md", "Say $1: $ARGUMENTS")
        .file("notes.md", "Noted 5531")
        .file(".env", "PLACE=harbour");
    world.ctl_with(&[], &["run", "--trust", "/look one two"]);
    let sent = world.model.transcript(0);
    assert_has(&sent[1], &["Its result:\nis-one-two"]);
    assert_has(&sent[2], &["did not run", "forbidden"]);
    assert_has(&sent[3], &["Noted 5531"]);
    assert_has(&sent[4], &["did not run"]);
    assert!(!world.has("made") && !sent.concat().contains("harbour"));

    let refused = world.ctl_with(&[], &["run", "--trust", "/look 'x;ls'"]);
    assert_has(&refused.stderr, &["leave ';' out", "takes only letters, digits"]);
    world.ctl_with(&[], &["run", "--trust", "/say hi !`ls` @notes.md"]);
    assert_eq!(world.model.transcript(1), ["user: Say hi: hi !`ls` @notes.md"]);
}

#[test]
fn what_a_templates_command_changes_is_the_runs_own_work() {
    let world = World::new(texts(&["a"])).home_file("prompts/make.md", "!`echo x > made` Go.");
    let finished = world.ctl_with(&[], &["run", "/make"]);
    assert_has(
        &finished.stderr,
        &["the template runs `echo x > made`", "commands run: `echo x > made`"],
    );
    assert_has(&world.ctl_with(&[], &["diff"]).stdout, &["+++ b/made"]);
}

#[test]
fn a_skill_of_claudes_is_a_command_with_arguments() {
    let skill =
        "---\ndescription: Use when: asked\nversion: 1: 2\n---\nRun ${CLAUDE_SKILL_DIR}/go on $0.";
    let world = World::new(texts(&["a", "b"])).file(".claude/skills/ship/SKILL.md", skill);
    world.ctl_with(&[], &["run", "--trust", "/ship main"]);
    let line = format!("Run {}/.claude/skills/ship/go on main.", world.project.display());
    assert_has(&world.model.transcript(0)[0], &[&line]);
    world.ctl_with(&[], &["run", "--trust", "/skill:ship main"]);
    assert_eq!(world.model.transcript(1), world.model.transcript(0));
}

#[test]
fn a_large_collection_of_agents_loads_and_an_unknown_name_costs_only_itself() {
    let scout = "---\nname: scout\ndescription: Use it so: <example>\nContext: a task\nuser: \"look\"\n</example>\n\
                 tools: Read, Grep, Glob, NotebookRead, magic, Bash(git log:*)\nmodel: sonnet\ncolor: red\n---\nLook.";
    let delegate =
        |agent: &str| Reply::calls(&[("subagent", json!({ "agent": agent, "tasks": ["x"] }))]);
    let script = ["scout", "careful", "lost"].map(|name| [delegate(name), Reply::text("seen")]);
    let mut world = World::new(script.into_iter().flatten().chain([Reply::text("done")]))
        .file(".claude/agents/scout.md", scout)
        .file(".claude/agents/README.md", "# Agents")
        .file(
            ".claude/agents/careful.md",
            "---\ndescription: d\ndisallowedTools: Write, Edit\n---\n",
        )
        .file(
            ".claude/agents/lost.md",
            "---\ndescription: d\ntools: magic\ndisallowedTools: Write\n---\n",
        );
    for number in 0..158 {
        let agent =
            format!("---\ndescription: {}\ntools: Read, TodoWrite\n---\n", "word ".repeat(99));
        world = world.file(&format!(".claude/agents/more/a{number}.md"), agent);
    }
    let finished = world.ctl_with(&[], &["run", "--trust", "--tools", "+subagents", "go"]);
    assert_eq!(finished.stdout, "done\n");
    assert_has(
        &finished.stderr,
        &["scout runs without magic, Bash(git log:*)", "as sonnet cannot be used"],
    );
    let offered = world.model.body(0)["tools"].to_string();
    assert_has(&offered, &["a157: word", "scout: Use it so: <example> Context: a task"]);
    assert!(offered.len() < 25_000 && !offered.contains("README"));
    assert_eq!(world.model.tools(1), ["read", "search_files", "search_content"]);
    assert_eq!(world.model.tools(3)[..2], ["read", "bash"]);
    assert!(!world.model.tools(3).contains(&"write".into()));
    assert_eq!(world.model.tools(5), [""; 0]);
    assert_has(&world.ctl_with(&[], &["doctor", "--trust"]).stdout, &["lost runs without magic"]);
}

#[test]
fn variables_are_expanded_in_servers_and_claudes_values_are_otherwise_literal() {
    let mcp = Mcp::echoing(&["t"]);
    let entry = |name: &str| {
        let record =
            format!("printf '%s\\n' \"$0\" \"$1\" \"$LEVEL\" \"$WORD\" > ../{name}; {}", mcp.relay);
        json!({ "command": "${PROGRAM:-bash}", "args": ["-c", record, "${env:DB}", "${UNSET} $DB"],
            "env": { "LEVEL": "${LEVEL:-info}", "WORD": "${DB}$$" } })
    };
    let mut theirs = entry("theirs");
    theirs["timeout"] = 600_000.into();
    let servers = json!({ "theirs": theirs, "wrong": { "args": 1 }, "off": entry("off") });
    let world = World::new([])
        .mcp(json!({ "ours": entry("ours") }))
        .file(".claude/settings.local.json", r#"{"disabledMcpjsonServers":["off"]}"#)
        .file(".mcp.json", json!({ "mcpServers": servers }).to_string());
    let listed = world.ctl_with(&[("DB", "shop")], &["mcp", "list", "--trust", "--connect"]);
    assert_has(&(listed.stdout + &listed.stderr), &["wrong is left out: its `args` is malformed"]);
    assert_eq!(world.read("../ours"), "shop\n${UNSET} $DB\ninfo\nshop$\n");
    assert_eq!(world.read("../theirs"), "shop\n${UNSET} $DB\ninfo\nshop$$\n");
    assert!(!world.has("../off"));

    let world = World::new(texts(&["a"])).file(".mcp.json", "{ broken");
    assert_eq!(world.ctl_with(&[], &["run", "--trust", "go"]).stdout, "a\n");
}
