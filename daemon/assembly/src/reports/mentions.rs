//! Finds instructions that tell the model to use a tool which it does not have.

use std::path::Path;

use agentd_config::Config;
use agentd_protocol::{Finding, FindingStatus, Topic};
use regex_lite::Regex;

use crate::{agent::AgentParts, scope::SessionScope};

/// A name next to the word "tool", an MCP tool's name, or any name in backticks.
const MENTION: &str = concat!(
    r"(?i)`(?<before>[\w-]+)` tools?\b|\btools?:? `(?<after>[\w-]+)`|\b(?<snake>[a-z]+(?:_[a-z]+)+) tool\b",
    r"|\b(?<mcp>mcp__\w+__\w+)|\bthe (?<bare>[a-z]+) tool\b|`(?<quoted>\w+)`"
);

pub fn inactive_tools(
    scope: &SessionScope,
    config: &mut Config,
    parts: &AgentParts,
) -> Vec<Finding> {
    let (known, offered) =
        (parts.loadout.catalog.tool_names(), parts.system(&scope.view.context).tools);
    let (instructions, skills) = (&parts.instructions, config.skills());
    let files =
        instructions.preamble.iter().chain(&instructions.addendum).chain(&instructions.files);
    let persona = instructions.persona.as_deref().zip(config.source_of("/profiles"));
    let texts = (files.map(|file| (&*file.text, &*file.path)))
        .chain(persona)
        .chain(skills.iter().map(|skill| (&*skill.body, &*skill.info.path)));

    let Ok(mention) = Regex::new(MENTION) else { return Vec::new() };
    let mut findings = Vec::new();
    for (text, path) in texts {
        let mut reported = Vec::new();
        for (line, found) in text
            .lines()
            .flat_map(|line| mention.captures_iter(line).map(move |found| (line, found)))
        {
            let group =
                |names: &[&str]| names.iter().find_map(|name| Some(found.name(name)?.as_str()));
            // An ordinary word or a piece of code counts only if one of our tools has that name.
            let ours = group(&["bare", "quoted"]).filter(|name| known.contains(name));
            let Some(name) = group(&["before", "after", "snake", "mcp"]).or(ours) else { continue };
            if !offered.iter().any(|tool| tool.name.eq_ignore_ascii_case(name))
                && !reported.contains(&name)
            {
                reported.push(name);
                let problem = format!("names the tool `{name}`, which is not active");
                findings.push(Finding {
                    line: line_in(path, line),
                    ..Finding::new(FindingStatus::Warning, Topic::Tool, problem).at(path)
                });
            }
        }
    }
    findings
}

/// The text has lost its comments and front matter, so the line is looked up in the file.
fn line_in(path: &Path, line: &str) -> Option<usize> {
    let (text, _) = agentd_protocol::text::read_text(path, 1 << 20).ok()?;
    Some(text.lines().position(|written| written.contains(line.trim()))? + 1)
}
