//! Makes a worktree, or makes one again whose folder is gone.

use std::path::{Path, PathBuf};

use agentd_platform::{blocking, resolve};
use agentd_protocol::{Error, ErrorKind, git_folders, now_ms};

use crate::{
    Result,
    checkout::{Checkout, Selection, cache_around},
    failed,
    git::{Git, Toolkit},
    includes,
    locks::Lock,
    open::OpenWorktree,
    record::{Record, State, VERSION, Worktree},
    removing::delete_folder,
    repository::Repository,
    store::{Worktrees, name_in_use},
    submodules,
};

const MAX_NAME_BYTES: usize = 64;

pub struct Request {
    /// The root of the checkout that it starts from.
    pub source: PathBuf,
    pub name: Option<String>,
    /// In place of the branch that is checked out.
    pub target: Option<String>,
    pub with_changes: bool,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Session,
    /// One task of agentd's own, such as an attempt. It also gets the installed dependencies.
    Temporary,
}

/// The user's uncommitted changes.
struct Carried {
    /// On top of the base. `None` if there are only `loose` files.
    commit: Option<String>,
    /// The files that are copied, as they may go into no commit.
    loose: Vec<PathBuf>,
}

impl Worktrees {
    /// A failure leaves nothing behind. The lock is that of [`Worktree::share`].
    pub async fn create(&self, request: Request, toolkit: &Toolkit) -> Result<(Worktree, Lock)> {
        let (record, carried) = self.plan(&request, toolkit).await?;
        self.free_branch(&record, toolkit).await?;
        let store = self.clone();
        let (mut worktree, lock) = blocking(move || store.add(record)).await?;
        let repository = Repository::new(worktree.origin(), &toolkit.env);
        if let Err(error) = claim_branch(&repository, &worktree).await {
            worktree.forget();
            let exists = repository.resolve(&worktree.branch_ref()).await?.is_some();
            return Err(if exists { name_in_use(worktree.name()) } else { error });
        }
        let filled = async {
            if let Some(commit) = &carried.commit {
                repository.set_ref(&worktree.own_ref("start"), commit).await?;
            }
            fill(&mut worktree, &request.source, carried.loose, toolkit).await
        };
        if let Err(error) = filled.await {
            worktree.discard(toolkit).await?;
            return Err(error);
        }
        Ok((worktree, lock))
    }

    /// Makes the folder again if it is gone, and finishes what a crash has cut short. The caller
    /// has the worktree's lock, and that for preparing it.
    pub async fn open(&self, mut worktree: Worktree, toolkit: &Toolkit) -> Result<OpenWorktree> {
        worktree.reload().await?;
        worktree.ensure_repository()?;
        worktree.delete_remains(toolkit).await?;
        let is_gone = worktree.record.state != State::Present || !worktree.folder.is_dir();
        if is_gone {
            worktree = self.revive(worktree, toolkit).await?;
        }
        if !worktree.record.git_folder.is_dir() {
            return Err(failed(format!(
                "git no longer knows the worktree {0}; copy what you need from {0}, and then delete that folder",
                worktree.folder.display()
            )));
        }
        let mut open = OpenWorktree::new(worktree, toolkit).await?;
        if is_gone {
            open.show_conflicts().await?;
        }
        open.mend().await?;
        Ok(open)
    }

