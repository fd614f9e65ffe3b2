//! The launchd file, as far as it can be tried without launchd.

use crate::support::*;

#[test]
fn its_command_starts_the_daemon_from_the_home_with_the_keys_for_jobs() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/release/agentd.plist");
    let to_json =
        "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))";
    let parsed =
        std::process::Command::new("python3").args(["-c", to_json, file]).output().unwrap();
    let service: Value = serde_json::from_slice(&parsed.stdout).unwrap();
    assert_eq!(service["Label"], "agentd");
    let words: Vec<_> = service["ProgramArguments"]
        .as_array()
        .unwrap()
        .iter()
        .map(|word| word.as_str().unwrap())
        .collect();

    let world = World::new([]).program("agentd", r#"echo "$* with [$KEY]""#);
    files::sh(&world, "mkdir ~/.cargo; mv ~/bin ~/.cargo");
    let start = || {
        let mut command = world.command(words[0], &words[1..]);
        let finished = Process::spawn(command.env("PATH", "/usr/bin:/bin")).finish();
        assert_eq!(finished.code, Some(0), "{finished:?}");
    };
    start();
    write(world.root.join(".agentd/env"), "KEY='a b'\n");
    start();
    assert_eq!(world.read("../Library/Logs/agentd.log"), "serve with []\nserve with [a b]\n");
}
