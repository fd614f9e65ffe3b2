//! Which paths of a tree may have changed since the last look.
//!
//! No thread reads the events. They wait in the kernel until they are asked for, so the answer has
//! all that a finished command did. macOS's FSEvents come through another process and promise no
//! such thing, so kqueue is used there.
//!
//! Whoever walks the tree calls `add_folder` before reading a folder, and `add_entry` for all that
//! is found. The paths that `changed` names have to be walked again.

#[cfg(any(target_os = "macos", test))]
mod by_file;
#[cfg(target_os = "linux")]
mod inotify;
#[cfg(target_os = "macos")]
mod kqueue;
#[cfg(all(target_os = "linux", test))]
mod kqueue_stand_in;

#[cfg(target_os = "macos")]
pub use self::by_file::Watcher;
#[cfg(target_os = "linux")]
pub use self::inotify::Watcher;

/// A path from the tree's root, with no slash at either end.
type Key = Box<[u8]>;

fn child(folder: &[u8], name: &[u8]) -> Key {
    if folder.is_empty() { name.into() } else { [folder, b"/", name].concat().into() }
}
