//! Tells a task's changes from everyone else's, in a commit and in the index. It changes neither.
//!
//! Files are compared as git stores them, so that line endings and filters make no difference.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use agentd_protocol::Error;

use crate::{
    objects::{Blob, Edits, Merge, Objects, Tree},
    work::TaskWork,
};

pub(crate) struct Separation<'a> {
    pub objects: &'a Objects<'a>,
    pub work: &'a TaskWork,
}

/// A task's changes to `HEAD`.
#[derive(Default)]
pub(crate) struct Separated {
    pub edits: Edits,
    /// The files of which a part of the work is committed already, with how many steps are not.
    pub steps_since_commit: BTreeMap<PathBuf, usize>,
    pub inseparable: BTreeSet<PathBuf>,
}

/// What became of work that no commit has.
pub(crate) struct Missing {
    /// Someone else's, which the task deleted or reverted.
    pub destroyed: BTreeSet<PathBuf>,
    /// The task's, which someone discarded or stashed.
    pub discarded: BTreeSet<PathBuf>,
}

impl Separation<'_> {
    /// `paths` are the task's files that differ from `HEAD`. The work began on the commit `start`.
    pub async fn of_head(
        &self,
        paths: &BTreeSet<PathBuf>,
        start: Option<&str>,
    ) -> Result<Separated, Error> {
        let Self { objects, work } = self;
        let head = objects.tree(&objects.head).await?;
        let mut separated = Separated::default();

        // The model or the user may have committed a file as it was between two steps.
        let mut committed = Tree::new();
        if let Some(start) = start.filter(|start| *start != objects.head) {
            // A rebase may have cost the repository that commit.
            let moved = objects.differences(start, Some(&objects.head)).await.unwrap_or_default();
            for (path, blob) in moved.into_iter().filter(|(path, _)| paths.contains(path)) {
                committed.extend(blob.map(|blob| (path, blob)));
            }
        }
        separated.steps_since_commit = self.find_in_steps(committed).await?;
        let continued = separated.steps_since_commit.keys().cloned().collect();
        let latest = self.stored("steps/0", &continued).await?;
        for path in &continued {
            separated.edits.insert(path.clone(), latest.get(path).cloned());
        }

        let rest = paths - &continued;
        for path in &rest & &work.deleted {
            separated.edits.insert(path, None);
        }
        let changed = &rest & &work.changed;
        let before = self.stored("before", &changed).await?;
        let after = self.stored("after", &changed).await?;
        let merges = changed.iter().map(|path| Merge {
            path,
            base: before.get(path),
            ours: head.get(path),
            theirs: after.get(path),
        });
        separated.edits.extend(objects.merge(merges.collect()).await?);

        for path in self.with_uncommitted_sources(&changed, &head, start).await? {
            separated.edits.remove(&path);
        }
        separated.inseparable = rest;
        separated.inseparable.retain(|path| !separated.edits.contains_key(path));
        separated.edits.retain(|path, blob| head.get(path) != blob.as_ref());
        Ok(separated)
    }

    /// `dirty` are the files that differ from `HEAD`. The work began on the commit `start`.
    pub async fn missing(
        &self,
        dirty: &BTreeSet<PathBuf>,
        start: Option<&str>,
    ) -> Result<Missing, Error> {
        let Self { objects, work } = self;
        let head = objects.tree(&objects.head).await?;
        let first = self.tree_or_none(start).await;
        let mut clean = &(&work.changed - dirty) - &work.secret;
        clean.retain(|path| head.contains_key(path));
        let before = self.stored("before", &(&clean | &work.deleted)).await?;
        let after = self.stored("after", &clean).await?;
        let mut missing = Missing { destroyed: BTreeSet::new(), discarded: BTreeSet::new() };
        for (path, was) in &before {
            let was_committed = [&head, &first].iter().any(|tree| tree.get(path) == Some(was));
            let is_as_at_first = work.deleted.contains(path) || after.get(path) == first.get(path);
            if !was_committed && is_as_at_first {
                missing.destroyed.insert(path.clone());
            } else if head.get(path) == Some(was) && after.get(path).is_some_and(|made| made != was)
            {
                missing.discarded.insert(path.clone());
            }
        }
        missing.destroyed.retain(|path| !work.copied.values().any(|source| source == path));
        Ok(missing)
    }

    /// Those of the files that were moved or copied from one with uncommitted changes.
    async fn with_uncommitted_sources(
        &self,
        paths: &BTreeSet<PathBuf>,
        head: &Tree,
        start: Option<&str>,
    ) -> Result<Vec<PathBuf>, Error> {
        let mut copied = self.work.copied.clone();
        copied.retain(|path, _| paths.contains(path));
        if copied.is_empty() {
            return Ok(Vec::new());
        }
        let sources = self.stored("sources", &copied.values().cloned().collect()).await?;
        let first = self.tree_or_none(start).await;
        copied.retain(|_, source| {
            let is_in = |tree: &Tree| {
                tree.get(source).zip(sources.get(source)).is_some_and(|(a, b)| a.has_content_of(b))
            };
            !is_in(head) && !is_in(&first)
        });
        Ok(copied.into_keys().collect())
    }

    /// A rebase may have cost the repository that commit.
    async fn tree_or_none(&self, commit: Option<&str>) -> Tree {
        match commit {
            Some(commit) => self.objects.tree(commit).await.unwrap_or_default(),
            None => Tree::new(),
        }
    }

    /// What the index needs once `edits` to the commit `parent` are committed, or else stashed: what
    /// others have staged stays staged, and nothing of the task's does.
    pub async fn of_index(
        &self,
        parent: &str,
        edits: &Edits,
        is_committed: bool,
    ) -> Result<Edits, Error> {
        let objects = self.objects;
        let staged = objects.differences(parent, None).await?;
        let old = objects.tree(parent).await?;
        let with_task = |path: &PathBuf| edits.get(path).map_or(old.get(path), Option::as_ref);
        let sides = |path: &PathBuf| -> (Option<&Blob>, Option<&Blob>) {
            let with = with_task(path);
            let without = old.get(path);
            if is_committed { (without, with) } else { (with, without) }
        };

        let half_done = self.staged_half_done(&staged, &old).await?;

        let mut wanted = Edits::new();
        let mut merges = Vec::new();
        for path in edits.keys().chain(&half_done) {
            let (base, theirs) = sides(path);
            match staged.get(path) {
                Some(ours) if !half_done.contains(path) => {
                    merges.push(Merge { path, base, ours: ours.as_ref(), theirs });
                }
                _ => _ = wanted.insert(path.clone(), theirs.cloned()),
            }
        }
        wanted.extend(objects.merge(merges).await?);
        Ok(wanted)
    }

    /// The files that were staged between two of the task's steps, with nothing but its changes to
    /// `old` in them.
    async fn staged_half_done(
        &self,
        staged: &Edits,
        old: &Tree,
    ) -> Result<BTreeSet<PathBuf>, Error> {
        let mut suspects = Tree::new();
        let mut committed = Tree::new();
        for (path, blob) in staged.iter().filter(|(path, _)| self.work.has(path)) {
            if let Some(blob) = blob {
                suspects.insert(path.clone(), blob.clone());
            }
            if let Some(blob) = old.get(path) {
                committed.insert(path.clone(), blob.clone());
            }
        }
        let before = self.stored("before", &suspects.keys().cloned().collect()).await?;
        let committed = self.find_in_steps(committed).await?;
        let mut half_done = BTreeSet::new();
        for (path, back) in self.find_in_steps(suspects).await? {
            let began_with_old = before.get(&path) == old.get(&path);
            let passed_through_old = committed.get(&path).is_some_and(|&then| then > back);
            if began_with_old || passed_through_old {
                half_done.insert(path);
            }
        }
        Ok(half_done)
    }

    /// For each of the files that the task once had in this very state: how many steps ago.
    async fn find_in_steps(&self, mut files: Tree) -> Result<BTreeMap<PathBuf, usize>, Error> {
        let mut found = BTreeMap::new();
        for back in 0..=self.work.steps {
            let paths = files.keys().cloned().collect();
            for (path, blob) in self.stored(&format!("steps/{back}"), &paths).await? {
                if files.get(&path) == Some(&blob) {
                    files.remove(&path);
                    found.insert(path, back);
                }
            }
        }
        Ok(found)
    }

    async fn stored(&self, tree: &str, paths: &BTreeSet<PathBuf>) -> Result<Tree, Error> {
        self.objects.store(&self.work.folder.join(tree), paths).await
    }
}
