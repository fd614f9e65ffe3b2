//! Compares two checkpoints, and turns the workspace from one into the other.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    ops::Bound,
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use agentd_protocol::{Checkpoint, Error, ErrorKind, Restored};

use super::{Store, store::failed};

const MAX_PATCH_BYTES: u64 = 4 << 20;

/// A path that differs, and what it has to become.
struct Change {
    path: PathBuf,
    /// Git's mode and blob, unless the path has to go.
    wanted: Option<(String, String)>,
}

impl Store {
    /// The patch, and whether it was cut short.
    pub fn diff(&self, from: &str, to: &str) -> Result<(String, bool), Error> {
        self.ensure(from).and(self.ensure(to))?;
        let mut git = self
            .git
            .spawn(&["diff-tree", "-p", "-M", "--relative=files/", from, to])
            .map_err(failed)?;
        let mut patch = Vec::new();
        let read = git
            .stdout
            .take()
            .map_or(Ok(0), |out| out.take(MAX_PATCH_BYTES).read_to_end(&mut patch));
        git.wait().and(read).map_err(failed)?;
        Ok((String::from_utf8_lossy(&patch).into(), patch.len() as u64 == MAX_PATCH_BYTES))
    }

    pub fn ensure(&self, tree: &str) -> Result<(), Error> {
        let gone = "that checkpoint is not in this folder's store: it was taken elsewhere, or is older than checkpoints.keepDays";
        self.git
            .run(&["cat-file", "-e", tree])
            .map(drop)
            .map_err(|_| Error::new(ErrorKind::NotFound, gone))
    }

    /// `present` has just been taken. One path's failure is reported and does not stop the others.
    pub fn restore(
        &self,
        present: &str,
        wanted: &str,
        checkpoint: Checkpoint,
    ) -> Result<Restored, Error> {
        let mut restored =
            Restored { checkpoint, written: vec![], deleted: vec![], skipped: vec![] };
        self.apply(present, wanted, &mut restored).map(|()| restored).map_err(failed)
    }

    fn apply(&self, present: &str, wanted: &str, restored: &mut Restored) -> io::Result<()> {
        let _lock = self.lock()?;
        let untouchable = &self.skipped(present)? | &self.skipped(wanted)?;
        let mut changes = self.changes(present, wanted)?;
        // Deleting first makes way where a file and a folder swap places.
        changes.sort_by_key(|change| change.wanted.is_some());
        let mut git = self.git.spawn(&["cat-file", "--batch"])?;
        let pipes = git.stdin.take().zip(git.stdout.take().map(BufReader::new));
        let (mut ask, mut answers) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        for Change { path, wanted } in changes {
            let name = path.to_string_lossy().into_owned();
            let done = match &wanted {
                _ if is_covered(&untouchable, &path) => {
                    Err(io::Error::other("ignored or too large at one of the two points"))
                }
                None => self.delete(&path),
                Some((mode, blob)) => {
                    self.write(&path, mode, &read_blob(&mut ask, &mut answers, blob)?)
                }
            };
            match (done, wanted) {
                (Ok(()), Some(_)) => restored.written.push(name),
                (Ok(()), None) => restored.deleted.push(name),
                (Err(why), _) => restored.skipped.push(format!("{name}: {why}")),
            }
        }
        drop(ask);
        git.wait().map(drop)
    }

    fn skipped(&self, tree: &str) -> io::Result<BTreeSet<PathBuf>> {
        let list = self.git.run(&["cat-file", "blob", &format!("{tree}:skipped")])?;
        Ok(list
            .split(|&byte| byte == 0)
            .filter(|path| !path.is_empty())
            .map(|path| OsStr::from_bytes(path).into())
            .collect())
    }

    /// Git prints `:MODE MODE BLOB BLOB STATUS`, and then the path.
    fn changes(&self, from: &str, to: &str) -> io::Result<Vec<Change>> {
        let raw = self.git.run(&[
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            "--relative=files/",
            from,
            to,
        ])?;
        let fields: Vec<_> = raw.split(|&byte| byte == 0).collect();
        let change = |pair: &[&[u8]]| {
            let about = String::from_utf8_lossy(pair[0]);
            let [_, mode, _, blob, status] = about.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(Change {
                path: OsStr::from_bytes(pair[1]).into(),
                wanted: (status != "D").then(|| (mode.into(), blob.into())),
            })
        };
        fields
            .chunks_exact(2)
            .map(change)
            .collect::<Option<_>>()
            .ok_or_else(|| io::Error::other("unreadable diff"))
    }

    fn delete(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(self.root.join(path))?;
        let folders = path.ancestors().skip(1).filter(|folder| *folder != Path::new(""));
        let _ = folders.map(|folder| self.root.join(folder)).try_for_each(fs::remove_dir);
        Ok(())
    }

    /// Makes a new file and renames it into place, so that no link leads the write elsewhere.
    fn write(&self, path: &Path, mode: &str, content: &[u8]) -> io::Result<()> {
        let folders = path.ancestors().skip(1).filter(|folder| *folder != Path::new(""));
        if folders.into_iter().any(|folder| self.root.join(folder).is_symlink()) {
            return Err(io::Error::other("a folder on its way is now a link"));
        }
        let target = self.root.join(path);
        let draft = target.with_file_name(format!(".agentd-restore-{}", std::process::id()));
        fs::create_dir_all(target.parent().unwrap_or(&self.root))?;
        let old = target.symlink_metadata().ok();
        if old.as_ref().is_some_and(fs::Metadata::is_dir) {
            fs::remove_dir(&target)?;
        }
        let made = if mode == "120000" {
            symlink(OsStr::from_bytes(content), &draft)
        } else {
            create(&draft, content, mode == "100755", old.filter(fs::Metadata::is_file))
        };
        made.and_then(|()| fs::rename(&draft, target))
            .inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}

/// Git knows only whether a file is executable, so the rest of an `old` file's mode stays.
fn create(
    path: &Path,
    content: &[u8],
    executable: bool,
    old: Option<fs::Metadata>,
) -> io::Result<()> {
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(if executable { 0o777 } else { 0o666 })
        .open(path)?;
    if let Some(mode) = old.map(|old| old.permissions().mode()) {
        let mode = if executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 };
        file.set_permissions(fs::Permissions::from_mode(mode))?;
    }
    file.write_all(content)
}

/// Whether a skipped path is this one, lies above it or lies below it.
fn is_covered(skipped: &BTreeSet<PathBuf>, path: &Path) -> bool {
    let next = skipped.range::<Path, _>((Bound::Included(path), Bound::Unbounded)).next();
    next.is_some_and(|next| next.starts_with(path))
        || path.ancestors().any(|above| skipped.contains(above))
}

fn read_blob(ask: &mut impl Write, answers: &mut impl BufRead, blob: &str) -> io::Result<Vec<u8>> {
    ask.write_all(format!("{blob}\n").as_bytes())?;
    let mut header = String::new();
    answers.read_line(&mut header)?;
    let length = header.split_whitespace().nth(2).and_then(|length| length.parse::<usize>().ok());
    let mut content =
        vec![0; length.ok_or_else(|| io::Error::other(format!("{blob} is missing")))? + 1];
    answers.read_exact(&mut content)?;
    content.pop();
    Ok(content)
}
