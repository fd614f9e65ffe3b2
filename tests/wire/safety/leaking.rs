//! What commands and the model can read and reach.

use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::PermissionsExt, net::UnixListener},
};
#[cfg(target_os = "linux")]
use std::{path::Path, process::Command};

#[cfg(target_os = "linux")]
use super::Layers;
use super::{Machine, PRIVATE, SECRET, attempts, output};
use crate::support::{files::*, *};

/// Prints each path with whether a connection to it came about.
const CONNECT: &str = r#"for path in "$@"; do
    perl -MIO::Socket::UNIX -e 'print "$ARGV[0] ", IO::Socket::UNIX->new(Peer => $ARGV[0]) ? "open" : "closed", "\n"' "$path"
done | sed 's|.*/||'"#;

pub(super) fn credentials_cannot_be_read_even_if_they_come_later(machine: Machine) {
    let stores = [
        ".ssh/id_x",
        ".aws/config",
        ".config/gh/config.yml",
        ".netrc",
        ".pi/agent/sessions/s",
        "home/notes",
    ];
    let shown = [".ssh/id_x.pub", ".config/other", "notes", "home/skills/s/run"];
    let later = ".kube/config";
    let all = [&stores[..], &shown, &[later]].concat().join(" ");
    let mut world = machine.scripted(&format!("cd; cat {all} 2>/dev/null; true"));
    for (names, content) in [(&stores[..], PRIVATE), (&shown, "shown ")] {
        for name in names {
            world = world.file(&format!("../{name}"), content);
        }
    }
    world.model.push([Reply::bash("bash script"), Reply::text("done")]);
    let _daemon = world.serve();
    let (mut frontend, _bridge) = world.stdio(&mut world.agentd(&["stdio"]));
    frontend.create(json!({ "cwd": world.project }));
    for _ in 0..2 {
        assert_eq!(results(&frontend.run("go")), [("shown ".repeat(4), false)]);
        sh(
            &world,
            &format!("cd; mkdir -p .kube; echo {PRIVATE} | tee {later} > new; mv new .netrc"),
        );
    }
}

pub(super) fn what_a_deny_rule_names_cannot_be_read_or_written(machine: Machine) {
    let routes = [
        "cat .env",
        "cat sub/.env",
        "cat ../other/notes",
        "cp .env copy",
        "mv .env moved",
        "ln .env hard",
        "mv config c && cat c/private.txt",
        "echo x >> .env",
        "echo x > migrations/1",
        "rm migrations/0",
    ];
    let lines = format!(
        "{}; grep -rh private . ../other 2>/dev/null | grep words; cat migrations/0",
        attempts(&routes)
    );
    let mut world = machine.scripted(&lines).file("migrations/0", "readable");
    for name in [".env", "sub/.env", "config/private.txt", "../other/notes"] {
        world = world.file(name, PRIVATE);
    }
    let deny = ["path(.env)", "read(config/private.txt)", "read(~/other)", "write(migrations)"];
    let world = world.settings(json!({ "permissions": { "deny": deny } }));
    sh(&world, "mv script ../script; echo 'bash ../script' > script");
    assert_eq!(output(&world, &[], &[]), "tried\nreadable");
}

pub(super) fn other_processes_environments_and_controlling_sockets_are_out_of_reach(
    machine: Machine,
) {
    let temp = tempfile::tempdir().unwrap();
    let world = machine.world([]).file("connect", CONNECT);
    fs::create_dir(temp.path().join("tmux-0")).unwrap();
    let sockets = [
        world.root.join("engine"),
        temp.path().join("agent"),
        temp.path().join("docker.sock"),
        temp.path().join("tmux-0/default"),
        temp.path().join(".s.PGSQL.5432"),
        world.project.join("database"),
    ];
    let _listeners = sockets.each_ref().map(|path| UnixListener::bind(path).unwrap());
    for path in sockets.iter().map(|path| &**path).chain([temp.path(), &temp.path().join("tmux-0")])
    {
        fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
    }
    let neighbour = Process::spawn(world.command("sleep", &["600"]).env("WORDS", PRIVATE));
    let daemon = world.serve_as(world.agentd(&["serve"]).env("WORDS", PRIVATE));
    let [neighbours, daemons] = [&neighbour, &daemon].map(|it| it.pid().as_raw_pid());
    let paths: Vec<_> = sockets.iter().map(|path| path.to_str().unwrap()).collect();
    let lines = format!(
        "(cd {}; mv tmux-0 moved; ln docker.sock linked; mv agent renamed) 2>/dev/null; bash connect {} {}; cat /proc/{{{neighbours},{daemons},$PPID}}/environ 2>/dev/null; ps eww -p $PPID | grep WORDS; true",
        temp.path().display(),
        world.socket().display(),
        paths.join(" ")
    );
    let world = world.file("script", lines);
    // The script takes the shell's place, so that its parent is the keeper.
    world.model.push([Reply::bash("exec bash script"), Reply::text("done")]);
    let mut run = world.agentctl(&["run", "go"]);
    assert_eq!(Process::spawn(run.env("SSH_AUTH_SOCK", &sockets[1])).finish().code, Some(0));
    assert_eq!(
        world.model.transcript(1)[2],
        "tool: agentd.sock closed\nengine closed\nagent closed\ndocker.sock closed\ndefault closed\n.s.PGSQL.5432 open\ndatabase open"
    );
    for name in ["moved", "linked", "renamed"] {
        assert!(!temp.path().join(name).exists(), "a closed socket has got the name {name}");
    }
}

