//! The files of a worktree that are in no commit. A landing's check must not lean on them, and a
//! removal must not lose them. Caches do not count, nor does what the worktree had when it was ready.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use agentd_platform::blocking;
use agentd_protocol::now_ms;

use crate::{
    Result,
    aside::{Occupant, below, keep},
    checkout::cache_around,
    git::Git,
    includes,
    landing::Candidate,
    open::OpenWorktree,
};

const MAX_COMPARED_BYTES: u64 = 64 << 20;

/// By the file or folder that git names, the files there that have changed.
type LooseFiles = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

/// What is out of the worktree while a check runs.
pub struct Aside {
    files: LooseFiles,
    /// Unix milliseconds.
    since: u64,
}

impl OpenWorktree {
    /// Leaves the worktree as a new one of the commit would be before its set-up, but for its caches.
    pub async fn set_aside(&self, candidate: &Candidate) -> Result<Aside> {
        let Self { worktree, toolkit, .. } = self;
        let mut files = self.loose(candidate.left_out.clone(), worktree.record.ready_at).await?;
        let root = worktree.folder.clone();
        let origin = worktree.origin().to_owned();
        let (files, paths) = blocking(move || {
            let mut paths = BTreeSet::new();
            for (top, changed) in &mut files {
                // What the user's checkout has alike will be there after the landing too.
                changed.retain(|path| !are_alike(&root.join(path), &origin.join(path)));
                let all = below(&root.join(top)).filter(|(_, about)| !about.is_dir());
                if all.count() == changed.len() {
                    paths.insert(top.clone());
                } else {
                    paths.extend(changed.clone());
                }
            }
            files.retain(|_, changed| !changed.is_empty());
            Ok((files, paths))
        })
        .await?;
        if !paths.is_empty() {
            let origin = worktree.origin().to_owned();
            let mut wanted =
                includes::wanted(&Git::new(&origin, &toolkit.env), &origin, false).await?;
            wanted.retain(|path| path.ancestors().any(|above| paths.contains(above)));
            worktree.set_aside(paths).await?;
            let root = worktree.folder.clone();
            blocking(move || includes::copy(&wanted, &origin, &root)).await?;
        }
        Ok(Aside { files, since: now_ms() })
    }

    /// Returns what was set aside and has not been made again. The rest is known to be no one's work.
    pub async fn put_back(&mut self, aside: Aside) -> Result<BTreeSet<PathBuf>> {
        let unstaged = self.checkout.dirty().await?.into_iter().map(|(path, _)| path);
        let mut made_again = self.loose(unstaged.collect(), aside.since).await?;
        let root = self.worktree.folder.clone();
        let originals = self.worktree.aside_files();
        let mut missed = aside.files;
        let missed = blocking(move || {
            // A set-up or a check may only supply a first version of a file, such as local settings
            // or a database, which someone has added to since.
            let is_made_again = |path: &PathBuf| are_alike(&root.join(path), &originals.join(path));
            missed.retain(|_, files| !files.iter().all(is_made_again));
            Ok(BTreeSet::from_iter(missed.into_keys()))
        })
        .await?;
        self.worktree.put_back(Occupant::Deleted).await?;
        made_again.retain(|top, _| !missed.contains(top));
        let made_again = made_again.keys().map(|top| top.to_string_lossy().into()).collect();
        self.worktree
            .change(|record| {
                record.made_again = made_again;
                record.checked_at = now_ms();
            })
            .await?;
        Ok(missed)
    }

    /// For a removal. `left_out` is that of a snapshot.
    pub(crate) async fn keep_loose_files(
        &self,
        left_out: BTreeSet<PathBuf>,
        saved_elsewhere: &BTreeSet<PathBuf>,
    ) -> Result<()> {
        let record = &self.worktree.record;
        let mut loose = self.loose(left_out.clone(), record.ready_at).await?;
        loose.retain(|_, files| !files.is_subset(saved_elsewhere));
        if !record.made_again.is_empty() {
            let later = self.loose(left_out, record.checked_at).await?;
            loose.retain(|top, _| {
                later.contains_key(top) || !record.made_again.contains(&*top.to_string_lossy())
            });
        }
        let worktree = self.worktree.clone();
        blocking(move || keep(&worktree, loose.keys())).await
    }

    /// Of `paths` and the ignored files, those that have changed after this time in Unix milliseconds.
    async fn loose(&self, mut paths: BTreeSet<PathBuf>, since: u64) -> Result<LooseFiles> {
        let listing =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let ignored = self.checkout.git.run(&listing).paths().await?;
        paths.extend(ignored.iter().map(|path| path.components().collect()));
        let root = self.worktree.folder.clone();
        let is_cache = self.toolkit.is_cache;
        blocking(move || {
            let mut loose = LooseFiles::new();
            for top in &paths {
                let is_covered = top.ancestors().skip(1).any(|above| paths.contains(above));
                if is_covered || cache_around(&root, top, is_cache).is_some() {
                    continue;
                }
                for (file, about) in below(&root.join(top)) {
                    let name = file.strip_prefix(&root).unwrap_or(&file);
                    if !about.is_dir()
                        && changed_at(&about) > since
                        && cache_around(&root, name, is_cache).is_none()
                    {
                        loose.entry(top.clone()).or_default().insert(name.into());
                    }
                }
            }
            Ok(loose)
        })
        .await
    }
}

/// In Unix milliseconds.
fn changed_at(file: &fs::Metadata) -> u64 {
    (file.ctime() * 1000 + file.ctime_nsec() / 1_000_000) as u64
}

fn are_alike(one: &Path, other: &Path) -> bool {
    let size = |path: &Path| path.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
    size(one).is_some_and(|bytes| bytes <= MAX_COMPARED_BYTES && Some(bytes) == size(other))
        && fs::read(one).ok() == fs::read(other).ok()
}
