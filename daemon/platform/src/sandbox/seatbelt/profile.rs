//! Writes a policy's profile. No path is ever part of its text: each is a parameter.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::expressions::{self, AND_BELOW, ANY_FOLDERS};
use crate::{
    pattern::PathPattern,
    sandbox::policy::{Access, Policy},
};

// An allowing rule and the one that takes it back must name the very same operations.
const READ: &str = "file-read* file-clone";
/// A hard link would make a file writable under its new name.
const WRITE: &str = "file-write* file-link";
/// Renaming counts as unlinking the old name, and creating the new one.
const MOVE: &str = "file-write-unlink file-link";
const CONNECT: &str = "network-outbound";

#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub text: String,
    /// Each name with its value.
    pub parameters: Vec<(String, String)>,
}

struct Writer<'a> {
    policy: &'a Policy,
    profile: Profile,
    /// The folders above what is restricted. To move one would take that out of its rule's reach.
    pinned: BTreeSet<PathBuf>,
    /// By folder, the protected names that do not exist yet.
    reserved: BTreeMap<&'a Path, BTreeSet<String>>,
}

impl Profile {
    /// It looks at which of the policy's paths exist.
    pub fn of(policy: &Policy) -> Self {
        let profile = Self { text: include_str!("base.sb").into(), parameters: Vec::new() };
        let mut writer =
            Writer { policy, profile, pinned: BTreeSet::new(), reserved: BTreeMap::new() };
        // In this order, a folder comes ahead of what is in it.
        for (path, &access) in &policy.places {
            writer.place(path, access);
        }
        writer.reserve_names();
        writer.patterns();
        writer.sockets();
        writer.pin_folders();
        writer.keep_from_cloning();
        let mut profile = writer.profile;
        profile.text += include_str!("devices.sb");
        if policy.has_network {
            profile.text += include_str!("network.sb");
        }
        profile
    }
}

impl<'a> Writer<'a> {
    fn place(&mut self, path: &'a Path, access: Access) {
        let inherited = path.parent().map_or(Access::Read, |above| self.policy.access(above));
        if access == inherited && access != Access::Write {
            return;
        }
        let below = self.filter("subpath", path.to_string_lossy());
        if access == Access::Hidden {
            self.deny(READ, &below);
        } else if inherited == Access::Hidden {
            self.allow(READ, &below);
        }
        if access == Access::Write {
            self.allow(WRITE, &below);
            self.allow(CONNECT, &socket(&below));
            self.close_socket_names(path);
        } else if inherited == Access::Write {
            self.deny(WRITE, &below);
            self.deny(CONNECT, &socket(&below));
            self.pin_above(path);
            if let Some(missing) = path.ancestors().take_while(|up| !exists(up)).last()
                && let Some((folder, name)) = missing.parent().zip(missing.file_name())
            {
                let name = expressions::name(&name.to_string_lossy(), self.policy.ignores_case);
                self.reserved.entry(folder).or_default().insert(name);
            }
        }
    }

    fn close_socket_names(&mut self, place: &Path) {
        let names = self.policy.closed_socket_names.iter();
        let names: Vec<_> = names.map(|name| expressions::wildcard(name, false)).collect();
        if !names.is_empty() {
            let is_shared = !place.join(".git").exists();
            let place = expressions::folder(place);
            let named = format!("{place}{ANY_FOLDERS}/({})", names.join("|"));
            let sockets = self.filter("path-regex", format!("{named}{AND_BELOW}"));
            self.deny(CONNECT, &socket(&sockets));
            // Under another name it would be open. A project may have folders with such names.
            let files = self.filter("regex", format!("{named}{AND_BELOW}"));
            self.deny(MOVE, &of_kind("SOCKET", &files));
            if is_shared {
                let folders = self.filter("regex", format!("{named}$"));
                self.deny(MOVE, &of_kind("DIRECTORY", &folders));
            }
        }
    }

    /// Seatbelt sees a file that exists under its stored name, and a new one as the command spells it.
    fn reserve_names(&mut self) {
        for (folder, names) in std::mem::take(&mut self.reserved) {
            let names = Vec::from_iter(names).join("|");
            let folder = expressions::folder(folder);
            let reserved = self.filter("regex", format!("{folder}/({names}){AND_BELOW}"));
            self.deny(WRITE, &reserved);
        }
    }

