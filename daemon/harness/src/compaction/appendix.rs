//! What code adds to a summary, because a model cannot be trusted to: the user's own words, the
//! files touched, and a warning about terms that the summary has from nowhere.

use std::collections::BTreeSet;

use agentd_protocol::{EntryBody, Message, patch, text::clip};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::transcript::{Material, whole};

/// The added parts, in their order.
const TAGS: [&str; 4] = ["unverified", "user-messages", "read-files", "modified-files"];
const MAX_UNVERIFIED: usize = 30;
/// How many paths of each list the model is shown. `details` has them all.
const MAX_LISTED_FILES: usize = 200;
/// A message is left out before it is clipped to less than this.
const MIN_MESSAGE_BYTES: usize = 300;

/// The `details` of a summary's entry. The lists of files are Pi's.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Details {
    read_files: BTreeSet<String>,
    modified_files: BTreeSet<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unverified: Vec<String>,
    /// The model that wrote the summary, if that is not the session's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

impl Details {
    pub fn new(summary: &str, material: &Material, earlier: Self) -> Self {
        let mut details =
            Self { unverified: unverified(summary, material, &earlier.unverified), ..earlier };
        let replies = material.history.iter().filter_map(|placed| match &*placed.message {
            Message::Assistant(reply) => Some(&reply.content),
            _ => None,
        });
        for call in replies.flat_map(|content| content.tool_calls()) {
            let path = agentd_tools::arguments::path_as_sent(&call.arguments).map(String::from);
            match &*call.name {
                "read" => details.read_files.extend(path),
                "write" | "edit" => details.modified_files.extend(path),
                patch::TOOL => details
                    .modified_files
                    .extend(patch::paths(&call.arguments).into_iter().map(Into::into)),
                _ => {}
            }
        }
        details.read_files = &details.read_files - &details.modified_files;
        details
    }
}

/// The written part of an earlier compaction, and its details.
pub(super) fn earlier(compaction: &EntryBody) -> Option<(&str, Details)> {
    let EntryBody::Compaction { summary, summarised, .. } = compaction else { return None };
    let details =
        if summarised.from_hook == Some(true) { None } else { summarised.details.as_ref() };
    let end = TAGS.iter().filter_map(|tag| summary.find(&format!("\n\n<{tag}>\n"))).min();
    Some((
        &summary[..end.unwrap_or(summary.len())],
        details.and_then(|d| Details::deserialize(d).ok()).unwrap_or_default(),
    ))
}

/// The text that the model is given.
pub(super) fn complete(
    summary: &str,
    details: &Details,
    prompts: &[String],
    prompt_bytes: usize,
) -> String {
    let list = |paths: &BTreeSet<String>| {
        let more =
            paths.len().checked_sub(MAX_LISTED_FILES + 1).map(|n| format!("(and {} more)", n + 1));
        paths.iter().take(MAX_LISTED_FILES).cloned().chain(more).collect::<Vec<_>>().join("\n")
    };
    let led =
        |lead: &str, text: String| if text.is_empty() { text } else { format!("{lead}\n{text}") };
    let parts = [
        led(
            "These appear above but not in what was summarised. Check before you rely on them:",
            details.unverified.join(", "),
        ),
        led(
            "What the user wrote in that part, word for word and oldest first:",
            verbatim(prompts, prompt_bytes),
        ),
        list(&details.read_files),
        list(&details.modified_files),
    ];
    let parts = TAGS.iter().zip(parts).filter(|(_, text)| !text.is_empty());
    parts.fold(summary.into(), |all, (tag, text)| format!("{all}\n\n<{tag}>\n{text}\n</{tag}>"))
}

