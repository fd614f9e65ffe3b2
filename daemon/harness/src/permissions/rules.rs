//! The `permissions` setting.

use std::path::{Path, PathBuf};

use agentd_platform::{PathPattern, resolve};
use agentd_protocol::{
    Permission,
    paths::expand_home_in,
    text::{nearest, wildcard},
};
use agentd_shell::{LinePattern, Pattern, Step};
use agentd_web::HostPattern;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Places;

const EVERY_TOOL: &str = "*";

/// Unknown keys are refused, because a misspelt `deny` would allow everything.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Rules {
    allow: Vec<Rule>,
    ask: Vec<Rule>,
    deny: Vec<Rule>,
    /// How long a dialog waits before the call is denied.
    pub(crate) timeout_ms: Option<u64>,
}

/// A tool's name, in which `*` is any text, `bash(COMMAND)`, `line(TEXT)`, `read(PATH)`, `write(PATH)`, `path(PATH)` for both, or `web_fetch(HOST)`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Rule {
    pub text: String,
    pub about: About,
}

#[derive(Clone)]
pub(crate) enum About {
    Tool,
    Command(Pattern),
    Line(LinePattern),
    Hosts(HostPattern),
    /// Whichever tool or command it is that reads or writes.
    Files {
        pattern: String,
        reads: bool,
        writes: bool,
    },
}

pub(crate) struct FileRule<'a> {
    pattern: &'a str,
    pub reads: bool,
    pub writes: bool,
}

impl Rules {
    /// The places that `allow` opens to writing. A pattern counts as far as it is a plain path.
    pub fn opened_places(&self, places: &Places) -> Vec<PathBuf> {
        let rules = self.allow.iter().filter_map(Rule::about_files).filter(|rule| rule.writes);
        let paths = rules.map(|rule| rule.path(places, &places.project));
        let plain = paths.map(|path| match path.file_name().and_then(|name| name.to_str()) {
            Some("*" | "**") => path.parent().unwrap_or(&path).into(),
            _ => path,
        });
        let is_usable = |path: &PathBuf| {
            !path.to_string_lossy().contains('*')
                && !path.starts_with(&places.project)
                && !places.project.starts_with(path)
        };
        plain.filter(is_usable).collect()
    }

    /// Whether a `deny` rule forbids reading a file. `None` if there is no such rule.
    pub fn unreadable(&self, places: &Places) -> Option<impl Fn(&Path) -> bool + use<>> {
        let rules = self.denied_files().filter(|rule| rule.reads);
        let paths = rules.map(|rule| rule.path(places, "/".as_ref()));
        let paths = paths.flat_map(|path| places.twin(&path).into_iter().chain([path]));
        let patterns: Vec<_> = paths.map(|path| PathPattern::new(&path)).collect();
        (!patterns.is_empty())
            .then_some(move |path: &Path| patterns.iter().any(|it| it.covers(path)))
    }

    pub(crate) fn denied_files(&self) -> impl Iterator<Item = FileRule<'_>> {
        self.deny.iter().filter_map(Rule::about_files)
    }

    /// The `allow` rule for a command.
    pub(crate) fn permit(&self, step: &Step) -> Option<&str> {
        let permits = |rule: &&Rule| matches!(&rule.about, About::Command(it) if it.permits(step));
        self.allow.iter().find(permits).map(|rule| &*rule.text)
    }

    /// Says what is wrong with the way that a rule is written.
    pub fn check_form(text: &str) -> Result<(), &'static str> {
        About::parse(text).map(drop)
    }

    pub fn asking(mut self, ask: &[String]) -> Result<Self, String> {
        for text in ask {
            self.ask.push(text.clone().try_into()?);
        }
        Ok(self)
    }

    /// Refuses a rule that looks like a slip for a tool's name. Other rules for a tool that is not
    /// there are returned, as a frontend may yet bring it. A server's tools are not known until it is connected.
    pub fn check(&self, tools: &[&str]) -> Result<Vec<String>, String> {
        if let Some(Rule { text, .. }) =
            self.allow.iter().find(|it| matches!(it.about, About::Line(_)))
        {
            return Err(format!(
                "the permission rule {text:?} can only ask or deny; allow each command with bash(COMMAND)"
            ));
        }
        let is_stray = |rule: &&Rule| {
            matches!(rule.about, About::Tool)
                && !rule.text.starts_with("mcp__")
                && !tools.iter().any(|tool| wildcard(&rule.text, tool))
        };
        let judge = |Rule { text, .. }: &Rule| {
            let problem = format!(
                "the permission rule {text:?} names no tool; use {EVERY_TOOL:?}, one of {tools:?}, or a form like \"bash(git push)\""
            );
            let is_slip = text.contains(char::is_whitespace)
                || nearest(&text.to_lowercase(), tools.iter().copied()).is_some();
            if is_slip { Err(problem) } else { Ok(problem) }
        };
        self.strictest_first().map(|(_, rule)| rule).filter(is_stray).map(judge).collect()
    }

    pub(crate) fn strictest_first(&self) -> impl Iterator<Item = (Permission, &Rule)> {
        let lists = [
            (Permission::Deny, &self.deny),
            (Permission::Ask, &self.ask),
            (Permission::Allow, &self.allow),
        ];
        lists.into_iter().flat_map(|(verdict, list)| list.iter().map(move |rule| (verdict, rule)))
    }

    /// The strictest rule for a line's text.
    pub(crate) fn for_line(&self, line: &str) -> Option<(Permission, &Rule)> {
        self.strictest_first().find(|(verdict, rule)| {
            *verdict != Permission::Allow
                && matches!(&rule.about, About::Line(it) if it.is_in(line))
        })
    }

    /// The strictest rule for hosts that `applies`.
    pub(crate) fn for_hosts(
        &self,
        applies: impl Fn(Permission, &HostPattern) -> bool,
    ) -> Option<(Permission, &Rule)> {
        self.strictest_first().find(|(verdict, rule)| matches!(&rule.about, About::Hosts(hosts) if applies(*verdict, hosts)))
    }

    /// The rule for a whole tool. Its own name beats a pattern, and that beats `*`.
    pub(crate) fn for_tool(&self, tool: &str) -> Option<(Permission, &Rule)> {
        let named = |name: &str| self.strictest_first().find(|(_, rule)| rule.text == name);
        let fits = |(_, rule): &(_, &Rule)| {
            matches!(rule.about, About::Tool)
                && rule.text != EVERY_TOOL
                && wildcard(&rule.text, tool)
        };
        named(tool).or_else(|| self.strictest_first().find(fits)).or(named(EVERY_TOOL))
    }

    /// The strictest of the rules for these tools. `*` counts only if none of them has another.
    pub(crate) fn for_tools(&self, tools: &[&str]) -> Option<(Permission, &Rule)> {
        let rules = tools.iter().filter_map(|tool| self.for_tool(tool));
        rules.max_by_key(|(verdict, rule)| (rule.text != EVERY_TOOL, *verdict))
    }

    /// Whether a tool is denied by name, which no narrower rule can lift.
    pub(crate) fn bans(&self, tool: &str) -> bool {
        self.deny.iter().any(|rule| rule.text == tool)
    }

    /// Whether something that cannot be made out might be what a deny rule is there to stop.
    pub(crate) fn may_deny(&self, is_about: impl Fn(&About) -> bool) -> bool {
        self.deny.iter().any(|rule| is_about(&rule.about))
    }
}

