//! A private copy of a running program. Its own path may come to hold a later version, or whatever
//! a confined command has put there.

use std::{
    fs::{self, File, Permissions},
    io::{self, Seek},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use agentd_protocol::disk::create_private_folder;
use parking_lot::Mutex;

pub struct ProgramCopy {
    original: File,
    folder: PathBuf,
    /// Daemons of the same program share a copy.
    name: String,
    /// The copy, once there is one. Its lock keeps other daemons from removing it.
    held: Mutex<Option<File>>,
}

impl ProgramCopy {
    /// It only opens the program.
    pub fn new(program: &Path, folder: PathBuf) -> io::Result<Self> {
        let original = File::open(program)?;
        Ok(Self { name: name_of(&original)?, original, folder, held: Mutex::default() })
    }

    /// Makes the copy if it is not there.
    pub fn path(&self) -> io::Result<PathBuf> {
        let path = self.folder.join(&self.name);
        let mut held = self.held.lock();
        if held.is_none() || !path.exists() {
            *held = Some(self.make(&path).map_err(|error| {
                let folder = self.folder.display();
                io::Error::other(format!("agentd cannot copy itself to {folder}: {error}"))
            })?);
        }
        Ok(path)
    }

    fn make(&self, path: &Path) -> io::Result<File> {
        create_private_folder(&self.folder)?;
        let turn = File::open(&self.folder)?;
        turn.lock()?;
        for other in fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path()) {
            if other != path && File::open(&other).is_ok_and(|file| file.try_lock().is_ok()) {
                fs::remove_file(other)?;
            }
        }
        if !path.exists() {
            let draft = self.folder.join("draft");
            self.write(&draft)?;
            if name_of(&self.original)? != self.name {
                return Err(io::Error::other("its file was overwritten; restart the daemon"));
            }
            fs::set_permissions(&draft, Permissions::from_mode(0o500))?;
            fs::rename(&draft, path)?;
        }
        let copy = File::open(path)?;
        copy.lock_shared()?;
        Ok(copy)
    }

    fn write(&self, draft: &Path) -> io::Result<()> {
        // On the same APFS volume, a clone takes neither time nor room.
        #[cfg(target_os = "macos")]
        {
            use rustix::fs::{CWD, CloneFlags, fclonefileat};
            if fclonefileat(&self.original, CWD, draft, CloneFlags::empty()).is_ok() {
                return Ok(());
            }
        }
        let mut original = &self.original;
        original.rewind()?;
        let mut copy = File::create_new(draft)?;
        io::copy(&mut original, &mut copy)?;
        copy.sync_all()
    }
}

fn name_of(program: &File) -> io::Result<String> {
    let file = program.metadata()?;
    Ok(format!("agentd-{}-{}-{}.{}", file.ino(), file.size(), file.mtime(), file.mtime_nsec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn install(folder: &Path, content: &str) -> ProgramCopy {
        fs::write(folder.join("new"), content).unwrap();
        fs::rename(folder.join("new"), folder.join("agentd")).unwrap();
        ProgramCopy::new(&folder.join("agentd"), folder.join("programs")).unwrap()
    }

    fn content(program: &ProgramCopy) -> String {
        fs::read_to_string(program.path().unwrap()).unwrap()
    }

    #[test]
    fn each_daemon_keeps_its_own_version_across_an_upgrade() {
        let folder = tempfile::tempdir().unwrap();
        let old = install(folder.path(), "old");
        let new = install(folder.path(), "newer");
        let old_path = old.path().unwrap();
        assert_eq!(content(&new), "newer");
        assert_eq!(fs::read_to_string(&old_path).unwrap(), "old");

        fs::remove_dir_all(folder.path().join("programs")).unwrap();
        assert_eq!(content(&old), "old");
    }

    #[test]
    fn a_copy_that_no_daemon_holds_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let old = install(folder.path(), "old");
        let old_path = old.path().unwrap();
        // Closing it would not do, as a process that another test is starting may share it.
        old.held.lock().as_ref().unwrap().unlock().unwrap();
        install(folder.path(), "newer").path().unwrap();
        assert!(!old_path.exists());
    }

    #[test]
    fn a_program_that_was_overwritten_in_place_is_not_copied() {
        let folder = tempfile::tempdir().unwrap();
        let program = install(folder.path(), "old");
        fs::write(folder.path().join("agentd"), "a stranger's").unwrap();
        assert!(program.path().unwrap_err().to_string().ends_with("restart the daemon"));
    }
}