    fn patterns(&mut self) {
        for pattern in &self.policy.unwritable {
            let covered = self.pattern(pattern);
            let files = self.filter("regex", &covered);
            self.deny(WRITE, &files);
            let sockets = self.filter("path-regex", covered);
            self.deny(CONNECT, &socket(&sockets));
        }
        for pattern in &self.policy.unreadable {
            let covered = self.pattern(pattern);
            let files = self.filter("regex", covered);
            self.deny(READ, &files);
            self.deny(MOVE, &files);
        }
    }

    /// Pins the folders that it leads through, and returns the expression for all that it covers.
    fn pattern(&mut self, pattern: &PathPattern) -> String {
        let mut parts = pattern.parts();
        while let [above @ .., last] = parts
            && last == "**"
        {
            parts = above;
        }
        let mut start = PathBuf::from("/");
        parts = parts.get(1..).unwrap_or_default();
        while let [first, rest @ ..] = parts
            && !rest.is_empty()
            && !first.contains('*')
            && exists(&start.join(first))
        {
            start.push(first);
            parts = rest;
        }
        self.pin(&start);
        let mut expression = expressions::folder(&start);
        for (at, part) in parts.iter().enumerate() {
            if part == "**" {
                expression += ANY_FOLDERS;
                continue;
            }
            expression += &format!("/{}", expressions::wildcard(part, self.policy.ignores_case));
            if at + 1 < parts.len() {
                let on_the_way = self.filter("regex", format!("{expression}$"));
                self.deny("file-write-unlink", &of_kind("DIRECTORY", &on_the_way));
                self.deny("file-write-create", &of_kind("SYMLINK", &on_the_way));
            }
        }
        expression + AND_BELOW
    }

    fn sockets(&mut self) {
        for path in self.policy.closed_sockets.iter().filter(|path| self.policy.may_write(path)) {
            let closed = self.filter("subpath", path.to_string_lossy());
            self.deny(CONNECT, &socket(&closed));
            self.deny(MOVE, &closed);
            self.pin_above(path);
        }
        for folder in &self.policy.services {
            let open = self.filter("subpath", folder.to_string_lossy());
            self.allow(CONNECT, &socket(&open));
        }
    }

    fn pin_above(&mut self, path: &Path) {
        if let Some(folder) = path.parent() {
            self.pin(folder);
        }
    }

    fn pin(&mut self, folder: &Path) {
        let movable = folder.ancestors().filter(|up| self.policy.access(up) == Access::Write);
        self.pinned.extend(movable.map(PathBuf::from));
    }

    fn pin_folders(&mut self) {
        for folder in std::mem::take(&mut self.pinned) {
            let itself = self.filter("literal", folder.to_string_lossy());
            self.deny("file-write-unlink", &itself);
        }
    }

    /// A folder is cloned whole, with no look at the files in it.
    fn keep_from_cloning(&mut self) {
        if !self.policy.unreadable.is_empty() {
            return self.deny("file-clone", "(vnode-type DIRECTORY)");
        }
        let hidden = self.policy.places_with(Access::Hidden);
        for folder in BTreeSet::from_iter(hidden.flat_map(|path| path.ancestors().skip(1))) {
            let itself = self.filter("literal", folder.to_string_lossy());
            self.deny("file-clone", &itself);
        }
    }

    fn filter(&mut self, kind: &str, value: impl Into<String>) -> String {
        let name = format!("P{}", self.profile.parameters.len());
        let filter = format!("({kind} (param \"{name}\"))");
        self.profile.parameters.push((name, value.into()));
        filter
    }

    fn allow(&mut self, operations: &str, filter: &str) {
        self.profile.text += &format!("(allow {operations} {filter})\n");
    }

    fn deny(&mut self, operations: &str, filter: &str) {
        self.profile.text += &format!("(deny {operations} {filter})\n");
    }
}

fn socket(filter: &str) -> String {
    format!("(remote unix-socket {filter})")
}

fn of_kind(kind: &str, filter: &str) -> String {
    format!("(require-all (vnode-type {kind}) {filter})")
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
