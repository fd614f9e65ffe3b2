//! What git's index says: which paths are tracked, and which files have their very bytes in the
//! repository, so that they need not be copied ahead.

use std::{collections::HashSet, fs::Metadata, io};

use rustix::fs::FileType;

use super::{
    entry::{Found, Sighted, Signature},
    fingerprint, parent,
};
use crate::git::Git;

/// Up to this many files and bytes, copying is quicker than asking git whether it has them.
const COPIED_ANYWAY: (usize, u64) = (200, 4 << 20);
/// With one of these, a file and its object may differ in any way.
const CONVERTING: [&[u8]; 3] = [b"filter", b"ident", b"working-tree-encoding"];
/// With one of these they may differ in line endings, and then they differ in size.
const OF_LINE_ENDINGS: [&[u8]; 3] = [b"text", b"eol", b"crlf"];

#[derive(Default)]
pub(super) struct Index<'a> {
    /// In the order of their paths.
    files: Vec<Staged<'a>>,
    /// When it was written, in seconds and nanoseconds.
    written: (u32, u32),
}

/// An object, and what its file looked like when git compared the two.
pub(super) struct Staged<'a> {
    key: &'a [u8],
    pub object: &'a str,
    signature: Signature,
}

impl<'a> Index<'a> {
    pub fn list(git: &Git) -> io::Result<Vec<u8>> {
        git.run(&["ls-files", "-z", "--stage", "--debug"], &[])
    }

    /// `file` is the index as it was before it was listed.
    pub fn parse(mut listing: &'a [u8], file: &Metadata) -> Option<Self> {
        let mut files = Vec::new();
        while !listing.is_empty() {
            files.push(parse_entry(&mut listing)?);
        }
        Some(Self { files, written: Signature::of(file).mtime })
    }

    /// The fingerprints of its paths, and of their folders.
    pub fn tracked(&self) -> HashSet<u64> {
        let mut tracked = HashSet::with_capacity(self.files.len());
        for file in &self.files {
            let mut key = file.key;
            while !key.is_empty() && tracked.insert(fingerprint(key)) {
                key = parent(key);
            }
        }
        tracked
    }

    pub fn get(&self, key: &[u8]) -> Option<&Staged<'a>> {
        self.files.binary_search_by_key(&key, |file| file.key).ok().map(|at| &self.files[at])
    }

    /// For each of `found`, which are in order, the object that has its bytes, if there is one.
    pub fn objects(&self, git: &Git, found: &[Found], limit: u64) -> Vec<Option<&Staged<'a>>> {
        let mut staged = self.files.iter().peekable();
        let mut objects = Vec::with_capacity(found.len());
        for (key, file) in found {
            while staged.next_if(|staged| *staged.key < **key).is_some() {}
            let own = staged.next_if(|staged| *staged.key == **key).zip(file.as_ref());
            let clean =
                own.filter(|(own, file)| file.outside.size <= limit && self.is_clean(own, file));
            objects.push(clean.map(|(own, _)| own));
        }
        let clean: Vec<_> = objects.iter().flatten().copied().collect();
        let bytes: u64 = clean.iter().map(|file| file.signature.size).sum();
        let is_worth_asking = clean.len() > COPIED_ANYWAY.0 || bytes > COPIED_ANYWAY.1;
        let converted = if is_worth_asking { converted(git, &clean).ok() } else { None };
        for object in &mut objects {
            object.take_if(|file| converted.as_ref().is_none_or(|all| all.contains(file.key)));
        }
        objects
    }

    /// Whether nothing has touched the file since git compared it. Flags such as
    /// `assume-unchanged` have no say.
    fn is_clean(&self, staged: &Staged, file: &Sighted) -> bool {
        file.outside.is(FileType::RegularFile)
            && staged.signature == file.signature
            && file.signature.ctime < self.written
    }
}

/// The paths of those clean files that git may have stored with other bytes.
fn converted(git: &Git, clean: &[&Staged]) -> io::Result<HashSet<Vec<u8>>> {
    let keys: Vec<_> = clean.iter().map(|file| file.key).collect();
    let attributes = git.run(&["check-attr", "--all", "--stdin", "-z"], &keys.join(&0))?;
    let autocrlf = git.run(&["config", "--default=false", "--get", "core.autocrlf"], &[])?;
    let mut converted = HashSet::new();
    let mut is_text = vec![autocrlf != b"false\n"; clean.len()];
    let fields: Vec<_> = attributes.split(|&byte| byte == 0).collect();
    for &[key, name, value] in fields.as_chunks().0 {
        if value == b"unset" {
            continue;
        }
        if CONVERTING.contains(&name) {
            converted.insert(key.to_vec());
        } else if OF_LINE_ENDINGS.contains(&name)
            && let Ok(at) = keys.binary_search(&key)
        {
            is_text[at] = true;
        }
    }
    let text: Vec<_> = clean.iter().zip(is_text).filter(|(_, is_text)| *is_text).collect();
    if text.is_empty() {
        return Ok(converted);
    }
    let objects: String = text.iter().flat_map(|(file, _)| [file.object, "\n"]).collect();
    let question = ["cat-file", "--batch-check=%(objectsize)", "--buffer"];
    let sizes = git.run(&question, objects.as_bytes())?;
    let sizes = String::from_utf8_lossy(&sizes);
    let mut sizes = sizes.lines().map(str::parse);
    for (file, _) in text {
        if sizes.next() != Some(Ok(file.signature.size)) {
            converted.insert(file.key.to_vec());
        }
    }
    Ok(converted)
}

/// `MODE OBJECT STAGE\tPATH\0`, and then five lines with two numbers each: ctime, mtime, device
/// and inode, user and group, size and flags.
fn parse_entry<'a>(rest: &mut &'a [u8]) -> Option<Staged<'a>> {
    let mut until = |end: u8| {
        let (field, after) = rest.split_at(memchr::memchr(end, rest)?);
        *rest = &after[1..];
        Some(field)
    };
    until(b' ')?;
    let object = str::from_utf8(until(b' ')?).ok()?;
    until(b'\t')?;
    let key = until(0)?;
    let mut pair = |name: &str| {
        let line = until(b'\n')?.trim_ascii_start().strip_prefix(name.as_bytes())?;
        let numbers = line.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
        let mut numbers = numbers.map(|digits| str::from_utf8(digits).ok()?.parse::<u32>().ok());
        Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
    };
    let ctime = pair("ctime")?;
    let mtime = pair("mtime")?;
    let (_, inode) = pair("dev")?;
    pair("uid")?;
    let (size, _) = pair("size")?;
    Some(Staged { key, object, signature: Signature { ctime, mtime, inode, size: size.into() } })
}
