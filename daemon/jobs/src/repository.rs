//! Whether a job may commit in its repository as that now stands. It only reads, and knows nothing
//! of which files are a task's.

use std::fmt;

use agentd_protocol::{
    Error, ErrorKind,
    text::{clip, shell_quoted},
};
use serde::{Deserialize, Serialize};

use crate::{
    invalid,
    project::{MAX_SHOWN_BYTES, Project},
};

/// What comes before this line is from the shell's start, such as a warning about the locale.
const ANSWER_FOLLOWS: &str = "agentd-git-answer";

/// Each operation with what it keeps in the worktree's own git folder. Of two that are found, the
/// first counts: a rebase also picks and merges, and `am` shares a folder with it.
const OPERATIONS: [Operation; 8] = [
    Operation { trace: "rebase-merge", name: "a rebase", way_out: "git rebase --abort" },
    Operation { trace: "rebase-apply/applying", name: "`git am`", way_out: "git am --abort" },
    Operation { trace: "rebase-apply", name: "a rebase", way_out: "git rebase --abort" },
    Operation { trace: "MERGE_HEAD", name: "a merge", way_out: "git merge --abort" },
    Operation {
        trace: "CHERRY_PICK_HEAD",
        name: "a cherry-pick",
        way_out: "git cherry-pick --abort",
    },
    Operation { trace: "REVERT_HEAD", name: "a revert", way_out: "git revert --abort" },
    Operation {
        trace: "sequencer",
        name: "a series of cherry-picks or reverts",
        way_out: "git cherry-pick --quit",
    },
    Operation { trace: "BISECT_START", name: "a bisection", way_out: "git bisect reset" },
];

/// Where a job's commits go.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Head {
    Branch(String),
    /// The id of the commit, which moves with the job's own.
    Detached(String),
}

/// The project's repository, as the project's session sees it.
pub(crate) struct Repository<'a>(pub &'a Project);

pub(crate) enum Readiness {
    Ready(Head),
    /// What is in the way, and what the user can do about it.
    Obstructed(String),
}

struct Operation {
    trace: &'static str,
    name: &'static str,
    way_out: &'static str,
}

