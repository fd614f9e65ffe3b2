//! `@PATH` in a file of instructions, which brings that file in.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use agentd_harness::ContextFile;
use agentd_protocol::{FindingStatus, Topic, paths::expand_home};

use crate::{
    Config,
    text::{mentioned_file, outside_code, without_comments},
};

const MAX_DEPTH: usize = 5;
const MAX_IMPORTS: usize = 100;
const MAX_BYTES: usize = 1 << 20;

/// The files of one system prompt, or of one subfolder.
#[derive(Default)]
pub(super) struct Gathered {
    pub files: Vec<ContextFile>,
    real_paths: HashSet<PathBuf>,
    imports: usize,
    imported_bytes: usize,
}

impl Config {
    /// Adds a file, and after it those that it imports. `folder` is the one of a project that the
    /// file belongs to. The user's own files have none.
    pub(super) fn gather(&mut self, path: PathBuf, folder: Option<&Path>, into: &mut Gathered) {
        self.gather_at(0, path, folder, into);
    }

    pub(super) fn context_file(&mut self, path: PathBuf) -> Option<ContextFile> {
        let text = without_comments(&self.markdown(Topic::Instructions, &path)?);
        if text.is_empty() {
            self.note(FindingStatus::Skipped, Topic::Instructions, &path, "empty");
            return None;
        }
        self.note(FindingStatus::Ok, Topic::Instructions, &path, "loaded");
        Some(ContextFile { path, text })
    }

    /// In a worktree, its copy of a file of the checkout. It has none of a file that is not committed.
    pub(super) fn own_copy(&self, path: PathBuf) -> PathBuf {
        let copy = self.worktree.as_ref().map(|worktree| worktree.within(&path));
        copy.filter(|copy| copy.symlink_metadata().is_ok()).unwrap_or(path)
    }

    fn gather_at(
        &mut self,
        depth: usize,
        path: PathBuf,
        folder: Option<&Path>,
        into: &mut Gathered,
    ) {
        let real = path.canonicalize().unwrap_or(path.clone());
        if into.real_paths.contains(&real) {
            return;
        }
        if let Some(why) = self.objection(depth, &real, folder, into) {
            let problem = format!("left out, as {why}");
            return self.note(FindingStatus::Warning, Topic::Instructions, &path, problem);
        }
        into.real_paths.insert(real);
        let Some(file) = self.context_file(path) else { return };
        if depth > 0 {
            into.imports += 1;
            into.imported_bytes += file.text.len();
        }
        let is_binary = depth > 0 && file.text.contains('\0');
        if is_binary || into.files.iter().any(|known| known.text == file.text) {
            return;
        }
        let base = self.in_origin(file.path.parent().unwrap_or(&file.path));
        let find = |name: &str| {
            let path = self.own_copy(base.join(expand_home(name)).components().collect());
            if path.is_file() { Some(path) } else { None }
        };
        let words = outside_code(&file.text).into_iter().flat_map(str::split_whitespace);
        let imports: Vec<_> = words.filter_map(|word| mentioned_file(word, find)).collect();
        into.files.push(file);
        for import in imports {
            self.gather_at(depth + 1, import, folder, into);
        }
    }

    fn objection(
        &mut self,
        depth: usize,
        real: &Path,
        folder: Option<&Path>,
        gathered: &Gathered,
    ) -> Option<String> {
        if depth > 0 && self.may_hold_secrets(real) {
            return Some("it is imported and may hold secrets".into());
        }
        // A repository that was just cloned could otherwise send any file to the provider.
        if let Some(folder) = folder
            && !self.is_in_project(real, folder)
            && !self.is_trusted(folder)
        {
            let how = if depth == 0 { "links out of" } else { "is imported from outside" };
            return Some(format!(
                "it {how} a project that is untrusted. Run `agentctl trust`, or give --trust"
            ));
        }
        if depth > MAX_DEPTH {
            return Some(format!("imports go at most {MAX_DEPTH} files deep"));
        }
        if depth > 0 && (gathered.imports == MAX_IMPORTS || gathered.imported_bytes > MAX_BYTES) {
            return Some(format!("{MAX_IMPORTS} files or {} MiB are imported", MAX_BYTES >> 20));
        }
        None
    }

    fn is_in_project(&self, real: &Path, folder: &Path) -> bool {
        let folder = self.in_origin(folder);
        let repository = folder.ancestors().find(|above| above.join(".git").exists());
        self.in_origin(real).starts_with(repository.unwrap_or(&folder))
    }
}
