//! macOS says how a volume treats names, and what a file's own path is.
#![expect(unsafe_code)]

use std::{
    ffi::{CStr, CString, OsStr},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use super::listed_path;

/// The answer of `getattrlist`, with one attribute that is a path.
#[repr(C)]
struct Answer {
    length: u32,
    /// Its offset counts from itself.
    reference: libc::attrreference_t,
    bytes: [u8; libc::PATH_MAX as usize],
}

/// Whether the volume of the nearest folder above a path does.
pub fn ignores_case(path: &Path) -> bool {
    let answer = |folder: &Path| {
        let folder = CString::new(folder.as_os_str().as_bytes()).ok()?;
        // SAFETY: the path ends in a NUL.
        let is_sensitive = unsafe { libc::pathconf(folder.as_ptr(), libc::_PC_CASE_SENSITIVE) };
        (is_sensitive != -1).then_some(is_sensitive == 0)
    };
    path.ancestors().skip(1).find_map(answer).unwrap_or(true)
}

/// This also sees through the other ways to a file that are no links: `/System/Volumes/Data`, `/.vol`
/// and `/.nofollow`.
pub fn stored_path(path: &Path) -> Option<PathBuf> {
    let file = path.symlink_metadata().ok()?;
    let is_this_file = |own: &Path| {
        own.symlink_metadata().is_ok_and(|it| (it.dev(), it.ino()) == (file.dev(), file.ino()))
    };
    // A file with hard links has several paths of its own, and the kernel may give any.
    let has_one_path = file.is_dir() || file.nlink() == 1;
    match own_path(path) {
        Some(own) if own == path || has_one_path && is_this_file(&own) => Some(own),
        own => listed_path(path).or(own.filter(|own| is_this_file(own))),
    }
}

fn own_path(path: &Path) -> Option<PathBuf> {
    let path = CString::new(path.as_os_str().as_bytes()).ok()?;
    let mut wanted = libc::attrlist {
        bitmapcount: libc::ATTR_BIT_MAP_COUNT,
        reserved: 0,
        commonattr: libc::ATTR_CMN_FULLPATH,
        volattr: 0,
        dirattr: 0,
        fileattr: 0,
        forkattr: 0,
    };
    let reference = libc::attrreference_t { attr_dataoffset: 0, attr_length: 0 };
    let mut answer = Answer { length: 0, reference, bytes: [0; _] };
    // SAFETY: the path ends in a NUL, and the answer has the size that is given and consists of numbers.
    let status = unsafe {
        libc::getattrlist(
            path.as_ptr(),
            (&raw mut wanted).cast(),
            (&raw mut answer).cast(),
            size_of::<Answer>(),
            libc::FSOPT_NOFOLLOW,
        )
    };
    if status != 0 {
        return None;
    }
    let offset = usize::try_from(answer.reference.attr_dataoffset).ok()?;
    let bytes = answer.bytes.get(offset.checked_sub(size_of::<libc::attrreference_t>())?..)?;
    let own = Path::new(OsStr::from_bytes(CStr::from_bytes_until_nul(bytes).ok()?.to_bytes()));
    own.is_absolute().then(|| own.into())
}
