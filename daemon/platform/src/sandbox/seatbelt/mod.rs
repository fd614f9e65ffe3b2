//! A policy as a profile for macOS's Seatbelt, and the probe that proves it. This enters no sandbox,
//! so it is tested on Linux too.

mod expressions;
mod probe;
mod profile;
#[cfg(test)]
mod tests;

pub(super) use self::{
    probe::{TestGround, Trial},
    profile::Profile,
};
