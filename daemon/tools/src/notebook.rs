//! A Jupyter notebook as the text that `read` shows, and the way from a change in that text back to
//! the JSON. Knows no disk.

use std::ops::Range;

use agentd_protocol::{encoding::Splice, text::clip};
use agentd_secrets::Secrets;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::screen::plain;

/// Of all that one cell has put out.
const MAX_OUTPUT_BYTES: usize = 2000;
/// Stands for a line that is no source. No edit that has it is matched.
pub(crate) const NO_SOURCE: char = '\0';

pub(crate) struct Notebook<'a> {
    /// Each cell's heading, source and outputs.
    pub text: String,
    /// The same lines, with [`NO_SOURCE`] for all but the sources.
    pub sources: String,
    json: &'a str,
    places: Vec<Place<'a>>,
}

/// Where a cell's source is.
struct Place<'a> {
    in_sources: Range<usize>,
    in_json: &'a str,
    /// Whether its last line feed is only there to end the line.
    has_added_feed: bool,
}

#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
}

#[derive(Deserialize)]
struct Cell<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: &'a RawValue,
    #[serde(default)]
    outputs: Vec<Value>,
}

impl<'a> Notebook<'a> {
    /// `None` unless it has the cells of format 4.
    pub fn parse(json: &'a str, secrets: &Secrets) -> Option<Self> {
        let File { cells } = serde_json::from_str(json).ok()?;
        let mut notebook =
            Self { text: String::new(), sources: String::new(), json, places: Vec::new() };
        for (number, cell) in (1..).zip(cells) {
            notebook.add_other(&format!("[Cell {number}: {}]", cell.cell_type));
            notebook.add_source(cell.source)?;
            let mut output: String = cell.outputs.iter().map(text_of_output).collect();
            if !output.trim().is_empty() {
                // What is left of a secret that was cut might not be known again.
                secrets.mask(&mut output);
                notebook.add_other("[Output]");
                notebook.add_other(&clip(output.trim_end(), MAX_OUTPUT_BYTES));
            }
        }
        Some(notebook)
    }

    /// Whether each of these changes to [`Self::sources`] is to one cell's source.
    pub fn are_within_cells(&self, splices: &[Splice]) -> bool {
        splices.iter().all(|Splice { range, .. }| {
            let holds =
                |source: &Range<usize>| source.start <= range.start && range.end <= source.end;
            self.places.iter().any(|place| holds(&place.in_sources))
        })
    }

    /// Turns changes to [`Self::sources`] into changes to the JSON, of which all else stays as it is.
    pub fn in_json(&self, splices: &[Splice]) -> Vec<Splice> {
        let mut changes = Vec::new();
        let mut rest = splices;
        for Place { in_sources, in_json, has_added_feed } in &self.places {
            let count = rest.partition_point(|splice| splice.range.start <= in_sources.end);
            let (own, later) = rest.split_at(count);
            rest = later;
            if own.is_empty() {
                continue;
            }
            let mut source = String::new();
            let mut copied = in_sources.start;
            for Splice { range, text } in own {
                // An edit may quote the line feed that ends the heading.
                source.push_str(&self.sources[copied..range.start.max(copied)]);
                source.push_str(text);
                copied = range.end.max(copied);
            }
            source.push_str(&self.sources[copied..in_sources.end]);
            if *has_added_feed && source.ends_with('\n') {
                source.pop();
            }
            let start = in_json.as_ptr().addr() - self.json.as_ptr().addr();
            let text = encode_like(in_json, &source);
            changes.push(Splice { range: start..start + in_json.len(), text });
        }
        changes
    }

    fn add_source(&mut self, json: &'a RawValue) -> Option<()> {
        let mut source = joined(&serde_json::from_str(json.get()).ok()?);
        let has_added_feed = !source.ends_with('\n');
        if has_added_feed {
            source.push('\n');
        }
        let start = self.sources.len();
        self.text.push_str(&source);
        self.sources.push_str(&source);
        let in_sources = start..self.sources.len();
        self.places.push(Place { in_sources, in_json: json.get(), has_added_feed });
        Some(())
    }

    fn add_other(&mut self, lines: &str) {
        for line in lines.split('\n') {
            self.text.extend([line, "\n"]);
            self.sources.extend([NO_SOURCE, '\n']);
        }
    }
}

/// The format has a text either whole or as a list of lines.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        whole => whole.as_str().unwrap_or_default().into(),
    }
}

fn text_of_output(output: &Value) -> String {
    let mut lines = Vec::new();
    if let Some(traceback) = output["traceback"].as_array() {
        lines.extend(traceback.iter().map(joined));
        if traceback.is_empty() {
            lines.push(format!("{}: {}", joined(&output["ename"]), joined(&output["evalue"])));
        }
    }
    if let Some(text) = output.get("text") {
        lines.push(joined(text));
    }
    for (kind, data) in output["data"].as_object().into_iter().flatten() {
        lines.push(if kind == "text/plain" { joined(data) } else { format!("[{kind} left out]") });
    }
    format!("{}\n", plain(lines.join("\n").as_bytes()).trim_end())
}

/// A source as JSON, laid out as `old` is.
fn encode_like(old: &str, source: &str) -> String {
    let Some(inner) = old.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else {
        return Value::from(source).to_string();
    };
    if source.is_empty() {
        return "[]".into();
    }
    let lead = &inner[..inner.len() - inner.trim_start().len()];
    let trail = &inner[inner.trim_end().len()..];
    let lines: Vec<_> =
        source.split_inclusive('\n').map(|line| format!("{lead}{}", Value::from(line))).collect();
    format!("[{}{trail}]", lines.join(","))
}
