//! The shape of the source: a folder's modules depend on each other one way, and no crate takes
//! over the daemon. It reads files and starts nothing.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{TokenStream, TokenTree};
use syn::{Item, UseTree, visit::Visit};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn sibling_modules_depend_one_way_and_no_crate_holds_over_a_fifth_of_the_daemon() {
    let mut problems = Vec::new();
    let mut daemon_lines = BTreeMap::new();
    for folder in [crates_in("daemon"), crates_in("clients"), vec!["protocol".into()]].concat() {
        let source = Crate::read(&folder);
        for cycle in source.cycles() {
            problems.push(format!("{} has a cycle: {cycle}", folder.display()));
        }
        if folder.starts_with("daemon") {
            daemon_lines.insert(folder, source.lines);
        }
    }
    let total: usize = daemon_lines.values().sum();
    for (folder, lines) in daemon_lines {
        if lines * 5 > total {
            problems
                .push(format!("{} has {lines} of the daemon's {total} lines", folder.display()));
        }
    }
    assert!(problems.is_empty(), "move things to where they belong:\n{}", problems.join("\n"));
}

#[test]
fn a_cycle_is_found_however_its_paths_are_written() {
    let source = "
        pub use self::b::Exported;
        pub use self::c::*;
        mod a { use crate::Exported as Renamed; }
        mod b { pub struct Exported; mod inner { fn f() { crate::globbed() } } }
        mod c { pub fn globbed() { println!(\"{}\", super::d::NAME) } }
        mod d { use super::*; fn f() { a::g() } }
        mod folder {
            mod x { use super::y::{self, Y}; }
            mod y { type Y = crate::folder::x::X; }
        }
    ";
    assert_eq!(
        Crate::parse(source).cycles(),
        ["a -> b -> c -> d -> a", "folder::x -> folder::y -> folder::x"]
    );
}

#[test]
fn what_the_parent_defines_makes_no_cycle() {
    let source = "
        pub struct Shared(a::A, b::B);
        mod a { use crate::{Shared, b::B}; }
        mod b { use super::*; fn f(a: Shared) -> Shared { a } }
    ";
    assert_eq!(Crate::parse(source).cycles(), [""; 0]);
}

/// The folders are relative to the repository.
fn crates_in(parent: &str) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(Path::new(ROOT).join(parent)).unwrap() {
        let entry = entry.unwrap();
        if entry.path().join("Cargo.toml").exists() {
            folders.push(Path::new(parent).join(entry.file_name()));
        }
    }
    folders.sort();
    assert!(!folders.is_empty(), "{parent} has no crate");
    folders
}

/// The segments of a path. A module is known by its path from the crate's root.
type Segments = Vec<String>;

/// For each module, the siblings that it or a module inside it uses.
type Graph = BTreeMap<Segments, BTreeSet<Segments>>;

#[derive(Default)]
struct Crate {
    modules: BTreeMap<Segments, Module>,
    lines: usize,
}

#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    /// Each name that a `use` brings in, with its path.
    imports: BTreeMap<String, Segments>,
    /// The path before each `::*`.
    globs: Vec<Segments>,
    /// Every path that is written in it.
    paths: BTreeSet<Segments>,
}

impl Crate {
    fn read(folder: &Path) -> Self {
        let sources = Path::new(ROOT).join(folder).join("src");
        let mut this = Self::default();
        let items = this.read_either(sources.join("lib.rs"), sources.join("main.rs"));
        this.add(Vec::new(), &items, &sources);
        this
    }

    /// All of its modules must be inline.
    fn parse(source: &str) -> Self {
        let mut this = Self::default();
        this.add(Vec::new(), &syn::parse_file(source).unwrap().items, Path::new(""));
        this
    }

    fn read_either(&mut self, first: PathBuf, second: PathBuf) -> Vec<Item> {
        let path = if first.exists() { first } else { second };
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        self.lines += text.lines().count();
        syn::parse_file(&text).unwrap_or_else(|error| panic!("{path:?}: {error}")).items
    }

    /// `folder` holds the files of the module's children.
    fn add(&mut self, id: Segments, items: &[Item], folder: &Path) {
        let mut module = Module::default();
        for item in items {
            let Item::Mod(child) = item else {
                module.defined.extend(name_of(item));
                module.visit_item(item);
                continue;
            };
            let name = child.ident.to_string();
            let folder = folder.join(&name);
            let id = joined(&id, &name);
            if let Some((_, items)) = &child.content {
                self.add(id, items, &folder);
            } else {
                let items = self.read_either(folder.with_extension("rs"), folder.join("mod.rs"));
                self.add(id, &items, &folder);
            }
        }
        self.modules.insert(id, module);
    }

    /// A shortest cycle through each module that is in one, unless an earlier cycle has shown it.
    fn cycles(&self) -> Vec<String> {
        let graph = self.graph();
        let mut shown = BTreeSet::new();
        let mut cycles = Vec::new();
        for start in graph.keys() {
            if !shown.contains(start)
                && let Some(cycle) = shortest_cycle(&graph, start)
            {
                let names: Vec<_> = cycle.iter().map(|id| id.join("::")).collect();
                cycles.push(names.join(" -> "));
                shown.extend(cycle);
            }
        }
        cycles
    }

    fn graph(&self) -> Graph {
        let mut graph = Graph::new();
        for (user, module) in &self.modules {
            for path in &module.paths {
                let Some(owner) = self.owner(user, path, &[]) else { continue };
                // Where the two part, they are siblings. A module and its ancestor never part.
                if let Some(at) = user.iter().zip(&owner).position(|(one, other)| one != other) {
                    graph.entry(user[..=at].to_vec()).or_default().insert(owner[..=at].to_vec());
                }
            }
        }
        graph
    }

    /// The module that a path written in `from` leads to, or that defines its item. There is none
    /// for a path into another crate. `asked` has the look-ups under way, as imports can be circular.
    fn owner(
        &self,
        from: &[String],
        path: &[String],
        asked: &[(&[String], &String)],
    ) -> Option<Segments> {
        let Some((first, rest)) = path.split_first() else { return Some(from.to_vec()) };
        let step = match first.as_str() {
            "crate" => Some(Vec::new()),
            "self" => Some(from.to_vec()),
            "super" => Some(from.split_last()?.1.to_vec()),
            name => Some(joined(from, name)).filter(|child| self.modules.contains_key(child)),
        };
        if let Some(next) = step {
            // A macro may have defined the item, so not finding it there proves nothing.
            return self.owner(&next, rest, asked).or(Some(next));
        }
        if asked.contains(&(from, first)) {
            return None;
        }
        let asked = [asked, &[(from, first)]].concat();
        let module = &self.modules[from];
        if module.defined.contains(first) {
            return Some(from.to_vec());
        }
        if let Some(import) = module.imports.get(first) {
            return self.owner(from, &[import, rest].concat(), &asked);
        }
        // A lone name that is also a module's is a variable.
        let is_variable = |source: &Segments| {
            rest.is_empty() && self.modules.contains_key(&joined(source, first))
        };
        let sources = module.globs.iter().filter_map(|glob| self.owner(from, glob, &asked));
        sources
            .filter(|source| !is_variable(source))
            .find_map(|source| self.owner(&source, path, &asked))
    }
}

impl Module {
    fn import(&mut self, prefix: Segments, tree: &UseTree) {
        let (original, name) = match tree {
            UseTree::Name(leaf) => (&leaf.ident, &leaf.ident),
            UseTree::Rename(leaf) => (&leaf.ident, &leaf.rename),
            UseTree::Path(inner) => {
                return self.import(joined(&prefix, &inner.ident.to_string()), &inner.tree);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.import(prefix.clone(), tree);
                }
                return;
            }
            UseTree::Glob(_) => {
                self.paths.insert(prefix.clone());
                return self.globs.push(prefix);
            }
        };
        let path = joined(&prefix, &original.to_string());
        let name = if name == "self" { prefix.last().unwrap().clone() } else { name.to_string() };
        self.paths.insert(path.clone());
        self.imports.insert(name, path);
    }

    /// A macro's arguments have no grammar, so any names joined by `::` count as a path.
    fn scan(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        let mut colons = 0;
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(name) if colons == 2 => {
                    path.push(name.to_string());
                    self.paths.insert(path.clone());
                }
                TokenTree::Ident(name) => path = vec![name.to_string()],
                TokenTree::Group(group) => self.scan(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => path.clear(),
            }
            colons = 0;
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.scan(tokens.clone());
    }

    /// The path of `pub(in …)` is no use of anything.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn joined(path: &[String], name: &str) -> Segments {
    [path, &[name.to_owned()]].concat()
}

/// It starts and ends with `start`.
fn shortest_cycle<'a>(graph: &'a Graph, start: &'a Segments) -> Option<Vec<&'a Segments>> {
    let mut trails = VecDeque::from([vec![start]]);
    let mut reached = BTreeSet::new();
    while let Some(trail) = trails.pop_front() {
        for next in graph.get(*trail.last()?).into_iter().flatten() {
            let longer = [&trail[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if reached.insert(next) {
                trails.push_back(longer);
            }
        }
    }
    None
}
