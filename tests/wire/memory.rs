//! What a project's sessions remember.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn calling(world: &World, calls: &[(&str, Value)]) -> Vec<String> {
    world.model.push(
        calls
            .iter()
            .map(|call| Reply::calls(std::slice::from_ref(call)))
            .chain([Reply::text("done")]),
    );
    world.ctl_with(
        &[("GROQ_API_KEY", "an-odd-looking-key")],
        &["run", "--model", "mock/small", "--tools", "memory", "go"],
    );
    let sent = world.model.transcript(world.model.count() - 1);
    sent.iter().filter_map(|line| line.strip_prefix("tool: ")).map(Into::into).collect()
}

fn export(world: &World) -> Value {
    serde_json::from_str(&world.ctl_with(&[], &["memory", "export"]).stdout).unwrap()
}

#[test]
fn a_later_session_finds_a_fact_and_not_the_one_that_it_superseded() {
    let mut world = World::new([]).file(".git/HEAD", "").file("sub/a", "").file("../other/a", "");
    let first = json!({ "fact": "Prices are stored as floats" });
    let second = json!({ "fact": "Prices are whole cents", "why": "rounding", "where": "src/money.rs", "open": "migrate old rows", "supersedes": 1 });
    let kept = calling(
        &world,
        &[
            ("remember", first.clone()),
            ("remember", first),
            ("remember", second.clone()),
            ("remember", second),
        ],
    );
    assert_eq!(kept[..3], ["Kept as fact 1.", "Kept as fact 1.", "Kept as fact 2."]);
    assert_has(&kept[3], &["already superseded by 2"]);
    let facts = export(&world);
    assert_eq!(
        (&facts[1]["supersededBy"], &facts[0]["sessionId"]),
        (&json!(2), &world.report(&["session", "list"])[0]["sessionId"])
    );

    world.project.push("sub");
    let queries = ["priced", "ounding", "\"money.rs\" AND (NEAR*", "floats", "?"]
        .map(|query| ("search_memory", json!({ "query": query })));
    let found = calling(&world, &queries);
    found[..3].iter().for_each(|found| assert_has(found, &["Prices are whole cents\n  why: rounding\n  where: src/money.rs\n  open: migrate old rows"]));
    assert!(found[3..] == ["Nothing was found."; 2] && !found.concat().contains("floats"));
    world.project = world.root.join("other");
    assert_eq!(export(&world), json!([]));
    assert_has(&world.ctl_with(&[], &["memory", "forget", "2"]).stderr, &["no fact 2"]);
}

#[test]
fn a_fact_that_holds_a_secret_is_refused() {
    let world = World::new([]);
    let secrets = [
        json!({ "fact": "use an-odd-looking-key" }),
        json!({ "fact": "The staging password is Tr0ub4dor3" }),
        json!({ "fact": "db", "where": "postgres://app:hunter22@db/app" }),
        json!({ "fact": format!("it is ghp_{}", "a1".repeat(18)) }),
    ];
    calling(&world, &secrets.map(|fact| ("remember", fact)))
        .iter()
        .for_each(|result| assert_has(result, &["seems to hold a secret"]));
    calling(
        &world,
        &[("remember", json!({ "fact": "The token is in $GITHUB_TOKEN, see /home/ann/.profile" }))],
    );
    assert_eq!(export(&world).as_array().unwrap().len(), 1);
}

#[test]
fn several_daemons_write_at_once_and_lose_nothing() {
    let remember = |request: &Value| match request["messages"].as_array().unwrap().len() {
        2 => Reply::calls(&Vec::from_iter((0..10).map(|n| {
            ("remember", json!({ "fact": format!("{} {n}", request["messages"][1]["content"]) }))
        }))),
        _ => Reply::text("done"),
    };
    let world = World::new((0..8).map(|_| Reply::depending(remember)));
    let runs = ["a", "b", "c", "d"].map(|name| {
        Process::spawn(&mut world.agentctl(&["run", "--standalone", "--tools", "memory", name]))
    });
    assert_eq!(runs.map(|run| run.finish().code), [Some(0); 4]);
    assert_eq!(export(&world).as_array().unwrap().len(), 40);
    assert_eq!(
        world.home.join("memory.db").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn a_stored_memory_opens_whole_and_what_is_forgotten_leaves_the_file() {
    // Its facts are those of a project at the root.
    let mut world =
        World::new([]).home_file("memory.db", std::fs::read(fixture("memory-v1.db")).unwrap());
    world.project = "/".into();
    let facts = export(&world);
    assert_eq!(
        (&facts[0]["where"], &facts[1]["supersededBy"]),
        (&json!("src/money.rs"), &json!(2))
    );
    assert_has(
        &world.ctl_with(&[], &["memory", "search", "cents"]).stdout,
        &["2 (2026-12-25): Prices are whole cents", "session: "],
    );
    assert_has(&world.ctl_with(&[], &["memory", "forget", "2"]).stdout, &["forgot 2"]);
    assert_eq!(world.report(&["memory", "list"]), json!([]));
    assert!(
        !String::from_utf8_lossy(&std::fs::read(world.home.join("memory.db")).unwrap())
            .contains("cents")
    );

    write(world.home.join("memory.db"), "not a database, but long enough to be looked at as one");
    assert_has(&world.ctl_with(&[], &["memory", "list"]).stderr, &["memory.db", "not a database"]);
}
