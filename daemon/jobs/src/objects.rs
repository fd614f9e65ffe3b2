//! Git's objects and indexes, as a task's commit needs them. It knows no task and no ledger.
//!
//! Git runs in the session's sandbox. Its input is in a folder that the sandbox cannot write to. Its
//! output goes to one in the git folder, where only the sandbox writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use agentd_protocol::{Error, ErrorKind, text::shell_quoted};

use crate::{
    project::Project,
    repository::Repository,
    scratch::{Scratch, joined, read},
};

const REGULAR: &str = "100644";
const EXECUTABLE: &str = "100755";

/// A file as git stores it.
#[derive(Clone, PartialEq)]
pub(crate) struct Blob {
    mode: String,
    id: String,
}

pub(crate) type Tree = BTreeMap<PathBuf, Blob>;

/// What each path is to become. `None` removes it.
pub(crate) type Edits = BTreeMap<PathBuf, Option<Blob>>;

/// The change from `base` to `theirs`, which is to be made to `ours`.
pub(crate) struct Merge<'a> {
    pub path: &'a Path,
    pub base: Option<&'a Blob>,
    pub ours: Option<&'a Blob>,
    pub theirs: Option<&'a Blob>,
}

pub(crate) struct Objects<'a> {
    project: &'a Project,
    scratch: &'a Scratch,
    pub root: PathBuf,
    /// The commit that was checked out when this was opened.
    pub head: String,
    /// For output, and for indexes other than the user's.
    work: String,
}

impl<'a> Objects<'a> {
    pub async fn open(project: &'a Project, scratch: &'a Scratch) -> Result<Self, Error> {
        let script = r#"work="$(git rev-parse --absolute-git-dir)/agentd-job" && rm -rf "$work" &&
            mkdir "$work" && git rev-parse --show-toplevel HEAD && printf '%s\n' "$work""#;
        let answer = Repository(project).ask(script).await?;
        let [root, head, work] = answer.lines().collect::<Vec<_>>()[..] else {
            return Err(unexpected());
        };
        Ok(Self { project, scratch, root: root.into(), head: head.into(), work: work.into() })
    }

    pub async fn close(self) {
        let _ = self.project.run(&format!("rm -rf {}", shell_quoted(&self.work))).await;
    }

    pub async fn tree(&self, commit: &str) -> Result<Tree, Error> {
        let listing = self.run(format!("git ls-tree -r -z {}", shell_quoted(commit)), &[]).await?;
        parse_tree(&listing, 2)
    }

    /// The paths at which the working tree differs from `HEAD`, whatever is staged. No ignored file is
    /// among them, and a submodule is one path.
    pub async fn dirty(&self) -> Result<BTreeSet<PathBuf>, Error> {
        let script = format!(
            "{}
            git status --porcelain -z --no-renames --untracked-files=all --ignore-submodules=none",
            index_of("HEAD")
        );
        let status = self.run(script, &[]).await?;
        let records = status.split(|&byte| byte == 0);
        Ok(records.filter_map(|record| Some(as_path(record.get(3..)?))).collect())
    }

    /// The paths at which two commits differ, or else a commit and the user's index, with what the
    /// second has there.
    pub async fn differences(&self, from: &str, to: Option<&str>) -> Result<Edits, Error> {
        let command = match to {
            Some(_) => "diff-tree -r",
            None => "diff-index --cached --ita-invisible-in-index",
        };
        let script = format!(
            "git {command} --raw -z --no-abbrev --no-renames --ignore-submodules=none {} {} --",
            shell_quoted(from),
            to.map(shell_quoted).unwrap_or_default()
        );
        let raw = self.run(script, &[]).await?;
        let fields: Vec<_> = raw.split(|&byte| byte == 0).collect();
        let mut edits = Edits::new();
        for [about, path] in fields.as_chunks().0 {
            let about = String::from_utf8_lossy(about);
            let blob = match about.split(' ').collect::<Vec<_>>()[..] {
                [_, _, _, _, "D"] => None,
                [_, mode, _, id, _] => Some(Blob { mode: mode.into(), id: id.into() }),
                _ => return Err(unexpected()),
            };
            edits.insert(as_path(path), blob);
        }
        Ok(edits)
    }

