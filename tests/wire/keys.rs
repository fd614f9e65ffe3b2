//! `auth.json`, and keys that come from variables and commands.

use std::{fs, io::Write, os::unix::fs::PermissionsExt, process::Stdio};

use crate::support::*;

const KEY: &str = "sk-test-0123456789abcdef";

fn bearer(world: &World, request: usize) -> String {
    world.model.request(request).headers["authorization"].replace("Bearer ", "")
}

#[test]
fn a_stored_key_is_private_wins_over_the_others_and_can_be_removed() {
    let world = World::new(texts(&["a", "b"])).provider(json!({ "apiKey": "from-models" }));
    let world = world.home_file(
        "auth.json",
        "\u{feff}// mine\r\n{\r\n  \"xai\": { \"type\": \"oauth\", \"access\": \"t\" }\r\n}\r\n",
    );
    let mut set = Process::spawn(world.agentctl(&["auth", "set", "mock"]).stdin(Stdio::piped()));
    set.feed("pa$$word-0123456789\r\n");
    assert_eq!(set.finish().code, Some(0));
    let path = world.home.join("auth.json");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(&fs::read_to_string(path).unwrap(), &["// mine\r\n", "oauth"]);

    let listed = world.ctl(&["auth", "list"]).stdout;
    assert_has(&listed, &["mock      auth.json", "only API keys are supported"]);
    assert!(!listed.contains("word-0"));
    world.ctl(&["run", "go"]);
    assert_eq!([0, 1].map(|_| world.ctl(&["auth", "remove", "mock"]).code), [Some(0), Some(1)]);
    world.ctl(&["run", "go"]);
    assert_eq!([bearer(&world, 0), bearer(&world, 1)], ["pa$$word-0123456789", "from-models"]);
}

#[test]
fn a_key_is_typed_unseen_and_is_refused_as_an_argument() {
    let world = World::new([]);
    let (set, mut keyboard) = on_terminal(world.agentctl(&["auth", "set", "groq", "--standalone"]));
    set.wait_for("not shown");
    writeln!(keyboard, "{KEY}").unwrap();
    set.wait_for("stored the key");
    assert!(!set.finish().stdout.contains(KEY));
    assert_has(&fs::read_to_string(world.home.join("auth.json")).unwrap(), &[KEY]);

    assert_eq!(world.ctl_with(&[], &["auth", "set", "groq", KEY]).code, Some(2));
    assert_has(
        &world.ctl_with(&[], &["auth", "set", "antropic", "$K"]).stderr,
        &["use: anthropic"],
    );
}

#[test]
fn a_command_in_auth_json_runs_once_and_again_when_its_key_is_refused() {
    let script = [
        Reply::bash("cat ../count | wc -l | sed 's/^/sk-from-a-command-/'"),
        Reply::status(401, "expired", &[]),
        Reply::text("ok"),
    ];
    let login = json!({ "mock": { "key": "!echo >> $HOME/count; echo $STEM$(wc -l < $HOME/count)", "env": { "STEM": "sk-from-a-command-" } } });
    let world = World::new(script).home_file("auth.json", login.to_string());
    world.ctl_with(&[], &["models"]);
    assert!(!world.root.join("count").exists());
    let ran = world.run();
    assert_eq!(
        [0, 1, 2].map(|request| bearer(&ran.world, request)),
        ["sk-from-a-command-1", "sk-from-a-command-1", "sk-from-a-command-2"]
    );
    assert_has(&ran.results()[0].0, &["[redacted]"]);
}

#[test]
fn a_command_in_models_json_runs_for_each_request_and_its_failure_sends_nothing() {
    let counting =
        json!({ "apiKey": "!echo >> $HOME/count; wc -l < $HOME/count", "contextWindow": 128_000 });
    let ran = World::new([Reply::bash("true"), Reply::text("ok")]).provider(counting).run();
    assert_eq!([bearer(&ran.world, 0), bearer(&ran.world, 1)], ["1", "2"]);

    for (command, problem) in [
        ("!echo secret; exit 3", "exit status: 3"),
        ("!true", "printed nothing"),
        ("!yes", "over 16 KiB"),
    ] {
        let ran = World::new([]).provider(json!({ "apiKey": command })).run();
        assert_has(&ran.end()["error"], &[problem]);
        assert!(ran.world.model.count() == 0 && !text(&ran.end()["error"]).contains("secret"));
    }
}

#[test]
fn no_report_and_no_error_quotes_a_key() {
    let provider = json!({ "apiKey": KEY, "headers": { "x-team": KEY }, "baseUrl": format!("http://u:{KEY}@127.0.0.1:1/v1?key={KEY}") });
    let world =
        World::new([]).provider(provider).settings(json!({ "httpProxy": "me:short@proxy" }));
    let everything = |world: &World| {
        ["config", "doctor", "models", "context"]
            .map(|command| format!("{:?}", world.ctl_with(&[], &[command, "--json"])))
            .concat()
    };
    let said = everything(&world);
    assert!(
        said.contains("127.0.0.1:1") && !said.contains(KEY) && !said.contains("me:short"),
        "{said}"
    );
    let said = everything(&world.home_file("auth.json", json!({ "openai": KEY }).to_string()));
    assert!(said.contains("auth.json:1") && !said.contains(KEY), "{said}");
}