impl Repository<'_> {
    /// With no `wanted`, any branch or commit will do.
    pub async fn readiness(&self, wanted: Option<&Head>) -> Result<Readiness, Error> {
        let traces = OPERATIONS.map(|operation| operation.trace).join(" ");
        // With the reftable format, some of the traces are refs and not files. Within `$(…)`, bash 3.2
        // needs both parentheses of a `case` pattern.
        let script = format!(
            r#"folder=$(git rev-parse --git-dir) && unmerged=$(git ls-files --unmerged -- :/) && {{
                echo "commit $(git rev-parse -q --verify HEAD)"
                echo "branch $(git symbolic-ref -q HEAD)"
                echo "unmerged ${{unmerged:+yes}}"
                for trace in {traces}; do
                    if test -e "$folder/$trace"; then echo "trace $trace"; fi
                    case $trace in (*_HEAD)
                        if git rev-parse -q --verify "$trace" >/dev/null; then echo "trace $trace"; fi
                    esac
                done
            }}"#
        );
        let answer = self.ask(&script).await?;
        let value = |key: &str| answer.lines().find_map(|line| line.strip_prefix(key));

        let trace = value("trace ");
        if let Some(Operation { name, way_out, .. }) =
            OPERATIONS.iter().find(|operation| Some(operation.trace) == trace)
        {
            return Ok(Readiness::Obstructed(format!(
                "the repository is in the middle of {name}; finish that or run `{way_out}`"
            )));
        }
        if value("unmerged yes").is_some() {
            return Ok(Readiness::Obstructed(
                "the repository has unmerged paths; resolve those that `git status` lists".into(),
            ));
        }
        let commit = value("commit ").unwrap_or_default();
        let head = match value("branch refs/heads/") {
            Some(branch) => Head::Branch(branch.into()),
            None => Head::Detached(commit.into()),
        };
        if let Some(wanted) = wanted
            && !self.continues(wanted, &head).await?
        {
            return Ok(Readiness::Obstructed(format!(
                "the job commits on {wanted}, but the repository is on {head}; go back with `{}`",
                wanted.way_back()
            )));
        }
        if commit.is_empty() {
            return Ok(Readiness::Obstructed("the repository needs a first commit".into()));
        }
        Ok(Readiness::Ready(head))
    }

    /// Checks that a job may begin to commit, and returns where it will. In a job that is under way, changes
    /// may be its unfinished work.
    pub async fn admit(&self, wanted: Option<&Head>, is_under_way: bool) -> Result<Head, Error> {
        let refusal = |why: String| invalid(format!("the job cannot make commits: {why}"));
        let failure = |error: Error| refusal(error.message);
        self.ask("git var GIT_COMMITTER_IDENT").await.map_err(failure)?;
        let head = match self.readiness(wanted).await.map_err(failure)? {
            Readiness::Ready(head) => head,
            Readiness::Obstructed(why) => return Err(refusal(why)),
        };
        if is_under_way {
            return Ok(head);
        }
        let changes = self.changes().await.map_err(failure)?;
        if !changes.is_empty() {
            return Err(invalid(format!(
                "a task's check would see these changes, though its commit would lack them; commit or stash them first:\n{}",
                clip(&changes, MAX_SHOWN_BYTES)
            )));
        }
        Ok(head)
    }

    /// One line for each changed file, but for the job's own files.
    async fn changes(&self) -> Result<String, Error> {
        let script = format!(
            "git --no-optional-locks status --porcelain --untracked-files=normal \
             --ignore-submodules=none -- :/ {}",
            self.0.paths("exclude,")
        );
        self.ask(&script).await
    }

    /// A branch may move as it likes. A detached `HEAD` may gain commits, but not by a checkout of
    /// some branch's or tag's later commit.
    async fn continues(&self, wanted: &Head, head: &Head) -> Result<bool, Error> {
        match (wanted, head) {
            (Head::Detached(earlier), Head::Detached(commit)) if earlier != commit => {
                let script = format!(
                    "if git merge-base --is-ancestor {} HEAD; then \
                     git for-each-ref --count=1 --contains HEAD refs/heads refs/tags refs/remotes; \
                     else echo elsewhere; fi",
                    shell_quoted(earlier)
                );
                Ok(self.ask(&script).await?.is_empty())
            }
            _ => Ok(wanted == head),
        }
    }

    /// Returns the script's standard output alone. Its standard error counts only if it fails.
    pub async fn ask(&self, script: &str) -> Result<String, Error> {
        let command = format!(
            r#"echo {ANSWER_FOLLOWS}; {{ errors=$( {{ {script}; }} 2>&1 >&3 ); }} 3>&1 || {{ echo "$errors"; false; }}"#
        );
        let ran = self.0.run(&command).await?;
        // Of a long output only the end is kept.
        let answer = ran.output.split_once(ANSWER_FOLLOWS).map_or(&*ran.output, |(_, after)| after);
        let answer = answer.trim_matches('\n');
        if ran.exit_code != Some(0) {
            let problem = format!("git failed: {}", clip(answer, MAX_SHOWN_BYTES));
            return Err(Error::new(ErrorKind::Failed, problem));
        }
        Ok(answer.into())
    }
}

impl Head {
    fn way_back(&self) -> String {
        match self {
            Self::Branch(name) => format!("git switch {name}"),
            Self::Detached(commit) => format!("git switch --detach {commit:.10}"),
        }
    }
}

impl fmt::Display for Head {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Branch(name) => write!(formatter, "the branch {name}"),
            Self::Detached(commit) => write!(formatter, "a detached HEAD at {commit:.10}"),
        }
    }
}
