//! The real path behind symbolic links.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// As many links as the kernel follows.
const MAX_LINKS: usize = 40;

type ReadLink<'a> = &'a dyn Fn(&Path) -> Option<PathBuf>;

/// Follows every link, dangling ones too, which `canonicalize` does not.
pub fn resolve(path: &Path) -> PathBuf {
    resolve_from(PathBuf::new(), path)
}

/// The same for a path that starts in a folder whose path is real already.
pub fn resolve_from(folder: PathBuf, path: &Path) -> PathBuf {
    resolve_with(folder, path, &|link| fs::read_link(link).ok())
}

pub(crate) fn resolve_with(folder: PathBuf, path: &Path, read_link: ReadLink) -> PathBuf {
    follow(folder, path, read_link, &mut { MAX_LINKS })
}

fn follow(mut real: PathBuf, path: &Path, read_link: ReadLink, links_left: &mut usize) -> PathBuf {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            Component::RootDir | Component::Prefix(_) => real.push(component),
            Component::Normal(name) => {
                real.push(name);
                if let (1.., Some(target)) = (*links_left, read_link(&real)) {
                    *links_left -= 1;
                    real.pop();
                    real = follow(real, &target, read_link, links_left);
                }
            }
        }
    }
    real
}
