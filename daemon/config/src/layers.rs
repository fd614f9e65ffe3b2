//! JSON files that are laid over each other. Each is checked alone, so a fault has a file and a line.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::{Finding, FindingStatus, Topic, json::merge};
use indexmap::IndexMap;
use jsonc_parser::{ast, common::Ranged};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use serde_path_to_error::Segment;

use crate::{Config, keys, text::read_text};

pub(super) const MAX_BYTES: u64 = 4 << 20;
const MAX_REMEMBERED: usize = 256;
/// The lists that add up over the layers. Any other list replaces the one below it.
const ADDING: [&str; 8] = [
    "/permissions/allow",
    "/permissions/ask",
    "/permissions/deny",
    "/disabledSkills",
    "/skills",
    "/prompts",
    "/extensions",
    "/packages",
];

pub struct Layer {
    pub path: PathBuf,
    /// An object.
    pub value: Value,
    text: String,
    /// On keys that are not used, each with the way to its key.
    findings: Vec<(Vec<String>, Finding)>,
}

/// Each file as it last read well. That stays in force while the file is broken.
#[derive(Default)]
pub(crate) struct LastGood(Mutex<IndexMap<PathBuf, Arc<Layer>>>);

/// What is wrong, and on which line.
type Fault = (Option<usize>, String);

/// The one way from a file's value to its type, so that each type's decoder is compiled once.
pub(super) fn decode<T: DeserializeOwned>(
    value: &Value,
) -> Result<T, serde_path_to_error::Error<serde_json::Error>> {
    serde_path_to_error::deserialize(value)
}

impl Config {
    /// `TOPIC.json` of Pi's home and then of ours. Either may be missing.
    pub(super) fn in_homes<T: DeserializeOwned + JsonSchema>(
        &mut self,
        topic: Topic,
    ) -> Vec<Arc<Layer>> {
        let homes: Vec<_> = self
            .homes
            .all()
            .rev()
            .map(|home| home.join(topic.as_ref()).with_extension("json"))
            .collect();
        homes.iter().filter_map(|path| self.read::<T>(topic, path)).collect()
    }

    pub(super) fn read<T: DeserializeOwned + JsonSchema>(
        &mut self,
        topic: Topic,
        path: &Path,
    ) -> Option<Arc<Layer>> {
        let homes = self.homes.clone();
        let remembered = &homes.last_good.0;
        if path.symlink_metadata().is_err() {
            remembered.lock().shift_remove(path);
            return None;
        }
        let known = remembered.lock().get(path).cloned();
        let layer = match (Layer::read::<T>(topic, path, known.as_ref()), known) {
            (Ok(layer), _) => {
                let mut remembered = remembered.lock();
                remembered.shift_remove(path);
                remembered.insert(path.into(), layer.clone());
                if remembered.len() > MAX_REMEMBERED {
                    remembered.shift_remove_index(0);
                }
                self.note(FindingStatus::Ok, topic, path, "loaded");
                layer
            }
            (Err((line, problem)), known) => {
                let next = if known.is_some() {
                    "Its last good version stays in force until it is fixed"
                } else {
                    "Fix the file and try again"
                };
                let fault = Finding::new(FindingStatus::Error, topic, format!("{problem}. {next}"));
                let fault = Finding { line, ..fault.at(path) };
                if known.is_some() {
                    self.findings.push(fault)
                } else {
                    self.fail(fault)
                }
                known?
            }
        };
        for (steps, finding) in &layer.findings {
            self.findings.push(finding.clone());
            if let [section, provider, _, ..] = &steps[..]
                && section == "providers"
            {
                self.of_providers.push((provider.clone(), finding.clone()));
            }
        }
        Some(layer)
    }
}

impl Layer {
    pub(super) fn new(path: PathBuf, value: Value) -> Self {
        Self { path, value, text: String::new(), findings: Vec::new() }
    }

    /// Whether the value at a JSON pointer adds to that of the layers below.
    pub fn adds(&self, pointer: &str) -> bool {
        let list = self.value.pointer(pointer).and_then(Value::as_array);
        let adjusts = |name: &Value| name.as_str().is_some_and(|name| name.starts_with(['+', '-']));
        list.is_some_and(|list| {
            ADDING.contains(&pointer)
                || pointer == "/defaultTools" && !list.is_empty() && list.iter().all(adjusts)
        })
    }

