//! `--remote`: two worlds, and a stand-in for `ssh` that leads from one to the other.

mod commands;
mod drops;
mod sshd;

use std::{fs, os::unix::fs::symlink};

use crate::support::*;

/// It runs the far command in the home that `machines/DEST` links to. Files in that home make it
/// refuse, record what it is sent, or drop the link in place of one line from the far side.
const SSH: &str = r#"
echo "$*" >> ~/ssh.log
while [ "$1" != -- ]; do shift; done
cd -P ~/machines/"$2" 2>/dev/null || { echo "ssh: Could not resolve hostname $2" >&2; exit 255; }
if [ -e refusal ]; then cat refusal >&2; exit 255; fi
if [ -e banner ]; then cat banner; fi
echo $$ > link
set -- env -i HOME="$PWD" AGENTD_HOME="$PWD/home" PATH=/usr/bin:/bin WHERE=far sh -c "$3"
if [ -e sent ]; then tee -a sent | "$@"; exit; fi
if [ ! -e drop-at ]; then exec "$@"; fi
mark=$(cat drop-at)
rm drop-at
"$@" | while IFS= read -r line; do
  case $line in *"$mark"*) kill -9 $$; exit;; esac
  printf '%s\n' "$line"
done"#;

/// This machine, with a model that must never be asked.
fn near() -> World {
    let near = World::new([]).program("ssh", SSH);
    fs::create_dir(near.root.join("machines")).unwrap();
    near
}

/// Has `ssh NAME` lead to that world, where agentd is not on the `PATH` but in `~/.local/bin`.
fn machine(near: &World, name: &str, far: World) -> World {
    symlink(&far.root, near.root.join("machines").join(name)).unwrap();
    install(&far);
    far
}

fn install(far: &World) {
    fs::create_dir_all(far.root.join(".local/bin")).unwrap();
    symlink(env!("CARGO_BIN_EXE_agentd"), far.root.join(".local/bin/agentd")).unwrap();
}

/// This machine and `box`.
fn pair(script: impl IntoIterator<Item = Reply>) -> (World, World) {
    let near = near();
    let far = machine(&near, "box", World::new(script));
    (near, far)
}

fn on_box<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    [&["--remote", "box:project"], arguments].concat()
}

fn cut(far: &World) {
    let pid = fs::read_to_string(far.root.join("link")).unwrap().trim().parse().unwrap();
    rustix::process::kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
}

/// Cuts the link, and lets none be made until [`mend`].
fn unplug(far: &World) {
    write(far.root.join("refusal"), "ssh: connect to host box port 22: Network is unreachable");
    cut(far);
}

fn mend(far: &World) {
    fs::remove_file(far.root.join("refusal")).unwrap();
}

fn assert_no_daemon_was_started(world: &World) {
    assert!(!world.home.join("daemon.log").exists());
}
