//! One program for all targets, as linking each would take minutes. `FUZZ_TARGET` names one.

#![no_main]

use std::sync::LazyLock;

use agentd_fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.into_iter().find(|(name, _)| *name == wanted).expect("FUZZ_TARGET names no target").1
});

// libFuzzer's hook aborts even at a panic that the product catches. One that gets out still fails the run.
libfuzzer_sys::fuzz_target!(init: drop(std::panic::take_hook()), |input: &[u8]| TARGET(input));
