//! Where the system keeps temporary files.

use std::{path::PathBuf, sync::LazyLock};

use crate::links::resolve;

/// The real paths of those that programs use whatever `TMPDIR` says, `/tmp` first.
pub fn system_temporary_folders() -> &'static [PathBuf] {
    static FOLDERS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let shared = ["/tmp", "/var/tmp"].map(PathBuf::from);
        shared.into_iter().chain(of_this_user()).map(|folder| resolve(&folder)).collect()
    });
    &FOLDERS
}

#[cfg(target_os = "linux")]
fn of_this_user() -> Vec<PathBuf> {
    Vec::new()
}

/// They lie in `/var/folders`. Apple's compilers keep their modules in the second.
#[cfg(target_os = "macos")]
fn of_this_user() -> Vec<PathBuf> {
    let ask = |name| {
        let mut path = [0u8; libc::PATH_MAX as usize];
        // SAFETY: the buffer has that many bytes.
        #[expect(unsafe_code)]
        let length = unsafe { libc::confstr(name, path.as_mut_ptr().cast(), path.len()) };
        let path = std::ffi::CStr::from_bytes_with_nul(path.get(..length)?).ok()?;
        Some(PathBuf::from(path.to_str().ok()?)).filter(|path| path.is_absolute())
    };
    let names = [libc::_CS_DARWIN_USER_TEMP_DIR, libc::_CS_DARWIN_USER_CACHE_DIR];
    names.into_iter().filter_map(ask).collect()
}
