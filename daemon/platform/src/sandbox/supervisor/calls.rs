//! The system calls that the supervisor looks at: which they are, and what each asks for.

use libc::{AT_FDCWD, c_long};
use rustix::{
    fs::{AtFlags, OFlags, RenameFlags},
    io::Errno,
};

use super::{
    Terms,
    seccomp::{Action, Notification, Rule, When},
};

const WRITING: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;
const NOT_FOLLOWING: u64 = libc::AT_SYMLINK_NOFOLLOW as u64;
/// They have these numbers everywhere, and `libc` has them only for some architectures.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;

/// A path in the caller's memory, and the descriptor of the folder that it starts from.
#[derive(Clone, Copy)]
pub struct Name {
    pub folder: i32,
    pub address: u64,
}

pub enum Call {
    Open {
        name: Name,
        flags: OFlags,
        mode: u32,
    },
    MakeFolder {
        name: Name,
        mode: u32,
    },
    MakeNode {
        name: Name,
        mode: u32,
    },
    MakeSymlink {
        target: u64,
        name: Name,
    },
    Remove {
        name: Name,
        flags: AtFlags,
    },
    Rename {
        from: Name,
        to: Name,
        flags: RenameFlags,
    },
    Link {
        from: Name,
        to: Name,
        follows: bool,
    },
    Truncate {
        name: Name,
        length: u64,
    },
    /// Of the mode, the owner or an attribute. Landlock restricts none of these, nor the times.
    ChangeRights {
        name: Name,
        follows: bool,
    },
    ChangeTimes {
        name: Name,
        follows: bool,
    },
    Connect {
        socket: i32,
        address: u64,
        length: usize,
    },
    NetworkSocket,
}

/// These would do the same things where no filter sees them. Programs fall back on the usual calls.
pub fn unavailable() -> Vec<Rule> {
    let fail = |number| Rule { number, when: When::Always, action: Action::Fail(Errno::NOSYS) };
    vec![fail(libc::SYS_io_uring_setup), fail(libc::SYS_openat2)]
}

pub fn network_sockets(action: Action) -> Rule {
    Rule { number: libc::SYS_socket, when: When::FirstIsNot(libc::AF_UNIX as u32), action }
}

pub fn rules(terms: &Terms) -> Vec<Rule> {
    let notify = |number, when| Rule { number, when, action: Action::Notify };
    let sees_reads = terms.policy.needs_reads_judged(terms.has_namespaces);
    let opening = |flags| if sees_reads { When::Always } else { When::HasBits(flags, WRITING) };
    let mut rules = vec![notify(libc::SYS_openat, opening(2))];
    #[cfg(target_arch = "x86_64")]
    rules.push(notify(libc::SYS_open, opening(1)));
    rules.extend(unavailable());

    let mut always = vec![
        libc::SYS_mkdirat,
        libc::SYS_mknodat,
        libc::SYS_symlinkat,
        libc::SYS_unlinkat,
        libc::SYS_renameat,
        libc::SYS_renameat2,
        libc::SYS_linkat,
        libc::SYS_truncate,
        libc::SYS_connect,
    ];
    #[cfg(target_arch = "x86_64")]
    always.extend([
        libc::SYS_creat,
        libc::SYS_mkdir,
        libc::SYS_mknod,
        libc::SYS_symlink,
        libc::SYS_unlink,
        libc::SYS_rmdir,
        libc::SYS_rename,
        libc::SYS_link,
    ]);
    always.extend([libc::SYS_fchmodat, FCHMODAT2, libc::SYS_fchownat]);
    #[cfg(target_arch = "x86_64")]
    always.extend([libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown]);
    // Read-only mounts refuse these as well.
    if !terms.has_namespaces {
        always.extend([libc::SYS_fchmod, libc::SYS_fchown, libc::SYS_utimensat]);
        always.extend([libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, SETXATTRAT]);
        always.extend([libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr]);
        always.push(REMOVEXATTRAT);
        #[cfg(target_arch = "x86_64")]
        always.extend([libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat]);
    }
    rules.extend(always.into_iter().map(|number| notify(number, When::Always)));
    if !terms.policy.has_network && !terms.has_namespaces {
        rules.push(network_sockets(Action::Notify));
    }
    rules
}

