//! The permission rules in Claude Code's settings, as ours.
//!
//! Where the two differ, a rule that restricts is read widely, and one that allows narrowly.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_harness::permissions::Rules;
use agentd_protocol::{Finding, FindingStatus, Topic, text::clip};
use serde_json::{Value, json};

use super::tools;
use crate::{Config, Layer};

const FILES: [&str; 2] = ["settings.json", "settings.local.json"];
const QUOTED_BYTES: usize = 80;

/// What a rule's paths start from.
struct Origin<'a> {
    /// For `/PATH`.
    anchor: &'a Path,
    /// For `PATH` and `./PATH`.
    folder: &'a Path,
}

impl Config {
    /// The settings files of one `.claude` folder, as they are written.
    pub(super) fn claude_settings(&mut self, folder: &Path) -> Vec<Arc<Layer>> {
        let read =
            |name: &&str| self.read::<BTreeMap<String, Value>>(Topic::Settings, &folder.join(name));
        FILES.iter().filter_map(read).collect()
    }

    /// A layer of our settings for each of those files that has rules.
    pub(crate) fn claude_rules(&mut self, folder: &Path) -> Vec<Arc<Layer>> {
        let origin = match folder.parent() {
            Some(holder) if self.homes.claude.as_deref() != Some(folder) => {
                Origin { anchor: holder, folder: holder }
            }
            _ => Origin { anchor: folder, folder: ".".as_ref() },
        };
        let mut layers = Vec::new();
        for file in self.claude_settings(folder) {
            let mut permissions = json!({});
            for list in ["allow", "ask", "deny"] {
                let rules = self.translate_list(&file, list, &origin);
                if !rules.is_empty() {
                    permissions[list] = rules.into();
                }
            }
            if permissions != json!({}) {
                let settings = json!({ "permissions": permissions });
                layers.push(Arc::new(Layer::new(file.path.clone(), settings)));
            }
        }
        layers
    }

    fn translate_list(&mut self, file: &Layer, list: &str, origin: &Origin) -> Vec<String> {
        let restricts = list != "allow";
        let written = match &file.value["permissions"][list] {
            Value::Null => &[],
            Value::Array(rules) => &rules[..],
            single => std::slice::from_ref(single),
        };
        let mut rules = Vec::new();
        let mut unused = 0;
        for rule in written {
            let text = rule.as_str().ok_or("it is no text".to_owned());
            if restricts && text.as_ref().is_ok_and(|text| is_about_delegating(text)) {
                let rule = clip(&rule.to_string(), QUOTED_BYTES).into_owned();
                let remark = format!(
                    "the `{list}` rule {rule} is not used: see `disabledSkills`, or a rule for `subagent`"
                );
                self.remarks.push(
                    Finding::new(FindingStatus::Warning, Topic::Settings, remark).at(&file.path),
                );
                continue;
            }
            match text.and_then(|text| translate(text.trim(), restricts, origin)) {
                Ok(ours) => rules.extend(ours),
                Err(why) if restricts => {
                    let rule = rule.to_string();
                    let problem = format!(
                        "the `{list}` rule {} does not hold here, as {why}; write one of agentd's own",
                        clip(&rule, QUOTED_BYTES)
                    );
                    self.note(FindingStatus::Warning, Topic::Settings, &file.path, problem);
                }
                // Such a rule is a whole command that was once approved, and may hold a secret.
                Err(_) => unused += 1,
            }
        }
        if unused > 0 {
            let remark = format!("`allow` rules with no counterpart here: {unused}");
            self.note(FindingStatus::Skipped, Topic::Settings, &file.path, remark);
        }
        rules
    }
}

/// Such a rule keeps the model from a skill or from one agent. It guards no file and no command.
fn is_about_delegating(rule: &str) -> bool {
    ["Skill", "SlashCommand", "Task(", "Agent("].iter().any(|start| rule.starts_with(start))
}

fn translate(rule: &str, restricts: bool, origin: &Origin) -> Result<Vec<String>, String> {
    let (tool, inner) = match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
        Some((tool, inner)) => (tool, inner.trim()),
        None => (rule, "*"),
    };
    let ours = match (tool, inner) {
        // No tool needs a rule to be used, and one that allowed a whole tool would lift narrower ones.
        (_, "*" | "") if !restricts => return Ok(Vec::new()),
        (_, "*" | "") => return whole_tool(tool),
        ("Bash", command) if restricts => {
            let of_one_command = format!("bash({command})");
            if Rules::check_form(&of_one_command).is_ok() {
                of_one_command
            } else {
                format!("line({command})")
            }
        }
        // With a `*` of its own, a rule would also cover whatever risk the rest of a command has.
        ("Bash", command) => format!("bash({})", command.trim_end_matches(['*', ' ', ':'])),
        ("Read" | "Grep" | "Glob" | "LS" | "NotebookRead", pattern) => {
            format!("read({})", path(pattern, restricts, origin)?)
        }
        ("Edit" | "Write" | "MultiEdit" | "NotebookEdit", pattern) => {
            format!("write({})", path(pattern, restricts, origin)?)
        }
        ("WebFetch", hosts) => {
            format!("{}({})", agentd_web::FETCH, hosts.trim_start_matches("domain:").trim())
        }
        _ if tools::counterparts(tool).is_some_and(<[_]>::is_empty) => return Ok(Vec::new()),
        _ => return Err(format!("rules for {} take no pattern", clip(tool, QUOTED_BYTES))),
    };
    Rules::check_form(&ours)?;
    Ok(vec![ours])
}

fn whole_tool(tool: &str) -> Result<Vec<String>, String> {
    if let Some((server, tool)) = tools::of_server(tool) {
        return Ok(vec![agentd_mcp::name_pattern(server, tool)]);
    }
    let ours = match tool {
        "*" => &["*"],
        "Edit" => &["edit", "write"][..],
        "Read" => &["read", "search_content", "search_files"],
        _ => tools::counterparts(tool).ok_or("there is no such tool")?,
    };
    Ok(ours.iter().map(|name| name.to_string()).collect())
}

/// Their patterns are those of `.gitignore`, with `//` for the root of the file system.
fn path(pattern: &str, restricts: bool, origin: &Origin) -> Result<String, String> {
    if pattern.starts_with('!') || !restricts && pattern.contains(['?', '[']) {
        return Err("its pattern has a form that ours lack".into());
    }
    let pattern = with_stars_only(pattern);
    let top_folder = pattern.strip_suffix("/**").unwrap_or(pattern.trim_end_matches('/'));
    let path: PathBuf = if let Some(absolute) = pattern.strip_prefix("//") {
        Path::new("/").join(absolute)
    } else if let Some(below) = pattern.strip_prefix('/') {
        origin.anchor.join(below)
    } else if pattern.starts_with('~') {
        pattern.into()
    } else if let Some(below) = pattern.strip_prefix("./") {
        origin.folder.join(below)
    } else if !pattern.contains('/') || restricts && !top_folder.contains('/') {
        origin.folder.join("**").join(pattern)
    } else {
        origin.folder.join(pattern)
    };
    Ok(path.to_string_lossy().into())
}

/// `?` and `[…]` become `*`, which covers at least as much.
fn with_stars_only(pattern: &str) -> String {
    let mut wider = String::new();
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once('[')
        && let Some((_, after)) = after.split_once(']')
    {
        wider.extend([before, "*"]);
        rest = after;
    }
    (wider + rest).replace('?', "*")
}
