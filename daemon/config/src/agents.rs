//! Subagents' definitions: `agents/NAME.md`.

use std::{collections::HashMap, path::PathBuf};

use agentd_harness::subagents::Definition;
use agentd_protocol::{
    Finding, FindingStatus, Topic, only_adjusts,
    text::{clip, name_some},
};
use serde::Deserialize;

use crate::{
    Config,
    claude::tools,
    front_matter::FrontMatter,
    text::{markdown_files, markdown_files_below},
};

const MAX_AGENTS: usize = 500;
const MAX_DESCRIPTION_BYTES: usize = 300;
/// Every request that offers `subagent` pays for the descriptions, so many agents get short ones.
const MAX_BYTES_OF_ALL_DESCRIPTIONS: usize = 15_000;
/// Claude Code's words for a class of Anthropic's models.
const CLASSES: [&str; 4] = ["sonnet", "opus", "haiku", "fable"];

/// The mode is the root's, so an agent that is only to plan gets no tools but these.
const READING_TOOLS: [&str; 7] = [
    "read",
    "search",
    "git",
    "search_files",
    "search_content",
    agentd_web::FETCH,
    agentd_web::SEARCH,
];

/// What a session has, for agents to name.
pub struct Available<'a> {
    /// Takes the name of a tool or of a group.
    pub has_tool: &'a dyn Fn(&str) -> bool,
    pub has_model: &'a dyn Fn(&str) -> bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Matter {
    name: Option<String>,
    description: String,
    model: Option<String>,
    tools: Option<Names>,
    disallowed_tools: Option<Names>,
    permission_mode: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`tools` must be a list of names")]
enum Names {
    List(Vec<String>),
    Line(String),
}

impl FrontMatter for Matter {
    const KEYS: &[&str] =
        &["name", "description", "model", "tools", "disallowedTools", "permissionMode"];
}

impl Config {
    /// The first of a name counts.
    pub fn agents(&mut self, available: &Available) -> Vec<Definition> {
        let mut agents = Vec::<Definition>::new();
        let mut known_models = HashMap::new();
        for path in self.agent_files() {
            let Some((matter, prompt)) = self.with_front_matter::<Matter>(Topic::Agent, &path)
            else {
                continue;
            };
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let name = matter.name.clone().unwrap_or(stem.into());
            let (status, why) = if self.is_claudes(&path) && matter.description.is_empty() {
                (FindingStatus::Skipped, " is no agent, as it has no `description`".into())
            } else if agents.iter().any(|first| first.name == name) {
                (FindingStatus::Skipped, " is shadowed".into())
            } else if agents.len() == MAX_AGENTS {
                (FindingStatus::Warning, format!(" is left out, as {MAX_AGENTS} are loaded"))
            } else {
                let mut agent = Definition { name: name.clone(), prompt, ..Definition::default() };
                choose_tools(&mut agent, &matter, available);
                if matter.permission_mode.as_deref() == Some("plan") {
                    keep_to_reading(&mut agent);
                }
                choose_model(&mut agent, &matter, |model| {
                    let has = || (available.has_model)(model);
                    *known_models.entry(model.to_owned()).or_insert_with(has)
                });
                agent.description = matter.description;
                for caveat in &agent.caveats {
                    let remark = Finding::new(FindingStatus::Warning, Topic::Agent, caveat);
                    self.remarks.push(remark.at(&path));
                }
                agents.push(agent);
                (FindingStatus::Ok, String::new())
            };
            self.note(status, Topic::Agent, &path, format!("{name}{why}"));
        }
        let share = MAX_BYTES_OF_ALL_DESCRIPTIONS / agents.len().max(1);
        for agent in &mut agents {
            let line = agent.description.split_whitespace().collect::<Vec<_>>().join(" ");
            agent.description = clip(&line, share.min(MAX_DESCRIPTION_BYTES)).trim().into();
        }
        agents
    }

    fn agent_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for folder in self.folders_with_claudes() {
            if self.is_claudes(&folder) {
                files.extend(markdown_files_below(&folder.join("agents")));
            } else {
                files.extend(markdown_files(&folder.join("agents")));
            }
        }
        [files, self.brought.agents.clone()].concat()
    }
}

