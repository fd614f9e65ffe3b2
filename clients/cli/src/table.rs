//! Rows in columns, for a terminal.

use anyhow::Result;

use crate::terminal::{print, visible};

/// A heading that starts with `>` aligns its column to the right.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    let head = headings.iter().map(|heading| heading.trim_start_matches('>').into()).collect();
    let cell = |text: String| visible(&text.replace(['\n', '\t'], " "));
    let rows: Vec<Vec<_>> = [head]
        .into_iter()
        .chain(rows)
        .map(|row: Vec<_>| row.into_iter().map(cell).collect())
        .collect();
    let width = |column: usize| {
        rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..headings.len()).map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(&widths).zip(headings).map(|((text, &width), heading)| {
            let padding = " ".repeat(width - text.chars().count());
            if heading.starts_with('>') { padding + text } else { format!("{text}{padding}") }
        });
        print(cells.collect::<Vec<_>>().join("  ").trim_end())
    })
}

/// With a comma between thousands.
pub fn count(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", count(thousands), number % 1000),
    }
}