impl Call {
    pub fn of(notification: &Notification) -> Option<Self> {
        let [a, b, c, d, e, _] = notification.arguments;
        let at = |folder: u64, address| Name { folder: folder as i32, address };
        let here = |address| Name { folder: AT_FDCWD, address };
        let open = |name, flags: u64, mode: u64| Self::Open {
            name,
            flags: OFlags::from_bits_retain(flags as u32),
            mode: mode as u32,
        };
        let remove = |name, flags: u64| Self::Remove {
            name,
            flags: AtFlags::from_bits_retain(flags as u32),
        };
        let rename = |from, to, flags: u64| Self::Rename {
            from,
            to,
            flags: RenameFlags::from_bits_retain(flags as u32),
        };
        let has = |flags: u64, flag: i32| flags as i32 & flag != 0;
        let follows = |flags| !has(flags, libc::AT_SYMLINK_NOFOLLOW);
        let rights = |name, flags| Self::ChangeRights { name, follows: follows(flags) };
        let times = |name, flags| Self::ChangeTimes { name, follows: follows(flags) };
        Some(match notification.number {
            libc::SYS_openat => open(at(a, b), c, d),
            libc::SYS_mkdirat => Self::MakeFolder { name: at(a, b), mode: c as u32 },
            libc::SYS_mknodat => Self::MakeNode { name: at(a, b), mode: c as u32 },
            libc::SYS_symlinkat => Self::MakeSymlink { target: a, name: at(b, c) },
            libc::SYS_unlinkat => remove(at(a, b), c),
            libc::SYS_renameat => rename(at(a, b), at(c, d), 0),
            libc::SYS_renameat2 => rename(at(a, b), at(c, d), e),
            libc::SYS_linkat => Self::Link {
                from: at(a, b),
                to: at(c, d),
                follows: has(e, libc::AT_SYMLINK_FOLLOW),
            },
            libc::SYS_truncate => Self::Truncate { name: here(a), length: b },
            libc::SYS_fchmodat => rights(at(a, b), 0),
            SETXATTRAT | REMOVEXATTRAT => rights(at(a, b), c),
            FCHMODAT2 => rights(at(a, b), d),
            libc::SYS_utimensat => times(at(a, b), d),
            libc::SYS_fchownat => rights(at(a, b), e),
            libc::SYS_setxattr | libc::SYS_removexattr => rights(here(a), 0),
            libc::SYS_lsetxattr | libc::SYS_lremovexattr => rights(here(a), NOT_FOLLOWING),
            libc::SYS_fchmod | libc::SYS_fchown | libc::SYS_fsetxattr | libc::SYS_fremovexattr => {
                rights(at(a, 0), 0)
            }
            libc::SYS_connect => {
                Self::Connect { socket: a as i32, address: b, length: c as u32 as usize }
            }
            libc::SYS_socket => Self::NetworkSocket,
            #[cfg(target_arch = "x86_64")]
            older => match older {
                libc::SYS_open => open(here(a), b, c),
                libc::SYS_creat => {
                    open(here(a), (libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC) as u64, b)
                }
                libc::SYS_mkdir => Self::MakeFolder { name: here(a), mode: b as u32 },
                libc::SYS_mknod => Self::MakeNode { name: here(a), mode: b as u32 },
                libc::SYS_symlink => Self::MakeSymlink { target: a, name: here(b) },
                libc::SYS_unlink => remove(here(a), 0),
                libc::SYS_rmdir => remove(here(a), libc::AT_REMOVEDIR as u64),
                libc::SYS_rename => rename(here(a), here(b), 0),
                libc::SYS_link => Self::Link { from: here(a), to: here(b), follows: false },
                libc::SYS_chmod | libc::SYS_chown => rights(here(a), 0),
                libc::SYS_utime | libc::SYS_utimes => times(here(a), 0),
                libc::SYS_futimesat => times(at(a, b), 0),
                libc::SYS_lchown => rights(here(a), NOT_FOLLOWING),
                _ => return None,
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => return None,
        })
    }
}