    async fn plan(&self, request: &Request, toolkit: &Toolkit) -> Result<(Record, Carried)> {
        let Request { source, name, target, with_changes, purpose } = request;
        let name = name.clone().unwrap_or_else(random_name);
        check_name(&name)?;
        let Some(git_folder) = git_folders::own(source) else {
            return Err(refusal(format!(
                "{} is in no git repository; run `git init` and commit",
                source.display()
            )));
        };
        let outer = self.around(source);
        let here = Repository::new(source, &toolkit.env);
        // This also gives git's own words for a repository that it will not use.
        here.git.run(&["rev-parse", "--git-dir"]).done().await?;
        let checked_out = here.git.run(&["symbolic-ref", "-q", "HEAD"]).answer().await?;
        let checked_out =
            checked_out.and_then(|it| Some(it.strip_prefix("refs/heads/")?.to_owned()));
        let base = match target {
            Some(branch) => here.tip(branch).await?.ok_or_else(|| {
                refusal(format!("there is no branch {branch:?}; `git branch` lists them"))
            })?,
            None => here.resolve("HEAD").await?.ok_or_else(|| {
                refusal("the repository has no commit yet; make a first one".into())
            })?,
        };
        if *with_changes && target.is_some() && *target != checked_out {
            return Err(refusal(
                "uncommitted changes can only come along to the branch that is checked out".into(),
            ));
        }
        let target = match &outer {
            Some(outer) => target.clone().or(outer.record.target.clone()),
            None => target.clone().or(checked_out),
        };
        if target.is_none() && *purpose == Purpose::Session {
            return Err(refusal(
                "HEAD is detached, so there is no branch to land on; `git switch` to one".into(),
            ));
        }
        let mut carried = Carried { commit: None, loose: Vec::new() };
        if *with_changes {
            carried = uncommitted(&here, source, &resolve(&git_folder), &base, toolkit).await?;
        }
        let record = Record {
            version: VERSION,
            branch: format!("agentd/{name}"),
            name,
            origin: outer.as_ref().map_or(source.clone(), |outer| outer.origin().into()),
            repository: resolve(&git_folders::shared(&git_folder)),
            target,
            base,
            start: carried.commit.clone(),
            has_carried: carried.commit.is_some(),
            is_temporary: *purpose == Purpose::Temporary,
            ..Record::default()
        };
        Ok((record, carried))
    }

    /// An earlier worktree of that name keeps the branch if a crash has cut its removal short.
    async fn free_branch(&self, new: &Record, toolkit: &Toolkit) -> Result<()> {
        let store = self.clone();
        let origin = new.origin.clone();
        let (all, _) = blocking(move || Ok(store.all(Some(&origin)))).await?;
        for mut other in all {
            if other.is_half_removed() && other.branch() == new.branch {
                other.finish_removal(toolkit).await?;
            }
        }
        Ok(())
    }

    async fn revive(&self, mut worktree: Worktree, toolkit: &Toolkit) -> Result<Worktree> {
        let repository = Repository::new(worktree.origin(), &toolkit.env);
        let earlier = worktree.record.clone();
        let record = &mut worktree.record;
        record.was_deleted |= record.state == State::Present;
        // A later worktree may have taken the name of one that has no branch.
        let has_branch =
            record.state != State::Removed && repository.tip(&record.branch).await?.is_some();
        if !has_branch {
            if record.state == State::Saved {
                record.was_deleted = true;
            }
            if !record.was_deleted
                && let Some(target) = &record.target
                && let Some(tip) = repository.tip(target).await?
            {
                record.base = tip;
            }
            record.branch = unused_branch(&repository, &record.name).await?;
        }
        record.moving = None;
        record.is_set_up = None;
        record.has_been_used = false;
        record.by_products.clear();
        delete_folder(&worktree).await?;
        let store = self.clone();
        let mut worktree = blocking(move || store.bring_back(worktree)).await?;
        // The record names the branch first, so that a crash leaves no branch that seems someone else's.
        if !has_branch && let Err(error) = claim_branch(&repository, &worktree).await {
            worktree.change(|record| *record = earlier).await?;
            return Err(error);
        }
        let origin = worktree.origin().to_owned();
        fill(&mut worktree, &origin, Vec::new(), toolkit).await?;
        Ok(worktree)
    }
}

impl Worktree {
    /// Whether [`Worktrees::open`] has nothing to do.
    pub fn is_whole(&self) -> bool {
        let record = &self.record;
        record.state == State::Present
            && record.moving.is_none()
            && !record.was_deleted
            && self.folder.is_dir()
            && record.git_folder.is_dir()
            && !self.aside_folder().exists()
    }

    /// Whether someone else had deleted its folder, which has been made again without the session's
    /// uncommitted changes.
    pub fn was_deleted(&self) -> bool {
        self.record.was_deleted
    }

    pub async fn note_restored(&mut self) -> Result<()> {
        self.change(|record| record.was_deleted = false).await
    }

    /// From here on, ignored files may be someone's work.
    pub async fn note_use(&mut self) -> Result<()> {
        if self.record.has_been_used {
            return Ok(());
        }
        self.change(|record| record.has_been_used = true).await
    }
}

