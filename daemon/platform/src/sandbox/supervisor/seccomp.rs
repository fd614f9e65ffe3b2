//! The kernel's side of supervising: a filter that stops chosen system calls, and the descriptor on
//! which they are received and answered. No safe library offers that descriptor.

use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
};

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter,
};
use rustix::io::Errno;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: Option<u32> = Some(0xc000_003e);
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: Option<u32> = Some(0xc000_00b7);
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const ARCHITECTURE: Option<u32> = None;
/// From here on, numbers are those of the x32 interface.
const FOREIGN_NUMBERS: u32 = 0x4000_0000;
/// The offsets of a call's number, architecture and arguments in what a filter is given.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: u32 = 16;
/// Has the supervisor run on the processor of the thread that waits for it.
const SYNC_WAKE_UP: libc::c_ulong = 1;

pub struct Rule {
    pub number: libc::c_long,
    pub when: When,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum When {
    Always,
    /// The argument with this index has any of these bits.
    HasBits(u32, u32),
    /// The first argument is not this.
    FirstIsNot(u32),
}

#[derive(Clone, Copy)]
pub enum Action {
    Notify,
    Fail(Errno),
}

pub struct Listener(OwnedFd);

/// A system call that waits for its answer.
#[derive(Clone, Copy)]
pub struct Notification {
    id: u64,
    pub thread: i32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

pub enum Answer {
    /// The kernel carries the call out, as far as it allows.
    Continue,
    /// It has been carried out, or refused.
    Done(Result<(), Errno>),
    Opened {
        file: OwnedFd,
        closes_on_exec: bool,
    },
}

/// Binds this thread, and all that it starts later.
pub fn filter(rules: &[Rule]) -> io::Result<()> {
    install(rules, 0).map(drop)
}

impl Listener {
    /// As [`filter`]. Once received, a call is not interrupted by a signal and then made again.
    pub fn install(rules: &[Rule]) -> io::Result<Self> {
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        let descriptor = install(rules, flags)?;
        // SAFETY: the kernel has just made the descriptor, and the request takes a plain number.
        #[expect(unsafe_code)]
        unsafe {
            libc::ioctl(descriptor, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP);
            Ok(Self(OwnedFd::from_raw_fd(descriptor)))
        }
    }

    pub fn receive(&self) -> Result<Notification, Errno> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut received = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut received)?;
        Ok(Notification {
            id: received.id,
            thread: received.pid as i32,
            number: received.data.nr.into(),
            arguments: received.data.args,
        })
    }

    /// The caller may have been killed meanwhile, which is no error.
    pub fn answer(&self, call: &Notification, answer: Answer) {
        let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match answer {
            Answer::Continue => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Answer::Done(Ok(())) => {}
            Answer::Done(Err(error)) => response.error = -error.raw_os_error(),
            // Our copy is closed before the caller goes on, or it could not run what it has written.
            Answer::Opened { file, closes_on_exec } => {
                let mut gift = libc::seccomp_notif_addfd {
                    id: call.id,
                    flags: 0,
                    srcfd: file.as_raw_fd() as u32,
                    newfd: 0,
                    newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
                };
                match self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut gift) {
                    Ok(descriptor) => response.val = descriptor,
                    Err(error) => response.error = -error.raw_os_error(),
                }
            }
        }
        let _ = self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    pub fn is_waiting(&self, call: &Notification) -> bool {
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { call.id }).is_ok()
    }

    fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<libc::c_long, Errno> {
        // SAFETY: each caller passes the structure that its request is defined with.
        #[expect(unsafe_code)]
        let result = unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut *argument) };
        outcome(result.into())
    }
}

/// Connects to an address of any family, as the bytes that a command gave.
pub fn connect(socket: BorrowedFd, address: &[u8]) -> Result<(), Errno> {
    // SAFETY: the kernel reads no more than the given length.
    #[expect(unsafe_code)]
    let result = unsafe {
        libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as libc::socklen_t)
    };
    outcome(result.into()).map(drop)
}

fn install(rules: &[Rule], flags: libc::c_ulong) -> io::Result<i32> {
    let mut instructions = compile(rules, ARCHITECTURE.ok_or(Errno::NOSYS)?);
    let program =
        libc::sock_fprog { len: instructions.len() as u16, filter: instructions.as_mut_ptr() };
    // Older kernels would also slow the commands down, against speculation among their own threads.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the program outlives the call, in which the kernel copies it.
    #[expect(unsafe_code)]
    let result = unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    };
    Ok(outcome(result)? as i32)
}

fn compile(rules: &[Rule], architecture: u32) -> Vec<sock_filter> {
    let statement = |code: u32, k| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let load = |offset| statement(BPF_LD | BPF_W | BPF_ABS, offset);
    let end = |action| statement(BPF_RET | BPF_K, action);
    // It skips `jt` instructions if the test holds, and else `jf`.
    let jump =
        |test: u32, k, jt, jf| sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt, jf, k };
    let allow = end(libc::SECCOMP_RET_ALLOW);

    // The calls of a 32-bit program have other numbers, and would all get past the rules.
    let mut program = vec![
        load(ARCH),
        jump(BPF_JEQ, architecture, 1, 0),
        end(libc::SECCOMP_RET_KILL_PROCESS),
        load(NUMBER),
        jump(BPF_JGE, FOREIGN_NUMBERS, 0, 1),
        end(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ];
    for Rule { number, when, action } in rules {
        let act = end(match action {
            Action::Notify => libc::SECCOMP_RET_USER_NOTIF,
            Action::Fail(error) => libc::SECCOMP_RET_ERRNO | error.raw_os_error() as u32,
        });
        let body = match *when {
            When::Always => vec![act],
            When::HasBits(index, bits) => {
                vec![load(ARGUMENTS + 8 * index), jump(BPF_JSET, bits, 0, 1), act, allow]
            }
            When::FirstIsNot(value) => {
                vec![load(ARGUMENTS), jump(BPF_JEQ, value, 1, 0), act, allow]
            }
        };
        program.push(jump(BPF_JEQ, *number as u32, 0, body.len() as u8));
        program.extend(body);
    }
    program.push(allow);
    program
}

fn outcome(result: libc::c_long) -> Result<libc::c_long, Errno> {
    if result >= 0 {
        return Ok(result);
    }
    Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO))
}