    /// Stores those of the paths that `folder` has, as `git add` would if they were in the project.
    pub async fn store(&self, folder: &Path, paths: &BTreeSet<PathBuf>) -> Result<Tree, Error> {
        let mut found = BTreeMap::new();
        for path in paths {
            let place = folder.join(path);
            let is_direct = !path.ancestors().skip(1).any(|above| folder.join(above).is_symlink());
            if is_direct
                && let Ok(file) = place.symlink_metadata()
                && !file.is_dir()
            {
                found.insert(path.clone(), file);
            }
        }
        if found.is_empty() {
            return Ok(Tree::new());
        }
        let regular = found.iter().filter(|(_, file)| file.is_file()).map(|(path, _)| path);
        let filtered = self.filtered(&joined(regular)).await?;

        let script = format!(
            r#"GIT_DIR=$(git rev-parse --absolute-git-dir); GIT_WORK_TREE={}; GIT_INDEX_FILE=$work/other
            export GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
            cd "$GIT_WORK_TREE"
            rm -f "$GIT_INDEX_FILE"
            git -c core.sparseCheckout=false read-tree {}
            git -c core.sparseCheckout=false -c core.safecrlf=false update-index --add --replace -z --stdin
            git ls-files --stage -z"#,
            shell_quoted(&folder.to_string_lossy()),
            self.head
        );
        let plain = joined(found.keys().filter(|path| !filtered.contains(*path)));
        let mut tree = parse_tree(&self.run(script, &plain).await?, 1)?;
        tree.retain(|path, _| found.contains_key(path));
        if filtered.is_empty() {
            return Ok(tree);
        }

        // A filter may name its program from the project's root, so it has to run there.
        let script = format!(
            r#"git config --type=bool --default=true core.fileMode
            xargs -0 sh -ec 'for path; do
                git -c core.safecrlf=false hash-object -w --stdin --path="$path" < "$0/$path"
            done' {}"#,
            shell_quoted(&folder.to_string_lossy())
        );
        let answer = self.ask(script, &joined(&filtered)).await?;
        let mut lines = answer.lines();
        let has_modes = lines.next() == Some("true");
        for path in filtered {
            let mode = match tree.get(&path) {
                Some(old) if !has_modes && old.is_regular() => &old.mode,
                _ if has_modes && found[&path].permissions().mode() & 0o100 != 0 => EXECUTABLE,
                _ => REGULAR,
            };
            let blob = Blob { mode: mode.into(), id: lines.next().ok_or_else(unexpected)?.into() };
            tree.insert(path, blob);
        }
        Ok(tree)
    }

    /// The paths at which the two sides clash are not in the result.
    pub async fn merge(&self, merges: Vec<Merge<'_>>) -> Result<Edits, Error> {
        let mut merged = Edits::new();
        let mut by_lines = Vec::new();
        let mut input = String::new();
        for Merge { path, base, ours, theirs } in merges {
            if let Some(blob) = the_changed_one(base, ours, theirs) {
                merged.insert(path.into(), blob.cloned());
            } else if let (Some(base), Some(ours), Some(theirs)) = (base, ours, theirs)
                && [base, ours, theirs].into_iter().all(Blob::is_regular)
                && let Some(mode) = the_changed_one(&base.mode, &ours.mode, &theirs.mode)
            {
                if let Some(id) = the_changed_one(&base.id, &ours.id, &theirs.id) {
                    merged.insert(path.into(), Some(Blob { mode: mode.clone(), id: id.clone() }));
                } else {
                    input.push_str(&format!("{} {} {}\n", base.id, ours.id, theirs.id));
                    by_lines.push((path, mode));
                }
            }
        }
        if by_lines.is_empty() {
            return Ok(merged);
        }
        let script = r#"while read -r base ours theirs; do
            git cat-file blob "$base" > "$work/base"
            git cat-file blob "$ours" > "$work/ours"
            git cat-file blob "$theirs" > "$work/theirs"
            if git merge-file -q "$work/ours" "$work/base" "$work/theirs"
            then git hash-object -w --no-filters "$work/ours"
            else echo clash
            fi
        done"#;
        let answer = self.ask(script.into(), input.as_bytes()).await?;
        for ((path, mode), id) in by_lines.into_iter().zip(answer.lines()) {
            if id != "clash" {
                merged.insert(path.into(), Some(Blob { mode: mode.clone(), id: id.into() }));
            }
        }
        Ok(merged)
    }

