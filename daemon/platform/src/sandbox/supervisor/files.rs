//! Judges a command's calls on files, and carries out those in the places that have exceptions.
//!
//! A call is carried out on the very path that was judged, with no link followed on the way.

use std::{
    ffi::OsString,
    os::{fd::OwnedFd, unix::fs::FileTypeExt},
    path::Path,
};

use rustix::{
    fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags},
    io::Errno,
    process::umask,
};

use super::{
    Supervisor, UMASK, Work,
    caller::{Caller, Located},
    calls::Name,
    seccomp::Answer,
    tracking::save_settings,
};
use crate::sandbox::{Access, Refusal};

/// The kernel alone decides there, as a path means something else for each process.
const SPECIAL: [&str; 2] = ["/dev", "/proc"];
/// Between the ends of two commands.
const MAX_MADE: usize = 128;
const CONTINUE: Result<Work, Errno> = Ok(Work::Now(Answer::Continue));

impl Supervisor {
    pub(super) fn open(
        &self,
        caller: &Caller,
        name: Name,
        flags: OFlags,
        mode: u32,
    ) -> Result<Work, Errno> {
        if flags.contains(OFlags::PATH) {
            return CONTINUE;
        }
        let follows =
            !flags.contains(OFlags::NOFOLLOW) && !flags.contains(OFlags::CREATE | OFlags::EXCL);
        let file = caller.locate(name, follows)?;
        let path = &file.real;
        if is_special(path) {
            return CONTINUE;
        }
        let found = || path.symlink_metadata().ok();
        // A folder may be listed, so that git does not take the files in it for deleted.
        if !flags.contains(OFlags::WRONLY)
            && !self.policy.may_read(path)
            && found().is_some_and(|it| !it.is_dir())
        {
            return self.refuse(caller, Refusal::Read(shown(path)));
        }
        if !flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::CREATE | OFlags::TRUNC) {
            return CONTINUE;
        }
        if !self.policy.may_write(path) {
            let only_reads = !flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC);
            return match found() {
                None if !flags.contains(OFlags::CREATE) => Err(Errno::NOENT),
                Some(_) if flags.contains(OFlags::CREATE | OFlags::EXCL) => Err(Errno::EXIST),
                Some(_) if only_reads => CONTINUE,
                _ => self.refuse_write(caller, path),
            };
        }
        if flags.contains(OFlags::CREATE) {
            self.note_if_new(path);
        }
        if self.is_open(path) {
            return CONTINUE;
        }
        // Such a file gets its name through `/proc`. Programs fall back on one with a name.
        if flags.contains(OFlags::TMPFILE) {
            return Err(Errno::OPNOTSUPP);
        }
        let (folder, last) = file.open_folder()?;
        self.keep_for_git(caller, &[path])?;
        let answer = move |opened| match opened {
            Ok(file) => Answer::Opened { file, closes_on_exec: flags.contains(OFlags::CLOEXEC) },
            Err(error) => Answer::Done(Err(error)),
        };
        // The supervisor must never wait, as for the reader of a pipe.
        let unblocked = move || {
            let ours = OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NOCTTY;
            let file = fs::openat(&folder, &last, flags | ours, Mode::from_bits_truncate(mode))?;
            fs::fcntl_setfl(&file, flags).map(|()| file)
        };
        Ok(match found() {
            Some(it) if it.file_type().is_fifo() && !flags.contains(OFlags::NONBLOCK) => {
                Work::Waiting(Box::new(move || match unblocked() {
                    Err(Errno::NXIO) => None,
                    opened => Some(answer(opened)),
                }))
            }
            Some(_) => Work::Now(answer(unblocked())),
            None => {
                let made = self.with_umask_of(caller, unblocked);
                if made.is_ok() {
                    self.checkouts.note_made(caller, path);
                }
                Work::Now(answer(made))
            }
        })
    }

    pub(super) fn make_folder(
        &self,
        caller: &Caller,
        name: Name,
        mode: u32,
    ) -> Result<Work, Errno> {
        let file = caller.locate(name, false)?;
        self.note_if_new(&file.real);
        self.create(caller, &file, self.policy.may_write(&file.real), |folder, last| {
            self.with_umask_of(caller, || fs::mkdirat(folder, last, Mode::from_bits_truncate(mode)))
        })
    }

    pub(super) fn make_node(&self, caller: &Caller, name: Name, mode: u32) -> Result<Work, Errno> {
        let file = caller.locate(name, false)?;
        let kind = match FileType::from_raw_mode(mode) {
            FileType::BlockDevice | FileType::CharacterDevice => return Err(Errno::PERM),
            FileType::Unknown => FileType::RegularFile,
            kind => kind,
        };
        self.create(caller, &file, self.policy.may_write(&file.real), |folder, last| {
            let mode = Mode::from_bits_truncate(mode);
            self.with_umask_of(caller, || fs::mknodat(folder, last, kind, mode, 0))
        })
    }

    pub(super) fn make_symlink(
        &self,
        caller: &Caller,
        target: u64,
        name: Name,
    ) -> Result<Work, Errno> {
        let file = caller.locate(name, false)?;
        let target = caller.text(target)?;
        self.create(caller, &file, self.policy.may_replace(&file.real), |folder, last| {
            fs::symlinkat(target, folder, last)
        })
    }

    pub(super) fn remove(
        &self,
        caller: &Caller,
        name: Name,
        flags: AtFlags,
    ) -> Result<Work, Errno> {
        let file = caller.locate(name, false)?;
        if !file.has_name || is_special(&file.real) || self.is_open(&file.real) {
            return CONTINUE;
        }
        self.checkouts.note_removing(caller);
        if !self.policy.may_write(&file.real) {
            file.must_exist()?;
            return self.refuse_write(caller, &file.real);
        }
        let (folder, last) = file.open_folder()?;
        self.finish_checkout(caller, &file.real);
        self.keep_for_git(caller, &[&file.real])?;
        done(fs::unlinkat(folder, last, flags))
    }

    pub(super) fn rename(
        &self,
        caller: &Caller,
        from: Name,
        to: Name,
        flags: RenameFlags,
    ) -> Result<Work, Errno> {
        let from = caller.locate(from, false)?;
        let to = caller.locate(to, false)?;
        let is_lock = from.real == to.real.with_added_extension("lock");
        if is_lock && self.is_protected_settings(&from.real, &to.real) {
            let may_track = self.policy.git_settings.as_ref() == Some(&to.real);
            if save_settings(&from, &to, may_track).is_ok() {
                return done(Ok(()));
            }
        }
        // The old index goes with the old files.
        if is_lock && self.finish_checkout(caller, &from.real) {
            return Err(Errno::ACCESS);
        }
        self.give_name(caller, &from, &to, flags.contains(RenameFlags::EXCHANGE), |from, to| {
            fs::renameat_with(from.0, from.1, to.0, to.1, flags)
        })
    }

    pub(super) fn link(
        &self,
        caller: &Caller,
        from: Name,
        to: Name,
        follows: bool,
    ) -> Result<Work, Errno> {
        let from = caller.locate(from, follows)?;
        let to = caller.locate(to, false)?;
        // As between two disks, on which a program copies the file instead.
        if self.policy.may_read(&from.real)
            && !self.policy.may_write(&from.real)
            && !is_special(&from.real)
        {
            return from.must_exist().and(Err(Errno::XDEV));
        }
        self.give_name(caller, &from, &to, false, |from, to| {
            fs::linkat(from.0, from.1, to.0, to.1, AtFlags::empty())
        })
    }

    pub(super) fn truncate(&self, caller: &Caller, name: Name, length: u64) -> Result<Work, Errno> {
        let file = caller.locate(name, true)?;
        if is_special(&file.real) || self.is_open(&file.real) {
            return CONTINUE;
        }
        if !self.policy.may_write(&file.real) {
            file.must_exist()?;
            return self.refuse_write(caller, &file.real);
        }
        let (folder, last) = file.open_folder()?;
        let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        done(fs::ftruncate(fs::openat(folder, last, flags, Mode::empty())?, length))
    }

    pub(super) fn change_rights(
        &self,
        caller: &Caller,
        name: Name,
        follows: bool,
    ) -> Result<Work, Errno> {
        self.judge_metadata(caller, &caller.locate_or_open_file(name, follows)?)
    }

    pub(super) fn change_times(
        &self,
        caller: &Caller,
        name: Name,
        follows: bool,
    ) -> Result<Work, Errno> {
        let file = caller.locate_or_open_file(name, follows)?;
        // Scripts touch `/dev/null`, when that is their log.
        if is_special(&file.real) {
            return CONTINUE;
        }
        self.judge_metadata(caller, &file)
    }

    fn judge_metadata(&self, caller: &Caller, file: &Located) -> Result<Work, Errno> {
        let is_own_device =
            ["/dev/shm", "/dev/pts", "/proc"].iter().any(|it| file.real.starts_with(it));
        // A pipe or a socket has no path.
        let is_no_file = file.real.is_relative() || is_nameless(&file.real);
        if is_own_device || is_no_file || self.policy.may_write(&file.real) {
            return CONTINUE;
        }
        file.must_exist()?;
        self.refuse_write(caller, &file.real)
    }

    fn create(
        &self,
        caller: &Caller,
        file: &Located,
        is_allowed: bool,
        make: impl FnOnce(OwnedFd, OsString) -> Result<(), Errno>,
    ) -> Result<Work, Errno> {
        if !file.has_name || is_special(&file.real) || self.is_open(&file.real) {
            return CONTINUE;
        }
        if !is_allowed {
            // Programs make every folder of a path, and expect this for those that are there.
            if file.must_exist().is_ok() {
                return Err(Errno::EXIST);
            }
            // They also start from its end, and go up for as long as the folder above is missing.
            let is_hidden = self.policy.access(&file.real) == Access::Hidden;
            if !is_hidden && file.real.parent().is_some_and(|above| !above.exists()) {
                return Err(Errno::NOENT);
            }
            return self.refuse_write(caller, &file.real);
        }
        let (folder, last) = file.open_folder()?;
        self.keep_for_git(caller, &[&file.real])?;
        done(make(folder, last))
    }

    /// With `swaps`, the file at `to` gets the other name too.
    fn give_name(
        &self,
        caller: &Caller,
        from: &Located,
        to: &Located,
        swaps: bool,
        perform: impl FnOnce((OwnedFd, OsString), (OwnedFd, OsString)) -> Result<(), Errno>,
    ) -> Result<Work, Errno> {
        if self.policy.holds_closed_socket(&from.real)
            || swaps && self.policy.holds_closed_socket(&to.real)
        {
            return self.refuse_write(caller, &from.real);
        }
        let is_left_to_kernel = |file: &Located| is_special(&file.real) || self.is_open(&file.real);
        if !from.has_name || !to.has_name || is_left_to_kernel(from) && is_left_to_kernel(to) {
            return CONTINUE;
        }
        if is_special(&from.real) || is_special(&to.real) {
            return Err(Errno::XDEV);
        }
        from.must_exist()?;
        if !self.policy.may_move(&from.real) {
            return self.refuse_write(caller, &from.real);
        }
        if !self.policy.may_replace(&to.real) || swaps && !self.policy.may_move(&to.real) {
            return self.refuse_write(caller, &to.real);
        }
        self.keep_for_git(caller, &[&from.real, &to.real])?;
        done(perform(from.open_folder()?, to.open_folder()?))
    }

    fn refuse_write(&self, caller: &Caller, path: &Path) -> Result<Work, Errno> {
        if self.checkouts.note_refused(caller, path) {
            return self.refuse(caller, Refusal::Checkout(shown(path)));
        }
        self.refuse(caller, Refusal::Write(shown(path)))
    }

    /// Git may change only what can be put back.
    fn keep_for_git(&self, caller: &Caller, paths: &[&Path]) -> Result<(), Errno> {
        if self.checkouts.has_taken_back(caller) {
            return Err(Errno::ACCESS);
        }
        if self.checkouts.keep(caller, paths).is_err() {
            self.refuse_write(caller, paths[0])?;
        }
        Ok(())
    }

    /// Returns whether a checkout has been taken back.
    fn finish_checkout(&self, caller: &Caller, path: &Path) -> bool {
        let Some(refused) = self.checkouts.finish(caller, path) else { return false };
        (self.report)(caller.thread, Refusal::Checkout(shown(&refused)));
        true
    }

    /// For what is about to be made. A folder stands for all that is made in it.
    fn note_if_new(&self, path: &Path) {
        let mut made = self.made.lock();
        let is_listed = made.iter().any(|folder| path.starts_with(folder));
        if made.len() < MAX_MADE
            && !is_listed
            && path.symlink_metadata().is_err()
            && self.policy.may_write(path)
        {
            made.push(shown(path));
        }
    }

    fn is_protected_settings(&self, lock: &Path, file: &Path) -> bool {
        file.ends_with("config")
            && self.policy.may_move(lock)
            && self.policy.may_read(file)
            && !self.policy.may_write(file)
    }

    fn is_open(&self, path: &Path) -> bool {
        self.open_places.iter().any(|place| path.starts_with(place) && path != place)
    }

    fn with_umask_of<T>(&self, caller: &Caller, create: impl FnOnce() -> T) -> T {
        let Some(mask) = caller.umask().filter(|&mask| mask != self.umask) else { return create() };
        let _changed = UMASK.lock();
        umask(mask);
        let created = create();
        umask(self.umask);
        created
    }
}

fn is_special(path: &Path) -> bool {
    SPECIAL.iter().any(|folder| path.starts_with(folder)) || is_nameless(path)
}

/// As `/proc` shows an open file that has no name, or a folder that has been removed.
fn is_nameless(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b" (deleted)") && path.symlink_metadata().is_err()
}

fn done(outcome: Result<(), Errno>) -> Result<Work, Errno> {
    Ok(Work::Now(Answer::Done(outcome)))
}

pub(super) fn shown(path: &Path) -> String {
    path.to_string_lossy().into()
}
