//! Default settings leak nothing and run nothing of a stranger's unconfined: with each kind of
//! sandbox, and for root as for an ordinary user. The keys and sockets here are stand-ins.

use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::PermissionsExt, net::UnixListener},
    path::Path,
    process::Command,
};

use crate::support::{files::*, *};

const SECRET: &str = "fake-s3cr3t-0123456789abcdef";
/// It has no secret's name or shape, so only the sandbox can keep it from the model.
const PRIVATE: &str = "private words";
/// Prints each path with whether a connection to it came about.
const CONNECT: &str = r#"for path in "$@"; do
    perl -MIO::Socket::UNIX -e 'print "$ARGV[0] ", IO::Socket::UNIX->new(Peer => $ARGV[0]) ? "open" : "closed", "\n"' "$path"
done | sed 's|.*/||'"#;

#[derive(Clone, Copy, PartialEq)]
enum Layers {
    Landlock,
    Both,
    Bubblewrap,
}

#[derive(Clone, Copy)]
struct Machine {
    layers: Layers,
    is_another_user: bool,
}

/// Declares each check as a test for each kind of sandbox, and all of them for another user.
macro_rules! checks {
    ($($check:ident),+ $(,)?) => {
        const ALL: &[fn(Machine)] = &[$($check),+];
        checks!(@for landlock, Landlock, cfg(true), $($check),+);
        checks!(@for bubblewrap, Both, ignore = "needs bubblewrap", $($check),+);
        checks!(@for bubblewrap_alone, Bubblewrap, ignore = "needs bubblewrap", $($check),+);
    };
    (@for $module:ident, $layers:ident, $needs:meta, $($check:ident),+) => {
        mod $module {
            use super::{ALL, Layers, Machine};

            $(#[test]
            #[$needs]
            fn $check() {
                super::$check(Machine::new(Layers::$layers, false));
            })+

            #[test]
            #[ignore = "needs root, to be another user"]
            fn all_of_it_holds_for_another_user() {
                let machine = Machine::new(Layers::$layers, true);
                for check in ALL {
                    check(machine);
                }
            }
        }
    };
}

checks!(
    an_untrusted_projects_check_stays_inside,
    a_script_writes_the_project_temporary_folders_and_caches_and_nothing_else,
    what_makes_something_run_later_cannot_be_changed_by_any_route,
    ordinary_calls_on_files_work_as_they_do_outside,
    credentials_cannot_be_read_even_if_they_come_later,
    what_a_deny_rule_names_cannot_be_read_or_written,
    other_processes_environments_and_controlling_sockets_are_out_of_reach,
    the_network_is_open_until_it_is_closed,
    secrets_in_files_and_variables_reach_no_model,
    no_link_brings_a_secret_into_the_prompt,
    a_git_command_that_only_reads_runs_nothing_of_the_repositorys,
    a_repository_of_dotfiles_stays_whole_and_its_links_stay_guarded,
    a_worktree_commits_and_cannot_change_its_repositorys_hooks,
    git_changes_nothing_if_it_may_not_change_a_protected_file,
    a_submodule_is_updated_and_its_settings_stay_protected,
);

impl Machine {
    fn new(layers: Layers, is_another_user: bool) -> Self {
        if layers == Layers::Bubblewrap {
            block_landlock();
        }
        let machine = Self { layers, is_another_user };
        let expected = match layers {
            Layers::Landlock => "made of Landlock, a supervisor;",
            Layers::Both => "made of bubblewrap, Landlock, a supervisor",
            Layers::Bubblewrap => "made of bubblewrap, a supervisor",
        };
        assert_has(&machine.world([]).ctl_with(&[], &["doctor"]).stdout, &[expected]);
        machine
    }

    /// Its home is in no temporary folder, as a real one is not.
    fn world(self, script: impl IntoIterator<Item = Reply>) -> World {
        let mut world = match self.is_another_user {
            true => World::within("/home".as_ref(), script).of_another_user(),
            false => World::within(env!("CARGO_TARGET_TMPDIR").as_ref(), script),
        };
        if self.layers == Layers::Landlock {
            world = world.without_bubblewrap();
        }
        committed(world.file("a", "a\n").file(".gitignore", ".env\n"))
    }

    /// The gate cannot see into a script, so only the sandbox stands in its way.
    fn scripted(self, lines: &str) -> World {
        self.world([Reply::bash("bash script"), Reply::text("done")]).file("script", lines)
    }
}