impl Names {
    /// Commas and spaces part names, but not inside brackets, as in `Bash(git log:*)`.
    fn split(&self) -> Vec<String> {
        let line = match self {
            Self::List(names) => &names.join(" "),
            Self::Line(line) => line,
        };
        let mut is_in_brackets = false;
        let parts_names = |character: char| {
            is_in_brackets = character == '(' || is_in_brackets && character != ')';
            !is_in_brackets && (character == ',' || character.is_whitespace())
        };
        line.split(parts_names).filter(|name| !name.is_empty()).map(Into::into).collect()
    }
}

/// A name that cannot be followed never gives the agent more than its file does.
fn choose_tools(agent: &mut Definition, matter: &Matter, available: &Available) {
    let listed = matter
        .tools
        .as_ref()
        .map(Names::split)
        .filter(|names| *names != ["*"] && *names != ["All", "tools"]);
    let mut chosen = Vec::new();
    let mut unknown = Vec::new();
    for written in listed.iter().flatten() {
        let name = written.trim_start_matches(['+', '-']);
        let sign = &written[..written.len() - name.len()];
        match ours(name, available) {
            Some(names) => chosen.extend(names.iter().map(|name| format!("{sign}{name}"))),
            None => unknown.push(written.clone()),
        }
    }
    let inherits = listed.as_deref().is_none_or(only_adjusts);
    if !inherits && only_adjusts(&chosen) {
        chosen.retain(|name| name.starts_with('+'));
        chosen = chosen.iter().map(|name| name[1..].into()).collect();
    }
    if inherits || !chosen.is_empty() {
        for written in matter.disallowed_tools.iter().flat_map(Names::split) {
            let whole = match tools::of_server(&written) {
                Some((server, _)) => format!("mcp__{server}"),
                None => written.split('(').next().unwrap_or_default().into(),
            };
            let names = ours(&whole, available).unwrap_or_default();
            chosen.extend(names.iter().map(|name| format!("-{name}")));
        }
    }
    if !inherits || !chosen.is_empty() {
        agent.tools = Some(chosen);
    }
    if !unknown.is_empty() {
        let names = name_some(&unknown);
        let caveat = format!("{} runs without {names}, as there is no such tool here", agent.name);
        agent.caveats.push(caveat);
    }
}

fn keep_to_reading(agent: &mut Definition) {
    let inherits = agent.tools.as_deref().is_none_or(only_adjusts);
    let mut tools = agent.tools.take().unwrap_or_default();
    if inherits {
        tools.splice(..0, ["read", "search", "git"].map(String::from));
    }
    tools.retain(|name| READING_TOOLS.contains(&name.trim_start_matches(['+', '-'])));
    // What is left must not read as a change to the parent's tools.
    if only_adjusts(&tools) {
        tools.clear();
    }
    agent.tools = Some(tools);
}

fn ours(name: &str, available: &Available) -> Option<Vec<String>> {
    if (available.has_tool)(name) {
        return Some(vec![name.into()]);
    }
    let names = match tools::of_server(name) {
        Some((server, "*")) => vec![format!("mcp:{server}")],
        _ => tools::counterparts(name)?.iter().map(|name| name.to_string()).collect(),
    };
    if names.iter().all(|name| (available.has_tool)(name)) { Some(names) } else { None }
}

/// Any other model that is missing is an error when the agent starts, as it may be a private one.
fn choose_model(agent: &mut Definition, matter: &Matter, mut has: impl FnMut(&str) -> bool) {
    let Some(model) = matter.model.as_deref().filter(|model| *model != "inherit") else { return };
    let is_anthropics = CLASSES.contains(&model) || model.starts_with("claude-");
    if is_anthropics && !has(model) {
        let caveat =
            format!("{} runs on the session's model, as {model} cannot be used", agent.name);
        agent.caveats.push(caveat);
    } else {
        agent.model = Some(model.into());
    }
}
