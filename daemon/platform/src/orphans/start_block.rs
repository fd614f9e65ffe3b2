//! What a process was started with, as macOS's `KERN_PROCARGS2` gives it: the number of arguments,
//! the program's path, padding, the arguments, and the environment.

use std::io;

/// Each has a NUL after each of its words.
#[derive(Debug, PartialEq)]
pub struct StartBlock<'a> {
    pub arguments: &'a [u8],
    /// The system's own variables follow it. A value that was wiped leaves empty words.
    pub environment: &'a [u8],
}

impl<'a> StartBlock<'a> {
    pub fn parse(block: &'a [u8]) -> io::Result<Self> {
        let (count, rest) = block.split_first_chunk().ok_or(io::ErrorKind::InvalidData)?;
        let count = u32::from_ne_bytes(*count) as usize;
        let path = rest.iter().take_while(|&&byte| byte != 0).count();
        let padding = rest[path..].iter().take_while(|&&byte| byte == 0).count();
        let words = &rest[path + padding..];
        let length = words.split_inclusive(|&byte| byte == 0).take(count).map(<[u8]>::len).sum();
        let (arguments, environment) = words.split_at(length);
        Ok(Self { arguments, environment })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(count: u32, rest: &[u8]) -> Vec<u8> {
        [&count.to_ne_bytes(), rest].concat()
    }

    #[test]
    fn an_argument_that_is_empty_or_looks_like_a_variable_stays_an_argument() {
        let block = block(3, b"/usr/bin/env\0\0\0\0env\0\0A=1\0B=\0\0\0C=3\0");
        let expected = StartBlock { arguments: b"env\0\0A=1\0", environment: b"B=\0\0\0C=3\0" };
        assert_eq!(StartBlock::parse(&block).unwrap(), expected);
    }

    #[test]
    fn a_block_that_ends_early_has_no_environment() {
        let block = block(u32::MAX, b"/bin/sh\0sh\0-");
        let expected = StartBlock { arguments: b"sh\0-", environment: b"" };
        assert_eq!(StartBlock::parse(&block).unwrap(), expected);
        assert!(StartBlock::parse(&block[..3]).is_err());
    }
}
