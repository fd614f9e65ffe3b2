//! Reads the checkpoint stores of version 0.1, so that their runs can still be taken back.
//!
//! Such a store is a bare repository for one folder. A checkpoint is a tree with the folder under
//! `files/`, and the blobs `skipped` and `private`, which list paths separated by NUL.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::socket::digest;

use crate::{Change, Content, Error, File, Ledger, Options, Result, Version, git::Git};

const FOLDER_MODE: u32 = 0o040_000;

pub struct Checkpoints {
    ledger: Arc<Ledger>,
    git: Git,
    /// The folder that was saved, which may lie below the project's root.
    folder: PathBuf,
}

impl Checkpoints {
    pub fn new(ledger: Arc<Ledger>, folder: PathBuf) -> Self {
        let directory = stores(&ledger.options).join(format!("{:016x}", digest(&folder)));
        let git = Git { directory, work_tree: None, env: ledger.options.env.clone() };
        let folder = folder.canonicalize().unwrap_or(folder);
        Self { ledger, git, folder }
    }

    /// What differs between two checkpoints, which are named by their trees' hashes. A path that
    /// either left out is not known to have changed.
    pub fn changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        let mut objects = self.git.objects()?;
        let mut list = |tree: &str, blob: &str| -> Result<BTreeSet<PathBuf>> {
            let list = objects.read(&format!("{tree}:{blob}")).ok().flatten().ok_or(Error::Gone)?;
            let paths = list.split(|&byte| byte == 0).filter(|path| !path.is_empty());
            Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
        };
        let skipped = &list(from, "skipped")? | &list(to, "skipped")?;
        let was_private = list(from, "private")?;
        let is_private = list(to, "private")?;
        let compare = ["diff-tree", "-r", "-t", "-z", "--no-renames", from, to];
        let raw = self.git.run(&compare, &[])?;
        let fields: Vec<_> = raw.split(|&byte| byte == 0).collect();

        self.ledger.write(|books| {
            let mut version = |mode: &str, object: &str, is_private: bool| -> Result<Version> {
                let mut mode = u32::from_str_radix(mode, 8).map_err(io::Error::other)?;
                let content = match mode {
                    0 => return Ok(None),
                    FOLDER_MODE => {
                        mode |= 0o755;
                        Content::Folder
                    }
                    _ => Content::Saved(
                        books.store.put(&objects.read(object)?.ok_or(Error::Gone)?)?.0,
                    ),
                };
                if is_private {
                    mode &= !0o077;
                }
                Ok(Some(File { content, mode, owner: None }))
            };
            let mut changes = Vec::new();
            // Git prints `:MODE MODE OBJECT OBJECT STATUS`, and then the path.
            for [about, path] in fields.as_chunks().0 {
                let about = String::from_utf8_lossy(about);
                let about: Vec<_> = about.trim_start_matches(':').split(' ').collect();
                let (Some(path), [old_mode, new_mode, old, new, _]) =
                    (path.strip_prefix(b"files/"), &about[..])
                else {
                    continue;
                };
                let path = Path::new(OsStr::from_bytes(path));
                if !path.ancestors().any(|above| skipped.contains(above)) {
                    changes.push(Change::new(
                        self.ledger.project().name_of(&self.folder.join(path)),
                        version(old_mode, old, was_private.contains(path))?,
                        version(new_mode, new, is_private.contains(path))?,
                    ));
                }
            }
            // Where a file and a folder swap places, git lists the two apart and in either order.
            changes.sort_by_key(|change| change.after.is_some());
            Ok(changes)
        })
    }
}

pub(crate) fn stores(options: &Options) -> PathBuf {
    options.home.join("checkpoints/v1")
}