    fn read<T: DeserializeOwned + JsonSchema>(
        topic: Topic,
        path: &Path,
        known: Option<&Arc<Self>>,
    ) -> Result<Arc<Self>, Fault> {
        let (text, is_whole) =
            read_text(path, MAX_BYTES).map_err(|error| (None, error.to_string()))?;
        if !is_whole {
            return Err((None, format!("it is over {} MiB", MAX_BYTES >> 20)));
        }
        if let Some(known) = known.filter(|known| known.text == text) {
            return Ok(known.clone());
        }
        let value = match jsonc_parser::parse_to_serde_value(&text, &Default::default()) {
            // An editor that is saving may leave it so for a moment.
            Ok(Value::Null) if known.is_some_and(|known| known.value != json!({})) => {
                return Err((None, "it is empty; write {} if that is meant".into()));
            }
            Ok(Value::Null) => json!({}),
            Ok(object @ Value::Object(_)) => object,
            Ok(_) => return Err((Some(1), "it must hold one JSON object".into())),
            Err(error) => return Err((Some(error.line_display()), error.kind().to_string())),
        };
        if let Some((line, key)) = repeated_key(&text) {
            return Err((
                Some(line),
                format!("`{key}` is there twice, and one would be lost; join them"),
            ));
        }
        if let Err(error) = decode::<T>(&value) {
            let steps = error.path().iter().map(|segment| match segment {
                Segment::Seq { index } => index.to_string(),
                other => other.to_string(),
            });
            let line = line_of(&text, &steps.collect::<Vec<_>>());
            return Err((
                line,
                format!("{}: {}", error.path(), without_value(&error.inner().to_string())),
            ));
        }
        let mut findings = keys::unused::<T>(topic, &value);
        for (steps, finding) in &mut findings {
            finding.line = line_of(&text, steps);
            finding.path = Some(path.into());
        }
        match findings
            .iter()
            .map(|(_, finding)| finding)
            .find(|finding| finding.status == FindingStatus::Error)
        {
            Some(fault) => Err((fault.line, fault.message.clone())),
            None => Ok(Arc::new(Self { path: path.into(), findings, value, text })),
        }
    }
}

/// Objects merge key by key.
pub fn merged(layers: &[Arc<Layer>]) -> Value {
    let mut merged = json!({});
    for layer in layers {
        let mut upper = layer.value.clone();
        for pointer in
            ADDING.into_iter().chain(["/defaultTools"]).filter(|pointer| layer.adds(pointer))
        {
            if let (Some(Value::Array(lower)), Some(Value::Array(upper))) =
                (merged.pointer(pointer), upper.pointer_mut(pointer))
            {
                upper.splice(..0, lower.clone());
            }
        }
        // A model that names its own provider does not take one from the layers below.
        if upper["defaultModel"].as_str().is_some_and(|model| model.contains('/')) {
            merged["defaultProvider"] = Value::Null;
        }
        merge(&mut merged, upper);
    }
    merged
}

/// With the line of its second use.
fn repeated_key(text: &str) -> Option<(usize, String)> {
    let root = tree(text)?;
    let mut pending = vec![&root];
    while let Some(node) = pending.pop() {
        pending.extend(node.as_array().into_iter().flat_map(|array| &array.elements));
        let mut seen = HashSet::new();
        for field in node.as_object().into_iter().flat_map(|object| &object.properties) {
            if !seen.insert(field.name.as_str()) {
                return Some((line_at(text, field.start()), field.name.as_str().into()));
            }
            pending.push(&field.value);
        }
    }
    None
}

fn tree(text: &str) -> Option<ast::Value<'_>> {
    jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()).ok()?.value
}

fn line_at(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}

/// The line of a key, or of the nearest thing above it that is there.
fn line_of(text: &str, steps: &[String]) -> Option<usize> {
    let root = tree(text)?;
    let (mut node, mut start) = (&root, root.start());
    for step in steps {
        let next = match node {
            ast::Value::Object(object) => {
                object.get(step).map(|field| (&field.value, field.start()))
            }
            ast::Value::Array(array) => step
                .parse()
                .ok()
                .and_then(|at: usize| array.elements.get(at))
                .map(|item| (item, item.start())),
            _ => None,
        };
        let Some(next) = next else { break };
        (node, start) = next;
    }
    Some(line_at(text, start))
}

/// A text in the wrong place may be a key, so it is never quoted.
fn without_value(problem: &str) -> String {
    match problem.split_once("string \"").zip(problem.rsplit_once("\", expected")) {
        Some(((before, _), (_, after))) => format!("{before}a string, expected{after}"),
        None => problem.into(),
    }
}
