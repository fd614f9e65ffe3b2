//! What each release promised still holds. `RELEASE=0.2 cargo test releases` records a new one.

use std::{collections::BTreeSet, fs, path::Path};

use crate::support::*;

/// Each has its upgrade step in the changelog.
const CHANGED_ON_PURPOSE: [&str; 2] = [
    "/schemas/settings.schema.json/properties/sandbox/default/default",
    "/schemas/settings.schema.json/definitions/SandboxSettings/properties/default/default",
];

#[test]
fn the_schemas_and_commands_of_every_release_still_hold() {
    let now = json!({ "schemas": schemas(), "commands": commands() });
    if let Ok(release) = std::env::var("RELEASE") {
        write(fixture(&format!("releases/{release}.json")), format!("{now}\n"));
    }
    let releases: Vec<_> =
        fs::read_dir(fixture("releases")).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!releases.is_empty());
    for path in releases {
        let then = read(&path);
        let now = with_params_named_as_in(&then, now.clone());
        let mut lost = losses(&then, &now, "");
        lost.retain(|pointer| !CHANGED_ON_PURPOSE.contains(&&**pointer));
        assert_eq!(lost, [""; 0], "since {}", path.display());
        assert_eq!(
            new_demands(&then["schemas"], &now["schemas"]),
            [""; 0],
            "since {}",
            path.display()
        );
    }
}

#[test]
fn a_lost_member_a_lost_value_and_a_new_demand_are_noticed() {
    let then = schemas();
    let mut now = then.clone();
    let types = &mut now["openrpc.json"]["components"]["schemas"];
    types["RunEnd"]["properties"].as_object_mut().unwrap().remove("outcome").unwrap();
    types["TaskStatus"]["enum"].as_array_mut().unwrap().pop();
    types["PromptParams"]["required"].as_array_mut().unwrap().push("images".into());
    types["Accepted"]["required"].as_array_mut().unwrap().push("more".into());
    assert_eq!(losses(&then, &now, "").len(), 2);
    assert_eq!(new_demands(&then, &now), ["/openrpc.json/components/schemas/PromptParams"]);
}

/// A method may be given a type of its own for its params, as a type's name is not on the wire. The
/// new type is then held to all that the old one promised.
fn with_params_named_as_in(then: &Value, mut now: Value) -> Value {
    let (old, new) = (&then["schemas"]["openrpc.json"], now["schemas"]["openrpc.json"].clone());
    let schema = |document: &Value, params: &Value| {
        document.pointer(&params["$ref"].as_str().unwrap()[1..]).unwrap().clone()
    };
    for method in now["schemas"]["openrpc.json"]["methods"].as_array_mut().unwrap() {
        let mut earlier = old["methods"].as_array().unwrap().iter();
        let Some(earlier) = earlier.find(|earlier| earlier["name"] == method["name"]) else {
            continue;
        };
        if earlier["x-params"] != method["x-params"] {
            let (was, is) = (schema(old, &earlier["x-params"]), schema(&new, &method["x-params"]));
            assert_eq!(losses(&was, &is, ""), [""; 0], "{}", method["name"]);
            assert_eq!(was["required"], is["required"], "{}", method["name"]);
            method["x-params"] = earlier["x-params"].clone();
        }
    }
    now
}

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Without their prose. `protocol.schema.json` and the methods' `params` only repeat the rest.
fn schemas() -> Value {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas"))
        .unwrap()
        .map(Result::unwrap);
    let mut files: Vec<_> = files
        .map(|file| (file.file_name().into_string().unwrap(), bare(read(&file.path()))))
        .collect();
    files.retain(|(name, _)| name != "protocol.schema.json");
    files.sort_by(|a, b| a.0.cmp(&b.0));
    let mut all = Value::from_iter(files);
    let document = all["openrpc.json"].as_object_mut().unwrap();
    document.remove("info");
    for method in document["methods"].as_array_mut().unwrap() {
        method.as_object_mut().unwrap().remove("params");
    }
    all
}

