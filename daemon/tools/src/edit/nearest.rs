//! The lines of a text that are most like what an edit was looking for.

use std::{collections::HashMap, ops::Range};

/// A larger text is not searched.
pub(super) const MAX_TEXT_BYTES: usize = 4 << 20;
const MAX_LINES: usize = 20;
const MAX_LINE_BYTES: usize = 300;
/// How many lines are shown ahead of the first that differs, where not all fit.
const LEAD_LINES: usize = 3;

/// Three bytes in a row, blanks and case aside.
type Gram = [u8; 3];

/// With their numbers. `None` if no lines have even half of `wanted`.
pub(super) fn excerpt(text: &str, wanted: &str) -> Option<String> {
    let lines: Vec<_> = text.lines().collect();
    let wanted: Vec<_> = wanted.trim().lines().collect();
    let Range { mut start, end } = best_window(&lines, &wanted)?;
    if end - start > MAX_LINES {
        let same =
            lines[start..end].iter().zip(&wanted).skip(1).take_while(|(a, b)| a == b).count();
        start = (start + same).saturating_sub(LEAD_LINES).clamp(start, end - MAX_LINES);
    }
    let mut excerpt = String::new();
    for (number, line) in (start + 1..).zip(&lines[start..end]).take(MAX_LINES) {
        let cut = line.floor_char_boundary(MAX_LINE_BYTES);
        let mark = if cut < line.len() { "…" } else { "" };
        excerpt.push_str(&format!("\n{number}\t{}{mark}", &line[..cut]));
    }
    Some(excerpt)
}

/// Slides a window of as many lines as are wanted over the text, in one pass.
fn best_window(lines: &[&str], wanted: &[&str]) -> Option<Range<usize>> {
    // How many more of each the window would need. Below zero, it has some to spare.
    let mut lacking = HashMap::<Gram, isize>::new();
    let mut wanted_size = 0;
    for gram in wanted.iter().flat_map(|line| grams(line)) {
        *lacking.entry(gram).or_default() += 1;
        wanted_size += 1;
    }
    let mut best = None;
    let mut best_score = 0.0;
    let mut shared = 0;
    let mut size = 0;
    for (last, line) in lines.iter().enumerate() {
        for gram in grams(line) {
            size += 1;
            if let Some(count) = lacking.get_mut(&gram) {
                shared += usize::from(*count > 0);
                *count -= 1;
            }
        }
        let left = last.checked_sub(wanted.len()).map_or("", |left| lines[left]);
        for gram in grams(left) {
            size -= 1;
            if let Some(count) = lacking.get_mut(&gram) {
                *count += 1;
                shared -= usize::from(*count > 0);
            }
        }
        // What the window has besides counts for less, as an edit may quote a part of a line.
        let score = shared as f64 / (4 * wanted_size + size) as f64;
        let is_full = last + 1 >= wanted.len().min(lines.len());
        if is_full && 2 * shared >= wanted_size && score > best_score {
            best = Some((last + 1).saturating_sub(wanted.len())..last + 1);
            best_score = score;
        }
    }
    best
}

fn grams(line: &str) -> impl Iterator<Item = Gram> {
    let bytes = line.bytes().filter(|byte| !byte.is_ascii_whitespace());
    bytes.scan([0; 3], |gram, byte| {
        *gram = [gram[1], gram[2], byte.to_ascii_lowercase()];
        Some(*gram)
    })
}
