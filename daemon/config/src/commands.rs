//! The slash commands of templates and skills, and what a prompt that starts with one stands for.

use std::path::Path;

use agentd_harness::Inlined;
use agentd_protocol::{
    Error, ErrorKind, Finding, FindingStatus, QueuedPrompt, SlashCommand, Topic,
    text::{command_in, nearest},
};

use crate::{BuiltIn, Config, Skill, templates::Template};

const SKILL: &str = "skill:";

/// Holds every text that a command can need.
pub struct Commands {
    /// The session carries these out before it has any prompt expanded.
    pub of_extensions: Vec<SlashCommand>,
    templates: Vec<Template>,
    skills: Vec<Skill>,
    /// Explain why a command that was expected is not there.
    problems: Vec<Finding>,
}

/// A prompt with its command's text, and what that text asks to be run and read.
pub struct Expanded {
    pub prompt: QueuedPrompt,
    pub inlined: Vec<Inlined>,
}

impl Config {
    pub fn commands(&mut self) -> Commands {
        let mut templates = self.templates();
        let skills = if self.settings.enable_skill_commands.0 { self.skills() } else { Vec::new() };
        for skill in skills.iter().filter(|skill| self.is_claudes(&skill.info.path)) {
            let name = &skill.info.name;
            if !BuiltIn::is_reserved(name) && templates.iter().all(|it| it.command.name != *name) {
                templates.push(self.claudes_skill_as_template(skill));
            }
        }
        let problems = self.findings.iter().filter(|finding| finding.status != FindingStatus::Ok);
        Commands {
            of_extensions: Vec::new(),
            templates,
            skills,
            problems: problems.cloned().collect(),
        }
    }
}

impl Commands {
    pub fn list(&self) -> Vec<SlashCommand> {
        let skills = self.skills.iter().map(|Skill { info, .. }| SlashCommand {
            name: format!("{SKILL}{}", info.name),
            description: info.description.clone(),
            argument_hint: None,
            path: Some(info.path.clone()),
            from_extension: false,
        });
        let templates = self.templates.iter().map(|template| template.command.clone());
        BuiltIn::list()
            .filter(|built_in| !self.has_own(&built_in.name))
            .chain(self.of_extensions.iter().cloned())
            .chain(
                templates
                    .filter(|own| self.of_extensions.iter().all(|first| first.name != own.name)),
            )
            .chain(skills)
            .collect()
    }

    /// Whether a template or an extension has a command of that name.
    pub fn has_own(&self, name: &str) -> bool {
        let templates = self.templates.iter().map(|template| &template.command);
        templates.chain(&self.of_extensions).any(|command| command.name == name)
    }

    /// Puts a command's text in place of the command at the prompt's end, if that is still to do.
    /// It looks in `cwd` for the files that a template mentions.
    pub fn expand(&self, prompt: QueuedPrompt, cwd: &Path) -> Result<Expanded, Error> {
        let typed = prompt.command.as_deref();
        let lead = typed.and_then(|typed| prompt.text.strip_suffix(typed));
        let Some((lead, (name, arguments))) = lead.zip(typed.and_then(command_in)) else {
            return Ok(Expanded { prompt, inlined: Vec::new() });
        };
        let skill =
            self.skills.iter().find(|skill| name.strip_prefix(SKILL) == Some(&skill.info.name));
        // A skill of Claude Code's is a template too.
        let is_meant = |template: &&Template| match skill {
            Some(skill) => template.command.path.as_ref() == Some(&skill.info.path),
            None => template.command.name == name,
        };
        let template = self.templates.iter().find(is_meant);
        let text = match (template, skill) {
            (Some(template), _) => template.fill(arguments),
            (None, Some(Skill { info, body })) => Ok(format!(
                "<skill name={:?} location={:?}>\nPaths in this skill start from its folder.\n\n{body}\n</skill>\n\n{arguments}",
                info.name, info.path
            )),
            (None, None) if Path::new("/").join(name).exists() => {
                let prompt = QueuedPrompt { command: None, ..prompt };
                return Ok(Expanded { prompt, inlined: Vec::new() });
            }
            (None, None) => Err(self.why_not(name)),
        };
        let text = text.map(|text| format!("{lead}{}", text.trim_end()));
        let text = text.and_then(|text| {
            if text.trim().is_empty() { Err("its text is empty".into()) } else { Ok(text) }
        });
        let refuse = |problem| {
            Error::new(ErrorKind::InvalidParams, format!("cannot use /{name}: {problem}"))
        };
        let inlined = template.map_or(Ok(Vec::new()), |template| template.inlined(arguments, cwd));
        let inlined = inlined.map_err(refuse)?;
        Ok(Expanded { prompt: QueuedPrompt { text: text.map_err(refuse)?, ..prompt }, inlined })
    }

    fn why_not(&self, name: &str) -> String {
        let bare = name.trim_start_matches(SKILL);
        let is_about = |problem: &&Finding| {
            let path = problem.path.as_deref().unwrap_or("".as_ref());
            path.with_extension("").ends_with(bare)
                || path.parent().is_some_and(|folder| folder.ends_with(bare))
        };
        let untrusted = || self.problems.iter().find(|problem| problem.is_about(Topic::Trust));
        let known = self.list();
        let skill = known.iter().find(|command| command.name.strip_prefix(SKILL) == Some(name));
        let meant = nearest(name, known.iter().map(|command| &*command.name))
            .or(skill.map(|skill| &*skill.name));
        let hint = match (self.problems.iter().find(is_about), meant) {
            (None, Some(meant)) => format!("Did you mean /{meant}?"),
            (problem, _) => problem
                .or_else(untrusted)
                .map_or("/help lists them.".into(), |problem| format!("{problem}.")),
        };
        format!("there is no such command. {hint} To send it as text, put a space before it")
    }
}
