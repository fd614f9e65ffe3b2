//! What git's index says: which paths are tracked, and which files have their very bytes in the
//! repository, so that they need not be copied ahead.

use std::{
    collections::{HashMap, HashSet},
    fs::Metadata,
    io,
    os::unix::fs::MetadataExt,
};

use super::Key;
use crate::git::Git;

/// With one of these, a file and its object may differ in any way.
const CONVERTING: [&[u8]; 3] = [b"filter", b"ident", b"working-tree-encoding"];
/// With one of these they may differ in line endings, and then they differ in size.
const OF_LINE_ENDINGS: [&[u8]; 3] = [b"text", b"eol", b"crlf"];

#[derive(Default)]
pub(super) struct Index {
    files: HashMap<Key, Staged>,
    /// When it was written, in seconds and nanoseconds.
    written: (i64, i64),
}

/// An object, and what its file looked like when git compared the two.
struct Staged {
    object: Box<str>,
    ctime: (u32, u32),
    mtime: (u32, u32),
    inode: u32,
    size: u32,
}

impl Index {
    pub fn read(git: &Git, file: &Metadata) -> io::Result<Self> {
        let listing = git.run(&["ls-files", "-z", "--stage", "--debug"], &[])?;
        let mut rest = &listing[..];
        let mut files = HashMap::new();
        while !rest.is_empty() {
            let (key, staged) = parse_entry(&mut rest).ok_or(io::ErrorKind::InvalidData)?;
            files.insert(key, staged);
        }
        Ok(Self { files, written: (file.mtime(), file.mtime_nsec()) })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Key> {
        self.files.keys()
    }

    pub fn object(&self, key: &[u8]) -> Option<&str> {
        self.files.get(key).map(|staged| &*staged.object)
    }

    /// Whether nothing has touched the file since git compared it. Flags such as
    /// `assume-unchanged` have no say.
    pub fn is_clean(&self, key: &[u8], file: &Metadata) -> bool {
        self.files.get(key).is_some_and(|staged| {
            file.is_file()
                && staged.ctime == (file.ctime() as u32, file.ctime_nsec() as u32)
                && staged.mtime == (file.mtime() as u32, file.mtime_nsec() as u32)
                && staged.inode == file.ino() as u32
                && u64::from(staged.size) == file.size()
                && (file.ctime(), file.ctime_nsec()) < self.written
        })
    }

    /// Those of these clean files that git stores unconverted.
    pub fn unconverted<'a>(&self, git: &Git, clean: &[&'a [u8]]) -> io::Result<HashSet<&'a [u8]>> {
        let attributes = git.run(&["check-attr", "--all", "--stdin", "-z"], &clean.join(&0))?;
        let autocrlf = git.run(&["config", "--default=false", "--get", "core.autocrlf"], &[])?;
        let mut unconverted: HashSet<_> = clean.iter().copied().collect();
        let mut doubted = if autocrlf == b"false\n" { HashSet::new() } else { unconverted.clone() };
        let fields: Vec<_> = attributes.split(|&byte| byte == 0).collect();
        for &[key, name, value] in fields.as_chunks().0 {
            if value == b"unset" {
                continue;
            }
            if CONVERTING.contains(&name) {
                unconverted.remove(key);
            } else if OF_LINE_ENDINGS.contains(&name) {
                doubted.insert(key);
            }
        }
        if doubted.is_empty() {
            return Ok(unconverted);
        }
        let doubted: Vec<_> =
            doubted.into_iter().filter_map(|key| self.files.get_key_value(key)).collect();
        let objects: String =
            doubted.iter().flat_map(|(_, staged)| [&*staged.object, "\n"]).collect();
        let question = ["cat-file", "--batch-check=%(objectsize)", "--buffer"];
        let sizes = git.run(&question, objects.as_bytes())?;
        let mut sizes = sizes.split(|&byte| byte == b'\n');
        for (key, staged) in doubted {
            if sizes.next() != Some(staged.size.to_string().as_bytes()) {
                unconverted.remove(&key[..]);
            }
        }
        Ok(unconverted)
    }
}

/// `MODE OBJECT STAGE\tPATH\0`, and then five lines with two numbers each: ctime, mtime, device
/// and inode, user and group, size and flags.
fn parse_entry(rest: &mut &[u8]) -> Option<(Key, Staged)> {
    let mut until = |end: u8| {
        let (field, after) = rest.split_at(rest.iter().position(|&byte| byte == end)?);
        *rest = &after[1..];
        Some(field)
    };
    until(b' ')?;
    let object = std::str::from_utf8(until(b' ')?).ok()?.into();
    until(b'\t')?;
    let key = until(0)?.into();
    let mut pair = |name: &str| {
        let line = until(b'\n')?.trim_ascii_start().strip_prefix(name.as_bytes())?;
        let mut numbers = line
            .split(|byte| !byte.is_ascii_digit())
            .filter(|digits| !digits.is_empty())
            .map(|digits| {
                digits.iter().fold(0_u32, |sum, digit| {
                    sum.wrapping_mul(10).wrapping_add((digit - b'0').into())
                })
            });
        Some((numbers.next()?, numbers.next().unwrap_or(0)))
    };
    let ctime = pair("ctime")?;
    let mtime = pair("mtime")?;
    let (_, inode) = pair("dev")?;
    pair("uid")?;
    let (size, _) = pair("size")?;
    Some((key, Staged { object, ctime, mtime, inode, size }))
}
