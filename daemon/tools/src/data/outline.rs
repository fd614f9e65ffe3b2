//! The shape that a file's values have in common, as one line for each jq path.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use jaq_json::Val;

use crate::output::page;

const MAX_DEPTH: usize = 8;
/// An object with more keys is taken to be a map, and the rest of them share one line.
const MAX_KEYS: usize = 60;
const PAGE_LINES: usize = 200;
const EXAMPLE_BYTES: usize = 40;

#[derive(Default)]
pub(super) struct Shape {
    seen: usize,
    kinds: BTreeSet<&'static str>,
    example: Option<String>,
    /// By the step that leads there.
    parts: IndexMap<String, Shape>,
}

impl Shape {
    pub fn add(&mut self, value: &Val, depth: usize) {
        self.seen += 1;
        self.kinds.insert(match value {
            Val::Null => "null",
            Val::Bool(_) => "boolean",
            Val::Num(_) => "number",
            Val::Arr(_) => "array",
            Val::Obj(_) => "object",
            _ => "string",
        });
        match value {
            Val::Arr(_) | Val::Obj(_) if depth == MAX_DEPTH => {}
            Val::Arr(items) => {
                for item in items.iter() {
                    self.part("[]".into()).add(item, depth + 1);
                }
            }
            Val::Obj(fields) => {
                for (key, field) in fields.iter() {
                    self.part(step(key)).add(field, depth + 1);
                }
            }
            Val::Null => {}
            _ => {
                _ = self.example.get_or_insert_with(|| {
                    agentd_protocol::text::clip(&value.to_string(), EXAMPLE_BYTES).into()
                })
            }
        }
    }

    pub fn outline(&self, offset: usize) -> String {
        let mut lines = vec![format!(
            "{} record(s). Each line: path, type, how often it occurs, an example.",
            self.seen
        )];
        self.describe("", &mut lines);
        page(lines.iter().map(String::as_str), offset, PAGE_LINES, lines.len())
    }

    fn part(&mut self, step: String) -> &mut Self {
        let has_room = self.parts.len() < MAX_KEYS || self.parts.contains_key(&step);
        self.parts.entry(if has_room { step } else { "[]".into() }).or_default()
    }

    fn describe(&self, path: &str, lines: &mut Vec<String>) {
        let kinds = Vec::from_iter(self.kinds.clone()).join("|");
        let dot = if path.starts_with('.') { "" } else { "." };
        let line = format!(
            "{dot}{path} {kinds} ×{} {}",
            self.seen,
            self.example.as_deref().unwrap_or_default()
        );
        lines.push(line.trim_end().into());
        for (step, part) in &self.parts {
            part.describe(&format!("{path}{step}"), lines);
        }
    }
}

fn step(key: &Val) -> String {
    let quoted = key.to_string();
    let bare = quoted.trim_matches('"');
    let is_name = bare.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && bare.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_name { format!(".{bare}") } else { format!("[{quoted}]") }
}
