#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| agentd_fuzz::frames(input));
