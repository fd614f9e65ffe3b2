//! What a refusal is about, by the wordings in `refusals.txt`.

use std::sync::LazyLock;

use regex_lite::{Regex, RegexBuilder};
use serde::Deserialize;

static WORDINGS: LazyLock<Vec<(Topic, Regex)>> = LazyLock::new(|| {
    let sections = include_str!("refusals.txt").split("\n= ").skip(1);
    let wordings = sections.flat_map(|section| {
        let mut lines = section.lines();
        let heading = lines.next().unwrap_or_default().replace(' ', "_");
        let topic = serde_json::from_value(heading.into()).expect("tests meet every heading");
        lines.filter(|line| !line.is_empty()).map(move |line| {
            let pattern = RegexBuilder::new(line).multi_line(true).build();
            (topic, pattern.expect("any refusal in a test compiles all wordings"))
        })
    });
    wordings.collect()
});

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Topic {
    /// The account can pay for a reply of only this length.
    Credit,
    /// The account may use only this many tokens a minute, a request's output limit included.
    Allowance,
    OutputLimit,
    /// The input and the output limit together pass the window.
    Window,
    Summary,
    NoThinking,
    AdaptiveThinking,
    BudgetedThinking,
    DeveloperRole,
    MissingSignature,
    Beta,
    PropertyNames,
    ToolCount,
    ToolName,
    ToolSchema,
    /// The parameter is taken, but not with this value.
    Value,
    Parameter,
    NoImages,
    ImageCount,
    OlderImages,
    BadImage,
    EarlierThinking,
}

pub(super) struct Complaint<'a> {
    pub topic: Topic,
    /// A limit, or a tool's place in the request.
    pub number: Option<u64>,
    /// The tokens that the server has counted in the request.
    pub input: Option<u64>,
    /// Of a parameter, a tool or a beta.
    pub name: &'a str,
}

impl Complaint<'_> {
    pub fn about(topic: Topic) -> Self {
        Self { topic, number: None, input: None, name: "" }
    }
}

/// Each reading that fits, in the file's order.
pub(super) fn complaints(words: &str) -> Vec<Complaint<'_>> {
    let read = |(topic, pattern): &(Topic, Regex)| {
        let found = pattern.captures(words)?;
        let number = |group| found.name(group)?.as_str().parse().ok();
        let name = found.name("name").map_or("", |name| name.as_str());
        Some(Complaint { topic: *topic, number: number("n"), input: number("input"), name })
    };
    WORDINGS.iter().filter_map(read).collect()
}
