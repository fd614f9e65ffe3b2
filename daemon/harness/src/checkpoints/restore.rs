//! Compares two checkpoints, and turns the workspace from one into the other.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    ops::Bound,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use agentd_protocol::{Error, ErrorKind, Restored};

use super::{Store, store::failed, walk::as_path};

const MAX_PATCH_BYTES: u64 = 4 << 20;

/// A path that differs, and what it has to become.
struct Change {
    path: PathBuf,
    /// The blob that it holds now, unless it does not exist.
    present: Option<String>,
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
    pub fn restore(&self, present: &str, wanted: &str, report: &mut Restored) -> Result<(), Error> {
        self.apply(present, wanted, report).map_err(failed)
    }

    fn apply(&self, present: &str, wanted: &str, report: &mut Restored) -> io::Result<()> {
        let _lock = self.lock()?;
        let mut untouchable =
            &self.listed(present, "skipped")? | &self.listed(wanted, "skipped")?;
        let private = self.listed(wanted, "private")?;
        let mut changes = self.changes(present, wanted)?;
        // Ignore rules come first, because what they will ignore could not be brought back again.
        // Then deleting makes way where a file and a folder swap places.
        let is_rules = |change: &Change| change.path.ends_with(".gitignore");
        changes.sort_by_key(|change| (!is_rules(change), change.wanted.is_some()));
        let rules = changes.iter().filter(|change| is_rules(change)).count();

        let mut git = self.git.spawn(&["cat-file", "--batch"])?;
        let pipes = git.stdin.take().zip(git.stdout.take().map(BufReader::new));
        let (mut ask, mut answers) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        for (number, Change { path, present, wanted }) in changes.into_iter().enumerate() {
            if number == rules && rules > 0 {
                untouchable.extend(
                    self.list()
                        .iter()
                        .flat_map(|now| &now.skipped)
                        .map(|path| as_path(path).into()),
                );
            }
            let mut blob = |id: &String| read_blob(&mut ask, &mut answers, id);
            let expected = present.as_ref().map(&mut blob).transpose()?;
            let content = wanted.as_ref().map(|(_, id)| blob(id)).transpose()?;
            let done = match wanted.as_ref().zip(content) {
                _ if is_covered(&untouchable, &path) => {
                    Err(io::Error::other("ignored or too large at one of the two points"))
                }
                _ if !self.still_holds(&path, expected) => {
                    Err(io::Error::other("changed during the restore"))
                }
                None => self.delete(&path),
                Some(((mode, _), content)) => self.write(&path, mode, &content, &private),
            };
            let name = path.to_string_lossy().into_owned();
            match (done, wanted) {
                (Ok(()), Some(_)) => report.written.push(name),
                (Ok(()), None) => report.deleted.push(name),
                (Err(why), _) => report.skipped.push(format!("{name}: {why}")),
            }
        }
        drop(ask);
        git.wait().map(drop)
    }

    /// An editor may have saved the file since the present was taken, and that is in no checkpoint.
    fn still_holds(&self, path: &Path, expected: Option<Vec<u8>>) -> bool {
        match expected {
            Some(expected) => self.content(path).is_ok_and(|(_, found)| found == expected),
            None => !self.root.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir()),
        }
    }

    fn listed(&self, tree: &str, blob: &str) -> io::Result<BTreeSet<PathBuf>> {
        let list = self.git.run(&["cat-file", "blob", &format!("{tree}:{blob}")])?;
        Ok(list
            .split(|&byte| byte == 0)
            .filter(|path| !path.is_empty())
            .map(|path| as_path(path).into())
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
            let [_, mode, old, blob, status] = about.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(Change {
                path: as_path(pair[1]).into(),
                present: (status != "A").then(|| old.into()),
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
    fn write(
        &self,
        path: &Path,
        mode: &str,
        content: &[u8],
        private: &BTreeSet<PathBuf>,
    ) -> io::Result<()> {
        let access = |path: &Path| if private.contains(path) { 0o700 } else { 0o777 };
        for folder in path.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev().skip(1) {
            match self.root.join(folder).symlink_metadata() {
                Ok(found) if found.is_dir() => {}
                Ok(_) => {
                    return Err(io::Error::other("a folder on its way is now a file or a link"));
                }
                Err(_) => {
                    fs::DirBuilder::new().mode(access(folder)).create(self.root.join(folder))?
                }
            }
        }
        let target = self.root.join(path);
        let draft = target.with_file_name(format!(".agentd-restore-{}", std::process::id()));
        let old = target.symlink_metadata().ok();
        if old.as_ref().is_some_and(fs::Metadata::is_dir) {
            fs::remove_dir(&target)?;
        }
        let made = if mode == "120000" {
            symlink(as_path(content), &draft)
        } else {
            create(
                &draft,
                content,
                access(path) & if mode == "100755" { 0o777 } else { 0o666 },
                old.filter(fs::Metadata::is_file),
            )
        };
        made.and_then(|()| fs::rename(&draft, target))
            .inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}

/// Git knows only whether a file is executable, so the rest of an `old` file's mode stays.
fn create(path: &Path, content: &[u8], mode: u32, old: Option<fs::Metadata>) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    let executable = mode & 0o100 != 0;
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
