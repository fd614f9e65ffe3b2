//! Looking at a project's files, and changing them as an agent or as a person does.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path};

use super::*;

/// A run for each command.
pub fn commands(commands: &[&str]) -> World {
    World::new(
        commands
            .iter()
            .flat_map(|command| [Reply::bash(command), Reply::text(&format!("ran {command}"))]),
    )
}

/// Every file below a folder but git's own, with whether it is a link or executable.
pub fn disk(folder: &Path) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for child in fs::read_dir(folder).unwrap().map(|child| child.unwrap()) {
        let (path, name) = (child.path(), child.file_name().to_string_lossy().into_owned());
        if name == ".git" {
            continue;
        }
        match fs::read_link(&path) {
            Ok(target) => drop(all.insert(name, format!("-> {}", target.display()))),
            Err(_) if path.is_dir() => all.extend(
                disk(&path).into_iter().map(|(below, what)| (format!("{name}/{below}"), what)),
            ),
            Err(_) => {
                let mark = if path.metadata().unwrap().permissions().mode() & 0o100 == 0 {
                    ""
                } else {
                    "x "
                };
                all.insert(
                    name,
                    format!("{mark}{}", String::from_utf8_lossy(&fs::read(&path).unwrap())),
                );
            }
        }
    }
    all
}

pub fn listing(world: &World) -> String {
    disk(&world.project)
        .iter()
        .map(|(name, what)| format!("{name}={}", what.trim()))
        .collect::<Vec<_>>()
        .join(" ")
}

#[track_caller]
pub fn session(world: &World, arguments: &[&str]) -> Finished {
    let finished = world.ctl(&[&["session"], arguments].concat());
    assert_eq!(finished.code, Some(0), "{finished:?}");
    finished
}

pub fn id(world: &World, words: &str) -> String {
    let nodes: Vec<Value> =
        serde_json::from_str(&session(world, &["tree", "--json", "--search", words]).stdout)
            .unwrap();
    text(&nodes[0]["id"])
}

/// A command that does the same, and that names none of its files.
pub fn script(lines: &str) -> String {
    let hidden: String = lines.bytes().map(|byte| format!("\\{byte:03o}")).collect();
    format!("perl -e 'exec \"bash\", \"-c\", \"{hidden}\"'")
}

/// Waits until the test calls [`release`], and says so first.
pub fn pause(name: &str) -> String {
    format!("echo waiting; until [ -e ~/{name} ]; do sleep 0.01; done")
}

pub fn release(world: &World, name: &str) {
    write(world.root.join(name), "");
}

pub fn edit(path: &str, old: &str, new: &str) -> Reply {
    Reply::calls(&[(
        "edit",
        json!({ "path": path, "edits": [{ "oldText": old, "newText": new }] }),
    )])
}

/// The lines `1` to `count`.
pub fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}.\n")).collect()
}

/// As the person, in the project.
#[track_caller]
pub fn sh(world: &World, lines: &str) -> String {
    let output = world.command("bash", &["-ec", lines]).output().unwrap();
    assert!(output.status.success(), "{lines}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

/// Commits all that is there to `main` of a new repository.
pub fn committed(world: World) -> World {
    write(world.root.join(".gitconfig"), "[user]\nname = U\nemail = u@example.test\n");
    sh(&world, "git init -qb main; git add -A; git commit -qm first --allow-empty");
    world
}

/// What a command prints with `--json`, through the shared daemon.
#[track_caller]
pub fn json_of(world: &World, arguments: &[&str]) -> Value {
    let finished = world.ctl(&[arguments, &["--json"]].concat());
    serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"))
}

/// The entries of the tool calls' results, in order.
pub fn result_ids(world: &World, session: &str) -> Vec<String> {
    let nodes = json_of(world, &["session", "tree", session]);
    let results = nodes.as_array().unwrap().iter().filter(|node| node["kind"] == "toolResult");
    results.map(|node| text(&node["id"])).collect()
}
