//! Prompt templates: `prompts/NAME.md` is the command `/NAME`, and takes arguments as a script does.

use std::path::{Path, PathBuf};

use agentd_protocol::{FindingStatus, SlashCommand, Topic};
use serde::Deserialize;

use crate::{BuiltIn, Config};

const MAX_TEMPLATES: usize = 500;
const DESCRIPTION_CHARS: usize = 60;
/// For a template with its arguments filled in.
const MAX_BYTES: usize = 16 << 20;

pub(super) struct Template {
    pub command: SlashCommand,
    body: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
struct FrontMatter {
    description: Option<String>,
    argument_hint: Option<String>,
}

impl Config {
    pub(super) fn templates(&mut self) -> Vec<Template> {
        let places = self.places(Topic::Prompt, "prompts");
        let mut templates = Vec::<Template>::new();
        let below =
            places.roots.iter().flat_map(|root| root.read_dir().into_iter().flatten().flatten());
        for folder in below
            .map(|child| child.path())
            .filter(|path| path.is_dir() && !places.roots.contains(path))
        {
            self.note(
                FindingStatus::Skipped,
                Topic::Prompt,
                &folder,
                "not searched; list it in the `prompts` setting",
            );
        }
        for path in places.roots.iter().flat_map(|root| markdown_files(root)) {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let first = templates.iter().find(|first| first.command.name == name);
            let (status, why) = match first.and_then(|first| first.command.path.as_ref()) {
                Some(first) if *first == path => continue,
                _ if places.excludes(&path) => {
                    (FindingStatus::Skipped, " is excluded by the `prompts` setting".into())
                }
                Some(first) => {
                    (FindingStatus::Skipped, format!(" is shadowed by {}", first.display()))
                }
                None if BuiltIn::is_reserved(&name) => (
                    FindingStatus::Warning,
                    " is shadowed by the built-in command; rename the file".into(),
                ),
                None if name.contains(char::is_whitespace) => (
                    FindingStatus::Warning,
                    " cannot be typed; take the spaces out of its name".into(),
                ),
                None if templates.len() == MAX_TEMPLATES => (
                    FindingStatus::Warning,
                    format!(" is left out, as {MAX_TEMPLATES} templates are loaded"),
                ),
                None => {
                    let Some(template) = self.template(&name, &path) else { continue };
                    templates.push(template);
                    (FindingStatus::Ok, String::new())
                }
            };
            self.note(status, Topic::Prompt, &path, format!("/{name}{why}"));
        }
        templates
    }

    fn template(&mut self, name: &str, path: &Path) -> Option<Template> {
        let (matter, body): (FrontMatter, String) = self.with_front_matter(Topic::Prompt, path)?;
        let opening =
            || body.lines().next().unwrap_or_default().chars().take(DESCRIPTION_CHARS).collect();
        let argument_hint = matter.argument_hint;
        let description = matter.description.unwrap_or_else(opening);
        Some(Template {
            command: SlashCommand {
                name: name.into(),
                description,
                argument_hint,
                path: Some(path.into()),
                from_extension: false,
            },
            body,
        })
    }
}

impl Template {
    /// In one pass, so that nothing in an argument is read as a placeholder. If no placeholder
    /// takes any argument, they go at the end, as they would otherwise be lost.
    pub fn fill(&self, typed: &str) -> Result<String, String> {
        let arguments = split(typed);
        let mut filled = String::new();
        let mut rest = &*self.body;
        let mut took_any = false;
        while let Some((before, after)) = rest.split_once('$') {
            let found = placeholder(after, &arguments);
            if found.is_some()
                && let Some(before) = before.strip_suffix('\\')
            {
                filled.extend([before, "$"]);
                rest = after;
                continue;
            }
            took_any |= found != placeholder(after, &[]);
            let (text, tail) = found.unwrap_or(("$".into(), after));
            filled.extend([before, &text]);
            rest = tail;
            if filled.len() > MAX_BYTES {
                return Err(format!("with these arguments it is over {} MiB", MAX_BYTES >> 20));
            }
        }
        filled.push_str(rest);
        Ok(if took_any || typed.is_empty() { filled } else { format!("{filled}\n\n{typed}") })
    }
}

pub(super) fn markdown_files(root: &Path) -> Vec<PathBuf> {
    let children = root.read_dir().into_iter().flatten().flatten().map(|child| child.path());
    let mut files: Vec<_> = children.chain([root.into()]).collect();
    let is_hidden = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    files.retain(|path| {
        path.extension().is_some_and(|ending| ending == "md") && !path.is_dir() && !is_hidden(path)
    });
    files.sort();
    files
}

/// A quote groups only if it opens an argument and is closed, so `don't` is one plain word.
pub fn split(typed: &str) -> Vec<&str> {
    let (mut arguments, mut rest) = (Vec::new(), typed.trim());
    while let Some(first) = rest.chars().next() {
        let quoted = rest.strip_prefix(['"', '\'']).and_then(|inner| inner.split_once(first));
        let (argument, tail) =
            quoted.or(rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        arguments.push(argument);
        rest = tail.trim_start();
    }
    arguments
}

/// Reads what follows a `$`. Returns its value and the text after it.
fn placeholder<'a>(text: &'a str, arguments: &[&str]) -> Option<(String, &'a str)> {
    let value = |name: &str| match name {
        "@" | "ARGUMENTS" => Some(arguments.join(" ")),
        _ => Some(arguments.get(number(name)?.checked_sub(1)?).copied().unwrap_or_default().into()),
    };
    let Some((inner, tail)) = text.strip_prefix('{').and_then(|inner| inner.split_once('}')) else {
        let named =
            ["@", "ARGUMENTS"].into_iter().find(|name| text.starts_with(name)).map(str::len);
        let (name, tail) =
            text.split_at(named.unwrap_or(text.bytes().take_while(u8::is_ascii_digit).count()));
        return Some((value(name)?, tail));
    };
    let filled = match (inner.split_once(":-"), inner.strip_prefix("@:")) {
        (Some((name, default)), _) => {
            Some(value(name)?).filter(|text| !text.is_empty()).unwrap_or(default.into())
        }
        (None, Some(range)) => {
            let (from, count) = match range.split_once(':') {
                Some((from, count)) => (number(from)?, number(count)?),
                None => (number(range)?, usize::MAX),
            };
            arguments
                .iter()
                .skip(from.saturating_sub(1))
                .take(count)
                .copied()
                .collect::<Vec<_>>()
                .join(" ")
        }
        (None, None) => value(inner)?,
    };
    Some((filled, tail))
}

fn number(digits: &str) -> Option<usize> {
    digits.parse().ok()
}
