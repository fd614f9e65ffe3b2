//! Runs a check that fails on a copy of the project without the work, to see whether it failed already.
//!
//! The copy is made by a command, so it has nothing that the sandbox withholds. It borrows the
//! project's installed dependencies and none of its build output, which the check would overwrite. The
//! sandbox that it runs in keeps it from writing to the project.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use agentd_protocol::{disk, text::shell_quoted};
use agentd_workspace::{Change, Ledger, Listing};
use tempfile::TempDir;

use crate::{
    languages::{FileKind, Language},
    planned::Planned,
    scripts::commands,
    work::{Files, Work},
};

const DEPENDENCIES: [&str; 3] = [".venv", "venv", "vendor"];
const INSTALLING: [&str; 4] = ["install", "ci", "sync", "develop"];

/// Both of its folders go when it is dropped.
pub struct EarlierCopy {
    /// Commands can read this one, and not write it.
    _parts: TempDir,
    _scratch: TempDir,
    /// Stands for the project's root.
    pub root: PathBuf,
    /// The command that makes it.
    pub making: String,
}

impl EarlierCopy {
    /// `None` if the work is not known well enough to be left out, or if the project is too large.
    pub fn prepare(work: &Work, output_folder: &Path, temp: &Path) -> Option<Self> {
        if !work.more.is_empty() || work.changes.is_empty() {
            return None;
        }
        let changes: Vec<_> = work.changes.values().cloned().collect();
        Self::without(&work.ledger, &changes, output_folder, temp).ok()
    }

    /// The project with each of these files as it was before its change.
    pub fn without(
        ledger: &Ledger,
        changes: &[Change],
        output_folder: &Path,
        temp: &Path,
    ) -> Result<Self, agentd_workspace::Error> {
        let project = &*ledger.project().root;
        disk::create_private_folder(output_folder)?;
        let parts = TempDir::with_prefix_in("before-", output_folder)?;
        let private = Permissions::from_mode(disk::PRIVATE_FOLDER_MODE);
        let scratch = tempfile::Builder::new()
            .prefix("agentd-before-")
            .permissions(private)
            .tempdir_in(temp)?;
        let root = scratch.path().canonicalize()?.join(project.file_name().unwrap_or_default());
        let Listing { unchanged, earlier, left_out } =
            ledger.list_without(changes, parts.path())?;
        for path in left_out {
            lend(&project.join(&path), &earlier.join(&path))?;
        }
        let [project, copy, unchanged, earlier] =
            [project, &root, &unchanged, &earlier].map(quoted);
        let making = format!(
            "mkdir {copy} && cd {project} && \
             tar -cf - --no-recursion --null -T {unchanged} | tar -xmof - -C {copy} && \
             cp -RP {earlier}/. {copy}"
        );
        Ok(Self { _parts: parts, _scratch: scratch, root, making })
    }

    /// `None` if the check would not stay within the copy, as one that installs into the borrowed folders.
    pub fn command(&self, planned: &Planned, work: &Work) -> Option<String> {
        let within = |path: &Path| Some(self.root.join(path.strip_prefix(work.root()).ok()?));
        let installs =
            commands(&planned.spelt_out).flatten().any(|word| INSTALLING.contains(&word));
        if installs || planned.line.contains(&*work.root().to_string_lossy()) {
            return None;
        }
        let mut variables =
            format!("UV_NO_SYNC=1 CARGO_TARGET_DIR={}", quoted(&self.root.join("target")));
        // Cargo names a crate's files by its path within the workspace, so the copy's would replace the
        // project's own, and then pass for them. A wrapper gives members other names, so that the
        // dependencies need not be built again.
        let folder = &planned.check.folder;
        if planned.check.language == Some(Language::Rust)
            && folder == work.root()
            && has_only_members(folder)
        {
            let usual = quoted(&folder.join("target"));
            variables = format!(
                "RUSTC_WORKSPACE_WRAPPER=env CARGO_BUILD_BUILD_DIR=${{CARGO_TARGET_DIR:-{usual}}} {variables}"
            );
        } else {
            variables
                .push_str(&format!(" CARGO_BUILD_BUILD_DIR={}", quoted(&self.root.join("target"))));
        }
        // A package that is installed as editable would still be imported from the project.
        let changed =
            work.changes.keys().filter(|path| FileKind::of(path) == FileKind::Of(Language::Python));
        let mut imports: Vec<_> =
            changed.filter_map(|file| within(import_root(file, work)?)).collect();
        imports.sort();
        imports.dedup();
        if !imports.is_empty() {
            let folders: Vec<_> = imports.iter().map(|it| quoted(it)).collect();
            variables.push_str(&format!(
                " PYTHONPATH={}${{PYTHONPATH:+:$PYTHONPATH}}",
                folders.join(":")
            ));
        }
        Some(format!(
            "cd {} || exit; export {variables}; {}",
            quoted(&within(folder)?),
            planned.line
        ))
    }
}

/// Links what the ledger leaves out into the copy, if a check only reads it.
fn lend(real: &Path, link: &Path) -> io::Result<()> {
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    if name == "node_modules" && real.is_dir() {
        return lend_packages(real, link);
    }
    if DEPENDENCIES.contains(&&*name) || name.starts_with(".env") {
        fs::create_dir_all(link.parent().unwrap_or(link))?;
        symlink(real, link)?;
    }
    Ok(())
}

/// A link in there may lead to a package of the project, and has to lead to the copy's.
fn lend_packages(real: &Path, copy: &Path) -> io::Result<()> {
    fs::create_dir_all(copy)?;
    for entry in real.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        let link = copy.join(&name);
        if entry.file_type()?.is_symlink() {
            symlink(fs::read_link(entry.path())?, link)?;
        } else if entry.file_type()?.is_dir()
            && (name.as_encoded_bytes().starts_with(b"@") || name == ".bin")
        {
            lend_packages(&entry.path(), &link)?;
        } else if name != ".cache" && name != ".vite" {
            symlink(entry.path(), link)?;
        }
    }
    Ok(())
}

/// Whether every crate that is built from the folder is a member of its workspace.
fn has_only_members(folder: &Path) -> bool {
    let manifest = Files::Now.text(&folder.join("Cargo.toml")).unwrap_or_default();
    let is_within_the_workspace = if manifest.contains("[workspace") {
        !manifest.contains("exclude")
    } else {
        !manifest.lines().any(|line| line.contains("path") && !line.contains(".rs"))
    };
    is_within_the_workspace && !manifest.contains("[patch") && !manifest.contains("[replace")
}

/// The folder that holds the file's outermost package, if it is in one.
fn import_root<'a>(file: &'a Path, work: &Work) -> Option<&'a Path> {
    let mut above = file.ancestors().skip(1).take_while(|it| it.starts_with(work.root()));
    if let Some(source) = above.clone().find(|folder| folder.ends_with("src")) {
        return Some(source);
    }
    above.find(|folder| !folder.join("__init__.py").exists())
}

fn quoted(path: &Path) -> String {
    shell_quoted(&path.to_string_lossy())
}