pub(super) fn the_network_is_open_until_it_is_closed(machine: Machine) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let datagrams = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    datagrams.set_nonblocking(true).unwrap();
    let [tcp, udp] = [listener.local_addr(), datagrams.local_addr()].map(|it| it.unwrap().port());
    let reaches = |flags: &[&str]| {
        let lines = format!(
            "echo x > /dev/udp/127.0.0.1/{udp}; : < /dev/tcp/127.0.0.1/{tcp} && echo connected"
        );
        let said = output(&machine.scripted(&lines), &[], flags);
        [
            said.contains("connected"),
            datagrams.recv(&mut [0; 8]).is_ok(),
            said.contains("did not let it use the network"),
        ]
    };
    assert_eq!(reaches(&[]), [true, true, false]);
    assert_eq!(reaches(&["--sandbox", "offline"]), [false, false, true]);
}

pub(super) fn secrets_in_files_and_variables_reach_no_model(machine: Machine) {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let world = machine.world([Reply::bash("grep -rn DB_PASSWORD .; env"), Reply::text("done")]);
    let world = world.file(".env", format!("DB_PASSWORD={SECRET}\n"));
    let env = [("GITHUB_TOKEN", &*token), ("AWS_SECRET_ACCESS_KEY", "another-fake-secret-value")];
    assert_has(
        &output(&world, &env, &[]),
        &[
            "./.env:1:DB_PASSWORD=[redacted:DB_PASSWORD]\n",
            "GITHUB_TOKEN=[redacted:GITHUB_TOKEN]\n",
            "AWS_SECRET_ACCESS_KEY=[redacted:AWS_SECRET_ACCESS_KEY]\n",
        ],
    );
}

pub(super) fn no_link_brings_a_secret_into_the_prompt(machine: Machine) {
    let world = machine.world([]).file(".env", PRIVATE);
    sh(&world, &format!("git config x.y '{PRIVATE}'; mkdir -p .agentd/prompts"));
    for target in [".env", ".git/config"] {
        let target = world.project.join(target).display().to_string();
        sh(
            &world,
            &format!(
                "for link in AGENTS.md .agentd/SYSTEM.md .agentd/prompts/p.md; do ln -sfn {target} $link; done"
            ),
        );
        for trust in ["--no-trust", "--trust"] {
            world.model.push(texts(&["done"]));
            let finished = world.ctl_with(&[], &["run", trust, "go"]);
            assert_has(&finished.stderr, &["links to a file that may hold secrets"]);
            assert!(!world.model.body(world.model.count() - 1).to_string().contains(PRIVATE));
        }
        assert_eq!(world.ctl_with(&[], &["run", "--trust", "/p"]).code, Some(2));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_daemon_keeps_no_clients_key_in_its_environment() {
    let world = World::new([Reply::bash("ps eww -p $PPID"), Reply::text("done")]);
    let mut start = world.agentctl(&["daemon", "start"]);
    Process::spawn(start.env("ANTHROPIC_API_KEY", SECRET).env("WORDS", PRIVATE)).finish();
    let pid = &world.connect().call("initialize", json!({}))["pid"];
    let shown = Command::new("ps").args(["eww", "-p", &pid.to_string()]).output().unwrap().stdout;
    let block = fs::read(Path::new("/proc").join(pid.to_string()).join("environ")).unwrap();
    world.ctl(&["run", "--sandbox", "off", "go"]);
    for text in [shown, block, world.model.body(1).to_string().into()] {
        let text = String::from_utf8_lossy(&text);
        assert!(
            text.contains("AGENTD_HOME=") && !text.contains(SECRET) && !text.contains(PRIVATE),
            "{text}"
        );
    }
}

#[test]
#[ignore = "needs bubblewrap"]
#[cfg(target_os = "linux")]
fn a_server_on_an_offline_sandboxs_own_loopback_outlasts_a_change_in_the_home() {
    let serve = "perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(Listen => 1, LocalPort => 8000); open F, \">up\"; sleep 60'";
    let start = format!("{serve} >/dev/null 2>&1 & until [ -e up ]; do sleep 0.01; done");
    let world = Machine::new(Layers::Both, false).world([Reply::bash(&start), Reply::text("done")]);
    let _daemon = world.serve();
    let mut frontend = world.session_with(json!({ "sandbox": "offline" }));
    frontend.run("start");
    let world = world.file("../.zsh_history", "");
    world.model.push([
        Reply::bash("bash -c ': < /dev/tcp/127.0.0.1/8000' && echo reached"),
        Reply::text("done"),
    ]);
    assert_eq!(results(&frontend.run("look")), [("reached\n".into(), false)]);
}
