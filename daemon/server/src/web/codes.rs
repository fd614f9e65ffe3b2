//! The one-time codes that pair a device. They are held in memory only.

use std::{collections::VecDeque, time::Duration};

use agentd_protocol::now_ms;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

const LIFETIME: Duration = Duration::from_secs(600);
/// Past it, the oldest is void.
const MAX_UNUSED: usize = 8;
/// Crockford's, which has no letters that look like digits.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
/// That makes 80 bits, so guessing needs no limit, which a stranger could use to lock the user out.
const LENGTH: usize = 16;
const GROUP: usize = 4;

/// Each with the time at which it expires. That is the wall clock's, which goes on while a laptop sleeps.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Codes(VecDeque<(String, u64)>);

impl Codes {
    /// Returns the code in groups, and when it expires.
    pub fn issue(&mut self) -> (String, u64) {
        // The hash spreads a UUID's 122 random bits evenly.
        let random = blake3::hash(uuid::Uuid::new_v4().as_bytes());
        let mut code = String::new();
        for (at, byte) in random.as_bytes()[..LENGTH].iter().enumerate() {
            if at > 0 && at % GROUP == 0 {
                code.push('-');
            }
            code.push(ALPHABET[usize::from(byte % 32)].into());
        }
        let expires = now_ms() + LIFETIME.as_millis() as u64;
        if self.0.len() == MAX_UNUSED {
            self.0.pop_front();
        }
        self.0.push_back((normalised(&code), expires));
        (code, expires)
    }

    /// Says whether the code was good. It is not afterwards.
    pub fn redeem(&mut self, typed: &str) -> bool {
        self.0.retain(|(_, expires)| now_ms() < *expires);
        let typed = normalised(typed);
        let found =
            self.0.iter().position(|(code, _)| code.as_bytes().ct_eq(typed.as_bytes()).into());
        found.and_then(|at| self.0.remove(at)).is_some()
    }

    pub fn void_all(&mut self) {
        self.0.clear();
    }
}

/// It forgives case, gaps, and a letter typed for the digit that it looks like.
fn normalised(typed: &str) -> String {
    let kept = typed.chars().filter(char::is_ascii_alphanumeric);
    kept.map(|character| match character.to_ascii_uppercase() {
        'O' => '0',
        'I' | 'L' => '1',
        other => other,
    })
    .collect()
}
