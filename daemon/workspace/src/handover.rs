//! Hands an owner's changes over: extracts them as plain files, in the form that the protocol's
//! `Extracted` describes, and takes chosen ones back. It knows nothing of commits.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs::{self, DirBuilder, Permissions},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use agentd_protocol::disk::{PRIVATE_FOLDER_MODE, PRIVATE_MODE};

use crate::{
    Change, Content, File, Ledger, Result, Version,
    origins::{self, Source},
};

/// How many of a file's latest changes are extracted one by one.
const MAX_STEPS: usize = 50;

impl Ledger {
    /// `changes` are in the order in which they were made. Returns the highest number in `steps/`.
    pub fn extract(
        &self,
        mut changes: Vec<Change>,
        secret: &BTreeSet<PathBuf>,
        folder: &Path,
    ) -> Result<usize> {
        // Unlike `create_private_folder`, this refuses a folder that exists, which may be anyone's.
        DirBuilder::new().mode(PRIVATE_FOLDER_MODE).create(folder)?;
        write_list(&folder.join("secret"), secret.iter().filter(|path| path.is_relative()))?;
        let mixed = self.extract_sources(&changes, secret, folder)?;
        changes.retain(|change| change.path.is_relative() && change.is_of_a_file());
        let unproven = changes.iter().filter(|change| change.is_unproven);
        write_list(&folder.join("unproven"), unproven.map(|change| &change.path))?;

        let mut changed = Vec::new();
        let mut deleted = Vec::new();
        let mut inseparable = Vec::new();
        let mut unsaved = Vec::new();
        let mut most_steps = 0;
        let chains = proven_by_path(changes);
        let root = &self.project().root;
        let unignored = self.project().unignored(chains.keys().map(|path| root.join(path)));
        let unignored = BTreeSet::from_iter(unignored);
        for (path, chain) in &chains {
            let versions = latest_versions(chain);
            let own = self.own_parts(chain)?;
            if !own.iter().all(Change::is_saved) {
                unsaved.push(path);
            }
            if versions[0].is_none() {
                // A file that is there again is someone else's.
                if only_file(self.present(path)?).is_some() {
                    continue;
                }
                deleted.push(path);
                if !secret.contains(path) && unignored.contains(&root.join(path)) {
                    self.put(&folder.join("before"), path, only_file(chain[0].before))?;
                }
            } else if !mixed.contains(path) && self.put_sides(folder, path, &own, versions[0])? {
                changed.push(path);
            } else {
                inseparable.push(path);
            }
            if chain.len() > 1 {
                for (back, version) in versions.into_iter().enumerate() {
                    if !self.put(&folder.join(format!("steps/{back}")), path, version)? {
                        break;
                    }
                    most_steps = most_steps.max(back);
                }
            }
        }
        write_list(&folder.join("changed"), changed)?;
        write_list(&folder.join("deleted"), deleted)?;
        write_list(&folder.join("inseparable"), inseparable)?;
        write_list(&folder.join("unsaved"), unsaved)?;
        Ok(most_steps)
    }