fn bare(schema: Value) -> Value {
    let is_prose = |(key, value): &(String, Value)| {
        ["description", "title", "message"].contains(&&**key) && value.is_string()
    };
    match schema {
        Value::Object(members) => members
            .into_iter()
            .filter(|member| !is_prose(member))
            .map(|(key, value)| (key, bare(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(bare).collect(),
        plain => plain,
    }
}

/// Each with its flags.
fn commands() -> Value {
    let (world, mut all) = (World::new([]), json!({}));
    let mut waiting = vec![vec!["agentd".to_owned()], vec!["agentctl".to_owned()]];
    while let Some(words) = waiting.pop() {
        let arguments: Vec<_> = words[1..].iter().map(String::as_str).chain(["-h"]).collect();
        let mut command = if words[0] == "agentd" {
            world.agentd(&arguments)
        } else {
            world.agentctl(&arguments)
        };
        let help = String::from_utf8(command.output().unwrap().stdout).unwrap();
        let listed = help
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .take_while(|line| !line.is_empty());
        let names = listed
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .filter(|name| !["", "help"].contains(name));
        waiting.extend(names.map(|name| [&words[..], &[name.into()]].concat()));
        let flags = help
            .lines()
            .flat_map(|line| line.split_whitespace().take_while(|word| word.starts_with('-')));
        all[words.join(" ")] = flags.map(|flag| flag.trim_end_matches(',')).collect();
    }
    all
}

/// The places where `now` lacks something that `then` has. The order of a list does not count.
fn losses(then: &Value, now: &Value, at: &str) -> Vec<String> {
    match (then, now) {
        (Value::Object(members), Value::Object(_)) => members
            .iter()
            .flat_map(|(key, value)| losses(value, &now[key], &format!("{at}/{key}")))
            .collect(),
        (Value::Array(items), Value::Array(others)) => {
            let is_lost = |item: &&Value| {
                !others.contains(item)
                    && others.iter().all(|other| !losses(item, other, "").is_empty())
            };
            items.iter().filter(is_lost).map(|item| format!("{at}: {item}")).collect()
        }
        _ => Vec::from_iter((then != now).then(|| at.into())),
    }
}

/// The types that programs or people write, and in which more members are now required.
fn new_demands(then: &Value, now: &Value) -> Vec<String> {
    let methods = then["openrpc.json"]["methods"].as_array().unwrap().iter();
    let written = methods.map(|method| {
        &method[if method["x-servedBy"] == "daemon" { "x-params" } else { "result" }]
    });
    let mut waiting: Vec<_> =
        written.flat_map(references).map(|to| format!("/openrpc.json{to}")).collect();
    waiting.extend(
        then.as_object()
            .unwrap()
            .keys()
            .filter(|name| *name != "openrpc.json")
            .map(|name| format!("/{name}")),
    );
    let (mut seen, mut demands) = (BTreeSet::new(), Vec::new());
    while let Some(at) = waiting.pop() {
        let (Some(old), Some(new)) = (then.pointer(&at), now.pointer(&at)) else { continue };
        if seen.insert(at.clone()) {
            let count = |schema: &Value| schema["required"].as_array().map_or(0, Vec::len);
            demands.extend((count(new) > count(old)).then(|| at.clone()));
            let file = at.split('/').nth(1).unwrap();
            waiting.extend(references(old).into_iter().map(|to| format!("/{file}{to}")));
        }
    }
    demands
}

fn references(schema: &Value) -> Vec<&str> {
    let own = schema["$ref"].as_str().and_then(|to| to.strip_prefix('#'));
    let inner = schema.as_object().into_iter().flat_map(|members| members.values());
    own.into_iter()
        .chain(inner.chain(schema.as_array().into_iter().flatten()).flat_map(references))
        .collect()
}
