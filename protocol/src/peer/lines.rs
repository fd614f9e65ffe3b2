//! Frames on a byte stream: one to a line. Knows nothing of what a frame holds.

use std::{io, sync::Arc};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::codec::{Decoder, Encoder, FramedRead, FramedWrite};

/// The longest message that the daemon reads.
pub const MAX_FRAME_BYTES: usize = 32 << 20;
/// A buffer that has grown past this is given back once it is empty.
const IDLE_BUFFER_BYTES: usize = 256 * 1024;
/// The size of a new buffer, and so of each read.
const READ_BYTES: usize = 32 * 1024;

pub enum Frame {
    Message(Bytes),
    /// A frame over this many bytes was skipped.
    TooLarge(usize),
}

pub fn read<R: AsyncRead>(reader: R, limit: usize) -> FramedRead<R, LineDecoder> {
    FramedRead::new(reader, LineDecoder { limit, scanned: 0, skipping: false })
}

pub fn write<W: AsyncWrite>(writer: W) -> FramedWrite<W, LineEncoder> {
    let mut sink = FramedWrite::new(writer, LineEncoder);
    sink.set_backpressure_boundary(64 * 1024);
    sink
}

pub struct LineDecoder {
    limit: usize,
    /// How much of the buffer is known to hold no line feed, which keeps scanning linear.
    scanned: usize,
    skipping: bool,
}

impl Decoder for LineDecoder {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        loop {
            let end = memchr::memchr(b'\n', &buffer[self.scanned..]).map(|at| self.scanned + at);
            if !self.skipping && end.unwrap_or(buffer.len()) > self.limit {
                self.skipping = true;
                return Ok(Some(Frame::TooLarge(self.limit)));
            }
            let Some(end) = end else {
                if self.skipping {
                    *buffer = BytesMut::with_capacity(READ_BYTES);
                }
                self.scanned = buffer.len();
                return Ok(None);
            };
            self.scanned = 0;
            if std::mem::take(&mut self.skipping) {
                buffer.advance(end + 1);
                continue;
            }
            let line = buffer.split_to(end + 1).freeze();
            if line.len() > IDLE_BUFFER_BYTES {
                let rest = std::mem::replace(buffer, BytesMut::with_capacity(READ_BYTES));
                buffer.put(rest);
            }
            return Ok(Some(Frame::Message(line)));
        }
    }

    /// The last line counts even with no line feed after it.
    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        if buffer.last().is_some_and(|&last| last != b'\n') {
            buffer.put_u8(b'\n');
        }
        self.decode(buffer)
    }
}

pub struct LineEncoder;

impl Encoder<Arc<str>> for LineEncoder {
    type Error = io::Error;

    fn encode(&mut self, frame: Arc<str>, buffer: &mut BytesMut) -> io::Result<()> {
        if buffer.is_empty() && buffer.try_reclaim(IDLE_BUFFER_BYTES) {
            *buffer = BytesMut::new();
        }
        // Some line readers also split at U+2028 and U+2029, which JSON allows inside strings.
        let bytes = frame.as_bytes();
        let mut copied = 0;
        for at in memchr::memmem::find_iter(bytes, b"\xe2\x80") {
            let escape = match bytes.get(at + 2) {
                Some(0xa8) => b"\\u2028",
                Some(0xa9) => b"\\u2029",
                _ => continue,
            };
            buffer.put_slice(&bytes[copied..at]);
            buffer.put_slice(escape);
            copied = at + 3;
        }
        buffer.put_slice(&bytes[copied..]);
        buffer.put_u8(b'\n');
        Ok(())
    }
}