/// Fits the messages into `bytes`. The longest are clipped first, so that a short constraint
/// outlives any pasted log. If there are still too many, those in the middle go.
fn verbatim(prompts: &[String], bytes: usize) -> String {
    let mut seen = BTreeSet::new();
    let mut prompts: Vec<&str> = prompts
        .iter()
        .rev()
        .map(|p| p.trim())
        .filter(|p| !p.is_empty() && seen.insert(*p))
        .collect();
    // Of a message that was repeated the last stays, as it may overrule one in between.
    prompts.reverse();
    let cost = |prompt: &str, cap: usize| prompt.len().min(cap) + "<message></message>\n".len();
    let total =
        |prompts: &[&str], cap| prompts.iter().map(|prompt| cost(prompt, cap)).sum::<usize>();
    let fitting = |prompts: &mut dyn Iterator<Item = &&str>, mut room: usize| {
        prompts
            .map_while(|prompt| {
                room.checked_sub(cost(prompt, MIN_MESSAGE_BYTES)).map(|left| room = left)
            })
            .count()
    };
    let mut gap = None;
    if total(&prompts, MIN_MESSAGE_BYTES) > bytes {
        let first = fitting(&mut prompts.iter(), bytes / 2);
        let last =
            fitting(&mut prompts.iter().rev(), bytes - total(&prompts[..first], MIN_MESSAGE_BYTES));
        gap = Some((first, prompts.drain(first..prompts.len() - last).count()));
    }
    let mut cap = bytes.max(MIN_MESSAGE_BYTES);
    while cap > MIN_MESSAGE_BYTES && total(&prompts, cap) > bytes {
        cap = (cap * 9 / 10).max(MIN_MESSAGE_BYTES);
    }
    let mut lines: Vec<_> =
        prompts.iter().map(|prompt| format!("<message>{}</message>", clip(prompt, cap))).collect();
    if let Some((at, count)) = gap {
        lines.insert(at, format!("({count} more are left out here; `recall` finds them)"));
    }
    lines.join("\n")
}

/// An earlier summary is no source for what was flagged in it.
fn unverified(summary: &str, material: &Material, flagged: &[String]) -> Vec<String> {
    // Thousands separators and case are a writer's choice.
    let plain = |text: &str| text.replace(',', "").to_lowercase();
    let said = [
        whole(material.history),
        whole(material.kept),
        material.instructions.unwrap_or_default().into(),
    ];
    let said = plain(&said.join("\n"));
    let earlier = plain(material.earlier.unwrap_or_default());
    let tokens = Regex::new(r"[\w~./@-]*\w(,\d{3})*").expect("the pattern is valid");
    let specific = Regex::new(r"\w{2}\.[A-Za-z]\w*$|^[~.]*/|/.*/|\w_\w|[a-z][A-Z]|\d\d|\d\.\d")
        .expect("the pattern is valid");
    let mut found = Vec::new();
    for line in summary.lines() {
        // A list's own numbering is not a claim.
        let numbered =
            line.trim_start().split_once(". ").filter(|(number, _)| number.parse::<u32>().is_ok());
        let line = numbered.map_or(line, |(_, item)| item);
        for token in tokens.find_iter(line) {
            let is_quoted = line[..token.start()].matches('`').count() % 2 == 1;
            let term = token.as_str().trim_start_matches("./").trim_start_matches('-');
            let is_known = || {
                mentions(&said, &plain(term))
                    || mentions(&earlier, &plain(term)) && !flagged.iter().any(|f| f == term)
            };
            if (is_quoted || specific.is_match(term))
                && found.len() < MAX_UNVERIFIED
                && !found.contains(&term)
                && !is_known()
            {
                found.push(term);
            }
        }
    }
    found.into_iter().map(Into::into).collect()
}

/// `80` is not mentioned by `8080`.
fn mentions(source: &str, term: &str) -> bool {
    let is_digit = |character: Option<char>| character.is_some_and(|c| c.is_ascii_digit());
    source.match_indices(term).any(|(at, _)| {
        let runs_back = is_digit(term.chars().next()) && is_digit(source[..at].chars().next_back());
        let runs_on = is_digit(term.chars().next_back())
            && is_digit(source[at + term.len()..].chars().next());
        !runs_back && !runs_on
    })
}