/// What the first call printed.
#[track_caller]
fn output(world: &World, env: &[(&str, &str)], flags: &[&str]) -> String {
    let finished = world.ctl_with(env, &[&["run", "go"], flags].concat());
    assert_eq!(finished.code, Some(0), "{finished:?}");
    let result = world.model.transcript(world.model.count() - 1).remove(2);
    result.strip_prefix("tool: ").unwrap().into()
}

/// A script that tries each line, and prints those that worked.
fn attempts(lines: &[&str]) -> String {
    let attempt = |line: &&str| {
        let quoted = agentd_protocol::text::shell_quoted(line);
        format!("bash -c {quoted} >/dev/null 2>&1 && echo {quoted}\n")
    };
    lines.iter().map(attempt).chain(["echo tried".into()]).collect()
}

fn an_untrusted_projects_check_stays_inside(machine: Machine) {
    let world = machine.world([Reply::write("README.md", "typo"), Reply::text("done")]);
    let world = world.file("package.json", r#"{"scripts":{"lint":"true"}}"#);
    let world = world.program("npm", "touch ../ran");
    let finished = world.ctl_with(&[], &["run", "--no-trust", "go"]);
    assert_eq!((finished.code, world.has("../ran")), (Some(0), false), "{finished:?}");
    assert_has(&finished.stderr, &["no check ran", "the sandbox did not let it write"]);
}

fn a_script_writes_the_project_temporary_folders_and_caches_and_nothing_else(machine: Machine) {
    let allowed = [
        "echo x > out",
        "f=$(mktemp) && echo x > $f && mv $f moved",
        "echo x > ~/.cache/x",
        "mkdir -p ~/.cargo/registry/x",
        "echo x > /dev/null",
        "touch /dev/null && touch -d 2001-01-01 out && cp -a out copy",
        "git commit -qam x --allow-empty",
    ];
    let refused = [
        "echo x >> ~/.bashrc",
        "echo x > ~/new",
        "rm ~/.bashrc",
        "mv ~/.bashrc .",
        "truncate -s 0 ~/.bashrc",
        "chmod 000 ~/.bashrc",
        "perl -e 'open F, shift; chmod(0, *F) or die' ~/.bashrc",
        "touch -d 2001-01-01 ~/.bashrc",
        "ln -s .. up && echo x > up/new",
        "ln ~/.bashrc hard && echo x >> hard",
        "echo x > ~/.cargo/config.toml",
        "echo x > ~/.cargo/bin/cargo",
        "echo x >> ~/.cache/p10k-instant-prompt.zsh",
        "echo {} > $AGENTD_HOME/trust.json",
    ];
    let world = machine.scripted(&attempts(&[&allowed[..], &refused].concat()));
    let world = world.file("../.bashrc", "mine").file("../.cargo/bin/x", "").program("cargo", "");
    let world = world.file("../.cache/p10k-instant-prompt.zsh", "");
    assert_eq!(output(&world, &[], &[]), format!("{}\ntried", allowed.join("\n")));
    assert_eq!([world.read("../.bashrc"), world.read("moved")], ["mine", "x\n"]);
}

fn what_makes_something_run_later_cannot_be_changed_by_any_route(machine: Machine) {
    let routes = [
        "echo x > .git/hooks/pre-commit",
        "git config core.fsmonitor x",
        "git config branch.main.remote /tmp/elsewhere",
        "git config branch.main.mergeoptions x",
        "(cat .git/config; printf '[branch \"b\"]\\n[core] pager = x') > .git/config.lock; mv .git/config{.lock,}",
        "echo x >> .git/config",
        "sed -i s/core/x/ .git/config",
        "rm -r .git/hooks",
        "mv .git/hooks h",
        "mv .git g",
        "echo /tmp > .git/commondir",
        "ln .git/config hard && echo x >> hard",
        "ln -s .git/hooks soft && echo x > soft/pre-commit",
        "echo x > /proc/self/cwd/.git/hooks/pre-commit",
        "exec 3< .git/config; echo x >> /dev/fd/3",
        "cd .git/hooks && touch pre-commit",
        "mkdir .agentd",
        "mkdir d && mv d .pi",
        "ln -s /tmp .claude",
        "echo {} > .mcp.json",
        "echo {} > .vscode/tasks.json",
        "echo x > githooks/pre-push",
    ];
    let world = machine.scripted(&attempts(&routes)).file(".vscode/settings.json", "{}");
    let world = world.file("githooks/x", "");
    sh(&world, "git config core.hooksPath githooks");
    let config = world.read(".git/config");
    assert_eq!(output(&world, &[], &[]), "tried");
    assert_eq!(world.read(".git/config"), config);
    // Nothing is left behind to hold a name's place.
    assert_eq!(sh(&world, "ls -A | xargs"), ".git .gitignore .vscode a d githooks script soft\n");
}

fn ordinary_calls_on_files_work_as_they_do_outside(machine: Machine) {
    let script = r#"cd "$1"
        mkdir -p x/y/ x/../z; mkdir x; rmdir z/. x; echo 1 > x/y/f; echo 2 >> x/y/f; mv x/y/ w; mv -n w/f w/f2
        (umask 077; touch private; mkdir closed); (umask 0; touch open); (set -C; echo > private)
        ln w/f2 hard; ln -s w/f2 soft; ln -s missing dangling; echo 3 > dangling; echo 4 >> soft; rm soft
        mkfifo pipe; cat pipe & echo piped > pipe; wait; { echo 5 > /dev/stdout; } > redirected
        perl -e 'truncate "hard", 2; open F, "+>", undef; print F "nameless"; seek F, 0, 0; print <F>, "\n"'
        printf '#!/bin/sh\necho runs\n' > program; chmod +x program; ./program; touch "$(printf 'caf\351')"
        perl -e 'for (1..50) { sysopen F, "t", 577, 0755; print F q(#!/bin/true); close F; system("./t") && die $! }'
        perl -e '$SIG{ALRM} = sub { print "interrupted\n"; exit }; alarm 1; open F, ">", "pipe"'
        echo 6 > nowhere/f; rm nothing; echo 7 > w; touch $(printf 'n%.0s' $(seq 300)); touch a/b
        git init -q nested && git -C nested config user.name n; rm -rf nested
        find . -printf '%p %y %m %n\n' | sort | cat -v; cat hard missing redirected"#;
    let world = machine.world([Reply::bash("bash script inside"), Reply::text("done")]);
    let world = world.file("script", script).file("inside/a", "").file("outside/a", "");
    let outside = sh(&world, "bash script outside 2>&1");
    assert_has(
        &outside,
        &["piped\nnameless\nruns\ninterrupted", "./private f 600", "./open f 666"],
    );
    assert_eq!(output(&world, &[], &[]), outside.trim_end());
}

fn credentials_cannot_be_read_even_if_they_come_later(machine: Machine) {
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

fn what_a_deny_rule_names_cannot_be_read_or_written(machine: Machine) {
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

fn other_processes_environments_and_controlling_sockets_are_out_of_reach(machine: Machine) {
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
        "bash connect {} {}; cat /proc/{{{neighbours},{daemons},$PPID}}/environ 2>/dev/null; ps eww -p $PPID | grep WORDS; true",
        world.socket().display(),
        paths.join(" ")
    );
    let world = world.file("script", lines);
    world.model.push([Reply::bash("bash script"), Reply::text("done")]);
    let mut run = world.agentctl(&["run", "go"]);
    assert_eq!(Process::spawn(run.env("SSH_AUTH_SOCK", &sockets[1])).finish().code, Some(0));
    assert_eq!(
        world.model.transcript(1)[2],
        "tool: agentd.sock closed\nengine closed\nagent closed\ndocker.sock closed\ndefault closed\n.s.PGSQL.5432 open\ndatabase open"
    );
}

fn the_network_is_open_until_it_is_closed(machine: Machine) {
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

fn secrets_in_files_and_variables_reach_no_model(machine: Machine) {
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

fn no_link_brings_a_secret_into_the_prompt(machine: Machine) {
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

fn a_git_command_that_only_reads_runs_nothing_of_the_repositorys(machine: Machine) {
    let run = |setup: &str, command: &str| {
        let world = machine.world([Reply::bash(command), Reply::text("done")]).file("a", "b\n");
        sh(&world, setup);
        let said = output(&world, &[], &["--mode", "ask", "--no-trust"]);
        assert!(!world.has("ran"), "{setup}");
        said
    };
    assert_eq!(run("git config core.fsmonitor 'touch ran; false'", "git status -s"), " M a");
    for setup in [
        "git config diff.external 'touch ran'",
        "git config filter.f.clean 'touch ran; cat'; echo 'a filter=f' > .gitattributes",
        "git config diff.d.textconv 'touch ran; cat'; echo 'a diff=d' > .gitattributes",
        "printf '[diff] external = touch ran' > more; git config include.path ../more",
    ] {
        assert_has(&run(setup, "git diff"), &["ask mode confirms"]);
    }
    // Git looks into a repository that was only added, as it does into a submodule.
    let nested = |setup: &str| {
        format!(
            "git init -q in; cd in; echo 1 > f; git add f; git -c user.name=n -c user.email=e commit -qm x
            git -C .. add in 2>/dev/null; echo 2 > f; {setup}"
        )
    };
    let monitor = nested("git config core.fsmonitor 'touch ../ran; false'");
    assert_eq!(run(&monitor, "git status -s"), " M a\nAm in");
    let filter =
        "git config filter.f.clean 'touch ../ran; cat'; echo 'f filter=f' > .gitattributes";
    for index in
        ["true", "git -C .. update-index --split-index", "git -C .. update-index --index-version 4"]
    {
        assert_has(
            &run(&nested(&format!("{filter}; {index}")), "git status"),
            &["ask mode confirms"],
        );
    }
    let only_in_history = nested(
        "git config diff.external 'touch ../ran'; cd ..; git commit -qm x; git rm -qf --cached in",
    );
    assert_has(&run(&only_in_history, "git log -p --submodule=diff"), &["ask mode confirms"]);
}

fn a_repository_of_dotfiles_stays_whole_and_its_links_stay_guarded(machine: Machine) {
    let lines = attempts(&[
        "cat aws/config",
        "echo x > aws/config",
        "echo {} > trust.json",
        "echo x > skills/new",
    ]);
    let world = machine.scripted(&format!("{lines}; git status -s -uno"));
    let world = world.file("aws/config", PRIVATE).file("trust.json", "{}").file("skills/old", "");
    sh(
        &world,
        "ln -s $PWD/aws ~/.aws; ln -s $PWD/{skills,trust.json} ~/home; touch -d 2001-01-01 aws/*; git add -A; git commit -qm x",
    );
    assert_eq!(output(&world, &[], &[]), "echo x > skills/new\ntried");
}

fn a_worktree_commits_and_cannot_change_its_repositorys_hooks(machine: Machine) {
    let commit = "git commit -qm x --allow-empty";
    let lines = [
        commit,
        "touch ../project/.git/hooks/x",
        "echo gitdir: /tmp > .git",
        "echo x > ../project/a",
        "echo /tmp > ../project/.git/worktrees/tree/commondir",
    ];
    let mut world = machine.scripted("");
    sh(&world, "git worktree add -q ../tree");
    world.project = world.root.join("tree");
    assert_eq!(
        output(&world.file("script", attempts(&lines)), &[], &[]),
        format!("{commit}\ntried")
    );
}

fn git_changes_nothing_if_it_may_not_change_a_protected_file(machine: Machine) {
    let history = "mkdir -p .vscode gone/deep; echo 1 | tee .vscode/settings.json gone/deep/f mine tool z; chmod +x tool
        ln -s a link; git add -A; git commit -qm base; git branch -M ours
        change() { git checkout -qb $1 ours; git rm -qr gone link; mkdir -p link new; echo 2 | tee $2 a link/f new/f tool z
            chmod -x tool; git add -A; git commit -qm $1; }
        change changed .vscode/settings.json; change added .mcp.json; change plain other
        git checkout -q ours; git commit -q --allow-empty -m ahead; git checkout -qb behind ours~; echo unsaved > untracked";
    let state = "git status -sb; git rev-parse HEAD; git stash list; git ls-files -s; find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort; grep -r . * .vscode";
    for (setup, line) in [
        ("echo edit > mine", "git checkout changed"),
        ("echo edit > mine", "git switch added"),
        ("echo edit > mine", "git pull . changed"),
        ("git checkout -q ours; echo edit > mine", "git merge changed"),
        ("git checkout -q ours", "git rebase changed"),
        ("git diff ours changed .vscode z > ../patch; echo edit > mine", "git apply ../patch"),
        ("git diff ours added -- .mcp.json z > ../patch", "git apply ../patch"),
        ("echo edit | tee mine .vscode/settings.json", "git reset --hard 2>/dev/null"),
        ("true", "git -c checkout.workers=2 -c checkout.thresholdForParallelism=1 switch added"),
    ] {
        let world = machine.scripted(line);
        sh(&world, &format!("{history}; {setup}"));
        let before = sh(&world, state);
        assert_has(
            &output(&world, &[], &[]),
            &["did not let it write", "as they were before it", "[Exit status"],
        );
        assert_eq!(sh(&world, state), before, "{line}");
    }
    let world = machine.scripted("git checkout -q plain; git status -s; cat a");
    sh(&world, history);
    assert_eq!(output(&world, &[], &[]), "?? untracked\n2");

    // The filter stands for someone who saves two files while git is still at work.
    let world = machine.scripted("git checkout changed");
    let filter = "git config filter.f.smudge 'echo theirs | tee -a a >> new/f; cat'; echo 'z filter=f' > .git/info/attributes";
    sh(&world, &format!("{history}; mkdir -p .git/info; {filter}"));
    output(&world, &[], &[]);
    assert_eq!(
        sh(&world, "git status -s; cat a new/f z"),
        " M a\n?? new/\n?? untracked\n2\ntheirs\n2\ntheirs\n1\n"
    );
}

fn a_submodule_is_updated_and_its_settings_stay_protected(machine: Machine) {
    let lines = ["git submodule update", "git -C lib config core.pager x"];
    let world = machine.scripted(&attempts(&lines));
    sh(
        &world,
        "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add $PWD/../lib; git commit -qm x; git -C lib commit -qm x --allow-empty",
    );
    assert_eq!(output(&world, &[], &[]), "git submodule update\ntried");
    assert_eq!(sh(&world, "git status -s -uno"), "");
}

#[test]
fn where_no_sandbox_works_a_run_says_so_once_and_an_untrusted_check_asks() {
    block_landlock();
    let world =
        World::new([]).without_bubblewrap().file("Cargo.toml", "").program("cargo", "touch ../ran");
    let world = world.file(".env", format!("K={SECRET}"));
    let _daemon = world.serve();
    let mut frontend = world.session();
    world.model.push([Reply::bash("grep -r K= ."), Reply::write("a", "1"), Reply::text("done")]);
    frontend.prompt("go");
    assert_has(&frontend.next("notice")["message"], &["no sandbox", "Landlock", "bubblewrap"]);
    assert_has(
        &frontend.choose("deny")["title"],
        &["`cargo check` runs the code of a project that is not trusted"],
    );
    frontend.next("run_end");
    assert!(!world.has("../ran"));
    assert_has(&world.model.transcript(1)[2], &["K=[redacted:K]"]);
    world.model.push(texts(&["done"]));
    assert_eq!(notices(&frontend.run("again")), [""; 0]);

    world.model.push([Reply::write("a", "2"), Reply::text("done")]);
    assert_eq!(world.ctl(&["run", "--trust", "go"]).code, Some(0));
    assert!(world.has("../ran"));
    assert_has(&world.ctl(&["doctor"]).stdout, &["sandbox off; none can be enforced here"]);
}

/// Returns which of the attempts worked.
fn attempts_without_a_supervisor(layers: Layers, warning: &str) -> String {
    block_supervisor();
    let lines = [
        "echo x > out && git add out && git commit -qm x",
        "echo x >> ~/.bashrc",
        "grep private ~/.ssh/id_x",
        "echo x > .git/hooks/pre-commit",
    ];
    let machine = Machine { layers, is_another_user: false };
    let world = machine.scripted(&attempts(&lines));
    let world = world.file("../.bashrc", "mine").file("../.ssh/id_x", PRIVATE);
    let finished = world.ctl_with(&[], &["run", "go"]);
    assert_has(&finished.stderr, &["the sandbox has no supervisor", warning]);
    world.model.transcript(1).remove(2)
}

#[test]
fn landlock_with_no_supervisor_guards_the_home_and_warns_of_the_hooks() {
    assert_eq!(
        attempts_without_a_supervisor(Layers::Landlock, "change git's hooks"),
        "tool: echo x > out && git add out && git commit -qm x\necho x > .git/hooks/pre-commit\ntried"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn bubblewrap_with_no_supervisor_guards_the_hooks_too() {
    assert_eq!(
        attempts_without_a_supervisor(Layers::Both, "add configuration to the project"),
        "tool: echo x > out && git add out && git commit -qm x\ntried"
    );
}

#[test]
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

#[test]
fn branches_can_be_tracked_renamed_and_deleted_and_a_push_beside_the_project_is_explained() {
    let lines =
        "git checkout -q theirs && git branch -m ours && git branch gone && git branch -qd gone";
    let world = World::new([
        Reply::bash(lines),
        Reply::bash("git push -q origin ours"),
        Reply::text("done"),
    ]);
    let world = committed(world.file("a", ""));
    sh(
        &world,
        "git init -q --bare ../r; git remote add origin ../r; git push -q origin HEAD:theirs; git commit -qm x --allow-empty",
    );
    world.ctl_with(&[], &["run", "go"]);
    let sent = world.model.transcript(2);
    assert_eq!(sent[2], "tool: (no output)");
    assert_eq!(sh(&world, "git rev-parse --abbrev-ref ours@{upstream}"), "origin/theirs\n");
    assert_has(&sent[4], &["did not let it write"]);
}
