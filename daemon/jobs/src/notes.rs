//! `NOTES.md`: the user's own notes, and below them the latest of the model's.

pub(crate) const MAX_BYTES: usize = 16 * 1024;
pub(crate) const MAX_SEED_BYTES: usize = 8 * 1024;
pub(crate) const MAX_NOTE_BYTES: usize = 2000;
const HEADING: &str = "## From earlier sessions\n\n";

/// The oldest notes give way. They are still in their sessions.
pub(crate) fn with_note(notes: &str, task_id: &str, text: &str) -> String {
    let (seed, earlier) = parts(notes);
    let lines: Vec<_> = text.trim().lines().collect();
    let entry = format!("- [{task_id}] {}\n", lines.join("\n  "));
    // A session that is repeated after a crash may well say the same again.
    let is_known = earlier.split_once(&entry).is_some_and(|(_, after)| !after.starts_with(' '));
    joined(seed, &if is_known { earlier.into() } else { format!("{earlier}{entry}") })
}

pub(crate) fn with_seed(notes: &str, seed: &str) -> String {
    joined(seed.trim(), parts(notes).1)
}

fn parts(notes: &str) -> (&str, &str) {
    let at = notes
        .rfind(&format!("\n{HEADING}"))
        .map(|at| at + 1)
        .or(notes.starts_with(HEADING).then_some(0));
    at.map_or((notes.trim(), ""), |at| (notes[..at].trim(), &notes[at + HEADING.len()..]))
}

fn joined(seed: &str, mut entries: &str) -> String {
    let seed = &seed[..seed.floor_char_boundary(MAX_SEED_BYTES)];
    let seed = if seed.is_empty() { String::new() } else { format!("{seed}\n\n") };
    while seed.len() + HEADING.len() + entries.len() > MAX_BYTES {
        entries = entries.find("\n- ").map_or("", |at| &entries[at + 1..]);
    }
    if entries.is_empty() { seed } else { format!("{seed}{HEADING}{entries}") }
}
