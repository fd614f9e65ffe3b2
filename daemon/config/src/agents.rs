//! Subagents' definitions: `agents/NAME.md`.

use agentd_harness::subagents::Definition;
use agentd_protocol::{FindingStatus, Topic, text::clip};
use serde::Deserialize;

use crate::{Config, templates::markdown_files};

const MAX_AGENTS: usize = 50;
const MAX_DESCRIPTION_BYTES: usize = 300;

#[derive(Default, Deserialize)]
#[serde(default)]
struct FrontMatter {
    name: Option<String>,
    description: String,
    model: Option<String>,
    tools: Option<Names>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`tools` must be a list of names")]
enum Names {
    List(Vec<String>),
    Line(String),
}

impl Config {
    /// The first of a name counts. `check` says what is wrong with a tool's name.
    pub fn agents(&mut self, check: impl Fn(&str) -> Result<(), String>) -> Vec<Definition> {
        let mut agents = Vec::<Definition>::new();
        let own =
            self.folders().into_iter().flat_map(|folder| markdown_files(&folder.join("agents")));
        for path in own.chain(self.brought.agents.clone()) {
            let Some((matter, prompt)) = self.with_front_matter::<FrontMatter>(Topic::Agent, &path)
            else {
                continue;
            };
            let name = matter
                .name
                .unwrap_or(path.file_stem().unwrap_or_default().to_string_lossy().into());
            let tools = matter.tools.map(|names| match names {
                Names::List(names) => names.join(" "),
                Names::Line(line) => line,
            });
            let tools: Option<Vec<String>> = tools
                .map(|line| line.replace(',', " ").split_whitespace().map(Into::into).collect());
            let checked = tools
                .iter()
                .flatten()
                .try_for_each(|tool| check(tool.trim_start_matches(['+', '-'])));
            let (status, why) = match checked {
                _ if agents.iter().any(|first| first.name == name) => {
                    (FindingStatus::Skipped, " is shadowed".into())
                }
                _ if agents.len() == MAX_AGENTS => {
                    (FindingStatus::Warning, format!(" is left out, as {MAX_AGENTS} are loaded"))
                }
                Err(problem) => (FindingStatus::Warning, format!(" is left out, as {problem}")),
                Ok(()) => {
                    let description =
                        clip(&matter.description, MAX_DESCRIPTION_BYTES).trim().into();
                    let model = matter.model.filter(|model| model != "inherit");
                    agents.push(Definition {
                        name: name.clone(),
                        description,
                        prompt,
                        model,
                        tools,
                    });
                    (FindingStatus::Ok, String::new())
                }
            };
            self.note(status, Topic::Agent, &path, format!("{name}{why}"));
        }
        agents
    }
}