    /// Runs a script whose index is `HEAD` with the edits, in place of the user's.
    pub async fn with_index(&self, edits: &Edits, script: &str) -> Result<String, Error> {
        let script = format!(
            r#"{}
            git update-index -z --index-info
            exec < /dev/null
            if test "$(git rev-parse HEAD)" != {}; then
                echo 'someone made a commit meanwhile; resume the job' >&2; exit 1
            fi
            {script}"#,
            index_of(&self.head),
            self.head
        );
        self.ask(script, &self.index_info(edits)).await
    }

    /// Edits the user's index.
    pub async fn stage(&self, edits: &Edits) -> Result<(), Error> {
        if edits.is_empty() {
            return Ok(());
        }
        let script = "git update-index -z --index-info; git update-index -q --refresh || true";
        self.run(script.into(), &self.index_info(edits)).await.map(drop)
    }

    pub async fn ask(&self, script: String, input: &[u8]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.run(script, input).await?).trim_end().into())
    }

    /// Those of the listed paths that have a `filter` attribute.
    async fn filtered(&self, list: &[u8]) -> Result<BTreeSet<PathBuf>, Error> {
        let answer = self.run("git check-attr -z --stdin filter".into(), list).await?;
        let fields: Vec<_> = answer.split(|&byte| byte == 0).collect();
        let mut filtered = BTreeSet::new();
        for [path, _, value] in fields.as_chunks().0 {
            if !matches!(*value, b"unspecified" | b"unset") {
                filtered.insert(as_path(path));
            }
        }
        Ok(filtered)
    }

    /// Removals come first, as a file may take the place of a folder.
    fn index_info(&self, edits: &Edits) -> Vec<u8> {
        let nothing = Blob { mode: "0".into(), id: "0".repeat(self.head.len()) };
        let mut edits: Vec<_> = edits.iter().collect();
        edits.sort_by_key(|(_, blob)| blob.is_some());
        let mut info = Vec::new();
        for (path, blob) in edits {
            let Blob { mode, id } = blob.as_ref().unwrap_or(&nothing);
            info.extend(format!("{mode} {id}\t").bytes());
            info.extend(joined([path]));
        }
        info
    }

    /// Runs a script at the repository's root until a command fails, and returns its standard output.
    async fn run(&self, script: String, input: &[u8]) -> Result<Vec<u8>, Error> {
        let input = self.scratch.write("input", input.into()).await?;
        let command = format!(
            "work={}; (set -e; cd {}\n{script}\n) < {} > \"$work/output\"",
            shell_quoted(&self.work),
            shell_quoted(&self.root.to_string_lossy()),
            shell_quoted(&input.to_string_lossy())
        );
        self.project.git(&command).await?;
        read(Path::new(&self.work).join("output")).await
    }
}

impl Blob {
    pub fn has_content_of(&self, other: &Self) -> bool {
        self.id == other.id
    }

    fn is_regular(&self) -> bool {
        self.mode == REGULAR || self.mode == EXECUTABLE
    }
}

/// Commands after which git uses an index of this commit. It is made from the user's, which knows the
/// files that need not be read again.
fn index_of(commit: &str) -> String {
    format!(
        r#"index=$(git rev-parse --git-path index)
        if test -e "$index"; then cp -p "$index" "$work/index"; fi
        export GIT_INDEX_FILE="$work/index"
        git read-tree --reset {commit}"#
    )
}

/// `None` if both sides have changed, and not alike.
fn the_changed_one<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base {
        Some(theirs)
    } else if theirs == base || theirs == ours {
        Some(ours)
    } else {
        None
    }
}

/// Each record has words, of which the first is the mode, then a tab and the path.
fn parse_tree(listing: &[u8], id_word: usize) -> Result<Tree, Error> {
    let mut tree = Tree::new();
    for record in listing.split(|&byte| byte == 0).filter(|record| !record.is_empty()) {
        let tab = record.iter().position(|&byte| byte == b'\t').ok_or_else(unexpected)?;
        let about = String::from_utf8_lossy(&record[..tab]);
        let word = |at| about.split(' ').nth(at).map(String::from).ok_or_else(unexpected);
        tree.insert(as_path(&record[tab + 1..]), Blob { mode: word(0)?, id: word(id_word)? });
    }
    Ok(tree)
}

fn as_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn unexpected() -> Error {
    Error::new(ErrorKind::Failed, "git's answer is not in its usual form; resume the job")
}
