//! What an extension has registered, once it is checked.

use std::{collections::HashSet, sync::Arc};

use agentd_agent::Host;
use agentd_protocol::{json::to_value, text::clip, *};

use super::Extension;
use crate::{config::commands, session::Loan};

/// Of tools, of commands, of flags, and of paths.
const MAX_OF_A_KIND: usize = 128;
const MAX_DESCRIPTION_BYTES: usize = 300;

#[derive(Default)]
pub(super) struct Registered {
    pub declared: Registration,
    pub tools: Vec<Arc<Loan>>,
    is_given: bool,
}

impl Extension {
    /// A tool or a command that cannot be used is reported, and the rest holds. The answer to
    /// `extension/start` is the `first`, and gives way to one that has overtaken it.
    pub async fn register(&self, mut declared: Registration, is_first: bool) -> Result<(), Error> {
        let Registration { tools, commands, flags, skills, prompts, .. } = &declared;
        if [tools.len(), commands.len(), flags.len(), skills.len(), prompts.len()]
            .into_iter()
            .any(|count| count > MAX_OF_A_KIND)
        {
            let problem = format!(
                "an extension has at most {MAX_OF_A_KIND} tools, and as many commands, flags and paths"
            );
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        let (before, mut tools, mut names) = (self.registered(), Vec::new(), HashSet::new());
        for tool in &declared.tools {
            let known = before
                .tools
                .iter()
                .find(|known| known.tool == *tool)
                .filter(|_| names.insert(tool.name.clone()));
            let loan = match known {
                Some(known) => Ok(known.clone()),
                None => {
                    Loan::new(
                        &self.session_id,
                        &self.peer,
                        tool.clone(),
                        &mut names,
                        !declared.checks_arguments,
                    )
                    .await
                }
            };
            tools.extend(loan.inspect_err(|error| self.fault(None, &error.message)));
        }
        declared.tools = tools.iter().map(|loan| loan.tool.clone()).collect();
        declared.commands.retain_mut(|command| {
            let typed = format!("/{}", command.name);
            command.description = clip(&command.description, MAX_DESCRIPTION_BYTES).into();
            (command.from_extension, command.path) =
                (true, command.path.take().or(Some(self.path().into())));
            let problem = match commands::parse(&typed) {
                Some((name, "")) if commands::built_in().all(|ours| ours.name != name) => {
                    return true;
                }
                Some((_, "")) => "is shadowed by the built-in command",
                _ => "cannot be typed; use letters, digits, `-`, `_`, `.` and `:`",
            };
            if !before.is_given {
                self.fault(command.path.as_deref(), &format!("{typed} {problem}"));
            }
            false
        });
        let has_new_commands = !is_first && declared.commands != before.declared.commands;
        let mut registered = self.registered.lock();
        if !(is_first && registered.is_given) {
            *registered = Arc::new(Registered { declared, tools, is_given: true });
        }
        self.session()
            .iter()
            .filter(|_| has_new_commands)
            .for_each(|session| session.emit(Event::ExtensionsChanged));
        Ok(())
    }

    pub(super) fn registered(&self) -> Arc<Registered> {
        self.registered.lock().clone()
    }

    pub(super) fn wants(&self, hook: HookName) -> bool {
        self.registered.lock().declared.hooks.contains(&hook)
    }

    /// For one that guarded calls, and has failed to come back.
    pub(super) fn keep_blocking(&self) {
        let declared = Registration { hooks: vec![HookName::ToolCall], ..Registration::default() };
        *self.registered.lock() = Arc::new(Registered { declared, ..Registered::default() });
    }

    pub(super) fn describe(&self) -> Vec<ExtensionInfo> {
        let (registered, error) = (self.registered(), self.error());
        let Registration { hooks, tools, commands, flags, members, .. } = &registered.declared;
        let describe = |program: &crate::config::Program| {
            let info = match members.iter().find(|member| member.path == program.path) {
                Some(member) => member.clone(),
                None => ExtensionInfo {
                    hooks: hooks
                        .iter()
                        .map(|hook| to_value(hook).as_str().unwrap_or_default().into())
                        .collect(),
                    tools: tools.iter().map(|tool| tool.name.clone()).collect(),
                    commands: commands.iter().map(|command| command.name.clone()).collect(),
                    flags: flags.iter().map(|flag| flag.name.clone()).collect(),
                    ..ExtensionInfo::default()
                },
            };
            let error = info.error.map(|own| self.presentable(&own)).or(error.clone());
            ExtensionInfo { path: program.path.clone(), is_pi: !program.is_native(), error, ..info }
        };
        self.programs.iter().map(describe).collect()
    }
}
