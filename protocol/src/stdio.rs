//! Standard input and output as streams.
//!
//! Tokio's own go through a thread for each read and write. On Linux a pipe can be opened anew, and
//! so be made non-blocking without affecting whoever else has it.

use std::{fs, pin::Pin};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::unix::pipe::OpenOptions,
};

pub fn input() -> Pin<Box<dyn AsyncRead + Send>> {
    match pipe(0).and_then(|path| OpenOptions::new().open_receiver(path).ok()) {
        Some(pipe) => Box::pin(pipe),
        None => Box::pin(tokio::io::stdin()),
    }
}

pub fn output() -> Pin<Box<dyn AsyncWrite + Send>> {
    match pipe(1).and_then(|path| OpenOptions::new().open_sender(path).ok()) {
        Some(pipe) => Box::pin(pipe),
        None => Box::pin(tokio::io::stdout()),
    }
}

/// Not a named one, whose end would go unnoticed if its writer had left before we opened it.
fn pipe(descriptor: u8) -> Option<String> {
    let path = format!("/proc/self/fd/{descriptor}");
    fs::read_link(&path).ok()?.to_str()?.starts_with("pipe:").then_some(path)
}
