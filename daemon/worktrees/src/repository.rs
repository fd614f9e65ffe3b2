//! A repository's refs and objects. Nothing here reads or writes a checkout's files.

use std::path::{Path, PathBuf};

use agentd_protocol::{ChangeKind, ChangedFile};

use crate::{
    Result, failed,
    git::{Env, Git, fields, path_of},
};

/// The mode that a tree gives a submodule.
const SUBMODULE: &str = "160000";

#[derive(Clone)]
pub(crate) struct Repository {
    /// It runs outside any sandbox, in the user's checkout.
    pub git: Git,
}

/// How one path differs between two trees.
#[derive(Clone)]
pub(crate) struct Difference {
    pub path: PathBuf,
    pub change: ChangeKind,
    /// The mode and the object, which are zeros where there is no file.
    pub old: (String, String),
    pub new: (String, String),
}

pub(crate) struct Merged {
    /// With conflicts, some of its files have markers.
    pub tree: String,
    /// Each as `MODE OBJECT STAGE\tPATH`.
    pub stages: Vec<String>,
    /// The lines that open and close a conflict.
    pub marks: [String; 2],
}

impl Repository {
    pub fn new(checkout: &Path, env: &Env) -> Self {
        Self { git: Git::new(checkout, env) }
    }

    pub async fn resolve(&self, revision: &str) -> Result<Option<String>> {
        self.git.run(&["rev-parse", "-q", "--verify", "--end-of-options", revision]).answer().await
    }

    pub async fn tip(&self, branch: &str) -> Result<Option<String>> {
        self.resolve(&format!("refs/heads/{branch}")).await
    }

    pub async fn tree_of(&self, commit: &str) -> Result<String> {
        self.git.run(&["rev-parse", &format!("{commit}^{{tree}}")]).text().await
    }

    pub async fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        Ok(self.git.run(&["merge-base", "--is-ancestor", earlier, later]).answer().await?.is_some())
    }

    pub async fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        self.git.run(&["merge-base", one, other]).answer().await
    }

    /// The ref gets a log, so that what it named before stays within reach.
    pub async fn set_ref(&self, name: &str, commit: &str) -> Result<()> {
        self.git.run(&["update-ref", "--create-reflog", "-m", "agentd", name, commit]).done().await
    }

    pub async fn delete_ref(&self, name: &str) -> Result<()> {
        self.git.run(&["update-ref", "-d", name]).done().await
    }

    /// A commit of agentd's own, which needs neither the user's name nor their key.
    pub async fn own_commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut git = self.git.clone();
        for (name, value) in [
            ("GIT_AUTHOR_NAME", "agentd"),
            ("GIT_COMMITTER_NAME", "agentd"),
            ("GIT_AUTHOR_EMAIL", "agentd@localhost"),
            ("GIT_COMMITTER_EMAIL", "agentd@localhost"),
        ] {
            git = git.with(name, value);
        }
        let mut command = git.run(&["commit-tree", "--no-gpg-sign", "-m", message, tree]);
        for parent in parents {
            command = command.arg("-p").arg(parent);
        }
        command.text().await
    }

    /// Makes to `onto` the changes that lead from `base` to `work`. Each names a commit or a tree.
    pub async fn merge(&self, base: &str, onto: &str, work: &str) -> Result<Merged> {
        // Before 2.40, git takes the base of a merge only from the history.
        let root = self.own_commit(&format!("{base}^{{tree}}"), &[], "base").await?;
        let ours = self.own_commit(&format!("{onto}^{{tree}}"), &[&root], "target").await?;
        let theirs = self.own_commit(&format!("{work}^{{tree}}"), &[&root], "work").await?;
        let arguments = ["merge-tree", "--write-tree", "-z", "--no-messages", &ours, &theirs];
        let output = self.git.run(&arguments).output().await?;
        let mut parts = fields(&output.stdout).map(|part| String::from_utf8_lossy(part).into());
        let (Some(tree), Some(0 | 1)) = (parts.next(), output.code) else {
            let complaint = output.complaint();
            return Err(failed(format!(
                "git cannot merge; it has to be 2.38 or later: {complaint}"
            )));
        };
        let stages: Vec<_> = parts.collect();
        if output.code == Some(1) && stages.is_empty() {
            return Err(failed(
                "the work conflicts with how folders were renamed; merge the target into the worktree by hand",
            ));
        }
        Ok(Merged { tree, stages, marks: [format!("<<<<<<< {ours}"), format!(">>>>>>> {theirs}")] })
    }

    /// Whether `tip` has all that a commit changes.
    pub async fn has_changes_of(&self, tip: &str, commit: &str) -> Result<bool> {
        let merged = self.merge(&format!("{commit}^"), tip, commit).await?;
        Ok(merged.stages.is_empty() && merged.tree == self.tree_of(tip).await?)
    }

    /// Each of the two names a commit or a tree.
    pub async fn differences(&self, from: &str, to: &str) -> Result<Vec<Difference>> {
        let arguments =
            ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to];
        let output = self.git.run(&arguments).bytes().await?;
        let mut parts = fields(&output);
        let mut all = Vec::new();
        while let (Some(about), Some(path)) = (parts.next(), parts.next()) {
            let about = String::from_utf8_lossy(about);
            let words: Vec<_> = about.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old, new, status] = words[..] else { continue };
            all.push(Difference {
                path: path_of(path),
                change: match status {
                    "A" => ChangeKind::Added,
                    "D" => ChangeKind::Deleted,
                    _ => ChangeKind::Modified,
                },
                old: (old_mode.into(), old.into()),
                new: (new_mode.into(), new.into()),
            });
        }
        Ok(all)
    }

    /// The path and the commit of each submodule in a commit or a tree.
    pub async fn submodules(&self, tree: &str) -> Result<Vec<(PathBuf, String)>> {
        let output = self.git.run(&["ls-tree", "-r", "-z", tree]).bytes().await?;
        let start = format!("{SUBMODULE} commit ");
        let entries = fields(&output).filter_map(|entry| entry.strip_prefix(start.as_bytes()));
        let parts = entries.filter_map(|entry| {
            let tab = entry.iter().position(|&byte| byte == b'\t')?;
            Some((path_of(&entry[tab + 1..]), String::from_utf8_lossy(&entry[..tab]).into()))
        });
        Ok(parts.collect())
    }
}

impl Difference {
    pub fn is_submodule(&self) -> bool {
        self.new.0 == SUBMODULE
    }

    pub fn for_people(&self) -> ChangedFile {
        ChangedFile { path: self.path.to_string_lossy().into(), change: self.change }
    }
}

impl Merged {
    pub fn conflicting_files(&self) -> Vec<String> {
        let paths = self.stages.iter().filter_map(|stage| Some(stage.split_once('\t')?.1.into()));
        let mut files: Vec<String> = paths.collect();
        files.dedup();
        files
    }
}