    /// The changes that lead back to the versions that `list` names, as [`Self::extract`] does.
    pub fn way_back(&self, changes: Vec<Change>, list: &[u8]) -> Result<Vec<Change>> {
        let chains = proven_by_path(changes);
        let mut way_back = Vec::new();
        let mut folders = BTreeSet::new();
        for name in list.split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
            let name = Path::new(OsStr::from_bytes(name));
            let unknown = || io::Error::other(format!("{} was not extracted", name.display()));
            let (back, path) = parse_name(name).ok_or_else(unknown)?;
            let chain = chains.get(path).ok_or_else(unknown)?;
            match back {
                Some(back) => {
                    let versions = latest_versions(chain);
                    let wanted = *versions.get(back).ok_or_else(unknown)?;
                    way_back.push(Change::new(path.into(), versions[0], wanted));
                }
                None => {
                    way_back.extend(self.own_parts(chain)?.into_iter().rev().map(Change::reversed));
                }
            }
            folders.extend(path.ancestors());
        }
        // The folders that were made or removed for those files go back with them.
        let only_folder = |version: Version| version.filter(|file| file.is_folder());
        let mut all = Vec::new();
        let mut made_again = Vec::new();
        for chain in folders.into_iter().filter_map(|folder| chains.get(folder)) {
            let was = only_folder(chain[0].before);
            let is = only_folder(chain[chain.len() - 1].after);
            match (was, is) {
                (None, Some(_)) => all.push(Change::new(chain[0].path.clone(), is, None)),
                (Some(_), None) => made_again.push(Change::new(chain[0].path.clone(), None, was)),
                _ => {}
            }
        }
        all.extend(way_back);
        all.extend(made_again);
        Ok(all)
    }

    /// Returns the files whose source cannot be given as one version. Copying what is ignored or
    /// outside the project takes nobody's uncommitted work along.
    fn extract_sources(
        &self,
        changes: &[Change],
        secret: &BTreeSet<PathBuf>,
        folder: &Path,
    ) -> Result<BTreeSet<PathBuf>> {
        let root = &self.project().root;
        let mut mixed = BTreeSet::new();
        let mut found = Vec::new();
        for (path, source) in origins::sources(changes) {
            match source {
                _ if secret.contains(&path) || path.is_absolute() => {}
                Source::At(from, version) => found.push((path, from, version)),
                Source::Mixed => _ = mixed.insert(path),
            }
        }
        let unignored = self.project().unignored(found.iter().map(|(_, from, _)| root.join(from)));
        let unignored = BTreeSet::from_iter(unignored);
        let mut extracted = BTreeMap::new();
        let mut list = Vec::new();
        for (path, from, version) in found {
            if !unignored.contains(&root.join(&from)) {
                continue;
            }
            if !extracted.contains_key(&from)
                && self.put(&folder.join("sources"), &from, version)?
            {
                extracted.insert(from.clone(), version);
            }
            if extracted.get(&from) == Some(&version) {
                list.extend(
                    [path.as_os_str().as_bytes(), b"\0", from.as_os_str().as_bytes(), b"\0"]
                        .concat(),
                );
            } else {
                mixed.insert(path);
            }
        }
        fs::write(folder.join("copied"), list)?;
        Ok(mixed)
    }

    /// One path's changes without what others did between them: one change, if that is possible.
    fn own_parts(&self, chain: &[Change]) -> Result<Vec<Change>> {
        let mut parts = Vec::<Change>::new();
        for part in self.sum(chain.to_vec())? {
            // Someone changed the lines of the earlier part, but the later one may lie elsewhere.
            if let Some(last) = parts.last_mut()
                && let Some(after) = self.merged(&part, last.after)?
            {
                last.after = after;
            } else {
                parts.push(part);
            }
        }
        Ok(parts)
    }

    /// Says whether the parts could be extracted as one change.
    fn put_sides(&self, folder: &Path, path: &Path, own: &[Change], last: Version) -> Result<bool> {
        let (before, after) = match own {
            [] => (last, last),
            [change] => (change.before, change.after),
            _ => return Ok(false),
        };
        Ok(self.put(&folder.join("before"), path, before)?
            && self.put(&folder.join("after"), path, after)?)
    }

    /// Says whether the tree now has that version of the file.
    pub(crate) fn put(&self, tree: &Path, path: &Path, version: Version) -> Result<bool> {
        let Some(file) = version else { return Ok(true) };
        let place = tree.join(path);
        // A tree has files of different moments, so one may be where another needs a folder. Were
        // it a link, the write would go elsewhere.
        let is_no_folder = |above: &Path| above.symlink_metadata().is_ok_and(|it| !it.is_dir());
        if path.ancestors().skip(1).any(|above| is_no_folder(&tree.join(above)))
            || place.symlink_metadata().is_ok()
        {
            return Ok(false);
        }
        fs::create_dir_all(place.parent().unwrap_or(tree))?;
        match file.content {
            Content::Saved(hash) if file.is_link() => {
                symlink(OsStr::from_bytes(&self.content(hash)?), &place)?;
                return Ok(true);
            }
            Content::Saved(hash) => fs::write(&place, self.content(hash)?)?,
            Content::Unsaved(_) | Content::Folder => {
                if !self.copy_if_unchanged(path, file, &place)? {
                    return Ok(false);
                }
            }
        }
        fs::set_permissions(&place, Permissions::from_mode(PRIVATE_MODE | file.mode & 0o100))?;
        Ok(true)
    }

    /// What was too large to save can only come from the project.
    fn copy_if_unchanged(&self, path: &Path, file: File, place: &Path) -> Result<bool> {
        let source = self.project().root.join(path);
        let is_regular = source.symlink_metadata().is_ok_and(|found| found.is_file());
        if !is_regular || self.present(path)? != Some(file) {
            return Ok(false);
        }
        if fs::copy(source, place).is_ok() && self.present(path)? == Some(file) {
            return Ok(true);
        }
        let _ = fs::remove_file(place);
        Ok(false)
    }
}

/// No chain is empty.
fn proven_by_path(changes: Vec<Change>) -> BTreeMap<PathBuf, Vec<Change>> {
    let mut chains = BTreeMap::<_, Vec<_>>::new();
    for change in changes.into_iter().filter(|change| !change.is_unproven) {
        chains.entry(change.path.clone()).or_default().push(change);
    }
    chains
}

/// The file as the chain left it, and then before each change, back to someone else's.
fn latest_versions(chain: &[Change]) -> Vec<Version> {
    let mut versions = Vec::new();
    for change in chain.iter().rev().filter(|change| change.is_of_a_file()).take(MAX_STEPS) {
        match versions.last() {
            None => versions.push(only_file(change.after)),
            Some(later) if *later != only_file(change.after) => break,
            Some(_) => {}
        }
        versions.push(only_file(change.before));
    }
    if versions.is_empty() {
        versions.push(None);
    }
    versions
}

fn only_file(version: Version) -> Version {
    version.filter(|file| !file.is_folder())
}

/// The N of `steps/N/PATH`, which `before/PATH` lacks, and the path.
fn parse_name(name: &Path) -> Option<(Option<usize>, &Path)> {
    if let Ok(path) = name.strip_prefix("before") {
        return Some((None, path));
    }
    let mut parts = name.strip_prefix("steps").ok()?.iter();
    let back = parts.next()?.to_str()?.parse().ok()?;
    Some((Some(back), parts.as_path()))
}

pub(crate) fn write_list<'a>(
    file: &Path,
    paths: impl IntoIterator<Item = &'a PathBuf>,
) -> io::Result<()> {
    let mut list = Vec::new();
    for path in BTreeSet::from_iter(paths) {
        list.extend(path.as_os_str().as_bytes());
        list.push(0);
    }
    fs::write(file, list)
}
