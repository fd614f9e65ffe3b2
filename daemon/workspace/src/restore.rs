//! Makes a list of changes to the files as they are now: first a plan that touches nothing, then a
//! record of it, and only then the writing.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt, lchown, symlink},
    },
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_platform::{resolve, stored_otherwise};

use crate::{
    Caller, Change, Content, File, Ledger, Recording, Result, Target, calls::Opening, disk,
    merge::merge, net, store::Store,
};

/// A plan. It gives the changes their way wherever they clash with someone else's.
#[derive(Default)]
pub struct Restore {
    /// From what is there to what is to be, one for each path.
    pub changes: Vec<Change>,
    pub clashes: Vec<PathBuf>,
    /// The paths that are left alone, each with the reason.
    pub skipped: Vec<(PathBuf, String)>,
    /// The files that are already as they are to be.
    pub unchanged: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Applied {
    pub written: Vec<PathBuf>,
    pub deleted: Vec<PathBuf>,
    pub failed: Vec<(PathBuf, String)>,
}

impl Ledger {
    /// `changes` are in the order in which to make them.
    pub fn plan(&self, changes: Vec<Change>) -> Result<Restore> {
        let root = &self.options.project.root;
        if let Err(error) = fs::read_dir(root) {
            return Err(io::Error::other(format!("{}: {error}", root.display())).into());
        }
        let mut restore = Restore::default();
        let (unproven, proven): (Vec<_>, _) =
            changes.into_iter().partition(|change| change.is_unproven);
        for (path, chain) in net(unproven) {
            if chain.iter().any(Change::is_of_a_file) {
                restore.skipped.push((path, "someone else may have made that change".into()));
            }
        }
        self.write(|books| {
            for (path, chain) in net(proven) {
                self.plan_path(&books.store, path, &chain, &mut restore)?;
            }
            Ok(())
        })?;
        restore.drop_blocked(root);
        Ok(restore)
    }

    /// Stores the plan as a step, durably: it is the way back. Returns the step's id.
    pub fn announce(
        self: &Arc<Self>,
        restore: &mut Restore,
        caller: &Caller,
    ) -> Result<(String, Recording)> {
        let root = &self.options.project.root;
        let targets = restore.changes.iter().map(|change| Target::file(root.join(&change.path)));
        let opening =
            Opening { targets: targets.collect(), is_planned: true, ..Opening::default() };
        let call = self.write(|books| {
            let call = self.begin(&books.store, caller, opening)?;
            for change in &mut restore.changes {
                change.order = call.number;
            }
            books.store.set_changes(call.number, &restore.changes)?;
            Ok(call)
        })?;
        let announced = (call.id.clone(), Recording::new(self, call));
        self.sync()?;
        Ok(announced)
    }

    /// One path's failure is reported and does not stop the others.
    pub fn apply(&self, restore: &Restore) -> Applied {
        // Deleting from the bottom up makes way where a file and a folder swap places.
        let (deletions, writes): (Vec<_>, Vec<_>) =
            restore.changes.iter().partition(|change| change.after.is_none());
        let mut applied = Applied::default();
        for change in deletions.into_iter().rev().chain(writes) {
            let path = change.path.clone();
            match self.apply_one(change) {
                Err(why) => applied.failed.push((path, why.to_string())),
                Ok(()) if change.after.is_some_and(|file| !file.is_folder()) => {
                    applied.written.push(path);
                }
                Ok(()) if change.is_of_a_file() => applied.deleted.push(path),
                Ok(()) => {}
            }
        }
        applied.deleted.sort();
        applied
    }

    fn plan_path(
        &self,
        store: &Store,
        path: PathBuf,
        chain: &[Change],
        restore: &mut Restore,
    ) -> Result<()> {
        let present = self.present_in(store, &path)?;
        let mut wanted = present;
        let mut has_clash = false;
        for change in chain {
            let merged = merge(store, change, wanted)?;
            wanted = merged.version;
            has_clash |= merged.has_clash;
        }
        let change = Change::new(path, present, wanted);
        if present == wanted {
            if chain.iter().any(Change::is_of_a_file) {
                restore.unchanged.push(change.path);
            }
            return Ok(());
        }
        if !change.is_saved() {
            let why = "it is or was too large to save, or could not be read";
            restore.skipped.push((change.path, why.into()));
            return Ok(());
        }
        if let Some(File { content: Content::Saved(hash), .. }) = wanted
            && !store.keep(hash)?
        {
            return Err(crate::Error::Gone);
        }
        if has_clash && change.is_of_a_file() {
            restore.clashes.push(change.path.clone());
        }
        restore.changes.push(change);
        Ok(())
    }

