//! The real path behind symbolic links.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// As many links as the kernel follows.
const MAX_LINKS: usize = 40;

/// Follows every link, dangling ones too, which `canonicalize` does not.
pub fn resolve(path: &Path) -> PathBuf {
    follow(path, &mut { MAX_LINKS })
}

fn follow(path: &Path, links_left: &mut usize) -> PathBuf {
    let mut real = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(component);
        if let (1.., Ok(target)) = (*links_left, fs::read_link(&real)) {
            *links_left -= 1;
            real.pop();
            real = follow(&real.join(target), links_left);
        }
    }
    real
}
