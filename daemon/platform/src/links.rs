//! The real path behind symbolic links and other spellings.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use crate::names::stored_otherwise;

/// As many links as the kernel follows.
const MAX_LINKS: usize = 40;

/// Given a path whose folder is real, it says where that leads if it is a link. It may respell the path.
type ReadLink<'a> = &'a dyn Fn(&mut PathBuf) -> Option<PathBuf>;

/// Follows every link, dangling ones too, which `canonicalize` does not. Each name that exists is
/// spelt as it is stored.
pub fn resolve(path: &Path) -> PathBuf {
    resolve_from(PathBuf::new(), path)
}

/// The same for a path that starts in a folder whose path is real already.
pub fn resolve_from(folder: PathBuf, path: &Path) -> PathBuf {
    resolve_with(folder, path, &|real| {
        if let Some(stored) = stored_otherwise(real) {
            *real = stored;
        }
        fs::read_link(real).ok()
    })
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
                if let (1.., Some(target)) = (*links_left, read_link(&mut real)) {
                    *links_left -= 1;
                    real.pop();
                    real = follow(real, &target, read_link, links_left);
                }
            }
        }
    }
    real
}
