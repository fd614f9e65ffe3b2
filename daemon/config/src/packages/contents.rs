//! What a package's folder brings: what its `package.json` lists, or else the folders of the usual names.

use std::path::{Path, PathBuf};

use agentd_protocol::{FindingStatus, PackageContents, Topic};
use ignore::{WalkBuilder, overrides::OverrideBuilder};
use serde_json::Value;

use crate::{
    Config,
    package_list::Selection,
    programs::{self, manifest},
    text::markdown_files,
};

const MAX_DEPTH: usize = 8;
const MAX_VISITED: usize = 20_000;

/// The `index.js` of any package on npm is no extension unless the package says so.
fn is_library(root: &Path, manifest: &Value) -> bool {
    let above = root.iter().rev().skip(1).find(|part| !part.as_encoded_bytes().starts_with(b"@"));
    manifest["agentd"].is_null() && above.is_some_and(|part| part == "node_modules")
}

impl Config {
    /// With paths from `root`, and none that leads out of it.
    pub fn contents_of(
        &mut self,
        root: &Path,
        selection: &Selection,
        is_pis: bool,
    ) -> PackageContents {
        if root.is_file() {
            let is_extension = !programs::one(root).is_empty();
            return PackageContents {
                extensions: Vec::from_iter(is_extension.then(PathBuf::new)),
                ..PackageContents::default()
            };
        }
        let manifest = manifest(root).unwrap_or_else(|problem| {
            self.note(FindingStatus::Warning, Topic::Package, root, problem);
            Value::Null
        });
        let allows_native =
            !is_pis && (manifest["pi"].is_null() || !manifest["agentd"]["extensions"].is_null());
        let mut kind = |kind: &str, chosen: &Option<Vec<String>>| {
            let listed = ["agentd", "pi"].iter().find_map(|key| manifest[key][kind].as_array());
            let entries = match listed {
                Some(listed) => listed.iter().filter_map(Value::as_str).collect(),
                None if manifest["pi"].is_object() && !matches!(kind, "agents" | "profiles") => {
                    Vec::new()
                }
                None => vec![kind],
            };
            let (exclusions, places): (Vec<_>, Vec<_>) =
                entries.into_iter().partition(|entry| entry.starts_with(['!', '-']));
            let places =
                places.into_iter().flat_map(|entry| expand(root, entry.trim_start_matches('+')));
            let files: Vec<_> =
                places.flat_map(|place| self.items(kind, &place, allows_native)).collect();
            let mut inside: Vec<PathBuf> = files
                .iter()
                .filter_map(|file| Some(file.canonicalize().ok()?.strip_prefix(root).ok()?.into()))
                .collect();
            inside.retain(|file| !exclusions.iter().any(|rule| covers(&rule[1..], file)));
            inside.retain(|file| {
                chosen.as_ref().map_or(selection.autoload, |rules| selects(rules, file))
            });
            inside
        };
        let mut contents = PackageContents {
            extensions: kind("extensions", &selection.extensions),
            skills: kind("skills", &selection.skills),
            prompts: kind("prompts", &selection.prompts),
            agents: kind("agents", &selection.agents),
            profiles: kind("profiles", &selection.profiles),
        };
        if contents == PackageContents::default()
            && selection.is_whole()
            && manifest["pi"].is_null()
            && !is_library(root, &manifest)
        {
            let is_meant = |program: &programs::Program| allows_native || !program.is_native();
            let own = programs::one(root).into_iter().filter(is_meant);
            contents.extensions.extend(
                own.filter_map(|program| Some(program.path.strip_prefix(root).ok()?.into())),
            );
        }
        contents
    }

    fn items(&mut self, kind: &str, place: &Path, allows_native: bool) -> Vec<PathBuf> {
        match kind {
            _ if !place.exists() => Vec::new(),
            "extensions" => {
                let found = programs::at(place).into_iter();
                found
                    .filter(|program| allows_native || !program.is_native())
                    .map(|program| program.path)
                    .collect()
            }
            "skills" => self.skill_files(place),
            "profiles" => {
                let all = programs::children(place).into_iter().chain([place.into()]);
                all.filter(|file| file.extension().is_some_and(|ending| ending == "json")).collect()
            }
            _ => markdown_files(place),
        }
    }
}

fn expand(root: &Path, entry: &str) -> Vec<PathBuf> {
    if !entry.contains(['*', '?', '[', '{']) {
        return vec![root.join(entry)];
    }
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(false)
        .hidden(true)
        .max_depth(Some(MAX_DEPTH))
        .sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| entry.file_name() != "node_modules");
    let matches = matcher(&format!("/{}", entry.trim_start_matches("./")));
    let all = walk.build().take(MAX_VISITED).flatten().map(ignore::DirEntry::into_path);
    all.filter(|path| path.strip_prefix(root).is_ok_and(&matches)).collect()
}

/// Plain patterns keep only what they match. `-path` beats `+path`, which beats `!pattern`.
fn selects(rules: &[String], file: &Path) -> bool {
    let signed = |sign: char| {
        rules.iter().filter_map(|rule| rule.strip_prefix(sign)).any(|rule| covers(rule, file))
    };
    let plain: Vec<_> = rules.iter().filter(|rule| !rule.starts_with(['!', '+', '-'])).collect();
    let is_in = if plain.is_empty() {
        !rules.is_empty()
    } else {
        plain.iter().any(|rule| covers(rule, file))
    };
    !signed('-') && (signed('+') || is_in && !signed('!'))
}

/// The file, or a folder that it is in.
fn covers(pattern: &str, file: &Path) -> bool {
    file.ancestors().any(matcher(pattern.trim_start_matches("./").trim_end_matches('/')))
}

fn matcher(pattern: &str) -> impl Fn(&Path) -> bool + use<> {
    let glob = OverrideBuilder::new("").add(pattern).and_then(|builder| builder.build());
    move |path| glob.as_ref().is_ok_and(|glob| glob.matched(path, false).is_whitelist())
}
