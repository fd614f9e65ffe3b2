//! Recognises an extension on disk: a file, or a folder that holds one or several.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{layers::MAX_BYTES, text::read_text};

const HEAD_BYTES: u64 = 512;
const PI_ENDINGS: [&str; 6] = ["ts", "js", "mts", "mjs", "cts", "cjs"];

#[derive(Clone, PartialEq)]
pub struct Program {
    pub path: PathBuf,
    /// What its `#!` line names, and nothing for a binary. `None` if it is one of Pi's.
    pub interpreter: Option<Vec<String>>,
    /// The user named it for this session, so no run goes without it.
    pub is_required: bool,
}

pub(super) const NO_EXTENSION: &str = "not an extension: a native one starts with a `#!` line, and one of Pi's is a .ts or .js file, or a folder with an index.ts";

impl Program {
    pub fn is_native(&self) -> bool {
        self.interpreter.is_some()
    }
}

/// A file, a folder that is one extension, or else a folder of them.
pub(super) fn at(path: &Path) -> Vec<Program> {
    Some(one(path)).filter(|found| !found.is_empty()).unwrap_or_else(|| in_folder(path))
}

pub(super) fn in_folder(folder: &Path) -> Vec<Program> {
    children(folder).iter().flat_map(|child| one(child)).collect()
}

pub(super) fn one(path: &Path) -> Vec<Program> {
    if !path.is_dir() {
        return Vec::from_iter(program(path));
    }
    let manifest = manifest(path).unwrap_or_default();
    let listed = ["agentd", "pi"].iter().find_map(|key| manifest[key]["extensions"].as_array());
    let listed: Vec<_> = listed
        .into_iter()
        .flatten()
        .filter_map(|entry| program(&path.join(entry.as_str()?)))
        .collect();
    if !listed.is_empty() {
        return listed;
    }
    let mut indexes = children(path);
    indexes.retain(|child| child.file_stem().is_some_and(|stem| stem == "index"));
    indexes.sort_by_key(|index| index.extension().is_none_or(|ending| ending != "ts"));
    Vec::from_iter(indexes.iter().find_map(|index| program(index)))
}

/// By name, and without what editors and tools leave behind.
pub(super) fn children(folder: &Path) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten().filter(|child| {
        let name = child.file_name().to_string_lossy().into_owned();
        let is_leftover =
            ["~", ".bak", ".orig", ".disabled", ".d.ts"].iter().any(|end| name.ends_with(end));
        !name.starts_with(['.', '#']) && name != "node_modules" && !is_leftover
    });
    let mut all: Vec<_> = all.map(|child| child.path()).collect();
    all.sort();
    all
}

/// The `#!` line is read here, and not by the kernel, so that a BOM or a CRLF does no harm.
pub(super) fn program(path: &Path) -> Option<Program> {
    let mut head = Vec::new();
    File::open(path.is_file().then_some(path)?)
        .ok()?
        .take(HEAD_BYTES)
        .read_to_end(&mut head)
        .ok()?;
    let text = String::from_utf8_lossy(&head);
    let line =
        text.trim_start_matches('\u{feff}').lines().next().and_then(|line| line.strip_prefix("#!"));
    let is_executable = || rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    let interpreter = match line {
        Some(line) => Some(line.split_whitespace().map(Into::into).collect()),
        None if path
            .extension()
            .is_some_and(|ending| PI_ENDINGS.iter().any(|pis| ending == *pis)) =>
        {
            None
        }
        None if head.contains(&0) && path.extension().is_none() && is_executable() => {
            Some(Vec::new())
        }
        None => return None,
    };
    Some(Program { path: path.into(), interpreter, is_required: false })
}

/// A folder's `package.json`, or `null` if there is none.
pub fn manifest(folder: &Path) -> Result<Value, String> {
    let path = folder.join("package.json");
    if !path.is_file() {
        return Ok(Value::Null);
    }
    let (text, _) = read_text(&path, MAX_BYTES).map_err(|error| error.to_string())?;
    jsonc_parser::parse_to_serde_value(&text, &Default::default())
        .map_err(|error| format!("its package.json is broken: {error}"))
}
