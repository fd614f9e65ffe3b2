//! A session's changes as they stand in the files now, by file and hunk.

use std::{
    collections::BTreeSet,
    path::{Component, Path, PathBuf},
};

use agentd_protocol::{Error, ErrorKind, ReviewedFile, text::clip};
use agentd_secrets::Secrets;
use agentd_workspace::{Change, Version};

use crate::ledger::{FileMove, History, changed_files};

const MAX_SHOWN_BYTES: usize = 4 << 20;

pub struct ReviewedChanges {
    pub(super) history: History,
    /// From each file without the session's changes to the file as it is.
    changes: Vec<Change>,
    /// Their lines are not shown.
    secret: BTreeSet<PathBuf>,
}

impl ReviewedChanges {
    /// `is_secret` is given real paths.
    pub fn new(history: History, is_secret: impl Fn(&Path) -> bool) -> Result<Self, Error> {
        let mut own = history.in_effect()?.changes;
        let secret = history.secrets(&own, is_secret);
        own.retain(|change| !change.is_unproven);
        let ledger = &history.ledger;
        let mut changes = Vec::new();
        for change in ledger.sum(own)? {
            // Others may have changed the file since, and lines are counted as the user sees them.
            let present = ledger.present(&change.path)?;
            match ledger.merged(&change.clone().reversed(), present)? {
                Some(before) if before == present => {}
                Some(before) => changes.push(Change::new(change.path, before, present)),
                None => changes.push(change),
            }
        }
        Ok(Self { history, changes, secret })
    }

    /// Also says whether hunks are left out for their length.
    pub fn files(&self, secrets: &Secrets) -> Result<(Vec<ReviewedFile>, bool), Error> {
        let mut files = Vec::new();
        let mut bytes = 0;
        for of_file in self.changes.chunk_by(|one, next| one.path == next.path) {
            let Some(file) = changed_files(of_file.into()).pop() else { continue };
            let mut hunks = Vec::new();
            for change in of_file {
                if bytes <= MAX_SHOWN_BYTES && !self.secret.contains(&change.path) {
                    hunks.extend(self.history.ledger.hunks(change)?);
                }
            }
            for hunk in &mut hunks {
                let mut text = hunk.lines.join("\n");
                bytes += text.len();
                if secrets.mask_keeping_lines(&mut text) > 0 {
                    hunk.lines = text.split('\n').map(Into::into).collect();
                }
            }
            if bytes > MAX_SHOWN_BYTES {
                hunks.clear();
            }
            files.push(ReviewedFile { path: file.path, change: file.change, hunks });
        }
        Ok((files, bytes > MAX_SHOWN_BYTES))
    }

    /// Takes back the session's changes to a file, or one hunk of them.
    pub fn reject(&self, path: &str, hunk: Option<&str>) -> Result<FileMove, Error> {
        let path = self.name_of(path)?;
        let of_file: Vec<_> = self.changes.iter().filter(|change| change.path == path).collect();
        let missing = |what: String| {
            Error::new(
                ErrorKind::NotFound,
                format!("{what}; `agentctl review` shows what there is"),
            )
        };
        if of_file.is_empty() {
            return Err(missing(format!("the session has not changed {}", path.display())));
        }
        let Some(id) = hunk else {
            let all = of_file.into_iter().rev().map(|change| change.clone().reversed());
            return Ok(self.history.making(all.collect()));
        };
        for change in of_file {
            if let Some(back) = self.history.ledger.without_hunk(change, id)? {
                return Ok(self.history.making(vec![back]));
            }
        }
        Err(missing(format!("{} has no hunk {:?}, or no longer", path.display(), clip(id, 40))))
    }

    /// A path from the project's root, or an absolute one, as the ledger names it.
    pub(super) fn name_of(&self, path: &str) -> Result<PathBuf, Error> {
        let name = self.history.ledger.project().name_of(path.as_ref());
        let name: PathBuf = name.components().filter(|part| *part != Component::CurDir).collect();
        let is_within = name.components().all(|part| matches!(part, Component::Normal(_)));
        if is_within || self.changes.iter().any(|change| change.path == name) {
            return Ok(name);
        }
        let problem = format!("{:?} is not in the project; name it from the root", clip(path, 200));
        Err(Error::new(ErrorKind::InvalidParams, problem))
    }

    /// The version whose lines the hunks count. It is the present one, unless someone's later change clashes.
    pub(super) fn shown(&self, path: &Path) -> Result<Version, Error> {
        match self.changes.iter().rfind(|change| change.path == path) {
            Some(change) => Ok(change.after),
            None => Ok(self.history.ledger.present(path)?),
        }
    }

    pub(super) fn before(&self, path: &Path) -> Version {
        self.changes.iter().find(|change| change.path == path).and_then(|change| change.before)
    }

    pub(super) fn is_secret(&self, path: &Path) -> bool {
        self.secret.contains(path)
    }
}