    fn apply_one(&self, change: &Change) -> io::Result<()> {
        let path = self.options.project.root.join(&change.path);
        let bytes = match change.after {
            Some(File { content: Content::Saved(hash), .. }) => {
                self.content(hash).map_err(io::Error::other)?
            }
            _ => Vec::new(),
        };
        if change.after.is_some() {
            make_way(&path)?;
        }
        let _lock = disk::lock(&path)?;
        // An editor may have saved the file since the plan, and that is in no record.
        let present = self.present(&change.path).map_err(io::Error::other)?;
        if present == change.after {
            return Ok(());
        }
        if present != change.before {
            return Err(io::Error::other("changed during the restore"));
        }
        match (present, change.after) {
            (Some(old), Some(new))
                if old.content == new.content && !old.is_link() && !new.is_link() => {}
            (Some(old), Some(new)) if old.is_regular() && new.is_regular() => {
                disk::replace(&path, &path.symlink_metadata()?, &bytes)?;
            }
            (old, new) => {
                match old {
                    // Others' files keep a folder.
                    Some(old) if old.is_folder() && new.is_none() => _ = fs::remove_dir(&path),
                    Some(old) if old.is_folder() => fs::remove_dir(&path)?,
                    Some(_) => fs::remove_file(&path)?,
                    None => {}
                }
                match new {
                    Some(new) if new.is_folder() => match stored_otherwise(&path) {
                        // The plan removes that one, and others' files have kept it.
                        Some(stored) if stored.is_dir() => fs::rename(stored, &path)?,
                        _ => fs::create_dir(&path)?,
                    },
                    Some(new) if new.is_link() => symlink(OsStr::from_bytes(&bytes), &path)?,
                    Some(_) => {
                        let mut draft = disk::draft_beside(&path)?;
                        draft.write_all(&bytes)?;
                        draft.persist_noclobber(&path)?;
                    }
                    None => {}
                }
            }
        }
        change.after.map_or(Ok(()), |file| set_access(&path, file))
    }
}

impl Restore {
    /// Takes out what could only be written by removing something that is not in the plan.
    fn drop_blocked(&mut self, root: &Path) {
        let planned: BTreeMap<_, _> =
            self.changes.iter().map(|change| (root.join(&change.path), change.after)).collect();
        let is_in_the_way = |folder: &Path| match planned.get(folder) {
            Some(after) => after.is_some_and(|file| !file.is_folder()),
            None => folder.symlink_metadata().is_ok_and(|file| !file.is_dir()),
        };
        let is_taken = |path: &Path| {
            stored_otherwise(path).is_some_and(|stored| planned.get(&stored) != Some(&None))
        };
        let holds_others = |folder: &Path| {
            let all = Target { is_deep: true, ..Target::file(folder.into()) }.paths();
            all.is_none_or(|all| all.iter().any(|path| !planned.contains_key(path)))
        };
        self.changes.retain(|change| {
            let Some(after) = change.after else { return true };
            let path = root.join(&change.path);
            let why = if path.ancestors().skip(1).any(is_in_the_way) {
                "a folder on its way is now a file or a link"
            } else if path.ancestors().any(is_taken) {
                "its name, or that of a folder on its way, is now taken in another case"
            } else if !after.is_folder()
                && change.before.is_some_and(File::is_folder)
                && holds_others(&path)
            {
                "it is now a folder with other files in it"
            } else {
                return true;
            };
            if !self.clashes.contains(&change.path) {
                self.clashes.push(change.path.clone());
            }
            self.skipped.push((change.path.clone(), why.into()));
            false
        });
    }
}

/// Makes the folders above a path, unless a link would lead the write elsewhere.
fn make_way(path: &Path) -> io::Result<()> {
    let Some(folder) = path.parent() else { return Ok(()) };
    let nearest = folder.ancestors().find(|up| up.symlink_metadata().is_ok()).unwrap_or(folder);
    if resolve(nearest) != nearest {
        return Err(io::Error::other("a folder on its way is now a link"));
    }
    fs::create_dir_all(folder)
}

fn set_access(path: &Path, file: File) -> io::Result<()> {
    let present = path.symlink_metadata()?;
    if let Some((user, group)) = file.owner
        && (user, group) != (present.uid(), present.gid())
    {
        // Only root may give a file away.
        let _ = lchown(path, Some(user), Some(group));
    }
    if !file.is_link() && path.symlink_metadata()?.mode() != file.mode {
        fs::set_permissions(path, Permissions::from_mode(file.mode & 0o7777))?;
    }
    Ok(())
}
