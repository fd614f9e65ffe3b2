//! Copies the ignored files that a new worktree needs. `fs::copy` shares a file's blocks where the
//! file system can.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use agentd_platform::blocking;
use agentd_protocol::{Error, ErrorKind, text::read_text};

use crate::{
    Result, failed,
    git::{Git, fields, listed, path_of},
};

const LIST: &str = ".worktreeinclude";
const MAX_LIST_BYTES: u64 = 64 * 1024;
const MAX_FILES: usize = 500_000;
/// A temporary copy has to pass the project's check as the project itself would.
const FOR_CHECKS: [&str; 5] = [".env", ".env.*", "node_modules/", ".venv/", "venv/"];
/// No larger file of a Python environment is searched for the checkout's path.
const MAX_SCRIPT_BYTES: u64 = 256 * 1024;

/// The files of the checkout that git ignores and that are to be copied, from its root.
pub(crate) async fn wanted(git: &Git, root: &Path, is_temporary: bool) -> Result<Vec<PathBuf>> {
    let list = root.join(LIST);
    let text = blocking(move || match read_text(&list, MAX_LIST_BYTES) {
        Ok((text, true)) => Ok(text),
        Ok((_, false)) => {
            let problem = format!("{} is over {MAX_LIST_BYTES} bytes; shorten it", list.display());
            Err(Error::new(ErrorKind::Limit, problem))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(failed(format!("cannot read {}: {error}", list.display()))),
    })
    .await?;
    let mut patterns = if is_temporary { Vec::from(FOR_CHECKS) } else { Vec::new() };
    let lines = text.lines().map(str::trim_end);
    patterns.extend(lines.filter(|line| !line.is_empty() && !line.starts_with('#')));
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let mut matching = git.run(&["ls-files", "-z", "--others", "--ignored"]);
    for pattern in patterns {
        matching = matching.arg(format!("--exclude={pattern}"));
    }
    let matching = matching.paths().await?;
    if matching.len() > MAX_FILES {
        let problem = format!(
            "over {MAX_FILES} ignored files would be copied; list fewer in {LIST}, and have `worktrees.setup` make the rest"
        );
        return Err(Error::new(ErrorKind::Limit, problem));
    }
    // With a leading dot, no name can be taken for a pathspec's magic.
    let names = listed(matching.iter().map(|path| Path::new(".").join(path)));
    let ignored = git.run(&["check-ignore", "-z", "--stdin", "--no-index"]).input(names);
    let output = ignored.output().await?;
    if !matches!(output.code, Some(0 | 1)) {
        return Err(failed(format!("`git check-ignore` failed: {}", output.complaint())));
    }
    let plain = |name: &[u8]| path_of(name.strip_prefix(b"./").unwrap_or(name));
    Ok(fields(&output.stdout).map(plain).collect())
}

/// Nothing is overwritten, and nothing is written through a link.
pub(crate) fn copy(paths: &[PathBuf], from: &Path, to: &Path) -> Result<()> {
    for path in paths {
        match copy_one(path, from, to) {
            // A build in the checkout may remove a file at any moment.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            copied => copied.map_err(|error| {
                failed(format!("cannot copy {} into the worktree: {error}", path.display()))
            })?,
        }
    }
    Ok(())
}

fn copy_one(path: &Path, from: &Path, to: &Path) -> io::Result<()> {
    let source = from.join(path);
    let copy = to.join(path);
    let mut folders = copy.ancestors().skip(1).take_while(|folder| *folder != to);
    if copy.symlink_metadata().is_ok() || folders.any(Path::is_symlink) {
        return Ok(());
    }
    let about = source.symlink_metadata()?;
    fs::create_dir_all(copy.parent().unwrap_or(to))?;
    if about.is_symlink() {
        return symlink(link_target(&source, from, to)?, copy);
    }
    if about.is_dir() {
        // Git lists another repository by its folder alone.
        for entry in source.read_dir()? {
            copy_one(&path.join(entry?.file_name()), from, to)?;
        }
        return Ok(());
    }
    if !about.is_file() {
        return Ok(());
    }
    fs::copy(&source, &copy)?;
    if about.len() <= MAX_SCRIPT_BYTES
        && names_its_checkout(&source)
        && let Ok(text) = fs::read_to_string(&copy)
    {
        let relocated = text.replace(&*from.to_string_lossy(), &to.to_string_lossy());
        if relocated != text {
            fs::write(&copy, relocated)?;
        }
    }
    Ok(())
}

/// A link into the checkout leads into the copy, and one out of it leads where it did.
fn link_target(link: &Path, from: &Path, to: &Path) -> io::Result<PathBuf> {
    let target = fs::read_link(link)?;
    if let Ok(below) = target.strip_prefix(from) {
        return Ok(to.join(below));
    }
    let depth = link.strip_prefix(from).map_or(0, |below| below.iter().count());
    let climbs = target.iter().take_while(|name| *name == "..").count();
    Ok(if climbs >= depth { link.with_file_name(target) } else { target })
}

/// A Python environment has absolute paths in its scripts and in its editable installs, by which it
/// would run the other checkout's code.
fn names_its_checkout(file: &Path) -> bool {
    let Some(folder) = file.parent() else { return false };
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_editable =
        name.ends_with(".pth") || name.ends_with(".egg-link") || name.starts_with("__editable__");
    folder.ends_with("site-packages") && is_editable
        || folder.ends_with("bin") && folder.with_file_name("pyvenv.cfg").exists()
}
