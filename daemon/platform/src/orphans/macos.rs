//! What macOS tells of the user's own processes, through libproc and `sysctl`.
#![expect(unsafe_code)]

use std::{
    ffi::{OsString, c_int},
    io,
    mem::MaybeUninit,
    os::unix::ffi::OsStringExt,
    path::PathBuf,
    ptr,
};

use rustix::process::{Pid, getsid};

use super::{Process, start_block::StartBlock};

/// Room for the processes that start between counting and listing.
const SPARE_IDS: usize = 256;

pub fn ids() -> Vec<i32> {
    // SAFETY: with no buffer, it only counts.
    let count = unsafe { libc::proc_listallpids(ptr::null_mut(), 0) };
    let mut ids = vec![0; usize::try_from(count).unwrap_or(0) + SPARE_IDS];
    let bytes = size_of_val(&ids[..]) as c_int;
    // SAFETY: the buffer has that many bytes.
    let count = unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), bytes) };
    ids.truncate(usize::try_from(count).unwrap_or(0));
    ids.retain(|&id| id > 0);
    ids
}

pub fn process(id: i32) -> Option<Process> {
    let about = basics(id).filter(|about| about.pbi_status != libc::SZOMB)?;
    Some(Process {
        id,
        parent: about.pbi_ppid as i32,
        group: about.pbi_pgid as i32,
        session: getsid(Some(Pid::from_raw(id)?)).ok()?.as_raw_pid(),
        started: about.pbi_start_tvsec * 1_000_000 + about.pbi_start_tvusec,
    })
}

pub fn arguments(id: i32) -> io::Result<Vec<u8>> {
    Ok(StartBlock::parse(&start_block(id)?)?.arguments.into())
}

/// It is empty for a program that macOS protects from inspection.
pub fn environment(id: i32) -> io::Result<Vec<u8>> {
    Ok(StartBlock::parse(&start_block(id)?)?.environment.into())
}

pub fn working_folder(id: i32) -> Option<PathBuf> {
    // SAFETY: this is the type of that topic, and it consists of numbers.
    let folders: libc::proc_vnodepathinfo = unsafe { ask(id, libc::PROC_PIDVNODEPATHINFO) }?;
    let path = folders.pvi_cdir.vip_path.as_flattened().iter().map(|&byte| byte as u8);
    Some(OsString::from_vec(path.take_while(|&byte| byte != 0).collect()).into())
}

/// Every open descriptor of this process is below it. It neither allocates nor takes a lock.
pub fn descriptor_bound() -> Option<i32> {
    Some(basics(std::process::id() as i32)?.pbi_nfiles as i32)
}

fn basics(id: i32) -> Option<libc::proc_bsdinfo> {
    // SAFETY: this is the type of that topic, and it consists of numbers.
    unsafe { ask(id, libc::PROC_PIDTBSDINFO) }
}

/// # Safety
/// Any bytes must make a valid `T`.
unsafe fn ask<T>(id: i32, topic: c_int) -> Option<T> {
    let mut answer = MaybeUninit::<T>::zeroed();
    let bytes = size_of::<T>() as c_int;
    // SAFETY: the buffer has that many bytes, and the caller vouches for the type.
    unsafe {
        let written = libc::proc_pidinfo(id, topic, 0, answer.as_mut_ptr().cast(), bytes);
        (written == bytes).then(|| answer.assume_init())
    }
}

/// A buffer that is too small would get the end of the block, and no error.
fn start_block(id: i32) -> io::Result<Vec<u8>> {
    // SAFETY: it takes and returns a number.
    let most = unsafe { libc::sysconf(libc::_SC_ARG_MAX) };
    let mut block = vec![0u8; usize::try_from(most).map_err(io::Error::other)?];
    let mut length = block.len();
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, id];
    // SAFETY: the name has three parts, the buffer has `length` bytes, and nothing is set.
    let status = unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            3,
            block.as_mut_ptr().cast(),
            &mut length,
            ptr::null_mut(),
            0,
        )
    };
    if status != 0 {
        return Err(io::Error::last_os_error());
    }
    block.truncate(length);
    Ok(block)
}
