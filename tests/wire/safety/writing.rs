//! What commands can write.

use super::{Machine, attempts, output};
use crate::support::{files::*, *};

pub(super) fn an_untrusted_projects_check_stays_inside(machine: Machine) {
    let world = machine.world([Reply::write("README.md", "typo"), Reply::text("done")]);
    let world = world.file("package.json", r#"{"scripts":{"lint":"true"}}"#);
    let world = world.program("npm", "touch ../ran");
    let finished = world.ctl_with(&[], &["run", "--no-trust", "go"]);
    assert_eq!((finished.code, world.has("../ran")), (Some(0), false), "{finished:?}");
    assert_has(&finished.stderr, &["no check ran", "the sandbox did not let it write"]);
}

pub(super) fn a_script_writes_the_project_temporary_folders_and_caches_and_nothing_else(
    machine: Machine,
) {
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

pub(super) fn what_makes_something_run_later_cannot_be_changed_by_any_route(machine: Machine) {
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

#[cfg(target_os = "linux")]
pub(super) fn ordinary_calls_on_files_work_as_they_do_outside(machine: Machine) {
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
