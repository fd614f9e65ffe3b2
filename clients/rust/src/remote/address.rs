//! `DEST[:PATH]`: which machine, which of its folders, and what `ssh` may do to get there.

use std::{fmt, net::SocketAddr, str::FromStr};

const FORMS: &str = "give [USER@]HOST[:FOLDER] or ssh://[USER@]HOST[:PORT][/FOLDER]";

/// A machine, parsed from `[USER@]HOST[:FOLDER]` or `ssh://[USER@]HOST[:PORT][/FOLDER]`.
#[derive(Debug, Clone)]
pub struct Remote {
    given: String,
    destination: String,
    folder: Option<String>,
    /// Lets the first connection ask on the terminal, as for a passphrase. The function is given
    /// each line that `ssh` prints while it keeps the user waiting. A reconnection never asks.
    pub interactive: Option<fn(&str)>,
    /// A local address to listen on, and the far side's address that it leads to.
    pub tunnel: Option<(SocketAddr, SocketAddr)>,
}

impl Remote {
    /// What `ssh` is given. It cannot be taken for an option, and means nothing to a shell.
    pub fn destination(&self) -> &str {
        &self.destination
    }

    /// As it was written. A relative one starts where `ssh` logs in.
    pub fn folder(&self) -> Option<&str> {
        self.folder.as_deref()
    }
}

impl FromStr for Remote {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let (scheme, login, folder) = if let Some(rest) = given.strip_prefix("ssh://") {
            let (login, folder) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            let in_home = folder.strip_prefix('/').filter(|folder| folder.starts_with('~'));
            ("ssh://", login.to_owned(), in_home.unwrap_or(folder))
        } else {
            // The colons of an IPv6 address are in brackets, which `ssh` does not take.
            let (login, folder) = given.split_at(end_of_login(given));
            ("", login.replace(['[', ']'], ""), folder.strip_prefix(':').unwrap_or(folder))
        };
        // A user's `ProxyCommand` hands the names to a shell, and to other programs as arguments.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-+:%[]".contains(c);
        let is_name =
            |name: &str| !name.is_empty() && !name.starts_with('-') && name.chars().all(is_plain);
        if !login.split('@').all(is_name) {
            return Err(format!("that names no machine; {FORMS}"));
        }
        Ok(Self {
            given: given.into(),
            destination: format!("{scheme}{login}"),
            folder: (!folder.is_empty()).then(|| folder.into()),
            interactive: None,
            tunnel: None,
        })
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.given)
    }
}

/// The place of the first colon outside brackets.
fn end_of_login(given: &str) -> usize {
    let mut is_in_brackets = false;
    for (at, character) in given.char_indices() {
        match character {
            '[' => is_in_brackets = true,
            ']' => is_in_brackets = false,
            ':' if !is_in_brackets => return at,
            _ => {}
        }
    }
    given.len()
}
