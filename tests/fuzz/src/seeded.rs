//! The short run.

use std::{fs, path::Path};

const ROUNDS: usize = 300;

#[test]
fn the_properties_hold_for_changed_seeds() {
    let mut state: u64 = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut below = |bound: usize| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound.max(1)
    };
    for (name, target) in super::TARGETS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name);
        let mut seeds: Vec<_> = fs::read_dir(folder)
            .unwrap()
            .map(|file| fs::read(file.unwrap().path()).unwrap())
            .collect();
        seeds.sort();
        seeds.iter().for_each(|seed| target(seed));
        for _ in 0..ROUNDS {
            let (mut input, donor) =
                (seeds[below(seeds.len())].clone(), &seeds[below(seeds.len())]);
            for _ in 0..=below(3) {
                let (at, from) = (below(input.len()), below(donor.len()));
                input.splice(
                    at..input.len().min(at + below(12)),
                    donor[from..].iter().take(below(24)).copied(),
                );
            }
            target(&input);
        }
    }
}

/// The daemon asks about a command whose judging has panicked, so the wire does not show this.
#[test]
fn the_shell_parsers_panics_do_not_end_the_judging() {
    crate::command(b"ls $(cat <<E&${f%.c} $((1+2$))\nE");
    for line in ["ls ~N/x", "ls ~-N", "ls N>x", "ls {1..N}", "ls {-N,x}", "ls {a..z..N}"] {
        crate::command(line.replace('N', &"8".repeat(20)).as_bytes());
    }
}