/// Makes the folder for a branch that exists.
async fn fill(
    worktree: &mut Worktree,
    source: &Path,
    mut copied: Vec<PathBuf>,
    toolkit: &Toolkit,
) -> Result<()> {
    let repository = Repository::new(worktree.origin(), &toolkit.env);
    let Record { branch, base, start, has_carried, is_temporary, merged, .. } =
        worktree.record.clone();
    let head = repository.tip(&branch).await?.unwrap_or_default();
    let mut uncommitted = if has_carried { start } else { merged };
    if head != base {
        uncommitted = None;
    }
    // Git's filters may run scripts of the checkout, so an agent's files are written in the sandbox.
    let is_users = head == base && source == worktree.origin();
    let mut adding = repository.git.run(&["-c", "checkout.workers=0", "worktree", "add", "-q"]);
    // A sandbox hides the folder, so a `git worktree prune` in one would take it for deleted.
    adding = adding.arg("--lock").arg("--reason=remove it with `agentctl worktrees remove`");
    if !is_users {
        adding = adding.arg("--no-checkout");
    }
    let adding = async {
        let _list = worktree.take_gits_list().await?;
        adding.arg(&worktree.folder).arg(&branch).done().await
    };
    let in_source = Git::new(source, &toolkit.env);
    let (added, wanted) = tokio::join!(adding, includes::wanted(&in_source, source, is_temporary));
    added?;
    copied.extend(wanted?);
    let folder = worktree.folder.clone();
    let git_folder = git_folders::own(&folder).map(|own| resolve(&own));
    let git_folder = git_folder.ok_or_else(|| failed("git has made no worktree"))?;

    let tree = uncommitted.clone().unwrap_or(head.clone());
    let mut git = repository.git.clone();
    if !is_users || uncommitted.is_some() {
        let checkout = Checkout::open(&folder, &git_folder, toolkit).await?;
        checkout.git.run(&["read-tree", "--reset", "-u", &tree]).done().await?;
        checkout.git.run(&["read-tree", "--reset", &head]).done().await?;
        git = checkout.git;
    }
    submodules::check_out(&repository, &git, &tree, worktree.origin(), &folder).await?;
    let source = source.to_owned();
    blocking(move || includes::copy(&copied, &source, &folder)).await?;
    worktree
        .change(|record| {
            record.git_folder = git_folder;
            record.state = State::Present;
            record.ready_at = now_ms();
        })
        .await
}

async fn uncommitted(
    repository: &Repository,
    root: &Path,
    git_folder: &Path,
    base: &str,
    toolkit: &Toolkit,
) -> Result<Carried> {
    let checkout = Checkout::open(root, git_folder, toolkit).await?;
    let snapshot = checkout.snapshot(repository, base, Selection::default()).await?;
    let mut loose = Vec::from_iter(snapshot.left_out);
    loose.retain(|path| cache_around(root, path, toolkit.is_cache).is_none());
    if snapshot.changes.is_empty() {
        return Ok(Carried { commit: None, loose });
    }
    let message = "Uncommitted changes that the worktree began with";
    let commit = repository.own_commit(&snapshot.tree, &[base], message).await?;
    Ok(Carried { commit: Some(commit), loose })
}

/// `agentd/NAME`, or else that with a suffix.
async fn unused_branch(repository: &Repository, name: &str) -> Result<String> {
    let branch = format!("agentd/{name}");
    if repository.tip(&branch).await?.is_some() {
        return Ok(format!("{branch}-{}", random_name()));
    }
    Ok(branch)
}

/// Makes the worktree's branch. This fails if the branch exists, so afterwards it is ours to delete.
async fn claim_branch(repository: &Repository, worktree: &Worktree) -> Result<()> {
    let claim = ["update-ref", "-m", "agentd", &worktree.branch_ref(), &worktree.record.base, ""];
    repository.git.run(&claim).done().await
}

fn check_name(name: &str) -> Result<()> {
    let is_fit = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
            && !part.contains("..")
            && !part.ends_with('.')
            && !part.ends_with(".lock")
    };
    if name.len() <= MAX_NAME_BYTES && name.split('/').all(is_fit) {
        return Ok(());
    }
    let problem = format!(
        "{:?} cannot name a worktree; use up to {MAX_NAME_BYTES} letters, digits, `-`, `_`, `.` and `/`, as in fix-login",
        agentd_protocol::text::clip(name, 2 * MAX_NAME_BYTES)
    );
    Err(Error::new(ErrorKind::InvalidParams, problem))
}

fn random_name() -> String {
    format!("w{:06x}", uuid::Uuid::new_v4().as_fields().0 >> 8)
}

fn refusal(why: String) -> Error {
    failed(format!("cannot make a worktree: {why}"))
}