impl Rule {
    /// Whether its pattern spells out a name in the path that starts with a dot, or the file's own.
    /// The way to the project says nothing about what is in it.
    pub fn names(&self, path: &Path, places: &Places) -> bool {
        let path = path.strip_prefix(&places.project).unwrap_or(path);
        let About::Files { pattern, .. } = &self.about else { return false };
        let telling = path.iter().filter(|&name| {
            name.as_encoded_bytes().starts_with(b".") || Some(name) == path.file_name()
        });
        let mut spelt = pattern.split('/').filter(|part| !part.trim_matches(['*', '.']).is_empty());
        spelt.any(|part| telling.clone().any(|name| wildcard(part, &name.to_string_lossy())))
    }

    /// A pattern covers all that is below what it matches. With no `/`, it matches a name anywhere.
    pub fn covers(&self, path: &Path, is_written: bool, places: &Places) -> bool {
        let Some(rule) = self.about_files() else { return false };
        let applies = if is_written { rule.writes } else { rule.reads };
        applies && PathPattern::new(&rule.path(places, "/".as_ref())).covers(path)
    }

    fn about_files(&self) -> Option<FileRule<'_>> {
        let About::Files { pattern, reads, writes } = &self.about else { return None };
        Some(FileRule { pattern, reads: *reads, writes: *writes })
    }
}

impl About {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let Some((kind, inner)) = text.trim().split_once('(') else { return Ok(Self::Tool) };
        let files = |pattern: &str, reads, writes| {
            Ok(Self::Files { pattern: pattern.into(), reads, writes })
        };
        match (&*kind.to_lowercase(), inner.strip_suffix(')').map(str::trim)) {
            (_, None | Some("")) => Err("write it as KIND(PATTERN)"),
            ("bash", Some(command)) => Pattern::parse(command).map(Self::Command),
            ("line", Some(text)) => LinePattern::parse(text).map(Self::Line),
            ("read", Some(pattern)) => files(pattern, true, false),
            ("write" | "edit", Some(pattern)) => files(pattern, false, true),
            ("path", Some(pattern)) => files(pattern, true, true),
            (agentd_web::FETCH, Some(hosts)) => HostPattern::parse(hosts).map(Self::Hosts),
            _ => Err("it must start with bash, line, read, write, path or web_fetch"),
        }
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let about = About::parse(&text)
            .map_err(|problem| format!("the rule {text:?} cannot be used: {problem}"))?;
        Ok(Self { text, about })
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.text
    }
}

impl FileRule<'_> {
    /// As an absolute pattern. One that is only a name stands for that name anywhere below `folder`.
    pub fn path(&self, places: &Places, folder: &Path) -> PathBuf {
        let expanded = expand_home_in(places.home.as_deref(), self.pattern);
        let is_name = !self.pattern.trim_end_matches('/').contains('/')
            && !matches!(self.pattern, "/" | "." | "..");
        resolve(&if expanded != Path::new(self.pattern) {
            expanded
        } else if is_name {
            folder.join("**").join(self.pattern)
        } else {
            places.project.join(self.pattern)
        })
    }
}
